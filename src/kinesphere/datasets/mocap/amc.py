"""Parser for Acclaim AMC motion and its ASF skeleton."""

import re

import numpy as np

from kinesphere.datasets.mocap.capture import Capture, euler_to_matrix
from kinesphere.geometry.rotations import rotate_vectors

type _Fields = dict[str, list[str]]


def parse_amc(amc: str, asf: str, frame_rate: float) -> Capture:
    """Parse an AMC file, which does not record its `frame_rate`. Invalid text raises ValueError or LookupError."""
    sections = dict(re.findall(r"^\s*:(\w+)(.*?)(?=^\s*:|\Z)", _normalize_text(asf), re.DOTALL | re.MULTILINE))
    skeleton_unit = _get_degrees_per_unit(_parse_fields(sections.get("units", "")).get("angle", ["deg"])[0])
    amc = _normalize_text(amc)
    declared_unit = re.search(r":(degrees|radians)", amc)
    motion_unit = _get_degrees_per_unit(declared_unit[1]) if declared_unit else skeleton_unit
    rows: dict[str, list[list[str]]] = {}
    for name, *numbers in filter(None, map(str.split, amc.splitlines())):
        rows.setdefault(name, []).append(numbers)

    def compute_rotations(name: str, channels: list[str], axis_angles: list[str], axis_order: str) -> np.ndarray:
        """Return a bone's rotations relative to its parent. Acclaim lists rotations in order of application."""
        angles = np.array([axis_angles["xyz".index(axis)] for axis in axis_order], float)
        axes = euler_to_matrix(axis_order[::-1], angles[::-1] * skeleton_unit)
        indices = [index for index, channel in enumerate(channels) if channel.startswith("r")][::-1]
        order = "".join(channels[index][1] for index in indices)
        return axes @ euler_to_matrix(order, np.array(rows[name], float)[:, indices] * motion_unit) @ axes.T

    root = _parse_fields(sections["root"])
    root_xyz = np.array(rows["root"], float)[:, [root["order"].index(f"t{axis}") for axis in "xyz"]]
    rest_xyz = {"root": np.zeros(3)}
    xyz = {"root": root_xyz}
    rotations = {"root": compute_rotations("root", root["order"], root.get("orientation", ["0"] * 3), root["axis"][0])}
    bone_vectors = {"root": np.zeros(3)}
    parents = [-1]
    blocks = map(_parse_fields, re.findall(r"\bbegin\b(.*?)\bend\b", sections["bonedata"], re.DOTALL))
    bones = {fields["name"][0]: fields for fields in blocks}
    for parent, *children in filter(None, map(str.split, sections["hierarchy"].splitlines())):
        for name in children:
            bone = bones[name]
            parents.append(list(xyz).index(parent))
            bone_vectors[name] = np.array(bone["direction"], float) * float(bone["length"][0])
            rest_xyz[name] = rest_xyz[parent] + bone_vectors[parent]
            xyz[name] = xyz[parent] + rotate_vectors(rotations[parent], bone_vectors[parent])
            rotations[name] = rotations[parent]
            if "dof" in bone:
                local = compute_rotations(name, bone["dof"], bone["axis"][:3], bone["axis"][3])
                rotations[name] = rotations[parent] @ local
    return Capture(
        names=tuple(xyz),
        parents=tuple(parents),
        rest_xyz=np.stack(list(rest_xyz.values())),
        xyz=np.stack(list(xyz.values()), 1),
        rotations=np.stack(list(rotations.values()), 1),
        frame_rate=frame_rate,
    )


def _normalize_text(text: str) -> str:
    return re.sub(r"#.*", "", text).lower()


def _parse_fields(text: str) -> _Fields:
    return {tokens[0]: tokens[1:] for tokens in map(str.split, text.splitlines()) if tokens}


def _get_degrees_per_unit(unit: str) -> float:
    return float(np.degrees(1)) if unit.startswith("rad") else 1.0
