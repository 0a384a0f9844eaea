"""Distinguishes an exercise from other movement in which a joint also flexes and extends."""

import numpy as np

from kinesphere.analysis.gait.bouts import detect_bouts
from kinesphere.analysis.kinematics import UP, Segment
from kinesphere.analysis.repetitions.counting import Repetition
from kinesphere.analysis.signals import find_runs
from kinesphere.geometry.vectors import compute_lengths, remove_component
from kinesphere.motion.angles import ANGLES, compute_segment_axes
from kinesphere.motion.skeleton import BODY_JOINTS, get_bilateral_names

_LIMB_JOINTS = [BODY_JOINTS.index(name) for name in get_bilateral_names("elbow", "wrist", "knee", "ankle")]
_MIN_MEDIAN_RANGE_DEGREES = 35.0
_MIN_POSE_COUPLING = 0.65
_MAX_RANGE_RATIO = 1.3  # of a regular repetition to the median, and likewise its inverse
_MAX_DURATION_RATIO = 1.7
_MIN_REGULAR_FRACTION = 0.7
_MAX_TRAVEL_PER_LEG_LENGTH = 0.35  # of the pelvis, from a repetition's start to its end
_MIN_SINGLE_SQUAT_DEGREES = 70.0
_MIN_SINGLE_SQUAT_SECONDS = 0.4  # for rising; a jump is faster


def remove_gait(segment: Segment) -> list[Segment]:
    """Return the parts of `segment` outside its bouts of gait, each of which is extended by a step at either end."""
    is_kept = np.ones(len(segment.times), bool)
    for bout in detect_bouts(segment):
        step_sample_count = np.median(np.diff(bout.strikes))
        start = max(round(bout.strikes[0] - step_sample_count), 0)
        is_kept[start : round(bout.strikes[-1] + step_sample_count)] = False
    return [segment.slice_samples(run) for run in find_runs(is_kept) if run.stop - run.start >= segment.rate]


def is_exercise(segments: list[Segment], movement: str, repetitions: list[Repetition]) -> bool:
    """Return whether `repetitions` are large, alike and in one place, and the whole pose follows `movement`."""
    ranges = np.array([repetition.max_angle - repetition.min_angle for repetition in repetitions])
    durations = np.diff([repetition.decrease for repetition in repetitions])[:, 0]
    if len({repetition.side for repetition in repetitions}) == len(repetitions):
        # Nothing repeats, so only a squat or a rise from a chair is distinctive enough.
        is_regular = (ranges > _MIN_SINGLE_SQUAT_DEGREES) & (durations > _MIN_SINGLE_SQUAT_SECONDS)
        is_regular &= movement == "knee_flexion" and repetitions[0].side == "both"
    else:
        is_regular = _is_near_median(ranges, _MAX_RANGE_RATIO) & _is_near_median(durations, _MAX_DURATION_RATIO)
    if np.median(ranges) < _MIN_MEDIAN_RANGE_DEGREES or is_regular.mean() < _MIN_REGULAR_FRACTION:
        return False
    times = np.concatenate([segment.times for segment in segments])
    bounds = np.searchsorted(times, [(repetition.start, repetition.end) for repetition in repetitions])
    is_whole = np.isfinite([repetition.increase[0] for repetition in repetitions])
    is_travel_known = all(segment.is_travel_known.all() for segment in segments)
    if is_whole.any() and is_travel_known and _compute_travel(segments, bounds[is_whole]) > _MAX_TRAVEL_PER_LEG_LENGTH:
        return False
    return _compute_pose_coupling(segments, movement, bounds) >= _MIN_POSE_COUPLING


def _is_near_median(values: np.ndarray, max_ratio: float) -> np.ndarray:
    median = np.percentile(values, 50, method="higher")
    return (values < median * max_ratio) & (values > median / max_ratio)


def _compute_travel(segments: list[Segment], bounds: np.ndarray) -> float:
    """Return the pelvis's median horizontal displacement between (n, 2) sample `bounds`, in leg lengths."""
    pelvis = np.concatenate([segment.get_joint("pelvis") for segment in segments])
    displacements = remove_component(pelvis[bounds[:, 1] - 1] - pelvis[bounds[:, 0]], UP)
    return float(np.median(compute_lengths(displacements))) / segments[0].leg_length


def _compute_pose_coupling(segments: list[Segment], movement: str, bounds: np.ndarray) -> float:
    """Return the fraction of the limbs' positional variance within (n, 2) sample `bounds` that `movement` explains.

    It is near 1 for an exercise, and lower for dance, sport and gestures, in which joints move independently.
    """
    indices = np.concatenate([np.arange(start, stop) for start, stop in bounds])
    limbs = np.concatenate([_compute_limb_positions(segment) for segment in segments])[indices].astype(float)
    limbs -= limbs.mean(0)
    angle_indices = [ANGLES.index(name) for name in get_bilateral_names(movement)]
    radians = np.radians(np.concatenate([segment.angles[:, angle_indices] for segment in segments])[indices])
    predictors = np.column_stack([np.ones(len(radians)), radians, radians**2])
    residuals = limbs - predictors @ np.linalg.lstsq(predictors, limbs)[0]
    return float(1 - np.square(residuals).sum() / np.square(limbs).sum())


def _compute_limb_positions(segment: Segment) -> np.ndarray:
    """Return (samples, n), the coordinates of the limb joints in the trunk's axes."""
    pelvis = segment.get_joint("pelvis")
    hip_line = segment.get_joint("left_hip") - segment.get_joint("right_hip")
    axes = compute_segment_axes(hip_line, segment.get_joint("neck") - pelvis)
    return ((segment.xyz[:, _LIMB_JOINTS] - pelvis[:, None]) @ axes.mT).reshape(len(pelvis), -1)
