"""The features that a search compares. They depend on neither the lens nor the signer's size.

A right hand's features are those of its mirror image, so swapping the hands changes the signer's handedness.
Each group of features is scaled so that a distance of 1 is a large difference between two tokens of one sign.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from kinesphere.analysis.signing.hand_pose import (
    FINGERTIPS,
    INTERPHALANGEAL_FLEXION,
    KNUCKLE_FLEXION,
    REST_HEIGHT,
    HandPose,
    compute_hand_pose,
)
from kinesphere.analysis.signing.hand_shapes import ANGLE_WEIGHTS
from kinesphere.analysis.signing.signer_pose import (
    MIRROR,
    SignerPose,
    compute_signer_pose,
    compute_velocity,
    smooth_values,
)
from kinesphere.geometry.interpolation import fill_gaps
from kinesphere.geometry.vectors import compute_lengths
from kinesphere.motion.motion import Person
from kinesphere.motion.skeleton import REST_OFFSETS, SIDES, get_bilateral_names, get_joint_indices

FEATURE_VERSION = 1
"""Increment it when a feature changes, to invalidate the stored ones."""
SAMPLE_RATE = 15

# Columns of `FeatureSequence.values`.
ACTIVITY = 0  # from 0 at rest to 1
HEIGHT = 1  # metres above the shoulders, for an adult
VERTICAL_SPEED = 2
LOCATION = slice(3, 7)  # with the proximity of the face
MOVEMENT = slice(7, 14)  # the velocity, and the speeds that do not depend on the phase of a repetition
ORIENTATION = slice(14, 20)
SHAPE = slice(20, 33)
OTHER_HAND = slice(33, 36)
FEATURE_COUNT = 36

_MAX_GAP_SECONDS = 0.6
_MIN_SAMPLE_COUNT = 2
_MAX_EXTRAPOLATION_SECONDS = 0.2
_ACTIVITY_RAMP = 0.12
_VISIBILITY_SMOOTHING_SECONDS = 0.15
_MIN_VISIBILITY = 0.25
_LOCATION_SCALES = np.array([0.12, 0.1, 0.3], np.float32)  # one camera measures depth poorly
_DEPTH_WEIGHTS = np.array([1, 1, 0.5], np.float32)
_FACE_RADIUS = 0.12
_VELOCITY_SMOOTHING_SECONDS = 0.05
_SPEED_SMOOTHING_SECONDS = 0.15
_SATURATION_SPEED = 0.3
_SATURATION_FLEXION_SPEED = 150
_MOVEMENT_SCALE = 0.7
_ORIENTATION_SCALE = 1.0
_SHAPE_SCALE = 100
_OTHER_HAND_SCALE = 0.15
_ARM_JOINTS = get_bilateral_names("collar", "shoulder", "elbow", "wrist")
_ADULT_ARM_SPAN = float(abs(REST_OFFSETS[get_joint_indices(*_ARM_JOINTS), 0]).sum())
_ADULT_NOSE = np.array([0, 0.175, 0.125], np.float32)


@dataclass(frozen=True, eq=False)
class FeatureSequence:
    """One person's features over an uninterrupted time range.

    Attributes:
        start_time: The seconds of the first sample. The others follow at `SAMPLE_RATE`.
        values: (samples, 2 hands, FEATURE_COUNT) float16, with NaN in a group that was not measured.
    """

    person_id: int
    start_time: float
    values: np.ndarray


def extract_features(person: Person, times: np.ndarray) -> list[FeatureSequence]:
    """Return one sequence for each range in which `person` is tracked. `times` covers their span."""
    present = np.flatnonzero(person.present)
    boundaries = np.flatnonzero(np.diff(times[present]) > _MAX_GAP_SECONDS) + 1
    sequences = []
    for start, stop in pairwise([0, *boundaries.tolist(), len(present)]):
        if stop - start < _MIN_SAMPLE_COUNT:
            continue
        frames = present[start:stop]
        start_time, end_time = times[frames[[0, -1]]].tolist()
        sample_times = start_time + np.arange(round((end_time - start_time) * SAMPLE_RATE) + 1) / SAMPLE_RATE
        nearest = np.interp(sample_times, times[frames], np.arange(len(frames))).round().astype(int)
        selected, sample_indices = np.unique(nearest, return_inverse=True)
        values = _compute_features(compute_signer_pose(person, times, frames[selected]))
        sequences.append(FeatureSequence(person.id, start_time, values.astype(np.float16)[sample_indices]))
    return sequences


def _compute_features(pose: SignerPose) -> np.ndarray:
    scale = _ADULT_ARM_SPAN / _compute_arm_span(pose)
    values = np.empty((len(pose.times), len(SIDES), FEATURE_COUNT), np.float32)
    hands = [compute_hand_pose(pose, side) for side in SIDES]
    for index, (side, hand) in enumerate(zip(SIDES, hands, strict=True)):
        reflection = MIRROR if side == "right" else np.abs(MIRROR)
        center = scale * hand.center * reflection
        velocity = compute_velocity(center, pose.times, _VELOCITY_SMOOTHING_SECONDS)
        features = values[:, index]
        features[:, ACTIVITY] = _compute_activity(center[:, 1], hand.is_visible, pose.times)
        features[:, HEIGHT] = center[:, 1]
        features[:, VERTICAL_SPEED] = velocity[:, 1]
        nose = scale * pose.get_joint("nose") * reflection
        features[:, LOCATION] = _compute_location(center, scale * pose.get_hand(side)[:, FINGERTIPS] * reflection, nose)
        features[:, MOVEMENT] = _compute_movement(velocity, hand, pose.times)
        features[:, ORIENTATION] = np.hstack([hand.palm_normal, hand.direction]) * np.tile(reflection, 2)
        features[:, ORIENTATION] /= _ORIENTATION_SCALE
        features[:, SHAPE] = hand.angles * (ANGLE_WEIGHTS / _SHAPE_SCALE)
        for group in (ORIENTATION, SHAPE):
            features[:, group] = _fill_short_gaps(features[:, group], pose.times)
        offset = scale * (hands[1 - index].center - hand.center) * reflection
        features[:, OTHER_HAND] = offset * (_DEPTH_WEIGHTS / _OTHER_HAND_SCALE)
    return values


def _fill_short_gaps(values: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Interpolate (samples, n) `values` near measured samples. Fingers are often lost to blur or a contact."""
    measured_times = times[np.isfinite(values[:, 0])]
    if len(measured_times) in (0, len(times)):
        return values
    nearest = np.interp(times, measured_times, np.arange(len(measured_times))).round().astype(int)
    is_near = abs(times - measured_times[nearest]) <= _MAX_EXTRAPOLATION_SECONDS
    return np.where(is_near[:, None], fill_gaps(values, times), np.nan)


def _compute_arm_span(pose: SignerPose) -> float:
    chain = [f"left_{part}" for part in ("wrist", "elbow", "shoulder")]
    chain += [f"right_{part}" for part in ("shoulder", "elbow", "wrist")]
    spans = sum(compute_lengths(pose.get_joint(start) - pose.get_joint(end)) for start, end in pairwise(chain))
    return float(np.nanmedian(spans))


def _compute_activity(height: np.ndarray, is_visible: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Return (samples,) from 0 to 1. A hand that is not visible for long rests, wherever it is inferred to be."""
    visibility = smooth_values(is_visible[:, None].astype(np.float32), times, _VISIBILITY_SMOOTHING_SECONDS)[:, 0]
    elevation = np.nan_to_num((height - REST_HEIGHT) / _ACTIVITY_RAMP + 0.5).clip(0, 1)
    return elevation * np.minimum(visibility / _MIN_VISIBILITY, 1)


def _compute_location(center: np.ndarray, fingertips: np.ndarray, nose: np.ndarray) -> np.ndarray:
    """Return (samples, 4): the position, which follows the head where the hand is at the face, and that proximity."""
    head_weight = (center[:, 1:2] / _ADULT_NOSE[1] + 0.5).clip(0, 1)
    position = center - head_weight * (nose - _ADULT_NOSE)
    points = np.concatenate([fingertips, center[:, None]], 1)
    distance = np.fmin.reduce(compute_lengths((points - nose[:, None]) * _DEPTH_WEIGHTS), 1)
    return np.column_stack([position / _LOCATION_SCALES, np.exp(-((distance / _FACE_RADIUS) ** 2))])


def _compute_movement(velocity: np.ndarray, hand: HandPose, times: np.ndarray) -> np.ndarray:
    """Return (samples, 7). Speeds saturate, so that the tempo matters little."""
    velocity = velocity * _DEPTH_WEIGHTS
    velocity /= np.hypot(compute_lengths(velocity), _SATURATION_SPEED)[:, None]
    flexion = (hand.angles[:, KNUCKLE_FLEXION] + hand.angles[:, INTERPHALANGEAL_FLEXION]).mean(1, keepdims=True)
    flexion_speed = np.nan_to_num(compute_velocity(flexion, times, _VELOCITY_SMOOTHING_SECONDS))
    flexion_speed /= np.hypot(flexion_speed, _SATURATION_FLEXION_SPEED)
    speeds = smooth_values(abs(velocity), times, _SPEED_SMOOTHING_SECONDS)
    return np.hstack([velocity, flexion_speed / 2, speeds]) / _MOVEMENT_SCALE
