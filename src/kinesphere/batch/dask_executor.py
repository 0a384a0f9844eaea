"""Runs tasks on a Dask cluster whose workers share the caller's file system."""

import logging
import os
from collections.abc import Generator
from dataclasses import replace
from pathlib import Path

from kinesphere.batch.process_executor import TaskFunction
from kinesphere.batch.task import TaskResult, TrackingTask
from kinesphere.errors import KinesphereError

logger = logging.getLogger(__name__)


def run_on_cluster(function: TaskFunction, tasks: list[TrackingTask], address: str) -> Generator[TaskResult]:
    """Yield the results in order of completion. The scheduler reassigns the tasks of a lost worker."""
    try:
        from distributed import Client, as_completed
    except ModuleNotFoundError as error:
        raise KinesphereError(
            "A cluster needs Dask: install the `cluster` extra, as in pip install '.[cluster]'."
        ) from error
    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise KinesphereError(
            f"No Dask scheduler answers at {address}: give the address that `dask scheduler` printed."
        ) from error
    with client:
        if not client.nthreads():
            logger.info("Waiting for a worker: start one with `dask worker %s --nthreads 1 --memory-limit 0`.", address)
        paths = {
            client.submit(_run_in_worker, function, _make_paths_absolute(task), pure=False, priority=-index): task.path
            for index, task in enumerate(tasks)
        }
        for future in as_completed(paths, loop=client.loop):
            path = paths.pop(future)
            try:
                result = replace(future.result(), path=path)
            except Exception as error:  # the task killed several workers, or the scheduler is gone
                message = f"The cluster could not run it ({type(error).__name__}): see the workers' logs."
                result = TaskResult(path, "failed", message)
            yield result


def _run_in_worker(function: TaskFunction, task: TrackingTask) -> TaskResult:
    """Run `task` with one core for each of the worker's threads, unless KINESPHERE_THREADS is set there."""
    from distributed import get_worker

    os.environ.setdefault("KINESPHERE_THREADS", str(get_worker().state.nthreads))
    return function(task)


def _make_paths_absolute(task: TrackingTask) -> TrackingTask:
    """Return `task` with paths that do not depend on a worker's working directory."""
    calibration = task.options.calibration and Path(task.options.calibration).absolute()
    model_directories = [directory.absolute() for directory in task.options.model_directories]
    return TrackingTask(
        path=task.path.absolute(),
        outputs=[replace(output, path=output.path.absolute()) for output in task.outputs],
        options=replace(task.options, calibration=calibration, model=model_directories),
    )
