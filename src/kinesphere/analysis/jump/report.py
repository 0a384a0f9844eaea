"""The jump report."""

from dataclasses import astuple

import numpy as np

from kinesphere.analysis.jump.flights import GRAVITY, compute_center_heights, detect_flights
from kinesphere.analysis.kinematics import (
    Segment,
    check_feet_visible,
    create_angle_curve,
    create_segment_curve,
    list_scale_notes,
    split_segments,
)
from kinesphere.analysis.report.report import Column, Intervals, Measure, Plot, Report, Table, summarize_values
from kinesphere.analysis.selection import select_person
from kinesphere.errors import KinesphereError
from kinesphere.motion.motion import Motion
from kinesphere.motion.skeleton import SIDES

_MAX_CONTACT_SECONDS = 1.0
_MIN_ACCURATE_FRAME_RATE = 23.0
_MOVING_CAMERA_REASON = "The camera moves."
_NO_STANDING_REASON = "The person does not stand upright before the jump."


def analyze_jump(
    motion: Motion,
    *,
    person: int | None = None,
    height: float | None = None,
    start: float | None = None,
    end: float | None = None,
) -> Report:
    """Measure each jump. docs/analysis.md defines the measures, and the arguments are those of `analyze_gait`.

    Raises:
        KinesphereError: If an argument is invalid, or the person does not jump with visible feet.
    """
    selection = select_person(motion, person, height, start, end)
    segments = split_segments(selection)
    check_feet_visible(selection.person, segments)
    flights_by_segment = [detect_flights(segment) for segment in segments]
    flights = [flight for flights in flights_by_segment for flight in flights]
    if not flights:
        raise KinesphereError(
            f"Person {selection.person.id} does not jump: found no free flight from take-off to landing. "
            "The camera must not follow the jump, and a clip in slow motion must be tracked with its true fps."
        )
    take_offs, landings, heights, rises, depths, distances, _ = np.array([astuple(flight) for flight in flights]).T
    flight_times = landings - take_offs
    flight_time_heights = GRAVITY * flight_times**2 / 8
    contact_times = take_offs - np.append(np.nan, landings[:-1])
    is_first_in_segment = np.concatenate([np.arange(len(flights)) == 0 for flights in flights_by_segment])
    contact_times[is_first_in_segment | (contact_times > _MAX_CONTACT_SECONDS)] = np.nan

    notes = list_scale_notes(selection.person)
    is_relative = np.array([not flight.is_travel_known for flight in flights])
    heights[is_relative] = flight_time_heights[is_relative]
    rises[is_relative] = depths[is_relative] = distances[is_relative] = np.nan
    standing_reason = _MOVING_CAMERA_REASON if is_relative.all() else _NO_STANDING_REASON
    if is_relative.any():
        notes.append(f"The camera moves during {is_relative.sum()} jump(s), whose height is that from the flight time.")
    if segments[0].rate < _MIN_ACCURATE_FRAME_RATE:
        notes.append(f"At {segments[0].rate:.3g} frames/s, the take-off is coarse, and so are the heights.")

    quantities = (  # key, label, unit, values, the reason if all are NaN
        ("jump_height_m", "Jump height", "m", heights, ""),
        ("flight_time_s", "Flight time", "s", flight_times, ""),
        ("flight_time_height_m", "Height from flight time", "m", flight_time_heights, ""),
        ("rise_above_standing_m", "Rise above standing", "m", rises, standing_reason),
        ("countermovement_depth_m", "Countermovement depth", "m", depths, standing_reason),
        ("distance_m", "Horizontal distance", "m", distances, _MOVING_CAMERA_REASON),
        ("contact_time_s", "Contact time", "s", contact_times, "No jump rebounds from the previous one."),
    )
    measures = [
        Measure("jump_count", "Jumps", "", len(flights), decimals=0),
        Measure("best_jump_height_m", "Best jump height", "m", float(heights.max())),
        *(summarize_values(*quantity) for quantity in quantities),
    ]
    columns = (
        Column("take_off_s", "Take-off, s", take_offs),
        Column("landing_s", "Landing, s", landings),
        *(Column(key, f"{label}, {unit}", values) for key, label, unit, values, _ in quantities),
    )
    plots = _create_plots(segments, Intervals("Flight", take_offs, landings))
    return selection.create_report("jump", measures, [Table("jumps", "Jumps", columns)], plots, notes)


def _create_plots(segments: list[Segment], flights: Intervals) -> list[Plot]:
    ankle_heights = [np.minimum(*(segment.get_joint(f"{side}_ankle")[:, 1] for side in SIDES)) for segment in segments]
    reference_height = np.median(np.concatenate(ankle_heights))
    height_curves = (
        create_segment_curve(
            "Center of mass", segments, [compute_center_heights(segment) - reference_height for segment in segments]
        ),
        create_segment_curve("Lower ankle", segments, [heights - reference_height for heights in ankle_heights]),
    )
    knee_curves = tuple(create_angle_curve(segments, side, "knee_flexion") for side in SIDES)
    return [
        Plot("Height", "Time, s", "Above the median ankle height, m", height_curves, (flights,), is_wide=True),
        Plot("Knee flexion", "Time, s", "Degrees", knee_curves, (flights,), is_wide=True),
    ]
