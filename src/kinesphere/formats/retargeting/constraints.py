"""VRM node constraints (VRMC_node_constraint 1.0). They are baked into the animation, as glTF players ignore them."""

from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

import numpy as np

from kinesphere.formats.retargeting.scene_graph import SceneGraph

CONSTRAINT_EXTENSION = "VRMC_node_constraint"
_AXIS_KEYS = {"roll": "rollAxis", "aim": "aimAxis", "rotation": None}


@dataclass(frozen=True, eq=False)
class Constraint:
    """Rotates `node` by `weight` of what the node `source` prescribes.

    Attributes:
        kind: `roll` copies the source's rotation about `axis`, `aim` points `axis` at the source, and `rotation`
            copies the source's local rotation.
        axis: (3,), in the frame of `node`.
    """

    node: int
    source: int
    kind: str
    axis: np.ndarray
    weight: float


def read_constraints(graph: SceneGraph) -> list[Constraint]:
    """Return the scene's constraints, each after those that it depends on."""
    constraints = {}
    dependencies = {node: [parent] for node, parent in graph.parents.items()}
    for node in graph.parents:
        definitions = graph.nodes[node].get("extensions", {}).get(CONSTRAINT_EXTENSION, {}).get("constraint", {})
        for kind, axis_key in _AXIS_KEYS.items():
            if kind in definitions and definitions[kind]["source"] in graph.parents:
                definition = definitions[kind]
                axis = _parse_axis(definition[axis_key]) if axis_key else np.zeros(3)
                constraints[node] = Constraint(node, definition["source"], kind, axis, definition.get("weight", 1))
                dependencies[node].append(definition["source"])
    try:
        order = list(TopologicalSorter(dependencies).static_order())
    except CycleError as error:
        raise ValueError("its node constraints depend on each other in a cycle") from error
    return [constraints[node] for node in order if node in constraints]


def _parse_axis(name: str) -> np.ndarray:
    """Return the unit vector for a name such as `X`, `PositiveY` or `NegativeZ`."""
    return np.eye(3)["XYZ".index(name[-1])] * (-1 if name.startswith("Negative") else 1)
