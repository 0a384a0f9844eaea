"""What the fits of body, wearer and hands share: link lengths, the common terms and chunking."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from kinesphere.geometry.vectors import compute_lengths, normalize_vectors
from kinesphere.reconstruction.config import FitConfig
from kinesphere.reconstruction.measurements import move_onto_rays
from kinesphere.reconstruction.optimization.graph import JointGraph
from kinesphere.reconstruction.optimization.solver import Term
from kinesphere.reconstruction.optimization.terms import (
    build_length_term,
    build_prior_term,
    build_reprojection_term,
    build_smoothness_term,
)
from kinesphere.reconstruction.sequence import ReconstructionContext
from kinesphere.reconstruction.windows import blend_windows

MAX_MEASURED_FRAMES = 1000
"""How many evenly spread frames determine a person's proportions."""

_REFERENCE_BONE_LENGTH = 0.3
_CHUNK_OVERLAP = 48  # frames


@dataclass(frozen=True, eq=False)
class FitInput:
    """One chunk's prior and measurements for the joints of a graph, joint-major.

    Attributes:
        prior_xyz: (joints, frames, 3) from the lifting model.
        rays: The same shape.
        ray_sigmas: (joints, frames) meters, infinite where there is no measurement.
    """

    prior_xyz: np.ndarray
    rays: np.ndarray
    ray_sigmas: np.ndarray

    @classmethod
    def from_frames(
        cls, xyz: np.ndarray, rays: np.ndarray, confidence: np.ndarray, sigmas: np.ndarray | float
    ) -> FitInput:
        """Take frame-major arrays. `sigmas` hold at confidence 1."""
        with np.errstate(divide="ignore"):
            ray_sigmas = sigmas / confidence.astype(float) ** 2
        return cls(xyz.swapaxes(0, 1).astype(float, order="C"), rays.swapaxes(0, 1).copy(), ray_sigmas.T)


def measure_link_lengths(graph: JointGraph, xyz: np.ndarray, rays: np.ndarray, confidence: np.ndarray) -> np.ndarray:
    """Return the (links,) median lengths of frame-major joints after they are moved onto their rays."""
    on_rays = move_onto_rays(xyz, rays, confidence**2)
    return np.median(compute_lengths(graph.links.apply(on_rays.swapaxes(0, 1))), 1)


def build_common_terms(graph: JointGraph, data: FitInput, link_lengths: np.ndarray, config: FitConfig) -> list[Term]:
    """Return the terms of reprojection, the prior, constant lengths and smoothness."""
    prior_xyz = data.prior_xyz
    view_directions = normalize_vectors(prior_xyz)
    pose_directions = np.delete(
        view_directions, [graph.joints.index(graph.root)] if graph.root in graph.joints else [], 0
    )
    bone_directions = view_directions[[graph.joints.index(end) for _, end in graph.bone_pairs]]
    bone_scales = np.sqrt(link_lengths[: len(graph.bone_pairs), None] / _REFERENCE_BONE_LENGTH)
    return [
        build_reprojection_term(
            graph.positions, data.rays, data.ray_sigmas, compute_lengths(prior_xyz), config.outlier_sigmas
        ),
        build_prior_term(
            graph.bones,
            graph.bones.apply(prior_xyz),
            bone_directions,
            config.bone_depth_sigma * bone_scales,
            config.bone_lateral_sigma * bone_scales,
        ),
        build_prior_term(
            graph.pose, graph.pose.apply(prior_xyz), pose_directions, config.pose_depth_sigma, config.pose_lateral_sigma
        ),
        build_length_term(graph.links, link_lengths, config.length_sigma),
        build_smoothness_term(graph.pose_acceleration, prior_xyz, pose_directions, config),
    ]


def solve_in_chunks(
    solve: Callable[[slice], np.ndarray], frame_count: int, context: ReconstructionContext
) -> np.ndarray:
    """Return the frame-major result of a joint-major `solve`, run on bounded overlapping chunks."""
    chunk_count = max(math.ceil((frame_count - _CHUNK_OVERLAP) / context.config.chunk_frame_count), 1)
    chunk_length = math.ceil((frame_count - _CHUNK_OVERLAP) / chunk_count) + _CHUNK_OVERLAP
    return blend_windows(lambda frames: solve(frames).swapaxes(0, 1), frame_count, chunk_length, _CHUNK_OVERLAP)
