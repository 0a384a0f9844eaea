"""The false-positive filter on single detections."""

from dataclasses import dataclass

import numpy as np

from kinesphere.geometry.vectors import compute_angle_between
from kinesphere.lenses.lens import Lens
from kinesphere.observations.estimates import MIN_VISIBLE_CONFIDENCE, KeypointEstimate
from kinesphere.perception.estimators import BodyEstimate, BodyEstimator, Detection
from kinesphere.perception.keypoint_groups import ANKLES, FACE, HIPS, KNEES
from kinesphere.tracking.frame_sampler import SampledFrame
from kinesphere.tracking.roi_refinement import estimate_until_aligned
from kinesphere.tracking.shot_state import ShotState
from kinesphere.tracking.wearer_exclusion import is_on_wearer


@dataclass(frozen=True, kw_only=True)
class ConfirmationConfig:
    """What the body estimator must report for a detection.

    Attributes:
        max_repeat_count: The ROI is recomputed from the estimate twice, which a real person survives, and up to so
            many more times until it settles.
        min_refinement_presence: Below this score, the detection is rejected without further refinement.
        min_score_sum: The lower bound on the final presence plus the detector's score.
        max_anchor_distance: From the anchor to the matching keypoints, in anchor radii.
        min_ankle_distance: Of at least one ankle from those of a tracked person, in units of `BodyEstimate.size`.
        min_headless_distance: From a new person's thighs to a tracked person, if either's head is outside the
            image. In units of `BodyEstimate.size`.
    """

    max_repeat_count: int = 2
    min_refinement_presence: float = 0.15
    min_presence: float = 0.5
    min_score_sum: float = 1.2
    max_anchor_distance: float = 1.3
    min_ankle_distance: float = 0.15
    min_headless_distance: float = 0.3


class DetectionConfirmer:
    def __init__(self, estimator: BodyEstimator, lens: Lens, config: ConfirmationConfig) -> None:
        self._estimator = estimator
        self._lens = lens
        self._config = config

    def confirm_detection(self, shot: ShotState, frame: SampledFrame, detection: Detection) -> BodyEstimate | None:
        """Return the body of an untracked person at `detection`, or None. A matching track records the detection."""
        for track, keypoints in shot.get_keypoints(frame).items():
            if self._matches_anchor(keypoints, detection):
                track.detection_frames.add(frame.index)
                return None
        wearer = shot.wearer.get_keypoints(frame)
        if wearer and is_on_wearer(wearer, detection.anchor):
            return None

        config = self._config
        estimate = self._estimator.estimate_keypoints(frame.image, self._lens, detection.roi)
        for repeat_count in (0, config.max_repeat_count):
            if estimate.keypoints.presence < config.min_refinement_presence:
                return None
            estimate = estimate_until_aligned(
                self._estimator, frame.image, self._lens, estimate.next_roi, False, repeat_count
            )
        is_present = estimate.keypoints.presence > max(config.min_score_sum - detection.score, config.min_presence)
        if not is_present or not self._matches_anchor(estimate.keypoints, detection):
            return None
        # A track that missed only this frame is still there.
        latest = {track: track.motion.last_estimate.keypoints for track in shot.tracks if track.is_active}
        others = (latest | shot.get_keypoints(frame)).values()
        return None if any(self._is_part_of(estimate, other) for other in others) else estimate

    def _is_part_of(self, estimate: BodyEstimate, other: KeypointEstimate) -> bool:
        """Return whether `estimate` has the feet of the person `other`, or lies on them while either has no head.

        Poses are otherwise compared by their heads, but arms may be taken for legs, and legs for a whole person.
        """
        keypoints = estimate.keypoints
        are_visible = min(keypoints.confidence[ANKLES].min(), other.confidence[ANKLES].min()) > MIN_VISIBLE_CONFIDENCE
        ankle_distance = compute_angle_between(keypoints.rays[ANKLES, None], other.rays[ANKLES]).min(1).max()
        if are_visible and ankle_distance < self._config.min_ankle_distance * estimate.size:
            return True
        if keypoints.confidence[FACE].any() and other.confidence[FACE].any():
            return False
        thighs = np.linspace(other.rays[HIPS], other.rays[KNEES], 4)[:, other.confidence[KNEES] > 0]
        shanks = np.linspace(other.rays[KNEES], other.rays[ANKLES], 4)[:, other.confidence[KNEES] > 0]
        other_rays = np.vstack([other.rays[other.confidence > 0], *thighs, *shanks])
        angles = compute_angle_between(keypoints.rays[HIPS + KNEES, None], other_rays)
        return bool(np.median(angles.min(1, initial=np.pi)) < self._config.min_headless_distance * estimate.size)

    def _matches_anchor(self, keypoints: KeypointEstimate, detection: Detection) -> bool:
        distance = compute_angle_between(keypoints.rays[list(detection.anchor_keypoints)].mean(0), detection.anchor)
        return bool(distance < self._config.max_anchor_distance * detection.anchor_radius)
