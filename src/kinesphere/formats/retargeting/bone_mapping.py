"""Finds the node of a character at which each joint of the skeleton starts."""

import re
from dataclasses import dataclass
from typing import Any

from kinesphere.formats.retargeting.scene_graph import SceneGraph
from kinesphere.formats.rig import BONE_NAMES
from kinesphere.geometry.vectors import compute_lengths
from kinesphere.motion.bone_names import match_bone_names, normalize_bone_name
from kinesphere.motion.skeleton import FINGERS, JOINTS, PARENTS, SIDES, get_bilateral_names

REQUIRED_JOINTS = ("pelvis", "head", *get_bilateral_names("shoulder", "elbow", "wrist", "hip", "knee", "ankle"))
_RIGIFY_PREFIX = "DEF-"
_RIGIFY_ATTACHMENT_JOINTS = ("pelvis", "spine", "head", *get_bilateral_names("wrist", "ankle"))
_INDEX_SUFFIX = re.compile(r"_0\d+$")  # Sketchfab appends it to every bone
_SPINE_NAME = re.compile(r"spine\d*|chest|upperchest")
_MAX_LISTED_NAMES = 8
_VRM_LIMB_PARTS = {
    "Shoulder": "collar",
    "UpperArm": "shoulder",
    "LowerArm": "elbow",
    "Hand": "wrist",
    "UpperLeg": "hip",
    "LowerLeg": "knee",
    "Foot": "ankle",
    "Toes": "toe",
}


@dataclass(frozen=True)
class BoneMapping:
    """The roles of a character's nodes. Nodes with no role move rigidly with their parents.

    Attributes:
        nodes: The node of each joint that the character has. That of `spine` is the last of `spine_nodes`.
        spine_nodes: The bones between the pelvis and the neck, from the lowest. There may be none.
        twist_nodes: The forearm twist bones of each elbow joint.
        attachments: The joint that each detached deform bone of a Rigify rig moves with.
    """

    nodes: dict[str, int]
    spine_nodes: list[int]
    twist_nodes: dict[str, list[int]]
    attachments: dict[int, str]

    def find_parent_joint(self, joint: str) -> str:
        """Return the nearest ancestor of `joint` in the skeleton that the character has."""
        parent = JOINTS[PARENTS[JOINTS.index(joint)]]
        return parent if parent in self.nodes else self.find_parent_joint(parent)


def map_bones(graph: SceneGraph, swap_sides: bool) -> BoneMapping:
    """Map the bones by the file's VRM humanoid table, or else by their names.

    Raises:
        ValueError: If a bone of `REQUIRED_JOINTS` is missing, or if there are several armatures.
    """
    names = _get_candidate_names(graph)
    nodes = _read_vrm_humanoid(graph.document.content) or _match_names(graph, names)
    nodes = {joint: node for joint, node in nodes.items() if node in graph.parents}
    if missing := [BONE_NAMES[joint] for joint in REQUIRED_JOINTS if joint not in nodes]:
        examples = ", ".join(graph.get_name(node) for node in graph.joints[:_MAX_LISTED_NAMES])
        raise ValueError(
            f"these bones are missing: {', '.join(missing)}. Use those Mixamo names, or their VRM, Unreal or Rigify "
            f"equivalents. Its first bones are named {examples}"
        )
    if swap_sides:
        opposite_sides = dict(zip(SIDES, reversed(SIDES), strict=True))
        nodes = {re.sub("^left|^right", lambda side: opposite_sides[side[0]], joint): nodes[joint] for joint in nodes}
    spine_nodes = _find_spine_nodes(graph, names, nodes)
    if spine_nodes:
        nodes["spine"] = spine_nodes[-1]
    twist_nodes = {f"{side}_elbow": _find_twist_nodes(graph, nodes, side) for side in SIDES}
    driven_nodes = {*nodes.values(), *spine_nodes, *(node for twists in twist_nodes.values() for node in twists)}
    return BoneMapping(nodes, spine_nodes, twist_nodes, _find_attachments(graph, nodes, driven_nodes))


def _get_candidate_names(graph: SceneGraph) -> dict[int, str]:
    """Return the name of each node that may be a bone. The skins' joints come first, so they win ties."""
    deform_joints = [node for node in graph.joints if graph.get_name(node).startswith(_RIGIFY_PREFIX)]
    if len(deform_joints) >= len(REQUIRED_JOINTS):  # Rigify's control bones have similar names, but move no vertex
        return {node: graph.get_name(node) for node in deform_joints}
    has_index_suffix = sum(bool(_INDEX_SUFFIX.search(graph.get_name(node))) for node in graph.joints) > 0.9 * len(
        graph.joints
    )
    candidates = [*graph.joints, *(node for node in graph.parents if "mesh" not in graph.nodes[node])]
    names = {node: graph.get_name(node) for node in candidates}
    return {node: _INDEX_SUFFIX.sub("", name) for node, name in names.items()} if has_index_suffix else names


def _build_vrm_table(has_thumb_metacarpal: bool) -> dict[str, str]:
    """Return the joint of each VRM bone name. VRM 1.0 renamed the thumb's first two bones."""
    parts = dict(_VRM_LIMB_PARTS)
    for finger in FINGERS:
        is_renamed = finger == "thumb" and has_thumb_metacarpal
        segments = ("Metacarpal", "Proximal", "Distal") if is_renamed else ("Proximal", "Intermediate", "Distal")
        stem = "Little" if finger == "pinky" else finger.title()
        parts |= {stem + segment: f"{finger}_{number}" for number, segment in enumerate(segments, 1)}
    table = {side + name: f"{side}_{part}" for side in SIDES for name, part in parts.items()}
    return table | {"hips": "pelvis", "neck": "neck", "head": "head"}


def _read_vrm_humanoid(content: dict[str, Any]) -> dict[str, int]:
    extensions = content.get("extensions", {})
    if "VRMC_vrm" in extensions:
        bones = {name: bone["node"] for name, bone in extensions["VRMC_vrm"]["humanoid"]["humanBones"].items()}
    else:
        entries = extensions.get("VRM", {}).get("humanoid", {}).get("humanBones", [])
        bones = {entry["bone"]: entry["node"] for entry in entries if "node" in entry}
    table = _build_vrm_table(has_thumb_metacarpal="VRMC_vrm" in extensions)
    return {table[name]: node for name, node in bones.items() if name in table}


def _match_names(graph: SceneGraph, names: dict[int, str]) -> dict[str, int]:
    node_by_name = {normalize_bone_name(name): node for node, name in reversed(names.items())}
    table = _build_vrm_table(has_thumb_metacarpal="leftthumbmetacarpal" in node_by_name)
    nodes = {joint: node_by_name[name.lower()] for name, joint in table.items() if name.lower() in node_by_name}
    candidates = list(names)
    nodes |= {joint: candidates[index] for joint, index in match_bone_names([*names.values()], True).items()}
    if "left_hip" in nodes:
        _check_single_armature(graph, names, nodes["left_hip"])
    if "pelvis" not in nodes and (pelvis := _find_pelvis(graph, nodes, node_by_name)) is not None:
        nodes["pelvis"] = pelvis
    return {joint: node for joint, node in nodes.items() if not joint.endswith("_4")}


def _check_single_armature(graph: SceneGraph, names: dict[int, str], thigh: int) -> None:
    thigh_name = normalize_bone_name(names[thigh])
    for node in graph.joints:
        is_duplicate = node != thigh and normalize_bone_name(names.get(node, "")) == thigh_name
        if is_duplicate and thigh not in graph.iter_ancestors(node):
            raise ValueError(f"it has several armatures with a bone {names[thigh]}, so export only one of them")


def _find_pelvis(graph: SceneGraph, nodes: dict[str, int], node_by_name: dict[str, int]) -> int | None:
    if "spine001" in node_by_name:  # Rigify's first spine bone is the pelvis
        return node_by_name.get("spine")
    limb_roots = [nodes[joint] for joint in ("left_hip", "right_hip", "head") if joint in nodes]
    if not limb_roots:
        return node_by_name.get("pelvis")
    common_ancestors = set.intersection(*(set(graph.iter_ancestors(node)) for node in limb_roots))
    common_bones = [node for node in graph.joints if node in common_ancestors]
    return common_bones[-1] if common_bones else node_by_name.get("pelvis")


def _find_spine_nodes(graph: SceneGraph, names: dict[int, str], nodes: dict[str, int]) -> list[int]:
    ancestors = list(graph.iter_ancestors(nodes.get("neck", nodes["head"])))
    if nodes["pelvis"] in ancestors:
        return ancestors[: ancestors.index(nodes["pelvis"])][::-1]

    def measure_distance(node: int) -> float:
        return float(compute_lengths(graph.get_position(node) - graph.get_position(nodes["pelvis"])))

    max_distance = measure_distance(nodes.get("neck", nodes["head"]))
    spine_nodes = [node for node, name in names.items() if _SPINE_NAME.fullmatch(normalize_bone_name(name))]
    return sorted((node for node in spine_nodes if 0 < measure_distance(node) < max_distance), key=measure_distance)


def _find_twist_nodes(graph: SceneGraph, nodes: dict[str, int], side: str) -> list[int]:
    """Return the bones between the forearm and the hand, and the forearm's bones that are named as twist bones."""
    forearm = nodes[f"{side}_elbow"]
    hand_ancestors = set(graph.iter_ancestors(nodes[f"{side}_wrist"]))
    return [
        node
        for node in graph.joints
        if graph.get_name(node) == f"{graph.get_name(forearm)}.001"
        or (graph.parents[node] == forearm and (node in hand_ancestors or "twist" in graph.get_name(node).lower()))
    ]


def _find_attachments(graph: SceneGraph, nodes: dict[str, int], driven_nodes: set[int]) -> dict[int, str]:
    """Rigify ties deform bones together with constraints, which glTF lacks, so some have no moving ancestor."""
    joint_by_name = {graph.get_name(node): joint for joint, node in nodes.items()}
    moving_nodes = set(driven_nodes)
    attachments = {}
    for node, parent in graph.parents.items():
        name = graph.get_name(node)
        if parent in moving_nodes:
            moving_nodes.add(node)
        elif name.startswith(_RIGIFY_PREFIX) and node not in moving_nodes:
            distances = {
                joint: compute_lengths(graph.get_position(nodes[joint]) - graph.get_position(node))
                for joint in _RIGIFY_ATTACHMENT_JOINTS
                if joint in nodes
            }
            is_limb_segment = name.endswith((".L.001", ".R.001"))
            first_segment_joint = joint_by_name.get(name.removesuffix(".001")) if is_limb_segment else None
            attachments[node] = first_segment_joint or min(distances, key=distances.__getitem__)
            moving_nodes.add(node)
    return attachments
