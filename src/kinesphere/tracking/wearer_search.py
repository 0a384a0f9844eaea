"""Decides from the images whether a 360° camera is worn."""

from collections.abc import Iterable
from dataclasses import dataclass

from kinesphere.perception.estimators import EgocentricEstimator
from kinesphere.tracking.frame_sampler import SampledFrame
from kinesphere.video.picture import Picture


@dataclass(frozen=True, kw_only=True)
class WearerSearchConfig:
    """The criteria for enabling egocentric tracking automatically.

    Attributes:
        min_presence: The score above which an image counts as showing a wearer.
        probe_interval_seconds: Between probes, while the last one was negative.
        min_consecutive_count: The positive samples in a row that confirm a wearer after the source's start.
    """

    min_presence: float = 0.9
    probe_interval_seconds: float = 0.25
    min_consecutive_count: int = 6


class WearerSearch:
    """Probes a source for a wearer, at its start and then periodically."""

    def __init__(self, estimator: EgocentricEstimator, config: WearerSearchConfig) -> None:
        self._estimator = estimator
        self._config = config
        self._probe_time = -float("inf")
        self._consecutive_count = 0

    def is_majority_worn(self, images: Iterable[Picture]) -> bool:
        votes = [self._has_wearer(image) for image in images]
        return 2 * sum(votes) > len(votes)

    def update(self, frame: SampledFrame) -> bool:
        """Add the next sample, and return whether a wearer is confirmed."""
        is_due = frame.time - self._probe_time >= self._config.probe_interval_seconds
        if is_due or frame.is_shot_start or self._consecutive_count:
            self._probe_time = frame.time
            self._consecutive_count = self._consecutive_count + 1 if self._has_wearer(frame.image) else 0
        return self._consecutive_count >= self._config.min_consecutive_count

    def _has_wearer(self, image: Picture) -> bool:
        keypoints = self._estimator.estimate_keypoints(image)
        return keypoints is not None and keypoints.presence > self._config.min_presence
