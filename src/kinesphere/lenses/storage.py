"""Serialization of lenses. The keys are part of the result and dataset formats, so each is spelled out."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from kinesphere.lenses.dual_fisheye import DualFisheye
from kinesphere.lenses.equirectangular import Equirectangular
from kinesphere.lenses.fisheye import Fisheye
from kinesphere.lenses.lens import Lens
from kinesphere.lenses.ocam import OCam
from kinesphere.lenses.pinhole import Pinhole
from kinesphere.lenses.reoriented import Orientation, Reoriented
from kinesphere.lenses.unified import DoubleSphere, ExtendedUnified, Unified

# For each stored "model": its class, and the attribute that each stored key holds.
_INTRINSICS = {"size": "size", "focal": "focal", "centre": "center"}
_SCHEMAS: dict[str, tuple[type[Any], dict[str, str]]] = {
    "pinhole": (Pinhole, _INTRINSICS | {"distortion": "distortion"}),
    "fisheye": (Fisheye, _INTRINSICS | {"distortion": "distortion", "rim": "max_angle"}),
    "equirectangular": (Equirectangular, {"size": "size", "longitudes": "longitudes", "latitudes": "latitudes"}),
    "dual-fisheye": (DualFisheye, {"size": "size", "fov": "fov", "circles": "circles", "turns": "roll_degrees"}),
    "unified": (Unified, _INTRINSICS | {"xi": "xi", "distortion": "distortion"}),
    "extended-unified": (ExtendedUnified, _INTRINSICS | {"alpha": "alpha", "beta": "beta"}),
    "double-sphere": (DoubleSphere, _INTRINSICS | {"xi": "xi", "alpha": "alpha"}),
    "ocam": (OCam, {"size": "size", "centre": "center", "depth": "depth", "stretch": "stretch"}),
}


def lens_to_dict(lens: Lens) -> dict[str, Any]:
    """Return the lens's `model` and parameters as JSON-compatible values."""
    if isinstance(lens, Reoriented):
        return {
            "model": "reoriented",
            "stored": lens_to_dict(lens.stored),
            "transposed": lens.orientation.transposed,
            "flip_u": lens.orientation.flip_u,
            "flip_v": lens.orientation.flip_v,
        }
    for model, (lens_class, attributes) in _SCHEMAS.items():
        if isinstance(lens, lens_class):
            parameters = {key: np.asarray(getattr(lens, name)).tolist() for key, name in attributes.items()}
            return {"model": model} | parameters
    raise TypeError(f"Expected a built-in lens, got {type(lens).__name__}")


def lens_from_dict(entries: Mapping[str, Any]) -> Lens:
    """Invert `lens_to_dict`. Raises KeyError or TypeError for any other dictionary."""
    parameters = {key: _lists_to_tuples(value) for key, value in entries.items() if key != "model"}
    if entries["model"] == "reoriented":
        orientation = Orientation(parameters["transposed"], parameters["flip_u"], parameters["flip_v"])
        return Reoriented(lens_from_dict(parameters["stored"]), orientation)
    lens_class, attributes = _SCHEMAS[entries["model"]]
    return lens_class(**{attributes[key]: value for key, value in parameters.items()})


def _lists_to_tuples(value: Any) -> Any:
    return tuple(map(_lists_to_tuples, value)) if isinstance(value, list | tuple) else value
