"""Aligns a second camera's skeleton with the egocentric model's predictions, in time and then in space.

Both are `Truth`s of NECK_CAMERA_JOINTS. The egocentric camera is assumed to be fixed to the chest.
"""

from dataclasses import dataclass, replace

import numpy as np

from kinesphere.datasets.folder import Truth
from kinesphere.geometry.alignment import fit_similarity
from kinesphere.geometry.vectors import normalize_vectors
from kinesphere.motion.body_frame import NECK_CAMERA_JOINTS, compute_aligned_camera
from kinesphere.motion.metrics import compute_joint_errors
from kinesphere.motion.resampling import ResamplingGrid, estimate_frame_rate, find_time_gaps
from kinesphere.motion.skeleton import get_bilateral_names, get_flip_indices

_ARM_INDICES = [
    NECK_CAMERA_JOINTS.index(name) for name in get_bilateral_names("shoulder", "elbow", "wrist", "middle_1")
]
_GRID_RATE = 60.0
_EDGE_TOLERANCE = 0.001  # As a fraction of the frame interval.
_TRIMMING_ITERATIONS = 4
_INLIER_FRACTION = 2 / 3


@dataclass(frozen=True)
class CameraMount:
    """The egocentric camera's pose, as a rigid transform from the body frame to the camera frame."""

    rotation: np.ndarray
    translation: np.ndarray

    @property
    def yaw_degrees(self) -> float:
        """The longitude at which the camera sees the wearer."""
        return float(np.degrees(np.arctan2(self.rotation[0, 2], self.rotation[2, 2])))

    @property
    def tilt_degrees(self) -> float:
        """The angle between the spine and the camera's vertical axis."""
        return float(np.degrees(np.arccos(self.rotation[1, 1].clip(-1, 1))))

    def transform_points(self, xyz: np.ndarray) -> np.ndarray:
        return xyz @ self.rotation.T + self.translation


def correct_handedness(skeleton: Truth, flip: bool, swap_sides: bool) -> Truth:
    """Negate x (`flip`), exchange left and right (`swap_sides`), or both, which undoes a mirroring."""
    xyz = skeleton.xyz[:, get_flip_indices(skeleton.joints)] if swap_sides else skeleton.xyz
    return replace(skeleton, xyz=xyz * (-1 if flip else 1, 1, 1))


def transform_to_body_frame(skeleton: Truth) -> Truth:
    """Return the skeleton in the body frame, still in meters."""
    position, axes = compute_aligned_camera(skeleton.xyz)
    return replace(skeleton, xyz=(skeleton.xyz - position[:, None]) @ axes)


def compute_body_frame_rays(skeleton: Truth) -> Truth:
    """Return the second camera's unit rays to the joints, in the body frame."""
    return replace(skeleton, xyz=normalize_vectors(skeleton.xyz) @ compute_aligned_camera(skeleton.xyz)[1])


def resample_skeleton(skeleton: Truth, times: np.ndarray) -> np.ndarray:
    """Return (times, joints, 3), which is NaN outside the recording, in a gap and next to a missing frame."""
    after = np.searchsorted(skeleton.time, times).clip(1, len(skeleton.time) - 1)
    before = after - 1
    weights = (times - skeleton.time[before]) / (skeleton.time[after] - skeleton.time[before])
    weights[(abs(weights - 0.5) > 0.5 + _EDGE_TOLERANCE) | find_time_gaps(skeleton.time)[before]] = np.nan
    return ResamplingGrid(estimate_frame_rate(times), np.arange(len(times)), before, after, weights).blend(skeleton.xyz)


def estimate_time_offset(predicted: Truth, skeleton: Truth, offset: float | None = None) -> tuple[float, float]:
    """Return the seconds to add to the video's time to get the skeleton's, and the arms' correlation there.

    The correlation at each lag is that after the best rotation, so the camera's orientation need not be known.
    A given `offset` is only scored.
    """
    lags, correlations = _correlate_arm_motion(predicted, transform_to_body_frame(skeleton))
    offsets = lags / _GRID_RATE + skeleton.time[0] - predicted.time[0]
    if offset is not None:
        return offset, float(np.interp(offset, offsets, correlations, 0, 0))
    peak_index = int(correlations[1:-1].argmax()) + 1
    before, peak, after = correlations[peak_index - 1 : peak_index + 2]
    subsample_shift = np.clip((after - before) / max(2 * (2 * peak - before - after), 1e-9), -0.5, 0.5)
    return float(offsets[peak_index] + subsample_shift / _GRID_RATE), float(peak)


def _correlate_arm_motion(skeleton_a: Truth, skeleton_b: Truth) -> tuple[np.ndarray, np.ndarray]:
    """Return lags in grid steps, and the rotation-invariant correlation over the frames that overlap at each."""
    a, mask_a = _sample_arm_motion(skeleton_a)
    b, mask_b = _sample_arm_motion(skeleton_b)
    fft_size = len(a) + len(b)
    lags = np.arange(1 - len(a), len(b))

    def correlate(subscripts: str, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        spectra = np.fft.rfft(first, fft_size, 0).conj(), np.fft.rfft(second, fft_size, 0)
        return np.fft.irfft(np.einsum(subscripts, *spectra), fft_size, 0)[lags]

    overlap = correlate("f,f->f", mask_a, mask_b).clip(1)
    mean_a = correlate("fja,f->fja", a, mask_b) / overlap[:, None, None]
    mean_b = correlate("f,fja->fja", mask_a, b) / overlap[:, None, None]
    covariance = correlate("fja,fjb->fab", a, b) / overlap[:, None, None] - mean_a.mT @ mean_b
    singular_values = np.linalg.svd(covariance, compute_uv=False)
    singular_values[:, 2] *= np.sign(np.linalg.det(covariance))
    variance_a = correlate("f,f->f", (a**2).sum((1, 2)), mask_b) / overlap - (mean_a**2).sum((1, 2))
    variance_b = correlate("f,f->f", mask_a, (b**2).sum((1, 2))) / overlap - (mean_b**2).sum((1, 2))
    correlations = singular_values.sum(1) / np.sqrt((variance_a * variance_b).clip(1e-12))
    return lags, np.where(overlap >= overlap.max() / 2, correlations, 0)


def _sample_arm_motion(skeleton: Truth) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean-centered arm joints on a uniform grid, with zeros where missing, and the validity mask."""
    xyz = resample_skeleton(skeleton, np.arange(skeleton.time[0], skeleton.time[-1] + 2 / _GRID_RATE, 1 / _GRID_RATE))
    is_known = np.isfinite(xyz).all((1, 2))
    xyz = np.nan_to_num(xyz[:, _ARM_INDICES]) * is_known[:, None, None]
    return (xyz - xyz.sum(0) / max(is_known.sum(), 1)) * is_known[:, None, None], is_known.astype(float)


def fit_camera_mount(predicted_xyz: np.ndarray, body_frame_xyz: np.ndarray) -> tuple[CameraMount, float]:
    """Return the mount that maps `body_frame_xyz` onto `predicted_xyz`, and the arms' median residual in meters.

    Both are (frames, joints, 3). The worst third of the joints is trimmed, since the model may have missed them.
    """
    is_known = np.isfinite(predicted_xyz + body_frame_xyz).all((1, 2))
    target, source = (xyz[is_known][:, _ARM_INDICES].reshape(-1, 3) for xyz in (predicted_xyz, body_frame_xyz))
    is_inlier = np.ones(len(target), bool)
    for _ in range(_TRIMMING_ITERATIONS):
        scale, rotation, translation = fit_similarity(source[is_inlier], target[is_inlier])
        mount = CameraMount(rotation, (translation / scale)[0])
        residuals = compute_joint_errors(mount.transform_points(source), target / scale)
        is_inlier = residuals <= np.quantile(residuals, _INLIER_FRACTION)
    return mount, float(np.median(residuals))
