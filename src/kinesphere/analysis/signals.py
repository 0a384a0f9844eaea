"""Operations on regularly sampled 1D signals. They avoid SciPy, whose import takes longer than an analysis."""

import numpy as np

from kinesphere.geometry import filters


def find_runs(mask: np.ndarray) -> list[slice]:
    """Return each maximal range of indices in which `mask` is True."""
    return [slice(start, stop) for start, stop in filters.find_runs(mask).tolist()]


def find_turning_points(values: np.ndarray, min_amplitude: float) -> np.ndarray:
    """Return the indices of alternating minima and maxima, each at least `min_amplitude` from the next.

    The first and the last are the extremes at either end, so they may be the signal's first and last samples.
    """
    slopes = np.diff(values)
    candidates = np.array([0, *np.flatnonzero(slopes[:-1] * slopes[1:] <= 0) + 1, len(values) - 1])
    levels = values[candidates].tolist()
    lowest = highest = 0
    direction = 0
    points: list[int] = []
    for position, level in enumerate(levels):
        if level < levels[lowest]:
            lowest = position
        if level > levels[highest]:
            highest = position
        if direction <= 0 and level - levels[lowest] >= min_amplitude:
            points.append(lowest)
            highest = position
            direction = 1
        elif direction >= 0 and levels[highest] - level >= min_amplitude:
            points.append(highest)
            lowest = position
            direction = -1
    if direction:
        points.append(highest if direction > 0 else lowest)
    return candidates[points]


def refine_extrema(values: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """Return the fractional indices of the vertices of parabolas through extrema and their two neighbors."""
    before, at, after = (values[(indices + offset).clip(0, len(values) - 1)] for offset in (-1, 0, 1))
    curvature = before - 2 * at + after
    return indices + ((before - after) / (2 * np.where(curvature == 0, np.inf, curvature))).clip(-0.5, 0.5)


def find_crossing(values: np.ndarray, level: float, start: int, stop: int) -> float:
    """Return the fractional index at which `values` first cross `level`, from `start` to `stop` inclusive, or NaN.

    `stop` may precede `start`, to search backward.
    """
    step = 1 if stop >= start else -1
    offsets = values[np.arange(start, stop + step, step)] - level
    crossed = np.flatnonzero(np.sign(offsets) != np.sign(offsets[0]))
    if not len(crossed):
        return np.nan
    before, after = offsets[crossed[0] - 1 : crossed[0] + 1]
    return float(start + step * (crossed[0] - 1 + before / (before - after)))


def sample_signal(values: np.ndarray, positions: np.ndarray | float) -> np.ndarray:
    """Interpolate (samples, ...) `values` linearly at fractional indices. NaN and outside positions give NaN."""
    positions = np.asarray(positions, float)
    is_inside = (positions >= 0) & (positions <= len(values) - 1)
    before = np.where(is_inside, positions, 0).astype(int)
    after = np.minimum(before + 1, len(values) - 1)
    weights = np.where(is_inside, positions - before, np.nan).reshape(positions.shape + (1,) * (values.ndim - 1))
    return values[before] * (1 - weights) + values[after] * weights
