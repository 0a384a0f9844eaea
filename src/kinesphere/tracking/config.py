"""The tracker's parameters. Each component defines its own, next to the code that uses them."""

import math
from dataclasses import dataclass, field, replace

from kinesphere.tracking.association import AssociationConfig
from kinesphere.tracking.camera_motion import CameraMode
from kinesphere.tracking.detection.confirmation import ConfirmationConfig
from kinesphere.tracking.detection.scheduler import DetectionSchedulerConfig
from kinesphere.tracking.keyframes import KeyframeConfig
from kinesphere.tracking.track_filters import TrackFilterConfig
from kinesphere.tracking.wearer_search import WearerSearchConfig

_MAX_HELD_PIXELS = 100_000_000
_MIN_HISTORY_SAMPLES = 4
_MAX_INTERVAL_FRAMES = 13
_MAX_LAG_SECONDS = 1.0
_LIVE_INTERVAL_SECONDS = 0.11  # two samples at 30 frames/s, and one dropped frame


@dataclass(frozen=True, kw_only=True)
class TrackerConfig:
    """The parameters of the first stage.

    Attributes:
        camera: Overrides the detection of camera motion.
        max_track_count: The limit on simultaneously active tracks.
        history_samples: How many recent samples are held, through which a new track is traced back.
        interval_lag_samples: How far the work between keyframes, and part tracking, may run behind the tracker.
        detection_lag_samples: The same for the detectors.
        termination_delay_seconds: How long a lost track is held after `association.max_gap_seconds`, since a
            detection may be traced back in time.
    """

    camera: CameraMode | None = None
    max_track_count: int = 64
    history_samples: int = 24
    interval_lag_samples: int = 16
    detection_lag_samples: int = 3
    termination_delay_seconds: float = 1.0
    association: AssociationConfig = field(default_factory=AssociationConfig)
    confirmation: ConfirmationConfig = field(default_factory=ConfirmationConfig)
    keyframes: KeyframeConfig = field(default_factory=KeyframeConfig)
    scheduler: DetectionSchedulerConfig = field(default_factory=DetectionSchedulerConfig)
    track_filter: TrackFilterConfig = field(default_factory=TrackFilterConfig)
    wearer_search: WearerSearchConfig = field(default_factory=WearerSearchConfig)

    def limit_memory(self, frame_pixels: int, frame_rate: float, frames_per_sample: int) -> TrackerConfig:
        """Return the parameters that hold a bounded number of pixels of a source."""
        sample_count = max(_MAX_HELD_PIXELS // (frame_pixels * frames_per_sample), _MIN_HISTORY_SAMPLES)
        interval_seconds = min(self.keyframes.max_interval_seconds, _MAX_INTERVAL_FRAMES / frame_rate)
        return replace(
            self,
            history_samples=min(self.history_samples, sample_count),
            interval_lag_samples=min(
                self.interval_lag_samples, sample_count // 2, math.ceil(_MAX_LAG_SECONDS * frame_rate)
            ),
            keyframes=replace(self.keyframes, max_interval_seconds=interval_seconds),
        )

    def limit_latency(self) -> TrackerConfig:
        """Return the parameters for live use, where a result waits for the next keyframe, and time for it is fixed."""
        keyframes = replace(
            self.keyframes,
            max_interval_seconds=min(self.keyframes.max_interval_seconds, _LIVE_INTERVAL_SECONDS),
            short_interval_seconds=_LIVE_INTERVAL_SECONDS,
            can_bisect=False,
        )
        return replace(self, keyframes=keyframes)
