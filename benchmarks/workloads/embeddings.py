"""Wide k-means beside SuperKMeans and faiss, and a default run on embeddings beside EVoC.

TEXTS may name a folder of Parquet files with the columns `embedding` and `label`. Each becomes a workload.
"""

import os
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import polars as pl

import clusterflow
from clusterflow.clustering import KMeans

from ..contest import Contest, Workload, embeddings

_ROWS = 100_000
_ITERATIONS = 10
_OTHER_STARTS = 0.01  # of the sum of squares: each library draws its own starting rows
_FLOAT32 = ("float32",)


def _superkmeans(X: np.ndarray, k: int) -> np.ndarray:
    from superkmeans import SuperKMeans

    every_row = {"sampling_fraction": 1.0, "max_points_per_cluster": len(X)}
    model = SuperKMeans(k, X.shape[1], hierarchical=False, iters=_ITERATIONS, early_termination=False, **every_row)
    return model.train(X)


def _faiss(X: np.ndarray, k: int) -> np.ndarray:
    import faiss

    model = faiss.Kmeans(X.shape[1], k, niter=_ITERATIONS, max_points_per_centroid=len(X))
    model.train(X)
    return model.centroids


def _within_ss(X: np.ndarray, centres: np.ndarray) -> float:
    from sklearn.metrics import pairwise_distances_argmin_min

    return float(np.square(pairwise_distances_argmin_min(X, centres.astype(X.dtype))[1], dtype=np.float64).sum())


def _kmeans(n_features: int, k: int, searches: bool, dtype: np.dtype, seed: int) -> Contest:
    X = embeddings(_ROWS, n_features, seed)[0]
    lloyd = {"init": X[np.random.default_rng(seed).choice(len(X), k, replace=False)], "max_iter": _ITERATIONS, "tol": 0}

    def quality(ours: np.ndarray, theirs: np.ndarray) -> tuple[bool, str]:
        excess = _within_ss(X, ours) / _within_ss(X, theirs) - 1
        return excess < (0 if searches else _OTHER_STARTS), f"sum of squares {excess:+.2%}"

    peers = {"faiss": partial(_faiss, X, k)}
    if find_spec("superkmeans"):
        peers["SuperKMeans"] = partial(_superkmeans, X, k)
    return Contest(lambda: KMeans(k, **({} if searches else lloyd)).fit(X).cluster_centers_, dict(peers), quality)


def _default_run(X: np.ndarray, truth: np.ndarray) -> Contest:
    from evoc import EVoC
    from sklearn.metrics import adjusted_rand_score

    table = pl.DataFrame({"embedding": X}).with_row_index("id")

    def quality(ours: clusterflow.Result, theirs: np.ndarray) -> tuple[bool, str]:
        a, b = (adjusted_rand_score(truth, labels) for labels in (ours.labels.sort("id")["cluster"], theirs))
        return a >= b, f"adjusted Rand index {a:.2f} against {b:.2f}"

    return Contest(lambda: clusterflow.run(table, key="id"), {"EVoC": lambda: EVoC().fit_predict(X)}, quality)


def _generated(n_rows: int, dtype: np.dtype, seed: int) -> Contest:
    return _default_run(*embeddings(n_rows, 384, seed))


def _texts(path: Path, dtype: np.dtype, seed: int) -> Contest:
    table = pl.read_parquet(path)
    return _default_run(table["embedding"].to_numpy().astype(dtype), table["label"].to_numpy())


WORKLOADS = [
    Workload(
        "Lloyd, 10 iterations, embeddings 100k × 384, K 1,000", 1.3, 2, partial(_kmeans, 384, 1000, False), _FLOAT32
    ),
    Workload(
        "Lloyd, 10 iterations, embeddings 100k × 768, K 1,000", 1.3, 2, partial(_kmeans, 768, 1000, False), _FLOAT32
    ),
    Workload("Lloyd, 10 iterations, embeddings 100k × 384, K 64", 2, 3, partial(_kmeans, 384, 64, False), _FLOAT32),
    Workload("Default fit, embeddings 100k × 384, K 1,000", 0.5, 1, partial(_kmeans, 384, 1000, True), _FLOAT32),
    Workload("Default fit, embeddings 100k × 768, K 1,000", 0.5, 1, partial(_kmeans, 768, 1000, True), _FLOAT32),
    Workload("Default run, embeddings 100k × 384", 2, 4, partial(_generated, _ROWS), _FLOAT32),
    Workload("Default run, embeddings 4k × 384", 0.4, 1, partial(_generated, 4000), _FLOAT32),
    *(
        Workload(f"Default run, texts: {path.stem}", 0.4, 1, partial(_texts, path), _FLOAT32)
        for path in (sorted(Path(os.environ["TEXTS"]).glob("*.parquet")) if "TEXTS" in os.environ else ())
    ),
]
