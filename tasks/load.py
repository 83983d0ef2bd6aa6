"""Load: the source's rows, checked and in key order."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import polars as pl
import pyarrow as pa

from ..clustering.jit.threads import parallel_map
from ..data.model.output_names import Names
from ..data.sources import open_table
from ..data.table.fingerprint import fingerprint
from ..data.table.ordering import in_key_order, numbered
from ..data.table.table import MemoryPart, Table, as_polars, comparable, footprint, require_columns
from ..errors import InputError
from ..job import Job, flag
from .stage import stage
from .workspace import Workspace


@dataclass(frozen=True)
class Source:
    table: Table  # the columns that the job needs
    schema: pa.Schema  # all the source's columns
    key: tuple[str, ...]
    names: Names
    published_columns: list[str]  # those of `table` that are published beside the labels
    fingerprint: str | None
    keys_as_given: pl.DataFrame | None  # in the source's own row order, if it is held in memory


@stage("load")
def load(
    space: Workspace, frame: Any, needed: Callable[[pa.Schema], Sequence[str]], default_key: Sequence[str] = ()
) -> Source:
    """Read the source. `needed` picks the columns to compute on; `default_key` serves if the job names no key."""
    job, workers = space.job, space.workers
    schema, names = pa.schema([]), Names()

    def wanted(whole: pa.Schema) -> list[str]:
        nonlocal job, schema, names
        if not job.key and set(default_key) <= set(whole.names):
            job = job.model_copy(update={"key": tuple(default_key)})
        schema, names = whole, _names(job, space.command, whole.names)
        _check_named_columns(job.model_copy(update={"exclude": ()}) if _excluded_before(space) else job, whole, names)
        chosen = {*needed(whole), *_published_columns(job, whole), job.target}
        return [name for name in whole.names if name in chosen] or whole.names[:1]

    table = open_table(job, frame, wanted, workers.scratch)
    if not table.n_rows:
        raise InputError(f"{table.name} has no rows. Check the source, and any filter in --query.")
    space.notes.extend(table.notes)
    table = _held_if_it_fits(table, space)
    keys = comparable(as_polars(table.parts[0].read(job.key))) if job.key and table.in_memory else None
    if job.key:
        reorder = job.metric != "precomputed"  # the order of a distance table's rows says which column is whose
        ordered = in_key_order(table, job.key, workers, consume=reorder)
        table = ordered if reorder else table
    digest = fingerprint(table, workers) if space.store else None
    published = _published_columns(job, schema)
    if not job.key:
        table, published = numbered(table, names.row_number, workers), [*published, names.row_number]
        keys = pl.DataFrame({"key0": pl.int_range(table.n_rows, eager=True)}) if table.in_memory else None
    return Source(table, schema, job.key or (names.row_number,), names, published, digest, keys)


def _names(job: Job, command: str, columns: Sequence[str]) -> Names:
    if command == "sweep":  # it publishes no column, so only its own numbering of the rows can clash
        return Names(job.label_name, row_number="row_number" + "_" * ("row_number" in columns))
    return Names.choose(job, columns)


def _excluded_before(space: Workspace) -> bool:
    """Then the names are no slip, and it is no fault if such a column has since been dropped."""
    return space.previous is not None and set(space.job.exclude) <= set(space.previous.job.exclude)


def _check_named_columns(job: Job, schema: pa.Schema, names: Names) -> None:
    for option in ("key", "exclude", "group", "strata", "target", "per"):
        value = getattr(job, option)
        require_columns("The source", schema.names, [value] if isinstance(value, str) else value or (), flag(option))
    added = [names.label, names.status, *(names.folds(job.repeats) if job.folds else ())]
    added += [names.holdout] if job.test_share else []
    require_columns("The output", [*schema.names, *added], job.partition_by, "--partition-by")


def _published_columns(job: Job, schema: pa.Schema) -> list[str]:
    kept = {*job.key, *job.group, *job.strata, *job.partition_by, job.per}
    return [name for name in schema.names if job.keep == "all" or name in kept]


def _held_if_it_fits(table: Table, space: Workspace) -> Table:
    table = replace(table, parts=tuple(part for part in table.parts if part.n_rows))
    if table.in_memory or footprint(table.parts) > space.workers.scratch.hold_bytes:
        return table
    pieces = parallel_map(lambda part: part.read(table.schema.names), table.parts)
    return replace(table, parts=(MemoryPart(pa.concat_tables(pieces)),))
