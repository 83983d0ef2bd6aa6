"""Publish: write the run, move `latest`, and bring the warehouse up to date."""

from functools import partial

import polars as pl

from ..data.location import Location
from ..data.model.model_file import save_model
from ..data.store.partitions import MAX_PARTITIONS, check_partition_values, write_partitions
from ..data.store.store import Store
from ..data.store.stored_run import StoredRun, plain_json, write_json, write_table
from ..data.table.table import MemoryPart, Part, as_polars, compacted
from ..errors import InputError
from .findings import Findings
from .folds import save_ledger
from .gates import failures
from .record import versions
from .stage import stage, watch
from .workspace import Workspace


@stage("write")
def write_files(space: Workspace, findings: Findings, folder: Location) -> None:
    """Write the labels, the model and its tables into the run's own folder."""
    if table := findings.table:
        partition_by = _partition_columns(space, findings)
        write = partial(_write_part, findings.columns, folder / "labels", partition_by, space.run_id)
        space.workers.map(write, list(enumerate(table.parts)))
        save_ledger(space.workers.scratch, folder)
    if findings.model:
        save_model(findings.model, folder)
    for name, rows in (("clusters", findings.clusters), ("sweep", findings.sweep)):
        if rows is not None:
            write_table(rows, folder / f"{name}.parquet")
    for number, segment in enumerate(findings.segments):
        if segment.fit and segment.fit.linkage is not None:
            suffix = f"-{number}" if space.job.per else ""
            tree = pl.DataFrame(segment.fit.linkage, ["left", "right", "height", "size"], orient="row")
            write_table(tree, folder / f"linkage{suffix}.parquet")
            write_table(segment.leaves, folder / f"leaves{suffix}.parquet")


def sealed(findings: Findings) -> Findings:
    """With the record complete, and in plain JSON values."""
    status = "held" if failures(findings.record) else findings.record["status"]
    seconds = {name: round(value, 3) for name, value in watch().seconds.items()}
    closing = {"status": status, "seconds": seconds, "versions": versions()}
    return findings.with_record(**plain_json(findings.record | closing))


@stage("publish")
def publish(store: Store, findings: Findings) -> StoredRun:
    """Add the run to the history, and point `latest` at it unless it is held."""
    run_id = findings.record["run_id"]
    write_json(findings.record, store.draft_folder(run_id) / "run.json")
    run = store.commit(run_id)
    if findings.record["status"] == "published":
        store.point_to(run_id)
    return run


def _partition_columns(space: Workspace, findings: Findings) -> list[str]:
    assert findings.table
    job, label = space.job, findings.source.names.label
    if not job.partition_by and findings.record["k"] >= MAX_PARTITIONS:
        space.notes.append(f"{findings.record['k']:,} clusters are too many for a folder each, so labels/ has none.")
        return []
    if job.partition_by:
        if set(job.partition_by) >= set(findings.columns):
            raise InputError("--partition-by names every column, which leaves nothing to write. Drop one.")
        found = pl.concat(space.workers.map(partial(_distinct, job.partition_by), findings.table.parts)).unique()
        for column in found:
            check_partition_values(column.name, column.unique().head(MAX_PARTITIONS + 1).to_list())
        if found.height > MAX_PARTITIONS:
            raise InputError(f"--partition-by would make over {MAX_PARTITIONS:,} folders. Name fewer columns.")
    return list(job.partition_by or [label])


def _distinct(columns: tuple[str, ...], part: Part) -> pl.DataFrame:
    return compacted(as_polars(part.read(columns)).unique().head(MAX_PARTITIONS + 1))


def _write_part(
    columns: list[str], folder: Location, partition_by: list[str], run_id: str, numbered: tuple[int, Part]
) -> None:
    number, part = numbered
    # The run's id in each name makes a read that straddles a swap of `latest` fail, not mix two runs.
    name = f"{run_id}-{number}.parquet"
    # A streamed table's output would only push the parts that are still to be read out of the page cache.
    write_partitions(part.read(columns), folder, partition_by, name, uncache=not isinstance(part, MemoryPart))
