"""Ray casting for any lens: finds the nearest triangle along every ray.

The rays are binned once into the cells of a cube map around the camera. A triangle is then tested only against the
rays in the cells that it overlaps, so seams, poles and image-circle boundaries need no special case.
"""

from typing import NamedTuple

import numpy as np
from numba import njit

from kinesphere.datasets.rendering.scene import Scene
from kinesphere.lenses.lens import Lens

type _Vector = tuple[float, float, float]

_SUBPIXEL_OFFSETS = np.array([(0.375, 0.125), (0.875, 0.375), (0.125, 0.625), (0.625, 0.875)], np.float32)
_RAYS_PER_CELL = 1.5
_MIN_OPAQUE_ALPHA = 110


class RayGrid(NamedTuple):
    """Four rays per pixel, binned into a cube map. Face 2a is on the positive side of axis a, and 2a + 1 opposite.

    Attributes:
        center_rays: (rows, columns, 3), the unit ray through each pixel's center; zero outside the image circle.
        ray_indices: (rows, columns, 4), each pixel's indices into `rays`.
        rays: (rays + 1, 3), unit vectors sorted by cell. The last is a sentinel for pixels outside the image circle.
        face_bounds: (6, 4), each face's minimum u and v, and its cells per unit of u and of v.
        cell_offsets: (6, cells, cells + 1), the index of each cell's first ray, by face, v and u.
    """

    center_rays: np.ndarray
    ray_indices: np.ndarray
    rays: np.ndarray
    face_bounds: np.ndarray
    cell_offsets: np.ndarray


class RayHits(NamedTuple):
    """The nearest intersection of each ray.

    Attributes:
        triangle_indices: (rays + 1,), or -1 for a miss.
        coordinates: (rays + 1, 3), the inverse distance and the barycentric weights of corners 1 and 2.
    """

    triangle_indices: np.ndarray
    coordinates: np.ndarray


def build_ray_grid(lens: Lens) -> RayGrid:
    width, height = lens.size
    pixel_corners = np.stack(np.meshgrid(np.arange(width), np.arange(height)), -1).astype(np.float32)
    rays = lens.pixels_to_rays(pixel_corners[:, :, None] + _SUBPIXEL_OFFSETS).reshape(-1, 3)
    valid_indices = np.flatnonzero(np.isfinite(rays).all(1))
    rays = rays[valid_indices]
    indices = np.arange(len(rays))
    axes = abs(rays).argmax(1)
    faces = 2 * axes + (rays[indices, axes] < 0)
    uv = np.column_stack([rays[indices, (axes + shift) % 3] for shift in (1, 2)]) / abs(rays[indices, axes, None])
    cell_count = max(int(np.sqrt(np.bincount(faces).max() / _RAYS_PER_CELL)), 1)
    face_bounds = np.tile([2.0, 2, 1, 1], (6, 1))
    for face in np.unique(faces):
        face_uv = uv[faces == face]
        face_bounds[face] = (*face_uv.min(0), *(cell_count / (np.ptp(face_uv, axis=0) + 1e-5)))
    columns, rows = ((uv - face_bounds[faces, :2]) * face_bounds[faces, 2:]).astype(int).clip(0, cell_count - 1).T
    cell_keys = (faces * cell_count + rows) * (cell_count + 1) + columns
    order = np.argsort(cell_keys, kind="stable")
    ray_indices = np.full(width * height * 4, len(rays), np.int32)
    ray_indices[valid_indices[order]] = indices
    cell_offsets = np.searchsorted(cell_keys[order], np.arange(6 * cell_count * (cell_count + 1))).astype(np.int32)
    return RayGrid(
        center_rays=np.nan_to_num(lens.pixels_to_rays(pixel_corners + np.float32(0.5))).astype(np.float32),
        ray_indices=ray_indices.reshape(height, width, 4),
        rays=np.concatenate([rays[order], np.zeros((1, 3))], dtype=np.float32),
        face_bounds=face_bounds,
        cell_offsets=cell_offsets.reshape(6, cell_count, cell_count + 1),
    )


@njit(cache=True, fastmath=True, error_model="numpy")
def apply_skinning(scene: Scene, transforms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return vertices and normals, each (vertices, 3), after linear blend skinning with `transforms` (bones, 3, 4)."""
    rest_points = scene.vertices
    rest_normals = scene.normals
    bones = scene.bones
    weights = scene.weights
    points = np.zeros_like(rest_points)
    normals = np.zeros_like(rest_points)
    for vertex in range(len(points)):
        x, y, z = rest_points[vertex, 0], rest_points[vertex, 1], rest_points[vertex, 2]
        nx, ny, nz = rest_normals[vertex, 0], rest_normals[vertex, 1], rest_normals[vertex, 2]
        for influence in range(4):
            weight = weights[vertex, influence]
            if weight == 0:
                break
            bone = bones[vertex, influence]
            for axis in range(3):
                p, q, r = transforms[bone, axis, 0], transforms[bone, axis, 1], transforms[bone, axis, 2]
                points[vertex, axis] += weight * (p * x + q * y + r * z + transforms[bone, axis, 3])
                normals[vertex, axis] += weight * (p * nx + q * ny + r * nz)
    return points, normals


@njit(cache=True, fastmath=True, error_model="numpy")
def cast_rays(grid: RayGrid, scene: Scene, points: np.ndarray) -> RayHits:
    """Intersect every ray with the scene, whose vertices are at `points` (vertices, 3) in the camera frame."""
    # Numba reference-counts every access to a tuple's array, so they are bound outside the loops.
    _, _, rays, bounds, cell_offsets = grid
    triangles = scene.triangles
    uv = scene.uv
    layers = scene.layers
    texels = scene.texels
    material_indices = scene.material_indices
    alpha_layers = scene.alpha_layer
    cull_back_faces = scene.cull_back_faces
    hit_triangles = np.full(len(rays), -1, np.int32)
    coordinates = np.zeros((len(rays), 3), np.float32)
    cell_count = cell_offsets.shape[1]
    cells = _locate_vertices(points, bounds, cell_count)
    for triangle in range(len(triangles)):
        i, j, k = (
            np.uint32(triangles[triangle, 0]),
            np.uint32(triangles[triangle, 1]),
            np.uint32(triangles[triangle, 2]),
        )
        a, b, c = _get_point(points, i), _get_point(points, j), _get_point(points, k)
        e0 = _cross(b, c)
        volume = a[0] * e0[0] + a[1] * e0[1] + a[2] * e0[2]
        material = material_indices[triangle]
        if (-volume if cull_back_faces[material] else abs(volume)) < 1e-14:
            continue
        e1, e2 = _cross(c, a), _cross(a, b)
        scale = 1 / volume
        layer = alpha_layers[material]
        is_on_one_face = (cells[i, 0] == cells[j, 0]) & (cells[i, 0] == cells[k, 0])
        for face in range(cells[i, 0] if is_on_one_face else 0, cells[i, 0] + 1 if is_on_one_face else 6):
            if is_on_one_face:
                u0, u1 = min(cells[i, 1], cells[j, 1], cells[k, 1]), max(cells[i, 1], cells[j, 1], cells[k, 1])
                v0, v1 = min(cells[i, 2], cells[j, 2], cells[k, 2]), max(cells[i, 2], cells[j, 2], cells[k, 2])
            else:
                extent = _compute_extent(_to_face_frame(a, face), _to_face_frame(b, face), _to_face_frame(c, face))
                u0 = _find_cell(extent[0], bounds, face, 0, cell_count)
                u1 = _find_cell(extent[1], bounds, face, 0, cell_count)
                v0 = _find_cell(extent[2], bounds, face, 1, cell_count)
                v1 = _find_cell(extent[3], bounds, face, 1, cell_count)
            start, stop = max(u0, 0), min(u1 + 1, cell_count)
            if start >= stop:
                continue
            for row in range(max(v0, 0), min(v1 + 1, cell_count)):
                for ray in range(np.uint32(cell_offsets[face, row, start]), np.uint32(cell_offsets[face, row, stop])):
                    x, y, z = rays[ray, 0], rays[ray, 1], rays[ray, 2]
                    w0 = (e0[0] * x + e0[1] * y + e0[2] * z) * scale
                    w1 = (e1[0] * x + e1[1] * y + e1[2] * z) * scale
                    w2 = (e2[0] * x + e2[1] * y + e2[2] * z) * scale
                    inverse_distance = w0 + w1 + w2
                    if min(min(w0, w1), min(w2, inverse_distance - coordinates[ray, 0])) < 0:
                        continue
                    w0, w1, w2 = w0 / inverse_distance, w1 / inverse_distance, w2 / inverse_distance
                    if layer >= 0:
                        u, v = interpolate_uv(uv, triangle, layer, (w0, w1, w2))
                        width, height = layers[material, layer, 1], layers[material, layer, 2]
                        texel_row = min(int((v - np.floor(v)) * height), height - 1)
                        texel_column = min(int((u - np.floor(u)) * width), width - 1)
                        if texels[layers[material, layer, 0] + texel_row * width + texel_column, 3] < _MIN_OPAQUE_ALPHA:
                            continue
                    hit_triangles[ray] = triangle
                    coordinates[ray, 0], coordinates[ray, 1], coordinates[ray, 2] = inverse_distance, w1, w2
    return RayHits(hit_triangles, coordinates)


@njit(cache=True, fastmath=True, error_model="numpy")
def render_depth_map(points: np.ndarray, triangles: np.ndarray, size: int) -> np.ndarray:
    """Return the (size, size) minimum z of triangles whose `points` (vertices, 3) have x and y in texels."""
    depth = np.full((size, size), 1e9, np.float32)
    for triangle in range(len(triangles)):
        a = _get_point(points, triangles[triangle, 0])
        b = _get_point(points, triangles[triangle, 1])
        c = _get_point(points, triangles[triangle, 2])
        min_x = max(int(np.ceil(min(a[0], b[0], c[0]))), 0)
        max_x = min(int(np.floor(max(a[0], b[0], c[0]))), size - 1)
        min_y = max(int(np.ceil(min(a[1], b[1], c[1]))), 0)
        max_y = min(int(np.floor(max(a[1], b[1], c[1]))), size - 1)
        area = (b[0] - a[0]) * (c[1] - a[1]) - (b[1] - a[1]) * (c[0] - a[0])
        if min_x > max_x or min_y > max_y or area == 0:
            continue
        for y in range(min_y, max_y + 1):
            for x in range(min_x, max_x + 1):
                w1 = ((x - a[0]) * (c[1] - a[1]) - (y - a[1]) * (c[0] - a[0])) / area
                w2 = ((b[0] - a[0]) * (y - a[1]) - (b[1] - a[1]) * (x - a[0])) / area
                if min(w1, w2, 1 - w1 - w2) >= 0:
                    depth[y, x] = min(depth[y, x], a[2] + w1 * (b[2] - a[2]) + w2 * (c[2] - a[2]))
    return depth


@njit(inline="always")
def interpolate_uv(uv: np.ndarray, triangle: int, layer: int, weights: _Vector) -> tuple[float, float]:
    """Return the texture coordinates of a triangle's point with barycentric `weights`."""
    w0, w1, w2 = weights
    return (
        w0 * uv[triangle, layer, 0, 0] + w1 * uv[triangle, layer, 1, 0] + w2 * uv[triangle, layer, 2, 0],
        w0 * uv[triangle, layer, 0, 1] + w1 * uv[triangle, layer, 1, 1] + w2 * uv[triangle, layer, 2, 1],
    )


@njit(inline="always")
def _get_point(points: np.ndarray, index: int | np.integer) -> _Vector:
    # Double precision, because the rays to the corners of a small, distant triangle are nearly parallel.
    return np.float64(points[index, 0]), np.float64(points[index, 1]), np.float64(points[index, 2])


@njit(inline="always")
def _cross(a: _Vector, b: _Vector) -> _Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@njit(inline="always")
def _find_cell(coordinate: float, bounds: np.ndarray, face: int, axis: int, cell_count: int) -> int:
    """Return a cell index, or -1 or `cell_count` for a coordinate outside the face's bounds."""
    return int(min(max((coordinate - bounds[face, axis]) * bounds[face, axis + 2] + 1, 0), cell_count + 1)) - 1


@njit(fastmath=True, error_model="numpy")
def _locate_vertices(points: np.ndarray, bounds: np.ndarray, cell_count: int) -> np.ndarray:
    """Return (vertices, 3): the cube face, and the cell index along u and v."""
    cells = np.empty((len(points), 3), np.int64)
    for vertex in range(len(points)):
        x, y, z = abs(points[vertex, 0]), abs(points[vertex, 1]), abs(points[vertex, 2])
        axis = 0 if x >= y and x >= z else 1 if y >= z else 2
        face = 2 * axis + (points[vertex, axis] < 0)
        u, v, depth = _to_face_frame(_get_point(points, vertex), face)
        depth = max(depth, 1e-12)
        cells[vertex, 0] = face
        cells[vertex, 1] = _find_cell(u / depth, bounds, face, 0, cell_count)
        cells[vertex, 2] = _find_cell(v / depth, bounds, face, 1, cell_count)
    return cells


@njit(inline="always")
def _to_face_frame(point: _Vector, face: int) -> _Vector:
    """Return the point's coordinates along a cube face's u, v and outward axes."""
    x, y, z = point
    sign = 1 - 2 * (face & 1)
    if face < 2:
        return y, z, sign * x
    return (z, x, sign * y) if face < 4 else (x, y, sign * z)


@njit(fastmath=True, error_model="numpy")
def _compute_extent(a: _Vector, b: _Vector, c: _Vector) -> tuple[float, float, float, float]:
    """Return the minimum and maximum u, then v, of a triangle in a cube face's frame."""
    if min(a[2], b[2], c[2]) > 1e-6:
        p, q, r = 1 / a[2], 1 / b[2], 1 / c[2]
        u = (a[0] * p, b[0] * q, c[0] * r)
        v = (a[1] * p, b[1] * q, c[1] * r)
        return min(u), max(u), min(v), max(v)
    is_outside = max(a[2], b[2], c[2]) <= 0
    for axis in (0, 1):
        for sign in (1, -1):
            is_outside |= min(sign * a[axis] - a[2], sign * b[axis] - b[2], sign * c[axis] - c[2]) > 0
    return (-9.0, -9.0, -9.0, -9.0) if is_outside else (-1.0, 1.0, -1.0, 1.0)
