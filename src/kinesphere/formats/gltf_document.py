"""A glTF 2.0 document, and its binary container, GLB."""

import copy
import json
import struct
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

ARRAY_BUFFER = 34962
ELEMENT_ARRAY_BUFFER = 34963
_FLOAT = 5126
_FLOAT_BYTES = 4
_COMPONENT_TYPES = {"<u2": 5123, "<f4": _FLOAT}
_ACCESSOR_TYPES = {(): "SCALAR", (3,): "VEC3", (4,): "VEC4", (4, 4): "MAT4"}
_FILE_HEADER = struct.Struct("<4sII")
_CHUNK_HEADER = struct.Struct("<I4s")
_ALIGNMENT_BYTES = 4


@dataclass(eq=False)
class GltfDocument:
    """The JSON `content` of a glTF file, and the `blocks` that make up buffer 0, which has `byte_count` bytes."""

    content: dict[str, Any] = field(default_factory=dict)
    blocks: list[bytes] = field(default_factory=list)
    byte_count: int = 0

    @classmethod
    def from_glb(cls, data: bytes) -> GltfDocument:
        """Parse a GLB file.

        Raises:
            ValueError: If `data` is not a complete GLB 2.0 file with a binary chunk.
        """
        json_start = _FILE_HEADER.size + _CHUNK_HEADER.size
        if len(data) < json_start or not data.startswith(b"glTF"):
            raise ValueError("it is not a binary glTF file, so export it as .glb or .vrm")
        _, version, file_size = _FILE_HEADER.unpack_from(data)
        if version != 2:
            raise ValueError(f"it is glTF version {version}, and version 2 is required")
        if len(data) < file_size:
            raise ValueError(f"it is truncated to {len(data)} of {file_size} bytes")
        json_stop = json_start + _CHUNK_HEADER.unpack_from(data, _FILE_HEADER.size)[0]
        document = cls(json.loads(data[json_start:json_stop]))
        binary = data[json_stop + _CHUNK_HEADER.size : file_size]
        if not binary:
            raise ValueError("it has no binary chunk, so export it with its meshes embedded")
        document._add_block(binary[: document.content["buffers"][0]["byteLength"]])
        return document

    def copy(self) -> GltfDocument:
        return GltfDocument(copy.deepcopy(self.content), list(self.blocks), self.byte_count)

    def get_list(self, list_name: str) -> list[dict[str, Any]]:
        """Return a top-level list such as `nodes`, which is empty if the document lacks it."""
        return self.content.setdefault(list_name, [])

    def add_entry(self, list_name: str, entry: dict[str, Any]) -> int:
        """Append `entry` to a top-level list, and return its index."""
        self.get_list(list_name).append(entry)
        return len(self.content[list_name]) - 1

    def add_accessor(self, values: np.ndarray, dtype: str = "<f4", with_bounds: bool = False, **view: int) -> int:
        """Store `values` in a buffer view of their own, with the extra keys `view`, and return the accessor's index."""
        values = values.astype(dtype, copy=False)
        view |= {"buffer": 0, "byteOffset": self.byte_count, "byteLength": values.nbytes}
        self._add_block(values.tobytes())
        accessor = {
            "bufferView": self.add_entry("bufferViews", view),
            "componentType": _COMPONENT_TYPES[dtype],
            "count": len(values),
            "type": _ACCESSOR_TYPES[values.shape[1:]],
        }
        if with_bounds:
            accessor |= {"min": np.ravel(values.min(0)).tolist(), "max": np.ravel(values.max(0)).tolist()}
        return self.add_entry("accessors", accessor)

    def add_channel(
        self, node: int, target_path: str, time_accessor: int, values: np.ndarray, interpolation: str = "LINEAR"
    ) -> None:
        """Add a channel to the first animation, which is created if there is none."""
        if not self.get_list("animations"):
            self.add_entry("animations", {"name": "Motion", "channels": [], "samplers": []})
        animation = self.content["animations"][0]
        channel = {"sampler": len(animation["samplers"]), "target": {"node": node, "path": target_path}}
        sampler = {"input": time_accessor, "output": self.add_accessor(values), "interpolation": interpolation}
        animation["channels"].append(channel)
        animation["samplers"].append(sampler)

    def read_floats(self, accessor_index: int, component_count: int) -> np.ndarray | None:
        """Return an accessor as (count, component_count), or None if it is not plain floats in buffer 0."""
        accessor = self.content["accessors"][accessor_index]
        if "sparse" in accessor or "bufferView" not in accessor or accessor["componentType"] != _FLOAT:
            return None
        view = self.content["bufferViews"][accessor["bufferView"]]
        if view["buffer"] != 0 or "extensions" in view:
            return None
        offset = view.get("byteOffset", 0) + accessor.get("byteOffset", 0)
        if offset >= len(self.blocks[0]):
            self.blocks = [b"".join(self.blocks)]
        strides = (view.get("byteStride", _FLOAT_BYTES * component_count), _FLOAT_BYTES)
        return np.ndarray((accessor["count"], component_count), "<f4", self.blocks[0], offset, strides).astype(float)

    def write_glb(self, root_nodes: list[int], path: Path) -> None:
        """Write the document with one scene, which has `root_nodes`."""
        asset = {"version": "2.0", "generator": "kinesphere"}
        asset |= {key: value for key, value in self.content.get("asset", {}).items() if key not in asset}
        content: dict[str, Any] = {"asset": asset, "scene": 0, "scenes": [{"nodes": root_nodes} if root_nodes else {}]}
        content |= {key: value for key, value in self.content.items() if key not in content and value != []}
        binary_chunk = []
        if self.byte_count:
            content["buffers"] = [{"byteLength": self.byte_count}, *content.get("buffers", [])[1:]]
            binary_chunk = [_CHUNK_HEADER.pack(self.byte_count, b"BIN"), *self.blocks]
        text = json.dumps(content, separators=(",", ":"), allow_nan=False).encode()
        text += b" " * (-len(text) % _ALIGNMENT_BYTES)
        chunks = [_CHUNK_HEADER.pack(len(text), b"JSON"), text, *binary_chunk]
        with path.open("wb") as file:
            file.writelines([_FILE_HEADER.pack(b"glTF", 2, _FILE_HEADER.size + sum(map(len, chunks))), *chunks])

    def _add_block(self, block: bytes) -> None:
        self.blocks.append(block + bytes(-len(block) % _ALIGNMENT_BYTES))
        self.byte_count += len(self.blocks[-1])
