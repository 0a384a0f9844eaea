"""Detects that live tracking cannot keep up with its source."""

from kinesphere.video.clip import Frame

_WINDOW_SECONDS = 3.0
_MAX_DROPPED_FRACTION = 0.2
_SUFFICIENT_FRAME_RATE = 24  # the frames that a faster source drops above this rate are no loss


class OverloadMonitor:
    """Counts the frames that the source dropped in consecutive windows. The first, when models compile, is ignored."""

    def __init__(self) -> None:
        self._window_start: tuple[int, float] | None = None  # a frame's number and time
        self._frame_count = 0
        self._is_first_window = True

    def detect_overload(self, frame: Frame) -> bool:
        """Add the next frame that was read, and return whether it ends a window with too many dropped frames."""
        if self._window_start is None:
            self._window_start = (frame.index, frame.time)
            return False
        self._frame_count += 1
        start_number, start_time = self._window_start
        seconds = frame.time - start_time
        if seconds < _WINDOW_SECONDS:
            return False
        expected_count = min(
            (1 - _MAX_DROPPED_FRACTION) * (frame.index - start_number), _SUFFICIENT_FRAME_RATE * seconds
        )
        is_overloaded = self._frame_count < expected_count and not self._is_first_window
        self._window_start = (frame.index, frame.time)
        self._frame_count = 0
        self._is_first_window = False
        return is_overloaded
