"""Whole-body motion: captured takes, and a procedural walk for when there are none."""

import numpy as np

from kinesphere.datasets.mocap.takes import TAKE_RATE, Take
from kinesphere.datasets.rendering.hands import apply_hand_shapes, create_relaxed_hand_shape, sample_hand_shapes
from kinesphere.datasets.rendering.random_curves import interpolate_keyframes, sample_smooth_curves
from kinesphere.datasets.rendering.rig import (
    NODE_INDEX,
    Performance,
    Rig,
    build_x_rotation,
    build_y_rotation,
    build_z_rotation,
    compute_node_positions,
    create_t_pose_rotations,
    mirror_to_side,
    orthonormalize,
)
from kinesphere.motion.skeleton import REST_OFFSETS, SIDES, get_joint_indices

_LEG_INDICES = get_joint_indices("left_knee", "left_ankle")
_RELAXED_HAND_PROBABILITY = 0.5


def retarget_take(rig: Rig, take: Take, time: np.ndarray) -> Performance:
    """Return `take` on `rig` at `time` (frames,) seconds from its start. Past its end it plays in reverse."""
    last_frame = len(take.root) - 1
    position = last_frame - abs(time * TAKE_RATE % (2 * last_frame) - last_frame)
    previous = position.astype(int).clip(0, last_frame - 1)

    def interpolate(values: np.ndarray) -> np.ndarray:
        weight = (position - previous).reshape(-1, *[1] * (values.ndim - 1))
        return values[previous] * (1 - weight) + values[previous + 1] * weight

    rotations = create_t_pose_rotations(len(time))
    rotations[:, : take.rotations.shape[1]] = orthonormalize(interpolate(take.rotations))
    root = interpolate(take.root) * rig.offsets[_LEG_INDICES, 1].sum() / REST_OFFSETS[_LEG_INDICES, 1].sum()
    root[:, 1] -= np.median(compute_node_positions(rig, rotations, root)[..., 1].max(1))
    return Performance(rotations, root, take.name)


def sample_take_segment(rng: np.random.Generator, rig: Rig, take: Take, time: np.ndarray) -> Performance:
    """Return `take` on `rig` at `time` (frames,) seconds from a random start."""
    duration = (len(take.root) - 1) / TAKE_RATE
    return retarget_take(rig, take, time + rng.uniform(0, max(duration - time[-1], 0)))


def add_finger_motion(
    rng: np.random.Generator, performance: Performance, time: np.ndarray, recorded_shapes: np.ndarray
) -> Performance:
    """Return `performance` with a random hand shape every second, for takes that were captured without fingers."""
    rotations = performance.rotations.copy()
    keyframe_count = int(time[-1]) + 2
    for side in SIDES:
        keyframes = sample_hand_shapes(rng, keyframe_count, recorded_shapes)
        keyframes[rng.random(keyframe_count) < _RELAXED_HAND_PROBABILITY] = create_relaxed_hand_shape()
        shapes = interpolate_keyframes(np.arange(keyframe_count), keyframes, np.full(keyframe_count, 0.5), time)
        apply_hand_shapes(rotations, side, shapes)
    return Performance(rotations, performance.root, performance.action)


def generate_walk(rng: np.random.Generator, rig: Rig, time: np.ndarray) -> Performance:
    """Generate a walk around a circle, at `time` (frames,) seconds."""
    stride_frequency = rng.uniform(0.75, 1)
    swing_amplitude = rng.uniform(0.25, 0.4)
    radius = rng.uniform(1, 2.5)
    left_phase = 2 * np.pi * (stride_frequency * time + rng.random())
    rotations = create_t_pose_rotations(len(time))
    lean = build_x_rotation(rng.uniform(0, 0.1))
    rotations[:, NODE_INDEX["spine"]] = build_y_rotation(0.08 * np.sin(left_phase)) @ lean
    rotations[:, NODE_INDEX["head"]] = build_y_rotation(0.15 * sample_smooth_curves(rng, time, 4, 1)[:, 0])
    elbow_flexion = rng.uniform(0.2, 0.6)
    for side, phase in zip(SIDES, (left_phase, left_phase + np.pi), strict=True):
        thigh_angle = -swing_amplitude * np.sin(phase) - 0.1
        shank_angle = thigh_angle + 0.1 + 0.9 * np.maximum(np.cos(phase + 0.4), 0) ** 2
        upper_arm = build_x_rotation(swing_amplitude * np.sin(phase)) @ build_z_rotation(1.38)
        forearm = upper_arm @ build_y_rotation(elbow_flexion - 0.15 * np.sin(phase))
        leg = [build_x_rotation(angle) for angle in (thigh_angle, shank_angle, 0.6 * shank_angle)]
        names = (f"{side}_{name}" for name in ("hip", "knee", "ankle", "shoulder", "elbow", "wrist"))
        rotations[:, get_joint_indices(*names)] = mirror_to_side(side, np.stack([*leg, upper_arm, forearm, forearm], 1))
        apply_hand_shapes(rotations, side, np.tile(create_relaxed_hand_shape(), (len(time), 1)))
    speed = 4 * stride_frequency * np.sin(swing_amplitude) * rig.offsets[_LEG_INDICES, 1].sum()
    heading = build_y_rotation(speed * time / radius)
    rotations = heading[:, None] @ rotations
    root = heading[..., 0] * radius
    root[:, 1] -= compute_node_positions(rig, rotations, root)[..., 1].max(1)
    return Performance(rotations, root, "walking")
