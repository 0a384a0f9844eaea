"""The part tracker for hands. A hand's side comes from its arm, never from the hand model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from kinesphere.geometry.rotations import build_look_at_rotation
from kinesphere.geometry.vectors import compute_angle_between, compute_lengths, normalize_vectors
from kinesphere.lenses.coverage import compute_pixels_per_radian, is_in_view
from kinesphere.lenses.lens import Lens
from kinesphere.lenses.virtual_camera import VirtualCamera
from kinesphere.observations.estimates import KeypointEstimate
from kinesphere.perception.estimators import PartEstimator
from kinesphere.tracking.frame_sampler import SampledFrame
from kinesphere.tracking.intervals.landmarks import Landmarks
from kinesphere.tracking.intervals.propagation import FlowConfig, propagate_landmarks
from kinesphere.tracking.parts.hand_priors import HandRoiPrior, compute_hand_priors
from kinesphere.tracking.parts.history import HandHistory, PartLayout

_PALM_LANDMARKS = [0, 5, 9, 13, 17]  # the wrist and the four knuckles
_MAX_INITIAL_HALF_ANGLE = 1.0  # radians


@dataclass(frozen=True, kw_only=True)
class HandTrackerConfig:
    """Distances are in hand lengths.

    Attributes:
        min_initial_presence: Below this score in the prior's ROI, no refined ROI is tried.
        initial_roi_radius: Of the ROI that the prior alone gives.
        min_roi_pixels: The source resolution below which fingers cannot be resolved.
        max_slow_motion: Of the arm from one keyframe to the next. Beyond it, the predicted ROI would be too coarse.
        max_coarse_pixels: A hand that is shorter in the image, and spans less than `max_coarse_angle` radians, is
            coarse, and so is a wearer's. The model's own error then exceeds that of optical flow, so more runs of it
            gain little. `coarse_flow` and `max_coarse_motion` then replace `flow` and `max_slow_motion`.
        max_duplicate_distance: The mean landmark distance below which two estimates are of one hand.
        max_touching_distance: The distance of the priors below which both hands may coincide, as in clapping.
    """

    min_presence: float = 0.5
    min_initial_presence: float = 0.03
    max_prior_distance: float = 0.75
    initial_roi_radius: float = 0.65
    min_roi_pixels: float = 28
    max_slow_motion: float = 0.3
    max_coarse_motion: float = 0.8
    max_coarse_pixels: float = 120
    max_coarse_angle: float = 0.08
    max_duplicate_distance: float = 0.13
    max_touching_distance: float = 0.35
    flow: FlowConfig = FlowConfig(pixel_size=0.02, tolerance=0.1, min_appearance_change=0.5)  # noqa: RUF009 (frozen)
    coarse_flow: FlowConfig = FlowConfig(pixel_size=0.02, tolerance=0.6, min_appearance_change=0.5)  # noqa: RUF009


@dataclass(frozen=True, eq=False, kw_only=True)
class HandState(Landmarks):
    """One hand's 21 points, scaled so that the wrist is at distance 1. `prior` is from the nearest keyframe."""

    prior: HandRoiPrior

    @cached_property
    def center(self) -> np.ndarray:
        return normalize_vectors(self.points[_PALM_LANDMARKS].mean(0))

    @property
    def prior_distance(self) -> float:
        """The distance from the palm to where the prior places it, in hand lengths."""
        return float(compute_angle_between(self.center, self.prior.wrist + 2 * self.prior.knuckles)) / self.prior.length


class HandTracker:
    """A `PartTracker` whose instances are the left and the right hand."""

    layout = PartLayout(instance_count=2, create_history=HandHistory)

    def __init__(self, estimator: PartEstimator, lens: Lens, config: HandTrackerConfig | None = None) -> None:
        self._estimator = estimator
        self._lens = lens
        self._config = config or HandTrackerConfig()

    def compute_prior(self, body: KeypointEstimate, is_wearer: bool, instance: int) -> HandRoiPrior:
        return compute_hand_priors(body, is_wearer)[instance]

    def select_previous(
        self, body: KeypointEstimate, is_wearer: bool, instance: int, get_previous: Callable[[int], HandState | None]
    ) -> HandState | None:
        previous = get_previous(instance)
        if previous and _is_nearer_to(previous, self.compute_prior(body, is_wearer, 1 - instance)):
            return self.resolve_conflicts([get_previous(0), get_previous(1)])[instance]  # waits for the other hand
        return previous

    def is_within_reach(self, state: HandState, later_prior: HandRoiPrior) -> bool:
        if state.prior.is_wearer:  # so near the camera, a hand's appearance changes fast
            return False
        max_motion = self._config.max_coarse_motion if self._is_coarse(state.prior) else self._config.max_slow_motion
        return bool(compute_lengths(_compute_arm_motion(state, later_prior)) < max_motion * state.size)

    def estimate_part(
        self, frame: SampledFrame, prior: HandRoiPrior, neighbors: Sequence[HandState]
    ) -> HandState | None:
        """Search where the hand was, moved with the arm, and then where the prior places it."""
        if not self._is_resolvable(prior):
            return None
        if neighbors:
            rays = np.mean([hand.rays + _compute_arm_motion(hand, prior) for hand in neighbors], 0)
            hand = self._refine_hand(frame, prior, rays)
            if hand or frame.is_skippable:
                return hand
        return self._acquire_hand(frame, prior)

    def interpolate_part(
        self, frames: Sequence[SampledFrame], first: HandState, last: HandState
    ) -> list[HandState] | None:
        config = self._config.coarse_flow if self._is_coarse(last.prior) else self._config.flow
        return propagate_landmarks(frames, first, last, self._lens, config)

    def resolve_conflicts(self, states: Sequence[HandState | None]) -> Sequence[HandState | None]:
        """If both arms found the same hand, assign it to the arm whose prior is nearer."""
        left, right = states
        if left is None or right is None:
            return states
        length = min(left.prior.length, right.prior.length)
        prior_distance = compute_angle_between(left.prior.knuckles, right.prior.knuckles) / length
        landmark_distance = compute_angle_between(left.points, right.points).mean() / length
        are_touching = prior_distance < self._config.max_touching_distance
        if are_touching or landmark_distance > self._config.max_duplicate_distance:
            return states
        return (left, None) if left.prior_distance < right.prior_distance else (None, right)

    def _is_coarse(self, prior: HandRoiPrior) -> bool:
        config = self._config
        return prior.is_wearer or (
            prior.length < config.max_coarse_angle and self._compute_pixels(prior) < config.max_coarse_pixels
        )

    def _compute_pixels(self, prior: HandRoiPrior) -> float:
        return prior.length * compute_pixels_per_radian(self._lens, prior.knuckles)

    def _is_resolvable(self, prior: HandRoiPrior) -> bool:
        if not is_in_view(self._lens, prior.knuckles):
            return False
        roi_pixels = 2 * self._compute_pixels(prior)
        return not roi_pixels < self._config.min_roi_pixels  # NaN at the edge of a lens passes

    def _acquire_hand(self, frame: SampledFrame, prior: HandRoiPrior) -> HandState | None:
        axes = build_look_at_rotation(prior.knuckles, prior.wrist - prior.knuckles)
        half_angle = min(self._config.initial_roi_radius * prior.length, _MAX_INITIAL_HALF_ANGLE)
        initial = self._estimator.estimate_keypoints(frame.image, self._lens, VirtualCamera(axes, np.tan(half_angle)))
        if initial.presence < self._config.min_initial_presence:
            return None
        return self._refine_hand(frame, prior, normalize_vectors(initial.points))

    def _refine_hand(self, frame: SampledFrame, prior: HandRoiPrior, rays: np.ndarray) -> HandState | None:
        roi = self._estimator.compute_roi(rays, prior.length)
        estimate = self._estimator.estimate_keypoints(frame.image, self._lens, roi)
        confidence = np.ones(len(estimate.points))
        hand = HandState(
            points=estimate.points, confidence=confidence, presence=estimate.presence, size=prior.length, prior=prior
        )
        is_valid = hand.presence > self._config.min_presence and hand.prior_distance < self._config.max_prior_distance
        return hand if is_valid else None


def _compute_arm_motion(hand: HandState, prior: HandRoiPrior) -> np.ndarray:
    return (prior.wrist + prior.knuckles - hand.prior.wrist - hand.prior.knuckles) / 2


def _is_nearer_to(hand: HandState, other_prior: HandRoiPrior) -> bool:
    own_distance = compute_angle_between(hand.center, hand.prior.knuckles)
    return bool(compute_angle_between(hand.center, other_prior.knuckles) < own_distance)
