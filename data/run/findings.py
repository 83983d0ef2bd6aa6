"""Everything that a run has to publish."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl
import pyarrow as pa

from ..drift.comparison import Excess
from ..drift.limits import Usual
from ..drift.memory import Memory
from ..meaning.summary import Meaning
from ..model.model import Model
from ..table.table import Table
from .clustering import Clustering
from .record import Gate, Summary, empty_summary
from .run import Features, Source


@dataclass(frozen=True)
class Drift:
    """How the table differs from the published one, with each change set against its limit."""

    memory: Memory | None = None  # for the next run
    distances: Mapping[str, float] = field(default_factory=dict)  # by feature
    distributions: Sequence[Excess] = ()
    disorder: Sequence[Excess] = ()
    growth: Excess | None = None
    usual: Usual = field(default_factory=Usual)  # before this run


@dataclass(frozen=True)
class Findings:
    """`combine` makes them of the clusterings, and the later stages add folds and gates."""

    source: Source
    features: Features = field(default_factory=lambda: Features(()))
    summary: Summary = field(default_factory=empty_summary)
    clusterings: Sequence[Clustering] = ()
    model: Model | None = None
    model_run: str | None = None  # the run that fitted the model, if this one did not
    clusters: pl.DataFrame | None = None
    profiles: pl.DataFrame | None = None
    meaning: Meaning | None = None
    sweep: pl.DataFrame | None = None
    comparison: pl.DataFrame | None = None  # of `compare`: a row for each setting
    table: Table | None = None  # the rows with their labels
    added_columns: tuple[str, ...] = ()
    folds: dict[str, Any] | None = None
    moves: pl.DataFrame | None = None  # rows by previous and present id
    drift: Drift = field(default_factory=Drift)
    gates: tuple[Gate, ...] = ()

    @property
    def columns(self) -> list[str]:
        """Those of `table` that are published."""
        return [*self.source.published_columns, *self.added_columns]

    def frame(self) -> pl.DataFrame:
        """The rows and labels that would be published, as one Polars frame; empty if nothing could be fitted."""
        return self.decoded(self.table.frame(self.columns)) if self.table else pl.DataFrame()

    @property
    def coded(self) -> list[str]:
        """The added columns that `table` holds as codes, and that are published as text."""
        fields = map(self.table.schema.field, self.added_columns) if self.table else ()
        return [field.name for field in fields if pa.types.is_dictionary(field.type)]

    def decoded(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Some of the published rows, with text for the codes. A column's name may look like a pattern to Polars."""
        return rows.with_columns(rows.get_column(name).alias("_").cast(pl.String).alias(name) for name in self.coded)

    def with_table(self, table: Table, since: Table) -> "Findings":
        """Publish `table`, with the columns that it has gained since it was `since`."""
        return replace(self, table=table, added_columns=(*self.added_columns, *table.schema.names[len(since.schema) :]))
