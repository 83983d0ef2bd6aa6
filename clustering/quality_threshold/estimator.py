"""Quality Threshold clustering, in scikit-learn's manner."""

from typing import Any, Self

import numpy as np

from ..core.estimator import threaded
from ..core.exemplars import every_row
from ..neighbours.estimator import NeighbourEstimator
from .method import QualityMethod


class QualityThreshold(NeighbourEstimator):
    """Each remaining row proposes a cluster, and the largest is taken, until none has `min_size` rows.

    Of equal proposals, the one whose centre's values sort first wins. A new row takes the label of the nearest fitted
    row, if that is nearer than the threshold.

    Parameters
    ----------
    threshold : float or "auto"
        "auto" chooses as the pipeline does.
    min_size : int, optional
        By default 2, or for an automatic threshold a size that grows with the table.
    variant : "radius" or "diameter"
        A proposal is the rows nearer than `threshold` to its centre, or is grown from the centre while all its rows
        are nearer than that to each other.
    leftovers : "noise" or "singletons"
        Whether the rows that are left are labelled −1, or each get a cluster.
    metric : str or function
        "euclidean", "manhattan", "chebyshev", "minkowski", "cosine", "haversine" (latitude and longitude in radians),
        "precomputed", "hamming", "jaccard", another of SciPy's names, or a function of two rows.
    p : float, optional
        The power of the Minkowski metric.
    metric_params : dict, optional
        `V` or `VI` for "seuclidean" and "mahalanobis", or the keywords of a function.
    n_jobs : int, optional
        The most threads to use: by default, and with −1, all that are allowed. Results do not depend on it.

    Attributes
    ----------
    labels_ : (rows,) array, numbered in the order that the clusters were taken.
    n_clusters_, threshold_ : the number found, and the threshold that was used.
    center_indices_, cluster_centers_ : the position of the row that proposed each cluster, and the row itself.
    sweep_ : if a parameter was "auto", the `curve` of the values tried, with a `verdict` and its `reason`; else None.

    Examples
    --------
    >>> QualityThreshold(1.5).fit_predict([[0], [1], [2], [5], [9], [10]]).tolist()
    [0, 0, 0, -1, 1, 1]
    """

    def __init__(
        self,
        threshold: float | str = 0.5,
        *,
        min_size: int | None = QualityMethod.min_size,
        variant: str = QualityMethod.variant,
        leftovers: str = QualityMethod.leftovers,
        metric: Any = "euclidean",
        p: float | None = None,
        metric_params: dict[str, Any] | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.threshold, self.min_size, self.variant, self.leftovers = threshold, min_size, variant, leftovers
        self.metric, self.p, self.metric_params, self.n_jobs = metric, p, metric_params, n_jobs

    @threaded
    def fit(self, X: Any, y: Any = None) -> Self:
        """Cluster X."""
        rows, metric = self._prepared(X := self._input(X))
        given: Any = None if self.threshold == "auto" else self.threshold
        options = {name: getattr(self, name) for name in ("min_size", "variant", "leftovers")}
        method = QualityMethod(metric=metric, threshold=given, **options)
        self.sweep_ = None if given else method.sweep(rows, len(rows))
        self.threshold_ = float(self.sweep_.chosen if self.sweep_ else given)
        self.labels_, centres = method.cluster(rows, self.threshold_)
        self.n_clusters_, self.center_indices_, self.cluster_centers_ = len(centres), centres, X[centres]
        self.rule_ = every_row(rows, self.labels_, radius=float(np.nextafter(self.threshold_, 0)), metric=metric)
        return self
