"""Fills the samples between two keyframes, and runs the model on more of them only where that fails."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from kinesphere.tracking.frame_sampler import SampledFrame
from kinesphere.tracking.intervals.landmarks import Landmarks, interpolate_linearly


@dataclass(frozen=True)
class IntervalFiller[L: Landmarks]:
    """The means to find one body, hand or face in consecutive samples.

    Attributes:
        estimate: Runs the model on `frames[index]`, given the landmarks in one or two nearby frames. It returns None
            if it finds nothing that matches them.
        interpolate: Returns the landmarks in all of some frames but the first, given those at both ends, or None if
            it is in doubt. It must accept two adjacent frames.
        can_bisect: If false, the model never runs, and a doubtful interval is interpolated linearly.
    """

    frames: Sequence[SampledFrame]
    estimate: Callable[[int, Sequence[L]], L | None]
    interpolate: Callable[[Sequence[SampledFrame], L, L], list[L] | None]
    can_bisect: bool = True

    def fill_interval(self, start: int, stop: int, first: L | None, last: L | None) -> list[L | None]:
        """Return the landmarks for `start` < index <= `stop`, given those at both. None stands for not found.

        If only one end was found, the bisection locates the last sample in which the model finds it.
        """
        frames = self.frames[start : stop + 1]
        if first and last and (states := self.interpolate(frames, first, last)):
            return [*states]
        if first and last and not self.can_bisect:
            return [*interpolate_linearly(frames, first, last)]
        if stop == start + 1 or not ((first or last) and self.can_bisect):
            return [*[None] * (stop - start - 1), last]
        index = (start + stop) // 2
        middle = self.estimate(index, [state for state in (first, last) if state])
        return self.fill_interval(start, index, first, middle) + self.fill_interval(index, stop, middle, last)
