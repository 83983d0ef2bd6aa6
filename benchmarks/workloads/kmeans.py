"""K-means beside scikit-learn and its Intel extension."""

from collections.abc import Callable
from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np

from clusterflow.clustering import KMeans
from clusterflow.clustering.kmeans.path import KMeansPath

from ..contest import Contest, Workload, blobs

_SWEPT = range(2, 21)
_EQUAL_QUALITY = 0.002


def _peer_classes() -> dict[str, Any]:
    from sklearn import cluster

    classes = {"scikit-learn": cluster.KMeans}
    if find_spec("sklearnex"):
        from sklearnex import cluster as intelex

        classes["scikit-learn-intelex"] = intelex.KMeans
    return classes


def _within_ss(X: np.ndarray, centres: np.ndarray, labels: np.ndarray) -> float:
    return float(np.square(X - centres[labels], dtype=np.float64).sum())


def _quality(X: np.ndarray) -> Callable[[Any, Any], tuple[bool, str]]:
    """Compares two lists of (centres, labels) by their worst ratio of sums of squares on all the rows."""

    def compare(ours: Any, theirs: Any) -> tuple[bool, str]:
        excess = max(_within_ss(X, *a) / _within_ss(X, *b) for a, b in zip(ours, theirs, strict=True)) - 1
        return excess <= _EQUAL_QUALITY, f"sum of squares {excess:+.3%} at worst"

    return compare


def _fits(estimator: Any, X: np.ndarray, ks: Any, **params: Any) -> list[tuple[np.ndarray, np.ndarray]]:
    models = (estimator(n_clusters=k, **params).fit(X) for k in ks)
    return [(model.cluster_centers_, model.labels_) for model in models]


def _contest(X: np.ndarray, ks: Any, **params: Any) -> Contest:
    peers = {name: partial(_fits, peer, X, ks, **params) for name, peer in _peer_classes().items()}
    return Contest(partial(_fits, KMeans, X, ks, **params), dict(peers), _quality(X))


def _lloyd(n_rows: int, n_features: int, k: int, dtype: np.dtype, seed: int) -> Contest:
    X = blobs(n_rows, n_features, k, dtype, seed)
    init = X[np.random.default_rng(seed).choice(len(X), k, replace=False)]
    return _contest(X, [k], init=init, n_init=1, max_iter=20, tol=0)


def _separate_fits(dtype: np.dtype, seed: int) -> Contest:
    return _contest(blobs(500_000, 16, dtype=dtype, seed=seed), _SWEPT, random_state=seed)


def _sweep(dtype: np.dtype, seed: int) -> Contest:
    X = blobs(500_000, 16, dtype=dtype, seed=seed)

    def along_path() -> list[tuple[np.ndarray, np.ndarray]]:
        path = KMeansPath(X, seed=seed)
        return [path[k][:2] for k in _SWEPT]

    return _contest(X, _SWEPT, random_state=seed)._replace(ours=along_path)


WORKLOADS = [
    Workload("Lloyd, 20 iterations, 1M × 16, K 16", 3, 5, partial(_lloyd, 1_000_000, 16, 16)),
    Workload("Lloyd, 20 iterations, 1M × 4, K 8", 4, 7, partial(_lloyd, 1_000_000, 4, 8)),
    Workload("Lloyd, 20 iterations, 200k × 128, K 256", 1.5, 2.5, partial(_lloyd, 200_000, 128, 256)),
    Workload("Sweep K 2..20, 500k × 16", 6, 12, _sweep),
    Workload("A default fit for each K in 2..20, 500k × 16", 6, 12, _separate_fits),
]
