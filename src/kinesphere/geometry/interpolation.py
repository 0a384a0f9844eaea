"""Interpolation and gap filling along the time axis, which is the first."""

import numpy as np

from kinesphere.geometry.vectors import normalize_vectors


def interpolate_cubic(values: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Return `values` at fractional indices by Catmull-Rom splines, which keep the amplitude of fast motion."""
    indices = np.floor(positions).astype(int)
    t = (positions - indices).astype(np.float32).reshape(-1, *[1] * (values.ndim - 1))
    a, b, c, d = (values[(indices + offset).clip(0, len(values) - 1)] for offset in (-1, 0, 1, 2))
    return b + 0.5 * t * (c - a + t * (2 * a - 5 * b + 4 * c - d + t * (3 * (b - c) + d - a)))


def fill_gaps(values: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Return (frames, n) `values` with NaN frames interpolated linearly, and held constant at both ends.

    At least one frame must be finite.
    """
    is_known = np.isfinite(values[:, 0])
    if is_known.all():
        return values
    columns = [np.interp(times, times[is_known], column) for column in values[is_known].T]
    return np.stack(columns, -1).astype(values.dtype)


def fill_rotation_gaps(quaternions: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Return (frames, 4) `quaternions` with NaN frames filled along the shorter arc, and no sign flips.

    If no frame is finite, the result is the identity.
    """
    known_indices = np.flatnonzero(np.isfinite(quaternions[:, 0]))
    if not len(known_indices):
        return np.broadcast_to(np.eye(4, dtype=quaternions.dtype)[3], quaternions.shape)
    known = quaternions[known_indices]
    is_flipped = np.cumsum(np.vecdot(known[1:], known[:-1]) < 0) % 2 == 1
    continuous = quaternions.copy()
    continuous[known_indices[1:][is_flipped]] *= -1
    return normalize_vectors(fill_gaps(continuous, times))
