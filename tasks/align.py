"""Align: the id under which each cluster is published, and how many rows have changed id."""

from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl

from ..clustering.core.matching import Overlap, describe_changes, ids_by_size, majority_matches, match_ids
from ..clustering.core.method import NOISE, UNLABELLED
from ..clustering.core.succession import UNKNOWN
from ..data.model.model import SegmentModel
from ..data.run.clustering import Churn, Clustering
from ..data.run.precedent import Precedent
from ..data.run.run import Baseline, Run
from ..data.table.frames import value_counts
from ..data.table.parts import Part
from .precedent import past_clusters, past_columns
from .stage import stage

_ENOUGH_KEYS = 0.05  # of the rows; with fewer keys remaining, they are too few to speak for the table
_NOTABLE_SHARE = 0.1  # of an old cluster's rows, for the place where they went to be named
_MOST_MAPPED = 12  # old clusters, in a note


def _found(clustering: Clustering) -> str:
    churn = clustering.churn
    return f"{churn.moved:,} of {churn.compared:,} rows changed cluster." if churn.compared else "Numbered by size."


@stage("align", _found)
def align(run: Run, clustering: Clustering, baseline: Baseline) -> Clustering:
    """Give the clusters the ids of those that they continue, and number the others by falling size."""
    assert clustering.model and clustering.totals and clustering.fitted
    sizes, before = clustering.totals.sizes, baseline.earlier_of(clustering.segment)
    if before is None and baseline.model is None:
        ids, churn = ids_by_size(sizes, baseline.first_id), Churn()
    else:
        ids, churn = _matched(run, clustering, sizes, baseline, clustering.fitted.precedent)
    fitted = replace(clustering.fitted, precedent=None)
    return replace(clustering, model=replace(clustering.model, ids=ids), fitted=fitted, churn=churn)


def _matched(
    run: Run, clustering: Clustering, sizes: np.ndarray, baseline: Baseline, precedent: Precedent | None
) -> tuple[np.ndarray, Churn]:
    table, before = clustering.segment.table, baseline.earlier_of(clustering.segment)
    count = partial(_count_moves, precedent.model if precedent else None, past_columns(table))
    moves = pl.concat(table.map(count, clustering.drafts.parts))
    # Rows go by key or, where hardly any keys remain, by what the previous model makes of them.
    by_key = moves.filter("by_key")
    known = (by_key if by_key["rows"].sum() >= _ENOUGH_KEYS * table.n_rows else moves).filter(
        pl.col("old") != UNLABELLED
    )
    old_sizes = dict(zip(before.ids.tolist(), before.sizes.tolist(), strict=True)) if before else {}
    next_id = baseline.next_id if before else baseline.first_id
    sampled = clustering.drafts.take(precedent.positions, ["cluster"]) if precedent else None
    clusters = np.empty(0, np.int32) if sampled is None else sampled.to_series().to_numpy()
    if baseline.model:
        overlaps = _overlaps(moves.filter(~pl.col("outlier")), old_sizes)
        # An id names a place, so a cluster keeps its own even if all its rows have moved on, as in "bought this week".
        settled = precedent.predecessor.same_regions(clusters, len(sizes)) if precedent else {}
        if before and clustering.model and clustering.model.rule is before.rule:  # the same model, whatever its rows
            settled = dict(enumerate(before.ids.tolist()))
        ids = match_ids(overlaps, old_sizes, sizes, next_id, settled)
    else:  # the job was edited, so only a cluster with much the same rows means the same
        overlaps, (old, new, rows) = _overlaps(known, old_sizes), known["old", "new", "rows"].to_numpy().T
        shared = {each: int(rows[old == each].sum()) for each in old_sizes}
        settled = majority_matches(overlaps, shared, np.bincount(new[new >= 0], rows[new >= 0], len(sizes)))
        ids = match_ids((), old_sizes, sizes, next_id, settled)
    published = np.concatenate([ids, [UNLABELLED, NOISE]])
    old, new, rows = known["old", "new", "rows"].to_numpy().T
    moved = int(rows[published[new] != old].sum())
    changes = describe_changes(overlaps, old_sizes, sizes, ids)
    if overlaps and (baseline.model is None or run.job.refit):
        run.note(_mapping(overlaps, ids))
    by_model = _share_by_model(precedent, published[clusters]) if baseline.model else 1
    return ids, Churn(int(rows.sum()), moved, changes, round(moved * by_model))


def _overlaps(moves: pl.DataFrame, old_sizes: dict[int, int]) -> list[Overlap]:
    clustered = moves.filter(pl.col("old").is_in(list(old_sizes)), pl.col("new") >= 0)
    return [Overlap(*row) for row in clustered.group_by("old", "new").agg(pl.col("rows").sum()).rows()]


def _share_by_model(precedent: Precedent | None, ids: np.ndarray) -> float:
    """Of the sampled rows that changed id, the share that the old model would have left where they were."""
    if precedent is None:
        return 0
    old = precedent.predecessor
    known = old.past != UNKNOWN
    moved = (ids != old.before) & (old.before != UNLABELLED) & (known if known.mean() >= _ENOUGH_KEYS else True)
    return float(old.by_model(ids)[moved].mean()) if moved.any() else 0


def _mapping(overlaps: list[Overlap], ids: np.ndarray) -> str:
    """Such as "0 → 0 (97%); 1 → 1 (61%), 4 (39%)"."""
    places: dict[int, list[tuple[int, int]]] = {}
    for old_id, cluster, rows in sorted(overlaps, key=lambda overlap: (overlap.old_id, -overlap.rows)):
        places.setdefault(old_id, []).append((int(ids[cluster]), rows))
    lines = []
    for old_id, went in list(places.items())[:_MOST_MAPPED]:
        total = sum(rows for _, rows in went)
        notable = [(each, rows) for each, rows in went if rows >= _NOTABLE_SHARE * total] or went[:1]
        lines.append(f"{old_id} → {', '.join(f'{each} ({rows / total:.0%})' for each, rows in notable)}")
    return f"Where the old clusters' rows went: {'; '.join(lines)}{'; …' if len(places) > _MOST_MAPPED else '.'}"


def _count_moves(before: SegmentModel | None, recalled: list[str], part: Part, drafts: Part) -> pl.DataFrame:
    """Rows by old id and new cluster. A row with no known past gets the id that the previous model gives it."""
    old = past_clusters(part.frame(recalled)) if recalled else pl.lit(None, pl.Int32)
    moves = drafts.frame(["cluster"]).select(old=old, new="cluster")
    moves = moves.with_columns(by_key=pl.col("old").is_not_null(), outlier=False)
    unknown = ~moves["by_key"]
    if before and unknown.any():
        guess = before.label(part.frame(before.transform.columns).filter(unknown))
        outliers = guess.get_column("outlier", default=guess["cluster"] < 0)
        guessed = moves.filter(unknown).with_columns(
            old=before.published(guess["cluster"].to_numpy()), outlier=outliers
        )
        moves = pl.concat([moves.filter("by_key"), guessed])
    return value_counts(moves, "rows").drop_nulls()
