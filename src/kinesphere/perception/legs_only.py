"""Support for images that show a person from the waist down, as in gait video.

The body model was trained on people whose head is visible. Without one, it squeezes a whole body into the legs. So
a schematic upper body is drawn into the part of its input that lies outside the image, and only the legs decide
whether someone is there, and where to look next. ROI coordinates are those of `compute_person_roi`.
"""

import cv2
import numpy as np

from kinesphere.geometry.vectors import compute_lengths, normalize_vectors
from kinesphere.lenses.coverage import is_in_view
from kinesphere.lenses.lens import Lens, is_in_image
from kinesphere.lenses.virtual_camera import VirtualCamera
from kinesphere.motion.skeleton import get_bilateral_names
from kinesphere.perception.keypoint_groups import ANKLES, HIPS, KNEES, get_keypoint_indices

_LOWER_LEGS = get_keypoint_indices(*get_bilateral_names("knee", "ankle", "heel", "toe"))
_SHOULDERS_AND_HEAD = np.array([[-0.15, -0.45], [0.15, -0.45], [0, -0.62]])
_SHANKS = np.array([0, 0.6])
_RADIUS_PER_LEG_LENGTH = 1.08  # the radius is from the hips to the alignment point above the head
_MIN_THIGH_PER_SHANK = 1.1
_PRESENCE_MIN_PEAK = 0.4
_PRESENCE_PEAK_RANGE = 0.3

# The schematic has no face, since a face would decide which leg is the left one. Pixels are of a 256 × 256 input.
_CANVAS_SIZE = 256
_TRUNK_OUTLINE = np.array([[114, 140], [142, 140], [145, 70], [111, 70]])
_UPPER_ARMS = np.array([[[112, 73], [107, 100]], [[144, 73], [149, 100]]])
_NECK = np.array([[[128, 70], [128, 55]]])
_LIMB_WIDTH = 9
_HEAD_CENTER = (128, 47)
_HEAD_RADII = (10, 13)
_NECK_COLOR = (170, 130, 105)
_HEAD_COLOR = (140, 105, 85)
_WAIST_COLUMNS = slice(122, 135)
_WAIST_ROW_COUNT = 3
_GRAY_FRACTION = 0.4  # mixed into the color of the clothes, so that dark ones show against black
_GRAY = 125


def is_upper_body_cropped(lens: Lens, roi: VirtualCamera) -> bool:
    """Return whether the person whom `roi` frames has their shanks in the image, and their shoulders outside."""
    *upper_body, shanks = is_in_view(lens, roi.to_plane(np.vstack([_SHOULDERS_AND_HEAD, _SHANKS])))
    return bool(shanks and not any(upper_body))


def draw_upper_body(rgb: np.ndarray, lens: Lens, roi: VirtualCamera) -> np.ndarray:
    """Return `rgb`, the (256, 256, 3) image of `roi`, with the trunk continued outside the frame."""
    is_inside = is_in_image(lens, roi.compute_pixel_map(lens, _CANVAS_SIZE))
    waist_row = is_inside[:, _WAIST_COLUMNS].all(1).argmax()
    waist_color = np.median(rgb[waist_row : waist_row + _WAIST_ROW_COUNT, _WAIST_COLUMNS], (0, 1))
    color = (waist_color + _GRAY_FRACTION * (_GRAY - waist_color)).tolist()
    canvas = rgb.copy()
    cv2.fillConvexPoly(canvas, _TRUNK_OUTLINE, color, cv2.LINE_AA)
    cv2.polylines(canvas, list(_UPPER_ARMS), False, color, _LIMB_WIDTH, cv2.LINE_AA)
    cv2.polylines(canvas, list(_NECK), False, _NECK_COLOR, _LIMB_WIDTH, cv2.LINE_AA)
    cv2.ellipse(canvas, _HEAD_CENTER, _HEAD_RADII, 0, 0, 360, _HEAD_COLOR, cv2.FILLED, cv2.LINE_AA)
    return np.where(is_inside[..., None], rgb, canvas)


def compute_leg_presence(peaks: np.ndarray) -> float:
    """Return a score from 0 to 1, given the heatmap peak of each of BODY_KEYPOINTS_2D."""
    return float(np.clip((peaks[_LOWER_LEGS].mean() - _PRESENCE_MIN_PEAK) / _PRESENCE_PEAK_RANGE, 0, 1))


def compute_leg_alignment(rays: np.ndarray, roi: VirtualCamera) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the arguments of `compute_person_roi` from the legs of BODY_KEYPOINTS_2D, upright as in `roi`."""
    hips, knees, ankles = (roi.from_rays(rays[indices]) for indices in (HIPS, KNEES, ANKLES))
    thigh_length = compute_lengths(knees - hips).max()
    shank_length = compute_lengths(ankles - knees).max()
    # The model follows the schematic to the ROI's center, so hips that are too low would stay there or sink further.
    missing_length = max(_MIN_THIGH_PER_SHANK * shank_length - thigh_length, 0)
    leg_length = thigh_length + missing_length + shank_length
    points = (
        hips.mean(0) - (0, missing_length) + leg_length * np.array([[0, 0], [0, -_RADIUS_PER_LEG_LENGTH], [0, 0.5]])
    )
    hip_ray, top_ray, direction = normalize_vectors(roi.to_plane(points))
    return hip_ray, top_ray, direction
