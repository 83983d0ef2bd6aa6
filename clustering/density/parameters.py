"""Defaults that follow the table's shape."""

from math import isqrt

import numpy as np

from ..core.distinct import distinct_rows
from ..core.metrics import Metric
from ..neighbours.graph import intrinsic_dimension, nearest_neighbours
from ..neighbours.screen import is_wide

TREE_PASSES = 6  # searches from every row that core distances and a spanning tree add up to
_LARGE = 10_000  # rows; up to here the tails of clusters hold few chance clumps
_SMOOTHING = 12  # √rows over this cleared the clumps from benchmarks/shapes.py at 20,000 to a million rows
_MOST_NEIGHBOURS = 200  # past this, the time to find them dominates the run
_MANY_DIRECTIONS = 12  # of intrinsic dimension: twice the rows then lie within only 6 % more distance
_FEW = 10
_PROBED_ROWS = 2000


def default_min_samples(X: np.ndarray, metric: Metric) -> int:
    """Twice the number of features (Sander and others, 1998) and at least 5, but less on a small table.

    A large table gives chance many more tries at a clump of that many rows, so there it grows as √rows.
    """
    n_rows, n_features = len(X), 2 if metric.name == "precomputed" else X.shape[1]
    least = min(isqrt(n_rows) // _SMOOTHING, _MOST_NEIGHBOURS) if n_rows > _LARGE else 5
    return min(max(min(2 * n_features, isqrt(n_rows)), least), max(n_rows // 3, 2), n_rows)


def concentrated_size(X: np.ndarray, metric: Metric) -> int | None:
    """HDBSCAN's default for both `min_samples` and `min_size`, if the rows vary in very many directions.

    Distances between such rows are so alike that chance makes no clumps, while the usual defaults hide small groups.
    """
    if metric.name == "precomputed" or not is_wide(X.shape[1], metric.p) or len(X) <= _FEW**2:
        return None
    sample = X[:: len(X) // _PROBED_ROWS + 1]
    sample = sample[distinct_rows(sample).rows]
    if len(sample) <= _FEW or intrinsic_dimension(nearest_neighbours(sample, _FEW)) < _MANY_DIRECTIONS:
        return None
    return max(_FEW, min(isqrt(len(X)) // _SMOOTHING, _MOST_NEIGHBOURS))


def default_min_size(n_rows: int, min_samples: int) -> int:
    """The clumps that chance makes grow about as the square root of the number of rows."""
    return max(isqrt(n_rows // 2), min_samples, 2)
