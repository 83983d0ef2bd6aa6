"""Open a run: take the output folder, and set up scratch space and workers within the job's limits."""

import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import islice

from ..clustering.jit.threads import warm_up
from ..data.location import Location, explaining_storage_faults
from ..data.process import limited_threads, refuse_a_fork
from ..data.run.run import EXPLORING, Run
from ..data.store.store import Store, new_run_id, open_store
from ..data.table.memory import default_memory_limit, scratch_within
from ..data.table.queries import query_database
from ..data.table.workers import Workers
from ..errors import InputError
from ..job import Job
from .report.library import plotting_library
from .stage import show_progress
from .write_back import check_destination

_SHARES_A_FOLDER_WITH = {"run": "run", "sweep": "run", "compare": "run", "predict": "predict", "folds": "folds"}


@contextmanager
def open_run(job: Job, command: str = "run") -> Iterator[Run]:
    """Holds the output folder until the run ends, and then removes whatever it has not committed."""
    refuse_a_fork()
    with ExitStack() as stack:
        stack.enter_context(limited_threads(job.threads))
        stack.enter_context(explaining_storage_faults())
        if store := open_store(job.out) if job.out else None:
            stack.enter_context(store.exclusive())
            _refuse_another_commands_folder(store, command)
            if command not in EXPLORING:
                if not job.fresh:
                    store.require_pointer()
                if job.write_to:
                    check_destination(store, job, command)
        run_id = store.new_run_id() if store else new_run_id()
        limit = int(job.memory_limit or default_memory_limit())
        scratch = scratch_within(limit, _scratch_folder(job, store, run_id, stack), shared=bool(job.dask))
        workers = Workers(scratch, show_progress)
        if job.dask:
            from ..data.table.dask_workers import dask_workers

            workers = stack.enter_context(dask_workers(job.dask, scratch, show_progress))
        warm_up(query_database, *[plotting_library] * bool(store))  # while Python loads kernels and sweeps
        yield Run(job, command, run_id, store, workers)


def _refuse_another_commands_folder(store: Store, command: str) -> None:
    for run in islice(store.runs(), 1):
        if run.is_readable and _SHARES_A_FOLDER_WITH[other := run.record["command"]] != _SHARES_A_FOLDER_WITH[command]:
            raise InputError(
                f"{store.folder} holds runs of `clusterflow {other}`. Give `{command}` an --out of its own."
            )


def _scratch_folder(job: Job, store: Store | None, run_id: str, stack: ExitStack) -> Location:
    """Beside the output, which has room and which Dask's workers can reach, unless that would mean S3 for no reason."""
    if store and (job.dask or not store.folder.in_s3):
        return store.scratch_folder(run_id)
    return Location.parse(stack.enter_context(tempfile.TemporaryDirectory(prefix="clusterflow-")))
