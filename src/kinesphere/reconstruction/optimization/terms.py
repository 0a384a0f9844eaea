"""The terms that every fit has: reprojection, the prior, link lengths and smoothness."""

import numpy as np

from kinesphere.geometry.filters import smooth_gaussian
from kinesphere.geometry.vectors import compute_lengths, normalize_vectors, remove_component
from kinesphere.reconstruction.config import FitConfig
from kinesphere.reconstruction.optimization.solver import Residuals, Stencil, Term

_ACTIVITY_SIGMA_FRAMES = 2.5


def compute_robust_weights(errors: np.ndarray, sigmas: np.ndarray | float, outlier_sigmas: float = 2.5) -> np.ndarray:
    """Return inverse variances reweighted by the Cauchy loss: an error of `outlier_sigmas` gets half its weight."""
    return 1 / (sigmas**2 + (errors / outlier_sigmas) ** 2)


def build_reprojection_term(
    positions: Stencil, rays: np.ndarray, sigmas: np.ndarray, distances: np.ndarray, outlier_sigmas: float
) -> Term:
    """Pull each joint onto its measured ray.

    The error is an angle, converted to meters at the fixed `distances`, so that moving toward the camera does not
    reduce it. `sigmas` are in meters, and infinite where there is no measurement.
    """

    def linearize(xyz: np.ndarray) -> Residuals:
        current_distances = compute_lengths(xyz)
        errors = xyz - rays * current_distances[..., None]
        scales = distances / current_distances
        weights = scales**2 * compute_robust_weights(compute_lengths(errors) * scales, sigmas, outlier_sigmas)
        return Residuals(errors, xyz / current_distances[..., None], radial_weights=weights)

    return Term(positions, linearize)


def build_prior_term(
    stencil: Stencil,
    targets: np.ndarray,
    view_directions: np.ndarray,
    depth_sigmas: np.ndarray | float,
    lateral_sigmas: np.ndarray | float,
) -> Term:
    """Keep the stencil's values near `targets`, with one tolerance along the line of sight and one across it."""
    depth_weights = 1 / depth_sigmas**2
    lateral_weights = 1 / lateral_sigmas**2
    return Term(stencil, lambda values: Residuals(values - targets, view_directions, depth_weights, lateral_weights))


def build_length_term(links: Stencil, lengths: np.ndarray, sigmas: np.ndarray | float) -> Term:
    """Keep each link at its constant length, from (links,) `lengths` in meters."""

    def linearize(vectors: np.ndarray) -> Residuals:
        directions = normalize_vectors(vectors)
        return Residuals(vectors - directions * lengths[:, None, None], directions, axial_weights=1 / sigmas**2)

    return Term(links, linearize)


def build_smoothness_term(
    accelerations: Stencil, prior_xyz: np.ndarray, view_directions: np.ndarray, config: FitConfig
) -> Term:
    """Keep accelerations small where the prior moves gently, so that keypoint jitter is rejected.

    The tolerance grows with the square of the prior's own acceleration around each frame. Where a joint moves fast,
    the measurements therefore decide the amplitude, which a lifting model underestimates.
    """
    prior_accelerations = accelerations.apply(prior_xyz)
    directions = view_directions[:, 1:-1]
    sizes = compute_lengths(remove_component(prior_accelerations, directions))
    activity = smooth_gaussian(sizes.T, np.arange(sizes.shape[1]), _ACTIVITY_SIGMA_FRAMES).T
    sigmas = config.acceleration_sigma * (1 + (activity / config.fast_acceleration) ** 2)
    targets = config.acceleration_fraction * prior_accelerations
    return build_prior_term(accelerations, targets, directions, sigmas, sigmas)


def build_half_space_term(
    stencil: Stencil, normals: np.ndarray, minimums: np.ndarray | float, sigmas: np.ndarray | float
) -> Term:
    """Keep the stencil's values at or above `minimums` along the unit `normals`."""

    def linearize(values: np.ndarray) -> Residuals:
        violations = np.minimum(np.vecdot(values, normals) - minimums, 0)
        weights = (violations < 0) * compute_robust_weights(violations, sigmas)
        return Residuals(violations[..., None] * normals, normals, axial_weights=weights)

    return Term(stencil, linearize)
