"""Selects the frames on which models run, and divides the source into shots."""

import logging
import math
from bisect import bisect_right
from collections import deque
from dataclasses import dataclass

import numpy as np

from kinesphere.observations.observations import Observations
from kinesphere.tracking.shot_boundaries import ShotBoundaryDetector, is_blank
from kinesphere.video.clip import Frame
from kinesphere.video.picture import Picture

logger = logging.getLogger(__name__)

MIN_SAMPLE_INTERVAL = 1 / 38
"""Seconds between samples: every frame at 30 frames/s, and every second frame at 50 or 60."""
_MAX_SKIPPABLE_INTERVAL = 0.045  # seconds
_MIN_PAUSE_SECONDS = 2.0
_MIN_PAUSE_INTERVALS = 4  # so that a time-lapse is not a series of pauses


@dataclass(frozen=True, eq=False)
class SampledFrame:
    """A frame on which models may run.

    Attributes:
        index: Its index among all frames read.
        sample_number: Its index among the sampled frames.
        interval: Seconds since the previous sample, or infinity if there is none. Dropped frames do not count.
        subframes: The frames between that sample and this one, which only optical flow reads.
        max_subframe_count: The limit on their number, which is constant for a source.
    """

    index: int
    sample_number: int
    time: float
    image: Picture
    thumbnail: np.ndarray
    is_shot_start: bool = False
    interval: float = math.inf
    subframes: tuple[Frame, ...] = ()
    max_subframe_count: int = 0

    @property
    def is_high_rate(self) -> bool:
        return self.interval < _MAX_SKIPPABLE_INTERVAL

    @property
    def is_skippable(self) -> bool:
        """True for every second sample at high rates. Keyframes avoid those, so that they fall together."""
        return self.sample_number % 2 == 1 and self.is_high_rate

    def is_keyframe_due(self, keyframe_time: float, max_seconds: float) -> bool:
        """Return whether waiting for a later sample would leave more than `max_seconds` after `keyframe_time`."""
        step = 2 if self.is_high_rate and not self.is_skippable else 1
        return self.time + step * self.interval - keyframe_time > max_seconds


class FrameSampler:
    """Records every frame read. A shot ends at a cut, or at a pause in the timestamps, so no track bridges one.

    Args:
        frame_rate: The source's nominal rate, against which its first interval is compared.
    """

    def __init__(self, frame_rate: float) -> None:
        self.times: list[float] = []
        self.sample_indices: list[int] = []
        self._frame_numbers: list[int] = []
        self._cut_indices: list[int] = []
        self._boundary_detector = ShotBoundaryDetector()
        self._sample_count = 0
        self._frame_interval = 1 / frame_rate
        self._is_after_pause = False
        self.max_subframe_count = max(math.ceil(frame_rate * MIN_SAMPLE_INTERVAL) - 1, 0)
        self._subframes: deque[Frame] = deque(maxlen=self.max_subframe_count)

    def add_frame(self, frame: Frame, thumbnail: np.ndarray, is_worn: bool = False) -> SampledFrame | None:
        """Record the next frame, and return it if it is sampled."""
        index = len(self.times)
        previous_sample_index = self.sample_indices[-1] if index else -1
        self._is_after_pause |= self._detect_pause(frame)
        self._frame_numbers.append(frame.index)
        self.times.append(frame.time)
        if is_blank(thumbnail):
            self.sample_indices.append(-1)
            return None

        is_cut = self._boundary_detector.detect_cut(thumbnail, is_worn) or self._is_after_pause
        self._is_after_pause = False
        is_shot_start = is_cut or self._sample_count == 0
        if is_cut and self._sample_count:
            self._cut_indices.append(index)
        has_predecessor = not is_shot_start and previous_sample_index >= 0
        interval = frame.time - self.times[previous_sample_index] if has_predecessor else math.inf
        if interval < MIN_SAMPLE_INTERVAL:
            self.sample_indices.append(previous_sample_index)
            self._subframes.append(frame)
            return None

        self.sample_indices.append(index)
        if has_predecessor:
            interval *= (index - previous_sample_index) / max(
                frame.index - self._frame_numbers[previous_sample_index], 1
            )
        sample = SampledFrame(
            index=index,
            sample_number=self._sample_count,
            time=frame.time,
            image=frame.picture,
            thumbnail=thumbnail,
            is_shot_start=is_shot_start,
            interval=interval,
            subframes=tuple(self._subframes) if has_predecessor else (),
            max_subframe_count=self.max_subframe_count,
        )
        self._sample_count += 1
        self._subframes.clear()
        return sample

    def get_timeline(self, start: int, stop: int) -> Observations:
        """Return the frames with `start` <= index < `stop`, with no tracks and with indices relative to `start`."""
        cut_indices = self._cut_indices[bisect_right(self._cut_indices, start) :]
        return Observations(
            frames=np.array(self._frame_numbers[start:stop], np.int64),
            times=np.array(self.times[start:stop]),
            sample_indices=np.array(self.sample_indices[start:stop], np.int64) - start,
            cuts=tuple(self._frame_numbers[index] for index in cut_indices if index < stop),
            tracks=[],
        )

    def _detect_pause(self, frame: Frame) -> bool:
        """Frames that a live source dropped are no pause, so the interval is taken per frame number."""
        if not self.times:
            return False
        interval = (frame.time - self.times[-1]) / max(frame.index - self._frame_numbers[-1], 1)
        is_pause = interval > max(_MIN_PAUSE_SECONDS, _MIN_PAUSE_INTERVALS * self._frame_interval)
        self._frame_interval = interval
        if is_pause:
            logger.info("There are no frames from %.1f s to %.1f s: a new shot starts.", self.times[-1], frame.time)
        return bool(is_pause)
