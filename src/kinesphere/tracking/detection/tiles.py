"""Overlapping virtual cameras that cover a lens's field of view at several scales."""

from dataclasses import dataclass

import numpy as np

from kinesphere.geometry.rotations import build_look_at_rotation
from kinesphere.lenses.coverage import compute_pixels_per_radian, is_in_view
from kinesphere.lenses.lens import Lens
from kinesphere.lenses.virtual_camera import VirtualCamera

GRID_SIZE = 32
"""Cells along each side of the grid over the image, which is also the size of a thumbnail."""
_DOWN = np.array([0.0, 1.0, 0.0])
_LEVEL_SCALE = 1.9
_COARSE_LEVEL_COUNT = 2  # only these have rotated tiles, and cover the poles
_MIN_RESOLUTION_FRACTION = 0.45  # source pixels across a tile, relative to the detector's input size
_MAX_PLANAR_ANGLE = np.radians(62)  # from the axis; a narrower field is tiled on a plane
_PLANAR_STEP = 0.75  # of a tile's width
_PLANAR_STEP_TOLERANCE = 0.1  # steps
_MAX_TILE_HALF_ANGLE = np.radians(55)
_SPHERICAL_STEP = 1.45  # of a tile's half angle
_POLE_OVERSHOOT = 0.4  # steps
_MAX_LATITUDE = 1.55  # radians
_COVERAGE_PROBES = 0.6 * np.array([[0, 0], [1, 0], [-1, 0], [0, 1], [0, -1]])


@dataclass(frozen=True, eq=False)
class Tile:
    """An ROI to search. `level` 0 is the widest, and each further level is about half as wide."""

    roi: VirtualCamera
    level: int
    is_upright: bool


def build_tiles(lens: Lens, level_count: int, input_size: int) -> list[Tile]:
    """Return the upright tiles for a detector of `input_size`, then the coarse ones rotated by each quarter turn."""
    rays = compute_grid_rays(lens)
    rays = rays[np.isfinite(rays[:, 0])]
    is_narrow = rays[:, 2].min() > np.cos(_MAX_PLANAR_ANGLE)
    upright_tiles = []
    for level in range(level_count):
        for roi in _tile_plane(rays, level) if is_narrow else _tile_sphere(lens, level):
            source_pixels = 2 * roi.half_extent * compute_pixels_per_radian(lens, roi.axes[:, 2])
            if level == 0 or source_pixels > _MIN_RESOLUTION_FRACTION * input_size:
                upright_tiles.append(Tile(roi, level, is_upright=True))
    rotated_tiles = []
    for tile in upright_tiles:
        if tile.level < _COARSE_LEVEL_COUNT:
            right, down, forward = tile.roi.axes.T
            for rotated_down in (right, -right, -down):
                roi = VirtualCamera(build_look_at_rotation(forward, rotated_down), tile.roi.half_extent)
                rotated_tiles.append(Tile(roi, tile.level, is_upright=False))
    return upright_tiles + rotated_tiles


def compute_grid_rays(lens: Lens) -> np.ndarray:
    """Return (GRID_SIZE², 3): the ray through each cell's center in row-major order, NaN outside the lens."""
    steps = (np.arange(GRID_SIZE) + 0.5) / GRID_SIZE
    return lens.pixels_to_rays(np.stack(np.meshgrid(steps, steps), -1) * lens.size).reshape(-1, 3)


def _tile_plane(rays: np.ndarray, level: int) -> list[VirtualCamera]:
    points = rays[:, :2] / rays[:, 2:]
    center = (points.max(0) + points.min(0)) / 2
    half_size = np.ptp(points, axis=0) / 2 * GRID_SIZE / (GRID_SIZE - 1)
    half_extent = half_size.max() / _LEVEL_SCALE**level

    def compute_offsets(max_offset: float) -> np.ndarray:
        step_count = int(np.ceil(max_offset / half_extent / _PLANAR_STEP - _PLANAR_STEP_TOLERANCE))
        return np.linspace(-max_offset, max_offset, step_count + 1) if step_count else np.zeros(1)

    x_offsets, y_offsets = map(compute_offsets, np.maximum(half_size - half_extent, 0))
    targets = [np.array([center[0] + x, center[1] + y, 1]) for y in y_offsets for x in x_offsets]
    return [
        VirtualCamera(build_look_at_rotation(target, _DOWN), half_extent / np.linalg.norm(target)) for target in targets
    ]


def _tile_sphere(lens: Lens, level: int) -> list[VirtualCamera]:
    half_angle = _MAX_TILE_HALF_ANGLE / _LEVEL_SCALE**level
    step = _SPHERICAL_STEP * half_angle
    # Fine levels find distant people, who are near the horizon.
    row_count = int((np.pi / 2 + _POLE_OVERSHOOT * step) / step) if level < _COARSE_LEVEL_COUNT else 1
    rois = []
    for latitude in (np.arange(-row_count, row_count + 1) * step).clip(-_MAX_LATITUDE, _MAX_LATITUDE):
        radius = np.cos(latitude)
        column_count = int(np.ceil(2 * np.pi * radius / step))
        for longitude in np.arange(column_count) * 2 * np.pi / column_count:
            direction = np.array([radius * np.sin(longitude), np.sin(latitude), radius * np.cos(longitude)])
            roi = VirtualCamera(build_look_at_rotation(direction, _DOWN), np.tan(half_angle))
            if is_in_view(lens, roi.to_plane(_COVERAGE_PROBES)).any():
                rois.append(roi)
    return rois
