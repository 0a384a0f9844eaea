"""The hand detector for Google's palm detection model."""

from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np

from kinesphere.concurrency import acquire_cpu_slot
from kinesphere.geometry.rotations import build_look_at_rotation
from kinesphere.geometry.vectors import normalize_vectors
from kinesphere.lenses.lens import Lens
from kinesphere.lenses.virtual_camera import VirtualCamera
from kinesphere.models.inference import InferenceSession
from kinesphere.perception.processing import sample_roi
from kinesphere.perception.ssd import decode_ssd_boxes
from kinesphere.video.picture import Picture

_INPUT_SIZE = 192
_MIN_SCORE = 0.3
_PRIOR_GRIDS = ((24, 2), (12, 6))
_WRIST_KEYPOINT = 0
_MIDDLE_KNUCKLE_KEYPOINT = 2
# The hand landmark model expects the palm's box enlarged by this factor, and shifted toward the fingers.
_ROI_SCALE = 2.6
_ROI_UPWARD_SHIFT = 0.5


@dataclass(frozen=True, eq=False)
class PalmDetection:
    """`center` is the unit ray to the palm, and `roi` frames the hand for a hand estimator."""

    center: np.ndarray
    roi: VirtualCamera


class PalmDetector(Protocol):
    def detect_palms(self, image: Picture, lens: Lens, roi: VirtualCamera) -> list[PalmDetection]:
        """Return the detections in `roi`, best first."""


class MediaPipePalmDetector:
    """A `PalmDetector` for graphs with the tensor layout of `palm_detection`."""

    def __init__(self, graph: Path) -> None:
        self._session = InferenceSession(graph, pixel_range=(0, 1))

    @acquire_cpu_slot()
    def detect_palms(self, image: Picture, lens: Lens, roi: VirtualCamera) -> list[PalmDetection]:
        boxes, logits = self._session(sample_roi(image, lens, roi, _INPUT_SIZE))
        detections = []
        for box in decode_ssd_boxes(boxes, logits, _INPUT_SIZE, _PRIOR_GRIDS, _MIN_SCORE):
            center = normalize_vectors(roi.to_plane(box.center))
            wrist, knuckle = normalize_vectors(roi.to_plane(box.keypoints[[_WRIST_KEYPOINT, _MIDDLE_KNUCKLE_KEYPOINT]]))
            # Off the axis, a pinhole image magnifies by 1 / cos tangentially and by 1 / cos² radially.
            size = box.size * roi.half_extent * float(center @ roi.axes[:, 2]) ** 1.5
            axes = build_look_at_rotation(center, wrist - knuckle)
            hand_roi = VirtualCamera(axes, _ROI_SCALE * size / 2, (0, -_ROI_UPWARD_SHIFT * size))
            detections.append(PalmDetection(center, hand_roi))
        return detections
