"""Two explanations of the background's flow over a short interval: rotation with zoom, or rotation with translation.

Rotations take a later sample's rays to the frame of the interval's first sample, the keyframe. Angles are radians.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np

from kinesphere.geometry.rotations import rotvec_to_matrix
from kinesphere.geometry.vectors import compute_cross_product, compute_lengths, normalize_vectors
from kinesphere.lenses.coverage import compute_pixels_per_radian, is_omnidirectional
from kinesphere.lenses.lens import Lens
from kinesphere.lenses.zoom import ZoomedLens
from kinesphere.observations.shot_geometry import BackgroundTracks

_MAX_INTERVAL_SECONDS = 0.62
_MIN_CORNER_COUNT = 6
_MIN_SURVIVING_FRACTION = 0.35
_MIN_SURVIVING_COUNTS = (10, 8)  # of all corners, and of the low ones: those on a near floor are short-lived
_LOW_ROW_FRACTION = 0.6  # of the lowest row that has a corner
_PIXEL_SIGMA = 0.25  # of a tracked corner, in the pixels of the tracked images
_INLIER_SIGMAS = 3
_MIN_INLIER_FRACTION = 0.4
_MIN_OVERLAY_FLOW_SIGMAS = 8  # a corner that stays while the others move this far is a caption or a logo
_LENS_TOLERANCE = 0.2  # of the rotation: the residual that a wrong field of view or image stabilization causes
_ZOOM_TOLERANCE = 0.04  # of the zoom's logarithm
_MIN_PARALLAX_FRACTION = 0.15
_MIN_TRANSLATION_FRACTION = 0.1  # of corners that rotation does not explain, below which translation is not fitted
_ROTATION_ITERATION_COUNT = 6
_REFINEMENT_ITERATION_COUNT = 3
_ZOOM_STEP = 0.01  # for a finite difference
_DAMPING = 1e-6

_SIDEWAYS_DIRECTIONS = [(x, 0, z) for x, z in product((-1, 1), (-1, 0, 1))]
_INITIAL_DIRECTIONS = normalize_vectors(np.array([*_SIDEWAYS_DIRECTIONS * 2, *np.eye(3)[1:], *-np.eye(3)[1:]]))
# Rotation absorbs most of a wall's parallax, so each sideways direction also starts with this much of it restored.
_INITIAL_PARALLAXES = np.where(np.arange(len(_INITIAL_DIRECTIONS)) < len(_SIDEWAYS_DIRECTIONS), 0.08, 0)
_HYPOTHESIS_COUNTS = (16, 16, 16, 8, 8, 5, 5, 3, 3, 2)  # in each iteration
_ANNEALING_FACTOR = 0.5
_PARALLAX_COST = 0.01  # relative to an outlier's: of equal explanations, that with most corners at infinity wins
_VERTICAL_COST = 0.15  # the flow of a floor alone is explained as well by a camera that rises in front of a wall
_DIRECTION_DAMPING = 0.003


@dataclass(frozen=True, eq=False)
class Parallax:
    """One interval's translation, up to its length, in the keyframe's camera frame.

    Attributes:
        direction: (3,) unit vector.
        rays: (corners, 3).
        inverse_distances: (corners,) the translation's length divided by the corner's distance.
        sigmas: (corners,) their standard deviations.
    """

    direction: np.ndarray
    rays: np.ndarray
    inverse_distances: np.ndarray
    sigmas: np.ndarray


@dataclass(frozen=True, eq=False)
class IntervalFit:
    """The camera's motion from a keyframe to each following sample, up to the next keyframe.

    Attributes:
        pivot_rotations: (samples, 3, 3), if the camera does not translate.
        translating_rotations: The same, if it does.
        log_zooms: (samples,) that fit best if it does not translate.
        pivot_rays: (corners, 3) in the keyframe, of the corners that need no translation.
        has_parallax: Whether many others need it, beyond the lens's tolerance.
        is_lost: Whether the background showed no consistent motion. The rotations are then the identity.
        parallax: None if no translation was fitted.
    """

    pivot_rotations: np.ndarray
    translating_rotations: np.ndarray
    log_zooms: np.ndarray
    pivot_rays: np.ndarray
    has_parallax: bool = False
    is_lost: bool = False
    parallax: Parallax | None = None


def select_keyframes(tracks: BackgroundTracks) -> np.ndarray:
    """Return increasing sample indices, from the first to the last, between which most corners survive."""
    keyframes = [0]
    min_low_row = _LOW_ROW_FRACTION * np.fmax.reduce(tracks.uv[..., 1], None)

    def start_interval(key: int) -> tuple[np.ndarray, np.ndarray]:
        """Return (2, slots) all corners and the low ones, without those in noise, and how many of each must survive."""
        groups = tracks.is_continued[key + 1] & (tracks.uv[key, :, 1] > [[-np.inf], [min_low_row]])
        counts = groups.sum(1)
        min_counts = np.maximum(_MIN_SURVIVING_FRACTION * counts, _MIN_SURVIVING_COUNTS)
        return groups, min_counts * [True, counts[1] >= _MIN_SURVIVING_COUNTS[1]]

    is_alive, min_counts = start_interval(0)
    for index in range(2, len(tracks.times)):
        is_alive &= tracks.is_continued[index]
        is_due = tracks.times[index] - tracks.times[keyframes[-1]] > _MAX_INTERVAL_SECONDS
        if is_due or (is_alive.sum(1) < min_counts).any():
            keyframes.append(index - 1)
            is_alive, min_counts = start_interval(index - 1)
    return np.array([*keyframes, len(tracks.times) - 1])


def fit_intervals(
    tracks: BackgroundTracks, keyframes: np.ndarray, lens: Lens, is_zooming: np.ndarray
) -> list[IntervalFit]:
    """Fit each interval between `keyframes`. Only where (intervals,) `is_zooming` does the focal length change."""
    sigma = _PIXEL_SIGMA * tracks.pixel_size / compute_pixels_per_radian(lens, np.array([0.0, 0.0, 1.0]))
    can_zoom = not is_omnidirectional(lens)
    zoom = 1.0
    fits = []
    for start, stop, zooms in zip(keyframes[:-1], keyframes[1:] + 1, is_zooming, strict=True):
        uv = tracks.uv[start:stop, tracks.is_continued[start + 1 : stop].all(0)].astype(float)
        uv = _remove_overlay_corners(uv, _PIXEL_SIGMA * tracks.pixel_size)
        fit = _fit_interval(uv, tracks.times[start:stop], ZoomedLens(lens, zoom), sigma / zoom, can_zoom, zooms)
        fits.append(fit)
        zoom *= np.exp(fit.log_zooms[-1] * zooms)
    return fits


def _remove_overlay_corners(uv: np.ndarray, sigma: float) -> np.ndarray:
    flows = compute_lengths(uv - uv[0]).max(0, initial=0)
    is_moving = flows > _MIN_OVERLAY_FLOW_SIGMAS * sigma
    return uv[:, flows > sigma] if 2 * is_moving.sum() > len(flows) else uv


def _fit_interval(
    uv: np.ndarray, times: np.ndarray, lens: Lens, sigma: float, can_zoom: bool, is_zooming: bool
) -> IntervalFit:
    """Fit (samples, corners, 2) pixels, of which the first sample is the keyframe."""
    rotations = np.tile(np.eye(3), (len(uv) - 1, 1, 1))
    log_zooms = np.zeros(len(rotations))
    lost_fit = IntervalFit(rotations, rotations, log_zooms, np.zeros((0, 3)), is_lost=True)
    all_rays = lens.pixels_to_rays(uv)
    is_valid = np.isfinite(all_rays).all((0, 2))
    if is_valid.sum() < _MIN_CORNER_COUNT:
        return lost_fit
    key_rays = all_rays[0, is_valid]
    rays = all_rays[1:, is_valid]
    zoom_uv = uv[1:, is_valid] if can_zoom else None
    rotations, log_zooms, errors = _fit_rotations(key_rays, rays, rotations, sigma, lens, zoom_uv)
    angle = np.arccos(np.clip((np.trace(rotations[-1]) - 1) / 2, -1, 1))
    noise_tolerance = _INLIER_SIGMAS * sigma
    is_pivot = errors < noise_tolerance + _LENS_TOLERANCE * angle + _ZOOM_TOLERANCE * abs(log_zooms[-1])
    if can_zoom and not is_zooming:
        rotations, _, errors = _fit_rotations(key_rays, rays, rotations, sigma, lens, None, _REFINEMENT_ITERATION_COUNT)
    if np.mean(errors > noise_tolerance) < _MIN_TRANSLATION_FRACTION:
        return IntervalFit(rotations, rotations, log_zooms, key_rays[is_pivot])

    rotation, direction, errors = _fit_epipolar_geometry(key_rays, rays[-1], rotations[-1], sigma)
    is_inlier = errors < noise_tolerance + _ZOOM_TOLERANCE * compute_lengths(rays[-1] @ rotation.T - key_rays)
    if max(is_inlier.mean(), is_pivot.mean()) < _MIN_INLIER_FRACTION:
        return lost_fit
    translating_rotations = rotations
    parallax = None
    if is_inlier.sum() >= max(_MIN_CORNER_COUNT, _MIN_INLIER_FRACTION * len(errors)):
        # Each corner's parallax grows evenly over the interval, and the rest of its flow is rotation.
        progress = (times[1:] - times[0]) / (times[-1] - times[0])
        last_rays = rays[-1, is_inlier] @ rotation.T
        parallax = _triangulate_corners(key_rays[is_inlier], last_rays, direction, sigma)
        targets = normalize_vectors(parallax.rays + progress[:, None, None] * (last_rays - parallax.rays))
        translating_rotations, _, _ = _fit_rotations(
            targets, rays[:, is_inlier], rotations, sigma, lens, None, _REFINEMENT_ITERATION_COUNT
        )
    has_parallax = (is_inlier & ~is_pivot).sum() >= max(_MIN_CORNER_COUNT, _MIN_PARALLAX_FRACTION * len(errors))
    return IntervalFit(
        rotations, translating_rotations, log_zooms, key_rays[is_pivot], bool(has_parallax), False, parallax
    )


def _triangulate_corners(key_rays: np.ndarray, rays: np.ndarray, direction: np.ndarray, sigma: float) -> Parallax:
    """Apply the law of sines to the triangle of each corner and the two camera positions."""
    normals = compute_cross_product(direction, rays)
    squared_sines = np.maximum(np.vecdot(normals, normals), 1e-9)
    inverse_distances = np.vecdot(compute_cross_product(key_rays, rays), normals) / squared_sines
    return Parallax(direction, key_rays, inverse_distances, sigma / np.sqrt(squared_sines))


def _fit_rotations(
    targets: np.ndarray,
    rays: np.ndarray,
    rotations: np.ndarray,
    sigma: float,
    lens: Lens,
    zoom_uv: np.ndarray | None,
    iteration_count: int = _ROTATION_ITERATION_COUNT,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Robustly refine the `rotations` that take (samples, corners, 3) `rays` to `targets`, by Gauss-Newton.

    Args:
        zoom_uv: The pixels of `rays`, if the zoom is to be fitted too.

    Returns:
        The rotations, the (samples,) logarithms of the zoom, and each corner's residual in the last sample.
    """
    log_zooms = np.zeros(len(rays))
    jacobians = np.zeros((*rays.shape, 4))
    zoom_slopes = np.zeros_like(rays)
    for _ in range(iteration_count):
        if zoom_uv is not None:
            zooms = np.exp(log_zooms + np.array([[0], [_ZOOM_STEP]]))[..., None, None]
            rays, stepped_rays = np.nan_to_num(ZoomedLens(lens, zooms).pixels_to_rays(zoom_uv))
            zoom_slopes = (stepped_rays - rays) / _ZOOM_STEP
        rotated = rays @ rotations.mT
        residuals = targets - rotated
        squared_errors = np.vecdot(residuals, residuals)
        scales = np.maximum(np.sort(squared_errors)[:, rays.shape[1] // 2, None], sigma**2)
        weights = (1 + squared_errors / scales) ** -2
        jacobians[..., [0, 1, 2], [1, 2, 0]] = rotated[..., [2, 0, 1]]
        jacobians[..., [1, 2, 0], [0, 1, 2]] = -rotated[..., [2, 0, 1]]
        jacobians[..., 3] = zoom_slopes @ rotations.mT
        flat = jacobians.reshape(len(rays), -1, 4)
        weighted = flat.mT * weights.repeat(3, 1)[:, None]
        steps = np.linalg.solve(weighted @ flat + _DAMPING * np.eye(4), weighted @ residuals.reshape(len(rays), -1, 1))
        rotations = rotvec_to_matrix(steps[:, :3, 0]) @ rotations
        log_zooms += steps[:, 3, 0].clip(-0.5, 0.5)
    return rotations, log_zooms, np.sqrt(squared_errors[-1])


def _fit_epipolar_geometry(
    key_rays: np.ndarray, rays: np.ndarray, rotation: np.ndarray, sigma: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the rotation after which corners flow away from one direction, that direction, and their residuals.

    A corner may flow any distance along its epipolar line, but not backward, which would put it behind the camera.
    """
    directions = _INITIAL_DIRECTIONS
    rotations = (
        rotvec_to_matrix(_INITIAL_PARALLAXES[:, None] * compute_cross_product(directions, key_rays.mean(0))) @ rotation
    )
    scale = max(np.percentile(compute_lengths(rays @ rotation.T - key_rays), 80), sigma)
    for iteration, hypothesis_count in enumerate((*_HYPOTHESIS_COUNTS, 1)):
        normals = compute_cross_product(directions[:, None], key_rays)
        sines = np.maximum(compute_lengths(normals), 1e-6)
        normals /= sines[..., None]
        tangents = compute_cross_product(normals, key_rays)
        rotated = rays @ rotations.mT
        across = np.vecdot(rotated, normals)
        along = np.vecdot(rotated, tangents)
        along_costs = np.where(along < 0, 1, _PARALLAX_COST)
        across_weights = 1 / (1 + (across / scale) ** 2)
        along_weights = 1 / (1 + (along / scale) ** 2)
        costs = (1 - across_weights + along_costs * (1 - along_weights)).mean(1)
        costs += _VERTICAL_COST * directions[:, 1] ** 2
        best = np.argsort(costs)[:hypothesis_count]
        if iteration == len(_HYPOTHESIS_COUNTS):
            break
        jacobians = np.zeros((len(directions), 2, len(rays), 6))  # by the rotation, then by the direction
        jacobians[:, 0, :, :3] = compute_cross_product(rotated, normals)
        jacobians[:, 0, :, 3:] = normals * (along / sines)[..., None]
        jacobians[:, 1, :, :3] = compute_cross_product(rotated, tangents)
        flat = jacobians[best].reshape(hypothesis_count, -1, 6)
        weights = np.concatenate([across_weights**2, along_costs * along_weights**2], 1)[best]
        weighted = flat.mT * weights[:, None]
        damping = np.diag([_DAMPING] * 3 + [_DIRECTION_DAMPING * len(rays) * scale**2] * 3)
        residuals = np.concatenate([across, along], 1)[best, :, None]
        steps = -np.linalg.solve(weighted @ flat + damping, weighted @ residuals)[..., 0]
        rotations = rotvec_to_matrix(steps[:, :3]) @ rotations[best]
        directions = normalize_vectors(directions[best] + steps[:, 3:])
        scale = max(scale * _ANNEALING_FACTOR, 2 * sigma)
    return rotations[best[0]], directions[best[0]], np.hypot(across, np.minimum(along, 0))[best[0]]
