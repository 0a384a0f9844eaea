"""The overlay: skeletons and faces drawn through the lens, beside a 3D view."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from kinesphere.lenses.lens import is_in_image
from kinesphere.motion.motion import Motion, Person
from kinesphere.motion.resampling import find_time_gaps
from kinesphere.video.picture import Picture
from kinesphere.visualization.drawing import (
    Strokes,
    draw_legend,
    draw_person_id,
    draw_polylines,
    draw_strokes,
    draw_text,
)
from kinesphere.visualization.orthographic_view import GRID_SPACING_METERS, OrthographicView, create_orthographic_view
from kinesphere.visualization.projected_curves import apply_mirroring, project_segments
from kinesphere.visualization.style import (
    COLORS,
    FACE_COLOR,
    FACE_EDGES,
    FACE_REPLACED_JOINTS,
    get_drawn_bones,
)

DEFAULT_MAX_SIZE = 1280
_CAMERA_PANEL_COLOR = (18, 19, 23)
_VIEW_PANEL_COLOR = (30, 31, 36)
_GAP_NOTICE_COLOR = (255, 214, 40)
_LINE_WIDTH = 2.4
_MIN_FACE_DOT_SPACING = 4  # pixels
_LABEL_JOINTS = ("head_top", "head", "neck")
_LIVE_CENTER_WEIGHT = 0.3
_LIVE_EXTENT_DECAY = 0.995


class Overlay:
    """Renders the frames of one motion.

    Attributes:
        size: The width and height of the output, whose longer side is at most `max_size`.
    """

    def __init__(self, motion: Motion, max_size: int = DEFAULT_MAX_SIZE) -> None:
        self._motion = motion
        self._bones = get_drawn_bones(motion.joints, motion.skeleton)
        self._bone_joints = np.array([(bone.start, bone.end) for bone in self._bones])
        self._is_face_bone = np.array([motion.joints[bone.end] in FACE_REPLACED_JOINTS for bone in self._bones])
        self._label_joints = [motion.joints.index(name) for name in _LABEL_JOINTS if name in motion.joints]
        self._gap_indices = set(np.flatnonzero(find_time_gaps(motion.times)).tolist())
        self._scale = max_size / DEFAULT_MAX_SIZE
        self._view: OrthographicView | None = None
        self._camera_panel_size, self._view_panel_size = _compute_panel_sizes(motion.lens.size, max_size)
        self._empty_camera_panel = np.full((*self._camera_panel_size[::-1], 3), _CAMERA_PANEL_COLOR, np.uint8)
        self._empty_view_panel = np.full((*self._view_panel_size[::-1], 3), _VIEW_PANEL_COLOR, np.uint8)
        self.size = (self._camera_panel_size[0] + self._view_panel_size[0], self._view_panel_size[1])

    def update_motion(self, motion: Motion) -> None:
        """Switch to the next one-frame `motion` of a live source. The 3D view is smoothed while the ids are equal."""
        view = create_orthographic_view(motion, motion.shots[0])
        if self._view and [person.id for person in motion.people] == [person.id for person in self._motion.people]:
            centers = self._view.centers + _LIVE_CENTER_WEIGHT * (view.centers - self._view.centers)
            extent = np.maximum(_LIVE_EXTENT_DECAY * self._view.extent, view.extent)
            view = replace(self._view, centers=centers, extent=extent, floor=view.floor)
        self._motion = motion
        self._view = view

    def draw_frame(self, image: Picture | None, frame_index: int, people: Sequence[Person]) -> np.ndarray:
        """Return one frame as (height, width, 3) uint8 RGB.

        Args:
            image: The source frame, or None for a plain background.
            frame_index: The position in `Motion.frames`.
            people: Those whose span contains `frame_index`.
        """
        people = [person for person in people if np.isfinite(person.xyz[frame_index - person.start]).any()]
        output = np.zeros((self.size[1], self.size[0], 3), np.uint8)
        width, height = self._camera_panel_size
        output[:height, :width] = self._draw_camera_panel(image, frame_index, people)
        output[:, width:] = self._draw_view_panel(frame_index, people)
        return output

    def _draw_camera_panel(self, image: Picture | None, frame_index: int, people: Sequence[Person]) -> np.ndarray:
        panel = self._empty_camera_panel.copy() if image is None else image.resized(*self._camera_panel_size)
        lens = self._motion.get_lens(frame_index)
        zoom = np.divide(self._camera_panel_size, lens.size)
        strokes = []
        labels = []
        for person in people:
            index = frame_index - person.start
            xyz = apply_mirroring(self._motion, person.xyz[index])
            lines, bone_indices = project_segments(lens, *xyz[self._bone_joints.T])
            strokes.append(self._create_strokes(person, index, lines * zoom, bone_indices))
            labels.append((person.id, person.uv[index] * zoom, is_in_image(lens, person.uv[index])))
            if (face := _get_face(person, index)) is not None:
                face = apply_mirroring(self._motion, face)
                face_lines, _ = project_segments(lens, *face[FACE_EDGES.T])
                _draw_face(panel, face_lines * zoom, lens.rays_to_pixels(face) * zoom)
        self._draw_skeletons(panel, strokes, labels)
        return panel

    def _draw_view_panel(self, frame_index: int, people: Sequence[Person]) -> np.ndarray:
        if self._view is None or frame_index not in self._view.frame_indices:
            self._view = create_orthographic_view(self._motion, self._motion.get_shot(frame_index))
        panel = self._empty_view_panel.copy()
        self._view.draw_background(panel, frame_index, self._scale)
        strokes = []
        labels = []
        for person in people:
            index = frame_index - person.start
            uv = self._view.project_points(person.xyz[index], frame_index, self._view_panel_size)
            lines = uv[self._bone_joints]
            bone_indices = np.flatnonzero(np.isfinite(lines).all(axis=(1, 2)))
            strokes.append(self._create_strokes(person, index, lines[bone_indices], bone_indices))
            labels.append((person.id, uv, ((uv > 0) & (uv < self._view_panel_size)).all(axis=-1)))
            if (face := _get_face(person, index)) is not None:
                face_uv = self._view.project_points(face, frame_index, self._view_panel_size)
                _draw_face(panel, face_uv[FACE_EDGES], face_uv)
        self._draw_skeletons(panel, strokes, labels)
        draw_legend(panel, self._scale)
        self._draw_caption(panel, frame_index, has_grid=self._view.floor is not None)
        return panel

    def _create_strokes(self, person: Person, index: int, lines: np.ndarray, bone_indices: np.ndarray) -> Strokes:
        """Return the strokes of one person. A bone has the visibility of its distal joint."""
        if _get_face(person, index) is not None:
            is_drawn = ~self._is_face_bone[bone_indices]
            lines = lines[is_drawn]
            bone_indices = bone_indices[is_drawn]
        return Strokes(lines, bone_indices, person.seen[index, self._bone_joints[bone_indices, 1]])

    def _draw_skeletons(
        self, panel: np.ndarray, strokes: Sequence[Strokes], labels: Sequence[tuple[int, np.ndarray, np.ndarray]]
    ) -> None:
        """Draw `strokes`, and each (person id, joint pixels, joint is in the panel) of `labels`."""
        draw_strokes(panel, strokes, self._bones, round(_LINE_WIDTH * self._scale))
        for person_id, uv, is_in_panel in labels:
            anchors = [joint for joint in (*self._label_joints, *range(len(uv))) if is_in_panel[joint]]
            if anchors:
                draw_person_id(panel, person_id, uv[anchors[0]], self._scale)

    def _draw_caption(self, panel: np.ndarray, frame_index: int, has_grid: bool) -> None:
        times = self._motion.times
        caption = f"frame {self._motion.frames[frame_index]}   {times[frame_index]:.2f} s"
        if has_grid:
            caption += f"   grid {GRID_SPACING_METERS} m"
        margin = 10 * self._scale
        draw_text(panel, caption, (margin, len(panel) - margin), COLORS["center"], self._scale)
        if frame_index in self._gap_indices:
            # A player shows this frame for the whole gap, which must not look like a person who stands still.
            notice = f"gap: no frames until {times[frame_index + 1]:.2f} s"
            draw_text(panel, notice, (margin, len(panel) - 3 * margin), _GAP_NOTICE_COLOR, self._scale)


def _get_face(person: Person, index: int) -> np.ndarray | None:
    """Return the face (468, 3) at `index` of the person's span, or None if it is missing."""
    return person.face[index] if person.face is not None and np.isfinite(person.face[index]).all() else None


def _draw_face(panel: np.ndarray, contour_lines: np.ndarray, landmarks: np.ndarray) -> None:
    """Draw the contours, and a dot for each of the (468, 2) `landmarks` if the face is large enough to resolve them."""
    draw_polylines(panel, contour_lines, FACE_COLOR, 1)
    if np.ptp(landmarks, axis=0).min() > _MIN_FACE_DOT_SPACING * len(landmarks) ** 0.5:
        is_in_panel = ((landmarks >= 0) & (landmarks < panel.shape[1::-1])).all(axis=-1)
        columns, rows = landmarks[is_in_panel].astype(int).T
        panel[rows, columns] = FACE_COLOR


def _compute_panel_sizes(image_size: tuple[int, int], max_size: int) -> tuple[tuple[int, int], tuple[int, int]]:
    """Return the even width and height of the camera panel, and of the 3D panel to its right."""
    width, height = image_size
    view_aspect_ratio = 0.6 if height > width else 0.75
    zoom = min(0.7 * max_size / max(width, height), max_size / (width + view_aspect_ratio * height))
    camera_width = _round_down_to_even(width * zoom)
    camera_height = _round_down_to_even(height * zoom)
    view_height = max(camera_height, _round_down_to_even(0.3 * max_size))
    view_width = min(_round_down_to_even(view_aspect_ratio * view_height + 48), max_size - camera_width)
    return (camera_width, camera_height), (view_width, view_height)


def _round_down_to_even(length: float) -> int:
    return max(2, 2 * int(length / 2))
