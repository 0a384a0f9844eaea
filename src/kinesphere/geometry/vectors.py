"""Vector operations on arrays with any leading shape."""

import numpy as np

_NEXT_AXIS = np.array([1, 2, 0])
_PREVIOUS_AXIS = np.array([2, 0, 1])


def compute_lengths(vectors: np.ndarray) -> np.ndarray:
    """Return the Euclidean lengths (...) of (..., n) vectors, with less overhead than `np.linalg.norm`."""
    return np.sqrt(np.vecdot(vectors, vectors))


def normalize_vectors(vectors: np.ndarray) -> np.ndarray:
    """Return (..., n) vectors scaled to length 1. A zero vector stays zero."""
    return vectors / np.maximum(compute_lengths(vectors)[..., None], 1e-12)


def compute_cross_product(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return the cross product of (..., 3) vectors. `np.cross` takes several times as long on single vectors."""
    return a[..., _NEXT_AXIS] * b[..., _PREVIOUS_AXIS] - a[..., _PREVIOUS_AXIS] * b[..., _NEXT_AXIS]


def compute_angle_between(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Return the angle in radians between (..., 3) vectors of any length."""
    return np.arctan2(compute_lengths(compute_cross_product(a, b)), np.vecdot(a, b))


def compute_perpendicular(vectors: np.ndarray) -> np.ndarray:
    """Return an arbitrary unit vector perpendicular to each of (..., 3) vectors."""
    least_aligned_axes = np.eye(3, dtype=vectors.dtype)[np.argmin(abs(vectors), -1)]
    return normalize_vectors(compute_cross_product(vectors, least_aligned_axes))


def remove_component(vectors: np.ndarray, directions: np.ndarray) -> np.ndarray:
    """Return the part of (..., 3) `vectors` that is perpendicular to the unit `directions`."""
    return vectors - np.vecdot(vectors, directions)[..., None] * directions
