"""Retargets a parsed capture to the project's skeleton."""

import numpy as np

from kinesphere.datasets.mocap.bone_mapping import find_bones
from kinesphere.datasets.mocap.capture import Capture
from kinesphere.datasets.mocap.hand_retargeting import HAND_JOINTS, retarget_hands
from kinesphere.geometry.rotations import compute_rotation_between
from kinesphere.geometry.vectors import normalize_vectors
from kinesphere.motion.skeleton import (
    BODY_JOINTS,
    JOINTS,
    PARENTS,
    REST_OFFSETS,
    compute_forward_kinematics,
    get_bilateral_names,
    get_joint_indices,
)
from kinesphere.motion.world import SOLE_OFFSET

type _Positions = dict[str, np.ndarray]

# For each limb joint, the segment whose rest direction is aligned with the T-pose.
_LIMB_SEGMENTS = {
    "shoulder": ("shoulder", "elbow"),
    "elbow": ("elbow", "wrist"),
    "wrist": ("elbow", "wrist"),
    "hip": ("hip", "knee"),
    "knee": ("knee", "ankle"),
}
_DOWN = np.array([0.0, 1.0, 0.0])
_FLOOR_TOLERANCE_LEGS = 0.25


def retarget_capture(capture: Capture, frame_indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return a `Take`'s rotations and root for some frames of `capture`, with limb and trunk directions preserved."""
    bones = find_bones(capture.names, capture.parents)
    rest_xyz = {joint: capture.rest_xyz[bone] for joint, bone in bones.items()}
    xyz = {joint: capture.xyz[frame_indices, bone] for joint, bone in bones.items()}
    leg_length = sum(
        np.linalg.norm(rest_xyz[f"left_{end}"] - rest_xyz[f"left_{start}"])
        for start, end in (_LIMB_SEGMENTS["hip"], _LIMB_SEGMENTS["knee"])
    )
    rest_axes = _find_rest_axes(rest_xyz)
    world_axes = _find_world_axes(xyz, rest_axes, leg_length)
    rest_xyz = {joint: position @ rest_axes for joint, position in rest_xyz.items()}
    xyz = {joint: position @ world_axes for joint, position in xyz.items()}

    has_fingers = all(joint in bones for joint in HAND_JOINTS)
    rotations = np.empty((len(frame_indices), len(JOINTS), 3, 3))
    for joint, name in enumerate(JOINTS):
        if name in bones and name in BODY_JOINTS and joint in PARENTS:
            rotations[:, joint] = world_axes.T @ capture.rotations[frame_indices, bones[name]] @ rest_axes
        else:
            rotations[:, joint] = rotations[:, PARENTS[joint]]
        side, _, part = name.partition("_")
        if part in _LIMB_SEGMENTS:
            start, end = (f"{side}_{segment_part}" for segment_part in _LIMB_SEGMENTS[part])
            rest_segment = rest_xyz[end] - rest_xyz[start]
            rotations[:, joint] @= compute_rotation_between(REST_OFFSETS[JOINTS.index(end)], rest_segment)
    if has_fingers:
        retarget_hands(rotations, xyz)

    _align_trunk(rotations, _compute_trunk(xyz))
    scale = REST_OFFSETS[get_joint_indices("left_knee", "left_ankle"), 1].sum() / leg_length
    root = _compute_midpoint(xyz, "hip") * scale
    _remove_marker_tilt(rotations, root)
    lowest = compute_forward_kinematics(root, rotations, REST_OFFSETS)[..., 1].max(1)
    root[:, 1] -= np.percentile(lowest, 75) + SOLE_OFFSET
    joint_count = len(JOINTS if has_fingers else BODY_JOINTS)
    return rotations[:, :joint_count].astype(np.float32), root.astype(np.float32)


def _compute_midpoint(xyz: _Positions, part: str) -> np.ndarray:
    return (xyz[f"left_{part}"] + xyz[f"right_{part}"]) / 2


def _compute_trunk(xyz: _Positions) -> np.ndarray:
    return _compute_midpoint(xyz, "shoulder") - _compute_midpoint(xyz, "hip")


def _snap_to_axis(vector: np.ndarray) -> np.ndarray:
    index = np.argmax(abs(vector))
    return np.eye(3)[index] * np.sign(vector[index])


def _find_rest_axes(rest_xyz: _Positions) -> np.ndarray:
    """Return the file's axes that point left, down and back in the rest pose, as columns."""
    left = _snap_to_axis(rest_xyz["left_hip"] - rest_xyz["right_hip"])
    down = -_snap_to_axis(_compute_trunk(rest_xyz))
    back = np.cross(left, down)
    if not back.any():
        raise ValueError("the hip axis and the spine of the rest pose are not perpendicular")
    return np.stack([left, down, back], 1)


def _find_world_axes(xyz: _Positions, rest_axes: np.ndarray, leg_length: float) -> np.ndarray:
    """Return `rest_axes`, unless the person stands on the zero plane of another axis and not on that of its vertical.

    Some exporters convert between y-up and z-up by rotating the root, and leave the rest pose as it was.
    """
    points = np.stack(list(xyz.values()), 1)

    def is_floor_normal(up: np.ndarray) -> bool:
        return abs(np.median((points @ up).min(1))) < _FLOOR_TOLERANCE_LEGS * leg_length

    rest_up = -rest_axes[:, 1]
    trunk_up = _snap_to_axis(normalize_vectors(_compute_trunk(xyz)).mean(0))
    if trunk_up[1:].max() > 0 and is_floor_normal(trunk_up) and not is_floor_normal(rest_up):
        return compute_rotation_between(rest_up, trunk_up) @ rest_axes
    return rest_axes


def _align_trunk(rotations: np.ndarray, trunk: np.ndarray) -> None:
    """Rotate the trunk in place so that the line from hips to shoulders has the direction `trunk`."""
    xyz = compute_forward_kinematics(np.zeros(3), rotations, REST_OFFSETS)
    correction = compute_rotation_between(xyz[:, get_joint_indices(*get_bilateral_names("shoulder"))].mean(1), trunk)
    joints = get_joint_indices("pelvis", "spine", *get_bilateral_names("collar"))
    rotations[:, joints] = correction[:, None] @ rotations[:, joints]


def _remove_marker_tilt(rotations: np.ndarray, root: np.ndarray) -> None:
    """Remove in place the constant tilt that marker placement gives the feet and the head."""
    xyz = compute_forward_kinematics(root, rotations, REST_OFFSETS)
    for ankle in get_joint_indices(*get_bilateral_names("ankle")):
        is_planted = xyz[:, ankle, 1] >= np.percentile(xyz[:, ankle, 1], 70)
        local_down = np.median(rotations[is_planted, ankle, 1], 0)
        if local_down[1] > 0.85:  # otherwise the person is not standing
            rotations[:, ankle] @= compute_rotation_between(_DOWN, local_down)
    trunk_down = rotations[:, JOINTS.index("spine"), :, 1]
    for joint in get_joint_indices("neck", "head"):
        local_down = np.median(np.einsum("fab,fa->fb", rotations[:, joint], trunk_down), 0)
        rotations[:, joint] @= compute_rotation_between(_DOWN, 0.7 * local_down + 0.3 * _DOWN)
