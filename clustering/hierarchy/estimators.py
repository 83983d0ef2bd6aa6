"""Hierarchical clustering, in scikit-learn's manner."""

from dataclasses import replace
from typing import Any, Self

import numpy as np

from ...errors import InputError
from ..core.estimator import seed_of, threaded
from ..core.exemplars import every_row
from ..core.inputs import random_generator
from ..core.metrics import Metric
from ..neighbours.estimator import NeighbourEstimator
from .connected import connected_tree
from .cuts import clusters_at, cut
from .limits import default_splitter
from .linkages import Linkage
from .method import AgglomerativeMethod, DivisiveMethod
from .trees import agglomerative_tree, divisive_tree


class _Hierarchy(NeighbourEstimator):
    n_clusters: Any
    distance_threshold: float | None

    def _tree(self, X: Any) -> tuple[np.ndarray, AgglomerativeMethod | DivisiveMethod]:
        """The prepared rows of the `_input`, and the method that holds their tree."""
        raise NotImplementedError

    @threaded
    def fit(self, X: Any, y: Any = None) -> Self:
        """Build the whole tree over X, and cut it."""
        if self.n_clusters is not None and self.distance_threshold is not None:
            raise InputError("n_clusters and distance_threshold both cut the tree. Pass one of them.")
        rows, method = self._tree(self._input(X))
        tree: Any = method.tree
        self.sweep_ = method.sweep(rows, len(rows)) if self.n_clusters == "auto" else None
        if self.sweep_:
            self.labels_ = method.fit(rows, self.sweep_).assignment.labels  # type: ignore[union-attr]
        else:
            self.labels_ = cut(tree, self._size_of_cut(tree))
        self.linkage_matrix_, self.children_, self.distances_ = tree, tree[:, :2].astype(np.intp), tree[:, 2].copy()
        self.n_clusters_, self.n_leaves_ = int(self.labels_.max()) + 1, len(rows)
        self.rule_ = every_row(rows, self.labels_, metric=method.metric)
        return self

    def cut(self, n_clusters: int | None = None, *, height: float | None = None) -> np.ndarray:
        """The fitted rows' labels at another cut. Merges at `height` itself are kept, as in R and SciPy."""
        self._check_fitted()
        if n_clusters is not None and height is None:
            return cut(self.linkage_matrix_, n_clusters)
        if n_clusters is None and height is not None:
            return cut(self.linkage_matrix_, clusters_at(self.linkage_matrix_, height))
        raise InputError("A cut needs either n_clusters or height. Pass exactly one of them.")

    def _size_of_cut(self, tree: np.ndarray) -> int:
        if self.distance_threshold is not None:
            return clusters_at(tree, np.nextafter(self.distance_threshold, 0))
        return min(2, clusters_at(tree, 0)) if self.n_clusters is None else self.n_clusters


class Agglomerative(_Hierarchy):
    """Merge the two nearest clusters until one is left, then cut the tree. A new row joins the nearest fitted row.

    Parameters
    ----------
    n_clusters : int or "auto", optional
        "auto" chooses as the pipeline does. With neither this nor `distance_threshold`, the cut leaves two.
    distance_threshold : float, optional
        Undoes the merges at or above this height.
    linkage : "ward", "single", "complete", "average", "weighted", "centroid", "median" or "energy"
    metric : str or function
        "euclidean", "manhattan", "chebyshev", "minkowski", "cosine", "haversine" (latitude and longitude in radians),
        "precomputed", "hamming", "jaccard", another of SciPy's names, or a function of two rows.
    p : float, optional
        The power of the Minkowski metric.
    metric_params : dict, optional
        `V` or `VI` for "seuclidean" and "mahalanobis", or the keywords of a function.
    connectivity : (rows, rows) array or sparse matrix, or a function of X that returns one, optional
        Only clusters that an entry joins may merge.
    compute_full_tree : bool or "auto"
        With `connectivity`, False ends `children_` and `distances_` at the cut, as does "auto" for many clusters.
    compute_distances : bool
        Whether to set `distances_` even without a `distance_threshold`.
    memory
        Accepted for scikit-learn's sake. Use `cut` for another cut of the same tree.
    n_jobs : int, optional
        The most threads to use: by default, and with −1, all that are allowed. Results do not depend on it.

    Attributes
    ----------
    labels_ : (rows,) array, with the largest cluster as 0.
    n_clusters_, n_leaves_ : the numbers of clusters and of rows.
    linkage_matrix_ : the whole tree, in SciPy's format.
    children_, distances_ : the two parts and the height of each merge.
    sweep_ : if a parameter was "auto", the `curve` of the values tried, with a `verdict` and its `reason`; else None.

    Examples
    --------
    >>> model = Agglomerative(2).fit([[0], [1], [2], [9], [12]])
    >>> model.labels_.tolist(), model.cut(3).tolist()
    ([0, 0, 0, 1, 1], [0, 0, 0, 1, 2])
    """

    def __init__(
        self,
        n_clusters: int | str | None = None,
        *,
        distance_threshold: float | None = None,
        linkage: str = "ward",
        metric: Any = "euclidean",
        p: float | None = None,
        metric_params: dict[str, Any] | None = None,
        connectivity: Any = None,
        compute_full_tree: bool | str = "auto",
        compute_distances: bool = True,
        memory: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters, self.distance_threshold, self.linkage = n_clusters, distance_threshold, linkage
        self.metric, self.p, self.metric_params, self.connectivity = metric, p, metric_params, connectivity
        self.compute_full_tree, self.compute_distances = compute_full_tree, compute_distances
        self.memory, self.n_jobs = memory, n_jobs

    def fit(self, X: Any, y: Any = None) -> Self:
        """Build the whole tree over X, and cut it."""
        super().fit(X)
        if self.distance_threshold is None:
            few = self.n_clusters_ < max(100, 0.02 * self.n_leaves_)  # scikit-learn's rule
            if self.connectivity is not None and not (
                few if self.compute_full_tree == "auto" else self.compute_full_tree
            ):
                merges = self.n_leaves_ - self.n_clusters_
                self.children_, self.distances_ = self.children_[:merges], self.distances_[:merges]
            if not self.compute_distances:
                del self.distances_
        return self

    def _tree(self, X: Any) -> tuple[np.ndarray, AgglomerativeMethod]:
        linkage = Linkage.named(self.linkage, Metric())
        # A mean of arcs is not the arc of a mean chord, so on a globe these linkages need the table.
        averages = linkage in (Linkage.AVERAGE, Linkage.WEIGHTED, Linkage.ENERGY)
        rows, metric = self._prepared(X, tabled=averages and self.metric == "haversine")
        if self._table and self.metric not in ("euclidean", "l2"):
            Linkage.named(self.linkage, Metric(str(self.metric), 1))  # refuses the linkages that need centres
        method = AgglomerativeMethod(metric=metric, linkage=self.linkage)
        if self.connectivity is None:
            return rows, replace(method, tree=agglomerative_tree(rows, linkage, metric))
        graph = self.connectivity(X) if callable(self.connectivity) else self.connectivity
        return rows, replace(method, tree=connected_tree(rows, graph, linkage, metric))


class Divisive(_Hierarchy):
    """Split clusters in two until each is one row, then cut the tree. A new row joins the nearest fitted row.

    Parameters
    ----------
    n_clusters : int or "auto", optional
        "auto" chooses as the pipeline does. With neither this nor `distance_threshold`, the cut leaves two.
    distance_threshold : float, optional
        Keeps the splits at or above this height.
    splitter : "diana" or "bisecting", optional
        DIANA or bisecting k-means. By default DIANA where it is quick, or where the metric has no means.
    metric : str or function
        "euclidean", "manhattan", "chebyshev", "minkowski", "cosine", "haversine" (latitude and longitude in radians),
        "precomputed", "hamming", "jaccard", another of SciPy's names, or a function of two rows.
    p : float, optional
        The power of the Minkowski metric.
    metric_params : dict, optional
        `V` or `VI` for "seuclidean" and "mahalanobis", or the keywords of a function.
    random_state : int, Generator or RandomState, optional
        None is a fixed seed.
    n_jobs : int, optional
        The most threads to use: by default, and with −1, all that are allowed. Results do not depend on it.

    Attributes
    ----------
    labels_, n_clusters_, n_leaves_, linkage_matrix_, children_, distances_, sweep_ : as for `Agglomerative`.
    splitter_ : the splitter that was used.

    Examples
    --------
    >>> Divisive(2).fit_predict([[0], [1], [2], [9], [12]]).tolist()
    [0, 0, 0, 1, 1]
    """

    def __init__(
        self,
        n_clusters: int | str | None = None,
        *,
        distance_threshold: float | None = None,
        splitter: str | None = None,
        metric: Any = "euclidean",
        p: float | None = None,
        metric_params: dict[str, Any] | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters, self.distance_threshold, self.splitter = n_clusters, distance_threshold, splitter
        self.metric, self.p, self.metric_params = metric, p, metric_params
        self.random_state, self.n_jobs = random_state, n_jobs

    def _tree(self, X: Any) -> tuple[np.ndarray, DivisiveMethod]:
        rows, metric = self._prepared(X)
        self.splitter_ = self.splitter or default_splitter(len(rows), rows.shape[1], metric)
        tree = divisive_tree(rows, self.splitter_, metric, random_generator(self.random_state))
        return rows, DivisiveMethod(metric=metric, seed=seed_of(self.random_state), splitter=self.splitter_, tree=tree)
