"""Projection of straight 3D segments to the curves that they form through a lens."""

import cv2
import numpy as np

from kinesphere.geometry.vectors import normalize_vectors
from kinesphere.lenses.lens import Lens
from kinesphere.motion.motion import Motion

_COARSE_SAMPLE_COUNT = 5
_FINE_SAMPLE_COUNT = 129
# These three are in units of the image's longer side.
_MAX_DEVIATION = 0.001
_MAX_CONTINUOUS_STEP = 0.05  # a longer step between fine samples crosses a seam, a pole or an image-circle boundary
_MAX_COORDINATE = 3


def apply_mirroring(motion: Motion, xyz: np.ndarray) -> np.ndarray:
    """Return the points (..., 3) of `motion` as its lens saw them, which differs if the image is mirrored."""
    return xyz * np.array([-1, 1, 1], np.float32) if motion.mirrored else xyz


def project_segments(lens: Lens, starts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Project the segments from `starts` to `ends` (segments, 3), omitting those with NaN.

    Returns:
        (lines, 2, 2) in pixels, and (lines,) with the index of each line's segment.
    """
    starts = normalize_vectors(starts)
    ends = normalize_vectors(ends)
    tolerance = _MAX_DEVIATION * max(lens.size)
    coarse = _sample_arcs(lens, starts, ends, _COARSE_SAMPLE_COUNT)
    is_straight = np.abs(np.diff(coarse, 2, axis=1)).max(axis=(1, 2)) < 2 * tolerance
    lines = [coarse[is_straight, :: _COARSE_SAMPLE_COUNT - 1]]
    segment_indices = np.flatnonzero(is_straight).tolist()
    curved_indices = np.flatnonzero(~is_straight & np.isfinite(starts + ends).all(axis=-1))
    if len(curved_indices):
        fine = _sample_arcs(lens, starts[curved_indices], ends[curved_indices], _FINE_SAMPLE_COUNT)
        is_continuous = np.abs(np.diff(fine, axis=1)).max(axis=-1) < _MAX_CONTINUOUS_STEP * max(lens.size)
        curves, boundaries = np.nonzero(np.diff(is_continuous, axis=1, prepend=False, append=False))
        for curve, first, last in zip(curves[::2], boundaries[::2], boundaries[1::2], strict=True):
            points = cv2.approxPolyDP(fine[curve, first : last + 1].astype(np.float32), tolerance / 2, False)[:, 0]
            lines.append(np.stack([points[:-1], points[1:]], 1))
            segment_indices += [curved_indices[curve]] * (len(points) - 1)
    return np.concatenate(lines), np.array(segment_indices, int)


def _sample_arcs(lens: Lens, starts: np.ndarray, ends: np.ndarray, sample_count: int) -> np.ndarray:
    """Return (segments, sample_count, 2) pixels along the arcs between unit rays, with NaN far outside the image."""
    weights = np.linspace(0, 1, sample_count, dtype=np.float32)[:, None]
    uv = lens.rays_to_pixels(starts[:, None] * (1 - weights) + ends[:, None] * weights)
    is_in_range = (np.abs(uv) < _MAX_COORDINATE * max(lens.size)).all(axis=-1, keepdims=True)
    return np.where(is_in_range, uv, np.nan)
