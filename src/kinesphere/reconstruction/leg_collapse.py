"""Repairs a leg that the body model draws on top of the other one, as it does with a dim or blurred swinging leg."""

from dataclasses import replace

import numpy as np

from kinesphere.geometry.filters import find_runs
from kinesphere.geometry.vectors import compute_lengths, normalize_vectors
from kinesphere.motion.joint_sets import BODY_KEYPOINTS_2D
from kinesphere.motion.skeleton import SIDES
from kinesphere.observations.observations import Tracklet

_LEGS = np.array(
    [[BODY_KEYPOINTS_2D.index(f"{side}_{name}") for name in ("hip", "knee", "ankle", "heel", "toe")] for side in SIDES]
)
_HIP, _KNEE, _ANKLE = range(3)
_PARENTS = [_HIP, _KNEE, _ANKLE, _ANKLE]  # of the knee, ankle, heel and toe

# Distances are relative to the leg's length.
_COLLAPSED_SEPARATION = 0.21  # of both the knees and the ankles
_HIDDEN_SEPARATION = 0.12  # below this one leg hides the other
_SUSPECT_SEPARATION = 0.3  # a collapse extends over the adjacent samples below this
_MIN_STRIDE_SEPARATION = 0.45  # reached next to a collapse; otherwise the legs may really be together
_MIN_SHANK_ERROR = 0.15  # between the measured and the interpolated vector from the knee to the ankle
_MAX_COLLAPSE_SECONDS = 0.7
_MAX_INTERPOLATED_SECONDS = 0.35
_CONTEXT_SECONDS = 0.18
_CONTEXT_SAMPLE_COUNT = 3
_POLYNOMIAL_DEGREE = 3
_COLLAPSED_CONFIDENCE = 0.45


def repair_collapsed_legs(tracklet: Tracklet, sample_times: np.ndarray) -> Tracklet:
    """Interpolate a leg through each brief collapse, with a confidence too low to count as visible.

    Legs that really pass each other stay on their trajectories, and keep their rays.
    """
    legs = tracklet.rays[:, _LEGS]
    bones = legs[:, :, _KNEE:] - legs[:, :, _PARENTS]
    leg_lengths = np.maximum(compute_lengths(bones[:, :, :_ANKLE]).sum(-1).max(-1), 1e-6)
    separations = compute_lengths(legs[:, 0] - legs[:, 1])[:, [_KNEE, _ANKLE]].max(-1) / leg_lengths
    is_inside = (tracklet.confidence[:, _LEGS[:, : _ANKLE + 1]] > 0).all((1, 2))
    is_suspect = is_inside & (separations < _SUSPECT_SEPARATION)
    reliable = np.flatnonzero(is_inside & ~is_suspect)
    rays = tracklet.rays.copy()
    confidence = tracklet.confidence.copy()
    is_interpolated = np.zeros(len(rays), bool)
    for start, stop in find_runs(is_suspect).tolist():
        run = np.arange(start, stop)
        context = _select_context(reliable, run, sample_times)
        is_in_stride = separations[context].max(initial=0) > _MIN_STRIDE_SEPARATION
        if not is_in_stride or separations[run].min() > _COLLAPSED_SEPARATION:
            continue
        interpolated = bones[run]
        if _can_interpolate(context, run, sample_times):
            interpolated = _interpolate_bones(bones[context], sample_times[context], sample_times[run])
        errors = compute_lengths(interpolated - bones[run])[:, :, _ANKLE - _KNEE].max(0) / leg_lengths[context].mean()
        if errors.max() > _MIN_SHANK_ERROR:
            leg = _LEGS[errors.argmax()]
            for bone, parent in enumerate(_PARENTS):
                rays[run, leg[bone + 1]] = rays[run, leg[parent]] + interpolated[:, errors.argmax(), bone]
            rays[run] = normalize_vectors(rays[run])
            is_interpolated[run] = True
        else:
            leg = _LEGS[confidence[run][:, _LEGS].sum((0, 2)).argmin()]
            run = run[separations[run] < _HIDDEN_SEPARATION]
        selection = np.ix_(run, leg[_KNEE:])
        confidence[selection] = np.minimum(confidence[selection], _COLLAPSED_CONFIDENCE)
    if tracklet.is_interpolated is not None:
        is_interpolated |= tracklet.is_interpolated
    return replace(tracklet, rays=rays, confidence=confidence, is_interpolated=is_interpolated)


def _select_context(reliable: np.ndarray, run: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Return the nearest `reliable` samples on both sides of `run`, or none if it lasts longer than a step."""
    if times[run[-1]] - times[run[0]] > _MAX_COLLAPSE_SECONDS:
        return reliable[:0]
    split = int(np.searchsorted(reliable, run[0]))
    context = reliable[max(split - _CONTEXT_SAMPLE_COUNT, 0) : split + _CONTEXT_SAMPLE_COUNT]
    offsets = np.maximum(times[run[0]] - times[context], times[context] - times[run[-1]])
    return context[offsets < _CONTEXT_SECONDS]


def _can_interpolate(context: np.ndarray, run: np.ndarray, times: np.ndarray) -> bool:
    is_surrounded = len(context) > _POLYNOMIAL_DEGREE and context[0] < run[0] < context[-1]
    return bool(is_surrounded and np.diff(times[context]).max() < _MAX_INTERPOLATED_SECONDS)


def _interpolate_bones(bones: np.ndarray, times: np.ndarray, target_times: np.ndarray) -> np.ndarray:
    """Return (samples, ..., 3) `bones` at `target_times`, with their median lengths and directions on a cubic."""
    design, target_design = (
        np.vander((values - times[0]) / np.ptp(times), _POLYNOMIAL_DEGREE + 1) for values in (times, target_times)
    )
    directions = np.tensordot(target_design @ np.linalg.pinv(design), normalize_vectors(bones), 1)
    return normalize_vectors(directions) * np.median(compute_lengths(bones), 0)[..., None]
