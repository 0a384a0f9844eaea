"""Checkpoints of live tracking, and the reconstruction of a result from one."""

import atexit
import logging
import secrets
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Any, Self
from weakref import WeakSet

import numpy as np

from kinesphere.batch import checkpoints
from kinesphere.batch.checkpoints import (
    CORRUPT_FILE_ERRORS,
    get_checkpoint_directory,
    read_observations,
    write_observations,
)
from kinesphere.batch.reporting import log_result
from kinesphere.errors import KinesphereError
from kinesphere.fileio.interrupts import exit_on_termination
from kinesphere.lenses.storage import lens_from_dict, lens_to_dict
from kinesphere.models.spec import compute_model_hashes, select_models
from kinesphere.motion.editing import edit, unmirror_motion
from kinesphere.motion.motion import Motion
from kinesphere.pipeline.job import TrackingJob
from kinesphere.pipeline.live import Live, LiveFrame
from kinesphere.pipeline.offline import reconstruct_recording
from kinesphere.reconstruction.lifting_models import LiftingModels

logger = logging.getLogger(__name__)

_unsaved_recordings: WeakSet[RecoverableLive] = WeakSet()


def create_recording_name() -> str:
    """Return `live-DATE-TIME`."""
    return f"live-{datetime.now():%Y%m%d-%H%M%S}"


class RecoverableLive(Live):
    """A `Live` whose observations are on disk before its result is reconstructed, and after an error.

    Args:
        output_directory: Where the checkpoint goes. By default, and if that fails, it goes to the user's cache.
    """

    def __init__(self, job: TrackingJob, output_directory: Path | None = None) -> None:
        super().__init__(job)
        name = f"{create_recording_name()}-{secrets.token_hex(3)}.checkpoint"
        directories = [output_directory, get_checkpoint_directory()]
        self._checkpoint_paths = [directory.absolute() / name for directory in directories if directory]
        self._checkpoint_time = time.monotonic()
        self._signal_handlers = ExitStack()
        _unsaved_recordings.add(self)

    def __iter__(self) -> Iterator[LiveFrame]:
        for frame in super().__iter__():
            if time.monotonic() - self._checkpoint_time > checkpoints.CHECKPOINT_INTERVAL_SECONDS:
                self._write_checkpoint()
            yield frame

    def __enter__(self) -> Self:
        self._signal_handlers.enter_context(exit_on_termination())
        return super().__enter__()

    def __exit__(self, *exception_info: Any) -> None:
        with self._signal_handlers:
            super().__exit__(*exception_info)
            if exception_info[0] is None:
                self._remove_checkpoint()
            else:
                self.save_checkpoint()

    def save_checkpoint(self) -> None:
        """Write the checkpoint and log how to recover it, unless the result has been delivered."""
        if self in _unsaved_recordings:
            _log_recovery_hint(self._write_checkpoint())
            _unsaved_recordings.discard(self)

    def finish(self) -> Motion:
        with self.finish_with_checkpoint() as motion:
            return motion

    @contextmanager
    def finish_with_checkpoint(self) -> Iterator[Motion]:
        """Yield the result of `finish`. Its observations stay on disk unless the block succeeds."""
        self.close()
        path = self._write_checkpoint()
        try:
            motion = super().finish()
            log_result(motion)
            yield motion
        except BaseException:
            _log_recovery_hint(path)
            raise
        finally:
            _unsaved_recordings.discard(self)
        self._remove_checkpoint()

    def _write_checkpoint(self) -> Path | None:
        """Return the path written, or None if there is no frame or no writable directory."""
        self._checkpoint_time = time.monotonic()
        observations = self.get_observations()
        if not len(observations.frames):
            return None
        job = self.job
        header = {
            "source": job.source.path.name,
            "lens": lens_to_dict(job.lens),
            "lens_reason": job.lens_selection.reason,
            "world_axes": None if job.world_axes is None else job.world_axes.tolist(),
            "options": job.options.to_json(),
            "model_directories": [str(directory.absolute()) for directory in job.options.model_directories],
        }
        for path in self._checkpoint_paths:
            try:
                write_observations(path, observations, header)
                return path
            except KinesphereError as error:
                logger.warning("%s", error)
        return None

    def _remove_checkpoint(self) -> None:
        for path in self._checkpoint_paths:
            with suppress(OSError):
                path.unlink()


@atexit.register
def _save_recordings_after_uncaught_exception() -> None:
    """Cover a script that uses no `with` block. The traceback keeps its recordings alive."""
    if hasattr(sys, "last_exc"):
        for recording in list(_unsaved_recordings):
            recording.save_checkpoint()


def _log_recovery_hint(path: Path | None) -> None:
    if path is not None:
        logger.warning("The observations are saved. To recover the recording: kinesphere convert %s -o a.npz", path)


def recover_motion(path: Path) -> Motion:
    """Reconstruct everyone from a live recording's checkpoint, with no selection and no given height."""
    try:
        observations, header = read_observations(path)
        lens = lens_from_dict(header["lens"])
    except CORRUPT_FILE_ERRORS as error:
        raise KinesphereError(
            f"{path} is not a readable checkpoint of a live recording. For a file, repeat the `track` command."
        ) from error
    models = select_models(map(Path, header["model_directories"]))
    world_axes = None if header["world_axes"] is None else np.array(header["world_axes"])
    motion = replace(
        reconstruct_recording(observations, lens, LiftingModels.from_models(models), world_axes),
        lens_reason=header["lens_reason"],
        complete=False,
        damage="It was recovered from the checkpoint of a live recording.",
        source=header["source"],
        options=header["options"] | {"people": None, "person": None, "height": None, "at": None, "merge": []},
        models=compute_model_hashes(models),
    )
    return edit(unmirror_motion(motion) if header["options"]["mirrored"] else motion)
