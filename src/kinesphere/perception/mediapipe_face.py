"""The part estimator for Google's face landmark model."""

from pathlib import Path

import numpy as np

from kinesphere.concurrency import acquire_cpu_slot
from kinesphere.geometry.rotations import build_look_at_rotation
from kinesphere.lenses.lens import Lens
from kinesphere.lenses.virtual_camera import VirtualCamera
from kinesphere.models.inference import InferenceSession
from kinesphere.motion.face import FACE_CONTOURS, FACE_LANDMARKS
from kinesphere.observations.faces import MIDLINE_LANDMARKS
from kinesphere.perception.estimators import PartEstimate
from kinesphere.perception.processing import compute_sigmoid, landmarks_to_points, sample_padded_roi
from kinesphere.video.picture import Picture

_INPUT_SIZE = 192
_OUTPUT_INDICES = (0, 1)  # landmarks, presence logit
_ROI_MARGIN = 1.5
_ROI_LANDMARKS = [*FACE_CONTOURS["oval"], MIDLINE_LANDMARKS["nose_tip"]]  # in profile, the nose is outside the oval
_MAX_ROI_HALF_EXTENT = 2
_MIN_ROI_FRACTION = 0.3  # of the expected size


class MediaPipeFaceEstimator:
    """A `PartEstimator` of the 468 landmarks of `motion.face`, for graphs with the layout of `face_landmark`."""

    def __init__(self, graph: Path) -> None:
        self._session = InferenceSession(graph, _OUTPUT_INDICES, pixel_range=(0, 1), has_coordinate_head=True)

    def warm_up(self) -> None:
        self._session.warm_up()

    @acquire_cpu_slot()
    def estimate_keypoints(self, image: Picture, lens: Lens, roi: VirtualCamera) -> PartEstimate:
        landmarks, presence_logit = self._session(sample_padded_roi(image, lens, roi, _INPUT_SIZE))
        points = landmarks_to_points(landmarks.reshape(-1, 3) * (2 / _INPUT_SIZE), roi)
        return PartEstimate(points, compute_sigmoid(presence_logit).item())

    def compute_roi(self, rays: np.ndarray, expected_size: float) -> VirtualCamera:
        """Return the framing that the model was trained on: upright, and 1.5 times the landmarks' bounding box."""
        outline = rays[_ROI_LANDMARKS]
        direction = outline.mean(0)
        eye_line = rays[FACE_LANDMARKS["left_eye_outer"]] - rays[FACE_LANDMARKS["right_eye_outer"]]
        midline = (
            rays[MIDLINE_LANDMARKS["chin"]] - rays[MIDLINE_LANDMARKS["forehead"]]
        )  # the eye line vanishes in profile
        axes = build_look_at_rotation(direction, np.cross(direction, eye_line) + midline / 2)
        points = VirtualCamera(axes, 1).from_rays(outline)
        half_extent = _ROI_MARGIN * np.ptp(points, axis=0).max() / 2
        half_extent = min(max(half_extent, _MIN_ROI_FRACTION * expected_size), _MAX_ROI_HALF_EXTENT)
        x, y = (points.min(0) + points.max(0)) / 2
        return VirtualCamera(axes, float(half_extent), (x, y))
