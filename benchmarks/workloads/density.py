"""k-distances, DBSCAN and HDBSCAN."""

from functools import partial
from importlib.util import find_spec
from typing import Any

import numpy as np

from clusterflow import clustering

from ..contest import Contest, Workload, blobs


def _k_distances(n_rows: int, n_features: int, k: int, dtype: np.dtype, seed: int) -> Contest:
    import quitefastmst
    from scipy.spatial import KDTree

    X = blobs(n_rows, n_features, dtype=dtype, seed=seed)
    peers = {
        "quitefastmst": lambda: quitefastmst.knn_euclid(X, k)[0][:, -1],
        "SciPy": lambda: KDTree(X).query(X, [k + 1], workers=-1)[0][:, 0],
    }
    if n_features > 4 and find_spec("sklearnex"):
        from sklearnex.neighbors import NearestNeighbors

        del peers["SciPy"]
        peers["scikit-learn-intelex"] = lambda: NearestNeighbors(n_neighbors=k + 1).fit(X).kneighbors(X)[0][:, -1]

    def quality(ours: np.ndarray, theirs: np.ndarray) -> tuple[bool, str]:
        """SciPy settles the rows on which the two differ most, as some peers round."""
        rows = np.argsort(abs(ours - theirs))[-100:]
        exact = KDTree(X).query(X[rows], [k + 1])[0][:, 0]
        errors = [abs(found[rows] - exact).max() for found in (ours, theirs)]
        return _same_distances(ours[rows], exact)[0], "error against SciPy {:.1g}, the peer's {:.1g}".format(*errors)

    return Contest(lambda: clustering.k_distances(X, k), peers, quality)


def _same_distances(ours: np.ndarray, theirs: np.ndarray) -> tuple[bool, str]:
    return np.allclose(ours, theirs, rtol=1e-3, atol=1e-6), f"largest difference {np.abs(ours - theirs).max():.1g}"


def _dbscan(n_features: int, eps: float, min_samples: int, dtype: np.dtype, seed: int) -> Contest:
    import dbscan

    X = blobs(1_000_000, n_features, dtype=dtype, seed=seed)

    def quality(ours: np.ndarray, theirs: np.ndarray) -> tuple[bool, str]:
        # The peer misses a few core rows in three dimensions; the tests hold ours to scikit-learn's.
        extra = len(ours) - int(theirs.sum())
        return int(theirs[ours].sum()) == int(
            theirs.sum()
        ) and extra < 100, f"all the peer's core rows, and {extra} more"

    return Contest(
        lambda: clustering.DBSCAN(eps, min_samples=min_samples).fit(X).core_sample_indices_,
        {"dbscan": lambda: dbscan.DBSCAN(X, eps, min_samples)[1]},
        quality,
    )


def _wide_k_distances(dtype: np.dtype, seed: int) -> Contest:
    from sklearn.neighbors import NearestNeighbors

    X = blobs(20_000, 128, dtype=dtype, seed=seed)
    peers = {"scikit-learn": lambda: NearestNeighbors(n_neighbors=10).fit(X).kneighbors(X)[0][:, -1]}
    return Contest(lambda: clustering.k_distances(X, 9), peers, _same_distances)


def _wide_dbscan(n_features: int, metric: str, dtype: np.dtype, seed: int) -> Contest:
    from sklearn import cluster

    X = blobs(20_000, n_features, dtype=dtype, seed=seed)
    settings = {
        "eps": float(np.quantile(clustering.k_distances(X, 9, metric), 0.7)),
        "min_samples": 10,
        "metric": metric,
    }
    return Contest(
        lambda: clustering.DBSCAN(**settings).fit(X).core_sample_indices_,
        {"scikit-learn": lambda: cluster.DBSCAN(**settings).fit(X).core_sample_indices_},
        lambda ours, theirs: (np.array_equal(ours, theirs), f"{len(np.setxor1d(ours, theirs))} core rows differ"),
    )


def _hdbscan(n_rows: int, n_features: int, dtype: np.dtype, seed: int) -> Contest:
    import fast_hdbscan
    from sklearn.metrics import adjusted_rand_score

    X = blobs(n_rows, n_features, dtype=dtype, seed=seed)

    def quality(ours: Any, theirs: Any) -> tuple[bool, str]:
        agreement = adjusted_rand_score(ours, theirs)
        return agreement > 0.99, f"adjusted Rand index {agreement:.4f}"

    # fast_hdbscan does not count a row among its own neighbours.
    return Contest(
        lambda: clustering.HDBSCAN(200, 10).fit_predict(X),
        {"fast_hdbscan": lambda: fast_hdbscan.HDBSCAN(min_cluster_size=200, min_samples=9).fit_predict(X)},
        quality,
    )


WORKLOADS = [
    Workload("k-distance, 1M × 2, k 3", 1.5, 2.5, partial(_k_distances, 1_000_000, 2, 3)),
    Workload("k-distance, 200k × 8, k 15", 2, 3, partial(_k_distances, 200_000, 8, 15)),
    Workload("DBSCAN, 1M × 2, eps .0103, 4", 4, 8, partial(_dbscan, 2, 0.0103, 4), ("float64",)),
    Workload("DBSCAN, 1M × 3, eps .0513, 6", 4, 10, partial(_dbscan, 3, 0.0513, 6), ("float64",)),
    Workload("Wide k-distance, 20k × 128, k 9", 1, 2, _wide_k_distances),
    Workload("Wide DBSCAN, 20k × 128", 1, 2, partial(_wide_dbscan, 128, "euclidean"), ("float64",)),
    Workload("Wide DBSCAN, cosine, 20k × 384", 1, 2, partial(_wide_dbscan, 384, "cosine"), ("float64",)),
    Workload("HDBSCAN, 200k × 4", 1, 2, partial(_hdbscan, 200_000, 4), ("float64",)),
]
