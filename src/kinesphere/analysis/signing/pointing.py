"""Pointing with the index finger: when, in which direction, and at whom.

A worn camera sees a hand that points away from the wearer end-on, so the finger is hidden or poorly measured.
An extended arm then stands in for it.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from kinesphere.analysis.signing.hand_pose import INDEX_KNUCKLE, INDEX_TIP, INTERPHALANGEAL_FLEXION, HandPose
from kinesphere.analysis.signing.intervals import FrameTimes
from kinesphere.analysis.signing.signer_pose import SignerPose, compute_velocity
from kinesphere.geometry.vectors import compute_angle_between, compute_lengths, normalize_vectors, remove_component
from kinesphere.motion.motion import Person
from kinesphere.motion.skeleton import ADULT_HEIGHT, SIDES

SIGNER = "signer"
NOBODY = "nobody"

# Lengths are in metres, for an adult.
_MAX_INDEX_CURL_DEGREES = 60  # at the interphalangeal joints; a point at oneself flexes the knuckle
_MIN_CLOSED_CURL_DEGREES = 65
_MIN_CURL_DIFFERENCE_DEGREES = 45
_MAX_ELEVATION_DEGREES = 55  # a more upright index finger is the numeral 1 or a classifier
_MAX_ANGULAR_SPEED_DEGREES = 120
_MAX_LATERAL_SPEED = 0.5  # a point may move along the finger
_SMOOTHING_SECONDS = 0.07
_MIN_DURATION_SECONDS = 0.13
_MAX_INTERRUPTION_SECONDS = 0.1
_MIN_REACH = 0.3  # horizontally, from the shoulder to the palm
_MAX_OTHER_REACH = 0.2
_MAX_ARM_DEVIATION_DEGREES = 60
_MAX_MISS_DEGREES = 20
_OCCLUSION_DEGREES_PER_METER = 0.1  # of two people on the ray, this selects the nearer
_BODY_RADIUS = 0.14
_BODY_AXIS_JOINTS = ("head", "neck", "spine", "pelvis")


@dataclass(frozen=True, eq=False)
class Pointing:
    """One hand's points.

    Attributes:
        direction: (frames, 3) unit vectors in the signer frame. NaN while the hand does not point.
        target: (frames,) strings: `signer`, `person N`, `nobody`, or empty while it does not point.
        is_finger_seen: (frames,) bool: whether an extended index finger is measured.
    """

    direction: np.ndarray
    target: np.ndarray
    is_finger_seen: np.ndarray


def detect_pointing(
    person: Person,
    others: Sequence[Person],
    pose: SignerPose,
    side: str,
    hand: HandPose,
    is_active: np.ndarray,
    frame_times: FrameTimes,
) -> Pointing:
    """Return the points of the hand on `side`. Each run of pointing frames has one target."""
    xyz = pose.get_hand(side)
    origin = np.where(hand.has_fingers[:, None], xyz[:, INDEX_KNUCKLE], hand.center)
    direction = normalize_vectors(xyz[:, INDEX_TIP] - xyz[:, INDEX_KNUCKLE])
    is_finger_seen, are_others_closed = _classify_fingers(hand)
    is_pointing = is_finger_seen
    if person.wearer:
        arm_direction, is_extended = _measure_arm(pose, side, hand, person.height / ADULT_HEIGHT)
        deviation = compute_angle_between(np.where(is_finger_seen[:, None], direction, hand.direction), arm_direction)
        is_aligned = are_others_closed & (np.degrees(deviation) < _MAX_ARM_DEVIATION_DEGREES)
        is_arm_pointing = is_extended & (is_aligned | ~hand.has_fingers)
        direction = np.where(is_arm_pointing[:, None], arm_direction, direction)
        is_pointing = is_pointing | is_arm_pointing
    is_upright = direction[:, 1] > np.sin(np.radians(_MAX_ELEVATION_DEGREES))
    is_pointing = is_pointing & is_active & ~is_upright & ~_detect_sweep(hand.center, direction, pose.times)
    min_duration = _MIN_DURATION_SECONDS if len(pose.times) > 1 else 0
    is_pointing = frame_times.filter_runs(is_pointing, min_duration, _MAX_INTERRUPTION_SECONDS)

    targets = np.full(len(is_pointing), "", object)
    for run in frame_times.find_runs(is_pointing):
        target = _select_target(person, others, pose, origin, direction, run)
        if target != NOBODY or is_finger_seen[run].any():  # an arm that aims at nobody is no evidence of a point
            targets[run] = target
    return Pointing(np.where((targets != "")[:, None], direction, np.nan), targets.astype(str), is_finger_seen)


def _classify_fingers(hand: HandPose) -> tuple[np.ndarray, np.ndarray]:
    """Return (frames,) bool twice: whether only the index finger is straight, and whether the others are closed."""
    curl = hand.angles[:, INTERPHALANGEAL_FLEXION]
    others_curl = np.minimum.reduce([curl[:, 1], curl[:, 2:].mean(1), 2 * curl[:, 3]])
    are_others_closed = others_curl > _MIN_CLOSED_CURL_DEGREES
    is_index_straight = curl[:, 0] < np.minimum(_MAX_INDEX_CURL_DEGREES, others_curl - _MIN_CURL_DIFFERENCE_DEGREES)
    return is_index_straight & are_others_closed, are_others_closed


def _measure_arm(pose: SignerPose, side: str, hand: HandPose, scale: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the (frames, 3) mean direction of the forearm and the whole arm, and whether only this arm is extended."""
    other_side = SIDES[1 - SIDES.index(side)]
    arm = hand.center - pose.get_joint(f"{side}_shoulder")
    forearm = hand.center - pose.get_joint(f"{side}_elbow")
    other_arm = pose.get_joint(f"{other_side}_wrist") - pose.get_joint(f"{other_side}_shoulder")
    is_extended = hand.is_visible & (compute_lengths(arm[:, ::2]) > scale * _MIN_REACH)
    is_extended &= compute_lengths(other_arm[:, ::2]) < scale * _MAX_OTHER_REACH
    return normalize_vectors(normalize_vectors(arm) + normalize_vectors(forearm)), is_extended


def _detect_sweep(position: np.ndarray, direction: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Return (frames,) bool: whether the ray rotates or moves sideways too fast for a point."""
    angular_speed = np.degrees(compute_lengths(compute_velocity(direction, times, _SMOOTHING_SECONDS)))
    lateral_velocity = remove_component(compute_velocity(position, times, _SMOOTHING_SECONDS), direction)
    return (angular_speed > _MAX_ANGULAR_SPEED_DEGREES) | (compute_lengths(lateral_velocity) > _MAX_LATERAL_SPEED)


def _select_target(
    person: Person, others: Sequence[Person], pose: SignerPose, origin: np.ndarray, direction: np.ndarray, run: slice
) -> str:
    """Return whom the rays from (frames, 3) `origin` along `direction` miss least in the frames of `run`."""
    signer_axis = np.stack([pose.get_joint(name)[run] for name in _BODY_AXIS_JOINTS[:-1]], 1)
    misses = {
        NOBODY: float(_MAX_MISS_DEGREES),
        SIGNER: _compute_miss_degrees(origin[run], direction[run], signer_axis, person.height),
    }
    start = person.start + run.start
    stop = person.start + run.stop
    for other in others:
        if other.start < stop and start < other.span.stop:
            overlap = other.slice_frames(start, stop)
            frames = slice(overlap.start - person.start, overlap.span.stop - person.start)
            axis = pose.transform_points(other.skeleton.select_joints(overlap.xyz, _BODY_AXIS_JOINTS), frames)
            misses[f"person {other.id}"] = _compute_miss_degrees(origin[frames], direction[frames], axis, other.height)
    return min(misses, key=misses.__getitem__)


def _compute_miss_degrees(origins: np.ndarray, directions: np.ndarray, body_axis: np.ndarray, height: float) -> float:
    """Return the median angle between (frames, 3) rays and a body around the (frames, points, 3) `body_axis`.

    It is infinite if the body is never tracked.
    """
    midpoints = (body_axis[:, 1:] + body_axis[:, :-1]) / 2
    offsets = np.concatenate([body_axis, midpoints], 1) - origins[:, None]
    distances = compute_lengths(offsets)
    radius = _BODY_RADIUS * height / ADULT_HEIGHT
    angles = compute_angle_between(offsets, directions[:, None]) - np.arctan2(radius, distances)
    misses = (np.degrees(angles).clip(0) + _OCCLUSION_DEGREES_PER_METER * distances).min(1)
    misses = misses[np.isfinite(misses)]
    return float(np.median(misses)) if len(misses) else np.inf
