"""Write back: keeps the warehouse's copy of the labels in step with `latest`."""

from typing import Any

from ..data.store.store import Store
from ..job import Job
from .stage import stage

_DESTINATION = ("source", "table", "query", "write_to", "write_table")


def last_destination(store: Store) -> dict[str, Any]:
    """The options of the last write-back from this folder, with its table named in full. A rollback needs them."""
    return store.recall("warehouse") or {}


def with_checked_destination(store: Store, job: Job, command: str) -> Job:
    """The job, writing to the table that this folder wrote before, though the source's name may have changed since."""
    from ..data.databases.write_back import check_write_back

    last = last_destination(store)
    if not job.write_table and last.get("write_to") == job.anchored().write_to:
        job = job.model_copy(update={"write_table": last["write_table"]})
    check_write_back(job, command, [run.folder.name for run in store.runs()] if not job.write_table else None)
    return job


@stage("write back")
def sync_warehouse(store: Store, job: Job) -> None:
    """Replace the warehouse's labels with the published run's, unless it has them already."""
    from ..data.databases.write_back import labels_table, write_back

    if run := store.latest():
        write_back(run, job)
        table = job.write_table or labels_table(job, run.record["command"])
        options = job.anchored().options() | {"write_table": table}
        store.remember("warehouse", {name: options.get(name) for name in _DESTINATION})
