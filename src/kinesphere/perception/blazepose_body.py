"""The body estimator for Google's BlazePose landmark model."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np

from kinesphere.concurrency import acquire_cpu_slot
from kinesphere.geometry.rotations import build_look_at_rotation
from kinesphere.geometry.vectors import normalize_vectors
from kinesphere.lenses.coverage import is_in_view
from kinesphere.lenses.lens import Lens
from kinesphere.lenses.virtual_camera import VirtualCamera
from kinesphere.models.inference import InferenceSession
from kinesphere.motion.joint_sets import BODY_KEYPOINTS_2D
from kinesphere.motion.skeleton import get_flip_indices
from kinesphere.observations.estimates import KeypointEstimate
from kinesphere.perception.appearance import compute_appearance
from kinesphere.perception.estimators import BodyEstimate
from kinesphere.perception.keypoint_groups import TRUNK
from kinesphere.perception.legs_only import (
    compute_leg_alignment,
    compute_leg_presence,
    draw_upper_body,
    is_upper_body_cropped,
)
from kinesphere.perception.occlusion_mask import draw_occlusion_mask, erase_masked_pixels
from kinesphere.perception.processing import compute_sigmoid, sample_roi
from kinesphere.video.picture import Picture

_INPUT_SIZE = 256
_OUTPUT_INDICES = (0, 1, 3)  # landmarks, presence flag, heatmaps
# BlazePose's index of each of BODY_KEYPOINTS_2D, then its two alignment points: the hips, and one above the head.
_LANDMARK_INDICES = np.array([0, 2, 5, 7, 8, 11, 12, 13, 14, 15, 16, 19, 20, 17, 18, *range(23, 33), 33, 34])
_KEYPOINTS = slice(len(BODY_KEYPOINTS_2D))
_FLIP_INDICES = [*get_flip_indices(BODY_KEYPOINTS_2D), -2, -1]
_LANDMARK_VALUE_COUNT = 5  # x, y, z, visibility, presence
_VISIBILITY_COLUMN = 3

_ROI_MARGIN = 1.25
_MIN_ROI_COSINE = 0.25
_MIN_ROI_RADIUS = 1e-4
_OUT_OF_VIEW_WEIGHT = 0.05  # of a trunk keypoint, in the next ROI's direction
_MIN_CONFIDENCE = 0.01  # 0 is reserved for keypoints outside the image
_OCCLUDED_CONFIDENCE_FACTOR = 0.4
_PEAK_WINDOW = np.arange(-3, 4)  # heatmap cells
_REFINEMENT_MIN_PEAK = 0.3
_REFINEMENT_PEAK_RANGE = 0.3
_PRESENCE_PEAK_COUNT = 8
_PRESENCE_MIN_PEAK = 0.4
_PRESENCE_PEAK_RANGE = 0.4


class BlazePoseBodyEstimator:
    """A `BodyEstimator` for graphs with the tensor layout of BlazePose's `pose_landmark` models."""

    def __init__(self, graph: Path) -> None:
        self._session = InferenceSession(graph, _OUTPUT_INDICES, pixel_range=(0, 1), has_coordinate_head=True)

    def warm_up(self) -> None:
        self._session.warm_up()

    @acquire_cpu_slot()
    def estimate_keypoints(
        self,
        image: Picture,
        lens: Lens,
        roi: VirtualCamera,
        is_mirrored: bool = False,
        occluders: Sequence[KeypointEstimate] = (),
    ) -> BodyEstimate:
        rgb = sample_roi(image, lens, roi, _INPUT_SIZE)
        is_legs_only = is_upper_body_cropped(lens, roi)
        if is_legs_only:
            rgb = draw_upper_body(rgb, lens, roi)
        mask = draw_occlusion_mask(occluders, roi, _INPUT_SIZE) if occluders else None
        model_input = rgb if mask is None else erase_masked_pixels(rgb, mask)
        landmarks, presence_flag, heatmaps = self._session(cv2.flip(model_input, 1) if is_mirrored else model_input)
        landmarks = landmarks.reshape(-1, _LANDMARK_VALUE_COUNT)[_LANDMARK_INDICES]
        pixels, peaks = _refine_landmarks(landmarks[:, :2], heatmaps)
        points = pixels * (2 / _INPUT_SIZE) - 1
        visibility = compute_sigmoid(landmarks[:, _VISIBILITY_COLUMN])
        if is_mirrored:
            points = points[_FLIP_INDICES] * (-1, 1)
            visibility = visibility[_FLIP_INDICES]
        pixels = (points + 1) * (_INPUT_SIZE / 2)
        if mask is not None:
            columns, rows = pixels.astype(int).clip(0, _INPUT_SIZE - 1).T
            visibility[mask[rows, columns]] *= _OCCLUDED_CONFIDENCE_FACTOR

        rays = normalize_vectors(roi.to_plane(points))
        is_inside = is_in_view(lens, rays[_KEYPOINTS])
        confidence = np.maximum(visibility[_KEYPOINTS], _MIN_CONFIDENCE) * is_inside
        if is_legs_only:
            presence = compute_leg_presence(peaks)
            next_roi = compute_person_roi(*compute_leg_alignment(rays, roi))
        else:
            presence = _calibrate_presence(presence_flag.item(), peaks[_KEYPOINTS])
            hips, top = rays[-2:]
            next_roi = compute_person_roi(hips, top, (is_inside[TRUNK] + _OUT_OF_VIEW_WEIGHT) @ rays[TRUNK])
        keypoints = KeypointEstimate(
            rays=rays[_KEYPOINTS].astype(np.float32),
            confidence=confidence,
            distance=np.full_like(confidence, np.nan),
            presence=presence,
        )
        size = float(np.arctan(next_roi.half_extent / _ROI_MARGIN))
        return BodyEstimate(keypoints, next_roi, size, compute_appearance(rgb, pixels[_KEYPOINTS], confidence))


def compute_person_roi(hips: np.ndarray, top: np.ndarray, direction: np.ndarray) -> VirtualCamera:
    """Return the ROI that faces `direction` and shows a person upright, given rays to their alignment points."""
    direction = normalize_vectors(direction)
    hips, top = (ray / max(ray @ direction, _MIN_ROI_COSINE) for ray in (hips, top))
    axes = build_look_at_rotation(direction, hips - top)
    radius = max(float(np.linalg.norm((hips - top) @ axes[:, :2])), _MIN_ROI_RADIUS)
    x, y = hips @ axes[:, :2]
    return VirtualCamera(axes, _ROI_MARGIN * radius, (x, y))


def _calibrate_presence(presence_flag: float, peaks: np.ndarray) -> float:
    """Scale the model's flag, which stays high on furniture, by its highest heatmap peaks, which do not."""
    mean_peak = np.sort(peaks)[-_PRESENCE_PEAK_COUNT:].mean()
    return presence_flag * float(np.clip((mean_peak - _PRESENCE_MIN_PEAK) / _PRESENCE_PEAK_RANGE, 0, 1))


def _refine_landmarks(pixels: np.ndarray, heatmaps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return `pixels` moved toward the nearby heatmap peaks, the more the higher those are, and the peak values."""
    size = len(heatmaps)
    cells = (pixels * (size / _INPUT_SIZE)).astype(int)
    columns, rows = (cells[:, axis, None] + _PEAK_WINDOW for axis in (0, 1))
    is_inside = ((rows >= 0) & (rows < size))[:, :, None] & ((columns >= 0) & (columns < size))[:, None]
    logits = heatmaps[rows[:, :, None] % size, columns[:, None] % size, _LANDMARK_INDICES[:, None, None]]
    windows = compute_sigmoid(logits) * is_inside
    moments = np.stack([(windows.sum(1) * columns).sum(1), (windows.sum(2) * rows).sum(1)], -1)
    centroids = moments / (windows.sum((1, 2))[:, None] + 1e-9) * (_INPUT_SIZE / size)
    peaks = windows.max((1, 2))
    weights = ((peaks - _REFINEMENT_MIN_PEAK) / _REFINEMENT_PEAK_RANGE).clip(0, 1)[:, None]
    return pixels + weights * (centroids - pixels), peaks
