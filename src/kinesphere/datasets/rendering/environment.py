"""The environment: a background panorama, furniture and lighting."""

from dataclasses import dataclass

import cv2
import numpy as np

from kinesphere.datasets.rendering.assets import Assets, read_texture, sample_item, sample_photo_crop
from kinesphere.datasets.rendering.meshes import create_box, create_tube
from kinesphere.datasets.rendering.scene import Material, SkinnedMesh, create_rigid_mesh
from kinesphere.datasets.rendering.textures import (
    color_to_rgba,
    sample_color,
    sample_fabric,
    sample_skin_tone,
    sample_value_noise,
)
from kinesphere.geometry.vectors import normalize_vectors

_PROCEDURAL_ROOM_PROBABILITY = 0.06
_CLUTTER_PROBABILITY = 0.25
_SKIN_COLORED_PATCH_PROBABILITY = 0.15
_FLOOR_GRID_SIZE = 25


@dataclass(frozen=True)
class Lighting:
    """Linear RGB lights in the world frame.

    Attributes:
        directions: (lights, 3) toward each light. The first is the key light, which casts shadows.
        colors: (lights, 3).
        ambient: (3,).
        penumbra_width: In metres.
        occlusion_strength: Of the ambient occlusion, from 0 to 1.
    """

    directions: np.ndarray
    colors: np.ndarray
    ambient: np.ndarray
    penumbra_width: float
    occlusion_strength: float


def sample_panorama(rng: np.random.Generator, assets: Assets, width: int, augment: bool) -> np.ndarray:
    """Sample a (rows, columns, 4) equirectangular RGBA image. With `augment` it may be recolored and cluttered."""
    if not assets.panoramas or (augment and rng.random() < _PROCEDURAL_ROOM_PROBABILITY):
        return _draw_clutter(rng, _generate_room(rng, width), 70)
    panorama = read_texture(sample_item(rng, assets.panoramas), width)
    panorama = np.roll(panorama[:, :: rng.choice([1, -1])], rng.integers(width), 1)
    if not augment:
        return panorama
    color_matrix = np.eye(4)
    if rng.random() < 0.15:
        color_matrix[:3, :3] = np.eye(3)[rng.permutation(3)]
    elif rng.random() < 0.1:
        color_matrix = _sample_skin_color_matrix(rng)
    color_matrix[:3] *= np.exp(rng.normal(0, 0.05, (3, 1)) + rng.normal(-0.05, 0.2))
    panorama = cv2.transform(panorama, color_matrix)
    return _draw_clutter(rng, panorama, int(rng.integers(4, 30))) if rng.random() < _CLUTTER_PROBABILITY else panorama


def paste_photo_patches(rng: np.random.Generator, assets: Assets, panorama: np.ndarray, count: int) -> None:
    """Paste `count` polygonal crops of the assets' panoramas into `panorama`, in place.

    They put real texture and edges near the nadir, where a wearer's arms are and most panoramas show a plain floor.
    """
    height, width = panorama.shape[:2]
    for _ in range(count if assets.panoramas else 0):
        patch_height = max(int(height * rng.uniform(0.1, 0.45)), 1)
        patch_width = max(int(width * rng.uniform(0.04, 0.3)), 1)
        patch = sample_photo_crop(rng, assets, (patch_width, patch_height))
        if rng.random() < _SKIN_COLORED_PATCH_PROBABILITY:
            patch = cv2.transform(patch, _sample_skin_color_matrix(rng))
        mask = np.zeros((patch_height, patch_width), np.uint8)
        corners = rng.random((rng.integers(3, 9), 2)) * (patch_width, patch_height)
        cv2.fillConvexPoly(mask, cv2.convexHull(corners.astype(np.int32)), (1,))
        top = int((height - patch_height) * rng.beta(2, 1))
        left = rng.integers(width - patch_width + 1)
        np.copyto(panorama[top : top + patch_height, left : left + patch_width], patch, where=mask[..., None] > 0)


def create_studio_panorama() -> np.ndarray:
    """Return a uniform gray panorama."""
    return np.full((32, 64, 4), (150, 150, 150, 255), np.uint8)


def sample_lighting(rng: np.random.Generator, panorama: np.ndarray) -> Lighting:
    """Sample lighting between overcast and direct sunlight, with part of the panorama's color cast."""
    mean_color = panorama[::16, ::16, :3].mean((0, 1)) + 20
    color_cast = (mean_color / mean_color.mean()) ** rng.uniform(0, 1.3)
    directions = normalize_vectors(rng.normal(size=(4, 3)) - np.outer([0.8, 1.2, 0, 0], [0, 1, 0]))
    colors = color_cast * np.exp(np.outer(rng.normal(0, 0.16, 5), [1, 0, -1.2]) + rng.normal(0, 0.03, (5, 3)))
    intensities = rng.dirichlet([1.1, 1.3, 0.9, 0.7, 1.6]) * [2.6, 2, 2, 2, 1] + [0, 0, 0, 0, 0.06]
    colors *= intensities[:, None] * np.exp(rng.normal(-0.05, 0.3))
    return Lighting(directions, colors[:4], colors[4], rng.uniform(0.005, 0.04), rng.uniform(0.35, 1))


def sample_floor(
    rng: np.random.Generator, assets: Assets, texture_size: int, half_extent: float, is_studio: bool = False
) -> SkinnedMesh:
    """Sample a square floor around the origin. It is subdivided, because fill light is computed per vertex."""
    size = _FLOOR_GRID_SIZE
    coordinates = np.linspace(-half_extent, half_extent, size)
    x, z = (values.ravel() for values in np.meshgrid(coordinates, coordinates))
    first_corners = np.arange(size * size).reshape(size, size)[:-1, :-1].reshape(-1, 1, 1)
    triangles = (first_corners + np.array([(0, 1, size + 1), (0, size + 1, size)])).reshape(-1, 3)
    uv = np.column_stack([x, z]) / rng.uniform(2, 4)
    material = (
        Material(np.ones(3), create_studio_panorama()) if is_studio else _sample_surface(rng, assets, texture_size)
    )
    return create_rigid_mesh((np.column_stack([x, np.full_like(x, 0.01), z]), triangles), 0, material, uv)


def sample_furniture(
    rng: np.random.Generator, assets: Assets, texture_size: int, min_distance: float
) -> list[SkinnedMesh]:
    """Sample tables, cabinets and poles, at least `min_distance` metres from the origin."""
    meshes = []
    for _ in range(rng.integers(1, 5)):
        bearing = rng.uniform(0, 2 * np.pi)
        half_extent = rng.uniform(0.15, 0.6, 3)
        distance = min_distance + np.hypot(half_extent[0], half_extent[2]) + rng.exponential(0.5)
        position = distance * np.array([np.sin(bearing), 0, np.cos(bearing)])
        selector = rng.random()
        if selector < 0.4:
            mesh = create_box(position - (0, rng.uniform(0.65, 0.95), 0), half_extent * (1, 0.05, 1))
        elif selector < 0.75:
            mesh = create_box(position - (0, 1.6 * half_extent[1], 0), half_extent * (1, 1.6, 1))
        else:
            top = position + rng.normal((0, -1.6, 0), 0.2)
            mesh = create_tube(np.linspace(position, top, 6), rng.uniform(0.015, 0.07), 8)
        meshes.append(create_rigid_mesh(mesh, 0, _sample_surface(rng, assets, texture_size // 4)))
    return meshes


def sample_stool(rng: np.random.Generator, assets: Assets, pelvis: np.ndarray) -> SkinnedMesh:
    """Sample a seat under `pelvis` (3,)."""
    half_height = (-pelvis[1] - 0.09) / 2
    mesh = create_box(np.array([pelvis[0], -half_height, pelvis[2]]), np.array([0.19, half_height, 0.19]))
    return create_rigid_mesh(mesh, 0, _sample_surface(rng, assets, 128))


def _sample_surface(rng: np.random.Generator, assets: Assets, texture_size: int) -> Material:
    if assets.surfaces and rng.random() < 0.6:
        return Material(rng.uniform(0.7, 1, 3) ** 0.4, read_texture(sample_item(rng, assets.surfaces), texture_size))
    return Material(np.ones(3), sample_fabric(rng, texture_size, plain_probability=0.3))


def _sample_skin_color_matrix(rng: np.random.Generator) -> np.ndarray:
    """Sample a (4, 4) RGBA transform that shifts all colors toward a skin tone."""
    matrix = np.eye(4)
    matrix[:3, :3] = 0.3 * np.eye(3) + np.outer(sample_skin_tone(rng), [0.4] * 3)
    return matrix


def _generate_room(rng: np.random.Generator, width: int) -> np.ndarray:
    """Generate the panorama of an empty room: a ceiling, walls and a floor."""
    size = (width, width // 2)
    ceiling_edge = rng.uniform(0.2, 0.4)
    floor_edge = rng.uniform(0.55, 0.7)
    curvature = 0.04 * abs(np.sin(np.linspace(0, 4 * np.pi, width, endpoint=False)))
    v = np.linspace(0, 1, size[1])[:, None]
    regions = (v > ceiling_edge - curvature).astype(int) + (v > floor_edge + curvature)
    colors = np.array([color_to_rgba(0.25 + 0.7 * sample_color(rng)) for _ in range(3)], np.float32)
    shading = 1 + 0.1 * sample_value_noise(rng, (10, 5), size) + 0.02 * sample_value_noise(rng, (150, 75), size)
    return (colors[regions] * shading[..., None]).clip(0, 255).astype(np.uint8)


def _draw_clutter(rng: np.random.Generator, panorama: np.ndarray, shape_count: int) -> np.ndarray:
    size = np.array(panorama.shape[1::-1])
    for _ in range(shape_count):
        start = rng.uniform((0, 0.15), (1, 0.85)) * size
        end = start + rng.normal(0, 0.035, 2) * size[0]
        color = color_to_rgba(sample_skin_tone(rng) if rng.random() < 0.2 else sample_color(rng))
        first, second = (tuple(point.astype(int).tolist()) for point in (start, end))
        if rng.random() < 0.6:
            cv2.rectangle(panorama, first, second, color, -1)
        else:
            cv2.line(panorama, first, second, color, 1 + int(rng.exponential(size[0] / 120)), cv2.LINE_AA)
    return panorama
