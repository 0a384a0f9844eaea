"""Materials and skinned meshes, and their packing into the flat arrays that the compiled kernels take."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from kinesphere.datasets.rendering.meshes import Mesh, compute_vertex_normals

TEXTURE_LAYER = 0
PAINT_LAYER = 1
NO_LAYER = -1
_WHITE_TEXTURE = np.full((1, 1, 4), 255, np.uint8)


@dataclass(frozen=True)
class Material:
    """A surface whose color is `tint` × `texture` × `paint`. Both layers are repeating RGBA uint8 images.

    Attributes:
        gloss: The strength of specular highlights.
        alpha_layer: The layer whose alpha channel is used for alpha testing, or `NO_LAYER`.
        cull_back_faces: Whether triangles that face away from the camera are skipped.
    """

    tint: np.ndarray
    texture: np.ndarray = field(default_factory=lambda: _WHITE_TEXTURE)
    paint: np.ndarray = field(default_factory=lambda: _WHITE_TEXTURE)
    gloss: float = 0.0
    alpha_layer: int = NO_LAYER
    cull_back_faces: bool = False


@dataclass(frozen=True)
class SkinnedMesh:
    """A mesh with one material. The arrays are as in `Garment`."""

    vertices: np.ndarray
    triangles: np.ndarray
    uv: np.ndarray
    paint_uv: np.ndarray
    bones: np.ndarray
    weights: np.ndarray
    material: Material


class Scene(NamedTuple):
    """All meshes concatenated, without unreferenced vertices.

    Attributes:
        uv: (triangles, 2, 3, 2), by layer and corner.
        material_indices: (triangles,), into the per-material arrays that follow.
        layers: (materials, 2, 3), each layer's offset into `texels`, width and height.
        tints: (materials, 3).
        texels: (texels, 4) RGBA uint8.
    """

    vertices: np.ndarray
    normals: np.ndarray
    bones: np.ndarray
    weights: np.ndarray
    triangles: np.ndarray
    uv: np.ndarray
    material_indices: np.ndarray
    layers: np.ndarray
    tints: np.ndarray
    gloss: np.ndarray
    alpha_layer: np.ndarray
    cull_back_faces: np.ndarray
    texels: np.ndarray


def create_rigid_mesh(mesh: Mesh, bone: int, material: Material, uv: np.ndarray | None = None) -> SkinnedMesh:
    """Bind `mesh` to one bone. Both layers use `uv` (vertices, 2), which defaults to an oblique projection."""
    vertices, triangles = mesh
    uv = vertices[:, :2] + 0.7 * vertices[:, 2:] if uv is None else uv
    weights = np.tile(np.array([1, 0, 0, 0], np.float32), (len(vertices), 1))
    return SkinnedMesh(vertices, triangles, uv[triangles], uv, np.full((len(vertices), 4), bone), weights, material)


def pack_scene(meshes: list[SkinnedMesh], bone_offsets: list[int]) -> Scene:
    """Concatenate `meshes`, adding `bone_offsets` to each mesh's bone indices."""

    def concatenate(arrays: list[np.ndarray], dtype: type) -> np.ndarray:
        return np.concatenate(arrays, dtype=dtype, casting="unsafe")

    vertex_offsets = np.cumsum([0, *(len(mesh.vertices) for mesh in meshes)])
    triangles = concatenate(
        [mesh.triangles + offset for mesh, offset in zip(meshes, vertex_offsets[:-1], strict=True)], np.int32
    )
    paint_uv = concatenate([mesh.paint_uv for mesh in meshes], np.float32).take(triangles, 0)
    is_referenced = np.bincount(triangles.ravel(), minlength=vertex_offsets[-1]) > 0
    triangles = (np.cumsum(is_referenced, dtype=np.int32) - 1).take(triangles)
    vertices = concatenate([mesh.vertices for mesh in meshes], np.float32)[is_referenced]
    bones = concatenate([mesh.bones + offset for mesh, offset in zip(meshes, bone_offsets, strict=True)], np.int32)
    materials = [mesh.material for mesh in meshes]
    images = [image for material in materials for image in (material.texture, material.paint)]
    unique_images = {id(image): image.reshape(-1, 4) for image in images}
    texel_offsets = dict(zip(unique_images, np.cumsum([0, *map(len, unique_images.values())]), strict=False))
    layers = [(texel_offsets[id(image)], image.shape[1], image.shape[0]) for image in images]
    return Scene(
        vertices=vertices,
        normals=compute_vertex_normals(vertices, triangles),
        bones=bones[is_referenced],
        weights=concatenate([mesh.weights for mesh in meshes], np.float32)[is_referenced],
        triangles=triangles,
        uv=np.stack([concatenate([mesh.uv for mesh in meshes], np.float32), paint_uv], 1),
        material_indices=np.repeat(np.arange(len(meshes), dtype=np.int32), [len(mesh.triangles) for mesh in meshes]),
        layers=np.array(layers).reshape(-1, 2, 3),
        tints=np.array([material.tint for material in materials], np.float32),
        gloss=np.array([material.gloss for material in materials], np.float32),
        alpha_layer=np.array([material.alpha_layer for material in materials], np.int32),
        cull_back_faces=np.array([material.cull_back_faces for material in materials]),
        texels=np.concatenate(list(unique_images.values())),
    )
