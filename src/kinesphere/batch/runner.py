"""Runs many tracking tasks, logs the result of each, and writes the summary table."""

import logging
from contextlib import closing

from kinesphere.batch.dask_executor import run_on_cluster
from kinesphere.batch.process_executor import run_in_processes
from kinesphere.batch.reporting import list_guess_reasons
from kinesphere.batch.summary import check_summary_path, get_summary_path, write_summary
from kinesphere.batch.task import TaskResult, TrackingTask, run_batch_task
from kinesphere.concurrency import get_cpu_count
from kinesphere.errors import KinesphereError
from kinesphere.fileio.interrupts import exit_on_termination
from kinesphere.models.download import fetch_pretrained_models
from kinesphere.models.spec import select_models

logger = logging.getLogger(__name__)


def validate_job_count(jobs: int | None) -> None:
    """Raise `KinesphereError` unless `jobs` is positive or None."""
    if jobs is not None and jobs < 1:
        raise KinesphereError(f"Invalid jobs={jobs}: expected at least 1.")


def run_batch(tasks: list[TrackingTask], jobs: int | None, cluster: str | None) -> list[TaskResult]:
    """Return the results in the order of `tasks`. The largest files start first, so that none runs alone at the end."""
    validate_job_count(jobs)
    if not tasks:
        return []
    select_models(tasks[0].options.model_directories)  # an invalid model would fail every task
    summary_path = get_summary_path(tasks)
    overwrite = tasks[0].outputs[0].options.overwrite
    check_summary_path(summary_path, overwrite)
    ordered_tasks = sorted(tasks, key=lambda task: -task.path.stat().st_size if task.path.is_file() else 0)
    if cluster:
        results = run_on_cluster(run_batch_task, ordered_tasks, cluster)
    else:
        fetch_pretrained_models()
        results = run_in_processes(run_batch_task, ordered_tasks, jobs or get_cpu_count())

    results_by_path = {}
    with exit_on_termination(), closing(results):
        for count, result in enumerate(results, 1):
            _log_task_result(result, f"[{count}/{len(tasks)}]")
            results_by_path[result.path] = result
    ordered_results = [results_by_path[task.path] for task in tasks]
    write_summary(ordered_results, summary_path, overwrite)
    return ordered_results


def _log_task_result(result: TaskResult, counter: str) -> None:
    if result.status == "failed":
        logger.error("%s %s: failed. %s", counter, result.path, result.message)
    else:
        logger.info("%s %s: %s", counter, result.path, result.message)
    for reason in list_guess_reasons(result.guesses):
        logger.info("  %s: %s", result.path, reason)
    for warning in result.warnings:
        logger.warning("  %s: %s", result.path, warning)
