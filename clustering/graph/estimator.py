"""The neighbour-graph method with scikit-learn's interface."""

from typing import Any, Self

import numpy as np

from ..core.estimator import count_or_auto, seed_of, threaded, weighted_rows
from ..core.inputs import as_matrix, as_weights
from ..core.metrics import Metric
from ..jit.threads import parallel_ranges
from ..neighbours.estimator import NeighbourEstimator
from .method import GraphMethod

_CHUNK = 1024  # rows that are labelled, in float64, at a time


class GraphClustering(NeighbourEstimator):
    """Communities in the graph of nearest neighbours, for embeddings and other wide rows.

    Parameters
    ----------
    n_clusters : int or "auto"
        "auto" takes the best separated communities, at any scale.
    n_neighbors : int, optional
        How many nearest rows each row is joined to: 15 by default, and fewer in a table of under 120 rows.
    min_size : int, optional
        The fewest rows in a cluster. By default, two thirds of `n_neighbors` in the graph's sample.
    metric : "euclidean" or "cosine"
    random_state : int, Generator or RandomState, optional
        Draws the sample and the order of the search. None is a fixed seed.
    n_jobs : int, optional
        The most threads to use: by default, and with −1, all that are allowed. Results do not depend on it.

    Attributes
    ----------
    labels_ : (rows,) array, equal to `predict` of the fitted rows.
    n_clusters_ : int
    cluster_centers_ : (clusters, features) array, the means of the sampled rows.
    prototypes_, prototype_labels_ : the points of which a row takes the nearest, and their clusters.
    sweep_ : the separation at each number of clusters (`curve`), with a `verdict` and its `reason`.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(3, 64)).repeat(100, axis=0) + rng.normal(size=(300, 64))
    >>> GraphClustering().fit(X).n_clusters_
    3
    """

    def __init__(
        self,
        n_clusters: int | str = "auto",
        *,
        n_neighbors: int | None = None,
        min_size: int | None = None,
        metric: str = "euclidean",
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters, self.n_neighbors, self.min_size = n_clusters, n_neighbors, min_size
        self.metric, self.random_state, self.n_jobs = metric, random_state, n_jobs

    @threaded
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Cluster a sample of X, whose rows count `sample_weight` times, and label each by its nearest prototype."""
        k, seed, metric = (
            count_or_auto("n_clusters", self.n_clusters),
            seed_of(self.random_state),
            Metric.named(self.metric),
        )
        method = GraphMethod(metric=metric, seed=seed, k=k, n_neighbors=self.n_neighbors, min_size=self.min_size)
        X = self._rows_to_fit(X)
        rows, weights = weighted_rows(X, as_weights(sample_weight, len(X)))
        self.sweep_ = method.weighted(weights).sweep(metric.prepare(rows), len(rows))
        self.rule_ = rule = self.sweep_.start.rule
        self.prototypes_, self.prototype_labels_, self.cluster_centers_ = rule.exemplars, rule.labels, rule.centres
        self.n_clusters_, self.labels_ = rule.n_clusters, self._labels(X)
        return self

    def _labels(self, X: Any) -> np.ndarray:
        X = X if isinstance(X, np.ndarray) else as_matrix(X)
        return np.concatenate(
            parallel_ranges(lambda start, stop: self.rule_.assign(X[start:stop]).labels, len(X), _CHUNK)
        )
