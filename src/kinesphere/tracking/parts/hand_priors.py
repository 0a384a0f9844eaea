"""Where the arms place the hands."""

from dataclasses import dataclass

import numpy as np

from kinesphere.geometry.vectors import normalize_vectors
from kinesphere.motion.joint_sets import BODY_KEYPOINTS_2D, EGOCENTRIC_JOINTS
from kinesphere.motion.skeleton import SIDES
from kinesphere.observations.estimates import KeypointEstimate

_HAND_LENGTH = 0.19  # meters, like all lengths below
_SEGMENT_LENGTHS = {
    ("left_shoulder", "right_shoulder"): 0.35,
    ("left_ear", "right_ear"): 0.16,
    **{(f"{side}_shoulder", f"{side}_elbow"): 0.28 for side in SIDES},
    **{(f"{side}_shoulder", f"{side}_hip"): 0.52 for side in SIDES},
}
_HAND_OFFSET = 0.15  # hands are mostly nearer to the camera than the body
_MIN_DISTANCE_FRACTION = 0.7
_MIN_INVERSE_DISTANCE = 1e-3


@dataclass(frozen=True, eq=False)
class HandRoiPrior:
    """One hand's position according to the body's keypoints.

    Attributes:
        wrist: A unit ray.
        knuckles: A unit ray.
        length: The angle in radians that an adult's hand would span there, seen from its flat side.
    """

    wrist: np.ndarray
    knuckles: np.ndarray
    length: float
    is_wearer: bool = False


def compute_hand_priors(body: KeypointEstimate, is_wearer: bool) -> list[HandRoiPrior]:
    """Return the priors of the left and the right hand."""
    names = EGOCENTRIC_JOINTS if is_wearer else BODY_KEYPOINTS_2D
    rays = dict(zip(names, body.rays.astype(float), strict=True))
    if is_wearer:
        distances = [body.distance[names.index(f"{side}_middle_1")] for side in SIDES]
    else:
        distances = [_estimate_hand_distance(rays)] * len(SIDES)
    return [
        HandRoiPrior(
            wrist=rays[f"{side}_wrist"],
            knuckles=normalize_vectors(rays[f"{side}_index_1"] + rays[f"{side}_pinky_1"]),
            length=float(2 * np.arctan(_HAND_LENGTH / 2 / distance)),
            is_wearer=is_wearer,
        )
        for side, distance in zip(SIDES, distances, strict=True)
    ]


def _estimate_hand_distance(rays: dict[str, np.ndarray]) -> float:
    """Return meters from the camera, by the apparent size of the least foreshortened body segment."""
    inverse_distance = max(
        float(np.linalg.norm(rays[start] - rays[end])) / length for (start, end), length in _SEGMENT_LENGTHS.items()
    )
    body_distance = 1 / max(inverse_distance, _MIN_INVERSE_DISTANCE)
    return max(body_distance - _HAND_OFFSET, _MIN_DISTANCE_FRACTION * body_distance)
