import numpy as np
import pytest

from kinesphere.datasets.rendering.meshes import create_box
from kinesphere.datasets.rendering.raster import build_ray_grid, cast_rays, render_depth_map
from kinesphere.datasets.rendering.scene import TEXTURE_LAYER, Material, create_rigid_mesh, pack_scene
from kinesphere.lenses.dual_fisheye import DualFisheye
from kinesphere.lenses.equirectangular import Equirectangular
from kinesphere.lenses.fisheye import Fisheye
from kinesphere.lenses.pinhole import Pinhole

LENSES = [
    Equirectangular((64, 32)),
    Pinhole.from_fov((48, 32), 65),
    Fisheye.from_fov((40, 40), 200),
    DualFisheye.from_fov((64, 32), 195),
]
GRAY = Material(np.full(3, 0.5))


def compute_inverse_distances(grid, mesh, material=GRAY):
    scene = pack_scene([create_rigid_mesh(mesh, 0, material)], [0])
    return cast_rays(grid, scene, scene.vertices).coordinates[:-1, 0]


@pytest.mark.parametrize("lens", LENSES, ids=lambda lens: lens.name)
def test_cast_rays_hits_enclosing_box(lens):
    grid = build_ray_grid(lens)
    center = np.array([0.3, -0.2, 0.5])
    half_extent = np.array([1.0, 2, 3])
    rays = grid.rays[:-1]
    expected = (rays / (center + np.sign(rays) * half_extent)).max(1)
    np.testing.assert_allclose(compute_inverse_distances(grid, create_box(center, half_extent)), expected, rtol=1e-4)


@pytest.mark.parametrize("lens", LENSES, ids=lambda lens: lens.name)
def test_cast_rays_matches_brute_force(lens):
    rng = np.random.default_rng(0)
    grid = build_ray_grid(lens)
    corners = (rng.normal(size=(200, 1, 3)) + rng.normal(0, 0.2, (200, 3, 3))).astype(np.float32)
    weights = grid.rays[:-1] @ np.linalg.inv(corners.astype(float))
    expected = np.where((weights >= 0).all(-1), weights.sum(-1), 0).max(0)
    mesh = (corners.reshape(-1, 3), np.arange(600).reshape(-1, 3))
    np.testing.assert_allclose(compute_inverse_distances(grid, mesh), expected, rtol=1e-4)


def test_cast_rays_skips_transparent_texels():
    transparent = Material(np.ones(3), np.zeros((2, 2, 4), np.uint8), alpha_layer=TEXTURE_LAYER)
    mesh = create_box(np.zeros(3), np.ones(3))
    assert not compute_inverse_distances(build_ray_grid(LENSES[0]), mesh, transparent).any()


def test_render_depth_map_interpolates_sloping_triangle():
    points = np.array([(0, 0, 1), (8, 0, 9), (0, 8, 1)], np.float32)
    depth = render_depth_map(points, np.array([(0, 1, 2)], np.int32), 8)
    np.testing.assert_allclose(depth[1, :6], 1 + np.arange(6), rtol=1e-6)
    assert depth[7, 7] > 100
