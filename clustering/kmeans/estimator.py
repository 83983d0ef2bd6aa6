"""K-means with scikit-learn's interface."""

from typing import Any, Self

import numpy as np

from ..blocks import ArrayBlocks
from ..estimator import Estimator, random_generator
from ..metrics import Metric
from .fitting import Plan
from .tally import block_labels, nearest_in


class KMeans(Estimator):
    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        metric: str = "euclidean",
        p: float | None = None,
        random_state: Any = None,
    ) -> None:
        self.n_clusters, self.init, self.n_init, self.max_iter, self.tol = n_clusters, init, n_init, max_iter, tol
        self.metric, self.p, self.random_state = metric, p, random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        metric = self._metric = Metric.named(self.metric, self.p)
        blocks = ArrayBlocks(metric.prepare(self._rows_to_fit(X)))
        plan = Plan(metric, self.init, None if self.n_init == "auto" else self.n_init, self.max_iter, self.tol)
        solution = plan.fit(blocks, self.n_clusters, random_generator(self.random_state))
        self.cluster_centers_ = solution.state.centres + blocks.origin
        self.labels_ = np.concatenate(blocks.map(block_labels, solution.state.centres, metric.p))
        self.inertia_, self.n_iter_ = solution.objective, solution.n_iter
        return self

    def predict(self, X: Any) -> np.ndarray:
        blocks = ArrayBlocks(self._metric.prepare(self._rows_to_predict(X)))
        return nearest_in(blocks, self.cluster_centers_ - blocks.origin, self._metric.p).labels
