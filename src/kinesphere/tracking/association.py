"""The costs and gates of data association: whether an estimate can belong to a track."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from kinesphere.geometry.vectors import compute_lengths
from kinesphere.motion.joint_sets import BODY_KEYPOINTS_2D
from kinesphere.motion.skeleton import get_flip_indices
from kinesphere.observations.estimates import MIN_VISIBLE_CONFIDENCE, KeypointEstimate
from kinesphere.perception.appearance import compute_appearance_distance
from kinesphere.perception.estimators import BodyEstimate
from kinesphere.perception.keypoint_groups import ANKLES, FACE, HEAD_AND_TRUNK, HIPS, KNEES, SHOULDERS
from kinesphere.tracking.frame_sampler import SampledFrame
from kinesphere.tracking.shot_state import ShotState
from kinesphere.tracking.track_state import TrackState
from kinesphere.tracking.wearer_exclusion import is_on_wearer_trunk

_FLIPPED_HEAD_AND_TRUNK = np.array(get_flip_indices(BODY_KEYPOINTS_2D))[HEAD_AND_TRUNK]
_AXIS_COEFFICIENTS = np.array([np.eye(len(BODY_KEYPOINTS_2D))[group].mean(0) for group in (FACE, SHOULDERS, HIPS)])
# Two poses are duplicates below either distance, relative to the smaller pose's mean radius.
_DUPLICATE_TRUNK_DISTANCE = 0.55
_DUPLICATE_HEAD_DISTANCE = 0.35
_MIN_DISTINCT_HIP_DISTANCE = 0.8
_OVERLAP_DISTANCE = 0.85  # between two poses' axes, relative to the sum of their mean radii
_MIN_POSITION_WEIGHT = 0.05


@dataclass(frozen=True, kw_only=True)
class AssociationConfig:
    """The gates of association. Each tolerance is the change at which a match is rejected.

    Attributes:
        max_gap_seconds: How long a lost person's position counts as evidence of their identity.
        min_active_presence: The score needed to continue an active track.
        min_retry_presence: The score needed in a masked or rotated ROI, or just after a track was lost.
        min_recovery_presence: The score needed once a track has been lost for `recovery_ramp_seconds`.
        search_seconds: How long a lost track that nobody hides is searched for in rotated ROIs.
        min_stranger_presence: The score at which another person, found in a track's ROI, starts their own track.
        position_tolerance: In units of `BodyEstimate.size`. It grows by `position_tolerance_rate` per second.
        scale_tolerance: Of the logarithm of the size. It grows by `scale_tolerance_rate` per second.
        appearance_tolerance: Of `compute_appearance_distance`.
        continuity_tolerance: Is added to that for an estimate exactly where the track was predicted, since the
            illumination can change. It decays over `continuity_distance` and over `continuity_seconds`.
        reidentification_tolerance: The appearance distance within which a person is recognized anywhere in the shot.
        reidentification_ratio: Limits that distance to a fraction of the distance to anyone else.
        max_overlap_seconds: How long two tracks of one person may coexist, because one ended in wrong estimates.
    """

    max_gap_seconds: float = 2.0
    min_active_presence: float = 0.3
    min_recovery_presence: float = 0.65
    min_retry_presence: float = 0.4
    recovery_ramp_seconds: float = 0.4
    search_seconds: float = 1.2
    min_stranger_presence: float = 0.85
    min_visible_keypoints: int = 5
    position_tolerance: float = 0.6
    position_tolerance_rate: float = 2.0
    scale_tolerance: float = 0.6
    scale_tolerance_rate: float = 0.2
    appearance_tolerance: float = 0.45
    continuity_tolerance: float = 0.7
    continuity_distance: float = 0.3
    continuity_seconds: float = 0.4
    reidentification_tolerance: float = 0.18
    reidentification_ratio: float = 0.6
    max_overlap_seconds: float = 0.25

    def compute_motion_cost(self, distance: float, scale_change: float, gap_seconds: float) -> float:
        """Return the larger of the changes in position and log scale, relative to their tolerances."""
        return max(
            distance / (self.position_tolerance + self.position_tolerance_rate * gap_seconds),
            abs(scale_change) / (self.scale_tolerance + self.scale_tolerance_rate * gap_seconds),
        )

    def compute_appearance_tolerance(self, distance: float, gap_seconds: float) -> float:
        continuity = np.exp(-((distance / self.continuity_distance) ** 2) - gap_seconds / self.continuity_seconds)
        return self.appearance_tolerance + self.continuity_tolerance * float(continuity)


def compute_association_cost(
    track: TrackState, time: float, estimate: BodyEstimate, config: AssociationConfig
) -> float:
    """Return the sum of the motion and appearance costs, or infinity outside a gate."""
    last = track.motion.last_estimate
    gap_seconds = abs(time - track.motion.last_time)
    predicted_rays = track.motion.predict_rays(time)
    confidence = np.minimum(last.keypoints.confidence, estimate.keypoints.confidence)
    distance = min(
        compute_axis_distance(rays, estimate.keypoints.rays, confidence)
        for rays in (predicted_rays, last.keypoints.rays)
    ) / max(estimate.size, last.size)
    motion_cost = config.compute_motion_cost(distance, np.log(estimate.size / last.size), gap_seconds)
    appearance_distance = float(compute_appearance_distance(estimate.appearance, track.appearance))
    if motion_cost >= 1 or appearance_distance >= config.compute_appearance_tolerance(distance, gap_seconds):
        return np.inf
    return motion_cost + appearance_distance / config.appearance_tolerance


def compute_axis_distance(first: np.ndarray, second: np.ndarray, confidence: np.ndarray) -> float:
    """Return the mean angle between the centers of the face, shoulders and hips of two sets of rays."""
    weights = _AXIS_COEFFICIENTS @ confidence + _MIN_POSITION_WEIGHT
    return float(compute_lengths(_AXIS_COEFFICIENTS @ (first - second)) @ weights / weights.sum())


def is_unclaimed(shot: ShotState, frame: SampledFrame, keypoints: KeypointEstimate, config: AssociationConfig) -> bool:
    """Return whether `keypoints` show a visible person who is neither the wearer nor in another track in `frame`."""
    return is_visible_person(shot, frame, keypoints, config) and not any(
        is_duplicate_pose(other.rays, keypoints.rays) or _has_same_legs(other, keypoints)
        for other in shot.get_keypoints(frame).values()
    )


def is_visible_person(
    shot: ShotState, frame: SampledFrame, keypoints: KeypointEstimate, config: AssociationConfig
) -> bool:
    """Return whether enough of `keypoints` are visible, and they are not the wearer's."""
    if (keypoints.confidence > MIN_VISIBLE_CONFIDENCE).sum() < config.min_visible_keypoints:
        return False
    wearer = shot.wearer.get_keypoints(frame)
    return not (wearer and is_on_wearer_trunk(wearer, keypoints.rays[FACE + SHOULDERS].mean(0)))


def is_duplicate_pose(first: np.ndarray, second: np.ndarray) -> bool:
    """Return whether two (BODY_KEYPOINTS_2D, 3) sets of rays in one frame show one body, or share one head."""
    radius = min(compute_mean_radius(first), compute_mean_radius(second))
    trunk_distance = min(
        compute_lengths(first[HEAD_AND_TRUNK] - second[indices]).mean()
        for indices in (HEAD_AND_TRUNK, _FLIPPED_HEAD_AND_TRUNK)
    )
    head_distance = np.linalg.norm(first[FACE].mean(0) - second[FACE].mean(0))
    return bool(
        trunk_distance < _DUPLICATE_TRUNK_DISTANCE * radius or head_distance < _DUPLICATE_HEAD_DISTANCE * radius
    )


def is_same_body(first: KeypointEstimate, second: KeypointEstimate) -> bool:
    """Like `is_duplicate_pose`, but two visible pairs of hips are two people even if their heads touch, as in a hug."""
    if _has_same_legs(first, second):
        return True
    if not is_duplicate_pose(first.rays, second.rays):
        return False
    radius = min(compute_mean_radius(first.rays), compute_mean_radius(second.rays))
    hip_distance = np.linalg.norm(first.rays[HIPS].mean(0) - second.rays[HIPS].mean(0))
    hip_confidence = min(first.confidence[HIPS].mean(), second.confidence[HIPS].mean())
    return bool(hip_distance < _MIN_DISTINCT_HIP_DISTANCE * radius or hip_confidence <= MIN_VISIBLE_CONFIDENCE)


def _has_same_legs(first: KeypointEstimate, second: KeypointEstimate) -> bool:
    """Return whether one of two poses shows only legs, whose head and trunk are no evidence, and both share them."""
    if all(pose.confidence[FACE].any() or not pose.confidence[KNEES].all() for pose in (first, second)):
        return False
    distances = compute_lengths(first.rays[KNEES + ANKLES, None] - second.rays[KNEES + ANKLES]).min(1)
    radius = max(compute_mean_radius(first.rays), compute_mean_radius(second.rays))
    return bool(distances.mean() < _DUPLICATE_TRUNK_DISTANCE * radius)


def is_overlapping_pose(first: np.ndarray, second: np.ndarray) -> bool:
    """Return whether two sets of rays in one frame are so close that one person may hide part of the other."""
    distances = compute_lengths((_AXIS_COEFFICIENTS @ first)[:, None] - _AXIS_COEFFICIENTS @ second)
    return bool(distances.min() < _OVERLAP_DISTANCE * (compute_mean_radius(first) + compute_mean_radius(second)))


def select_overlapping(rays: np.ndarray, others: Iterable[KeypointEstimate]) -> list[KeypointEstimate]:
    return [other for other in others if is_overlapping_pose(rays, other.rays)]


def compute_mean_radius(rays: np.ndarray) -> float:
    """Return the mean angle of the head's and trunk's keypoints from their center, which spans about 0.3 m."""
    points = rays[HEAD_AND_TRUNK]
    return float(compute_lengths(points - points.mean(0)).mean())
