"""Places a character on the ground, and keeps its planted feet still.

The root absorbs what the planted feet have in common. The legs absorb the remainder, which arises only while both
feet are planted. Distances are given in meters of the tracked person, and scaled to the character.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate

import numpy as np

from kinesphere.formats.retargeting.rotations import matrix_to_rotvec
from kinesphere.geometry.filters import find_runs, smooth_gaussian
from kinesphere.geometry.interpolation import fill_gaps
from kinesphere.geometry.rotations import compute_rotation_between, rotate_vectors, rotvec_to_matrix
from kinesphere.geometry.vectors import (
    compute_angle_between,
    compute_lengths,
    normalize_vectors,
    remove_component,
)

_UP = np.array([0.0, 1, 0])
_FADE_SECONDS = 0.15
_ROOT_SMOOTHING_SECONDS = 0.04
_DRIFT_DECAY_SECONDS = 30.0
_FLOOR_SNAP_METERS = 0.08
_MAX_HEIGHT_CORRECTION_METERS = 0.01
_MAX_LEVELED_TILT_DEGREES = 15
_MAX_TOE_BEND_DEGREES = 60
_MAX_PREFERRED_BEND_DEGREES = 1.0  # of the thigh and the shin, before the leg is stretched
_MAX_STRETCH = 0.04


@dataclass(eq=False)
class Leg:
    """One leg of the character over a person's frames, in the world frame. `lock_feet` updates it.

    Attributes:
        hip: (frames, 3), relative to the root.
        thigh, shin: (frames, 3), the vectors along those bones.
        knee_direction: (frames, 3), where the kneecap points.
        foot_rotations: (frames, 3, 3), from the foot's flat pose.
        toe_rotations: The same for the toes.
        ankle_height: Above the sole.
        ball_offset: (3,), from the ankle to the ball of the foot, in the flat pose.
        contacts: (frames, 2) bool, for the heel and the toe.
    """

    hip: np.ndarray
    thigh: np.ndarray
    shin: np.ndarray
    knee_direction: np.ndarray
    foot_rotations: np.ndarray
    toe_rotations: np.ndarray
    ankle_height: float
    ball_offset: np.ndarray
    contacts: np.ndarray

    @property
    def ankle(self) -> np.ndarray:
        """(frames, 3), relative to the root."""
        return self.hip + self.thigh + self.shin

    def compute_sole_heights(self) -> np.ndarray:
        """Return the height (frames,) of the lower of the heel and the ball of the foot, relative to the root."""
        ball_rise = self.foot_rotations[:, 1] @ self.ball_offset - self.ball_offset[1]
        return self.ankle[:, 1] - self.ankle_height + np.minimum(ball_rise, 0)


def lock_feet(legs: Sequence[Leg], root: np.ndarray, times: np.ndarray, is_gap: np.ndarray, scale: float) -> np.ndarray:
    """Adjust `legs` so that planted feet do not move, and return the adjusted (frames, 3) `root`.

    Args:
        is_gap: As in `Keyframes`. No contact continues across a gap.
        scale: The character's units per meter.
    """
    if not any(leg.contacts.any() for leg in legs):
        return root
    for leg in legs:
        _hold_foot_rotation(leg, times, is_gap)
    paths = [_compute_planted_path(leg, is_gap) for leg in legs]
    root = root + _compute_root_offsets(legs, paths, root, times, scale)
    for leg, (path, is_planted) in zip(legs, paths, strict=True):
        ankle = root + leg.ankle
        sole_heights = root[:, 1] + leg.compute_sole_heights()
        corrections = np.full_like(ankle, np.nan)
        for frames in _iter_runs(is_planted):
            corrections[frames] = path[frames] - ankle[frames]
            corrections[frames] -= corrections[frames].mean(0)
            max_correction = _MAX_HEIGHT_CORRECTION_METERS * scale
            floor_offset = _compute_floor_offset(sole_heights[frames], scale)
            corrections[frames, 1] += np.clip(floor_offset, -max_correction, max_correction)
        _move_ankle(leg, _fade_corrections(corrections, times))
        _bend_toes(leg, times)
    return root


def _iter_runs(is_step_set: np.ndarray) -> Iterator[slice]:
    """Yield the frames of each run of set steps. Step i leads from frame i to frame i + 1."""
    for start, stop in find_runs(is_step_set).tolist():
        yield slice(start, stop + 1)


def _find_contact_steps(leg: Leg, is_gap: np.ndarray) -> np.ndarray:
    """Return (frames - 1, 2) bool: whether the heel and the toe stay in contact from each frame to the next."""
    return leg.contacts[:-1] & leg.contacts[1:] & ~is_gap[:-1, None]


def _fade_corrections(corrections: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Return (frames, n) `corrections` with each NaN frame filled so that the neighboring values fade out smoothly."""
    known_indices = np.flatnonzero(np.isfinite(corrections[:, 0]))
    if not len(known_indices):
        return np.zeros_like(corrections)
    known_times = times[known_indices]
    following = np.searchsorted(known_times, times).clip(max=len(known_times) - 1)
    distances = np.minimum(abs(known_times[following] - times), abs(times - known_times[(following - 1).clip(0)]))
    return fill_gaps(corrections, times) * np.exp(-((distances / _FADE_SECONDS) ** 2))[:, None]


def _hold_foot_rotation(leg: Leg, times: np.ndarray, is_gap: np.ndarray) -> None:
    """Make the foot's rotation constant while both the heel and the toe are planted, and level if it nearly is."""
    corrections = np.full((len(times), 3), np.nan)
    for frames in _iter_runs(_find_contact_steps(leg, is_gap).all(1)):
        rotations = leg.foot_rotations[frames]
        held = rotations[len(rotations) // 2]
        held = rotvec_to_matrix(matrix_to_rotvec(rotations @ held.T).mean(0)) @ held
        if np.degrees(compute_angle_between(held[:, 1], _UP)) < _MAX_LEVELED_TILT_DEGREES:
            held = compute_rotation_between(held[:, 1], _UP) @ held
        corrections[frames] = matrix_to_rotvec(held @ rotations.mT)
    leg.foot_rotations = rotvec_to_matrix(_fade_corrections(corrections, times)) @ leg.foot_rotations


def _compute_planted_path(leg: Leg, is_gap: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the ankle's (frames, 3) path, up to an offset for each stance, and the (frames - 1,) planted steps.

    The ankle is still while the heel is planted. While only the toe is, the foot pivots about its ball.
    """
    is_heel_planted, is_toe_planted = _find_contact_steps(leg, is_gap).T
    steps = -np.diff(leg.foot_rotations @ leg.ball_offset, axis=0) * (is_toe_planted & ~is_heel_planted)[:, None]
    return np.cumulative_sum(steps, axis=0, include_initial=True), is_heel_planted | is_toe_planted


def _compute_floor_offset(sole_heights: np.ndarray, scale: float) -> float:
    """Return the vertical offset that puts one stance on the floor, or 0 if it is on a step or a chair."""
    height = float(sole_heights.mean())
    return -height if abs(height) < _FLOOR_SNAP_METERS * scale else 0.0


def _compute_root_offsets(
    legs: Sequence[Leg],
    paths: Sequence[tuple[np.ndarray, np.ndarray]],
    root: np.ndarray,
    times: np.ndarray,
    scale: float,
) -> np.ndarray:
    """Return (frames, 3) offsets that cancel the mean slip of the planted feet, and put them on the floor."""
    slips = np.zeros((len(times) - 1, 3))
    planted_counts = np.zeros(len(times) - 1)
    for leg, (path, is_planted) in zip(legs, paths, strict=True):
        slips += np.diff(root + leg.ankle - path, axis=0) * is_planted[:, None]
        planted_counts += is_planted
    slips /= np.maximum(planted_counts, 1)[:, None]
    # The offsets decay, so that the character does not drift away from the person's path in a long clip.
    decays = np.exp(-np.diff(times) / _DRIFT_DECAY_SECONDS)
    steps = zip(decays.tolist(), slips, strict=True)
    offsets = np.array(list(accumulate(steps, lambda offset, step: step[0] * offset - step[1], initial=np.zeros(3))))

    # Each stance fixes the height. Between the middles of the stances, it changes linearly.
    height_sums = np.zeros(len(times))
    stance_counts = np.zeros(len(times))
    for leg, (_, is_planted) in zip(legs, paths, strict=True):
        sole_heights = root[:, 1] + leg.compute_sole_heights()
        for frames in _iter_runs(is_planted):
            height_sums[frames] += _compute_floor_offset(sole_heights[frames], scale) - offsets[frames, 1].mean()
            stance_counts[frames] += 1
    heights = np.where(stance_counts > 0, offsets[:, 1] + height_sums / np.maximum(stance_counts, 1), np.nan)
    offsets[:, 1] = _fade_corrections(heights[:, None], times)[:, 0]
    return smooth_gaussian(offsets, times, _ROOT_SMOOTHING_SECONDS)


def _move_ankle(leg: Leg, corrections: np.ndarray) -> None:
    """Move the ankle by (frames, 3) `corrections`, with two-bone inverse kinematics.

    A nearly straight knee would have to bend by several degrees for each millimeter, so the leg is also stretched.
    """
    axis = leg.thigh + leg.shin
    target = axis + corrections
    distances = compute_lengths(target)
    thigh_lengths = compute_lengths(leg.thigh)
    shin_lengths = compute_lengths(leg.shin)
    product = 2 * thigh_lengths * shin_lengths
    sum_of_squares = thigh_lengths**2 + shin_lengths**2

    def solve_flexion(lengths: np.ndarray) -> np.ndarray:
        return np.arccos(((lengths**2 - sum_of_squares) / product).clip(-1, 1))

    flexion = compute_angle_between(leg.thigh, leg.shin)
    max_change = 2 * np.radians(_MAX_PREFERRED_BEND_DEGREES)
    preferred_flexion = solve_flexion(distances).clip(flexion - max_change, flexion + max_change)
    stretch = distances / np.sqrt(np.maximum(sum_of_squares + product * np.cos(preferred_flexion), 1e-12))
    stretch = stretch.clip(1 - _MAX_STRETCH, 1 + _MAX_STRETCH)
    new_flexion = solve_flexion(distances / stretch)

    # The knee stays in its plane. In a straight leg that plane is undefined, and the kneecap gives it.
    old_direction = normalize_vectors(axis)
    knee_offset = remove_component(leg.thigh + 1e-3 * thigh_lengths[:, None] * leg.knee_direction, old_direction)
    outward = rotate_vectors(compute_rotation_between(axis, target), normalize_vectors(knee_offset))
    direction = normalize_vectors(target)
    hip_angles = np.arctan2(shin_lengths * np.sin(new_flexion), thigh_lengths + shin_lengths * np.cos(new_flexion))
    leg.thigh, leg.shin = (
        (stretch * lengths)[:, None] * (np.cos(angles)[:, None] * direction + np.sin(angles)[:, None] * outward)
        for lengths, angles in ((thigh_lengths, hip_angles), (shin_lengths, hip_angles - new_flexion))
    )


def _bend_toes(leg: Leg, times: np.ndarray) -> None:
    """Keep planted toes flat on the ground while the heel rises."""
    forward = leg.foot_rotations[:, :, 2]
    pitch = np.arctan2(-forward[:, 1], leg.foot_rotations[:, 1, 1]).clip(0, np.radians(_MAX_TOE_BEND_DEGREES))
    weights = _fade_corrections(np.where(leg.contacts[:, 1:], 1.0, np.nan), times)
    leg.toe_rotations = leg.foot_rotations @ rotvec_to_matrix(weights * pitch[:, None] * (-1, 0, 0))
