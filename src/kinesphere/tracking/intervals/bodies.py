"""A body's keypoints in the samples that the tracker skipped."""

from collections.abc import Sequence
from functools import partial
from itertools import pairwise

import numpy as np

from kinesphere.geometry.rotations import build_look_at_rotation
from kinesphere.lenses.lens import Lens
from kinesphere.lenses.virtual_camera import VirtualCamera
from kinesphere.motion.joint_sets import BODY_KEYPOINTS_2D
from kinesphere.perception.estimators import BodyEstimator
from kinesphere.tracking.association import AssociationConfig, compute_axis_distance
from kinesphere.tracking.frame_sampler import SampledFrame
from kinesphere.tracking.intervals.bisection import IntervalFiller
from kinesphere.tracking.intervals.body_landmarks import BodyLandmarks
from kinesphere.tracking.intervals.landmarks import interpolate_linearly
from kinesphere.tracking.intervals.propagation import FlowConfig, propagate_landmarks

_MAX_AXIS_DISTANCE = 0.3  # of an estimate from the path between its neighbors, in units of `BodyEstimate.size`
# The model locates knuckles and the ends of the feet less exactly than the joints next to them.
_ERROR_WEIGHTS = np.array([0.5 if name.endswith(("_1", "heel", "toe")) else 1 for name in BODY_KEYPOINTS_2D])
FLOW_CONFIG = FlowConfig(pixel_size=0.006, tolerance=0.09, error_weights=_ERROR_WEIGHTS)


class BodyIntervalTracker:
    def __init__(self, estimator: BodyEstimator, lens: Lens, config: AssociationConfig) -> None:
        self._estimator = estimator
        self._lens = lens
        self._config = config

    def track_interval(
        self, frames: Sequence[SampledFrame], keyframes: Sequence[BodyLandmarks | None], can_bisect: bool
    ) -> list[BodyLandmarks]:
        """Return the body in all consecutive `frames`. `keyframes` has it in the first, the last and any others.

        A wearer spans the whole sphere, and is interpolated without flow.
        """
        propagate = partial(propagate_landmarks, lens=self._lens, config=FLOW_CONFIG)
        filler = IntervalFiller[BodyLandmarks](frames, partial(self._estimate_body, frames), propagate, can_bisect)
        known = [(index, body) for index, body in enumerate(keyframes) if body]
        bodies = [known[0][1]]
        for (start, first), (stop, last) in pairwise(known):
            interpolated = interpolate_linearly(frames[start : stop + 1], first, last)
            tracked = filler.fill_interval(start, stop, first, last) if first.roi else interpolated
            bodies += [body or fallback for body, fallback in zip(tracked, interpolated, strict=True)]
        return bodies

    def _estimate_body(
        self, frames: Sequence[SampledFrame], index: int, neighbors: Sequence[BodyLandmarks]
    ) -> BodyLandmarks | None:
        frame = frames[index]
        roi = _average_rois([body.roi for body in neighbors if body.roi])
        is_mirrored = frame.sample_number % 2 == 1
        estimate = self._estimator.estimate_keypoints(frame.image, self._lens, roi, is_mirrored)
        keypoints = estimate.keypoints
        expected = np.linspace(neighbors[0].points, neighbors[-1].points, 3)
        distance = (
            min(compute_axis_distance(rays, keypoints.rays, keypoints.confidence) for rays in expected) / estimate.size
        )
        is_match = keypoints.presence > self._config.min_active_presence and distance < _MAX_AXIS_DISTANCE
        return BodyLandmarks.from_estimate(estimate) if is_match else None


def _average_rois(rois: Sequence[VirtualCamera]) -> VirtualCamera:
    _, down, forward = np.mean([roi.axes for roi in rois], 0).T
    x, y = np.mean([roi.center for roi in rois], 0)
    return VirtualCamera(
        build_look_at_rotation(forward, down), float(np.mean([roi.half_extent for roi in rois])), (x, y)
    )
