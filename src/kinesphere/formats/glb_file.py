"""GLB (glTF 2.0): everyone as a skinned mannequin, with keyframes at the frames' own times."""

from pathlib import Path
from typing import Any

import numpy as np

from kinesphere.formats.exporter import ExportContext
from kinesphere.formats.gltf_animation import add_person_animation
from kinesphere.formats.gltf_document import ARRAY_BUFFER, ELEMENT_ARRAY_BUFFER, GltfDocument
from kinesphere.formats.mannequin import Mesh, build_mannequin
from kinesphere.formats.rig import Rig, build_keyframes
from kinesphere.motion.world import WorldPose, compute_t_pose

GLB_SIGNATURE = rb'\AglTF.{12}JSON\{"asset":\{"version":"2\.0","generator":"kinesphere"'

_MATERIAL = {"name": "Figure", "pbrMetallicRoughness": {"metallicFactor": 0, "roughnessFactor": 0.7}}


def write_glb(context: ExportContext, path: Path) -> None:
    """Write one animation that moves everyone. Time 0 is the first frame that was tracked."""
    document = GltfDocument()
    rig = Rig.from_skeleton(context.motion.skeleton)
    root_nodes = []
    for pose in context.poses:
        bone_nodes, armature_node, mesh_node = _add_person(document, pose, rig)
        keyframes = build_keyframes(pose, rig, context.motion.times[pose.person.span], context.grid.rate)
        channels = {(bone_nodes[0], "translation"): keyframes.root}
        for bone_index, joint in enumerate(rig.joints):
            if rig.children[joint]:
                channels[bone_nodes[joint], "rotation"] = keyframes.rotations[:, bone_index]
        add_person_animation(document, context, pose.person, keyframes.is_gap, channels, armature_node)
        root_nodes += [armature_node, mesh_node]
    if root_nodes:
        document.add_entry("materials", _MATERIAL)
    document.write_glb(root_nodes, path)


def _add_person(document: GltfDocument, pose: WorldPose, rig: Rig) -> tuple[dict[int, int], int, int]:
    """Return the bones' nodes by joint index, the armature's node and the mesh's node."""
    name = f"Person{pose.person.id}"
    t_pose = compute_t_pose(pose.offsets, pose.person.skeleton)
    bone_nodes = {joint: len(document.get_list("nodes")) + index for index, joint in enumerate(rig.joints)}
    for joint in rig.joints:
        bone = {"name": rig.names[joint], "translation": (pose.offsets if joint else t_pose)[joint].tolist()}
        children = [bone_nodes[child] for child in rig.children[joint]]
        document.add_entry("nodes", bone | ({"children": children} if children else {}))
    armature_node = document.add_entry("nodes", {"name": name, "children": [bone_nodes[0]]})

    inverse_binds = np.tile(np.eye(4), (len(rig.joints), 1, 1))
    inverse_binds[:, 3, :3] = -t_pose[rig.joints]  # column-major
    skin = {"name": name, "joints": [*bone_nodes.values()], "inverseBindMatrices": document.add_accessor(inverse_binds)}
    mesh_index = _add_mesh(document, build_mannequin(t_pose, pose.person.skeleton), rig)
    mesh_node = {"name": f"{name}Body", "mesh": mesh_index, "skin": document.add_entry("skins", skin)}
    return bone_nodes, armature_node, document.add_entry("nodes", mesh_node)


def _add_mesh(document: GltfDocument, mesh: Mesh, rig: Rig) -> int:
    """Add the mesh's shape. The other attributes depend only on the skeleton, so all people share the first mesh's."""
    if document.get_list("meshes"):
        (primitive,) = document.get_list("meshes")[0]["primitives"]
    else:
        primitive = _add_shared_attributes(document, mesh, rig)
    attributes = primitive["attributes"] | {
        "POSITION": document.add_accessor(mesh.positions, with_bounds=True, target=ARRAY_BUFFER),
        "NORMAL": document.add_accessor(mesh.normals, target=ARRAY_BUFFER),
    }
    return document.add_entry("meshes", {"primitives": [primitive | {"attributes": attributes}]})


def _add_shared_attributes(document: GltfDocument, mesh: Mesh, rig: Rig) -> dict[str, Any]:
    """Return a primitive with the mesh's colors, skin weights and triangles."""
    first_influence = np.array([1, 0, 0, 0])
    bone_indices = np.zeros(max(rig.joints) + 1, int)
    bone_indices[rig.joints] = range(len(rig.joints))
    vertex_bones = np.outer(bone_indices[mesh.joints], first_influence)
    attributes = {
        "COLOR_0": document.add_accessor(mesh.colors, target=ARRAY_BUFFER),
        "JOINTS_0": document.add_accessor(vertex_bones, "<u2", target=ARRAY_BUFFER),
        "WEIGHTS_0": document.add_accessor(np.tile(first_influence, (len(mesh.joints), 1)), target=ARRAY_BUFFER),
    }
    triangles = document.add_accessor(mesh.triangles.ravel(), "<u2", target=ELEMENT_ARRAY_BUFFER)
    return {"attributes": attributes, "indices": triangles, "material": 0}
