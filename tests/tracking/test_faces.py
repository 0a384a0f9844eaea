from types import SimpleNamespace

import cv2
import numpy as np
import pytest
from scripted_scenes import Subject

from kinesphere.geometry.vectors import normalize_vectors
from kinesphere.lenses.pinhole import Pinhole
from kinesphere.lenses.virtual_camera import VirtualCamera
from kinesphere.motion.joint_sets import EGOCENTRIC_JOINTS
from kinesphere.observations.estimates import KeypointEstimate
from kinesphere.observations.faces import HEAD_KEYPOINT_LANDMARKS
from kinesphere.perception.estimators import PartEstimate
from kinesphere.perception.keypoint_groups import FACE
from kinesphere.tracking.frame_sampler import SampledFrame
from kinesphere.tracking.parts.faces import FaceTracker
from kinesphere.tracking.parts.overload import OverloadMonitor
from kinesphere.video.picture import Picture

LENS = Pinhole.from_fov((3840, 2160), 65)
BODY = Subject(0).to_estimate().keypoints


class FixedFaceEstimator:
    def __init__(self, head_rays=BODY.rays[FACE], presence=0.9):
        points = np.tile(head_rays[0], (468, 1))
        points[HEAD_KEYPOINT_LANDMARKS] = head_rays[:, None]
        self.estimate = PartEstimate(points, presence)
        self.call_count = 0

    def estimate_keypoints(self, image, lens, roi):
        self.call_count += 1
        return self.estimate

    def compute_roi(self, rays, expected_size):
        return VirtualCamera(np.eye(3), expected_size)


def track_face(estimator, lens=LENS, body=BODY, is_wearer=False):
    tracker = FaceTracker(estimator, lens)
    return tracker.estimate_part(SampledFrame(0, 0, 0.0, None, None), tracker.compute_prior(body, is_wearer, 0), [])


@pytest.mark.parametrize(("eye_level", "is_interpolated"), [(40, True), (200, False)], ids=["constant", "blink"])
def test_face_tracker_measures_a_blink_between_equal_keyframes(eye_level, is_interpolated):
    face = track_face(FixedFaceEstimator())
    center = LENS.rays_to_pixels(BODY.rays[0]).astype(int)
    frames = []
    for index, level in enumerate([40, 40, eye_level, 40, 40]):
        image = np.full((2160, 3840, 3), 200, np.uint8)
        cv2.circle(image, center.tolist(), 4, (level,) * 3, cv2.FILLED)
        frames.append(SampledFrame(index, index, index / 30, Picture.from_rgb(image), None))
    states = FaceTracker(FixedFaceEstimator(), LENS).interpolate_part(frames, face, face)
    assert (states is not None) == is_interpolated


@pytest.mark.parametrize(
    "head_rays",
    [Subject(0.02).rays[FACE], BODY.rays[FACE] * (-1, 1, 1)],
    ids=["neighbor", "behind-an-averted-head"],
)
def test_face_tracker_rejects_the_face_of_someone_else(head_rays):
    assert track_face(FixedFaceEstimator(head_rays)) is None


def test_face_tracker_runs_no_model_on_a_small_face():
    estimator = FixedFaceEstimator()
    assert track_face(estimator, lens=Pinhole.from_fov((640, 360), 65)) is None
    assert estimator.call_count == 0


@pytest.mark.parametrize(("presence", "is_found"), [(0.9, False), (0.999, True)])
def test_face_tracker_requires_high_presence_for_a_wearer(presence, is_found):
    rays = np.tile(BODY.rays[0], (len(EGOCENTRIC_JOINTS), 1))
    rays[EGOCENTRIC_JOINTS.index("neck")] = normalize_vectors(np.array([0, 1, 1]))
    ones = np.ones(len(rays))
    wearer = KeypointEstimate(rays, ones, 0.3 * ones, 1.0)
    state = track_face(FixedFaceEstimator(presence=presence), body=wearer, is_wearer=True)
    assert (state is not None) == is_found


@pytest.mark.parametrize(
    ("frame_rate", "step", "is_overloaded"),
    [(30, 1, False), (10, 1, False), (60, 2, False), (30, 2, True)],
    ids=["complete", "slow-source", "fast-source", "half-dropped"],
)
def test_overload_monitor_reports_only_a_harmful_loss(frame_rate, step, is_overloaded):
    monitor = OverloadMonitor()
    frames = [SimpleNamespace(index=number, time=number / frame_rate) for number in range(0, 7 * frame_rate, step)]
    assert any(map(monitor.detect_overload, frames)) == is_overloaded
