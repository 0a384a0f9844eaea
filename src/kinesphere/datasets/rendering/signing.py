"""Procedural signing-like motion: both hands move between random targets in signing space. It has no meaning."""

import numpy as np

from kinesphere.datasets.rendering.hands import apply_hand_shapes, create_relaxed_hand_shape, sample_hand_shapes
from kinesphere.datasets.rendering.random_curves import interpolate_keyframes, sample_smooth_curves
from kinesphere.datasets.rendering.rig import (
    NODE_INDEX,
    Performance,
    Rig,
    build_x_rotation,
    build_y_rotation,
    build_z_rotation,
    compute_rig_t_pose,
    create_t_pose_rotations,
    mirror_to_side,
)
from kinesphere.geometry.rotations import compute_rotation_between, rotate_vectors, rotvec_to_matrix
from kinesphere.geometry.vectors import normalize_vectors
from kinesphere.motion.skeleton import SIDES, get_joint_indices

SIGNING_ACTION = "signing-like"

# The columns of a keyframe, defined for a left arm in the chest's T-pose frame.
_TARGET = slice(3)
_EFFECTOR_OFFSET = 3  # distance from the wrist to the point of the hand that reaches the target
_SWIVEL = 4
_TWIST = 5
_FLEXION = 6
_DEVIATION = 7
_ACTIVITY = 8  # 0 for a resting arm, otherwise 1
_HAND_SHAPE = slice(9, None)

_ZONE_PROBABILITIES = {"front": 0.33, "wide": 0.17, "face": 0.17, "head": 0.06, "chest": 0.1, "low": 0.09, "rest": 0.08}
_SEATED_PROBABILITY = 0.2
_ONE_HANDED_PROBABILITY = 0.12
_SYMMETRIC_PROBABILITY = 0.2
_CONTACT_PROBABILITY = 0.2
_IK_ITERATIONS = 4


def generate_signing(rng: np.random.Generator, rig: Rig, time: np.ndarray, recorded_shapes: np.ndarray) -> Performance:
    """Generate a person who stands or sits at the origin, faces -z and signs, at `time` (frames,) seconds from 0."""
    t_pose = compute_rig_t_pose(rig)
    rotations = create_t_pose_rotations(len(time))
    _pose_trunk(rng, rotations, time)
    is_seated = rng.random() < _SEATED_PROBABILITY
    _pose_legs(rng, rotations, is_seated)
    keyframe_count = int(time[-1] / 0.25) + 8
    keyframe_times = np.cumsum(rng.uniform(0.35, 0.9, keyframe_count) * rng.uniform(0.75, 1.3)) - 1.2
    left, right = (_sample_arm_keyframes(rng, t_pose, keyframe_count, recorded_shapes) for _ in SIDES)
    _coordinate_arms(rng, left, right)
    transition_fractions = rng.uniform(0.7, 1, keyframe_count)
    chest = rotations[:, NODE_INDEX["spine"]]
    shrug = sample_smooth_curves(rng, time, 3, 2) * rng.uniform(0.02, 0.09) + rng.normal(0, 0.05, 2)
    for side, keyframes in zip(SIDES, (left, right), strict=True):
        pose = interpolate_keyframes(keyframe_times + rng.uniform(-0.05, 0.05), keyframes, transition_fractions, time)
        activity = pose[:, _ACTIVITY, None]
        pose[:, _TARGET] += sample_smooth_curves(rng, time, 0.7, 3) * rng.uniform(0.002, 0.014) * activity
        pose[:, _TWIST:_ACTIVITY] += sample_smooth_curves(rng, time, 0.8, 3) * rng.uniform(0.02, 0.1) * activity
        arm = _solve_arm_ik(rig, t_pose, pose, shrug + sample_smooth_curves(rng, time, 3, 2) * 0.03)
        names = (f"{side}_{name}" for name in ("collar", "shoulder", "elbow", "wrist"))
        rotations[:, get_joint_indices(*names)] = chest[:, None] @ mirror_to_side(side, arm)
        apply_hand_shapes(rotations, side, pose[:, _HAND_SHAPE])
    root = np.zeros((len(time), 3))
    root[:, 1] = -t_pose[NODE_INDEX["left_heel"], 1] + is_seated * t_pose[NODE_INDEX["left_knee"], 1]
    return Performance(rotations, root, SIGNING_ACTION)


def _pose_trunk(rng: np.random.Generator, rotations: np.ndarray, time: np.ndarray) -> None:
    def sample_sway(stds: tuple[float, float, float], period: float) -> np.ndarray:
        oscillation = sample_smooth_curves(rng, time, period, 3) * rng.uniform(0.3, 1.1)
        return rotvec_to_matrix((oscillation + rng.normal(0, 0.6, 3)) * stds)

    chest = sample_sway((0.09, 0.16, 0.06), 4)
    neck = sample_sway((0.085, 0.17, 0.06), 2.5)
    neck_flexion = rng.normal(0, 0.1)
    rotations[:, NODE_INDEX["spine"]] = chest
    rotations[:, NODE_INDEX["neck"]] = chest @ neck @ build_x_rotation(neck_flexion)
    rotations[:, NODE_INDEX["head"]] = chest @ neck @ neck @ build_x_rotation(0.2 * neck_flexion)


def _pose_legs(rng: np.random.Generator, rotations: np.ndarray, is_seated: bool) -> None:
    for side in SIDES:
        stance = build_y_rotation(-rng.uniform(0, 0.25)) @ build_z_rotation(-rng.uniform(0, 0.08))
        thigh = stance @ build_x_rotation(-1.5 if is_seated else rng.normal(0, 0.04))
        rotations[:, NODE_INDEX[f"{side}_hip"]] = mirror_to_side(side, thigh)
        rotations[:, get_joint_indices(f"{side}_knee", f"{side}_ankle")] = mirror_to_side(side, stance)


def _sample_arm_keyframes(
    rng: np.random.Generator, t_pose: np.ndarray, count: int, recorded_shapes: np.ndarray
) -> np.ndarray:
    def sample_box(low: tuple[float, ...], high: tuple[float, ...]) -> np.ndarray:
        return rng.uniform(low, high, (count, len(low)))

    def sample_direction(low: tuple[float, ...], high: tuple[float, ...]) -> np.ndarray:
        return normalize_vectors(sample_box(low, high))

    neck, shoulder, nose = t_pose[get_joint_indices("neck", "left_shoulder", "nose")]
    arm_length = t_pose[NODE_INDEX["left_wrist"], 0] - shoulder[0]
    head_center = (t_pose[NODE_INDEX["head"]] + t_pose[NODE_INDEX["head_top"]]) / 2
    outward = sample_direction((-0.5, -0.9, -1), (1, 0.8, 0.1))
    targets = {
        "front": neck + sample_box((-0.16, -0.15, -0.52), (0.38, 0.36, -0.2)),
        "wide": shoulder + outward * arm_length * sample_box((0.7,), (1.25,)),
        "face": nose + sample_box((-0.05, -0.08, -0.05), (0.1, 0.1, 0.02)),
        "head": head_center + sample_direction((0, -1, -0.7), (1, 0.5, 0.2)) * sample_box((0.11,), (0.22,)),
        "chest": neck + sample_box((-0.19, 0.04, -0.2), (0.16, 0.36, -0.13)),
        "low": neck + sample_box((-0.08, 0.33, -0.4), (0.36, 0.55, -0.16)),
        "rest": shoulder + sample_direction((0.1, 1, -0.3), (0.3, 1, 0.08)) * arm_length * sample_box((0.96,), (1,)),
    }
    zones = rng.choice(list(_ZONE_PROBABILITIES), count, p=list(_ZONE_PROBABILITIES.values()))
    if rng.random() < _ONE_HANDED_PROBABILITY:
        zones[rng.random(count) < 0.75] = "rest"
    keyframes = np.column_stack(
        [
            np.select([(zones == name)[:, None] for name in targets], list(targets.values())),
            np.where(np.isin(zones, ("face", "head")), rng.uniform(0.08, 0.17, count), 0.08),
            rng.beta(1.6, 2.6, count) * 1.6 - 0.1,
            rng.uniform(-1.6, 1.2, count),
            rng.normal(-0.1, 0.42, count).clip(-1.1, 1.1),
            rng.normal(-0.05, 0.18, count).clip(-0.5, 0.35),
            np.ones(count),
            sample_hand_shapes(rng, count, recorded_shapes),
        ]
    )
    keyframes[zones == "chest", _SWIVEL] = keyframes[zones == "chest", _SWIVEL] * 0.6 + 0.5
    keyframes[zones == "rest", _EFFECTOR_OFFSET:_ACTIVITY] *= (0, 0.5, 0.3, 0.3, 0.3)
    keyframes[zones == "rest", _ACTIVITY:] = (0, *create_relaxed_hand_shape())
    return keyframes


def _coordinate_arms(rng: np.random.Generator, left: np.ndarray, right: np.ndarray) -> None:
    """Make some keyframes symmetric and bring the hands into contact in others, in place."""
    selector = rng.random(len(left))
    is_symmetric = selector < _SYMMETRIC_PROBABILITY
    are_both_active = left[:, _ACTIVITY] * right[:, _ACTIVITY] > 0
    is_contact = (selector > 1 - _CONTACT_PROBABILITY) & (abs(left[:, 0]) < 0.2) & are_both_active
    right[is_symmetric] = left[is_symmetric]
    left[is_symmetric, 0] = right[is_symmetric, 0] = np.maximum(abs(left[is_symmetric, 0]), 0.04)
    separation = normalize_vectors(rng.normal(size=(len(left), 3))) * 0.055
    right[is_contact, _TARGET] = ((left[:, _TARGET] + separation) * (-1, 1, 1))[is_contact]


def _solve_arm_ik(rig: Rig, t_pose: np.ndarray, pose: np.ndarray, shrug: np.ndarray) -> np.ndarray:
    """Return (frames, 4, 3, 3) rotations of the left collar, shoulder, elbow and wrist in the chest's frame."""
    upper_length, lower_length = rig.offsets[get_joint_indices("left_elbow", "left_wrist"), 0]
    target = pose[:, _TARGET]
    # The shoulder is elevated by a raised hand, and protracted by one that reaches forward or across.
    x, y, z = (target - t_pose[NODE_INDEX["left_shoulder"]]).T
    elevation = 0.5 * np.maximum(0.1 - y, 0) - 0.04 + shrug[:, 0]
    protraction = 0.35 * np.maximum(-z - 0.25, 0) + 0.45 * np.maximum(-x, 0) + shrug[:, 1]
    collar = build_y_rotation(protraction) @ build_z_rotation(-elevation)
    origin = t_pose[NODE_INDEX["left_collar"]] + collar @ rig.offsets[NODE_INDEX["left_shoulder"]]
    hand = build_x_rotation(pose[:, _TWIST]) @ build_z_rotation(pose[:, _FLEXION])
    hand = hand @ build_y_rotation(pose[:, _DEVIATION])
    wrist_target = target
    for _ in range(_IK_ITERATIONS):  # The hand's direction depends on the wrist's position.
        distance = np.linalg.norm(wrist_target - origin, axis=1).clip(0.15, 0.995 * (upper_length + lower_length))
        arm_direction = compute_rotation_between(np.array([0, 0, -1.0]), wrist_target - origin)
        shoulder_cosine = (upper_length**2 + distance**2 - lower_length**2) / (2 * upper_length * distance)
        elbow_cosine = (distance**2 - upper_length**2 - lower_length**2) / (2 * upper_length * lower_length)
        # With zero swivel, the elbow of an arm that points forward is below the shoulder-wrist line.
        shoulder = arm_direction @ build_z_rotation(np.pi / 2 - pose[:, _SWIVEL])
        shoulder = shoulder @ build_y_rotation(np.pi / 2 - np.arccos(shoulder_cosine.clip(-1, 1)))
        elbow = shoulder @ build_y_rotation(np.arccos(elbow_cosine.clip(-1, 1)))
        next_target = target - rotate_vectors(elbow, hand[..., 0]) * pose[:, _EFFECTOR_OFFSET, None]
        wrist_target = wrist_target + 0.75 * (next_target - wrist_target)
    return np.stack([collar, shoulder, elbow, elbow @ hand], 1)
