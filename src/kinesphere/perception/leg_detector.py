"""The detector of people whose upper body is above the image, where a face detector finds nothing."""

import numpy as np

from kinesphere.geometry.vectors import normalize_vectors
from kinesphere.lenses.lens import Lens
from kinesphere.lenses.virtual_camera import VirtualCamera
from kinesphere.perception.blazepose_body import compute_person_roi
from kinesphere.perception.estimators import BodyEstimator, Detection
from kinesphere.perception.keypoint_groups import KNEES
from kinesphere.perception.legs_only import is_upper_body_cropped
from kinesphere.video.picture import Picture

_HIP_HEIGHT = 0.12  # from the top, as a fraction of the image's height like the lengths below
_LEG_LENGTHS = (0.75, 0.45)
_STEP_PER_LEG_LENGTH = 0.5
_MIN_PRESENCE = 0.3
# Clear legs must precede the false faces that a detector sees in them, and doubtful ones must follow real faces.
_PRESENCE_RANGE = (0.8, 1.0)
_SCORE_RANGE = (0.4, 0.9)
_ANCHOR_RADIUS_PER_SIZE = 0.25


class LegDetector:
    """Runs the body estimator on fixed ROIs along the top of the image."""

    def __init__(self, estimator: BodyEstimator) -> None:
        self._estimator = estimator

    def build_rois(self, lens: Lens) -> list[VirtualCamera]:
        """Return the ROIs to search. A lens that sees above its image's top, such as a 360° one, has none."""
        width, height = lens.size
        rois = []
        for leg_length in _LEG_LENGTHS:
            column_count = max(round(width / (_STEP_PER_LEG_LENGTH * leg_length * height)) - 1, 1)
            for x in np.linspace(0, width, column_count + 2)[1:-1]:
                rows = height * (_HIP_HEIGHT + leg_length * np.array([0, 0.5, 1]))
                hips, knees, feet = lens.pixels_to_rays(np.column_stack([np.full(len(rows), x), rows]))
                if np.isfinite([hips, feet]).all():
                    top = 2 * hips / (hips @ knees) - feet / (feet @ knees)
                    rois.append(compute_person_roi(hips, normalize_vectors(top), knees))
        return [roi for roi in rois if is_upper_body_cropped(lens, roi)]

    def detect_people(self, image: Picture, lens: Lens, roi: VirtualCamera) -> list[Detection]:
        estimate = self._estimator.estimate_keypoints(image, lens, roi)
        if estimate.keypoints.presence < _MIN_PRESENCE or not is_upper_body_cropped(lens, estimate.next_roi):
            return []
        detection = Detection(
            anchor=normalize_vectors(estimate.keypoints.rays[KNEES].mean(0)),
            anchor_radius=_ANCHOR_RADIUS_PER_SIZE * estimate.size,
            anchor_keypoints=tuple(KNEES),
            roi=estimate.next_roi,
            score=float(np.interp(estimate.keypoints.presence, _PRESENCE_RANGE, _SCORE_RANGE)),
        )
        return [detection]
