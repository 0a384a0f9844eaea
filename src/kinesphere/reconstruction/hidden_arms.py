"""The prior for a wearer's arm that the camera does not see: it hangs at their side, where the trunk hides it."""

from dataclasses import replace

import numpy as np

from kinesphere.geometry.filters import smooth_gaussian
from kinesphere.geometry.rotations import build_look_at_rotation
from kinesphere.geometry.vectors import compute_lengths, normalize_vectors
from kinesphere.motion.joint_sets import EGOCENTRIC_JOINTS
from kinesphere.motion.skeleton import SIDES
from kinesphere.observations.observations import Tracklet

_PARTS = ("elbow", "wrist", "index_1", "middle_1", "pinky_1")
_ARMS = [[EGOCENTRIC_JOINTS.index(f"{side}_{part}") for part in _PARTS] for side in SIDES]
_SHOULDERS = [EGOCENTRIC_JOINTS.index(f"{side}_shoulder") for side in SIDES]
_PELVIS, _NECK = (EGOCENTRIC_JOINTS.index(name) for name in ("pelvis", "neck"))
# The medians of rendered people's hidden left arms, in meters from the shoulder: outward, down and back.
_HANGING_ARM = np.array(
    [[0.04, 0.25, 0.05], [0.06, 0.47, -0.04], [0.07, 0.55, -0.09], [0.07, 0.55, -0.07], [0.07, 0.55, -0.03]]
)
_MAX_HIDDEN_CONFIDENCE = 0.4
_MAX_WEIGHT = 0.7
_SIGMA_SECONDS = 0.08


def lower_hidden_arms(tracklet: Tracklet, sample_times: np.ndarray) -> Tracklet:
    """Move a wearer's arm toward the hanging pose, the more the lower its confidence, unless its hand was found."""
    if not tracklet.wearer:
        return tracklet
    xyz = tracklet.rays * tracklet.distance[..., None]
    down = xyz[:, _PELVIS] - xyz[:, _NECK]
    chest_axes = build_look_at_rotation(np.cross(xyz[:, _SHOULDERS[0]] - xyz[:, _SHOULDERS[1]], down), down)
    for side_index, (arm, sign) in enumerate(zip(_ARMS, (1, -1), strict=True)):
        confidence = np.maximum(tracklet.confidence[:, arm[1:]].max(1), tracklet.hand_confidence[:, side_index])
        confidence = np.maximum(smooth_gaussian(confidence, sample_times, _SIGMA_SECONDS), confidence)
        weights = _MAX_WEIGHT * np.maximum(1 - confidence / _MAX_HIDDEN_CONFIDENCE, 0)
        hanging = xyz[:, _SHOULDERS[side_index], None] + (_HANGING_ARM * (sign, 1, 1)) @ chest_axes.mT
        xyz[:, arm] += weights[:, None, None] * (hanging - xyz[:, arm])
    return replace(tracklet, rays=normalize_vectors(xyz), distance=compute_lengths(xyz))
