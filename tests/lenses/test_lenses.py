import json
import math

import cv2
import numpy as np
import pytest

from kinesphere.errors import KinesphereError
from kinesphere.lenses.dual_fisheye import DualFisheye
from kinesphere.lenses.equirectangular import Equirectangular
from kinesphere.lenses.fisheye import Fisheye
from kinesphere.lenses.lens import is_in_image
from kinesphere.lenses.ocam import OCam
from kinesphere.lenses.pinhole import Pinhole
from kinesphere.lenses.reoriented import Orientation, Reoriented
from kinesphere.lenses.storage import lens_from_dict, lens_to_dict
from kinesphere.lenses.unified import DoubleSphere, ExtendedUnified, Unified

SIZE = (640, 480)
FOCAL = (500.0, 510.0)
CENTER = (325.0, 236.0)
MATRIX = np.array([[500.0, 0, 325], [0, 510, 236], [0, 0, 1]])
COEFFICIENTS = (
    -0.2,
    0.06,
    0.002,
    -0.003,
    -0.004,
    0.02,
    0.01,
    0.001,
    0.002,
    -0.001,
    0.001,
    0.002,
    0.01,
    -0.02,
)
FISHEYE = Fisheye(SIZE, (150.0, 152.0), CENTER, (0.02, -0.004, 0.001, -0.0002))
LENSES = {
    "pinhole": Pinhole.from_fov(SIZE, 70),
    "distorted": Pinhole(SIZE, FOCAL, CENTER, COEFFICIENTS),
    "equidistant": Fisheye.from_fov(SIZE, 220),
    "fisheye": FISHEYE,
    "sphere": Equirectangular((640, 320)),
    "crop": Equirectangular(SIZE, (2.0, 4.5), (-0.5, 1.0)),
    "dual": DualFisheye.from_fov((640, 320), 180, (90, -80)),
    "omni": Unified(SIZE, FOCAL, CENTER, 1.6, (-0.1, 0.05, 0.001, 0.002)),
    "eucm": ExtendedUnified(SIZE, (170.0, 170.0), CENTER, 0.62, 1.05),
    "ds": DoubleSphere(SIZE, (140.0, 140.0), CENTER, -0.2, 0.58),
    "ocam": OCam(SIZE, CENTER, (160.0, 0.0, -2e-3, 1e-6), ((1.0, 0.001), (-0.002, 1.01))),
    "rotated": Reoriented(Pinhole(SIZE, FOCAL, CENTER, COEFFICIENTS[:5]), Orientation(True, True, False)),
}
parametrize_lenses = pytest.mark.parametrize("lens", LENSES.values(), ids=LENSES)


def make_forward_rays(spread):
    return np.c_[np.random.default_rng(0).uniform(-spread, spread, (200, 2)), np.ones(200)]


@parametrize_lenses
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.filterwarnings("error")
def test_lens_round_trips_pixels(lens, dtype):
    uv = (np.random.default_rng(0).uniform(0.01, 0.99, (20, 25, 2)) * lens.size).astype(dtype)
    rays = lens.pixels_to_rays(uv)
    reprojected = lens.rays_to_pixels(3 * rays)
    is_valid = np.isfinite(rays).all(-1)
    assert rays.dtype == reprojected.dtype == dtype
    assert is_valid.mean() > 0.5
    np.testing.assert_allclose(np.linalg.norm(rays[is_valid], axis=-1), 1, atol=1e-5)
    np.testing.assert_allclose(reprojected[is_valid], uv[is_valid], atol=0.02)


@parametrize_lenses
@pytest.mark.filterwarnings("error")
def test_lens_round_trips_rays(lens):
    rays = np.random.default_rng(1).normal(size=(3000, 3))
    rays /= np.linalg.norm(rays, axis=-1, keepdims=True)
    uv = lens.rays_to_pixels(rays)
    is_inside = is_in_image(lens, uv)
    assert is_inside.sum() > 100
    np.testing.assert_allclose(lens.pixels_to_rays(uv[is_inside]), rays[is_inside], atol=2e-3)


@parametrize_lenses
@pytest.mark.filterwarnings("error")
def test_lens_accepts_degenerate_input(lens):
    assert lens.pixels_to_rays(np.array([200.0, 200.0])).shape == (3,)
    assert np.isnan(lens.rays_to_pixels(np.zeros(3))).all()
    assert np.isnan(lens.rays_to_pixels(np.full((2, 3), np.nan))).all()
    assert lens.rays_to_pixels(np.zeros((0, 3))).shape == (0, 2)


@parametrize_lenses
def test_lens_round_trips_through_json(lens):
    assert lens_from_dict(json.loads(json.dumps(lens_to_dict(lens)))) == lens


@pytest.mark.parametrize("count", [4, 5, 8, 12, 14])
def test_pinhole_agrees_with_opencv(count):
    rays = make_forward_rays(0.6)
    coefficients = COEFFICIENTS[:count]
    expected = cv2.projectPoints(rays, np.zeros(3), np.zeros(3), MATRIX, np.array(coefficients))[0][:, 0]
    np.testing.assert_allclose(Pinhole(SIZE, FOCAL, CENTER, coefficients).rays_to_pixels(rays), expected)


def test_fisheye_agrees_with_opencv():
    rays = make_forward_rays(3)
    matrix = np.array([[150.0, 0, 325], [0, 152, 236], [0, 0, 1]])
    zero = np.zeros((1, 1, 3))
    expected = cv2.fisheye.projectPoints(rays[None], zero, zero, matrix, np.array(FISHEYE.distortion))[0]
    np.testing.assert_allclose(FISHEYE.rays_to_pixels(rays), expected.reshape(-1, 2))


def test_pinhole_fov_spans_longer_side():
    portrait = Pinhole.from_fov((480, 640), 90)
    np.testing.assert_allclose(portrait.rays_to_pixels(np.array([0.0, 1, 1])), [240, 640])
    assert np.isnan(portrait.rays_to_pixels(np.array([0.0, 0, -1]))).all()


def test_fisheye_fov_spans_image_circle():
    fisheye = Fisheye.from_fov(SIZE, 270)
    np.testing.assert_allclose(fisheye.rays_to_pixels(np.array([1.0, 0, -1])), [560, 240])
    assert np.isnan(fisheye.pixels_to_rays(np.array([570.0, 240]))).all()


def test_pinhole_rejects_fov_above_180_degrees():
    with pytest.raises(KinesphereError, match="fisheye"):
        Pinhole.from_fov(SIZE, 190)


def test_equirectangular_maps_axes():
    lens = Equirectangular((400, 200))
    uv = lens.rays_to_pixels(np.array([[0.0, 0, 1], [1, 0, 0], [-1, 0, 0], [0, 1, 1]]))
    np.testing.assert_allclose(uv, [[200, 100], [300, 100], [100, 100], [200, 150]])


def test_equirectangular_wraps_only_at_360_degrees():
    assert Equirectangular((400, 200)).wraps
    assert not Equirectangular((500, 200), (-4.0, 4.0)).wraps
    assert not Equirectangular((200, 200), (-math.pi / 2, math.pi / 2)).wraps


def test_dual_fisheye_maps_axes():
    rays = np.array([[0.0, 0, 1], [0, 0, -1], [1, 0, 1], [1, 0, -1]])
    upright = DualFisheye.from_fov((400, 200), 180).rays_to_pixels(rays)
    np.testing.assert_allclose(upright, [[100, 100], [300, 100], [150, 100], [250, 100]])
    rotated = DualFisheye.from_fov((400, 200), 180, (90, -90)).rays_to_pixels(rays)
    np.testing.assert_allclose(rotated[2:], [[100, 150], [300, 150]])
