"""The whole body's center of mass, from Dempster's segment parameters."""

import numpy as np

from kinesphere.motion.motion import Person
from kinesphere.motion.skeleton import DEFAULT_SKELETON, SIDES, Skeleton, get_bilateral_names

# One side's proximal joint, distal joint, fraction of the body's mass, and center as a fraction of the length.
_SEGMENTS = (
    ("ear", "ear", 0.081 / 2, 0.0),  # half of the head and neck
    ("hip", "shoulder", 0.497 / 2, 0.5),  # half of the trunk
    ("shoulder", "elbow", 0.028, 0.436),
    ("elbow", "wrist", 0.022, 0.682),  # with the hand
    ("hip", "knee", 0.1, 0.433),
    ("knee", "ankle", 0.0465, 0.433),
    ("ankle", "toe", 0.0145, 0.5),
)
_REQUIRED_PARTS = ("shoulder", "hip", "knee", "ankle")


def compute_center_of_mass(xyz: np.ndarray, skeleton: Skeleton = DEFAULT_SKELETON) -> np.ndarray:
    """Return (frames, 3) in the coordinate frame of (frames, joints, 3) `xyz`, or NaN where a segment is missing."""
    center = np.zeros((len(xyz), 3), xyz.dtype)
    for side in SIDES:
        for proximal, distal, mass, position in _SEGMENTS:
            start, end = skeleton.select_joints(xyz, [f"{side}_{proximal}", f"{side}_{distal}"]).swapaxes(0, 1)
            center += mass * (start + position * (end - start))
    return center


def compute_center_of_mass_visibility(person: Person) -> np.ndarray:
    """Return (frames,) bool: whether a shoulder, a hip, a knee and an ankle are `seen`, each on either side."""
    is_visible = person.skeleton.select_joints(person.seen, get_bilateral_names(*_REQUIRED_PARTS), missing=False)
    return is_visible.reshape(-1, len(_REQUIRED_PARTS), len(SIDES)).any(2).all(1)
