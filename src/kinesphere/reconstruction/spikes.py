"""Rejects keypoints that jump away for one sample, farther than anyone can move and return in that time."""

from dataclasses import replace

import numpy as np

from kinesphere.geometry.vectors import compute_lengths
from kinesphere.observations.observations import Tracklet
from kinesphere.perception.keypoint_groups import HEAD_AND_TRUNK

_MAX_SPAN_SECONDS = 0.09  # from the sample before to the sample after
_TRUNK_RADIUS = 0.3  # meters: the mean distance of the head's and trunk's keypoints from their center
_MIN_SPIKE_DISTANCE = 0.15  # meters, which is over 20 g at 30 samples a second
_MIN_SPIKE_RATIO = 1.5  # to the distance between its neighbors
_SPIKE_CONFIDENCE_FACTOR = 0.05


def reject_spikes(tracklet: Tracklet, sample_times: np.ndarray) -> Tracklet:
    """Give a body's spikes a confidence so low that they are ignored, and drop a hand at one."""
    if tracklet.wearer or len(sample_times) < 3:
        return tracklet
    trunk = tracklet.rays[1:-1, HEAD_AND_TRUNK]
    radii = compute_lengths(trunk - trunk.mean(1, keepdims=True)).mean(1)
    is_brief = sample_times[2:] - sample_times[:-2] < _MAX_SPAN_SECONDS
    min_angles = np.where(is_brief, radii * (_MIN_SPIKE_DISTANCE / _TRUNK_RADIUS), np.inf)[:, None]

    def find_spikes(rays: np.ndarray) -> np.ndarray:
        angles = compute_lengths(rays[1:-1] - (rays[:-2] + rays[2:]) / 2)
        is_spike = angles > np.maximum(min_angles, _MIN_SPIKE_RATIO * compute_lengths(rays[2:] - rays[:-2]))
        return np.pad(is_spike, ((1, 1), (0, 0)))

    confidence = tracklet.confidence.copy()
    confidence[find_spikes(tracklet.rays)] *= _SPIKE_CONFIDENCE_FACTOR
    hand_confidence = tracklet.hand_confidence * ~find_spikes(tracklet.hands[:, :, 0])
    return replace(tracklet, confidence=confidence, hand_confidence=hand_confidence)
