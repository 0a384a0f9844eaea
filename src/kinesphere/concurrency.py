"""The process's thread budget, and prefetching in a producer thread.

Every unit of heavy work (one inference with its sampling, decoding one frame) runs on one thread and holds one CPU
slot. OpenCV and BLAS are kept single-threaded meanwhile, so the slot count bounds the cores that the process uses.
"""

import os
import threading
from collections import deque
from collections.abc import Generator, Iterable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from functools import cache

DEFAULT_PREFETCH_SIZE = 4
_BLOCKED_PRODUCER_TIMEOUT_SECONDS = 1.0


def get_cpu_count() -> int:
    """Return the thread budget: the cores available to this process, or KINESPHERE_THREADS if that is set."""
    value = os.environ.get("KINESPHERE_THREADS", "")
    return max(int(value), 1) if value.isdecimal() else os.process_cpu_count() or 1


def is_cpu_count_limited() -> bool:
    """Return whether KINESPHERE_THREADS is below the number of cores available to this process."""
    return get_cpu_count() < (os.process_cpu_count() or 1)


class _ThreadBudget:
    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.get_semaphore = cache(threading.Semaphore)
        self.thread_state = threading.local()
        self.library_limits = ExitStack()
        self.library_limit_count = 0


_budget = _ThreadBudget()


def _reset_budget() -> None:
    """Replace locks that threads of the parent process may have held when it forked."""
    global _budget
    _budget = _ThreadBudget()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reset_budget)


@contextmanager
def acquire_cpu_slot() -> Iterator[None]:
    """Hold one of the process's `get_cpu_count()` slots. Reentrant. The block must not wait for another thread."""
    budget = _budget
    if getattr(budget.thread_state, "has_slot", False) or not is_cpu_count_limited():
        yield
        return
    with budget.lock:
        semaphore = budget.get_semaphore(get_cpu_count())
    with semaphore:
        budget.thread_state.has_slot = True
        try:
            yield
        finally:
            budget.thread_state.has_slot = False


@contextmanager
def limit_library_threads() -> Iterator[None]:
    """Make OpenCV and BLAS single-threaded, and restore their settings when the last such block exits."""
    import cv2
    from threadpoolctl import threadpool_limits

    budget = _budget
    with budget.lock:
        if not budget.library_limit_count:
            budget.library_limits.callback(cv2.setNumThreads, cv2.getNumThreads())
            cv2.setNumThreads(0)
            budget.library_limits.enter_context(threadpool_limits(1, "blas"))
        budget.library_limit_count += 1
    try:
        yield
    finally:
        with budget.lock:
            budget.library_limit_count -= 1
            if not budget.library_limit_count:
                budget.library_limits.close()


def prefetch[T](items: Iterable[T], size: int = DEFAULT_PREFETCH_SIZE, *, drop_oldest: bool = False) -> Generator[T]:
    """Yield `items`, which a producer thread reads up to `size` ahead. Closing the generator stops that thread.

    An exception of the producer is raised here, after the items before it. The producer holds a CPU slot while it
    reads an item, so `items` must not wait for other work that needs one, such as another `prefetch`.

    Args:
        drop_oldest: For real-time sources. A full buffer discards its oldest item instead of blocking the producer.
            Such a producer waits for I/O, so it holds no CPU slot, and closing abandons it after a timeout.
    """
    buffer: deque[T] = deque(maxlen=size)
    condition = threading.Condition()
    errors: list[BaseException] = []
    is_closed = False
    is_exhausted = False

    def produce() -> None:
        nonlocal is_exhausted
        try:
            iterator = iter(items)
            while True:
                with nullcontext() if drop_oldest else acquire_cpu_slot():
                    item = next(iterator)
                with condition:
                    condition.wait_for(lambda: is_closed or drop_oldest or len(buffer) < size)
                    if is_closed:
                        break
                    buffer.append(item)
                    condition.notify()
        except StopIteration:
            pass
        except BaseException as error:
            errors.append(error)
        with condition:
            is_exhausted = True
            condition.notify()

    thread = threading.Thread(target=produce, name="prefetch", daemon=True)
    thread.start()
    try:
        while True:
            with condition:
                condition.wait_for(lambda: buffer or is_exhausted)
                if not buffer:
                    break
                item = buffer.popleft()
                condition.notify()
            yield item
        if errors:
            raise errors[0]
    finally:
        with condition:
            is_closed = True
            condition.notify()
        thread.join(_BLOCKED_PRODUCER_TIMEOUT_SECONDS if drop_oldest else None)
