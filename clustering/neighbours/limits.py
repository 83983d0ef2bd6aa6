"""Refusing searches that would take hours. With many features no tree prunes, and the work is quadratic."""

import numpy as np

from ...errors import InputError
from ..core.metrics import Metric
from .screen import is_wide
from .search import kth_distances
from .tree import LEAF, build_tree

MAX_TERMS = 1e13  # differences of one feature between two rows
_TERMS_PER_CORE_HOUR = 3.6e13
_SLOW_POWER = 100  # how many Euclidean terms take as long as one call of pow
_SCREEN_GAIN = 8  # how many screened terms take as long as one exact term
_PROBES, _PROBED_LEAVES = 32, 2048
_SHARED_WALK = 3  # a vector of queries opens about this many times the leaves that one of them needs


def check_rows(
    X: np.ndarray, metric: Metric, passes: float, k: int, radius: float = np.inf, screened: bool = False
) -> None:
    """Refuse `passes` searches from every row if they are past the limit, given how well these rows prune.

    Each search reaches a row's k-th neighbour or `radius`, whichever is nearer. `screened` says that the searches are
    this package's own, which screen wide rows.
    """
    passes *= _SLOW_POWER if metric.name == "minkowski" else 1
    passes /= _SCREEN_GAIN if screened and is_wide(X.shape[1], metric.p) else 1
    if metric.name == "precomputed" or passes * _typical_terms(*X.shape) <= MAX_TERMS:
        return
    X = X.astype(np.float64, copy=False)
    tree, probes = build_tree(X, metric), build_tree(X[:: max(len(X) // _PROBES, 1)], metric)
    reach = np.minimum(metric.distance(kth_distances(tree, min(k, len(X) - 1), probes)), radius)
    leaves = slice(tree.first_leaf, tree.first_leaf + len(tree.tiles), max(len(tree.tiles) // _PROBED_LEAVES, 1))
    shares = []
    for row, distance in zip(probes.rows_at(np.arange(len(probes.order))), reach, strict=False):
        gaps = np.linalg.norm(row - np.clip(row, tree.low[leaves], tree.high[leaves]), metric.p, axis=1)
        shares.append(np.mean(metric.distance_at(gaps) < distance))
    _check(len(X), X.shape[1], passes * X.size * min(LEAF + _SHARED_WALK * float(np.mean(shares)) * len(X), len(X)))


def _typical_terms(n_rows: int, n_features: int) -> float:
    # On Gaussian blobs, each feature makes a search open about 1.8 times as many rows.
    return n_rows * n_features * min(120 * 1.8 ** min(n_features, 64), n_rows)


def _check(n_rows: int, n_features: int, terms: float) -> None:
    if terms > MAX_TERMS:
        sample = int(float(f"{0.9 * n_rows * (MAX_TERMS / terms) ** 0.5:.2g}"))
        raise InputError(
            f"Finding neighbours among {n_rows:,} rows of {n_features} features would take about "
            f"{terms / _TERMS_PER_CORE_HOUR:.1f} core-hours, past the limit of {MAX_TERMS / _TERMS_PER_CORE_HOUR:.1f}. "
            f"Pass --sample {sample} to fit on a sample and label every row, or --pca to use fewer features."
        )
