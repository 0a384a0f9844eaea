"""Motion capture windows, sampled so that rare kinds of pose are not outnumbered by walking and standing."""

from dataclasses import dataclass

import numpy as np

from kinesphere.datasets.mocap.takes import TAKE_RATE, Take
from kinesphere.motion.skeleton import (
    BODY_JOINTS,
    JOINTS,
    REST_OFFSETS,
    compute_forward_kinematics,
    get_bilateral_names,
    get_joint_indices,
)

CATEGORY_FRACTIONS = {
    "inverted": 0.025,
    "lying": 0.065,
    "bending": 0.08,
    "sitting": 0.11,
    "fast": 0.11,
    "reaching": 0.12,
    "walking": 0.24,
    "standing": 0.25,
}
"""The target fraction of windows centered on each pose category. A frame belongs to the first that applies."""
POSE_CATEGORIES = tuple(CATEGORY_FRACTIONS)
HINGE_JOINTS = get_bilateral_names("elbow", "knee")

_MAX_OVERSAMPLING = 10.0
_TAKE_LENGTH_EXPONENT = -0.25  # long takes are repetitive
_MAX_FLEXION_BIAS = np.radians(35)


@dataclass(frozen=True, eq=False)
class MotionWindows:
    """Windows of body motion, with y down and the floor at 0. Augmentations modify the arrays in place.

    Attributes:
        rotations: (windows, frames, BODY_JOINTS, 3, 3) global rotations.
        root: (windows, frames, 3) pelvis positions.
        flexion_bias: (windows, HINGE_JOINTS) radians by which each joint stays short of straight in its take.
    """

    rotations: np.ndarray
    root: np.ndarray
    flexion_bias: np.ndarray


@dataclass(frozen=True, eq=False)
class MotionBank:
    """Concatenated takes.

    Attributes:
        rotations: (frames, BODY_JOINTS, 3, 3) global rotations.
        root: (frames, 3) pelvis positions.
        categories: (frames,) indices into `POSE_CATEGORIES`.
        cumulative_weights: (frames,) running sum of the probability that a window is centered on each frame.
        take_bounds: (takes + 1,) the first frame index of each take, then the frame count.
        flexion_bias: (takes, HINGE_JOINTS), as in `MotionWindows`.
    """

    rotations: np.ndarray
    root: np.ndarray
    categories: np.ndarray
    cumulative_weights: np.ndarray
    take_bounds: np.ndarray
    flexion_bias: np.ndarray

    @classmethod
    def from_takes(cls, takes: list[Take]) -> MotionBank:
        frame_counts = np.array([len(take.root) for take in takes])
        categories = np.concatenate([classify_poses(take) for take in takes])
        weights = np.repeat(frame_counts**_TAKE_LENGTH_EXPONENT, frame_counts)
        fractions = np.bincount(categories, weights, len(POSE_CATEGORIES)) / weights.sum()
        oversampling = np.array(list(CATEGORY_FRACTIONS.values())) / np.maximum(fractions, 1e-9)
        weights *= np.minimum(oversampling, _MAX_OVERSAMPLING)[categories]
        return cls(
            rotations=np.concatenate([take.rotations[:, : len(BODY_JOINTS)] for take in takes]),
            root=np.concatenate([take.root for take in takes]),
            categories=categories,
            cumulative_weights=weights.cumsum(),
            take_bounds=np.concatenate([[0], frame_counts.cumsum()]),
            flexion_bias=np.stack([_estimate_flexion_bias(take) for take in takes]),
        )

    def sample_windows(self, rng: np.random.Generator, window_count: int, frame_count: int) -> MotionWindows:
        """Return windows at random playback speeds, some of them in slow motion."""
        shape = (window_count, 1)
        centers = np.searchsorted(self.cumulative_weights, rng.random(shape) * self.cumulative_weights[-1])
        take_indices = np.searchsorted(self.take_bounds, centers, "right") - 1
        first = self.take_bounds[take_indices]
        last = self.take_bounds[take_indices + 1] - 1.001
        speed = rng.lognormal(-0.05, 0.22, shape) * np.where(rng.random(shape) < 0.12, rng.random(shape), 1)
        speed = np.minimum(speed, (last - first) / frame_count)
        start = np.maximum(np.minimum(centers - speed * frame_count / 2, last - speed * frame_count), first)
        positions = start + speed * np.arange(frame_count)
        indices = positions.astype(int)
        fractions = (positions % 1).astype(np.float32)[..., None]
        rotations = self.rotations[indices]
        rotations += (self.rotations[indices + 1] - rotations) * fractions[..., None, None]
        root = self.root[indices] + (self.root[indices + 1] - self.root[indices]) * fractions
        return MotionWindows(rotations, root, self.flexion_bias[take_indices[:, 0]])


def classify_poses(take: Take) -> np.ndarray:
    """Return each frame's index into `POSE_CATEGORIES`."""
    xyz = compute_forward_kinematics(take.root, take.rotations[:, : len(BODY_JOINTS)], REST_OFFSETS)

    def get_heights(part: str) -> np.ndarray:
        return -xyz[:, get_joint_indices(*get_bilateral_names(part)), 1]

    trunk = xyz[:, JOINTS.index("neck")] - xyz[:, 0]
    trunk_elevation = np.degrees(np.arcsin((-trunk[:, 1] / np.linalg.norm(trunk, axis=-1)).clip(-1, 1)))
    pelvis_height = xyz[..., 1].max(1) - xyz[:, 0, 1]
    speeds = np.linalg.norm(np.gradient(xyz, axis=0), axis=-1) * TAKE_RATE
    conditions = {
        "inverted": trunk_elevation < -25,
        "lying": (trunk_elevation < 30) & (pelvis_height < 0.5),
        "bending": trunk_elevation < 50,
        "sitting": pelvis_height < 0.62,
        "fast": speeds.mean(1) > 1.7,
        "reaching": (get_heights("wrist") > get_heights("shoulder")).any(1),
        "walking": speeds[:, 0] > 0.5,
        "standing": np.ones(len(xyz), bool),
    }
    return np.argmax([conditions[category] for category in POSE_CATEGORIES], 0)


def _estimate_flexion_bias(take: Take) -> np.ndarray:
    """Return the minimum flexion of `HINGE_JOINTS`. Marker-based solvers seldom report a straight limb."""
    xyz = compute_forward_kinematics(take.root, take.rotations[:, : len(BODY_JOINTS)], REST_OFFSETS)
    middle = xyz[:, get_joint_indices(*HINGE_JOINTS)]
    upper = middle - xyz[:, get_joint_indices(*get_bilateral_names("shoulder", "hip"))]
    lower = xyz[:, get_joint_indices(*get_bilateral_names("wrist", "ankle"))] - middle
    flexion = np.arctan2(np.linalg.norm(np.cross(upper, lower), axis=-1), np.vecdot(upper, lower))
    return np.minimum(np.percentile(flexion, 3, axis=0), _MAX_FLEXION_BIAS)
