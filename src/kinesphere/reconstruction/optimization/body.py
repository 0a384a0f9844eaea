"""The stage that fits the body, or a wearer's upper body, to the measured rays."""

from dataclasses import replace

import numpy as np

from kinesphere.geometry.vectors import compute_lengths, normalize_vectors
from kinesphere.motion.skeleton import JOINTS, get_bilateral_names, get_flip_indices, get_joint_indices
from kinesphere.reconstruction.config import FitConfig, PhysicsConfig
from kinesphere.reconstruction.lifting import replace_joints
from kinesphere.reconstruction.measurements import HAND_INDICES
from kinesphere.reconstruction.optimization.fit import (
    MAX_MEASURED_FRAMES,
    FitInput,
    build_common_terms,
    measure_link_lengths,
    solve_in_chunks,
)
from kinesphere.reconstruction.optimization.graph import BODY_GRAPH, WEARER_GRAPH, JointGraph
from kinesphere.reconstruction.optimization.ground_terms import (
    build_floor_term,
    build_free_fall_term,
    build_resting_term,
)
from kinesphere.reconstruction.optimization.limit_terms import build_knee_limit_term
from kinesphere.reconstruction.optimization.solver import Term, solve_trajectory
from kinesphere.reconstruction.optimization.terms import build_prior_term, build_smoothness_term
from kinesphere.reconstruction.optimization.touch_terms import build_touch_term
from kinesphere.reconstruction.sequence import PoseSequence, ReconstructionContext

_COARSE_KEYPOINTS = get_joint_indices(*get_bilateral_names("hip", "index_1", "pinky_1"))
_COARSE_SIGMA_FACTOR = 2.0  # the body model locates hips under clothes, and knuckles, only roughly


def fit_body(sequence: PoseSequence, context: ReconstructionContext) -> PoseSequence:
    """Fit one skeleton with this person's proportions to the rays in all frames. Fingers move with their wrist."""
    graph = WEARER_GRAPH if context.tracklet.wearer else BODY_GRAPH
    link_lengths = _measure_symmetric_lengths(graph, sequence)
    fitted = solve_in_chunks(
        lambda frames: _solve_chunk(sequence.select(frames), graph, link_lengths, context), len(sequence.times), context
    )
    replacements = np.full_like(sequence.xyz, np.nan)
    replacements[:, get_joint_indices(*graph.joints)] = fitted
    if graph is BODY_GRAPH:
        replacements[:, JOINTS.index("pelvis")] = graph.root_position.apply(fitted.swapaxes(0, 1))[0]
    for indices in HAND_INDICES:  # a measured hand keeps its shape for `fit_hands`
        replacements[np.ix_(np.isfinite(sequence.xyz[:, indices[1], 0]), indices[1:])] = np.nan
    return replace(sequence, xyz=replace_joints(sequence.xyz, replacements))


def _measure_symmetric_lengths(graph: JointGraph, sequence: PoseSequence) -> np.ndarray:
    """Return link lengths from both sides together, since one camera seldom sees both equally well."""
    frames = slice(None, None, -(-len(sequence.times) // MAX_MEASURED_FRAMES))
    indices = np.array(get_joint_indices(*graph.joints))
    xyz, rays, confidence = (
        np.concatenate([values[frames, indices], values[frames, indices[get_flip_indices(graph.joints)]]])
        for values in (sequence.xyz, sequence.rays, sequence.confidence)
    )
    is_sample = confidence.any(1) | ~confidence.any()
    return measure_link_lengths(graph, xyz[is_sample], rays[is_sample], confidence[is_sample])


def _solve_chunk(
    sequence: PoseSequence, graph: JointGraph, link_lengths: np.ndarray, context: ReconstructionContext
) -> np.ndarray:
    config = context.config.body if graph is BODY_GRAPH else context.config.wearer
    physics = context.config.physics
    indices = get_joint_indices(*graph.joints)
    sigmas = np.full(sequence.confidence.shape, config.ray_sigma)
    sigmas[:, _COARSE_KEYPOINTS] *= _COARSE_SIGMA_FACTOR
    for has_hand, hand_indices in zip(sequence.has_hand.T, HAND_INDICES, strict=True):
        sigmas[np.ix_(has_hand, hand_indices)] = context.config.hand.ray_sigma
    data = FitInput.from_frames(
        sequence.xyz[:, indices], sequence.rays[:, indices], sequence.confidence[:, indices], sigmas[:, indices]
    )
    terms = build_common_terms(graph, data, link_lengths, config)
    terms += _build_root_terms(graph, data.prior_xyz, config, physics)
    if graph is BODY_GRAPH:
        terms.append(build_knee_limit_term(data.prior_xyz, physics.limit_sigma))
    if len(sequence.times) > 2:
        terms.append(build_touch_term(sequence, graph, physics.touch_sigma))
        terms += _build_ground_terms(sequence, data.prior_xyz, context)
    return solve_trajectory(data.prior_xyz, terms, config.iteration_count)


def _build_root_terms(
    graph: JointGraph, prior_xyz: np.ndarray, config: FitConfig, physics: PhysicsConfig
) -> list[Term]:
    """Return a weak prior on the root's position, and smoothness of its path, above all in depth."""
    root = graph.root_position.apply(prior_xyz)
    directions = normalize_vectors(root)
    sigmas = physics.root_distance_fraction * compute_lengths(root)
    return [
        build_prior_term(graph.root_position, root, directions, sigmas, sigmas),
        build_smoothness_term(graph.root_acceleration, prior_xyz, directions, config),
        build_prior_term(
            graph.root_acceleration, np.zeros(3), directions[:, 1:-1], physics.root_acceleration_sigma, np.inf
        ),
    ]


def _build_ground_terms(sequence: PoseSequence, prior_xyz: np.ndarray, context: ReconstructionContext) -> list[Term]:
    if context.gravity is None or not context.is_camera_fixed:
        return []
    up = context.gravity.up
    physics = context.config.physics
    return [
        build_resting_term(sequence, physics),
        build_floor_term(sequence, up, physics),
        build_free_fall_term(sequence, prior_xyz, up, physics),
    ]
