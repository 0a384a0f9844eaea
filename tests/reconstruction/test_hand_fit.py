from dataclasses import replace

import numpy as np
import pytest
from tracklets import make_poses, make_rotvecs, make_tracklet, reconstruct_poses, reconstruct_tracklet

from kinesphere.geometry.vectors import compute_lengths, normalize_vectors, remove_component
from kinesphere.motion.skeleton import FINGERS, JOINTS
from kinesphere.observations.observations import Observations
from kinesphere.reconstruction.config import ReconstructionConfig
from kinesphere.reconstruction.measurements import HAND_INDICES
from kinesphere.reconstruction.optimization.body import fit_body
from kinesphere.reconstruction.optimization.limit_terms import build_finger_limit_term
from kinesphere.reconstruction.people import prepare_tracklet

TIMES = np.arange(40) / 30
LEFT_HAND, RIGHT_HAND = HAND_INDICES


def make_signer():
    """Return someone 1.5 m away whose raised left hand opens and closes."""
    curl = make_rotvecs("z", 0.5 - 0.5 * np.cos(2 * np.pi * TIMES))
    fingers = {f"left_{finger}_{k}": curl for finger in FINGERS[1:] for k in (1, 2, 3)}
    return make_poses(TIMES, root=(0, 0.3, 1.5), left_shoulder=(0, 0, 0.6), left_elbow=(0, 0, -2.0), **fingers)


def scale_hands(xyz, scale):
    xyz = xyz.copy()
    for wrist, *fingers in HAND_INDICES:
        xyz[:, fingers] = xyz[:, wrist, None] + scale * (xyz[:, fingers] - xyz[:, wrist, None])
    return xyz


@pytest.mark.parametrize("scale", [0.85, 1.15])
def test_fingers_lie_on_their_rays_for_any_hand_size(scale):
    xyz = scale_hands(make_signer(), scale)
    hand = reconstruct_poses(xyz, TIMES, has_hands=True).xyz[:, LEFT_HAND]
    assert compute_lengths(remove_component(hand, normalize_vectors(xyz[:, LEFT_HAND]))).mean() < 0.004


def test_hidden_hand_is_not_reported_as_copy():
    tracklet = make_tracklet(make_signer(), has_hands=True)
    tracklet.hands[:, 1] = tracklet.hands[:, 0]
    person = reconstruct_tracklet(tracklet, TIMES)
    assert (np.isfinite(person.xyz[:, [LEFT_HAND[8], RIGHT_HAND[8]], 0]).sum(1) == 1).all()


@pytest.mark.parametrize(("gap_length", "is_bridged"), [(3, True), (15, False)])
def test_fingers_are_inferred_across_short_gaps_only(gap_length, is_bridged):
    tracklet = make_tracklet(make_signer(), has_hands=True)
    gap = slice(10, 10 + gap_length)
    tracklet.hands[gap, 0] = np.nan
    tracklet.hand_confidence[gap, 0] = 0
    person = reconstruct_tracklet(tracklet, TIMES)
    assert (np.isfinite(person.xyz[gap, LEFT_HAND[8], 0]) == is_bridged).all()
    assert not person.seen[gap, LEFT_HAND[8]].any()


@pytest.mark.parametrize(("gap", "expected_gap"), [(0.1, 0.02), (0.35, 0.35)])
def test_touch_term_closes_only_small_gap_to_face(gap, expected_gap):
    xyz = make_poses(TIMES, root=(0, 0.3, 1.5), left_shoulder=(0, 1.2, 0.8), left_elbow=(0, 1.8, 0)).astype(np.float32)
    nose = JOINTS.index("nose")
    fingertip = LEFT_HAND[8]
    xyz[:, LEFT_HAND[1:]] = xyz[:, LEFT_HAND[:1]] + np.float32([0, -0.05, 0])
    xyz[:, fingertip] = xyz[:, nose] - gap * normalize_vectors(xyz[:, nose])
    frames = np.arange(len(TIMES))
    tracklet = make_tracklet(xyz)
    observations = Observations(frames, TIMES, frames, (), [tracklet])
    sequence, context = prepare_tracklet(tracklet, observations, None, None, ReconstructionConfig())
    fitted = fit_body(replace(sequence, xyz=xyz), context).xyz
    depth_gaps = compute_lengths(fitted[:, nose]) - compute_lengths(fitted[:, fingertip])
    assert depth_gaps == pytest.approx(expected_gap, abs=0.04)


@pytest.mark.parametrize(("angle", "is_violation"), [(0.8, False), (-0.8, True)])
def test_finger_limit_term_resists_only_overextension(angle, is_violation):
    hand = make_poses(TIMES[:1], left_index_2=(0, 0, angle))[:, LEFT_HAND].swapaxes(0, 1)
    term = build_finger_limit_term(hand, 0.002)
    assert term.linearize(term.stencil.apply(hand)).axial_weights.any() == is_violation
