"""Decides on which frames the body estimator runs for each track."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from kinesphere.lenses.lens import Lens
from kinesphere.perception.estimators import BodyEstimate, BodyEstimator
from kinesphere.tracking.frame_sampler import SampledFrame
from kinesphere.tracking.motion_model import MotionModel
from kinesphere.tracking.roi_refinement import estimate_until_aligned
from kinesphere.tracking.track_state import TrackState

_MAX_DENSE_INTERVALS = 2.5  # between keyframes, in samples


@dataclass(frozen=True, kw_only=True)
class KeyframeConfig:
    """Speeds are those of `MotionModel`.

    Attributes:
        retry_seconds: How long a lost track is searched for in its last ROI.
        max_interval_seconds: Between a person's keyframes. `intervals` adds more wherever optical flow fails.
        moving_interval_seconds: The same while a joint is faster than `max_resting_joint_speed`.
        short_interval_seconds: The same while one is faster than `max_slow_joint_speed`, and for a wearer.
        can_bisect: Whether `intervals` may add keyframes.
        min_fast_trunk_speed: Above this, a track needs the ROI from the frame immediately before.
        min_fast_roll_rate: The same for its rotation in the image.
    """

    retry_seconds: float = 0.3
    max_interval_seconds: float = 0.21
    moving_interval_seconds: float = 0.17
    short_interval_seconds: float = 0.07
    can_bisect: bool = True
    max_resting_joint_speed: float = 0.4
    max_slow_joint_speed: float = 1.5
    min_fast_trunk_speed: float = 4.0
    min_fast_roll_rate: float = 3.0


class KeyframePolicy:
    """Schedules as many keyframes as association needs: every sample only if a person is fast or near another."""

    def __init__(self, estimator: BodyEstimator, lens: Lens, config: KeyframeConfig) -> None:
        self._estimator = estimator
        self._lens = lens
        self._config = config

    def is_expected(self, track: TrackState, frame: SampledFrame) -> bool:
        """Return whether `track` is active, or was lost just before `frame`."""
        return track.is_active or frame.time - track.last_time < self._config.retry_seconds

    def is_fast(self, track: TrackState) -> bool:
        motion = track.motion
        config = self._config
        return track.is_active and (
            motion.trunk_speed > config.min_fast_trunk_speed or abs(motion.roll_rate) > config.min_fast_roll_rate
        )

    def is_wearer_skipped(self, wearer: TrackState, frame: SampledFrame) -> bool:
        return wearer.is_active and not frame.is_keyframe_due(wearer.keyframe_time, self._config.short_interval_seconds)

    def create_task(self, track: TrackState, frame: SampledFrame) -> Callable[[], BodyEstimate] | None:
        """Return the work that finds `track` in `frame`, which any thread may run, or None to skip the frame."""
        can_skip = track.is_active and not (track.is_overlapped or self.is_fast(track))
        if can_skip and not frame.is_keyframe_due(track.keyframe_time, self._compute_interval(track.motion)):
            return None
        # Mirroring alternates, so that the model's one-sided errors cancel over time. Where every sample may be
        # measured it follows their parity, since swapped legs are corrected best if they last for one sample.
        is_dense = frame.is_high_rate and frame.time - track.keyframe_time < _MAX_DENSE_INTERVALS * frame.interval
        track.is_mirrored = frame.is_skippable if is_dense else not track.is_mirrored
        roi = track.motion.predict_roi(frame.time)
        repeat_count = int(track.is_active and track.last_time > track.keyframe_time)  # the prediction is then older
        return partial(
            estimate_until_aligned, self._estimator, frame.image, self._lens, roi, track.is_mirrored, repeat_count
        )

    def _compute_interval(self, motion: MotionModel) -> float:
        config = self._config
        if motion.max_joint_speed > config.max_slow_joint_speed:
            return min(config.max_interval_seconds, config.short_interval_seconds)
        if motion.max_joint_speed > config.max_resting_joint_speed:
            return min(config.max_interval_seconds, config.moving_interval_seconds)
        return config.max_interval_seconds
