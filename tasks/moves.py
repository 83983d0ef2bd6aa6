"""Moves: each key's previous cluster beside its new one, and how many rows went where."""

from dataclasses import replace
from functools import partial

import polars as pl
import pyarrow as pa

from ..data.run.findings import Findings
from ..data.run.run import Run
from ..data.table.frames import as_polars, value_counts
from ..data.table.parts import DerivedPart, Part, with_columns
from .recall import PAST_CLUSTER


def trace_moves(run: Run, findings: Findings) -> Findings:
    """Add the column of previous ids, if the rows have a key, and count the rows by previous and present id."""
    table, source, per = findings.table, findings.source, run.job.per
    assert table
    label, name = source.names.label, source.names.previous
    previous = pl.col(PAST_CLUSTER) if PAST_CLUSTER in table.schema.names else pl.when(False).then(pl.col(label))
    formulas = {"from": previous.cast(pl.Int32), "to": pl.col(label)}
    counted = formulas if PAST_CLUSTER in table.schema.names else {"to": formulas["to"]}
    counts = pl.concat(table.map(partial(_count, counted, per)))
    if "from" not in counted:  # grouping by a column of nulls would take longer than all the rest
        counts.insert_column(counts.width - 2, pl.Series("from", dtype=pl.Int32).clear(counts.height))
    pairs = counts.columns[:-1]
    moves = counts.group_by(pairs).sum().sort(pairs, nulls_last=True)
    if per:
        moves.columns = [f"per_{per}" if per.lower() in ("from", "to", "rows") else per, *moves.columns[1:]]
    findings = replace(findings, moves=moves)
    if not source.own_key:
        return findings
    if name.lower() in map(str.lower, source.schema.names):
        run.note(f'The source has a column "{name}", so previous ids are not published. Pass --label-name to get them.')
        return findings
    parts = (with_columns(part, DerivedPart(part, {name: formulas["from"]}), [name]) for part in table.parts)
    return findings.with_table(table.widened(parts, [pa.field(name, pa.int32())]), since=table)


def _count(formulas: dict[str, pl.Expr], per: str | None, part: Part) -> pl.DataFrame:
    rows = as_polars(DerivedPart(part, formulas).read(list(formulas)))
    if per:
        rows.insert_column(0, part.frame([per]).to_series().alias("segment"))
    return value_counts(rows, "rows")
