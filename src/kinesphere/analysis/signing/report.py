"""The report of `kinesphere analyze signing`."""

import numpy as np

from kinesphere.analysis.report.report import Column, Intervals, Measure, Plot, Report, Table, summarize_values
from kinesphere.analysis.selection import Selection, select_person
from kinesphere.analysis.signing.annotations import Annotation, build_tiers
from kinesphere.analysis.signing.curves import list_curves
from kinesphere.analysis.signing.signals import SigningSignals, compute_signing_signals
from kinesphere.geometry.vectors import normalize_vectors
from kinesphere.motion.motion import Motion
from kinesphere.motion.resampling import estimate_frame_rate
from kinesphere.motion.skeleton import SIDES

_FACING_NAMES = np.array([["right", "left"], ["down", "up"], ["backward", "forward"]])  # by axis and sign
_MIN_DOMINANCE_RATIO = 1.2
_TIME_LABEL = "Time, s"
_NO_FINGERS_NOTE = "No fingers were tracked, so hand shapes, palm orientations and pointing are empty."


def analyze_signing(
    motion: Motion,
    *,
    person: int | None = None,
    height: float | None = None,
    start: float | None = None,
    end: float | None = None,
) -> Report:
    """Return one signer's report, with the tables `frames`, `intervals` and `points`. See docs/sign-language.md.

    Args:
        person: The signer's id. By default, the first person in the range.
        height: The signer's standing height in metres.
        start, end: The range to analyze, in seconds.
    """
    selection = select_person(motion, person, height, start, end)
    signals = compute_signing_signals(motion, selection.person, estimate_frame_rate(motion.times))
    tiers = build_tiers(signals)
    tables = [_build_points_table(signals), _build_intervals_table(tiers), _build_frames_table(selection, signals)]
    notes = [] if any(hand.pose.has_fingers.any() for hand in signals.hands.values()) else [_NO_FINGERS_NOTE]
    plots = _build_plots(selection, signals, tiers)
    return selection.create_report("signing", _build_measures(signals, tiers), tables, plots, notes)


def _build_measures(signals: SigningSignals, tiers: dict[str, list[Annotation]]) -> list[Measure]:
    def measure_percentage(key: str, label: str, mask: np.ndarray) -> Measure:
        return Measure(key, label, "%", float(100 * mask[signals.is_present].mean()), decimals=0)

    def count_annotations(key: str, label: str, *tier_names: str) -> Measure:
        return Measure(key, label, "", sum(len(tiers[name]) for name in tier_names), decimals=0)

    measures = [_measure_dominant_hand(signals)]
    for side in SIDES:
        hand = signals.hands[side]
        label = f"{side.capitalize()} hand"
        active_speed = hand.speed[hand.is_active]
        measures += [
            measure_percentage(f"{side}_hand_found_pct", f"{label}: fingers found", hand.pose.has_fingers),
            measure_percentage(f"{side}_active_pct", f"{label}: active", hand.is_active),
            summarize_values(f"{side}_speed_m_per_s", f"{label}: speed", "m/s", active_speed, "It is never active."),
            count_annotations(f"{side}_hold_count", f"{label}: holds", f"{side} hold"),
        ]
    return [
        *measures,
        measure_percentage("face_found_pct", "Face found", signals.has_face),
        count_annotations("hand_contact_count", "Contacts between the hands", "hand contact"),
        count_annotations("face_contact_count", "Contacts with the face", "left face contact", "right face contact"),
        count_annotations("body_contact_count", "Contacts with the body", "left body contact", "right body contact"),
        count_annotations("point_count", "Points", "left pointing", "right pointing"),
    ]


def _measure_dominant_hand(signals: SigningSignals) -> Measure:
    """Return the side whose hand travels further while it is active."""
    left, right = (np.nansum(signals.hands[side].speed[signals.hands[side].is_active]) for side in SIDES)
    if max(left, right) <= _MIN_DOMINANCE_RATIO * min(left, right):
        return Measure("dominant_hand", "Dominant hand", "", None, "Both hands travel about equally far.")
    return Measure("dominant_hand", "Dominant hand", "", "left" if left > right else "right")


def _build_frames_table(selection: Selection, signals: SigningSignals) -> Table:
    values = {"frame": selection.motion.frames[selection.person.span], "time_s": selection.times}
    values |= {curve.key: curve.values for curve in list_curves(signals)}
    for side in SIDES:
        hand = signals.hands[side]
        values |= {
            f"{side}_palm_facing": _name_directions(hand.pose.palm_normal),
            f"{side}_shape": hand.shape,
            f"{side}_shape_distance_deg": hand.shape_distance,
            f"{side}_active": hand.is_active,
            f"{side}_hold": hand.hold != "",
            f"{side}_face_contact": hand.face_contact,
            f"{side}_body_contact": hand.body_contact,
            f"{side}_pointing_target": hand.pointing.target,
        }
    values["hand_contact"] = signals.has_hand_contact
    columns = (Column(key, key, column, 0 if key.endswith(("_deg", "_pct")) else 2) for key, column in values.items())
    return Table("frames", "Frames", tuple(columns), is_displayed=False)


def _name_directions(vectors: np.ndarray) -> np.ndarray:
    """Return the name of the signer-frame axis that is nearest to each of (frames, 3) `vectors`."""
    axes = abs(vectors).argmax(1)
    components = vectors[np.arange(len(vectors)), axes]
    return np.where(np.isfinite(components), _FACING_NAMES[axes, (components > 0).astype(int)], "")


def _build_intervals_table(tiers: dict[str, list[Annotation]]) -> Table:
    rows = sorted((annotation, name) for name, annotations in tiers.items() for annotation in annotations)
    columns = (
        Column("tier", "Tier", np.array([name for _, name in rows], str)),
        Column("start_s", "Start, s", np.array([annotation.start for annotation, _ in rows])),
        Column("end_s", "End, s", np.array([annotation.end for annotation, _ in rows])),
        Column("value", "Value", np.array([annotation.value for annotation, _ in rows], str)),
    )
    return Table("intervals", "Intervals", columns)


def _build_points_table(signals: SigningSignals) -> Table:
    frame_times = signals.frame_times
    pointing = {side: signals.hands[side].pointing for side in SIDES}
    runs = [(side, run) for side in SIDES for run in frame_times.find_runs(pointing[side].target)]
    runs.sort(key=lambda item: item[1].start)
    directions = np.reshape([np.nanmean(pointing[side].direction[run], 0) for side, run in runs], (-1, 3))
    x, y, z = normalize_vectors(directions).T
    columns = (
        Column("side", "Hand", np.array([side for side, _ in runs], str)),
        Column("start_s", "Start, s", np.array([frame_times.starts[run.start] for _, run in runs])),
        Column("end_s", "End, s", np.array([frame_times.ends[run.stop - 1] for _, run in runs])),
        Column("target", "Target", np.array([pointing[side].target[run.start] for side, run in runs], str)),
        Column("azimuth_deg", "Azimuth to the left, °", np.degrees(np.arctan2(x, z)), 0),
        Column("elevation_deg", "Elevation, °", np.degrees(np.arctan2(y, np.hypot(x, z))), 0),
        Column(
            "finger_seen",
            "Finger seen",
            np.array([pointing[side].is_finger_seen[run].any() for side, run in runs], bool),
        ),
    )
    return Table("points", "Points", columns)


def _build_plots(selection: Selection, signals: SigningSignals, tiers: dict[str, list[Annotation]]) -> list[Plot]:
    def build_plot(title: str, unit: str, values_by_label: dict[str, np.ndarray], tier: str = "") -> Plot:
        curves = tuple(
            selection.create_curve(label, values, label if label in SIDES else "")
            for label, values in values_by_label.items()
        )
        intervals = tuple(build_intervals(side, f"{side} {tier}") for side in SIDES if tier)
        return Plot(title, _TIME_LABEL, unit, curves, intervals, is_wide=True)

    def build_intervals(side: str, tier: str) -> Intervals:
        starts, ends = np.reshape([(annotation.start, annotation.end) for annotation in tiers[tier]], (-1, 2)).T
        return Intervals(tier, starts, ends, side)

    hands = signals.hands
    face = signals.face
    plots = [
        build_plot("Height above the shoulders", "m", {side: hands[side].location[:, 1] for side in SIDES}, "activity"),
        build_plot("Hand speed", "m/s", {side: hands[side].speed for side in SIDES}, "hold"),
        build_plot("Mean finger flexion", "°", {side: hands[side].pose.flexion[:, 1:].mean(1) for side in SIDES}),
        build_plot("Head rotation", "°", dict(zip(("yaw", "pitch", "roll"), signals.head_angles.T, strict=True))),
        build_plot("Brow raise", "%", {side: face[f"{side}_brow_raise"] for side in SIDES}),
        build_plot("Eye opening", "%", {side: face[f"{side}_eye_opening"] for side in SIDES}),
        build_plot("Mouth", "%", {"opening": face["mouth_opening"], "width": face["mouth_width"]}),
    ]
    return [plot for plot in plots if any(np.isfinite(curve.y).any() for curve in plot.curves)]
