"""Fuzzy c-means beside scikit-fuzzy."""

from functools import partial
from typing import Any

import numpy as np

from clusterflow.clustering import FuzzyCMeans

from ..contest import Contest, Workload, blobs

_ITERATIONS = 20


def _fuzzy(n_rows: int, n_features: int, k: int, m: float, dtype: np.dtype, seed: int) -> Contest:
    from skfuzzy import cmeans

    X = blobs(n_rows, n_features, k, dtype, seed)
    # The peer starts from memberships. These are hard, so its first step gives the centres that we start from.
    labels = np.square(X[:, None] - X[:k]).sum(axis=2).argmin(axis=1)
    memberships = np.eye(k)[labels].T
    init = np.array([X[labels == cluster].mean(axis=0, dtype=np.float64) for cluster in range(k)])

    def ours() -> tuple[float, np.ndarray]:
        model = FuzzyCMeans(k, m=m, init=init, max_iter=_ITERATIONS, tol=0).fit(X)
        return model.objective_, model.predict_proba(X)

    def peer() -> float:
        _, final, _, distances, *_ = cmeans(X.T, k, m, error=0, maxiter=_ITERATIONS + 1, init=memberships)
        return float((final**m * distances**2).sum())

    def quality(mine: Any, theirs: float) -> tuple[bool, str]:
        excess = mine[0] / theirs - 1
        return excess <= 0.002, f"objective {excess:+.3%}"

    return Contest(ours, {"scikit-fuzzy": peer}, quality)


WORKLOADS = [Workload("Fuzzy c-means, 20 iterations, 200k × 8, K 8", 5, 10, partial(_fuzzy, 200_000, 8, 8, 2.0))]
