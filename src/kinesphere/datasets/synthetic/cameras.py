"""Random cameras for body motion: position, orientation, shake and framing."""

from dataclasses import dataclass

import numpy as np

from kinesphere.datasets.synthetic.noise import generate_smooth_noise
from kinesphere.geometry.rotations import build_look_at_rotation, rotvec_to_matrix
from kinesphere.geometry.vectors import normalize_vectors
from kinesphere.motion.joint_sets import BODY_KEYPOINTS_2D, LIFTED_JOINTS
from kinesphere.motion.skeleton import get_bilateral_names

FRAMINGS = ("full-body", "waist-up", "head-to-chest", "legs-only")

_UPRIGHT_FRAMING_PROBABILITIES = (0.75, 0.17, 0.035, 0.045)
_SEATED_FRAMING_PROBABILITIES = (0.55, 0.37, 0.07, 0.01)
_HORIZONTAL_FRAMING_PROBABILITIES = (1.0, 0.0, 0.0, 0.0)
_CROPPED_FEET_PROBABILITY = 0.16
_BORDER_NOISE_STD = 0.025
_MIN_KEYPOINT_COUNT = 6
_DOWN = np.array([0, 1, 0], np.float32)
_SHOULDERS = [LIFTED_JOINTS.index(name) for name in get_bilateral_names("shoulder")]
_PELVIS = LIFTED_JOINTS.index("pelvis")


@dataclass(frozen=True, eq=False)
class CameraViews:
    """Windows of motion in the frames of their cameras.

    Attributes:
        xyz: (windows, frames, LIFTED_JOINTS, 3) joint positions.
        is_in_image: (windows, frames, BODY_KEYPOINTS_2D) bool.
        up: (windows, frames, 3) unit vectors against gravity.
    """

    xyz: np.ndarray
    is_in_image: np.ndarray
    up: np.ndarray


def sample_framings(xyz: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return a name from `FRAMINGS` for each window of (windows, frames, LIFTED_JOINTS, 3) world positions."""
    trunk_height = (xyz[:, :, _PELVIS, 1] - xyz[:, :, _SHOULDERS, 1].mean(2)).mean(1)
    is_seated = xyz[:, :, _PELVIS, 1].max(1) > -0.65
    probabilities = np.where(is_seated[:, None], _SEATED_FRAMING_PROBABILITIES, _UPRIGHT_FRAMING_PROBABILITIES)
    probabilities[trunk_height < 0.3] = _HORIZONTAL_FRAMING_PROBABILITIES
    return np.array(FRAMINGS)[rng.multinomial(1, probabilities).argmax(1)]


def sample_cameras(xyz: np.ndarray, framings: np.ndarray, rng: np.random.Generator) -> CameraViews:
    """Place a camera in front of each window of world positions, which have y down and the floor at 0."""
    count, frame_count = xyz.shape[:2]
    is_legs_only = framings == "legs-only"
    is_upper_body = (framings == "waist-up") | (framings == "head-to-chest")
    is_close = is_upper_body & (rng.random(count) < 0.6)
    chest = xyz[:, :, _SHOULDERS].mean(2)
    target = np.where(is_upper_body[:, None], chest.mean(1), xyz[:, :, _PELVIS].mean(1))

    shoulder_axis = (xyz[:, :, _SHOULDERS[0]] - xyz[:, :, _SHOULDERS[1]]).mean(1)
    is_frontal = rng.random(count) < np.where(is_close, 0.8, 0.25)
    azimuth = np.arctan2(shoulder_axis[:, 2], shoulder_axis[:, 0])
    azimuth += np.where(is_frontal, rng.normal(0, 0.45, count), rng.uniform(-np.pi, np.pi, count))
    travel_radius = np.linalg.norm(chest - chest.mean(1, keepdims=True), axis=-1).max(1)
    distance = np.where(is_close, rng.uniform(0.7, 2.2, count), np.exp(rng.uniform(0.5, 2.1, count)))
    distance += 0.8 * travel_radius
    height = np.where(is_close, rng.normal(0, 0.25, count) - target[:, 1], rng.normal(1.3, 0.4, count))
    is_low = is_legs_only | (rng.random(count) < np.where(target[:, 1] > -0.45, 0.35, 0.07) * ~is_close)
    height = np.where(is_low, rng.uniform(0.1, 0.9, count), height.clip(0.15))
    is_high = rng.random(count) < 0.11
    height = np.where(is_high, rng.triangular(0.1, 0.2, 1.5, count) * distance + 1, height)
    position = target + np.stack([np.sin(azimuth), np.zeros(count), -np.cos(azimuth)], -1) * distance[:, None]
    position[:, 1] = -height

    forward = normalize_vectors(target - position)
    is_level = rng.random(count) < np.where(is_high, 0.2, 0.45)
    forward[:, 1] = np.where(is_level, rng.normal(0, 0.05, count), forward[:, 1] + rng.normal(0, 0.14, count))
    misalignment = rng.choice([0.02, 0.08, 0.3, 3], (count, 1, 1), p=[0.62, 0.22, 0.09, 0.07])
    shake_amplitude = rng.choice([0, 0.01, 0.08], (count, 1, 1), p=[0.7, 0.18, 0.12])
    shake = shake_amplitude * generate_smooth_noise(rng, (count, frame_count, 3), 0.8)
    perturbation = rotvec_to_matrix(misalignment * rng.normal(size=(count, 1, 3)) + shake)
    axes = (build_look_at_rotation(forward, _DOWN)[:, None] @ perturbation).astype(np.float32)

    relative = xyz - position[:, None, None].astype(np.float32)
    centered = relative @ build_look_at_rotation(target - position, _DOWN)[:, None].astype(np.float32)
    plane = centered[..., :2] / np.maximum(centered[..., 2:], 0.1) * distance[:, None, None, None]
    return CameraViews(relative @ axes, _crop_keypoints(plane, framings, rng), -axes[:, :, 1])


def simulate_up_vector(up: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return (windows, 3) estimates of `CameraViews.up` from vanishing points: noisy, with outliers, or zero."""
    count = len(up)
    error = rng.normal(0, np.where(rng.random((count, 1)) < 0.06, 0.25, 0.025), (count, 3))
    return normalize_vectors(up.mean(1) + error) * (rng.random((count, 1)) < 0.5)


def _crop_keypoints(plane: np.ndarray, framings: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return which keypoints lie within random image borders. `plane` is in meters at the subject's distance."""
    count, frame_count = plane.shape[:2]
    reference = plane[np.arange(count), rng.integers(frame_count, size=count), :, 1]
    pelvis_y = reference[:, _PELVIS]
    bottom = np.select(
        [framings == "waist-up", framings == "head-to-chest", rng.random(count) < _CROPPED_FEET_PROBABILITY],
        [
            pelvis_y + rng.triangular(-0.22, 0, 0.35, count),
            reference[:, _SHOULDERS].mean(1) + rng.uniform(0.08, 0.3, count),
            reference.max(1) - rng.exponential(0.07, count),
        ],
        rng.uniform(0.3, 8, count),
    )
    top = np.where(framings == "legs-only", pelvis_y + rng.uniform(-0.35, 0.25, count), -rng.uniform(0.5, 6, count))
    left, right = rng.uniform(0.3, 6, (2, count, 1, 1))
    # Keypoint noise makes a joint near a border flicker between observed and missing.
    points = plane[:, :, : len(BODY_KEYPOINTS_2D)]
    x, y = np.moveaxis(points + _BORDER_NOISE_STD * generate_smooth_noise(rng, points.shape, 0.12), -1, 0)
    is_in_image = (y < bottom[:, None, None]) & (y > top[:, None, None]) & (x > -left) & (x < right)
    is_in_image[is_in_image.sum(-1).mean(1) < _MIN_KEYPOINT_COUNT] = True
    return is_in_image
