"""Simulated output of the 2D body keypoint model: jitter, drift, bias, occlusion, outliers and left-right flips."""

import numpy as np

from kinesphere.datasets.synthetic.cameras import CameraViews
from kinesphere.datasets.synthetic.noise import generate_smooth_noise, sample_frame_mask
from kinesphere.geometry.vectors import normalize_vectors
from kinesphere.motion.joint_sets import BODY_KEYPOINTS_2D, LIFTED_JOINTS
from kinesphere.motion.skeleton import get_bilateral_names, get_flip_indices

_KEYPOINT_COUNT = len(BODY_KEYPOINTS_2D)
_FLIP_INDICES = np.array(get_flip_indices(BODY_KEYPOINTS_2D))


def _get_keypoint_mask(*parts: str) -> np.ndarray:
    return np.array([name.endswith(parts) for name in BODY_KEYPOINTS_2D])


_IS_FACE = _get_keypoint_mask("nose", "eye", "ear")
_IS_ARM = _get_keypoint_mask("elbow", "wrist", "index_1", "pinky_1")
_IS_LEG = _get_keypoint_mask("knee", "ankle", "heel", "toe")
_IS_HIP = _get_keypoint_mask("hip")
_IS_LEFT = np.array([name.startswith("left") for name in BODY_KEYPOINTS_2D])
_NOISE_SCALE = np.select([_IS_FACE, _IS_HIP], [0.6, 1.4], 1).astype(np.float32)[:, None]
# Each row marks the keypoints that an outlier at the first of them displaces together.
_CHAINS = np.array(
    [
        _get_keypoint_mask(*chain[start:]) & is_on_side
        for chain in (("shoulder", "elbow", "wrist", "index_1", "pinky_1"), ("knee", "ankle", "heel", "toe"))
        for start in range(len(chain) - 2)
        for is_on_side in (_IS_LEFT, ~_IS_LEFT)
    ],
    np.float32,
)
_OCCLUDABLE_CHAINS = _CHAINS[2:]

# Median standard deviations, in meters.
_JITTER_STD = 0.0035
_SHORT_DRIFT_STD = 0.0065
_LONG_DRIFT_STD = 0.0095
_FLIP_ALTERNATION_STD = 0.004
_HIDDEN_LEGS_PROBABILITY = 0.04


def simulate_body_keypoints(views: CameraViews, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Return rays and confidences as `encode_body` takes them."""
    window_count, frame_count = views.is_in_image.shape[:2]
    occlusion = _sample_occlusion(views.xyz, rng)
    points = views.xyz[:, :, :_KEYPOINT_COUNT]
    points = points + _sample_noise(points, occlusion, rng) + _sample_detector_bias(views, rng)

    is_observed = views.is_in_image & sample_frame_mask(rng, window_count, frame_count)[..., None]
    confidence = (1 - 0.95 * occlusion) * is_observed
    confidence[confidence.sum((1, 2)) < 4] = 0.5
    order = np.where(_sample_flips(rng, window_count, frame_count), _FLIP_INDICES, np.arange(_KEYPOINT_COUNT))
    return np.take_along_axis(normalize_vectors(points), order[..., None], 2), np.take_along_axis(confidence, order, 2)


def _sample_noise(points: np.ndarray, occlusion: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return zero-mean errors in meters, shaped as `points`."""
    shape = points.shape
    window_count, frame_count = shape[:2]

    def sample_std(median: float) -> np.ndarray:
        return (median * rng.lognormal(0, 0.45, (window_count, 1, 1, 1))).astype(np.float32)

    # The tracker alternates unflipped and flipped crops, whose errors differ.
    alternation = np.cos(np.pi * np.arange(frame_count) / rng.choice([1, 2], (window_count, 1)), dtype=np.float32)
    alternation = alternation[..., None, None]
    error = sample_std(_SHORT_DRIFT_STD) * generate_smooth_noise(rng, shape, 0.3)
    error += sample_std(_LONG_DRIFT_STD) * generate_smooth_noise(rng, shape, 3)
    error += sample_std(_FLIP_ALTERNATION_STD) * alternation * generate_smooth_noise(rng, shape, 0.5)
    occlusion_gain = 1 + 2.5 * occlusion[..., None]
    motion_blur = 0.1 * np.minimum(np.linalg.norm(np.gradient(points, axis=1), axis=-1, keepdims=True), 0.1)
    jitter_std = np.hypot(sample_std(_JITTER_STD) * occlusion_gain, motion_blur)
    error = error * occlusion_gain + jitter_std * rng.standard_normal(shape, np.float32)

    chain_shape = (window_count, frame_count, len(_CHAINS), 1)
    outliers = (generate_smooth_noise(rng, chain_shape, 0.15) - 2.4).clip(0, 0.5)
    outliers += (alternation > 0) * 2 * (generate_smooth_noise(rng, chain_shape, 0.2) - 2.3).clip(0, 0.5)
    outliers = outliers * rng.normal(0, 0.2, (window_count, 1, len(_CHAINS), 3)).astype(np.float32)
    return error * _NOISE_SCALE + _CHAINS.T @ outliers


def _sample_detector_bias(views: CameraViews, rng: np.random.Generator) -> np.ndarray:
    """Return the offsets from joint centers to keypoints that persist through a window, in meters.

    Their directions are those that the 2D model shows on rendered people. Their means are less than half of what it
    shows there, because the lifted skeleton has to lie on the keypoints, and their spread covers both.
    """
    xyz = views.xyz
    bias = np.zeros_like(xyz[:, :, :_KEYPOINT_COUNT])

    def get_indices(part: str) -> list[int]:
        return [LIFTED_JOINTS.index(name) for name in ([part] if part in LIFTED_JOINTS else get_bilateral_names(part))]

    def get_segment(start: str, end: str) -> np.ndarray:
        return xyz[:, :, get_indices(end)] - xyz[:, :, get_indices(start)]

    def add_bias(part: str, direction: np.ndarray, mean: float, std: float) -> None:
        bias[:, :, get_indices(part)] += direction * rng.normal(mean, std, (len(xyz), 1, 1, 1)).astype(np.float32)

    trunk = get_segment("pelvis", "neck")
    forward = normalize_vectors(np.cross(get_segment("right_hip", "left_hip"), trunk))
    hip_flexion = 1 + np.vecdot(normalize_vectors(get_segment("hip", "knee")), normalize_vectors(trunk))[..., None]
    are_legs_cropped = ~views.is_in_image[:, :, _IS_LEG].any((1, 2))
    add_bias("hip", get_segment("pelvis", "hip"), 0, 0.14)
    add_bias("hip", trunk, -0.01, 0.035)
    add_bias("hip", trunk * are_legs_cropped[:, None, None, None], 0, 0.06)
    add_bias("hip", trunk * hip_flexion, 0.04, 0.05)
    add_bias("hip", forward, 0.007, 0.014)
    add_bias("shoulder", trunk, 0.018, 0.028)
    add_bias("shoulder", get_segment("neck", "shoulder"), -0.01, 0.06)
    add_bias("elbow", trunk, 0.007, 0.018)
    add_bias("ear", get_segment("ear", "nose"), 0.08, 0.12)
    add_bias("nose", get_segment("nose", "head"), 0.04, 0.08)
    for part, mean in (("ankle", 0.018), ("heel", 0.02), ("toe", 0.008)):
        add_bias(part, get_segment("ankle", "knee"), mean, 0.024)
    add_bias("toe", get_segment("toe", "heel"), 0.03, 0.07)
    return bias


def _sample_occlusion(xyz: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return (windows, frames, keypoints) from 0 to 1: limbs behind the trunk, the opposite limb or an object."""
    window_count, frame_count = xyz.shape[:2]
    pelvis = xyz[:, :, LIFTED_JOINTS.index("pelvis"), None]
    view_direction = normalize_vectors(pelvis)
    relative = xyz[:, :, :_KEYPOINT_COUNT] - pelvis
    depth = np.einsum("wfja,wfa->wfj", relative, view_direction[:, :, 0])
    projected = relative - depth[..., None] * view_direction

    def compute_overlap(occluder: np.ndarray, squared_radius: float) -> np.ndarray:
        offsets = projected - occluder
        return np.exp(-np.einsum("wfja,wfja->wfj", offsets, offsets) / squared_radius)

    trunk_center = projected[:, :, _get_keypoint_mask("shoulder", "hip")].mean(2, keepdims=True)
    overlap = compute_overlap(trunk_center, 0.09) * _IS_ARM
    overlap += compute_overlap(projected[:, :, _FLIP_INDICES], 0.06) * (_IS_ARM | _IS_LEG)
    is_behind = ((depth - depth[:, :, _FLIP_INDICES]) / 0.2).clip(0, 1)
    occlusion = overlap * is_behind * rng.uniform(0, 1.3, (window_count, 1, 1))
    objects = generate_smooth_noise(rng, (window_count, frame_count, len(_OCCLUDABLE_CHAINS)), 1.0)
    occlusion += 1.5 * (objects - 1.6).clip(0, 1) @ _OCCLUDABLE_CHAINS
    are_legs_hidden = rng.random((window_count, 1, 1)) < _HIDDEN_LEGS_PROBABILITY
    occlusion += are_legs_hidden * _IS_LEG * rng.uniform(0.6, 1, (window_count, 1, 1))
    return (occlusion + rng.exponential(0.04, (window_count, 1, _KEYPOINT_COUNT))).clip(0, 1).astype(np.float32)


def _sample_flips(rng: np.random.Generator, window_count: int, frame_count: int) -> np.ndarray:
    """Return a (windows, frames, keypoints) mask of brief left-right flips, of the legs or the whole body."""
    frame_indices = np.arange(frame_count)
    start = rng.integers(0, frame_count, (window_count, 1))
    is_during_flip = (frame_indices >= start) & (frame_indices < start + rng.integers(1, 6, (window_count, 1)))
    draw = rng.random((window_count, 1))
    return is_during_flip[..., None] & ((draw < 0.04) | ((draw < 0.12) & _IS_LEG))[:, None]
