"""The angles of the pelvis, trunk, neck and wrists, and the legs' rotation and alignment.

docs/biomechanics.md defines them.
"""

import numpy as np

from kinesphere.geometry.rotations import rotate_vectors
from kinesphere.geometry.vectors import compute_cross_product, normalize_vectors, remove_component
from kinesphere.motion.angles import compute_group_visibility, compute_segment_axes, expand_sides, get_joints_by_name
from kinesphere.motion.motion import Person
from kinesphere.motion.skeleton import SIDES, get_bilateral_names

_HIPS = get_bilateral_names("hip")
_SHOULDERS = get_bilateral_names("shoulder")
_EARS = get_bilateral_names("ear")
_LEG = ("{side}_hip", "{side}_knee", "{side}_ankle")
_FOOT = ("{side}_heel", "{side}_toe")
_FOREARM_AND_PALM = ("{side}_elbow", "{side}_wrist", "{side}_index_1", "{side}_pinky_1")
_REQUIRED_JOINTS = {
    **expand_sides(
        {
            "hip_rotation": (*_HIPS, *_LEG, *_FOOT),
            "knee_valgus": (*_HIPS, *_LEG),
            "knee_hyperextension": (*_LEG, *_FOOT),
            "wrist_flexion": _FOREARM_AND_PALM,
            "wrist_deviation": _FOREARM_AND_PALM,
        }
    ),
    **dict.fromkeys(("pelvis_tilt", "pelvis_obliquity", "pelvis_rotation"), _HIPS),
    **dict.fromkeys(("trunk_lean", "trunk_side_lean", "trunk_rotation"), (*_HIPS, *_SHOULDERS)),
    **dict.fromkeys(("neck_flexion", "neck_side_flexion", "neck_rotation"), (*_SHOULDERS, *_EARS)),
}
EXTENDED_ANGLES = tuple(_REQUIRED_JOINTS)

_KNEE_BEND_WEIGHT = 4.0  # the knee's bend outweighs the foot in defining the knee axis from 15° of flexion


def compute_extended_angles(person: Person, *, inferred: bool = False) -> np.ndarray:
    """Return (frames, EXTENDED_ANGLES) float32 in degrees. `inferred` is as in `joint_angles`."""
    joints = get_joints_by_name(person)
    up = np.array(person.up, np.float32)
    hip_line = joints["left_hip"] - joints["right_hip"]
    shoulder_line = joints["left_shoulder"] - joints["right_shoulder"]
    trunk_line = normalize_vectors(joints["neck"] - joints["pelvis"])
    pelvis_axes = compute_segment_axes(hip_line, joints["spine"] - joints["pelvis"])
    thorax_axes = compute_segment_axes(shoulder_line, joints["neck"] - joints["spine"])
    head_axes = compute_segment_axes(joints["left_ear"] - joints["right_ear"], joints["head_top"] - joints["head"])
    level_axes = compute_segment_axes(remove_component(np.nansum(shoulder_line, 0), up), up)
    heading_axes = compute_segment_axes(remove_component(hip_line, up), up)
    trunk_left, trunk_up, trunk_forward = rotate_vectors(heading_axes, trunk_line).T

    radians = {
        "trunk_lean": np.arctan2(trunk_forward, trunk_up),
        "trunk_side_lean": _compute_arcsine(-trunk_left),
        "trunk_rotation": _compute_twist(hip_line, shoulder_line, trunk_line),
    }
    for names, axes in {
        ("pelvis_tilt", "pelvis_obliquity", "pelvis_rotation"): pelvis_axes @ level_axes.mT,
        ("neck_flexion", "neck_side_flexion", "neck_rotation"): head_axes @ thorax_axes.mT,
    }.items():
        radians |= zip(names, _axes_to_cardan_angles(axes), strict=True)
    for side in SIDES:
        side_angles = _compute_leg_angles(joints, side, pelvis_axes[:, 0]) | _compute_wrist_angles(joints, side)
        radians |= {f"{side}_{movement}": values for movement, values in side_angles.items()}

    degrees = np.degrees(np.stack([radians[name] for name in EXTENDED_ANGLES], 1), dtype=np.float32)
    if not inferred:
        degrees[~compute_extended_angle_visibility(person)] = np.nan
    return degrees


def compute_extended_angle_visibility(person: Person) -> np.ndarray:
    """Return (frames, EXTENDED_ANGLES) bool: whether every joint that an angle requires is `seen`."""
    return compute_group_visibility(person, _REQUIRED_JOINTS.values())


def _axes_to_cardan_angles(axes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the forward tilt, the bend to the right and the rotation to the left, which apply in reverse order.

    The rows of (frames, 3, 3) `axes` are a segment's left, up and forward axes, in those of its reference.
    """
    left, up, forward = axes.swapaxes(0, 1)
    return np.arctan2(-forward[:, 1], up[:, 1]), _compute_arcsine(left[:, 1]), np.arctan2(-left[:, 2], left[:, 0])


def _compute_leg_angles(joints: dict[str, np.ndarray], side: str, pelvis_left: np.ndarray) -> dict[str, np.ndarray]:
    hip, knee, ankle, heel, toe = (joints[f"{side}_{part}"] for part in ("hip", "knee", "ankle", "heel", "toe"))
    lateral_sign = 1 if side == "left" else -1
    thigh = normalize_vectors(knee - hip)
    shank = normalize_vectors(ankle - knee)
    foot_left = normalize_vectors(compute_cross_product(toe - heel, shank))
    bend = compute_cross_product(thigh, shank)  # points to the left in flexion
    flexion_sine = np.vecdot(bend, foot_left)
    knee_axis = foot_left + _KNEE_BEND_WEIGHT * np.sign(flexion_sine)[:, None] * bend
    leg_lateral = lateral_sign * normalize_vectors(remove_component(pelvis_left, normalize_vectors(ankle - hip)))
    thigh_lateral, shank_lateral = (_compute_arcsine(np.vecdot(segment, leg_lateral)) for segment in (thigh, shank))
    return {
        "hip_rotation": lateral_sign * _compute_twist(pelvis_left, knee_axis, thigh),
        "knee_valgus": shank_lateral - thigh_lateral,
        "knee_hyperextension": -np.arctan2(flexion_sine, np.vecdot(thigh, shank)),
    }


def _compute_wrist_angles(joints: dict[str, np.ndarray], side: str) -> dict[str, np.ndarray]:
    elbow, wrist, index, middle, pinky = (
        joints[f"{side}_{part}"] for part in ("elbow", "wrist", "index_1", "middle_1", "pinky_1")
    )
    forearm = normalize_vectors(wrist - elbow)
    distal = normalize_vectors(middle - wrist)
    radial = normalize_vectors(remove_component(index - pinky, distal))
    dorsal = compute_cross_product(radial, distal) * (1 if side == "left" else -1)
    return {
        "wrist_flexion": np.arctan2(np.vecdot(forearm, dorsal), np.vecdot(forearm, distal)),
        "wrist_deviation": _compute_arcsine(-np.vecdot(forearm, radial)),
    }


def _compute_twist(start: np.ndarray, end: np.ndarray, axis: np.ndarray) -> np.ndarray:
    """Return the right-handed angle from `start` to `end` about the unit `axis`."""
    start = remove_component(start, axis)
    return np.arctan2(np.vecdot(compute_cross_product(start, end), axis), np.vecdot(start, end))


def _compute_arcsine(values: np.ndarray) -> np.ndarray:
    return np.arcsin(values.clip(-1, 1))
