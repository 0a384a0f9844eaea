"""The estimators that one tracking run uses."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from kinesphere.perception.estimators import BodyEstimator, EgocentricEstimator, PartEstimator, PersonDetector
from kinesphere.perception.leg_detector import LegDetector


@dataclass(frozen=True, kw_only=True)
class PerceptionModels:
    """The estimators of one tracking run.

    Attributes:
        detectors: Each searches its own tiles. With none, only the wearer is tracked.
        leg_detector: Finds people whose upper body is above the image.
        parts: By key of `tracking.parts.registry.PART_TRACKERS`.
        wearer: None if the camera cannot be worn.
        wearer_probe: If set, `wearer` runs only after this estimator has found a wearer.
    """

    body: BodyEstimator
    detectors: tuple[PersonDetector, ...] = ()
    leg_detector: LegDetector | None = None
    parts: Mapping[str, PartEstimator] = field(default_factory=dict)
    wearer: EgocentricEstimator | None = None
    wearer_probe: EgocentricEstimator | None = None

    def list_warm_ups(self) -> list[Callable[[], None]]:
        """Return the functions that compile the 2D models in use. They can run in parallel."""
        warm_ups = [detector.warm_up for detector in self.detectors]
        if self.detectors:
            warm_ups.append(self.body.warm_up)
        return warm_ups + [estimator.warm_up for estimator in self.parts.values()]
