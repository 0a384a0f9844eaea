"""Rotations on arrays with any leading shape. Matrices act on column vectors; quaternions are xyzw."""

import numpy as np

from kinesphere.geometry.vectors import compute_cross_product, compute_perpendicular, normalize_vectors


def rotate_vectors(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Return (..., 3) `vectors` rotated by (..., 3, 3) `matrices`."""
    return np.einsum("...ab,...b->...a", matrices, vectors)


def quaternion_to_matrix(quaternions: np.ndarray) -> np.ndarray:
    """Convert (..., 4) quaternions of any length to (..., 3, 3) matrices."""
    x, y, z, w = np.moveaxis(normalize_vectors(quaternions), -1, 0)
    entries = [
        *(1 - 2 * (y * y + z * z), 2 * (x * y - z * w), 2 * (x * z + y * w)),
        *(2 * (x * y + z * w), 1 - 2 * (x * x + z * z), 2 * (y * z - x * w)),
        *(2 * (x * z - y * w), 2 * (y * z + x * w), 1 - 2 * (x * x + y * y)),
    ]
    return np.stack(entries, -1).reshape(*x.shape, 3, 3)


def matrix_to_quaternion(matrices: np.ndarray) -> np.ndarray:
    """Convert (..., 3, 3) matrices to (..., 4) quaternions with w ≥ 0, by Shepperd's method."""
    (a, b, c), (d, e, f), (g, h, i) = np.moveaxis(matrices, (-2, -1), (0, 1))
    products = np.array(
        [
            [1 + a - e - i, b + d, c + g, h - f],
            [b + d, 1 - a + e - i, f + h, c - g],
            [c + g, f + h, 1 - a - e + i, d - b],
            [h - f, c - g, d - b, 1 + a + e + i],
        ]
    )
    largest = np.argmax(products[range(4), range(4)], 0)
    quaternions = normalize_vectors(np.moveaxis(np.take_along_axis(products, largest[None, None], 0)[0], 0, -1))
    return np.where(quaternions[..., 3:] < 0, -quaternions, quaternions)


def rotvec_to_matrix(rotvecs: np.ndarray) -> np.ndarray:
    """Convert (..., 3) rotation vectors in radians to (..., 3, 3) matrices."""
    half_angles = np.linalg.norm(rotvecs, axis=-1, keepdims=True) / 2
    return quaternion_to_matrix(np.concatenate([rotvecs / 2 * np.sinc(half_angles / np.pi), np.cos(half_angles)], -1))


def compute_rotation_between(start: np.ndarray, end: np.ndarray) -> np.ndarray:
    """Return the smallest rotation (..., 3, 3) from the direction of `start` to that of `end`."""
    start, end = np.broadcast_arrays(normalize_vectors(start), normalize_vectors(end))
    w = 1 + (start * end).sum(-1, keepdims=True)
    axis = compute_cross_product(start, end)
    if (w < 1e-7).any():
        axis = np.where(w < 1e-7, compute_perpendicular(start), axis)
    return quaternion_to_matrix(np.concatenate([axis, w], -1))


def build_look_at_rotation(forward: np.ndarray, down: np.ndarray) -> np.ndarray:
    """Return axes as columns (..., 3, 3), with z along `forward` and y closest to `down`."""
    z = normalize_vectors(forward)
    x = compute_cross_product(down, z)
    is_parallel = np.vecdot(x, x)[..., None] < 1e-14
    x = normalize_vectors(np.where(is_parallel, compute_perpendicular(z), x) if is_parallel.any() else x)
    axes = np.empty((*x.shape, 3), x.dtype)
    axes[..., 0], axes[..., 1], axes[..., 2] = x, compute_cross_product(z, x), z
    return axes
