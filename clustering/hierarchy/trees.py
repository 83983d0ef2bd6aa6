"""The whole tree over a table's rows, as a SciPy linkage matrix. X is prepared, or a full table of distances.

Weights change the heights and the merges as copies of the rows would, but the matrix's sizes count each row once.
"""

from collections.abc import Callable

import numpy as np

from ...errors import InputError
from ..core.distinct import distinct_rows
from ..core.metrics import Metric
from ..neighbours.limits import check_rows
from ..neighbours.spanning import linkage_matrix, spanning_tree
from . import limits
from .bisecting import Bisector
from .diana import Diana, as_banner
from .linkages import Linkage, Merges, singletons
from .matrix import merge_on_matrix
from .rounds import merge_in_rounds
from .splitting import divide

_PASSES = 5  # about how many searches from every row a whole tree costs


def agglomerative_tree(
    X: np.ndarray, linkage: Linkage, metric: Metric, weights: np.ndarray | None = None
) -> np.ndarray:
    if linkage == Linkage.SINGLE:
        check_rows(X, metric, _PASSES, 1, screened=True)
        return linkage_matrix(*spanning_tree(X, metric)[:3])

    def build(points: np.ndarray, weights: np.ndarray) -> Merges:
        limits.agglomerative_memory(len(points), X.shape[1], linkage, metric)
        if (size := limits.matrix_size(len(points), X.shape[1], linkage, metric)) == len(points):
            merges = merge_on_matrix(points, singletons(weights), linkage, metric)
        else:
            check_rows(points, metric, _PASSES, 1)
            merges, clusters = merge_in_rounds(points, weights, linkage, metric, size)
            if clusters is not None:
                merges = merges.followed_by(merge_on_matrix(points, clusters, linkage, metric))
        merges = merges.by_height() if linkage.reducible else merges
        return merges._replace(heights=linkage.true_heights(merges.heights, metric))

    return _over_distinct_rows(X, metric, weights, build)


def divisive_tree(
    X: np.ndarray, splitter: str, metric: Metric, rng: np.random.Generator, weights: np.ndarray | None = None
) -> np.ndarray:
    def build(points: np.ndarray, weights: np.ndarray) -> Merges:
        limits.divisive_memory(len(points), X.shape[1], splitter, metric)
        if splitter == "diana":
            ends, diameters = divide(Diana(points, weights / min(weights.min(), 1), metric))
            return Merges(ends, Linkage.COMPLETE.true_heights(diameters, metric))
        ends, squares = divide(Bisector(points, weights, rng))
        return Merges(ends, bisecting_heights(squares, metric))

    tree = _over_distinct_rows(X, metric, weights, build)
    return as_banner(tree) if splitter == "diana" else tree


def bisecting_heights(doubled_squares: np.ndarray, metric: Metric) -> np.ndarray:
    """The heights of clusters with twice these sums of squares, which for two rows is their distance or chord."""
    return (Metric() if metric.globe_radius else metric).distance(doubled_squares)


def _over_distinct_rows(
    X: np.ndarray, metric: Metric, weights: np.ndarray | None, build: Callable[[np.ndarray, np.ndarray], Merges]
) -> np.ndarray:
    """Join identical rows at height 0, and let `build(points, weights)` do the rest, with points in sorted order."""
    if metric.name == "precomputed":
        ends, heights = build(X, np.ones(len(X)) if weights is None else weights)
        return linkage_matrix(ends[:, 0], ends[:, 1], heights)
    distinct = distinct_rows(X)
    points = X.take(distinct.rows, axis=0).astype(np.float64, copy=False)
    with np.errstate(over="ignore"):
        if metric.p < np.inf and np.isinf(np.ptp(points) ** metric.p * X.size * len(X)):
            raise InputError(f"Distances overflow when raised to the power {metric.p:g}. Scale the features first.")
    ends, heights = build(points, np.bincount(distinct.inverse, weights).astype(np.float64))
    originals = distinct.rows[distinct.inverse]
    copies = np.flatnonzero(originals != np.arange(len(X)))
    merges = Merges(np.column_stack([originals[copies], copies]), np.zeros(len(copies)))
    ends, heights = merges.followed_by(Merges(distinct.rows[ends], heights))
    return linkage_matrix(ends[:, 0], ends[:, 1], heights)
