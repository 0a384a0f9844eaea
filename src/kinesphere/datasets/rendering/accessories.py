"""Rigid accessories in the body's rest pose: collars, glasses, wristbands and a camera mount."""

import numpy as np

from kinesphere.datasets.rendering.body import SKIN_VERTEX_COUNT, Body
from kinesphere.datasets.rendering.meshes import compute_radial_directions, create_box, create_loft, create_tube
from kinesphere.datasets.rendering.rig import NODE_INDEX
from kinesphere.datasets.rendering.scene import Material, SkinnedMesh, create_rigid_mesh
from kinesphere.datasets.rendering.textures import chart_to_uv, sample_color
from kinesphere.geometry.vectors import normalize_vectors

_NECK_RING_SLOPE = 0.45  # The ring is lower in front.
_NECK_RING_POINT_COUNT = 17


def sample_collar(rng: np.random.Generator, body: Body, chart: np.ndarray) -> SkinnedMesh:
    """Sample a stand-up or folded collar, or a thick roll like a scarf or hood."""
    if rng.random() < 0.6:  # the color of the top
        column, row = (chart_to_uv(np.array(0.1), np.array(0.16)) * len(chart)).astype(int)
        material = Material(chart[row, column, :3] / 255 * rng.uniform(0.8, 1.1))
    else:
        material = Material(sample_color(rng))
    if rng.random() < 0.3:
        roll = create_tube(_compute_neck_ring(body, 0.015, 0), rng.uniform(0.008, 0.025), 8)
        return create_rigid_mesh(roll, NODE_INDEX["spine"], material)
    opening_angle = rng.uniform(0, 0.6)
    upper_edge = _compute_neck_ring(body, 0.008, opening_angle + 0.1) - (0, rng.uniform(0.01, 0.03), 0)
    lower_edge = _compute_neck_ring(body, rng.uniform(0.015, 0.04), opening_angle) + np.array([0, 0.02, 0])
    rings = np.stack([upper_edge, lower_edge, _compute_neck_ring(body, 0, opening_angle)], 1)
    return create_rigid_mesh(create_loft(rings), NODE_INDEX["spine"], material)


def sample_glasses(rng: np.random.Generator, body: Body) -> list[SkinnedMesh]:
    material = Material(sample_color(rng) * rng.uniform(0.2, 1), gloss=0.2)
    center = body.nodes[NODE_INDEX["left_eye"]] + (0.002, 0.002, -0.028)
    angles = np.linspace(0, 2 * np.pi, 13)
    rim = center + np.column_stack([0.026 * np.cos(angles), rng.uniform(0.015, 0.024) * np.sin(angles), 0 * angles])
    ear = body.nodes[NODE_INDEX["left_ear"]] + (-0.006, -0.02, 0)
    temple = np.array([rim[0], (ear[0], center[1], center[2] + 0.02), ear])
    bridge = np.array([rim[6], rim[6] * (0, 1, 1) - (0, 0.004, 0.002)])
    radius = rng.uniform(0.001, 0.003)
    paths = [path * (sign, 1, 1) for path in (rim, temple, bridge) for sign in (1, -1)]
    return [create_rigid_mesh(create_tube(path, radius, 4), NODE_INDEX["head"], material) for path in paths]


def sample_wristband(rng: np.random.Generator, body: Body, side: str) -> SkinnedMesh:
    wrist = body.nodes[NODE_INDEX[f"{side}_wrist"]]
    axis = normalize_vectors(wrist - body.nodes[NODE_INDEX[f"{side}_elbow"]])
    center = wrist - rng.uniform(0.015, 0.04) * axis
    skin = body.vertices[:SKIN_VERTEX_COUNT] - center
    axial_offsets = skin @ axis
    radial_offsets = skin - axial_offsets[:, None] * axis
    nearest_vertices = np.argsort(abs(axial_offsets) + (np.linalg.norm(radial_offsets, axis=1) > 0.07))[:40]
    directions = compute_radial_directions(axis, 12)
    radii = (radial_offsets[nearest_vertices] @ directions.T).max(0)[:, None]
    half_width = rng.uniform(0.003, 0.014)
    profile = ((-half_width, -0.004), (-half_width, 0.004), (half_width, 0.004), (half_width, -0.004))
    rings = np.array([center + axial * axis + directions * (radii + radial) for axial, radial in profile])
    material = Material(sample_color(rng) * rng.uniform(0.3, 1), gloss=0.2)
    return create_rigid_mesh(create_loft(rings), NODE_INDEX[f"{side}_lower_twist"], material)


def sample_camera_mount(rng: np.random.Generator, body: Body, lens_position: np.ndarray) -> list[SkinnedMesh]:
    """Sample the housing of a camera at `lens_position` (3,), held by a strap, a chest plate or both."""
    color = np.full(3, rng.uniform(0.04, 0.2)) if rng.random() < 0.7 else sample_color(rng)
    material = Material(color, gloss=rng.uniform(0, 0.2))
    bottom = lens_position + np.array([0, rng.uniform(0.08, 0.14), 0])
    top = lens_position + np.array([0, rng.uniform(0.04, 0.07), 0])
    meshes = [create_box((top + bottom) / 2, np.array([rng.uniform(0.006, 0.02), (bottom - top)[1] / 2, 0.008]))]
    radius = rng.uniform(0.002, 0.008)
    selector = rng.random()
    if selector < 0.65:
        ring = _compute_neck_ring(body, 0.02, 1.0)
        meshes += [
            create_tube(np.array([bottom, end + np.array([0, 0.03, -0.04]), end]), radius) for end in ring[[0, -1]]
        ]
        meshes.append(create_tube(ring, radius))
    if 0.4 < selector < 0.9:
        skin = body.vertices[:SKIN_VERTEX_COUNT]
        chest = skin[skin[:, 1] > body.nodes[NODE_INDEX["neck"], 1] + 0.04]
        plate = chest[np.linalg.norm(chest - bottom, axis=1).argmin()] - (0, 0, 0.015)
        meshes.append(create_tube(np.array([bottom, plate]), radius + 0.002))
        meshes.append(create_box(plate, rng.uniform(0.3, 1, 3) * (0.05, 0.04, 0.01)))
    return [create_rigid_mesh(mesh, NODE_INDEX["spine"], material) for mesh in meshes]


def _compute_neck_ring(body: Body, clearance: float, opening_angle: float) -> np.ndarray:
    """Return (points, 3) around the base of the neck, open by `opening_angle` radians to each side of the front."""
    neck = body.nodes[NODE_INDEX["neck"]]
    skin = body.vertices[:SKIN_VERTEX_COUNT] - neck
    section = skin[(abs(skin[:, 1] + _NECK_RING_SLOPE * skin[:, 2] + 0.005) < 0.008) & (abs(skin[:, 0]) < 0.075)]
    section = section[np.linalg.norm(section, axis=1) < 0.1]
    minimum = section.min(0, initial=-0.04)
    maximum = section.max(0, initial=0.04)
    angles = np.linspace(opening_angle, 2 * np.pi - opening_angle, _NECK_RING_POINT_COUNT)
    z = (minimum[2] + maximum[2]) / 2 - ((maximum[2] - minimum[2]) / 2 + clearance) * np.cos(angles)
    return neck + np.column_stack([(maximum[0] + clearance) * np.sin(angles), -_NECK_RING_SLOPE * z, z])
