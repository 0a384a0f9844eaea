"""Runs the work between keyframes, and the part trackers, on an executor, some frames behind the tracker."""

import logging
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Executor, Future
from dataclasses import dataclass
from typing import Any

from kinesphere.tracking.frame_sampler import SampledFrame
from kinesphere.tracking.intervals.bodies import BodyIntervalTracker
from kinesphere.tracking.intervals.body_landmarks import BodyLandmarks
from kinesphere.tracking.keyframes import KeyframeConfig
from kinesphere.tracking.parts.overload import OverloadMonitor
from kinesphere.tracking.parts.part_tracker import PartTracker, track_part_interval
from kinesphere.tracking.track_state import TrackState
from kinesphere.video.clip import Frame

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class _Interval:
    """One track's consecutive `frames`. Each future's last results are theirs."""

    track: TrackState
    frames: Sequence[SampledFrame]
    bodies: Future[list[BodyLandmarks]]
    parts: dict[PartTracker, list[Future[list]]]


class IntervalQueue:
    """Each task waits for earlier ones, so `executor` must start tasks in the order of submission."""

    def __init__(
        self,
        body_tracker: BodyIntervalTracker,
        part_trackers: Sequence[PartTracker],
        executor: Executor,
        config: KeyframeConfig,
    ) -> None:
        self._body_tracker = body_tracker
        self._part_trackers = part_trackers
        self._executor = executor
        self._interval_seconds = min(config.max_interval_seconds, config.moving_interval_seconds)
        self._can_bisect = config.can_bisect
        self._intervals: deque[_Interval] = deque()
        self._overload_monitor = OverloadMonitor()

    @property
    def pending_frame_indices(self) -> list[int]:
        return [interval.frames[0].index for interval in self._intervals]

    def check_overload(self, frame: Frame) -> None:
        """Take each frame of a live source, and stop tracking the optional parts if too many are dropped."""
        required_trackers = [tracker for tracker in self._part_trackers if not tracker.layout.is_optional]
        if len(required_trackers) < len(self._part_trackers) and self._overload_monitor.detect_overload(frame):
            self._part_trackers = required_trackers
            logger.warning("Frames are being dropped, so faces are not tracked after %.1f s.", frame.time)

    def submit(self, tracks: Iterable[TrackState], is_urgent: bool = False) -> None:
        """Start the intervals that are complete. With `is_urgent`, a shorter one that ends at a keyframe is too."""
        for track in tracks:
            while samples := track.unsubmitted.take_interval(self._interval_seconds, is_urgent or not track.is_active):
                frames, keyframes = zip(*samples, strict=True)
                bodies = self._executor.submit(self._body_tracker.track_interval, frames, keyframes, self._can_bisect)
                parts = {tracker: self._submit_part(track, tracker, frames, bodies) for tracker in self._part_trackers}
                self._intervals.append(_Interval(track, frames[1:] or frames, bodies, parts))
            if not track.is_active:
                track.unsubmitted.clear()

    def collect(self, before_sample_number: float = float("inf")) -> None:
        """Wait for the intervals that end before `before_sample_number`, and record their results."""
        while self._intervals and self._intervals[0].frames[-1].sample_number < before_sample_number:
            interval = self._intervals[0]
            count = len(interval.frames)
            bodies = interval.bodies.result()[-count:]
            parts = {
                tracker: list(zip(*(future.result() for future in futures), strict=True))
                for tracker, futures in interval.parts.items()
            }
            self._intervals.popleft()
            for index, frame in enumerate(interval.frames):
                interval.track.record_body(frame, bodies[index])
                for tracker, states in parts.items():
                    interval.track.parts[tracker.layout].append(frame, tracker.resolve_conflicts(states[index]))

    def _submit_part(
        self, track: TrackState, tracker: PartTracker, frames: Sequence[SampledFrame], bodies: Future
    ) -> list[Future[list]]:
        if tracker.layout not in track.parts:
            track.parts[tracker.layout] = tracker.layout.create_history()
        get_previous = self._create_previous_getter(track, tracker)
        return [
            self._executor.submit(
                track_part_interval, tracker, frames, bodies.result, instance, get_previous, self._can_bisect
            )
            for instance in range(tracker.layout.instance_count)
        ]

    def _create_previous_getter(self, track: TrackState, tracker: PartTracker) -> Callable[[int], Any]:
        for interval in reversed(self._intervals):
            if interval.track is track and (futures := interval.parts.get(tracker)):
                return lambda instance: futures[instance].result()[-1]
        return track.parts[tracker.layout].latest.__getitem__
