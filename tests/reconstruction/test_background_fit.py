from functools import reduce

import numpy as np
import pytest
from moving_scenes import STILL, TIMES, make_rotations, make_tracks
from scipy.spatial.transform import Rotation

from kinesphere.lenses.equirectangular import Equirectangular
from kinesphere.lenses.fisheye import Fisheye
from kinesphere.lenses.pinhole import Pinhole
from kinesphere.reconstruction.background_fit import fit_intervals, select_keyframes
from kinesphere.reconstruction.floor_flow import fit_floor_plane

PINHOLE = Pinhole.from_fov((640, 360), 65)
LENSES = [PINHOLE, Fisheye.from_fov((640, 360), 150), Equirectangular((640, 320))]
CAMERA_HEIGHT = 1.5
FLOOR = np.array([0, 1 / CAMERA_HEIGHT, 0])
WALL = np.array([0, 0, 1 / 7])
SIDEWAYS = np.outer(TIMES, [1.2, 0, 0])


def fit_tracks(tracks, lens, is_zooming=False):
    keyframes = select_keyframes(tracks)
    return fit_intervals(tracks, keyframes, lens, np.full(len(keyframes) - 1, is_zooming))


def compute_error_degrees(interval_rotations, expected):
    total = reduce(np.matmul, [rotations[-1] for rotations in interval_rotations])
    return np.degrees(Rotation.from_matrix(expected[0] @ total @ expected[-2].T).magnitude())


@pytest.mark.parametrize("lens", LENSES, ids=lambda lens: lens.name)
def test_fit_intervals_recovers_pan_despite_moving_objects(lens):
    rotations = make_rotations(40)
    fits = fit_tracks(make_tracks(lens, rotations, STILL, [FLOOR, WALL], outlier_count=16), lens)
    assert compute_error_degrees([fit.pivot_rotations for fit in fits], rotations) < 0.5


@pytest.mark.parametrize("lens", LENSES, ids=lambda lens: lens.name)
def test_fit_intervals_separates_rotation_from_parallax(lens):
    rotations = make_rotations(15)
    fits = fit_tracks(make_tracks(lens, rotations, SIDEWAYS, [FLOOR, WALL]), lens)
    assert compute_error_degrees([fit.pivot_rotations for fit in fits], rotations) > 1.5
    assert compute_error_degrees([fit.translating_rotations for fit in fits], rotations) < 1


def test_fit_intervals_finds_no_parallax_in_pan_through_wrong_lens():
    tracks = make_tracks(Pinhole.from_fov(PINHOLE.size, 30), make_rotations(20), STILL, [WALL])
    assert not any(fit.has_parallax for fit in fit_tracks(tracks, PINHOLE))


def test_fit_intervals_recovers_zoom():
    zoom = np.geomspace(1, 2, len(TIMES))
    fits = fit_tracks(make_tracks(PINHOLE, make_rotations(10), STILL, [WALL], zoom), PINHOLE, is_zooming=True)
    assert np.exp(sum(fit.log_zooms[-1] for fit in fits)) == pytest.approx(zoom[-2], rel=0.01)


def test_fit_intervals_loses_background_without_corners():
    tracks = make_tracks(PINHOLE, make_rotations(10), STILL, [WALL])
    tracks.is_continued[:, 3:] = False
    assert all(fit.is_lost for fit in fit_tracks(tracks, PINHOLE))


def test_fit_floor_plane_gives_translation_in_camera_heights():
    tracks = make_tracks(PINHOLE, make_rotations(0), SIDEWAYS, [FLOOR, WALL])
    tilted_up = np.array([0.03, -1, 0.05])
    planes = [
        fit_floor_plane(fit.parallax, tilted_up / np.linalg.norm(tilted_up)) for fit in fit_tracks(tracks, PINHOLE)
    ]
    assert np.linalg.norm(planes, axis=1).sum() * CAMERA_HEIGHT == pytest.approx(SIDEWAYS[-2, 0], rel=0.1)


def test_fit_floor_plane_rejects_wall():
    fits = fit_tracks(make_tracks(PINHOLE, make_rotations(0), SIDEWAYS, [2 * WALL]), PINHOLE)
    assert all(fit_floor_plane(fit.parallax, np.array([0.0, -1, 0])) is None for fit in fits)
