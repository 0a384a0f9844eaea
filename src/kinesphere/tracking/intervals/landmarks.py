"""The points of a body, a hand or a face in one sample, and their linear interpolation."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from kinesphere.geometry.vectors import compute_lengths, normalize_vectors
from kinesphere.tracking.frame_sampler import SampledFrame


@dataclass(frozen=True, eq=False, kw_only=True)
class Landmarks:
    """What a model measured in one sample, or what was derived from the samples around it.

    Attributes:
        points: (points, 3) in the camera frame. Their lengths are 1 unless the model gives depth.
        confidence: (points,) from 0 to 1, and exactly 0 outside the image.
        size: The angle in radians to which tolerances are relative.
        is_interpolated: Whether no pixel of this sample was measured.
        drift: (points, 3), the part of the rays' change since the previous sample that optical flow did not see.
            It is mostly the model's noise. None where flow was not used.
        subframe_offsets: (points, subframes, 2), as in `Tracklet`, for `SampledFrame.subframes`.
    """

    points: np.ndarray
    confidence: np.ndarray
    presence: float
    size: float
    is_interpolated: bool = False
    drift: np.ndarray | None = None
    subframe_offsets: np.ndarray | None = None

    @cached_property
    def rays(self) -> np.ndarray:
        return normalize_vectors(self.points)


def compute_time_fractions(times: Sequence[float]) -> np.ndarray:
    """Return increasing `times` scaled to run from 0 to 1."""
    return np.subtract(times, times[0]) / (times[-1] - times[0])


def blend_landmarks[L: Landmarks](first: L, last: L, fraction: float, rays: np.ndarray) -> L:
    """Return landmarks on the (points, 3) `rays`, with the other values interpolated at `fraction`."""
    nearest = first if fraction < 0.5 else last
    distances = (1 - fraction) * compute_lengths(first.points) + fraction * compute_lengths(last.points)
    confidence = (1 - fraction) * first.confidence + fraction * last.confidence
    return replace(
        nearest,
        points=rays * distances[:, None],
        confidence=confidence * (nearest.confidence > 0),
        presence=(1 - fraction) * first.presence + fraction * last.presence,
        drift=None,
        subframe_offsets=None,
    )


def interpolate_linearly[L: Landmarks](frames: Sequence[SampledFrame], first: L, last: L) -> list[L]:
    """Return the landmarks in `frames[1:]`, given those in the first and the last frame."""
    states = []
    for fraction in compute_time_fractions([frame.time for frame in frames])[1:-1].tolist():
        rays = normalize_vectors((1 - fraction) * first.rays + fraction * last.rays)
        states.append(replace(blend_landmarks(first, last, fraction, rays), is_interpolated=True))
    return [*states, last]
