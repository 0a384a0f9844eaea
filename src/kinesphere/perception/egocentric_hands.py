"""Finds a wearer's hand where the egocentric model is uncertain of it.

The egocentric model sees a distant hand as a few pixels, and has seen only renders. The palm detector and the hand
model were trained on photos, and run on virtual cameras at the source's resolution.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from kinesphere.geometry.rotations import build_look_at_rotation
from kinesphere.geometry.vectors import compute_angle_between, normalize_vectors
from kinesphere.lenses.lens import Lens
from kinesphere.lenses.virtual_camera import VirtualCamera
from kinesphere.motion.joint_sets import EGOCENTRIC_JOINTS
from kinesphere.motion.skeleton import REST_OFFSETS, SIDES, get_hand_joints, get_joint_indices
from kinesphere.observations.estimates import KeypointEstimate
from kinesphere.perception.estimators import EgocentricEstimator, PartEstimator
from kinesphere.perception.palm_detector import PalmDetector
from kinesphere.video.picture import Picture

_HAND_PARTS = ("wrist", "index_1", "middle_1", "pinky_1")
_HAND_JOINTS = np.array([[EGOCENTRIC_JOINTS.index(f"{side}_{part}") for part in _HAND_PARTS] for side in SIDES])
_HAND_LANDMARKS = [get_hand_joints("left").index(f"left_{part}") for part in _HAND_PARTS]
_SHOULDERS = [EGOCENTRIC_JOINTS.index(f"{side}_shoulder") for side in SIDES]
_ELBOWS = [EGOCENTRIC_JOINTS.index(f"{side}_elbow") for side in SIDES]
_NECK = EGOCENTRIC_JOINTS.index("neck")
_SPINE = EGOCENTRIC_JOINTS.index("spine")
_ADULT_PALM = np.vstack([np.zeros(3), REST_OFFSETS[get_joint_indices(*(f"left_{part}" for part in _HAND_PARTS[1:]))]])
_PALM_SIZE_BIAS = 0.89  # The hand model's palm is this fraction of the skeleton's, on rendered hands.
_SEARCH_HALF_EXTENT = 1.0  # a 90° view
_LEFT_WORKSPACE_DIRECTION = np.array([0.55, 0.4, -0.75])  # from the camera, along the chest's left, down and back
_MIN_VIEW_SEPARATION = np.radians(30)
# Within this angle of the egocentric model's wrist, its distance is more accurate than the one from the hand's size.
_MAX_CORRECTION_ANGLE = np.radians(30)
_MODEL_DISTANCE_WEIGHT = 0.7
_MAX_DETECTIONS_PER_VIEW = 2
_MIN_INITIAL_PRESENCE = 0.05


@dataclass(frozen=True, kw_only=True)
class HandSearchConfig:
    """Distances are in meters.

    Attributes:
        max_uncertain_confidence: A hand is searched for if none of its joints is more confident than this.
        min_presence: The hand model's score that confirms a detection.
        max_reach: From the shoulder to the wrist. A hand beyond it is someone else's.
        same_hand_distance: Across the line of sight, below which two estimates are of one hand.
        min_side_margin: By how much one arm must fit a hand better than the other, if both hands are uncertain.
        confirmed_confidence: Given to the joints of a hand that was found.
    """

    max_uncertain_confidence: float = 0.6
    min_presence: float = 0.7
    max_reach: float = 0.7
    same_hand_distance: float = 0.08
    min_side_margin: float = 0.2
    confirmed_confidence: float = 0.75


class HandSearchEstimator:
    """An `EgocentricEstimator` that replaces the uncertain hands of another with detected ones."""

    def __init__(
        self,
        base_estimator: EgocentricEstimator,
        palm_detector: PalmDetector,
        hand_estimator: PartEstimator,
        lens: Lens,
        config: HandSearchConfig | None = None,
    ) -> None:
        self._base_estimator = base_estimator
        self._palm_detector = palm_detector
        self._hand_estimator = hand_estimator
        self._lens = lens
        self._config = config or HandSearchConfig()

    def estimate_keypoints(self, image: Picture, is_mirrored: bool = False) -> KeypointEstimate | None:
        wearer = self._base_estimator.estimate_keypoints(image, is_mirrored)
        if wearer is None:
            return None
        for side, roi in _iter_search_rois(wearer):
            if self._is_uncertain(wearer, side):
                wearer = self._search_roi(image, wearer, roi)
        return wearer

    def _is_uncertain(self, wearer: KeypointEstimate, side: int) -> bool:
        return bool(wearer.confidence[_HAND_JOINTS[side]].max() < self._config.max_uncertain_confidence)

    def _search_roi(self, image: Picture, wearer: KeypointEstimate, roi: VirtualCamera) -> KeypointEstimate:
        for detection in self._palm_detector.detect_palms(image, self._lens, roi)[:_MAX_DETECTIONS_PER_VIEW]:
            uncertain_sides = [side for side in range(len(SIDES)) if self._is_uncertain(wearer, side)]
            certain_sides = set(range(len(SIDES))).difference(uncertain_sides)
            if not uncertain_sides or any(self._is_same_hand(wearer, side, detection.center) for side in certain_sides):
                continue
            hand = self._confirm_hand(image, detection.roi)
            if hand is None:
                continue
            costs = [_compute_assignment_cost(wearer, side, hand) for side in uncertain_sides]
            if len(costs) == 1 or np.ptp(costs) > self._config.min_side_margin:
                wearer = self._replace_hand(wearer, uncertain_sides[np.argmin(costs)], hand)
        return wearer

    def _is_same_hand(self, wearer: KeypointEstimate, side: int, ray: np.ndarray) -> bool:
        center = _compute_xyz(wearer)[_HAND_JOINTS[side]].mean(0)
        return bool(compute_angle_between(center, ray) * np.linalg.norm(center) < self._config.same_hand_distance)

    def _confirm_hand(self, image: Picture, roi: VirtualCamera) -> np.ndarray | None:
        """Return the (4, 3) wrist and knuckles of an adult's hand in `roi`, or None if the hand model finds none."""
        estimate = self._hand_estimator.estimate_keypoints(image, self._lens, roi)
        if _MIN_INITIAL_PRESENCE < estimate.presence < self._config.min_presence:
            roi = self._hand_estimator.compute_roi(normalize_vectors(estimate.points), np.arctan(roi.half_extent))
            estimate = self._hand_estimator.estimate_keypoints(image, self._lens, roi)
        if estimate.presence < self._config.min_presence:
            return None
        palm = estimate.points[_HAND_LANDMARKS]
        return palm * _PALM_SIZE_BIAS * _compute_perimeter(_ADULT_PALM) / _compute_perimeter(palm)

    def _replace_hand(self, wearer: KeypointEstimate, side: int, hand: np.ndarray) -> KeypointEstimate:
        joints = _HAND_JOINTS[side]
        if np.linalg.norm(hand[0] - _compute_xyz(wearer)[_SHOULDERS[side]]) > self._config.max_reach:
            return wearer
        if compute_angle_between(hand[0], wearer.rays[joints[0]]) < _MAX_CORRECTION_ANGLE:
            hand = hand * (wearer.distance[joints[0]] / np.linalg.norm(hand[0])) ** _MODEL_DISTANCE_WEIGHT
        rays = wearer.rays.copy()
        distance = wearer.distance.copy()
        confidence = wearer.confidence.copy()
        rays[joints] = normalize_vectors(hand)
        distance[joints] = np.linalg.norm(hand, axis=1)
        confidence[joints] = self._config.confirmed_confidence
        return replace(wearer, rays=rays, distance=distance, confidence=confidence)


def _iter_search_rois(wearer: KeypointEstimate) -> Iterator[tuple[int, VirtualCamera]]:
    """Yield each side's view of its estimated hand, and then of the space in front of its shoulder."""
    xyz = _compute_xyz(wearer)
    down = xyz[_SPINE] - xyz[_NECK]
    left_shoulder, right_shoulder = xyz[_SHOULDERS]
    chest_axes = build_look_at_rotation(np.cross(left_shoulder - right_shoulder, down), down)
    hand_directions = xyz[_HAND_JOINTS].mean(1)
    for side, direction in enumerate(hand_directions):
        yield side, VirtualCamera(build_look_at_rotation(direction, down), _SEARCH_HALF_EXTENT)
    for side, sign in enumerate((1, -1)):
        direction = chest_axes @ (_LEFT_WORKSPACE_DIRECTION * (sign, 1, 1))
        if compute_angle_between(direction, hand_directions[side]) > _MIN_VIEW_SEPARATION:
            yield side, VirtualCamera(build_look_at_rotation(direction, down), _SEARCH_HALF_EXTENT)


def _compute_assignment_cost(wearer: KeypointEstimate, side: int, hand: np.ndarray) -> float:
    """The hand model's handedness is unreliable from the neck, so the nearer forearm determines the side."""
    forearm = _compute_xyz(wearer)[[_ELBOWS[side], _HAND_JOINTS[side, 0]]]
    return float(np.linalg.norm(forearm - hand[0], axis=1).sum())


def _compute_xyz(wearer: KeypointEstimate) -> np.ndarray:
    return wearer.rays * wearer.distance[:, None]


def _compute_perimeter(points: np.ndarray) -> float:
    return float(np.linalg.norm(points - np.roll(points, 1, axis=0), axis=1).sum())
