"""Turns a confirmed detection into a new track, or into the continuation of an earlier one."""

import numpy as np

from kinesphere.lenses.lens import Lens
from kinesphere.perception.appearance import average_appearances, compute_appearance_distance
from kinesphere.perception.estimators import BodyEstimate, BodyEstimator
from kinesphere.tracking.association import AssociationConfig, compute_association_cost
from kinesphere.tracking.frame_sampler import SampledFrame
from kinesphere.tracking.shot_state import OpenTrace, ShotState
from kinesphere.tracking.tracing import PersonTracer, Trace, add_trace, create_cursor
from kinesphere.tracking.track_state import TrackState


class TrackInitializer:
    def __init__(self, estimator: BodyEstimator, lens: Lens, config: AssociationConfig) -> None:
        self._tracer = PersonTracer(estimator, lens, config)
        self._config = config

    def initialize_track(self, shot: ShotState, frame: SampledFrame, estimate: BodyEstimate) -> None:
        """Trace `estimate` backward and forward through the recent frames, and add the result to a track."""
        earlier_frames = [other for other in reversed(shot.recent_frames) if other.index < frame.index]
        later_frames = [other for other in shot.recent_frames if other.index > frame.index]
        backward_cursor = create_cursor(frame.time, estimate)
        trace = {frame: estimate}
        trace |= self._tracer.trace_person(shot, earlier_frames, backward_cursor)
        trace |= self._tracer.trace_person(shot, later_frames, create_cursor(frame.time, estimate))

        track = self._find_lost_track(shot, trace) or self._find_returning_track(shot, trace) or TrackState()
        if track in shot.terminated_tracks:
            shot.terminated_tracks.remove(track)
        track.remove_skipped_frames()
        if track not in shot.tracks:
            shot.tracks.append(track)
        oldest_frame = shot.recent_frames[0]
        if not (backward_cursor.is_finished or oldest_frame.is_shot_start) and track.last_time < oldest_frame.time:
            shot.open_traces.append(OpenTrace(track, backward_cursor, track.last_frame_index + 1, oldest_frame.index))
        track.detection_frames.add(frame.index)
        add_trace(shot, track, trace)
        track.is_active = track.last_frame_index == shot.recent_frames[-1].index

    def _find_lost_track(self, shot: ShotState, trace: Trace) -> TrackState | None:
        """Return the recently lost track that `trace` continues at the lowest cost, if any."""
        config = self._config
        frames = sorted(trace, key=lambda frame: frame.index)
        costs = {}
        for track in shot.tracks:
            frame = next((frame for frame in frames if frame.index > track.last_frame_index), None)
            if frame and -config.max_overlap_seconds <= frames[0].time - track.last_time <= config.max_gap_seconds:
                costs[track] = compute_association_cost(track, frame.time, trace[frame], config)
        return min((track for track, cost in costs.items() if cost < np.inf), key=costs.__getitem__, default=None)

    def _find_returning_track(self, shot: ShotState, trace: Trace) -> TrackState | None:
        """Return the long-lost track whose appearance, and no other track's, matches that of `trace`."""
        config = self._config
        tracks = shot.tracks + shot.terminated_tracks
        if not tracks:
            return None
        appearance = average_appearances(np.array([estimate.appearance for estimate in trace.values()]))
        distances = compute_appearance_distance(appearance, np.array([track.appearance for track in tracks]))
        nearest = int(distances.argmin())
        rival_distance = np.delete(distances, nearest).min(initial=np.inf)
        tolerance = min(config.reidentification_tolerance, config.reidentification_ratio * rival_distance)
        gap_seconds = min(frame.time for frame in trace) - tracks[nearest].last_time
        return tracks[nearest] if distances[nearest] < tolerance and gap_seconds > config.max_gap_seconds else None
