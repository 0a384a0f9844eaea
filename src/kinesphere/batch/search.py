"""The functions behind `kinesphere search`."""

import logging
import math
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from kinesphere.analysis.report.files import check_report_path
from kinesphere.analysis.report.report import Column, Table
from kinesphere.analysis.report.text import format_table_csv
from kinesphere.analysis.search.features import extract_features
from kinesphere.analysis.search.query import build_query
from kinesphere.analysis.search.ranking import CorpusEntry, Hit, find_hits
from kinesphere.analysis.selection import select_person
from kinesphere.batch.feature_cache import FeatureCache
from kinesphere.errors import KinesphereError
from kinesphere.fileio.atomic import atomic_write
from kinesphere.formats.npz_file import read_npz
from kinesphere.motion.motion import Motion

logger = logging.getLogger(__name__)

type PathLike = str | os.PathLike[str]


def search_corpus(
    query: Motion | PathLike,
    corpus: PathLike | Iterable[PathLike],
    *,
    person: int | None = None,
    start: float | None = None,
    end: float | None = None,
    top: int = 20,
) -> list[Hit]:
    """Find the sign of `query` in `corpus`, and return the best matches first.

    Args:
        query: A result or its NPZ file. Rest poses before and after the sign are ignored.
        corpus: NPZ files, and directories that are searched recursively. An invalid file is skipped with a warning.
        person: The id of the query's signer. By default, the first person in the range.
        start, end: The range of the query that holds the sign, in seconds.
        top: The number of hits.

    Raises:
        KinesphereError: If an argument is invalid, the query has no sign, or the corpus has no valid result.
    """
    if top < 1:
        raise KinesphereError(f"Invalid top={top}: expected at least 1.")
    paths = _list_results([corpus] if isinstance(corpus, str | os.PathLike) else corpus)
    motion = query if isinstance(query, Motion) else read_npz(Path(query), joints_only=True)
    person_id = select_person(motion, person, None, start, end).person.id
    signer = next(candidate for candidate in motion.people if candidate.id == person_id)
    sign = build_query(extract_features(signer, motion.times[signer.span]), start or 0, end or math.inf)
    logger.info("The query is person %d from %.2f to %.2f s.", signer.id, sign.start, sign.end)
    return find_hits(sign, _iter_entries(paths), top)


def format_hits(hits: list[Hit]) -> str:
    """Return `hits` as CSV."""
    columns = (
        Column("file", "File", np.array([str(hit.file) for hit in hits], object)),
        Column("person", "Person", np.array([hit.person for hit in hits])),
        Column("start", "Start", np.array([hit.start for hit in hits]), decimals=1),
        Column("end", "End", np.array([hit.end for hit in hits]), decimals=1),
        Column("distance", "Distance", np.array([hit.distance for hit in hits])),
    )
    return format_table_csv(Table("hits", "Hits", columns))


def save_hits(hits: list[Hit], path: PathLike) -> None:
    """Write `hits` to the CSV file `path` atomically, replacing any file of that name."""
    path = Path(path)
    check_hits_path(path)
    with atomic_write(path) as temporary_path:
        temporary_path.write_text(format_hits(hits), "utf-8", errors="replace", newline="")


def check_hits_path(path: Path) -> None:
    """Raise `KinesphereError` unless `path` is a CSV file that may be written."""
    if path.suffix.lower() != ".csv":
        raise KinesphereError(f"Invalid output {path}: hits are written to a .csv file.")
    check_report_path(path)


def _list_results(corpus: Iterable[PathLike]) -> list[Path]:
    paths_by_identity: dict[str, Path] = {}
    for path in map(Path, corpus):
        if not path.exists():
            raise KinesphereError(f"The corpus path {path} does not exist.")
        for result_path in sorted(_iter_npz_files(path)) if path.is_dir() else [path]:
            paths_by_identity.setdefault(os.path.realpath(result_path), result_path)
    return list(paths_by_identity.values())


def _iter_npz_files(directory: Path) -> Iterator[Path]:
    for parent, directory_names, file_names in directory.walk():
        directory_names[:] = [name for name in directory_names if not name.startswith(".")]
        yield from (parent / name for name in file_names if name.lower().endswith(".npz") and not name.startswith("."))


def _iter_entries(paths: list[Path]) -> Iterator[CorpusEntry]:
    paths_by_directory: dict[Path, list[Path]] = {}
    for path in paths:
        paths_by_directory.setdefault(path.parent, []).append(path)
    valid_count = 0
    for directory, directory_paths in paths_by_directory.items():
        with FeatureCache(directory) as cache:
            for path in directory_paths:
                try:
                    sequences = cache.load_features(path)
                except KinesphereError as error:
                    logger.warning("Skipped %s: %s", path, error)
                else:
                    valid_count += 1
                    yield from ((path, sequence) for sequence in sequences)
    if not valid_count:
        raise KinesphereError("The corpus holds no valid result: give NPZ files from `track`, or their directory.")
