"""CSV tables with one row per frame and three columns per joint, such as `left_wrist_x`."""

import csv
import math
import re
import sys
from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import TextIO

import numpy as np

from kinesphere.errors import KinesphereError
from kinesphere.fileio.limits import MAX_TABLE_BYTES, check_file_size
from kinesphere.motion.joint_sets import JOINT_SETS

_SIDE_ABBREVIATIONS = {"l": "left", "r": "right"}
_MISSING_VALUES = ("", "na", "n/a", "#n/a", "null", "none")
_JOINT_COLUMNS = [f"{joint}_{axis}" for joint in JOINT_SETS["miura12"] for axis in "xyz"]
_HEADER_PATTERN = re.compile(r"neck[\W_]*x", re.IGNORECASE)


@dataclass(frozen=True)
class JointTable:
    """The requested columns of a table, by normalized name.

    Attributes:
        xyz: (rows, NECK_CAMERA_JOINTS, 3) in the file's own units and axes. NaN where a cell is empty.
        line_numbers: (rows,), each row's line in the file.
    """

    path: Path
    xyz: np.ndarray
    numeric_columns: dict[str, np.ndarray]
    text_columns: dict[str, list[str]]
    line_numbers: Sequence[int]


def read_joint_table(path: Path, numeric_columns: Sequence[str] = (), text_columns: Sequence[str] = ()) -> JointTable:
    """Stream the joints, the required `numeric_columns` and those `text_columns` that exist from a table.

    The delimiter is a comma, a semicolon or a tab. Title lines and empty rows are skipped.
    """
    try:
        with check_file_size(path, MAX_TABLE_BYTES).open(encoding="utf-8-sig", newline="") as file:
            return _parse_table(path, file, numeric_columns, text_columns)
    except UnicodeDecodeError as error:
        raise KinesphereError(f"{path} is not UTF-8 text: save it as CSV UTF-8.") from error
    except csv.Error as error:
        raise KinesphereError(f"{path} is not a valid CSV file ({error}): check its quotes.") from error


def _parse_table(path: Path, file: TextIO, numeric_columns: Sequence[str], text_columns: Sequence[str]) -> JointTable:
    header_line_number, header_line = _find_header(path, file)
    delimiter = max(",;\t", key=header_line.count)
    decimal_separator = "." if delimiter == "," else ","
    reader = csv.reader(chain([header_line], file), delimiter=delimiter, skipinitialspace=True)
    header = [_normalize_column_name(name) for name in next(reader)]
    if duplicates := [name for name in header if name and header.count(name) > 1]:
        raise KinesphereError(f"{path} has two columns named {duplicates[0]}: keep one.")
    numeric_names = [*_JOINT_COLUMNS, *numeric_columns]
    if missing := [name for name in numeric_names if name not in header]:
        raise KinesphereError(f"{path} has no column {missing[0]}: add it to the header.")

    numeric_indices = [header.index(name) for name in numeric_names]
    text_indices = {name: header.index(name) for name in text_columns if name in header}
    texts: dict[str, list[str]] = {name: [] for name in text_indices}
    numbers = array("d")
    line_numbers = array("q")
    for line_number, row in _iter_rows(path, enumerate(reader, header_line_number + 1), header):
        line_numbers.append(line_number)
        for index in numeric_indices:
            try:
                numbers.append(_parse_number(row[index], decimal_separator))
            except ValueError as error:
                raise KinesphereError(
                    f"{path} has {row[index]!r} for {header[index]} in line {line_number}: "
                    "expected a number or an empty cell."
                ) from error
        for name, index in text_indices.items():
            texts[name].append(sys.intern(row[index].strip()))
    if not line_numbers:
        raise KinesphereError(f"{path} has a header but no rows: record or export it again.")

    values = np.frombuffer(numbers).reshape(len(line_numbers), -1)
    xyz = values[:, : len(_JOINT_COLUMNS)].reshape(len(values), -1, 3)
    columns = {name: values[:, numeric_names.index(name)] for name in numeric_columns}
    return JointTable(path, xyz, columns, texts, line_numbers)


def _find_header(path: Path, file: TextIO) -> tuple[int, str]:
    """Consume `file` up to its header, and return that line's number and text."""
    for line_number, line in enumerate(file, 1):
        if _HEADER_PATTERN.search(line):
            return line_number, line
    raise KinesphereError(f"{path} has no header with a column neck_x: name the columns JOINT_x, JOINT_y and JOINT_z.")


def _iter_rows(path: Path, rows: Iterator[tuple[int, list[str]]], header: list[str]) -> Iterator[tuple[int, list[str]]]:
    """Yield the numbered rows that are not empty, after checking their length."""
    column_count = max(index for index, name in enumerate(header) if name) + 1
    for line_number, row in rows:
        if not any(map(str.strip, row)):
            continue
        if len(row) < column_count or any(map(str.strip, row[len(header) :])):
            raise KinesphereError(f"{path} has {len(row)} cells in line {line_number}, expected {column_count}.")
        yield line_number, row


def _parse_number(cell: str, decimal_separator: str) -> float:
    try:
        value = float(cell.replace(decimal_separator, "."))
    except ValueError:
        if cell.strip().lower() not in _MISSING_VALUES:
            raise
        return math.nan
    return value if math.isfinite(value) else math.nan


def _normalize_column_name(name: str) -> str:
    """Convert `JOINT_LEFT_HAND.x`, `L_Hand x` and `leftHandX` to `left_hand_x`."""
    words = re.findall(r"[a-z0-9]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    return "_".join(_SIDE_ABBREVIATIONS.get(word, word) for word in words if word != "joint")
