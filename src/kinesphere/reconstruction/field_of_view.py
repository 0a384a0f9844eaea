"""Estimates the field of view of an ordinary lens from how rigid a person's skeleton comes out.

A wrong focal length gives the wrong perspective, so bones seem to change length as they move in depth. That
evidence needs one shot from a fixed camera of a near person who moves. Otherwise the assumed value stands.
"""

from dataclasses import replace

import numpy as np

from kinesphere.geometry.vectors import compute_lengths, normalize_vectors
from kinesphere.models.features import WINDOW_FRAMES
from kinesphere.motion.skeleton import get_joint_indices
from kinesphere.observations.faces import FaceMesh, get_measured_indices
from kinesphere.observations.observations import Observations
from kinesphere.reconstruction.config import ReconstructionConfig
from kinesphere.reconstruction.lifting import lift_body
from kinesphere.reconstruction.lifting_models import LiftingModels
from kinesphere.reconstruction.measurements import move_onto_rays
from kinesphere.reconstruction.optimization.graph import BODY_GRAPH
from kinesphere.reconstruction.people import compute_prominence, prepare_tracklet

_TRIAL_FACTORS = np.array([1.0, 0.5, 1.6])
_CANDIDATE_FACTORS = np.geomspace(0.5, 1.6, 59)
_PRIOR_WEIGHT = 0.1  # on the squared logarithm of the factor, against the logarithm of the bones' variation
_MIN_LOG_FACTOR = 0.15  # a smaller change is within the estimate's error
_MAX_DISTANCE = 2.0  # meters at the assumed field of view; farther away, perspective is too weak to measure
_MIN_SAMPLE_COUNT = WINDOW_FRAMES // 2
_MAX_SAMPLE_COUNT = 2 * WINDOW_FRAMES
_INDICES = get_joint_indices(*BODY_GRAPH.joints)


def estimate_view_factor(observations: Observations, models: LiftingModels) -> float:
    """Return the factor on the tangent of half the assumed field of view. It is 1 without clear evidence."""
    if observations.cuts or observations.shots[0].camera_moves:
        return 1.0
    tracklet = max(observations.tracks, key=compute_prominence, default=None)
    if tracklet is None or tracklet.wearer or len(tracklet.frame_indices) < _MIN_SAMPLE_COUNT:
        return 1.0
    start = max((len(tracklet.frame_indices) - _MAX_SAMPLE_COUNT) // 2, 0)
    tracklet = tracklet.select(slice(start, start + _MAX_SAMPLE_COUNT))
    sequence, context = prepare_tracklet(tracklet, observations, models, None, ReconstructionConfig())
    costs = []
    for factor in _TRIAL_FACTORS.tolist():
        lifted = lift_body(replace(sequence, rays=_rescale_rays(sequence.rays, factor)), context)
        if factor == 1 and np.median(compute_lengths(lifted.xyz[:, 0])) > _MAX_DISTANCE:
            return 1.0
        xyz = move_onto_rays(lifted.xyz[:, _INDICES], lifted.rays[:, _INDICES], lifted.confidence[:, _INDICES])
        lengths = compute_lengths(BODY_GRAPH.links.apply(xyz.swapaxes(0, 1)))
        costs.append(np.log(abs(lengths - np.median(lengths, 1, keepdims=True)).mean()))
    parabola = np.polynomial.Polynomial.fit(_TRIAL_FACTORS, costs, 2)
    best_factor = _CANDIDATE_FACTORS[
        np.argmin(parabola(_CANDIDATE_FACTORS) + _PRIOR_WEIGHT * np.log(_CANDIDATE_FACTORS) ** 2)
    ]
    return float(best_factor) if abs(np.log(best_factor)) >= _MIN_LOG_FACTOR else 1.0


def rescale_observations(observations: Observations, factor: float) -> Observations:
    """Return the observations of a pinhole lens whose focal length is divided by `factor`."""
    tracklets = [
        replace(
            tracklet,
            rays=_rescale_rays(tracklet.rays, factor),
            hands=_rescale_part(tracklet.hands, factor),
            faces=None if tracklet.faces is None else _rescale_faces(tracklet.faces, factor),
        )
        for tracklet in observations.tracks
    ]
    shots = tuple(replace(shot, lines=_rescale_rays(shot.lines, factor)) for shot in observations.shots)
    return replace(observations, tracks=tracklets, shots=shots)


def _rescale_faces(faces: np.ndarray, factor: float) -> np.ndarray:
    rescaled = faces.copy()
    for index in get_measured_indices(faces).tolist():
        rescaled[index] = FaceMesh.from_points(_rescale_part(faces[index].center + faces[index].offsets, factor))
    return rescaled


def _rescale_part(points: np.ndarray, factor: float) -> np.ndarray:
    """Rescale a hand's or a face's points, whose relative depths are proportional to its angular size."""
    return _rescale_rays(points, factor) * compute_lengths(points)[..., None] ** factor


def _rescale_rays(rays: np.ndarray, factor: float) -> np.ndarray:
    return normalize_vectors(rays * np.array([factor, factor, 1], rays.dtype))
