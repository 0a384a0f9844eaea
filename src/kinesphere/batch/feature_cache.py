"""Stores the search features of a directory's results in one file, so that a later search opens none of them."""

import json
import logging
import zipfile
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

from kinesphere.analysis.search.features import FEATURE_COUNT, FEATURE_VERSION, FeatureSequence, extract_features
from kinesphere.batch.state_directory import STATE_DIRECTORY_NAME
from kinesphere.errors import KinesphereError
from kinesphere.fileio.atomic import atomic_write
from kinesphere.formats.npz_file import read_npz

logger = logging.getLogger(__name__)

_CACHE_PATH = Path(STATE_DIRECTORY_NAME, f"search-features-{FEATURE_VERSION}.cache")
_FILE_MODE = 0o600  # some of the results may be private


class _Entry(NamedTuple):
    file_signature: list[int]
    sequences: list[FeatureSequence]


class FeatureCache:
    """The features of the results in `directory`. Leaving a `with` block saves them, if the directory is writable."""

    def __init__(self, directory: Path) -> None:
        self._path = directory / _CACHE_PATH
        try:
            stored_entries = self._read_entries()
            names = {path.name for path in directory.iterdir()}
        except OSError, EOFError, zipfile.BadZipFile, KeyError, TypeError, ValueError:
            stored_entries = {}
            names = set()
        self._entries = {name: entry for name, entry in stored_entries.items() if name in names}
        self._is_modified = len(self._entries) < len(stored_entries)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._is_modified:
            try:
                self._write_entries()
            except KinesphereError as error:
                logger.debug("The search features are not cached: %s", error)

    def load_features(self, path: Path) -> list[FeatureSequence]:
        """Return the features of the result at `path`, and extract them if the file is new or has changed.

        Raises:
            KinesphereError: If `path` is not a valid result.
        """
        try:
            status = path.stat()
        except OSError as error:
            raise KinesphereError(f"Cannot read it ({error.strerror}).") from error
        file_signature = [status.st_size, status.st_mtime_ns, status.st_ctime_ns]
        entry = self._entries.get(path.name)
        if entry is None or entry.file_signature != file_signature:
            motion = read_npz(path, joints_only=True)
            sequences = [
                item for person in motion.people for item in extract_features(person, motion.times[person.span])
            ]
            entry = self._entries[path.name] = _Entry(file_signature, sequences)
            self._is_modified = True
        return entry.sequences

    def _read_entries(self) -> dict[str, _Entry]:
        with self._path.open("rb") as file, np.lib.npyio.NpzFile(file) as arrays:
            index = json.loads(arrays["index"].tobytes())
            values = arrays["values"]
        entries = {}
        offset = 0
        for name, file_signature, ranges in index:
            entries[name] = _Entry(file_signature, [])
            for person_id, start_time, sample_count in ranges:
                sequence = FeatureSequence(person_id, start_time, values[offset : offset + sample_count])
                entries[name].sequences.append(sequence)
                offset += sample_count
        return entries

    def _write_entries(self) -> None:
        index = [
            (
                name,
                entry.file_signature,
                [(item.person_id, item.start_time, len(item.values)) for item in entry.sequences],
            )
            for name, entry in self._entries.items()
        ]
        arrays = [sequence.values for entry in self._entries.values() for sequence in entry.sequences]
        values = np.concatenate([np.empty((0, 2, FEATURE_COUNT), np.float16), *arrays])
        with atomic_write(self._path) as temporary_path, temporary_path.open("wb") as file:
            temporary_path.chmod(_FILE_MODE)
            np.savez(file, index=np.frombuffer(json.dumps(index).encode(), np.uint8), values=values)
