"""K-means with scikit-learn's interface."""

from typing import Any, Self

import numpy as np

from ..core.blocks import ArrayBlocks, untiled
from ..core.checks import check_count
from ..core.driver import Solution
from ..core.estimator import Estimator
from ..core.inputs import random_generator
from ..core.metrics import Metric
from .fitting import DEFAULT_TOL, KMeansSettings
from .relocation import CentreState
from .tally import costs_in, labels_and_cost, nearest_in


class CentreEstimator(Estimator):
    """What the estimators whose model is a set of centres share."""

    n_clusters: int
    init: Any
    n_init: Any
    max_iter: int
    tol: float

    def predict(self, X: Any) -> np.ndarray:
        """Each row's nearest centre."""
        return nearest_in(self._blocks_to_predict(X), self._centres, self._metric.p).labels

    def transform(self, X: Any) -> np.ndarray:
        """Each row's distance to every centre, in the metric."""
        blocks = self._blocks_to_predict(X)
        costs = costs_in(blocks, self._centres, self._metric.p)
        return self._metric.distance(untiled(costs, blocks.n_rows))

    def fit_transform(self, X: Any, y: Any = None) -> np.ndarray:
        return self.fit(X).transform(X)

    def score(self, X: Any, y: Any = None) -> float:
        """Minus the inertia of X."""
        return -float(nearest_in(self._blocks_to_predict(X), self._centres, self._metric.p).cost.sum())

    def _begin(self, X: Any, metric: Metric) -> tuple[ArrayBlocks, int, KMeansSettings]:
        """Check the parameters and pack the rows."""
        k = check_count("n_clusters", self.n_clusters)
        n_init, self._metric = None if self.n_init == "auto" else self.n_init, metric
        plan = KMeansSettings(metric=metric, init=self.init, n_init=n_init, max_iter=self.max_iter, tol=self.tol)
        return self._packed(self._rows_to_fit(X), None), k, plan

    def _finish(self, blocks: ArrayBlocks, solution: Solution[CentreState]) -> None:
        # Predictions repeat the fit's arithmetic, origin and all, so that they agree with `labels_` even on near ties.
        self._origin, self._centres = blocks.origin, solution.state.centres
        self.cluster_centers_ = self._centres + self._origin
        self.n_iter_, self.converged_ = solution.n_iter, solution.converged
        self.labels_, self.inertia_ = labels_and_cost(blocks, self._centres, self._metric.p)

    def _blocks_to_predict(self, X: Any) -> ArrayBlocks:
        X = self._rows_to_predict(X)
        return self._packed(X, self._origin)

    def _packed(self, X: np.ndarray, origin: np.ndarray | None) -> ArrayBlocks:
        if self._metric.name == "minkowski":  # high powers overflow float32
            X = X.astype(np.float64, copy=False)
        return ArrayBlocks(self._metric.prepare(X), origin)


class KMeans(CentreEstimator):
    """K-means that searches past the local optima of Lloyd's algorithm.

    `init` is "k-means++", "forgy" (or "random"), "random-points", "random-partition", or an array of centres. An array
    gives plain Lloyd iterations. `metric` is "euclidean", "manhattan", "cosine", or "minkowski" with `p`.

    After `fit`: `cluster_centers_`, `labels_`, `n_iter_`, `converged_`, and `inertia_`, which is Σ |x − c|ᵖ over rows
    and features: the within sum of squares for Euclidean distance, and the same on unit-length rows for cosine.
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = DEFAULT_TOL,
        metric: str = "euclidean",
        p: float | None = None,
        random_state: Any = None,
    ) -> None:
        self.n_clusters, self.init, self.n_init, self.max_iter, self.tol = n_clusters, init, n_init, max_iter, tol
        self.metric, self.p, self.random_state = metric, p, random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        blocks, k, plan = self._begin(X, Metric.named(self.metric, self.p))
        self._finish(blocks, plan.solve(blocks, k, random_generator(self.random_state)))
        return self
