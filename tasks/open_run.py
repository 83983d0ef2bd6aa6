"""Open a run: take the output folder, and set up scratch space and workers within the job's limits."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import islice

import pyarrow as pa

from ..clustering.jit.threads import thread_limit
from ..data.location import PASSING_S3_FAULT, Location
from ..data.run.run import Run
from ..data.store.store import Store, new_run_id, open_store
from ..data.table.allocator import reuse_freed_arrays
from ..data.table.memory import default_memory_limit, scratch_within
from ..data.table.workers import Workers
from ..errors import ClusterflowError, InputError, TransientError
from ..job import Job
from .stage import show_progress
from .write_back import check_destination

_SHARES_A_FOLDER_WITH = {"run": "run", "sweep": "run", "predict": "predict", "folds": "folds"}


@contextmanager
def open_run(job: Job, command: str = "run") -> Iterator[Run]:
    """Holds the output folder until the run ends, and then removes whatever it has not committed."""
    reuse_freed_arrays()
    with ExitStack() as stack:
        stack.enter_context(thread_limit(job.threads))
        stack.enter_context(_explaining_disk_faults())
        if job.threads:
            stack.callback(pa.set_cpu_count, pa.cpu_count())
            pa.set_cpu_count(job.threads)
        if store := open_store(job.out) if job.out else None:
            stack.enter_context(store.exclusive())
            _refuse_another_commands_folder(store, command)
            if command != "sweep":
                _refuse_a_lost_pointer(store, job)
                if job.write_to:
                    check_destination(store, job, command)
        run_id, limit = new_run_id(), int(job.memory_limit or default_memory_limit())
        scratch = scratch_within(limit, _scratch_folder(job, store, run_id, stack), shared=bool(job.dask))
        workers = Workers(scratch, show_progress)
        if job.dask:
            from ..data.table.dask_workers import dask_workers

            workers = stack.enter_context(dask_workers(job.dask, scratch, show_progress))
        yield Run(job, command, run_id, store, workers)


def _refuse_another_commands_folder(store: Store, command: str) -> None:
    for run in islice(store.runs(), 1):
        if run.is_readable and _SHARES_A_FOLDER_WITH[other := run.record["command"]] != _SHARES_A_FOLDER_WITH[command]:
            raise InputError(
                f"{store.folder} holds runs of `clusterflow {other}`. Give `{command}` an --out of its own."
            )


def _refuse_a_lost_pointer(store: Store, job: Job) -> None:
    """As after a copy that skips links. Going on would renumber the clusters and deal the folds again, unasked."""
    if not job.fresh and store.latest_id() is None:
        for run in store.runs():
            if run.is_readable and run.record["previous_run"] and store.was_published(run):
                raise InputError(
                    f"{store.folder} has runs but no `latest`. "
                    f"Restore it with `clusterflow rollback {job.out} {run.id}`, or pass --fresh."
                )


def _scratch_folder(job: Job, store: Store | None, run_id: str, stack: ExitStack) -> Location:
    """Beside the output, which has room and which Dask's workers can reach, unless that would mean S3 for no reason."""
    if store and (job.dask or not store.folder.in_s3):
        return store.scratch_folder(run_id)
    return Location.parse(stack.enter_context(tempfile.TemporaryDirectory(prefix="clusterflow-")))


@contextmanager
def _explaining_disk_faults() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise (TransientError if PASSING_S3_FAULT.search(str(error)) else ClusterflowError)(
            f"Reading or writing failed: {error}. No published run is harmed. "
            "Check free space and permissions, then run again."
        ) from error
