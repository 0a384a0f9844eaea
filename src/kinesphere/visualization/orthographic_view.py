"""The overlay's 3D view: an upright orthographic projection from another direction than the camera's."""

from dataclasses import dataclass

import numpy as np

from kinesphere.geometry.interpolation import fill_gaps
from kinesphere.geometry.rotations import rotvec_to_matrix
from kinesphere.motion.camera_path import CameraPath
from kinesphere.motion.motion import Motion, Shot
from kinesphere.motion.world import compute_level_axes, compute_trunk_axes, stabilize_person
from kinesphere.visualization.drawing import draw_polylines, draw_text

GRID_SPACING_METERS = 0.5
_AZIMUTH_DEGREES = 50
_ELEVATION_DEGREES = 18
_MIN_EXTENT_METERS = 1.1
_EXTENT_PERCENTILE = 95
_PANEL_FILL_FRACTION = 0.84
_SMOOTHING_RADIUS_SECONDS = 1.0
_MAX_PIXEL_COORDINATE = 1e5
_Y_UP_TO_Y_DOWN = np.array([[1], [-1], [-1]])
_GRID_COLOR = (62, 64, 72)
_CAMERA_COLOR = (150, 150, 160)
_CAMERA_MARKER = 4 * np.array([[1, 0], [0, 1], [-1, 0], [0, -1], [1, 0]])


@dataclass(frozen=True, eq=False)
class OrthographicView:
    """A view of one shot that stays centered on its people, at a constant scale.

    Attributes:
        frame_indices: The shot's frames.
        camera_to_level: (3, 3), to a frame whose y points along gravity.
        camera_to_view: (3, 3).
        centers: (frames, 3), the center of the view in the camera frame.
        extent: The width and height in meters that must fit in the panel.
        floor: The floor's y in the level frame, or None if no feet were visible or travel is unknown.
        camera: A moving camera's path. Its scene frame then replaces the camera frame in the attributes above.
    """

    frame_indices: range
    camera_to_level: np.ndarray
    camera_to_view: np.ndarray
    centers: np.ndarray
    extent: np.ndarray
    floor: float | None
    camera: CameraPath | None = None

    def project_points(self, xyz: np.ndarray, frame_index: int, panel_size: tuple[int, int]) -> np.ndarray:
        """Return the panel pixels (..., 2) of points (..., 3) in the camera frame."""
        if self.camera:
            camera = self.camera.select(slice(frame_index, frame_index + 1))
            xyz = camera.transform_to_scene(xyz.reshape(1, -1, 3)).reshape(xyz.shape)
        return self._project_scene_points(xyz, frame_index, panel_size)

    def _project_scene_points(self, xyz: np.ndarray, frame_index: int, panel_size: tuple[int, int]) -> np.ndarray:
        pixels_per_meter = _PANEL_FILL_FRACTION * min(panel_size / self.extent)
        offsets = (xyz - self.centers[frame_index - self.frame_indices.start]) @ self.camera_to_view[:2].T
        pixels = np.clip(offsets * pixels_per_meter, -_MAX_PIXEL_COORDINATE, _MAX_PIXEL_COORDINATE)
        return pixels + np.divide(panel_size, 2)

    def draw_background(self, panel: np.ndarray, frame_index: int, scale: float) -> None:
        """Draw the floor grid, which is fixed to the ground, and the camera's position."""
        panel_size = (panel.shape[1], panel.shape[0])
        if self.floor is not None:
            grid = self._project_scene_points(self._build_grid(frame_index, self.floor), frame_index, panel_size)
            draw_polylines(panel, grid, _GRID_COLOR, 1)
        camera = self.project_points(np.zeros(3), frame_index, panel_size)
        draw_polylines(panel, camera + scale * _CAMERA_MARKER[None], _CAMERA_COLOR, 1)
        draw_text(panel, "camera", (camera[0] + 8 * scale, camera[1] + 4 * scale), _CAMERA_COLOR, 0.85 * scale)

    def _build_grid(self, frame_index: int, floor: float) -> np.ndarray:
        """Return (lines, 2, 3) in the camera frame, around the center of the view."""
        center = self.camera_to_level @ self.centers[frame_index - self.frame_indices.start]
        x, _, z = np.round(center / GRID_SPACING_METERS) * GRID_SPACING_METERS
        cell_radius = int(np.clip(0.6 * self.extent.max() / GRID_SPACING_METERS, 4, 20))
        ticks = np.arange(-cell_radius, cell_radius + 1) * GRID_SPACING_METERS
        along, across = np.meshgrid(ticks[[0, -1]], ticks)
        y = np.full_like(along, floor)
        lines = [np.stack([x + along, y, z + across], -1), np.stack([x + across, y, z + along], -1)]
        return np.concatenate(lines) @ self.camera_to_level


def create_orthographic_view(motion: Motion, shot: Shot) -> OrthographicView:
    """Return the view of `shot`. It is centered on the wearer if there is one, and otherwise on everyone."""
    frame_indices = range(shot.span.start, shot.span.stop)
    people = [stabilize_person(person.slice_frames(shot.span.start, shot.span.stop)) for person in shot.people]
    people = [person for person in people if person.present.any()]
    people = [person for person in people if person.wearer] or people
    if not people:
        centers = np.zeros((len(frame_indices), 3))
        return OrthographicView(frame_indices, np.eye(3), np.eye(3), centers, np.ones(2), None)

    reference = people[0]
    if reference.wearer:
        _, up, forward = np.nanmean(compute_trunk_axes(reference.xyz), axis=0)
        view_direction = -forward
    else:
        up = np.array(reference.up)
        camera_positions = shot.camera.select(reference.span).positions if shot.camera else 0
        view_direction = np.nanmedian(reference.xyz[:, 0] - camera_positions, axis=0)
    camera_to_level = compute_level_axes(up, view_direction) * _Y_UP_TO_Y_DOWN
    elevation = rotvec_to_matrix(np.radians([_ELEVATION_DEGREES, 0, 0]))
    azimuth = rotvec_to_matrix(np.radians([0, _AZIMUTH_DEGREES, 0]))
    camera_to_view = elevation @ azimuth @ camera_to_level

    lower, upper = np.full((2, len(frame_indices), 3), np.nan)
    for person in people:
        span = slice(person.start - frame_indices.start, person.span.stop - frame_indices.start)
        view_xyz = person.xyz @ camera_to_view.T.astype(np.float32)
        lower[span] = np.fmin(lower[span], np.fmin.reduce(view_xyz, axis=1))
        upper[span] = np.fmax(upper[span], np.fmax.reduce(view_xyz, axis=1))
    centers = _compute_moving_average((lower + upper) / 2, motion.times[shot.span])
    extents = 2 * np.fmax(upper - centers, centers - lower)[:, :2]
    extent = np.maximum(np.nanpercentile(extents, _EXTENT_PERCENTILE, axis=0), _MIN_EXTENT_METERS)
    floor = None if reference.floor is None or reference.camera_moves else -reference.floor
    return OrthographicView(
        frame_indices, camera_to_level, camera_to_view, centers @ camera_to_view, extent, floor, shot.camera
    )


def _compute_moving_average(points: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Return (frames, 3) `points` averaged over a window in time, with NaN frames filled."""
    sums = np.concatenate([np.zeros((1, 3)), fill_gaps(points, times).cumsum(axis=0)])
    starts, stops = np.searchsorted(times, [times - _SMOOTHING_RADIUS_SECONDS, times + _SMOOTHING_RADIUS_SECONDS])
    return (sums[stops] - sums[starts]) / (stops - starts)[:, None]
