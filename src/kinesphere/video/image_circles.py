"""Detection of fisheye image circles, and matching of the overlap of two."""

import math

import cv2
import numpy as np

from kinesphere.lenses.fisheye import Circle
from kinesphere.video.picture import Picture

MAX_BLACK_LEVEL = 24  # of 255, for the unlit surround of an image circle
_SEARCH_SIZE = 256  # pixels across the shorter side; the lengths below are in these pixels
_MAX_SEARCH_ASPECT = 4
_RADIAL_LINE_COUNT = 180
_MIN_INLIER_COUNT = _RADIAL_LINE_COUNT // 6
_RANSAC_TRIAL_COUNT = 200
_BOUNDARY_TOLERANCE = 2.0
_MIN_RADIUS = 0.4 * _SEARCH_SIZE
_MAX_CENTER_OFFSET_FRACTION = 0.1
_MAX_LIT_SURROUND_FRACTION = 0.4
_MIN_EDGE_CONTRAST = 16  # of 255, across 3 pixels
_MAX_SURROUND_EDGE_FRACTION = 0.05
_BLACK_LEVEL_PERCENTILE = 2
_MAX_FLARE_RATIO = 0.7  # median brightness outside the circle over that inside

_OVERLAP_RADIUS = 256
_OVERLAP_AZIMUTH_COUNT = 720
_MIN_OVERLAP_CORRELATION = 0.55
_SHADING_HARMONIC_COUNT = 4


def detect_circles(image: Picture, circle_count: int) -> list[Circle] | None:
    """Return the image circle in each of `circle_count` equal side-by-side parts, or None unless each has one.

    A circle that nearly fits its part is snapped to it, since a dim boundary cannot be located more precisely.
    """
    width = image.size[0] / circle_count
    height = image.size[1]
    scale = _SEARCH_SIZE / min(width, height)
    column_count, row_count = round(width * scale), round(height * scale)
    if max(column_count, row_count) > _MAX_SEARCH_ASPECT * _SEARCH_SIZE:
        return None
    red, green, blue = cv2.split(image.resized(column_count * circle_count, row_count))
    circles = []
    for part_index, part in enumerate(np.hsplit(np.maximum(np.maximum(red, green), blue), circle_count)):
        brightness = np.ascontiguousarray(part)
        circle = (
            _detect_circle_on_black(brightness)
            or _detect_circle_with_flare(brightness)
            or _detect_circle_on_black(_subtract_veiling_glare(brightness))
        )
        if circle is None:
            return None
        u, v, radius = circle[0] * width / column_count, circle[1] * height / row_count, circle[2] / scale
        inscribed_circle = (width / 2, height / 2, min(width, height) / 2)
        if np.allclose((u, v, radius), inscribed_circle, rtol=0, atol=_BOUNDARY_TOLERANCE / scale):
            u, v, radius = inscribed_circle
        if circle_count > 1:  # reflections from the lens barrel extend beyond the image circle
            radius = min(radius, width / 2)
        circles.append((u + part_index * width, v, radius))
    return circles


def count_lit_corners(image: Picture) -> int:
    corners = image.thumbnail()[[0, 0, -1, -1], [0, -1, 0, -1]]
    return int((corners.max(axis=-1) > MAX_BLACK_LEVEL).sum())


def _detect_circle_on_black(brightness: np.ndarray) -> Circle | None:
    """Fit the outermost lit pixels. Dark scenery and local flare are outliers."""
    is_lit = cv2.medianBlur(brightness, 5) > MAX_BLACK_LEVEL  # the median removes captions and hot pixels
    if _get_corners(is_lit).sum() > 2 or (fit := _fit_outer_boundary(is_lit, 1 / 2)) is None:
        return None
    circle, inliers = fit
    # A spotlight or a vignette fades out, whereas an image circle has a sharp edge.
    inner_level, outer_level = _measure_edge_levels(brightness, circle, inliers)
    lit_fraction = is_lit[_mask_surround(brightness, circle)].mean()
    return circle if inner_level > 2 * outer_level and lit_fraction < _MAX_LIT_SURROUND_FRACTION else None


def _detect_circle_with_flare(brightness: np.ndarray) -> Circle | None:
    """Fit the outermost edges. Flare lights the surround, but is smooth and dimmer than the image."""
    smoothed = cv2.medianBlur(brightness, 5)
    if np.median(_get_corners(smoothed)) > _MAX_FLARE_RATIO * np.median(smoothed[::8, ::8]) + MAX_BLACK_LEVEL:
        return None
    # The brighter side of each edge, which is the inside of an image circle.
    is_edge = smoothed - cv2.erode(smoothed, np.ones((5, 5), np.uint8)) > _MIN_EDGE_CONTRAST
    if (fit := _fit_outer_boundary(is_edge, 1 / 3)) is None:
        return None
    circle, inliers = fit
    inner_level, outer_level = _measure_edge_levels(brightness, circle, inliers)
    is_surround = _mask_surround(brightness, circle)
    is_smooth = is_edge[is_surround].mean() < _MAX_SURROUND_EDGE_FRACTION
    is_dim = np.median(smoothed[is_surround]) < _MAX_FLARE_RATIO * np.median(smoothed[~is_surround])
    return circle if is_smooth and is_dim and inner_level > outer_level + 2 * _MIN_EDGE_CONTRAST else None


def _subtract_veiling_glare(brightness: np.ndarray) -> np.ndarray:
    """Subtract the image's black level, which glare or a log color profile raises."""
    black_level = np.percentile(brightness[::4, ::4], _BLACK_LEVEL_PERCENTILE).astype(np.uint8)
    return np.maximum(brightness, black_level) - black_level


def _fit_outer_boundary(mask: np.ndarray, min_inlier_fraction: float) -> tuple[Circle, np.ndarray] | None:
    """Fit a large central circle to the outermost true pixels along radial lines. Returns it with its inliers."""
    row_count, column_count = mask.shape
    image_center = np.array([column_count, row_count]) / 2
    angles = np.linspace(0, math.tau, _RADIAL_LINE_COUNT, endpoint=False)
    directions = np.stack([np.cos(angles), np.sin(angles)], -1)
    samples = image_center + directions[:, None] * np.arange(math.hypot(row_count, column_count) / 2 + 4)[:, None]
    u, v = samples[..., 0], samples[..., 1]
    is_in_bounds = (u >= 0) & (u < column_count) & (v >= 0) & (v < row_count)
    is_set = mask[(v * is_in_bounds).astype(int), (u * is_in_bounds).astype(int)] & is_in_bounds
    last_indices = is_set.shape[1] - 1 - is_set[:, ::-1].argmax(1)
    ends_before_border = is_set.any(1) & (last_indices < is_in_bounds.sum(1) - 2)
    points = (samples[np.arange(_RADIAL_LINE_COUNT), last_indices] + directions / 2)[ends_before_border]
    if len(points) < _MIN_INLIER_COUNT:
        return None

    candidates = _fit_circles(points[np.random.default_rng(0).integers(len(points), size=(_RANSAC_TRIAL_COUNT, 3))])
    distances = np.hypot(points[:, 0] - candidates[:, :1], points[:, 1] - candidates[:, 1:2])
    is_inlier = np.abs(distances - candidates[:, 2:]) < _BOUNDARY_TOLERANCE
    inliers = points[is_inlier[is_inlier.sum(1).argmax()]]
    if len(inliers) < max(_MIN_INLIER_COUNT, min_inlier_fraction * len(points)):
        return None
    center_u, center_v, radius = _fit_circles(inliers[None])[0].tolist()
    circle = center_u, center_v, radius
    quadrants = {(x > center_u, y > center_v) for x, y in inliers.tolist()}
    is_centered = (np.abs(circle[:2] - image_center) < _MAX_CENTER_OFFSET_FRACTION * 2 * image_center).all()
    is_valid = is_centered and radius > _MIN_RADIUS and len(quadrants) >= 3 and _mask_surround(mask, circle).any()
    return (circle, inliers) if is_valid else None


def _fit_circles(points: np.ndarray) -> np.ndarray:
    """Return the least-squares circles (n, 3) through sets of points (n, points, 2)."""
    design = np.concatenate([2 * points, np.ones_like(points[..., :1])], -1)
    solution = (np.linalg.pinv(design) @ (points**2).sum(-1, keepdims=True))[..., 0]
    squared_radius = solution[:, 2] + (solution[:, :2] ** 2).sum(-1)
    return np.c_[solution[:, :2], np.sqrt(np.maximum(squared_radius, 0))]


def _get_corners(plane: np.ndarray) -> np.ndarray:
    return plane[[1, 1, -2, -2], [1, -2, 1, -2]]


def _mask_surround(plane: np.ndarray, circle: Circle) -> np.ndarray:
    u, v, radius = circle
    distances = np.hypot(np.arange(plane.shape[1]) + 0.5 - u, np.arange(plane.shape[0])[:, None] + 0.5 - v)
    return distances > radius + 2 * _BOUNDARY_TOLERANCE


def _measure_edge_levels(brightness: np.ndarray, circle: Circle, points: np.ndarray) -> np.ndarray:
    """Return the median brightness just inside and just outside the circle at `points`."""
    offsets = (points - circle[:2]) * (1.5 * _BOUNDARY_TOLERANCE / circle[2])
    probes = np.stack([points - offsets, points + offsets]).astype(int).clip(0, np.array(brightness.shape[::-1]) - 1)
    return np.median(brightness[probes[..., 1], probes[..., 0]], axis=1)


def match_overlap(image: Picture, circles: tuple[Circle, Circle], fovs: list[float]) -> tuple[float, float] | None:
    """Return the best of `fovs` for two back-to-back lenses, and the sum of their clockwise rolls in degrees.

    Both lenses cover the ring perpendicular to their axis, in opposite directions. Rolling the camera rotates
    the two circles oppositely, so the ring determines only the sum. Returns None if the rings do not match.
    """
    scale = min(1.0, _OVERLAP_RADIUS / circles[0][2])
    rgb = image.resized(round(image.size[0] * scale), round(image.size[1] * scale))
    gray = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY).astype(np.float32)
    azimuths = np.linspace(0, math.tau, _OVERLAP_AZIMUTH_COUNT, endpoint=False)

    def compute_ring_spectrum(circle: Circle, fov: float, direction: int) -> np.ndarray:
        u, v, radius = (length * scale for length in circle)
        radii = radius * (90 + direction * np.linspace(-2, 2, 5)[:, None]) / (fov / 2)
        x = u - 0.5 + direction * radii * np.cos(azimuths)
        y = v - 0.5 + radii * np.sin(azimuths)
        ring = cv2.remap(gray, x.astype(np.float32), y.astype(np.float32), cv2.INTER_LINEAR)
        spectrum = np.fft.rfft(np.sqrt(ring))
        spectrum[:, :_SHADING_HARMONIC_COUNT] = 0  # shading and exposure differ between the lenses
        return spectrum / (np.linalg.norm(spectrum) + 1e-3)

    matches = []
    for fov in fovs:
        product = compute_ring_spectrum(circles[0], fov, 1) * compute_ring_spectrum(circles[1], fov, -1).conj()
        correlation = np.fft.irfft(product.sum(0)) * _OVERLAP_AZIMUTH_COUNT / 2
        matches.append((float(correlation.max()), fov, float(correlation.argmax()) * 360 / _OVERLAP_AZIMUTH_COUNT))
    score, fov, roll_degrees = max(matches)
    return (fov, (roll_degrees + 179) % 360 - 179) if score > _MIN_OVERLAP_CORRELATION else None
