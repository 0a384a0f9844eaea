"""Which joints a fit solves for, and the stencils that its terms share."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kinesphere.motion.skeleton import FINGERS, JOINTS, PARENTS, SIDES, get_bilateral_names, get_hand_joints
from kinesphere.reconstruction.optimization.solver import Stencil

type Combination = Mapping[str, float]
type JointPair = tuple[str, str]


@dataclass(frozen=True, eq=False)
class JointGraph:
    """The unknowns of one fit.

    Attributes:
        joints: The joints whose positions are solved for.
        root: The point that poses are relative to.
        derived_points: Further points, each a linear combination of `joints`.
        braces: Pairs at a constant distance besides parents and children. They make a part rigid.
    """

    joints: tuple[str, ...]
    root: str
    derived_points: Mapping[str, Combination]
    braces: tuple[JointPair, ...]

    def has_points(self, *names: str) -> bool:
        return all(name in self.joints or name in self.derived_points for name in names)

    def build_stencil(self, combinations: Iterable[Combination]) -> Stencil:
        """Return a single-frame stencil with one group for each combination of joints or derived points."""
        rows = []
        for combination in combinations:
            rows.append(np.zeros(len(self.joints)))
            for name, weight in combination.items():
                for joint, factor in self.derived_points.get(name, {name: 1.0}).items():
                    rows[-1][self.joints.index(joint)] += weight * factor
        return Stencil(np.array([rows]))

    def build_difference_stencil(self, pairs: Iterable[JointPair]) -> Stencil:
        """Return the stencil of the vectors from the first point of each pair to the second."""
        return self.build_stencil({start: -1.0, end: 1.0} for start, end in pairs)

    @cached_property
    def bone_pairs(self) -> tuple[JointPair, ...]:
        """Each joint after its nearest ancestor in the graph."""
        pairs = []
        for joint in self.joints:
            ancestor = PARENTS[JOINTS.index(joint)]
            while ancestor >= 0 and not self.has_points(JOINTS[ancestor]):
                ancestor = PARENTS[ancestor]
            if ancestor >= 0:
                pairs.append((JOINTS[ancestor], joint))
        return tuple(pairs)

    @cached_property
    def link_pairs(self) -> tuple[JointPair, ...]:
        """All pairs at a constant distance."""
        return (*self.bone_pairs, *(pair for pair in self.braces if self.has_points(*pair)))

    @cached_property
    def positions(self) -> Stencil:
        return self.build_stencil({joint: 1.0} for joint in self.joints)

    @cached_property
    def root_position(self) -> Stencil:
        return self.build_stencil([{self.root: 1.0}])

    @cached_property
    def bones(self) -> Stencil:
        return self.build_difference_stencil(self.bone_pairs)

    @cached_property
    def links(self) -> Stencil:
        return self.build_difference_stencil(self.link_pairs)

    @cached_property
    def pose(self) -> Stencil:
        """Each joint relative to the root."""
        return self.build_difference_stencil((self.root, joint) for joint in self.joints if joint != self.root)

    @cached_property
    def pose_acceleration(self) -> Stencil:
        return self.pose.differentiate(2)

    @cached_property
    def root_acceleration(self) -> Stencil:
        return self.root_position.differentiate(2)


def _add_sides(*pairs: JointPair) -> tuple[JointPair, ...]:
    """Return each pair for both sides. A name that is no central joint gets the side as its prefix."""
    return tuple(
        (start if start in JOINTS else f"{side}_{start}", end if end in JOINTS else f"{side}_{end}")
        for start, end in pairs
        for side in SIDES
    )


_COLLARS = {  # as in the rest pose
    f"{side}_collar": {"spine": 0.174, "neck": 0.826, "left_shoulder": sign * 0.071, "right_shoulder": sign * -0.071}
    for side, sign in zip(SIDES, (1, -1), strict=True)
}
_BODY_BRACES = (
    ("left_ear", "right_ear"),
    ("left_eye", "right_eye"),
    ("nose", "head_top"),
    *_add_sides(("nose", "ear"), ("nose", "eye"), ("eye", "ear"), ("head_top", "ear")),
    *_add_sides(("spine", "hip"), ("heel", "toe"), ("index_1", "pinky_1")),
    *_add_sides(("index_1", "middle_1"), ("middle_1", "pinky_1")),
)

BODY_GRAPH = JointGraph(
    joints=(
        *get_bilateral_names("ankle", "heel", "toe", "elbow", "wrist", "index_1"),
        *get_bilateral_names("shoulder", "hip", "knee"),  # in the middle, which narrows the band of the equations
        *get_bilateral_names("pinky_1", "eye", "ear"),
        *("spine", "neck", "head", "nose", "head_top"),
    ),
    root="pelvis",
    derived_points={"pelvis": {"left_hip": 0.5, "right_hip": 0.5}, **_COLLARS},
    braces=_BODY_BRACES,
)
WEARER_GRAPH = JointGraph(
    joints=(
        *("pelvis", "spine", "neck", "head", "nose"),
        *get_bilateral_names("shoulder", "elbow", "wrist", "index_1", "middle_1", "pinky_1"),
    ),
    root="neck",
    derived_points=_COLLARS,
    braces=_BODY_BRACES,
)
_FINGER_BASES = [f"left_{finger}_1" for finger in FINGERS]
HAND_GRAPH = JointGraph(
    joints=get_hand_joints("left"),
    root="left_wrist",
    derived_points={},
    braces=tuple((start, end) for index, start in enumerate(_FINGER_BASES) for end in _FINGER_BASES[index + 1 :]),
)
"""A left hand. A right hand is mirrored to fit it."""
