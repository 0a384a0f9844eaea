"""Named sets of joints, each mapped from the skeleton's."""

import numpy as np

from kinesphere.errors import KinesphereError
from kinesphere.motion.skeleton import BODY_JOINTS, JOINTS, get_bilateral_names

BODY_KEYPOINTS_2D = (
    "nose",
    *get_bilateral_names("eye", "ear", "shoulder", "elbow", "wrist", "index_1", "pinky_1"),
    *get_bilateral_names("hip", "knee", "ankle", "heel", "toe"),
)
"""The keypoints of the 2D body model."""
LIFTED_JOINTS = (*BODY_KEYPOINTS_2D, *(name for name in BODY_JOINTS if name not in BODY_KEYPOINTS_2D))
"""The joints that the temporal lifting model predicts."""
EGOCENTRIC_JOINTS = (
    *("pelvis", "spine", "neck", "head", "nose"),
    *get_bilateral_names("shoulder", "elbow", "wrist", "index_1", "middle_1", "pinky_1"),
)
"""The joints that the egocentric model predicts."""


def _map_identically(*names: str) -> dict[str, str]:
    return {name: name for name in names}


def _map_limb(side: str, *parts: str) -> dict[str, str]:
    return _map_identically(*(f"{side}_{part}" for part in parts))


JOINT_SETS: dict[str, dict[str, str]] = {
    "miura12": {
        **_map_identically("head", "neck"),
        "torso": "spine",
        "waist": "pelvis",
        **_map_limb("left", "shoulder", "elbow", "wrist"),
        "left_hand": "left_middle_1",
        **_map_limb("right", "shoulder", "elbow", "wrist"),
        "right_hand": "right_middle_1",
    },
    "h36m17": {
        **_map_identically("pelvis"),
        **_map_limb("right", "hip", "knee", "ankle"),
        **_map_limb("left", "hip", "knee", "ankle"),
        **_map_identically("spine"),
        "thorax": "neck",
        **_map_identically("nose", "head_top"),
        **_map_limb("left", "shoulder", "elbow", "wrist"),
        **_map_limb("right", "shoulder", "elbow", "wrist"),
    },
    "coco17": _map_identically(
        "nose", *get_bilateral_names("eye", "ear", "shoulder", "elbow", "wrist", "hip", "knee", "ankle")
    ),
}
"""For each set, its joint names in its published order, mapped to the skeleton's joints."""


def to_joint_set(values: np.ndarray, name: str) -> np.ndarray:
    """Select the joints of the set `name` from any (frames, joints, ...) array of a person."""
    if name not in JOINT_SETS:
        raise KinesphereError(f"There is no joint set {name!r}: choose from {', '.join(JOINT_SETS)}.")
    return values[:, [JOINTS.index(joint) for joint in JOINT_SETS[name].values()]]
