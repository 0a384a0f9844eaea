"""Smooth random functions of time, whose values do not depend on the sampling rate."""

import numpy as np

_SINUSOID_COUNT = 4


def sample_smooth_curves(rng: np.random.Generator, time: np.ndarray, period: float, curve_count: int) -> np.ndarray:
    """Sample (frames, curve_count) curves with unit variance and a typical `period` in seconds."""
    angular_frequencies = 2 * np.pi / period * np.exp(rng.uniform(-1, 0.7, (curve_count, _SINUSOID_COUNT)))
    phases = rng.uniform(0, 2 * np.pi, (curve_count, _SINUSOID_COUNT))
    return np.sin(time[:, None, None] * angular_frequencies + phases).sum(-1) / np.sqrt(_SINUSOID_COUNT / 2)


def interpolate_keyframes(
    keyframe_times: np.ndarray, keyframes: np.ndarray, transition_fractions: np.ndarray, time: np.ndarray
) -> np.ndarray:
    """Return (frames, n) values on a minimum-jerk trajectory through `keyframes` (keyframes, n).

    Each transition lasts `transition_fractions` (keyframes,) of its interval, and the value is then held.
    """
    index = (np.searchsorted(keyframe_times, time, "right") - 1).clip(0, len(keyframe_times) - 2)
    progress = (time - keyframe_times[index]) / (keyframe_times[index + 1] - keyframe_times[index])
    progress = (progress / transition_fractions[index]).clip(0, 1)[:, None]
    difference = keyframes[index + 1] - keyframes[index]
    return keyframes[index] + difference * progress**3 * (10 - 15 * progress + 6 * progress * progress)
