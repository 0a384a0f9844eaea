"""Carries landmarks from one keyframe to the next by optical flow, and checks that they arrive there."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from kinesphere.concurrency import acquire_cpu_slot
from kinesphere.geometry.vectors import compute_lengths, normalize_vectors
from kinesphere.lenses.coverage import compute_pixels_per_radian
from kinesphere.lenses.lens import Lens
from kinesphere.tracking.frame_sampler import SampledFrame
from kinesphere.tracking.intervals.landmarks import Landmarks, blend_landmarks, compute_time_fractions
from kinesphere.tracking.intervals.optical_flow import measure_appearance_changes, track_path_deviations

_UNTRACKED_ERROR_FRACTION = 0.5  # of its displacement, for a point whose flow is undefined
_MIN_PIXEL_SIZE = 0.5  # source pixels
_MIN_TRUST = 0.5  # for a point to count as measured in a subframe


@dataclass(frozen=True, kw_only=True)
class FlowConfig:
    """Lengths are in units of `Landmarks.size`.

    Attributes:
        pixel_size: The resolution at which points are tracked, in video without subframes.
        tolerance: How far a point with confidence 1 may arrive from the model's next estimate.
        error_weights: (points,) factors on those distances.
        min_appearance_change: A point whose patch changes less along its track has shown no motion that flow missed,
            so its distance is the model's noise, and more runs of the model would not help.
    """

    pixel_size: float
    tolerance: float
    error_weights: np.ndarray | float = 1.0
    min_appearance_change: float = 0.0


@acquire_cpu_slot()
def propagate_landmarks[L: Landmarks](
    frames: Sequence[SampledFrame], first: L, last: L, lens: Lens, config: FlowConfig
) -> list[L] | None:
    """Return the landmarks in `frames[1:]`, or None if the flow misses `last` and there are samples in between."""
    timed_images = [(frames[0].time, frames[0].image)]
    sample_positions = [0]
    for frame in frames[1:]:
        timed_images += [
            *((subframe.time, subframe.picture) for subframe in frame.subframes),
            (frame.time, frame.image),
        ]
        sample_positions.append(len(timed_images) - 1)
    if len(timed_images) == 2:
        return [last]
    times, images = zip(*timed_images, strict=True)
    fractions = compute_time_fractions(times)[:, None, None]
    size = max(first.size, last.size)
    path_rays = normalize_vectors((1 - fractions) * first.rays + fractions * last.rays)
    paths = lens.rays_to_pixels(path_rays)
    is_visible = (first.confidence > 0) & (last.confidence > 0) & np.isfinite(paths).all((0, 2))
    confidence = np.maximum(first.confidence, last.confidence) * is_visible  # so a point that gets hidden counts
    deviations = np.zeros(paths.shape)
    is_tracked = np.zeros(len(confidence), bool)
    wrap = getattr(lens, "wraps", False)
    pixel_size = 1.0
    if is_visible.any():
        center = normalize_vectors(path_rays[0, is_visible].mean(0))
        # At higher rates points move less in a frame, so smaller windows can follow them, and tell fingers apart.
        pixel_angle = config.pixel_size * size / np.sqrt(frames[-1].max_subframe_count + 1)
        pixel_size = max(pixel_angle * compute_pixels_per_radian(lens, center), _MIN_PIXEL_SIZE)
        deviations[:, is_visible], is_tracked[is_visible] = track_path_deviations(
            images, paths[:, is_visible], pixel_size, wrap
        )

    residuals = np.nan_to_num(last.rays - lens.pixels_to_rays(paths[-1] + deviations[-1]))
    untracked_errors = _UNTRACKED_ERROR_FRACTION * compute_lengths(last.rays - first.rays) * ~is_tracked
    errors = np.maximum(compute_lengths(residuals), untracked_errors) / (config.tolerance * size)
    is_missed = errors * confidence**2 * config.error_weights > 1
    if len(frames) > 2 and is_missed.any():
        minimum = config.min_appearance_change
        tracks = (paths + deviations)[:, is_missed]
        if not minimum or measure_appearance_changes(images, tracks, pixel_size, wrap).max() > minimum:
            return None

    trust = is_tracked / (1 + errors**4)
    pixels = paths + trust[:, None] * (deviations - fractions * deviations[-1])
    rays = lens.pixels_to_rays(pixels)
    rays = np.where(np.isfinite(rays), rays, path_rays)
    states = []
    for start, stop in pairwise(sample_positions):
        state = last if stop == len(times) - 1 else blend_landmarks(first, last, fractions[stop].item(), rays[stop])
        drift = trust[:, None] * residuals * (fractions[stop] - fractions[start])
        offsets = None
        if stop > start + 1:
            weights = compute_time_fractions(times[start : stop + 1])[1:-1, None, None]
            chord = lens.rays_to_pixels((1 - weights) * rays[start] + weights * rays[stop])
            offsets = np.where(trust[:, None] > _MIN_TRUST, pixels[start + 1 : stop] - chord, np.nan).swapaxes(0, 1)
        states.append(replace(state, drift=drift, subframe_offsets=offsets))
    return states
