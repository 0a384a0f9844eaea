import os
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import count

import cv2
import pytest

from kinesphere.concurrency import acquire_cpu_slot, get_cpu_count, limit_library_threads, prefetch

TIMEOUT_SECONDS = 30


@pytest.mark.parametrize(("value", "expected"), [("3", 3), ("0", 1), ("", 8), ("many", 8)])
def test_get_cpu_count_reads_the_environment(monkeypatch, value, expected):
    monkeypatch.setattr(os, "process_cpu_count", lambda: 8)
    monkeypatch.setenv("KINESPHERE_THREADS", value)
    assert get_cpu_count() == expected


def test_acquire_cpu_slot_limits_concurrent_holders(monkeypatch):
    monkeypatch.setattr(os, "process_cpu_count", lambda: 8)
    monkeypatch.setenv("KINESPHERE_THREADS", "2")
    pair_barrier = threading.Barrier(2, timeout=TIMEOUT_SECONDS)
    holders = set()

    def count_holders(index):
        with acquire_cpu_slot(), acquire_cpu_slot():
            holders.add(index)
            pair_barrier.wait()
            holder_count = len(holders)
            pair_barrier.wait()
            holders.remove(index)
        return holder_count

    with ThreadPoolExecutor(8) as executor:
        assert max(executor.map(count_holders, range(40))) == 2


def test_limit_library_threads_restores_opencv():
    expected = cv2.getNumThreads()
    with limit_library_threads():
        with limit_library_threads():
            pass
        assert cv2.getNumThreads() == 1
    assert cv2.getNumThreads() == expected


def test_prefetch_preserves_items():
    items = [None, 0, ValueError(), *range(20)]
    assert list(prefetch(items, 2)) == items


def test_prefetch_raises_after_the_earlier_items():
    items = prefetch(1 // divisor for divisor in (1, 0))
    assert next(items) == 1
    with pytest.raises(ZeroDivisionError):
        next(items)


def test_prefetch_stops_its_producer_on_close():
    counter = count()
    with closing(prefetch(counter, 2)) as items:
        next(items)
    assert next(counter) <= 4


def test_prefetch_drops_the_oldest_items():
    is_started = threading.Event()
    is_exhausted = threading.Event()

    def produce():
        yield 0
        is_started.wait(TIMEOUT_SECONDS)
        yield from range(1, 10)
        is_exhausted.set()

    items = prefetch(produce(), 2, drop_oldest=True)
    assert next(items) == 0
    is_started.set()
    assert is_exhausted.wait(TIMEOUT_SECONDS)
    assert list(items) == [8, 9]
