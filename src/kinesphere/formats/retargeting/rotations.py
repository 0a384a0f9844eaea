"""Partial rotations, on (..., 3, 3) matrices."""

import numpy as np

from kinesphere.geometry.rotations import matrix_to_quaternion, rotvec_to_matrix
from kinesphere.geometry.vectors import compute_lengths, normalize_vectors


def matrix_to_rotvec(matrices: np.ndarray) -> np.ndarray:
    """Convert rotations to (..., 3) rotation vectors of at most π radians."""
    quaternions = matrix_to_quaternion(matrices)
    angles = 2 * np.arctan2(compute_lengths(quaternions[..., :3]), quaternions[..., 3])
    return normalize_vectors(quaternions[..., :3]) * angles[..., None]


def scale_rotations(matrices: np.ndarray, fraction: float) -> np.ndarray:
    """Return rotations about the same axes by `fraction` of the angles."""
    return rotvec_to_matrix(float(fraction) * matrix_to_rotvec(matrices))


def compute_twist_angles(matrices: np.ndarray, axis: np.ndarray) -> np.ndarray:
    """Return the twist (...) in radians about the unit `axis`, in a swing-twist decomposition."""
    quaternions = matrix_to_quaternion(matrices)
    return 2 * np.arctan2(quaternions[..., :3] @ axis, quaternions[..., 3])
