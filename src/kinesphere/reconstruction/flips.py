"""Corrects the body model's left-right flips: front for back, and one leg for the other."""

from dataclasses import replace

import numpy as np

from kinesphere.geometry.vectors import compute_lengths
from kinesphere.motion.joint_sets import BODY_KEYPOINTS_2D
from kinesphere.motion.skeleton import get_bilateral_names, get_flip_indices
from kinesphere.observations.observations import Tracklet
from kinesphere.reconstruction.leg_collapse import repair_collapsed_legs

_UNFLIPPED = np.arange(len(BODY_KEYPOINTS_2D))
_FLIPPED = np.array(get_flip_indices(BODY_KEYPOINTS_2D))
_IS_LEG = np.array([name.endswith(("knee", "ankle", "heel", "toe")) for name in BODY_KEYPOINTS_2D])
_IS_UPPER_BODY = np.array([name.endswith(("shoulder", "elbow", "wrist", "hip")) for name in BODY_KEYPOINTS_2D])
_LEGS_FLIPPED = np.where(_IS_LEG, _FLIPPED, _UNFLIPPED)
_WRISTS = [BODY_KEYPOINTS_2D.index(name) for name in get_bilateral_names("wrist")]

_BODY_FLIP_COST_PER_SECOND = 0.5
_LEG_FLIP_COST_PER_SECOND = 1.5
_TRANSITION_COST = 0.12
_END_COST = 0.05  # of starting or ending in the flipped state
_RELIABLE_INTERVAL = 0.07  # seconds: across a longer interval, continuity says less
_MAX_CHARGED_INTERVAL = 0.2


def correct_left_right_flips(tracklet: Tracklet, sample_times: np.ndarray) -> Tracklet:
    """Swap left and right wherever that makes the motion far smoother, then repair collapsed legs.

    A person who really turns passes through a side view, where a swap gains nothing, so a turn is kept.
    """
    if tracklet.wearer:
        return tracklet
    is_flipped = _find_flips(tracklet, sample_times, _IS_UPPER_BODY, _FLIPPED, _BODY_FLIP_COST_PER_SECOND)
    tracklet = _swap_hands(_reorder_keypoints(tracklet, is_flipped, _FLIPPED), is_flipped)
    is_flipped = _find_flips(tracklet, sample_times, _IS_LEG, _LEGS_FLIPPED, _LEG_FLIP_COST_PER_SECOND)
    return repair_collapsed_legs(_reorder_keypoints(tracklet, is_flipped, _LEGS_FLIPPED), sample_times)


def _swap_hands(tracklet: Tracklet, is_flipped: np.ndarray) -> Tracklet:
    """Swap the hands that followed a flipped body's arms. Those that optical flow carried kept their side."""
    kept_distances, swapped_distances = (
        np.nansum(compute_lengths(tracklet.hands[:, :, 0] - tracklet.rays[:, wrists]), 1)
        for wrists in (_WRISTS, _WRISTS[::-1])
    )
    is_swapped = is_flipped & (swapped_distances < kept_distances)
    selection = (np.arange(len(is_swapped))[:, None], np.where(is_swapped[:, None], (1, 0), (0, 1)))
    offsets = tracklet.hand_subframe_offsets
    return replace(
        tracklet,
        hands=tracklet.hands[selection],
        hand_confidence=tracklet.hand_confidence[selection],
        hand_subframe_offsets=None if offsets is None else offsets[selection],
    )


def _reorder_keypoints(tracklet: Tracklet, is_flipped: np.ndarray, order: np.ndarray) -> Tracklet:
    selection = (np.arange(len(is_flipped))[:, None], np.where(is_flipped[:, None], order, _UNFLIPPED))
    offsets = tracklet.subframe_offsets
    return replace(
        tracklet,
        rays=tracklet.rays[selection],
        confidence=tracklet.confidence[selection],
        subframe_offsets=None if offsets is None else offsets[selection],
    )


def _find_flips(
    tracklet: Tracklet, times: np.ndarray, is_evidence: np.ndarray, order: np.ndarray, cost_per_second: float
) -> np.ndarray:
    """Return (samples,) the cheapest sequence of flips, by Viterbi's algorithm. Motion costs, and so does a flip."""
    rays = tracklet.rays
    sizes = compute_lengths(rays - rays.mean(1, keepdims=True)).mean(1)
    side_offsets = (rays - rays[:, order])[:, is_evidence] / sizes[:, None, None]
    is_known = (tracklet.confidence > 0)[:, is_evidence]
    weights = is_known[1:] * is_known[:-1] / is_evidence.sum()
    stay_costs, switch_costs = (
        (compute_lengths(side_offsets[1:] - sign * side_offsets[:-1]) * weights).sum(1) for sign in (1, -1)
    )
    intervals = np.diff(times)
    transition_costs = (switch_costs - stay_costs) * np.minimum(_RELIABLE_INTERVAL / intervals, 1) ** 2
    transition_costs += _TRANSITION_COST
    flip_costs = cost_per_second * np.minimum(intervals, _MAX_CHARGED_INTERVAL)

    unflipped_cost = 0.0
    flipped_cost = _END_COST
    predecessors = []
    for transition_cost, flip_cost in zip(transition_costs.tolist(), flip_costs.tolist(), strict=True):
        from_flipped = flipped_cost + transition_cost
        from_unflipped = unflipped_cost + transition_cost
        predecessors.append((from_flipped < unflipped_cost, flipped_cost <= from_unflipped))
        unflipped_cost = min(unflipped_cost, from_flipped)
        flipped_cost = min(flipped_cost, from_unflipped) + flip_cost
    path = [flipped_cost + _END_COST < unflipped_cost]
    for options in reversed(predecessors):
        path.append(options[path[-1]])
    return np.array(path[::-1])
