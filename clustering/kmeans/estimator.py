"""K-means with scikit-learn's interface."""

from dataclasses import replace
from typing import Any, Self

import numpy as np

from ..core.blocks import ArrayBlocks, untiled
from ..core.checks import check_option
from ..core.driver import Solution
from ..core.estimator import count_or_auto, report_progress, seed_of, swept, threaded, weighted_rows
from ..core.inputs import as_weights, is_sparse, random_generator
from ..core.metrics import Metric
from ..core.transformer import Transformer
from .method import KMeansMethod
from .relocation import CentreState
from .sparse import SparseRows, sketch, sparse_kmeans
from .tally import costs_in, labels_and_cost, nearest_in


class CentreEstimator(Transformer):
    """What the estimators whose model is a set of centres share."""

    n_clusters: Any
    init: Any
    n_init: Any
    max_iter: int
    tol: float
    warm_start: bool
    random_state: Any

    def _method(self, **shared: Any) -> Any:
        """The `CentreMethod` with the shared parameters and the estimator's own."""
        raise NotImplementedError

    def _solve(self, method: Any, blocks: ArrayBlocks, k: int, hint: np.ndarray | None) -> Solution[CentreState]:
        raise NotImplementedError

    @threaded
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit the centres to X. A row of `sample_weight` 3 counts as three copies, and one of 0 is only labelled."""
        X = self._rows_to_fit(X, sparse=self._takes_sparse)
        rows, weights = weighted_rows(X, as_weights(sample_weight, X.shape[0]))
        k, n_init = count_or_auto("n_clusters", self.n_clusters), None if self.n_init == "auto" else self.n_init
        method = self._method(init=self._start(rows, k), n_init=n_init, max_iter=self.max_iter, tol=self.tol)
        self._metric, self.sweep_ = method.metric, None
        self._metric.check_features(X.shape[1])
        if k is None and not method.has_centres:
            self.sweep_ = self._sweep(replace(method, seed=seed_of(self.random_state)), rows, weights)
        self.n_clusters_ = k or (int(self.sweep_.chosen) if self.sweep_ else len(method.init))
        solution = (self._fit_sparse if is_sparse(X) else self._fit_dense)(method, rows, weights)
        self.cluster_centers_ = self._metric.unprepare(self._centres + self._origin)
        self.n_iter_, self.converged_ = solution.n_iter, solution.converged
        report_progress(getattr(self, "verbose", 0), "inertia", solution.history, solution.converged)
        if rows is not X:
            self.labels_ = self._nearest(X)[0]
        return self

    @threaded
    def predict(self, X: Any) -> np.ndarray:
        """Each row's nearest centre."""
        return self._nearest(self._rows_to_predict(X, self._takes_sparse))[0]

    @threaded
    def transform(self, X: Any) -> Any:
        """Each row's distance to every centre, in the metric."""
        rows = self._rows_to_predict(X, self._takes_sparse)
        centres = self._centres + self._origin
        if is_sparse(rows):
            costs = np.concatenate(SparseRows.of(rows, self._metric).costs(centres))
        else:  # the centres go the rows' way, so that each is at exactly 0 from itself
            blocks = self._packed(rows, self._origin)
            costs = untiled(costs_in(blocks, centres - self._origin, self._metric.p), blocks.n_rows)
        return self._output(self._metric.distance(costs), X)

    @threaded
    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Minus the inertia of X."""
        cost = self._nearest(self._rows_to_predict(X, self._takes_sparse))[1]
        weights = as_weights(sample_weight, len(cost))
        return -float(cost.sum() if weights is None else cost @ weights)

    @property
    def _takes_sparse(self) -> bool:
        return False

    def _start(self, X: Any, k: int | None) -> Any:
        """`init`, or the centres that stand in its place."""
        last = getattr(self, "cluster_centers_", np.empty((0, 0)))
        if self.warm_start and last.shape == (k or len(last), X.shape[1]):
            return last
        if callable(self.init):
            return self.init(X, k, random_state=np.random.RandomState(seed_of(self.random_state)))
        return self.init

    def _sweep(self, method: Any, X: Any, weights: np.ndarray | None) -> Any:
        if not is_sparse(X):
            return swept(method, self._metric.prepare(X), weights)
        rows, scores = sketch(X, self._metric, np.random.default_rng(method.seed))
        return swept(method, scores, None if weights is None else weights[rows])

    def _fit_dense(self, method: Any, X: np.ndarray, weights: np.ndarray | None) -> Solution[CentreState]:
        blocks = self._packed(X, None, weights)
        hint = self.sweep_.start - blocks.origin if self.sweep_ else None
        solution = self._solve(method, blocks, self.n_clusters_, hint)
        # Predictions repeat the fit's arithmetic, origin and all, so that they agree with `labels_` even on near ties.
        self._origin, self._centres = blocks.origin, solution.state.centres
        self.labels_, self.inertia_ = labels_and_cost(blocks, self._centres, self._metric.p)
        return solution

    def _fit_sparse(self, method: Any, X: Any, weights: np.ndarray | None) -> Solution[CentreState]:
        rows, weights = SparseRows.of(X, self._metric), np.ones(X.shape[0]) if weights is None else weights
        solution = sparse_kmeans(rows, weights, self.n_clusters_, method, random_generator(self.random_state))
        self._origin, self._centres = np.zeros(X.shape[1]), solution.state.centres
        self.labels_, self.inertia_ = rows.nearest(self._centres)[0], solution.objective
        return solution

    def _nearest(self, X: Any) -> tuple[np.ndarray, np.ndarray]:
        if is_sparse(X):
            return SparseRows.of(X, self._metric).nearest(self._centres + self._origin)
        return nearest_in(self._packed(X, self._origin), self._centres, self._metric.p)[:2]

    def _packed(self, X: np.ndarray, origin: np.ndarray | None, weights: np.ndarray | None = None) -> ArrayBlocks:
        if self._metric.name == "minkowski":  # high powers overflow float32
            X = X.astype(np.float64, copy=False)
        return ArrayBlocks(self._metric.prepare(X), origin, weights)


class KMeans(CentreEstimator):
    """K-means that searches past the local optima of Lloyd's algorithm.

    With the euclidean or cosine metric, a large sparse X, such as TF-IDF, is never made dense.

    Parameters
    ----------
    n_clusters : int or "auto"
        "auto" chooses as the pipeline does.
    init : str, (clusters, features) array or function
        "k-means++", "forgy" (or "random"), "random-points" or "random-partition" starts a search. Centres, or a
        function `init(X, k, random_state)` that returns them, start plain iterations.
    n_init : int or "auto"
        How many searches to make. "auto" makes as many as are cheap, up to 10.
    max_iter : int
        The most passes over all the rows.
    tol : float
        Passes end once the centres' squared movement is below this share of the variance within clusters.
    warm_start : bool
        Whether another `fit` starts from the last one's centres.
    metric : "euclidean", "manhattan", "cosine", "minkowski" or "haversine" (latitude and longitude in radians)
    p : float, optional
        The power of the Minkowski metric.
    random_state : int, Generator or RandomState, optional
        None is a fixed seed.
    n_jobs : int, optional
        The most threads to use: by default, and with −1, all that are allowed. Results do not depend on it.
    verbose : int
        Above 0, prints the inertia of each pass once the fit has ended.
    algorithm, copy_x
        Accepted for scikit-learn's sake. Its "lloyd" and "elkan" give the same result, and X is never changed.

    Attributes
    ----------
    cluster_centers_ : (clusters, features) array
    labels_ : (rows,) array
    inertia_ : Σ |x − c|ᵖ over rows and features, by weight. For cosine and haversine, on rows of unit length.
    n_clusters_, n_iter_, converged_ : the number of clusters, the passes over all the rows, and whether they settled.
    sweep_ : if a parameter was "auto", the `curve` of the values tried, with a `verdict` and its `reason`; else None.

    Examples
    --------
    >>> model = KMeans(2).fit([[0], [1], [10], [14]], sample_weight=[1, 1, 3, 1])
    >>> sorted(model.cluster_centers_.ravel().tolist())
    [0.5, 11.0]
    """

    def __init__(
        self,
        n_clusters: int | str = 8,
        *,
        init: Any = KMeansMethod.init,
        n_init: int | str = "auto",
        max_iter: int = KMeansMethod.max_iter,
        tol: float = KMeansMethod.tol,
        warm_start: bool = False,
        metric: str = "euclidean",
        p: float | None = None,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        algorithm: str = "lloyd",
        copy_x: bool = True,
    ) -> None:
        self.n_clusters, self.init, self.n_init, self.max_iter, self.tol = n_clusters, init, n_init, max_iter, tol
        self.warm_start, self.metric, self.p, self.random_state = warm_start, metric, p, random_state
        self.n_jobs, self.verbose, self.algorithm, self.copy_x = n_jobs, verbose, algorithm, copy_x

    @property
    def _takes_sparse(self) -> bool:
        return Metric.for_estimator(self.metric, self.p).name in ("euclidean", "cosine")

    def _method(self, **shared: Any) -> KMeansMethod:
        check_option("algorithm", self.algorithm, ("lloyd", "elkan"))
        return KMeansMethod(metric=Metric.for_estimator(self.metric, self.p), **shared)

    def _solve(self, method: Any, blocks: ArrayBlocks, k: int, hint: np.ndarray | None) -> Solution[CentreState]:
        return method.solve(blocks, k, random_generator(self.random_state), hint)
