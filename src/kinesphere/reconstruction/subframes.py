"""The motion of high-rate video that is too fast for the fit's time grid.

The fit runs at about 30 Hz. Optical flow measures the keypoints in every frame between its samples, and the fast part
of their difference from the fitted joints is added back, across the line of sight.
"""

import numpy as np

from kinesphere.geometry.filters import smooth_gaussian
from kinesphere.geometry.vectors import compute_lengths, normalize_vectors
from kinesphere.lenses.lens import Lens
from kinesphere.motion.joint_sets import BODY_KEYPOINTS_2D
from kinesphere.motion.skeleton import JOINTS, get_joint_indices
from kinesphere.observations.observations import Tracklet
from kinesphere.reconstruction.lifting import replace_joints
from kinesphere.reconstruction.measurements import HAND_INDICES
from kinesphere.reconstruction.sequence import PoseSequence

_BODY_INDICES = get_joint_indices(*BODY_KEYPOINTS_2D)
_HIGH_PASS_SIGMA_SECONDS = 0.04  # passes half of the amplitude at 5 Hz, and 99% at 12 Hz
_ENERGY_SIGMA_SECONDS = 0.08
_MAX_DIFFERENCE = 0.06  # meters; a keypoint farther from its joint is an outlier, since nobody moves that far that fast
# The root mean square, in meters, below which a difference is mostly noise.
_NOISE_LEVELS = np.full(len(JOINTS), 0.004)
_NOISE_LEVELS[np.concatenate([indices[1:] for indices in HAND_INDICES])] = 0.002
_NOISE_SECONDS = 0.01  # blur adds noise in proportion to the distance that a joint travels in this time


def has_subframes(tracklet: Tracklet) -> bool:
    return tracklet.subframe_offsets is not None and tracklet.subframe_offsets.size > 0


def measure_subframe_keypoints(
    sequence: PoseSequence, tracklet: Tracklet, frame_indices: np.ndarray, positions: np.ndarray, lens: Lens
) -> np.ndarray:
    """Return (frames, JOINTS, 2) pixels by optical flow. They are NaN where it failed, and in the samples' frames.

    Args:
        positions: (frames,) the fractional index into `sequence` of each of `frame_indices`.
    """
    assert tracklet.subframe_offsets is not None
    subframe_count = tracklet.subframe_offsets.shape[2]
    following = np.searchsorted(tracklet.frame_indices, frame_indices).clip(max=len(tracklet.frame_indices) - 1)
    slots = subframe_count + frame_indices - tracklet.frame_indices[following]
    frames = np.flatnonzero((slots >= 0) & (slots < subframe_count))
    following = following[frames]
    slots = slots[frames]
    keypoints = np.full((len(frame_indices), len(JOINTS), 2), np.nan, np.float32)
    if not tracklet.wearer:
        keypoints[np.ix_(frames, _BODY_INDICES)] = tracklet.subframe_offsets[following, :, slots]
    if tracklet.hand_subframe_offsets is not None:
        for side_index, indices in enumerate(HAND_INDICES):
            has_hand = (tracklet.hand_confidence[[following - 1, following], side_index] > 0).any(0)
            offsets = tracklet.hand_subframe_offsets[following, side_index, :, slots]
            keypoints[np.ix_(frames[has_hand], indices)] = offsets[has_hand]

    earlier = np.floor(positions[frames]).astype(int)
    later = np.ceil(positions[frames]).astype(int)
    fractions = (positions[frames] - earlier)[:, None]
    for joint in np.flatnonzero(np.isfinite(keypoints[..., 0]).any(0)).tolist():
        rays = (1 - fractions) * sequence.rays[earlier, joint] + fractions * sequence.rays[later, joint]
        is_measured = (sequence.confidence[[earlier, later], joint] > 0).all(0)
        keypoints[frames, joint] += np.where(is_measured[:, None], lens.rays_to_pixels(rays), np.nan)
    return keypoints


def add_fast_motion(
    xyz: np.ndarray, keypoints: np.ndarray, is_sampled: np.ndarray, times: np.ndarray, lens: Lens
) -> np.ndarray:
    """Return (frames, JOINTS, 3) `xyz` with the fast motion of its (frames, JOINTS, 2) `keypoints`.

    A keypoint in a frame that `is_sampled` counts only if flow led to it or from it, since it is otherwise too noisy.
    """
    is_tracked = np.isfinite(keypoints[..., 0]) & ~is_sampled[:, None]
    is_usable = is_tracked.copy()
    is_usable[1:] |= is_tracked[:-1]
    is_usable[:-1] |= is_tracked[1:]
    replacements = np.full_like(xyz, np.nan)
    for joint in np.flatnonzero(is_usable.any(0)).tolist():
        rays = normalize_vectors(lens.pixels_to_rays(keypoints[:, joint]))
        differences = rays * compute_lengths(xyz[:, joint])[:, None] - xyz[:, joint]
        frames = np.flatnonzero(is_usable[:, joint] & (compute_lengths(differences) < _MAX_DIFFERENCE))
        if len(frames) < 2:
            continue
        details = differences[frames] - smooth_gaussian(differences[frames], times[frames], _HIGH_PASS_SIGMA_SECONDS)
        energies = smooth_gaussian(np.vecdot(details, details), times[frames], _ENERGY_SIGMA_SECONDS)
        slow_xyz = smooth_gaussian(xyz[frames, joint], times[frames], _HIGH_PASS_SIGMA_SECONDS)
        speeds = compute_lengths(np.gradient(slow_xyz, times[frames], axis=0))
        gains = energies**2 / (energies**2 + (_NOISE_LEVELS[joint] + _NOISE_SECONDS * speeds) ** 4)
        replacements[frames, joint] = xyz[frames, joint] + gains[:, None] * details
    return replace_joints(xyz, replacements)
