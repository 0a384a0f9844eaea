"""Size limits of the files that are read into memory in full. docs/input.md states them."""

from pathlib import Path

from kinesphere.errors import KinesphereError

MAX_CALIBRATION_BYTES = 20 * 10**6
MAX_TABLE_BYTES = 2 * 10**9
"""The limit for a skeleton recording or a motion capture take."""
MAX_ARRAY_BYTES = 20 * 10**9
"""The limit for a result's uncompressed arrays."""


def check_byte_count(name: object, byte_count: int, max_bytes: int) -> None:
    """Raise `KinesphereError` if `byte_count` exceeds `max_bytes`."""
    if byte_count > max_bytes:
        raise KinesphereError(
            f"{name} holds {byte_count / 1e6:,.0f} MB, and the limit for its type is {max_bytes / 1e6:,.0f} MB: "
            "check that it is the right file, or split it."
        )


def check_file_size(path: Path, max_bytes: int) -> Path:
    """Return `path`, or raise `KinesphereError` if the file is larger than `max_bytes`."""
    check_byte_count(path, path.stat().st_size, max_bytes)
    return path
