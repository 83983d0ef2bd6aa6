"""Defaults that follow the table's shape."""

from math import isqrt

import numpy as np

from ..core.metrics import Metric

TREE_PASSES = 6  # searches from every row that core distances and a spanning tree add up to
_LARGE = 10_000  # rows; up to here the tails of clusters hold few chance clumps
_SMOOTHING = 12  # √rows over this cleared the clumps from benchmarks/shapes.py at 20,000 to a million rows
_MOST_NEIGHBOURS = 200  # past this, the time to find them dominates the run


def default_min_samples(X: np.ndarray, metric: Metric) -> int:
    """Twice the number of features (Sander and others, 1998) and at least 5, but less on a small table.

    A large table gives chance many more tries at a clump of that many rows, so there it grows as √rows.
    """
    n_rows, n_features = len(X), 2 if metric.name == "precomputed" else X.shape[1]
    least = min(isqrt(n_rows) // _SMOOTHING, _MOST_NEIGHBOURS) if n_rows > _LARGE else 5
    return min(max(min(2 * n_features, isqrt(n_rows)), least), max(n_rows // 3, 2), n_rows)


def default_min_size(n_rows: int, min_samples: int) -> int:
    """The clumps that chance makes grow about as the square root of the number of rows."""
    return max(isqrt(n_rows // 2), min_samples, 2)
