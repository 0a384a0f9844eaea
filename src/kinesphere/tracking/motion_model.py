"""A track's recent motion, and the prediction of where to find it next."""

from collections import deque

import cv2
import numpy as np

from kinesphere.geometry.rotations import rotvec_to_matrix
from kinesphere.geometry.vectors import compute_cross_product, compute_lengths, normalize_vectors
from kinesphere.lenses.virtual_camera import VirtualCamera
from kinesphere.perception.estimators import BodyEstimate
from kinesphere.perception.keypoint_groups import HEAD_AND_TRUNK, LIMBS

_INITIAL_SPEED = 3.0  # until it is measured, so that the first keyframes are close together
_JOINT_SPEED_DECAY_SECONDS = 0.2
_VELOCITY_SMOOTHING_SECONDS = 0.08
_ROLL_SMOOTHING_SECONDS = 0.04
_VELOCITY_DECAY_SECONDS = 0.6  # of a prediction, since a hidden person may stop
_ROLL_DECAY_SECONDS = 0.3
# Slower motion is not extrapolated, since it would add the estimates' noise to the ROI.
_MIN_PREDICTED_SPEED = 0.3
_MIN_PREDICTED_ROLL_RATE = 1.5
_MAX_SPEED = 12.0
_MAX_ROLL_RATE = 18.0
_MAX_VELOCITY_INTERVAL = 0.5  # seconds; motion across a longer one says nothing about the velocity


class MotionModel:
    """A damped constant-velocity model. Times may run forward or backward.

    Speeds are in units of `BodyEstimate.size` per second, which is about m/s.

    Attributes:
        max_joint_speed: The decaying peak of the fastest limb joint's speed.
        trunk_speed: The latest speed of the whole person across the image.
        roll_rate: The person's rotation about the line of sight, in radians per second.
    """

    def __init__(self) -> None:
        self.max_joint_speed = _INITIAL_SPEED
        self.trunk_speed = 0.0
        self.roll_rate = 0.0
        self._velocity = np.zeros(3)  # the rotation vector per second of the line of sight
        self._recent: deque[tuple[float, BodyEstimate]] = deque(maxlen=2)

    @property
    def last_estimate(self) -> BodyEstimate:
        return self._recent[-1][1]

    @property
    def last_time(self) -> float:
        return self._recent[-1][0]

    def update(self, time: float, estimate: BodyEstimate) -> None:
        if self._recent:
            # Compare with the estimate before last, which was mirrored in the same way.
            reference_time, reference = self._recent[0]
            interval = abs(time - reference_time)
            displacement = estimate.keypoints.rays - reference.keypoints.rays
            distances = compute_lengths(displacement) * estimate.keypoints.confidence * reference.keypoints.confidence
            joint_speed = float(distances[LIMBS].max()) / estimate.size / interval
            decay = np.exp(-abs(time - self.last_time) / _JOINT_SPEED_DECAY_SECONDS)
            self.max_joint_speed = max(joint_speed, decay * self.max_joint_speed)
            self.trunk_speed = float(np.linalg.norm(displacement[HEAD_AND_TRUNK].mean(0))) / estimate.size / interval
            self._update_rates(estimate, reference, interval, abs(time - self.last_time))
        self._recent.append((time, estimate))

    def predict_rays(self, time: float) -> np.ndarray:
        """Return the last estimate's (keypoints, 3) rays, moved rigidly to their position at `time`."""
        return self.last_estimate.keypoints.rays @ self._predict_rotation(time).T

    def _predict_rotation(self, time: float) -> np.ndarray:
        """Return the (3, 3) rotation of the camera frame that moves the last estimate to its position at `time`."""
        estimate = self.last_estimate
        elapsed_seconds = abs(time - self.last_time)
        speed = float(compute_lengths(self._velocity)) / estimate.size
        velocity = self._velocity * _compute_gain(speed, _MIN_PREDICTED_SPEED, _MAX_SPEED)
        roll_rate = self.roll_rate * _compute_gain(abs(self.roll_rate), _MIN_PREDICTED_ROLL_RATE, _MAX_ROLL_RATE)
        if not (roll_rate or velocity.any()):
            return np.eye(3)
        pan = velocity * _integrate_decay(elapsed_seconds, _VELOCITY_DECAY_SECONDS)
        roll = _get_center(estimate) * roll_rate * _integrate_decay(elapsed_seconds, _ROLL_DECAY_SECONDS)
        return cv2.Rodrigues(pan)[0] @ cv2.Rodrigues(roll)[0]  # ten times as fast as `rotvec_to_matrix` on one vector

    def predict_roi(self, time: float, extra_roll: float = 0.0, scale: float = 1.0) -> VirtualCamera:
        """Return the ROI for an estimate at `time`, rotated by a further `extra_roll` radians and scaled."""
        roi = self.last_estimate.next_roi
        axes = rotvec_to_matrix(extra_roll * _get_center(self.last_estimate)) @ roi.axes if extra_roll else roi.axes
        return VirtualCamera(self._predict_rotation(time) @ axes, scale * roi.half_extent, roi.center)

    def _update_rates(self, estimate: BodyEstimate, reference: BodyEstimate, interval: float, step: float) -> None:
        if interval > _MAX_VELOCITY_INTERVAL:
            self._velocity = np.zeros(3)
            self.roll_rate = 0.0
            return
        center = _get_center(estimate)
        velocity = compute_cross_product(_get_center(reference), center) / interval
        self._velocity += (velocity - self._velocity) * -np.expm1(-step / _VELOCITY_SMOOTHING_SECONDS)
        previous_down = reference.next_roi.axes[:, 1]
        right, down, _ = estimate.next_roi.axes.T
        roll_rate = np.arctan2(previous_down @ right, previous_down @ down) / interval
        self.roll_rate += float((roll_rate - self.roll_rate) * -np.expm1(-step / _ROLL_SMOOTHING_SECONDS))


def _get_center(estimate: BodyEstimate) -> np.ndarray:
    """Return the ray to the visible part of the trunk, which the next ROI faces."""
    return normalize_vectors(estimate.next_roi.axes[:, 2])


def _compute_gain(rate: float, minimum: float, maximum: float) -> float:
    """Return a factor that is 0 below `minimum`, 1 from twice that, and limits `rate` to `maximum`."""
    return min(max(rate / minimum - 1, 0), 1) * maximum / max(rate, maximum)


def _integrate_decay(seconds: float, decay_seconds: float) -> float:
    return float(-decay_seconds * np.expm1(-seconds / decay_seconds))
