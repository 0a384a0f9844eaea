"""Meshes that are bound to the body: its skin, a plain shell, and MakeHuman's clothes and hair."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal

import numpy as np

from kinesphere.datasets.rendering.body import MAKEHUMAN_TO_WORLD_SCALE, load_body_model
from kinesphere.datasets.rendering.meshes import read_obj
from kinesphere.datasets.rendering.rig import (
    NODE_INDEX,
    compute_bone_transforms,
    compute_rig_t_pose,
    create_t_pose_rotations,
    fit_rig,
)
from kinesphere.datasets.rendering.textures import (
    CHART_ANKLE_Y,
    CHART_HIP_Y,
    CHART_SHOULDER_X,
    CHART_WRIST_X,
    chart_to_uv,
)
from kinesphere.errors import KinesphereError


@dataclass(frozen=True)
class SurfaceBinding:
    """Vertices defined relative to the body's surface, as in a MakeHuman `.mhclo` file.

    Attributes:
        anchors, barycentric_weights: (vertices, 3), the body vertices under each vertex and their weights.
        offsets: (vertices, 3) from that point, in units of the distances between `scale_vertices`.
        scale_vertices: (3, 2), for each axis the two body vertices whose distance scales the offsets.
    """

    anchors: np.ndarray
    barycentric_weights: np.ndarray
    offsets: np.ndarray
    scale_vertices: np.ndarray

    def compute_vertices(self, body_vertices: np.ndarray) -> np.ndarray:
        """Return (vertices, 3) on a body in the rest pose."""
        first, second = self.scale_vertices.T
        scale = abs(body_vertices[first, range(3)] - body_vertices[second, range(3)])
        return (self.barycentric_weights[:, None] @ body_vertices.take(self.anchors, 0))[:, 0] + self.offsets * scale


@dataclass(frozen=True)
class Garment:
    """A mesh that fits any body shape.

    Attributes:
        triangles: (triangles, 3), with `uv` (triangles, 3, 2).
        bones, weights: (vertices, 4), the nodes that move each vertex and their skinning weights.
        paint_uv: (vertices, 2) in the outfit chart.
        hidden_vertices: The indices of the body vertices that it covers.
    """

    binding: SurfaceBinding
    triangles: np.ndarray
    uv: np.ndarray
    bones: np.ndarray
    weights: np.ndarray
    paint_uv: np.ndarray
    hidden_vertices: np.ndarray
    texture_path: Path | None


@cache
def load_template_garment(name: Literal["skin", "tights", "eyes"]) -> Garment:
    """Return one of the body model's own meshes."""
    model = load_body_model()
    template_triangles = {"skin": model.skin, "tights": model.tights, "eyes": model.eyes}[name]
    vertex_indices, triangles = np.unique(template_triangles, return_inverse=True)
    triangles = triangles.reshape(-1, 3)
    uv = model.skin_uv if name == "skin" else np.zeros((len(triangles), 3, 2), np.float32)
    binding = SurfaceBinding(
        anchors=np.tile(vertex_indices[:, None], 3),
        barycentric_weights=np.tile(np.array([1, 0, 0], np.float32), (len(vertex_indices), 1)),
        offsets=np.zeros((len(vertex_indices), 3), np.float32),
        scale_vertices=np.zeros((3, 2), int),
    )
    return _create_garment(binding, triangles, uv, [], None)


@cache
def read_garment(path: Path) -> Garment:
    """Read a MakeHuman `.mhclo` file with its mesh and material."""
    try:
        return _parse_mhclo(path)
    except (OSError, ValueError, KeyError, IndexError) as error:
        raise KinesphereError(f"Cannot read the garment {path} ({error}): fix or remove it.") from error


def _parse_mhclo(path: Path) -> Garment:
    properties: dict[str, list[str]] = {}
    rows: list[list[str]] = []
    hidden_vertices: list[int] = []
    for tokens in _read_tokens(path):
        if not tokens[0].isdigit():
            properties[tokens[0]] = tokens[1:]
        elif "delete_verts" in properties:
            for vertex_range in " ".join(tokens).replace(" - ", "-").split():
                hidden_vertices += range(int(vertex_range.partition("-")[0]), int(vertex_range.rpartition("-")[2]) + 1)
        else:  # A single index binds the vertex to one body vertex.
            rows.append(tokens if len(tokens) > 1 else [*tokens * 3, "1", *["0"] * 5])
    table = np.array(rows, float)
    scales = np.array([properties.get(f"{axis}_scale", [0, 0, 1]) for axis in "xyz"], float)
    binding = SurfaceBinding(
        anchors=table[:, :3].astype(int),
        barycentric_weights=table[:, 3:6].astype(np.float32),
        offsets=(table[:, 6:] * np.sign(MAKEHUMAN_TO_WORLD_SCALE) / scales[:, 2]).astype(np.float32),
        scale_vertices=scales[:, :2].astype(int),
    )
    _, triangles, uv = read_obj(path.parent / properties["obj_file"][0])
    if triangles.max() >= len(table):
        raise ValueError(f"the mesh has {triangles.max() + 1} vertices, but only {len(table)} are bound to the body")
    material_path = path.parent / properties["material"][0]
    candidates = [material_path.parent / line[1] for line in _read_tokens(material_path) if line[0] == "diffuseTexture"]
    texture_path = next((candidate for candidate in candidates if candidate.exists()), None)
    return _create_garment(binding, triangles, uv, hidden_vertices, texture_path)


def _read_tokens(path: Path) -> list[list[str]]:
    lines = path.read_text(errors="replace").splitlines()
    return [line.split() for line in lines if line.strip() and not line.startswith("#")]


def _create_garment(
    binding: SurfaceBinding,
    triangles: np.ndarray,
    uv: np.ndarray,
    hidden_vertices: list[int],
    texture_path: Path | None,
) -> Garment:
    model = load_body_model()
    dense_weights = np.einsum(
        "vk,vkn->vn", binding.barycentric_weights.clip(0), model.skinning_weights[binding.anchors]
    )
    bones = np.argsort(-dense_weights, 1)[:, :4].astype(np.int32)
    weights = np.take_along_axis(dense_weights, bones, 1) + np.array([1e-6, 0, 0, 0], np.float32)
    weights /= weights.sum(1, keepdims=True)
    paint_uv = _compute_paint_uv(binding.compute_vertices(model.vertices), bones, weights)
    return Garment(binding, triangles, uv, bones, weights, paint_uv, np.array(hidden_vertices, int), texture_path)


def _compute_paint_uv(vertices: np.ndarray, bones: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Project the vertices, skinned to the template's T-pose, onto the outfit chart."""
    model = load_body_model()
    rig = fit_rig(model.vertices[model.markers].mean(1, dtype=float))
    bone_transforms = compute_bone_transforms(rig, create_t_pose_rotations(1), np.zeros((1, 3)))[0]
    transforms = np.einsum("vk,vkab->vab", weights, bone_transforms[bones])
    t_pose = compute_rig_t_pose(rig)
    x, y, z = (np.einsum("vab,vb->va", transforms[..., :3], vertices) + transforms[..., 3]).T
    x_knots = [0, t_pose[NODE_INDEX["left_shoulder"], 0], t_pose[NODE_INDEX["left_wrist"], 0], 2]
    y_knots = [-2, t_pose[NODE_INDEX["neck"], 1], 0, t_pose[NODE_INDEX["left_ankle"], 1], 2]
    x = np.sign(x) * np.interp(abs(x), x_knots, [0, CHART_SHOULDER_X, CHART_WRIST_X, 2])
    y = np.interp(y, y_knots, [-1.5, 0, CHART_HIP_Y, CHART_ANKLE_Y, 2.5])
    # A shear keeps the texture from stretching along the sides of the trunk and the tops of the sleeves.
    arm_weight = np.clip((abs(x) - CHART_SHOULDER_X) / 0.1, 0, 1) * (y < 0.25)
    flank_weight = np.clip((y - 0.1) / 0.1, 0, 1) * (1 - arm_weight) * np.clip(x / 0.2, -1, 1)
    return chart_to_uv(x + 0.25 * flank_weight * (z - 0.03), y + 0.5 * arm_weight * z).astype(np.float32)
