"""What a run borrows of the process that calls it, and gives back."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import pyarrow as pa
from threadpoolctl import threadpool_limits

from ..clustering.jit.threads import thread_count, thread_limit
from ..errors import ClusterflowError

_reading_process: int | None = None  # the first to use Polars through this package; a fork inherits it


def refuse_a_fork() -> None:
    """Raise in a process that was forked after its parent read a table. Polars would wait for threads that are gone."""
    global _reading_process
    _reading_process = _reading_process or os.getpid()
    if _reading_process != os.getpid():
        raise ClusterflowError(
            "This process was forked from one that had already used clusterflow, and Polars' threads do not survive "
            'a fork. Spawn it instead, as with multiprocessing.get_context("spawn").'
        )


@contextmanager
def limited_threads(count: int | None) -> Iterator[None]:
    """Hold the kernels and Arrow to `count` threads, or else to the CPU quota. Polars' pool cannot be resized."""
    with ExitStack() as stack:
        stack.enter_context(thread_limit(count))
        if count or thread_count() < pa.cpu_count():
            stack.callback(pa.set_cpu_count, pa.cpu_count())
            pa.set_cpu_count(thread_count())
        stack.enter_context(threadpool_limits(1, "blas"))  # each of our own threads calls it, and idle ones would spin
        yield
