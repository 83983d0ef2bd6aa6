"""K-means on TF-IDF, and DBSCAN on sets and categories, beside scikit-learn."""

from functools import partial
from typing import Any

import numpy as np

from clusterflow.clustering import DBSCAN, KMeans

from ..contest import Contest, Workload

_WORDS, _LENGTH, _TOPICAL = 50_000, 80, 0.3  # the vocabulary, the words in a document, and the share from its topic


def _documents(n_rows: int, k: int, dtype: np.dtype, seed: int) -> Contest:
    import scipy.sparse
    from sklearn import cluster
    from sklearn.feature_extraction.text import TfidfTransformer

    rng = np.random.default_rng(seed)
    ranks = (_WORDS ** rng.random((n_rows, _LENGTH))).astype(int)  # Zipf's law
    shifts = rng.integers(_WORDS, size=k)[rng.integers(k, size=(n_rows, 1))]
    words = (ranks + shifts * (rng.random(ranks.shape) < _TOPICAL)) % _WORDS
    counts = scipy.sparse.coo_matrix((np.ones(words.size), (np.arange(n_rows).repeat(_LENGTH), words.ravel())))
    X = TfidfTransformer().fit_transform(counts.tocsr()).astype(dtype)

    def inertia(kind: Any) -> float:
        return kind(k, random_state=seed).fit(X).inertia_

    def quality(ours: float, theirs: float) -> tuple[bool, str]:
        return ours <= 1.001 * theirs, f"objective {ours / theirs - 1:+.3%}"

    return Contest(partial(inertia, KMeans), {"scikit-learn": partial(inertia, cluster.KMeans)}, quality)


def _sets(metric: str, eps: float, dtype: np.dtype, seed: int) -> Contest:
    from sklearn import cluster

    rng = np.random.default_rng(seed)
    X = (rng.random((50, 40)) < 0.4)[rng.integers(50, size=20_000)] ^ (rng.random((20_000, 40)) < 0.08)

    def core_rows(kind: Any) -> np.ndarray:
        return kind(eps, min_samples=10, metric=metric, n_jobs=-1).fit(X).core_sample_indices_

    peers = {"scikit-learn": partial(core_rows, cluster.DBSCAN)}
    return Contest(partial(core_rows, DBSCAN), peers, lambda *both: (np.array_equal(*both), "the same core rows"))


WORKLOADS = [
    Workload("K-means on TF-IDF, 100k × 50k, K 20", 1, 2, partial(_documents, 100_000, 20), ("float64",)),
    Workload("DBSCAN, hamming, 20k × 40", 1, 2, partial(_sets, "hamming", 0.08), ("float64",)),
    Workload("DBSCAN, jaccard, 20k × 40", 1, 2, partial(_sets, "jaccard", 0.2), ("float64",)),
]
