"""From rays to a skeleton, on motion whose answer is known and with no 2D model."""

from dataclasses import replace

import numpy as np
import pytest
from clips import LIMBS, WALK_LENS, assert_accurate, load_ground_truth
from tracklets import UP, make_poses, make_rotvecs, make_tracklet, reconstruct_poses, reconstruct_tracklet

from kinesphere.geometry.vectors import compute_angle_between, compute_lengths, normalize_vectors, remove_component
from kinesphere.motion.joint_sets import BODY_KEYPOINTS_2D
from kinesphere.motion.skeleton import JOINTS, get_bilateral_names, get_joint_indices
from kinesphere.reconstruction.config import ReconstructionConfig
from kinesphere.reconstruction.measurements import HAND_INDICES

TIMES = np.arange(90) / 30
EXTREMITIES = get_joint_indices(*get_bilateral_names("wrist", "ankle"))
FEET = get_joint_indices(*get_bilateral_names("heel", "toe"))
LEFT_WRIST = JOINTS.index("left_wrist")


def compute_flexion(xyz, *joints):
    proximal, hinge, distal = xyz[:, get_joint_indices(*joints)].swapaxes(0, 1)
    return np.degrees(compute_angle_between(hinge - proximal, distal - hinge))


def make_squat():
    """Return a frontal squat with the feet planted."""
    depth = 0.5 - 0.5 * np.cos(2 * np.pi * TIMES / 3)
    angles = {"hip": -1.6, "knee": 1.7, "ankle": -0.6}
    legs = {name: make_rotvecs("x", angles[name.split("_")[1]] * depth) for name in get_bilateral_names(*angles)}
    xyz = make_poses(TIMES, pelvis=make_rotvecs("x", 0.5 * depth), **legs)
    return xyz - (xyz[:, FEET[0]] - xyz[0, FEET[0]])[:, None]


@pytest.mark.parametrize("rate", [25, 30])
def test_fit_keeps_amplitude_and_phase_of_4_hz_wave(rate):
    times = np.arange(4 * rate) / rate
    wave = np.exp(2j * np.pi * 4 * times)
    xyz = make_poses(times, left_shoulder=(0, 0, 0.2), left_elbow=make_rotvecs("z", -1.5 + 0.3 * wave.real))
    fitted = reconstruct_poses(xyz, times, noise=0.004).xyz
    gain = (normalize_vectors(fitted)[:, LEFT_WRIST, 0] @ wave) / (normalize_vectors(xyz)[:, LEFT_WRIST, 0] @ wave)
    assert 0.95 < abs(gain) < 1.05
    assert abs(np.angle(gain)) < 0.1


def test_fit_removes_jitter_of_still_person():
    xyz = reconstruct_poses(make_poses(TIMES), TIMES, noise=0.006).xyz[:, EXTREMITIES]
    assert compute_lengths(np.diff(xyz, axis=0)).mean() < 0.006  # the noise alone moves by 0.013


def test_fit_keeps_knee_asymmetry_given_exact_rays_from_the_side():
    times = np.arange(120) / 30
    swing = np.sin(2 * np.pi * times)
    xyz = make_poses(
        times,
        pelvis=(0, 1.3, 0),
        left_hip=make_rotvecs("x", 0.35 * swing - 0.1),
        right_hip=make_rotvecs("x", -0.35 * swing - 0.1),
        left_knee=make_rotvecs("x", 0.1 + np.maximum(-np.cos(2 * np.pi * times), 0)),
        right_knee=(0.1, 0, 0),
    )

    def compute_asymmetry(joints):
        left, right = (
            compute_flexion(joints, f"{side}_hip", f"{side}_knee", f"{side}_ankle") for side in ("left", "right")
        )
        return left.max() - right.max()

    assert compute_asymmetry(reconstruct_poses(xyz, times).xyz) > 0.85 * compute_asymmetry(xyz)


def test_fit_lies_on_exact_rays_of_walk():
    ground_truth = load_ground_truth("walk")
    person = reconstruct_poses(ground_truth, TIMES)
    assert_accurate(person.xyz, ground_truth, 0.065)
    rays = WALK_LENS.pixels_to_rays(person.keypoints[:, LIMBS])
    assert compute_lengths(remove_component(person.xyz[:, LIMBS], rays)).mean() < 0.006


def test_fit_keeps_bone_lengths_constant():
    person = reconstruct_poses(load_ground_truth("walk"), TIMES, noise=0.01)
    assert np.ptp(compute_lengths(person.xyz[:, LEFT_WRIST] - person.xyz[:, JOINTS.index("left_elbow")])) < 1e-5


def test_planted_feet_do_not_slide_in_squat():
    person = reconstruct_poses(make_squat(), TIMES, noise=0.008)
    assert person.contacts[:, FEET].mean() > 0.95
    assert compute_lengths(person.xyz[:, FEET] - person.xyz[0, FEET]).max() < 0.03


def test_jump_leaves_the_floor():
    heights = np.maximum(0.3 - 4.9 * (TIMES - 1.5) ** 2, 0)
    person = reconstruct_poses(make_poses(TIMES) + np.outer(heights, UP)[:, None], TIMES)
    clearances = (person.xyz[:, FEET] @ person.up).min(1) - person.floor
    assert clearances[45] == pytest.approx(0.3, abs=0.05)
    assert abs(clearances[:25]).max() < 0.05
    assert not person.contacts[40:51].any()


def test_rejected_keypoint_is_not_seen():
    xyz = make_poses(TIMES)
    displaced = xyz.copy()
    displaced[45, LEFT_WRIST, 0] += 0.5
    person = reconstruct_poses(displaced, TIMES)
    assert np.flatnonzero(~person.seen[:, LEFT_WRIST]).tolist() == [45]
    assert person.keypoints[45, LEFT_WRIST] == pytest.approx(
        WALK_LENS.rays_to_pixels(displaced[45, LEFT_WRIST]), abs=0.1
    )


def test_keypoints_are_nan_without_measurement():
    tracklet = make_tracklet(make_poses(TIMES))
    tracklet.confidence[:, BODY_KEYPOINTS_2D.index("left_toe")] = 0
    person = reconstruct_tracklet(replace(tracklet, is_interpolated=np.arange(90) == 7), TIMES)
    has_keypoint = np.isfinite(person.keypoints[..., 0])
    assert {JOINTS[joint] for joint in np.flatnonzero(has_keypoint[0])} == set(BODY_KEYPOINTS_2D) - {"left_toe"}
    assert np.flatnonzero(~has_keypoint.any(1)).tolist() == [7]


def test_keypoint_flickering_at_border_does_not_move_its_joint():
    tracklet = make_tracklet(make_poses(TIMES), noise=0.004)
    tracklet.confidence[np.arange(90) % 12 > 1, BODY_KEYPOINTS_2D.index("left_toe")] = 0
    toe = reconstruct_tracklet(tracklet, TIMES).xyz[:, JOINTS.index("left_toe")]
    assert compute_lengths(np.diff(toe, axis=0)).max() < 0.05


def test_long_gap_in_tracklet_stays_missing():
    times = np.arange(400) / 30
    tracklet = make_tracklet(make_poses(times)).select(np.r_[:40, 360:400])
    person = reconstruct_tracklet(tracklet, times)
    assert np.flatnonzero(person.present).tolist() == tracklet.frame_indices.tolist()


def test_windows_and_chunks_join_smoothly():
    times = np.arange(400) / 30
    xyz = make_poses(
        times, pelvis=make_rotvecs("y", 0.8 * np.sin(times)), left_elbow=make_rotvecs("y", 1 + 0.5 * np.sin(2 * times))
    )
    whole = reconstruct_poses(xyz, times).xyz[:, EXTREMITIES]
    chunked = reconstruct_poses(xyz, times, config=ReconstructionConfig(chunk_frame_count=120)).xyz[:, EXTREMITIES]
    assert abs(np.diff(chunked, 2, axis=0))[4:-4].max() < 0.012
    assert abs(np.diff(chunked - whole, 2, axis=0)).max() < 0.004
    assert compute_lengths(chunked - whole).mean() < 0.01


def test_hand_that_jumps_away_for_one_frame_does_not_move_the_wrist():
    xyz = make_poses(TIMES)
    displaced = xyz.copy()
    displaced[45, HAND_INDICES[0], 0] += 0.5
    expected = reconstruct_poses(xyz, TIMES, has_hands=True).xyz[45, LEFT_WRIST]
    assert np.linalg.norm(reconstruct_poses(displaced, TIMES, has_hands=True).xyz[45, LEFT_WRIST] - expected) < 0.03
