"""The person detector for Google's BlazePose detection model, which anchors on faces."""

from pathlib import Path

import numpy as np

from kinesphere.concurrency import acquire_cpu_slot
from kinesphere.geometry.vectors import normalize_vectors
from kinesphere.lenses.lens import Lens
from kinesphere.lenses.virtual_camera import VirtualCamera
from kinesphere.models.inference import InferenceSession
from kinesphere.perception.blazepose_body import compute_person_roi
from kinesphere.perception.estimators import Detection
from kinesphere.perception.keypoint_groups import FACE
from kinesphere.perception.processing import sample_roi
from kinesphere.perception.ssd import decode_ssd_boxes
from kinesphere.video.picture import Picture

_MIN_SCORE = 0.4  # low, since the body estimator confirms each detection
_PRIOR_GRIDS = ((28, 2), (14, 2), (7, 6))  # cells along a side, and priors in each cell
# The model's box lies on the chin and has a constant size. So the head's position and size come from its first two
# keypoints, which are the hips and a point above the head, and whose distance is the unit here.
_FACE_OFFSET = 0.1  # upward from the chin
_HEAD_SIZE = 0.4  # with a margin for the model's error
_MIN_HEAD_SIZE = 0.08  # ROI coordinates


class BlazePoseDetector:
    """A `PersonDetector` for graphs with the tensor layout of BlazePose's `pose_detection` model."""

    input_size = 224

    def __init__(self, graph: Path) -> None:
        self._session = InferenceSession(graph, pixel_range=(-1, 1))

    def warm_up(self) -> None:
        self._session.warm_up()

    @acquire_cpu_slot()
    def detect_people(self, image: Picture, lens: Lens, roi: VirtualCamera) -> list[Detection]:
        """Return the detections in `roi`, after weighted non-maximum suppression."""
        offsets, logits, *_ = self._session(sample_roi(image, lens, roi, self.input_size))
        detections = []
        for box in decode_ssd_boxes(offsets, logits, self.input_size, _PRIOR_GRIDS, _MIN_SCORE, _compute_head_sizes):
            hips, top = box.keypoints[:2]
            points = np.array([box.center + _FACE_OFFSET * (top - hips), hips, top])
            face_ray, hip_ray, top_ray = normalize_vectors(roi.to_plane(points))
            detection = Detection(
                anchor=face_ray,
                anchor_radius=float(np.arctan(box.size / 2 * roi.half_extent)),
                anchor_keypoints=tuple(FACE),
                roi=compute_person_roi(hip_ray, top_ray, 2 * face_ray + hip_ray),
                score=box.score,
            )
            detections.append(detection)
        return detections


def _compute_head_sizes(keypoints: np.ndarray) -> np.ndarray:
    return np.maximum(_HEAD_SIZE * np.linalg.norm(keypoints[:, 1] - keypoints[:, 0], axis=-1), _MIN_HEAD_SIZE)
