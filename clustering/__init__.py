"""Clustering on arrays, with NumPy and Numba alone. The estimators follow scikit-learn's conventions."""

from typing import TYPE_CHECKING

from ..lazy import lazy_names

if TYPE_CHECKING:
    from .density.estimators import DBSCAN as DBSCAN
    from .density.estimators import HDBSCAN as HDBSCAN
    from .folds.splitter import ClusterKFold as ClusterKFold
    from .graph.estimator import GraphClustering as GraphClustering
    from .hierarchy.estimators import Agglomerative as Agglomerative
    from .hierarchy.estimators import Divisive as Divisive
    from .jit.threads import thread_limit as thread_limit
    from .kmeans.estimator import KMeans as KMeans
    from .mixture.estimator import GaussianMixture as GaussianMixture
    from .neighbours.search import k_distances as k_distances
    from .quality_threshold.estimator import QualityThreshold as QualityThreshold
    from .scores.silhouette import silhouette_score as silhouette_score
    from .soft.estimators import FuzzyCMeans as FuzzyCMeans
    from .soft.estimators import SoftKMeans as SoftKMeans
else:
    __all__, __getattr__, __dir__ = lazy_names(__name__, __file__)
