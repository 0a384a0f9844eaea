"""Contact between a hand and the face or the other hand, which fixes their relative depth.

A touch is inferred where two parts meet in the image, move together, and are near in the lifting model's depth.
"""

from functools import cache

import numpy as np

from kinesphere.geometry.filters import smooth_gaussian
from kinesphere.geometry.vectors import compute_lengths, normalize_vectors, remove_component
from kinesphere.motion.skeleton import JOINTS, get_joint_indices
from kinesphere.reconstruction.contacts import compute_lateral_speeds
from kinesphere.reconstruction.face import locate_touch_points
from kinesphere.reconstruction.measurements import HAND_INDICES, move_onto_rays
from kinesphere.reconstruction.optimization.graph import JointGraph
from kinesphere.reconstruction.optimization.solver import Residuals, Stencil, Term
from kinesphere.reconstruction.sequence import PoseSequence

_ANCHOR_PAIRS = (("nose", "left_wrist"), ("nose", "right_wrist"), ("left_wrist", "right_wrist"))
_NOSE, _HEAD, _HEAD_TOP = get_joint_indices("nose", "head", "head_top")
_FACE_POINTS = np.array([[0, 0], [-0.035, 0.015], [-0.07, 0.02], [0.06, 0.02]])
"""Meters above and behind the nose tip: itself, the mouth, the chin and the forehead."""
_SKIN_DISTANCE = 0.012  # meters between a joint and the surface that its skin touches
_MAX_LATERAL_GAP = 0.035
_MAX_DEPTH_GAP = 0.2
_MAX_RELATIVE_SPEED = 0.3  # m/s
_SPEED_SIGMA_SECONDS = 0.04

_ARMS = get_joint_indices("left_elbow", "right_elbow", "left_wrist", "right_wrist")
_GRIP_WIDTH = 0.08  # meters in depth between two wrists on one handle
_MAX_GRIP_GAP = 0.16  # meters between them across the line of sight
_GRIP_SIGMA_SECONDS = 0.5
_MIN_GRIP_FRACTION = 0.8
_MIN_GRIP_SPEED = 0.25  # m/s
_MIN_GRIP_ELBOW_GAP = 0.1


def build_touch_term(sequence: PoseSequence, graph: JointGraph, sigma: float) -> Term:
    """Close the gap in depth between parts that touch, by moving the wrists."""
    xyz = move_onto_rays(sequence.xyz, sequence.rays, sequence.confidence)
    left_hand, right_hand = (xyz[:, indices] for indices in HAND_INDICES)
    face = _locate_face_points(sequence.xyz) + (xyz - sequence.xyz)[:, _NOSE, None]
    if sequence.face_points is not None:
        measured_face = locate_touch_points(sequence.face_points, xyz[:, _NOSE])
        face = np.where(np.isnan(measured_face), face, measured_face)
    parts = [(face, left_hand), (face, right_hand), (left_hand, right_hand)]
    anchors = np.array([[JOINTS.index(name) for name in pair] for pair in _ANCHOR_PAIRS])
    offsets = (xyz[:, anchors[:, 1]] - xyz[:, anchors[:, 0]]).swapaxes(0, 1)
    axes = normalize_vectors(xyz[:, anchors[:, 0]]).swapaxes(0, 1)
    corrections, strengths = np.stack([_measure_gap(first, second, sequence.times) for first, second in parts], 1)
    grip_strengths = _detect_grip(xyz, sequence.times)
    grip_corrections = -np.vecdot(offsets[-1], axes[-1]) + np.vecdot(offsets[-1], axes[-1]).clip(
        -_GRIP_WIDTH, _GRIP_WIDTH
    )
    corrections[-1] = np.where(grip_strengths > strengths[-1], grip_corrections, corrections[-1])
    strengths[-1] = np.maximum(strengths[-1], grip_strengths)
    targets = offsets + corrections[..., None] * axes
    weights = strengths / sigma**2
    return Term(_build_anchor_stencil(graph), lambda values: Residuals(values - targets, axes, axial_weights=weights))


@cache
def _build_anchor_stencil(graph: JointGraph) -> Stencil:
    return graph.build_difference_stencil(_ANCHOR_PAIRS)


def _detect_grip(xyz: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Return (frames,) how likely both hands hold one object, whatever the lifting model says of their depth.

    Wrists that travel together in the image are no coincidence, unless the elbows do too, as in a side view of a
    symmetric movement.
    """
    rays = normalize_vectors(xyz[:, _ARMS])
    distances = compute_lengths(xyz[:, _ARMS[-1]])
    elbow_gaps, wrist_gaps = (compute_lengths(rays[:, ::2] - rays[:, 1::2]) * distances[:, None]).T
    speeds = compute_lateral_speeds(xyz[:, _ARMS[2:]], times, _SPEED_SIGMA_SECONDS).min(1)
    is_together = wrist_gaps < _MAX_GRIP_GAP
    evidence = np.stack([is_together, is_together * speeds, elbow_gaps], 1).astype(float)
    together_fractions, mean_speeds, mean_elbow_gaps = smooth_gaussian(evidence, times, _GRIP_SIGMA_SECONDS).T
    is_grip = (
        (together_fractions > _MIN_GRIP_FRACTION)
        & (mean_speeds > _MIN_GRIP_SPEED)
        & (mean_elbow_gaps > _MIN_GRIP_ELBOW_GAP)
    )
    return smooth_gaussian(is_grip.astype(float), times, 2 * _SPEED_SIGMA_SECONDS)


def _locate_face_points(xyz: np.ndarray) -> np.ndarray:
    """Return (frames, 4, 3) points on the face's midline. They are NaN for a wearer, who has no `head_top`."""
    upward = normalize_vectors(xyz[:, _HEAD_TOP] - xyz[:, _HEAD])
    backward = normalize_vectors(remove_component(xyz[:, _HEAD] - xyz[:, _NOSE], upward))
    return xyz[:, _NOSE, None] + _FACE_POINTS @ np.stack([upward, backward], 1)


def _measure_gap(first: np.ndarray, second: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Return (2, frames): the change in depth that makes `second` touch `first`, and how likely they touch.

    Both are (frames, points, 3), NaN where a point is unknown. Of the pairs of points that meet in the image, the
    one that would collide first counts.
    """
    first_distances = compute_lengths(first)
    second_distances = compute_lengths(second)
    first_rays = first / first_distances[..., None]
    second_rays = second / second_distances[..., None]
    cosines = first_rays.astype(float) @ second_rays.mT
    lateral_gaps = np.sqrt(np.maximum(2 - 2 * cosines, 0)) * first_distances[..., None]
    depth_gaps = second_distances[:, None] - first_distances[..., None]
    overlaps = lateral_gaps < _MAX_LATERAL_GAP
    is_meeting = overlaps.any((1, 2))
    if not is_meeting.any():
        return np.zeros((2, len(times)))
    sides = np.where(np.sum(depth_gaps, (1, 2), where=overlaps) < 0, -1, 1)
    gaps = np.min(sides[:, None, None] * depth_gaps, (1, 2), where=overlaps, initial=1.0) - _SKIN_DISTANCE
    relative_rays = smooth_gaussian(np.nan_to_num(second_rays[:, 0] - first_rays[:, 0]), times, _SPEED_SIGMA_SECONDS)
    speeds = compute_lengths(np.gradient(relative_rays, times, axis=0)) * first_distances[:, 0]
    strengths = np.exp(-((speeds / _MAX_RELATIVE_SPEED) ** 2) - (gaps / _MAX_DEPTH_GAP) ** 4)
    return np.where(is_meeting, [-sides * gaps, strengths], 0)
