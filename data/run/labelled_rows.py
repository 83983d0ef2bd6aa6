"""The rows of all the segments as one table, with the label columns that users see."""

from collections.abc import Iterator, Sequence
from itertools import groupby

import numpy as np
import polars as pl
import pyarrow as pa

from ..model.model import Model
from ..table.frames import as_polars
from ..table.gather import in_one_batch
from ..table.ordering import in_fewer_parts
from ..table.parts import CHUNK_ROWS, DerivedPart, MemoryPart, Part, with_columns
from ..table.table import Table
from .clustering import Clustering

_FEW_ROWS = 4096  # labelling a segment of fewer costs more in calls than in rows


def labelled_rows(clusterings: Sequence[Clustering], model: Model, flag_outliers: bool) -> Table:
    """In the order of `clusterings`, which `model` has labelled."""
    parts: list[Part] = []
    for batch in _batches(clusterings, model):
        segment, drafts = batch[0].segment, batch[0].drafts
        values = [each.segment.value for each in batch]
        formulas = model.label_columns(drafts.schema.names, values, segment.source.names, flag_outliers)
        pairs = [_joined(batch, model)] if len(batch) > 1 else zip(segment.table.parts, drafts.parts, strict=True)
        parts += (with_columns(part, DerivedPart(draft, formulas), list(formulas)) for part, draft in pairs)
    fields = DerivedPart(MemoryPart(pa.Table.from_batches([], drafts.schema)), formulas).read(list(formulas)).schema
    table = segment.table.widened(parts, fields)
    return in_fewer_parts(table) if model.per else table


def _batches(clusterings: Sequence[Clustering], model: Model) -> Iterator[list[Clustering]]:
    """Small neighbours in memory go together, if they have the same columns and no memberships."""

    def likeness(each: Clustering) -> tuple[pa.Schema, pa.Schema] | None:
        table, own = each.segment.table, model.segments.get(each.segment.value)
        is_small = table.n_rows < _FEW_ROWS and table.in_memory and each.drafts.in_memory
        return (table.schema, each.drafts.schema) if is_small and own and not own.rule.is_soft else None

    for schemas, run in groupby(clusterings, likeness):
        alike = list(run)
        step = CHUNK_ROWS // max(each.segment.table.n_rows for each in alike) if schemas else 1
        yield from (alike[start : start + step] for start in range(0, len(alike), step))


def _joined(batch: Sequence[Clustering], model: Model) -> tuple[Part, Part]:
    """The segments' rows, and their drafts with the clusters numbered through them all."""
    rows, drafts = (
        in_one_batch(pa.concat_tables(table.parts[0].read(table.schema.names) for table in tables))
        for tables in ([each.segment.table for each in batch], [each.drafts for each in batch])
    )
    firsts = np.cumsum([0, *(len(model.segments[each.segment.value].ids) for each in batch[:-1])], dtype=np.int32)
    shifts, cluster = pl.Series(firsts.repeat([each.drafts.n_rows for each in batch])), pl.col("cluster")
    numbered = as_polars(drafts).with_columns(cluster + (cluster >= 0) * shifts)
    return MemoryPart(rows), MemoryPart(numbered.to_arrow())
