"""The part tracker for faces."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from kinesphere.geometry.rotations import build_look_at_rotation
from kinesphere.geometry.vectors import compute_lengths, normalize_vectors
from kinesphere.lenses.coverage import compute_pixels_per_radian, is_in_view
from kinesphere.lenses.lens import Lens
from kinesphere.lenses.virtual_camera import VirtualCamera
from kinesphere.motion.joint_sets import EGOCENTRIC_JOINTS
from kinesphere.observations.estimates import KeypointEstimate
from kinesphere.observations.faces import HEAD_KEYPOINT_LANDMARKS
from kinesphere.perception.estimators import PartEstimator
from kinesphere.perception.keypoint_groups import FACE, SHOULDERS
from kinesphere.tracking.frame_sampler import SampledFrame
from kinesphere.tracking.intervals.landmarks import Landmarks, compute_time_fractions, interpolate_linearly
from kinesphere.tracking.intervals.optical_flow import measure_appearance_changes, track_path_deviations
from kinesphere.tracking.parts.history import FaceHistory, PartLayout

_FACE_HEIGHT = 0.18  # meters, like the two lengths below
_EAR_DISTANCE = 0.15
_NOSE_OFFSET = 0.115  # from between the ears
_CENTER_WEIGHTS = np.array([0.5, 0.15, 0.15, 0.1, 0.1])  # of the nose, the eyes and the ears
_EAR_LINE_WEIGHT = 2.0  # in the upright direction, relative to the neck's
_EXPRESSIVE_LANDMARKS = [159, 386, 105, 334, 61, 291, 14]  # the upper lids, brows, mouth corners and lower lip
_HEAD_PIXEL_FACTOR = 2.5  # so that one flow window spans the eyes and the mouth
_WEARER_NOSE, _WEARER_NECK = (EGOCENTRIC_JOINTS.index(name) for name in ("nose", "neck"))


@dataclass(frozen=True, kw_only=True)
class FaceTrackerConfig:
    """Distances are in face heights.

    Attributes:
        min_initial_presence: Below this score in the prior's ROI, no refined ROI is tried.
        min_wearer_presence: The score that a wearer's face needs, since it is mostly seen from below the chin.
        wearer_search_interval: A wearer's face is searched for on every so many samples.
        max_prior_distance: The mean distance of the body's head keypoints from the mesh's. It rejects the face of
            someone else, also one right behind a head that is turned away.
        initial_roi_radius: Of the ROI that the prior alone gives.
        min_face_pixels: The source resolution below which eyes and lips cannot be resolved.
        max_stationary_landmark_motion: Between keyframes, of any landmark relative to the face. Beyond it, the
            samples between them are measured too.
        max_stationary_face_motion: The same, of the whole face.
        max_slow_motion: Of the head from one keyframe to the next. Beyond it, the predicted ROI would be too coarse.
        max_appearance_change: Of the eyes, brows and mouth, below which the expression is constant.
    """

    min_presence: float = 0.5
    min_initial_presence: float = 0.01
    min_wearer_presence: float = 0.99
    wearer_search_interval: int = 8
    max_prior_distance: float = 0.28
    initial_roi_radius: float = 0.8
    min_face_pixels: float = 32
    max_stationary_landmark_motion: float = 0.05
    max_stationary_face_motion: float = 0.2
    min_blink_seconds: float = 0.1
    max_slow_motion: float = 0.5
    patch_pixel_size: float = 0.02
    max_appearance_change: float = 0.4


@dataclass(frozen=True, eq=False)
class FaceRoiPrior:
    """The face's position according to the body's keypoints.

    Attributes:
        center: A unit ray.
        down: The direction from the forehead to the chin.
        size: The angle in radians that the face's height would span there.
        head_rays: Unit rays to the nose, the eyes and the ears. A wearer has only the nose.
    """

    center: np.ndarray
    down: np.ndarray
    size: float
    head_rays: np.ndarray
    is_wearer: bool = False


@dataclass(frozen=True, eq=False, kw_only=True)
class FaceState(Landmarks):
    """One face's 468 points, as in `PartEstimate`. `prior` is from the nearest keyframe."""

    prior: FaceRoiPrior


class FaceTracker:
    """A `PartTracker` with one instance."""

    layout = PartLayout(instance_count=1, create_history=FaceHistory, is_optional=True)

    def __init__(self, estimator: PartEstimator, lens: Lens, config: FaceTrackerConfig | None = None) -> None:
        self._estimator = estimator
        self._lens = lens
        self._config = config or FaceTrackerConfig()

    def compute_prior(self, body: KeypointEstimate, is_wearer: bool, instance: int) -> FaceRoiPrior:
        return _compute_wearer_prior(body) if is_wearer else _compute_prior(body)

    def select_previous(
        self, body: KeypointEstimate, is_wearer: bool, instance: int, get_previous: Callable[[int], FaceState | None]
    ) -> FaceState | None:
        return get_previous(instance)

    def is_within_reach(self, state: FaceState, later_prior: FaceRoiPrior) -> bool:
        return bool(
            compute_lengths(later_prior.center - state.prior.center) < self._config.max_slow_motion * state.size
        )

    def estimate_part(
        self, frame: SampledFrame, prior: FaceRoiPrior, neighbors: Sequence[FaceState]
    ) -> FaceState | None:
        """Search where the face was, moved with the head, and then where the prior places it."""
        if not self._is_resolvable(prior):
            return None
        if neighbors:
            rays = np.mean([face.rays + prior.center - face.prior.center for face in neighbors], 0)
            if face := self._refine_face(frame, prior, rays):
                return face
        elif prior.is_wearer and frame.sample_number % self._config.wearer_search_interval:
            return None
        return self._acquire_face(frame, prior)

    def interpolate_part(
        self, frames: Sequence[SampledFrame], first: FaceState, last: FaceState
    ) -> list[FaceState] | None:
        """Accept a face that looks the same in every frame, or that hardly moves in too short a time for a blink."""
        config = self._config
        displacements = (last.rays - first.rays) / last.size
        translation = displacements.mean(0)
        is_stationary = (
            frames[-1].time - frames[0].time < config.min_blink_seconds
            and compute_lengths(translation) < config.max_stationary_face_motion
            and compute_lengths(displacements - translation).max() < config.max_stationary_landmark_motion
        )
        if len(frames) == 2 or is_stationary or self._is_unchanged(frames, first, translation * last.size):
            return interpolate_linearly(frames, first, last)
        return None

    def resolve_conflicts(self, states: Sequence[FaceState | None]) -> Sequence[FaceState | None]:
        return states

    def _is_unchanged(self, frames: Sequence[SampledFrame], face: FaceState, translation: np.ndarray) -> bool:
        fractions = compute_time_fractions([frame.time for frame in frames])[:, None, None]
        paths = self._lens.rays_to_pixels(face.rays[_EXPRESSIVE_LANDMARKS] + fractions * translation)
        if not np.isfinite(paths).all():
            return False
        pixel_size = (
            self._config.patch_pixel_size * face.size * compute_pixels_per_radian(self._lens, face.prior.center)
        )
        images = [frame.image for frame in frames]
        wrap = getattr(self._lens, "wraps", False)
        head_deviations, _ = track_path_deviations(
            images, paths.mean(1, keepdims=True), _HEAD_PIXEL_FACTOR * pixel_size, wrap
        )
        changes = measure_appearance_changes(images, paths + head_deviations, pixel_size, wrap)
        return bool(changes.max() < self._config.max_appearance_change)

    def _is_resolvable(self, prior: FaceRoiPrior) -> bool:
        if not is_in_view(self._lens, prior.center):
            return False
        face_pixels = prior.size * compute_pixels_per_radian(self._lens, prior.center)
        return not face_pixels < self._config.min_face_pixels  # NaN at the edge of a lens passes

    def _acquire_face(self, frame: SampledFrame, prior: FaceRoiPrior) -> FaceState | None:
        half_extent = 2 * self._config.initial_roi_radius * np.tan(prior.size / 2)
        roi = VirtualCamera(build_look_at_rotation(prior.center, prior.down), half_extent)
        initial = self._estimator.estimate_keypoints(frame.image, self._lens, roi)
        if initial.presence < self._config.min_initial_presence:
            return None
        return self._refine_face(frame, prior, normalize_vectors(initial.points))

    def _refine_face(self, frame: SampledFrame, prior: FaceRoiPrior, rays: np.ndarray) -> FaceState | None:
        config = self._config
        roi = self._estimator.compute_roi(rays, prior.size)
        estimate = self._estimator.estimate_keypoints(frame.image, self._lens, roi)
        head_rays = normalize_vectors(estimate.points[HEAD_KEYPOINT_LANDMARKS[: len(prior.head_rays)]].mean(1))
        is_near = compute_lengths(head_rays - prior.head_rays).mean() < config.max_prior_distance * prior.size
        is_present = estimate.presence > (config.min_wearer_presence if prior.is_wearer else config.min_presence)
        if not (is_present and is_near):
            return None
        confidence = np.ones(len(estimate.points))
        return FaceState(
            points=estimate.points, confidence=confidence, presence=estimate.presence, size=prior.size, prior=prior
        )


def _compute_prior(body: KeypointEstimate) -> FaceRoiPrior:
    head_rays = body.rays[FACE].astype(float)
    nose, _, _, left_ear, right_ear = head_rays
    head_center = (left_ear + right_ear) / 2
    # The two directions are perpendicular, so one grows in the image as the other is foreshortened.
    ear_line = (left_ear - right_ear) / _EAR_DISTANCE
    inverse_distance = np.hypot(compute_lengths(ear_line), compute_lengths(nose - head_center) / _NOSE_OFFSET)
    center = normalize_vectors(_CENTER_WEIGHTS @ head_rays)
    neck_direction = normalize_vectors(body.rays[SHOULDERS].mean(0) - head_center)
    down = _EAR_LINE_WEIGHT * np.cross(center, ear_line) + inverse_distance * neck_direction
    return FaceRoiPrior(center, down, float(2 * np.arctan(_FACE_HEIGHT / 2 * inverse_distance)), head_rays)


def _compute_wearer_prior(body: KeypointEstimate) -> FaceRoiPrior:
    nose, neck = body.rays[[_WEARER_NOSE, _WEARER_NECK]].astype(float)
    size = float(2 * np.arctan(_FACE_HEIGHT / 2 / body.distance[_WEARER_NOSE]))
    return FaceRoiPrior(nose, neck - nose, size, nose[None], is_wearer=True)
