"""`runs`, `rollback` and the published model: what can be done with an output folder alone."""

import os
from itertools import dropwhile
from typing import TYPE_CHECKING, Any

from ..data.location import explaining_storage_faults
from ..data.store.store import Store, open_store, output_folder, published_run
from ..data.store.stored_run import StoredRun
from ..errors import ClusterflowError, InputError
from ..job import Job
from ..tasks.warehouse import last_destination, sync_warehouse

if TYPE_CHECKING:
    from ..data.model.model import Model

Folder = str | os.PathLike[str]


@explaining_storage_faults()
def runs(out: Folder) -> list[dict[str, Any]]:
    """Each run's run.json, the newest first, with `state`: latest, earlier, rolled back, held or sweep."""
    store = _existing_store(out)
    latest, rolled_back = store.latest_id(), store.rolled_back()

    def state(run: StoredRun) -> str:
        if run.id == latest:
            return "latest"
        if not store.was_published(run):
            return run.record["status"]
        return "rolled back" if run.id in rolled_back else "earlier"

    return [run.record | {"state": state(run)} for run in store.history() if run.is_readable]


@explaining_storage_faults()
def rollback(out: Folder, run_id: str | None = None, write_to: str | None = None) -> dict[str, Any]:
    """Publish `run_id`, or else the run that was published before the current one, and return its run.json.

    The warehouse follows, if this folder's runs are written to one. `write_to` gives its address anew, with a password.
    """
    from .secret_blocks import fetch_secrets

    store = _existing_store(out)
    with store.exclusive():
        current = store.latest()
        target = store.run(run_id) if run_id else _run_before(store, current)
        if not target.record["added_columns"]:
            raise InputError(f"Run {target.id} has no labels to publish. Pick another from `clusterflow runs {out}`.")
        target.check()
        destination = last_destination(store) | ({"write_to": write_to} if write_to else {})
        if destination and not target.job.key:
            raise InputError(f"Run {target.id} has no key, so the warehouse could not follow it. Pick another run.")
        job = Job(
            **target.job.options()
            | {"write_to": None, "write_table": None, "overwrite_table": False, "out": str(store.folder)}
            | destination
        )
        fetch_secrets(job)
        store.roll_back_to(target)
        try:
            if job.write_to:
                sync_warehouse(store, job)
        except ClusterflowError as error:
            raise type(error)(
                f"Run {target.id} is published, but the warehouse still has the old rows. {error} "
                f"Then finish with: clusterflow rollback {out} {target.id}"
            ) from None
        return target.record


@explaining_storage_faults()
def load_model(out: Folder) -> "Model":
    """The model that is published in an output folder, or the one in a run's own folder."""
    from ..data.model import model_file as model_files

    return model_files.load_model(published_run(out))


def to_sql(out: Folder, table: str, dialect: str = "duckdb") -> str:
    """The published model as one SELECT of `table`'s columns and the cluster."""
    from ..data.model.to_sql import model_sql

    return model_sql(load_model(out), table, dialect)


def _existing_store(out: Folder) -> Store:
    store = open_store(output_folder(out))
    if next(store.runs(), None) is None:
        raise InputError(f"{out} holds no runs. Name the --out folder of a `clusterflow run`.")
    return store


def _run_before(store: Store, current: StoredRun | None) -> StoredRun:
    """The run that `current` replaced or, if retention has taken that one, the published run before it."""
    older = list(dropwhile(lambda run: run != current, store.history()))[1:]
    replaced = current.previous_id if current else None
    if own := [run for run in older if run.folder.name == replaced and run.is_readable]:
        return own[0]
    if current and current.is_readable:
        older = [run for run in older if run.folder.name <= (replaced or "")]
    passed_over = store.rolled_back()
    for run in older:
        if run.is_readable and store.was_published(run) and run.id not in passed_over:
            return run
    raise InputError(f"{store.folder} has no earlier published run to return to. See `clusterflow runs`.")
