"""The table of a batch run: what was found in each input."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from kinesphere.analysis.report.report import Column, Table
from kinesphere.analysis.report.text import format_table_csv
from kinesphere.batch.summary_statistics import STATISTIC_KEYS
from kinesphere.batch.task import TaskResult, TrackingTask
from kinesphere.errors import KinesphereError
from kinesphere.fileio.atomic import atomic_write

logger = logging.getLogger(__name__)

SUMMARY_NAME = "tracking-summary.csv"

_KEYS = ("file", "status", *STATISTIC_KEYS, "message")
_HEADER = f"{','.join(_KEYS)}\n".encode()


def get_summary_path(tasks: Sequence[TrackingTask]) -> Path:
    """Return the table's path, in the deepest directory that holds every task's first output."""
    return Path(os.path.commonpath([task.outputs[0].path.parent for task in tasks]), SUMMARY_NAME)


def check_summary_path(path: Path, overwrite: bool) -> None:
    """Raise `KinesphereError` if writing `path` would replace a file that must be kept."""
    if not path.exists():
        return
    if not (path.is_file() and os.access(path, os.R_OK | os.W_OK)):
        raise KinesphereError(f"{path} is read-only or not a regular file: move it, or choose another directory.")
    with path.open("rb") as file:
        header = file.readline(len(_HEADER))
    if header != _HEADER and not overwrite:
        raise KinesphereError(f"{path} exists and was not written by kinesphere: move it, or set overwrite.")


def write_summary(results: Sequence[TaskResult], path: Path, overwrite: bool) -> None:
    """Write one row for each of `results`."""
    rows = [_build_row(result) for result in results]
    columns = tuple(Column(key, key, np.array([row.get(key) for row in rows], object)) for key in _KEYS)
    try:
        check_summary_path(path, overwrite)
        with atomic_write(path) as temporary_path:
            text = format_table_csv(Table("summary", "Summary", columns))
            temporary_path.write_text(text, "utf-8", errors="replace", newline="")
    except KinesphereError as error:  # the results are saved, and the caller must still get them
        logger.error("The summary table was not written. %s", error)
    else:
        logger.info("Wrote %s", path)


def _build_row(result: TaskResult) -> dict[str, object]:
    status = result.status
    if status == "skipped":
        status = "empty" if result.statistics["people"] == 0 else "done"
    message = result.message if status == "failed" else " ".join(result.warnings) if status == "incomplete" else ""
    return {"file": str(result.path), "status": status, **result.statistics, "message": message}
