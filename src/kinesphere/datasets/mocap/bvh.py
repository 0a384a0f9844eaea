"""Parser for Biovision BVH."""

import re

import numpy as np

from kinesphere.datasets.mocap.capture import Capture, euler_to_matrix
from kinesphere.geometry.rotations import rotate_vectors

_MOTION_HEADER = re.compile(r"\bMOTION\s+Frames\s*:\s*(\d+)\s+Frame\s+Time\s*:\s*(\S+)", re.IGNORECASE)


def parse_bvh(text: str) -> Capture:
    """Parse a BVH file. Invalid `text` raises ValueError, LookupError, StopIteration or ZeroDivisionError."""
    header = _MOTION_HEADER.search(text)
    if header is None:
        raise ValueError("expected a MOTION section with Frames and Frame Time")
    names, parents, offsets, channels = _parse_hierarchy(text[: header.start()])
    frame_count = int(header[1])
    channel_count = sum(map(len, channels))
    values = np.fromstring(text[header.end() :], sep=" ")
    finite_count = np.isfinite(values).sum()
    if finite_count != frame_count * channel_count:
        raise ValueError(f"expected {frame_count} frames of {channel_count} channels, got {finite_count} numbers")
    columns = np.split(values.reshape(frame_count, channel_count), np.cumsum([len(row) for row in channels]), 1)

    rest_xyz = np.array(offsets)
    xyz = np.tile(rest_xyz, (frame_count, 1, 1))
    rotations = np.empty((frame_count, len(names), 3, 3))
    for bone, (parent, bone_channels) in enumerate(zip(parents, channels, strict=True)):
        for index, channel in enumerate(bone_channels):
            if channel.endswith("position"):
                xyz[:, bone, "xyz".index(channel[0])] = columns[bone][:, index]
        angle_indices = [index for index, channel in enumerate(bone_channels) if channel.endswith("rotation")]
        axes = "".join(bone_channels[index][0] for index in angle_indices)
        rotations[:, bone] = euler_to_matrix(axes, columns[bone][:, angle_indices])
        if parent >= 0:
            rest_xyz[bone] += rest_xyz[parent]
            xyz[:, bone] = xyz[:, parent] + rotate_vectors(rotations[:, parent], xyz[:, bone])
            rotations[:, bone] = rotations[:, parent] @ rotations[:, bone]
    return Capture(tuple(names), tuple(parents), rest_xyz, xyz, rotations, 1 / float(header[2]))


def _parse_hierarchy(text: str) -> tuple[list[str], list[int], list[list[float]], list[list[str]]]:
    """Return each bone's name, parent index, offset and lowercase channels. An End Site is a bone named `Site`."""
    names: list[str] = []
    parents: list[int] = []
    offsets: list[list[float]] = []
    channels: list[list[str]] = []
    open_bones = [-1]
    tokens = iter(text.replace("{", " { ").split())
    for token in tokens:
        if token in ("ROOT", "JOINT", "End"):
            names.append(" ".join(iter(tokens.__next__, "{")))  # 3ds Max writes names with spaces
            parents.append(open_bones[-1])
            channels.append([])
            open_bones.append(len(names) - 1)
        elif token == "OFFSET":
            offsets.append([float(next(tokens)) for _ in range(3)])
        elif token == "CHANNELS":
            channels[-1] = [next(tokens).lower() for _ in range(int(next(tokens)))]
        elif token == "}":
            open_bones.pop()
    return names, parents, offsets, channels
