"""Hand shapes.

A shape is a vector of 25 values that can be interpolated linearly, defined for the left hand in the T-pose: the
directions of the thumb's three bones, then each finger's abduction and its three bones' cumulative flexion.
"""

import json
from pathlib import Path

import numpy as np

from kinesphere.datasets.rendering.rig import (
    NODE_INDEX,
    T_POSE_THUMB_DIRECTION,
    build_y_rotation,
    build_z_rotation,
    mirror_to_side,
)
from kinesphere.geometry.rotations import build_look_at_rotation, compute_rotation_between
from kinesphere.geometry.vectors import normalize_vectors
from kinesphere.motion.skeleton import FINGERS

SHAPE_SIZE = 25
_THUMB_POSES = np.array(
    [
        [(0.6, 0.3, -0.75), (0.5, 0.15, -0.85), (0.35, 0.05, -0.9)],  # abducted
        [(0.75, 0.4, -0.5), (0.95, 0.2, -0.15), (1, 0.1, -0.05)],  # beside the index finger
        [(0.65, 0.7, -0.3), (0.7, 0.65, 0.25), (0.5, 0.3, 0.8)],  # across the palm
        [(0.55, 0.7, -0.45), (0.7, 0.7, -0.1), (0.9, 0.4, 0.15)],  # opposed
    ]
)
_FINGER_FLEXIONS = np.array(  # straight, relaxed, curved, hooked, flexed at the knuckle only, closed
    [(-0.05, 0.05, 0), (0.3, 0.5, 0.2), (0.5, 0.9, 0.5), (0.1, 1.4, 0.9), (1.2, 0.15, 0.05), (1.4, 1.7, 0.9)]
)
_ABDUCTION_FACTORS = np.array([-1, -0.1, 0.7, 1.7])  # index to pinky


def read_hand_shapes(path: Path) -> np.ndarray:
    """Read (shapes, 25) from a handy.js file: a list of poses with `handedness` and 25 WebXR `jointPositions`."""
    shapes = []
    for pose in json.loads(path.read_text()):
        joints = np.array(pose["jointPositions"], float)
        axes = build_look_at_rotation(joints[11] - joints[0], joints[21] - joints[6])[:, [2, 0, 1]]
        joints = joints @ axes * (1, 1 if pose["handedness"] == "left" else -1, 1)
        bones = normalize_vectors(np.diff(joints[5:].reshape(4, 5, 3)[:, 1:], axis=1))
        flexions = (np.arctan2(bones[..., 1], bones[..., 0]) + 1) % (2 * np.pi) - 1
        fingers = np.column_stack([np.arcsin(bones[:, 0, 2]), flexions])
        shapes.append(np.concatenate([normalize_vectors(np.diff(joints[1:5], axis=0)).ravel(), fingers.ravel()]))
    return np.array(shapes)


def sample_hand_shapes(rng: np.random.Generator, count: int, recorded_shapes: np.ndarray) -> np.ndarray:
    """Sample (count, 25) shapes. Half are drawn from `recorded_shapes` (shapes, 25), unless it is empty."""
    # As in sign phonology, the selected fingers have one flexion and the unselected fingers another.
    is_selected = rng.random((count, 4)) < np.where(rng.random((count, 1)) < 0.45, 1, [0.8, 0.45, 0.2, 0.3])
    selected_flexion = rng.choice(len(_FINGER_FLEXIONS), (count, 1), p=[0.42, 0.2, 0.12, 0.06, 0.1, 0.1])
    unselected_flexion = rng.choice([0, 1, 5], (count, 1), p=[0.1, 0.1, 0.8])
    flexions = _FINGER_FLEXIONS[np.where(is_selected, selected_flexion, unselected_flexion)]
    flexions = flexions + rng.normal(0, 0.08, (count, 4, 3))
    abductions = rng.uniform(-0.03, 0.25, (count, 1)) * _ABDUCTION_FACTORS * np.cos(flexions[..., 0])
    thumbs = np.tensordot(rng.dirichlet([0.25] * len(_THUMB_POSES), count), _THUMB_POSES, 1)
    fingers = np.concatenate([abductions[..., None], flexions.cumsum(-1)], -1)
    shapes = np.concatenate([thumbs.reshape(count, 9), fingers.reshape(count, 16)], 1)
    if len(recorded_shapes):
        shapes = np.where(rng.random((count, 1)) < 0.5, rng.choice(recorded_shapes, count), shapes)
    return shapes


def create_relaxed_hand_shape() -> np.ndarray:
    flexions = np.outer([0.8, 1, 1.1, 1.2], _FINGER_FLEXIONS[1].cumsum())
    fingers = np.column_stack([0.06 * _ABDUCTION_FACTORS, flexions])
    return np.concatenate([(0.7 * _THUMB_POSES[1] + 0.3 * _THUMB_POSES[3]).ravel(), fingers.ravel()])


def apply_hand_shapes(rotations: np.ndarray, side: str, shapes: np.ndarray) -> None:
    """Overwrite the fingers in `rotations` (frames, joints, 3, 3) with `shapes` (frames, 25), relative to the wrist."""
    thumb = compute_rotation_between(T_POSE_THUMB_DIRECTION, shapes[:, :9].reshape(-1, 1, 3, 3))
    angles = shapes[:, 9:].reshape(-1, 4, 4)
    fingers = build_z_rotation(angles[..., 1:2]) @ build_y_rotation(-angles[..., :1])
    fingers = fingers @ build_z_rotation(angles[..., 1:] - angles[..., 1:2])
    local_rotations = np.concatenate([thumb, fingers], 1)[:, :, [0, 1, 2, 2]].reshape(-1, 20, 3, 3)
    indices = [NODE_INDEX[f"{side}_{finger}_{segment}"] for finger in FINGERS for segment in (1, 2, 3, 4)]
    rotations[:, indices] = rotations[:, NODE_INDEX[f"{side}_wrist"], None] @ mirror_to_side(side, local_rotations)
