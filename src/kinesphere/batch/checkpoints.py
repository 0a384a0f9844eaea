"""Stores the first stage's observations until the result is delivered, so that no error costs tracking time."""

import json
import logging
import math
import os
import time
import zipfile
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from platformdirs import user_cache_path

from kinesphere.batch.cache_keys import compute_observations_key
from kinesphere.batch.state_directory import STATE_DIRECTORY_NAME
from kinesphere.errors import KinesphereError
from kinesphere.fileio.atomic import atomic_write
from kinesphere.observations.observations import Observations
from kinesphere.observations.storage import arrays_to_observations, observations_to_arrays
from kinesphere.pipeline.job import TrackingJob

logger = logging.getLogger(__name__)

CHECKPOINT_INTERVAL_SECONDS = 120.0
MAX_CHECKPOINT_AGE_SECONDS = 30 * 24 * 3600
CORRUPT_FILE_ERRORS = (OSError, zipfile.BadZipFile, EOFError, KeyError, ValueError)
_TIME_TOLERANCE_SECONDS = 1e-6


@dataclass(frozen=True, eq=False)
class Checkpoint:
    """The first stage's output for the start of a job, or for all of it.

    Attributes:
        end: Every frame before this time, in seconds, has been tracked. Infinite if the file was read to its end.
        damage: As `Source.damage`.
    """

    observations: Observations
    end: float
    damage: str = ""


def get_checkpoint_directory() -> Path:
    """Return KINESPHERE_CHECKPOINTS, or else a directory in the user's cache."""
    return Path(os.environ.get("KINESPHERE_CHECKPOINTS") or user_cache_path("kinesphere") / "checkpoints")


def write_observations(path: Path, observations: Observations, header: dict[str, Any]) -> None:
    """Write `observations` and a JSON header atomically."""
    with atomic_write(path) as temporary_path, temporary_path.open("wb") as file:
        np.savez(file, allow_pickle=False, header=json.dumps(header), **observations_to_arrays(observations))


def read_observations(path: Path) -> tuple[Observations, dict[str, Any]]:
    """Invert `write_observations`. Raises one of `CORRUPT_FILE_ERRORS` for a missing or corrupt file."""
    with path.open("rb") as file, np.lib.npyio.NpzFile(file) as arrays:
        return arrays_to_observations(arrays), json.loads(str(arrays["header"]))


class CheckpointStore:
    """The checkpoint of one job, in up to two copies.

    The copy in the user's cache is found by a run with any output. The copy in `output_directory` is found by a run
    on another machine or in a new container.
    """

    def __init__(self, job: TrackingJob, output_directory: Path | None = None) -> None:
        self._options = job.options
        self._name = f"{compute_observations_key(job)[:32]}.checkpoint"
        self._directories = [get_checkpoint_directory()]
        if output_directory is not None:
            self._directories.append(output_directory.absolute() / STATE_DIRECTORY_NAME)
        self._previous_directories: set[Path] = set()
        self.path: Path | None = None
        """The last copy that was read or written."""

    def read(self) -> Checkpoint | None:
        """Return the longest valid copy, truncated to the job's `end`."""
        checkpoints = []
        for directory in self._directories:
            with suppress(*CORRUPT_FILE_ERRORS):
                observations, header = read_observations(directory / self._name)
                self._previous_directories.update(map(Path, header["directories"]))
                if self._options.selects_only_first_person or not header["is_wearer_only"]:
                    checkpoints.append(Checkpoint(observations, header["end"], header["damage"]))
                    self.path = directory / self._name
        checkpoint = max(checkpoints, key=lambda checkpoint: checkpoint.end, default=None)
        return checkpoint and _truncate_checkpoint(checkpoint, self._options.end)

    def write(self, checkpoint: Checkpoint) -> None:
        """Write every copy that can be written. A failure is only logged, so that the result can still be delivered."""
        observations = checkpoint.observations
        if not len(observations.frames):
            return
        is_egocentric = bool(self._options.worn or observations.worn_reason)
        header = {
            "end": checkpoint.end,
            "damage": checkpoint.damage,
            "is_wearer_only": is_egocentric and self._options.selects_only_first_person,
            "directories": sorted(map(str, self._previous_directories.union(self._directories))),
        }
        _remove_expired_checkpoints()
        errors = []
        for directory in self._directories:
            try:
                write_observations(directory / self._name, observations, header)
                self.path = directory / self._name
            except KinesphereError as error:
                errors.append(error)
        if len(errors) == len(self._directories):
            logger.warning("No checkpoint could be saved. %s", errors[0])

    def remove(self) -> None:
        """Delete every copy, including those beside the outputs of earlier runs."""
        for directory in self._previous_directories.union(self._directories):
            with suppress(OSError):
                (directory / self._name).unlink(missing_ok=True)


def _truncate_checkpoint(checkpoint: Checkpoint, end: float | None) -> Checkpoint | None:
    observations = checkpoint.observations
    frame_count = int(np.searchsorted(observations.times, (end or math.inf) - _TIME_TOLERANCE_SECONDS))
    if frame_count == len(observations.frames):
        return checkpoint
    if not frame_count or checkpoint.damage:  # the damage may lie on either side of `end`
        return None
    cuts = tuple(cut for cut in observations.cuts if cut <= observations.frames[frame_count - 1])
    tracks = (track.select(track.frame_indices < frame_count) for track in observations.tracks)
    truncated = replace(
        observations,
        frames=observations.frames[:frame_count],
        times=observations.times[:frame_count],
        sample_indices=observations.sample_indices[:frame_count],
        cuts=cuts,
        tracks=[track for track in tracks if len(track.frame_indices)],
        shots=observations.shots[: len(cuts) + 1],
    )
    return Checkpoint(truncated, end or math.inf)


def _remove_expired_checkpoints() -> None:
    for path in get_checkpoint_directory().glob("*.checkpoint"):
        with suppress(OSError):
            if time.time() - path.stat().st_mtime > MAX_CHECKPOINT_AGE_SECONDS:
                path.unlink()
