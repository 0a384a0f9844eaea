"""The pose of a camera that is fixed to the wearer's chest, anywhere in front of them from the sternum to the mouth."""

from typing import NamedTuple

import numpy as np

from kinesphere.datasets.rendering.body import SKIN_VERTEX_COUNT, Body
from kinesphere.datasets.rendering.collisions import HEAD_SPHERE_COUNT, compute_body_spheres
from kinesphere.datasets.rendering.random_curves import sample_smooth_curves
from kinesphere.datasets.rendering.rig import DOWN, NODE_INDEX, build_y_rotation
from kinesphere.geometry.rotations import build_look_at_rotation, rotate_vectors, rotvec_to_matrix

_CHIN_LEVEL_PROBABILITY = 0.5
_LATERAL_STDS = (0.015, 0.04)
_MIN_SKIN_CLEARANCE = 0.035
_MIN_HEAD_CLEARANCE = 0.02
_MAX_FORWARD_OFFSET = 0.27
_HEAD_AVOIDANCE_SHIFTS = np.arange(30)[:, None] * np.array([0, 0.003, -0.006])
_HORIZON_LOCK_PROBABILITY = 0.2
_HORIZON_LOCK_TILT_STD = 0.02
_TILT_STDS = (0.12, 0.3, 0.7)  # radians
_TILT_PROBABILITIES = (0.6, 0.35, 0.05)


class WornCamera(NamedTuple):
    """`position` (frames, 3) and `camera_to_world` (frames, 3, 3), with the first `offset` (3,) from the neck."""

    position: np.ndarray
    camera_to_world: np.ndarray
    offset: np.ndarray


def sample_worn_camera(
    rng: np.random.Generator,
    body: Body,
    xyz: np.ndarray,
    chest: np.ndarray,
    time: np.ndarray,
    *,
    offset_per_frame: bool = False,
    rotation_per_frame: bool = False,
) -> WornCamera:
    """Sample a camera on a wearer with nodes `xyz` (frames, nodes, 3) and chest rotations (frames, 3, 3).

    Its offset from the neck and its rotation are constant apart from a small sway, unless sampled per frame.
    """
    offsets = _sample_offsets(rng, body, len(time) if offset_per_frame else 1)
    sway = sample_smooth_curves(rng, time, 2, 3) * rng.uniform(0, 0.005)
    neck = xyz[:, NODE_INDEX["neck"]]
    centers, radii = compute_body_spheres(xyz, chest)
    head_centers = (centers[:, :HEAD_SPHERE_COUNT] - neck[:, None]) @ chest
    candidates = (offsets + sway)[:, None] + _HEAD_AVOIDANCE_SHIFTS
    distances = np.linalg.norm(candidates[:, :, None] - head_centers[:, None], axis=-1)
    is_clear = (distances > radii[:HEAD_SPHERE_COUNT] + _MIN_HEAD_CLEARANCE).all(-1)
    if not offset_per_frame:
        is_clear = is_clear.all(0, keepdims=True)
    is_clear[:, -1] = True
    offsets = offsets + _HEAD_AVOIDANCE_SHIFTS[is_clear.argmax(1)]
    camera_to_world = _sample_rotations(rng, chest, time, len(time) if rotation_per_frame else 1)
    return WornCamera(neck + rotate_vectors(chest, offsets + sway), camera_to_world, offsets[0])


def _sample_offsets(rng: np.random.Generator, body: Body, count: int) -> np.ndarray:
    """Sample (count, 3) positions relative to the neck joint, with room for clothes between them and the skin."""
    x = rng.normal(0, rng.choice(_LATERAL_STDS, count))
    is_chin_level = rng.random(count) < _CHIN_LEVEL_PROBABILITY
    y = np.where(is_chin_level, rng.uniform(-0.135, 0.02, count), rng.triangular(-0.02, 0.07, 0.22, count))
    skin = body.vertices[:SKIN_VERTEX_COUNT] - body.nodes[NODE_INDEX["neck"]]
    skin = skin[(abs(skin[:, 1]) < 0.25) & (abs(skin[:, 0]) < 0.2) & (skin[:, 2] < 0)]
    is_behind = (abs(skin[:, 0] - x[:, None]) < 0.05) & (abs(skin[:, 1] - y[:, None]) < 0.025)
    max_z = np.where(is_behind, skin[:, 2], -0.05).min(1) - _MIN_SKIN_CLEARANCE
    z = np.minimum(np.maximum(max_z - rng.triangular(0, 0.02, 0.15, count), -_MAX_FORWARD_OFFSET), max_z)
    return np.column_stack([x, y, z])


def _sample_rotations(rng: np.random.Generator, chest: np.ndarray, time: np.ndarray, count: int) -> np.ndarray:
    has_horizon_lock = rng.random(count) < _HORIZON_LOCK_PROBABILITY
    level = build_look_at_rotation(chest[..., 2] * (1, 0, 1), DOWN)
    base = np.where(has_horizon_lock[:, None, None], level, chest)
    tilt_std = np.where(has_horizon_lock, _HORIZON_LOCK_TILT_STD, rng.choice(_TILT_STDS, count, p=_TILT_PROBABILITIES))
    tilt = rng.normal(size=(count, 3)) + sample_smooth_curves(rng, time, 3, 3) * rng.uniform(0, 0.4)
    yaw = rng.uniform(0, 2 * np.pi, count) + sample_smooth_curves(rng, time, 4, 1)[:, 0] * rng.uniform(0, 0.15)
    return base @ rotvec_to_matrix(tilt * tilt_std[:, None] * (1, 0, 0.8)) @ build_y_rotation(yaw)
