"""The stage that fits each hand's fingers to the measured rays, with the wrist where the body's fit put it."""

from dataclasses import replace
from functools import partial

import numpy as np

from kinesphere.geometry.vectors import compute_lengths, normalize_vectors, remove_component
from kinesphere.reconstruction.fingers import TO_LEFT_HAND
from kinesphere.reconstruction.measurements import HAND_INDICES
from kinesphere.reconstruction.optimization.fit import (
    MAX_MEASURED_FRAMES,
    FitInput,
    build_common_terms,
    measure_link_lengths,
    solve_in_chunks,
)
from kinesphere.reconstruction.optimization.graph import HAND_GRAPH
from kinesphere.reconstruction.optimization.limit_terms import build_finger_limit_term
from kinesphere.reconstruction.optimization.solver import solve_trajectory
from kinesphere.reconstruction.optimization.terms import build_prior_term
from kinesphere.reconstruction.sequence import PoseSequence, ReconstructionContext

_HAND_SCALE_RANGE = (0.7, 1.35)  # relative to the lifting model's adult hand
_WRIST_SIGMA = 0.001  # meters


def fit_hands(sequence: PoseSequence, context: ReconstructionContext) -> PoseSequence:
    """Fit one hand size, and each hand's fingers in the frames where they are estimated."""
    if not sequence.has_hand.any():
        return sequence
    scale, link_lengths = _measure_hand(sequence)
    xyz = sequence.xyz.copy()
    for indices, to_left in zip(HAND_INDICES, TO_LEFT_HAND, strict=True):
        frames = np.flatnonzero(np.isfinite(xyz[:, indices[1], 0]))  # long gaps are left out of the problem
        if not len(frames):
            continue
        hand = np.ix_(frames, indices)
        arrays = (
            _scale_about_wrist(xyz[hand], scale) * to_left,
            sequence.rays[hand] * to_left,
            sequence.confidence[hand],
        )
        solve = partial(_solve_chunk, arrays, link_lengths, context)
        xyz[hand] = solve_in_chunks(solve, len(frames), context) * to_left
    return replace(sequence, xyz=xyz)


def _scale_about_wrist(hand: np.ndarray, scale: float) -> np.ndarray:
    return hand[:, :1] + scale * (hand - hand[:, :1])


def _measure_hand(sequence: PoseSequence) -> tuple[float, np.ndarray]:
    """Return this person's hand size relative to the lifting model's, and their link lengths, from both hands."""
    frames, sides = sequence.has_hand.nonzero()
    stride = -(-len(frames) // MAX_MEASURED_FRAMES)
    selection = (frames[::stride, None], np.array(HAND_INDICES)[sides[::stride]])
    xyz = sequence.xyz[selection]
    rays = sequence.rays[selection]
    center = xyz.mean(1, keepdims=True)
    predicted = remove_component(xyz - center, normalize_vectors(center))
    measured = (rays - rays.mean(1, keepdims=True)) * compute_lengths(center)[..., None]
    ratios = np.sqrt(np.square(measured).sum((1, 2)) / np.square(predicted).sum((1, 2)))
    scale = float(np.clip(np.median(ratios), *_HAND_SCALE_RANGE))
    return scale, measure_link_lengths(HAND_GRAPH, _scale_about_wrist(xyz, scale), rays, np.ones(rays.shape[:2]))


def _solve_chunk(
    arrays: tuple[np.ndarray, ...], link_lengths: np.ndarray, context: ReconstructionContext, frames: slice
) -> np.ndarray:
    config = context.config.hand
    xyz, rays, confidence = (values[frames] for values in arrays)
    data = FitInput.from_frames(xyz, rays, confidence, config.ray_sigma)
    wrist = data.prior_xyz[:1]
    terms = [
        *build_common_terms(HAND_GRAPH, data, link_lengths, config),
        build_prior_term(HAND_GRAPH.root_position, wrist, np.zeros(3), _WRIST_SIGMA, _WRIST_SIGMA),
        build_finger_limit_term(data.prior_xyz, config.length_sigma),
    ]
    return solve_trajectory(data.prior_xyz, terms, config.iteration_count)
