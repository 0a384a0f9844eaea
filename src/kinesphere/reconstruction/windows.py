"""Processing a long sequence in overlapping windows, and the even time grid that the lifting models need."""

from collections.abc import Callable

import numpy as np

_MAX_GAP_FRAMES = 60  # shorter than a lifting window, so that every window holds a sample


def compute_grid_indices(times: np.ndarray, rate: float) -> np.ndarray:
    """Return each sample's index, from 0, on an even grid of about `rate` frames a second.

    A long gap is shortened, so the grid's length is bounded by the sample count.
    """
    intervals = np.diff(times)
    if not len(intervals):
        return np.zeros(1, int)
    median_interval = np.median(intervals)
    step = median_interval / max(round(median_interval * rate), 1)
    return np.concatenate([[0], np.round(intervals / step).clip(1, _MAX_GAP_FRAMES).astype(int).cumsum()])


def scatter_to_grid(samples: np.ndarray, grid_indices: np.ndarray) -> np.ndarray:
    """Return (samples, ...) values as float32 on the grid, with zeros in the frames that have no sample."""
    grid = np.zeros((grid_indices[-1] + 1, *samples.shape[1:]), np.float32)
    grid[grid_indices] = samples
    return grid


def blend_windows(
    process: Callable[[slice], np.ndarray], frame_count: int, window_length: int, overlap: int
) -> np.ndarray:
    """Return `process` of evenly spaced windows, cross-faded into one (frames, joints, 3) array.

    Neighboring windows share at least `overlap` frames. A sequence no longer than `window_length` is one window.
    """
    if frame_count <= window_length:
        return process(slice(0, frame_count))
    last_start = frame_count - window_length
    window_count = -(-last_start // (window_length - overlap)) + 1
    edge_distances = np.minimum(np.arange(window_length), np.arange(window_length)[::-1]) + 0.5
    taper = np.sin(np.pi / 2 * np.minimum(edge_distances / overlap, 1)).astype(np.float32)[:, None, None] ** 2
    total = None
    total_weight = np.zeros((frame_count, 1, 1), np.float32)
    for start in np.linspace(0, last_start, window_count).round().astype(int).tolist():
        window = slice(start, start + window_length)
        values = process(window)
        if total is None:
            total = np.zeros((frame_count, *values.shape[1:]), np.float32)
        total[window] += taper * values
        total_weight[window] += taper
    assert total is not None
    total /= total_weight
    return total


def run_windowed_model(
    predict: Callable[..., np.ndarray], inputs: tuple[np.ndarray, ...], window_length: int
) -> np.ndarray:
    """Return `predict` of half-overlapping windows of `inputs`, which are padded with zeros to `window_length`."""

    def process(window: slice) -> np.ndarray:
        length = window.stop - window.start
        padded = [np.zeros((window_length, *values.shape[1:]), np.float32) for values in inputs]
        for buffer, values in zip(padded, inputs, strict=True):
            buffer[:length] = values[window]
        return predict(*padded)[:length]

    return blend_windows(process, len(inputs[0]), window_length, window_length // 2)
