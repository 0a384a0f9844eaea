"""A model of a real camera's artifacts: stitching, exposure, blur, noise and compression."""

from dataclasses import dataclass, field

import cv2
import numpy as np

_SEAM_PROBABILITY = 0.3
_SEAM_HALF_WIDTH = 1 / 15  # radians over which the two lenses are blended


@dataclass(frozen=True)
class Sensor:
    """Camera artifacts. The defaults are an ideal camera.

    Attributes:
        axis: (3,), the optical axis of a 360° camera's front lens.
        baseline: Metres between its two lenses. Nearby objects lose a slice of this width at the seam.
        imbalance: (3,), the front lens's relative gain over the mean of the two lenses.
        vignetting: The fraction of the brightness that is lost at the seam, as in unstitched dual-fisheye video.
        gain: (3,).
        blur_sigma: In pixels.
        shutter_seconds: The exposure time, for motion blur.
        noise_std: In gray levels.
        crf: The H.264 constant rate factor.
    """

    axis: np.ndarray = field(default_factory=lambda: np.array([0, 0, 1], np.float32))
    baseline: float = 0.0
    imbalance: np.ndarray = field(default_factory=lambda: np.zeros(3, np.float32))
    vignetting: float = 0.0
    gain: np.ndarray = field(default_factory=lambda: np.ones(3, np.float32))
    blur_sigma: float = 0.0
    shutter_seconds: float = 0.0
    noise_std: float = 0.0
    crf: int = 20


def sample_sensor(rng: np.random.Generator, has_two_lenses: bool) -> Sensor:
    def sample_optional(probability: float, low: float, high: float) -> float:
        return rng.uniform(low, high) * (rng.random() < probability)

    has_seam = has_two_lenses and rng.random() < _SEAM_PROBABILITY
    yaw = sample_optional(0.5, 0, 2 * np.pi)
    return Sensor(
        axis=np.array([np.sin(yaw), 0, np.cos(yaw)], np.float32),
        baseline=has_seam * rng.uniform(0.003, 0.022),
        imbalance=has_seam * (rng.normal(0, 0.04) + rng.normal(0, 0.012, 3)).astype(np.float32),
        gain=np.exp(rng.normal(0, 0.08) + rng.normal(0, 0.02, 3)).astype(np.float32),
        blur_sigma=sample_optional(0.2, 0.4, 0.9),
        shutter_seconds=sample_optional(0.06, 1 / 60, 1 / 25),
        noise_std=sample_optional(0.25, 1, 4),
        crf=int(rng.triangular(14, 17, 28)),
        vignetting=has_seam * sample_optional(0.5, 0.1, 0.8),
    )


def apply_lens_parallax(sensor: Sensor, points: np.ndarray) -> np.ndarray:
    """Return `points` (points, 3) of the camera frame relative to the nearer of the two lenses."""
    if not sensor.baseline:
        return points
    return points - np.outer((points @ sensor.axis).clip(-sensor.baseline / 2, sensor.baseline / 2), sensor.axis)


def compute_gain_map(sensor: Sensor, rays: np.ndarray) -> np.ndarray:
    """Return the gain of the pixels with `rays` (rows, columns, 3), broadcastable to the same shape."""
    if not sensor.baseline:
        return sensor.gain
    seam_offset = (rays @ sensor.axis / _SEAM_HALF_WIDTH).clip(-1, 1)[..., None]
    return sensor.gain * (1 + seam_offset * sensor.imbalance) * (1 - sensor.vignetting * (1 - abs(seam_offset)))


def apply_sensor_model(rng: np.random.Generator, sensor: Sensor, image: np.ndarray) -> np.ndarray:
    """Blur a float32 RGB `image`, add noise and quantize it to uint8."""
    if sensor.blur_sigma:
        image = cv2.GaussianBlur(image, (0, 0), sensor.blur_sigma)
    if sensor.noise_std:
        image = image + np.float32(sensor.noise_std) * rng.standard_normal((*image.shape[:2], 1), np.float32)
    return cv2.convertScaleAbs(np.maximum(image, 0))
