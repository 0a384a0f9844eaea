from dataclasses import replace

import numpy as np
import pytest
from clips import WALK_LENS
from tracklets import load_lifting_models, make_poses, make_rotvecs, make_tracklet

from kinesphere.geometry.vectors import normalize_vectors
from kinesphere.motion.skeleton import JOINTS
from kinesphere.observations.observations import Observations
from kinesphere.reconstruction.people import reconstruct_people

FRAME_RATE = 240
STEP = 7  # frames from one sample to the next
TIMES = np.arange(50 * STEP + 1) / FRAME_RATE
TAP_HZ = 12


def compute_subframe_offsets(points):
    """Return (samples, ..., subframes, 2) as optical flow would measure them, from (frames, ..., 3) points."""
    samples = points[::STEP]
    fractions = (np.arange(1, STEP) / STEP).reshape(-1, *[1] * points.ndim)
    chords = WALK_LENS.rays_to_pixels((1 - fractions) * samples[:-1] + fractions * samples[1:])
    offsets = np.array([WALK_LENS.rays_to_pixels(points[index::STEP]) for index in range(1, STEP)]) - chords
    offsets = np.moveaxis(offsets, 0, -2)
    return np.concatenate([np.full_like(offsets[:1], np.nan), offsets])


def reconstruct_high_rate(xyz, has_flow=True):
    dense = make_tracklet(xyz, has_hands=True)
    tracklet = dense.select(slice(None, None, STEP))
    if has_flow:
        tracklet = replace(
            tracklet,
            subframe_offsets=compute_subframe_offsets(dense.rays),
            hand_subframe_offsets=compute_subframe_offsets(normalize_vectors(dense.hands)),
        )
    frames = np.arange(len(TIMES))
    observations = Observations(frames, TIMES, frames // STEP * STEP, (), [tracklet])
    return reconstruct_people(observations, WALK_LENS, load_lifting_models())[0]


def measure_tap(xyz, joint):
    """Return the complex amplitude of the joint's column in pixels at the tap's frequency."""
    frames = slice(60, 300)
    columns = WALK_LENS.rays_to_pixels(xyz[frames, JOINTS.index(joint)])[:, 0]
    return np.mean((columns - columns.mean()) * np.exp(2j * np.pi * TAP_HZ * TIMES[frames]))


def make_tap(joint, radians):
    return make_poses(TIMES, **{joint: make_rotvecs("z", radians * np.sin(2 * np.pi * TAP_HZ * TIMES))})


@pytest.mark.parametrize(
    ("moving_joint", "radians", "measured_joint"),
    [("left_elbow", 0.1, "left_wrist"), ("left_index_1", 0.3, "left_index_4")],
)
def test_subframes_keep_amplitude_and_phase_of_12_hz_tap(moving_joint, radians, measured_joint):
    xyz = make_tap(moving_joint, radians)
    expected = measure_tap(xyz, measured_joint)
    assert abs(measure_tap(reconstruct_high_rate(xyz).xyz, measured_joint) / expected - 1) < 0.1
    assert abs(measure_tap(reconstruct_high_rate(xyz, has_flow=False).xyz, measured_joint) / expected) < 0.8


def test_subframes_give_keypoints_in_every_frame():
    xyz = make_tap("left_elbow", 0.1)
    wrist = JOINTS.index("left_wrist")
    keypoints = reconstruct_high_rate(xyz).keypoints[:, wrist]
    np.testing.assert_allclose(keypoints, WALK_LENS.rays_to_pixels(xyz[:, wrist]), atol=0.05)
