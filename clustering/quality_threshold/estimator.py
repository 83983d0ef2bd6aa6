"""Quality Threshold clustering, in scikit-learn's manner."""

from typing import Any, Self

import numpy as np

from ..core.estimator import Estimator
from ..core.exemplars import every_row
from ..core.metrics import Metric
from ..neighbours.table import symmetric_distances
from .method import QualityMethod


class QualityThreshold(Estimator):
    """Each remaining row proposes a cluster, and the largest is taken, until none has `min_size` rows.

    A proposal is the rows nearer than `threshold` to its centre (`variant="radius"`), or is grown from the centre while
    all its rows are nearer than that to each other ("diameter"). Of equal proposals, the one whose centre's values sort
    first wins. `leftovers` become "noise" (−1) or "singletons". Fitting sets `labels_`, numbered in the order taken,
    `n_clusters_`, and the centres as `center_indices_` and `cluster_centers_`.
    """

    def __init__(
        self,
        threshold: float = 0.5,
        *,
        min_size: int = 2,
        variant: str = QualityMethod.variant,
        leftovers: str = QualityMethod.leftovers,
        metric: str = "euclidean",
        p: float | None = None,
    ) -> None:
        self.threshold = threshold
        self.min_size = min_size
        self.variant = variant
        self.leftovers = leftovers
        self.metric = metric
        self.p = p

    def fit(self, X: Any, y: Any = None) -> Self:
        metric = Metric.named(self.metric, self.p)
        X = self._rows_to_fit(symmetric_distances(X) if metric.name == "precomputed" else X)
        rows = metric.prepare(X.astype(np.float64, copy=False))
        options = {name: getattr(self, name) for name in ("threshold", "min_size", "variant", "leftovers")}
        labels, centres = QualityMethod(metric=metric, **options).cluster(rows, self.threshold)
        self.labels_, self.n_clusters_, self.center_indices_ = labels, len(centres), centres
        self.cluster_centers_ = X[centres]
        self._rule = every_row(rows, labels, radius=float(np.nextafter(self.threshold, 0)), metric=metric)
        return self

    def predict(self, X: Any) -> np.ndarray:
        """The label of the nearest fitted row if that is nearer than the threshold, else −1.

        With precomputed distances, X holds the distances to the fitted rows.
        """
        rows = self._rows_to_predict(X)
        return self._rule.assign(rows).labels
