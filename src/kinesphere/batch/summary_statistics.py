"""How much of a clip has a person, each hand and a face."""

import numpy as np

from kinesphere.motion.motion import Motion
from kinesphere.motion.resampling import estimate_frame_rate

STATISTIC_KEYS = ("people", "frames", "duration_s", "person_pct", "left_hand_pct", "right_hand_pct", "face_pct")


def compute_statistics(motion: Motion) -> dict[str, float]:
    """Return a value for each of `STATISTIC_KEYS`. A percentage is of the frames in which anyone has that part."""
    is_found = np.zeros((len(motion.frames), 4), bool)
    for person in motion.people:
        joints = person.skeleton.select_joints(person.xyz, ("pelvis", "left_index_4", "right_index_4"))
        is_found[person.span, :3] |= np.isfinite(joints[..., 0])
        if person.face is not None:
            is_found[person.span, 3] |= np.isfinite(person.face[:, 0, 0])
    duration = float(np.ptp(motion.times)) + 1 / estimate_frame_rate(motion.times)
    percentages = (100 * is_found.mean(0)).round(1).tolist()
    return dict(
        zip(STATISTIC_KEYS, [len(motion.people), len(motion.frames), round(duration, 3), *percentages], strict=True)
    )
