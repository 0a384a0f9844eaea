"""Runs tasks in worker processes on this machine.

Unlike in `concurrent.futures`, a crashed worker fails only its own task, and a stopped worker saves a checkpoint.
"""

import logging
import multiprocessing
import os
import signal
from collections.abc import Callable, Generator
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any

from kinesphere.batch.task import TaskResult, TrackingTask
from kinesphere.concurrency import get_cpu_count
from kinesphere.fileio.interrupts import exit_on_termination

SHUTDOWN_TIMEOUT_SECONDS = 60

type TaskFunction = Callable[[TrackingTask], TaskResult]


def run_in_processes(function: TaskFunction, tasks: list[TrackingTask], max_workers: int) -> Generator[TaskResult]:
    """Yield the results in order of completion. A worker that dies is replaced."""
    context = multiprocessing.get_context("spawn")
    worker_count = min(max_workers, len(tasks))
    thread_count = max(get_cpu_count() // worker_count, 1)
    pending_tasks = tasks[::-1]
    running_tasks: dict[Any, TrackingTask] = {}  # by the connection to each worker
    processes: list[BaseProcess] = []

    def start_worker() -> Connection:
        connection, worker_connection = context.Pipe()
        process = context.Process(target=_serve_tasks, args=(function, worker_connection, thread_count), daemon=True)
        process.start()
        processes.append(process)
        worker_connection.close()
        return connection

    def assign_task(connection: Any) -> None:
        running_tasks[connection] = pending_tasks.pop()
        with suppress(OSError):  # a dead worker is detected when its result is read
            connection.send(running_tasks[connection])

    try:
        for _ in range(worker_count):
            assign_task(start_worker())
        while running_tasks:
            connection: Any = wait(list(running_tasks))[0]
            task = running_tasks.pop(connection)
            try:
                result = connection.recv()
            except EOFError, OSError:
                message = "Its worker process died, perhaps out of memory: run again with fewer jobs."
                result = TaskResult(task.path, "failed", message)
                connection.close()
            if pending_tasks:
                assign_task(start_worker() if connection.closed else connection)
            else:
                connection.close()
            yield result
    finally:
        for process in processes:
            process.terminate()
        for process in processes:
            process.join(SHUTDOWN_TIMEOUT_SECONDS)
            process.kill()


def _serve_tasks(function: TaskFunction, connection: Connection, thread_count: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the main process handles Ctrl-C, and sends SIGTERM
    os.environ["KINESPHERE_THREADS"] = str(thread_count)
    logging.getLogger("kinesphere").propagate = False  # the main process logs each result
    with exit_on_termination(), suppress(EOFError, OSError):
        while True:
            connection.send(function(connection.recv()))
