"""C3D: one person's joints as markers, in millimetres with x forward, y to the left and z up."""

import struct
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from kinesphere.formats.exporter import ExportContext, warn_of_shortened_gaps
from kinesphere.formats.markers import sample_markers

C3D_SIGNATURE = rb"\A\x02\x50.*SOFTWARE.{5}kinesphere"

_BLOCK_BYTES = 512
_MAGIC = 0x50
_INTEL_PROCESSOR = 84
_FLOAT_SCALE = -1.0  # a negative scale means that the points are floats
_MAX_HEADER_FRAME = 0xFFFF  # the header counts frames in 16 bits
_TEXT_TYPE = 0xFF
_MISSING_POINT = (0, 0, 0, -1)  # a negative residual marks a gap
_MEASURED_RESIDUAL = 1  # a residual of 0 marks a point that was modeled, and not measured

type _ParameterValue = str | Sequence[str] | np.ndarray | np.generic


def write_c3d(context: ExportContext, path: Path, inferred: bool = False) -> None:
    """Write the joints that are `seen`, or with `inferred` all of them, distinguished by their residuals."""
    joints = context.motion.joints
    grid, xyz, is_visible = sample_markers(context, inferred)
    warn_of_shortened_gaps(grid, "C3D")
    points = np.zeros((*xyz.shape[:2], 4), "<f4")
    points[..., :3] = xyz[..., [0, 2, 1]] * np.array([1000, -1000, 1000], np.float32)
    if inferred:
        points[is_visible, 3] = _MEASURED_RESIDUAL
    points[np.isnan(xyz[..., 0])] = _MISSING_POINT
    first_frame = int(grid.numbers[0]) + 1 if len(points) else 1
    last_frame = first_frame + len(points) - 1

    def encode_parameters(data_block: int) -> bytes:
        return _encode_parameter_section(
            POINT={
                "USED": np.uint16(len(joints)),
                "FRAMES": np.uint16(min(len(points), _MAX_HEADER_FRAME)),
                "LONG_FRAMES": np.float32(len(points)),
                "DATA_START": np.uint16(data_block),
                "SCALE": np.float32(_FLOAT_SCALE),
                "RATE": np.float32(grid.rate),
                "LABELS": joints,
                "DESCRIPTIONS": [" "] * len(joints),
                "UNITS": "mm",
                "X_SCREEN": "+X",
                "Y_SCREEN": "+Z",
            },
            ANALOG={"USED": np.uint16(0), "RATE": np.float32(0), "GEN_SCALE": np.float32(1)},
            FORCE_PLATFORM={"USED": np.uint16(0)},
            TRIAL={  # the full frame numbers, as a low and a high word
                "ACTUAL_START_FIELD": np.array([first_frame], "<u4").view("<u2"),
                "ACTUAL_END_FIELD": np.array([last_frame], "<u4").view("<u2"),
            },
            MANUFACTURER={"SOFTWARE": "kinesphere"},
        )

    data_block = 2 + len(encode_parameters(0)) // _BLOCK_BYTES
    # Readers take the frame count from the header, so its range starts at 1 if the numbers do not fit.
    fits_header = last_frame <= _MAX_HEADER_FRAME
    frame_range = (first_frame, last_frame) if fits_header else (1, min(len(points), _MAX_HEADER_FRAME))
    header = struct.pack(
        "<2B5Hf2Hf", 2, _MAGIC, len(joints), 0, *frame_range, 0, _FLOAT_SCALE, data_block, 0, grid.rate
    )
    with path.open("wb") as file:
        file.writelines([header.ljust(_BLOCK_BYTES, b"\0"), encode_parameters(data_block), points.data])
        file.write(bytes(-points.nbytes % _BLOCK_BYTES))


def _encode_parameter_section(**groups: dict[str, _ParameterValue]) -> bytes:
    records = b""
    for group_id, (group_name, values) in enumerate(groups.items(), 1):
        records += _encode_record(group_name, -group_id, b"")
        records += b"".join(_encode_record(name, group_id, _encode_value(value)) for name, value in values.items())
    block_count = (4 + len(records) + 4) // _BLOCK_BYTES + 1  # a record of zeros terminates the section
    return (bytes([1, _MAGIC, block_count, _INTEL_PROCESSOR]) + records).ljust(block_count * _BLOCK_BYTES, b"\0")


def _encode_record(name: str, group_id: int, content: bytes) -> bytes:
    """Encode a group (if `group_id` is negative) or a parameter, with an empty description."""
    next_record_offset = struct.pack("<H", len(content) + 3)
    return struct.pack("<2b", len(name), group_id) + name.encode() + next_record_offset + content + b"\0"


def _encode_value(value: _ParameterValue) -> bytes:
    """Encode the element type, the dimensions and the data."""
    if isinstance(value, np.ndarray | np.generic):
        return bytes([value.itemsize, value.ndim, *value.shape]) + value.tobytes()
    if isinstance(value, str):
        return bytes([_TEXT_TYPE, 1, len(value)]) + value.encode()
    strings = [text.encode() for text in value]
    width = max(map(len, strings))
    return bytes([_TEXT_TYPE, 2, width, len(strings)]) + b"".join(string.ljust(width) for string in strings)
