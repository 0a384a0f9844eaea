"""Reads parts of a file again, to follow people backward from where they were first detected."""

from collections import deque
from collections.abc import Callable, Generator
from contextlib import closing

import numpy as np

from kinesphere.observations.observations import Observations
from kinesphere.tracking.frame_sampler import SampledFrame
from kinesphere.tracking.intervals.interval_queue import IntervalQueue
from kinesphere.tracking.shot_state import OpenTrace, ShotState
from kinesphere.tracking.tracing import PersonTracer, add_trace
from kinesphere.tracking.track_state import TrackState
from kinesphere.video.clip import Frame

type FrameReader = Callable[[float], Generator[Frame]]
"""Yields the source's frames from a time in seconds on."""


class BackwardPass:
    """Continues the traces that reached the oldest frame in memory. A clip without any is not read again.

    Frames are read in chunks, each of which becomes a track of its own. `link_tracklets` joins them.
    """

    def __init__(
        self,
        tracer: PersonTracer,
        intervals: IntervalQueue,
        timeline: Observations,
        read_frames: FrameReader,
        max_subframe_count: int,
    ) -> None:
        self._tracer = tracer
        self._intervals = intervals
        self._max_subframe_count = max_subframe_count
        self._timeline = timeline
        self._read_frames = read_frames
        self._sampled_indices = np.flatnonzero(timeline.sample_indices == np.arange(len(timeline.times)))

    def continue_trace(self, shot: ShotState, shot_index: int, trace: OpenTrace) -> None:
        """Add tracks to `shot` until the person of `trace` is lost, is already tracked, or the shot starts."""
        timeline = self._timeline
        shot_start = int(np.searchsorted(timeline.frames, timeline.cuts[shot_index - 1])) if shot_index else 0
        first, stop = np.searchsorted(self._sampled_indices, [max(trace.start, shot_start), trace.stop]).tolist()
        chunk_size = shot.recent_frames.maxlen or 1
        whole_shot = ShotState(chunk_size)
        whole_shot.wearer = shot.wearer
        whole_shot.tracks = shot.tracks + shot.terminated_tracks
        while stop > first and not trace.cursor.is_finished:
            start = max(stop - chunk_size, first)
            estimates = self._tracer.trace_person(whole_shot, reversed(self._read_samples(start, stop)), trace.cursor)
            track = TrackState()
            add_trace(whole_shot, track, estimates)
            track.is_active = False
            self._intervals.submit([track])
            self._intervals.collect()
            if estimates:
                shot.terminated_tracks.append(track)
            stop = start

    def _read_samples(self, start: int, stop: int) -> list[SampledFrame]:
        """Return the samples with `start` <= sample number < `stop`."""
        timeline = self._timeline
        indices = self._sampled_indices
        sample_numbers = {int(timeline.frames[indices[number]]): number for number in range(start, stop)}
        last_frame_number = max(sample_numbers)
        samples: list[SampledFrame] = []
        subframes: deque[Frame] = deque(maxlen=self._max_subframe_count)
        with closing(self._read_frames(float(timeline.times[indices[start]]))) as frames:
            for frame in frames:
                if (number := sample_numbers.get(frame.index)) is None:
                    subframes.append(frame)
                else:
                    sample = SampledFrame(
                        index=int(indices[number]),
                        sample_number=number,
                        time=frame.time,
                        image=frame.picture,
                        thumbnail=frame.picture.thumbnail(),
                        subframes=tuple(subframes),
                        max_subframe_count=self._max_subframe_count,
                    )
                    samples.append(sample)
                    subframes.clear()
                if frame.index >= last_frame_number:
                    break
        return samples
