import numpy as np
import pytest

from kinesphere.datasets.mocap.takes import Take
from kinesphere.datasets.rendering.assets import Assets
from kinesphere.datasets.rendering.body import sample_body
from kinesphere.datasets.rendering.hands import apply_hand_shapes, create_relaxed_hand_shape
from kinesphere.datasets.rendering.locomotion import generate_walk, retarget_take
from kinesphere.datasets.rendering.rig import (
    NODE_INDEX,
    build_y_rotation,
    compute_node_positions,
    compute_rig_t_pose,
    create_t_pose_rotations,
    fit_rig,
)
from kinesphere.datasets.rendering.staging import sample_egocentric_layout, worn_truth
from kinesphere.geometry.vectors import normalize_vectors
from kinesphere.motion.skeleton import (
    JOINTS,
    PARENTS,
    get_bilateral_names,
    get_flip_indices,
    get_hand_joints,
    get_joint_indices,
)


@pytest.fixture(scope="module")
def rig():
    return fit_rig(sample_body(np.random.default_rng(0)).nodes)


@pytest.fixture(scope="module")
def wearer_joints():
    """(people, frames, joints, 3) relative to the camera, along the axes of the chest."""
    people = []
    for seed in range(30):
        layout = sample_egocentric_layout(np.random.default_rng(seed), np.arange(60) / 10, Assets())
        chest = layout.subject.performance.rotations[:, NODE_INDEX["spine"]]
        people.append(layout.compute_joints_in_camera() @ layout.camera_to_world.swapaxes(1, 2) @ chest)
    return np.array(people)


def make_bent_elbow_take():
    rotations = create_t_pose_rotations(31)
    rotations[:, get_joint_indices("left_elbow", *get_hand_joints("left"))] = build_y_rotation(np.pi / 2)
    return Take("bent elbow", rotations, np.tile([0, -0.5, 0], (31, 1)))


def test_fit_rig_aligns_limbs_with_axes(rig):
    for joint in ("left_elbow", "left_wrist", "left_middle_1", "left_middle_4"):
        np.testing.assert_allclose(normalize_vectors(rig.offsets[NODE_INDEX[joint]]), (1, 0, 0), atol=1e-6)
    np.testing.assert_allclose(normalize_vectors(rig.offsets[NODE_INDEX["left_ankle"]]), (0, 1, 0), atol=1e-6)


def test_compute_rig_t_pose_is_symmetric(rig):
    xyz = compute_rig_t_pose(rig)[: len(JOINTS)]
    np.testing.assert_allclose(xyz[get_flip_indices(JOINTS)] * (-1, 1, 1), xyz, atol=2e-3)


@pytest.mark.parametrize(("front_joint", "back_joint"), [("nose", "head"), ("left_thumb_4", "left_pinky_4")])
def test_compute_rig_t_pose_faces_negative_z(rig, front_joint, back_joint):
    xyz = compute_rig_t_pose(rig)
    assert xyz[NODE_INDEX[front_joint], 2] < xyz[NODE_INDEX[back_joint], 2]


@pytest.mark.parametrize("side", ["left", "right"])
def test_apply_hand_shapes_flexes_fingers_toward_palm(rig, side):
    rotations = create_t_pose_rotations(1)
    apply_hand_shapes(rotations, side, create_relaxed_hand_shape()[None])
    xyz = compute_node_positions(rig, rotations, np.zeros((1, 3)))[0]
    assert xyz[NODE_INDEX[f"{side}_middle_4"], 1] > xyz[NODE_INDEX[f"{side}_middle_1"], 1] + 0.02


def test_retarget_take_preserves_bone_directions(rig):
    performance = retarget_take(rig, make_bent_elbow_take(), np.arange(5.0))
    xyz = compute_node_positions(rig, performance.rotations, performance.root)
    forearm = normalize_vectors(xyz[:, NODE_INDEX["left_wrist"]] - xyz[:, NODE_INDEX["left_elbow"]])
    np.testing.assert_allclose(forearm, np.tile([0, 0, -1], (5, 1)), atol=1e-6)


def test_retarget_take_puts_feet_on_floor(rig):
    performance = retarget_take(rig, make_bent_elbow_take(), np.arange(5.0))
    xyz = compute_node_positions(rig, performance.rotations, performance.root)
    np.testing.assert_allclose(xyz[..., 1].max(1), 0, atol=1e-6)


def test_generate_walk_moves_forward(rig):
    performance = generate_walk(np.random.default_rng(0), rig, np.arange(60) / 30)
    direction = normalize_vectors(np.diff(performance.root, axis=0) * (1, 0, 1))
    assert ((direction * -performance.rotations[1:, 0, :, 2]).sum(1) > 0.99).all()


def test_worn_truth_is_determined_by_seed():
    xyz = worn_truth(3, 40, Assets())
    np.testing.assert_array_equal(xyz, worn_truth(3, 40, Assets()))
    assert not np.allclose(xyz, worn_truth(4, 40, Assets()))


def test_worn_truth_has_constant_bone_lengths():
    xyz = worn_truth(3, 40, Assets())
    joints = get_joint_indices(*get_bilateral_names("elbow", "wrist", "middle_1", "thumb_4", "knee"))
    lengths = np.linalg.norm(xyz[:, joints] - xyz[:, np.array(PARENTS)[joints]], axis=-1)
    assert lengths.std(0).max() < 1e-6


def test_sample_egocentric_layout_uses_recorded_signs():
    assets = Assets(signs=(make_bent_elbow_take(),))
    layouts = (sample_egocentric_layout(np.random.default_rng(seed), np.zeros(1), assets) for seed in range(30))
    assert any(layout.subject.performance.action == "bent elbow" for layout in layouts)


def test_sample_egocentric_layout_keeps_hands_out_of_camera(wearer_joints):
    hands = wearer_joints[:, :, get_joint_indices(*get_hand_joints("left"), *get_hand_joints("right"))]
    assert np.linalg.norm(hands, axis=-1).min() > 0.025


def test_sample_egocentric_layout_puts_camera_in_front_from_chest_to_mouth(wearer_joints):
    neck = wearer_joints[:, :, NODE_INDEX["neck"]]
    assert neck[..., 2].min() > 0.06
    assert neck[..., 1].min() < -0.1
    assert neck[..., 1].max() > 0.08


def test_sample_egocentric_layout_moves_wrists_all_around_camera(wearer_joints):
    low, high = np.percentile(wearer_joints[:, :, NODE_INDEX["left_wrist"]], [0.5, 99.5], axis=(0, 1))
    np.testing.assert_array_less(low, (-0.05, -0.2, -0.2))
    np.testing.assert_array_less((0.4, 0.4, 0.1), high)
