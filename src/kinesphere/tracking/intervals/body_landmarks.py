"""A body's estimate as `Landmarks`."""

from dataclasses import dataclass

import numpy as np

from kinesphere.geometry.vectors import compute_lengths
from kinesphere.lenses.virtual_camera import VirtualCamera
from kinesphere.observations.estimates import KeypointEstimate
from kinesphere.perception.estimators import BodyEstimate
from kinesphere.tracking.intervals.landmarks import Landmarks


@dataclass(frozen=True, eq=False, kw_only=True)
class BodyLandmarks(Landmarks):
    """`roi` frames the pose, and is None for a wearer, whose points are in meters."""

    roi: VirtualCamera | None = None

    @classmethod
    def from_estimate(cls, estimate: BodyEstimate) -> BodyLandmarks:
        keypoints = estimate.keypoints
        return cls(
            points=keypoints.rays,
            confidence=keypoints.confidence,
            presence=keypoints.presence,
            size=estimate.size,
            roi=estimate.next_roi,
        )

    @classmethod
    def from_wearer(cls, keypoints: KeypointEstimate) -> BodyLandmarks:
        points = keypoints.rays * keypoints.distance[:, None]
        return cls(points=points, confidence=keypoints.confidence, presence=keypoints.presence, size=np.pi)

    def to_keypoints(self) -> KeypointEstimate:
        distance = compute_lengths(self.points) * (np.nan if self.roi else 1)
        return KeypointEstimate(self.rays, self.confidence, distance, self.presence)
