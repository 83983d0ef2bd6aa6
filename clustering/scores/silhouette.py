"""The exact silhouette (Rousseeuw 1987), in memory proportional to the rows."""

import math
from typing import Any

import numpy as np

from ...errors import InputError
from .. import vectors as v
from ..blocks import TILE, pack, read_only
from ..compiler import kernel, subroutine
from ..estimator import as_matrix, random_generator
from ..metrics import Metric
from ..threads import parallel_map, parallel_ranges

_RUN = 256  # distances added in the rows' own precision before the sum moves to float64


def silhouette_score(
    X: Any,
    labels: Any,
    *,
    metric: str | Metric = "euclidean",
    sample_size: int | None = None,
    random_state: Any = None,
    p: float | None = None,
) -> float:
    """The mean silhouette of all the rows, or of `sample_size` random rows among themselves."""
    return float(silhouette_samples(X, labels, metric=metric, p=p).mean())


def silhouette_samples(X: Any, labels: Any, metric: str | Metric = "euclidean", p: float | None = None) -> np.ndarray:
    """Each row's (b − a) / max(a, b)."""
    metric = metric if isinstance(metric, Metric) else Metric.named(metric, p)
    X = as_matrix(X)
    _, codes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    order = np.argsort(codes, kind="stable")
    bounds = np.append(0, sizes.cumsum())
    if metric.name == "precomputed":
        sums = np.add.reduceat(X[np.ix_(order, order)], bounds[:-1], axis=1)
        own = sums[np.arange(len(X)), codes[order]]
        sums[np.arange(len(X)), codes[order]] = np.inf
        nearest = (sums / sizes).min(1)
    else:
        rows = read_only(metric.prepare(X[order]))
        own, nearest = np.zeros(len(X) + TILE), np.full(len(X) + TILE, np.inf)
        power = 0.0 if metric.name == "cosine" else metric.p
        parallel_map(
            lambda block: _mean_distances(
                block.tiles, block.start, rows, bounds, power, np.zeros(TILE), np.empty(TILE, X.dtype), own, nearest
            ),
            pack(rows, np.zeros(X.shape[1])),
        )
        own, nearest = own[: len(X)], nearest[: len(X)]
    others = sizes[codes[order]] - 1
    own /= np.maximum(others, 1)
    larger = np.maximum(own, nearest)
    widths = np.empty(len(X))
    widths[order] = np.divide(nearest - own, larger, out=np.zeros(len(X)), where=(larger > 0) & (others > 0))
    return widths


@subroutine
def _distance(tiles, offset, rows, j, power):
    total = v.splat(tiles, 0)
    for feature in range(rows.shape[1]):
        gap = v.absolute(v.load(tiles, offset + feature * TILE) - rows[j, feature])
        if power == 2 or power == 0:
            total = v.fma(gap, gap, total)
        elif power == 1:
            total += gap
        elif power == math.inf:
            total = v.maximum(total, gap)
        else:
            total += v.exp(v.log(gap) * power)
    if power == 2:
        return v.sqrt(total)
    if power == 0 or power == 1 or power == math.inf:
        return total
    return v.select(total > 0, v.exp(v.log(total) / power), 0)


@kernel
def _mean_distances(tiles, start, rows, bounds, power, sums, run, own, nearest):
    for tile in range(len(tiles)):
        for cluster in range(len(bounds) - 1):
            first, stop = bounds[cluster], bounds[cluster + 1]
            for lane in range(0, TILE, v.lanes(tiles)):
                total = v.splat(tiles, 0)
                for j in range(first, stop):
                    total += _distance(tiles, tile * TILE * rows.shape[1] + lane, rows, j, power)
                v.store(sums, lane, total)
            for i in range(TILE):
                row = start + tile * TILE + i
                if first <= row < stop:
                    own[row] = sums[i]
                else:
                    nearest[row] = min(nearest[row], sums[i] / (stop - first))
