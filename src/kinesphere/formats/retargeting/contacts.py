"""Decides in which frames a person's heels and toes are planted."""

import numpy as np

from kinesphere.geometry.filters import find_runs, smooth_gaussian
from kinesphere.geometry.vectors import compute_lengths
from kinesphere.motion.motion import Person
from kinesphere.motion.skeleton import SIDES

FOOT_JOINTS = tuple(f"{side}_{part}" for side in SIDES for part in ("heel", "toe"))
_SMOOTHING_SECONDS = 0.04
_MAX_RESTING_SPEED = 0.35  # meters per second
_MAX_RESTING_HEIGHT = 0.05  # meters above the lowest foot joint
_MAX_SLIDE_METERS = 0.1


def find_foot_contacts(person: Person, feet: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Return (frames, FOOT_JOINTS) bool, given the (frames, FOOT_JOINTS, 3) world positions `feet`.

    These are `person.contacts`. If the result has none, they are the frames in which a joint is low and still.
    """
    if person.contacts.any():
        contacts = person.skeleton.select_joints(person.contacts, FOOT_JOINTS, False)
    else:
        contacts = _detect_resting_joints(person, feet, times)
    contacts &= person.present[:, None]
    for joint, is_planted in enumerate(contacts.T):
        # A foot that travels, as on a treadmill, cannot be held in one position.
        for start, stop in find_runs(is_planted).tolist():
            positions = feet[start:stop, joint]
            is_near = compute_lengths(positions - np.median(positions, 0)) < _MAX_SLIDE_METERS
            is_planted[start:stop] = is_near & (is_near.mean() > 0.5)
    return contacts


def _detect_resting_joints(person: Person, feet: np.ndarray, times: np.ndarray) -> np.ndarray:
    if len(times) < 2:
        return np.zeros(feet.shape[:2], bool)
    speeds = compute_lengths(np.gradient(smooth_gaussian(feet, times, _SMOOTHING_SECONDS), times, axis=0))
    heights = feet[..., 1] - feet[..., 1].min(1, keepdims=True)
    has_visible_foot = person.skeleton.select_joints(person.seen, FOOT_JOINTS, False).any(1, keepdims=True)
    is_resting = (speeds < _MAX_RESTING_SPEED) & (heights < _MAX_RESTING_HEIGHT) & has_visible_foot
    return smooth_gaussian(is_resting.astype(np.float32), times, _SMOOTHING_SECONDS) > 0.5
