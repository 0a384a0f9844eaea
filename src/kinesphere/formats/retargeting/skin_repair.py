"""Fixes two violations of the glTF specification that some exporters leave in skins."""

import numpy as np

from kinesphere.formats.gltf_document import ARRAY_BUFFER, GltfDocument
from kinesphere.formats.retargeting.scene_graph import SceneGraph

_MAX_WEIGHT_SUM_ERROR = 2e-7


def repair_skins(graph: SceneGraph) -> None:
    """Remove any stride from the inverse bind matrices, and make each vertex's weights sum to 1."""
    document = graph.document
    for skin in graph.skins.values():
        inverse_binds = graph.read_inverse_binds(skin)
        if inverse_binds is not None:
            skin["inverseBindMatrices"] = document.add_accessor(inverse_binds.mT)
    replacements: dict[int, int] = {}
    for mesh in document.get_list("meshes"):
        for attributes in (primitive["attributes"] for primitive in mesh["primitives"]):
            if "WEIGHTS_0" in attributes and "WEIGHTS_1" not in attributes:
                accessor = attributes["WEIGHTS_0"]
                if accessor not in replacements:
                    replacements[accessor] = _normalize_weights(document, accessor)
                attributes["WEIGHTS_0"] = replacements[accessor]


def _normalize_weights(document: GltfDocument, accessor: int) -> int:
    """Return an accessor of the normalized weights, which is `accessor` if they need no change."""
    weights = document.read_floats(accessor, 4)
    if weights is None:
        return accessor
    sums = weights.sum(1, keepdims=True)
    if not (abs(sums - 1) > _MAX_WEIGHT_SUM_ERROR).any():
        return accessor
    return document.add_accessor(weights / np.where(sums > 0, sums, 1), target=ARRAY_BUFFER)
