import pytest

from kinesphere.tracking.session import TrackingSession


class FrameSpy:
    """Records the numbers of the frames that are tracked, and runs an action when a given frame is read."""

    def __init__(self):
        self.frame_numbers = []
        self.actions = {}

    def observe_frames(self, frames):
        for frame in frames:
            self.actions.pop(frame.index, lambda: None)()
            self.frame_numbers.append(frame.index)
            yield frame


@pytest.fixture
def spy(monkeypatch):
    spy = FrameSpy()
    track_frames = TrackingSession.track_frames
    monkeypatch.setattr(
        TrackingSession,
        "track_frames",
        lambda session, frames, *args: track_frames(session, spy.observe_frames(frames), *args),
    )
    return spy
