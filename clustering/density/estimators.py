"""DBSCAN and HDBSCAN with scikit-learn's names, and prediction."""

from functools import partial
from typing import Any, Self

import numpy as np

from ...errors import InputError
from ..core.checks import check_count, check_number, check_option
from ..core.estimator import count_or_auto, threaded
from ..core.inputs import as_weights, is_sparse
from ..core.method import NOISE
from ..core.metrics import Metric
from ..hierarchy.cuts import branches, clusters_at
from ..jit.threads import parallel_ranges
from ..neighbours.estimator import NeighbourEstimator
from ..neighbours.spanning import linkage_matrix
from ..neighbours.sparse_distances import SparseDistances
from ..scores.silhouette import metric_subset
from .dbscan import among, dbscan, dbscan_of_pairs
from .hdbscan import Selection, select_clusters
from .method import DBSCANMethod, HDBSCANMethod
from .numbering import number_by_first_row

INFINITE, MISSING = -2, -3  # scikit-learn's labels for rows that hold inf, and NaN


class DBSCAN(NeighbourEstimator):
    """Clusters of core rows, which have `min_samples` rows within `eps` (≤), themselves included.

    A border row or a new row joins the nearest core row within eps. Any other row is noise, labelled −1.

    Parameters
    ----------
    eps : float or "auto"
        "auto" takes the most stable clustering.
    min_samples : int, optional
        By default twice the number of features and at least 5, but less in a small table and more in a large one.
    metric : str or function
        "euclidean", "manhattan", "chebyshev", "minkowski", "cosine", "haversine" (latitude and longitude in radians),
        "precomputed", "hamming", "jaccard", another of SciPy's names, or a function of two rows.
    p : float, optional
        The power of the Minkowski metric.
    metric_params : dict, optional
        `V` or `VI` for "seuclidean" and "mahalanobis", or the keywords of a function.
    algorithm, leaf_size
        Accepted for scikit-learn's sake. The search is always exact, and chooses its own index.
    n_jobs : int, optional
        The most threads to use: by default, and with −1, all that are allowed. Results do not depend on it.

    Attributes
    ----------
    labels_ : (rows,) array, numbered by each cluster's first core row.
    core_sample_indices_, components_ : the positions of the core rows, and the rows themselves.
    eps_, min_samples_ : the values that were used.
    sweep_ : if a parameter was "auto", the `curve` of the values tried, with a `verdict` and its `reason`; else None.

    Examples
    --------
    >>> DBSCAN(eps=1, min_samples=2).fit_predict([[0], [1], [5], [9], [10]]).tolist()
    [0, 0, -1, 1, 1]
    """

    _takes_sparse_distances = True

    def __init__(
        self,
        eps: float | str = "auto",
        *,
        min_samples: int | None = None,
        metric: Any = "euclidean",
        p: float | None = None,
        metric_params: dict[str, Any] | None = None,
        algorithm: str = "auto",
        leaf_size: int = 30,
        n_jobs: int | None = None,
    ) -> None:
        self.eps, self.min_samples, self.metric, self.p, self.metric_params = eps, min_samples, metric, p, metric_params
        self.algorithm, self.leaf_size, self.n_jobs = algorithm, leaf_size, n_jobs

    @threaded
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster X. A row is core if the `sample_weight` within eps, which may be negative, reaches `min_samples`.

        With an automatic eps, rows that weigh nothing or less are only labelled.
        """
        eps: Any = None if self.eps == "auto" else self.eps
        chooses = eps is None or (sample_weight is not None and not self.min_samples)
        rows, metric = self._prepared(self._input(X), whole=chooses)
        if chooses and isinstance(rows, SparseDistances):
            raise InputError("A sparse matrix holds too few distances to choose from. Pass eps and min_samples.")
        weights = as_weights(sample_weight, len(rows), signed=True)
        method, counted = DBSCANMethod(metric=metric, eps=eps, min_samples=self.min_samples), rows
        if chooses and weights is not None:
            method, counted = method.weighted(weights[weights > 0]), metric_subset(rows, weights > 0, metric)
        self.min_samples_ = self.min_samples or method.min_samples_for(counted, None)
        self.sweep_ = None if eps else method.sweep(counted, len(counted))
        self.eps_ = float(self.sweep_.chosen if self.sweep_ else eps)
        if isinstance(rows, SparseDistances):
            clusters = dbscan_of_pairs(partial(rows.within, self.eps_), len(rows), self.min_samples_, weights)
        elif eps or weights is None:
            clusters = dbscan(rows, self.eps_, self.min_samples_, metric, weights)
        else:
            clusters = among(weights > 0, dbscan(counted, self.eps_, self.min_samples_, metric, method.weights))
            clusters.labels[weights <= 0] = clusters.rule(rows, self.eps_, metric).assign(rows[weights <= 0]).labels
        self.labels_, self.core_sample_indices_ = clusters.labels, np.flatnonzero(clusters.core)
        self.rule_ = clusters.rule(rows, self.eps_, metric)
        self.components_ = self._table.X[clusters.core] if self._table else metric.unprepare(self.rule_.exemplars)
        return self


class HDBSCAN(NeighbourEstimator):
    """Clusters of unequal density.

    A new row takes the label of the nearest fitted row, unless that is farther than any clustered row's core distance.
    Noise is labelled −1, a row that holds inf −2, and one that holds NaN −3.

    Parameters
    ----------
    min_cluster_size : int or "auto"
        "auto" chooses the size, and selects the clusters, as the pipeline does.
    min_samples : int, optional
        The neighbour, counting the row itself, at its core distance. By default `min_cluster_size`.
    metric : str or function
        "euclidean", "manhattan", "chebyshev", "minkowski", "cosine", "haversine" (latitude and longitude in radians),
        "precomputed", "hamming", "jaccard", another of SciPy's names, or a function of two rows.
    p : float, optional
        The power of the Minkowski metric.
    metric_params : dict, optional
        `V` or `VI` for "seuclidean" and "mahalanobis", or the keywords of a function.
    cluster_selection_method : "eom" or "leaf"
        The clusters of greatest excess of mass, or the finest.
    cluster_selection_epsilon : float
        Clusters that part below this distance stay together.
    max_cluster_size : int, optional
        "eom" splits a larger cluster, unless `cluster_selection_epsilon` joins it again.
    allow_single_cluster : bool
    alpha : float
        Divides distances before they are compared with core distances.
    store_centers : "centroid", "medoid" or "both", optional
    algorithm, leaf_size, copy
        Accepted for scikit-learn's sake. The search is always exact, and X is never changed.
    n_jobs : int, optional
        The most threads to use: by default, and with −1, all that are allowed. Results do not depend on it.

    Attributes
    ----------
    labels_ : (rows,) array, numbered by each cluster's first row.
    probabilities_ : (rows,) array, from 0 for noise to 1 for the rows that stay in their cluster to its end.
    linkage_matrix_ : the tree of mutual reachability over the finite rows, in SciPy's format.
    centroids_, medoids_ : (clusters, features) arrays, weighted by the probabilities, as `store_centers` asks.
    sweep_ : if a parameter was "auto", the `curve` of the values tried, with a `verdict` and its `reason`; else None.

    Examples
    --------
    >>> HDBSCAN(3).fit_predict([[0], [1], [2], [50], [51], [52], [200]]).tolist()
    [0, 0, 0, 1, 1, 1, -1]
    """

    _takes_nan = _takes_sparse_distances = True

    def __init__(
        self,
        min_cluster_size: int | str = 5,
        min_samples: int | None = None,
        *,
        metric: Any = "euclidean",
        p: float | None = None,
        metric_params: dict[str, Any] | None = None,
        cluster_selection_method: str = "eom",
        cluster_selection_epsilon: float = 0.0,
        max_cluster_size: int | None = None,
        allow_single_cluster: bool = False,
        alpha: float = 1.0,
        store_centers: str | None = None,
        algorithm: str = "auto",
        leaf_size: int = 40,
        copy: bool = True,
        n_jobs: int | None = None,
    ) -> None:
        self.min_cluster_size, self.min_samples, self.alpha = min_cluster_size, min_samples, alpha
        self.metric, self.p, self.metric_params, self.store_centers = metric, p, metric_params, store_centers
        self.cluster_selection_method, self.allow_single_cluster = cluster_selection_method, allow_single_cluster
        self.cluster_selection_epsilon, self.max_cluster_size = cluster_selection_epsilon, max_cluster_size
        self.algorithm, self.leaf_size, self.copy, self.n_jobs = algorithm, leaf_size, copy, n_jobs

    @threaded
    def fit(self, X: Any, y: Any = None) -> Self:
        """Cluster the finite rows of X."""
        if self.store_centers is not None:
            check_option("store_centers", self.store_centers, ("centroid", "medoid", "both"))
            if self.metric == "precomputed":
                raise InputError("Distances alone give no centres. Leave out store_centers, or pass the rows.")
        self._flags = flags = _flags(X := self._input(X))
        if flags.all():
            raise InputError("Every row of X holds NaN or inf. Impute them, or drop the emptiest columns.")
        X = X[flags == 0] if flags.any() else X
        rows, metric = self._prepared(X)
        selection, core_distances = self._selected(rows, metric)
        self.rule_, self.labels_ = selection.rule(rows, core_distances, metric), self._with_flags(selection.labels)
        self.probabilities_ = np.where(flags == MISSING, np.nan, 0.0)
        self.probabilities_[flags == 0] = selection.probabilities
        if self.store_centers is not None:
            self._store_centres(X, rows, metric, selection)
        return self

    def dbscan_clustering(self, cut_distance: float, min_cluster_size: int = 5) -> np.ndarray:
        """The fitted rows' labels under DBSCAN with `cut_distance` as eps, without border rows or small clusters."""
        self._check_fitted()
        tree = self.linkage_matrix_
        groups = branches(tree, clusters_at(tree, np.nextafter(cut_distance, 0)))[: len(tree) + 1]
        groups = np.where(np.bincount(groups)[groups] < min_cluster_size, NOISE, groups)
        return self._with_flags(number_by_first_row(groups, 2 * len(groups))[0])

    def _labels(self, X: Any) -> np.ndarray:
        labels = _flags(X)
        if (finite := labels == 0).any():
            labels[finite] = super()._labels(X if finite.all() else X[finite])
        return labels

    def _with_flags(self, labels: np.ndarray) -> np.ndarray:
        every = self._flags.copy()
        every[every == 0] = labels
        return every

    def _selected(self, rows: Any, metric: Metric) -> tuple[Selection, np.ndarray]:
        """The clusters, and the rows' core distances."""
        min_size = count_or_auto("min_cluster_size", self.min_cluster_size, 2)
        method = HDBSCANMethod(metric=metric, min_samples=self.min_samples)
        alpha, largest = check_number("alpha", self.alpha, 0, exclusive=True), self.max_cluster_size
        options: dict[str, Any] = {
            "leaves": check_option("cluster_selection_method", self.cluster_selection_method, ["eom", "leaf"])
            == "leaf",
            "allow_single": bool(self.allow_single_cluster),
            "epsilon": check_number("cluster_selection_epsilon", self.cluster_selection_epsilon, 0),
            "max_size": 0 if largest is None else check_count("max_cluster_size", largest),
        }
        is_graph = isinstance(rows, SparseDistances)
        if min_size is None and (is_graph or alpha != 1 or any(options.values())):
            raise InputError('min_cluster_size="auto" selects by itself, and from every distance. Pass a number.')
        self.sweep_ = None if min_size else method.sweep(rows, len(rows))
        min_samples = self.min_samples or min_size or method.min_samples_for(rows, None)
        tree = (
            rows.spanning_tree(min_samples, alpha) if is_graph else method.reachability_tree(rows, min_samples, alpha)
        )
        self.linkage_matrix_ = linkage_matrix(*tree[:3])
        if self.sweep_:
            return self.sweep_.start[0], tree.core_distances
        options["max_size"] = largest or np.inf
        return select_clusters(self.linkage_matrix_, min_size or 0, **options), tree.core_distances

    def _store_centres(self, X: Any, rows: np.ndarray, metric: Metric, selection: Selection) -> None:
        labels, probabilities = selection
        clusters = [np.flatnonzero(labels == label) for label in range(labels.max() + 1)]
        if self.store_centers != "medoid":
            means = [probabilities[members] @ X[members] / probabilities[members].sum() for members in clusters]
            self.centroids_ = np.reshape(means, (-1, X.shape[1]))
        if self.store_centers != "centroid":
            totals = (
                _total_distances(metric_subset(rows, own, metric), metric, probabilities[own]) for own in clusters
            )
            medoids = X[np.array([own[total.argmin()] for own, total in zip(clusters, totals, strict=True)], int)]
            self.medoids_ = medoids.toarray() if is_sparse(medoids) else medoids


def _flags(X: Any) -> np.ndarray:
    """MISSING, INFINITE or 0 for each row."""
    flags = np.zeros(X.shape[0] if is_sparse(X) else len(X), np.int32)
    if isinstance(X, np.ndarray) and not np.isfinite(X).all():
        flags[np.isinf(X).any(axis=1)], flags[np.isnan(X).any(axis=1)] = INFINITE, MISSING
    return flags


def _total_distances(rows: np.ndarray, metric: Metric, weights: np.ndarray) -> np.ndarray:
    """Each prepared row's weighted sum of distances to the others."""
    if metric.name == "precomputed":
        return rows @ weights

    def totals(start: int, stop: int) -> np.ndarray:
        return metric.distance_at(np.linalg.norm(rows[start:stop, None] - rows, metric.p, axis=2)) @ weights

    return np.concatenate(parallel_ranges(totals, len(rows), max(2**20 // rows.size, 1)))
