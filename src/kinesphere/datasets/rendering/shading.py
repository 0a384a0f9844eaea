"""Shading of ray hits. A gamma of 2 approximates sRGB, so a pixel value is the square root of the radiance."""

from typing import NamedTuple

import numpy as np
from numba import njit

from kinesphere.datasets.rendering.raster import RayGrid, RayHits, interpolate_uv
from kinesphere.datasets.rendering.scene import Scene

type _Vector = tuple[float, float, float]

_MAX_OCCLUSION_PER_SPHERE = 0.6
_MAX_RELATIVE_DEPTH_STEP = 0.03  # between the subsamples of a pixel that is shaded only once
_SPECULAR_EXPONENT = 12
_HIGHLIGHT_KNEE = 200
_HIGHLIGHT_SLOPE = 0.45


class Illumination(NamedTuple):
    """The light in one frame, in the camera frame.

    Attributes:
        fill: (vertices, 3), the irradiance from all lights except the key light.
        key: (2, 3), the direction to the key light, and its color.
        shadow_points: (vertices, 3), x and y in texels of `shadow_map`, and z in metres along the key light.
        shadow_map: (size, size), the z of the surface nearest to the key light.
        shadow_radius: The half-width of the shadow filter in texels.
        shadow_bias: The depth bias in metres.
    """

    fill: np.ndarray
    key: np.ndarray
    shadow_points: np.ndarray
    shadow_map: np.ndarray
    shadow_radius: float
    shadow_bias: float


@njit(cache=True, fastmath=True, error_model="numpy")
def compute_sky_visibility(points: np.ndarray, normals: np.ndarray, spheres: np.ndarray) -> np.ndarray:
    """Return the (vertices,) fraction of ambient light that is not occluded.

    Args:
        points, normals: (3, vertices).
        spheres: (spheres, 4), the occluders' centers and radii.
    """
    visibility = np.ones(points.shape[1], np.float32)
    max_occlusion = np.float32(_MAX_OCCLUSION_PER_SPHERE)
    for sphere in range(len(spheres)):
        center_x, center_y, center_z = spheres[sphere, 0], spheres[sphere, 1], spheres[sphere, 2]
        squared_radius = spheres[sphere, 3] * spheres[sphere, 3]
        for vertex in range(len(visibility)):
            x, y, z = center_x - points[0, vertex], center_y - points[1, vertex], center_z - points[2, vertex]
            squared_distance = x * x + y * y + z * z + np.float32(1e-8)
            projection = x * normals[0, vertex] + y * normals[1, vertex] + z * normals[2, vertex]
            cosine = max(projection / np.sqrt(squared_distance), np.float32(0))
            visibility[vertex] *= np.float32(1) - cosine * min(squared_radius / squared_distance, max_occlusion)
    return visibility


@njit(cache=True, fastmath=True, error_model="numpy")
def shade_pixels(
    grid: RayGrid,
    scene: Scene,
    hits: RayHits,
    normals: np.ndarray,
    illumination: Illumination,
    panorama: np.ndarray,
    camera_to_world: np.ndarray,
) -> np.ndarray:
    """Return a (rows, columns, 3) float32 image from 0 to 255.

    A pixel whose subsamples lie on one continuous surface is shaded once, and an edge pixel once per subsample.
    """
    # Numba reference-counts every access to a tuple's array, so they are bound outside the loops.
    center_rays, ray_indices, rays, _, _ = grid
    hit_triangles, coordinates = hits
    fill, key, shadow_points, shadow_map, shadow_radius, shadow_bias = illumination
    triangles = scene.triangles
    uv = scene.uv
    material_indices = scene.material_indices
    layers = scene.layers
    tints = scene.tints
    gloss = scene.gloss
    texels = scene.texels
    panorama_height, panorama_width, _ = panorama.shape
    panorama_texels = panorama.reshape(-1, 4)
    row_count, column_count, _ = ray_indices.shape
    image = np.zeros((row_count, column_count, 3), np.float32)
    for row in range(row_count):
        for column in range(column_count):
            first_ray = ray_indices[row, column, 0]
            miss_count = 0
            is_continuous = hit_triangles[first_ray] >= 0
            for subsample in range(4):
                ray = ray_indices[row, column, subsample]
                if hit_triangles[ray] < 0:
                    miss_count += ray < len(rays) - 1
                    is_continuous = False
                elif is_continuous:
                    is_continuous = (
                        material_indices[hit_triangles[ray]] == material_indices[hit_triangles[first_ray]]
                        and abs(coordinates[ray, 0] - coordinates[first_ray, 0])
                        < _MAX_RELATIVE_DEPTH_STEP * coordinates[ray, 0]
                    )
            red = green = blue = 0.0
            if miss_count:
                direction = center_rays[row, column, 0], center_rays[row, column, 1], center_rays[row, column, 2]
                x = _dot_row(camera_to_world, 0, direction)
                y = _dot_row(camera_to_world, 1, direction)
                z = _dot_row(camera_to_world, 2, direction)
                u = _approximate_atan2(x, z) / (2 * np.pi) + 0.5
                v = _approximate_atan2(y, np.sqrt(x * x + z * z)) / np.pi + 0.5
                v = min(max(v, 0.5 / panorama_height), 1 - 0.5 / panorama_height)
                red, green, blue = _sample_texture(panorama_texels, 0, panorama_width, panorama_height, u, v)
                red, green, blue = red * miss_count / 4, green * miss_count / 4, blue * miss_count / 4
            for subsample in range(1 if is_continuous else 4):
                ray = ray_indices[row, column, subsample]
                triangle = hit_triangles[ray]
                if triangle < 0:
                    continue
                material = material_indices[triangle]
                corners = (triangles[triangle, 0], triangles[triangle, 1], triangles[triangle, 2])
                w1, w2 = 1.0 * coordinates[ray, 1], 1.0 * coordinates[ray, 2]
                weights = (1.0 - w1 - w2, w1, w2)
                r, g, b = 255.0 * tints[material, 0], 255.0 * tints[material, 1], 255.0 * tints[material, 2]
                for layer in range(2):
                    width, height = layers[material, layer, 1], layers[material, layer, 2]
                    if width > 1:
                        u, v = interpolate_uv(uv, triangle, layer, weights)
                        x, y, z = _sample_texture(texels, layers[material, layer, 0], width, height, u, v)
                        r, g, b = r * x * (1 / 255), g * y * (1 / 255), b * z * (1 / 255)
                normal = _interpolate_vertices(normals, corners, weights)
                view_cosine = -_dot_row(rays, ray, normal)
                diffuse = _dot_row(key, 0, normal)
                if view_cosine < -0.2:  # the back face of a two-sided surface
                    view_cosine = -view_cosine
                    diffuse = -diffuse
                specular = 0.0
                if diffuse > 0:
                    x, y, z = _interpolate_vertices(shadow_points, corners, weights)
                    lit_fraction = _filter_shadow_map(shadow_map, x, y, z - shadow_bias, shadow_radius)
                    squared_half_vector = 2 - 2 * _dot_row(rays, ray, (key[0, 0], key[0, 1], key[0, 2]))
                    specular = min((diffuse + view_cosine) ** 2 / (squared_half_vector + 1e-6), 1.0)
                    specular = specular**_SPECULAR_EXPONENT * lit_fraction * min(4 * diffuse, 1.0)
                    diffuse *= lit_fraction
                diffuse = max(diffuse, 0.0)
                fill_r, fill_g, fill_b = _interpolate_vertices(fill, corners, weights)
                specular *= gloss[material] * 255**2 * 0.6
                fresnel = gloss[material] * 255**2 * (0.03 + 0.5 * (1 - min(abs(view_cosine), 1.0)) ** 4)
                coverage = 1.0 if is_continuous else 0.25
                red += coverage * _tone_map((r * r + fresnel) * fill_r + (r * r * diffuse + specular) * key[1, 0])
                green += coverage * _tone_map((g * g + fresnel) * fill_g + (g * g * diffuse + specular) * key[1, 1])
                blue += coverage * _tone_map((b * b + fresnel) * fill_b + (b * b * diffuse + specular) * key[1, 2])
            image[row, column, 0], image[row, column, 1], image[row, column, 2] = red, green, blue
    return image


@njit(inline="always")
def _tone_map(radiance: float) -> float:
    """Apply the gamma and a highlight roll-off."""
    value = np.sqrt(max(radiance, 0.0))
    return min(value, _HIGHLIGHT_KNEE + _HIGHLIGHT_SLOPE * (value - _HIGHLIGHT_KNEE), 255.0)


@njit(inline="always")
def _dot_row(matrix: np.ndarray, row: int, vector: _Vector) -> float:
    return matrix[row, 0] * vector[0] + matrix[row, 1] * vector[1] + matrix[row, 2] * vector[2]


@njit(inline="always")
def _interpolate_vertices(values: np.ndarray, corners: tuple[int, int, int], weights: _Vector) -> _Vector:
    i, j, k = np.uint32(corners[0]), np.uint32(corners[1]), np.uint32(corners[2])
    w0, w1, w2 = weights
    return (
        w0 * values[i, 0] + w1 * values[j, 0] + w2 * values[k, 0],
        w0 * values[i, 1] + w1 * values[j, 1] + w2 * values[k, 1],
        w0 * values[i, 2] + w1 * values[j, 2] + w2 * values[k, 2],
    )


@njit(inline="always")
def _approximate_atan2(y: float, x: float) -> float:
    """Return atan2 to about 1e-5 radians, with a polynomial that is several times faster."""
    ratio = min(abs(x), abs(y)) / (max(abs(x), abs(y)) + 1e-12)
    square = ratio * ratio
    angle = ratio * (0.999866 + square * (-0.3302995 + square * (0.180141 + square * (-0.085133 + square * 0.0208351))))
    angle = np.pi / 2 - angle if abs(y) > abs(x) else angle
    angle = np.pi - angle if x < 0 else angle
    return -angle if y < 0 else angle


@njit(inline="always")
def _sample_texture(texels: np.ndarray, offset: int, width: int, height: int, u: float, v: float) -> _Vector:
    """Sample a repeating texture with bilinear filtering."""
    x, y = (u - np.floor(u)) * width + 0.5, (v - np.floor(v)) * height + 0.5
    right, bottom = int(x), int(y)
    x, y = x - right, y - bottom
    left, top = (right if right > 0 else width) - 1, (bottom if bottom > 0 else height) - 1
    right, bottom = right if right < width else 0, bottom if bottom < height else 0
    a, b = np.uint64(offset + top * width + left), np.uint64(offset + top * width + right)
    c, d = np.uint64(offset + bottom * width + left), np.uint64(offset + bottom * width + right)
    wa, wb, wc, wd = (1 - x) * (1 - y), x * (1 - y), (1 - x) * y, x * y
    return (
        wa * texels[a, 0] + wb * texels[b, 0] + wc * texels[c, 0] + wd * texels[d, 0],
        wa * texels[a, 1] + wb * texels[b, 1] + wc * texels[c, 1] + wd * texels[d, 1],
        wa * texels[a, 2] + wb * texels[b, 2] + wc * texels[c, 2] + wd * texels[d, 2],
    )


@njit(inline="always")
def _filter_shadow_map(shadow_map: np.ndarray, x: float, y: float, z: float, radius: float) -> float:
    """Return the lit fraction of a box filter of half-width `radius` texels (percentage-closer filtering)."""
    lit_fraction = 1.0
    if min(x, y) > radius + 1 and max(x, y) < len(shadow_map) - radius - 2:
        for row in range(int(y - radius + 0.5), int(y + radius + 0.5) + 1):
            row_weight = min(radius + 0.5 - abs(row - y), 1.0)
            for column in range(int(x - radius + 0.5), int(x + radius + 0.5) + 1):
                is_occluded = shadow_map[np.uint32(row), np.uint32(column)] < z
                column_weight = min(radius + 0.5 - abs(column - x), 1.0)
                lit_fraction -= is_occluded * row_weight * column_weight / (4 * radius * radius)
    return max(lit_fraction, 0.0)
