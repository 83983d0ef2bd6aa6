"""`runs`, `rollback` and the published model: what can be done with an output folder alone."""

import os
from itertools import dropwhile
from typing import TYPE_CHECKING, Any

from ..data.location import explaining_storage_faults
from ..data.store.store import Store, open_store, output_folder, published_run
from ..data.store.stored_run import StoredRun
from ..errors import ClusterflowError, InputError

if TYPE_CHECKING:
    from ..data.model.model import Model

Folder = str | os.PathLike[str]


@explaining_storage_faults()
def runs(out: Folder) -> list[dict[str, Any]]:
    """The run.json of each run in the output folder `out`, the newest first.

    Each gains `state`: latest, earlier, rolled back, held or sweep.
    """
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
def rollback(
    out: Folder, run_id: str | None = None, write_to: str | None = None, overwrite_table: bool = False
) -> dict[str, Any]:
    """Publish `run_id` in the folder `out`, or else the run before the current one, and return its run.json.

    The warehouse follows, if this folder's runs are written to one, and the key `warehouse` then says what was written.
    `write_to` gives its address anew, with a password. A table that another folder owns, as when this one is a copy, is
    left alone unless `overwrite_table` is set.
    """
    from ..data.databases.ownership import NotOwned
    from ..data.databases.write_back import Destination
    from .secret_blocks import fetch_secrets

    store = _existing_store(out)
    with store.exclusive():
        current = store.latest()
        target = store.run(run_id) if run_id else _run_before(store, current)
        if not target.record["added_columns"]:
            raise InputError(f"Run {target.id} has no labels to publish. Pick another from `clusterflow runs {out}`.")
        target.check()
        if destination := Destination.recalled(store, target, write_to, overwrite_table):
            fetch_secrets(destination.job)
        store.roll_back_to(target)
        again = f"clusterflow rollback {out} {target.id}"
        try:
            return target.record | ({"warehouse": destination.write(target)} if destination else {})
        except NotOwned as error:
            advice = f"It was left alone. If this folder was moved, finish with: {again} --overwrite-table"
            return target.record | {"warehouse": [error.cause, advice]}
        except ClusterflowError as error:
            raise type(error)(
                f"Run {target.id} is published, but the warehouse still has the old rows. {error} "
                f"Then finish with: {again}"
            ) from None


@explaining_storage_faults()
def load_model(out: Folder) -> "Model":
    """The model that is published in the output folder `out`, or the one in a run's own folder."""
    from ..data.model import model_file as model_files

    return model_files.load_model(published_run(out))


def to_sql(out: Folder, table: str, dialect: str = "duckdb") -> str:
    """The model that is published in the folder `out`, as one SELECT of `table`'s columns and the cluster.

    `dialect` is duckdb, postgres, snowflake or bigquery.
    """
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
