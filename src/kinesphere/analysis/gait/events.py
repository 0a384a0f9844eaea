"""Foot strikes and toe-offs, from each foot's position relative to the pelvis.

A foot is furthest ahead of the pelvis just before it strikes, and furthest behind just after it leaves the ground.
That holds over ground, on a treadmill and with a moving camera.
"""

from dataclasses import dataclass

import numpy as np

from kinesphere.analysis.kinematics import FOOT_PARTS, UP, Segment
from kinesphere.analysis.signals import find_crossing, find_turning_points, refine_extrema
from kinesphere.geometry.vectors import compute_cross_product, normalize_vectors, remove_component
from kinesphere.motion.skeleton import SIDES

_FACING_SIGMA_SECONDS = 0.25
_HEADING_SIGMA_SECONDS = 0.3
_FACING_WEIGHT = 0.1  # in m/s of the feet's relative velocity; it decides the heading of a standing person
_POSITION_SIGMA_SECONDS = 0.035
_MIN_SWING_PER_LEG_LENGTH = 0.15
_MIN_REVERSAL_PER_LEG_LENGTH = 0.03  # confirms the extremum at either end of a segment


@dataclass(frozen=True, eq=False)
class FootPaths:
    """The direction of progression, and the feet along it.

    Attributes:
        facing: (samples, 3), the horizontal direction in which the trunk faces.
        heading: (samples, 3), the horizontal direction in which the feet swing.
        centers: By side, (samples, 3), the mean of the ankle, the heel and the toe.
        offsets: By side, (samples,) metres by which the foot's center is ahead of the pelvis.
    """

    facing: np.ndarray
    heading: np.ndarray
    centers: dict[str, np.ndarray]
    offsets: dict[str, np.ndarray]


@dataclass(frozen=True)
class Stance:
    """One foot's backward movement relative to the pelvis, in fractional sample indices.

    Attributes:
        start: Where the foot is furthest ahead.
        end: Where it is furthest behind, or NaN if the segment ends first.
        deceleration: Where the swing before `start` falls to half its peak speed, or NaN if that peak is not shown.
    """

    side: str
    start: float
    end: float
    deceleration: float


def compute_foot_paths(segment: Segment) -> FootPaths:
    """Return the feet's paths in `segment`."""
    left = sum(segment.get_joint(f"left_{part}") - segment.get_joint(f"right_{part}") for part in ("hip", "shoulder"))
    facing = normalize_vectors(segment.smooth(compute_cross_product(np.asarray(left), UP), _FACING_SIGMA_SECONDS))
    centers = {side: np.mean([segment.get_joint(f"{side}_{part}") for part in FOOT_PARTS], 0) for side in SIDES}
    feet = {
        side: segment.smooth(centers[side] - segment.get_joint("pelvis"), _POSITION_SIGMA_SECONDS) for side in SIDES
    }
    velocity = remove_component(np.gradient(feet["left"] - feet["right"], axis=0) * segment.rate, UP)
    forward_velocity = velocity * np.sign(np.vecdot(velocity, facing))[:, None]
    heading = normalize_vectors(segment.smooth(forward_velocity, _HEADING_SIGMA_SECONDS) + _FACING_WEIGHT * facing)
    return FootPaths(facing, heading, centers, {side: np.vecdot(foot, heading) for side, foot in feet.items()})


def detect_stances(segment: Segment, paths: FootPaths) -> list[Stance]:
    """Return both feet's stances, in the order of their starts."""
    stances = []
    for side, offsets in paths.offsets.items():
        indices = find_turning_points(offsets, _MIN_SWING_PER_LEG_LENGTH * segment.leg_length)
        if not len(indices):
            continue
        positions = refine_extrema(offsets, indices)
        reversals = abs(offsets[indices[[0, -1]]] - offsets[[0, -1]])
        is_unconfirmed = reversals < _MIN_REVERSAL_PER_LEG_LENGTH * segment.leg_length
        positions[np.array([0, -1])[is_unconfirmed]] = np.nan
        positions = np.append(positions, np.nan)
        velocities = np.gradient(offsets)
        for point in range(int(offsets[indices[0]] < offsets[indices[1]]), len(indices), 2):
            if np.isfinite(positions[point]):
                deceleration = _find_deceleration(velocities, indices[point - 1] if point else 0, indices[point])
                stances.append(Stance(side, positions[point], positions[point + 1], deceleration))
    return sorted(stances, key=lambda stance: stance.start)


def _find_deceleration(velocities: np.ndarray, swing_start: int, swing_end: int) -> float:
    peak = swing_start + int(velocities[swing_start : swing_end + 1].argmax())
    return find_crossing(velocities, velocities[peak] / 2, swing_end, peak) if peak > 1 else np.nan
