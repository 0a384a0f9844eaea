"""Overlaps the body inference of consecutive frames on an executor.

Where every sample is a keyframe, one starts while its predecessor is still running, with the ROI from the frame before
that, so two cores work on one person. Results are collected at fixed points, so they do not depend on timing or on
the number of threads.
"""

from collections import deque
from concurrent.futures import Executor, Future
from dataclasses import dataclass, field

from kinesphere.observations.estimates import KeypointEstimate
from kinesphere.perception.estimators import BodyEstimate
from kinesphere.tracking.frame_sampler import SampledFrame
from kinesphere.tracking.keyframes import KeyframePolicy
from kinesphere.tracking.track_state import TrackState
from kinesphere.tracking.tracker import PersonTracker

_MAX_OVERLAP_INTERVAL = 0.05  # seconds; frames further apart need the ROI from the frame immediately before


@dataclass
class _PendingFrame:
    frame: SampledFrame
    wearer: Future[KeypointEstimate | None] | None = None
    bodies: dict[TrackState, Future[BodyEstimate] | None] = field(default_factory=dict)  # None if skipped


class FramePipeline:
    """Submits each frame's inference tasks, and passes their results to `tracker` in order."""

    def __init__(self, tracker: PersonTracker, keyframes: KeyframePolicy, executor: Executor) -> None:
        self._tracker = tracker
        self._keyframes = keyframes
        self._executor = executor
        self._pending: deque[_PendingFrame] = deque()

    @property
    def pending_frame_indices(self) -> list[int]:
        """The indices of the submitted frames whose bodies or parts are not recorded yet."""
        return [pending.frame.index for pending in self._pending] + self._tracker.pending_frame_indices

    def submit(self, frame: SampledFrame) -> None:
        if frame.is_shot_start:
            self.flush()
            self._tracker.start_shot()
        current = _PendingFrame(frame)
        if self._pending and self._can_overlap(self._pending[-1], frame):
            self._submit_bodies(current, [track for track in self._tracker.tracks if track.is_overlapped])
        self._pending.append(current)
        while len(self._pending) > 1:
            self._collect_oldest()
        self._submit_tasks(current)
        if frame.is_shot_start:
            self.flush()

    def wait_for_pending(self) -> None:
        """Record the bodies and parts of all frames up to the last keyframe."""
        while self._pending:
            self._collect_oldest()
        self._tracker.complete_intervals()

    def flush(self) -> None:
        """Finish all work on the submitted frames, including detections."""
        self.wait_for_pending()
        self._tracker.flush()

    def _can_overlap(self, previous: _PendingFrame, frame: SampledFrame) -> bool:
        has_fast_track = any(map(self._keyframes.is_fast, self._tracker.tracks))  # an older ROI would miss it
        return frame.time - previous.frame.time < _MAX_OVERLAP_INTERVAL and not has_fast_track

    def _submit_tasks(self, pending: _PendingFrame) -> None:
        """Start the tasks that `pending` lacks, such as those of a track that was initialized in the meantime."""
        estimator = self._tracker.wearer_estimator
        wearer = self._tracker.shots[-1].wearer
        if estimator and not (pending.wearer or self._keyframes.is_wearer_skipped(wearer, pending.frame)):
            pending.wearer = self._executor.submit(
                estimator.estimate_keypoints, pending.frame.image, wearer.is_mirrored
            )
            wearer.is_mirrored = not wearer.is_mirrored
        self._submit_bodies(pending, self._tracker.tracks)

    def _submit_bodies(self, pending: _PendingFrame, tracks: list[TrackState]) -> None:
        for track in tracks:
            if track not in pending.bodies and self._keyframes.is_expected(track, pending.frame):
                task = self._keyframes.create_task(track, pending.frame)
                pending.bodies[track] = self._executor.submit(task) if task else None

    def _collect_oldest(self) -> None:
        pending = self._pending[0]
        wearer = pending.wearer.result() if pending.wearer else None
        estimates = {track: future.result() if future else None for track, future in pending.bodies.items()}
        self._tracker.update(pending.frame, estimates, wearer, is_wearer_skipped=pending.wearer is None)
        self._pending.popleft()  # last, so that a frame whose update fails stays out of the observations
