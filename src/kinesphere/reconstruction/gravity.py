"""The direction of gravity in a shot, for people in any posture.

First a coarse orientation is chosen: the image's own up, an image on its side, or what the lifting model infers from
the motion. Then the image's roll, the motion, the plane of the contacts and the scene's lines are fused around it.
"""

from dataclasses import dataclass, replace

import numpy as np

from kinesphere.geometry.vectors import compute_angle_between, compute_lengths, normalize_vectors, remove_component
from kinesphere.models.inference import InferenceSession
from kinesphere.motion.joint_sets import LIFTED_JOINTS
from kinesphere.motion.skeleton import get_bilateral_names, get_joint_indices
from kinesphere.observations.estimates import MIN_VISIBLE_CONFIDENCE
from kinesphere.observations.shot_geometry import ShotGeometry
from kinesphere.reconstruction.contacts import (
    CLEARANCES,
    FOOT_JOINT_COUNT,
    SUPPORT_JOINTS,
    compute_lateral_speeds,
    estimate_support_positions,
    find_lowest_joints,
    find_resting_joints,
)
from kinesphere.reconstruction.lifting import run_body_model
from kinesphere.reconstruction.sequence import Gravity, PoseSequence
from kinesphere.reconstruction.vertical import estimate_vertical

_IMAGE_UP = np.array([0.0, -1.0, 0.0])
_IMAGE_AXES = np.array([_IMAGE_UP, [1, 0, 0], [-1, 0, 0], -_IMAGE_UP])
_ANKLES = get_joint_indices(*get_bilateral_names("ankle"))
_TRUNK = [SUPPORT_JOINTS.index(name) for name in get_bilateral_names("hip", "shoulder")]
_SHOULDERS, _WRISTS = (
    [SUPPORT_JOINTS.index(name) for name in get_bilateral_names(part)] for part in ("shoulder", "wrist")
)

# Costs of a coarse orientation, as negative log-likelihoods.
_ROLLED_IMAGE_COST = 2.5
_STEEP_CAMERA_COST = 3.0  # for one that looks straight down or up
_OBLIQUE_IMAGE_COST = 1.5  # in addition, for a roll between the quarter turns
_MAX_CAMERA_COST = 4.5
_MOTION_DISAGREEMENT_COSTS = (3.0, 5.0)  # without and with the feet in view
_UNSUPPORTED_COST = 8.0  # for a trunk that is never above what it rests on
_RAISED_LOAD_COST = 8.0  # for hands that bear a moving body far above the ground
_AGREEMENT_ANGLE = np.radians(35)
_MIN_DISAGREEMENT_ANGLE = np.radians(12)  # a smaller difference is left to the fusion
_SUPPORT_DISTANCE = 0.35  # meters
_STILL_SPEED = 0.15  # m/s
_SPEED_SIGMA_SECONDS = 0.1

# Standard deviations of the fine evidence.
_ROLL_SIGMA = np.radians(2.5)
_PITCH_SIGMA = np.radians(14)
_MOTION_SIGMA = np.radians(4)  # with the feet in view throughout
_MIN_MOTION_WEIGHT = 0.05  # without feet
_LINES_SIGMA = np.radians(1)
_FLOOR_NORMAL_SIGMA = np.radians(1.5)
_CONTACT_HEIGHT_SIGMA = 0.05  # meters
_OUTLIER_SIGMAS = 2.0
_FUSION_ITERATION_COUNT = 5
_CALIBRATION_TOLERANCE = np.radians(4)  # beyond twice the fused standard deviation


@dataclass(frozen=True, eq=False)
class _Constraint:
    """Evidence that `up` is perpendicular to each row of (rows, 3) `axes`, whose lengths are inverse sigmas."""

    axes: np.ndarray

    @classmethod
    def from_direction(cls, up: np.ndarray, sigma: float) -> _Constraint:
        return cls((np.eye(3) - np.outer(up, up)) / sigma)


def estimate_gravity(
    sequences: list[PoseSequence],
    model: InferenceSession,
    shot: ShotGeometry,
    world_axes: np.ndarray | None,
    floor_normal: np.ndarray | None = None,
) -> Gravity:
    """Return the gravity of a shot from the measurements of its main people.

    Args:
        shot: In the frame of the sequences' rays. Its `camera_moves` says whether a point at rest moves in that frame.
        world_axes: (3, 3) columns of a calibration's world frame. One counts only if the other evidence supports it.
        floor_normal: (3,) from the flow of the floor under a translating camera.
    """
    sequences, motion_up = _lift_sequences(sequences, model, np.zeros(3))
    candidates = [
        motion_up,
        *(axis for axis in _IMAGE_AXES if compute_angle_between(axis, motion_up) > _MIN_DISAGREEMENT_ANGLE),
    ]
    feet_fraction = max(_compute_feet_fraction(sequence) for sequence in sequences)
    up = min(candidates, key=lambda up: _compute_orientation_cost(up, motion_up, feet_fraction, sequences, shot))
    overrules_motion = up is not motion_up
    constraints = _build_image_constraints(up)
    if overrules_motion:
        sequences, _ = _lift_sequences(sequences, model, up)
    else:
        constraints.append(_Constraint.from_direction(up, _MOTION_SIGMA / np.sqrt(feet_fraction + _MIN_MOTION_WEIGHT)))
    if not shot.camera_moves:
        constraints += [_build_contact_constraint(sequence, up) for sequence in sequences]
    up, sigma = _fuse_constraints(constraints, up)
    measured_directions = []
    if (vertical := estimate_vertical(shot.lines, up)) is not None:
        constraints.append(_Constraint.from_direction(vertical, _LINES_SIGMA))
        measured_directions.append(vertical)
    if floor_normal is not None and compute_angle_between(floor_normal, up) < _AGREEMENT_ANGLE:
        constraints.append(_Constraint.from_direction(floor_normal, _FLOOR_NORMAL_SIGMA))
        measured_directions.append(floor_normal)
    if measured_directions:
        up, sigma = _fuse_constraints(constraints, _find_nearest_axis(np.array(measured_directions), up))
    if world_axes is not None:
        axis = _find_nearest_axis(np.concatenate([world_axes.T, -world_axes.T]), up)
        if compute_angle_between(axis, up) < _CALIBRATION_TOLERANCE + 2 * sigma:
            return Gravity(axis, is_measured=True)
    return Gravity(up, is_measured=overrules_motion or bool(measured_directions))


def _lift_sequences(
    sequences: list[PoseSequence], model: InferenceSession, up: np.ndarray
) -> tuple[list[PoseSequence], np.ndarray]:
    """Return the sequences with 3D joints, and the mean of the model's own estimate of `up`."""
    lifted = []
    total_up = np.zeros(3)
    for sequence in sequences:
        outputs = run_body_model(model, sequence, up)
        xyz = sequence.xyz.copy()
        xyz[:, get_joint_indices(*LIFTED_JOINTS)] = outputs[:, :-1]
        lifted.append(replace(sequence, xyz=xyz))
        total_up += (_compute_feet_fraction(sequence) + _MIN_MOTION_WEIGHT) * outputs[:, -1].sum(0)
    return lifted, normalize_vectors(total_up)


def _compute_feet_fraction(sequence: PoseSequence) -> float:
    samples = sequence.confidence[sequence.confidence.any(1)]
    return float((samples[:, _ANKLES] > MIN_VISIBLE_CONFIDENCE).any(1).sum() / max(len(samples), 1))


def _find_nearest_axis(axes: np.ndarray, direction: np.ndarray) -> np.ndarray:
    return axes[np.argmax(axes @ direction)]


def _compute_orientation_cost(
    up: np.ndarray, motion_up: np.ndarray, feet_fraction: float, sequences: list[PoseSequence], shot: ShotGeometry
) -> float:
    roll = abs(np.arctan2(up[0], -up[1]))
    obliqueness = np.sin(2 * roll) ** 2
    cost = (_ROLLED_IMAGE_COST + _OBLIQUE_IMAGE_COST * obliqueness) * min(roll / _AGREEMENT_ANGLE, 1) ** 2
    cost = min(cost + _STEEP_CAMERA_COST * up[2] ** 2, _MAX_CAMERA_COST)
    disagreement = min(compute_angle_between(up, motion_up) / _AGREEMENT_ANGLE, 1)
    cost += np.interp(feet_fraction, (0, 1), _MOTION_DISAGREEMENT_COSTS) * np.sqrt(disagreement)
    moving_sequences = [sequence for sequence in sequences if len(sequence.times) > 2]
    if moving_sequences and not shot.camera_moves:
        cost += feet_fraction * np.mean([_compute_support_cost(sequence, up) for sequence in moving_sequences])
    return float(cost)


def _compute_support_cost(sequence: PoseSequence, up: np.ndarray) -> float:
    """Return how implausibly the body is held up if gravity is `-up`."""
    xyz = estimate_support_positions(sequence)
    speeds = compute_lateral_speeds(xyz, sequence.times, _SPEED_SIGMA_SECONDS)
    is_lowest = find_lowest_joints(xyz, up)
    is_support = is_lowest & (speeds < np.maximum(_STILL_SPEED, speeds[:, _TRUNK].mean(1, keepdims=True) / 2))
    # On a treadmill no foot is still, and the lowest one bears the body all the same.
    is_support[:, :FOOT_JOINT_COUNT] |= is_lowest[:, :FOOT_JOINT_COUNT] & ~is_support.any(1, keepdims=True)
    offsets = remove_component(xyz - xyz[:, _TRUNK].mean(1, keepdims=True), up)
    # The trunk lies outside the supports' convex hull by at least its distance along the direction to the nearest.
    nearest = np.where(is_support, compute_lengths(offsets), np.inf).argmin(1)
    directions = normalize_vectors(offsets[np.arange(len(xyz)), nearest])
    distances = np.min(np.vecdot(offsets, directions[:, None]), 1, where=is_support, initial=np.inf).clip(0)
    unsupported_fraction = np.mean(np.minimum(distances / _SUPPORT_DISTANCE, 1) ** 2)

    is_loaded = (speeds[:, _SHOULDERS] > _STILL_SPEED) & (speeds[:, _WRISTS] < speeds[:, _SHOULDERS] / 3)
    is_moving = (speeds[:, _SHOULDERS] > _STILL_SPEED).any(1)
    raised_fraction = (is_loaded & ~is_lowest[:, _WRISTS]).any(1).sum() / (is_moving.sum() + 3)
    return float(_UNSUPPORTED_COST * unsupported_fraction + _RAISED_LOAD_COST * raised_fraction)


def _build_image_constraints(up: np.ndarray) -> list[_Constraint]:
    """Return that cameras are mostly held with one side of the image level, and look about horizontally."""
    optical_axis = np.array([0.0, 0.0, 1.0])
    level_side = np.cross(_find_nearest_axis(_IMAGE_AXES, up), optical_axis)
    return [_Constraint(level_side[None] / _ROLL_SIGMA), _Constraint(optical_axis[None] / _PITCH_SIGMA)]


def _build_contact_constraint(sequence: PoseSequence, up: np.ndarray) -> _Constraint:
    """Return that the points where a person rests lie in a level plane. It is as strong as they are spread out."""
    is_resting = find_resting_joints(sequence, up)
    points = (estimate_support_positions(sequence) - CLEARANCES[:, None] * up)[is_resting]
    if not len(points):
        return _Constraint(np.zeros((1, 3)))
    variances, directions = np.linalg.eigh(np.cov(points.T, bias=True).reshape(3, 3))
    return _Constraint((directions * np.sqrt(variances.clip(0))).T[1:] / _CONTACT_HEIGHT_SIGMA)


def _fuse_constraints(constraints: list[_Constraint], up: np.ndarray) -> tuple[np.ndarray, float]:
    """Return the robust best direction near `up`, and its larger standard deviation in radians."""
    for _ in range(_FUSION_ITERATION_COUNT):
        information = np.zeros((3, 3))
        for constraint in constraints:
            squared_error = np.square(constraint.axes @ up).sum()
            information += constraint.axes.T @ constraint.axes / (1 + squared_error / _OUTLIER_SIGMAS**2)
        eigenvalues, eigenvectors = np.linalg.eigh(information)
        up = eigenvectors[:, 0] * np.sign(eigenvectors[:, 0] @ up)
    return up, float(eigenvalues[1] ** -0.5)
