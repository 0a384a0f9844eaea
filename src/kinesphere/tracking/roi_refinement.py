"""Repeats a body estimate whose ROI framed the person badly."""

import numpy as np

from kinesphere.geometry.vectors import compute_lengths
from kinesphere.lenses.lens import Lens
from kinesphere.lenses.virtual_camera import VirtualCamera
from kinesphere.perception.estimators import BodyEstimate, BodyEstimator
from kinesphere.video.picture import Picture

_HEAD_AND_FEET = np.array([[0, -0.8], [0, 0.8]])  # ROI coordinates
_MAX_MISALIGNMENT = 0.15  # ROI coordinates
_MIN_PRESENCE = 0.3


def estimate_until_aligned(
    estimator: BodyEstimator, image: Picture, lens: Lens, roi: VirtualCamera, is_mirrored: bool, max_repeat_count: int
) -> BodyEstimate:
    """Estimate the pose in `roi`, and again in the ROI that frames it as long as the two differ."""
    estimate = estimator.estimate_keypoints(image, lens, roi, is_mirrored)
    for _ in range(max_repeat_count):
        offsets = roi.from_rays(estimate.next_roi.to_plane(_HEAD_AND_FEET)) - _HEAD_AND_FEET
        if compute_lengths(offsets).max() < _MAX_MISALIGNMENT or estimate.keypoints.presence < _MIN_PRESENCE:
            break
        roi = estimate.next_roi
        estimate = estimator.estimate_keypoints(image, lens, roi, is_mirrored)
    return estimate
