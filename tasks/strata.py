"""Strata: labels taken from the source's own columns, for folds with no model."""

from functools import partial

import numpy as np
import polars as pl

from ..clustering.core.matching import ids_by_size
from ..data.model.features import Feature
from ..data.run.findings import Findings
from ..data.run.record import empty_summary
from ..data.run.run import Features, Run, Segment
from ..data.table.frames import compacted, value_counts
from ..data.table.lookup import positions_in
from ..data.table.parts import Part
from ..data.table.table import Table
from ..errors import InputError
from .select_features import numeric_columns
from .stage import stage

_MOST_STRATA = 10_000


@stage("strata", lambda findings: f"Strata: {findings.summary['k']:,}.")
def label_by_strata(run: Run, segment: Segment) -> Findings:
    """Number the distinct values of --strata by falling size, as clusters are. With none, all rows are one stratum."""
    source = segment.source
    table, strata = _numbered(run, source.names.label, segment.table)
    summary = empty_summary() | {
        "k": strata.height,
        "cluster_ids": strata.to_series(0).to_list(),
        "sizes": strata["size"].to_list(),
    }
    features = Features(tuple(Feature(name, "number") for name in numeric_columns(run.job, source.table.schema)))
    return Findings(source, features, summary, clusters=strata).with_table(table, since=segment.table)


def _numbered(run: Run, label: str, table: Table) -> tuple[Table, pl.DataFrame]:
    """The table with its strata's numbers, and a row for each stratum, like clusters.parquet."""
    strata = run.job.strata
    if not strata:
        whole = pl.DataFrame({label: [0], "size": [table.n_rows]}, {label: pl.Int32, "size": pl.Int64})
        return table.with_columns(partial(_in_one_stratum, label)), whole
    counted = pl.concat(table.map(partial(_count, strata)))
    values = counted.columns[:-1]
    counted = counted.group_by(values).agg(pl.col("size").sum()).sort(values)
    if strata == (label,):  # a table that has been labelled already
        if not counted["key0"].dtype.is_integer() or counted["key0"].has_nulls():
            raise InputError(f'Column "{label}" is not whole numbers, so it cannot be the label. Pass --label-name.')
        return table, counted.rename({"key0": label})
    counted = counted.with_columns(id=ids_by_size(counted["size"].to_numpy().astype(np.int64))).sort("id")
    shown = [counted[value].alias(f"stratum_{name}") for name, value in zip(strata, values, strict=True)]
    clusters = pl.DataFrame([counted["id"].alias(label), counted["size"], *shown])
    return table.with_columns(partial(_number, strata, counted.drop("size"), label)), clusters


def _count(strata: tuple[str, ...], part: Part) -> pl.DataFrame:
    counted = value_counts(part.keys(strata), "size")
    if counted.height > _MOST_STRATA:
        raise InputError(
            f"--strata {', '.join(strata)} has over {_MOST_STRATA:,} distinct values. "
            "To balance a number by its quantiles pass it as --target; to keep its rows together, as --group."
        )
    return compacted(counted)


def _number(strata: tuple[str, ...], ids: pl.DataFrame, label: str, part: Part) -> pl.DataFrame:
    found = ids["id"][positions_in(part.keys(strata), ids.drop("id"))]
    return found.cast(pl.Int32).alias(label).to_frame()


def _in_one_stratum(label: str, part: Part) -> pl.DataFrame:
    return pl.DataFrame({label: np.zeros(part.n_rows, np.int32)})
