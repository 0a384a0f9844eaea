"""A person's appearance: skin, clothes, hair and accessories."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import cv2
import numpy as np

from kinesphere.datasets.rendering.accessories import sample_collar, sample_glasses, sample_wristband
from kinesphere.datasets.rendering.assets import Assets, read_texture, sample_item, sample_photo_crop
from kinesphere.datasets.rendering.body import SKIN_VERTEX_COUNT, Body
from kinesphere.datasets.rendering.garments import Garment, load_template_garment, read_garment
from kinesphere.datasets.rendering.meshes import compute_vertex_normals
from kinesphere.datasets.rendering.rig import NODE_INDEX
from kinesphere.datasets.rendering.scene import PAINT_LAYER, TEXTURE_LAYER, Material, SkinnedMesh
from kinesphere.datasets.rendering.textures import (
    generate_crease_texture,
    gray_to_rgba,
    paint_outfit_chart,
    sample_color,
    sample_fabric,
    sample_skin_tone,
    sample_value_noise,
)
from kinesphere.motion.skeleton import SIDES

_HAIR_COLORS = np.array(
    [(0.07, 0.06, 0.06), (0.18, 0.12, 0.08), (0.35, 0.23, 0.14), (0.7, 0.57, 0.36), (0.5, 0.23, 0.1), (0.65,) * 3]
)
_HAIR_COLOR_PROBABILITIES = (0.35, 0.25, 0.15, 0.12, 0.05, 0.08)
_FABRIC_TINT = np.full(3, 1.22)  # compensates for the mean of the crease texture
_CREASE_TEXTURE_COUNT = 24
_OUTFIT_MESH_PROBABILITY = 0.55
_COLLAR_PROBABILITY = 0.4
_HAT_PROBABILITY = 0.05
_HAIR_PROBABILITY = 0.92
_BEARD_PROBABILITY = 0.3
_GLASSES_PROBABILITY = 0.25
_WRISTBAND_PROBABILITY = 0.18
# With domain randomization only.
_PHOTO_FABRIC_PROBABILITY = 0.25
_TOPLESS_PROBABILITY = 0.08
_BALD_PROBABILITY = 0.2
_MOTTLED_SKIN_PROBABILITY = 0.5


def sample_person_meshes(
    rng: np.random.Generator, body: Body, assets: Assets, texture_size: int, domain_randomization: bool = False
) -> list[SkinnedMesh]:
    """Sample the meshes of one person in the rest pose, with textures at most `texture_size` pixels wide.

    `domain_randomization` adds photos as fabric, mottled skin, bare trunks and more bald heads.
    """

    def is_randomized(probability: float) -> bool:
        return domain_randomization and rng.random() < probability

    if assets.panoramas and is_randomized(_PHOTO_FABRIC_PROBABILITY):
        fabric = np.tile(sample_photo_crop(rng, assets, (texture_size // 4,) * 2), (4, 4, 1))
    else:
        fabric = sample_fabric(rng, texture_size)
    is_topless = is_randomized(_TOPLESS_PROBABILITY)
    chart = paint_outfit_chart(rng, fabric, is_topless)
    is_hidden = np.zeros(len(body.vertices), bool)
    if assets.outfits and not is_topless and rng.random() < _OUTFIT_MESH_PROBABILITY:
        outfit = read_garment(sample_item(rng, assets.outfits))
        meshes = [_fit_garment(outfit, body, _sample_outfit_material(rng, outfit, chart, texture_size))]
        is_hidden[outfit.hidden_vertices] = True
    else:
        meshes = [_sample_painted_outfit(rng, body, chart)]
        is_hidden[:SKIN_VERTEX_COUNT] = _find_hidden_skin(chart)
        if not is_topless and rng.random() < _COLLAR_PROBABILITY:
            meshes.append(sample_collar(rng, body, chart))
    hair_color = rng.choice(_HAIR_COLORS, p=_HAIR_COLOR_PROBABILITIES) * rng.uniform(0.8, 1.2)
    optional_garments = [
        (assets.shoes, 1, None),
        (assets.hats, _HAT_PROBABILITY, sample_color(rng)),
        (assets.hair, 0 if is_randomized(_BALD_PROBABILITY) else _HAIR_PROBABILITY, hair_color),
        (assets.eyebrows, 1, None),
    ]
    for paths, probability, color in optional_garments:
        if paths and rng.random() < probability:
            garment = read_garment(sample_item(rng, paths))
            meshes.append(_fit_garment(garment, body, _create_garment_material(garment, color, texture_size // 2)))
            is_hidden[garment.hidden_vertices] = True
    if not assets.hair or rng.random() < _BEARD_PROBABILITY * body.masculinity:
        meshes.append(_sample_hair_shell(rng, body, hair_color, is_beard=bool(assets.hair)))
    if rng.random() < _GLASSES_PROBABILITY:
        meshes += sample_glasses(rng, body)
    meshes += [sample_wristband(rng, body, side) for side in SIDES if rng.random() < _WRISTBAND_PROBABILITY]
    skin_material = replace(_sample_skin_material(rng, assets, texture_size), cull_back_faces=True)
    if is_randomized(_MOTTLED_SKIN_PROBABILITY):
        skin_material = _add_mottling(rng, skin_material)
    skin = _fit_garment(load_template_garment("skin"), body, skin_material)
    return [*meshes, _sample_eyes(rng, body), _select_triangles(skin, ~is_hidden[skin.triangles].all(1))]


def _fit_garment(garment: Garment, body: Body, material: Material) -> SkinnedMesh:
    vertices = garment.binding.compute_vertices(body.vertices)
    return SkinnedMesh(
        vertices, garment.triangles, garment.uv, garment.paint_uv, garment.bones, garment.weights, material
    )


def _select_triangles(mesh: SkinnedMesh, mask: np.ndarray) -> SkinnedMesh:
    return replace(mesh, triangles=mesh.triangles[mask], uv=mesh.uv[mask])


@cache
def _compute_mean_color(path: Path) -> np.ndarray:
    texels = read_texture(path, 64).reshape(-1, 4) / 255
    return np.maximum(np.average(texels[:, :3], 0, texels[:, 3] + 1e-6), 0.02)


def _sample_skin_material(rng: np.random.Generator, assets: Assets, texture_size: int) -> Material:
    tone = sample_skin_tone(rng)
    gloss = rng.uniform(0, 0.45) ** 2
    if not assets.skins or rng.random() < 0.08:
        texture = gray_to_rgba(0.8 + 0.02 * sample_value_noise(rng, (60, 60), (128, 128)))
        return Material(tone / 0.8, texture, gloss=gloss)
    mean_colors = np.array([_compute_mean_color(path) for path in assets.skins])
    index = np.argmin(abs(mean_colors.mean(1) - tone.mean()) + rng.uniform(0, 0.3, len(mean_colors)))
    return Material(tone / mean_colors[index], read_texture(assets.skins[index], texture_size), gloss=gloss)


def _add_mottling(rng: np.random.Generator, material: Material) -> Material:
    """Modulate the material with low-frequency noise, which stands for uneven light and pigmentation."""
    grid_size = int(rng.integers(8, 48))
    noise = sample_value_noise(rng, (grid_size, grid_size), (128, 128))
    paint = gray_to_rgba(0.7 + rng.uniform(0.02, 0.12) * noise)
    return replace(material, tint=material.tint / 0.7, paint=paint)


def _create_garment_material(garment: Garment, color: np.ndarray | None, texture_size: int) -> Material:
    """Return the garment's own texture, recolored if `color` is given."""
    if garment.texture_path is None:
        return Material(np.full(3, 0.3) if color is None else color)
    if color is None:
        texture = read_texture(garment.texture_path, texture_size)
        return Material(np.ones(3), texture, gloss=0.02, alpha_layer=TEXTURE_LAYER)
    texture = _extract_detail(garment.texture_path, texture_size, 0.5)
    return Material(color * 2, texture, gloss=0.03, alpha_layer=TEXTURE_LAYER)


@cache
def _extract_detail(path: Path, texture_size: int, mean_level: float) -> np.ndarray:
    """Return a texture's high-pass luminance, which has its seams and creases, around `mean_level`."""
    texture = read_texture(path, texture_size)
    gray = cv2.cvtColor(texture, cv2.COLOR_RGBA2GRAY).astype(np.float32) + 10
    detail = gray_to_rgba(mean_level * (gray / cv2.GaussianBlur(gray, (0, 0), texture_size / 70)).clip(0.4, 1.6))
    detail[..., 3] = texture[..., 3]
    return detail


def _sample_outfit_material(
    rng: np.random.Generator, outfit: Garment, chart: np.ndarray, texture_size: int
) -> Material:
    gloss = rng.uniform(0, 0.2) ** 2
    if outfit.texture_path is not None and rng.random() < 0.3:
        texture = read_texture(outfit.texture_path, texture_size)
        if rng.random() < 0.6:
            texture = texture.take([*rng.permutation(3), 3], 2)
        return Material(rng.uniform(0.85, 1.15, 3) * rng.uniform(0.6, 1.2), texture, gloss=gloss)
    # The mesh has its own cuffs and neckline, so the chart's transparent areas take the color of the shoulder.
    shoulder_color = chart[len(chart) // 5, round(0.55 * len(chart))].view(np.uint32)
    opaque_chart = np.where(chart[..., 3:] == 0, shoulder_color, chart.view(np.uint32)).view(np.uint8)
    if outfit.texture_path is None:
        return Material(_FABRIC_TINT, generate_crease_texture(0), opaque_chart, gloss)
    return Material(_FABRIC_TINT, _extract_detail(outfit.texture_path, texture_size, 0.8), opaque_chart, gloss)


def _sample_painted_outfit(rng: np.random.Generator, body: Body, chart: np.ndarray) -> SkinnedMesh:
    """Paint `chart` on a shell that is offset from the skin in random waves."""
    tights = load_template_garment("tights")
    creases = generate_crease_texture(int(rng.integers(_CREASE_TEXTURE_COUNT)))
    mesh = _fit_garment(tights, body, Material(_FABRIC_TINT, creases, chart, rng.uniform(0, 0.25) ** 2, PAINT_LAYER))
    waves = np.sin(mesh.vertices @ rng.normal(0, 55, (3, 5)) + rng.uniform(0, 7, 5)).mean(1)
    neck_distance = np.linalg.norm(mesh.vertices - body.nodes[NODE_INDEX["neck"]], axis=1)
    offsets = 0.002 + rng.uniform(0.001, 0.016) * (1 + 1.2 * waves).clip(0) * (neck_distance / 0.25).clip(0, 1) ** 2
    vertices = mesh.vertices + compute_vertex_normals(mesh.vertices, mesh.triangles) * offsets[:, None]
    return replace(mesh, vertices=vertices, uv=tights.paint_uv[tights.triangles] * rng.uniform(1, 2.5))


def _find_hidden_skin(chart: np.ndarray) -> np.ndarray:
    """Return the (skin vertices,) mask of vertices well inside the painted outfit."""
    size = len(chart)
    eroded_alpha = cv2.erode(chart[..., 3], np.ones((size // 40,) * 2, np.uint8))
    skin = load_template_garment("skin")
    columns, rows = (skin.paint_uv * size).astype(int).T
    is_near_neck = np.isin(skin.bones[:, :2], (NODE_INDEX["neck"], NODE_INDEX["head"])).any(1)
    is_on_hand = np.isin(skin.bones, (NODE_INDEX["left_wrist"], NODE_INDEX["right_wrist"])).any(1)
    return (eroded_alpha[rows, columns] > 0) & ~is_near_neck & ~is_on_hand


def _sample_hair_shell(rng: np.random.Generator, body: Body, color: np.ndarray, is_beard: bool) -> SkinnedMesh:
    """Sample a thin shell over the jaw if `is_beard`, and otherwise over the scalp."""
    material = Material(color * 1.4, gray_to_rgba(0.7 + 0.15 * sample_value_noise(rng, (256, 256), (256, 256))))
    mesh = _fit_garment(load_template_garment("skin"), body, material)
    x, y, z = (mesh.vertices - body.nodes[NODE_INDEX["nose"]]).T
    if is_beard:
        has_hair = (y > 0.055 - 0.5 * abs(x)) & (z < rng.uniform(0.06, 0.11))
    else:
        has_hair = y < -0.085 + rng.uniform(0.6, 1) * np.maximum(z - 0.07, 0)
    mesh = _select_triangles(mesh, (has_hair & (mesh.bones[:, 0] == NODE_INDEX["head"]))[mesh.triangles].all(1))
    thickness = rng.uniform(0.002, 0.005 if is_beard else 0.012)
    return replace(mesh, vertices=mesh.vertices + thickness * compute_vertex_normals(mesh.vertices, mesh.triangles))


def _sample_eyes(rng: np.random.Generator, body: Body) -> SkinnedMesh:
    texture = np.full((64, 64, 4), 215, np.uint8)
    iris_color = (70, 45, 30, 255) if rng.random() < 0.7 else (80, 105, 120, 255)
    cv2.circle(texture, (32, 32), 12, iris_color, -1)
    cv2.circle(texture, (32, 32), 5, (10, 10, 10, 255), -1)
    material = Material(np.ones(3), paint=texture, gloss=0.3, cull_back_faces=True)
    mesh = _fit_garment(load_template_garment("eyes"), body, material)
    x, y, _ = body.nodes[NODE_INDEX["left_eye"]]
    offsets = np.column_stack([abs(mesh.vertices[:, 0]) - x, mesh.vertices[:, 1] - y])
    return replace(mesh, paint_uv=0.5 + offsets / 0.032)
