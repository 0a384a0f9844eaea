"""Simulated output of the hand keypoint model, and of the body lifting model for that hand's arm."""

import numpy as np

from kinesphere.datasets.synthetic.noise import compute_track_mask, generate_smooth_noise, sample_frame_mask
from kinesphere.geometry.rotations import rotvec_to_matrix
from kinesphere.geometry.vectors import normalize_vectors

_WRIST = slice(0, 1)
_MIDDLE_KNUCKLE = slice(9, 10)
_INDEX_KNUCKLE = 5
_PINKY_KNUCKLE = 17
_MAX_EGOCENTRIC_DISTANCE = 0.55
# (20, 5): how far an error of each finger displaces each of its joints.
_FINGER_INFLUENCE = np.kron(np.eye(5), [[0.2], [0.5], [0.8], [1]]).astype(np.float32)
# Meters, for the wrist, the elbow and the two knuckles.
_ARM_LATERAL_STD = np.array([[0.004], [0.03], [0.015], [0.015]], np.float32)
_ARM_DEPTH_STD = np.array([[0], [0.06], [0.035], [0.035]], np.float32)


def simulate_hand_keypoints(
    hand: np.ndarray, elbow: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return points, confidences and the arm as `encode_hand` takes them.

    `hand` is (windows, frames, 21, 3) and `elbow` is (windows, frames, 3), in the camera frame.
    """
    window_count, frame_count = elbow.shape[:2]
    is_sampled = sample_frame_mask(rng, window_count, frame_count)
    detection_score = generate_smooth_noise(rng, is_sampled.shape, 0.2) + rng.normal(1.8, 0.6, (window_count, 1))
    is_detected = is_sampled & (detection_score > 0)
    is_detected |= is_sampled & ~is_detected.any(1, keepdims=True)
    arm = _simulate_arm(hand, elbow, rng) * compute_track_mask(is_sampled[..., None])[..., None, None]
    return _simulate_points(hand, rng), is_detected.astype(np.float32), arm


def _simulate_points(hand: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    window_count, frame_count = hand.shape[:2]
    window_shape = (window_count, 1, 1, 1)
    frame_shape = (window_count, frame_count, 1, 1)

    def sample_noise(*shape: int) -> np.ndarray:
        shape = (window_count, frame_count, *shape)
        slow = 0.5 * generate_smooth_noise(rng, shape, 3) + 0.7 * generate_smooth_noise(rng, shape, 0.2)
        return slow + 0.5 * rng.standard_normal(shape, np.float32)

    # The keypoint model was trained on hands at a distance, and errs more on the wearer's own.
    distance = np.linalg.norm(hand[:, :, _WRIST], axis=-1, keepdims=True).mean(1, keepdims=True)
    is_egocentric = distance < _MAX_EGOCENTRIC_DISTANCE
    is_mismatched = generate_smooth_noise(rng, frame_shape, 0.15) > np.where(is_egocentric, 1.9, 2.3)
    rotvecs = is_mismatched[..., 0] * 0.7 * generate_smooth_noise(rng, (window_count, frame_count, 3), 0.3)
    hand = hand[:, :, _MIDDLE_KNUCKLE] + (hand - hand[:, :, _MIDDLE_KNUCKLE]) @ rotvec_to_matrix(rotvecs)

    level = np.exp(0.4 * rng.standard_normal(window_shape, np.float32))
    level = level * np.exp(0.4 * generate_smooth_noise(rng, frame_shape, 0.25))
    measured = hand + 0.0027 * level * sample_noise(21, 3)
    measured[:, :, 1:] += _FINGER_INFLUENCE @ (0.002 * level * sample_noise(5, 3) ** 3).clip(-0.05, 0.05)
    palm = hand[:, :, _MIDDLE_KNUCKLE] - hand[:, :, _WRIST]
    measured[:, :, _WRIST] += palm * rng.normal(0.04, 0.09, window_shape) + 0.005 * sample_noise(1, 3)

    # Depth is scaled, tilted, biased toward the camera and at times reversed.
    distances = np.linalg.norm(hand, axis=-1, keepdims=True)
    offsets = hand - hand[:, :, _WRIST]
    depth_level = np.where(is_egocentric, 1, rng.uniform(0.4, 0.9, window_shape)).astype(np.float32)
    gain = np.where(is_egocentric, rng.uniform(0.25, 1, window_shape), rng.uniform(0.55, 1.15, window_shape))
    gain = gain.astype(np.float32) + 0.25 * depth_level * sample_noise(1, 1)
    gain -= 1.2 * (generate_smooth_noise(rng, frame_shape, 0.3) > np.where(is_egocentric, 1.4, 2.1))
    tilt = 0.2 * np.vecdot(offsets, sample_noise(1, 3))[..., None]
    bias = np.linalg.norm(offsets, axis=-1, keepdims=True) * (0.12 * sample_noise(1, 1) - 0.08)
    depth = gain * (distances - distances[:, :, _WRIST]) + depth_level * (tilt + bias + 0.005 * sample_noise(21, 1))
    log_distance = (depth - depth[:, :, _WRIST]) / np.maximum(distances[:, :, _MIDDLE_KNUCKLE], 0.1)
    return normalize_vectors(measured) * np.exp(log_distance)


def _simulate_arm(hand: np.ndarray, elbow: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    window_count, frame_count = elbow.shape[:2]
    arm = np.stack([hand[:, :, 0], elbow, hand[:, :, _INDEX_KNUCKLE], hand[:, :, _PINKY_KNUCKLE]], 2)
    level = np.exp(0.4 * rng.standard_normal((window_count, 1, 1, 1), np.float32))
    error = generate_smooth_noise(rng, arm.shape, 0.4) * _ARM_LATERAL_STD
    error += normalize_vectors(arm) * generate_smooth_noise(rng, (*arm.shape[:3], 1), 0.7) * _ARM_DEPTH_STD
    proximity = np.minimum(0.5 / np.linalg.norm(hand[:, :, _WRIST], axis=-1, keepdims=True), 1)
    log_scale = 0.1 * generate_smooth_noise(rng, (window_count, frame_count, 1, 1), 1.5) * proximity
    log_scale += 0.07 * rng.standard_normal((window_count, 1, 1, 1), np.float32)
    return (arm + level * error) * np.exp(log_scale)
