"""Conversion of container timestamps to strictly increasing times."""

_MAX_BACKWARD_JITTER_FRAMES = 4
_DUPLICATE_STEP_FRAMES = 0.25


class FrameClock:
    """Maps timestamps to seconds since the first frame. A pause stays a gap, and time continues after a restart."""

    def __init__(self, frame_rate: float, first_timestamp: float | None = None) -> None:
        self._frame_duration = 1 / frame_rate
        self._offset = None if first_timestamp is None else -first_timestamp
        self._last_time: float | None = None

    def advance(self, timestamp: float | None, is_restart: bool = False) -> float:
        """Return the time of the next frame.

        Args:
            timestamp: In seconds, or None if the frame has none.
            is_restart: Whether the frame begins another recording. A backward jump implies that.
        """
        next_time = 0.0 if self._last_time is None else self._last_time + self._frame_duration
        time = next_time
        if timestamp is not None:
            if self._offset is None or is_restart or self._is_backward_jump(timestamp + self._offset):
                self._offset = next_time - timestamp
            time = timestamp + self._offset
        if self._last_time is not None and time <= self._last_time:
            time = self._last_time + _DUPLICATE_STEP_FRAMES * self._frame_duration
        self._last_time = time
        return time

    def _is_backward_jump(self, time: float) -> bool:
        max_jitter = _MAX_BACKWARD_JITTER_FRAMES * self._frame_duration
        return self._last_time is not None and time < self._last_time - max_jitter
