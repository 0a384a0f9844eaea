import numpy as np
import pytest
from clips import load_ground_truth
from scipy.spatial.transform import Rotation
from tracklets import UP, make_poses, make_rotvecs, reconstruct_poses

from kinesphere.geometry.rotations import rotvec_to_matrix
from kinesphere.geometry.vectors import compute_angle_between, normalize_vectors
from kinesphere.motion.skeleton import get_bilateral_names, get_joint_indices
from kinesphere.reconstruction.vertical import estimate_vertical

TIMES = np.arange(90) / 30
WRISTS = get_joint_indices(*get_bilateral_names("wrist"))
TOES = get_joint_indices(*get_bilateral_names("toe"))


def compute_error_degrees(up, expected):
    return np.degrees(compute_angle_between(np.array(up), expected))


def make_push_ups():
    """Return push-ups seen from the side, with the wrists and toes fixed on a level floor."""
    bend = 0.75 - 0.65 * np.cos(2 * np.pi * TIMES / 1.5)
    arms = {}
    for side, sign in (("left", 1), ("right", -1)):
        lowered = rotvec_to_matrix(make_rotvecs("x", bend - 1.35)) @ rotvec_to_matrix(np.array([0, 0, sign * 1.5]))
        arms[f"{side}_shoulder"] = Rotation.from_matrix(lowered).as_rotvec()
        arms[f"{side}_elbow"] = make_rotvecs("y", sign * 1.7 * bend)
    xyz = make_poses(TIMES, root=(0, 0, 0), **arms)
    xyz -= xyz[:, TOES].mean(1, keepdims=True)
    reach = xyz[:, WRISTS].mean(1)
    pitch = rotvec_to_matrix(make_rotvecs("x", np.arctan2(-reach[:, 1], -reach[:, 2])))
    return xyz @ pitch.mT @ rotvec_to_matrix(np.array([0, 1.4, 0])).T + [0.7, 0.5, 3]


def test_gravity_of_push_up_is_not_along_the_body():
    person = reconstruct_poses(make_push_ups(), TIMES, noise=0.004)
    assert compute_error_degrees(person.up, UP) < 12
    assert person.contacts[:, WRISTS].mean() > 0.5


@pytest.mark.parametrize("roll_degrees", [0, 40, 90, 180])
def test_gravity_of_walk_follows_rolled_camera(roll_degrees):
    unrolled_up = np.array(reconstruct_poses(load_ground_truth("walk"), TIMES).up)
    rotation = rotvec_to_matrix(np.radians([0, 0, roll_degrees]))
    person = reconstruct_poses(load_ground_truth("walk") @ rotation.T, TIMES)
    assert compute_error_degrees(person.up, rotation @ unrolled_up) < 6


@pytest.mark.parametrize(("tilt_degrees", "is_accepted"), [(2, True), (20, False)])
def test_calibration_axis_counts_only_if_evidence_supports_it(tilt_degrees, is_accepted):
    world_axes = rotvec_to_matrix(np.radians([tilt_degrees, 0, 0]))
    person = reconstruct_poses(make_poses(TIMES), TIMES, world_axes=world_axes)
    assert (compute_error_degrees(person.up, world_axes @ UP) < 0.01) == is_accepted


def make_lines(up, vertical_count):
    rng = np.random.default_rng(0)
    starts = rng.uniform((-2, -1, 3), (2, 1, 5), (70, 3))
    clutter = np.stack([starts, starts + rng.normal(0, 0.3, starts.shape)], 1)
    edges = np.stack([starts, starts + 0.5 * up], 1)[:vertical_count]
    return normalize_vectors(np.concatenate([clutter, edges]))


def test_estimate_vertical_finds_edges_among_clutter():
    up = normalize_vectors(np.array([0.2, -1, -0.3]))
    assert compute_error_degrees(estimate_vertical(make_lines(up, 25), UP), up) < 0.7


def test_estimate_vertical_rejects_clutter():
    assert estimate_vertical(make_lines(UP, 0), UP) is None
