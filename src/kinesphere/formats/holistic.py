"""The components of MediaPipe Holistic as `.pose` files name them, and the source of each point."""

from dataclasses import dataclass
from itertools import pairwise

from kinesphere.motion.face import FACE_CONTOURS, FACE_LANDMARK_COUNT
from kinesphere.motion.skeleton import SIDES, get_hand_joints
from kinesphere.visualization.style import COLORS, Color


@dataclass(frozen=True)
class Component:
    """`points` maps each point's name to a joint or a face landmark. `limbs` are pairs of indices into it."""

    name: str
    points: dict[str, str]
    limbs: tuple[tuple[int, int], ...]
    color: Color


def _chains_to_limbs(*chains: tuple[int, ...]) -> tuple[tuple[int, int], ...]:
    return tuple(pair for chain in chains for pair in pairwise(chain))


_BILATERAL_POINTS = {
    **{"SHOULDER": "shoulder", "ELBOW": "elbow", "WRIST": "wrist"},
    **{"PINKY": "pinky_1", "INDEX": "index_1", "THUMB": "thumb_3"},
    **{"HIP": "hip", "KNEE": "knee", "ANKLE": "ankle", "HEEL": "heel", "FOOT_INDEX": "toe"},
}
_BODY_POINTS: dict[str, str] = {
    "NOSE": "nose",
    **{f"{side}_{part}".upper(): f"{side}_{part}" for side in SIDES for part in ("eye_inner", "eye", "eye_outer")},
    **{"LEFT_EAR": "left_ear", "RIGHT_EAR": "right_ear", "MOUTH_LEFT": "mouth_left", "MOUTH_RIGHT": "mouth_right"},
    **{f"{side.upper()}_{point}": f"{side}_{part}" for point, part in _BILATERAL_POINTS.items() for side in SIDES},
}
_BODY_LIMBS = _chains_to_limbs(
    *((0, 1, 2, 3, 7), (0, 4, 5, 6, 8), (9, 10), (11, 12, 24, 23, 11)),
    *((11, 13, 15, 17, 19, 15, 21), (12, 14, 16, 18, 20, 16, 22)),
    *((23, 25, 27, 29, 31, 27), (24, 26, 28, 30, 32, 28)),
)
_HAND_POINTS = (
    *("WRIST", "THUMB_CMC", "THUMB_MCP", "THUMB_IP", "THUMB_TIP"),
    *(
        f"{finger}_{joint}"
        for finger in ("INDEX_FINGER", "MIDDLE_FINGER", "RING_FINGER", "PINKY")
        for joint in ("MCP", "PIP", "DIP", "TIP")
    ),
)
_HAND_LIMBS = _chains_to_limbs(
    (0, 1), (0, 5, 9, 13, 17, 0), *(tuple(range(base, base + 4)) for base in range(1, 21, 4))
)

BODY = Component("POSE_LANDMARKS", _BODY_POINTS, _BODY_LIMBS, (255, 0, 0))
FACE = Component(
    "FACE_LANDMARKS",
    {str(index): str(index) for index in range(FACE_LANDMARK_COUNT)},
    _chains_to_limbs(*FACE_CONTOURS.values()),
    (128, 0, 0),
)
HANDS = tuple(
    Component(
        f"{side.upper()}_HAND_LANDMARKS",
        dict(zip(_HAND_POINTS, get_hand_joints(side), strict=True)),
        _HAND_LIMBS,
        COLORS[side],
    )
    for side in SIDES
)
WORLD = Component("POSE_WORLD_LANDMARKS", _BODY_POINTS, _BODY_LIMBS, (255, 0, 0))
COMPONENTS = (BODY, FACE, *HANDS, WORLD)
