"""Transfers one person's motion to a character. Each limb and finger bone points the way that the person's does."""

from dataclasses import dataclass

import numpy as np

from kinesphere.formats.retargeting.alignment import compute_alignments
from kinesphere.formats.retargeting.character import Character
from kinesphere.formats.retargeting.character_pose import CharacterPose
from kinesphere.formats.retargeting.contacts import FOOT_JOINTS, find_foot_contacts
from kinesphere.formats.retargeting.legs import Leg, lock_feet
from kinesphere.formats.retargeting.rotations import compute_twist_angles, scale_rotations
from kinesphere.formats.rig import Keyframes, Rig
from kinesphere.geometry.rotations import compute_rotation_between, quaternion_to_matrix, rotvec_to_matrix
from kinesphere.geometry.vectors import compute_lengths, normalize_vectors
from kinesphere.motion.skeleton import JOINTS, SIDES, get_bilateral_names
from kinesphere.motion.world import WorldPose, compute_t_pose

_DEFAULT_BALL_DISTANCE = 0.15  # in front of the ankle, as a fraction of the leg's length
_FOREARM_TWIST_FRACTION = 0.5  # of the hand's twist, for a forearm with no twist bone
_MAX_TWIST_DEGREES = 135


@dataclass(frozen=True, eq=False)
class _SourceMotion:
    """A person's keyframes by joint name: global `rotations` (frames, 3, 3), `positions` (frames, 3), `t_pose` (3,)."""

    rotations: dict[str, np.ndarray]
    positions: dict[str, np.ndarray]
    t_pose: dict[str, np.ndarray]


def compute_character_scale(character: Character, pose: WorldPose) -> float:
    """Return the character's units per meter of the person, from the lengths of their legs."""
    leg_offsets = pose.offsets[pose.person.skeleton.get_indices(*get_bilateral_names("knee", "ankle"))]
    return character.leg_length / float(compute_lengths(leg_offsets).sum() / 2)


def transfer_motion(
    character: Character,
    pose: WorldPose,
    keyframes: Keyframes,
    times: np.ndarray,
    scene_scale: float,
    has_travel: bool,
) -> CharacterPose:
    """Return the character in the motion of `pose`, whose `keyframes` are at `times`.

    Args:
        scene_scale: The character's units per meter for the start position, which all people share.
        has_travel: Whether `pose` moves over the ground. Without travel, feet must slide.
    """
    source = _build_source_motion(pose, keyframes)
    alignments = compute_alignments(character, source.t_pose)
    rotations = {
        joint: source.rotations[joint] @ alignments[joint].astype(np.float32)
        for joint in JOINTS
        if joint in character.mapping.nodes and joint in source.rotations
    }
    feet = np.stack([source.positions[joint] for joint in FOOT_JOINTS], 1)
    contacts = find_foot_contacts(pose.person, feet, times) & has_travel
    legs = [
        _create_leg(character, source, rotations, alignments, side, side_contacts)
        for side, side_contacts in zip(SIDES, np.hsplit(contacts, 2), strict=True)
    ]

    # The root is midway between the hip joints. Its height puts the lower sole as high as the person's is.
    scale = compute_character_scale(character, pose)
    root = scale * keyframes.root.astype(float) + (scene_scale - scale) * keyframes.root[0]
    sole_heights = (feet[..., 1] - [source.t_pose[joint][1] for joint in FOOT_JOINTS]).min(1)
    root[:, 1] = scale * sole_heights - np.minimum(*(leg.compute_sole_heights() for leg in legs))
    root = lock_feet(legs, root, times, keyframes.is_gap, scale)

    result = CharacterPose(character, len(times))
    pelvis_offset = character.get_joint_position("pelvis") - _get_rest_root(character)
    result.set_node(character.mapping.nodes["pelvis"], rotations["pelvis"], root + rotations["pelvis"] @ pelvis_offset)
    _pose_spine(result, character, source)
    for side, leg in zip(SIDES, legs, strict=True):
        _pose_leg(result, character, rotations, alignments, side, leg, root)
    for joint, joint_rotations in rotations.items():
        _attach_node(result, character, joint, joint_rotations)
    for side in SIDES:
        _distribute_forearm_twist(result, character, source, alignments, side)
    for node, joint in character.mapping.attachments.items():
        driver = character.mapping.nodes[joint]
        result.set_node(node, result.get_rotations(driver), result.compute_positions(node, attached_to=driver))
    for constraint in character.constraints:
        result.apply_constraint(constraint)
    return result


def _build_source_motion(pose: WorldPose, keyframes: Keyframes) -> _SourceMotion:
    skeleton = pose.person.skeleton
    skeleton.get_indices(*FOOT_JOINTS, *get_bilateral_names("hip", "shoulder", "elbow", "wrist"), "spine", "neck")
    bone_indices = {joint: index for index, joint in enumerate(Rig.from_skeleton(skeleton).joints)}
    rotations = {skeleton.joints[0]: quaternion_to_matrix(keyframes.rotations[:, 0])}
    positions = {skeleton.joints[0]: keyframes.root}
    for index, joint in enumerate(skeleton.joints[1:], 1):
        parent = skeleton.joints[skeleton.parents[index]]
        positions[joint] = positions[parent] + rotations[parent] @ pose.offsets[index]
        rotations[joint] = rotations[parent]
        if index in skeleton.parents:
            rotations[joint] = rotations[parent] @ quaternion_to_matrix(keyframes.rotations[:, bone_indices[index]])
    t_pose = dict(zip(skeleton.joints, compute_t_pose(pose.offsets, skeleton).astype(float), strict=True))
    return _SourceMotion(rotations, positions, t_pose)


def _get_rest_root(character: Character) -> np.ndarray:
    return (character.get_joint_position("left_hip") + character.get_joint_position("right_hip")) / 2


def _attach_node(result: CharacterPose, character: Character, joint: str, rotations: np.ndarray) -> None:
    """Set the node of `joint`, unless it is set, at the end of the skeleton's parent bone, whatever its glTF parent."""
    nodes = character.mapping.nodes
    if not result.is_set(nodes[joint]):
        parent = nodes[character.mapping.find_parent_joint(joint)]
        result.set_node(nodes[joint], rotations, result.compute_positions(nodes[joint], attached_to=parent))


def _pose_spine(result: CharacterPose, character: Character, source: _SourceMotion) -> None:
    """Spread the skeleton's one spine bend over the character's spine bones, centered on the same relative height."""
    nodes = character.mapping.nodes
    spine_nodes = character.mapping.spine_nodes
    base_height = _get_rest_root(character)[1]
    heights = np.array([character.positions[node][1] for node in (*spine_nodes, nodes.get("neck", nodes["head"]))])
    midpoints = ((heights[:-1] + heights[1:]) / 2 - base_height) / (heights[-1] - base_height)
    pelvis_height, spine_height, neck_height = (source.t_pose[joint][1] for joint in ("pelvis", "spine", "neck"))
    bend_position = (spine_height - pelvis_height) / (neck_height - pelvis_height)
    fractions = (midpoints / (2 * bend_position)).clip(0, 1)
    fractions[-1:] = 1
    bend = source.rotations["pelvis"].mT @ source.rotations["spine"]
    parent = nodes["pelvis"]
    for node, fraction in zip(spine_nodes, fractions, strict=True):
        rotations = source.rotations["pelvis"] @ scale_rotations(bend, fraction)
        result.set_node(node, rotations, result.compute_positions(node, attached_to=parent))
        parent = node


def _create_leg(
    character: Character,
    source: _SourceMotion,
    rotations: dict[str, np.ndarray],
    alignments: dict[str, np.ndarray],
    side: str,
    contacts: np.ndarray,
) -> Leg:
    hip, knee, ankle, toe = (f"{side}_{part}" for part in ("hip", "knee", "ankle", "toe"))
    ankle_height = min(character.get_joint_position(joint)[1] for joint in get_bilateral_names("ankle"))
    ball_offset = np.array([0, -ankle_height, _DEFAULT_BALL_DISTANCE * character.leg_length])
    if toe in character.mapping.nodes:
        ball_offset = alignments[ankle] @ character.get_joint_offset(ankle, toe)
    return Leg(
        hip=rotations["pelvis"] @ (character.get_joint_position(hip) - _get_rest_root(character)),
        thigh=rotations[hip] @ character.get_joint_offset(hip, knee),
        shin=rotations[knee] @ character.get_joint_offset(knee, ankle),
        knee_direction=source.rotations[hip][:, :, 2],
        foot_rotations=source.rotations[ankle],
        toe_rotations=source.rotations[ankle],
        ankle_height=ankle_height,
        ball_offset=ball_offset,
        contacts=contacts,
    )


def _pose_leg(
    result: CharacterPose,
    character: Character,
    rotations: dict[str, np.ndarray],
    alignments: dict[str, np.ndarray],
    side: str,
    leg: Leg,
    root: np.ndarray,
) -> None:
    hip, knee, ankle, toe = (f"{side}_{part}" for part in ("hip", "knee", "ankle", "toe"))
    positions = root + leg.hip
    for joint, end, vectors in ((hip, knee, leg.thigh), (knee, ankle, leg.shin)):
        swing = compute_rotation_between(rotations[joint] @ character.get_joint_offset(joint, end), vectors)
        result.set_node(character.mapping.nodes[joint], swing @ rotations[joint], positions)
        positions = positions + vectors
    result.set_node(character.mapping.nodes[ankle], leg.foot_rotations @ alignments[ankle], positions)
    if toe in character.mapping.nodes:
        _attach_node(result, character, toe, leg.toe_rotations @ alignments[toe])


def _distribute_forearm_twist(
    result: CharacterPose, character: Character, source: _SourceMotion, alignments: dict[str, np.ndarray], side: str
) -> None:
    """Spread the hand's twist along the forearm. In the skeleton it is all at the elbow, which would pinch a mesh."""
    shoulder, elbow, wrist = (f"{side}_{part}" for part in ("shoulder", "elbow", "wrist"))
    forearm_node, hand_node = (character.mapping.nodes[joint] for joint in (elbow, wrist))
    axis = normalize_vectors(source.t_pose[wrist] - source.t_pose[elbow])
    rest_twist = compute_twist_angles(alignments[wrist] @ alignments[elbow].T, axis)
    twist = compute_twist_angles(source.rotations[shoulder].mT @ source.rotations[elbow], axis)
    # Beyond the anatomical range, the spread fades out. It would otherwise jump where the angle wraps around.
    max_twist = np.radians(_MAX_TWIST_DEGREES)
    spread_twist = np.sign(twist) * np.interp(abs(twist), [0, max_twist, np.pi], [0, max_twist, 0]) + rest_twist

    forearm = character.get_joint_offset(elbow, wrist)
    twist_nodes = character.mapping.twist_nodes[elbow]
    fractions = {forearm_node: 0.0 if twist_nodes else _FOREARM_TWIST_FRACTION}
    for node in twist_nodes:
        position = (character.positions[node] - character.positions[forearm_node]) @ forearm / (forearm @ forearm)
        reaches_hand = node in character.graph.iter_ancestors(hand_node)
        fractions[node] = np.clip((1 + position) / 2 if reaches_hand else position, 0, 1)
    for node, fraction in fractions.items():
        untwist = rotvec_to_matrix((rest_twist - (1 - fraction) * spread_twist)[:, None] * axis)
        rotations = source.rotations[elbow] @ untwist @ alignments[elbow]
        result.set_node(node, rotations, result.compute_positions(node, attached_to=forearm_node))
