import numpy as np
import pytest
from scripted_scenes import ScriptedScene, Subject

from kinesphere.geometry.vectors import normalize_vectors
from kinesphere.lenses.pinhole import Pinhole
from kinesphere.lenses.virtual_camera import VirtualCamera
from kinesphere.perception.estimators import PartEstimate
from kinesphere.tracking.frame_sampler import SampledFrame
from kinesphere.tracking.parts.hand_priors import HandRoiPrior
from kinesphere.tracking.parts.hands import HandState, HandTracker, HandTrackerConfig
from kinesphere.tracking.parts.registry import PART_TRACKERS
from kinesphere.video.picture import Picture

LENS = Pinhole.from_fov((1280, 720), 65)
HAND_LENGTH = 0.1  # radians
IMAGE = Picture.from_rgb(np.zeros((720, 1280, 3), np.uint8))


def make_prior(x, length=HAND_LENGTH):
    wrist, knuckles = normalize_vectors(np.array([[x, length / 2, 1], [x, 0, 1]]))
    return HandRoiPrior(wrist, knuckles, length)


def make_points(x):
    return normalize_vectors(np.column_stack([np.full(21, x), np.linspace(0.03, -0.03, 21), np.ones(21)]))


class FixedHandEstimator:
    def __init__(self, x, presence=0.9):
        self.estimate = PartEstimate(make_points(x), presence)
        self.call_count = 0

    def warm_up(self):
        pass

    def estimate_keypoints(self, image, lens, roi):
        self.call_count += 1
        return self.estimate

    def compute_roi(self, rays, expected_size):
        return VirtualCamera(np.eye(3), expected_size)


def make_hand(x, prior_x):
    prior = make_prior(prior_x)
    return HandState(points=make_points(x), confidence=np.ones(21), presence=0.9, size=HAND_LENGTH, prior=prior)


def track_left_hand(estimator, prior, neighbors=()):
    return HandTracker(estimator, LENS).estimate_part(SampledFrame(0, 0, 0.0, IMAGE, None), prior, neighbors)


def test_hand_tracker_acquires_a_hand_at_its_prior():
    np.testing.assert_array_equal(track_left_hand(FixedHandEstimator(0.1), make_prior(0.1)).points, make_points(0.1))


@pytest.mark.parametrize("estimator", [FixedHandEstimator(0.2), FixedHandEstimator(0.1, 0.4)], ids=["far", "unsure"])
def test_hand_tracker_rejects_an_implausible_estimate(estimator):
    assert track_left_hand(estimator, make_prior(0.1)) is None


@pytest.mark.parametrize("prior", [make_prior(0.1, length=0.01), make_prior(2)], ids=["too-small", "out-of-view"])
def test_hand_tracker_runs_no_model_on_an_unresolvable_hand(prior):
    estimator = FixedHandEstimator(0.1)
    assert track_left_hand(estimator, prior) is None
    assert estimator.call_count == 0


def test_hand_tracker_follows_a_known_hand_in_one_run():
    estimator = FixedHandEstimator(0.1)
    assert track_left_hand(estimator, make_prior(0.1), [make_hand(0.09, 0.09)])
    assert estimator.call_count == 1


@pytest.mark.parametrize(("later_x", "is_within_reach"), [(0.11, True), (0.2, False)])
def test_hand_tracker_needs_more_keyframes_on_a_fast_arm(later_x, is_within_reach):
    tracker = HandTracker(FixedHandEstimator(0), LENS)
    assert tracker.is_within_reach(make_hand(0.1, 0.1), make_prior(later_x)) == is_within_reach


@pytest.mark.parametrize(
    ("right_prior_x", "right_hand_x", "is_right_kept"),
    [(0.06, 0, False), (0.01, 0, True), (0.06, 0.06, True)],
    ids=["duplicate", "clapping", "separate"],
)
def test_resolve_conflicts_removes_only_a_duplicate(right_prior_x, right_hand_x, is_right_kept):
    left = make_hand(0, 0)
    right = make_hand(right_hand_x, right_prior_x)
    resolved = HandTracker(FixedHandEstimator(0), LENS).resolve_conflicts([left, right])
    assert list(resolved) == [left, right if is_right_kept else None]


def test_session_aligns_hands_with_body_samples(monkeypatch):
    config = HandTrackerConfig(min_roi_pixels=0)
    monkeypatch.setitem(PART_TRACKERS, "hands", lambda estimator, lens: HandTracker(estimator, lens, config))
    scene = ScriptedScene([[Subject(x)] for x in [0.1] * 20 + [0] * 20])
    hand_x = 0.055  # at the left arm of `Subject(0)`, and the right arm of `Subject(0.1)`
    (track,) = scene.track(models={"parts": {"hands": FixedHandEstimator(hand_x)}}).tracks
    is_found = np.isfinite(track.hands[..., 0, 0])
    assert np.flatnonzero(is_found[:, 0]).tolist() == list(range(20, 40))
    assert np.flatnonzero(is_found[:, 1]).tolist() == list(range(20))
    np.testing.assert_array_equal(track.hand_confidence > 0, is_found)
