"""Publish: write the run, and move `latest` unless a gate holds it back."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import polars as pl

from ..data.location import Location
from ..data.model.model_file import save_model
from ..data.run.findings import Findings
from ..data.run.result import Result
from ..data.run.run import Baseline, Run
from ..data.run.summary import record_of, seconds_of
from ..data.store.partitions import MAX_PARTITIONS, check_partition_values, write_partitions
from ..data.store.stored_run import write_table
from ..data.table.frames import compacted
from ..data.table.parts import MemoryPart, Part
from ..errors import InputError
from .folds import save_ledger
from .report import attach_artifacts, write_report
from .report.views import Views
from .stage import in_a_flow, stage


@stage("publish", lambda result: f"Run {result.record['run_id']} is {result.record['status']}.")
def publish(run: Run, findings: Findings, baseline: Baseline) -> Result:
    """Add the run to the output folder's history, if there is one, and point `latest` at it unless it is held."""
    stored = None
    if store := run.store:
        folder = store.draft_folder(run.id)
        write_files(run, findings, folder)
    record = record_of(run, findings, baseline)
    if store:
        write_report(run, findings, record, folder)
        record["seconds"] = seconds_of(run)
        stored = store.add(record)
    if in_a_flow():
        attach_artifacts(findings, record)
    return Result(findings, record, stored, Views(findings, record, stored))


@stage("write", lambda _: "Wrote the labels, the model and its tables.")
def write_files(run: Run, findings: Findings, folder: Location) -> None:
    """Write the labels, the model and its tables into the run's own folder."""
    if table := findings.table:
        partition_by = _partition_columns(run, findings)
        options = {"partition_by": partition_by, "key": findings.source.key, "coded": findings.coded}
        table.map(partial(_write_part, findings.columns, folder / "labels", options, run.id), range(len(table.parts)))
        save_ledger(table.scratch, folder)
    if findings.model:
        save_model(findings.model, folder)
    if findings.drift.memory:
        findings.drift.memory.write(folder)
    tables = {name: getattr(findings, name) for name in ("clusters", "profiles", "sweep", "moves")}
    for name, rows in (tables | {"compare": findings.comparison}).items():
        if rows is not None:
            write_table(rows, folder / f"{name}.parquet")
    for number, clustering in enumerate(findings.clusterings):
        if clustering.fitted and (linkage := clustering.fitted.fit.linkage) is not None:
            suffix = f"-{number}" if run.job.per else ""
            tree = pl.DataFrame(linkage, ["left", "right", "height", "size"], orient="row")
            write_table(tree, folder / f"linkage{suffix}.parquet")
            write_table(clustering.leaves, folder / f"leaves{suffix}.parquet")


def _partition_columns(run: Run, findings: Findings) -> list[str]:
    assert findings.table
    job, label = run.job, findings.source.names.label
    if not job.partition_by and findings.summary["k"] >= MAX_PARTITIONS:
        run.note(f"{findings.summary['k']:,} clusters are too many for a folder each, so labels/ has none.")
        return []
    if job.partition_by:
        if set(job.partition_by) >= set(findings.columns):
            raise InputError("--partition-by names every column, which leaves nothing to write. Drop one.")
        found = pl.concat(findings.table.map(partial(_distinct, job.partition_by))).unique()
        for column in found:
            check_partition_values(column.name, column.alias("value").unique().head(MAX_PARTITIONS + 1).to_list())
        if found.height > MAX_PARTITIONS:
            raise InputError(f"--partition-by would make over {MAX_PARTITIONS:,} folders. Name fewer columns.")
    return list(job.partition_by or [label])


def _distinct(columns: tuple[str, ...], part: Part) -> pl.DataFrame:
    return compacted(part.frame(columns).unique().head(MAX_PARTITIONS + 1))


def _write_part(
    columns: list[str], folder: Location, options: Mapping[str, Any], run_id: str, part: Part, number: int
) -> None:
    # The run's id in each name makes a read that straddles a swap of `latest` fail, not mix two runs.
    name = f"{run_id}-{number}.parquet"
    # A streamed table's output would only push the parts that are still to be read out of the page cache.
    write_partitions(part.read(columns), folder, file_name=name, uncache=not isinstance(part, MemoryPart), **options)
