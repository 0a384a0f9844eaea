"""A track's latest samples, until they form an interval from one keyframe to another."""

from kinesphere.tracking.frame_sampler import SampledFrame
from kinesphere.tracking.intervals.body_landmarks import BodyLandmarks

type BodySample = tuple[SampledFrame, BodyLandmarks | None]
"""A frame with the model's estimate, or with None if it was skipped."""


class SampleBuffer:
    def __init__(self) -> None:
        self._samples: list[BodySample] = []
        self._anchor: BodySample | None = None  # where the last interval ended

    @property
    def frames(self) -> list[SampledFrame]:
        return [frame for frame, _ in self._samples]

    def append(self, frame: SampledFrame, body: BodyLandmarks | None) -> None:
        self._samples.append((frame, body))

    def clear(self) -> None:
        """Release all frames."""
        self._samples = []
        self._anchor = None

    def take_skipped(self) -> list[SampledFrame]:
        """Remove and return the frames after the last keyframe."""
        frames: list[SampledFrame] = []
        while self._samples and not self._samples[-1][1]:
            frames.insert(0, self._samples.pop()[0])
        return frames

    def take_interval(self, max_seconds: float, is_urgent: bool) -> list[BodySample]:
        """Remove and return the samples up to the last keyframe within `max_seconds`, or else the first after that.

        The result starts with the keyframe before them, and is empty until they are known. A sample that follows a
        gap is returned alone.
        """
        samples = self._samples
        if not samples:
            return []
        if self._anchor is None or samples[0][0].sample_number > self._anchor[0].sample_number + 1:
            self._anchor = samples.pop(0)
            return [self._anchor]
        count = 0
        is_complete = is_urgent
        for index, (frame, body) in enumerate(samples):
            if frame.sample_number > self._anchor[0].sample_number + index + 1:
                is_complete = True
                break
            count = index + 1 if body else count
            if count and frame.is_keyframe_due(self._anchor[0].time, max_seconds):
                is_complete = True
                break
        if not (count and is_complete):
            return []
        interval = [self._anchor, *samples[:count]]
        self._anchor = interval[-1]
        del samples[:count]
        return interval
