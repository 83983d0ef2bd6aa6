"""How alike the folds are, beside what random folds would give.

A gap is the root mean square distance of a fold's mean from the overall mean. For K equal random folds of n rows, its
square has the expectation variance · (K − 1) / (n − 1). Where groups must stay whole, random deals of them are tried.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial, reduce
from operator import add
from typing import Any

import numpy as np
import polars as pl

from ...clustering.core.moments import Moments
from ...clustering.folds.strata import pooled
from ...clustering.jit.threads import parallel_map
from ...data.table.table import Table
from .coding import Codebook, CodedPart, read_array
from .targets import Classes

LISTED = 100  # clusters, or classes of a target: it keeps run.json readable. The gap covers every cluster
_BUNDLES = 1021  # groups are dealt in this many bundles at most, whose sums vary as those of the groups do
_DEALS = 200
_MOST_CHUNKS = 64  # a column in more is copied into one


@dataclass(frozen=True)
class _Sums:
    """Each feature's moments by fold, with the holdout last. With groups, also by bundle, and the clusters' rows."""

    by_fold: list[Moments]
    by_bundle: list[Moments]
    bundle_rows: np.ndarray  # (bundles, listed clusters + 1)

    def __add__(self, other: "_Sums") -> "_Sums":
        moments = (list(map(add, *pair)) for pair in ((self.by_fold, other.by_fold), (self.by_bundle, other.by_bundle)))
        return _Sums(next(moments), next(moments), self.bundle_rows + other.bundle_rows)


def fold_quality(
    table: Table, parts: Sequence[CodedPart], fold: str, codebook: Codebook, counts: np.ndarray, features: Sequence[str]
) -> dict[str, Any]:
    """For the column `fold`. `counts` (strata, folds + 1) has each stratum's rows in each fold, and then held out."""
    n_folds, grouped = counts.shape[1] - 1, "group" in parts[0].coded
    clusters, cluster_of = np.unique(codebook.cells["label"].to_numpy(), return_inverse=True)
    by_cluster = pooled(cluster_of, counts)
    listed = _largest(by_cluster[:, :-1].sum(axis=1))
    places = np.full(len(clusters), len(listed))
    places[listed] = np.arange(len(listed))
    continuous = [target.name for target in codebook.columns.targets if target.edges is not None]
    kinds = {name: table.type_of(name) for name in (*features, *continuous)}
    names = [name for name, kind in kinds.items() if kind.is_numeric() or kind == pl.Boolean]
    measure = partial(_sums, fold, n_folds, names, places[cluster_of] if grouped else None, len(listed))
    sums = reduce(add, table.workers.in_batches(measure, parts, table.starts))
    deals = _random_deals(sums.bundle_rows.sum(axis=1), n_folds) if grouped else None
    compared = {
        name: _compare(sums.by_fold[index], sums.by_bundle[index] if grouped else None, deals)
        for index, name in enumerate(names)
    }
    varying = {name: result for name, result in compared.items() if result}
    gaps = {side: _rms([result[side] for result in varying.values()]) for side in ("folds", "random") if varying}
    return {
        "baseline": "groups" if grouped else "rows",
        "clusters": clusters[listed].tolist(),
        **_cluster_quality(by_cluster, listed, sums.bundle_rows, deals),
        "features": varying,
        "feature_gap": gaps or None,
        "classes": {each.target.name: _class_counts(each, counts) for each in codebook.classes if _has_classes(each)},
    }


def missing_classes(codebook: Codebook, counts: np.ndarray) -> list[str]:
    """A warning for each target with classes that some fold, or the holdout, lacks. `counts` as for `fold_quality`."""
    notes, has_holdout = [], counts[:, -1].any()
    for each in filter(_has_classes, codebook.classes):
        rows = each.labels.pooled(counts)[: len(each.names)].astype(np.int64)
        lacking = [
            i for i in np.flatnonzero(~rows[:, : None if has_holdout else -1].all(axis=1)) if each.names[i] != "null"
        ]
        if lacking:
            worst = max(lacking, key=lambda index: rows[index].sum())
            held = f", and {rows[worst, -1]:,} held out" if has_holdout else ""
            others = f" {len(lacking) - 1:,} other class(es) are missing somewhere too." if len(lacking) > 1 else ""
            notes.append(
                f'"{each.target.name}" = {each.names[worst]} cannot be scored everywhere: the folds have '
                f"{', '.join(map(str, rows[worst, :-1][:20]))} of its rows{held}. It is too rare, or its rows must "
                f"stay together.{others}"
            )
    return notes


def _has_classes(classes: Classes) -> bool:
    return classes.target.edges is None


def _class_counts(classes: Classes, counts: np.ndarray) -> dict[str, Any]:
    rows = classes.labels.pooled(counts)[: len(classes.names)].astype(np.int64)
    return {
        classes.names[index]: {"folds": rows[index, :-1].tolist(), "holdout": int(rows[index, -1])}
        for index in _largest(rows.sum(axis=1))
    }


def _largest(sizes: np.ndarray) -> np.ndarray:
    return np.sort(np.argsort(-sizes, kind="stable")[:LISTED])


def _cluster_quality(
    counts: np.ndarray, listed: np.ndarray, bundle_rows: np.ndarray, deals: np.ndarray | None
) -> dict[str, Any]:
    held, counts = counts[:, -1], counts[:, :-1]
    shares, overall = counts / np.maximum(counts.sum(axis=0), 1), counts.sum(axis=1) / counts.sum()
    by_rows = np.sqrt(overall * (1 - overall)) * _random_gap(counts.sum(), counts.shape[1])
    widening = 1.0
    if deals is not None and by_rows[listed].any():
        dealt = (deals @ bundle_rows[:, :-1]) / (deals @ bundle_rows.sum(axis=1))[:, None]
        widening = _rms(dealt - overall[listed]) / _rms(by_rows[listed])
    return {
        "cluster_shares": shares[listed].T.round(6).tolist(),
        "holdout_shares": (held[listed] / held.sum()).round(6).tolist() if held.any() else None,
        "cluster_gap": {"folds": _rms(shares - overall[:, None]), "random": _rms(by_rows * widening)},
    }


def _sums(
    fold: str,
    n_folds: int,
    features: Sequence[str],
    places: np.ndarray | None,
    n_listed: int,
    coded: CodedPart,
    start: int,
) -> _Sums:
    """`places` (strata,) is where each one's cluster is among those listed, if there are groups."""
    folds = read_array(coded.part, fold)
    columns = coded.part.frame(features).get_columns() if features else []
    sides = np.where(folds < 0, np.int32(n_folds), folds)
    by_fold = parallel_map(partial(_moments, sides, n_folds + 1), columns)
    if places is None or (group := coded.code("group")) is None:
        return _Sums(by_fold, [], np.zeros(0))
    bundles = np.where(group < 0, np.arange(start, start + len(group)), group) % _BUNDLES
    cells = (bundles * (n_listed + 1) + places[coded.stratum])[folds >= 0]
    rows = np.bincount(cells, minlength=_BUNDLES * (n_listed + 1)).reshape(_BUNDLES, -1)
    bundles = np.where(folds < 0, -1, bundles).astype(np.int32)
    return _Sums(by_fold, parallel_map(partial(_moments, bundles, _BUNDLES), columns), rows)


def _moments(labels: np.ndarray, n_labels: int, column: pl.Series) -> Moments:
    chunks = column.get_chunks() if column.n_chunks() <= _MOST_CHUNKS else [column.rechunk()]
    pieces = np.split(labels, np.cumsum([len(chunk) for chunk in chunks[:-1]], dtype=np.int64))
    values = (chunk.cast(pl.Float64).to_numpy()[:, None] for chunk in chunks)
    with np.errstate(over="ignore", invalid="ignore"):
        return reduce(add, map(partial(Moments.of, n_clusters=n_labels), values, pieces))


def _random_deals(sizes: np.ndarray, n_folds: int) -> np.ndarray:
    """(deals × folds, bundles): 1 for the bundles in each fold of some random deals, in which none is empty."""
    present = np.flatnonzero(sizes)
    n_folds = min(n_folds, len(present))
    folds = np.random.default_rng(0).permuted(np.tile(np.arange(len(present)) % n_folds, (_DEALS, 1)), axis=1)
    n_deals = max(1, min(_DEALS, _BUNDLES // n_folds))
    deals = np.zeros((n_deals, n_folds, len(sizes)))
    deals[np.arange(n_deals)[:, None], folds[:n_deals], present] = 1
    return deals.reshape(-1, len(sizes))


def _compare(by_fold: Moments, by_bundle: Moments | None, deals: np.ndarray | None) -> dict[str, Any] | None:
    """One feature's means and gaps, in standard deviations. None if it does not vary, or a fold lacks it."""
    folds = Moments(by_fold.count[:-1], by_fold.mean[:-1], by_fold.squares[:-1])
    with np.errstate(over="ignore", invalid="ignore"):
        whole = folds.pooled()
    n_rows, mean = whole.count.item(), whole.mean.item()
    if not folds.count.all() or not 0 < (deviation := np.sqrt(whole.squares.item() / n_rows)) < np.inf:
        return None
    random = _random_gap(n_rows, len(folds.count))
    if by_bundle and deals is not None:
        dealt = (deals @ (by_bundle.count * (by_bundle.mean - mean))) / np.maximum(deals @ by_bundle.count, 1)
        random = _rms(dealt / deviation)
    return {
        "means": [_rounded(value, 10) for value in folds.mean[:, 0]],
        "holdout": _rounded(held, 10) if by_fold.count[-1, 0] and np.isfinite(held := by_fold.mean[-1, 0]) else None,
        "folds": _rms((folds.mean - mean) / deviation),
        "random": _rounded(random),
    }


def _random_gap(n_rows: float, n_folds: int) -> float:
    return np.sqrt((n_folds - 1) / (n_rows - 1))


def _rms(values: Any) -> float:
    return _rounded(np.sqrt(np.mean(np.square(values))))


def _rounded(value: float, digits: int = 4) -> float:
    return float(f"{value:.{digits}g}")
