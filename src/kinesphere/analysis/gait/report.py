"""The gait report."""

from collections import Counter
from dataclasses import replace

import numpy as np

from kinesphere.analysis.gait.bouts import Bout, detect_bouts
from kinesphere.analysis.gait.cycles import create_cycle_plots, create_cycle_table, extract_cycles
from kinesphere.analysis.gait.events import compute_foot_paths
from kinesphere.analysis.gait.measures import (
    FRONT_VIEW_DEGREES,
    compute_measures,
    compute_peak_measures,
    remove_unsupported_values,
)
from kinesphere.analysis.gait.steps import Steps, measure_steps
from kinesphere.analysis.kinematics import (
    Segment,
    check_feet_visible,
    create_segment_curve,
    list_scale_notes,
    split_segments,
)
from kinesphere.analysis.report.report import Column, Intervals, Plot, Report, Table
from kinesphere.analysis.selection import select_person
from kinesphere.errors import KinesphereError
from kinesphere.motion.motion import Motion
from kinesphere.motion.skeleton import SIDES

_MIN_STEADY_BOUT_STEP_COUNT = 3
_MIN_GAIT_FRACTION = 0.3
_MIN_STEADY_STEP_COUNT = 2
_MIN_RELIABLE_STEP_COUNT = 6
_MAX_RUNNING_STEP_SECONDS = 0.65
_MAX_PLOTTED_SECONDS = 30
_SLOW_MOTION_HINT = "If the clip is in slow motion, track it again with its true fps."


def analyze_gait(
    motion: Motion,
    *,
    person: int | None = None,
    height: float | None = None,
    start: float | None = None,
    end: float | None = None,
) -> Report:
    """Measure walking or running, over ground or on a treadmill. docs/analysis.md defines the measures.

    Args:
        motion: The result of `track` or `load`.
        person: The id of the person to analyze. By default, the first who is tracked in the range.
        height: That person's standing height in metres, if it was not given for tracking.
        start: The start of the range to analyze, in seconds.
        end: The exclusive end of that range.

    Raises:
        KinesphereError: If an argument is invalid, or the person does not walk or run with visible feet.
    """
    selection = select_person(motion, person, height, start, end)
    segments = split_segments(selection)
    check_feet_visible(selection.person, segments)
    bouts = [bout for segment in segments for bout in detect_bouts(segment)]
    steps_by_bout = [measure_steps(bout) for bout in bouts]
    if not _is_gait(segments, steps_by_bout):
        raise KinesphereError(
            f"Person {selection.person.id} does not walk or run: found no sequence of alternating forward steps. "
            f"{_SLOW_MOTION_HINT}"
        )
    frame_rate = segments[0].rate
    steps = Steps.from_parts(steps_by_bout)
    steps, notes = _select_steps(remove_unsupported_values(steps, frame_rate))
    is_included = steps.exclusion == ""
    step_seconds = np.median(steps.duration[is_included])
    if steps.is_running[is_included][0] and step_seconds > _MAX_RUNNING_STEP_SECONDS:
        raise KinesphereError(f"A step of {step_seconds:.2f} s is too slow for running. {_SLOW_MOTION_HINT}")
    if np.median(steps.view_degrees[is_included]) < FRONT_VIEW_DEGREES:
        notes.append("From the front or back, flexion angles and event times are less accurate than from the side.")

    cycles = extract_cycles(bouts, is_included)
    return selection.create_report(
        "gait",
        [*compute_measures(steps, is_included, frame_rate), *compute_peak_measures(cycles)],
        [_create_step_table(steps), create_cycle_table(cycles)],
        [*create_cycle_plots(cycles), _create_event_plot(segments, bouts, steps)],
        [*list_scale_notes(selection.person), *notes],
    )


def _is_gait(segments: list[Segment], steps_by_bout: list[Steps]) -> bool:
    """Return whether one bout is steady, or the bouts fill much of the clip. Dance and sport have stray steps."""
    tracked_seconds = sum(np.ptp(segment.times) for segment in segments)
    gait_seconds = sum(np.ptp(steps.strike) for steps in steps_by_bout)
    steady_step_count = max(((steps.exclusion == "").sum() for steps in steps_by_bout), default=0)
    return bool(
        steady_step_count >= _MIN_STEADY_BOUT_STEP_COUNT or gait_seconds >= _MIN_GAIT_FRACTION * tracked_seconds
    )


def _select_steps(steps: Steps) -> tuple[Steps, list[str]]:
    """Return `steps` with the exclusions that leave steady steps of one gait, and notes on them."""
    notes = []
    exclusion = steps.exclusion
    if (exclusion == "").sum() < min(_MIN_STEADY_STEP_COUNT, (exclusion != "no step").sum()):
        exclusion = np.where(exclusion == "no step", exclusion, "")
        notes.append("There is too little steady, straight gait, so the means include starts, stops and turns.")
    is_running = steps.is_running[exclusion == ""].mean() > 1 / 2
    is_other_gait = (exclusion == "") & (steps.is_running != is_running)
    exclusion = np.where(is_other_gait, "walking" if is_running else "running", exclusion)
    if (step_count := (exclusion == "").sum()) < _MIN_RELIABLE_STEP_COUNT:
        notes.append(f"The means rest on only {step_count} step(s): film more for reliable values.")
    counts = Counter(reason for reason in exclusion.tolist() if reason not in ("", "no step"))
    if counts:
        notes.append(f"Steps left out of the means: {', '.join(f'{n} ({reason})' for reason, n in counts.items())}.")
    return replace(steps, exclusion=exclusion), notes


def _create_step_table(steps: Steps) -> Table:
    columns = (
        Column("side", "Foot", steps.side),
        Column("strike_s", "Strike, s", steps.strike),
        Column("toe_off_s", "Toe-off, s", steps.toe_off),
        Column("stance_time_s", "Stance, s", steps.toe_off - steps.strike),
        Column("step_time_s", "Step time, s", steps.duration),
        Column("step_length_m", "Step length, m", steps.length),
        Column("step_width_m", "Step width, m", steps.width),
        Column("inferred", "Foot inferred", steps.is_inferred),
        Column("exclusion", "Left out as", steps.exclusion),
    )
    return Table("steps", "Steps", columns)


def _create_event_plot(segments: list[Segment], bouts: list[Bout], steps: Steps) -> Plot:
    """Plot the signal from which the events come. A long clip is cut to the time around its first steps."""
    title = "Foot positions and stance phases"
    start_time = segments[0].times[0]
    end_time = segments[-1].times[-1]
    if end_time - start_time > _MAX_PLOTTED_SECONDS:
        start_time = min(bouts[0].segment.to_seconds(bouts[0].stances[0].start) - 1, end_time - _MAX_PLOTTED_SECONDS)
        end_time = start_time + _MAX_PLOTTED_SECONDS
        title += f", in {_MAX_PLOTTED_SECONDS} s from the first step"
    ranges = [slice(*np.searchsorted(segment.times, [start_time, end_time + 1e-6])) for segment in segments]
    plotted = [
        segment.slice_samples(samples)
        for segment, samples in zip(segments, ranges, strict=True)
        if samples.stop - samples.start > 1
    ]
    paths = [compute_foot_paths(segment) for segment in plotted]
    curves = []
    intervals = []
    for side in SIDES:
        curves.append(
            create_segment_curve(f"{side.capitalize()} foot", plotted, [path.offsets[side] for path in paths], side)
        )
        rows = (steps.side == side) & (steps.toe_off <= end_time)
        intervals.append(Intervals(f"{side.capitalize()} stance", steps.strike[rows], steps.toe_off[rows], side))
    return Plot(title, "Time, s", "Ahead of the pelvis, m", tuple(curves), tuple(intervals), is_wide=True)
