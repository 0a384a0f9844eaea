"""Small skinned humanoids in each rig convention, and a glTF player that shares no logic with the retargeting."""

import json
import struct
from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from kinesphere.formats.gltf_document import ARRAY_BUFFER, GltfDocument
from kinesphere.motion.skeleton import FINGERS, SIDES

RIGS = ("mixamo", "unreal", "rigify", "vrm_names", "vrm0", "vrm1")
# Each bone's parent, its offset in a T-pose that faces +z, and its Mixamo, Unreal, Rigify and VRM names.
# The proportions differ from the skeleton's: short thighs, long shins, wide hips and long arms.
_CENTER_BONES = {
    "pelvis": (None, (0, 0.87, 0), "Hips", "pelvis", "spine", "hips"),
    "waist": ("pelvis", (0, 0.08, 0), "Spine", "spine_01", "spine.001", "spine"),
    "ribs": ("waist", (0, 0.12, 0), "Spine1", "spine_02", "spine.002", "chest"),
    "chest": ("ribs", (0, 0.12, 0), "Spine2", "spine_03", "spine.003", "upperChest"),
    "neck": ("chest", (0, 0.18, 0), "Neck", "neck_01", "spine.004", "neck"),
    "head": ("neck", (0, 0.1, 0), "Head", "head", "spine.006", "head"),
}
_LEFT_BONES = {
    "collar": ("chest", (0.04, 0.12, 0), "Shoulder", "clavicle", "shoulder", "Shoulder"),
    "shoulder": ("collar", (0.16, 0, 0), "Arm", "upperarm", "upper_arm", "UpperArm"),
    "elbow": ("shoulder", (0.33, 0, 0), "ForeArm", "lowerarm", "forearm", "LowerArm"),
    "twist": ("elbow", (0.15, 0, 0), None, "lowerarm_twist_01", "forearm", None),
    "wrist": ("elbow", (0.3, 0, 0), "Hand", "hand", "hand", "Hand"),
    "hip": ("pelvis", (0.11, -0.05, 0), "UpLeg", "thigh", "thigh", "UpperLeg"),
    "knee": ("hip", (0, -0.33, 0), "Leg", "calf", "shin", "LowerLeg"),
    "ankle": ("knee", (0, -0.39, 0), "Foot", "foot", "foot", "Foot"),
    "toe": ("ankle", (0, -0.08, 0.13), "ToeBase", "ball", "toe", "Toes"),
}
RELAXED_POSE = {
    "shoulder": (0, 0, -50),
    "elbow": (0, -40, 0),
    "wrist": (-80, 0, 0),
    "index_1": (0, 0, -30),
    "index_2": (0, 0, -30),
    "hip": (0, 0, 7),
    "ankle": (0, 15, -7),
}
"""Rotation vectors in degrees for the left side: an A-pose with bent elbows, supinated hands and a wide stance."""


@dataclass
class Bone:
    name: str
    vrm_name: str | None
    parent: str | None
    offset: np.ndarray


def _list_side_bones(rig):
    rows = dict(_LEFT_BONES)
    for position, finger in enumerate(FINGERS):
        is_renamed = finger == "thumb" and rig != "vrm0"
        segments = ("Metacarpal", "Proximal", "Distal") if is_renamed else ("Proximal", "Intermediate", "Distal")
        for number, segment in enumerate(segments, 1):
            rows[f"{finger}_{number}"] = (
                f"{finger}_{number - 1}" if number > 1 else "wrist",
                (0.03, 0, 0) if number > 1 else (0.09 if position else 0.03, 0, 0.02 * (2 - position)),
                f"Hand{finger.title()}{number}",
                f"{finger}_0{number}",
                f"{'f_' if position else ''}{finger}.0{number}",
                finger.replace("pinky", "little").title() + segment,
            )
    return rows


def _list_bones(rig):
    """Return the bones by the name of the joint at which they start, with parents first."""
    column = min(RIGS.index(rig), 3)
    prefix = {"mixamo": "mixamorig:", "rigify": "DEF-"}.get(rig, "")
    bones = {
        joint: Bone(prefix + names[column], names[3], parent, np.array(offset, float))
        for joint, (parent, offset, *names) in _CENTER_BONES.items()
    }
    for side, sign in zip(SIDES, (1, -1), strict=True):
        pattern = (f"{side.title()}{{}}", f"{{}}_{side[0]}", f"{{}}.{side[0].upper()}", f"{side}{{}}")[column]
        for part, (parent, offset, *names) in _list_side_bones(rig).items():
            if names[column]:
                bones[f"{side}_{part}"] = Bone(
                    prefix + pattern.format(names[column]),
                    names[3] and side + names[3],
                    parent if parent in _CENTER_BONES else f"{side}_{parent}",
                    np.array(offset, float) * (sign, 1, 1),
                )
        if rig == "rigify":  # the twist bone is between the forearm and the hand
            bones[f"{side}_twist"].name += ".001"
            bones[f"{side}_wrist"].parent = f"{side}_twist"
            bones[f"{side}_wrist"].offset /= 2
    return bones


def _pose_bones(bones, pose):
    """Return each bone's (4, 4) transform in the armature's frame."""
    matrices = {None: np.eye(4)}
    for joint, bone in bones.items():
        mirror = (1, -1, -1) if joint.startswith("right") else 1
        degrees = np.multiply(pose.get(joint.removeprefix("left_").removeprefix("right_"), (0, 0, 0)), mirror)
        matrices[joint] = matrices[bone.parent] @ make_transform(degrees, bone.offset)
    return matrices


def make_transform(degrees=(0, 0, 0), translation=(0, 0, 0), scale=1):
    matrix = np.eye(4)
    matrix[:3, :3] = Rotation.from_rotvec(degrees, degrees=True).as_matrix() * scale
    matrix[:3, 3] = translation
    return matrix


def write_character(
    path, rig="mixamo", *, pose=None, stored_pose=None, armature=None, unit=1, is_flat=False, omit=(), edit=None
):
    """Write a humanoid with random bone axes, and return the node index of each joint.

    Args:
        pose: The bind pose, in the form of `RELAXED_POSE`. By default it is a T-pose.
        stored_pose: The pose of the nodes, if it differs from the bind pose.
        armature: The (4, 4) transform of the armature's node.
        unit: The length of a meter in the armature's frame.
        is_flat: Whether every bone is a child of the armature's node.
        omit: Joints to leave out. They must include their descendants.
        edit: Called with the glTF JSON and the node indices, before the file is written.
    """
    bones = {joint: bone for joint, bone in _list_bones(rig).items() if joint not in omit}
    for bone in bones.values():
        bone.offset *= unit
    armature = np.eye(4) if armature is None else armature
    random_axes = Rotation.random(len(bones), rng=0).as_rotvec(degrees=True)
    axes = {joint: make_transform(degrees) for joint, degrees in zip(bones, random_axes, strict=True)}
    bind_matrices = _pose_bones(bones, pose or {})
    stored_matrices = _pose_bones(bones, stored_pose or pose or {})
    nodes = {joint: index for index, joint in enumerate(bones, 1)}

    document = GltfDocument({"asset": {"copyright": "The author"}})
    armature_entry = {"name": "Armature"}
    if not np.array_equal(armature, np.eye(4)):
        armature_entry["matrix"] = armature.T.ravel().tolist()
    document.add_entry("nodes", armature_entry)
    for joint, bone in bones.items():
        parent = None if is_flat else bone.parent
        local = (
            np.linalg.inv(stored_matrices[parent] @ axes.get(parent, np.eye(4))) @ stored_matrices[joint] @ axes[joint]
        )
        name = f"骨{nodes[joint]}" if rig in ("vrm0", "vrm1") else bone.name
        document.add_entry("nodes", {"name": name, "matrix": local.T.ravel().tolist()})
        document.content["nodes"][nodes.get(parent, 0)].setdefault("children", []).append(nodes[joint])

    # Each bone has one horizontal triangle. Those of the feet are their soles.
    triangles = np.tile([[0, 0, 0], [0, 0, 0.02], [0.02, 0, 0]], (len(bones), 1, 1))
    for joint, height in (("ankle", 0.1), ("toe", 0.02)):
        triangles[[name.endswith(joint) for name in bones], :, 1] = -height
    frames = np.array([bind_matrices[joint] for joint in bones])
    vertices = (unit * triangles @ frames[:, :3, :3].mT + frames[:, None, :3, 3]).reshape(-1, 3)
    first_influence = np.array([1, 0, 0, 0])
    attributes = {
        "POSITION": document.add_accessor(vertices, with_bounds=True, target=ARRAY_BUFFER),
        "JOINTS_0": document.add_accessor(
            np.outer(np.arange(len(vertices)) // 3, first_influence), "<u2", target=ARRAY_BUFFER
        ),
        "WEIGHTS_0": document.add_accessor(np.tile(1.001 * first_influence, (len(vertices), 1)), target=ARRAY_BUFFER),
    }
    inverse_binds = np.linalg.inv(frames @ np.array(list(axes.values())))
    inverse_binds[:, 3] = (0, 0, 0, 1)
    skin = {"joints": list(nodes.values()), "inverseBindMatrices": document.add_accessor(inverse_binds.mT)}
    mesh = document.add_entry("meshes", {"primitives": [{"attributes": attributes}]})
    mesh_node = document.add_entry("nodes", {"name": "Body", "mesh": mesh, "skin": document.add_entry("skins", skin)})
    _add_vrm_humanoid(document.content, rig, {bone.vrm_name: nodes[joint] for joint, bone in bones.items()})
    if edit:
        edit(document.content, nodes)
    document.write_glb([0, mesh_node], path)
    return nodes


def _add_vrm_humanoid(content, rig, nodes):
    if rig == "vrm0":
        human_bones = [{"bone": name, "node": node} for name, node in nodes.items()]
        content["extensions"] = {"VRM": {"humanoid": {"humanBones": human_bones}}}
    elif rig == "vrm1":
        human_bones = {name: {"node": node} for name, node in nodes.items()}
        content["extensions"] = {"VRMC_vrm": {"humanoid": {"humanBones": human_bones}}}
    content["extensionsUsed"] = list(content.get("extensions", {}))


class Playback:
    """Evaluates the animation of a GLB file at `times`, which must be keyframe times."""

    def __init__(self, path, times):
        data = path.read_bytes()
        (json_size,) = struct.unpack_from("<I", data, 12)
        self.content = json.loads(data[20 : 20 + json_size])
        self._binary = data[28 + json_size :]
        self._channels = {}
        (animation,) = self.content["animations"]
        for channel in animation["channels"]:
            sampler = animation["samplers"][channel["sampler"]]
            keys = np.searchsorted(self.read_accessor(sampler["input"])[:, 0], np.add(times, 1e-3)) - 1
            target = (channel["target"]["node"], channel["target"]["path"])
            self._channels[target] = self.read_accessor(sampler["output"])[keys.clip(0)]
        self.matrices = {}
        for root in self.content["scenes"][0]["nodes"]:
            self._evaluate_node(root, np.tile(np.eye(4), (len(times), 1, 1)))

    def read_accessor(self, index):
        accessor = self.content["accessors"][index]
        view = self.content["bufferViews"][accessor["bufferView"]]
        values = np.frombuffer(self._binary, "<f4", view["byteLength"] // 4, view["byteOffset"])
        return values.reshape(accessor["count"], -1).astype(float)

    def get_positions(self, nodes):
        """Return the (frames, 3) positions for a mapping of names to node indices."""
        return {name: self.matrices[node][:, :3, 3] for name, node in nodes.items()}

    def compute_triangles(self, nodes, skin_index=0):
        """Return the skinned (frames, 3, 3) triangle of each bone of a `write_character` humanoid, by name."""
        skin = self.content["skins"][skin_index]
        inverse_binds = self.read_accessor(skin["inverseBindMatrices"]).reshape(-1, 4, 4).mT
        vertices = self.read_accessor(self.content["meshes"][0]["primitives"][0]["attributes"]["POSITION"])
        triangles = np.c_[vertices, np.ones(len(vertices))].reshape(-1, 3, 4)
        return {
            name: (triangles[index] @ (self.matrices[skin["joints"][index]] @ inverse_binds[index]).mT)[..., :3]
            for index, name in enumerate(nodes)
        }

    def _evaluate_node(self, index, parent_matrices):
        node = self.content["nodes"][index]
        local = np.tile(np.reshape(node.get("matrix", np.eye(4)), (4, 4)).T, (len(parent_matrices), 1, 1))
        if "matrix" not in node:
            defaults = {"translation": (0, 0, 0), "rotation": (0, 0, 0, 1), "scale": (1, 1, 1)}
            values = {key: self._channels.get((index, key), [node.get(key, value)]) for key, value in defaults.items()}
            local[:, :3, :3] = Rotation.from_quat(values["rotation"]).as_matrix() * np.array(values["scale"])[:, None]
            local[:, :3, 3] = values["translation"]
        self.matrices[index] = parent_matrices @ local
        for child in node.get("children", []):
            self._evaluate_node(child, self.matrices[index])
