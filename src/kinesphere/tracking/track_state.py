"""The state of one track while its shot is read."""

from dataclasses import replace
from typing import Any

import numpy as np

from kinesphere.observations.estimates import KeypointEstimate
from kinesphere.observations.observations import HAND_LANDMARK_COUNT, Tracklet
from kinesphere.perception.appearance import APPEARANCE_SHAPE, average_appearances, scale_appearance_weights
from kinesphere.perception.estimators import BodyEstimate
from kinesphere.tracking.frame_sampler import SampledFrame
from kinesphere.tracking.intervals.body_landmarks import BodyLandmarks
from kinesphere.tracking.intervals.flow_records import pad_subframe_offsets, smooth_drift
from kinesphere.tracking.intervals.sample_buffer import SampleBuffer
from kinesphere.tracking.motion_model import MotionModel
from kinesphere.tracking.parts.history import PartHistory, PartLayout
from kinesphere.tracking.sample_history import SampleHistory

_MAX_APPEARANCE_WEIGHT = 30  # samples over which the appearance is averaged
_OVERLAPPED_APPEARANCE_FACTOR = 0.15  # such a sample may show the other person's colors
_DRIFT_SIGMA_SECONDS = 0.09
_NO_APPEARANCE = np.zeros(APPEARANCE_SHAPE, np.float32)


class TrackState:
    """One person's samples, with the models of their motion and appearance. A wearer has only samples.

    Attributes:
        is_active: Whether the latest attempt to find the person succeeded.
        is_overlapped: Whether another track was close enough in the latest frame to be confused with this one.
        is_mirrored: Whether the latest estimate that was started is mirrored.
        detection_frames: The indices of the frames in which a detector found the person.
        keyframe_time: Of the latest sample that a model measured.
        unsubmitted: The samples that `IntervalQueue` has yet to complete.
        person_id: Set once the track has been reported live.
    """

    def __init__(self, is_wearer: bool = False) -> None:
        self.is_wearer = is_wearer
        self.is_active = not is_wearer
        self.is_overlapped = False
        self.is_mirrored = False
        self.last_time = -np.inf
        self.keyframe_time = -np.inf
        self.last_frame_index = -1
        self.detection_frames: set[int] = set()
        self.person_id: int | None = None
        self.motion = MotionModel()
        self.appearance = _NO_APPEARANCE
        self.parts: dict[PartLayout, PartHistory] = {}
        self.unsubmitted = SampleBuffer()
        self._samples = SampleHistory()
        self._last_keypoints: KeypointEstimate | None = None
        self._keyframe_index = -1
        self._presence_sum = 0.0

    @property
    def sample_count(self) -> int:
        return len(self._samples)

    @property
    def mean_presence(self) -> float:
        return self._presence_sum / max(self.sample_count, 1)

    def add_wearer_keypoints(self, frame: SampledFrame, keypoints: KeypointEstimate) -> None:
        """Add a keyframe. Frames must be added in order."""
        self._add_sample(frame, keypoints, BodyLandmarks.from_wearer(keypoints))

    def add_estimate(self, frame: SampledFrame, estimate: BodyEstimate) -> None:
        """Add a keyframe, and update the motion and appearance models with it."""
        appearance = self.update_models(frame.time, estimate)
        self._add_sample(frame, estimate.keypoints, BodyLandmarks.from_estimate(estimate), appearance)

    def update_models(self, time: float, estimate: BodyEstimate) -> np.ndarray:
        """Update the motion and appearance models without adding a sample. Return the weighted descriptor."""
        factor = _OVERLAPPED_APPEARANCE_FACTOR if self.is_overlapped else 1
        appearance = scale_appearance_weights(estimate.appearance, factor)
        self.appearance = average_appearances(np.array([self.appearance, appearance]), _MAX_APPEARANCE_WEIGHT)
        self.motion.update(time, estimate)
        return appearance

    def predict_keypoints(self, time: float) -> KeypointEstimate:
        """Return the last keyframe's keypoints, moved rigidly to their position at `time`."""
        keypoints = self._last_keypoints
        assert keypoints is not None
        return keypoints if self.is_wearer else replace(keypoints, rays=self.motion.predict_rays(time))

    def skip_frame(self, frame: SampledFrame, prediction: KeypointEstimate) -> None:
        """Add a placeholder, which `record_body` replaces."""
        self._add_sample(frame, prediction, None)

    def remove_skipped_frames(self) -> list[SampledFrame]:
        """Remove the placeholders after the last keyframe, and return their frames."""
        frames = self.unsubmitted.take_skipped()
        if frames:
            self._presence_sum -= float(
                self._samples.get_range(frames[0].index, frames[-1].index + 1)["presence"].sum()
            )
            self._samples.remove_latest(len(frames))
            self.last_time = self.keyframe_time
            self.last_frame_index = self._keyframe_index
        return frames

    def record_body(self, frame: SampledFrame, body: BodyLandmarks) -> None:
        """Complete the sample in `frame`."""
        self._samples.overwrite(frame.index, **_get_fields(frame, body.to_keypoints(), body))

    def get_keypoints(self, frame: SampledFrame) -> KeypointEstimate | None:
        if frame.index > self.last_frame_index:
            return None
        for sample in self._samples.get_range(frame.index, frame.index + 1):
            return KeypointEstimate(sample["rays"], sample["confidence"], sample["distance"], float(sample["presence"]))
        return None

    def to_tracklet(self, shot_index: int, start: int, stop: int) -> Tracklet:
        """Return a copy of the samples with `start` <= frame index < `stop`, with indices relative to `start`."""
        samples = self._samples.get_range(start, stop)
        frame_indices = samples["frame_index"]
        tracklet = Tracklet(
            frame_indices=frame_indices - start,
            rays=smooth_drift(samples["rays"], samples["drift"], samples["time"], _DRIFT_SIGMA_SECONDS),
            confidence=samples["confidence"].copy(),
            distance=samples["distance"].copy(),
            hands=np.full((len(samples), 2, HAND_LANDMARK_COUNT, 3), np.nan, np.float32),
            hand_confidence=np.zeros((len(samples), 2), np.float32),
            shot_index=shot_index,
            wearer=self.is_wearer,
            is_interpolated=samples["is_interpolated"].copy(),
            subframe_offsets=samples["subframe_offsets"].copy(),
            person_id=self.person_id,
            appearance=None if self.is_wearer else samples["appearance"].copy(),
        )
        for history in self.parts.values():
            tracklet = replace(tracklet, **history.get_tracklet_fields(frame_indices))
        return tracklet

    def _add_sample(
        self,
        frame: SampledFrame,
        keypoints: KeypointEstimate,
        body: BodyLandmarks | None,
        appearance: np.ndarray = _NO_APPEARANCE,
    ) -> None:
        self.unsubmitted.append(frame, body)
        self._samples.append(
            frame.index,
            time=np.float64(frame.time),
            presence=np.float32(keypoints.presence),
            appearance=appearance,
            **_get_fields(frame, keypoints, body),
        )
        self._presence_sum += keypoints.presence
        self.is_active = True
        self.last_time = frame.time
        self.last_frame_index = frame.index
        if body:
            self._last_keypoints = keypoints
            self.keyframe_time = frame.time
            self._keyframe_index = frame.index


def _get_fields(frame: SampledFrame, keypoints: KeypointEstimate, body: BodyLandmarks | None) -> dict[str, Any]:
    drift = body.drift if body and body.drift is not None else np.zeros_like(keypoints.rays)
    return {
        "rays": keypoints.rays.astype(np.float32),
        "confidence": keypoints.confidence.astype(np.float32),
        "distance": keypoints.distance.astype(np.float32),
        "is_interpolated": np.bool(body is None or body.is_interpolated),
        "drift": drift.astype(np.float16),
        "subframe_offsets": pad_subframe_offsets(frame, len(keypoints.rays), body),
    }
