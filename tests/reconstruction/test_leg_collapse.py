from dataclasses import replace

import numpy as np
from tracklets import make_poses, make_tracklet

from kinesphere.geometry.vectors import normalize_vectors
from kinesphere.observations.estimates import MIN_VISIBLE_CONFIDENCE
from kinesphere.perception.keypoint_groups import get_keypoint_indices
from kinesphere.reconstruction.leg_collapse import repair_collapsed_legs

TIMES = np.arange(60) / 30
STRIDE_SECONDS = 0.8
SEGMENT_LENGTH = 0.1
NEAR_LEG, FAR_LEG = (
    get_keypoint_indices(*(f"{side}_{name}" for name in ("hip", "knee", "ankle", "heel", "toe")))
    for side in ("left", "right")
)
MID_SWING = slice(23, 26)  # of the far leg


def make_runner(swing_degrees=30, knee_degrees=90):
    """Return a side view of a runner, whose knee is most flexed where the thighs pass each other."""
    tracklet = make_tracklet(make_poses(TIMES))
    rays = tracklet.rays.copy()
    for leg, offset in ((FAR_LEG, 0), (NEAR_LEG, np.pi)):
        phase = 2 * np.pi * TIMES / STRIDE_SECONDS + offset
        thigh = np.radians(swing_degrees) * np.sin(phase)
        shank = thigh - np.radians(knee_degrees) * (1 + np.cos(phase)) / 2
        bones = SEGMENT_LENGTH * np.array([[np.sin(angle), np.cos(angle), 0 * angle] for angle in (thigh, shank)])
        knee, ankle = bones.cumsum(0).swapaxes(1, 2)
        points = np.stack([0 * knee, knee, ankle, 1.05 * ankle, 1.1 * ankle], 1)
        rays[:, leg] = normalize_vectors(points + np.array([0, 0, 1]))
    return replace(tracklet, rays=rays, confidence=np.ones_like(tracklet.confidence))


def collapse_far_leg(tracklet):
    rays = tracklet.rays.copy()
    rays[MID_SWING, FAR_LEG] = rays[MID_SWING, NEAR_LEG]
    return replace(tracklet, rays=rays)


def test_collapsed_leg_is_interpolated():
    expected = make_runner()
    collapsed = collapse_far_leg(expected)
    assert abs(collapsed.rays - expected.rays).max() > 0.9 * SEGMENT_LENGTH
    assert abs(repair_collapsed_legs(collapsed, TIMES).rays - expected.rays).max() < 0.15 * SEGMENT_LENGTH


def test_collapsed_leg_is_not_visible():
    confidence = repair_collapsed_legs(collapse_far_leg(make_runner()), TIMES).confidence
    assert confidence[MID_SWING, FAR_LEG[1:]].max() < MIN_VISIBLE_CONFIDENCE
    assert confidence[:, NEAR_LEG].min() == 1


def test_stiff_legs_that_pass_each_other_keep_their_rays():
    tracklet = make_runner(knee_degrees=0)
    np.testing.assert_array_equal(repair_collapsed_legs(tracklet, TIMES).rays, tracklet.rays)


def test_legs_that_stay_together_keep_their_confidence():
    assert repair_collapsed_legs(make_runner(0, 0), TIMES).confidence.min() == 1
