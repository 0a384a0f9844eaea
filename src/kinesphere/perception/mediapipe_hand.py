"""The part estimator for Google's hand landmark model."""

from pathlib import Path

import numpy as np

from kinesphere.concurrency import acquire_cpu_slot
from kinesphere.geometry.rotations import build_look_at_rotation
from kinesphere.lenses.lens import Lens
from kinesphere.lenses.virtual_camera import VirtualCamera
from kinesphere.models.inference import InferenceSession
from kinesphere.perception.estimators import PartEstimate
from kinesphere.perception.processing import landmarks_to_points, sample_padded_roi
from kinesphere.video.picture import Picture

_INPUT_SIZE = 224
_OUTPUT_INDICES = (0, 1)  # landmarks, presence. The arm determines the side, so handedness is not computed.
_DEPTH_GAIN = 1 / 0.4  # the model's z is scaled by 0.4 relative to its x and y
_ROI_LANDMARKS = [0, 1, 2, 3, 5, 6, 9, 10, 13, 14, 17, 18]  # the palm and the proximal joints
_ROI_UP_LANDMARKS = [5, 9, 9, 13]  # the knuckles, with the middle one weighted double
_ROI_UPWARD_SHIFT = 0.1  # of the bounding box's height
_MIN_ROI_FRACTION = 0.4  # of the expected size
_MAX_EXPECTED_SIZE = 1.0  # radians
_MAX_ROI_HALF_EXTENT = 2


class MediaPipeHandEstimator:
    """A `PartEstimator` of the 21 joints of `get_hand_joints`, for graphs with the layout of `hand_landmark`."""

    def __init__(self, graph: Path) -> None:
        self._session = InferenceSession(graph, _OUTPUT_INDICES, pixel_range=(0, 1), has_coordinate_head=True)

    def warm_up(self) -> None:
        self._session.warm_up()

    @acquire_cpu_slot()
    def estimate_keypoints(self, image: Picture, lens: Lens, roi: VirtualCamera) -> PartEstimate:
        landmarks, presence = self._session(sample_padded_roi(image, lens, roi, _INPUT_SIZE))
        landmarks = landmarks.reshape(-1, 3) * (2 / _INPUT_SIZE) * (1, 1, _DEPTH_GAIN)
        return PartEstimate(landmarks_to_points(landmarks, roi), presence.item())

    def compute_roi(self, rays: np.ndarray, expected_size: float) -> VirtualCamera:
        """Return the framing that the model was trained on: fingers up, and twice the palm's bounding box."""
        axes = build_look_at_rotation(rays[_ROI_LANDMARKS].mean(0), rays[0] - rays[_ROI_UP_LANDMARKS].mean(0))
        points = VirtualCamera(axes, 1).from_rays(rays[_ROI_LANDMARKS])
        lower = points.min(0)
        upper = points.max(0)
        min_half_extent = _MIN_ROI_FRACTION * np.tan(min(expected_size, _MAX_EXPECTED_SIZE))
        half_extent = np.clip((upper - lower).max(), min_half_extent, _MAX_ROI_HALF_EXTENT)
        x, y = (lower + upper) / 2 - (0, _ROI_UPWARD_SHIFT * (upper - lower)[1])
        return VirtualCamera(axes, float(half_extent), (x, y))
