"""Defaults that follow the table's shape."""

from math import isqrt

import numpy as np

from ..metrics import Metric

TREE_PASSES = 6  # searches from every row that core distances and a spanning tree add up to


def default_min_samples(X: np.ndarray, metric: Metric) -> int:
    """Twice the number of features (Sander and others, 1998) and at least 5, but less on a small table."""
    n_rows, n_features = len(X), 2 if metric.name == "precomputed" else X.shape[1]
    return min(max(min(2 * n_features, isqrt(n_rows)), 5), max(n_rows // 3, 2), n_rows)


def default_min_size(n_rows: int, min_samples: int) -> int:
    """The clumps that chance makes grow about as the square root of the number of rows."""
    return max(isqrt(n_rows // 2), min_samples, 2)
