"""All per-frame signals of one signer."""

from dataclasses import dataclass

import numpy as np

from kinesphere.analysis.signing.contacts import (
    Capsule,
    build_body_capsules,
    build_face_capsules,
    build_hand_capsules,
    find_contacts,
)
from kinesphere.analysis.signing.face_signals import compute_face_signals, compute_head_angles, compute_head_axes
from kinesphere.analysis.signing.hand_pose import FINGERTIPS, REST_HEIGHT, HandPose, compute_hand_pose
from kinesphere.analysis.signing.hand_shapes import classify_hand_shapes
from kinesphere.analysis.signing.intervals import FrameTimes
from kinesphere.analysis.signing.pointing import Pointing, detect_pointing
from kinesphere.analysis.signing.signer_pose import SignerPose, compute_signer_pose, compute_velocity
from kinesphere.geometry.vectors import compute_lengths
from kinesphere.motion.motion import Motion, Person
from kinesphere.motion.skeleton import ADULT_HEIGHT, SIDES

UNKNOWN_SHAPE = "unknown"

# Lengths are in metres and speeds in metres per second, for an adult.
_SPEED_SMOOTHING_SECONDS = 0.04
_MIN_ACTIVE_SPEED = 0.5
_MIN_ACTIVE_SECONDS = 0.2
_MAX_INACTIVE_SECONDS = 0.2
_MAX_SUPPORTED_REST_HEIGHT = -0.2  # a table or an armrest
_MIN_SUPPORTED_REST_SECONDS = 3
_MAX_HOLD_SPEED = 0.15
_MAX_HOLD_FINGERTIP_SPEED = 0.25
_MIN_HOLD_SECONDS = 0.1
_MIN_CONTACT_SECONDS = 0.06
_MAX_INTERRUPTION_SECONDS = 0.07
_MAX_HAND_CONTACT_DISTANCE = 0.35  # between the palms' centers


@dataclass(frozen=True, eq=False)
class HandSignals:
    """One hand. Every array has a leading frame axis, and a string is empty where it does not apply.

    Attributes:
        location: (frames, 3) metres, the palm's center. NaN while the hand is not visible.
        speed: Of `location`, in metres per second.
        shape: The name of the nearest hand shape.
        shape_distance: Its distance in degrees.
        is_active: Whether the hand is raised or moving.
        hold: The commonest shape of each interval in which an active hand is still.
        face_contact, body_contact: The region that the hand touches.
    """

    pose: HandPose
    location: np.ndarray
    speed: np.ndarray
    shape: np.ndarray
    shape_distance: np.ndarray
    is_active: np.ndarray
    hold: np.ndarray
    face_contact: np.ndarray
    body_contact: np.ndarray
    pointing: Pointing


@dataclass(frozen=True, eq=False)
class SigningSignals:
    """One person over their span.

    Attributes:
        hands: By side.
        has_hand_contact: (frames,) bool: whether the hands touch each other.
        head_angles: (frames, 3), as `compute_head_angles`. NaN while the head is only inferred.
        face: As `compute_face_signals`.
    """

    frame_times: FrameTimes
    is_present: np.ndarray
    hands: dict[str, HandSignals]
    has_hand_contact: np.ndarray
    head_angles: np.ndarray
    face: dict[str, np.ndarray]

    @property
    def has_face(self) -> np.ndarray:
        """(frames,) bool."""
        return np.isfinite(self.face["mouth_opening"])


def compute_signing_signals(motion: Motion, person: Person, frame_rate: float) -> SigningSignals:
    """Return the signals of `person`, who may point at the other people of `motion`. `frame_rate` is the clip's."""
    frame_times = FrameTimes(motion.times[person.span], frame_rate)
    pose = compute_signer_pose(person, frame_times.starts)
    head_axes = compute_head_axes(person, pose)
    face_capsules = build_face_capsules(person, pose, head_axes)
    others = [other for other in motion.get_shot(person.start).people if other.id != person.id]
    hands = {side: _compute_hand_signals(person, others, pose, side, face_capsules, frame_times) for side in SIDES}
    face = compute_face_signals(person)
    head_angles = compute_head_angles(head_axes)
    head_angles[~pose.get_visibility("nose") & np.isnan(face["mouth_opening"])] = np.nan
    has_hand_contact = _detect_hand_contact(pose, hands, frame_times, person.height / ADULT_HEIGHT)
    return SigningSignals(frame_times, pose.is_present, hands, has_hand_contact, head_angles, face)


def _compute_hand_signals(
    person: Person,
    others: list[Person],
    pose: SignerPose,
    side: str,
    face_capsules: list[Capsule],
    frame_times: FrameTimes,
) -> HandSignals:
    scale = person.height / ADULT_HEIGHT
    hand = compute_hand_pose(pose, side)
    location = np.where(hand.is_visible[:, None], hand.center, np.nan)
    speed = compute_lengths(compute_velocity(location, pose.times, _SPEED_SMOOTHING_SECONDS))
    fingertips = pose.get_hand(side)[:, FINGERTIPS].reshape(len(location), -1)
    fingertip_velocity = compute_velocity(fingertips, pose.times, _SPEED_SMOOTHING_SECONDS).reshape(-1, 5, 3)
    are_fingers_moving = compute_lengths(fingertip_velocity).mean(1) > scale * _MAX_HOLD_FINGERTIP_SPEED
    is_still = (speed < scale * _MAX_HOLD_SPEED) & ~are_fingers_moving
    is_active = _detect_activity(location[:, 1] / scale, speed / scale, is_still, frame_times)
    is_hold = frame_times.filter_runs(is_active & is_still, _MIN_HOLD_SECONDS)
    shape, shape_distance = classify_hand_shapes(hand.angles)

    def label_contacts(capsules: list[Capsule]) -> np.ndarray:
        regions = find_contacts(pose, side, capsules, is_active & hand.is_visible, scale)
        return frame_times.label_runs(_filter_contacts(regions != "", frame_times), regions)

    return HandSignals(
        pose=hand,
        location=location,
        speed=speed,
        shape=shape,
        shape_distance=shape_distance,
        is_active=is_active,
        hold=frame_times.label_runs(is_hold, shape, UNKNOWN_SHAPE),
        face_contact=label_contacts(face_capsules),
        body_contact=label_contacts(build_body_capsules(pose, side, scale)),
        pointing=detect_pointing(person, others, pose, side, hand, is_active, frame_times),
    )


def _detect_activity(
    height: np.ndarray, speed: np.ndarray, is_still: np.ndarray, frame_times: FrameTimes
) -> np.ndarray:
    is_low_and_still = is_still & (height < _MAX_SUPPORTED_REST_HEIGHT)
    is_supported = frame_times.filter_runs(is_low_and_still, _MIN_SUPPORTED_REST_SECONDS, _MAX_INACTIVE_SECONDS)
    is_active = ((height > REST_HEIGHT) & ~is_supported) | (speed > _MIN_ACTIVE_SPEED)
    return frame_times.filter_runs(is_active, _MIN_ACTIVE_SECONDS if len(height) > 1 else 0, _MAX_INACTIVE_SECONDS)


def _detect_hand_contact(
    pose: SignerPose, hands: dict[str, HandSignals], frame_times: FrameTimes, scale: float
) -> np.ndarray:
    left, right = (hands[side] for side in SIDES)
    is_near = compute_lengths(left.location - right.location) < scale * _MAX_HAND_CONTACT_DISTANCE
    is_candidate = is_near & (left.is_active | right.is_active)
    is_contact = np.zeros(len(is_candidate), bool)
    for side, other_side in (SIDES, SIDES[::-1]):
        capsules = build_hand_capsules(pose, other_side)
        is_contact |= find_contacts(pose, side, capsules, is_candidate & ~is_contact, scale) != ""
    return _filter_contacts(is_contact, frame_times)


def _filter_contacts(is_contact: np.ndarray, frame_times: FrameTimes) -> np.ndarray:
    min_duration = _MIN_CONTACT_SECONDS if len(is_contact) > 1 else 0
    return frame_times.filter_runs(is_contact, min_duration, _MAX_INTERRUPTION_SECONDS)
