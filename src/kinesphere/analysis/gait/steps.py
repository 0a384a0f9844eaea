"""The times, lengths and quality of each step of a bout."""

from dataclasses import dataclass

import numpy as np

from kinesphere.analysis.gait.bouts import Bout
from kinesphere.analysis.kinematics import MIN_VISIBLE_FRACTION, UP
from kinesphere.analysis.signals import sample_signal
from kinesphere.geometry.vectors import (
    compute_angle_between,
    compute_cross_product,
    compute_lengths,
    normalize_vectors,
    remove_component,
)
from kinesphere.motion.skeleton import SIDES

_MID_STANCE_FRACTIONS = (0.2, 0.5)
_STANCE_SPEED_FACTOR = 1.065  # a runner's mean speed over that in mid-stance, in CMU motion capture
_PLANTING_SECONDS = 0.04  # after the strike, when the foot has stopped and a walker's other toe is still down
_DOUBLE_SUPPORT_LENGTH_FACTOR = 1.02  # the trailing foot has begun to roll forward, in CMU motion capture
_MIN_TRAVEL_RATIO = 0.4  # of the pelvis's travel to the distance that the legs cover; it is lower on a treadmill
_MAX_TURN_PER_STEP = np.radians(15)
_MAX_DURATION_RATIO = 1.4  # to the median of the bout's steps of that side, and likewise its inverse
_MAX_SHORTFALL_PER_LEG_LENGTH = 0.3  # below the median length of those steps
_MIN_PAUSE_STEPS = 1.75  # a bout that is further from its segment's end, in step durations, starts or stops there


@dataclass(frozen=True, eq=False)
class Steps:
    """One row for each foot strike. Each attribute is a (strikes,) array, in seconds and metres.

    The first strike of a bout ends no step, so its step's values are NaN.

    Attributes:
        side: The foot that strikes.
        toe_off: When the same foot next leaves the ground.
        duration, length, width: Of the step that ends with this strike.
        stride_duration: Until the same foot's next strike.
        flight_duration: Since the other foot's toe-off. It is negative in walking, where it is double support.
        view_degrees: Between the line of sight and the direction of progression: 0 from the front or back, to 90.
        setting: `ground`, `treadmill` or `moving camera`.
        is_inferred: Whether the foot is mostly not `seen` during the step.
        exclusion: Why the step is not part of the means: `no step`, `start or stop`, `turn`, `irregular`, or empty.
    """

    side: np.ndarray
    strike: np.ndarray
    toe_off: np.ndarray
    duration: np.ndarray
    length: np.ndarray
    width: np.ndarray
    stride_duration: np.ndarray
    flight_duration: np.ndarray
    view_degrees: np.ndarray
    setting: np.ndarray
    is_running: np.ndarray
    is_inferred: np.ndarray
    exclusion: np.ndarray

    @classmethod
    def from_parts(cls, parts: list[Steps]) -> Steps:
        """Concatenate the rows of `parts`."""
        return cls(**{name: np.concatenate([vars(part)[name] for part in parts]) for name in vars(parts[0])})


def measure_steps(bout: Bout) -> Steps:
    """Return the steps of `bout`."""
    segment = bout.segment
    strikes = segment.to_seconds(bout.strikes)
    toe_offs = segment.to_seconds(bout.toe_offs)
    durations = np.diff(strikes, prepend=np.nan)
    headings = sample_signal(bout.paths.heading, bout.strikes)
    setting, lengths = _measure_lengths(bout)
    sight_lines = sample_signal(segment.sight_lines, bout.strikes)
    return Steps(
        side=bout.sides,
        strike=strikes,
        toe_off=toe_offs,
        duration=durations,
        length=lengths,
        width=_measure_widths(bout, headings),
        stride_duration=np.append(strikes[2:] - strikes[:-2], [np.nan, np.nan]),
        flight_duration=strikes - _shift_to_next(toe_offs),
        view_degrees=np.degrees(np.arccos(abs(np.vecdot(sight_lines, headings)).clip(max=1))),
        setting=np.full(len(strikes), setting),
        is_running=bout.is_running,
        is_inferred=_compute_foot_visibility(bout) < MIN_VISIBLE_FRACTION,
        exclusion=_classify_exclusions(bout, durations, lengths, headings),
    )


def _shift_to_next(values: np.ndarray) -> np.ndarray:
    """Return each row's previous value, and NaN for the first."""
    return np.concatenate([np.full_like(values[:1], np.nan), values[:-1]])


def _sample_foot(bout: Bout, part: str, positions: np.ndarray, opposite: bool = False) -> np.ndarray:
    """Return (stances, 3): a joint, or the `center`, of each stance's foot or of the `opposite` foot."""
    segment = bout.segment
    paths = (bout.paths.centers[side] if part == "center" else segment.get_joint(f"{side}_{part}") for side in SIDES)
    left, right = (sample_signal(path, positions) for path in paths)
    return np.where(((bout.sides == "left") != opposite)[:, None], left, right)


def _measure_lengths(bout: Bout) -> tuple[str, np.ndarray]:
    """Return the setting and the step lengths: between footprints if the travel is visible, else from the legs."""
    segment = bout.segment
    planted = (bout.strikes + _PLANTING_SECONDS * segment.rate).clip(max=len(segment.times) - 1)
    headings = sample_signal(bout.paths.heading, planted)
    headings = normalize_vectors(headings + _shift_to_next(headings))
    pelvis = sample_signal(segment.get_joint("pelvis"), planted)
    reach_differences = np.diff(_measure_reach(bout, "center", planted), prepend=np.nan)
    step_durations = np.diff(planted, prepend=np.nan) / segment.rate
    leg_lengths = np.where(
        bout.is_running,
        _shift_to_next(_measure_stance_speeds(bout)) * step_durations + reach_differences,
        _measure_double_support_lengths(bout, planted, headings),
    )
    displacements = remove_component(pelvis - _shift_to_next(pelvis), UP)
    travel = compute_lengths(displacements) * np.sign(np.vecdot(displacements, headings))
    travel_ratio = np.nanmean(travel) / np.nanmean(leg_lengths)
    if not segment.is_travel_known[int(planted[0]) : int(planted[-1]) + 1].all():
        return "moving camera", leg_lengths
    return ("ground", travel + reach_differences) if travel_ratio > _MIN_TRAVEL_RATIO else ("treadmill", leg_lengths)


def _measure_double_support_lengths(bout: Bout, positions: np.ndarray, headings: np.ndarray) -> np.ndarray:
    """Measure in double support. The trailing heel has risen by then, but its toe is still on its footprint."""
    heel = _sample_foot(bout, "heel", positions)
    trailing_toe = _sample_foot(bout, "toe", positions, opposite=True)
    trailing_heel = _sample_foot(bout, "heel", positions, opposite=True)
    foot_lengths = compute_lengths(trailing_toe - trailing_heel)
    return _DOUBLE_SUPPORT_LENGTH_FACTOR * (np.vecdot(heel - trailing_toe, headings) + foot_lengths)


def _measure_stance_speeds(bout: Bout) -> np.ndarray:
    """Return the speed at which the ground passes under the pelvis in each stance."""
    starts, ends = bout.extremes
    early, late = starts + np.outer(_MID_STANCE_FRACTIONS, ends - starts)
    distances = _measure_reach(bout, "toe", early) - _measure_reach(bout, "toe", late)
    return _STANCE_SPEED_FACTOR * distances / (late - early) * bout.segment.rate


def _measure_reach(bout: Bout, part: str, positions: np.ndarray) -> np.ndarray:
    """Return how far a part of each stance's foot is ahead of the pelvis."""
    offsets = _sample_foot(bout, part, positions) - sample_signal(bout.segment.get_joint("pelvis"), positions)
    return np.vecdot(offsets, sample_signal(bout.paths.heading, positions))


def _measure_widths(bout: Bout, headings: np.ndarray) -> np.ndarray:
    """Return the lateral distance between the feet's centers, which is negative if they cross over.

    In walking both feet are down at the strike. In running each is measured from the pelvis in its own stance.
    """
    lateral = compute_cross_product(UP, headings) * np.where(bout.sides == "left", 1, -1)[:, None]
    separations = _sample_foot(bout, "center", bout.strikes) - _sample_foot(bout, "center", bout.strikes, opposite=True)
    mid_stances = (bout.strikes + bout.toe_offs) / 2
    pelvis = sample_signal(bout.segment.get_joint("pelvis"), mid_stances)
    offsets = np.vecdot(_sample_foot(bout, "center", mid_stances) - pelvis, lateral)
    widths = np.where(bout.is_running, offsets + _shift_to_next(offsets), np.vecdot(separations, lateral))
    return np.append(np.nan, widths[1:])


def _compute_foot_visibility(bout: Bout) -> np.ndarray:
    """Return the fraction of the samples from the previous strike to the next in which each foot is `seen`."""
    bounds = np.pad(bout.strikes.astype(int), 1, "edge")
    windows = zip(bout.sides, bounds[:-2], bounds[2:] + 1, strict=True)
    segments = ((side, bout.segment.slice_samples(slice(start, stop))) for side, start, stop in windows)
    return np.array([segment.get_foot_visibility(side).mean() for side, segment in segments])


def _classify_exclusions(bout: Bout, durations: np.ndarray, lengths: np.ndarray, headings: np.ndarray) -> np.ndarray:
    is_irregular = np.zeros(len(durations), bool)
    for side in set(bout.sides[1:]):
        rows = (bout.sides == side) & np.isfinite(durations)
        duration_ratios = durations[rows] / np.median(durations[rows])
        is_short = np.median(lengths[rows]) - lengths[rows] > _MAX_SHORTFALL_PER_LEG_LENGTH * bout.segment.leg_length
        is_irregular[rows] = is_short | (np.maximum(duration_ratios, 1 / duration_ratios) > _MAX_DURATION_RATIO)

    is_transition = np.zeros(len(durations), bool)
    pauses = np.array([bout.strikes[0], len(bout.segment.times) - 1 - bout.strikes[-1]]) / bout.segment.rate
    np.logical_or.at(is_transition, [1, -1], pauses > _MIN_PAUSE_STEPS * np.nanmedian(durations))
    is_turn = compute_angle_between(headings, _shift_to_next(headings)) > _MAX_TURN_PER_STEP
    conditions = [np.isnan(durations), is_transition, is_turn, is_irregular]
    return np.select(conditions, ["no step", "start or stop", "turn", "irregular"], "")
