"""Collision avoidance: keeps forearms and hands out of the head, the trunk and a worn camera."""

import numpy as np
from numba import njit

from kinesphere.datasets.rendering.rig import NODE_INDEX, Performance, Rig, compute_node_positions
from kinesphere.geometry.rotations import rotvec_to_matrix
from kinesphere.motion.skeleton import SIDES, get_hand_joints, get_joint_indices

HEAD_SPHERE_COUNT = 2
_SPHERE_RADII = np.array([0.09, 0.07, *[0.115] * 8])
_CAMERA_CLEARANCE = 0.06  # metres between a worn camera's center and the bones of an arm
_SWING_DECAY_SECONDS = 0.12
_MAX_ITERATIONS = 40
_MAX_STEP_RADIANS = 0.06
_PENETRATION_TOLERANCE = 5e-4


def compute_body_spheres(xyz: np.ndarray, chest_rotations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the centers (frames, spheres, 3) and radii of spheres that approximate the head, then the trunk.

    Args:
        xyz: (frames, nodes, 3).
        chest_rotations: (frames, 3, 3), the rotation of the spine joint.
    """
    pelvis, neck, head, head_top, nose = np.moveaxis(
        xyz[:, get_joint_indices("pelvis", "neck", "head", "head_top", "nose")], 1, 0
    )
    centers = [0.4 * head + 0.4 * head_top + 0.2 * nose, 0.42 * head + 0.4 * nose + 0.18 * neck]
    for fraction in (0.05, 0.3, 0.52, 0.72):
        centers += [pelvis + fraction * (neck - pelvis) + chest_rotations @ (x, 0, -0.035) for x in (-0.05, 0.05)]
    return np.stack(centers, 1), _SPHERE_RADII


def resolve_arm_collisions(
    rig: Rig, performance: Performance, time: np.ndarray, camera_position: np.ndarray | None
) -> Performance:
    """Rotate each arm about its shoulder until it clears the body and `camera_position` (frames, 3)."""
    rotations = performance.rotations.copy()
    xyz = compute_node_positions(rig, rotations, performance.root)
    centers, radii = compute_body_spheres(xyz, rotations[:, NODE_INDEX["spine"]])
    if camera_position is not None:
        centers = np.concatenate([centers, camera_position[:, None]], 1)
        radii = np.append(radii, _CAMERA_CLEARANCE)
    decay = np.exp(-np.diff(time, prepend=-np.inf) / _SWING_DECAY_SECONDS)
    for side in SIDES:
        hand_joints = get_hand_joints(side)
        shoulder = xyz[:, NODE_INDEX[f"{side}_shoulder"], None]
        elbow = xyz[:, NODE_INDEX[f"{side}_elbow"], None]
        hand = xyz[:, get_joint_indices(*hand_joints)]
        forearm = elbow + np.linspace(0, 1, 7, endpoint=False)[:, None] * (hand[:, :1] - elbow)
        palm = (hand[:, :1] + hand[:, 5::4]) / 2
        points = np.concatenate([forearm, palm, hand], 1) - shoulder
        swings = _solve_swings(np.ascontiguousarray(points), np.ascontiguousarray(centers - shoulder), radii, decay)
        arm_indices = get_joint_indices(f"{side}_shoulder", f"{side}_elbow", *hand_joints)
        rotations[:, arm_indices] = rotvec_to_matrix(swings)[:, None] @ rotations[:, arm_indices]
    return Performance(rotations, performance.root, performance.action)


@njit(cache=True, fastmath=True)
def _solve_swings(points: np.ndarray, centers: np.ndarray, radii: np.ndarray, decay: np.ndarray) -> np.ndarray:
    """Return (frames, 3) rotation vectors about the origin that move `points` out of the spheres.

    Each frame is initialized with the previous solution times `decay`, so that an arm slides around an obstacle
    and does not jump to its other side.
    """
    swings = np.zeros((len(points), 3))
    a = b = c = 0.0  # the rotation vector
    for frame in range(len(points)):
        a, b, c = a * decay[frame], b * decay[frame], c * decay[frame]
        for _ in range(_MAX_ITERATIONS):
            angle = np.sqrt(a * a + b * b + c * c) + 1e-9
            sine = np.sin(angle) / angle
            versine = (1 - np.cos(angle)) / angle**2
            max_penetration = _PENETRATION_TOLERANCE
            da = db = dc = 0.0
            for point in range(points.shape[1]):
                x, y, z = points[frame, point, 0], points[frame, point, 1], points[frame, point, 2]
                u, v, w = b * z - c * y, c * x - a * z, a * y - b * x
                x += sine * u + versine * (b * w - c * v)
                y += sine * v + versine * (c * u - a * w)
                z += sine * w + versine * (a * v - b * u)
                for sphere in range(len(radii)):
                    u = x - centers[frame, sphere, 0]
                    v = y - centers[frame, sphere, 1]
                    w = z - centers[frame, sphere, 2]
                    distance = np.sqrt(u * u + v * v + w * w) + 1e-9
                    if radii[sphere] - distance > max_penetration:
                        max_penetration = radii[sphere] - distance
                        da, db, dc = y * w - z * v, z * u - x * w, x * v - y * u
                        moment_arm = np.sqrt(da * da + db * db + dc * dc) + 1e-12
                        step = min(max_penetration * distance / moment_arm, _MAX_STEP_RADIANS) / moment_arm
                        da, db, dc = da * step, db * step, dc * step
            if max_penetration <= _PENETRATION_TOLERANCE:
                break
            a, b, c = a + da, b + db, c + dc
        swings[frame, 0], swings[frame, 1], swings[frame, 2] = a, b, c
    return swings
