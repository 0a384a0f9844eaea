"""Calibration files as key-value tables, one per camera."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from kinesphere.errors import KinesphereError
from kinesphere.fileio.limits import MAX_CALIBRATION_BYTES, check_file_size
from kinesphere.lenses.calibration.text_formats import PARSE_ERRORS, PARSERS

MATRIX_KEYS = ("camera_matrix", "matrix", "K", "mtx", "intrinsic_matrix", "intrinsics")
DISTORTION_KEYS = (
    "distortion_coefficients",
    "distortions",
    "distortion_coeffs",
    "dist_coeffs",
    "dist_coeff",
    "distortion",
    "dist",
    "D",
)
_MAX_CAUSE_LENGTH = 160


@dataclass(frozen=True)
class CalibrationTable:
    """One camera's entries. Key lookup ignores case, spaces, hyphens and underscores."""

    path: Path
    name: str
    entries: dict[str, Any]

    def get(self, *keys: str) -> Any:
        """Return the value of the first of `keys` that is present, or None."""
        entries = {_normalize_key(key): value for key, value in self.entries.items()}
        return next((entries[key] for key in map(_normalize_key, keys) if entries.get(key) is not None), None)

    def get_numbers(self, keys: tuple[str, ...], allowed_counts: tuple[int, ...]) -> list[float]:
        """Return the finite numbers under the first of `keys` that is present, in row-major order."""
        value = self.get(*keys)
        if value is None:
            raise self.create_error(f"has no {keys[0]}: add that key, or set fov instead of calibration")
        if isinstance(value, dict):
            value = value.get("data")
        if isinstance(value, str):  # whitespace-separated, or a tuple as older ROS versions print it
            value = value.strip("()").replace(", ", " ").split()
        try:
            numbers = np.array(value, float).ravel()
        except TypeError, ValueError:
            numbers = np.array([np.nan])
        if not np.isfinite(numbers).all():
            raise self.create_error(f"has a non-numeric value in {keys[0]}: expected numbers such as 912.5")
        if len(numbers) not in allowed_counts:
            expected = " or ".join(map(str, allowed_counts))
            raise self.create_error(f"has {len(numbers)} numbers in {keys[0]}: expected {expected}")
        return numbers.tolist()

    def create_error(self, problem: str) -> KinesphereError:
        prefix = f"Camera {self.name} of " if self.name else ""
        return KinesphereError(f"{prefix}{self.path} {problem}.")


def read_calibration_tables(path: Path, video_stem: str) -> tuple[CalibrationTable, list[CalibrationTable]]:
    """Return the selected camera's table, and those of all cameras in the file.

    The selected camera is the only one, or the one named by a `path` of the form FILE:NAME, or by `video_stem`.
    """
    file_name, _, camera_name = path.name.rpartition(":")
    if file_name and not path.exists():
        path = path.with_name(file_name)
    else:
        camera_name = ""
    root = CalibrationTable(path, "", _read_document(path))
    tables = list(_iter_cameras(root)) or [root]
    if len(tables) == 1 and not camera_name:
        return tables[0], tables
    query = camera_name or video_stem
    matches = [table for table in tables if table.name.casefold() == query.casefold()]
    matches = matches or [table for table in tables if _contains_camera_name(query, table.name)]
    if len(matches) == 1:
        return matches[0], tables
    if not tables[0].name:
        raise KinesphereError(f"{path} has one unnamed camera: remove ':{camera_name}'.")
    problem = f"no camera {camera_name}" if camera_name else "several cameras, and the video's name selects none"
    raise KinesphereError(
        f"{path} has {problem}: choose one of {', '.join(table.name for table in tables)}, "
        f"by setting calibration to, for example, {path}:{tables[0].name}"
    )


def _iter_cameras(table: CalibrationTable) -> Iterator[CalibrationTable]:
    """Yield the tables, at any depth, that contain a camera matrix or distortion coefficients."""
    values = (table.get(*MATRIX_KEYS), table.get(*DISTORTION_KEYS))
    if any(value is not None and (not isinstance(value, dict) or "data" in value) for value in values):
        yield CalibrationTable(table.path, str(table.get("name", "camera_name") or table.name), table.entries)
        return
    for key, value in table.entries.items():
        children = enumerate(value) if isinstance(value, list) else [(key, value)]
        for name, child in children:
            if isinstance(child, dict):
                yield from _iter_cameras(CalibrationTable(table.path, str(name), child))


def _contains_camera_name(text: str, camera_name: str) -> bool:
    """For example, "trial3-Cam1" contains the names cam_01 and 1, and "cam10" contains neither."""

    def normalize_tokens(label: str) -> str:
        tokens = re.findall(r"\d+|[^\W\d_]+", label.casefold())
        return f" {' '.join(token.lstrip('0') or '0' for token in tokens)} "

    needs_prefix = camera_name.isdigit() or len(camera_name) == 1
    prefixes = ("cam", "cam ", "camera", "camera ", "port") if needs_prefix else ("",)
    return any(normalize_tokens(prefix + camera_name) in normalize_tokens(text) for prefix in prefixes)


def _normalize_key(key: object) -> str:
    return re.sub(r"[\s_-]", "", str(key)).lower()


def _read_document(path: Path) -> dict[str, Any]:
    parse = PARSERS.get(path.suffix.lower())
    if parse is None:
        raise KinesphereError(f"{path} is not a calibration file: expected one of {', '.join(PARSERS)}.")
    try:
        check_file_size(path, MAX_CALIBRATION_BYTES)
        document = parse(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise KinesphereError(f"Cannot read {path} ({error.strerror}): check the calibration's path.") from error
    except UnicodeDecodeError as error:
        raise KinesphereError(f"{path} is not UTF-8 text: save it again as UTF-8.") from error
    except PARSE_ERRORS as error:
        cause = " ".join(str(error).split())[:_MAX_CAUSE_LENGTH]
        raise KinesphereError(f"Cannot parse {path}: {cause}.") from error
    return document if isinstance(document, dict) else {"cameras": document}
