"""The vertical vanishing direction of a scene's line segments."""

import numpy as np

from kinesphere.geometry.rotations import build_look_at_rotation
from kinesphere.geometry.vectors import compute_lengths, normalize_vectors

_SEARCH_RADIUS = np.tan(np.radians(25))  # around the initial estimate
_SEARCH_STEP_COUNT = 49
_LINE_SIGMA = np.radians(1.0)  # of a vertical segment's plane from the vanishing direction
_REFINEMENT_COUNT = 4
_MIN_CANDIDATE_COUNT = 12
_MIN_INLIER_COUNT = 10
_MIN_INLIER_FRACTION = 0.3  # of the candidates' total length
_MIN_EIGENVALUE_RATIO = 0.008  # segments in one narrow column determine the roll but not the pitch


def estimate_vertical(lines: np.ndarray, initial_up: np.ndarray) -> np.ndarray | None:
    """Return the direction near `initial_up` at which many (lines, 2, 3) segments point, or None if there is none."""
    normals = np.cross(lines[:, 0], lines[:, 1])
    is_candidate = abs(normalize_vectors(normals) @ initial_up) < _SEARCH_RADIUS
    if is_candidate.sum() < _MIN_CANDIDATE_COUNT:
        return None
    lengths = compute_lengths(normals[is_candidate])
    normals = normalize_vectors(normals[is_candidate])

    def compute_inlier_weights(directions: np.ndarray) -> np.ndarray:
        return np.exp(-0.5 * (directions @ normals.T / _LINE_SIGMA) ** 2)

    steps = np.linspace(-_SEARCH_RADIUS, _SEARCH_RADIUS, _SEARCH_STEP_COUNT)
    grid = np.stack(np.meshgrid(steps, steps, [1.0]), -1).reshape(-1, 3)
    directions = normalize_vectors(grid) @ build_look_at_rotation(initial_up, np.array([0.0, 0.0, 1.0])).T
    up = directions[np.argmax(compute_inlier_weights(directions) @ lengths)]
    for _ in range(_REFINEMENT_COUNT):
        weights = compute_inlier_weights(up)
        eigenvalues, eigenvectors = np.linalg.eigh((normals.T * weights * lengths) @ normals)
        up = eigenvectors[:, 0] * np.sign(eigenvectors[:, 0] @ initial_up)
    has_inliers = weights.sum() >= _MIN_INLIER_COUNT and weights @ lengths > _MIN_INLIER_FRACTION * lengths.sum()
    return up if has_inliers and eigenvalues[1] > _MIN_EIGENVALUE_RATIO * eigenvalues[2] else None
