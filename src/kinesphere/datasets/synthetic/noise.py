"""Random processes over the frames of a window, shared by all simulations."""

import math

import numpy as np

from kinesphere.datasets.mocap.takes import TAKE_RATE
from kinesphere.geometry.vectors import normalize_vectors


def generate_smooth_noise(rng: np.random.Generator, shape: tuple[int, ...], correlation_seconds: float) -> np.ndarray:
    """Return float32 Gaussian noise of unit variance that is correlated along axis 1 of `shape`."""
    window_count, frame_count, *channel_shape = shape
    knot_spacing = correlation_seconds * TAKE_RATE
    knots = np.arange(-1, frame_count / knot_spacing + 1)
    basis = normalize_vectors(np.exp(-((np.arange(frame_count)[:, None] / knot_spacing - knots) ** 2)))
    coefficients = rng.standard_normal((window_count, len(knots), math.prod(channel_shape)), np.float32)
    return (basis.astype(np.float32) @ coefficients).reshape(shape)


def interpolate_with_holds(keys: np.ndarray, rng: np.random.Generator, frame_count: int) -> np.ndarray:
    """Return (windows, frames, n) values that ease through (windows, keys, n) `keys` at a random rate, with pauses."""
    window_count, key_count = keys.shape[:2]
    progress = rng.random((window_count, 1))
    progress = progress + np.linspace(0, 1, frame_count) * rng.uniform(0, key_count - 2.5, (window_count, 1))
    indices = progress.astype(int)[..., None]
    fraction = (1.5 * (progress % 1)).clip(max=1)[..., None]
    start = np.take_along_axis(keys, indices, 1)
    end = np.take_along_axis(keys, indices + 1, 1)
    return start + (end - start) * fraction**2 * (3 - 2 * fraction)


def select_windows(rng: np.random.Generator, window_count: int, probability: float | np.ndarray) -> np.ndarray:
    """Return the indices of a random subset of windows, each included with `probability`."""
    return np.flatnonzero(rng.random(window_count) < probability)


def sample_frame_mask(rng: np.random.Generator, window_count: int, frame_count: int) -> np.ndarray:
    """Return a (windows, frames) mask of observed frames, with at least one in each window.

    It simulates low frame rates, gaps, tracks that start or end, still images and the unknown future of live use.
    """
    shape = (window_count, 1)
    frame_indices = np.arange(frame_count)
    stride = rng.choice([1, 2, 3, 4, 5], shape, p=[0.68, 0.2, 0.06, 0.03, 0.03])
    first = np.where(rng.random(shape) < 0.15, rng.integers(0, frame_count // 2, shape), 0)
    last = np.where(rng.random(shape) < 0.25, rng.integers(first, frame_count), frame_count)
    gap_start = rng.integers(0, frame_count, shape)
    gap_end = gap_start + rng.integers(1, 10, shape)
    is_in_gap = (frame_indices > gap_start) & (frame_indices <= gap_end) & (rng.random(shape) < 0.15)
    is_sampled = ((frame_indices - first) % stride == 0) & (frame_indices >= first) & (frame_indices <= last)
    return is_sampled & (~is_in_gap | (frame_indices == first))


def compute_track_mask(confidence: np.ndarray) -> np.ndarray:
    """Return a (windows, frames) float32 mask that is 1 from each window's first observation to its last.

    `confidence` is (windows, frames, joints).
    """
    total = confidence.sum(-1)
    return ((total.cumsum(1) > 0) & (total[:, ::-1].cumsum(1) > 0)[:, ::-1]).astype(np.float32)
