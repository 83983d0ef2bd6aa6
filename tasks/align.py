"""Align: the id under which each cluster is published, and how many rows have changed id."""

from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from ..clustering.core.matching import Overlap, describe_changes, ids_by_size, match_ids
from ..clustering.core.method import NOISE, UNLABELLED
from ..data.model.model import SegmentModel
from ..data.run.clustering import Churn, Clustering
from ..data.run.run import Baseline, Run
from ..data.table.table import Part, as_polars
from .recall import PAST_CLUSTER
from .stage import stage

_ENOUGH_KEYS = 0.05  # of the rows; with fewer keys remaining, they are too few to speak for the table


def _found(clustering: Clustering) -> str:
    compared, moved, _ = clustering.churn
    return f"{moved:,} of {compared:,} rows changed cluster." if compared else "Clusters are numbered by size."


@stage("align", _found)
def align(run: Run, clustering: Clustering, baseline: Baseline) -> Clustering:
    """Number the clusters by falling size, or match them to the continued run's."""
    assert clustering.model and clustering.totals
    sizes = clustering.totals.sizes
    ids, churn = _matched(run, clustering, sizes, baseline) if baseline.model else (ids_by_size(sizes), Churn())
    return replace(clustering, model=replace(clustering.model, ids=ids), churn=churn)


def _matched(run: Run, clustering: Clustering, sizes: np.ndarray, baseline: Baseline) -> tuple[np.ndarray, Churn]:
    table, before = clustering.segment.table, baseline.model_of(clustering.segment)
    count = partial(_count_moves, before, PAST_CLUSTER in table.schema.names)
    moves = pl.concat(run.workers.map(count, list(zip(table.parts, clustering.drafts.parts, strict=True))))
    old_sizes = dict(zip(before.ids.tolist(), before.sizes.tolist(), strict=True)) if before else {}
    clustered = moves.filter(pl.col("old").is_in(list(old_sizes)), pl.col("new") >= 0, ~pl.col("outlier"))
    overlaps = [Overlap(*row) for row in clustered.group_by("old", "new").agg(pl.col("rows").sum()).rows()]
    ids = match_ids(overlaps, old_sizes, sizes, baseline.next_id if before else 0)
    # Churn goes by key, or where hardly any remain, by what the previous model makes of today's rows.
    by_key = moves.filter("by_key")
    remaining = by_key if by_key["rows"].sum() >= _ENOUGH_KEYS * table.n_rows else moves
    old, new, rows = remaining.filter(pl.col("old") != UNLABELLED)["old", "new", "rows"].to_numpy().T
    moved = rows[np.concatenate([ids, [UNLABELLED, NOISE]])[new] != old].sum()
    return ids, Churn(int(rows.sum()), int(moved), describe_changes(overlaps, old_sizes, sizes, ids))


def _count_moves(before: SegmentModel | None, recalled: bool, parts: tuple[Part, Part]) -> pl.DataFrame:
    """Rows by old id and new cluster. A row with no known past gets the id that the previous model gives it."""
    part, drafts = parts
    old = as_polars(part.read([PAST_CLUSTER])).to_series() if recalled else pl.lit(None, pl.Int32)
    moves = as_polars(drafts.read(["cluster"])).select(old=old, new="cluster")
    moves = moves.with_columns(by_key=pl.col("old").is_not_null(), outlier=False)
    unknown = ~moves["by_key"]
    if before and unknown.any():
        guess = before.label(as_polars(part.read(before.transform.columns)).filter(unknown))
        outliers = guess.get_column("outlier", default=guess["cluster"] < 0)
        guessed = moves.filter(unknown).with_columns(
            old=before.published(guess["cluster"].to_numpy()), outlier=outliers
        )
        moves = pl.concat([moves.filter("by_key"), guessed])
    return moves.group_by(moves.columns).agg(rows=pl.len().cast(pl.Int64)).drop_nulls()
