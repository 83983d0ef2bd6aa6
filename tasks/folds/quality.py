"""How alike the folds are, beside what random folds would give.

A gap is the root mean square distance of a fold's mean from the overall mean. For K equal random folds of n rows, its
square has the expectation variance · (K − 1) / (n − 1), so the baseline needs no simulation.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from ...clustering.folds.moments import fold_moments
from ...clustering.folds.strata import pooled
from ...clustering.jit.threads import parallel_map
from ...data.table.table import Part, Table, as_polars, polars_type
from ...data.table.workers import Workers

LISTED_CLUSTERS = 100  # keeps run.json readable; the gap covers every cluster


def fold_quality(
    table: Table, fold: str, labels: np.ndarray, counts: np.ndarray, features: Sequence[str], workers: Workers
) -> dict[str, Any]:
    """For the column `fold`, given each stratum's label and its rows in each fold, `counts` (strata, folds)."""
    n_folds = counts.shape[1]
    compared = {}
    kinds = {name: polars_type(table.schema.field(name)) for name in features}
    if features := [name for name, kind in kinds.items() if kind.is_numeric() or kind == pl.Boolean]:
        moments = np.array(workers.map(partial(_moments, fold, n_folds, features), table.parts))
        compared = {name: result for i, name in enumerate(features) if (result := _compare(moments[:, i]))}
    gaps = {side: _rms([result[side] for result in compared.values()]) for side in ("folds", "random") if compared}
    return {**_cluster_quality(labels, counts), "features": compared, "feature_gap": gaps or None}


def _cluster_quality(labels: np.ndarray, counts: np.ndarray) -> dict[str, Any]:
    clusters, cluster_of = np.unique(labels, return_inverse=True)
    counts = pooled(cluster_of, counts)
    shares, overall = counts / counts.sum(axis=0), counts.sum(axis=1) / counts.sum()
    listed = np.sort(np.argsort(-overall, kind="stable")[:LISTED_CLUSTERS])
    return {
        "clusters": clusters[listed].tolist(),
        "cluster_shares": shares[listed].T.round(6).tolist(),
        "cluster_gap": {
            "folds": _rms(shares - overall[:, None]),
            "random": _rms(np.sqrt(overall * (1 - overall)) * _random_gap(counts.sum(), counts.shape[1])),
        },
    }


def _moments(fold: str, n_folds: int, features: Sequence[str], part: Part) -> np.ndarray:
    """(features, 4, folds)."""
    folds = as_polars(part.read([fold])).to_series().to_numpy()

    def of_column(column: pl.Series) -> np.ndarray:
        return fold_moments((chunk.cast(pl.Float64).to_numpy() for chunk in column.get_chunks()), folds, n_folds)

    return np.array(parallel_map(of_column, as_polars(part.read(features)).get_columns()))


def _compare(moments: np.ndarray) -> dict[str, Any] | None:
    """One feature's means and gaps, in standard deviations, from (parts, 4, folds). None if it does not vary."""
    references, counts, sums, squares = moments.transpose(1, 0, 2)
    sizes = counts.sum(axis=0)
    if not sizes.all():
        return None
    with np.errstate(over="ignore", invalid="ignore"):
        origin = references[counts > 0][0]
        shifts = references - origin
        totals = (sums + counts * shifts).sum(axis=0)
        mean = totals.sum() / sizes.sum()
        variance = (squares + shifts * (2 * sums + counts * shifts)).sum() / sizes.sum() - mean**2
    if not 0 < variance < np.inf:
        return None
    return {
        "means": [_rounded(value, 10) for value in origin + totals / sizes],
        "folds": _rms((totals / sizes - mean) / np.sqrt(variance)),
        "random": _rounded(_random_gap(sizes.sum(), len(sizes))),
    }


def _random_gap(n_rows: float, n_folds: int) -> float:
    return np.sqrt((n_folds - 1) / (n_rows - 1))


def _rms(values: Any) -> float:
    return _rounded(np.sqrt(np.mean(np.square(values))))


def _rounded(value: float, digits: int = 4) -> float:
    return float(f"{value:.{digits}g}")
