"""The tracks and the recent frames of one shot."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from kinesphere.observations.estimates import KeypointEstimate
from kinesphere.observations.observations import ShotGeometry
from kinesphere.tracking.camera_motion import CameraMotionDetector
from kinesphere.tracking.frame_sampler import SampledFrame
from kinesphere.tracking.track_state import TrackState


@dataclass
class TraceCursor:
    """The state of a trace, which follows one person through frames that were already processed.

    Attributes:
        track: Holds the motion and appearance models, and no samples.
        explained_time: The latest time at which the person was found, or was behind a tracked person.
    """

    track: TrackState
    explained_time: float
    is_finished: bool = False


@dataclass(frozen=True)
class OpenTrace:
    """A backward trace of `track` that reached the oldest frame in memory. Frame indices `start` to `stop` remain."""

    track: TrackState
    cursor: TraceCursor
    start: int
    stop: int


class ShotState:
    """What the tracker's components read and update.

    Attributes:
        tracks: The people who are active, or lost for so short a time that they may be found again.
        terminated_tracks: The earlier ones that passed the false-positive filter.
        wearer: It has no samples unless the camera is worn.
        recent_frames: The latest samples, oldest first.
        camera_motion: None if the background is not analyzed.
    """

    def __init__(self, history_size: int, camera_motion: CameraMotionDetector | None = None) -> None:
        self.tracks: list[TrackState] = []
        self.terminated_tracks: list[TrackState] = []
        self.open_traces: list[OpenTrace] = []
        self.wearer = TrackState(is_wearer=True)
        self.recent_frames: deque[SampledFrame] = deque(maxlen=history_size)
        self.sample_count = 0
        self.camera_motion = camera_motion

    @property
    def geometry(self) -> ShotGeometry:
        if self.camera_motion is None or self.wearer.sample_count:
            return ShotGeometry(camera_moves=True)
        return self.camera_motion.shot_geometry

    @property
    def all_tracks(self) -> list[TrackState]:
        return [*self.tracks, self.wearer]

    def release_frames(self) -> None:
        self.recent_frames.clear()
        for track in self.all_tracks:
            track.unsubmitted.clear()

    def add_frame(self, frame: SampledFrame) -> None:
        self.recent_frames.append(frame)
        self.sample_count += 1

    def get_keypoints(self, frame: SampledFrame) -> dict[TrackState, KeypointEstimate]:
        """Return the keypoints of each track that has a sample in `frame`. The wearer is not included."""
        return {track: keypoints for track in self.tracks if (keypoints := track.get_keypoints(frame))}

    def get_people_rays(self, frame: SampledFrame) -> list[np.ndarray]:
        """Return the (keypoints, 3) rays of everyone in `frame`, including the wearer."""
        return [keypoints.rays for track in self.all_tracks if (keypoints := track.get_keypoints(frame))]
