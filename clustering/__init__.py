"""Clustering on arrays, with NumPy and Numba alone. The estimators follow scikit-learn's conventions."""

from ..lazy import lazy_names

_MODULES = {
    "KMeans": ".kmeans.estimator",
    "SoftKMeans": ".soft.estimators",
    "FuzzyCMeans": ".soft.estimators",
    "GaussianMixture": ".mixture.estimator",
    "DBSCAN": ".density.estimators",
    "HDBSCAN": ".density.estimators",
    "GraphClustering": ".graph.estimator",
    "QualityThreshold": ".quality_threshold.estimator",
    "Agglomerative": ".hierarchy.estimators",
    "Divisive": ".hierarchy.estimators",
    "ClusterKFold": ".folds.splitter",
    "k_distances": ".neighbours.search",
    "silhouette_score": ".scores.silhouette",
    "thread_limit": ".jit.threads",
}
__all__ = list(_MODULES)
__getattr__ = lazy_names(__name__, _MODULES)
