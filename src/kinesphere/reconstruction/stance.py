"""How the ground moves past a translating camera, from the feet in stance."""

import numpy as np

from kinesphere.geometry.filters import smooth_gaussian
from kinesphere.geometry.vectors import compute_lengths, normalize_vectors

_VELOCITY_SIGMA_SECONDS = 0.04
_GROUND_SIGMA_SECONDS = 0.35
_HEIGHT_SIGMA = 0.03  # meters above the lowest foot
_FLIGHT_HEIGHT_SIGMA = 0.07  # meters above the lowest foot in the frames around
_FLIGHT_SECONDS = 0.4
_VERTICAL_SPEED_SIGMA = 0.4  # m/s
_SPEED_SIGMAS = (1.2, 0.8, 0.5, 0.35, 0.3)  # m/s, in each iteration
_DEPTH_FACTOR = 0.5  # a velocity along the line of sight is this much less certain
_MIN_WEIGHT = 1e-9


def estimate_ground_velocities(
    feet: np.ndarray, is_visible: np.ndarray, up: np.ndarray, times: np.ndarray
) -> np.ndarray:
    """Return the (frames, 3) velocity that low feet have most of the time: their mode, found by mean shift.

    A foot in stance keeps one velocity, while a swinging foot passes through many.

    Args:
        feet: (frames, joints, 3) heels and toes, relative to the camera along axes that do not rotate.
        is_visible: (frames, joints).
        up: (3,) or (frames, 3).
    """
    from scipy.ndimage import minimum_filter1d

    velocities = compute_velocities(feet, times)
    up = up[..., None, :]
    heights = np.vecdot(feet, up)
    lowest = heights.min(1)
    window = 2 * int(np.clip(_FLIGHT_SECONDS / np.median(np.diff(times)), 1, len(times))) + 1
    errors = [
        (heights - lowest[:, None]) / _HEIGHT_SIGMA,
        np.broadcast_to((lowest - minimum_filter1d(lowest, window))[:, None] / _FLIGHT_HEIGHT_SIGMA, heights.shape),
        np.vecdot(velocities, up) / _VERTICAL_SPEED_SIGMA,
    ]
    prior_weights = is_visible / (1 + np.square(errors).sum(0))

    def average_velocities(weights: np.ndarray) -> np.ndarray:
        sums = np.column_stack([(weights[..., None] * velocities).sum(1), weights.sum(1)])
        sums = smooth_gaussian(sums, times, _GROUND_SIGMA_SECONDS)
        return sums[:, :3] / np.maximum(sums[:, 3:], _MIN_WEIGHT)

    ground_velocities = average_velocities(prior_weights)
    for sigma in _SPEED_SIGMAS:
        speeds = compute_weighted_speeds(velocities - ground_velocities[:, None], feet)
        ground_velocities = average_velocities(prior_weights / (1 + (speeds / sigma) ** 2) ** 2)
    return ground_velocities


def compute_velocities(xyz: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Return the smoothed velocities in m/s of (frames, joints, 3) `xyz`."""
    return smooth_gaussian(np.gradient(xyz, times, axis=0), times, _VELOCITY_SIGMA_SECONDS)


def compute_weighted_speeds(velocities: np.ndarray, xyz: np.ndarray) -> np.ndarray:
    """Return the (...) lengths of (..., 3) `velocities`, with less weight along the line of sight to `xyz`."""
    directions = normalize_vectors(xyz)
    return compute_lengths(velocities - (1 - _DEPTH_FACTOR) * np.vecdot(velocities, directions)[..., None] * directions)
