"""The motion of retargeted characters, evaluated from the files that `save` writes."""

from dataclasses import replace

import numpy as np
import pytest
from characters import RELAXED_POSE, RIGS, Playback, make_transform, write_character
from motions import (
    make_egocentric_motion,
    make_motion,
    make_paused_motion,
    make_person,
    make_random_rotations,
    make_rotations,
    make_two_person_motion,
)
from readers import run_blender, run_gltf_validator

from kinesphere.formats.files import save
from kinesphere.geometry.vectors import compute_angle_between
from kinesphere.motion.skeleton import FINGERS, JOINTS, SIDES, get_joint_indices
from kinesphere.motion.world import stand_up

TIMES = np.arange(20) / 30
LIMBS = (("shoulder", "elbow"), ("elbow", "wrist"), ("hip", "knee"), ("knee", "ankle"))
FINGER_BONES = tuple((f"{finger}_{number}", f"{finger}_{number + 1}") for finger in FINGERS for number in (1, 2))
VARIANTS = {
    **{rig: {"rig": rig} for rig in RIGS},
    "relaxed_pose": {"rig": "unreal", "pose": RELAXED_POSE},
    "stored_action_pose": {
        "stored_pose": {"ribs": (40, 0, 0), "hip": (-60, 0, 0), "ankle": (30, 0, 0), "head": (0, 50, 0)}
    },
    "centimeters_z_up": {"armature": make_transform((90, 0, 0), scale=0.01), "unit": 100},
    "facing_backward": {"rig": "vrm0", "armature": make_transform((0, 180, 0))},
    "tilted_armature": {"armature": make_transform((5, 30, -4), (3, 1, 2))},
    "non_uniform_scale": {"armature": make_transform(scale=(1.2, 1, 0.8))},
    "flat_hierarchy": {"rig": "rigify", "is_flat": True, "pose": RELAXED_POSE},
}


def retarget(directory, motion, in_place=False, **options):
    """Return the playback of `motion` on a new character, and that character's nodes."""
    nodes = write_character(directory / "character.vrm", **options)
    save(motion, directory / "output.glb", in_place=in_place, character=directory / "character.vrm")
    return Playback(directory / "output.glb", motion.times - motion.times[0]), nodes


def measure_direction_errors(positions, pose, segments):
    """Return the (segments × sides, frames) degrees between the character's and the person's segments."""
    expected = dict(zip(JOINTS, pose.xyz.swapaxes(0, 1), strict=True))
    pairs = [(f"{side}_{start}", f"{side}_{end}") for side in SIDES for start, end in segments]
    return np.degrees(
        [
            compute_angle_between(positions[end] - positions[start], expected[end] - expected[start])
            for start, end in pairs
        ]
    )


def compute_normals(triangles):
    return np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0])


def measure_travel(positions):
    return np.linalg.norm(np.ptp(positions, axis=0))


def make_flailing_motion():
    return make_motion(make_person(make_random_rotations(TIMES)))


def make_walking_motion(has_contacts=True):
    """Return four steps with flat feet, and the frames of each stance by side. The stance foot slides by 2 cm."""
    phase = np.arange(61) / 30 * 2 * np.pi
    joints = {}
    stances = {}
    for side, sign in zip(SIDES, (1, -1), strict=True):
        knee = 10 + 45 * np.maximum(sign * np.sin(phase + np.pi), 0) ** 2
        hip = 20 * sign * np.cos(phase) + knee / 2
        joints |= {f"{side}_hip": -hip, f"{side}_knee": knee, f"{side}_ankle": hip - knee}
        stances[side] = [slice(start, start + 16) for start in ((0, 30) if side == "left" else (15, 45))]
    rotations = make_rotations(len(phase), **{joint: np.outer(degrees, [1, 0, 0]) for joint, degrees in joints.items()})
    person = make_person(rotations, camera=np.eye(3))
    shifts = np.zeros((len(phase), 3))
    for start in range(0, 60, 15):
        side = SIDES[start // 15 % 2]
        frames = slice(start, start + 16)
        heel = person.xyz[frames, JOINTS.index(f"{side}_heel")]
        shifts[frames] = shifts[start] + heel[0] - heel + np.outer(np.linspace(0, 0.02, 16), [0, 0, 1])
        person.contacts[frames, get_joint_indices(f"{side}_heel", f"{side}_toe")] = has_contacts
    person = replace(person, xyz=np.float32(person.xyz + shifts[:, None]), floor=None)
    return make_motion(person), stances


@pytest.mark.parametrize("variant", VARIANTS)
def test_limbs_and_fingers_point_like_the_persons(tmp_path, variant):
    motion = make_flailing_motion()
    playback, nodes = retarget(tmp_path, motion, in_place=True, **VARIANTS[variant])
    errors = measure_direction_errors(playback.get_positions(nodes), stand_up(motion)[0], LIMBS + FINGER_BONES)
    assert errors.max() < 0.1


@pytest.mark.parametrize("variant", VARIANTS)
def test_mesh_in_t_pose_has_level_hands_head_and_soles(tmp_path, variant):
    playback, nodes = retarget(tmp_path, make_motion(make_person(make_rotations(2))), **VARIANTS[variant])
    triangles = playback.compute_triangles(nodes)
    for joint in ("head", "chest", "left_shoulder", "left_wrist", "right_wrist", "left_ankle", "right_ankle"):
        assert np.degrees(compute_angle_between(compute_normals(triangles[joint]), np.array([0.0, 1, 0]))).max() < 6
    np.testing.assert_allclose(triangles["left_ankle"][..., 1], 0, atol=0.005)
    assert (triangles["left_toe"][..., 2] > triangles["left_ankle"][..., 2] + 0.08).all()


@pytest.mark.parametrize("variant", ["mixamo", "relaxed_pose", "centimeters_z_up", "flat_hierarchy"])
def test_bones_keep_their_lengths(tmp_path, variant):
    playback, nodes = retarget(tmp_path, make_flailing_motion(), in_place=True, **VARIANTS[variant])
    positions = playback.get_positions(nodes)
    expected_lengths = {
        ("left_shoulder", "left_elbow"): 0.33,
        ("right_knee", "right_ankle"): 0.39,
        ("ribs", "chest"): 0.12,
    }
    for (start, end), length in expected_lengths.items():
        np.testing.assert_allclose(np.linalg.norm(positions[end] - positions[start], axis=-1), length, atol=1e-3)


def test_mirrored_armature_moves_the_correct_side(tmp_path):
    motion = make_flailing_motion()
    playback, nodes = retarget(tmp_path, motion, in_place=True, armature=make_transform(scale=(-1, 1, 1)))
    swapped = {
        joint: nodes[f"{other}_{joint.partition('_')[2]}"]
        for side, other in (SIDES, SIDES[::-1])
        for joint in nodes
        if joint.startswith(side)
    }
    assert measure_direction_errors(playback.get_positions(swapped), stand_up(motion)[0], LIMBS).max() < 0.1


def test_rig_without_fingers_or_toes_is_animated(tmp_path):
    motion = make_flailing_motion()
    omitted = [joint for joint in JOINTS if joint[-1].isdigit() or joint.endswith("toe")]
    playback, nodes = retarget(tmp_path, motion, in_place=True, omit=omitted)
    assert measure_direction_errors(playback.get_positions(nodes), stand_up(motion)[0], LIMBS).max() < 0.1


def test_spine_bend_is_spread_over_spine_bones(tmp_path):
    playback, nodes = retarget(tmp_path, make_motion(make_person(make_rotations(1, spine=[40, 0, 0]))))
    triangles = playback.compute_triangles(nodes)
    normals = np.array([compute_normals(triangles[joint])[0] for joint in ("pelvis", "waist", "ribs", "chest")])
    degrees = np.degrees(compute_angle_between(normals, np.array([0.0, 1, 0])))
    np.testing.assert_allclose(degrees[[0, -1]], [0, 40], atol=0.1)
    assert np.diff(degrees).min() > 5


@pytest.mark.parametrize(
    ("rig", "expected_degrees"),
    [
        ("mixamo", {"left_elbow": 40, "left_wrist": 80}),
        ("unreal", {"left_elbow": 0, "left_twist": 40, "left_wrist": 80}),
        ("rigify", {"left_elbow": 0, "left_twist": 60, "left_wrist": 80}),
    ],
)
def test_hand_twist_is_spread_along_forearm(tmp_path, rig, expected_degrees):
    playback, nodes = retarget(tmp_path, make_motion(make_person(make_rotations(1, left_elbow=[80, 0, 0]))), rig=rig)
    triangles = playback.compute_triangles(nodes)
    for joint, expected in expected_degrees.items():
        _, y, z = compute_normals(triangles[joint])[0]
        assert np.degrees(np.arctan2(z, y)) == pytest.approx(expected, abs=4)


def test_detached_rigify_bone_follows_the_body(tmp_path):
    def add_breast_bone(content, nodes):
        content["nodes"][0]["children"].append(len(content["nodes"]))
        content["nodes"].append({"name": "DEF-breast.L", "translation": [0.1, 1.25, 0.05]})

    playback, nodes = retarget(tmp_path, make_flailing_motion(), rig="rigify", edit=add_breast_bone)
    positions = playback.get_positions(nodes | {"breast": len(nodes) + 2})
    assert np.ptp(np.linalg.norm(positions["breast"] - positions["neck"], axis=-1)) < 1e-4
    assert measure_travel(positions["breast"]) > 0.05


@pytest.mark.parametrize("kind", ["aim", "rotation", "roll"])
def test_vrm_constraint_is_baked(tmp_path, kind):
    """A sleeve bone beside the upper arm has the same axes as it, and is constrained to it."""

    def add_sleeve(content, nodes):
        entries = content["nodes"]
        elbow_offset = np.array(entries[nodes["left_elbow"]]["matrix"][12:15])
        # Give the upper arm the collar's axes, with the elbow along x.
        entries[nodes["left_shoulder"]]["matrix"][:12] = np.eye(4).ravel()[:12].tolist()
        entries[nodes["left_elbow"]]["matrix"][12:15] = [np.linalg.norm(elbow_offset), 0, 0]
        del content["skins"][0]["inverseBindMatrices"]
        source = nodes["left_elbow" if kind == "aim" else "left_shoulder"]
        constraint = {kind: {"source": source, "aimAxis": "PositiveX", "rollAxis": "X"}}
        entries[nodes["left_collar"]]["children"].append(len(entries))
        matrix = entries[nodes["left_shoulder"]]["matrix"]
        entries.append({"matrix": matrix, "extensions": {"VRMC_node_constraint": {"constraint": constraint}}})

    playback, nodes = retarget(tmp_path, make_flailing_motion(), rig="vrm1", edit=add_sleeve)
    collar, arm, sleeve = (
        playback.matrices[node][:, :3, :3] for node in (nodes["left_collar"], nodes["left_shoulder"], len(nodes) + 2)
    )
    if kind == "rotation":
        np.testing.assert_allclose(sleeve, arm, atol=1e-4)
    elif kind == "aim":
        np.testing.assert_allclose(sleeve[..., 0], arm[..., 0], atol=1e-4)
    else:  # what remains of the arm's rotation is a swing, whose axis has no x component
        remainder = sleeve.mT @ arm
        np.testing.assert_allclose(sleeve[..., 0], collar[..., 0], atol=1e-4)
        np.testing.assert_allclose(remainder[:, 2, 1], remainder[:, 1, 2], atol=1e-4)


@pytest.mark.parametrize("variant", ["mixamo", "relaxed_pose", "centimeters_z_up", "flat_hierarchy"])
@pytest.mark.parametrize("has_contacts", [True, False])
def test_planted_feet_stay_on_the_floor(tmp_path, variant, has_contacts):
    motion, stances = make_walking_motion(has_contacts)
    playback, nodes = retarget(tmp_path, motion, **VARIANTS[variant])
    triangles = playback.compute_triangles(nodes)
    for side in SIDES:
        for frames in stances[side]:
            for part in ("ankle", "toe"):
                sole = triangles[f"{side}_{part}"][frames, 0]
                assert measure_travel(sole if has_contacts else sole[2:-2]) < 0.002
                assert abs(sole[8, 1]) < 0.01
    assert measure_travel(triangles["pelvis"][:, 0]) > 1.8


def test_foot_locking_keeps_limb_directions(tmp_path):
    motion, _ = make_walking_motion()
    playback, nodes = retarget(tmp_path, motion)
    assert measure_direction_errors(playback.get_positions(nodes), stand_up(motion)[0], LIMBS).max() < 3


def test_foot_pivots_about_planted_toe(tmp_path):
    person = make_person(make_rotations(20, left_ankle=np.outer(np.linspace(0, 25, 20), [1, 0, 0])))
    person.contacts[:, JOINTS.index("left_toe")] = True
    playback, nodes = retarget(tmp_path, make_motion(person))
    triangles = playback.compute_triangles(nodes)
    assert max(map(measure_travel, triangles["left_toe"].swapaxes(0, 1))) < 0.002
    assert np.ptp(triangles["left_ankle"][:, 0, 1]) > 0.04


def test_jump_height_is_scaled_to_the_character(tmp_path):
    person = make_person(make_rotations(20), camera=np.eye(3))
    heights = 0.4 * np.sin(np.linspace(0, np.pi, 20))
    person.xyz[..., 1] -= heights[:, None]
    playback, nodes = retarget(tmp_path, make_motion(person))
    soles = playback.compute_triangles(nodes)["left_ankle"][:, 0, 1]
    np.testing.assert_allclose(soles, heights * 0.72 / 0.82, atol=0.01)


def test_in_place_removes_travel(tmp_path):
    motion, _ = make_walking_motion()
    playback, nodes = retarget(tmp_path, motion, in_place=True)
    assert measure_travel(playback.get_positions(nodes)["pelvis"][:, [0, 2]]) < 0.001


def test_contact_does_not_continue_across_time_gap(tmp_path):
    playback, nodes = retarget(tmp_path, make_paused_motion(60))
    ankle = playback.get_positions(nodes)["left_ankle"]
    np.testing.assert_allclose(ankle[15:] - ankle[:15], np.tile([0.72 / 0.82, 0, 0], (15, 1)), atol=0.002)


def test_wearer_stands_on_straight_legs(tmp_path):
    rotations = make_random_rotations(TIMES)
    rotations[:, get_joint_indices("pelvis", "spine", "left_collar", "right_collar")] = np.eye(3)
    motion = make_egocentric_motion(rotations)
    playback, nodes = retarget(tmp_path, motion)
    assert measure_direction_errors(playback.get_positions(nodes), stand_up(motion)[0], LIMBS[:2]).max() < 0.1
    np.testing.assert_allclose(playback.compute_triangles(nodes)["left_ankle"][..., 1], 0, atol=0.005)


def test_each_person_gets_a_copy_that_is_hidden_while_absent(tmp_path):
    motion = make_two_person_motion()
    playback, nodes = retarget(tmp_path, motion, in_place=True)
    second_nodes = dict(zip(nodes, playback.content["skins"][1]["joints"], strict=True))
    positions = playback.get_positions(second_nodes)
    in_span = {joint: values[motion.people[1].span] for joint, values in positions.items()}
    assert measure_direction_errors(in_span, stand_up(motion)[1], LIMBS).max() < 0.1
    np.testing.assert_array_equal(positions["head"][:5], positions["left_toe"][:5])
    assert len(playback.content["meshes"]) == 1


def test_outputs_pass_the_gltf_validator(tmp_path):
    for variant, options in VARIANTS.items():
        write_character(tmp_path / "character.vrm", **options)
        save(make_two_person_motion(), tmp_path / f"{variant}.glb", character=tmp_path / "character.vrm")
    save(replace(make_flailing_motion(), people=()), tmp_path / "empty.glb", character=tmp_path / "character.vrm")
    report = run_gltf_validator(tmp_path)
    errors = {name: [item for item in issues["messages"] if item["severity"] == 0] for name, issues in report.items()}
    assert errors == {f"{name}.glb": [] for name in (*VARIANTS, "empty")}


def test_blender_plays_retargeted_character(tmp_path):
    motion, stances = make_walking_motion()
    motion = replace(motion, times=motion.times * 1.001)
    playback, nodes = retarget(tmp_path, motion, rig="unreal", pose=RELAXED_POSE)
    (person,) = run_blender(tmp_path)["output.glb"]["people"]
    names = {joint: playback.content["nodes"][node]["name"] for joint, node in nodes.items()}
    positions = {joint: np.array(person["bones"][name])[:, [0, 2, 1]] * [1, 1, -1] for joint, name in names.items()}
    assert measure_direction_errors(positions, stand_up(motion)[0], LIMBS).max() < 3
    assert max(measure_travel(positions["left_ankle"][frames]) for frames in stances["left"]) < 0.002
