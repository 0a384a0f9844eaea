"""The world-frame motion of a character's nodes, and its conversion to glTF's local transforms."""

import numpy as np

from kinesphere.formats.retargeting.character import Character
from kinesphere.formats.retargeting.constraints import Constraint
from kinesphere.formats.retargeting.rotations import compute_twist_angles, scale_rotations
from kinesphere.formats.retargeting.scene_graph import NO_NODE, get_local_matrix
from kinesphere.geometry.interpolation import fill_rotation_gaps
from kinesphere.geometry.rotations import (
    compute_rotation_between,
    matrix_to_quaternion,
    rotate_vectors,
    rotvec_to_matrix,
)

_MIN_ANIMATED_TRANSLATION = 2e-4  # as a fraction of the leg's length


class CharacterPose:
    """The character in every frame of a person's span. A node that was not set moves rigidly with its parent."""

    def __init__(self, character: Character, frame_count: int) -> None:
        self._character = character
        self._rotations = {NO_NODE: np.broadcast_to(np.eye(3, dtype=np.float32), (frame_count, 3, 3))}
        self._positions = {NO_NODE: np.broadcast_to(character.positions[NO_NODE], (frame_count, 3))}

    def set_node(self, node: int, rotations: np.ndarray, positions: np.ndarray) -> None:
        """Set the (frames, 3, 3) rotations of `node` from its rest pose, and its (frames, 3) positions."""
        self._rotations[node] = rotations.astype(np.float32, copy=False)
        self._positions[node] = positions

    def is_set(self, node: int) -> bool:
        return node in self._rotations

    def get_rotations(self, node: int) -> np.ndarray:
        """Return the (frames, 3, 3) rotations of `node` from its rest pose, in the world frame."""
        return self._rotations[self._find_driver(node)]

    def compute_positions(self, node: int, attached_to: int | None = None) -> np.ndarray:
        """Return the (frames, 3) positions of `node`, optionally as if it were rigidly `attached_to` another node."""
        driver = self._find_driver(node if attached_to is None else attached_to)
        offset = self._character.positions[node] - self._character.positions[driver]
        return self._positions[driver] + self._rotations[driver] @ offset

    def apply_constraint(self, constraint: Constraint) -> None:
        """Set the constrained node, unless it has been set already."""
        node = constraint.node
        if self.is_set(node):
            return
        rest_rotations = self._character.rotations
        parents = self._character.graph.parents
        parent_rotations = self.get_rotations(parents[node])
        positions = self.compute_positions(node)
        axis = rest_rotations[node] @ constraint.axis
        source_change = self.get_rotations(parents[constraint.source]).mT @ self.get_rotations(constraint.source)
        if constraint.kind == "aim":
            directions = rotate_vectors(parent_rotations.mT, self.compute_positions(constraint.source) - positions)
            change = compute_rotation_between(axis, directions)
        elif constraint.kind == "roll":
            source_axis = rest_rotations[parents[constraint.source]] @ rest_rotations[parents[node]].T @ axis
            change = rotvec_to_matrix(compute_twist_angles(source_change, source_axis)[:, None] * axis)
        else:
            source_to_node = rest_rotations[node] @ rest_rotations[constraint.source].T
            change = source_to_node @ source_change @ source_to_node.T
        self.set_node(node, parent_rotations @ scale_rotations(change, constraint.weight), positions)

    def build_channels(self) -> dict[tuple[int, str], np.ndarray]:
        """Return the local rotation of each node that was set, and its translation if that is not at rest."""
        character = self._character
        channels = {}
        for node, parent in character.graph.parents.items():
            if not self.is_set(node):
                continue
            inverse_parent_rotations = self.get_rotations(parent).mT
            parent_rest, node_rest = (character.rotations[index].astype(np.float32) for index in (parent, node))
            rotations = parent_rest.T @ inverse_parent_rotations @ self._rotations[node] @ node_rest
            channels[node, "rotation"] = fill_rotation_gaps(matrix_to_quaternion(rotations), np.arange(len(rotations)))
            displacements = self._positions[node] - self.compute_positions(node, attached_to=parent)
            if abs(displacements).max() > _MIN_ANIMATED_TRANSLATION * character.leg_length:
                parent_to_world = (character.scene_to_world @ character.graph.world_matrices[parent])[:3, :3]
                local = rotate_vectors(inverse_parent_rotations, displacements) @ np.linalg.inv(parent_to_world).T
                channels[node, "translation"] = get_local_matrix(character.graph.nodes[node])[:3, 3] + local
        return channels

    def _find_driver(self, node: int) -> int:
        """Return `node` if it was set, or else its nearest ancestor that was."""
        while not self.is_set(node):
            node = self._character.graph.parents[node]
        return node
