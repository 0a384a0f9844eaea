"""Clinical joint angles, from the joint positions. docs/biomechanics.md defines them."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from kinesphere.geometry.rotations import build_look_at_rotation, rotate_vectors
from kinesphere.geometry.vectors import compute_angle_between, normalize_vectors
from kinesphere.motion.motion import Person
from kinesphere.motion.skeleton import BODY_JOINTS, JOINTS, SIDES, get_bilateral_names
from kinesphere.motion.world import compute_trunk_axes

_REQUIRED_JOINTS = {
    "hip_flexion": ("left_hip", "right_hip", "{side}_knee"),
    "hip_abduction": ("left_hip", "right_hip", "{side}_knee"),
    "knee_flexion": ("{side}_hip", "{side}_knee", "{side}_ankle"),
    "ankle_dorsiflexion": ("{side}_knee", "{side}_ankle", "{side}_heel", "{side}_toe"),
    "shoulder_flexion": ("left_shoulder", "right_shoulder", "{side}_elbow"),
    "shoulder_abduction": ("left_shoulder", "right_shoulder", "{side}_elbow"),
    "elbow_flexion": ("{side}_shoulder", "{side}_elbow", "{side}_wrist"),
}
ANGLES = get_bilateral_names(*_REQUIRED_JOINTS)
"""Each is 0 when standing straight with hanging arms, and increases with the movement that it names."""


def joint_angles(person: Person, *, inferred: bool = False) -> np.ndarray:
    """Return (frames, ANGLES) float32 in degrees: NaN where a required joint is not `seen`, unless `inferred`."""
    joints = get_joints_by_name(person)
    pelvis_axes = compute_segment_axes(joints["left_hip"] - joints["right_hip"], joints["spine"] - joints["pelvis"])
    trunk_axes = compute_trunk_axes(np.stack([joints[name] for name in BODY_JOINTS], 1))
    radians = {side: _compute_side_angles(joints, side, pelvis_axes, trunk_axes) for side in SIDES}
    columns = [radians[side][movement] for movement in _REQUIRED_JOINTS for side in SIDES]
    degrees = np.degrees(np.stack(columns, 1), dtype=np.float32)
    if not inferred:
        degrees[~compute_angle_visibility(person)] = np.nan
    return degrees


def compute_angle_visibility(person: Person) -> np.ndarray:
    """Return (frames, ANGLES) bool: whether every joint that an angle requires is `seen`."""
    return compute_group_visibility(person, expand_sides(_REQUIRED_JOINTS).values())


def compute_group_visibility(person: Person, joint_groups: Iterable[Sequence[str]]) -> np.ndarray:
    """Return (frames, groups) bool: whether every joint of a group is `seen`."""
    columns = [person.skeleton.select_joints(person.seen, names, missing=False).all(1) for names in joint_groups]
    return np.stack(columns, 1)


def expand_sides(required_joints: Mapping[str, Sequence[str]]) -> dict[str, tuple[str, ...]]:
    """Return a left and a right entry for each movement, with `{side}` filled in the joint names."""
    return {
        f"{side}_{movement}": tuple(name.format(side=side) for name in names)
        for movement, names in required_joints.items()
        for side in SIDES
    }


def get_joints_by_name(person: Person) -> dict[str, np.ndarray]:
    """Return the (frames, 3) positions of each of `JOINTS`. A joint that the person's skeleton lacks is NaN."""
    missing = np.full((len(person.xyz), 3), np.nan, np.float32)
    return dict.fromkeys(JOINTS, missing) | dict(zip(person.skeleton.joints, person.xyz.swapaxes(0, 1), strict=True))


def compute_segment_axes(left: np.ndarray, up: np.ndarray) -> np.ndarray:
    """Return a segment's left, up and forward axes as rows (..., 3, 3). `left` is kept, and `up` made orthogonal."""
    return build_look_at_rotation(left, up).mT[..., ::-1, :] * np.array([[1], [1], [-1]], np.float32)


def _compute_side_angles(
    joints: dict[str, np.ndarray], side: str, pelvis_axes: np.ndarray, trunk_axes: np.ndarray
) -> dict[str, np.ndarray]:
    """Return one side's angles in radians, by movement."""

    def get_segment(start: str, end: str) -> np.ndarray:
        return joints[f"{side}_{end}"] - joints[f"{side}_{start}"]

    lateral_sign = 1 if side == "left" else -1
    thigh = get_segment("hip", "knee")
    shank = get_segment("knee", "ankle")
    upper_arm = get_segment("shoulder", "elbow")
    thigh_left, thigh_up, thigh_forward = rotate_vectors(pelvis_axes, normalize_vectors(thigh)).T
    arm_left, arm_up, arm_forward = rotate_vectors(trunk_axes, normalize_vectors(upper_arm)).T
    # The arm's elevation is split by its direction, which avoids a singularity at the horizontal.
    arm_horizontal = np.maximum(np.hypot(arm_left, arm_forward), 1e-9)
    elevation = np.arctan2(arm_horizontal, -arm_up)
    return {
        "hip_flexion": np.arctan2(thigh_forward, -thigh_up),
        "hip_abduction": np.arctan2(lateral_sign * thigh_left, np.hypot(thigh_forward, thigh_up)),
        "knee_flexion": compute_angle_between(thigh, shank),
        "ankle_dorsiflexion": compute_angle_between(shank, get_segment("heel", "toe")) - np.pi / 2,
        "shoulder_flexion": elevation * arm_forward / arm_horizontal,
        "shoulder_abduction": elevation * lateral_sign * arm_left / arm_horizontal,
        "elbow_flexion": compute_angle_between(upper_arm, get_segment("elbow", "wrist")),
    }
