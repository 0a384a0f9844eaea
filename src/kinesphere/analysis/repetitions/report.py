"""The report on the repetitions of an exercise."""

import numpy as np

from kinesphere.analysis.kinematics import Segment, create_angle_curve, split_segments
from kinesphere.analysis.repetitions.counting import MOVEMENTS, Repetition, detect_repetitions
from kinesphere.analysis.repetitions.recognition import is_exercise, remove_gait
from kinesphere.analysis.report.report import Column, Intervals, Measure, Plot, Report, Table, summarize_values
from kinesphere.analysis.selection import select_person
from kinesphere.errors import KinesphereError
from kinesphere.motion.motion import Motion
from kinesphere.motion.skeleton import SIDES

_MIN_EXCURSION_FRACTION = 0.4  # of the movement with the largest total excursion
_MAX_PERIOD_RATIO = 3.0  # to the median; a longer interval between two repetitions is a rest between sets
_TOO_FEW_REPETITIONS = "It needs two consecutive repetitions."
_PHASE_NOT_SHOWN = "The clip does not show that phase whole."


def analyze_repetitions(
    motion: Motion,
    *,
    person: int | None = None,
    height: float | None = None,
    start: float | None = None,
    end: float | None = None,
    angle: str | None = None,
) -> Report:
    """Count the repetitions of an exercise, and measure their tempo and range of motion.

    docs/analysis.md defines the measures. The other arguments are those of `analyze_gait`.

    Args:
        angle: The joint angle to count, such as `knee_flexion`. By default it is detected.

    Raises:
        KinesphereError: If an argument is invalid, or the person repeats no exercise.
    """
    if angle is not None and angle not in MOVEMENTS:
        raise KinesphereError(f"Invalid angle={angle!r}: expected one of {', '.join(MOVEMENTS)}.")
    selection = select_person(motion, person, height, start, end)
    segments = split_segments(selection)
    gait_free_segments = [part for segment in segments for part in remove_gait(segment)]
    candidates = {
        movement: repetitions
        for movement in (MOVEMENTS if angle is None else [angle])
        if gait_free_segments and (repetitions := detect_repetitions(gait_free_segments, movement))
    }
    movement = angle if angle in candidates else _select_movement(gait_free_segments, candidates)
    if movement is None:
        cause = "no visible joint flexes and extends regularly"
        if sum(len(part.times) for part in gait_free_segments) < sum(len(part.times) for part in segments) / 2:
            cause = "they walk or run, so analyze their gait"
        elif candidates:
            cause += ". Set start and end to one exercise, or set angle to count a joint's movements regardless"
        raise KinesphereError(f"Person {selection.person.id} repeats no exercise: {cause}.")

    repetitions = candidates[movement]
    table = _create_table(repetitions)
    plot = Plot(
        title=movement.replace("_", " ").capitalize(),
        x_label="Time, s",
        y_label="Degrees",
        curves=tuple(create_angle_curve(segments, side, movement) for side in SIDES),
        intervals=(Intervals("Counted phase", *np.array([repetition.decrease for repetition in repetitions]).T),),
        is_wide=True,
    )
    notes = []
    if len(segments) > 1:
        notes.append("Tracking is interrupted, and a repetition during an interruption is not counted.")
    measures = _compute_measures(movement, table, _compute_periods(segments, repetitions))
    return selection.create_report("repetitions", measures, [table], [plot], notes)


def _select_movement(segments: list[Segment], candidates: dict[str, list[Repetition]]) -> str | None:
    """Return the first movement that is an exercise, and is not much smaller than another movement."""
    excursions = {
        movement: sum(repetition.max_angle - repetition.min_angle for repetition in repetitions)
        for movement, repetitions in candidates.items()
    }
    for movement, repetitions in candidates.items():
        is_large = excursions[movement] >= _MIN_EXCURSION_FRACTION * max(excursions.values())
        if is_large and is_exercise(segments, movement, repetitions):
            return movement
    return None


def _compute_periods(segments: list[Segment], repetitions: list[Repetition]) -> np.ndarray:
    """Return the seconds between consecutive repetitions, or NaN across a gap or a rest."""
    times = np.array([np.mean(repetition.decrease) for repetition in repetitions])
    segment_indices = np.searchsorted([segment.times[0] for segment in segments], times)
    periods = np.where(np.diff(segment_indices) == 0, np.diff(times), np.nan)
    if np.isnan(periods).all():
        return periods
    return np.where(periods > _MAX_PERIOD_RATIO * np.nanmedian(periods), np.nan, periods)


def _create_table(repetitions: list[Repetition]) -> Table:
    def get_values(attribute: str) -> np.ndarray:
        return np.array([getattr(repetition, attribute) for repetition in repetitions])

    increase_times = np.diff(get_values("increase"))[:, 0]
    ranges = get_values("ranges")
    columns = (
        Column("number", "Number", np.arange(1, len(repetitions) + 1)),
        Column("side", "Side", get_values("side")),
        Column("start_s", "Start, s", get_values("start")),
        Column("end_s", "End, s", get_values("end")),
        Column(
            "duration_s",
            "Duration, s",
            np.where(np.isnan(increase_times), np.nan, get_values("end") - get_values("start")),
        ),
        Column("increase_time_s", "Angle increases, s", increase_times),
        Column("decrease_time_s", "Angle decreases, s", np.diff(get_values("decrease"))[:, 0]),
        Column("min_angle_degrees", "Smallest, °", get_values("min_angle"), 0),
        Column("max_angle_degrees", "Largest, °", get_values("max_angle"), 0),
        Column("range_of_motion_degrees", "Range, °", get_values("max_angle") - get_values("min_angle"), 0),
        *(
            Column(f"{side}_range_of_motion_degrees", f"{side.capitalize()}, °", values, 0)
            for side, values in zip(SIDES, ranges.T, strict=True)
        ),
    )
    return Table("repetitions", "Repetitions", columns)


def _compute_measures(movement: str, table: Table, periods: np.ndarray) -> list[Measure]:
    def summarize_column(key: str, label: str, reason: str = "") -> Measure:
        unit, decimals = ("°", 0) if key.endswith("degrees") else ("s", 2)
        return summarize_values(key, label, unit, table[key], reason, decimals)

    period = summarize_values("period_s", "Period", "s", periods, _TOO_FEW_REPETITIONS)
    tempo = 60 / period.value if isinstance(period.value, float) else None
    return [
        Measure("angle", "Counted angle", "", movement),
        Measure("repetition_count", "Repetitions", "", len(table), decimals=0),
        Measure("repetitions_per_minute", "Tempo", "per minute", tempo, period.reason, decimals=1),
        period,
        summarize_column("duration_s", "Duration", _PHASE_NOT_SHOWN),
        summarize_column("increase_time_s", "Time in which the angle increases", _PHASE_NOT_SHOWN),
        summarize_column("decrease_time_s", "Time in which the angle decreases"),
        summarize_column("range_of_motion_degrees", "Range of motion"),
        summarize_column("min_angle_degrees", "Smallest angle"),
        summarize_column("max_angle_degrees", "Largest angle"),
        *(
            summarize_column(
                f"{side}_range_of_motion_degrees",
                f"{side.capitalize()} range of motion",
                f"The {side} side is mostly hidden, or does not take part.",
            )
            for side in SIDES
        ),
    ]
