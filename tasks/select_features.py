"""Select features: which columns are features, and what is in them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl
import pyarrow as pa

from ..data.model.auto.decisions import decide
from ..data.model.auto.geometry import place_among
from ..data.model.auto.wording import spelt_codes
from ..data.model.column_profile import ColumnProfile, profile_columns
from ..data.model.features import Feature, kind_of, list_length, scaling_of
from ..data.model.identifiers import named_like_an_id, why_an_identifier
from ..data.model.row_weights import with_weight
from ..data.model.transform import source_columns
from ..data.run.run import Baseline, Features, Run, Segment, Source
from ..data.table.arrow_types import is_opaque
from ..data.table.frames import polars_type
from ..data.table.segments import segment_text
from ..data.table.table import Table, require_columns
from ..errors import InputError, suggestion
from ..job import Job
from .stage import stage

_SAMPLE_ROWS = (16_384, 131_072)  # the fewest and the most; between them, as many as make _SAMPLE_VALUES
_AUTO_SAMPLE_ROWS = 32_768  # the most under --scale auto, whose decisions and candidates cost more for each row
_SAMPLE_VALUES = 2**23
_ROUNDING_ULPS = 4  # a range this narrow is arithmetic's doing, as in 0.1 + 0.2 against 0.3
_AUTOMATIC_KINDS = ("number", "list", "category", "boolean", "duration", "time")
SMALL_SEGMENT = 100  # rows; a segment this small that cannot be fitted is left unlabelled, and does not stop the rest
CONSTANT, ALL_NULL = "constant", "all null"


def candidate_columns(job: Job, schema: pa.Schema, kept: Sequence[Feature] | None = None) -> list[str]:
    """The columns that may become features, under the scaling of the `kept` ones or else the job's."""
    if job.features:
        require_columns("The source", schema.names, job.features, "--features")
        return list(job.features)
    automatic = scaling_of(job, kept) == "auto"
    wanted = _AUTOMATIC_KINDS if automatic else ("number", "list")
    free = (field for field in schema if field.name not in _other_roles(job) and not (automatic and is_opaque(field)))
    return [field.name for field in free if _kind(field, job) in wanted or field.name in job.treat]


def numeric_columns(job: Job, schema: pa.Schema) -> list[str]:
    """Those that have no other role, and are not ids by their names."""
    free = [field for field in schema if field.name not in (*_other_roles(job), *job.strata)]
    return [field.name for field in free if _kind(field, job) == "number" and not named_like_an_id(field.name)]


@stage("features", lambda found: f"Features: {', '.join(feature.name for feature in found.selected) or 'none'}.")
def select_features(run: Run, source: Source, baseline: Baseline) -> Features:
    """Choose and measure the features. A continued model keeps its own: the list does not follow the data."""
    job, table, kept = run.job, source.table, baseline.model.features if baseline.model else None
    columns = candidate_columns(job, source.schema) if kept is None else source_columns(kept)
    _refuse_unparsed(
        job, table, columns if job.features or kept else list(job.treat), kept is None and not job.features
    )
    if job.metric == "precomputed":
        return _distance_feature(run, source, columns)
    features: Sequence[Feature]
    if kept is not None:
        left_out = {feature.name: fault for feature in kept if (fault := _fault(feature, table.schema))}
        features = [feature for feature in kept if feature.name not in left_out]
        sample = _sample(run, source.key, table, source_columns(features) or source.key, kept)
    else:
        sample = _sample(run, source.key, table, columns or source.key, None)
        features, left_out = _choose(job, sample, columns, table.n_rows)
    found = _measure(run, table, features, sample)
    used = {feature.name for feature in found.selected}
    said_before = (
        baseline.continued.record["left_out"] if baseline.continued and scaling_of(job, kept) == "auto" else {}
    )
    unused = (field for field in source.schema if field.name not in used)
    reasons = {field.name: said_before.get(field.name) or _why_unused(job, field, kept) for field in unused}
    left_out = {name: why for name, why in {**reasons, **left_out, **found.left_out}.items() if why}
    found = replace(found, left_out=left_out, lost=tuple(_lost(kept or (), left_out)))
    if kept is None:
        _check_choice(job, source, found, columns)
    return found


@stage("features of a segment", lambda found: f"{len(found.selected)} feature(s) vary.")
def segment_features(run: Run, segment: Segment, features: Features, baseline: Baseline) -> Features:
    """Measure the table's features again, on the rows that have one value of --per.

    Under --scale auto, a segment that is large enough takes its own decisions about them, and then keeps those.
    """
    key, table, before, chosen = segment.source.key, segment.table, baseline.model_of(segment), features.selected
    sample = _sample(run, key, table, source_columns(chosen), chosen)
    left_out: dict[str, str] = {}
    if scaling_of(run.job, chosen) == "auto" and before:
        chosen = before.transform.features
    elif scaling_of(run.job, chosen) == "auto" and table.n_rows > SMALL_SEGMENT:
        codes = {feature.name: tuple(spelt_codes(feature)) for feature in chosen}  # a segment may show too few of them
        chosen, left_out = decide(sample, table.n_rows, run.job.model_copy(update={"null": codes}))
    found = _measure(run, table, chosen, sample)
    run.note(*(f'Feature "{name}" is {why}, and is left out.' for name, why in found.left_out.items()))
    run.note(*(f'Feature "{name}" is left out: {why}.' for name, why in left_out.items()))
    needed = before.transform.features if before and segment.table.n_rows > SMALL_SEGMENT else ()
    return replace(found, lost=tuple(f"{fault} where {run.where}" for fault in _lost(needed, found.left_out)))


def _choose(
    job: Job, sample: pl.DataFrame, columns: list[str], n_rows: int
) -> tuple[Sequence[Feature], dict[str, str]]:
    """The features among `columns`, and why each of the others is not one."""
    if not columns:
        return (), {}
    if job.scaling == "auto":
        return decide(sample, n_rows, job)
    candidates = pl.DataFrame([sample.get_column(name) for name in columns])
    left_out = {} if job.features else _not_measurements(candidates, n_rows)
    names = [name for name in columns if name not in left_out]
    if job.metric == "haversine":
        place = _place(job, candidates, names)
        left_out, names = left_out | {name: "no coordinate" for name in names if name not in place}, place
    return [Feature.learn(sample.get_column(name), name in job.log, job.null.get(name, ())) for name in names], left_out


def _place(job: Job, candidates: pl.DataFrame, names: list[str]) -> list[str]:
    place = names if job.features else list(place_among(candidates) or names)
    if len(place) != 2 or not all(candidates.schema[name].is_numeric() for name in place):
        raise InputError(
            f"--metric haversine takes two columns of numbers, not {', '.join(place[:8]) or 'none'}. "
            "Name the latitude and then the longitude with --features."
        )
    return place


def _lost(needed: Sequence[Feature], left_out: Mapping[str, str]) -> list[str]:
    return [f'"{feature.name}" is {left_out[feature.name]}' for feature in needed if feature.name in left_out]


def _measure(run: Run, table: Table, features: Sequence[Feature], sample: pl.DataFrame) -> Features:
    """Profile `features`, and leave out those that do not vary."""
    columns = profile_columns(table, features, sample, run.job.row_weight) if features else {}
    flat = {
        feature.name: ALL_NULL if columns[feature.name].missing == table.n_rows else CONSTANT
        for feature in features
        if not _varies(feature, columns[feature.name], sample)
        and (run.job.metric != "haversine" or columns[feature.name].missing == table.n_rows)
    }
    return Features(tuple(feature for feature in features if feature.name not in flat), columns, flat, sample)


def _sample(
    run: Run, key: Sequence[str], table: Table, columns: Sequence[str], kept: Sequence[Feature] | None
) -> pl.DataFrame:
    lists = [name for name in columns if kind_of(table.type_of(name)) == "list"]
    head: Iterable[pl.Series] = table.head(1024, lists) if lists else []
    size = int(np.clip(_SAMPLE_VALUES // (len(columns) + sum(map(list_length, head))), *_SAMPLE_ROWS))
    size = min(size, _AUTO_SAMPLE_ROWS) if scaling_of(run.job, kept) == "auto" else size
    positions = table.sample(key, size, run.job.seed)
    return table.take(positions, with_weight(columns, run.job.row_weight)).rechunk()


def _other_roles(job: Job) -> dict[str | None, str]:
    roles = {job.time: "the time", job.per: "the --per column"} | dict.fromkeys(job.target, "the target")
    roles |= dict.fromkeys(job.group, "the group")
    roles[job.row_weight] = "the rows' weight"
    return roles | dict.fromkeys(job.exclude, "excluded") | dict.fromkeys(job.key, "the key")


def _kind(field: pa.Field, job: Job) -> str | None:
    # One triangle of a distance table can leave a column wholly blank.
    return "number" if job.metric == "precomputed" and field.type == pa.null() else kind_of(polars_type(field))


def _not_measurements(sample: pl.DataFrame, n_rows: int) -> dict[str, str]:
    """Ids and row numbers; and mostly empty columns and lists, unless they are all there is."""
    numeric = [column for column in sample if column.dtype.is_numeric()]
    reasons = {column.name: why for column in numeric if (why := why_an_identifier(column, n_rows))}
    empty = {column.name: "over half null" for column in numeric if 0.5 < _null_share(column) < 1}
    if any(
        column.name not in reasons | empty and column.alias("values").drop_nulls().n_unique() > 1
        for column in numeric
        if empty
    ):
        reasons = empty | reasons
    lists = {column.name: "a list; name it in --features to use it" for column in sample if column.dtype.is_nested()}
    return reasons | lists if len(reasons) < len(numeric) else reasons


def _null_share(column: pl.Series) -> float:
    column = column.alias("values")
    return (column.fill_nan(None) if column.dtype.is_float() else column).null_count() / len(column)


def _why_unused(job: Job, field: pa.Field, kept: Sequence[Feature] | None) -> str | None:
    """None where the job itself says so."""
    if job.features or field.name in _other_roles(job):
        return None
    if field.type == pa.null():
        return ALL_NULL
    kind, is_automatic = _kind(field, job), scaling_of(job, kept) == "auto"
    if kept is not None and kind in (_AUTOMATIC_KINDS if is_automatic else ("number",)):
        return "not a feature of the continued run"
    if kind in (None, "category", "number", "list"):
        return "of a type that cannot be a feature" if is_automatic else "not numeric"
    return f"a {kind}; name it in --features to use it"


def _fault(feature: Feature, schema: pa.Schema) -> str | None:
    if feature.name not in schema.names:
        return "gone"
    dtype = polars_type(schema.field(feature.name))
    return None if feature.accepts(dtype) else f"now of type {dtype}"


def _varies(feature: Feature, column: ColumnProfile, sample: pl.DataFrame) -> bool:
    precision = np.finfo(np.float32 if sample.schema[feature.name] == pl.Float32 else np.float64).eps
    return bool(column.high - column.low > _ROUNDING_ULPS * precision * max(abs(column.low), abs(column.high)))


def _refuse_unparsed(job: Job, table: Table, columns: Sequence[str], by_default: bool) -> None:
    for name, message in table.unparsed.items():
        if name in columns or (by_default and name not in _other_roles(job) and not named_like_an_id(name)):
            raise InputError(message)


def _check_choice(job: Job, source: Source, found: Features, candidates: Sequence[str]) -> None:
    table_name, known = source.table.name, source.schema.names
    for option, named in (("--null", job.null), ("--treat", job.treat)):
        require_columns("The source", known, list(named), option)
    usable = [name for name in candidates if name in found.profiles]
    for option, names in (
        ("--log", job.log),
        ("--weight", job.weight),
    ):
        # A job file may go on describing a column that has been taken out of its features.
        for name in (name for name in names if name not in usable and not (name in job.treat and name in known)):
            raise InputError(f'{option} names "{name}", which is not a feature. {suggestion(name, usable)}')
    if not found.selected:
        sort = "numeric column or category" if job.scaling == "auto" else "numeric column"
        reasons = "; ".join(f"{name}: {why}" for name, why in list(found.left_out.items())[:8])
        raise InputError(
            f"{table_name} has no {sort} that varies, so there is nothing to cluster on"
            f"{f' ({reasons})' if reasons else ''}. Name other columns with --features."
        )


def _distance_feature(run: Run, source: Source, columns: list[str]) -> Features:
    table = source.table
    if len(columns) != table.n_rows:
        raise InputError(
            f"{table.name} has {table.n_rows:,} rows and {len(columns):,} columns of numbers, but a table of distances "
            "is square. Name the column of row labels with --key, and any other extra one with --exclude."
        )
    keys = table.head(table.n_rows, source.key[:1]).to_series()
    if run.job.key and set(names := segment_text(keys).to_list()) == set(columns):
        columns = names  # each column is then the row of its name, wherever it stands
    return Features((Feature("distances", "distances", tuple(columns)),))
