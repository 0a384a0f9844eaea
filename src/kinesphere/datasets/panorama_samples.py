"""Training samples from worn clips: augmented panoramas with their ground truth."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import cv2
import numpy as np

from kinesphere.datasets.folder import Clip
from kinesphere.datasets.frames import load_cached_samples, read_images
from kinesphere.geometry.rotations import rotvec_to_matrix
from kinesphere.lenses.equirectangular import Equirectangular
from kinesphere.motion.body_frame import compute_adult_scale
from kinesphere.motion.joint_sets import EGOCENTRIC_JOINTS
from kinesphere.motion.skeleton import get_flip_indices
from kinesphere.perception.egocentric import create_panorama_sampler

_FLIP_INDICES = get_flip_indices(EGOCENTRIC_JOINTS)
_TILT_PROBABILITY = 0.4
_TILT_COUNT = 96
_SEAM_PROBABILITY = 0.35
_SEAM_FOV_SCALES = (0.95, 1.04, 1.07, 1.1, 1.14)  # the true field of view over the assumed one
_LENS_FACES_WEARER_PROBABILITY = 0.7
_NECK = EGOCENTRIC_JOINTS.index("neck")
_MEAN_PATCH_COUNT = 0.5
_BLUR_PROBABILITY = 0.15
_SHARPEN_PROBABILITY = 0.2
_DOWNSCALE_PROBABILITY = 0.08
_NOISE_PROBABILITY = 0.15
_JPEG_PROBABILITY = 0.1


class _Sample(NamedTuple):
    rgb: np.ndarray
    xyz: np.ndarray
    is_visible: np.ndarray


class PanoramaSamples:
    """The frames of `clips` as panoramas of `size`. Each clip is decoded and cached on first access."""

    def __init__(self, clips: list[Clip], size: tuple[int, int]) -> None:
        self.clips = clips
        self.size = size
        self._clip_starts = np.cumsum([0, *(clip.frames for clip in clips)])

    def __len__(self) -> int:
        return int(self._clip_starts[-1])

    def load_batch(self, indices: np.ndarray, augmentation_rng: np.random.Generator | None) -> dict[str, np.ndarray]:
        """Return `input` (uint8 panoramas), `xyz` scaled to an adult wearer, and `seen`."""
        samples = [self._load_sample(index) for index in indices]
        if augmentation_rng is not None:
            samples = [_augment_sample(sample, augmentation_rng) for sample in samples]
        rgb, xyz, is_visible = map(np.stack, zip(*samples, strict=True))
        return {"input": rgb, "xyz": xyz.astype(np.float32), "seen": is_visible.astype(np.float32)}

    def _load_sample(self, index: int) -> _Sample:
        clip_index = int(np.searchsorted(self._clip_starts, index, "right")) - 1
        clip = self.clips[clip_index]

        def decode_clip() -> dict[str, np.ndarray]:
            truth = clip.truth().select(EGOCENTRIC_JOINTS)
            rgb = np.stack(list(map(create_panorama_sampler(clip.lens, self.size), read_images(clip))))
            return {"rgb": rgb, "xyz": truth.xyz * compute_adult_scale(truth.xyz), "seen": truth.seen}

        record = load_cached_samples(clip, "wearer", decode_clip)[index - self._clip_starts[clip_index]]
        return _Sample(np.array(record["rgb"]), np.array(record["xyz"]), np.array(record["seen"]))


def _augment_sample(sample: _Sample, rng: np.random.Generator) -> _Sample:
    if rng.random() < 0.5:
        sample = _Sample(
            cv2.flip(sample.rgb, 1), sample.xyz[_FLIP_INDICES] * (-1, 1, 1), sample.is_visible[_FLIP_INDICES]
        )
    height, width = sample.rgb.shape[:2]
    if rng.random() < _TILT_PROBABILITY:
        rotation, pixel_map = _build_tilt_map(width, height, int(rng.integers(_TILT_COUNT)))
        sample = _Sample(_remap(sample.rgb, pixel_map), sample.xyz @ rotation, sample.is_visible)
    if rng.random() < _SEAM_PROBABILITY:
        x, _, z = np.nan_to_num(sample.xyz[_NECK])
        yaw_std = 0.3 if rng.random() < _LENS_FACES_WEARER_PROBABILITY else np.pi
        sample = _rotate_yaw(sample, rng.normal(-np.arctan2(x, z), yaw_std))
        sample = _misalign_seam(sample, float(rng.choice(_SEAM_FOV_SCALES)))
    sample = _rotate_yaw(sample, rng.uniform(0, 2 * np.pi))
    _paste_occluders(sample.rgb, rng)
    return sample._replace(rgb=_degrade_image(_jitter_colors(sample.rgb, rng), rng))


def _rotate_yaw(sample: _Sample, angle: float) -> _Sample:
    """Rotate the sample about the y axis by `angle` radians, rounded to whole pixels."""
    width = sample.rgb.shape[1]
    shift = round(angle / (2 * np.pi) * width)
    rotation = rotvec_to_matrix(np.array([0, 2 * np.pi * shift / width, 0]))
    return _Sample(np.roll(sample.rgb, shift, 1), sample.xyz @ rotation.T, sample.is_visible)


def _misalign_seam(sample: _Sample, fov_scale: float) -> _Sample:
    """Simulate unstitched dual-fisheye video with a wrong field of view, which repeats or drops a band at the seam."""
    height, width = sample.rgb.shape[:2]
    rgb = _remap(sample.rgb, _build_seam_map(width, height, fov_scale))
    return _Sample(rgb, _scale_field_angles(sample.xyz, 1 / fov_scale), sample.is_visible)


def _scale_field_angles(points: np.ndarray, scale: float) -> np.ndarray:
    """Multiply the angle between each of `points` (..., 3) and the nearer of the +z and -z axes by `scale`."""
    radius = np.linalg.norm(points[..., :2], axis=-1, keepdims=True) + 1e-9
    angle = scale * np.arctan2(radius, abs(points[..., 2:]))
    rays = np.concatenate([points[..., :2] / radius * np.sin(angle), np.sign(points[..., 2:]) * np.cos(angle)], -1)
    return rays * np.linalg.norm(points, axis=-1, keepdims=True)


@cache
def _build_seam_map(width: int, height: int, fov_scale: float) -> np.ndarray:
    return _build_pixel_map(width, height, lambda rays: _scale_field_angles(rays, fov_scale))


@cache
def _build_tilt_map(width: int, height: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Return a random rotation, and the pixel map that applies it."""
    rotation = rotvec_to_matrix(np.random.default_rng(seed).normal(0, [0.1, 1, 0.1]))
    return rotation, _build_pixel_map(width, height, lambda rays: rays @ rotation.T)


def _build_pixel_map(width: int, height: int, to_source_rays: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    lens = Equirectangular((width, height))
    centers = np.stack(np.meshgrid(np.arange(width), np.arange(height)), -1) + 0.5
    uv = lens.rays_to_pixels(to_source_rays(lens.pixels_to_rays(centers))) - 0.5
    return np.stack([uv[..., 0], uv[..., 1].clip(0, height - 1)], dtype=np.float32)


def _remap(rgb: np.ndarray, pixel_map: np.ndarray) -> np.ndarray:
    return cv2.remap(rgb, pixel_map[0], pixel_map[1], cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP)


def _paste_occluders(rgb: np.ndarray, rng: np.random.Generator) -> None:
    """Overwrite random rectangles with flipped, recolored patches from elsewhere in the image, in place."""
    height, width = rgb.shape[:2]
    for _ in range(rng.poisson(_MEAN_PATCH_COUNT)):
        patch_height, patch_width = rng.integers(height // 20, height // 4, 2)
        top, source_top = rng.integers(0, height - patch_height, 2)
        left, source_left = rng.integers(0, width - patch_width, 2)
        patch = rgb[source_top : source_top + patch_height, source_left : source_left + patch_width]
        rgb[top : top + patch_height, left : left + patch_width] = patch[::-1, :, rng.permutation(3)]


def _jitter_colors(rgb: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Randomize the hue, saturation, white balance, exposure, gamma and black level."""
    hue_rotation = rotvec_to_matrix(np.full(3, rng.normal(0, 0.8 if rng.random() < 0.08 else 0.06)))
    saturation = 0 if rng.random() < 0.04 else np.exp(rng.normal(0, 0.3))
    underexposure = (rng.random() < 0.08) * rng.uniform(0, 1)
    gain = np.exp(rng.normal(0, 0.07, (3, 1)) + rng.normal(0.05, 0.2) - underexposure)
    rgb = cv2.transform(rgb, gain * (saturation * hue_rotation + (1 - saturation) / 3))
    levels = (np.arange(256) / 255) ** np.exp(rng.normal(0, 0.25))
    return cv2.LUT(rgb, (255 * (levels + rng.normal(0, 0.05) * (1 - levels))).clip(0, 255).astype(np.uint8))


def _degrade_image(rgb: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Randomize the sharpness, resolution, noise and compression."""
    selector = rng.random()
    if selector < _BLUR_PROBABILITY + _SHARPEN_PROBABILITY:
        blurred = cv2.GaussianBlur(rgb, (0, 0), 0.4 + rng.exponential(0.3))
        rgb = blurred if selector < _BLUR_PROBABILITY else cv2.addWeighted(rgb, 1.8, blurred, -0.8, 0)
    elif selector > 1 - _DOWNSCALE_PROBABILITY:
        scale = rng.uniform(0.5, 0.9)
        rgb = cv2.resize(cv2.resize(rgb, None, fx=scale, fy=scale), rgb.shape[1::-1])
    if rng.random() < _NOISE_PROBABILITY:
        strength = rng.uniform(0.01, 0.1)
        rgb = cv2.addWeighted(rgb, 1, rng.integers(0, 256, rgb.shape, np.uint8), strength, -128 * strength)
    if rng.random() < _JPEG_PROBABILITY:
        encoded = cv2.imencode(".jpg", rgb, [cv2.IMWRITE_JPEG_QUALITY, int(rng.integers(15, 70))])[1]
        rgb = np.asarray(cv2.imdecode(encoded, cv2.IMREAD_COLOR))
    return rgb
