"""The rotation and zoom of a shot's camera, and when it translates.

The background alone often cannot tell a pan from a sideways step, or a zoom from a step forward. The camera is taken
to stay in one position unless the background shows parallax or feet in stance slide against it.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from kinesphere.geometry.filters import find_runs, smooth_gaussian
from kinesphere.geometry.interpolation import fill_gaps
from kinesphere.geometry.rotations import compute_rotation_between, rotate_vectors, rotvec_to_matrix
from kinesphere.geometry.vectors import compute_angle_between, compute_lengths, normalize_vectors
from kinesphere.lenses.lens import Lens
from kinesphere.models.inference import InferenceSession
from kinesphere.observations.shot_geometry import BackgroundTracks
from kinesphere.reconstruction.background_fit import IntervalFit, fit_intervals, select_keyframes
from kinesphere.reconstruction.body_evidence import BodyEvidence, collect_body_evidence
from kinesphere.reconstruction.camera_travel import FloorFlow
from kinesphere.reconstruction.floor_flow import fit_floor_plane
from kinesphere.reconstruction.sequence import PoseSequence
from kinesphere.reconstruction.stabilization import Stabilizer

type SequenceSource = Callable[[Stabilizer], Iterable[PoseSequence]]
"""Yields the stabilized measurements of a shot's people, the most prominent first."""

_MAX_TRACKED_SECONDS = 2.0  # a longer interval is one in which the first stage saw no motion
_MAX_BRIDGED_SECONDS = 0.5  # across a shorter loss of the background, the camera keeps rotating
_VOTE_SIGMA_SECONDS = 0.9
_MINORITY_FRACTION = 0.3
_MAJORITY_FRACTION = 0.55
_MIN_STARTING_FRACTION = 0.45
_MIN_CONTINUING_FRACTION = 0.15
_MIN_FLOOR_FLOW = 0.15  # camera heights per second
_MAX_ANCHORED_SPEED = 0.15  # m/s
_MAX_ZOOM_PARALLAX_FRACTION = 0.2
_MIN_ZOOM_RATE = 0.01  # of its logarithm, per second
_MIN_LOG_ZOOM = 0.07  # of one continuous zoom; an operator's sway changes the magnification less
_MIN_SLIDING_SPEED = 0.2  # m/s
_SLIDING_SPEED_PER_METER = 0.02  # of the person's distance, in addition
_MIN_STEPPING_SPEED = 0.3  # m/s
_MIN_BELT_SPEED = 0.4  # m/s
_BELT_FACTOR = 1.5  # times the camera's highest possible speed, in addition
_MAX_OPERATOR_SPEED = 1.3  # m/s, in that bound, for a translation that no parallax shows
_NEAR_DEPRESSION_FRACTION = 0.75  # a corner this far below the horizon, relative to the feet, is about as near
_NEAR_DEPRESSION_RANGE = (0.05, 0.22)  # the sine of that angle
_MIN_NEAR_CORNER_COUNT = 4
_MIN_FLOOR_INTERVAL_COUNT = 3

_UP_SIGMA = np.radians(8)  # of the lifting model's estimate in one interval, allowing for errors that persist
_OUTLIER_ANGLE = np.radians(15)
# The variance that one second adds to the camera's tilt.
_PIVOT_DRIFT = np.radians(0.05) ** 2
_TRANSLATING_DRIFT = np.radians(0.5) ** 2
_LOST_DRIFT = np.radians(8) ** 2


def estimate_camera_motion(
    tracks: BackgroundTracks, lens: Lens, model: InferenceSession, get_sequences: SequenceSource
) -> tuple[Stabilizer, FloorFlow]:
    """Return the camera's state along the axes of its first sample. `tracks` must have at least two samples."""
    keyframes = select_keyframes(tracks)
    key_times = tracks.times[keyframes]
    durations = np.diff(key_times)
    is_tracked = durations < _MAX_TRACKED_SECONDS
    never = np.zeros(len(durations), bool)

    def average_locally(values: np.ndarray, is_counted: np.ndarray = is_tracked) -> np.ndarray:
        weights = np.where(is_counted, durations, 0)[:, None]
        sums = np.column_stack([values, np.ones(len(values))]) * weights
        sums = smooth_gaussian(sums, key_times[:-1] + durations / 2, _VOTE_SIGMA_SECONDS)
        return is_tracked[:, None] * sums[:, :-1] / np.maximum(sums[:, -1:], 1e-12)

    def vote(is_set: np.ndarray, fraction: float, is_counted: np.ndarray = is_tracked) -> np.ndarray:
        return average_locally(is_set, is_counted)[:, 0] > fraction

    fits = fit_intervals(tracks, keyframes, lens, never)
    is_lost = np.array([fit.is_lost for fit in fits])
    shows_parallax = np.array([fit.has_parallax for fit in fits])

    def find_lasting_translation(is_set: np.ndarray) -> np.ndarray:
        """An operator's sway, and things that move in the background, have no lasting direction."""
        return _apply_hysteresis(compute_lengths(average_locally(_get_directions(fits) * is_set[:, None])))

    has_parallax = find_lasting_translation(shows_parallax)
    is_zooming = _find_zooms(fits, durations, ~vote(shows_parallax, _MAX_ZOOM_PARALLAX_FRACTION))
    if is_zooming.any():
        fits = fit_intervals(tracks, keyframes, lens, is_zooming)
    stabilizer = _chain_intervals(fits, tracks.times, lens, has_parallax, is_zooming)

    evidence = collect_body_evidence(get_sequences(stabilizer), model, key_times, stabilizer.rotations[keyframes])
    planes = _fit_floor_planes(fits, evidence.up)
    has_parallax = find_lasting_translation(shows_parallax | (compute_lengths(planes) > _MIN_FLOOR_FLOW * durations))
    speed_limits = _limit_camera_speeds(fits, evidence, durations, has_parallax)
    has_feet = np.isfinite(evidence.sliding_speeds)
    is_blind = vote(is_lost, _MINORITY_FRACTION)
    is_sliding = vote(_find_sliding(evidence, is_blind), _MAJORITY_FRACTION, has_feet)
    is_ground_moving = vote(_find_moving_ground(evidence, speed_limits), _MAJORITY_FRACTION, has_feet)
    is_anchored = vote(speed_limits < _MAX_ANCHORED_SPEED, _MINORITY_FRACTION) | is_ground_moving
    is_translating = has_parallax | (is_sliding & ~is_anchored) | (is_blind & ~has_feet)
    if (is_zooming & is_translating).any():
        is_zooming = _find_zooms(fits, durations, is_zooming & ~is_translating)
        fits = fit_intervals(tracks, keyframes, lens, is_zooming)
        planes = _fit_floor_planes(fits, evidence.up)
    stabilizer = _chain_intervals(fits, tracks.times, lens, is_translating, is_zooming)

    drifts = np.select([is_lost, is_translating], [_LOST_DRIFT, _TRANSLATING_DRIFT], _PIVOT_DRIFT) * durations
    scene_up = rotate_vectors(stabilizer.rotations[keyframes[:-1]], evidence.up)
    rotations = _compute_tilt_corrections(scene_up, drifts * is_tracked, key_times, tracks.times) @ stabilizer.rotations
    stabilizer = replace(stabilizer, rotations=rotations, is_ground_moving=_expand_to_samples(is_ground_moving, fits))
    indices = np.flatnonzero(np.isfinite(planes[:, 0]) & is_translating)
    return stabilizer, FloorFlow(
        key_times[indices], key_times[indices + 1], _get_directions(fits)[indices], planes[indices]
    )


def _get_directions(fits: list[IntervalFit]) -> np.ndarray:
    return np.array([fit.parallax.direction if fit.parallax else np.zeros(3) for fit in fits])


def estimate_floor_normal(flow: FloorFlow, stabilizer: Stabilizer, times: np.ndarray) -> np.ndarray | None:
    """Return the floor's upward normal along the scene's axes during `times`, or None if it was seldom tracked."""
    is_selected = (flow.stop_times > times[0]) & (flow.start_times < times[-1])
    if is_selected.sum() < _MIN_FLOOR_INTERVAL_COUNT:
        return None
    planes = rotate_vectors(stabilizer.interpolate(flow.start_times[is_selected]).rotations, flow.planes[is_selected])
    return -normalize_vectors(np.median(normalize_vectors(planes), 0))


def _apply_hysteresis(fractions: np.ndarray) -> np.ndarray:
    is_set = fractions > _MIN_CONTINUING_FRACTION
    for start, stop in find_runs(is_set).tolist():
        is_set[start:stop] = fractions[start:stop].max() > _MIN_STARTING_FRACTION
    return is_set


def _find_zooms(fits: list[IntervalFit], durations: np.ndarray, is_allowed: np.ndarray) -> np.ndarray:
    """Return (intervals,) whether an interval is part of a lasting change of magnification in one direction."""
    log_zooms = np.array([fit.log_zooms[-1] for fit in fits])
    is_zooming = np.zeros(len(fits), bool)
    for sign in (1, -1):
        for start, stop in find_runs(is_allowed & (sign * log_zooms > _MIN_ZOOM_RATE * durations)).tolist():
            is_zooming[start:stop] = sign * log_zooms[start:stop].sum() > _MIN_LOG_ZOOM
    return is_zooming


def _expand_to_samples(values: np.ndarray, fits: list[IntervalFit]) -> np.ndarray:
    return np.concatenate([values[:1], values.repeat([len(fit.log_zooms) for fit in fits])])


def _chain_intervals(
    fits: list[IntervalFit], times: np.ndarray, lens: Lens, is_translating: np.ndarray, is_zooming: np.ndarray
) -> Stabilizer:
    from scipy.spatial.transform import Rotation

    rotations = np.tile(np.eye(3), (len(times), 1, 1))
    log_zooms = np.zeros(len(times))
    key = 0
    tracked_time = times[0]
    angular_velocity = np.zeros(3)
    for fit, translates, zooms in zip(fits, is_translating, is_zooming, strict=True):
        samples = slice(key + 1, key + 1 + len(fit.log_zooms))
        relative = fit.translating_rotations if translates else fit.pivot_rotations
        if fit.is_lost:
            elapsed = np.minimum(times[samples], tracked_time + _MAX_BRIDGED_SECONDS) - times[key]
            relative = rotvec_to_matrix(elapsed.clip(0)[:, None] * angular_velocity)
        else:
            tracked_time = times[samples][-1]
            angular_velocity = Rotation.from_matrix(relative[-1]).as_rotvec() / (tracked_time - times[key])
        rotations[samples] = rotations[key] @ relative
        log_zooms[samples] = log_zooms[key] + fit.log_zooms * zooms
        key = samples.stop - 1
    is_ground_moving = np.zeros(len(times), bool)
    return Stabilizer(
        lens, times, rotations, np.exp(log_zooms), _expand_to_samples(is_translating, fits), is_ground_moving
    )


def _find_sliding(evidence: BodyEvidence, is_blind: np.ndarray) -> np.ndarray:
    """Return (intervals,) whether the feet contradict a camera that stays. Feet that take no steps may be gliding."""
    tolerances = _SLIDING_SPEED_PER_METER * compute_lengths(evidence.feet)
    is_stepping = evidence.stepping_speeds > _MIN_STEPPING_SPEED
    return (evidence.sliding_speeds > _MIN_SLIDING_SPEED + tolerances) & (is_stepping | is_blind)


def _find_moving_ground(evidence: BodyEvidence, speed_limits: np.ndarray) -> np.ndarray:
    """Return (intervals,) whether the feet slide under a body that stays, faster than the camera can have moved."""
    min_speeds = np.maximum(_MIN_BELT_SPEED + _BELT_FACTOR * speed_limits, 2 * evidence.body_speeds)
    return evidence.sliding_speeds > min_speeds


def _limit_camera_speeds(
    fits: list[IntervalFit], evidence: BodyEvidence, durations: np.ndarray, has_parallax: np.ndarray
) -> np.ndarray:
    """Return (intervals,) upper bounds in m/s, or infinity. Corners below the horizon are no farther than the floor."""
    limits = np.where(has_parallax, np.inf, _MAX_OPERATOR_SPEED)
    for index, (fit, up, foot) in enumerate(zip(fits, evidence.up, evidence.feet, strict=True)):
        min_depression = np.clip(-_NEAR_DEPRESSION_FRACTION * normalize_vectors(foot) @ up, *_NEAR_DEPRESSION_RANGE)
        if fit.parallax:
            depressions = -fit.parallax.rays @ up
            is_near = depressions > min_depression
            if is_near.sum() >= _MIN_NEAR_CORNER_COUNT:
                ratio = np.median(fit.parallax.inverse_distances[is_near] / depressions[is_near])
                limits[index] = min(limits[index], abs(ratio * foot @ up) / durations[index])
        elif not has_parallax[index] and (-fit.pivot_rays @ up > min_depression).sum() >= _MIN_NEAR_CORNER_COUNT:
            limits[index] = 0
    return limits


def _fit_floor_planes(fits: list[IntervalFit], up: np.ndarray) -> np.ndarray:
    """Return (intervals, 3) planes as from `fit_floor_plane`, or NaN."""
    planes = np.full((len(fits), 3), np.nan)
    for index, fit in enumerate(fits):
        if fit.parallax and (plane := fit_floor_plane(fit.parallax, up[index])) is not None:
            planes[index] = plane
    return planes


def _compute_tilt_corrections(
    scene_up: np.ndarray, drifts: np.ndarray, key_times: np.ndarray, times: np.ndarray
) -> np.ndarray:
    """Return (times, 3, 3) rotations that undo the drift of gravity's direction, as far as the background allows any.

    Args:
        scene_up: (intervals, 3) the lifting model's estimates, or NaN.
        drifts: (intervals,) the variance of the tilt that each interval may add.
    """
    from scipy.linalg import solveh_banded

    has_up = np.isfinite(scene_up[:, 0])
    if has_up.sum() < 2:
        return np.tile(np.eye(3), (len(times), 1, 1))
    measured = fill_gaps(scene_up, key_times[:-1])
    measured = np.concatenate([measured, measured[-1:]])
    initial_weights = np.append(has_up * np.diff(key_times).clip(0, 1), 0) / _UP_SIGMA**2
    stiffness = 1 / np.maximum(drifts, 1e-9)
    weights = initial_weights
    for _ in range(3):
        # Minimize sum(weights * (up - measured)**2) + sum(stiffness * diff(up)**2).
        diagonal = weights + np.pad(stiffness, (1, 0)) + np.pad(stiffness, (0, 1))
        up = solveh_banded([np.pad(-stiffness, (1, 0)), diagonal], weights[:, None] * measured)
        weights = initial_weights / (1 + (compute_angle_between(up, measured) / _OUTLIER_ANGLE) ** 2)
    up = np.column_stack([np.interp(times, key_times, column) for column in up.T])
    return compute_rotation_between(up, up[0])
