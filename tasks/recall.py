"""Recall: each key's cluster and folds in the published run, read once and put beside its row."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl
import pyarrow as pa

from ..data.store.stored_run import StoredRun
from ..data.table.key_spans import Span, covering_spans
from ..data.table.lookup import first_of_each, gathered, positions_in_runs
from ..data.table.sampling import rows_at
from ..data.table.scratch import Scratch
from ..data.table.segments import segment_text
from ..data.table.table import MemoryPart, Part, Table, as_polars, comparable
from ..data.table.workers import Workers
from .folds import History
from .stage import stage

PAST_CLUSTER = "clusterflow: previous cluster"  # null for a new key
_IN_ANOTHER_SEGMENT = -3


@dataclass(frozen=True)
class Past:
    """What today's run takes from the published one, whose key it shares."""

    run: StoredRun
    key: tuple[str, ...]
    history: History | None  # if any folds carry over
    clusters: bool = False
    per: str | None = None

    def of(self, part: Part, span: Span, number: int, scratch: Scratch) -> pl.DataFrame:
        """Its columns for the rows of the part, which answers for `span`. Absent keys go to the ledger."""
        keys, history = comparable(as_polars(part.read(self.key))), self.history
        wanted = dict(history.carried if history else {})
        if self.clusters:
            wanted |= {"cluster": self.run.names.label} | ({"segment": self.per} if self.per else {})
        pieces = [*span.rows(self.run.folder / "labels", self.key, keys.schema, wanted)]
        past = pl.concat(pieces + (history.absent(keys.schema, span) if history else []), how="diagonal_relaxed")
        rows = positions_in_runs(past[keys.columns], keys)
        # Of two entries for one key the first counts, as when a new type makes two old keys the same.
        found = gathered(past.drop(keys.columns), first_of_each(rows, keys.height))
        if history:
            history.remember(past.filter(rows < 0), keys.columns, number, scratch)
        columns = history.past_columns(found) if history else []
        return pl.DataFrame([*columns, *([self._clusters(found, part)] if self.clusters else [])])

    def _clusters(self, found: pl.DataFrame, part: Part) -> pl.Series:
        clusters = found["cluster"].cast(pl.Int32).alias(PAST_CLUSTER)
        if not self.per:
            return clusters
        today = as_polars(part.read([self.per])).to_series()
        elsewhere = segment_text(found["segment"]).ne_missing(segment_text(today))
        return clusters.set(elsewhere & clusters.is_not_null(), _IN_ANOTHER_SEGMENT)


@stage("recall")
def recall(table: Table, past: Past, workers: Workers) -> Table:
    """Look up each key in the published run. `table` is whole: a key that one segment lacks may be in another."""
    if spans := covering_spans(table, past.key, workers):
        items = list(enumerate(zip(table.parts, spans, strict=True)))
        schemas, parts = zip(*workers.map(partial(_recall_part, past, workers.scratch), items), strict=True)
        return table.widened(parts, schemas[0])
    # A table of distances keeps its own order, and has few rows.
    keys = MemoryPart(rows_at(table, np.arange(table.n_rows), past.key, workers))
    found = past.of(keys, Span(), 0, workers.scratch).to_arrow()
    placed = zip(table.parts, table.starts, strict=True)
    return table.widened(
        (workers.scratch.beside(part, found.slice(start, part.n_rows)) for part, start in placed), found.schema
    )


def _recall_part(past: Past, scratch: Scratch, item: tuple[int, tuple[Part, Span]]) -> tuple[pa.Schema, Part]:
    number, (part, span) = item
    found = past.of(part, span, number, scratch).to_arrow()
    return found.schema, scratch.beside(part, found)
