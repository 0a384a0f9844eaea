"""Subsequence dynamic time warping, with jumps for a different number of repetitions.

Each sample of the query is matched to exactly one sample of the corpus, so paths of any extent are comparable.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

MAX_JUMP_SAMPLES = 10
"""A path cannot cross this many consecutive samples whose cost is infinite."""

_STEP_PENALTIES = {0: 0.08, 1: 0.0, 2: 0.02, 3: 0.07}  # by the number of corpus samples that a step advances
_JUMP_PENALTY = 0.4
_OFFSETS = np.arange(-MAX_JUMP_SAMPLES, MAX_JUMP_SAMPLES + 1)
_PENALTIES = np.array([_STEP_PENALTIES.get(offset, _JUMP_PENALTY) for offset in _OFFSETS.tolist()], np.float32)


class Alignment(NamedTuple):
    """The corpus samples from `start` to the exclusive `stop`, and the mean cost of their path."""

    start: int
    stop: int
    distance: float


def iter_alignments(costs: np.ndarray) -> Iterator[Alignment]:
    """Yield alignments that do not overlap, best first. `costs` is as `compute_costs` returns, and is overwritten."""
    totals = _accumulate_costs(costs)
    end_totals = totals[-1].min(0)
    padded = np.pad(end_totals, 1, constant_values=np.inf)
    ends = np.flatnonzero((end_totals < padded[:-2]) & (end_totals <= padded[2:]))
    is_used = np.zeros(len(end_totals), bool)
    for end in ends[np.argsort(end_totals[ends], kind="stable")].tolist():
        if is_used[end]:
            continue
        path = _trace_path(totals[:, totals[-1, :, end].argmin()], end)
        samples = slice(min(path), max(path) + 1)
        if not is_used[samples].any():
            is_used[samples] = True
            yield Alignment(samples.start, samples.stop, max(float(end_totals[end]) / len(totals), 0.0))


def _accumulate_costs(costs: np.ndarray) -> np.ndarray:
    """Replace each cost with the least total of a path that ends there, in place."""
    sample_count = costs.shape[-1]
    padded = np.full((costs.shape[1], sample_count + 2 * MAX_JUMP_SAMPLES), np.inf, np.float32)
    for previous, current in pairwise(costs):
        padded[:, MAX_JUMP_SAMPLES:-MAX_JUMP_SAMPLES] = previous
        best = _compute_sliding_minimum(padded, len(_OFFSETS)) + _JUMP_PENALTY
        for offset, penalty in _STEP_PENALTIES.items():
            start = MAX_JUMP_SAMPLES - offset
            np.minimum(best, padded[:, start : start + sample_count] + penalty, out=best)
        current += best
    return costs


def _compute_sliding_minimum(values: np.ndarray, size: int) -> np.ndarray:
    """Return the minimum of each window of `size` along the last axis, in log2(size) passes."""
    covered = 1
    while covered < size:
        shift = min(covered, size - covered)
        values = np.minimum(values[..., :-shift], values[..., shift:])
        covered += shift
    return values


def _trace_path(totals: np.ndarray, end: int) -> list[int]:
    """Return the corpus sample of each query sample, last first, from (query samples, corpus samples) `totals`."""
    path = [end]
    for previous in totals[-2::-1]:
        candidates = path[-1] - _OFFSETS
        is_valid = (candidates >= 0) & (candidates < len(previous))
        path.append(int(candidates[is_valid][(previous[candidates[is_valid]] + _PENALTIES[is_valid]).argmin()]))
    return path
