"""Which joints rest on the ground, and the height of the floor."""

from dataclasses import replace

import numpy as np

from kinesphere.geometry.filters import find_runs, smooth_gaussian
from kinesphere.geometry.vectors import compute_lengths, normalize_vectors
from kinesphere.motion.skeleton import get_bilateral_names, get_joint_indices
from kinesphere.motion.world import SOLE_OFFSET
from kinesphere.reconstruction.measurements import move_onto_rays
from kinesphere.reconstruction.sequence import PoseSequence, ReconstructionContext
from kinesphere.reconstruction.stance import compute_velocities, compute_weighted_speeds, estimate_ground_velocities

_PART_CLEARANCES = {
    "heel": SOLE_OFFSET,
    "toe": SOLE_OFFSET,
    "knee": 0.055,
    "hip": 0.1,
    "shoulder": 0.08,
    "elbow": 0.04,
    "wrist": 0.04,
}
SUPPORT_JOINTS = get_bilateral_names(*_PART_CLEARANCES)
"""The joints that may rest on the ground. The four of the feet are first."""
FOOT_JOINT_COUNT = 4
SUPPORT_INDICES = get_joint_indices(*SUPPORT_JOINTS)
CLEARANCES = np.repeat(list(_PART_CLEARANCES.values()), 2)
"""The height in meters of each of SUPPORT_JOINTS above a surface that it rests on."""

_IS_FOOT = np.arange(len(SUPPORT_JOINTS)) < FOOT_JOINT_COUNT
_MAX_RESTING_SPEED = 0.25  # m/s across the line of sight
_MAX_DEPTH_SPEED = 1.2  # m/s along it, where the estimate is far noisier
_MAX_SLIDING_SPEED = 0.25  # m/s relative to the ground, if the camera translates
_SLIDING_FRACTION = 0.1  # of the ground's speed, in addition
_SPEED_SIGMA_SECONDS = 0.04
_HEIGHT_TOLERANCES = np.where(_IS_FOOT, 0.06, 0.1)  # meters above the lowest joint
_TOLERANCE_PER_METER = 0.1  # of horizontal distance from that joint, for the errors of gravity and depth
_MIN_CONTACT_SECONDS = 0.06
_MAX_KEYPOINT_DRIFT = 0.2  # meters across the line of sight, during a gap in a contact
_MAX_RETURN_DISTANCE = 0.1  # the same, at its end
_MAX_RESTING_RISE = 0.035
_ANCHOR_FRAME_COUNT = 15
_FLOOR_BAND = 0.1  # meters above the lowest contacts, within which others are on the same floor


def detect_contacts(sequence: PoseSequence, context: ReconstructionContext) -> PoseSequence:
    """Mark the joints that rest on the ground."""
    if context.gravity is None:
        return sequence
    up = context.gravity.up
    is_fixed = find_fixed_frames(sequence) & context.is_camera_fixed
    is_resting = np.zeros((len(is_fixed), len(SUPPORT_JOINTS)), bool)
    if is_fixed.any():
        is_resting[is_fixed] = find_resting_joints(sequence, up)[is_fixed]
    if not is_fixed.all():
        is_resting[~is_fixed] = _find_joints_moving_with_ground(sequence, up)[~is_fixed]
    contacts = np.zeros_like(sequence.contacts)
    contacts[:, SUPPORT_INDICES] = is_resting
    return replace(sequence, contacts=contacts)


def find_fixed_frames(sequence: PoseSequence) -> np.ndarray:
    """Return (frames,) whether the camera stays in one position."""
    is_translating = sequence.is_camera_translating
    return np.ones(len(sequence.times), bool) if is_translating is None else ~is_translating


def find_resting_joints(sequence: PoseSequence, up: np.ndarray) -> np.ndarray:
    """Return (frames, SUPPORT_JOINTS) whether a joint is in the image, at rest and among the lowest.

    No floor plane is assumed, so this holds on stairs, and nothing rests in a jump. The camera must not translate.
    """
    xyz = estimate_support_positions(sequence)
    times = sequence.times
    is_resting = find_lowest_joints(xyz, up) & find_visible_supports(sequence)
    if len(times) < 3:
        return is_resting
    distances = smooth_gaussian(compute_lengths(xyz), times, 2 * _SPEED_SIGMA_SECONDS)
    is_resting &= abs(np.gradient(distances, times, axis=0)) < _MAX_DEPTH_SPEED
    is_resting &= compute_lateral_speeds(xyz, times, _SPEED_SIGMA_SECONDS) < _MAX_RESTING_SPEED
    is_resting = _remove_brief_runs(is_resting, times)
    for joint in range(FOOT_JOINT_COUNT):
        is_resting[:, joint] = _bridge_contact_gaps(is_resting[:, joint], xyz[:, joint], times, up)
    return is_resting


def _find_joints_moving_with_ground(sequence: PoseSequence, up: np.ndarray) -> np.ndarray:
    """Return the same as `find_resting_joints`, for a camera that the ground moves past."""
    xyz = estimate_support_positions(sequence)
    times = sequence.times
    is_visible = find_visible_supports(sequence)
    is_resting = find_lowest_joints(xyz, up) & is_visible
    if len(times) < 3:
        return is_resting
    ground_velocities = estimate_ground_velocities(xyz[:, _IS_FOOT], is_visible[:, _IS_FOOT], up, times)[:, None]
    speeds = compute_weighted_speeds(compute_velocities(xyz, times) - ground_velocities, xyz)
    is_resting &= speeds < _MAX_SLIDING_SPEED + _SLIDING_FRACTION * compute_lengths(ground_velocities)
    return _remove_brief_runs(is_resting, times)


def _remove_brief_runs(is_resting: np.ndarray, times: np.ndarray) -> np.ndarray:
    return smooth_gaussian(is_resting.astype(np.float32), times, _MIN_CONTACT_SECONDS / 2) > 0.5


def estimate_support_positions(sequence: PoseSequence) -> np.ndarray:
    """Return (frames, SUPPORT_JOINTS, 3) midway between the current estimate and the measured rays."""
    return move_onto_rays(
        sequence.xyz[:, SUPPORT_INDICES], sequence.rays[:, SUPPORT_INDICES], sequence.confidence[:, SUPPORT_INDICES] / 2
    )


def compute_lateral_speeds(xyz: np.ndarray, times: np.ndarray, sigma_seconds: float) -> np.ndarray:
    """Return the (frames, joints) speeds in m/s across the line of sight, of smoothed (frames, joints, 3) `xyz`."""
    directions = smooth_gaussian(normalize_vectors(xyz), times, sigma_seconds)
    return compute_lengths(np.gradient(directions, times, axis=0)) * compute_lengths(xyz)


def estimate_floor_height(
    xyz: np.ndarray, contacts: np.ndarray, confidence: np.ndarray, up: np.ndarray
) -> float | None:
    """Return the height along `up` of the lowest floor rested on, or None if the lowest joints are seldom visible."""
    heights = xyz[:, SUPPORT_INDICES] @ up - CLEARANCES
    lowest_joints = heights.argmin(1)
    is_visible = confidence[:, SUPPORT_INDICES][np.arange(len(xyz)), lowest_joints] > 0
    if is_visible.mean() < 0.1:
        return None
    is_supported = contacts.any(1)
    lowest = heights.min(1)[is_supported if is_supported.any() else is_visible]
    return float(np.median(lowest[lowest < np.percentile(lowest, 10) + _FLOOR_BAND]))


def _bridge_contact_gaps(is_resting: np.ndarray, xyz: np.ndarray, times: np.ndarray, up: np.ndarray) -> np.ndarray:
    """Close the gaps in which a foot neither rose nor changed position: its keypoint drifted, or was out of view."""
    bridged = is_resting.copy()
    directions = smooth_gaussian(normalize_vectors(xyz), times, _SPEED_SIGMA_SECONDS)
    distance = np.median(compute_lengths(xyz))
    for start, stop in find_runs(~is_resting).tolist():
        before = slice(max(start - _ANCHOR_FRAME_COUNT, 0), start)
        after = slice(stop, stop + _ANCHOR_FRAME_COUNT)
        anchors = [
            np.median(directions[side][is_resting[side]], 0) for side in (before, after) if is_resting[side].any()
        ]
        if not anchors:
            continue
        shifts = (directions[start:stop] - np.mean(anchors, 0)) * distance
        has_returned = compute_lengths(anchors[-1] - anchors[0]) * distance < _MAX_RETURN_DISTANCE
        max_drift = _MAX_KEYPOINT_DRIFT if len(anchors) == 2 else _MAX_RETURN_DISTANCE
        bridged[start:stop] = (
            has_returned and compute_lengths(shifts).max() < max_drift and (shifts @ up).max() < _MAX_RESTING_RISE
        )
    return bridged


def find_lowest_joints(xyz: np.ndarray, up: np.ndarray) -> np.ndarray:
    """Return (frames, SUPPORT_JOINTS) whether a joint is about as low as the lowest."""
    heights = xyz @ up - CLEARANCES
    lowest = np.take_along_axis(xyz, heights.argmin(1)[:, None, None], 1)
    tolerances = _HEIGHT_TOLERANCES + _TOLERANCE_PER_METER * compute_lengths(np.cross(xyz - lowest, up))
    return heights - heights.min(1, keepdims=True) < tolerances


def find_visible_supports(sequence: PoseSequence) -> np.ndarray:
    """Return (frames, SUPPORT_JOINTS) whether a joint is in the image, in this frame or the latest sample before."""
    is_sample = sequence.confidence.any(1)
    latest_samples = np.maximum.accumulate(np.where(is_sample, np.arange(len(is_sample)), 0))
    return sequence.confidence[:, SUPPORT_INDICES][latest_samples] > 0
