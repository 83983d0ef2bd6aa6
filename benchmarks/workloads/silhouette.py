"""The exact silhouette."""

import numpy as np

from ..contest import Contest, Workload, blobs


def _exact(dtype: np.dtype, seed: int) -> Contest:
    from sklearn import metrics

    from clusterflow.clustering import silhouette_score

    X = blobs(30_000, 16, dtype=dtype, seed=seed)
    labels = metrics.pairwise_distances_argmin(X, X[:10])
    return Contest(
        lambda: silhouette_score(X, labels),
        {"scikit-learn": lambda: metrics.silhouette_score(X, labels)},
        lambda ours, theirs: (abs(ours - theirs) < 1e-6, f"differs by {abs(ours - theirs):.0e}"),
    )


WORKLOADS = [Workload("Exact silhouette, 30k × 16", 15, 40, _exact)]
