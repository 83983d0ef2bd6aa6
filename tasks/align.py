"""Align: the id under which each cluster is published, and how many rows have changed id."""

from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from ..clustering.matching import Overlap, describe_changes, ids_by_size, match_ids
from ..clustering.method import NOISE, UNLABELLED
from ..data.model import SegmentModel
from ..data.scratch import Scratch
from ..data.stored_run import StoredRun
from ..data.table import Part, Table, as_polars
from .continuity import Earlier
from .label import Labelled
from .stage import stage
from .workspace import Workspace

_RECALLED = "clusterflow: previous cluster"


@dataclass(frozen=True)
class Alignment:
    ids: np.ndarray
    compared: int = 0  # rows that had a cluster before
    moved: int = 0
    changes: dict[str, Any] | None = field(default=None)


@stage("recall")
def recall(space: Workspace, table: Table, earlier: Earlier) -> Table:
    """Look up each key's published cluster."""
    parts = space.workers.map(
        partial(_recall_part, earlier.run, space.job.key, space.job.per, space.workers.scratch), table.parts
    )
    return table.widened(parts, [pa.field(_RECALLED, pa.int32())])


@stage("align")
def align(space: Workspace, value: str | None, table: Table, labelled: Labelled, earlier: Earlier | None) -> Alignment:
    """Number the clusters by falling size, or match them to the previous run's."""
    assert labelled.tally
    sizes = labelled.tally.sizes
    if earlier is None or value not in earlier.model.segments:
        return Alignment(ids_by_size(sizes))
    count = partial(_count_moves, earlier.model.segments[value], _RECALLED in table.schema.names)
    moves = pl.concat(space.workers.map(count, list(zip(table.parts, labelled.drafts.parts, strict=True))))
    clustered = moves.filter(pl.col("old") >= 0, pl.col("new") >= 0, ~pl.col("outlier"))
    overlaps = [Overlap(*row) for row in clustered.group_by("old", "new").agg(pl.col("rows").sum()).rows()]
    old_sizes = earlier.sizes(value)
    ids = match_ids(overlaps, old_sizes, sizes, earlier.next_id)
    # Churn goes by key; where no key remains, by what the previous model makes of today's rows.
    remaining = (moves.filter("by_key") if moves["by_key"].any() else moves).filter(pl.col("old") != UNLABELLED)
    today = np.concatenate([ids, [UNLABELLED, NOISE]])[remaining["new"].to_numpy()]
    rows = remaining["rows"].to_numpy()
    moved = int(rows[today != remaining["old"].to_numpy()].sum())
    return Alignment(ids, int(rows.sum()), moved, describe_changes(overlaps, old_sizes, sizes, ids))


def _recall_part(run: StoredRun, key: tuple[str, ...], per: str | None, scratch: Scratch, part: Part) -> Part:
    found = run.lookup(as_polars(part.read(key)), [run.names.label, *filter(None, [per])])
    clusters = found[run.names.label].cast(pl.Int32)
    if per:  # a row that has changed segment has no past in its new one
        today = as_polars(part.read([per]))[per].cast(pl.String)
        clusters = clusters.set(found[per].cast(pl.String).ne_missing(today), None)
    return scratch.beside(part, clusters.alias(_RECALLED).to_frame().to_arrow())


def _count_moves(previous: SegmentModel, recalled: bool, parts: tuple[Part, Part]) -> pl.DataFrame:
    """Rows by old id and new cluster. A row with no known past gets the id that the previous model gives it."""
    part, drafts = parts
    new = as_polars(drafts.read(["cluster"]))["cluster"]
    old = (
        as_polars(part.read([_RECALLED])).to_series()
        if recalled
        else pl.Series([None], dtype=pl.Int32).new_from_index(0, len(new))
    )
    moves = pl.DataFrame({"old": old, "new": new}).with_columns(by_key=pl.col("old").is_not_null(), outlier=False)
    if old.has_nulls():
        guess = previous.label(as_polars(part.read(previous.transform.columns)).filter(old.is_null()))
        guessed = moves.filter(~pl.col("by_key")).with_columns(
            old=previous.published(guess["cluster"].to_numpy()),
            outlier=guess.get_column("outlier", default=guess["cluster"] < 0),
        )
        moves = pl.concat([moves.filter("by_key"), guessed])
    return moves.group_by(moves.columns).agg(rows=pl.len().cast(pl.Int64))
