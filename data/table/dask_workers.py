"""Workers on a Dask cluster. They read their own parts, keep their packed blocks, and return only statistics.

Nothing is scattered: whatever a worker holds it computed itself, so Dask can compute it again if that worker is lost.
"""

import logging
import sys
import warnings
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial, reduce
from itertools import accumulate
from typing import Any

import numpy as np

from ...clustering.core.blocks import Block, Blocks, add_statistics, rows_among
from ...clustering.jit.threads import thread_count, thread_limit
from ...credentials import redact, reveal
from ...environment import restoring
from ...errors import InputError, TransientError, missing_extra
from ..location import Location
from .allocator import reuse_freed_arrays, trim_as_at_start
from .held_blocks import holding, rows_in
from .parts import Part
from .scratch import Scratch
from .workers import Result, Workers

try:
    import dask
    import distributed
    from distributed.comm import CommClosedError
except ImportError:
    raise missing_extra("--dask", "dask") from None

_WAIT_SECONDS = 30
_LEAST_WORKER_BYTES = 10**9  # the libraries alone need a third of that
_UNSPILLED_SHARE = 0.6  # of a worker's memory, by Dask's default
_LIBRARY_BYTES, _THREAD_BYTES = 200 << 20, 100 << 20  # what it needs besides its blocks


@contextmanager
def dask_workers(address: str, scratch: Scratch, on_progress: Any) -> Iterator["DaskWorkers"]:
    """Connect to a scheduler, or for "local" start a process for each core, listening on loopback only."""
    with ExitStack() as stack:
        if address == "local":  # Dask hands settings to its workers through this process's environment
            stack.enter_context(
                restoring(dask.config.get("distributed.nanny.pre-spawn-environ").keys() | {"PYTHONHASHSEED"})
            )
        cluster = stack.enter_context(_local_cluster(scratch)) if address == "local" else reveal(address)
        try:
            client = stack.enter_context(distributed.Client(cluster, timeout=_WAIT_SECONDS, set_as_default=False))
            client.wait_for_workers(1, _WAIT_SECONDS)
        except ValueError:
            raise InputError(f'--dask cannot be "{redact(address)}". Pass local, or tcp://HOST:PORT.') from None
        except OSError:
            raise TransientError(f"No Dask scheduler with workers answers at {redact(address)}. Start one.") from None
        lost = False
        try:
            workers = DaskWorkers(client, scratch, on_progress)
            _require_shared_folder(workers)
            client.run(reuse_freed_arrays, on_error="ignore")
            yield workers
        except distributed.KilledWorker:
            raise TransientError("Dask workers keep dying on one task. Give them more memory.") from None
        except Exception as error:  # a lost scheduler takes many forms: a cancelled future, a closed stream, …
            if not (lost := isinstance(error, CancelledError | CommClosedError) or client.status != "running"):
                raise
            raise TransientError(
                f"The connection to the Dask scheduler at {redact(address)} was lost. Restart it, then run again."
            ) from None
        finally:
            if not lost:
                with suppress(OSError):
                    client.run(trim_as_at_start, on_error="ignore")


@dataclass(frozen=True)
class _Sealed:
    """Keeps Dask from walking a value's tuples and lists in search of tasks."""

    value: Any

    def open(self) -> Any:
        return self.value


@dataclass(frozen=True)
class _Repacked:
    """The blocks of a part that no worker has room for, made again at each visit."""

    pack: Callable[[Part], Iterable[Block]]
    part: Part

    def __iter__(self) -> Iterator[Block]:
        return iter(self.pack(self.part))


class DaskWorkers(Workers):
    def __init__(self, client: Any, scratch: Scratch, on_progress: Callable[[int, int], None]) -> None:
        super().__init__(scratch, on_progress)
        self.client, self.count = client, sum(client.nthreads().values())

    def map(self, function: Callable[..., Result], *arguments: Sequence[Any]) -> list[Result]:
        results = []
        for future in self._submit(function, *arguments):
            results.append(future.result())
            self.on_progress(len(results), len(arguments[0]))
        return results

    def blocks(
        self, parts: Sequence[Part], pack: Callable[[Part], Iterable[Block]], origin: np.ndarray, dtype: np.dtype
    ) -> Blocks:
        # Dask's own spilling writes every block out again at each pass, which takes longer than packing it again.
        room = rows_in(sum(self.client.run(_room_for_blocks, on_error="ignore").values()), origin, dtype)
        n_held = bisect_right(list(accumulate(part.n_rows for part in parts)), room)
        held = self._submit(partial(_listed, pack), parts[:n_held])
        return DaskBlocks(self.client, [*held, *(_Repacked(pack, part) for part in parts[n_held:])], origin, dtype)

    def _submit(self, function: Callable[..., Any], *arguments: Sequence[Any]) -> list[Any]:
        items = zip(*arguments, strict=True)
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")  # the rows of a density fit start out here
            # The function may carry a model or a table's groups, so each worker gets it once, not with every item.
            shared = self.client.submit(_Sealed.open, _Sealed(function), pure=False)
            return self.client.map(_on_one_thread, list(map(_Sealed, items)), function=shared, pure=False)


class DaskBlocks(Blocks):
    def __init__(self, client: Any, held: list[Any], origin: np.ndarray, dtype: np.dtype) -> None:
        self._client, self._held, self.origin, self.dtype = client, held, origin, dtype
        counted = client.gather(client.map(_count_rows, held, pure=False))
        *self._starts, self.n_rows = accumulate((n_rows for n_rows, _ in counted), initial=0)
        self.is_weighted = any(is_weighted for _, is_weighted in counted)

    def map(self, function: Callable[..., Result], *arguments: Any) -> list[Result]:
        return [result for results in self._visit(function, arguments, add=False) for result in results]

    def total(self, function: Callable[..., tuple[Any, ...]], *arguments: Any) -> tuple[Any, ...]:
        sums = self._visit(function, arguments, add=True)
        return reduce(add_statistics, (each for results in sums for each in results))

    def take(self, indices: np.ndarray) -> np.ndarray:
        visited = self._visit(rows_among, (indices,), add=False, parts=holding(indices, self._starts))
        return np.concatenate([rows for results in visited for rows in results])

    def _visit(
        self, function: Callable[..., Any], arguments: tuple[Any, ...], add: bool, parts: slice = slice(None)
    ) -> list[list[Any]]:
        visit, client = partial(_visit_blocks, function, arguments, add), self._client
        return client.gather(client.map(visit, self._held[parts], self._starts[parts], key="visit", pure=False))


def _local_cluster(scratch: Scratch) -> Any:
    loopback = "127.0.0.1"
    n_workers = max(1, min(thread_count(), scratch.memory_limit // _LEAST_WORKER_BYTES))
    return distributed.LocalCluster(
        n_workers=n_workers,
        threads_per_worker=1,
        memory_limit=max(scratch.memory_limit // n_workers, _LEAST_WORKER_BYTES),
        local_directory=None if scratch.folder.in_s3 else (scratch.folder / "dask").path,
        host=loopback,
        dashboard_address=f"{loopback}:0",
        worker_dashboard_address=f"{loopback}:0",
        scheduler_kwargs={"dashboard": False},
        silence_logs=logging.CRITICAL,
        env={"POLARS_MAX_THREADS": "1"},
    )


def _require_shared_folder(workers: DaskWorkers) -> None:
    probe = workers.scratch.new_file(".probe")
    probe.write_bytes(b"")
    try:
        shared = all(workers.client.run(Location.exists, probe).values())
    except CommClosedError:
        raise
    except Exception as error:  # Dask re-raises whatever unpickling met on the worker
        raise InputError(f"The Dask workers cannot run clusterflow ({error}). Install this version on them.") from None
    if not shared:
        raise InputError(
            f"Not every Dask worker can see {workers.scratch.folder}. Put --out on a shared disk or in S3."
        )


def _on_one_thread(item: _Sealed, function: Callable[..., Result]) -> Result:
    """Dask already gives each core a task."""
    with thread_limit(1):
        return function(*item.value)


def _listed(pack: Callable[[Part], Iterable[Block]], part: Part) -> list[Block]:
    return list(pack(part))


def _room_for_blocks(dask_worker: Any) -> int:
    limit = dask_worker.memory_manager.memory_limit or sys.maxsize
    return max(0, int(limit * _UNSPILLED_SHARE) - _LIBRARY_BYTES - _THREAD_BYTES * dask_worker.state.nthreads)


def _count_rows(blocks: Iterable[Block]) -> tuple[int, bool]:
    """The blocks' rows, and whether they have weights."""
    with thread_limit(1):
        sizes = [(block.n_rows, len(block.weights)) for block in blocks]
    return sum(n_rows for n_rows, _ in sizes), any(n_weights for _, n_weights in sizes)


def _visit_blocks(
    function: Callable[..., Any], arguments: tuple[Any, ...], add: bool, blocks: Iterable[Block], first: int
) -> list[Any]:
    results = []
    with thread_limit(1):
        for block in blocks:
            results.append(function(block._replace(start=first), *arguments))
            first += block.n_rows
    return [reduce(add_statistics, results)] if add and results else results
