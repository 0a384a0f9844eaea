"""Follows points through consecutive images by Lucas-Kanade optical flow on the luma plane.

Only a small patch around each point is sampled. The patches move along an expected path, so the flow has to find only
the deviation from it.
"""

from collections.abc import Sequence
from functools import cache

import cv2
import numpy as np

from kinesphere.video.picture import Picture

_PATCH_SIZE = 32
_WINDOW_SIZE = (11, 11)
_PYRAMID_DEPTH = 1
_CRITERIA = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 8, 0.03)
_MAX_STEP = 10  # patch pixels, beyond which the window has left its patch
_PATCH_CENTER = (_PATCH_SIZE - 1) / 2
_COMPARED_PATCH_SIZE = 8
_CONTRAST_FLOOR = 6  # 8-bit levels, so that noise in a flat patch is not amplified


def track_path_deviations(
    images: Sequence[Picture], paths: np.ndarray, pixel_size: float, wrap: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Track the points that start at `paths[0]`.

    Args:
        paths: (images, points, 2) finite pixels at which the points are expected.
        pixel_size: Of a patch's pixel, in source pixels.
        wrap: Whether the image's left and right edges meet.

    Returns:
        The (images, points, 2) offsets from `paths` in source pixels, and (points,) whether the flow was defined in
        every image. Where it is not, as on a blank surface, a point keeps its offset.
    """
    point_count = paths.shape[1]
    centers = np.full((point_count, 2), _PATCH_CENTER, np.float32)
    centers[:, 1] += _PATCH_SIZE * np.arange(point_count)
    deviations = np.zeros(paths.shape, np.float32)
    is_tracked = np.ones(point_count, bool)
    previous_patches = _sample_patches(images[0], paths[0], pixel_size, wrap)
    positions = centers
    for index in range(1, len(images)):
        patches = _sample_patches(images[index], paths[index] + deviations[index - 1], pixel_size, wrap)
        matches, is_found, _ = cv2.calcOpticalFlowPyrLK(
            previous_patches,
            patches,
            positions,
            centers.copy(),
            winSize=_WINDOW_SIZE,
            maxLevel=_PYRAMID_DEPTH,
            criteria=_CRITERIA,
            flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
        )
        steps = matches - centers
        is_valid = (is_found[:, 0] > 0) & (abs(steps).max(1) < _MAX_STEP)
        steps[~is_valid] = 0
        is_tracked &= is_valid
        deviations[index] = deviations[index - 1] + pixel_size * steps
        positions = centers + steps
        previous_patches = patches
    return deviations, is_tracked


def measure_appearance_changes(
    images: Sequence[Picture], paths: np.ndarray, pixel_size: float, wrap: bool
) -> np.ndarray:
    """Return (points,) how much a small patch along `paths` differs from the first, relative to its contrast."""
    patches = np.array(
        [
            _sample_patches(image, uv, pixel_size, wrap, _COMPARED_PATCH_SIZE)
            for image, uv in zip(images, paths, strict=True)
        ],
        np.float32,
    ).reshape(*paths.shape[:2], -1)
    return abs(patches[1:] - patches[0]).mean(2).max(0) / (patches[0].std(1) + _CONTRAST_FLOOR)


def _sample_patches(
    image: Picture, uv: np.ndarray, pixel_size: float, wrap: bool, size: int = _PATCH_SIZE
) -> np.ndarray:
    """Return the square patches around the (points, 2) pixels `uv`, stacked vertically in one image."""
    offsets = _build_patch_offsets(size) * np.float32(pixel_size)
    u, v = (uv.T.astype(np.float32)[..., None] + offsets[:, None]).reshape(2, -1, size * size)
    return image.sample_luma(u, v, wrap).reshape(-1, size)


@cache
def _build_patch_offsets(size: int) -> np.ndarray:
    """Return the (2, size²) column and row of each pixel, from the center."""
    return np.indices((size, size), np.float32)[::-1].reshape(2, -1) - np.float32((size - 1) / 2)
