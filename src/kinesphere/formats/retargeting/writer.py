"""Writing a GLB in which a copy of the character performs each person's motion."""

import copy
from pathlib import Path
from typing import Any

from kinesphere.formats.exporter import ExportContext
from kinesphere.formats.gltf_animation import add_person_animation
from kinesphere.formats.gltf_document import GltfDocument
from kinesphere.formats.retargeting.character import Character
from kinesphere.formats.retargeting.constraints import CONSTRAINT_EXTENSION
from kinesphere.formats.retargeting.scene_graph import SceneGraph, get_local_matrix, set_local_matrix
from kinesphere.formats.retargeting.transfer import compute_character_scale, transfer_motion
from kinesphere.formats.rig import Rig, build_keyframes


def write_character_glb(context: ExportContext, character: Character, path: Path) -> None:
    """Write the character's document with one animation. The scene is empty if nobody was found."""
    document = character.graph.document.copy()
    rig = Rig.from_skeleton(context.motion.skeleton)
    root_nodes = []
    for index, pose in enumerate(context.poses):
        person = pose.person
        # The first person keeps the original nodes, to which extensions such as VRM's refer.
        nodes = (
            _duplicate_nodes(document, character.graph) if index else {node: node for node in character.graph.parents}
        )
        person_node, mesh_nodes = _add_person_node(document, character, nodes, f"Person{person.id}")
        root_nodes += [person_node, *mesh_nodes]

        times = context.motion.times[person.span]
        keyframes = build_keyframes(pose, rig, times, context.grid.rate)
        scene_scale = compute_character_scale(character, context.poses[0])
        has_travel = not context.in_place and bool(person.is_travel_known.all())
        channels = transfer_motion(character, pose, keyframes, times, scene_scale, has_travel).build_channels()
        channels = {(nodes[node], target_path): values for (node, target_path), values in channels.items()}
        for node, _ in channels:
            entry = document.content["nodes"][node]
            if "matrix" in entry:
                set_local_matrix(entry, get_local_matrix(entry))
        add_person_animation(document, context, person, keyframes.is_gap, channels, person_node)
    document.write_glb(root_nodes, path)


def _duplicate_nodes(document: GltfDocument, graph: SceneGraph) -> dict[int, int]:
    """Append a copy of the scene's nodes and skins that shares its meshes. Return each node's new index."""
    nodes = {node: index for index, node in enumerate(graph.parents, len(document.content["nodes"]))}
    skins = {}
    for skin_index, skin in graph.skins.items():
        skin_copy = skin | {"joints": [nodes[joint] for joint in skin["joints"]]}
        if "skeleton" in skin:
            skin_copy["skeleton"] = nodes[skin["skeleton"]]
        skins[skin_index] = document.add_entry("skins", skin_copy)
    for node in graph.parents:
        entry = copy.deepcopy(graph.nodes[node])
        entry.get("extensions", {}).pop(CONSTRAINT_EXTENSION, None)
        if "children" in entry:
            entry["children"] = [nodes[child] for child in entry["children"]]
        if "skin" in entry:
            entry["skin"] = skins[entry["skin"]]
        document.add_entry("nodes", entry)
    return nodes


def _add_person_node(
    document: GltfDocument, character: Character, nodes: dict[int, int], name: str
) -> tuple[int, list[int]]:
    """Return a new parent of the scene's roots, and the roots that it omits: skinned meshes, which ignore a parent."""
    graph = character.graph
    mesh_roots = [root for root in graph.roots if "skin" in graph.nodes[root] and "children" not in graph.nodes[root]]
    entry: dict[str, Any] = {"name": name, "children": [nodes[root] for root in graph.roots if root not in mesh_roots]}
    set_local_matrix(entry, character.scene_to_world)
    return document.add_entry("nodes", entry), [nodes[root] for root in mesh_roots]
