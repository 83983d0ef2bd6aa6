"""DBSCAN and HDBSCAN with scikit-learn's names, and prediction."""

from typing import Any, Self

import numpy as np

from ..core.checks import check_count, check_option
from ..core.estimator import Estimator
from ..core.metrics import Metric
from ..neighbours.spanning import linkage_matrix
from ..neighbours.table import symmetric_distances
from ..rules.exemplar import NearestExemplar
from .dbscan import dbscan
from .hdbscan import select_clusters
from .method import DBSCANMethod, HDBSCANMethod
from .parameters import default_min_samples


class _DensityEstimator(Estimator):
    metric: str
    p: float | None
    rule_: NearestExemplar

    def predict(self, X: Any) -> np.ndarray:
        """Label rows by their nearest exemplars. For precomputed input, X holds distances to the fitted rows."""
        X = self._rows_to_predict(X)
        return self.rule_.assign(X).labels

    def _prepared(self, X: Any) -> tuple[np.ndarray, Metric]:
        metric = Metric.named(self.metric, self.p)
        X = self._rows_to_fit(symmetric_distances(X) if metric.name == "precomputed" else X)
        return metric.prepare(X.astype(np.float64, copy=False)), metric


class DBSCAN(_DensityEstimator):
    """Clusters of core rows, which have `min_samples` rows within `eps` (≤), themselves included.

    `eps="auto"` takes the most stable clustering, and `min_samples=None` follows the table's shape. A border row or a
    new row joins the nearest core row within eps. Fitting sets `labels_`, `core_sample_indices_`, `components_`,
    `eps_`, `min_samples_` and `sweep_`, which is None unless eps was chosen.
    """

    def __init__(
        self,
        eps: float | str = "auto",
        *,
        min_samples: int | None = None,
        metric: str = "euclidean",
        p: float | None = None,
    ) -> None:
        self.eps, self.min_samples, self.metric, self.p = eps, min_samples, metric, p

    def fit(self, X: Any, y: Any = None) -> Self:
        X, metric = self._prepared(X)
        eps: Any = None if self.eps == "auto" else self.eps
        method = DBSCANMethod(metric=metric, eps=eps, min_samples=self.min_samples)
        self.min_samples_ = self.min_samples or default_min_samples(X, metric)
        self.sweep_ = None if eps else method.sweep(X, len(X))
        self.eps_ = float(self.sweep_.chosen if self.sweep_ else eps)
        clusters = dbscan(X, self.eps_, self.min_samples_, metric)
        self.labels_, self.core_sample_indices_ = clusters.labels, np.flatnonzero(clusters.core)
        self.rule_ = clusters.rule(X, self.eps_, metric)
        self.components_ = self.rule_.exemplars
        return self


class HDBSCAN(_DensityEstimator):
    """Clusters of unequal density, each with at least `min_cluster_size` rows, which is also `min_samples` by default.

    `cluster_selection_method` is "eom" (excess of mass) or "leaf". A new row takes the label of the nearest fitted row,
    unless that is farther than any clustered row's core distance. Fitting sets `labels_`, `probabilities_` and
    `linkage_matrix_`, the tree of mutual reachability.
    """

    def __init__(
        self,
        min_cluster_size: int = 5,
        min_samples: int | None = None,
        *,
        metric: str = "euclidean",
        p: float | None = None,
        cluster_selection_method: str = "eom",
        allow_single_cluster: bool = False,
    ) -> None:
        self.min_cluster_size, self.min_samples, self.metric, self.p = min_cluster_size, min_samples, metric, p
        self.cluster_selection_method, self.allow_single_cluster = cluster_selection_method, allow_single_cluster

    def fit(self, X: Any, y: Any = None) -> Self:
        X, metric = self._prepared(X)
        min_size = check_count("min_cluster_size", self.min_cluster_size, 2)
        method = check_option("cluster_selection_method", self.cluster_selection_method, ["eom", "leaf"])
        tree = HDBSCANMethod(metric=metric, min_samples=self.min_samples).reachability_tree(
            X, self.min_samples or min_size
        )
        self.linkage_matrix_ = linkage_matrix(*tree[:3])
        selection = select_clusters(self.linkage_matrix_, min_size, method == "leaf", bool(self.allow_single_cluster))
        self.labels_, self.probabilities_ = selection
        self.rule_ = selection.rule(X, tree.core_distances, metric)
        return self
