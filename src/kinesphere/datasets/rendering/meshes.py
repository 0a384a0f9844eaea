"""Triangle meshes: OBJ files, normals and primitives."""

from pathlib import Path

import numpy as np

from kinesphere.geometry.rotations import build_look_at_rotation
from kinesphere.geometry.vectors import compute_perpendicular, normalize_vectors

type Mesh = tuple[np.ndarray, np.ndarray]
"""Vertices (vertices, 3) and triangles (triangles, 3)."""


def read_obj(path: Path) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Read vertices (vertices, 3), triangles (triangles, 3) and their uv (triangles, 3, 2), with v downward."""
    vertices = []
    uv = []
    triangles = []
    for line in path.read_text(errors="replace").splitlines():
        keyword, *values = line.split() or [""]
        if keyword == "v":
            vertices.append(values[:3])
        elif keyword == "vt":
            uv.append((float(values[0]), 1 - float(values[1])))
        elif keyword == "f":
            corners = (f"{corner}/".split("/") for corner in values)
            face = [(int(vertex_index) - 1, int(uv_index or 1) - 1) for vertex_index, uv_index, *_ in corners]
            triangles += [(face[0], face[index], face[index + 1]) for index in range(1, len(face) - 1)]
    indices = np.array(triangles, np.int32)
    return np.array(vertices, np.float32), indices[..., 0], np.array(uv or [(0, 0)], np.float32)[indices[..., 1]]


def compute_vertex_normals(vertices: np.ndarray, triangles: np.ndarray) -> np.ndarray:
    """Return (vertices, 3) area-weighted normals."""
    a, b, c = (vertices.take(corner, 0) for corner in triangles.T)
    face_normals = np.cross(b - a, c - a)
    sums = [np.bincount(triangles.ravel(), face_normals[:, axis].repeat(3), len(vertices)) for axis in range(3)]
    return normalize_vectors(np.stack(sums, 1)).astype(np.float32)


def create_loft(rings: np.ndarray) -> Mesh:
    """Return the surface through `rings` (rings, segments, 3), each a closed loop."""
    current = np.arange(rings.shape[0] * rings.shape[1], dtype=np.int32).reshape(rings.shape[:2])
    following = np.roll(current, -1, 1)
    triangles = [
        np.stack([current[:-1], following[:-1], following[1:]], -1),
        np.stack([current[:-1], following[1:], current[1:]], -1),
    ]
    return rings.reshape(-1, 3), np.concatenate(triangles).reshape(-1, 3)


def compute_radial_directions(axis: np.ndarray, count: int) -> np.ndarray:
    """Return (count, 3) evenly spaced unit vectors perpendicular to `axis`."""
    angles = np.linspace(0, 2 * np.pi, count, endpoint=False)[:, None]
    perpendicular = compute_perpendicular(axis)
    return np.cos(angles) * perpendicular + np.sin(angles) * np.cross(normalize_vectors(axis), perpendicular)


def create_tube(path: np.ndarray, radius: float, segment_count: int = 6) -> Mesh:
    """Return a capped tube along `path` (points, 3)."""
    frames = build_look_at_rotation(np.gradient(path, axis=0), np.linalg.svd(path - path.mean(0))[2][-1])
    angles = np.linspace(0, 2 * np.pi, segment_count, endpoint=False)[:, None]
    rings = path[:, None] + radius * (np.cos(angles) * frames[:, None, :, 0] + np.sin(angles) * frames[:, None, :, 1])
    caps = np.broadcast_to(path[[0, -1], None], (2, segment_count, 3))
    return create_loft(np.concatenate([caps[:1], rings, caps[1:]]))


def create_box(center: np.ndarray, half_extent: np.ndarray) -> Mesh:
    """Return an axis-aligned box. Each face has its own vertices, so that the edges stay sharp."""
    square = np.array([(1, -1, -1), (1, 1, -1), (1, 1, 1), (1, -1, 1)])
    corners = np.concatenate([np.roll(square * (sign, sign, 1), axis, 1) for axis in range(3) for sign in (1, -1)])
    triangles = 4 * np.arange(6)[:, None, None] + np.array([(0, 1, 2), (0, 2, 3)])
    return center + corners * half_extent, triangles.reshape(-1, 3).astype(np.int32)
