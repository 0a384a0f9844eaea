import numpy as np
import pytest
from tracklets import make_poses

from kinesphere.geometry.vectors import compute_lengths, normalize_vectors
from kinesphere.motion.joint_sets import EGOCENTRIC_JOINTS
from kinesphere.motion.skeleton import get_joint_indices
from kinesphere.observations.observations import Tracklet
from kinesphere.reconstruction.hidden_arms import lower_hidden_arms

TIMES = np.arange(10) / 15
WRISTS = [EGOCENTRIC_JOINTS.index(f"{side}_wrist") for side in ("left", "right")]


@pytest.mark.parametrize(
    ("confidence", "hand_confidence", "is_lowered"),
    [(0.02, 0, True), (0.9, 0, False), (0.02, 0.9, False)],
    ids=["hidden", "seen", "hand-found"],
)
def test_lower_hidden_arms_moves_only_unseen_arms_toward_the_hanging_pose(confidence, hand_confidence, is_lowered):
    joints = get_joint_indices(*EGOCENTRIC_JOINTS)
    root = (0, 0.45, 0.15)
    hanging = make_poses(TIMES, root)[:, joints]
    outstretched = make_poses(TIMES, root, left_shoulder=(0, 0, 0), right_shoulder=(0, 0, 0))[:, joints]
    tracklet = Tracklet(
        frame_indices=np.arange(10),
        rays=normalize_vectors(outstretched),
        confidence=np.full(outstretched.shape[:2], confidence),
        distance=compute_lengths(outstretched),
        hands=np.full((10, 2, 21, 3), np.nan),
        hand_confidence=np.full((10, 2), hand_confidence, float),
        wearer=True,
    )
    lowered = lower_hidden_arms(tracklet, TIMES)
    wrists = (lowered.rays * lowered.distance[..., None])[:, WRISTS]
    hanging_distance, outstretched_distance = (
        compute_lengths(wrists - pose[:, WRISTS]).max() for pose in (hanging, outstretched)
    )
    assert hanging_distance < 0.25 if is_lowered else outstretched_distance < 1e-6
