"""What the estimators that need only distances share: any metric, and labelling by the nearest fitted row."""

import warnings
from functools import partial
from typing import Any, ClassVar

import numpy as np

from ...errors import InputError
from ..core.checks import check_option
from ..core.estimator import Estimator, threaded
from ..core.inputs import as_csr, as_matrix, is_sparse
from ..core.metrics import Metric
from ..jit.threads import parallel_ranges
from ..rules.exemplar import NearestExemplar
from ..scores.silhouette import mean_silhouette
from .dissimilarities import DistanceTable, measured_rows
from .sparse_distances import SparseDistances, stored_pairs
from .table import symmetric_distances

_SEARCHES = ("auto", "brute", "kd_tree", "ball_tree")


class NeighbourEstimator(Estimator):
    """A clusterer whose model is `rule_`, a set of labelled rows."""

    metric: Any
    rule_: NearestExemplar

    _table: DistanceTable | None = None  # where the fit was to a table of distances that it computed itself
    _takes_sparse_distances: ClassVar[bool] = False

    @threaded
    def predict(self, X: Any) -> np.ndarray:
        """The label of the nearest exemplar, or −1 if none is in reach.

        With the precomputed metric, X holds the distances to the fitted rows.
        """
        rows = self._rows_to_predict(X, sparse=True)
        if self.metric == "precomputed" and is_sparse(X) and self._takes_sparse_distances:
            return np.concatenate(parallel_ranges(partial(self._labels_in_graph, as_csr(X)), X.shape[0], 64))
        return self._labels(rows)

    @threaded
    def score(self, X: Any, y: Any = None) -> float:
        """The mean silhouette of X's predicted labels. Noise counts as 0, as does a single cluster."""
        if self.metric == "precomputed":
            raise InputError("A score needs distances among X's own rows. Use silhouette_score on those instead.")
        labels, rows = self.predict(X), self._rows_to_predict(X, sparse=True)
        return mean_silhouette(rows, labels, metric=self.metric, **self._metric_params)

    @property
    def _metric_params(self) -> dict[str, Any]:
        return {"p": getattr(self, "p", None)} | (getattr(self, "metric_params", None) or {})

    def _labels(self, X: Any) -> np.ndarray:
        if table := self._table:
            chunks = table.in_chunks(lambda rows: self.rule_.assign(table.from_rows(X[rows])).labels, X.shape[0])
            return np.concatenate(chunks)
        return self.rule_.assign(as_matrix(X)).labels

    def _labels_in_graph(self, matrix: Any, start: int, stop: int) -> np.ndarray:
        rows, others, stored = stored_pairs(matrix[start:stop])
        distances = np.full((stop - start, matrix.shape[1]), np.inf)
        distances[rows, others] = stored
        return self.rule_.assign(distances).labels

    def _input(self, X: Any) -> Any:
        """X as a matrix, as compressed rows or as distances, with its columns remembered."""
        check_option("algorithm", getattr(self, "algorithm", "auto"), _SEARCHES)
        if (p := getattr(self, "p", None)) not in (None, self._metric_params["p"]):
            warnings.warn(f"metric_params has a p too, so p={p} is ignored.", SyntaxWarning, 4)
        if self.metric != "precomputed":
            return self._rows_to_fit(X, sparse=True)
        is_graph = is_sparse(X) and self._takes_sparse_distances
        distances = SparseDistances(X) if is_graph else symmetric_distances(as_matrix(X) if is_sparse(X) else X)
        self._remember_columns(None, len(distances))
        return distances

    def _prepared(self, X: Any, whole: bool = True, tabled: bool = False) -> tuple[Any, Metric]:
        """The `_input` as the algorithms take it, and its metric. A table's distances are computed now if `whole`."""
        if self.metric == "precomputed":
            self._table = None
            return X, Metric.named("precomputed")
        X, metric = measured_rows(X, self.metric, self._metric_params, tabled)
        self._table = X if isinstance(X, DistanceTable) else None
        if self._table:
            return X.whole() if whole else X, metric
        return metric.prepare(X.astype(np.float64, copy=False)), metric
