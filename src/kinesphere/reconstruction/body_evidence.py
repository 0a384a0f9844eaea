"""What the people of a shot show about its camera, before they are fitted."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from kinesphere.geometry.filters import smooth_gaussian
from kinesphere.geometry.rotations import rotate_vectors
from kinesphere.geometry.vectors import normalize_vectors
from kinesphere.models.inference import InferenceSession
from kinesphere.motion.joint_sets import LIFTED_JOINTS
from kinesphere.motion.skeleton import JOINTS
from kinesphere.reconstruction.contacts import FOOT_JOINT_COUNT, SUPPORT_INDICES, find_visible_supports
from kinesphere.reconstruction.lifting import run_body_model
from kinesphere.reconstruction.measurements import move_onto_rays
from kinesphere.reconstruction.sequence import PoseSequence
from kinesphere.reconstruction.stance import compute_weighted_speeds, estimate_ground_velocities

_FEET = SUPPORT_INDICES[:FOOT_JOINT_COUNT]
_LIFTED_FEET = [LIFTED_JOINTS.index(JOINTS[joint]) for joint in _FEET]
_LIFTED_PELVIS = LIFTED_JOINTS.index("pelvis")
_MIN_SEQUENCE_SECONDS = 0.3
_SMOOTHING_SIGMA_SECONDS = 0.4
_MAX_LAG = 0.6  # of the stepping velocity: feet in a runner's brief stance seem to follow the body by this much


@dataclass(frozen=True, eq=False)
class BodyEvidence:
    """What the most prominent person shows in each interval between keyframes. NaN where nobody does.

    Attributes:
        up: (intervals, 3) in the keyframe's camera frame.
        feet: (intervals, 3) their mean position, in the same frame.
        sliding_speeds: (intervals,) m/s of the feet in stance, relative to the camera.
        body_speeds: The same of the pelvis.
        stepping_speeds: The same of the pelvis, relative to the feet in stance.
    """

    up: np.ndarray
    feet: np.ndarray
    sliding_speeds: np.ndarray
    body_speeds: np.ndarray
    stepping_speeds: np.ndarray


def collect_body_evidence(
    sequences: Iterable[PoseSequence], model: InferenceSession, key_times: np.ndarray, key_rotations: np.ndarray
) -> BodyEvidence:
    """Lift those stabilized `sequences`, in order, that cover an interval which the earlier ones do not."""
    middle_times = (key_times[:-1] + key_times[1:]) / 2
    scene_up, scene_feet = np.full((2, len(middle_times), 3), np.nan)
    speeds = np.full((3, len(middle_times)), np.nan)
    for sequence in sequences:
        times = sequence.times
        if len(times) < 3 or times[-1] - times[0] < _MIN_SEQUENCE_SECONDS:
            continue
        is_visible = find_visible_supports(sequence)[:, :FOOT_JOINT_COUNT]
        frames = np.searchsorted(times, middle_times).clip(0, len(times) - 1)
        is_present = abs(times[frames] - middle_times) < _MIN_SEQUENCE_SECONDS
        needs_up = is_present & np.isnan(scene_up[:, 0])
        needs_feet = is_present & np.isnan(scene_feet[:, 0]) & is_visible[frames].any(1)
        if not (needs_up | needs_feet).any():
            continue
        outputs = run_body_model(model, sequence, np.zeros(3))
        up = normalize_vectors(smooth_gaussian(outputs[:, -1], times, _SMOOTHING_SIGMA_SECONDS))
        feet = move_onto_rays(outputs[:, _LIFTED_FEET], sequence.rays[:, _FEET], sequence.confidence[:, _FEET] / 2)
        ground = estimate_ground_velocities(feet, is_visible, up, times)
        pelvis = smooth_gaussian(
            np.gradient(outputs[:, _LIFTED_PELVIS], times, axis=0), times, _SMOOTHING_SIGMA_SECONDS
        )
        scene_up[needs_up] = up[frames[needs_up]]
        scene_feet[needs_feet] = feet.mean(1)[frames[needs_feet]]
        stepping = pelvis - ground
        lag = np.vecdot(ground, stepping) / np.maximum(np.vecdot(stepping, stepping), 1e-9)
        velocities = np.stack([ground - lag.clip(0, _MAX_LAG)[:, None] * stepping, pelvis, stepping])[
            :, frames[needs_feet]
        ]
        speeds[:, needs_feet] = compute_weighted_speeds(velocities, scene_feet[needs_feet])
    up, feet = rotate_vectors(key_rotations[:-1].mT, np.stack([scene_up, scene_feet]))
    return BodyEvidence(up, feet, *speeds)
