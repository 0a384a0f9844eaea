import numpy as np
import pytest

from kinesphere.geometry.rotations import rotvec_to_matrix
from kinesphere.geometry.vectors import compute_angle_between
from kinesphere.lenses.dual_fisheye import DualFisheye
from kinesphere.lenses.equirectangular import Equirectangular
from kinesphere.lenses.fisheye import Fisheye
from kinesphere.lenses.pinhole import Pinhole
from kinesphere.lenses.virtual_camera import VirtualCamera


@pytest.mark.parametrize(
    "lens",
    [
        Pinhole.from_fov((1920, 1080), 70),
        Fisheye.from_fov((1600, 1600), 190),
        Equirectangular((2880, 1440)),
        DualFisheye.from_fov((2880, 1440), 190, (90, -90)),
    ],
    ids=lambda lens: lens.name,
)
def test_pixel_map_matches_exact_projection(lens):
    rng = np.random.default_rng(0)
    coordinates = (np.arange(256) + 0.5) / 128 - 1
    points = np.stack(np.meshgrid(coordinates, coordinates), -1)
    compared_count = 0
    for _ in range(25):
        camera = VirtualCamera(
            rotvec_to_matrix(rng.normal(0, 1.2, 3)), rng.uniform(0.1, 1), tuple(rng.normal(0, 0.2, 2))
        )
        rays = camera.to_plane(points)
        exact = lens.rays_to_pixels(rays)
        interpolated = camera.compute_pixel_map(lens, 256)
        is_inside = ((exact > 0) & (exact < lens.size)).all(-1)
        pixel_errors = compute_angle_between(lens.pixels_to_rays(interpolated[is_inside]), rays[is_inside]) / (
            camera.half_extent / 128
        )
        assert (~(pixel_errors < 0.6)).sum() <= 0.002 * is_inside.size
        compared_count += is_inside.sum()
    assert compared_count > 256 * 256


def test_from_rays_inverts_to_plane():
    camera = VirtualCamera(rotvec_to_matrix(np.array([0.4, -2.0, 0.3])), 0.6, (0.1, -0.2))
    points = np.random.default_rng(0).uniform(-1, 1, (50, 2))
    np.testing.assert_allclose(camera.from_rays(3 * camera.to_plane(points)), points)
