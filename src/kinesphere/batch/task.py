"""Tracks one input file and writes its outputs."""

import logging
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Literal

from kinesphere.batch.checkpoints import CheckpointStore
from kinesphere.batch.manifests import ManifestStore
from kinesphere.batch.outputs import Output, SavedMotion, describe_files, write_outputs
from kinesphere.batch.reporting import list_warnings, log_result
from kinesphere.batch.resumable import track_resumably
from kinesphere.batch.state_directory import STATE_DIRECTORY_NAME
from kinesphere.batch.summary_statistics import compute_statistics
from kinesphere.errors import KinesphereError
from kinesphere.formats.files import load
from kinesphere.motion.motion import Guess, Motion
from kinesphere.pipeline.job import TrackingJob, prepare_job
from kinesphere.pipeline.offline import ProgressCallback
from kinesphere.pipeline.options import TrackOptions

logger = logging.getLogger(__name__)

type TaskStatus = Literal["done", "empty", "incomplete", "skipped", "failed"]


@dataclass(frozen=True)
class TrackingTask:
    """One input with its outputs, of which NPZ files come first."""

    path: Path
    outputs: list[Output]
    options: TrackOptions


@dataclass(frozen=True)
class TaskResult:
    """The outcome of one input of a batch run.

    Attributes:
        path: The input.
        status: `done`; `empty` if nobody was found; `incomplete` if the input is damaged; `skipped` if every
            output was up to date; or `failed`.
        message: A one-line summary, or the cause of the failure.
        files: The files written by this run.
        guesses: As `Motion.guesses`.
        warnings: The messages of level WARNING and above.
        statistics: The numbers of the input's row in the summary table, by column. Empty if it failed.
    """

    path: Path
    status: TaskStatus
    message: str
    files: list[Path] = field(default_factory=list)
    guesses: tuple[Guess, ...] = ()
    warnings: list[str] = field(default_factory=list)
    statistics: dict[str, float] = field(default_factory=dict)


def run_task(task: TrackingTask, progress: Callable[[int, int | None], None] | None = None) -> SavedMotion:
    """Track the input and write every output. `progress` is called with the frames read and the frames expected."""
    job = prepare_job(task.path, task.options)
    expected_frame_count = job.source.expected_frame_count
    saved = _track_and_write(job, task.outputs, progress and (lambda count: progress(count, expected_frame_count)))
    with suppress(OSError):  # it holds manifests or other checkpoints
        (task.outputs[0].path.parent / STATE_DIRECTORY_NAME).rmdir()
    log_result(saved.motion)
    return saved


def run_batch_task(task: TrackingTask) -> TaskResult:
    """Write the outputs that are not up to date. An exception becomes a result with status `failed`."""
    with _capture_warnings() as warnings:
        try:
            result = _update_outputs(task)
        except KinesphereError as error:
            result = TaskResult(task.path, "failed", str(error))
        except Exception as error:
            result = TaskResult(task.path, "failed", f"Unexpected {error!r}: track it alone to get the traceback.")
    return replace(result, warnings=list(dict.fromkeys(warnings + result.warnings)))


def _update_outputs(task: TrackingTask) -> TaskResult:
    start_time = time.perf_counter()
    job = prepare_job(task.path, task.options)
    manifests = ManifestStore(job)
    stale_outputs = [output for output in task.outputs if not manifests.is_current(output)]
    if not stale_outputs:
        return TaskResult(
            task.path, "skipped", "already tracked.", statistics=manifests.read_statistics(task.outputs[0])
        )
    first_output = task.outputs[0]
    if first_output.is_npz and first_output not in stale_outputs:
        saved = write_outputs(load(first_output.path), stale_outputs, job.source, manifests.write)
        origin = f"from {first_output.path}"
    else:
        saved = _track_and_write(job, stale_outputs, manifests=manifests)
        origin = f"in {time.perf_counter() - start_time:.1f} s"

    motion = saved.motion
    people = {0: "nobody", 1: "1 person"}.get(len(motion.people), f"{len(motion.people)} people")
    status: TaskStatus = "done" if motion.people else "empty"
    return TaskResult(
        path=task.path,
        status=status if motion.complete else "incomplete",
        message=f"{people}, {len(motion.frames)} frames, {origin}. {describe_files(saved.files)}",
        files=[file for files in saved.files.values() for file in files],
        guesses=motion.guesses,
        warnings=list_warnings(motion),
        statistics=compute_statistics(motion),
    )


def _track_and_write(
    job: TrackingJob,
    outputs: list[Output],
    progress: ProgressCallback | None = None,
    manifests: ManifestStore | None = None,
) -> SavedMotion:
    for output in outputs:
        output.check([job.source.path])
    first_output = outputs[0]
    store = CheckpointStore(job, first_output.path.parent)
    with track_resumably(job, store, progress, partial(_save_partial_result, first_output)) as motion:
        saved = write_outputs(motion, outputs, job.source, manifests.write if manifests and motion.complete else None)
    incomplete_path = _get_incomplete_path(first_output)
    if incomplete_path not in saved.files and _is_superseded(incomplete_path, motion):
        incomplete_path.unlink()
    return saved


def _save_partial_result(output: Output, motion: Motion) -> None:
    """Write `motion` to `output` if that is an NPZ and nothing is lost, and otherwise to NAME.incomplete.npz."""
    if not output.is_npz or (output.path.exists() and not _is_superseded(output.path, motion)):
        output = replace(output, path=_get_incomplete_path(output), format=".npz", is_derived=True)
    output.write(motion)
    logger.warning("%s holds the first %.1f s, marked incomplete.", output.path, motion.times[-1])


def _get_incomplete_path(output: Output) -> Path:
    return output.path.with_suffix(".incomplete.npz")


def _is_superseded(path: Path, motion: Motion) -> bool:
    """Return whether `path` is an incomplete result of the same input, with no frame that `motion` lacks."""
    try:
        stored = load(path)
    except KinesphereError:
        return False
    is_same_input = stored.fingerprint == motion.fingerprint
    return not stored.complete and is_same_input and set(stored.frames.tolist()) <= set(motion.frames.tolist())


class _WarningCollector(logging.Handler):
    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.messages: list[str] = []
        self._thread_id = threading.get_ident()

    def emit(self, record: logging.LogRecord) -> None:
        if record.thread == self._thread_id:  # a Dask worker may run other tasks in other threads
            self.messages.append(record.getMessage())


@contextmanager
def _capture_warnings() -> Iterator[list[str]]:
    """Collect this thread's warnings, which the caller's process logs with the input's name."""
    collector = _WarningCollector()
    package_logger = logging.getLogger("kinesphere")
    package_logger.addHandler(collector)
    try:
        yield collector.messages
    finally:
        package_logger.removeHandler(collector)
