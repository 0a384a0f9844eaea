"""The appearance descriptor by which tracks are told apart: the color of each region of the body.

A descriptor is (regions, 4): CIELAB with a reduced lightness, and a weight that counts the samples behind that color.
"""

import cv2
import numpy as np

from kinesphere.motion.joint_sets import BODY_KEYPOINTS_2D
from kinesphere.motion.skeleton import SIDES
from kinesphere.perception.keypoint_groups import get_keypoint_indices

_POINTS_PER_REGION = 12
_DOWNSCALE_FACTOR = 4  # averages fine patterns in clothes
_LAB_SCALES = np.array([0.6, 1, 1], np.float32)  # lightness changes most with the illumination
_MAX_COLOR_DISTANCE = 25.0  # beyond this a region is simply different, so that one occluded region cannot dominate
_UNKNOWN_DISTANCE = 0.4  # between descriptors that have no region in common
_UNKNOWN_WEIGHT = 0.2


def _select_keypoint(name: str) -> np.ndarray:
    return np.eye(len(BODY_KEYPOINTS_2D))[get_keypoint_indices(name)[0]]


def _build_quad_points(upper: str, lower: str, start: float, stop: float) -> np.ndarray:
    """Return a grid between the left and right keypoints, from the fraction `start` of upper to lower until `stop`."""
    top, bottom = (
        np.linspace(_select_keypoint(f"left_{name}"), _select_keypoint(f"right_{name}"), 5)[1:-1]
        for name in (upper, lower)
    )
    return np.concatenate([top + step * (bottom - top) for step in np.linspace(start, stop, _POINTS_PER_REGION // 3)])


def _build_limb_points(upper: str, lower: str) -> np.ndarray:
    steps = np.linspace(0.2, 0.8, _POINTS_PER_REGION // len(SIDES))[:, None]
    ends = ((_select_keypoint(f"{side}_{upper}"), _select_keypoint(f"{side}_{lower}")) for side in SIDES)
    return np.concatenate([start + steps * (end - start) for start, end in ends])


_REGIONS = (  # each region's points as linear combinations of keypoints, and its weight in a distance
    (_build_quad_points("ear", "shoulder", -0.5, -0.2), 0.5),  # hair
    (_build_quad_points("ear", "shoulder", 0, 0.4), 0.3),  # face and neck
    (_build_quad_points("shoulder", "hip", 0.1, 0.4), 1.0),
    (_build_quad_points("shoulder", "hip", 0.5, 0.8), 1.0),
    (_build_limb_points("shoulder", "elbow"), 0.5),
    (_build_limb_points("hip", "knee"), 1.0),
    (_build_limb_points("knee", "ankle"), 0.7),
)
_POINT_COEFFICIENTS = np.array([points for points, _ in _REGIONS], np.float32)
_CONFIDENCE_COEFFICIENTS = abs(_POINT_COEFFICIENTS) / abs(_POINT_COEFFICIENTS).sum(-1, keepdims=True)
_REGION_WEIGHTS = np.array([weight for _, weight in _REGIONS], np.float32)
APPEARANCE_SHAPE = (len(_REGIONS), 4)


def compute_appearance(rgb: np.ndarray, pixels: np.ndarray, confidence: np.ndarray) -> np.ndarray:
    """Return the descriptor of one sample, whose weights run from 0 to 1.

    Args:
        rgb: The square uint8 ROI image.
        pixels: (BODY_KEYPOINTS_2D, 2) positions in that image.
        confidence: (BODY_KEYPOINTS_2D,).
    """
    size = len(rgb) // _DOWNSCALE_FACTOR
    image = cv2.resize(rgb, (size, size), interpolation=cv2.INTER_AREA)
    cells = (_POINT_COEFFICIENTS @ pixels / _DOWNSCALE_FACTOR).astype(int).clip(0, size - 1)
    colors = cv2.cvtColor(image[cells[..., 1], cells[..., 0]] / np.float32(255), cv2.COLOR_RGB2Lab) * _LAB_SCALES
    weights = (_CONFIDENCE_COEFFICIENTS @ confidence) ** 4
    return average_appearances(np.dstack([colors, weights / _POINTS_PER_REGION]).swapaxes(0, 1))


def average_appearances(appearances: np.ndarray, max_weight: float = np.inf) -> np.ndarray:
    """Return the weighted mean of (count, ..., regions, 4) descriptors. Their weights add up, to `max_weight`."""
    weights = appearances[..., 3:]
    total = weights.sum(0)
    colors = (appearances[..., :3] * weights).sum(0) / np.maximum(total, 1e-9)
    return np.concatenate([colors, np.minimum(total, max_weight)], -1, dtype=np.float32)


def scale_appearance_weights(appearance: np.ndarray, factor: float) -> np.ndarray:
    return appearance * np.array([1, 1, 1, factor], np.float32)


def compute_appearance_distance(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return (...) from 0 for the same colors to 1 for wholly different ones, given (..., regions, 4) descriptors."""
    distances = np.minimum(np.linalg.norm(first[..., :3] - second[..., :3], axis=-1) / _MAX_COLOR_DISTANCE, 1)
    weights = np.minimum(np.minimum(first[..., 3], second[..., 3]), 1) * _REGION_WEIGHTS
    return ((distances * weights).sum(-1) + _UNKNOWN_DISTANCE * _UNKNOWN_WEIGHT) / (weights.sum(-1) + _UNKNOWN_WEIGHT)
