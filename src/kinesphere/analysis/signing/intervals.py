"""Runs of frames with one label. A frame without a label has the empty string."""

from itertools import pairwise

import numpy as np

from kinesphere.motion.resampling import estimate_frame_rate, find_time_gaps

_TIME_TOLERANCE_SECONDS = 0.002


class FrameTimes:
    """The time that each frame covers: until the next frame, or for one period before a time gap."""

    def __init__(self, starts: np.ndarray, frame_rate: float | None = None) -> None:
        frame_rate = frame_rate or estimate_frame_rate(starts)
        self.starts = starts
        self.is_before_gap = find_time_gaps(starts, frame_rate)
        self.ends = starts + 1 / frame_rate
        self.ends[:-1][~self.is_before_gap] = starts[1:][~self.is_before_gap]

    def find_runs(self, labels: np.ndarray) -> list[slice]:
        """Return the runs of equal (frames,) `labels` that are true or not empty. A time gap ends a run."""
        changes = np.flatnonzero((labels[1:] != labels[:-1]) | self.is_before_gap) + 1
        return [slice(start, stop) for start, stop in pairwise([0, *changes.tolist(), len(labels)]) if labels[start]]

    def get_duration(self, run: slice) -> float:
        """Return the seconds that the frames of `run` cover."""
        return float(self.ends[run.stop - 1] - self.starts[run.start])

    def filter_runs(self, mask: np.ndarray, min_seconds: float, max_gap_seconds: float = 0) -> np.ndarray:
        """Return (frames,) bool `mask` with gaps up to `max_gap_seconds` filled, and then short runs removed."""
        filtered = mask.copy()
        for previous, following in pairwise(self.find_runs(mask)):
            if self.starts[following.start] - self.ends[previous.stop - 1] <= max_gap_seconds + _TIME_TOLERANCE_SECONDS:
                filtered[previous.stop : following.start] = True
        for run in self.find_runs(filtered):
            filtered[run] = self.get_duration(run) >= min_seconds - _TIME_TOLERANCE_SECONDS
        return filtered

    def label_runs(self, mask: np.ndarray, labels: np.ndarray, default: str = "") -> np.ndarray:
        """Return (frames,) strings: in each run of `mask` the commonest of its `labels`, or `default` if none."""
        result = np.full(len(mask), "", object)
        for run in self.find_runs(mask):
            names, counts = np.unique_counts(labels[run][labels[run] != ""])
            result[run] = str(names[counts.argmax()]) if len(names) else default
        return result.astype(str)
