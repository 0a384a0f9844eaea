"""Bouts: uninterrupted sequences of alternating steps, which separate gait from other leg movement."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from kinesphere.analysis.gait.events import FootPaths, Stance, compute_foot_paths, detect_stances
from kinesphere.analysis.kinematics import Segment
from kinesphere.analysis.signals import find_runs, sample_signal
from kinesphere.geometry.vectors import compute_angle_between, normalize_vectors
from kinesphere.motion.skeleton import SIDES

_MIN_STEP_SECONDS = 0.15
_MAX_STEP_SECONDS = 2.0
_MIN_STEP_COUNT = 4
_MIN_SHORT_BOUT_FRACTION = 0.3  # of its segment, which admits a runner who crosses the image in a second
_MIN_FOOT_VISIBLE_FRACTION = 0.25
_MIN_TRUNK_UPRIGHTNESS = np.cos(np.radians(60))
_MIN_THIGH_UPRIGHTNESS = np.cos(np.radians(50))  # of the more upright thigh, which excludes cycling and crawling
_MIN_LEADING_THIGH_UPRIGHTNESS = np.cos(np.radians(62))  # a lunge flexes the hip further than a sprint
_MAX_RISE_PER_LEG_LENGTH = 0.12  # from the trailing ankle to the leading one, which excludes climbing stairs
_MAX_SWING_DEVIATION = np.radians(40)  # between the feet's swing and the direction that the trunk faces
_MIN_SWING_HEIGHT_CORRELATION = 0.2
_MAX_RUNNING_STANCE_FRACTION = 0.57  # of the stride, between the extremes of the foot's position
_MIN_WALKING_STRIDE_SECONDS = 0.65
_MIN_RUNNING_KNEE_DEGREES = 22  # of flexion in mid-stance

# Seconds from the foot's extreme positions to the strike and to toe-off: medians of CMU motion capture.
_WALKING_DELAYS = (0.015, 0.0)
_RUNNING_DELAYS = (0.035, -0.05)
_DECELERATION_DELAY_PER_STRIDE = 0.055  # from `Stance.deceleration` to the strike in walking
_MAX_STRIKE_SHIFT_PER_STRIDE = 0.08


@dataclass(frozen=True, eq=False)
class Bout:
    """Alternating stances of one segment. Step `i` lasts from strike `i` to strike `i + 1`."""

    segment: Segment
    paths: FootPaths
    stances: list[Stance]

    @cached_property
    def sides(self) -> np.ndarray:
        """(stances,) strings."""
        return np.array([stance.side for stance in self.stances])

    @cached_property
    def extremes(self) -> np.ndarray:
        """(2, stances), the `start` and the `end` of each stance."""
        return np.array([(stance.start, stance.end) for stance in self.stances]).T

    @cached_property
    def is_running(self) -> np.ndarray:
        """(stances,) bool, by the median of each stance and its two neighbors on either side."""
        starts, ends = self.extremes
        left, right = (
            sample_signal(self.segment.get_angle(f"{side}_knee_flexion"), (starts + ends) / 2) for side in SIDES
        )
        stride_seconds = self._strides / self.segment.rate
        features = np.column_stack(
            [(ends - starts) / self._strides, stride_seconds, np.where(self.sides == "left", left, right)]
        )
        padded = np.pad(features[np.isfinite(ends)], ((2, 2), (0, 0)), "reflect")
        fractions, stride_seconds, knee_flexions = np.median(
            np.lib.stride_tricks.sliding_window_view(padded, 5, 0), -1
        ).T
        has_running_timing = (fractions < _MAX_RUNNING_STANCE_FRACTION) | (stride_seconds < _MIN_WALKING_STRIDE_SECONDS)
        is_running = has_running_timing & (knee_flexions > _MIN_RUNNING_KNEE_DEGREES)
        return np.pad(is_running, (0, len(starts) - len(is_running)), "edge")

    @cached_property
    def strikes(self) -> np.ndarray:
        """(stances,) fractional sample indices."""
        strikes = self._apply_delay(0)
        # From the front, the extreme of a walker's foot is late. Its deceleration has the same time from any side.
        decelerations = np.array([stance.deceleration for stance in self.stances])
        shifts = decelerations + _DECELERATION_DELAY_PER_STRIDE * self._strides - strikes
        max_shift = _MAX_STRIKE_SHIFT_PER_STRIDE * self._strides
        shifts = np.where(self.is_running, 0, np.nan_to_num(shifts).clip(-max_shift, max_shift))
        return (strikes + shifts).clip(0, len(self.segment.times) - 1)

    @cached_property
    def toe_offs(self) -> np.ndarray:
        """(stances,) fractional sample indices, NaN if the segment ends first."""
        return self._apply_delay(1)

    @cached_property
    def _strides(self) -> np.ndarray:
        """(stances,) samples from the previous stance's start to the next one's."""
        starts = self.extremes[0]
        return np.pad(starts[2:] - starts[:-2], 1, "edge") if len(starts) > 2 else np.full(2, 2 * np.ptp(starts))

    def _apply_delay(self, event_index: int) -> np.ndarray:
        delays = np.where(self.is_running, _RUNNING_DELAYS[event_index], _WALKING_DELAYS[event_index])
        return (self.extremes[event_index] + delays * self.segment.rate).clip(0, len(self.segment.times) - 1)


def detect_bouts(segment: Segment) -> list[Bout]:
    """Return the bouts of forward walking or running in `segment`."""
    paths = compute_foot_paths(segment)
    stances = detect_stances(segment, paths)
    is_upright = _compute_posture_mask(segment, paths)
    is_foot_visible = segment.get_foot_visibility("left") | segment.get_foot_visibility("right")
    is_step = [_is_step(segment, *pair, is_upright, is_foot_visible) for pair in pairwise(stances)]
    bouts = [Bout(segment, paths, stances[run.start : run.stop + 1]) for run in find_runs(np.array(is_step, bool))]
    return [bout for bout in bouts if _is_long_enough(bout) and _moves_forward(bout)]


def _compute_posture_mask(segment: Segment, paths: FootPaths) -> np.ndarray:
    """Return (samples,) bool: whether the posture is that of gait."""

    def compute_uprightness(lower: str, upper: str) -> np.ndarray:
        return normalize_vectors(segment.get_joint(upper) - segment.get_joint(lower))[:, 1]

    thigh_uprightness = np.maximum(*(compute_uprightness(f"{side}_knee", f"{side}_hip") for side in SIDES))
    return (
        (compute_uprightness("pelvis", "neck") > _MIN_TRUNK_UPRIGHTNESS)
        & (thigh_uprightness > _MIN_THIGH_UPRIGHTNESS)
        & (compute_angle_between(paths.heading, paths.facing) < _MAX_SWING_DEVIATION)
    )


def _is_step(
    segment: Segment, previous: Stance, stance: Stance, is_upright: np.ndarray, is_foot_visible: np.ndarray
) -> bool:
    strike = round(stance.start)
    samples = slice(round(previous.start), strike + 1)
    hip, knee, ankle = (segment.get_joint(f"{stance.side}_{part}")[strike] for part in ("hip", "knee", "ankle"))
    rise = ankle[1] - segment.get_joint(f"{previous.side}_ankle")[strike, 1]
    return bool(
        stance.side != previous.side
        and _MIN_STEP_SECONDS <= (stance.start - previous.start) / segment.rate <= _MAX_STEP_SECONDS
        and is_upright[samples].all()
        and normalize_vectors(hip - knee)[1] > _MIN_LEADING_THIGH_UPRIGHTNESS
        and rise < _MAX_RISE_PER_LEG_LENGTH * segment.leg_length
        and is_foot_visible[samples].mean() >= _MIN_FOOT_VISIBLE_FRACTION
    )


def _is_long_enough(bout: Bout) -> bool:
    has_whole_stance = np.isfinite(bout.stances[0].end)
    fills_segment = np.ptp(bout.extremes[0]) >= _MIN_SHORT_BOUT_FRACTION * len(bout.segment.times)
    return bool(has_whole_stance and (len(bout.stances) > _MIN_STEP_COUNT or fills_segment))


def _moves_forward(bout: Bout) -> bool:
    """Return whether the foot that moves forward is the higher one, unlike in walking backward or shuffling."""
    samples = slice(round(bout.stances[0].start), round(bout.stances[-1].start) + 1)
    left_heights, right_heights = (bout.segment.get_joint(f"{side}_ankle")[samples, 1] for side in SIDES)
    velocities = np.gradient(bout.paths.offsets["left"][samples] - bout.paths.offsets["right"][samples])
    covariance = np.cov(left_heights - right_heights, velocities)
    return bool(covariance[0, 1] > _MIN_SWING_HEIGHT_CORRELATION * np.sqrt(covariance[0, 0] * covariance[1, 1]))
