"""Named groups of indices into BODY_KEYPOINTS_2D."""

from kinesphere.motion.joint_sets import BODY_KEYPOINTS_2D
from kinesphere.motion.skeleton import get_bilateral_names


def get_keypoint_indices(*names: str) -> list[int]:
    return [BODY_KEYPOINTS_2D.index(name) for name in names]


FACE = get_keypoint_indices("nose", *get_bilateral_names("eye", "ear"))
SHOULDERS = get_keypoint_indices(*get_bilateral_names("shoulder"))
HIPS = get_keypoint_indices(*get_bilateral_names("hip"))
KNEES = get_keypoint_indices(*get_bilateral_names("knee"))
ANKLES = get_keypoint_indices(*get_bilateral_names("ankle"))
TRUNK = SHOULDERS + HIPS
HEAD_AND_TRUNK = get_keypoint_indices("nose", *get_bilateral_names("ear")) + TRUNK
LIMBS = get_keypoint_indices(*get_bilateral_names("shoulder", "elbow", "wrist", "hip", "knee", "ankle"))
