"""Loading a character: its glTF document, its bones, and its rest pose in the world frame."""

import itertools
import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from kinesphere.errors import KinesphereError
from kinesphere.fileio.limits import check_file_size
from kinesphere.formats.gltf_document import GltfDocument
from kinesphere.formats.retargeting.bone_mapping import BoneMapping, map_bones
from kinesphere.formats.retargeting.constraints import Constraint, read_constraints
from kinesphere.formats.retargeting.scene_graph import NO_NODE, SceneGraph, extract_rotation
from kinesphere.formats.retargeting.skin_repair import repair_skins
from kinesphere.geometry.rotations import build_look_at_rotation
from kinesphere.geometry.vectors import compute_lengths, normalize_vectors
from kinesphere.motion.skeleton import SIDES, get_bilateral_names

MAX_CHARACTER_BYTES = 10**9
_MAX_REST_LEAN_DEGREES = 8
# These are fractions of the leg's length.
_MIN_SEGMENT_LENGTH = 0.01
_ANKLE_HEIGHT_RANGE = (0.02, 0.6)
_DEFAULT_ANKLE_HEIGHT = 0.09
_LIMB_SEGMENTS = (("shoulder", "elbow"), ("elbow", "wrist"), ("hip", "knee"), ("knee", "ankle"))


@dataclass(frozen=True, eq=False)
class Character:
    """A skinned humanoid, in its own units.

    Attributes:
        graph: The scene, with its joints in the bind pose.
        mapping: The roles of its nodes.
        constraints: The VRM node constraints, each after those that it depends on.
        scene_to_world: (4, 4), rigid. It stands the character on the origin, with y up, facing +z.
        positions: Each node's rest position (3,) in the world frame. `NO_NODE` stands for the scene's frame.
        rotations: Each node's rest rotation (3, 3) in the world frame.
        leg_length: From the hip to the ankle.
    """

    graph: SceneGraph
    mapping: BoneMapping
    constraints: list[Constraint]
    scene_to_world: np.ndarray
    positions: dict[int, np.ndarray]
    rotations: dict[int, np.ndarray]
    leg_length: float

    def get_joint_position(self, joint: str) -> np.ndarray:
        """Return the rest position of the bone that starts at `joint`."""
        return self.positions[self.mapping.nodes[joint]]

    def get_joint_offset(self, start: str, end: str) -> np.ndarray:
        """Return the rest vector from the joint `start` to the joint `end`."""
        return self.get_joint_position(end) - self.get_joint_position(start)


def load_character(path: Path) -> Character:
    """Read a skinned GLB or VRM humanoid.

    Raises:
        KinesphereError: If the file cannot be read, or its rig cannot be mapped.
    """
    try:
        return _build_character(GltfDocument.from_glb(check_file_size(path, MAX_CHARACTER_BYTES).read_bytes()))
    except OSError as error:
        raise KinesphereError(f"Cannot read the character {path}: {error.strerror}.") from error
    except (LookupError, TypeError, AttributeError, json.JSONDecodeError) as error:
        raise KinesphereError(f"Cannot use {path} as a character: it is not valid glTF ({error!r}).") from error
    except ValueError as error:
        raise KinesphereError(f"Cannot use {path} as a character: {error}.") from error


def _build_character(document: GltfDocument) -> Character:
    for resource in (*document.get_list("buffers"), *document.get_list("images")):
        if not resource.get("uri", "data:").startswith("data:"):
            raise ValueError(f"it refers to the external file {resource['uri']}, so export it with that embedded")
    document.content.pop("animations", None)
    graph = SceneGraph(document)
    if not graph.joints:
        raise ValueError("it has no skinned mesh, so export it with its armature and skin weights")
    graph.restore_bind_pose()
    is_mirrored = np.median([np.linalg.det(graph.world_matrices[joint]) for joint in graph.joints]) < 0
    mapping = map_bones(graph, swap_sides=bool(is_mirrored))
    leg_length = _measure_leg_length(graph, mapping)
    scene_to_world = _estimate_world_frame(graph, mapping, leg_length)
    if not graph.has_uniform_scale(mapping.nodes.values()):
        graph.apply_scale()
    repair_skins(graph)
    matrices = scene_to_world @ np.array(list(graph.world_matrices.values()))
    positions = dict(zip(graph.world_matrices, matrices[:, :3, 3], strict=True))
    rotations = dict(zip(graph.world_matrices, extract_rotation(matrices), strict=True))
    return Character(graph, mapping, read_constraints(graph), scene_to_world, positions, rotations, leg_length)


def _measure_leg_length(graph: SceneGraph, mapping: BoneMapping) -> float:
    """Return the mean length of the legs, after checking that no limb segment is degenerate."""
    positions = {joint: graph.get_position(node) for joint, node in mapping.nodes.items()}
    lengths = {
        f"{side}_{start}": float(compute_lengths(positions[f"{side}_{end}"] - positions[f"{side}_{start}"]))
        for side in SIDES
        for start, end in _LIMB_SEGMENTS
    }
    leg_length = sum(lengths[joint] for joint in get_bilateral_names("hip", "knee")) / 2
    for joint, length in lengths.items():
        if length <= _MIN_SEGMENT_LENGTH * leg_length:
            raise ValueError(f"its bone {graph.get_name(mapping.nodes[joint])} has no length")
    return leg_length


def _estimate_world_frame(graph: SceneGraph, mapping: BoneMapping, leg_length: float) -> np.ndarray:
    """Return `Character.scene_to_world`, from the character's anatomy and not from the file's conventions."""
    hips, ankles = (
        np.array([graph.get_position(mapping.nodes[joint]) for joint in get_bilateral_names(part)])
        for part in ("hip", "ankle")
    )
    mesh_frames, mesh_corners = _find_mesh_bounds(graph, mapping.nodes["left_ankle"])
    ancestors = (*graph.iter_ancestors(mapping.nodes["pelvis"]), NO_NODE)
    frames = np.array([*mesh_frames, *(graph.world_matrices[node] for node in ancestors)])
    up = _estimate_up_axis(graph.get_position(mapping.nodes["head"]), hips.mean(0), ankles.mean(0), frames)
    forward, left, up = build_look_at_rotation(up, hips[0] - hips[1]).T

    ankle_height = _DEFAULT_ANKLE_HEIGHT * leg_length
    if mesh_corners:
        mesh_ankle_height = (ankles @ up).min() - (np.array(mesh_corners) @ up).min()
        if _ANKLE_HEIGHT_RANGE[0] < mesh_ankle_height / leg_length < _ANKLE_HEIGHT_RANGE[1]:
            ankle_height = mesh_ankle_height
    scene_to_world = np.eye(4)
    scene_to_world[:3, :3] = (left, up, forward)
    scene_to_world[:3, 3] = (-hips.mean(0) @ left, ankle_height - (ankles @ up).min(), -hips.mean(0) @ forward)
    return scene_to_world


def _estimate_up_axis(head: np.ndarray, hips: np.ndarray, ankles: np.ndarray, frames: np.ndarray) -> np.ndarray:
    """Return the axis of the (frames, 4, 4) along which the character stands, or else the direction of its trunk."""
    axes = normalize_vectors(frames[:, :3, :3].mT.reshape(-1, 3))
    axes = np.concatenate([axes, -axes])
    for base in (ankles, hips):
        direction = normalize_vectors(head - base)
        if (axes @ direction).max() > np.cos(np.radians(_MAX_REST_LEAN_DEGREES)):
            return axes[np.argmax(axes @ direction)]
    return direction


def _find_mesh_bounds(graph: SceneGraph, foot: int) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Return the (4, 4) frames and bounding-box corners (3,) of the meshes that can follow `foot`, in the scene."""
    content = graph.document.content
    frames = []
    corners = []
    for node in (graph.nodes[index] for index in graph.parents if "skin" in graph.nodes[index]):
        skin = graph.skins[node["skin"]]
        inverse_binds = graph.read_inverse_binds(skin)
        if inverse_binds is None or foot not in skin["joints"]:
            continue
        frames.append(graph.world_matrices[foot] @ inverse_binds[skin["joints"].index(foot)])
        for primitive in content["meshes"][node["mesh"]]["primitives"]:
            accessor = content["accessors"][primitive["attributes"]["POSITION"]]
            bounds = zip(accessor["min"], accessor["max"], strict=True)
            corners += [frames[-1][:3] @ (*corner, 1) for corner in itertools.product(*bounds)]
    return frames, corners
