"""Filters along the time axis, which is the first."""

import numpy as np

_TRUNCATION_SIGMAS = 3


def smooth_gaussian(values: np.ndarray, times: np.ndarray, sigma_seconds: float) -> np.ndarray:
    """Return (frames, ...) `values` smoothed by a Gaussian kernel. The (frames,) `times` may be irregular."""
    total = values.copy()
    total_weight = np.ones(len(times), values.dtype)
    shape = (-1, *[1] * (values.ndim - 1))
    for lag in range(1, len(times)):
        distances = (times[lag:] - times[:-lag]) / sigma_seconds
        if distances.min() > _TRUNCATION_SIGMAS:
            break
        weights = np.exp(-0.5 * distances**2).astype(values.dtype)
        total[lag:] += weights.reshape(shape) * values[:-lag]
        total[:-lag] += weights.reshape(shape) * values[lag:]
        total_weight[lag:] += weights
        total_weight[:-lag] += weights
    return total / total_weight.reshape(shape)


def find_runs(mask: np.ndarray) -> np.ndarray:
    """Return the (runs, 2) start and stop indices of each run of true values in a (frames,) `mask`."""
    return np.flatnonzero(np.diff(mask, prepend=False, append=False)).reshape(-1, 2)
