import numpy as np
import pytest

from kinesphere.datasets.mocap.takes import Take
from kinesphere.datasets.rendering.hands import SHAPE_SIZE
from kinesphere.datasets.synthetic.body_keypoints import simulate_body_keypoints
from kinesphere.datasets.synthetic.cameras import sample_cameras
from kinesphere.datasets.synthetic.exercises import generate_exercises
from kinesphere.datasets.synthetic.hand_motion import HandMotionSource, sample_hand_motion
from kinesphere.datasets.synthetic.motion_augmentation import compute_joint_positions, sample_motion
from kinesphere.datasets.synthetic.motion_bank import POSE_CATEGORIES, MotionBank, classify_poses
from kinesphere.datasets.synthetic.noise import generate_smooth_noise, sample_frame_mask
from kinesphere.geometry.rotations import rotvec_to_matrix
from kinesphere.geometry.vectors import compute_angle_between
from kinesphere.motion.joint_sets import BODY_KEYPOINTS_2D, LIFTED_JOINTS
from kinesphere.motion.skeleton import BODY_JOINTS, REST_OFFSETS, compute_forward_kinematics, get_joint_indices


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def make_take(pitch=0, knee_flexion=0, speed=0, frame_count=90):
    """Return a T-pose that is pitched as a whole and travels at `speed` m/s. Angles are in degrees."""
    rotvecs = np.zeros((frame_count, len(BODY_JOINTS), 3), np.float32)
    rotvecs[..., 0] = np.radians(pitch)
    rotvecs[:, get_joint_indices("left_knee", "right_knee"), 0] += np.radians(knee_flexion)
    root = np.outer(np.arange(frame_count) / 30, [0, 0, -speed]) - [0, 0.9, 0]
    return Take("take", rotvec_to_matrix(rotvecs), root.astype(np.float32))


def make_standing_windows(rng, count=64):
    take = make_take(frame_count=16)
    return compute_joint_positions(np.stack([take.rotations] * count), np.stack([take.root] * count), rng)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"pitch": 180}, "inverted"),
        ({"pitch": -90}, "lying"),
        ({"knee_flexion": 100}, "sitting"),
        ({"speed": 3}, "fast"),
        ({"speed": 1}, "walking"),
        ({}, "standing"),
    ],
)
def test_classify_poses_uses_pose_content(arguments, expected):
    assert {POSE_CATEGORIES[index] for index in classify_poses(make_take(**arguments))} == {expected}


def test_motion_bank_oversamples_rare_category(rng):
    bank = MotionBank.from_takes([make_take(pitch=-90), *[make_take()] * 24])
    is_lying = bank.sample_windows(rng, 1000, 8).rotations[:, 0, 0, 1, 1] < 0.5
    assert is_lying.mean() == pytest.approx(0.065 / (0.065 + 0.25), abs=0.04)


def test_motion_bank_keeps_window_within_one_take(rng):
    bank = MotionBank.from_takes([make_take(pitch=-90, frame_count=30), make_take(frame_count=30)])
    assert np.ptp(bank.sample_windows(rng, 50, 64).rotations, axis=1).max() < 1e-6


def test_sample_motion_straightens_knees_that_never_extend(rng):
    xyz = sample_motion(MotionBank.from_takes([make_take(knee_flexion=25)]), rng, 200, 8)
    hip, knee, ankle = (xyz[:, 0, LIFTED_JOINTS.index(f"left_{part}")] for part in ("hip", "knee", "ankle"))
    assert (np.degrees(compute_angle_between(knee - hip, ankle - knee)) < 8).mean() > 0.25


def test_generate_exercises_stays_above_floor(rng):
    rotations, root = generate_exercises(rng, 100, 16)
    assert compute_forward_kinematics(root, rotations, REST_OFFSETS)[..., 1].max() == pytest.approx(0, abs=1e-4)


@pytest.mark.parametrize(
    ("framing", "visible", "cropped"),
    [("waist-up", "nose", "left_ankle"), ("head-to-chest", "nose", "left_hip"), ("legs-only", "left_knee", "nose")],
)
def test_sample_cameras_crops_by_framing(rng, framing, visible, cropped):
    fractions = sample_cameras(make_standing_windows(rng), np.full(64, framing), rng).is_in_image.mean((0, 1))
    assert fractions[BODY_KEYPOINTS_2D.index(visible)] > 0.9
    assert fractions[BODY_KEYPOINTS_2D.index(cropped)] < 0.2


def test_sample_cameras_returns_up_in_camera_frame(rng):
    xyz = make_standing_windows(rng)
    views = sample_cameras(xyz, np.full(64, "full-body"), rng)
    heights = np.vecdot(views.xyz - views.xyz[:, :, :1], views.up[:, :, None])
    assert heights == pytest.approx(xyz[:, :, :1, 1] - xyz[..., 1], abs=1e-4)


def test_simulate_body_keypoints_errs_by_centimeters(rng):
    views = sample_cameras(make_standing_windows(rng), np.full(64, "full-body"), rng)
    rays, confidence = simulate_body_keypoints(views, rng)
    errors = np.linalg.norm(np.cross(views.xyz[:, :, : len(BODY_KEYPOINTS_2D)], rays), axis=-1)
    assert 0.01 < np.median(errors[confidence > 0.5]) < 0.03


def test_sample_hand_motion_includes_open_and_closed_fingers(rng):
    hand = sample_hand_motion(HandMotionSource((), np.zeros((0, SHAPE_SIZE))), rng, 32, 16)[:, :, 1:]
    knuckles = hand[:, :, 5::4]
    flexion = np.degrees(compute_angle_between(knuckles - hand[:, :, :1], hand[:, :, 8::4] - knuckles))
    assert (flexion > 120).mean() > 0.15
    assert (flexion < 30).mean() > 0.1


def test_generate_smooth_noise_has_unit_variance(rng):
    assert generate_smooth_noise(rng, (500, 64, 3), 0.5).std() == pytest.approx(1, abs=0.05)


def test_sample_frame_mask_observes_every_window(rng):
    assert sample_frame_mask(rng, 2000, 64).any(1).all()


def test_sample_motion_balances_leaning_stance(rng):
    xyz = sample_motion(MotionBank.from_takes([make_take(pitch=-5)]), rng, 200, 8)[:, 0]
    pelvis_lead = xyz[:, LIFTED_JOINTS.index("left_ankle"), 2] - xyz[:, LIFTED_JOINTS.index("pelvis"), 2]
    assert np.median(pelvis_lead) == pytest.approx(0.02, abs=0.025)  # -0.07 as captured
