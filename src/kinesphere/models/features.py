"""Input features of the temporal lifting models: windows of rays, normalized for position in the image.

Training and tracking share these functions. Model directories depend on the order and scale of the features.
"""

import numpy as np

from kinesphere.geometry.rotations import build_look_at_rotation, compute_rotation_between
from kinesphere.geometry.vectors import normalize_vectors
from kinesphere.motion.joint_sets import BODY_KEYPOINTS_2D, EGOCENTRIC_JOINTS, LIFTED_JOINTS
from kinesphere.motion.skeleton import get_bilateral_names

WINDOW_FRAMES = 64
WINDOW_RATE = 30.0
BODY_FEATURE_COUNT = 3 * len(BODY_KEYPOINTS_2D) + 13
BODY_OUTPUTS = (*LIFTED_JOINTS, "up")
"""The joints, then the unit vector against gravity."""
HAND_POINTS = tuple(f"{name}_close" for name in get_bilateral_names("wrist", "index_1", "middle_1", "pinky_1"))
"""The hand keypoint model's estimates of the last eight `EGOCENTRIC_JOINTS`."""
EGOCENTRIC_POINTS = (*EGOCENTRIC_JOINTS, *HAND_POINTS)
EGOCENTRIC_FEATURE_COUNT = 8 * len(EGOCENTRIC_POINTS)
HAND_FEATURE_COUNT = 97
TYPICAL_JOINT_DISTANCE = 0.3
"""Meters from an egocentric camera to a joint."""

_MINOR_KEYPOINTS = ("nose", *get_bilateral_names("eye", "ear", "index_1", "pinky_1", "heel", "toe"))
_KEYPOINT_WEIGHTS = np.array([0.3 if name in _MINOR_KEYPOINTS else 1 for name in BODY_KEYPOINTS_2D], np.float32)
# On an upright person, each lower keypoint lies below the upper keypoint at the same index.
_UPPER_KEYPOINTS = [BODY_KEYPOINTS_2D.index(name) for name in get_bilateral_names("ear", "shoulder", "hip", "knee")]
_LOWER_KEYPOINTS = [BODY_KEYPOINTS_2D.index(name) for name in get_bilateral_names("shoulder", "hip", "knee", "ankle")]
_SMOOTHING_STD_FRAMES = 3
_PROXIMAL_FINGER_JOINTS = [0, 4, 5, 8, 9, 12, 13, 16]


def encode_body(rays: np.ndarray, confidence: np.ndarray, up: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Express keypoints in a smoothly following virtual camera, in which the person is upright and of unit size.

    Args:
        rays: (windows, frames, BODY_KEYPOINTS_2D, 3) unit rays in the camera frame.
        confidence: (windows, frames, BODY_KEYPOINTS_2D), 0 for a missing keypoint. No window may be all zero.
        up: (windows, 3) against gravity in the camera frame, or zero if unknown.

    Returns:
        Features (windows, frames, BODY_FEATURE_COUNT), and the following camera's axes as columns in the camera
        frame, (windows, frames, 3, 3). The features are each keypoint's x and y, each keypoint's confidence, the
        person's angular size, velocity and rate of growth, the real camera's y axis, `up`, and the person's position
        and size relative to the window's mean.
    """
    is_observed = confidence > 0
    rays = np.where(is_observed[..., None], rays, 0).astype(np.float32)
    weights = is_observed * _KEYPOINT_WEIGHTS
    lags = abs(np.arange(rays.shape[1])[:, None] - np.arange(rays.shape[1]))
    kernel = np.exp(-0.5 * (lags / _SMOOTHING_STD_FRAMES) ** 2) + 1e-5 / (1 + lags) ** 4  # the tails span gaps
    kernel = kernel.astype(np.float32)
    total_weights = weights.sum(-1) @ kernel

    center = normalize_vectors(kernel @ (weights[:, :, None] @ rays)[:, :, 0] / total_weights[..., None])
    offsets = rays - center[:, :, None]
    size = np.sqrt((weights * np.einsum("wfja,wfja->wfj", offsets, offsets)).sum(-1) @ kernel / total_weights + 1e-8)

    is_pair_observed = (is_observed[..., _UPPER_KEYPOINTS] & is_observed[..., _LOWER_KEYPOINTS])[..., None]
    down = ((rays[:, :, _LOWER_KEYPOINTS] - rays[:, :, _UPPER_KEYPOINTS]) * is_pair_observed).sum((1, 2))
    down += np.array([0, 1e-4, 0], np.float32)
    mean_center = normalize_vectors((center * weights.sum(-1, keepdims=True)).sum(1))
    axes = compute_rotation_between(mean_center[:, None], center) @ build_look_at_rotation(mean_center, down)[:, None]

    local_rays = rays @ axes
    plane = local_rays[..., :2] / (np.maximum(local_rays[..., 2:], 0.2) * size[..., None, None])
    velocity = (np.gradient(center, axis=1)[:, :, None] @ axes)[:, :, 0, :2] / size[..., None]
    growth_rate = np.gradient(np.log(size), axis=1)[..., None]
    mean_size = (size * weights.sum(-1)).sum(1, keepdims=True) / weights.sum((1, 2))[:, None]
    displacement = ((center - mean_center[:, None])[:, :, None] @ axes)[:, :, 0, :2] / mean_size[..., None]
    features = [
        plane.reshape(*size.shape, -1).clip(-8, 8),
        confidence,
        size[..., None],
        np.tanh(velocity * 5),
        np.tanh(growth_rate * 20),
        axes[:, :, 1],
        (up[:, None, None] @ axes)[:, :, 0] * np.array([2, 1, 2], np.float32),
        np.tanh(displacement / 2) * 2,
        np.log(size / mean_size)[..., None] * 3,
    ]
    return np.concatenate(features, -1, dtype=np.float32), axes


def encode_egocentric(rays: np.ndarray, confidence: np.ndarray, distance: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rotate each window so that the wearer's mean trunk orientation is that of the T-pose.

    Args:
        rays: (windows, frames, EGOCENTRIC_POINTS, 3) unit rays in the camera frame.
        confidence: (windows, frames, EGOCENTRIC_POINTS), 0 for a missing point.
        distance: The same shape, in meters.

    Returns:
        Features (windows, frames, EGOCENTRIC_FEATURE_COUNT) and axes (windows, 1, 3, 3), as from `encode_body`. The
        features are each point's ray and log distance, each point's confidence, and each point's position.
    """
    is_observed = confidence > 0
    rays = np.where(is_observed[..., None], rays, 0)
    distance = np.where(is_observed, distance, TYPICAL_JOINT_DISTANCE)
    xyz = rays * distance[..., None]
    left, right, neck, spine = (
        xyz[:, :, EGOCENTRIC_POINTS.index(name)].sum(1) for name in (*get_bilateral_names("shoulder"), "neck", "spine")
    )
    axes = build_look_at_rotation(np.cross(left - right, spine - neck), spine - neck)[:, None]
    polar = np.concatenate([rays @ axes, 2 * np.log(distance / TYPICAL_JOINT_DISTANCE)[..., None]], -1)
    features = [
        polar.reshape(*confidence.shape[:2], -1),
        confidence,
        3 * (xyz @ axes).reshape(*confidence.shape[:2], -1),
    ]
    return np.concatenate(features, -1, dtype=np.float32), axes


def encode_hand(points: np.ndarray, confidence: np.ndarray, arm: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Express a left hand in a following virtual camera, in which its fingers point up.

    Args:
        points: (windows, frames, 21, 3) in the camera frame, scaled so that the wrist is at distance 1.
        confidence: (windows, frames), 0 where the hand was not detected.
        arm: (windows, frames, 4, 3) meters in the camera frame: the lifted wrist, elbow, index knuckle and pinky
            knuckle. Zero outside the track.

    Returns:
        Features (windows, frames, HAND_FEATURE_COUNT) and axes (windows, frames, 3, 3), as from `encode_body`. The
        features are the fingers relative to the wrist in decimeters, projected to the wrist's distance; the detection
        flag; the fingers' depth; the arm; the wrist's inverse distance; and the following camera's rotation since the
        previous frame.
    """
    is_detected = (confidence > 0)[..., None, None]
    points = np.where(is_detected, points, 0)
    wrist = arm[:, :, :1]
    distance = np.linalg.norm(wrist, axis=-1, keepdims=True)
    rays = normalize_vectors(points)
    projected = (rays[:, :, 1:] - rays[:, :, :1]) * distance
    depth = np.log(np.where(is_detected, np.linalg.norm(points[:, :, 1:], axis=-1, keepdims=True), 1)) * distance
    arm = arm[:, :, 1:] - wrist
    down = 0.1 * arm[:, :, 0] - 0.3 * arm[:, :, 1:].mean(2) - projected[:, :, _PROXIMAL_FINGER_JOINTS].mean(2)
    axes = build_look_at_rotation(wrist[:, :, 0] + np.array([0, 0, 1e-6], np.float32), down)
    is_in_track = distance[:, :, 0] > 0
    previous_axes = np.concatenate([axes[:, :1], axes[:, :-1]], 1)
    rotation = (previous_axes.swapaxes(-1, -2) @ axes - np.eye(3))[..., :2].reshape(*confidence.shape, 6)
    features = [
        10 * (projected @ axes).reshape(*confidence.shape, -1),
        is_detected[:, :, 0],
        10 * depth[..., 0],
        ((arm @ axes) * np.array([[4], [10], [10]], np.float32)).reshape(*confidence.shape, -1),
        TYPICAL_JOINT_DISTANCE / np.maximum(distance[:, :, 0], 0.1),
        rotation,
    ]
    return np.concatenate(features, -1, dtype=np.float32).clip(-6, 6) * is_in_track, axes
