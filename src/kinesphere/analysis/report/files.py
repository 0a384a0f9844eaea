"""Saving a report."""

import os
from pathlib import Path

from kinesphere.analysis.report.page import render_page
from kinesphere.analysis.report.report import Report
from kinesphere.analysis.report.text import format_json, format_measures_csv, format_table_csv
from kinesphere.errors import KinesphereError
from kinesphere.fileio.atomic import atomic_write

_FORMATTERS = {".html": render_page, ".json": format_json, ".csv": format_measures_csv}


def save_report(report: Report, path: str | os.PathLike[str]) -> None:
    """Write `report` to `path` atomically, replacing any file of that name.

    The extension selects the format: `.html`, `.json`, `.csv` for the measures, or `.KEY.csv` for the table with
    that key, as in `walk.steps.csv`.
    """
    path = Path(path)
    check_report_path(path)
    tables = [table for table in report.tables if path.name.lower().endswith(f".{table.key}.csv")]
    text = format_table_csv(tables[0]) if tables else _FORMATTERS[path.suffix.lower()](report)
    with atomic_write(path) as temporary_path:
        temporary_path.write_text(text, "utf-8", errors="replace", newline="")


def check_report_path(path: Path) -> None:
    """Raise `KinesphereError` if `path` names no report format, or is an existing file that cannot be replaced."""
    if path.suffix.lower() not in _FORMATTERS:
        raise KinesphereError(f"{path} names no report format: end it with one of {', '.join(_FORMATTERS)}.")
    if path.exists() and not (path.is_file() and os.access(path, os.W_OK)):
        raise KinesphereError(f"{path} is read-only or not a regular file: choose another name.")
