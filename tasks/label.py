"""Label: a cluster for every row, and each cluster's statistics, in one pass."""

from dataclasses import dataclass
from functools import partial, reduce
from operator import add

import numpy as np
import polars as pl
import pyarrow as pa

from ..clustering.core.method import NOISE, UNLABELLED, Assignment
from ..clustering.core.moments import Moments
from ..data.model.model import Model, SegmentModel, Status, unlabelled
from ..data.model.transform import Scaled
from ..data.table.scratch import Scratch
from ..data.table.table import DerivedPart, MemoryPart, Part, Table, as_polars, with_columns, within
from .load import Source
from .stage import stage
from .workspace import Workspace

Known = tuple[np.ndarray, Assignment]  # some rows' positions, and what the fit said of them


@dataclass(frozen=True)
class Tally:
    """What some rows contribute to each cluster, in the rule's numbering."""

    original: Moments
    scaled: Moments
    nearest: np.ndarray  # (2, clusters): the least distance of any row to its centre or exemplar, and its position
    counts: np.ndarray  # rows that are imputed, noise and unlabelled

    def __add__(self, other: "Tally") -> "Tally":
        nearest = np.where(other.nearest[0] < self.nearest[0], other.nearest, self.nearest)
        return Tally(self.original + other.original, self.scaled + other.scaled, nearest, self.counts + other.counts)

    @property
    def sizes(self) -> np.ndarray:
        return self.scaled.count[:, 0].astype(np.int64)


@dataclass(frozen=True)
class Labelled:
    drafts: Table  # SegmentModel.assign's columns, in the same parts as the rows
    tally: Tally | None  # None if there was no model


def with_room_for_labels(space: Workspace, table: Table, model: SegmentModel | None) -> Table:
    """Memberships of many clusters can take far more memory than the rows do."""
    return space.workers.scratch.with_room(table, 8 * model.rule.n_clusters if model and model.rule.is_soft else 0)


@stage("label")
def label(space: Workspace, table: Table, model: SegmentModel | None, known: Known | None = None) -> Labelled:
    """Apply the model to every row that the fit has not labelled already."""
    items = [
        (part, start, _known_within(known, start, start + part.n_rows))
        for part, start in zip(table.parts, table.starts, strict=True)
    ]
    results = space.workers.map(partial(_label_part, model, space.workers.scratch), items)
    schemas, parts, tallies = zip(*results, strict=True)
    return Labelled(Table(table.name, schemas[0], parts), reduce(add, tallies) if model else None)


def with_labels(
    space: Workspace, source: Source, model: Model, value: str | None, table: Table, drafts: Table
) -> Table:
    """A segment's rows with the label columns that users see."""
    formulas = model.label_columns(drafts.schema.names, value, source.names, flag_outliers=space.command == "predict")
    names, pairs = list(formulas), zip(table.parts, drafts.parts, strict=True)
    fields = DerivedPart(MemoryPart(pa.Table.from_batches([], drafts.schema)), formulas).read(names).schema
    return table.widened((with_columns(part, DerivedPart(draft, formulas), names) for part, draft in pairs), fields)


def _known_within(known: Known | None, start: int, stop: int) -> Known | None:
    if known is None:
        return None
    span = within(known[0], start, stop)
    return known[0][span] - start, Assignment(*(None if column is None else column[span] for column in known[1]))  # type: ignore[arg-type]


def _label_part(
    model: SegmentModel | None, scratch: Scratch, item: tuple[Part, int, Known | None]
) -> tuple[pa.Schema, Part, Tally | None]:
    part, first, known = item
    drafts, total = [] if model else [unlabelled(part.n_rows, Status.NO_MODEL_FOR_SEGMENT)], None
    if model:

        def label_chunk(scaled: Scaled, start: int) -> tuple[pl.DataFrame, Tally]:
            draft = model.assign(scaled, _known_within(known, start, start + len(scaled.X)))
            return draft, _tally(model, scaled, draft, first + start)

        for draft, tally in model.transform.in_chunks(as_polars(part.read(model.transform.columns)), label_chunk):
            drafts.append(draft)
            total = tally if total is None else total + tally
    rows = pl.concat(drafts).to_arrow()
    return rows.schema, scratch.keep(rows, like=part), total


def _tally(model: SegmentModel, scaled: Scaled, draft: pl.DataFrame, first: int) -> Tally:
    clusters, n_clusters = draft["cluster"].to_numpy(), model.rule.n_clusters
    distances = np.nan_to_num(draft["distance"].to_numpy(), nan=np.finfo(float).max)
    # Two spare columns at the end take the noise and the unlabelled rows.
    nearest = np.full((2, n_clusters + 2), np.inf)
    np.minimum.at(nearest[0], clusters, distances)
    best = np.flatnonzero(distances == nearest[0, clusters])
    np.minimum.at(nearest[1], clusters[best], (first + best).astype(float))
    transform, X = model.transform, model.rule.metric.prepare(scaled.X)
    original = Moments.of(scaled.original, clusters, n_clusters)
    follows = X is scaled.X and transform.only_scales and not scaled.n_missing.any()
    return Tally(
        original,
        original.scaled(transform.centre, transform.scale) if follows else Moments.of(X, clusters, n_clusters),
        nearest[:, :n_clusters],
        np.array(
            [(draft["status"] == Status.IMPUTED).sum(), (clusters == NOISE).sum(), (clusters == UNLABELLED).sum()]
        ),
    )
