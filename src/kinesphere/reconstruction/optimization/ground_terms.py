"""The terms that gravity and the ground give: resting joints, the floor and free fall.

They have no weight while the camera translates, since its path is derived from the fitted feet.
"""

import numpy as np

from kinesphere.geometry.filters import find_runs, smooth_gaussian
from kinesphere.geometry.vectors import compute_lengths, normalize_vectors
from kinesphere.motion.skeleton import get_bilateral_names
from kinesphere.reconstruction.config import PhysicsConfig
from kinesphere.reconstruction.contacts import (
    CLEARANCES,
    SUPPORT_INDICES,
    SUPPORT_JOINTS,
    estimate_support_positions,
    find_fixed_frames,
)
from kinesphere.reconstruction.optimization.graph import BODY_GRAPH
from kinesphere.reconstruction.optimization.solver import Residuals, Term
from kinesphere.reconstruction.optimization.terms import compute_robust_weights
from kinesphere.reconstruction.sequence import PoseSequence

_GRAVITY = 9.81
_PART_MASSES = {"shoulder": 0.2, "hip": 0.2, "knee": 0.1}  # fractions that approximate the center of mass
_CENTER_OF_MASS = {name: mass for part, mass in _PART_MASSES.items() for name in get_bilateral_names(part)}

_SUPPORTS = BODY_GRAPH.build_stencil({joint: 1.0} for joint in SUPPORT_JOINTS)
_SUPPORT_VELOCITIES = _SUPPORTS.differentiate(1)
_CENTER_ACCELERATION = BODY_GRAPH.build_stencil([_CENTER_OF_MASS]).differentiate(2)

_REST_SIGMA_SECONDS = 0.03
_FLOOR_SIGMA_SECONDS = 0.5
_STEP_HEIGHT = 0.08  # meters: a resting joint this far from the floor is on a step or a seat
_MIN_FLIGHT_HEIGHT = 0.08


def build_resting_term(sequence: PoseSequence, config: PhysicsConfig) -> Term:
    """Hold resting joints in place: the less a joint's ray moves over its whole contact, the more firmly."""
    xyz = estimate_support_positions(sequence)
    directions = smooth_gaussian(normalize_vectors(xyz), sequence.times, _REST_SIGMA_SECONDS)
    weights = np.zeros((len(SUPPORT_JOINTS), len(xyz) - 1))
    for joint, contacts in enumerate(sequence.contacts[:, SUPPORT_INDICES].T & find_fixed_frames(sequence)):
        for start, stop in find_runs(contacts).tolist():
            drift = compute_lengths(directions[stop - 1, joint] - directions[start, joint]) * compute_lengths(
                xyz[start, joint]
            )
            weights[joint, start : stop - 1] = (
                config.resting_sigma + config.resting_gain * drift / (stop - start)
            ) ** -2
    return Term(_SUPPORT_VELOCITIES, lambda velocities: Residuals(velocities, np.zeros(3), weights, weights))


def build_floor_term(sequence: PoseSequence, up: np.ndarray, config: PhysicsConfig) -> Term:
    """Put resting joints on the floor, and keep the others out of it.

    The floor's height is the mean of the contacts that are near in time, so a slope or an error in `up` does not
    accumulate along a walk.
    """
    is_fixed = find_fixed_frames(sequence)
    contacts = sequence.contacts[:, SUPPORT_INDICES].T & is_fixed
    time_differences = (sequence.times[:, None] - sequence.times) / _FLOOR_SIGMA_SECONDS
    kernel = np.exp(-0.5 * np.minimum(time_differences**2, 100))
    contact_counts = kernel @ contacts.sum(0)
    has_floor = (contact_counts > 1) & is_fixed

    def linearize(xyz: np.ndarray) -> Residuals:
        heights = xyz @ up - CLEARANCES[:, None]
        heights -= kernel @ (heights * contacts).sum(0) / np.maximum(contact_counts, 1e-9)
        is_active = (contacts | (heights < 0)) & has_floor
        weights = compute_robust_weights(heights, config.floor_sigma) * np.exp(-((heights / _STEP_HEIGHT) ** 2) / 2)
        return Residuals(heights[..., None] * up, up, axial_weights=is_active * weights)

    return Term(_SUPPORTS, linearize)


def build_free_fall_term(sequence: PoseSequence, prior_xyz: np.ndarray, up: np.ndarray, config: PhysicsConfig) -> Term:
    """Give the center of mass the acceleration of gravity while every joint is above the floor.

    The vertical part is robust, since it assumes the true scale and frame rate.
    """
    lowest = (_SUPPORTS.apply(prior_xyz) @ up - CLEARANCES[:, None]).min(0)
    is_supported = sequence.contacts.any(1)
    is_airborne = np.zeros(len(lowest), bool)
    if is_supported.any():
        floor = np.interp(sequence.times, sequence.times[is_supported], lowest[is_supported], np.inf, np.inf)
        is_airborne = lowest - floor > _MIN_FLIGHT_HEIGHT
    is_active = (is_airborne & find_fixed_frames(sequence))[1:-1]
    intervals = np.diff(sequence.times)
    targets = -_GRAVITY * (intervals[1:] * intervals[:-1])[:, None] * up

    def linearize(accelerations: np.ndarray) -> Residuals:
        errors = accelerations - targets
        vertical_weights = is_active * compute_robust_weights(errors @ up, 3 * config.free_fall_sigma)
        return Residuals(errors, up, vertical_weights, is_active / config.free_fall_sigma**2)

    return Term(_CENTER_ACCELERATION, linearize)
