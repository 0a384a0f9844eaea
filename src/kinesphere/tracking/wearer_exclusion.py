"""Tests that keep the wearer's own body from being tracked as another person."""

import numpy as np

from kinesphere.geometry.vectors import compute_angle_between
from kinesphere.motion.joint_sets import EGOCENTRIC_JOINTS
from kinesphere.observations.estimates import KeypointEstimate
from kinesphere.tracking.parts.hand_priors import compute_hand_priors

_TRUNK_JOINTS = [EGOCENTRIC_JOINTS.index(name) for name in ("spine", "neck", "head", "nose")]
_TRUNK_RADIUS = np.radians(38)
_HAND_RADIUS = 0.45  # hand lengths


def is_on_wearer_trunk(wearer: KeypointEstimate, ray: np.ndarray) -> bool:
    """Return whether `ray` ends on the wearer's head or trunk."""
    return bool(compute_angle_between(wearer.rays[_TRUNK_JOINTS], ray).min() < _TRUNK_RADIUS)


def is_on_wearer(wearer: KeypointEstimate, ray: np.ndarray) -> bool:
    """Like `is_on_wearer_trunk`, and including the hands: a detector mistakes one with its sleeve for a person."""
    return is_on_wearer_trunk(wearer, ray) or any(
        compute_angle_between(prior.wrist + prior.knuckles, ray) < _HAND_RADIUS * prior.length
        for prior in compute_hand_priors(wearer, is_wearer=True)
    )
