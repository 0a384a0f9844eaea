"""Miura & Sako's frame of reference: a camera that is fixed to the wearer's chest and aligned with it.

Its x is the wearer's left, y runs down the spine, and the wearer faces -z, so they are in the middle of the
panorama. Arrays are (..., NECK_CAMERA_JOINTS, 3).
"""

import numpy as np

from kinesphere.geometry.rotations import build_look_at_rotation
from kinesphere.motion.joint_sets import EGOCENTRIC_JOINTS, JOINT_SETS
from kinesphere.motion.skeleton import REST_OFFSETS, get_bilateral_names, get_joint_indices

NECK_CAMERA_JOINTS = tuple(JOINT_SETS["miura12"].values())
"""The paper's 12 joints, by the skeleton's names."""
NECK_CAMERA_PARENTS = [1, 1, 1, 2, 1, 4, 5, 6, 1, 8, 9, 10]
"""Their tree, whose root, the neck, is its own parent."""
ADULT_SHOULDER_WIDTH = float(abs(REST_OFFSETS[get_joint_indices(*get_bilateral_names("collar", "shoulder")), 0]).sum())
"""The shoulder width in metres that is assumed where the true one is unknown."""
NECK_POSITION = np.array([0, -0.1, 0.4])
"""The neck's position in the camera frame, in shoulder widths."""

_NECK, _TORSO, _LEFT, _RIGHT = map(NECK_CAMERA_JOINTS.index, ("neck", "spine", *get_bilateral_names("shoulder")))


def compute_shoulder_width(xyz: np.ndarray) -> np.ndarray:
    return np.linalg.norm(xyz[..., _LEFT, :] - xyz[..., _RIGHT, :], axis=-1)


def compute_aligned_camera(xyz: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the camera's position (..., 3) and its axes as columns (..., 3, 3), in the frame of `xyz`.

    The shoulder line and the spine are rarely perpendicular. The spine takes precedence, as in the
    paper's order of steps.
    """
    shoulder_line = xyz[..., _LEFT, :] - xyz[..., _RIGHT, :]
    down = xyz[..., _TORSO, :] - xyz[..., _NECK, :]
    axes = build_look_at_rotation(np.cross(shoulder_line, down), down)
    return xyz[..., _NECK, :] - axes @ NECK_POSITION * compute_shoulder_width(xyz)[..., None], axes


def normalize_pose(xyz: np.ndarray) -> np.ndarray:
    """Apply the paper's four steps: the camera as origin, shoulders along x, spine along y, and shoulder widths."""
    position, axes = compute_aligned_camera(xyz)
    return (xyz - position[..., None, :]) @ axes / compute_shoulder_width(xyz)[..., None, None]


_ARM = ("shoulder", "elbow", "wrist")


_ARM_SPAN_INDICES = [
    EGOCENTRIC_JOINTS.index(name)
    for name in (*(f"left_{part}" for part in _ARM[::-1]), *(f"right_{part}" for part in _ARM))
]


_ADULT_ARM_SPAN = float(abs(REST_OFFSETS[get_joint_indices(*get_bilateral_names("collar", *_ARM)), 0]).sum())


def compute_adult_scale(xyz: np.ndarray) -> float:
    """Return the factor that gives (frames, EGOCENTRIC_JOINTS, 3) an adult's span between the wrists, or NaN."""
    spans = np.linalg.norm(np.diff(xyz[:, _ARM_SPAN_INDICES], axis=1), axis=-1).sum(1)
    spans = spans[np.isfinite(spans)]
    return _ADULT_ARM_SPAN / float(np.median(spans)) if len(spans) else np.nan
