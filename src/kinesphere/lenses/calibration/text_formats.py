"""Parsers that convert each calibration file format to nested dictionaries."""

import json
import re
import tomllib
from collections.abc import Callable
from typing import Any
from xml.etree import ElementTree

import yaml

# For each COLMAP camera model: its distortion model, and the names of its parameters.
_COLMAP_MODELS = {
    "SIMPLE_PINHOLE": ("radtan", "f cx cy"),
    "PINHOLE": ("radtan", "fx fy cx cy"),
    "SIMPLE_RADIAL": ("radtan", "f cx cy k1"),
    "RADIAL": ("radtan", "f cx cy k1 k2"),
    "OPENCV": ("radtan", "fx fy cx cy k1 k2 p1 p2"),
    "FULL_OPENCV": ("radtan", "fx fy cx cy k1 k2 p1 p2 k3 k4 k5 k6"),
    "SIMPLE_RADIAL_FISHEYE": ("equidistant", "f cx cy k1"),
    "RADIAL_FISHEYE": ("equidistant", "f cx cy k1 k2"),
    "OPENCV_FISHEYE": ("equidistant", "fx fy cx cy k1 k2 k3 k4"),
}
_OCAMCALIB_KEYS = ("direct polynomial", "inverse polynomial", "center", "affine parameters", "image size")


class _OpenCVLoader(yaml.SafeLoader):
    """Loads !!opencv-matrix and related tags as plain mappings."""


_OpenCVLoader.add_multi_constructor(
    "tag:yaml.org,2002:opencv-", lambda loader, _, node: loader.construct_mapping(node, deep=True)
)


def _parse_yaml(text: str) -> Any:
    """Return the first document: a ROS topic echo has one per message, and its last may be truncated."""
    text = re.sub(r"(?m)^%YAML.*", "", text)  # OpenCV's %YAML:1.0 is not a valid directive
    return next(filter(None, yaml.load_all(text, _OpenCVLoader)), None)


def _parse_json(text: str) -> Any:
    document = json.loads(text)
    is_gyroflow_profile = isinstance(document, dict) and "fisheye_params" in document
    return _convert_gyroflow_profile(document) if is_gyroflow_profile else document


def _convert_gyroflow_profile(profile: dict[str, Any]) -> dict[str, Any]:
    stretches = {profile.get("input_horizontal_stretch") or 1, profile.get("input_vertical_stretch") or 1}
    if profile.get("digital_lens") or stretches != {1}:
        raise ValueError("Gyroflow profiles with a digital_lens or an input stretch are not supported")
    match profile:
        case {"fisheye_params": dict(parameters), "calib_dimension": {"w": width, "h": height}}:
            distortion_model = profile.get("distortion_model") or "opencv_fisheye"
            return parameters | {"image_size": [width, height], "distortion_model": distortion_model}
    raise ValueError("a Gyroflow profile needs fisheye_params, and calib_dimension with w and h")


def _parse_xml(text: str) -> Any:
    def convert_element(element: ElementTree.Element) -> Any:
        return {child.tag: convert_element(child) for child in element} or (element.text or "").strip()

    return convert_element(ElementTree.fromstring(text))


def _parse_plain_text(text: str) -> Any:
    """Parse one of the formats that share the .txt extension."""
    lines = [content for line in text.splitlines() if (content := line.partition("#")[0].strip())]
    if "[image]" in lines:
        return _parse_ros_ost(lines)
    if lines and re.match(r"\d+\s+[A-Z_]{3,}\s", lines[0]):
        return dict(map(_parse_colmap_camera, lines))
    if any(re.match(r"(?i)(k|camera_matrix):", line) for line in lines):
        return _parse_yaml(text)
    if len(lines) == len(_OCAMCALIB_KEYS) and not any(re.search("[A-DF-Za-df-z]", line) for line in lines):
        return {"camera_model": "ocamcalib", **dict(zip(_OCAMCALIB_KEYS, lines, strict=True))}
    raise ValueError("expected a ROS ost.txt or topic echo, a COLMAP cameras.txt or an OCamCalib calib_results.txt")


def _parse_ros_ost(lines: list[str]) -> dict[str, Any]:
    """Each camera is an [image] section and a [NAME] section, in which lines of numbers follow their key."""
    cameras: dict[str, Any] = {}
    entries: dict[str, str] = {}
    key = ""
    for line in lines:
        if line == "[image]":
            entries = {}
        elif line.startswith("["):
            cameras[line.strip("[]").rpartition("/")[2]] = entries  # a stereo pair has NAME/left and NAME/right
        elif line[0].isalpha():
            key = line
        else:
            entries[key] = f"{entries.get(key, '')} {line}"
    return cameras


def _parse_colmap_camera(line: str) -> tuple[str, dict[str, Any]]:
    camera_id, model, width, height, *values = line.split()
    if model not in _COLMAP_MODELS:
        raise ValueError(f"the COLMAP model {model} is not supported; use OPENCV or OPENCV_FISHEYE")
    distortion_model, signature = _COLMAP_MODELS[model]
    names = signature.split()
    if len(values) != len(names):
        raise ValueError(f"the COLMAP model {model} has {len(names)} parameters, got {len(values)}")
    parameters = dict(zip(names, map(float, values), strict=True))
    fx, fy = (parameters.get(name, parameters.get("f")) for name in ("fx", "fy"))
    # COLMAP puts the first pixel's center at (0.5, 0.5). Tables follow OpenCV, which puts it at (0, 0).
    cx, cy = (parameters[name] - 0.5 for name in ("cx", "cy"))
    coefficients = [parameters[name] for name in names[names.index("cy") + 1 :]]
    return camera_id, {
        "image_size": [width, height],
        "camera_matrix": [fx, 0, cx, 0, fy, cy, 0, 0, 1],
        "distortion_model": distortion_model,
        "distortion_coefficients": coefficients + [0.0] * (4 - len(coefficients)),
    }


PARSERS: dict[str, Callable[[str], Any]] = {
    ".yaml": _parse_yaml,
    ".yml": _parse_yaml,
    ".json": _parse_json,
    ".xml": _parse_xml,
    ".toml": tomllib.loads,
    ".txt": _parse_plain_text,
    ".ini": _parse_plain_text,
}
"""By file extension."""

PARSE_ERRORS = (ValueError, yaml.YAMLError, ElementTree.ParseError)
