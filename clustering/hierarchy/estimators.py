"""Hierarchical clustering, in scikit-learn's manner."""

from typing import Any, Self

import numpy as np

from ...errors import InputError
from ..core.estimator import Estimator
from ..core.exemplars import every_row
from ..core.inputs import random_generator
from ..core.metrics import Metric
from ..neighbours.table import symmetric_distances
from .cuts import clusters_at, cut
from .limits import default_splitter
from .linkages import Linkage
from .trees import agglomerative_tree, divisive_tree


class _Hierarchy(Estimator):
    n_clusters: int | None
    distance_threshold: float | None
    metric: str
    p: float | None

    def _tree(self, X: np.ndarray, metric: Metric) -> np.ndarray:
        raise NotImplementedError

    def fit(self, X: Any, y: Any = None) -> Self:
        if self.n_clusters is not None and self.distance_threshold is not None:
            raise InputError("n_clusters and distance_threshold both cut the tree. Pass one of them.")
        metric = Metric.named(self.metric, self.p)
        X = self._rows_to_fit(symmetric_distances(X) if metric.name == "precomputed" else X)
        X = metric.prepare(X.astype(np.float64, copy=False))
        tree = self._tree(X, metric)
        self.labels_ = cut(tree, k := self._size_of_cut(tree))
        self.linkage_matrix_, self.children_, self.distances_ = tree, tree[:, :2].astype(np.intp), tree[:, 2].copy()
        self.n_clusters_, self.n_leaves_, self._rule = k, len(X), every_row(X, self.labels_, metric=metric)
        return self

    def cut(self, n_clusters: int | None = None, *, height: float | None = None) -> np.ndarray:
        """The fitted rows' labels at another cut. Merges at `height` itself are kept, as in R and SciPy."""
        self._check_fitted()
        if n_clusters is not None and height is None:
            return cut(self.linkage_matrix_, n_clusters)
        if n_clusters is None and height is not None:
            return cut(self.linkage_matrix_, clusters_at(self.linkage_matrix_, height))
        raise InputError("A cut needs either n_clusters or height. Pass exactly one of them.")

    def predict(self, X: Any) -> np.ndarray:
        """The label of the nearest fitted row. With precomputed distances, X holds the distances to the fitted rows."""
        rows = self._rows_to_predict(X)
        return self._rule.assign(rows).labels

    def _size_of_cut(self, tree: np.ndarray) -> int:
        if self.distance_threshold is not None:
            return clusters_at(tree, np.nextafter(self.distance_threshold, 0))
        return min(2, clusters_at(tree, 0)) if self.n_clusters is None else self.n_clusters


class Agglomerative(_Hierarchy):
    """Merge the two nearest clusters until one is left, then cut the tree.

    `linkage` is single, complete, average, weighted, ward, centroid, median or energy. The cut leaves `n_clusters`, or
    undoes the merges at or above `distance_threshold`; with neither it leaves two. Fitting sets `labels_`,
    `n_clusters_`, `n_leaves_`, `linkage_matrix_` in SciPy's format, and its columns `children_` and `distances_`.
    """

    def __init__(
        self,
        n_clusters: int | None = None,
        *,
        distance_threshold: float | None = None,
        linkage: str = "ward",
        metric: str = "euclidean",
        p: float | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.distance_threshold = distance_threshold
        self.linkage = linkage
        self.metric = metric
        self.p = p

    def _tree(self, X: np.ndarray, metric: Metric) -> np.ndarray:
        return agglomerative_tree(X, Linkage.named(self.linkage, metric), metric)


class Divisive(_Hierarchy):
    """Split clusters in two until each is one row, then cut the tree as `Agglomerative` does.

    `splitter` is "diana", "bisecting" for bisecting k-means, or None to choose by the table's size. Fitting sets the
    attributes of `Agglomerative`, and `splitter_`.
    """

    def __init__(
        self,
        n_clusters: int | None = None,
        *,
        distance_threshold: float | None = None,
        splitter: str | None = None,
        metric: str = "euclidean",
        p: float | None = None,
        random_state: Any = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.distance_threshold = distance_threshold
        self.splitter = splitter
        self.metric = metric
        self.p = p
        self.random_state = random_state

    def _tree(self, X: np.ndarray, metric: Metric) -> np.ndarray:
        self.splitter_ = self.splitter or default_splitter(len(X), X.shape[1], metric)
        return divisive_tree(X, self.splitter_, metric, random_generator(self.random_state))
