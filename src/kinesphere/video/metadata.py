"""Lens metadata: spherical video V1 and V2, GPano XMP and the 35 mm focal length."""

import math
import re
import struct
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from kinesphere.lenses.plane import Pair

_SPHERICAL_V1_UUID = bytes.fromhex("ffcc8263f8554a938814587a02521fdd")
_MAX_MOOV_BYTES = 256 << 20
_PROJECTIONS = {  # FFmpeg's AVSphericalProjection
    0: "equirectangular",
    1: "cubemap",
    2: "equirectangular",
    3: "equirectangular",
    4: "",
    5: "fisheye",
    6: "parametric immersive",
}
_TILE = 2
_HALF_SPHERE = 3


@dataclass(frozen=True)
class Metadata:
    """The lens metadata of a file or stream.

    Attributes:
        projection: Such as "equirectangular", "fisheye" or "cubemap"; empty if the file names none.
        origin: The kind of tag that named the projection.
        horizontal_range: The left and right bounds of a panorama, as fractions of the full sphere's width.
        vertical_range: Its top and bottom bounds, as fractions of the full sphere's height.
        focal_35mm: The focal length in millimetres that gives the same field of view on a 36 × 24 mm frame.
    """

    projection: str = ""
    origin: str = ""
    horizontal_range: Pair = (0.0, 1.0)
    vertical_range: Pair = (0.0, 1.0)
    focal_35mm: float | None = None


def parse_image_metadata(xmp: bytes, focal_35mm: object) -> Metadata:
    """Parse a still image's XMP packet and its EXIF FocalLengthIn35mmFilm."""
    panorama = _parse_panorama_xml(xmp.decode(errors="replace"), "GPano metadata")
    return panorama or Metadata(focal_35mm=_parse_focal_length(focal_35mm))


def parse_video_metadata(path: Path | None, mapping: bytes | None, tags: Mapping[str, str]) -> Metadata:
    """Parse FFmpeg's AVSphericalMapping, if present, and the tags. `path` is None for a network stream."""
    origin = "spherical video metadata"
    tags = {key.lower().replace("_", "-"): value for key, value in tags.items()}
    if mapping is None or len(mapping) < 32:
        focal = next((value for key, value in tags.items() if "focal-length.35mm" in key), None)
        return _parse_panorama_xml(tags.get("spherical-video", ""), origin) or Metadata(
            focal_35mm=_parse_focal_length(focal)
        )
    projection, _, _, _, *bounds = struct.unpack_from("=4i4I", mapping)
    if projection == _HALF_SPHERE:
        return Metadata("equirectangular", origin, (0.25, 0.75))
    if projection == _TILE:
        left, top, right, bottom = (bound / 2**32 for bound in bounds)
        return Metadata("equirectangular", origin, (left, 1 - right), (top, 1 - bottom))
    # FFmpeg reports V1 as a whole sphere, whatever crop it names.
    if projection == 0 and path and (v1_metadata := _parse_panorama_xml(_read_spherical_v1_xml(path), origin)):
        return v1_metadata
    return Metadata(_PROJECTIONS.get(projection, "unknown"), origin)


def _parse_focal_length(value: object) -> float | None:
    number = re.match(r"\d+(\.\d+)?", str(value))
    return float(number[0]) if number and float(number[0]) > 0 else None


def _parse_panorama_xml(xml: str, origin: str) -> Metadata | None:
    """GPano and spherical V1 share their field names. A field is an attribute or an element."""
    fields = dict(re.findall(r"G(?:Pano|Spherical):(\w+)\s*(?:=\s*[\"']|>)\s*([\w.+-]+)", xml))
    if "ProjectionType" not in fields:
        return None

    def parse_range(edge: str, dimension: str) -> Pair:
        names = f"CroppedArea{edge}Pixels", f"CroppedAreaImage{dimension}Pixels", f"FullPano{dimension}Pixels"
        try:
            offset, length, total = (float(fields[name]) for name in names)
        except KeyError, ValueError:
            return 0.0, 1.0
        return (offset / total, (offset + length) / total) if 0 < length <= total < math.inf else (0.0, 1.0)

    return Metadata(
        fields["ProjectionType"].lower(), origin, parse_range("Left", "Width"), parse_range("Top", "Height")
    )


def _read_spherical_v1_xml(path: Path) -> str:
    """Return the XML in an MP4's spherical V1 box; empty if there is none, or if V2 overrides it."""
    with path.open("rb") as file:
        while len(header := file.read(16)) == 16:
            size, box_type, large_size = struct.unpack(">I4sQ", header)
            size = large_size if size == 1 else size
            if not 8 <= size <= path.stat().st_size:
                break
            if box_type == b"moov":
                moov = file.read(min(size, _MAX_MOOV_BYTES))
                xml = b"" if b"svhd" in moov else moov.partition(_SPHERICAL_V1_UUID)[2]
                return xml.partition(b"</rdf:SphericalVideo>")[0].decode(errors="replace")
            file.seek(size - 16, 1)
    return ""
