"""The first stage: streams frames into `Observations`."""

import logging
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from dataclasses import replace
from itertools import count

import numpy as np

from kinesphere.concurrency import get_cpu_count, limit_library_threads, prefetch
from kinesphere.lenses.lens import Lens
from kinesphere.observations.observations import Observations, ShotGeometry
from kinesphere.perception.model_set import PerceptionModels
from kinesphere.tracking.backward_pass import BackwardPass, FrameReader
from kinesphere.tracking.config import TrackerConfig
from kinesphere.tracking.frame_pipeline import FramePipeline
from kinesphere.tracking.frame_sampler import FrameSampler, SampledFrame
from kinesphere.tracking.keyframes import KeyframePolicy
from kinesphere.tracking.tracing import PersonTracer
from kinesphere.tracking.track_filters import is_reportable_live
from kinesphere.tracking.track_state import TrackState
from kinesphere.tracking.tracker import PersonTracker
from kinesphere.video.clip import Frame

logger = logging.getLogger(__name__)

_EXTRA_THREAD_COUNT = 6  # threads beyond the cores, since tasks wait for their predecessors
_MAX_PREFETCH_SIZE = 16


def create_thread_pool() -> Executor:
    return ThreadPoolExecutor(get_cpu_count() + _EXTRA_THREAD_COUNT)


class TrackingSession:
    """One pass over a source. Use `track_frames`, or `add_frame` inside `activate()`.

    Args:
        frame_rate: The source's nominal frames per second.
        worn_reason: Why `models.wearer` is enabled, if that was decided automatically.
        create_executor: Is called twice, since interval tasks wait for each other and must not block the others.
    """

    def __init__(
        self,
        lens: Lens,
        models: PerceptionModels,
        config: TrackerConfig,
        frame_rate: float,
        *,
        is_still: bool = False,
        is_live: bool = False,
        worn_reason: str = "",
        create_executor: Callable[[], Executor] = create_thread_pool,
    ) -> None:
        self._sampler = FrameSampler(frame_rate)
        width, height = lens.size
        config = config.limit_memory(width * height, frame_rate, self._sampler.max_subframe_count + 1)
        config = config.limit_latency() if is_live else config
        self._config = config
        self._models = models
        self._is_live = is_live
        self._executor = create_executor()
        self._interval_executor = create_executor()
        self._tracker = PersonTracker(lens, models, config, self._executor, self._interval_executor, is_still, is_live)
        self._tracer = PersonTracer(models.body, lens, config.association)
        keyframes = KeyframePolicy(models.body, lens, config.keyframes)
        self._pipeline = FramePipeline(self._tracker, keyframes, self._executor)
        self._frame_count = 0
        self._has_failed = False
        self._worn_reason = ""
        if worn_reason:
            self._set_worn_reason(worn_reason)
        self._wearer_ids = [0] if self._tracker.wearer_estimator else []  # reserved for the first wearer track
        self._person_ids = count(len(self._wearer_ids))

    @property
    def frame_count(self) -> int:
        """The number of frames added."""
        return self._frame_count

    def track_frames(
        self,
        frames: Iterable[Frame],
        progress: Callable[[int], None] | None = None,
        read_frames: FrameReader | None = None,
    ) -> None:
        """Track all `frames`, decoding them ahead in a thread.

        Args:
            progress: Is called with the number of frames read.
            read_frames: Reads the same source again, to track people backward from a late detection.
        """
        prefetch_size = min(
            self._config.interval_lag_samples * (self._sampler.max_subframe_count + 1), _MAX_PREFETCH_SIZE
        )
        decoded = prefetch(((frame, frame.picture.thumbnail()) for frame in frames), prefetch_size)
        with self.activate(), closing(decoded):
            for frame, thumbnail in decoded:
                if self.add_frame(frame, thumbnail) and progress:
                    progress(self._frame_count)
            if read_frames:
                self.flush()
                timeline = self._sampler.get_timeline(0, self._frame_count)
                backward_pass = BackwardPass(
                    self._tracer, self._tracker.intervals, timeline, read_frames, self._sampler.max_subframe_count
                )
                self._tracker.trace_backward(backward_pass)

    @contextmanager
    def activate(self) -> Iterator[None]:
        """Start the models. On exit, also by an exception, finish the frames that were added and stop the threads."""
        with limit_library_threads(), self._executor, self._interval_executor:
            for warm_up in self._models.list_warm_ups():
                self._executor.submit(warm_up)  # a failure is raised again at the model's first use
            try:
                yield
            except BaseException:
                with suppress(Exception):
                    # After a failure inside the tracker, repeating its interrupted step could add a sample twice.
                    (self._tracker.complete_intervals if self._has_failed else self.flush)()
                raise
            self.flush()

    def add_frame(self, frame: Frame, thumbnail: np.ndarray) -> SampledFrame | None:
        """Start tracking the next frame, and return it if it is sampled."""
        with self._run_step():
            if self._is_live:
                self._tracker.intervals.check_overload(frame)
            sample = self._sampler.add_frame(frame, thumbnail, is_worn=self._tracker.wearer_estimator is not None)
            if sample:
                self._pipeline.submit(sample)
            self._frame_count += 1
        return sample

    def wait_for_pending(self) -> None:
        """Record the bodies and parts of all samples up to the last keyframe."""
        with self._run_step():
            self._pipeline.wait_for_pending()

    def flush(self) -> None:
        """Finish all work on the frames that were added."""
        with self._run_step():
            self._pipeline.flush()

    def get_observations(self) -> Observations:
        """Return the frames that are fully tracked. This has no side effects, and also works after an exception."""
        frame_count = min([self._frame_count, *self._pipeline.pending_frame_indices])
        timeline = self._sampler.get_timeline(0, frame_count)
        shots = tuple(shot.geometry for shot in self._tracker.shots[: len(timeline.cuts) + 1])
        tracks = self._tracker.get_tracklets(frame_count)
        return replace(timeline, tracks=tracks, shots=shots or (ShotGeometry(),), worn_reason=self._worn_reason)

    def report_recent_tracks(self, first_index: int, context_seconds: float) -> tuple[int, Observations]:
        """Return the latest frames for live output, with the tracks that have enough evidence to be reported.

        Each such track gets its permanent `person_id`, and is from then on exempt from the false-positive filter.

        Args:
            first_index: The window contains all frames from this index on.
            context_seconds: The window is extended backward to this duration.

        Returns:
            The index of the window's first frame, and the window, whose indices are relative to that frame.
        """
        times = self._sampler.times
        start = min(first_index, bisect_right(times, times[-1] - context_seconds))
        window = self._sampler.get_timeline(start, self._frame_count)
        shots = self._tracker.shots[-len(window.cuts) - 1 :]
        tracklets = []
        for shot_index, shot in enumerate(shots):
            for track in (shot.wearer, *shot.tracks):
                if track.last_frame_index >= start and is_reportable_live(track, self._config.track_filter):
                    self._assign_person_id(track)
                    tracklets.append(track.to_tracklet(shot_index, start, self._frame_count))
        geometries = tuple(shot.geometry for shot in shots) or (ShotGeometry(),)
        return start, replace(window, tracks=tracklets, shots=geometries)

    def _assign_person_id(self, track: TrackState) -> None:
        if track.person_id is None:
            track.person_id = self._wearer_ids.pop() if track.is_wearer and self._wearer_ids else next(self._person_ids)

    @contextmanager
    def _run_step(self) -> Iterator[None]:
        self._has_failed = True
        yield
        self._has_failed = False
        if self._tracker.wearer_found_time is not None and not self._worn_reason:
            self._set_worn_reason(f"A wearer was detected at {self._tracker.wearer_found_time:.1f} s.")

    def _set_worn_reason(self, reason: str) -> None:
        self._worn_reason = reason
        logger.info("%s The camera is tracked as worn; worn=False overrides that.", reason)
