"""Finds the border of a poster or a screen around a person."""

from dataclasses import dataclass
from itertools import product

import cv2
import numpy as np

from kinesphere.geometry.vectors import compute_lengths, normalize_vectors
from kinesphere.lenses.lens import Lens, is_in_image
from kinesphere.lenses.virtual_camera import VirtualCamera
from kinesphere.perception.processing import sample_padded_roi
from kinesphere.video.picture import Picture

_CROP_SIZE = 256
_CROP_SCALES = (1.3, 4.0)  # relative to the person's ROI: for a portrait, and for a wide scene
_CANNY_THRESHOLDS = (30, 60)
_MAX_TILT = np.radians(30)  # of a side, from the person's axes
_ANGLE_STEP = np.radians(1)
_MIN_LINE_PIXELS = 28  # crop pixels
_MIN_LINE_SEPARATION = 3
_LINES_PER_SIDE = 5
_MIN_EDGE_FRACTION = 0.9  # of each side's length
_MIN_SIDE_PIXELS = 32  # in the source image
_MAX_IMAGE_FRACTION = 0.6  # a larger rectangle is the letterbox of the whole video
_SIDE_POSITIONS = np.linspace(0.05, 0.95, 40)
_EXTENSION_POSITIONS = np.array([np.linspace(-0.25, -0.07, 8), np.linspace(1.07, 1.25, 8)])
_MAX_CONTINUED_FRACTION = 0.7
_MAX_CONTINUED_COUNT = 1  # of the 8 ends. The bars of a rack and the lines of a room run past their crossings.
_BEZEL_OFFSETS = np.arange(-3, 3.5, 0.5)  # crop pixels, outward
_BEZEL_PERCENTILE = 80
_MAX_BEZEL_LEVEL = 70  # of the brightest channel
_MAX_BEZEL_WIDTH = 0.15  # of the shortest side
_MIN_BEZEL_CONTRAST = 25  # to the surroundings
_MAX_ALIGNED_SLOPE = np.tan(np.radians(2))


@dataclass(frozen=True)
class PictureFrame:
    """A closed quadrilateral of straight edges. A person in front of a door or a whiteboard interrupts its edges.

    Attributes:
        is_screen: Whether it has a thin dark bezel and is seen in perspective. A rectangle that is aligned with the
            image may be an inset, such as an interpreter's or a video call's.
    """

    is_screen: bool


def find_picture_frame(image: Picture, lens: Lens, roi: VirtualCamera, rays: np.ndarray) -> PictureFrame | None:
    """Return the frame that encloses the (points, 3) `rays` of the person in `roi`, if there is one."""
    for scale in _CROP_SCALES:
        view = VirtualCamera(roi.axes, scale * roi.half_extent, roi.center)
        rgb = cv2.resize(
            sample_padded_roi(image, lens, view, 2 * _CROP_SIZE), (_CROP_SIZE, _CROP_SIZE), interpolation=cv2.INTER_AREA
        )
        corners = _find_quadrilateral(rgb, (view.from_rays(rays) + 1) * (_CROP_SIZE / 2))
        if corners is None:
            continue
        uv = lens.rays_to_pixels(view.to_plane((corners + 0.5) * (2 / _CROP_SIZE) - 1))
        sides = np.roll(uv, -1, 0) - uv
        if not is_in_image(lens, uv).all() or compute_lengths(sides).min() < _MIN_SIDE_PIXELS:
            continue
        if cv2.contourArea(uv.astype(np.float32)) < _MAX_IMAGE_FRACTION * np.prod(lens.size):
            is_aligned = (abs(sides).min(1) < _MAX_ALIGNED_SLOPE * abs(sides).max(1)).all()
            return PictureFrame(is_screen=not is_aligned and _has_bezel(rgb.max(2), corners))
    return None


def _find_quadrilateral(rgb: np.ndarray, points: np.ndarray) -> np.ndarray | None:
    """Return the (4, 2) corners of the largest quadrilateral around `points` whose sides are edges from end to end."""
    is_edge = cv2.Canny(rgb, *_CANNY_THRESHOLDS) > 0
    x_gradient, y_gradient = (abs(cv2.Sobel(rgb, cv2.CV_32F, dx, 1 - dx)).sum(2) for dx in (1, 0))
    vertical_edges = (is_edge & (x_gradient > y_gradient)).astype(np.uint8)
    horizontal_edges = (is_edge & (x_gradient <= y_gradient)).astype(np.uint8)
    left, right = _find_flanking_lines(vertical_edges, points, 0)
    top, bottom = _find_flanking_lines(horizontal_edges, points, np.pi / 2)
    lines = np.array(list(product(left, top, right, bottom)))
    if not len(lines):
        return None
    intersections = np.cross(np.roll(lines, 1, 1), lines)
    corners = intersections[..., :2] / intersections[..., 2:]  # side k runs from corner k to corner k + 1
    positions = _compute_side_points(corners, _SIDE_POSITIONS)
    extensions = _compute_side_points(corners, _EXTENSION_POSITIONS.ravel())
    continued_counts = np.zeros(len(corners), int)
    is_supported = np.ones(len(corners), bool)
    for sides, edges in ((slice(0, None, 2), vertical_edges), (slice(1, None, 2), horizontal_edges)):
        is_near_edge = cv2.dilate(edges, np.ones((3, 3), np.uint8))
        is_supported &= _sample_pixels(is_near_edge, positions[:, sides]).mean(-1).min(-1) >= _MIN_EDGE_FRACTION
        ends = _sample_pixels(is_near_edge, extensions[:, sides]).reshape(len(corners), 4, -1)
        continued_counts += (ends.mean(-1) > _MAX_CONTINUED_FRACTION).sum(-1)
    is_supported &= continued_counts <= _MAX_CONTINUED_COUNT
    return max(corners[is_supported], key=lambda corners: cv2.contourArea(corners.astype(np.float32)), default=None)


def _find_flanking_lines(edges: np.ndarray, points: np.ndarray, angle: float) -> tuple[list, list]:
    """Return the longest lines (a, b, c) with a normal near `angle`, before and after all of `points`."""
    found = cv2.HoughLines(
        edges, 1, _ANGLE_STEP, _MIN_LINE_PIXELS, min_theta=angle - _MAX_TILT, max_theta=angle + _MAX_TILT
    )
    before: list[np.ndarray] = []
    after: list[np.ndarray] = []
    if found is None:
        return before, after
    distances, angles = found.reshape(-1, 2).T
    lines = np.column_stack([np.cos(angles), np.sin(angles), -distances])
    offsets = lines[:, :2] @ points.T + lines[:, 2:]
    for selected, is_candidate in ((before, offsets.min(1) > 0), (after, offsets.max(1) < 0)):
        while is_candidate.any() and len(selected) < _LINES_PER_SIDE:
            index = is_candidate.argmax()
            selected.append(lines[index])
            is_candidate &= abs(offsets[:, 0] - offsets[index, 0]) > _MIN_LINE_SEPARATION
    return before, after


def _has_bezel(brightness: np.ndarray, corners: np.ndarray) -> bool:
    """Return whether a dark line runs along every side, with something brighter outside most of them."""
    sides = np.roll(corners, -1, 0) - corners
    normals = normalize_vectors(sides[:, ::-1] * (1, -1))
    normals *= np.sign(np.vecdot(normals, corners - corners.mean(0)))[:, None]
    offsets = np.append(_BEZEL_OFFSETS, _MAX_BEZEL_WIDTH * compute_lengths(sides).min())
    points = _compute_side_points(corners, _SIDE_POSITIONS)
    levels = _sample_pixels(brightness, points + offsets[:, None, None, None] * normals[:, None])
    bezel_levels = np.percentile(levels[:-1], _BEZEL_PERCENTILE, axis=-1).min(0)
    contrast = np.median(np.median(levels[-1], -1) - bezel_levels)
    return bool(bezel_levels.max() < _MAX_BEZEL_LEVEL and contrast > _MIN_BEZEL_CONTRAST)


def _compute_side_points(corners: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Return (..., 4, positions, 2) along the sides of (..., 4, 2) `corners`."""
    sides = np.roll(corners, -1, -2) - corners
    return corners[..., None, :] + positions[:, None] * sides[..., None, :]


def _sample_pixels(values: np.ndarray, points: np.ndarray) -> np.ndarray:
    columns, rows = np.moveaxis(points.clip(0, len(values) - 1).round().astype(int), -1, 0)
    return values[rows, columns]
