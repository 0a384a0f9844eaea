"""The upper body in the signer frame.

The origin is midway between the shoulders. x is the signer's left, y is up along the trunk, and z is forward.
"""

from dataclasses import dataclass

import numpy as np

from kinesphere.geometry.filters import smooth_gaussian
from kinesphere.geometry.interpolation import fill_gaps
from kinesphere.geometry.rotations import build_look_at_rotation
from kinesphere.geometry.vectors import normalize_vectors
from kinesphere.motion.motion import Person
from kinesphere.motion.skeleton import SIDES, get_bilateral_names, get_hand_joints

HAND_JOINT_COUNT = 21
MIRROR = np.array([-1, 1, 1], np.float32)
"""Reflects signer-frame vectors from one side of the body to the other."""

_BODY_JOINTS = ("pelvis", "spine", "neck", "head", "nose", *get_bilateral_names("shoulder", "elbow"))
_JOINTS = (*_BODY_JOINTS, *get_hand_joints("left"), *get_hand_joints("right"))
_AXIS_SMOOTHING_SECONDS = 0.15
_MIN_HIP_VISIBILITY = 0.5
_MIN_UPRIGHT_COSINE = np.cos(np.radians(40))


@dataclass(frozen=True, eq=False)
class SignerPose:
    """One person's upper body.

    Attributes:
        times: (frames,) seconds.
        xyz: (frames, joints, 3) metres in the signer frame.
        is_seen: (frames, joints), as `Person.seen`.
        origin: (frames, 3) in the camera frame.
        axes: (frames, 3, 3), the signer frame's axes as columns in the camera frame.
    """

    times: np.ndarray
    xyz: np.ndarray
    is_seen: np.ndarray
    origin: np.ndarray
    axes: np.ndarray

    @property
    def is_present(self) -> np.ndarray:
        """(frames,) bool: whether the person is tracked."""
        return np.isfinite(self.origin[:, 0])

    def get_joint(self, name: str) -> np.ndarray:
        """Return the (frames, 3) positions of one joint."""
        return self.xyz[:, _JOINTS.index(name)]

    def get_visibility(self, name: str) -> np.ndarray:
        """Return (frames,) bool: whether one joint is measured."""
        return self.is_seen[:, _JOINTS.index(name)]

    def get_hand(self, side: str) -> np.ndarray:
        """Return (frames, 21, 3) in the order of `get_hand_joints`."""
        start = len(_BODY_JOINTS) + SIDES.index(side) * HAND_JOINT_COUNT
        return self.xyz[:, start : start + HAND_JOINT_COUNT]

    def transform_points(self, points: np.ndarray, frames: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Transform (frames, points, 3) from the camera frame to the signer frame of the selected `frames`."""
        return (points - self.origin[frames, None]) @ self.axes[frames]


def compute_signer_pose(person: Person, times: np.ndarray, frame_indices: np.ndarray | None = None) -> SignerPose:
    """Return the pose at `frame_indices` of the person's span, or at all. `times` covers the whole span.

    Raises:
        KinesphereError: If the skeleton lacks the pelvis or a joint of the arms.
    """
    skeleton = person.skeleton
    skeleton.get_indices("pelvis", *get_bilateral_names("shoulder", "elbow", "wrist"))
    frames = slice(None) if frame_indices is None else frame_indices
    times = times[frames]
    xyz = skeleton.select_joints(person.xyz[frames], _JOINTS)
    left, right, pelvis = (xyz[:, _JOINTS.index(name)] for name in (*get_bilateral_names("shoulder"), "pelvis"))
    origin = (left + right) / 2
    lateral = smooth_values(left - right, times, _AXIS_SMOOTHING_SECONDS)
    up = _estimate_up(person, smooth_values(normalize_vectors(origin - pelvis), times, _AXIS_SMOOTHING_SECONDS))
    axes = build_look_at_rotation(np.cross(lateral, up), up)
    is_seen = skeleton.select_joints(person.seen[frames], _JOINTS, False)
    return SignerPose(times, (xyz - origin[:, None]) @ axes, is_seen, origin, axes)


def smooth_values(values: np.ndarray, times: np.ndarray, sigma_seconds: float) -> np.ndarray:
    """Return (frames, n) `values` smoothed by a Gaussian kernel. Frames that are NaN stay NaN."""
    is_missing = np.isnan(values[:, :1])
    if is_missing.all():
        return values
    return np.where(is_missing, np.nan, smooth_gaussian(fill_gaps(values, times), times, sigma_seconds))


def compute_velocity(values: np.ndarray, times: np.ndarray, sigma_seconds: float) -> np.ndarray:
    """Return the derivative of smoothed (frames, n) `values`. It is NaN where they are, and for a single frame."""
    is_missing = np.isnan(values[:, :1])
    if len(times) < 2 or is_missing.all():
        return np.full_like(values, np.nan)
    smoothed = smooth_gaussian(fill_gaps(values, times), times, sigma_seconds)
    return np.where(is_missing, np.nan, np.gradient(smoothed, times, axis=0)).astype(values.dtype)


def _estimate_up(person: Person, trunk: np.ndarray) -> np.ndarray:
    """Return the (frames, 3) `trunk` directions, averaged with gravity if the hips are out of the image.

    The trunk's lean is then only the lifting model's prior.
    """
    hip_visibility = person.skeleton.select_joints(person.seen, get_bilateral_names("hip"), False).any(1)
    if person.wearer or hip_visibility.sum() >= _MIN_HIP_VISIBILITY * person.present.sum():
        return trunk
    up = np.array(person.up, trunk.dtype)
    is_upright = (
        np.median(trunk[np.isfinite(trunk[:, 0])] @ up) > _MIN_UPRIGHT_COSINE if person.present.any() else False
    )
    return trunk + up if is_upright else trunk
