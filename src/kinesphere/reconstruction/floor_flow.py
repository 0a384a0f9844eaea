"""The floor among the background's corners, whose flow gives the camera's translation in units of its height."""

import numpy as np

from kinesphere.geometry.vectors import compute_angle_between
from kinesphere.reconstruction.background_fit import Parallax

_MIN_DEPRESSION = 0.1  # the sine of a corner's angle below the horizon
_MIN_DEPRESSION_RATIO = 1.3  # among the inliers, since one row of corners on a wall fits some floor too
_MIN_CORNER_COUNT = 4
_MIN_SIGNIFICANCE = 8  # standard deviations of a corner's inverse distance
_RELATIVE_SIGMAS = (0.15, 0.06, 0.03, 0.03)  # of a corner's inverse distance from the plane's, in each iteration
_INLIER_SIGMAS = 2.5
_TILT_SIGMA = np.radians(4)  # of the floor's normal from the initial estimate
_MAX_TILT = np.radians(14)


def fit_floor_plane(parallax: Parallax, up: np.ndarray) -> np.ndarray | None:
    """Return the (3,) `plane` for which `rays @ plane` are the floor's inverse distances, or None if too few agree.

    It points down, and its length is the translation divided by the camera's height. Corners above the floor are
    nearer than the plane, and none can be farther.
    """
    is_candidate = -parallax.rays @ up > _MIN_DEPRESSION
    rays = parallax.rays[is_candidate]
    measured = parallax.inverse_distances[is_candidate]
    sigmas = parallax.sigmas[is_candidate]
    is_significant = measured > _MIN_SIGNIFICANCE * sigmas
    if is_significant.sum() < _MIN_CORNER_COUNT:
        return None
    lengths = (measured / (-rays @ up))[is_significant]  # one hypothesis for each corner
    planes = -lengths[:, None] * up
    tilt_priors = (np.eye(3) - np.outer(up, up)) / (_TILT_SIGMA * lengths[:, None, None]) ** 2
    for relative_sigma in _RELATIVE_SIGMAS:
        variances = sigmas**2 + (relative_sigma * planes @ rays.T) ** 2
        weights = 1 / variances / (1 + (measured - planes @ rays.T) ** 2 / variances) ** 2
        weighted_rays = rays.T * weights[:, None]
        planes = np.linalg.solve(weighted_rays @ rays + tilt_priors, weighted_rays @ measured[:, None])[..., 0]
    errors = (measured - planes @ rays.T) / np.sqrt(variances)
    is_inlier = (abs(errors) < _INLIER_SIGMAS) & is_significant
    scores = is_inlier.sum(1) - ((errors < -2 * _INLIER_SIGMAS) & is_significant).sum(1)
    depressions = np.where(is_inlier, -rays @ up, np.nan)
    scores *= np.fmax.reduce(depressions, 1) > _MIN_DEPRESSION_RATIO * np.fmin.reduce(depressions, 1)
    tilts = compute_angle_between(-planes, up)
    scores = np.where(tilts < _MAX_TILT, scores / (1 + (tilts / _MAX_TILT) ** 2), 0)
    return planes[scores.argmax()] if scores.max() >= _MIN_CORNER_COUNT else None
