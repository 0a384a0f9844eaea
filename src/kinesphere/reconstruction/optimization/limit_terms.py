"""Joint limits: hinges that bend one way only."""

import numpy as np

from kinesphere.geometry.vectors import compute_cross_product, normalize_vectors, remove_component
from kinesphere.motion.skeleton import FINGERS, SIDES
from kinesphere.reconstruction.optimization.graph import BODY_GRAPH, HAND_GRAPH, JointGraph
from kinesphere.reconstruction.optimization.solver import Stencil, Term
from kinesphere.reconstruction.optimization.terms import build_half_space_term

type Hinge = tuple[str, str, str]

_KNEES = [(f"{side}_hip", f"{side}_knee", f"{side}_ankle") for side in SIDES]
_FINGER_HINGES = [
    (f"left_{finger}_{k}", f"left_{finger}_{k + 1}", f"left_{finger}_{k + 2}") for finger in FINGERS[1:] for k in (1, 2)
]
_MAX_KNEE_OVEREXTENSION = 0.02  # meters behind the line from hip to ankle: about 6°
_MAX_FINGER_OVEREXTENSION = 0.002  # about 10°


def _build_hinge_stencils(graph: JointGraph, hinges: list[Hinge]) -> tuple[Stencil, Stencil]:
    """Return the stencils of each hinge's offset from the midpoint of its neighbors, and of the chord between them."""
    offsets = graph.build_stencil({proximal: -0.5, hinge: 1.0, distal: -0.5} for proximal, hinge, distal in hinges)
    return offsets, graph.build_difference_stencil((proximal, distal) for proximal, _, distal in hinges)


_KNEE_OFFSETS, _LEG_CHORDS = _build_hinge_stencils(BODY_GRAPH, _KNEES)
_FINGER_OFFSETS, _FINGER_CHORDS = _build_hinge_stencils(HAND_GRAPH, _FINGER_HINGES)
_FEET = BODY_GRAPH.build_difference_stencil((f"{side}_heel", f"{side}_toe") for side in SIDES)
_KNUCKLE_LINE = HAND_GRAPH.build_difference_stencil([("left_index_1", "left_pinky_1")])


def build_knee_limit_term(prior_xyz: np.ndarray, sigma: float) -> Term:
    """Keep each knee on the side of its leg to which the foot points."""
    chords = normalize_vectors(_LEG_CHORDS.apply(prior_xyz))
    forward = remove_component(_FEET.apply(prior_xyz) + 2 * _KNEE_OFFSETS.apply(prior_xyz), chords)
    return build_half_space_term(_KNEE_OFFSETS, normalize_vectors(forward), -_MAX_KNEE_OVEREXTENSION, sigma)


def build_finger_limit_term(prior_xyz: np.ndarray, sigma: float) -> Term:
    """Keep the middle and end joints of a left hand's fingers from bending backward."""
    dorsal = compute_cross_product(_FINGER_CHORDS.apply(prior_xyz), _KNUCKLE_LINE.apply(prior_xyz))
    return build_half_space_term(_FINGER_OFFSETS, normalize_vectors(dorsal), -_MAX_FINGER_OVEREXTENSION, sigma)
