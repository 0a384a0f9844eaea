"""The summary measures of gait, and the reasons why the footage may not support them."""

from dataclasses import dataclass, replace

import numpy as np

from kinesphere.analysis.gait.cycles import Cycles
from kinesphere.analysis.gait.steps import Steps
from kinesphere.analysis.report.report import Measure, summarize_values
from kinesphere.motion.skeleton import SIDES

FRONT_VIEW_DEGREES = 30
"""A view that is closer to the direction of progression is from the front or the back."""

_SIDE_VIEW_DEGREES = 60
_MIN_PHASE_FRAME_RATE = 20.0
_MIN_ASYMMETRY_COUNT = 2
_TOO_FEW_STEPS = "The clip has too few complete steps."


@dataclass(frozen=True, eq=False)
class _Quantity:
    """(strikes,) `values`, NaN where a step is excluded or cannot support it. `empty_reason` explains all NaN."""

    name: str
    unit: str
    values: np.ndarray
    empty_reason: str = _TOO_FEW_STEPS
    caveat: str = ""

    def summarize(self, side: str = "", rows: np.ndarray | slice = slice(None)) -> Measure:
        label = f"{side} {self.name}".strip()
        key = f"{label.replace(' ', '_')}_{self.unit}"
        decimals = 3 if self.unit == "s" else 2
        reason = self.empty_reason if np.isnan(self.values).all() else _TOO_FEW_STEPS
        caveat = "" if side else self.caveat
        return summarize_values(key, label.capitalize(), self.unit, self.values[rows], reason, decimals, caveat)


def remove_unsupported_values(steps: Steps, frame_rate: float) -> Steps:
    """Return `steps` with NaN for the values that their view or the `frame_rate` cannot support."""
    is_length_unsupported = steps.is_running & (steps.setting != "ground") & (steps.view_degrees < FRONT_VIEW_DEGREES)
    phase_factor = 1 if frame_rate >= _MIN_PHASE_FRAME_RATE else np.nan
    return replace(
        steps,
        length=np.where(is_length_unsupported, np.nan, steps.length),
        width=np.where(steps.view_degrees > _SIDE_VIEW_DEGREES, np.nan, steps.width),
        toe_off=steps.toe_off * phase_factor,
        flight_duration=steps.flight_duration * phase_factor,
    )


def compute_measures(steps: Steps, is_included: np.ndarray, frame_rate: float) -> list[Measure]:
    """Return the measures of the included steps, which are all walking or all running."""
    is_running = bool(steps.is_running[is_included][0])
    settings, setting_counts = np.unique_counts(steps.setting[is_included])
    setting = str(settings[setting_counts.argmax()])
    step_mask = np.where(is_included, 1, np.nan)
    stance_mask = np.append(step_mask[1:], np.nan)  # a stance spans the next step
    phase_reason = _TOO_FEW_STEPS
    if frame_rate < _MIN_PHASE_FRAME_RATE:
        phase_reason = f"It needs {_MIN_PHASE_FRAME_RATE:g} frames/s, and the clip has {frame_rate:.3g}."

    step_time = _Quantity("step time", "s", steps.duration * step_mask)
    step_length = _Quantity(
        "step length",
        "m",
        steps.length * step_mask,
        "A runner who is filmed from the front or back must travel past a fixed camera for this.",
        _describe_length_method(setting, float(np.median(steps.view_degrees[is_included]))),
    )
    stance_time = _Quantity("stance time", "s", (steps.toe_off - steps.strike) * stance_mask, phase_reason)
    stride_time = _Quantity("stride time", "s", step_time.values + np.append(step_time.values[1:], np.nan))
    stride_length = _Quantity("stride length", "m", step_length.values + np.append(step_length.values[1:], np.nan))
    if np.isnan(step_length.values).all():
        stride_length = replace(stride_length, empty_reason=step_length.empty_reason)
    stance_percents = 100 * stance_time.values / steps.stride_duration
    flight_time = _Quantity("flight time", "s", steps.flight_duration * step_mask, phase_reason)
    double_support_time = replace(flight_time, name="double support time", values=-flight_time.values)
    if is_running:
        double_support_time = replace(double_support_time, values=step_mask * np.nan, empty_reason="Running has none.")
    else:
        flight_time = replace(flight_time, values=step_mask * np.nan, empty_reason="Walking has none.")
    return [
        Measure("gait", "Gait", "", "running" if is_running else "walking"),
        Measure("setting", "Setting", "", setting),
        Measure("step_count", "Steps in the means", "", int(is_included.sum()), decimals=0),
        *_compute_rates(steps, step_time, step_length),
        _summarize_both_sides(steps, step_length),
        stride_length.summarize(),
        _Quantity("step width", "m", steps.width * step_mask, "A side view cannot show it.").summarize(),
        _summarize_both_sides(steps, step_time),
        stride_time.summarize(),
        _summarize_both_sides(steps, stance_time),
        summarize_values("stance_percent", "Stance, of the stride", "%", stance_percents, phase_reason, 0),
        double_support_time.summarize(),
        flight_time.summarize(),
        *(
            measure
            for quantity in (step_length, step_time, stance_time)
            for measure in _compare_sides(steps, is_included, quantity)
        ),
    ]


def compute_peak_measures(cycles: dict[str, Cycles]) -> list[Measure]:
    """Return each side's peak knee flexion."""
    measures = []
    for side in SIDES:
        knee = cycles[f"{side}_knee_flexion"]
        peaks = np.empty(0) if knee.is_inferred else knee.degrees.max(1)
        reason = f"The {side} leg is mostly hidden." if knee.is_inferred else _TOO_FEW_STEPS
        label = f"{side.capitalize()} peak knee flexion"
        measures.append(summarize_values(f"{side}_peak_knee_flexion_degrees", label, "°", peaks, reason, 0))
    return measures


def _describe_length_method(setting: str, view_degrees: float) -> str:
    sentences = ["From the legs' movement, without visible travel."] if setting != "ground" else []
    if view_degrees < FRONT_VIEW_DEGREES:
        sentences.append("Along the line of sight, which is less accurate than a side view.")
    return " ".join(sentences)


def _summarize_both_sides(steps: Steps, quantity: _Quantity) -> Measure:
    """Weight the sides equally, so that an odd number of asymmetric steps does not bias the mean."""
    measure = quantity.summarize()
    left, right = (quantity.summarize(side, steps.side == side).value for side in SIDES)
    return (
        replace(measure, value=(left + right) / 2) if isinstance(left, float) and isinstance(right, float) else measure
    )


def _compute_rates(steps: Steps, step_time: _Quantity, step_length: _Quantity) -> list[Measure]:
    seconds = _summarize_both_sides(steps, step_time).value
    assert isinstance(seconds, float)
    length = _summarize_both_sides(steps, step_length)
    speed = length.value / seconds if isinstance(length.value, float) else None
    return [
        Measure("cadence_steps_per_minute", "Cadence", "steps/min", 60 / seconds, decimals=1),
        Measure("speed_m_per_s", "Speed", "m/s", speed, length.reason),
    ]


def _compare_sides(steps: Steps, is_included: np.ndarray, quantity: _Quantity) -> list[Measure]:
    """Return the left mean, the right mean and their symmetry index."""
    measures = []
    reason = ""
    for side in SIDES:
        measure = quantity.summarize(side, steps.side == side)
        is_inferred = steps.is_inferred[is_included & (steps.side == side)]
        if measure.value is None:
            reason = measure.reason
        elif 2 * is_inferred.sum() > len(is_inferred):
            reason = f"The {side} foot is mostly hidden."
            measure = replace(measure, reason=f"Inferred: the {side} foot is mostly hidden.")
        elif (measure.count or 0) < _MIN_ASYMMETRY_COUNT:
            reason = reason or f"It needs {_MIN_ASYMMETRY_COUNT} steps of each side."
        measures.append(measure)
    left, right = (measure.value for measure in measures)
    index = None
    if not reason and isinstance(left, float) and isinstance(right, float):
        index = 200 * (left - right) / (abs(left) + abs(right))
    key = f"{quantity.name.replace(' ', '_')}_asymmetry_percent"
    return [
        *measures,
        Measure(key, f"{quantity.name.capitalize()} asymmetry, left − right", "%", index, reason, decimals=1),
    ]
