"""Follows one person through frames that the tracker has already processed, forward or backward."""

from collections.abc import Iterable, Sequence

from kinesphere.lenses.lens import Lens
from kinesphere.observations.estimates import KeypointEstimate
from kinesphere.perception.estimators import BodyEstimate, BodyEstimator
from kinesphere.tracking.assignment import EstimateAssigner
from kinesphere.tracking.association import AssociationConfig, is_overlapping_pose, select_overlapping
from kinesphere.tracking.frame_sampler import SampledFrame
from kinesphere.tracking.shot_state import ShotState, TraceCursor
from kinesphere.tracking.track_state import TrackState

type Trace = dict[SampledFrame, BodyEstimate]
_MAX_UNEXPLAINED_SECONDS = 0.15


class PersonTracer:
    def __init__(self, estimator: BodyEstimator, lens: Lens, config: AssociationConfig) -> None:
        self._estimator = estimator
        self._lens = lens
        self._config = config
        self._assigner = EstimateAssigner(estimator, lens, config)

    def trace_person(self, shot: ShotState, frames: Iterable[SampledFrame], cursor: TraceCursor) -> Trace:
        """Follow `cursor` through `frames`, also behind tracked people, until the person is lost or already tracked."""
        trace = {}
        track = cursor.track
        for frame in frames:
            poses = shot.get_keypoints(frame)
            claimed = list(poses.values())
            estimate = self._find_person(shot, frame, track, claimed)
            track.is_active = estimate is not None
            if estimate:
                track.is_overlapped = bool(select_overlapping(estimate.keypoints.rays, claimed))
                track.update_models(frame.time, estimate)
                trace[frame] = estimate
                cursor.explained_time = frame.time
                continue
            predicted_rays = track.motion.predict_rays(frame.time)
            occluders = [other for other, pose in poses.items() if is_overlapping_pose(predicted_rays, pose.rays)]
            if occluders:
                cursor.explained_time = frame.time
            cursor.is_finished = (
                any(other.last_frame_index == frame.index for other in occluders)  # it may be this person's own track
                or abs(frame.time - cursor.explained_time) > _MAX_UNEXPLAINED_SECONDS
                or abs(frame.time - track.motion.last_time) > self._config.max_gap_seconds
            )
            if cursor.is_finished:
                break
        return trace

    def extend_track(self, shot: ShotState, track: TrackState, frames: Sequence[SampledFrame]) -> None:
        """Follow `track` from its last keyframe through the `frames` that come next, one by one."""
        cursor = create_cursor(track.keyframe_time, track.motion.last_estimate)
        cursor.track.appearance = track.appearance
        add_trace(shot, track, self.trace_person(shot, frames, cursor))
        track.is_active = track.last_frame_index == frames[-1].index

    def _find_person(
        self, shot: ShotState, frame: SampledFrame, track: TrackState, claimed: list[KeypointEstimate]
    ) -> BodyEstimate | None:
        track.is_mirrored = not track.is_mirrored
        if track.is_active or not select_overlapping(track.motion.predict_rays(frame.time), claimed):
            roi = track.motion.predict_roi(frame.time)
            estimate = self._estimator.estimate_keypoints(frame.image, self._lens, roi, track.is_mirrored)
            if self._assigner.is_match(shot, frame, track, estimate, claimed):
                return self._assigner.refine_estimate(shot, frame, track, estimate, claimed)
        return self._assigner.recover_track(shot, frame, track, claimed)


def create_cursor(time: float, estimate: BodyEstimate) -> TraceCursor:
    track = TrackState()
    track.update_models(time, estimate)
    return TraceCursor(track, time)


def add_trace(shot: ShotState, track: TrackState, trace: Trace) -> None:
    """Add the estimates that are later than the last sample of `track`."""
    for frame in sorted(trace, key=lambda frame: frame.index):
        if frame.index > track.last_frame_index:
            others = shot.get_keypoints(frame).values()
            track.is_overlapped = bool(select_overlapping(trace[frame].keypoints.rays, others))
            track.add_estimate(frame, trace[frame])
