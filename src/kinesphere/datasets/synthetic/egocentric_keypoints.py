"""Simulated output of the egocentric pose model and the hand keypoint model for a wearer's motion."""

from functools import partial

import numpy as np

from kinesphere.datasets.synthetic.noise import generate_smooth_noise, sample_frame_mask
from kinesphere.geometry.vectors import normalize_vectors
from kinesphere.models.features import HAND_POINTS
from kinesphere.motion.joint_sets import EGOCENTRIC_JOINTS
from kinesphere.motion.skeleton import SIDES

# Groups of joints with correlated errors: the trunk, then each shoulder, elbow and hand.
_GROUPS = np.array(
    [[not name.startswith(SIDES) for name in EGOCENTRIC_JOINTS]]
    + [
        [name.startswith(side) and name.endswith(parts) for name in EGOCENTRIC_JOINTS]
        for parts in (("shoulder",), ("elbow",), ("wrist", "_1"))
        for side in SIDES
    ],
    np.float32,
)
_RAY_STD_RADIANS = np.array([0.05, 0.045, 0.045, 0.04, 0.04, 0.038, 0.038], np.float32)
_LOG_DISTANCE_STD = np.array([0.04, 0.035, 0.035, 0.05, 0.05, 0.08, 0.08], np.float32)
_MAX_UNCERTAINTY = np.array([0.2, 0.3, 0.3, 0.8, 0.8, 1, 1], np.float32)
_HAND_JOINTS = [EGOCENTRIC_JOINTS.index(name.removesuffix("_close")) for name in HAND_POINTS]
_NO_HAND_MODEL_PROBABILITY = 0.15


def simulate_egocentric_keypoints(
    xyz: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return rays, confidences and distances for `encode_egocentric`, from (windows, frames, EGOCENTRIC_JOINTS, 3)."""
    window_count, frame_count, joint_count, _ = xyz.shape
    sample_noise = partial(_sample_noise, rng, window_count, frame_count)
    level = np.exp(rng.normal(0, 0.3, (window_count, 1, 1)))
    uncertainty = 0.5 * generate_smooth_noise(rng, (window_count, frame_count, len(_GROUPS)), 0.25)
    uncertainty = (uncertainty + rng.normal(-0.35, 0.3, (window_count, 1, 1))).clip(0, 1) * _MAX_UNCERTAINTY

    ray_error = sample_noise(len(_GROUPS), 3) * (level * _RAY_STD_RADIANS * (1 + 10 * uncertainty**1.5))[..., None]
    log_distance_error = sample_noise(len(_GROUPS)) * level * _LOG_DISTANCE_STD * (1 + 2 * uncertainty)
    log_scale = 0.06 * generate_smooth_noise(rng, (window_count, frame_count, 1), 8)
    log_scale = log_scale + 0.02 * rng.standard_normal((window_count, frame_count, 1))
    rays = normalize_vectors(xyz) + _GROUPS.T @ ray_error.astype(np.float32) + 0.015 * sample_noise(joint_count, 3)
    distance = np.linalg.norm(xyz, axis=-1)
    distance = distance * np.exp(log_distance_error @ _GROUPS + log_scale + 0.02 * sample_noise(joint_count))
    confidence = (0.85 - uncertainty @ _GROUPS) * rng.uniform(0.5, 1.05, (window_count, 1, joint_count))
    confidence = (confidence + 0.05 * sample_noise(joint_count)).clip(0.02, 1)

    hand_rays, is_detected, hand_distance = _simulate_hand_points(xyz[:, :, _HAND_JOINTS], uncertainty[..., -2:], rng)
    is_sampled = sample_frame_mask(rng, window_count, frame_count)
    return (
        np.concatenate([normalize_vectors(rays), hand_rays], 2),
        np.concatenate([confidence, is_detected], 2) * is_sampled[..., None],
        np.concatenate([distance, hand_distance], 2),
    )


def _simulate_hand_points(
    xyz: np.ndarray, uncertainty: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return rays, detection flags and distances of `HAND_POINTS`. `uncertainty` is (windows, frames, sides)."""
    window_count, frame_count = xyz.shape[:2]
    sample_noise = partial(_sample_noise, rng, window_count, frame_count)

    def repeat_for_points(side_values: np.ndarray) -> np.ndarray:
        return np.tile(side_values, (1, 1, len(HAND_POINTS) // 2, 1)[: side_values.ndim])

    score = generate_smooth_noise(rng, uncertainty.shape, 0.3) + rng.normal(1.4, 0.7, (window_count, 1, 1))
    is_detected = (score > 2 * uncertainty) & (rng.random((window_count, 1, 1)) > _NO_HAND_MODEL_PROBABILITY)
    log_size = rng.normal(0.18, 0.15, (window_count, 1, 1)) + 0.17 * sample_noise(2)
    error = 0.007 * sample_noise(len(HAND_POINTS), 3)
    error += repeat_for_points(0.004 * sample_noise(2, 3) ** 3).clip(-0.05, 0.05)
    # A forearm or the other hand is taken for the hand.
    is_mismatched = generate_smooth_noise(rng, uncertainty.shape, 0.15) + 2 * uncertainty > 2.3
    mismatch = 0.07 * generate_smooth_noise(rng, (*uncertainty.shape, 3), 0.3)
    points = xyz + error + repeat_for_points(is_mismatched[..., None] * mismatch)
    log_distance_error = repeat_for_points(log_size) + 0.03 * sample_noise(len(HAND_POINTS))
    distance = np.linalg.norm(points, axis=-1) * np.exp(log_distance_error)
    return normalize_vectors(points), repeat_for_points(is_detected), distance


def _sample_noise(rng: np.random.Generator, *shape: int) -> np.ndarray:
    """Return the sum of slow drift, fast drift and jitter, with about unit variance."""
    drift = 0.55 * generate_smooth_noise(rng, shape, 6) + 0.6 * generate_smooth_noise(rng, shape, 0.3)
    return drift + 0.5 * rng.standard_normal(shape, np.float32)
