from dataclasses import replace

import numpy as np
import pytest
from tracklets import make_poses, make_rotvecs, make_tracklet

from kinesphere.motion.joint_sets import BODY_KEYPOINTS_2D
from kinesphere.motion.skeleton import get_flip_indices
from kinesphere.reconstruction.flips import correct_left_right_flips

TIMES = np.arange(90) / 30


@pytest.mark.parametrize("parts", [("",), ("knee", "ankle", "heel", "toe")], ids=["front-for-back", "legs"])
def test_flip_is_corrected(parts):
    tracklet = make_tracklet(make_poses(TIMES, left_hip=(0, 0, -0.2), right_hip=(0, 0, 0.2)), noise=0.005)
    is_flipped = [name.endswith(parts) for name in BODY_KEYPOINTS_2D]
    order = np.where(is_flipped, get_flip_indices(BODY_KEYPOINTS_2D), range(len(BODY_KEYPOINTS_2D)))
    rays = tracklet.rays.copy()
    rays[20:28] = rays[20:28, order]
    assert (correct_left_right_flips(replace(tracklet, rays=rays), TIMES).rays == tracklet.rays).all()


def test_real_turn_is_kept():
    heading = make_rotvecs("y", np.pi * np.clip(2 * TIMES - 1, 0, 1))
    tracklet = make_tracklet(make_poses(TIMES, pelvis=heading), noise=0.01)
    assert (correct_left_right_flips(tracklet, TIMES).rays == tracklet.rays).all()
