"""Repetitions: large excursions of one joint angle.

A repetition is counted when the angle has decreased, as in standing up. Its phase of increase is the one before that
if the set starts from a small angle, as squats do, and otherwise the one after, as in a sit-to-stand test.
"""

from dataclasses import dataclass

import numpy as np

from kinesphere.analysis.kinematics import MIN_VISIBLE_FRACTION, Segment
from kinesphere.analysis.signals import find_crossing, find_turning_points
from kinesphere.motion.angles import ANGLES
from kinesphere.motion.skeleton import SIDES

MOVEMENTS = ("knee_flexion", "hip_flexion", "elbow_flexion", "shoulder_flexion", "shoulder_abduction", "hip_abduction")
"""The angles that can be counted, in order of preference."""

_SIGMA_SECONDS = 0.06
_MIN_RANGE_DEGREES = 25.0
_TYPICAL_RANGE_PERCENTILE = 75
_MIN_RANGE_FRACTION = 0.4  # of the typical range; a smaller reversal is a hesitation
_MIN_EDGE_RANGE_FRACTION = 0.7  # for a phase that the segment's start or end may cut short
_ONSET_FRACTION = 0.05  # of a phase's range, at either end, that is not part of its duration
_MIN_SIDE_CORRELATION = 0.5  # below it, the sides alternate or only one moves
_MIN_SIDE_RANGE_RATIO = 0.5


@dataclass(frozen=True)
class Repetition:
    """One repetition, in seconds and degrees.

    Attributes:
        side: `left`, `right`, or `both` if the sides move together.
        increase, decrease: The start and the end of each phase. `increase` is NaN if the clip does not show it.
        ranges: The range of motion of each of `SIDES`, or NaN if that side does not take part or is hidden.
    """

    side: str
    increase: tuple[float, float]
    decrease: tuple[float, float]
    min_angle: float
    max_angle: float
    ranges: tuple[float, ...]

    @property
    def start(self) -> float:
        return float(np.fmin(self.increase[0], self.decrease[0]))

    @property
    def end(self) -> float:
        return float(np.fmax(self.increase[1], self.decrease[1]))


def detect_repetitions(segments: list[Segment], movement: str) -> list[Repetition]:
    """Return the repetitions of `movement` in the order of time, on each side in which it is mostly `seen`."""
    angle_indices = {side: ANGLES.index(f"{side}_{movement}") for side in SIDES}
    visibility = np.concatenate([segment.is_angle_visible for segment in segments]).mean(0)
    signals = {
        side: [segment.smooth(segment.angles[:, angle_index], _SIGMA_SECONDS) for segment in segments]
        for side, angle_index in angle_indices.items()
    }
    typical_ranges = {side: _estimate_typical_range(signals[side]) for side in SIDES}
    visible_sides = [side for side in SIDES if visibility[angle_indices[side]] >= MIN_VISIBLE_FRACTION]
    min_range = max(_MIN_SIDE_RANGE_RATIO * max(typical_ranges.values()), _MIN_RANGE_DEGREES)
    moving_sides = [side for side in SIDES if typical_ranges[side] >= min_range]
    counted_sides = [side for side in moving_sides if side in visible_sides]
    groups = {side: [side] for side in counted_sides}
    if counted_sides and len(moving_sides) == len(SIDES):
        correlation = np.corrcoef([np.concatenate(signals[side]) for side in SIDES])[0, 1]
        groups = {"both": counted_sides} if correlation > _MIN_SIDE_CORRELATION else {side: [side] for side in SIDES}

    repetitions = []
    for name, sides in groups.items():
        typical_range = float(np.mean([typical_ranges[side] for side in sides]))
        for index, segment in enumerate(segments):
            angles = {side: signals[side][index] for side in sides}
            repetitions += _count_in_segment(segment, name, angles, typical_range)
    return sorted(repetitions, key=lambda repetition: repetition.decrease[1])


def _estimate_typical_range(signals: list[np.ndarray]) -> float:
    """Weight each excursion by its square, so that a few repetitions outweigh many small movements between sets."""
    ranges = np.concatenate(
        [abs(np.diff(signal[find_turning_points(signal, _MIN_RANGE_DEGREES)])) for signal in signals]
    )
    if not len(ranges):
        return 0.0
    return float(np.percentile(ranges, _TYPICAL_RANGE_PERCENTILE, method="inverted_cdf", weights=ranges**2))


def _count_in_segment(
    segment: Segment, name: str, angles: dict[str, np.ndarray], typical_range: float
) -> list[Repetition]:
    signal = np.mean(list(angles.values()), 0)
    points = find_turning_points(signal, _MIN_RANGE_FRACTION * typical_range)
    changes = np.diff(signal[points])
    if not len(changes):
        return []
    is_whole = np.ones(len(changes), bool)
    is_whole[[0, -1]] = abs(changes[[0, -1]]) >= _MIN_EDGE_RANGE_FRACTION * typical_range

    def get_phase_times(phase: int) -> tuple[float, float]:
        if not (0 <= phase < len(changes) and is_whole[phase]):
            return np.nan, np.nan
        first, last = points[phase : phase + 2].tolist()
        middle = int(find_crossing(signal, signal[first] + changes[phase] / 2, first, last))
        margin = _ONSET_FRACTION * changes[phase]
        start = find_crossing(signal, signal[first] + margin, middle + 1, first)
        end = find_crossing(signal, signal[last] - margin, middle, last)
        return segment.to_seconds(start), segment.to_seconds(end)

    starts_with_decrease = changes[0] < 0 and is_whole[0]
    repetitions = []
    for phase in np.flatnonzero((changes < 0) & is_whole).tolist():
        samples = slice(points[phase], points[phase + 1] + 1)
        repetition = Repetition(
            side=name,
            increase=get_phase_times(phase + 1 if starts_with_decrease else phase - 1),
            decrease=get_phase_times(phase),
            min_angle=float(signal[points[phase + 1]]),
            max_angle=float(signal[points[phase]]),
            ranges=tuple(float(np.ptp(angles[side][samples])) if side in angles else np.nan for side in SIDES),
        )
        repetitions.append(repetition)
    return repetitions
