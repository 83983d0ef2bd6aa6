"""Load: the source's rows, checked and in key order."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import polars as pl
import pyarrow as pa

from ..clustering.jit.threads import parallel_map
from ..data.model.model import Model
from ..data.model.output_names import Names
from ..data.run.run import Baseline, Run, Source
from ..data.sources import open_table
from ..data.table.fingerprint import fingerprint
from ..data.table.ordering import in_key_order, numbered
from ..data.table.parts import MemoryPart, footprint
from ..data.table.table import Table, require_columns
from ..errors import InputError
from ..job import Job, flag
from .select_features import candidate_columns, numeric_columns
from .stage import stage


@stage("load", lambda source: f"Read {source.table.n_rows:,} rows of {source.table.name}.")
def load(run: Run, baseline: Baseline, frame: Any = None, model: Model | None = None) -> Source:
    """Read `frame`, or else the job's source. With `model`, read what it needs to label the rows."""
    job = run.job
    schema, names = pa.schema([]), Names()
    default_key = model.key if model else ()

    def wanted(whole: pa.Schema) -> list[str]:
        nonlocal job, schema, names
        if not job.key and set(default_key) <= set(whole.names):
            job = job.model_copy(update={"key": tuple(default_key)})
        schema, names = whole, _names(job, run.publishes, whole.names)
        _check_named_columns(job, whole, names, _excluded_before(job, baseline))
        chosen = {
            *_needed_columns(job, run.command, whole, baseline, model),
            *_published_columns(job, whole),
            *job.fold_columns,
            *job.describe,
            job.row_weight,
        }
        return [name for name in whole.names if name in chosen] or whole.names[:1]

    fitted = model or baseline.model
    table = open_table(job, frame, wanted, run.workers, fitted.columns if fitted else ())
    if not table.n_rows:
        raise InputError(f"{table.name} has no rows. Check the source, and any filter in --query.")
    run.note(*table.notes)
    for name in set(model.columns if model else ()) & set(table.unparsed):
        raise InputError(table.unparsed[name])
    table = _held_if_it_fits(table)
    given, is_optional = table, not (run.job.key or job.folds or job.keep == "keys")  # labelling needs no key
    if job.key:
        reorder = job.metric != "precomputed"  # the order of a distance table's rows says which column is whose
        try:
            ordered = in_key_order(table, job.key, consume=reorder and not is_optional)
            table = ordered if reorder else table
        except InputError:
            if not is_optional:
                raise
            run.note(f"The model's key, {', '.join(job.key)}, is null or repeated here, so the rows are numbered.")
            job, names = run.job, _names(run.job, run.publishes, schema.names)
    keys = given.parts[0].keys(job.key) if job.key and given.in_memory else None
    del given  # the rows in their old order would otherwise stay in memory
    digest = fingerprint(table) if run.store else None
    published = _published_columns(job, schema)
    if not job.key:
        table, published = numbered(table, names.row_number), [*published, names.row_number]
        keys = pl.DataFrame({"key0": pl.int_range(table.n_rows, eager=True)}) if table.in_memory else None
    return Source(table, schema, job.key or (names.row_number,), names, published, digest, keys)


def _needed_columns(job: Job, command: str, schema: pa.Schema, baseline: Baseline, model: Model | None) -> list[str]:
    if model:
        require_columns("The source", schema.names, model.columns, "the model needs it")
        return model.columns
    if command == "folds" and not job.measures_distances:
        return numeric_columns(job, schema)
    if baseline.model:  # the first run read every candidate, and the fingerprints must cover the same columns
        kept = baseline.model.features
        return [*baseline.model.columns, *(() if job.features else candidate_columns(job, schema, kept))]
    return candidate_columns(job, schema)


def _names(job: Job, publishes: bool, columns: Sequence[str]) -> Names:
    if not publishes:  # only our own numbering of the rows can clash
        return Names(job.label_name, row_number="row_number" + "_" * ("row_number" in columns))
    return Names.choose(job, columns)


def _excluded_before(job: Job, baseline: Baseline) -> bool:
    """Whether the published run excluded or used each of these columns, so that a missing one is no typo."""
    published = baseline.published
    return published is not None and set(job.exclude) <= {*published.job.exclude, *published.record["features"]}


def _check_named_columns(job: Job, schema: pa.Schema, names: Names, excluded_before: bool) -> None:
    for option in (
        "key",
        *(() if excluded_before else ("exclude",)),
        "group",
        "strata",
        "target",
        "describe",
        "time",
        "per",
        "allow_drift",
        "row_weight",
    ):
        value = getattr(job, option)
        require_columns("The source", schema.names, [value] if isinstance(value, str) else value or (), flag(option))
    added = [names.label, names.status, *(names.folds(job.repeats) if job.folds else ())]
    added += [names.holdout] if job.test_share else []
    require_columns("The output", [*schema.names, *added], job.partition_by, "--partition-by")


def _published_columns(job: Job, schema: pa.Schema) -> list[str]:
    kept = {*job.key, *job.group, *job.strata, *job.partition_by, job.per}
    return [name for name in schema.names if job.keep == "all" or name in kept]


def _held_if_it_fits(table: Table) -> Table:
    table = replace(table, parts=tuple(part for part in table.parts if part.n_rows))
    if table.in_memory or footprint(table.parts) > table.scratch.hold_bytes:
        return table
    pieces = parallel_map(lambda part: part.read(table.schema.names), table.parts)
    return replace(table, parts=(MemoryPart(pa.concat_tables(pieces)),))
