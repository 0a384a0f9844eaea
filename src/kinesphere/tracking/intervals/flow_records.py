"""How a track stores what optical flow measured, and combines it with the models' estimates."""

import numpy as np

from kinesphere.geometry.filters import smooth_gaussian
from kinesphere.geometry.vectors import normalize_vectors
from kinesphere.tracking.frame_sampler import SampledFrame
from kinesphere.tracking.intervals.landmarks import Landmarks

_EDGE_SIGMAS = 1.5


def pad_subframe_offsets(frame: SampledFrame, point_count: int, landmarks: Landmarks | None) -> np.ndarray:
    """Return `Landmarks.subframe_offsets` as float16, with one shape for all frames of a source."""
    offsets = np.full((point_count, frame.max_subframe_count, 2), np.nan, np.float16)
    if landmarks and landmarks.subframe_offsets is not None:
        offsets[:, -len(frame.subframes) :] = landmarks.subframe_offsets
    return offsets


def smooth_drift(rays: np.ndarray, drift: np.ndarray, times: np.ndarray, sigma_seconds: float) -> np.ndarray:
    """Return a body's (samples, keypoints, 3) `rays` with their `Landmarks.drift` smoothed.

    Flow is exact over short times, and a model over long ones. So this removes the model's jitter, and none of the
    motion that flow confirmed. Fingers are too close together for flow to confirm their motion.
    """
    if not drift.any():
        return rays.copy()
    total_drift = drift.cumsum(0, np.float32)
    corrections = smooth_gaussian(total_drift, times, sigma_seconds) - total_drift
    # Near an end the kernel is one-sided, which would delay a steady drift. The correction fades out there.
    edge_seconds = np.minimum(times - times[0], times[-1] - times)
    gains = np.minimum(edge_seconds / (_EDGE_SIGMAS * sigma_seconds), 1).astype(np.float32)
    return normalize_vectors(rays + gains[:, None, None] * corrections)
