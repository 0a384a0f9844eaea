"""The filter that removes people on posters and screens.

Dropping a real person is worse than reporting a poster, so each rule needs two independent signs:

- A poster shows no motion at all, and either has a border or is smaller than a real person in the shot.
- With a moving camera, a poster has a border and moves as a plane, in a shot that has a real person.
- A screen has a bezel, in a shot that has a real person.

A real person is one who has moved unlike a plane, outside any border.
"""

import logging
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import cv2
import numpy as np

from kinesphere.geometry.vectors import compute_lengths
from kinesphere.lenses.lens import Lens
from kinesphere.lenses.virtual_camera import VirtualCamera
from kinesphere.perception.estimators import BodyEstimate
from kinesphere.perception.keypoint_groups import FACE, SHOULDERS
from kinesphere.perception.processing import sample_roi
from kinesphere.tracking.detection.picture_frames import find_picture_frame
from kinesphere.tracking.frame_sampler import SampledFrame
from kinesphere.tracking.shot_state import ShotState
from kinesphere.tracking.track_state import TrackState

logger = logging.getLogger(__name__)

_CHECK_INTERVAL_SECONDS = 0.4
_MIN_CHECK_COUNT = 4
_MIN_FRAMED_FRACTION = 0.35  # of the checks
_MAX_UNFRAMED_EXCESS = 3  # checks without a border beyond those with one, after which it is no longer searched for
_MAX_MOVING_COUNT = 2  # checks, after which the motion is final. One may be noise or a shadow.
_MAX_OVERLAP = 0.5  # in ROI coordinates: another person's keypoint this near the center may cover the person

_CROP_SIZE = 256
_MAX_FEATURE_COUNT = 50  # on the person, and as many around them
_MIN_FEATURE_COUNT = 12
_FEATURE_QUALITY = 0.05
_FEATURE_SPACING = 5  # crop pixels, like the distances below
_FEATURE_MARGIN = 6  # around the person's keypoints
_SURROUNDING_MARGIN = 30
_FLOW_WINDOW = (15, 15)
_MAX_ROI_DRIFT = 0.15  # in ROI coordinates, up to which the reference ROI is reused
_MOTION_PERCENTILE = 85
_MAX_STATIC_FLOW = 0.2
_MAX_PLANAR_RESIDUAL = 0.5
_MIN_CAMERA_FLOW = 4.0  # more than a person sways without deforming


@dataclass(frozen=True, eq=False)
class _Reference:
    """A person's first image, with (features, 2) corner pixels: `person_count` on them, then those around them.

    On a poster all of them lie in one plane, whereas a real person sways against the background.
    """

    roi: VirtualCamera
    gray: np.ndarray
    features: np.ndarray
    person_count: int


@dataclass
class _Evidence:
    """The checks of one track. `reference` is None once the person has moved, or if they have too little texture."""

    reference: _Reference | None
    start_time: float
    last_time: float
    max_size: float = 0.0
    check_count: int = 0
    framed_count: int = 0
    screen_count: int = 0
    displaced_count: int = 0
    deformed_count: int = 0
    has_left_position: bool = False
    has_moved: bool = False
    is_logged: bool = False

    @property
    def is_planar(self) -> bool:
        return self.reference is not None and self.check_count >= _MIN_CHECK_COUNT

    @property
    def is_static(self) -> bool:
        return self.is_planar and self.displaced_count < _MAX_MOVING_COUNT

    @property
    def is_framed(self) -> bool:
        return self.framed_count > _MIN_FRAMED_FRACTION * self.check_count

    @property
    def is_on_screen(self) -> bool:
        return self.screen_count > _MIN_FRAMED_FRACTION * max(self.check_count, _MIN_CHECK_COUNT)


class PictureFilter:
    """Checks each track a few times a second, until it is clearly a real person's."""

    def __init__(self, lens: Lens) -> None:
        self._lens = lens
        self._evidence: WeakKeyDictionary[TrackState, _Evidence] = WeakKeyDictionary()

    def update(self, shot: ShotState, frame: SampledFrame) -> None:
        """Check the tracks that are due in the latest `frame` of `shot`."""
        keypoints = shot.get_keypoints(frame)
        for track in keypoints:
            evidence = self._evidence.get(track)
            if evidence and frame.time - evidence.last_time < _CHECK_INTERVAL_SECONDS:
                continue
            estimate = track.motion.last_estimate
            other_rays = [other.rays for other_track, other in keypoints.items() if other_track is not track]
            is_covered = any(abs(estimate.next_roi.from_rays(rays)).max(1).min() < _MAX_OVERLAP for rays in other_rays)
            if evidence is None:
                evidence = _Evidence(self._create_reference(frame, estimate), frame.time, frame.time)
                self._evidence[track] = evidence
            elif not is_covered:
                self._check_motion(evidence, frame, estimate)
                self._check_border(evidence, frame, estimate)
                evidence.check_count += 1
            elif evidence.reference and _has_left_roi(evidence.reference.roi, estimate):
                evidence.reference = None  # the hidden movement cannot be told from the camera's
            evidence.last_time = frame.time
            evidence.max_size = max(evidence.max_size, estimate.size)

    def remove_pictures(self, tracks: list[TrackState]) -> list[TrackState]:
        """Return those of one shot's `tracks` that are not on a poster or a screen, or that were reported live."""
        checked = {track: evidence for track in tracks if (evidence := self._evidence.get(track))}
        real_size = max(
            (item.max_size for item in checked.values() if item.has_moved and not item.is_framed), default=0
        )
        pictures = set()
        for track, evidence in checked.items():
            is_smaller = evidence.max_size < real_size
            is_poster = (evidence.is_static and (evidence.is_framed or is_smaller)) or (
                evidence.is_planar and evidence.is_framed and evidence.has_left_position and real_size > 0
            )
            if track.person_id is None and (is_poster or (evidence.is_on_screen and real_size > 0)):
                pictures.add(track)
                if not evidence.is_logged:
                    evidence.is_logged = True
                    surface = "poster" if is_poster else "screen"
                    logger.info(
                        "A person who appears at %.1f s is on a %s, and is omitted.", evidence.start_time, surface
                    )
        return [track for track in tracks if track not in pictures]

    def _create_reference(self, frame: SampledFrame, estimate: BodyEstimate) -> _Reference | None:
        roi = estimate.next_roi
        gray = self._sample_gray(frame, roi)
        points = roi.from_rays(estimate.keypoints.rays[estimate.keypoints.confidence > 0]).clip(-1, 1)
        hull = cv2.convexHull(((points + 1) * (_CROP_SIZE / 2)).astype(np.int32))
        is_outside = 1 - cv2.fillConvexPoly(np.zeros_like(gray), hull, 1)
        distances = cv2.distanceTransform(is_outside, cv2.DIST_L2, cv2.DIST_MASK_3)
        is_person = distances < _FEATURE_MARGIN
        features = _detect_features(gray, is_person)
        if len(features) < _MIN_FEATURE_COUNT:
            return None
        surrounding_features = _detect_features(gray, ~is_person & (distances < _SURROUNDING_MARGIN))
        return _Reference(roi, gray, np.vstack([features, surrounding_features]), len(features))

    def _check_motion(self, evidence: _Evidence, frame: SampledFrame, estimate: BodyEstimate) -> None:
        reference = evidence.reference
        if reference is None:
            return
        has_left_roi = _has_left_roi(reference.roi, estimate)
        gray = self._sample_gray(frame, estimate.next_roi if has_left_roi else reference.roi)
        features = cv2.calcOpticalFlowPyrLK(reference.gray, gray, reference.features, None, winSize=_FLOW_WINDOW)[0]  # type: ignore[call-overload]
        flow = np.percentile(
            compute_lengths(features - reference.features)[: reference.person_count], _MOTION_PERCENTILE
        )
        evidence.displaced_count += bool(has_left_roi or flow > _MAX_STATIC_FLOW)
        evidence.has_left_position |= bool(has_left_roi or flow > _MIN_CAMERA_FLOW)
        is_deformed = not _measure_planar_residual(reference.features, features) < _MAX_PLANAR_RESIDUAL
        evidence.deformed_count = evidence.deformed_count + 1 if is_deformed else 0
        if evidence.deformed_count >= _MAX_MOVING_COUNT:
            evidence.reference = None
            evidence.has_moved = True

    def _check_border(self, evidence: _Evidence, frame: SampledFrame, estimate: BodyEstimate) -> None:
        if evidence.check_count - 2 * evidence.framed_count >= _MAX_UNFRAMED_EXCESS:
            return
        rays = estimate.keypoints.rays
        points = np.vstack([rays[FACE], rays[SHOULDERS].mean(0)])
        if border := find_picture_frame(frame.image, self._lens, estimate.next_roi, points):
            evidence.framed_count += 1
            evidence.screen_count += border.is_screen

    def _sample_gray(self, frame: SampledFrame, roi: VirtualCamera) -> np.ndarray:
        return cv2.cvtColor(sample_roi(frame.image, self._lens, roi, _CROP_SIZE), cv2.COLOR_RGB2GRAY)


def _detect_features(gray: np.ndarray, mask: np.ndarray) -> np.ndarray:
    features = cv2.goodFeaturesToTrack(
        gray, _MAX_FEATURE_COUNT, _FEATURE_QUALITY, _FEATURE_SPACING, mask=mask.astype(np.uint8)
    )
    return np.zeros((0, 2), np.float32) if features is None else features.reshape(-1, 2)


def _has_left_roi(roi: VirtualCamera, estimate: BodyEstimate) -> bool:
    return bool(abs(roi.from_rays(estimate.next_roi.to_plane(np.zeros(2)))).max() > _MAX_ROI_DRIFT)


def _measure_planar_residual(source: np.ndarray, target: np.ndarray) -> float:
    """Return by how many pixels the (features, 2) motion differs from that of a plane."""
    homography, _ = cv2.findHomography(source, target, cv2.LMEDS)
    if homography is None:
        return np.inf
    residuals = cv2.perspectiveTransform(source[None], homography)[0] - target
    return float(np.percentile(compute_lengths(residuals), _MOTION_PERCENTILE))
