"""What the background of a shot shows: whether the camera moves, and the straight lines that indicate gravity."""

from typing import Literal

import cv2
import numpy as np

from kinesphere.concurrency import acquire_cpu_slot
from kinesphere.lenses.lens import Lens
from kinesphere.observations.shot_geometry import ShotGeometry
from kinesphere.tracking.camera_motion_tracks import BackgroundTracker, resize_to_gray
from kinesphere.tracking.frame_sampler import SampledFrame
from kinesphere.video.picture import Picture

type CameraMode = Literal["fixed", "moving"]

_FLOW_IMAGE_SIZE = 240  # pixels along the longer side
_LINE_IMAGE_SIZE = 640
_MIN_LINE_LENGTH = 15  # pixels
_COMPARISON_INTERVAL = 0.3  # seconds
_MIN_DISPLACEMENT = 0.012 * _FLOW_IMAGE_SIZE
_DISPLACEMENT_PERCENTILE = 35  # so most of the background must move
_MIN_CONSECUTIVE_MOTION_COUNT = 2
_MIN_CORNER_COUNT = 8
_PERSON_MARGIN = 0.12  # of the longer side of a person's bounding box


class CameraMotionDetector:
    """Compares a few frames a second with the shot's first, and tracks the background once that differs.

    Args:
        mode: Overrides the comparison.
    """

    def __init__(self, lens: Lens, mode: CameraMode | None = None) -> None:
        self._lens = lens
        self._mode = mode
        self._lines = ShotGeometry().lines
        self._reference: np.ndarray | None = None
        self._corners = np.zeros((0, 2), np.float32)
        self._comparison_time = -np.inf
        self._consecutive_motion_count = _MIN_CONSECUTIVE_MOTION_COUNT if mode == "moving" else 0
        self._tracker: BackgroundTracker | None = None
        self._untracked: list[tuple[SampledFrame, list[np.ndarray]]] = []

    @property
    def shot_geometry(self) -> ShotGeometry:
        return ShotGeometry(self._is_moving, self._lines, self._tracker.get_tracks() if self._tracker else None)

    @property
    def _is_moving(self) -> bool:
        return self._consecutive_motion_count >= _MIN_CONSECUTIVE_MOTION_COUNT

    def update(self, frame: SampledFrame, people_rays: list[np.ndarray]) -> None:
        """Add the shot's next sample. `people_rays` has each person's (keypoints, 3) rays in it."""
        is_first = self._reference is None
        is_comparison_due = self._mode is None and frame.time - self._comparison_time >= _COMPARISON_INTERVAL
        if self._reference is None:
            with acquire_cpu_slot():
                self._initialize_reference(frame.image, people_rays)
            self._comparison_time = frame.time
        elif is_comparison_due and not self._is_moving:
            with acquire_cpu_slot():
                self._compare_with_reference(self._reference, frame.image, people_rays)
            self._comparison_time = frame.time
            if not self._consecutive_motion_count:
                del self._untracked[0 if self._tracker else 1 :]  # the background's tracks start at the first frame
        if self._mode != "fixed" and (is_first or not frame.is_skippable):
            self._untracked.append((frame, people_rays))
        if self._consecutive_motion_count:
            self._track_background()

    def _track_background(self) -> None:
        self._tracker = self._tracker or BackgroundTracker(self._lens)
        with acquire_cpu_slot():
            for frame, people_rays in self._untracked:
                self._tracker.update(frame.time, frame.image, people_rays)
        self._untracked.clear()

    def _initialize_reference(self, image: Picture, people_rays: list[np.ndarray]) -> None:
        self._lines = _detect_lines(image, self._lens)
        self._reference = resize_to_gray(image, _FLOW_IMAGE_SIZE)
        corners = cv2.goodFeaturesToTrack(self._reference, maxCorners=120, qualityLevel=0.02, minDistance=8)
        if corners is not None:
            self._corners = corners.reshape(-1, 2).astype(np.float32)
            self._corners = self._select_background_corners(self._reference, people_rays)

    def _compare_with_reference(self, reference: np.ndarray, image: Picture, people_rays: list[np.ndarray]) -> None:
        corners = self._select_background_corners(reference, people_rays)
        if len(corners) < _MIN_CORNER_COUNT:
            return
        gray = cv2.normalize(resize_to_gray(image, _FLOW_IMAGE_SIZE), np.empty(0), cv2.norm(reference))
        tracked, _, _ = cv2.calcOpticalFlowPyrLK(reference, gray, corners, corners.copy(), winSize=(11, 11))
        displacement = np.percentile(np.linalg.norm(tracked - corners, axis=1), _DISPLACEMENT_PERCENTILE)
        self._consecutive_motion_count = self._consecutive_motion_count + 1 if displacement > _MIN_DISPLACEMENT else 0

    def _select_background_corners(self, reference: np.ndarray, people_rays: list[np.ndarray]) -> np.ndarray:
        scale = np.divide(reference.shape[::-1], self._lens.size)
        corners = self._corners
        for rays in people_rays:
            uv = self._lens.rays_to_pixels(rays) * scale
            uv = uv[np.isfinite(uv[:, 0])]
            if len(uv):
                margin = _PERSON_MARGIN * np.ptp(uv, axis=0).max()
                corners = corners[((corners < uv.min(0) - margin) | (corners > uv.max(0) + margin)).any(1)]
        return corners


def _detect_lines(image: Picture, lens: Lens) -> np.ndarray:
    """Return (lines, 2, 3) rays to the ends of the straight edges in `image`."""
    gray = resize_to_gray(image, _LINE_IMAGE_SIZE)
    segments = cv2.createLineSegmentDetector(cv2.LSD_REFINE_NONE).detect(gray)[0]
    ends = np.zeros((0, 2, 2)) if segments is None else segments.reshape(-1, 2, 2).astype(float)
    ends = ends[np.linalg.norm(ends[:, 0] - ends[:, 1], axis=1) > _MIN_LINE_LENGTH]
    lines = lens.pixels_to_rays((ends + 0.5) * np.divide(lens.size, gray.shape[::-1]))
    return lines[np.isfinite(lines).all((1, 2))]
