"""Detection of equirectangular panoramas and of stereo pairs in small RGB images."""

import cv2
import numpy as np

from kinesphere.video.image_circles import MAX_BLACK_LEVEL

PANORAMA_ANALYSIS_SIZE = (512, 256)
_POLAR_CAP_FRACTION = 0.2  # of the height, which a nadir or zenith patch may cover
_MIN_SEAM_DEVIATION = 4  # of 255
_MIN_SCENE_CONTRAST = 6
_CLEAR_SEAM_RATIO = 0.25  # the difference across the seam over that between unrelated columns
_MAX_SEAM_RATIO = 0.5
_MAX_POLE_DETAIL_RATIO = 0.75
_MIN_STEREO_DEVIATION = 3
_MIN_STEREO_CORRELATION = 0.8


def is_panorama(rgb: np.ndarray) -> bool:
    """Return whether the side edges continue each other, and the rows at a pole lack fine detail.

    A patch or a logo often hides a pole. One pole then suffices, with a clearer seam.
    """
    image = rgb.astype(np.float32)
    # Stitching leaves a real pole in a few patches, so it is not uniform, but it has no fine detail.
    detail = np.median(_compute_shift_difference(image, 4), axis=1)
    smooth_pole_count = (detail[[0, -1]] < _MAX_POLE_DETAIL_RATIO * detail.mean() + 0.5).sum()
    is_letterboxed = image[[0, 1, -2, -1]].max() < MAX_BLACK_LEVEL
    if smooth_pole_count == 2 and not is_letterboxed and _has_continuous_seam(image, _MAX_SEAM_RATIO):
        return True
    cap_height = round(_POLAR_CAP_FRACTION * len(image))
    return bool(smooth_pole_count) and _has_continuous_seam(image[cap_height:-cap_height], _CLEAR_SEAM_RATIO)


def is_stereo_pair(first_rgb: np.ndarray, second_rgb: np.ndarray) -> bool:
    """Return whether two images are as strongly correlated as the two eyes of stereo video."""
    first, second = _extract_central_detail(first_rgb), _extract_central_detail(second_rgb)
    if min(first.std(), second.std()) <= _MIN_STEREO_DEVIATION:
        return False
    return bool((first * second).mean() > _MIN_STEREO_CORRELATION * first.std() * second.std())


def _has_continuous_seam(image: np.ndarray, max_ratio: float) -> bool:
    """Plain backdrops and horizons also match at the edges, so the match must far exceed that of other columns."""
    if image[:, 0].std(axis=0).max() < _MIN_SEAM_DEVIATION:
        return False
    adjacent_differences = _compute_shift_difference(image, 1).mean(axis=0)
    distant_differences = _compute_shift_difference(image, image.shape[1] // 8).mean(axis=0)
    nearby_difference = np.median(adjacent_differences[[-3, -2, -1, 1, 2, 3]])
    unrelated_difference = np.percentile(distant_differences, 25)
    # Codecs compress the two edges independently, which leaves a small step.
    max_difference = np.clip(
        2 * nearby_difference + 1, _CLEAR_SEAM_RATIO * unrelated_difference, max_ratio * unrelated_difference
    )
    return bool(adjacent_differences[0] < max_difference and np.median(distant_differences) > _MIN_SCENE_CONTRAST)


def _compute_shift_difference(image: np.ndarray, column_shift: int) -> np.ndarray:
    """Return each pixel's mean absolute difference from the one `column_shift` to its left, cyclically."""
    return cv2.absdiff(image, np.roll(image, column_shift, axis=1)) @ np.full(3, 1 / 3, np.float32)


def _extract_central_detail(rgb: np.ndarray) -> np.ndarray:
    """Return the coarse center in gray, minus its row and column means."""
    gray = cv2.cvtColor(np.ascontiguousarray(rgb), cv2.COLOR_RGB2GRAY).astype(np.float32)
    center = cv2.resize(gray, (32, 32), interpolation=cv2.INTER_AREA)[6:-6, 6:-6]
    return center - center.mean(0) - center.mean(1, keepdims=True) + center.mean()
