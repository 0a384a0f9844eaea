"""Assigns one frame's estimates to the tracks, and searches again for the tracks that are left without one."""

from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np

from kinesphere.lenses.coverage import is_in_view
from kinesphere.lenses.lens import Lens
from kinesphere.observations.estimates import KeypointEstimate
from kinesphere.perception.estimators import BodyEstimate, BodyEstimator
from kinesphere.perception.keypoint_groups import TRUNK
from kinesphere.tracking.association import (
    AssociationConfig,
    compute_association_cost,
    is_duplicate_pose,
    is_overlapping_pose,
    is_same_body,
    is_visible_person,
    select_overlapping,
)
from kinesphere.tracking.frame_sampler import SampledFrame
from kinesphere.tracking.shot_state import ShotState
from kinesphere.tracking.track_state import TrackState

_GATED_COST = 1e3  # stands for infinity in the linear assignment
_LOST_TRACK_COST = 0.2  # so that an active track wins a tie
_RETRY_ROLLS = np.radians([40, -40]).tolist()
# A rotating person's estimate below this presence is repeated in rotated ROIs.
_MIN_ROTATING_PRESENCE = 0.85
_MIN_ROTATING_ROLL_RATE = 2.5  # radians per second
_MIN_OCCLUDER_PRESENCE = 0.65
_SEARCH_ROLL_STEP = np.radians(137.5)  # the golden angle, which covers the circle evenly after any number of samples
_SEARCH_SCALE = 1.2
_MIN_SEARCH_PRESENCE = 0.1
_MIN_SEARCH_VISIBLE_FRACTION = 0.6  # of the predicted keypoints


class EstimateAssigner:
    """The body model returns one person per ROI, who in a crowd need not be that ROI's track.

    So estimates are pooled and assigned globally. A track that gets none is estimated again with the people at its
    position masked out or, if there are none, in rotated ROIs.
    """

    def __init__(self, estimator: BodyEstimator, lens: Lens, config: AssociationConfig) -> None:
        self._estimator = estimator
        self._lens = lens
        self._config = config

    def assign_estimates(
        self, shot: ShotState, frame: SampledFrame, estimates: Mapping[TrackState, BodyEstimate | None]
    ) -> list[BodyEstimate]:
        """Add an estimate to each track of `shot`, or deactivate it. None stands for a skipped frame.

        Returns:
            Estimates from which to trace a person: one who matches no track, or who was lost.
        """
        skipped = [track for track, estimate in estimates.items() if estimate is None and track.is_active]
        poses = {track: track.predict_keypoints(frame.time) for track in skipped}
        tracks = [
            track
            for track in shot.tracks
            if track not in poses
            and (track in estimates or frame.time - track.last_time <= self._config.max_gap_seconds)
        ]
        candidates = self._select_candidates(shot, frame, estimates, list(poses.values()))
        matches = self._match_candidates(frame, tracks, candidates)
        unmatched = [estimate for estimate in candidates.values() if estimate not in matches.values()]
        strangers = [
            estimate.keypoints for estimate in unmatched if estimate.keypoints.presence > _MIN_OCCLUDER_PRESENCE
        ]
        seeds = [estimate for estimate in unmatched if estimate.keypoints.presence > self._config.min_stranger_presence]
        for track in dict.fromkeys([*matches, *tracks]):
            claimed = list(poses.values())
            if track in matches:
                estimate: BodyEstimate | None = self.refine_estimate(shot, frame, track, matches[track], claimed)
            else:
                estimate = self.recover_track(shot, frame, track, claimed, strangers)
            if estimate:
                matches[track] = estimate
                poses[track] = estimate.keypoints
            elif seed := self._search_lost_track(shot, frame, track, claimed):
                seeds.append(seed)

        for track in shot.tracks:
            track.is_active = track in poses
            track.is_overlapped = False
        for first, second in combinations(poses, 2):
            if is_overlapping_pose(poses[first].rays, poses[second].rays):
                first.is_overlapped = True
                second.is_overlapped = True
        for track in skipped:
            track.skip_frame(frame, poses[track])
        for track, estimate in matches.items():
            track.add_estimate(frame, estimate)
        return seeds

    def recover_track(
        self,
        shot: ShotState,
        frame: SampledFrame,
        track: TrackState,
        claimed: Sequence[KeypointEstimate],
        strangers: Sequence[KeypointEstimate] = (),
    ) -> BodyEstimate | None:
        """Search again for `track`, given the poses of other tracks and of untracked people in `frame`."""
        motion = track.motion
        predicted_rays = motion.predict_rays(frame.time)
        others = [*claimed, *strangers]
        if track.is_active:
            roi = motion.predict_roi(frame.time)
            occluders = [other for other in others if abs(roi.from_rays(other.rays[TRUNK])).max(-1).min() < 1]
        else:  # a lost track is searched for only while someone hides it
            occluders = select_overlapping(predicted_rays, others)
        rolls = [0.0] if occluders else []
        if track.is_active and not select_overlapping(predicted_rays, claimed):
            rolls += _RETRY_ROLLS
        for roll in rolls:
            roi = motion.predict_roi(frame.time, roll)
            estimate = self._estimator.estimate_keypoints(
                frame.image, self._lens, roi, track.is_mirrored, () if roll else occluders
            )
            is_present = estimate.keypoints.presence > self._config.min_retry_presence
            if is_present and self.is_match(shot, frame, track, estimate, claimed):
                return estimate
        return None

    def refine_estimate(
        self,
        shot: ShotState,
        frame: SampledFrame,
        track: TrackState,
        estimate: BodyEstimate,
        claimed: Sequence[KeypointEstimate],
    ) -> BodyEstimate:
        """Return `estimate`, or a better one if it took another person's head or `track` is rotating, as in a flip."""
        if any(is_duplicate_pose(other.rays, estimate.keypoints.rays) for other in claimed):
            return self.recover_track(shot, frame, track, claimed) or estimate
        roll_rate = track.motion.roll_rate
        for roll in _RETRY_ROLLS if abs(roll_rate) > _MIN_ROTATING_ROLL_RATE else ():
            if estimate.keypoints.presence >= _MIN_ROTATING_PRESENCE:
                break
            roi = track.motion.predict_roi(frame.time, roll * np.sign(roll_rate))
            other = self._estimator.estimate_keypoints(frame.image, self._lens, roi, track.is_mirrored)
            is_better = other.keypoints.presence > estimate.keypoints.presence
            if is_better and self.is_match(shot, frame, track, other, claimed):
                estimate = other
        return estimate

    def is_match(
        self,
        shot: ShotState,
        frame: SampledFrame,
        track: TrackState,
        estimate: BodyEstimate,
        claimed: Sequence[KeypointEstimate],
    ) -> bool:
        """Return whether `estimate` passes the gates of `track` and is none of the `claimed` poses."""
        return (
            self._is_candidate(shot, frame, estimate, claimed) and self._compute_cost(frame, track, estimate) < np.inf
        )

    def _search_lost_track(
        self, shot: ShotState, frame: SampledFrame, track: TrackState, claimed: Sequence[KeypointEstimate]
    ) -> BodyEstimate | None:
        """Try one orientation per sample, since detectors miss a person who is inverted, blurred or turned away."""
        if frame.time - track.last_time > self._config.search_seconds:
            return None
        predicted_rays = track.motion.predict_rays(frame.time)
        was_visible = track.motion.last_estimate.keypoints.confidence > 0
        is_leaving = is_in_view(self._lens, predicted_rays[was_visible]).mean() < _MIN_SEARCH_VISIBLE_FRACTION
        if is_leaving or select_overlapping(predicted_rays, claimed):
            return None
        roi = track.motion.predict_roi(frame.time, _SEARCH_ROLL_STEP * frame.sample_number, _SEARCH_SCALE)
        estimate = self._estimator.estimate_keypoints(frame.image, self._lens, roi)
        if estimate.keypoints.presence < _MIN_SEARCH_PRESENCE:
            return None
        estimate = self._estimator.estimate_keypoints(frame.image, self._lens, estimate.next_roi)
        is_present = estimate.keypoints.presence > self._config.min_recovery_presence
        return estimate if is_present and self.is_match(shot, frame, track, estimate, claimed) else None

    def _is_candidate(
        self, shot: ShotState, frame: SampledFrame, estimate: BodyEstimate, claimed: Sequence[KeypointEstimate]
    ) -> bool:
        keypoints = estimate.keypoints
        return (
            keypoints.presence > self._config.min_active_presence
            and is_visible_person(shot, frame, keypoints, self._config)
            and not any(is_same_body(other, keypoints) for other in claimed)
        )

    def _select_candidates(
        self,
        shot: ShotState,
        frame: SampledFrame,
        estimates: Mapping[TrackState, BodyEstimate | None],
        claimed: list[KeypointEstimate],
    ) -> dict[TrackState, BodyEstimate]:
        """Return one estimate per person, by the track in whose ROI it was made. The highest presence wins."""
        pairs = [(track, estimate) for track, estimate in estimates.items() if estimate]
        candidates = {}
        for track, estimate in sorted(pairs, key=lambda pair: (not pair[0].is_active, -pair[1].keypoints.presence)):
            if self._is_candidate(shot, frame, estimate, claimed):
                candidates[track] = estimate
                claimed = [*claimed, estimate.keypoints]
        return candidates

    def _match_candidates(
        self, frame: SampledFrame, tracks: list[TrackState], candidates: Mapping[TrackState, BodyEstimate]
    ) -> dict[TrackState, BodyEstimate]:
        """Return the assignment of the lowest total cost, best match first. Only nearby tracks compete for an ROI."""
        if not candidates:
            return {}
        estimates = list(candidates.values())
        centers = np.array([track.motion.last_estimate.next_roi.axes[:, 2] for track in tracks])
        costs = np.full((len(estimates), len(tracks)), _GATED_COST)
        for row, (source, estimate) in enumerate(candidates.items()):
            is_near = np.linalg.norm(centers - estimate.next_roi.axes[:, 2], axis=-1) < 2 * estimate.size
            for column, track in enumerate(tracks):
                if track is source or is_near[column]:
                    costs[row, column] = min(self._compute_cost(frame, track, estimate), _GATED_COST)
        pairs = sorted(_solve_assignment(costs), key=costs.__getitem__)
        return {tracks[column]: estimates[row] for row, column in pairs if costs[row, column] < _GATED_COST}

    def _compute_cost(self, frame: SampledFrame, track: TrackState, estimate: BodyEstimate) -> float:
        if track.is_active:
            return compute_association_cost(track, frame.time, estimate, self._config)
        config = self._config
        ramp = min(abs(frame.time - track.motion.last_time) / config.recovery_ramp_seconds, 1)
        min_presence = config.min_retry_presence + ramp * (config.min_recovery_presence - config.min_retry_presence)
        if estimate.keypoints.presence <= min_presence:
            return np.inf
        return compute_association_cost(track, frame.time, estimate, self._config) + _LOST_TRACK_COST


def _solve_assignment(costs: np.ndarray) -> list[tuple[int, int]]:
    """Return the (row, column) pairs of the lowest total cost."""
    columns = costs.argmin(1).tolist()
    if len(set(columns)) == len(columns):
        return list(enumerate(columns))
    from scipy.optimize import linear_sum_assignment

    return list(zip(*(indices.tolist() for indices in linear_sum_assignment(costs)), strict=True))
