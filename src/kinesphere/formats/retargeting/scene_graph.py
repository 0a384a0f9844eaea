"""The node hierarchy of a glTF document, and the edits that make its bones safe to rotate."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from kinesphere.formats.gltf_document import GltfDocument
from kinesphere.geometry.rotations import matrix_to_quaternion, quaternion_to_matrix
from kinesphere.geometry.vectors import compute_lengths

NO_NODE = -1
_MAX_BIND_OFFSET_ERROR = 0.02  # relative to the bone's offset
_MIN_BIND_ROTATION_CHANGE = 1e-3  # of any matrix element
_MAX_SCALE_ANISOTROPY = 1.005


class SceneGraph:
    """The default scene of `document`, which is edited in place.

    Attributes:
        roots: The scene's root nodes.
        parents: The parent of each node in the scene, or `NO_NODE`. Parents precede their children.
        skins: The skins that the scene's meshes use, by index.
        joints: The nodes that those skins use, in the order of `parents`.
        world_matrices: Each node's (4, 4) transform to the scene's frame.
    """

    def __init__(self, document: GltfDocument) -> None:
        self.document = document
        self.nodes = document.get_list("nodes")
        self.roots: list[int] = document.content["scenes"][document.content.get("scene", 0)].get("nodes", [])
        self.parents: dict[int, int] = {}
        pending = [(root, NO_NODE) for root in reversed(self.roots)]
        while pending:
            node, parent = pending.pop()
            if node in self.parents or node < 0:
                raise ValueError(f"its nodes are not a tree at node {node}")
            self.parents[node] = parent
            pending += [(child, node) for child in reversed(self.nodes[node].get("children", []))]
        skin_indices = sorted({self.nodes[node]["skin"] for node in self.parents if "skin" in self.nodes[node]})
        self.skins = {index: document.content["skins"][index] for index in skin_indices}
        joints = {joint for skin in self.skins.values() for joint in skin["joints"]}
        self.joints = [node for node in self.parents if node in joints]
        self.world_matrices: dict[int, np.ndarray] = {}
        self._update_world_matrices()

    def get_name(self, node: int) -> str:
        return self.nodes[node].get("name", "")

    def get_position(self, node: int) -> np.ndarray:
        return self.world_matrices[node][:3, 3]

    def iter_ancestors(self, node: int) -> Iterator[int]:
        """Yield the parent of `node`, then its parent, up to a root."""
        while (node := self.parents[node]) != NO_NODE:
            yield node

    def read_inverse_binds(self, skin: dict[str, Any]) -> np.ndarray | None:
        """Return the (joints, 4, 4) inverse bind matrices of `skin`, or None if they cannot be decoded."""
        if "inverseBindMatrices" not in skin:
            return np.tile(np.eye(4), (len(skin["joints"]), 1, 1))
        matrices = self.document.read_floats(skin["inverseBindMatrices"], 16)
        return None if matrices is None else matrices.reshape(-1, 4, 4).mT[: len(skin["joints"])]

    def restore_bind_pose(self) -> None:
        """Rotate the joints to the pose in which the mesh was bound. Files often store a frame of an animation."""
        for skin in sorted(self.skins.values(), key=lambda skin: len(skin["joints"])):
            inverse_binds = self.read_inverse_binds(skin)
            if inverse_binds is None:
                continue
            inverse_bind_by_joint = dict(zip(skin["joints"], inverse_binds, strict=True))
            for joint, bind in zip(skin["joints"], np.linalg.pinv(inverse_binds), strict=True):
                if self.parents[joint] in inverse_bind_by_joint:
                    self._restore_bind_rotation(joint, inverse_bind_by_joint[self.parents[joint]] @ bind)
        self._update_world_matrices()

    def has_uniform_scale(self, nodes: Iterable[int]) -> bool:
        """Return whether `nodes` and their ancestors are neither mirrored nor scaled differently along their axes."""
        linear_parts = np.array([self.world_matrices[node][:3, :3] for node in self._add_ancestors(nodes)])
        scales = np.linalg.svd(linear_parts, compute_uv=False)
        is_uniform = scales[:, 0] < _MAX_SCALE_ANISOTROPY * scales[:, 2]
        return bool((is_uniform & (np.linalg.det(linear_parts) > 0)).all())

    def apply_scale(self) -> None:
        """Move the scale of the joints and their ancestors into the inverse bind matrices. No vertex moves."""
        old_matrices = self.world_matrices
        new_matrices = dict(old_matrices)
        rigid_nodes = self._add_ancestors(self.joints)
        for node in rigid_nodes:
            new_matrices[node] = old_matrices[node].copy()
            new_matrices[node][:3, :3] = extract_rotation(old_matrices[node])
        for node, parent in self.parents.items():
            if node in rigid_nodes or parent in rigid_nodes:
                set_local_matrix(self.nodes[node], np.linalg.solve(new_matrices[parent], new_matrices[node]))
        for skin in self.skins.values():
            inverse_binds = self.read_inverse_binds(skin)
            if inverse_binds is None:
                raise ValueError("it is compressed and has a mirrored or non-uniform scale, so apply the scale")
            scales = np.array([np.linalg.solve(new_matrices[joint], old_matrices[joint]) for joint in skin["joints"]])
            inverse_binds = scales @ inverse_binds
            inverse_binds[:, 3] = (0, 0, 0, 1)
            skin["inverseBindMatrices"] = self.document.add_accessor(inverse_binds.mT)
        self._update_world_matrices()

    def _add_ancestors(self, nodes: Iterable[int]) -> set[int]:
        return {ancestor for node in nodes for ancestor in (node, *self.iter_ancestors(node))}

    def _restore_bind_rotation(self, joint: int, bind_matrix: np.ndarray) -> None:
        matrix = get_local_matrix(self.nodes[joint])
        # Some exporters write placeholder matrices for joints with no weights. Their offsets do not agree.
        if compute_lengths(bind_matrix[:3, 3] - matrix[:3, 3]) >= _MAX_BIND_OFFSET_ERROR * compute_lengths(
            matrix[:3, 3]
        ):
            return
        change = extract_rotation(bind_matrix) @ extract_rotation(matrix).T
        if abs(change - np.eye(3)).max() > _MIN_BIND_ROTATION_CHANGE:
            matrix[:3, :3] = change @ matrix[:3, :3]
            set_local_matrix(self.nodes[joint], matrix)

    def _update_world_matrices(self) -> None:
        self.world_matrices = {NO_NODE: np.eye(4)}
        for node, parent in self.parents.items():
            self.world_matrices[node] = self.world_matrices[parent] @ get_local_matrix(self.nodes[node])
            if not np.isfinite(self.world_matrices[node]).all():
                raise ValueError(f"the transform of node {node} is not finite")


def get_local_matrix(node: dict[str, Any]) -> np.ndarray:
    """Return a glTF node's (4, 4) transform to its parent's frame."""
    if "matrix" in node:
        return np.array(node["matrix"], float).reshape(4, 4).T
    matrix = np.eye(4)
    matrix[:3, :3] = quaternion_to_matrix(np.array(node.get("rotation", (0, 0, 0, 1)), float)) * node.get("scale", 1)
    matrix[:3, 3] = node.get("translation", 0)
    return matrix


def set_local_matrix(node: dict[str, Any], matrix: np.ndarray) -> None:
    """Store a (4, 4) transform as translation, rotation and scale, which an animated node must have. Shear is lost."""
    rotation = extract_rotation(matrix)
    node.pop("matrix", None)
    node["translation"] = matrix[:3, 3].tolist()
    node["rotation"] = matrix_to_quaternion(rotation).tolist()
    node["scale"] = np.diagonal(rotation.T @ matrix[:3, :3]).tolist()


def extract_rotation(matrices: np.ndarray) -> np.ndarray:
    """Return the rotations (..., 3, 3) of (..., 4, 4) transforms. A mirrored transform has a negative scale."""
    left, _, right = np.linalg.svd(matrices[..., :3, :3])
    orthogonal = left @ right
    return orthogonal * np.linalg.det(orthogonal)[..., None, None]
