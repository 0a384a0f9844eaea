"""BVH and GLB, as Blender and Khronos's validator read them."""

import re
from dataclasses import replace

import numpy as np
import pytest
from motions import (
    PELVIS_HEIGHT,
    make_egocentric_motion,
    make_motion,
    make_person,
    make_random_rotations,
    make_rotations,
    make_two_person_motion,
    remove_joints,
    transform_to_room,
)
from readers import run_blender, run_gltf_validator

from kinesphere.datasets.mocap.takes import read_takes
from kinesphere.formats.bvh_file import quaternions_to_continuous_zxy
from kinesphere.formats.files import save
from kinesphere.formats.rig import BONE_NAMES
from kinesphere.geometry.rotations import matrix_to_quaternion, rotvec_to_matrix
from kinesphere.motion.skeleton import JOINTS, get_joint_indices
from kinesphere.motion.world import compute_trunk_axes

RATE = 30000 / 1001
PAIR = make_two_person_motion()
WORN = replace(make_egocentric_motion(make_random_rotations(np.arange(20) / RATE)), times=np.arange(20) / RATE)
UNEVEN_TIMES = np.array([0, 1, 2, 3, 4, 6.5, 9, 11.5, 14]) / RATE


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("animation")
    steady_walk = make_person(make_rotations(len(UNEVEN_TIMES)), np.outer(UNEVEN_TIMES, [1, 0]) + np.array([0, 3]))
    for name, motion in {"pair": PAIR, "worn": WORN, "uneven": make_motion(steady_walk, times=UNEVEN_TIMES)}.items():
        save(motion, directory / f"{name}.bvh")
        save(motion, directory / f"{name}.glb")
    save(make_motion(steady_walk, times=UNEVEN_TIMES), directory / "still.cm.bvh", in_place=True)
    return directory


@pytest.fixture(scope="module")
def blender(directory):
    return run_blender(directory)


def blender_to_world(points):
    return np.array(points)[..., [0, 2, 1]] * [1, 1, -1]


def get_rig_joints(rig):
    """Return (frames, joints, 3) with y up, and NaN for a joint that is no bone."""
    xyz = np.full((len(rig["bones"]["Hips"]), len(JOINTS), 3), np.nan)
    for joint, name in BONE_NAMES.items():
        xyz[:, JOINTS.index(joint)] = blender_to_world(rig["bones"][name])
    return xyz


@pytest.mark.parametrize(
    ("name", "rig", "person_id"),
    [("pair.bvh", 0, 0), ("pair.person1.bvh", 0, 1), ("pair.glb", 0, 0), ("pair.glb", 1, 1)],
)
def test_blender_recovers_the_room_positions(blender, name, rig, person_id):
    person = PAIR.people[person_id]
    imported = get_rig_joints(blender[name]["people"][rig])
    file_span = person.span if name.endswith(".bvh") else slice(None)
    assert blender[name]["seconds"] == pytest.approx(np.ptp(PAIR.times[file_span]), abs=1e-4)
    assert np.isfinite(imported[:, get_joint_indices(*BONE_NAMES)]).all()
    if name.endswith(".glb"):
        imported = imported[person.span]
    errors = np.linalg.norm(imported - transform_to_room(person), axis=-1)
    # Visibility changes in a step, which rounding may put on either side of its frame.
    errors = errors[1:-1][person.present[:-2]]
    assert np.nanmax(errors) < 0.0001


@pytest.mark.parametrize("name", ["pair.bvh", "pair.glb", "worn.bvh", "worn.glb"])
def test_rest_pose_is_an_upright_t_pose(blender, name):
    rest = {bone: blender_to_world(head) for bone, head in blender[name]["people"][0]["rest"].items()}
    np.testing.assert_allclose(rest["LeftHand"] - rest["RightHand"], [1.41, 0, 0], atol=1e-4)
    np.testing.assert_allclose(rest["HeadTop_End"] - rest["LeftToeBase"], [-0.09, 1.685, -0.15], atol=1e-4)


@pytest.mark.parametrize("name", ["worn.bvh", "worn.glb"])
def test_wearer_stands_at_the_origin_facing_forward(blender, name):
    imported = get_rig_joints(blender[name]["people"][0])
    xyz = WORN.people[0].xyz
    expected = (xyz - xyz[:, :1]) @ compute_trunk_axes(xyz).swapaxes(1, 2) + [0, PELVIS_HEIGHT, 0]
    assert np.nanmax(abs(imported - expected)) < 0.0001
    left, right = imported[:, get_joint_indices("left_toe", "right_toe")].swapaxes(0, 1)
    np.testing.assert_allclose((left + right) / 2, np.tile([0, 0.015, 0.16], (20, 1)), atol=0.001)


@pytest.mark.parametrize("name", ["uneven.bvh", "uneven.glb"])
def test_uneven_frames_keep_their_times(blender, name):
    np.testing.assert_allclose(get_rig_joints(blender[name]["people"][0])[:, 0, 0], np.arange(15) / RATE, atol=1e-4)


def test_centimeter_bvh_in_place_has_a_fixed_root(blender):
    pelvis = get_rig_joints(blender["still.cm.bvh"]["people"][0])[:, 0]
    np.testing.assert_allclose(pelvis, np.tile([0, 100 * PELVIS_HEIGHT, 0], (15, 1)), atol=0.01)


def test_glb_skin_follows_the_bones(blender):
    rig = blender["pair.glb"]["people"][0]
    boxes = np.sort(blender_to_world(rig["boxes"]), 1)
    joints = get_rig_joints(rig)
    np.testing.assert_allclose(boxes, np.stack([np.nanmin(joints, 1), np.nanmax(joints, 1)], 1), atol=0.15)


def test_glb_hides_a_person_outside_their_span(blender):
    heights = np.ptp(blender_to_world(blender["pair.glb"]["people"][1]["boxes"])[..., 1], axis=1)
    assert heights[[0, 3, 37, 39]].max() == 0
    assert heights[6:34].min() > 1


def test_glb_passes_the_khronos_validator(directory, tmp_path):
    save(replace(PAIR, people=()), tmp_path / "nobody.glb")
    save(make_motion(make_person(make_rotations(1))), tmp_path / "photo.glb")
    save(remove_joints(PAIR, "nose", "head_top", "left_toe"), tmp_path / "subset.glb")
    reports = run_gltf_validator(directory) | run_gltf_validator(tmp_path)
    assert len(reports) == 6
    for name, issues in reports.items():
        assert issues["numErrors"] == issues["numWarnings"] == 0, (name, issues["messages"][:3])


def test_bvh_of_a_subset_has_only_its_joints(tmp_path):
    (path, _) = save(remove_joints(PAIR, "left_toe"), tmp_path / "a.bvh")
    assert re.findall(r"JOINT (\w+ToeBase)", path.read_text()) == ["RightToeBase"]


@pytest.mark.parametrize("extension", [".bvh", ".cm.bvh"])
def test_bvh_is_accepted_by_the_motion_capture_reader(tmp_path, extension):
    rotations = make_rotations(90, left_knee=np.outer(np.linspace(0, 90, 90), [1, 0, 0]))
    save(make_motion(make_person(rotations)), tmp_path / f"a{extension}")
    (take,) = read_takes([tmp_path])
    hip, knee = get_joint_indices("left_hip", "left_knee")
    knee_rotations = take.rotations[:, hip].mT @ take.rotations[:, knee]
    np.testing.assert_allclose(knee_rotations, rotations[:, knee], atol=0.02)


def test_euler_angles_are_continuous_through_gimbal_lock():
    angles = np.radians(np.linspace([20, -40, -30], [50, 140, 10], 181))
    z, x, y = (rotvec_to_matrix(np.outer(angles[:, index], np.eye(3)[axis])) for index, axis in enumerate((2, 0, 1)))
    is_defined = np.arange(181) != 130  # exactly at the lock, only z + y is defined
    np.testing.assert_allclose(
        quaternions_to_continuous_zxy(matrix_to_quaternion(z @ x @ y)[is_defined]), angles[is_defined], atol=1e-6
    )
