"""Quality Threshold has no fast peer, so it races the nearest relative: DBSCAN at the same radius."""

from functools import partial

import numpy as np

from clusterflow.clustering import QualityThreshold

from ..contest import Contest, Workload, blobs


def _against_dbscan(radius: float, dtype: np.dtype, seed: int) -> Contest:
    from sklearn.cluster import DBSCAN

    X = blobs(200_000, 4, dtype=dtype, seed=seed)

    def within_radius(ours: QualityThreshold, _: object) -> tuple[bool, str]:
        taken = ours.labels_ >= 0
        farthest = np.linalg.norm(X[taken] - ours.cluster_centers_[ours.labels_[taken]], axis=1).max()
        return farthest < radius, f"{ours.n_clusters_:,} clusters, none wider than the radius"

    peers = {"scikit-learn DBSCAN": lambda: DBSCAN(radius, min_samples=5, n_jobs=-1).fit(X)}
    return Contest(lambda: QualityThreshold(radius, min_size=5).fit(X), peers, within_radius)


WORKLOADS = [
    Workload(f"Quality Threshold, 200k × 4, radius {radius}", 1, 2, partial(_against_dbscan, radius), ("float64",))
    for radius in (0.1, 0.4)
]
