"""Drawing skeletons, person ids and text on RGB images, in place."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from kinesphere.visualization.style import COLORS, Bone, Color

OUTLINE_COLOR: Color = (16, 16, 20)
INFERRED_OPACITY = 0.4
_FONT = cv2.FONT_HERSHEY_SIMPLEX
_TEXT_FONT_SCALE = 0.45
_ID_FONT_SCALE = 0.55
_SUBPIXEL_BITS = 4


@dataclass(frozen=True, eq=False)
class Strokes:
    """Bones, or pieces of curved bones, as line segments.

    Attributes:
        lines: (segments, 2, 2), in pixels from the image's top-left corner.
        bone_indices: (segments,), the bone that each segment belongs to.
        is_visible: (segments,), False where the bone was inferred.
    """

    lines: np.ndarray
    bone_indices: np.ndarray
    is_visible: np.ndarray


def draw_strokes(image: np.ndarray, strokes: Sequence[Strokes], bones: Sequence[Bone], line_width: int) -> None:
    """Draw visible bones opaque, and inferred bones translucent."""
    if not strokes:
        return
    lines = np.concatenate([item.lines for item in strokes])
    bone_indices = np.concatenate([item.bone_indices for item in strokes])
    is_visible = np.concatenate([item.is_visible for item in strokes])
    if not is_visible.all():
        inferred_lines = lines[~is_visible]
        margin = line_width + 3
        left, top = np.maximum(inferred_lines.min((0, 1)) - margin, 0).astype(int)
        right, bottom = np.maximum(inferred_lines.max((0, 1)) + margin, 0).astype(int)
        region = image[top:bottom, left:right]
        if region.size:
            layer = region.copy()
            _draw_bones(layer, inferred_lines - (left, top), [bones[i] for i in bone_indices[~is_visible]], line_width)
            cv2.addWeighted(layer, INFERRED_OPACITY, region, 1 - INFERRED_OPACITY, 0, dst=region)
    _draw_bones(image, lines[is_visible], [bones[i] for i in bone_indices[is_visible]], line_width)


def _draw_bones(image: np.ndarray, lines: np.ndarray, line_bones: Sequence[Bone], line_width: int) -> None:
    """Draw each line in the style of its bone. Thick bones get an outline for contrast with any background."""
    indices_by_style: dict[tuple[bool, Color], list[int]] = {}
    for index, bone in enumerate(line_bones):
        indices_by_style.setdefault((bone.is_thin, bone.color), []).append(index)
    is_thick = np.array([not bone.is_thin for bone in line_bones], bool)
    draw_polylines(image, lines[is_thick], OUTLINE_COLOR, line_width + 2)
    for (is_thin, color), indices in sorted(indices_by_style.items()):
        draw_polylines(image, lines[indices], color, max(1, line_width // 2) if is_thin else line_width)


def draw_polylines(image: np.ndarray, polylines: np.ndarray, color: Color, line_width: int) -> None:
    """Draw antialiased (polylines, points, 2), given in pixels from the image's top-left corner."""
    # OpenCV takes fixed-point coordinates from the center of the first pixel.
    fixed_point = ((polylines - 0.5) * (1 << _SUBPIXEL_BITS)).astype(np.int32, order="C")
    cv2.polylines(image, list(fixed_point), False, color, line_width, cv2.LINE_AA, _SUBPIXEL_BITS)


def draw_person_id(image: np.ndarray, person_id: int, anchor: np.ndarray, scale: float) -> None:
    """Draw `person_id` on a dark label above the pixel `anchor`, clamped to the image."""
    text = str(person_id)
    (width, height), _ = cv2.getTextSize(text, _FONT, _ID_FONT_SCALE * scale, 1)
    padding = round(3 * scale)
    u = int(np.clip(anchor[0] - width / 2, padding, image.shape[1] - width - padding))
    v = int(np.clip(anchor[1] - 3 * padding, height + padding, image.shape[0] - padding))
    top_left = (u - padding, v - height - padding)
    cv2.rectangle(image, top_left, (u + width + padding, v + padding), OUTLINE_COLOR, cv2.FILLED)
    cv2.putText(image, text, (u, v), _FONT, _ID_FONT_SCALE * scale, COLORS["center"], 1, cv2.LINE_AA)


def draw_text(image: np.ndarray, text: str, origin: tuple[float, float], color: Color, scale: float) -> int:
    """Draw ASCII `text` with its bottom-left corner at `origin`, and return the column at which it ends."""
    left = round(origin[0])
    cv2.putText(image, text, (left, round(origin[1])), _FONT, _TEXT_FONT_SCALE * scale, color, 1, cv2.LINE_AA)
    return left + cv2.getTextSize(text, _FONT, _TEXT_FONT_SCALE * scale, 1)[0][0]


def draw_legend(image: np.ndarray, scale: float) -> None:
    """Draw the color legend at the top left of a dark image."""
    gray = round(255 * INFERRED_OPACITY)
    entries = {"left": COLORS["left"], "right": COLORS["right"], "inferred": (gray, gray, gray)}
    u = round(10 * scale)
    v = round(16 * scale)
    for text, color in entries.items():
        cv2.line(image, (u, v), (u + round(16 * scale), v), color, round(3 * scale), cv2.LINE_AA)
        u = draw_text(image, text, (u + 22 * scale, v + 5 * scale), COLORS["center"], scale) + round(14 * scale)
