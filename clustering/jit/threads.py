"""One pool of threads for kernels that release the GIL. Results come back in order, so sums are reproducible."""

import itertools
import os
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import Any, TypeVar

from .cgroups import cpu_quota

Item = TypeVar("Item")
Result = TypeVar("Result")

_limit: ContextVar[int | None] = ContextVar("thread_limit", default=None)


def thread_count() -> int:
    """How many threads the calling code may use: its limit, else the cores that the process's CPU quota allows."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return _limit.get() or min(cores, cpu_quota() or cores)


@contextmanager
def thread_limit(count: int | None) -> Iterator[None]:
    """Use `count` threads inside the block. None changes nothing."""
    token = _limit.set(count or _limit.get())
    try:
        yield
    finally:
        _limit.reset(token)


@cache
def _pool() -> ThreadPoolExecutor:
    # Threads start on demand, so the cap is only reached by many callers at once.
    return ThreadPoolExecutor(512, thread_name_prefix="clusterflow")


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)


def parallel_map(function: Callable[[Item], Result], items: Sequence[Item], at_once: int | None = None) -> list[Result]:
    """`[function(item) for item in items]`, shared among the threads. Of several errors, the earliest item's is raised.

    A call made inside `function` runs inline, unless `at_once` leaves threads to spare for each item.
    """
    if len(items) < 2 or (lanes := min(thread_count(), len(items), at_once or len(items))) < 2:
        return [function(item) for item in items]
    results: list[Any] = [None] * len(items)
    errors: dict[int, BaseException] = {}
    tickets, share = itertools.count(), -(-thread_count() // lanes) if at_once else 1

    def work() -> None:
        index = -1
        with thread_limit(share):
            try:
                while not errors and (index := next(tickets)) < len(items):
                    results[index] = function(items[index])
            except BaseException as error:
                errors[index if isinstance(error, Exception) else -1] = error

    futures = [_pool().submit(work) for _ in range(lanes - 1)]
    work()
    for future in futures:
        if not future.cancel():
            future.result()
    if errors:
        raise errors[min(errors)]
    return results


def warm_up(*functions: Callable[[], object]) -> None:
    """Start cached functions that release the GIL on a spare thread, if there is one. An error waits for their use."""

    def work() -> None:
        with thread_limit(1):
            for function in functions:
                function()

    if thread_count() > 1:
        _pool().submit(work)


def parallel_ranges(function: Callable[[int, int], Result], count: int, size: int) -> list[Result]:
    """`function(start, stop)` over 0..count in ranges of `size`, whatever the number of threads."""
    return parallel_map(lambda start: function(start, min(start + size, count)), range(0, count, size))


def streamed_ranges(function: Callable[[int, int], Result], count: int, size: int) -> Iterator[Result]:
    """Like `parallel_ranges`, holding only a few results for each thread at a time."""
    wave = 8 * thread_count() * size
    for first in range(0, count, wave):
        starts = range(first, min(first + wave, count), size)
        yield from parallel_map(lambda start: function(start, min(start + size, count)), starts)
