"""Skeletons: joint names, the kinematic tree and the T-pose.

In the T-pose a person stands upright and faces the camera: x is their left, y is down, they look along -z, and
their palms face down. A joint's rotation applies to the offsets of its children.

`DEFAULT_SKELETON` is the one that tracking produces. The module-level constants and functions refer to it.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kinesphere.errors import KinesphereError

SIDES = ("left", "right")
FINGERS = ("thumb", "index", "middle", "ring", "pinky")
ADULT_HEIGHT = 1.70
"""Metres from the soles to the top of the head in the T-pose."""

_TRUNK_JOINTS = ("spine", "neck", "head", "head_top")
_LEG_JOINTS = ("left_knee", "right_knee", "left_ankle", "right_ankle")


@dataclass(frozen=True, eq=False)
class Skeleton:
    """A kinematic tree with its T-pose.

    Attributes:
        joints: The joint names, with the root first and parents before children.
        parents: Each joint's parent index, and -1 for the root.
        rest_offsets: (joints, 3), each joint's offset from its parent in the T-pose, at `ADULT_HEIGHT`.
    """

    joints: tuple[str, ...]
    parents: tuple[int, ...]
    rest_offsets: np.ndarray

    def __post_init__(self) -> None:
        joint_count = len(self.joints)
        if len(set(self.joints)) != joint_count:
            raise ValueError("Joint names must be unique.")
        if len(self.parents) != joint_count or self.rest_offsets.shape != (joint_count, 3):
            raise ValueError(f"Expected {joint_count} parents and rest_offsets of shape ({joint_count}, 3).")
        if self.parents[:1] != (-1,) or not all(0 <= parent <= index for index, parent in enumerate(self.parents[1:])):
            raise ValueError("The root must be the first joint, and parents must precede their children.")

    def get_indices(self, *names: str) -> list[int]:
        """Return the index of each named joint.

        Raises:
            KinesphereError: If the skeleton lacks one of `names`.
        """
        if missing := [name for name in names if name not in self.joints]:
            raise KinesphereError(f"The result's skeleton lacks joints that are required here: {', '.join(missing)}.")
        return [self.joints.index(name) for name in names]

    def select_joints(self, values: np.ndarray, names: Sequence[str | None], missing: float = np.nan) -> np.ndarray:
        """Return (frames, names, ...) of (frames, joints, ...) `values`, with `missing` for unknown names."""
        indices = np.array([self.joints.index(name) if name in self.joints else -1 for name in names])
        selected = values[:, indices]
        selected[:, indices < 0] = missing
        return selected

    def create_subset(self, names: Sequence[str]) -> Skeleton:
        """Return a skeleton of only `names`, in which each joint's parent is its nearest remaining ancestor."""
        indices = self.get_indices(*names)
        parents = []
        offsets = self.rest_offsets[indices]
        for position, index in enumerate(indices):
            ancestor = self.parents[index]
            while ancestor >= 0 and ancestor not in indices:
                offsets[position] += self.rest_offsets[ancestor]
                ancestor = self.parents[ancestor]
            parents.append(indices.index(ancestor) if ancestor >= 0 else -1)
        return Skeleton(tuple(names), tuple(parents), offsets)

    def compute_positions(self, root: np.ndarray, global_rotations: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        """Return the joint positions (..., joints, 3) by forward kinematics.

        Args:
            root: (..., 3), the position of the root.
            global_rotations: (..., joints, 3, 3), relative to the T-pose. A prefix of the joints may be given,
                such as the body without fingers.
            offsets: (joints, 3), or with leading axes that broadcast against those of `root`.
        """
        joint_count = global_rotations.shape[-3]
        parent_rotations = global_rotations[..., self.parents[1:joint_count], :, :]
        bones = np.einsum("...jab,...jb->...ja", parent_rotations, offsets[..., 1:joint_count, :])
        xyz = np.empty((*bones.shape[:-2], joint_count, 3), bones.dtype)
        xyz[..., 0, :] = root
        for joint in range(1, joint_count):
            xyz[..., joint, :] = xyz[..., self.parents[joint], :] + bones[..., joint - 1, :]
        return xyz

    def compute_height(self, bone_lengths: np.ndarray) -> np.ndarray:
        """Return the standing height in metres for (..., joints) `bone_lengths`, from the trunk if legs are NaN."""
        trunk_joints = [index for index, name in enumerate(self.joints) if name in _TRUNK_JOINTS]
        leg_joints = [index for index, name in enumerate(self.joints) if name in _LEG_JOINTS]
        rest_lengths = np.linalg.norm(self.rest_offsets, axis=-1)
        trunk = bone_lengths[..., trunk_joints].sum(-1)
        leg = bone_lengths[..., leg_joints].sum(-1) / 2
        rest_trunk = rest_lengths[trunk_joints].sum()
        rest_leg = rest_lengths[leg_joints].sum() / 2
        return ADULT_HEIGHT * np.where(np.isfinite(leg), (trunk + leg) / (rest_trunk + rest_leg), trunk / rest_trunk)


type _JointSpec = tuple[str, str, tuple[float, float, float]]  # name, parent, offset from the parent in metres

_CENTER_SPECS: tuple[_JointSpec, ...] = (
    ("pelvis", "", (0, 0, 0)),  # midway between the hips
    ("spine", "pelvis", (0, -0.2, 0)),
    ("neck", "spine", (0, -0.345, 0.01)),  # the base of the neck
    ("head", "neck", (0, -0.11, -0.02)),  # the base of the skull
    ("nose", "head", (0, -0.005, -0.115)),
    ("head_top", "head", (0, -0.15, 0)),
)
_LEFT_SPECS: tuple[_JointSpec, ...] = (
    ("eye", "head", (0.032, -0.04, -0.085)),
    ("ear", "head", (0.072, -0.025, 0)),
    ("collar", "spine", (0.025, -0.285, 0)),
    ("shoulder", "collar", (0.15, 0, 0)),
    ("elbow", "shoulder", (0.28, 0, 0)),
    ("wrist", "elbow", (0.25, 0, 0)),
    ("hip", "pelvis", (0.09, 0, 0)),
    ("knee", "hip", (0, 0.41, 0)),
    ("ankle", "knee", (0, 0.41, 0)),
    ("heel", "ankle", (0, 0.055, 0.045)),
    ("toe", "ankle", (0, 0.06, -0.16)),
)
_LEFT_FINGERS = {  # the base's offset from the wrist, the finger's direction, its three bone lengths
    "thumb": ((0.028, 0.01, -0.024), (0.8, 0, -0.6), (0.04, 0.032, 0.027)),
    "index": ((0.088, 0, -0.024), (1, 0, 0), (0.04, 0.024, 0.022)),
    "middle": ((0.09, 0, 0), (1, 0, 0), (0.044, 0.028, 0.023)),
    "ring": ((0.084, 0, 0.019), (1, 0, 0), (0.041, 0.026, 0.023)),
    "pinky": ((0.076, 0.003, 0.036), (1, 0, 0), (0.032, 0.019, 0.021)),
}


def _build_finger_specs() -> list[_JointSpec]:
    specs: list[_JointSpec] = []
    for finger, (base, (x, y, z), lengths) in _LEFT_FINGERS.items():
        specs.append((f"{finger}_1", "wrist", base))
        for segment, length in enumerate(lengths, 1):
            specs.append((f"{finger}_{segment + 1}", f"{finger}_{segment}", (x * length, y * length, z * length)))
    return specs


def _build_bilateral_specs(left_specs: Sequence[_JointSpec]) -> list[_JointSpec]:
    center_names = [name for name, _, _ in _CENTER_SPECS]
    return [
        (f"{side}_{name}", parent if parent in center_names else f"{side}_{parent}", (sign * x, y, z))
        for side, sign in zip(SIDES, (1, -1), strict=True)
        for name, parent, (x, y, z) in left_specs
    ]


_SPECS = [*_CENTER_SPECS, *_build_bilateral_specs(_LEFT_SPECS), *_build_bilateral_specs(_build_finger_specs())]

JOINTS: tuple[str, ...] = tuple(name for name, _, _ in _SPECS)
"""Every joint, parents before children: the body, then the left fingers, then the right."""
BODY_JOINTS = JOINTS[: len(_CENTER_SPECS) + 2 * len(_LEFT_SPECS)]
PARENTS: tuple[int, ...] = tuple(JOINTS.index(parent) if parent else -1 for _, parent, _ in _SPECS)
REST_OFFSETS = np.array([offset for _, _, offset in _SPECS], dtype=float)
REST_OFFSETS.flags.writeable = False
DEFAULT_SKELETON = Skeleton(JOINTS, PARENTS, REST_OFFSETS)


def get_joint_indices(*names: str) -> list[int]:
    """Return the index of each name in `JOINTS`."""
    return [JOINTS.index(name) for name in names]


def get_bilateral_names(*parts: str) -> tuple[str, ...]:
    """Return the left and the right joint of each part, in that order."""
    return tuple(f"{side}_{part}" for part in parts for side in SIDES)


def get_hand_joints(side: str) -> tuple[str, ...]:
    """Return the wrist and the 20 finger joints, from thumb to pinky and from base to tip."""
    return (f"{side}_wrist", *(f"{side}_{finger}_{segment}" for finger in FINGERS for segment in (1, 2, 3, 4)))


def get_flip_indices(names: tuple[str, ...]) -> list[int]:
    """Return the permutation of `names` that swaps left and right joints."""
    opposite_sides = {"left": "right", "right": "left"}
    partitions = [name.partition("_") for name in names]
    return [names.index(opposite_sides.get(side, side) + separator + part) for side, separator, part in partitions]


def compute_forward_kinematics(root: np.ndarray, global_rotations: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Return `Skeleton.compute_positions` of the default skeleton."""
    return DEFAULT_SKELETON.compute_positions(root, global_rotations, offsets)


def compute_standing_height(bone_lengths: np.ndarray) -> np.ndarray:
    """Return `Skeleton.compute_height` of the default skeleton."""
    return DEFAULT_SKELETON.compute_height(bone_lengths)
