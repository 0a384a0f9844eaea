import numpy as np
import pytest
from tracklets import load_lifting_models, make_poses, make_rotvecs, make_tracklet

from kinesphere.geometry.vectors import compute_lengths
from kinesphere.lenses.pinhole import Pinhole
from kinesphere.observations.observations import Observations
from kinesphere.reconstruction.field_of_view import estimate_view_factor, rescale_observations

TIMES = np.arange(64) / 30


def make_observations(distance):
    """Return the observations of someone who turns and reaches toward the camera."""
    swing = np.sin(2 * np.pi * TIMES / 1.5)
    xyz = make_poses(
        TIMES,
        root=(0, 0.3, distance),
        pelvis=make_rotvecs("y", 0.7 * np.sin(2 * np.pi * TIMES / 2)),
        left_shoulder=make_rotvecs("y", 0.7 + 0.6 * swing),
        right_shoulder=make_rotvecs("y", -0.7 + 0.6 * swing),
    )
    frames = np.arange(len(TIMES))
    return Observations(frames, TIMES, frames, (), [make_tracklet(xyz, noise=0.003, has_hands=True)])


def test_estimate_narrows_too_wide_a_view_of_near_person():
    assert estimate_view_factor(rescale_observations(make_observations(1.6), 1.6), load_lifting_models()) < 0.87


def test_assumed_view_stands_for_distant_person():
    assert estimate_view_factor(rescale_observations(make_observations(5), 1.6), load_lifting_models()) == 1


def test_rescaled_observations_keep_their_pixels():
    observations = make_observations(1.6)
    original = observations.tracks[0]
    rescaled = rescale_observations(observations, np.tan(np.radians(25)) / np.tan(np.radians(35))).tracks[0]
    wide_lens, narrow_lens = (Pinhole.from_fov((640, 480), fov) for fov in (70, 50))
    assert narrow_lens.rays_to_pixels(rescaled.rays) == pytest.approx(wide_lens.rays_to_pixels(original.rays), abs=0.01)
    assert narrow_lens.rays_to_pixels(rescaled.hands) == pytest.approx(
        wide_lens.rays_to_pixels(original.hands), abs=0.01
    )
    assert compute_lengths(rescaled.hands[:, :, 0]) == pytest.approx(1, abs=1e-5)
