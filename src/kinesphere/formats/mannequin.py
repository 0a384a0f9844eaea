"""A simple mesh of capsules, fitted to a person's T-pose, to be skinned to their bones."""

from dataclasses import dataclass

import numpy as np

from kinesphere.geometry.rotations import build_look_at_rotation
from kinesphere.geometry.vectors import normalize_vectors
from kinesphere.motion.skeleton import ADULT_HEIGHT, FINGERS, SIDES, Skeleton
from kinesphere.visualization.style import COLORS

# The joint that moves a capsule, the joints at its two ends, and an adult's radius in metres at each end.
type _Capsule = tuple[str, str, str, float, float]
_CENTER_CAPSULES: tuple[_Capsule, ...] = (
    ("pelvis", "left_hip", "right_hip", 0.08, 0.08),
    ("pelvis", "pelvis", "spine", 0.095, 0.095),
    ("spine", "spine", "left_collar", 0.095, 0.07),
    ("spine", "spine", "right_collar", 0.095, 0.07),
    ("neck", "neck", "head", 0.04, 0.04),
    ("head", "head", "crown", 0.07, 0.085),
    ("head", "head", "nose", 0.04, 0.01),
)
_SIDE_CAPSULES: tuple[_Capsule, ...] = (
    ("collar", "collar", "shoulder", 0.06, 0.048),
    ("shoulder", "shoulder", "elbow", 0.047, 0.036),
    ("elbow", "elbow", "wrist", 0.036, 0.022),
    ("hip", "hip", "knee", 0.075, 0.05),
    ("knee", "knee", "ankle", 0.05, 0.032),
    ("ankle", "ankle", "heel", 0.032, 0.018),
    ("ankle", "ankle", "toe", 0.036, 0.018),
    ("ankle", "heel", "toe", 0.018, 0.018),
    *(("wrist", "wrist", f"{finger}_1", 0.02, 0.012) for finger in FINGERS),
    *(
        (f"{finger}_{segment}", f"{finger}_{segment}", f"{finger}_{segment + 1}", radius, radius - 0.001)
        for finger in FINGERS
        for segment, radius in enumerate((0.0095, 0.0085, 0.0075), 1)
    ),
)
_CAPSULES = [
    *_CENTER_CAPSULES,
    *(
        (f"{side}_{joint}", f"{side}_{start}", f"{side}_{end}", start_radius, end_radius)
        for side in SIDES
        for joint, start, end, start_radius, end_radius in _SIDE_CAPSULES
    ),
]
_RING_VERTEX_COUNT = 10
_RING_LATITUDES = np.radians([-85, -55, -28, 0, 0, 28, 55, 85])  # of a capsule's two hemispheres
_CROWN_FRACTION = 0.45  # of the way from `head` to `head_top`
_ROLL_REFERENCE = np.array([0.1, 0.3, 1])  # parallel to no capsule
_SRGB_GAMMA = 2.2


@dataclass(frozen=True, eq=False)
class Mesh:
    """`positions`, `normals` and linear `colors` (vertices, 3), `joints` (vertices,), and `triangles` (n, 3)."""

    positions: np.ndarray
    normals: np.ndarray
    colors: np.ndarray
    joints: np.ndarray
    triangles: np.ndarray


def build_mannequin(t_pose: np.ndarray, skeleton: Skeleton) -> Mesh:
    """Return a mesh around the (joints, 3) `t_pose`, which stands on y = 0. Each vertex follows one joint."""
    skeleton.get_indices("pelvis", "spine")  # the trunk is the only required capsule
    points = dict(zip(skeleton.joints, t_pose, strict=True))
    if points.keys() >= {"head", "head_top"}:
        points["crown"] = points["head"] + _CROWN_FRACTION * (points["head_top"] - points["head"])
    capsules = [capsule for capsule in _CAPSULES if points.keys() >= set(capsule[:3])]
    endpoints = np.array([(points[start], points[end]) for _, start, end, _, _ in capsules])
    radii = np.array([capsule[3:] for capsule in capsules]) * t_pose[:, 1].max() / ADULT_HEIGHT

    longitude, latitude = np.meshgrid(np.linspace(0, 2 * np.pi, _RING_VERTEX_COUNT, endpoint=False), _RING_LATITUDES)
    ring_radii = np.cos(latitude)
    sphere = np.stack([ring_radii * np.cos(longitude), ring_radii * np.sin(longitude), np.sin(latitude)], -1)
    normals = sphere.reshape(-1, 3) @ build_look_at_rotation(endpoints[:, 1] - endpoints[:, 0], _ROLL_REFERENCE).mT
    vertex_count = normals.shape[1]
    hemisphere_indices = np.arange(vertex_count) // (vertex_count // 2)
    positions = endpoints[:, hemisphere_indices] + radii[:, hemisphere_indices, None] * normals

    rings = np.arange(vertex_count).reshape(-1, _RING_VERTEX_COUNT)
    neighbors = np.roll(rings, -1, 1)
    walls = [(rings[:-1], neighbors[:-1], neighbors[1:]), (rings[:-1], neighbors[1:], rings[1:])]
    caps = [(ring[:1].repeat(_RING_VERTEX_COUNT - 2), ring[1:-1], ring[2:]) for ring in (rings[0, ::-1], rings[-1])]
    triangles = np.concatenate([np.stack(corners, -1).reshape(-1, 3) for corners in (*walls, *caps)])

    joint_names = [capsule[0] for capsule in capsules]
    colors = np.array([COLORS.get(name.partition("_")[0], COLORS["center"]) for name in joint_names]) / 255
    return Mesh(
        positions.reshape(-1, 3),
        normalize_vectors(normals.reshape(-1, 3)),
        (colors**_SRGB_GAMMA).repeat(vertex_count, 0),
        np.repeat(skeleton.get_indices(*joint_names), vertex_count),
        (triangles + vertex_count * np.arange(len(capsules))[:, None, None]).reshape(-1, 3),
    )
