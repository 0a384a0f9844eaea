"""Resampling from real timestamps to a fixed rate, without interpolating across gaps."""

from dataclasses import dataclass

import numpy as np

MAX_INTERPOLATED_SECONDS = 0.15
"""A longer interval between two frames is a gap, at any usual frame rate."""

_MIN_GAP_PERIODS = 2.5  # at a low frame rate, one dropped frame is no gap
_MAX_INTERPOLATED_PERIODS = 40  # bounds the samples per frame, whatever the timestamps
_GAP_SAMPLE_BUDGET = 4000  # the samples that all gaps may take, in addition to one per frame
_SHORTENED_GAP_SAMPLES = 30
_STILL_IMAGE_RATE = 30.0
_TIMESTAMP_TOLERANCE_SECONDS = 0.001  # Matroska stores timestamps in whole milliseconds
_INTERVAL_TOLERANCE = 0.4  # as a fraction of the median interval
_NTSC_FACTOR = 1.001


@dataclass(frozen=True, eq=False)
class ResamplingGrid:
    """Samples at a fixed rate, each on a frame or between two consecutive frames.

    Attributes:
        rate: Samples per second.
        numbers: (samples,), counted from the file's first frame, so a sample's time is `numbers / rate`. They are
            consecutive except within a shortened gap (see `at_fixed_rate`).
        before, after: (samples,), the frame indices on either side. They are equal for a sample on a frame.
        weights: (samples,) float32, the weight of `after`, or NaN in a gap.
    """

    rate: float
    numbers: np.ndarray
    before: np.ndarray
    after: np.ndarray
    weights: np.ndarray

    def __len__(self) -> int:
        return len(self.numbers)

    def __getitem__(self, samples: slice) -> ResamplingGrid:
        return ResamplingGrid(
            self.rate, self.numbers[samples], self.before[samples], self.after[samples], self.weights[samples]
        )

    def find_samples(self, span: slice) -> slice:
        """Return the range of samples that lie within a `span` of frame indices."""
        start = int(np.searchsorted(self.before, span.start))
        return slice(start, max(start, int(np.searchsorted(self.after, span.stop))))

    def within(self, span: slice) -> ResamplingGrid:
        """Return the samples within a `span` of frame indices, with the indices relative to its start."""
        grid = self[self.find_samples(span)]
        return ResamplingGrid(grid.rate, grid.numbers, grid.before - span.start, grid.after - span.start, grid.weights)

    def blend(self, values: np.ndarray) -> np.ndarray:
        """Interpolate (frames, ...) floats linearly to (samples, ...). A sample in a gap or next to a NaN is NaN."""
        samples = values[self.before]
        interpolated = np.flatnonzero(self.weights)
        weights = self.weights[interpolated].reshape(-1, *[1] * (values.ndim - 1))
        samples[interpolated] += weights * (values[self.after[interpolated]] - samples[interpolated])
        return samples


def estimate_frame_rate(times: np.ndarray) -> float:
    """Return the frame rate of the commonest frame interval, snapped to an integer or an NTSC rate."""
    intervals = np.diff(times)
    intervals = intervals[intervals > 0]
    if not len(intervals):
        return _STILL_IMAGE_RATE
    median = np.sort(intervals)[(len(intervals) - 1) // 2]
    tolerance = max(_INTERVAL_TOLERANCE * median, 1.01 * _TIMESTAMP_TOLERANCE_SECONDS)
    regular_intervals = intervals[abs(intervals - median) <= tolerance]
    rate = float(1 / regular_intervals.mean())
    standard_rates = round(rate), round(rate * _NTSC_FACTOR) / _NTSC_FACTOR
    nearest_rate = min(standard_rates, key=lambda standard_rate: abs(standard_rate - rate))
    drift_seconds = abs(nearest_rate / rate - 1) * regular_intervals.sum()
    return float(nearest_rate) if drift_seconds < _TIMESTAMP_TOLERANCE_SECONDS else rate


def find_time_gaps(times: np.ndarray, frame_rate: float | None = None) -> np.ndarray:
    """Return (frames - 1,) bool: whether each frame is too far from the next to interpolate between them.

    `frame_rate` is the clip's nominal rate, and is estimated from `times` by default.
    """
    period = 1 / (frame_rate or estimate_frame_rate(times))
    max_interval = np.clip(MAX_INTERPOLATED_SECONDS, _MIN_GAP_PERIODS * period, _MAX_INTERPOLATED_PERIODS * period)
    return np.diff(times) > max_interval + _TIMESTAMP_TOLERANCE_SECONDS


def at_fixed_rate(times: np.ndarray) -> ResamplingGrid:
    """Return samples from the first of `times` to the last, at their nominal rate.

    Samples in a gap are missing. If the gaps hold more samples than the frame count plus 4,000, the longest ones
    are shortened to 30 samples each, so the grid's size follows the frame count and not the timestamps.
    """
    rate = estimate_frame_rate(times)
    is_gap = find_time_gaps(times, rate)
    positions = (times - times[0]) * rate
    samples = _select_samples(positions.round().astype(np.int64), is_gap)

    before = (np.searchsorted(positions, samples, side="right") - 1).clip(0)
    after = np.minimum(before + 1, len(times) - 1)
    weights = (samples - positions[before]) / np.maximum(positions[after] - positions[before], 1e-9)
    is_in_gap = np.append(is_gap, False)[before]
    weights[is_in_gap] = np.nan

    # The frame at either end of a gap, like the last frame, takes the sample that is nearest to it.
    nearest = np.where(samples - positions[before] <= positions[after] - samples, before, after)
    is_on_frame = abs(positions[nearest] - samples) <= _TIMESTAMP_TOLERANCE_SECONDS * rate
    is_on_frame |= (is_in_gap | (before == after)) & (positions[nearest].round() == samples)
    before[is_on_frame] = after[is_on_frame] = nearest[is_on_frame]
    weights[is_on_frame] = 0
    return ResamplingGrid(rate, samples + round(times[0] * rate), before, after, weights.astype(np.float32))


def _select_samples(frame_samples: np.ndarray, is_gap: np.ndarray) -> np.ndarray:
    """Return the sample numbers from 0 to the last of `frame_samples`, without those of shortened gaps."""
    gaps = np.flatnonzero(is_gap)
    lengths = frame_samples[gaps + 1] - frame_samples[gaps] - 1
    order = np.argsort(lengths, kind="stable")
    exceeds_budget = np.cumsum(lengths[order]) > len(frame_samples) + _GAP_SAMPLE_BUDGET
    shortened = np.sort(gaps[order][exceeds_budget & (lengths[order] > _SHORTENED_GAP_SAMPLES)])
    starts = [0, *frame_samples[shortened + 1]]
    stops = [*(frame_samples[shortened] + _SHORTENED_GAP_SAMPLES), frame_samples[-1]]
    return np.concatenate([np.arange(start, stop + 1) for start, stop in zip(starts, stops, strict=True)])
