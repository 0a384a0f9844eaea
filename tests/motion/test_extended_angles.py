import numpy as np
import pytest
from motions import make_egocentric_motion, make_motion, make_person, make_rotations, transform_to_room

from kinesphere.geometry.rotations import rotvec_to_matrix
from kinesphere.motion.center_of_mass import compute_center_of_mass
from kinesphere.motion.editing import unmirror_motion
from kinesphere.motion.extended_angles import EXTENDED_ANGLES, compute_extended_angles
from kinesphere.motion.skeleton import get_joint_indices

NEUTRAL_TOLERANCE_DEGREES = 4  # the T-pose's segments are slightly tilted


def compute_angles(person):
    return dict(zip(EXTENDED_ANGLES, compute_extended_angles(person)[-1], strict=True))


def make_posed_person(**degrees):
    """Return a person who stands in the T-pose, facing the camera, and takes the given pose in the last frame."""
    return make_person(np.concatenate([make_rotations(200), make_rotations(1, **degrees)]))


def test_extended_angles_are_zero_in_neutral_pose():
    np.testing.assert_allclose(list(compute_angles(make_posed_person()).values()), 0, atol=NEUTRAL_TOLERANCE_DEGREES)


@pytest.mark.parametrize(
    ("name", "joint", "rotvec", "moved_joint", "direction"),
    [  # the direction is (the person's left, up, forward)
        ("pelvis_tilt", "pelvis", [20, 0, 0], "spine", [0, 0, 1]),
        ("pelvis_obliquity", "pelvis", [0, 0, -20], "left_hip", [0, 1, 0]),
        ("pelvis_rotation", "pelvis", [0, -20, 0], "nose", [1, 0, 0]),
        ("trunk_lean", "pelvis", [20, 0, 0], "neck", [0, 0, 1]),
        ("trunk_side_lean", "pelvis", [0, 0, -20], "neck", [-1, 0, 0]),
        ("trunk_rotation", "spine", [0, -20, 0], "nose", [1, 0, 0]),
        ("neck_flexion", "head", [20, 0, 0], "nose", [0, -1, 0]),
        ("neck_side_flexion", "head", [0, 0, -20], "head_top", [-1, 0, 0]),
        ("neck_rotation", "head", [0, -20, 0], "nose", [1, 0, 0]),
        ("left_hip_rotation", "left_hip", [0, 20, 0], "left_toe", [-1, 0, 0]),
        ("left_knee_valgus", "left_knee", [0, 0, -20], "left_ankle", [1, 0, 0]),
        ("left_knee_hyperextension", "left_knee", [-20, 0, 0], "left_ankle", [0, 0, 1]),
        ("left_wrist_flexion", "left_wrist", [0, 0, 20], "left_middle_4", [0, -1, 0]),
        ("left_wrist_deviation", "left_wrist", [0, 20, 0], "left_middle_4", [0, 0, 1]),
    ],
)
def test_extended_angle_is_positive_in_documented_direction(name, joint, rotvec, moved_joint, direction):
    person = make_posed_person(**{joint: rotvec})
    positions = transform_to_room(person)[:, get_joint_indices(moved_joint)[0]]
    assert (positions[-1] - positions[0]) @ direction > 0.02
    assert compute_angles(person)[name] == pytest.approx(20, abs=NEUTRAL_TOLERANCE_DEGREES)


def test_right_angles_mirror_left_angles():
    person = make_posed_person(left_hip=[-40, 15, 5], left_knee=[50, 0, -8], left_wrist=[10, 15, 30])
    angles = compute_angles(person)
    mirrored = compute_angles(unmirror_motion(make_motion(person)).people[0])
    for name in EXTENDED_ANGLES[:10:2]:
        assert mirrored[name.replace("left", "right")] == pytest.approx(angles[name], abs=0.01)


def test_sagittal_squat_has_no_valgus_or_hip_rotation():
    angles = compute_angles(make_posed_person(left_hip=[-100, 0, 0], left_knee=[120, 0, 0], left_ankle=[-20, 0, 0]))
    names = ["left_knee_valgus", "left_hip_rotation", "left_knee_hyperextension"]
    np.testing.assert_allclose([angles[name] for name in names], [0, 0, -120], atol=0.1)


def test_extended_angles_of_wearer_omit_legs_and_trunk():
    angles = compute_angles(make_egocentric_motion(make_rotations(1)).people[0])
    assert all(np.isfinite(value) == ("wrist" in name or "neck" in name) for name, value in angles.items())


def test_center_of_mass_of_standing_person_is_at_known_fraction_of_height():
    xyz = transform_to_room(make_posed_person(left_shoulder=[0, 0, 90], right_shoulder=[0, 0, -90]))
    np.testing.assert_allclose(compute_center_of_mass(xyz)[-1], [0, 0.565 * 1.7, 0], atol=0.025)  # 55 to 58%


def test_center_of_mass_follows_rigid_transform():
    xyz = make_posed_person(left_hip=[-90, 0, 0]).xyz.astype(float)
    rotation = rotvec_to_matrix(np.array([1.0, 2, 3]))
    expected = compute_center_of_mass(xyz) @ rotation + 5
    np.testing.assert_allclose(compute_center_of_mass(xyz @ rotation + 5), expected)
