"""The rotations that take a character's bones from their rest pose to the skeleton's T-pose.

The trunk, the head and the collars keep the character's own posture, and the feet stay flat.
"""

from itertools import pairwise

import numpy as np

from kinesphere.formats.retargeting.character import Character
from kinesphere.geometry.rotations import build_look_at_rotation, compute_rotation_between
from kinesphere.geometry.vectors import compute_angle_between, compute_lengths, normalize_vectors
from kinesphere.motion.skeleton import FINGERS, SIDES

_FORWARD = np.array([0.0, 0, 1])
_MIN_HINGE_DEGREES = 25  # a smaller bend at rest does not reliably show the axis of an elbow or a knee
_MAX_STANDING_SHIN_DEGREES = 25
_MIN_FOOT_LENGTH = 0.02  # horizontally, as a fraction of the leg's length


def compute_alignments(character: Character, t_pose: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Return a world-frame rotation (3, 3) for each mapped joint, given the (3,) positions of the skeleton's joints."""
    alignments = {joint: np.eye(3) for joint in character.mapping.nodes}
    for side in SIDES:
        alignments |= _align_arm(character, t_pose, side)
        alignments |= _align_leg(character, t_pose, side)
    return alignments


def _swing_rotation(rotation: np.ndarray, direction: np.ndarray, target: np.ndarray) -> np.ndarray:
    """Return the rotation nearest to `rotation` that takes `direction` to that of `target`."""
    return compute_rotation_between(rotation @ direction, target) @ rotation


def _match_frames(rest_vectors: tuple[np.ndarray, ...], target_vectors: tuple[np.ndarray, ...]) -> np.ndarray:
    """Return the rotation that aligns the first vector of a pair exactly, and the second as closely as possible."""
    return build_look_at_rotation(*target_vectors) @ build_look_at_rotation(*rest_vectors).T


def _align_limb(
    character: Character, t_pose: dict[str, np.ndarray], joints: list[str], flexion_direction: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the alignments of the two segments between three `joints`."""
    upper, lower = (character.get_joint_offset(start, end) for start, end in pairwise(joints))
    upper_target, lower_target = (t_pose[end] - t_pose[start] for start, end in pairwise(joints))
    if np.degrees(compute_angle_between(upper, lower)) > _MIN_HINGE_DEGREES:
        upper_alignment = _match_frames((upper, lower), (upper_target, flexion_direction))
    else:
        upper_alignment = compute_rotation_between(upper, upper_target)
    return upper_alignment, _swing_rotation(upper_alignment, lower, lower_target)


def _align_arm(character: Character, t_pose: dict[str, np.ndarray], side: str) -> dict[str, np.ndarray]:
    shoulder, elbow, wrist = (f"{side}_{part}" for part in ("shoulder", "elbow", "wrist"))
    upper_arm, forearm = _align_limb(character, t_pose, [shoulder, elbow, wrist], _FORWARD)
    knuckles = [f"{side}_{finger}_1" for finger in FINGERS[1:]]
    knuckles = [joint for joint in knuckles if joint in character.mapping.nodes and joint in t_pose]
    hand = forearm
    if len(knuckles) >= 2:
        rest = np.array([character.get_joint_offset(wrist, joint) for joint in knuckles])
        target = np.array([t_pose[joint] - t_pose[wrist] for joint in knuckles])
        center = min(1, len(knuckles) - 2)
        hand = _match_frames((rest[center], rest[0] - rest[-1]), (target[center], target[0] - target[-1]))
    alignments = {shoulder: upper_arm, elbow: forearm, wrist: hand}
    for finger in FINGERS:
        alignments |= _align_finger(character, t_pose, f"{side}_{finger}", hand)
    return alignments


def _align_finger(
    character: Character, t_pose: dict[str, np.ndarray], finger: str, hand_alignment: np.ndarray
) -> dict[str, np.ndarray]:
    nodes = character.mapping.nodes
    alignments = {}
    alignment = hand_alignment
    bone_axis = None  # in the frame of the previous bone
    for joint, end in pairwise(f"{finger}_{number}" for number in (1, 2, 3, 4)):
        if joint not in nodes:
            continue
        node = nodes[joint]
        end_nodes = [nodes[end]] if end in nodes else character.graph.nodes[node].get("children", [])
        direction = character.positions[end_nodes[0]] - character.positions[node] if end_nodes else np.zeros(3)
        if not direction.any() and bone_axis is not None:  # glTF does not store the length of a leaf bone
            direction = character.rotations[node] @ bone_axis
        if direction.any() and end in t_pose and joint in t_pose:
            alignment = _swing_rotation(alignment, direction, t_pose[end] - t_pose[joint])
            bone_axis = character.rotations[node].T @ direction
        alignments[joint] = alignment
    return alignments


def _align_leg(character: Character, t_pose: dict[str, np.ndarray], side: str) -> dict[str, np.ndarray]:
    hip, knee, ankle, toe = (f"{side}_{part}" for part in ("hip", "knee", "ankle", "toe"))
    thigh, shin = _align_limb(character, t_pose, [hip, knee, ankle], -_FORWARD)
    shin_verticality = -normalize_vectors(character.get_joint_offset(knee, ankle))[1]
    is_standing = shin_verticality > np.cos(np.radians(_MAX_STANDING_SHIN_DEGREES))
    foot = np.eye(3) if is_standing else shin
    if toe in character.mapping.nodes:
        heading = foot @ character.get_joint_offset(ankle, toe) * (1, 0, 1)
        if compute_lengths(heading) > _MIN_FOOT_LENGTH * character.leg_length:
            foot = compute_rotation_between(heading, _FORWARD) @ foot
    return {hip: thigh, knee: shin, ankle: foot, toe: foot}
