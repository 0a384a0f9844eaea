"""Wrist and finger rotations from joint positions."""

from collections.abc import Mapping

import numpy as np

from kinesphere.geometry.rotations import build_look_at_rotation, compute_rotation_between, rotate_vectors
from kinesphere.motion.skeleton import (
    JOINTS,
    PARENTS,
    REST_OFFSETS,
    SIDES,
    get_hand_joints,
    get_joint_indices,
)

HAND_JOINTS = tuple(name for side in SIDES for name in get_hand_joints(side))


def retarget_hands(rotations: np.ndarray, xyz: Mapping[str, np.ndarray]) -> None:
    """Set the `HAND_JOINTS` of (frames, JOINTS, 3, 3) global `rotations` from their (frames, 3) positions."""
    for side in SIDES:
        wrist, *fingers = get_hand_joints(side)
        knuckles = [f"{side}_{finger}_1" for finger in ("index", "middle", "pinky")]
        rest_palm = _build_palm_frame(*REST_OFFSETS[get_joint_indices(*knuckles)])
        palm = _build_palm_frame(*(xyz[name] - xyz[wrist] for name in knuckles))
        rotations[:, JOINTS.index(wrist)] = palm @ rest_palm.T
        for joint in get_joint_indices(*fingers):
            rotations[:, joint] = parent = rotations[:, PARENTS[joint]]
            if joint in PARENTS:
                child = PARENTS.index(joint)
                direction = rotate_vectors(parent.swapaxes(-1, -2), xyz[JOINTS[child]] - xyz[JOINTS[joint]])
                rotations[:, joint] = parent @ compute_rotation_between(REST_OFFSETS[child], direction)


def _build_palm_frame(index: np.ndarray, middle: np.ndarray, pinky: np.ndarray) -> np.ndarray:
    return build_look_at_rotation(middle, pinky - index)
