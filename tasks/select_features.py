"""Select features: which columns are features, and what is in them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl
import pyarrow as pa

from ..data.model.column_profile import ColumnProfile, profile_columns
from ..data.model.features import Feature, kind_of, list_length
from ..data.model.identifiers import named_like_an_id, why_an_identifier
from ..data.model.transform import source_columns
from ..data.run.run import Baseline, Features, Run, Segment, Source
from ..data.table.sampling import rows_at, stable_sample
from ..data.table.segments import segment_text
from ..data.table.table import Table, as_polars, polars_type, require_columns
from ..errors import InputError, suggestion
from ..job import Job
from .stage import stage

_SAMPLE_ROWS = (16_384, 131_072)  # the fewest and the most; between them, as many as make _SAMPLE_VALUES
_SAMPLE_VALUES = 2**23
_ROUNDING_ULPS = 4  # a range this narrow is arithmetic's doing, as in 0.1 + 0.2 against 0.3
SMALL_SEGMENT = 100  # rows; a segment this small that cannot be fitted is left unlabelled, and does not stop the rest
CONSTANT, ALL_NULL = "constant", "all null"


def candidate_columns(job: Job, schema: pa.Schema) -> list[str]:
    """The columns that may become features."""
    if job.features:
        require_columns("The source", schema.names, job.features, "--features")
        return list(job.features)
    kinds = {field.name: _kind(field, job) for field in schema if field.name not in _other_roles(job)}
    return [name for name, kind in kinds.items() if kind in ("number", "list")]


def numeric_columns(job: Job, schema: pa.Schema) -> list[str]:
    """Those that have no other role, and are not ids by their names."""
    free = [field for field in schema if field.name not in (*_other_roles(job), *job.strata)]
    return [field.name for field in free if _kind(field, job) == "number" and not named_like_an_id(field.name)]


@stage("features", lambda found: f"Features: {', '.join(feature.name for feature in found.selected) or 'none'}.")
def select_features(run: Run, source: Source, baseline: Baseline) -> Features:
    """Choose and measure the features. A continued model keeps its own: the list does not follow the data."""
    job, table, kept = run.job, source.table, baseline.model.features if baseline.model else None
    columns = candidate_columns(job, source.schema) if kept is None else source_columns(kept)
    _refuse_unparsed(job, table, columns, by_default=kept is None and not job.features)
    if job.metric == "precomputed":
        return _distance_feature(run, source, columns)
    left_out: dict[str, str] = {}
    if kept is not None:
        left_out = {feature.name: fault for feature in kept if (fault := _fault(feature, table.schema))}
        features = [feature for feature in kept if feature.name not in left_out]
        sample = _sample(run, source.key, table, source_columns(features) or source.key)
    else:
        sample = _sample(run, source.key, table, columns or source.key)
        left_out = {} if job.features or not columns else _not_measurements(sample[columns], table.n_rows)
        features = [Feature.learn(sample[name], name in job.log) for name in columns if name not in left_out]
    found = _measure(run, source.key, table, features, sample)
    used = {feature.name for feature in found.selected}
    reasons = {field.name: _why_unused(job, field, kept) for field in source.schema if field.name not in used}
    left_out = {name: why for name, why in {**reasons, **left_out, **found.left_out}.items() if why}
    found = replace(found, left_out=left_out, lost=tuple(_lost(kept or (), left_out)))
    if kept is None:
        _check_choice(job, table.name, found, columns)
    return found


@stage("features of a segment", lambda found: f"{len(found.selected)} feature(s) vary.")
def segment_features(run: Run, segment: Segment, features: Features, baseline: Baseline) -> Features:
    """Measure the table's features again, on the rows that have one value of --per."""
    found, before = _measure(run, segment.source.key, segment.table, features.selected), baseline.model_of(segment)
    run.note(*(f'Feature "{name}" is {why}, and is left out.' for name, why in found.left_out.items()))
    needed = before.transform.features if before and segment.table.n_rows > SMALL_SEGMENT else ()
    return replace(found, lost=tuple(f"{fault} where {run.where}" for fault in _lost(needed, found.left_out)))


def _lost(needed: Sequence[Feature], left_out: Mapping[str, str]) -> list[str]:
    return [f'"{feature.name}" is {left_out[feature.name]}' for feature in needed if feature.name in left_out]


def _measure(
    run: Run, key: Sequence[str], table: Table, features: Sequence[Feature], sample: pl.DataFrame | None = None
) -> Features:
    """Profile `features`, and leave out those that do not vary."""
    if sample is None:
        sample = _sample(run, key, table, source_columns(features))
    columns = profile_columns(table, features, sample, run.workers) if features else {}
    flat = {
        feature.name: ALL_NULL if columns[feature.name].missing == table.n_rows else CONSTANT
        for feature in features
        if not _varies(feature, columns[feature.name], sample)
    }
    return Features(tuple(feature for feature in features if feature.name not in flat), columns, flat, sample)


def _sample(run: Run, key: Sequence[str], table: Table, columns: Sequence[str]) -> pl.DataFrame:
    lists = [name for name in columns if kind_of(polars_type(table.schema.field(name))) == "list"]
    head: Iterable[pl.Series] = (
        as_polars(rows_at(table, np.arange(min(table.n_rows, 1024)), lists, run.workers)) if lists else []
    )
    size = int(np.clip(_SAMPLE_VALUES // (len(columns) + sum(map(list_length, head))), *_SAMPLE_ROWS))
    positions = stable_sample(table, key, size, run.job.seed, run.workers)
    return as_polars(rows_at(table, positions, columns, run.workers)).rechunk()


def _other_roles(job: Job) -> dict[str | None, str]:
    roles = {job.target: "the target", job.per: "the --per column"} | dict.fromkeys(job.group, "the group")
    return roles | dict.fromkeys(job.exclude, "excluded") | dict.fromkeys(job.key, "the key")


def _kind(field: pa.Field, job: Job) -> str | None:
    # One triangle of a distance table can leave a column wholly blank.
    return "number" if job.metric == "precomputed" and field.type == pa.null() else kind_of(polars_type(field))


def _not_measurements(sample: pl.DataFrame, n_rows: int) -> dict[str, str]:
    """Ids and row numbers; and mostly empty columns and lists, unless they are all there is."""
    numeric = [column for column in sample if column.dtype.is_numeric()]
    reasons = {column.name: why for column in numeric if (why := why_an_identifier(column, n_rows))}
    empty = {column.name: "over half null" for column in numeric if 0.5 < _null_share(column) < 1}
    if any(column.name not in reasons | empty and column.drop_nulls().n_unique() > 1 for column in numeric if empty):
        reasons = empty | reasons
    lists = {column.name: "a list; name it in --features to use it" for column in sample if column.dtype.is_nested()}
    return reasons | lists if len(reasons) < len(numeric) else reasons


def _null_share(column: pl.Series) -> float:
    return (column.fill_nan(None) if column.dtype.is_float() else column).null_count() / len(column)


def _why_unused(job: Job, field: pa.Field, kept: Sequence[Feature] | None) -> str | None:
    """None where the job itself says so."""
    if job.features or field.name in _other_roles(job):
        return None
    if field.type == pa.null():
        return ALL_NULL
    if _kind(field, job) == "number" and kept is not None:
        return "not a feature of the continued run"
    kind = _kind(field, job)
    return (
        "not numeric" if kind in (None, "category", "number", "list") else f"a {kind}; name it in --features to use it"
    )


def _fault(feature: Feature, schema: pa.Schema) -> str | None:
    if feature.name not in schema.names:
        return "gone"
    dtype = polars_type(schema.field(feature.name))
    return None if feature.accepts(dtype) else f"now of type {dtype}"


def _varies(feature: Feature, column: ColumnProfile, sample: pl.DataFrame) -> bool:
    precision = np.finfo(np.float32 if sample[feature.name].dtype == pl.Float32 else np.float64).eps
    return bool(column.high - column.low > _ROUNDING_ULPS * precision * max(abs(column.low), abs(column.high)))


def _refuse_unparsed(job: Job, table: Table, columns: Sequence[str], by_default: bool) -> None:
    for name, message in table.unparsed.items():
        if name in columns or (by_default and name not in _other_roles(job) and not named_like_an_id(name)):
            raise InputError(message)


def _check_choice(job: Job, table_name: str, found: Features, candidates: Sequence[str]) -> None:
    usable = [name for name in candidates if name in found.profiles]
    for option, names in (("--log", job.log), ("--weight", job.weight)):
        for name in (name for name in names if name not in usable):
            raise InputError(f'{option} names "{name}", which is not a feature. {suggestion(name, usable)}')
    if not found.selected:
        reasons = "; ".join(f"{name}: {why}" for name, why in list(found.left_out.items())[:8])
        raise InputError(
            f"{table_name} has no numeric column that varies, so there is nothing to cluster on"
            f"{f' ({reasons})' if reasons else ''}. Name other columns with --features."
        )


def _distance_feature(run: Run, source: Source, columns: list[str]) -> Features:
    table = source.table
    if len(columns) != table.n_rows:
        raise InputError(
            f"{table.name} has {table.n_rows:,} rows and {len(columns):,} columns of numbers, but a table of distances "
            "is square. Name the column of row labels with --key, and any other extra one with --exclude."
        )
    keys = as_polars(rows_at(table, np.arange(table.n_rows), source.key[:1], run.workers)).to_series()
    if run.job.key and set(names := segment_text(keys).to_list()) == set(columns):
        columns = names  # each column is then the row of its name, wherever it stands
    return Features((Feature("distances", "distances", tuple(columns)),))
