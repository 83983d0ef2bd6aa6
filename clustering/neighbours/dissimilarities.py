"""Metrics that no tree can index, and sparse rows. Their distances are computed a few rows at a time.

The names and formulas are SciPy's. A ratio of 0 / 0 counts as a distance of 0.
"""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from ...errors import InputError
from ..core.checks import check_option
from ..core.inputs import as_csr, as_matrix, is_sparse, stays_sparse
from ..core.metrics import METRIC_NAMES, Metric
from ..jit.compiler import kernel
from ..jit.threads import parallel_ranges

Measure = Callable[[Any], np.ndarray]  # from some rows to all the rows of a table

MAX_WHOLE = 2**14  # rows whose distances may all be held: 2.1 GB
_CHUNK = 2**21  # distances computed at a time
_UNEQUAL, _SQUARE, _GAP, _SIZE, _RELATIVE_GAP = range(5)  # the terms that `_add_terms` sums over the features

# The numerator and denominator, from the number of features that are set in both rows, the first, the second, neither.
_BOOLEAN: dict[str, Callable[..., tuple[Any, Any]]] = {
    "jaccard": lambda both, first, second, _: (first + second, both + first + second),
    "dice": lambda both, first, second, _: (first + second, 2 * both + first + second),
    "sokalsneath": lambda both, first, second, _: (first + second, both / 2 + first + second),
    "rogerstanimoto": lambda both, first, second, neither: (first + second, (both + neither) / 2 + first + second),
    "russellrao": lambda both, first, second, neither: (first + second + neither, both + first + second + neither),
    "yule": lambda both, first, second, neither: (2 * first * second, both * neither + first * second),
}
_PARAMETERS = {"seuclidean": ("V",), "mahalanobis": ("V", "VI")}
SPARSE_METRICS = ("euclidean", "l2", "cosine", *_BOOLEAN)
TABLE_METRICS = (
    "hamming",
    *_BOOLEAN,
    "braycurtis",
    "canberra",
    "correlation",
    "mahalanobis",
    "seuclidean",
    "sqeuclidean",
)


class DistanceTable:
    """The distances among the rows of X. Indexing it with some rows computes theirs, as a matrix would give them."""

    def __init__(self, X: Any, metric: Any, params: Mapping[str, Any]) -> None:
        """`metric` is a function of two rows, haversine, or one of TABLE_METRICS or, if X is sparse, SPARSE_METRICS."""
        self.X, self._metric, self._params = X, metric, params

    def __len__(self) -> int:
        return self.X.shape[0]

    def __getitem__(self, rows: Any) -> np.ndarray:
        distances = self.from_rows(self.X[rows])
        distances[np.arange(len(distances)), np.arange(len(self))[rows]] = 0
        return distances

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_measure"}

    def among(self, rows: np.ndarray) -> "DistanceTable":
        return DistanceTable(self.X[rows], self._metric, self._params)

    def from_rows(self, rows: Any) -> np.ndarray:
        """From any rows to each of the table's."""
        return self._measure(rows if is_sparse(self.X) else as_matrix(rows).astype(np.float64, copy=False))

    def in_chunks(self, function: Callable[[slice], Any], n_rows: int) -> list[Any]:
        """`function` of each slice of `n_rows` whose distances to the table make a chunk."""
        return parallel_ranges(lambda start, stop: function(slice(start, stop)), n_rows, max(_CHUNK // len(self), 1))

    def whole(self) -> np.ndarray:
        if len(self) > MAX_WHOLE:
            raise InputError(
                f"With this metric the method holds every distance, and the limit is {MAX_WHOLE:,} rows, not "
                f"{len(self):,}. Fit a sample and predict the rest, or use DBSCAN with a given eps."
            )
        distances = np.empty((len(self), len(self)))
        self.in_chunks(lambda rows: np.copyto(distances[rows], self[rows]), len(self))
        return distances

    @cached_property
    def _measure(self) -> Measure:
        X, name, params = self.X, self._metric, self._params
        if callable(name):
            return lambda rows: _checked(np.array([[name(row, other, **params) for other in X] for row in rows], float))
        if name in _BOOLEAN:
            return _boolean(X, _BOOLEAN[name])
        if is_sparse(X):
            return _sparse(X, name == "cosine")
        if name == "hamming":
            unequal = _summed(X, _UNEQUAL)
            return lambda rows: unequal(rows) / X.shape[1]
        if name == "braycurtis":
            gaps, sizes = _summed(X, _GAP), _summed(X, _SIZE)
            return lambda rows: _ratio(gaps(rows), sizes(rows))
        if name in ("canberra", "sqeuclidean"):
            return _summed(X, _RELATIVE_GAP if name == "canberra" else _SQUARE)
        embed, metric = _embedding(X, name, params)
        squares = _summed(embed(X), _SQUARE)
        return lambda rows: metric.distance(squares(embed(rows)))


def measured_rows(X: Any, metric: Any, params: Mapping[str, Any], tabled: bool = False) -> tuple[Any, Metric]:
    """X as a matrix with its metric, or, if that needs one or `tabled` asks, as a table with the precomputed metric.

    `metric` and `params` are as scikit-learn takes them.
    """
    params = {name: value for name, value in params.items() if value is not None}
    if not callable(metric):
        check_option("metric", metric, (*METRIC_NAMES, *TABLE_METRICS))
        for name in params:
            check_option(f"parameter of the {metric} metric called", name, ("p", *_PARAMETERS.get(metric, ())))
    if stays_sparse(X) and metric in SPARSE_METRICS:
        return DistanceTable(as_csr(X), metric, params), Metric.named("precomputed")
    X = as_matrix(X)
    if callable(metric) or metric in TABLE_METRICS:
        return DistanceTable(X.astype(np.float64), metric, params), Metric.named("precomputed")
    (known := Metric.for_estimator(metric, params.get("p"))).check_features(X.shape[1])
    return (DistanceTable(X.copy(), metric, params), Metric.named("precomputed")) if tabled else (X, known)


def _embedding(X: np.ndarray, name: str, params: Mapping[str, Any]) -> tuple[Measure, Metric]:
    """A map of the rows, and the metric that reads the distance from their squared Euclidean distance after it."""
    if name == "haversine":
        return (metric := Metric.for_estimator(name)).prepare, metric
    if name == "correlation":
        return lambda rows: Metric("cosine").prepare(rows - rows.mean(axis=1, keepdims=True)), Metric("cosine")
    try:
        if name == "seuclidean":
            variances = np.asarray(params["V"], float) if "V" in params else X.var(axis=0, ddof=1)
            scales = _ratio(np.ones(X.shape[1]), np.sqrt(variances))
            return lambda rows: rows * scales, Metric()
        covariance = params.get("V", None if "VI" in params else np.atleast_2d(np.cov(X.T)))
        root = np.linalg.cholesky(params["VI"] if covariance is None else np.linalg.inv(covariance))
        return lambda rows: rows @ root.reshape(X.shape[1], -1), Metric()
    except (ValueError, np.linalg.LinAlgError):
        raise InputError(
            f"The {name} metric has no usable covariance. Drop repeated columns, or pass V in metric_params."
        ) from None


def _boolean(X: Any, formula: Callable[..., tuple[Any, Any]]) -> Measure:
    """Any value but 0 counts as set."""
    products, counts = _products(bits := (X != 0).astype(np.float32)), _row_sums(bits)

    def measure(rows: Any) -> np.ndarray:
        both = products(own := (rows != 0).astype(np.float32))
        first, second = _row_sums(own)[:, None] - both, counts - both
        return _ratio(*formula(both, first, second, X.shape[1] - both - first - second))

    return measure


def _sparse(X: Any, cosine: bool) -> Measure:
    products, squares = _products(X), _row_sums(X.power(2))

    def measure(rows: Any) -> np.ndarray:
        own = _row_sums(rows.power(2) if is_sparse(rows) else rows**2)[:, None]
        if cosine:
            return np.maximum(1 - _ratio(products(rows), np.sqrt(own * squares)), 0)
        return np.sqrt(np.maximum(own + squares - 2 * products(rows), 0))

    return measure


def _products(X: Any) -> Measure:
    columns = X.T.tocsr() if is_sparse(X) else X.T

    def measure(rows: Any) -> np.ndarray:
        products = rows @ columns
        return np.asarray(products.toarray() if is_sparse(products) else products, np.float64)

    return measure


def _row_sums(X: Any) -> np.ndarray:
    return np.asarray(X.sum(axis=1), np.float64).ravel()


def _ratio(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    return np.divide(numerator, denominator, out=np.zeros(numerator.shape), where=denominator > 0)


def _checked(distances: np.ndarray) -> np.ndarray:
    if distances.ndim != 2 or not (distances >= 0).all():
        raise InputError("The metric function gave something other than a distance. Return one number, 0 or more.")
    return distances


def _summed(X: np.ndarray, term: int) -> Measure:
    columns = np.array(X.T, np.float64, order="C")

    def measure(rows: np.ndarray) -> np.ndarray:
        sums = np.zeros((len(rows), len(X)))
        _add_terms(np.array(rows, np.float64, order="C"), columns, term, sums)
        return sums

    return measure


@kernel
def _add_terms(rows: np.ndarray, columns: np.ndarray, term: int, sums: np.ndarray) -> None:
    """sums[i, j] += Σ term(rows[i, f], columns[f, j]), a stretch of the columns at a time so that it stays in cache."""
    for start in range(0, columns.shape[1], 512):
        for row in range(len(rows)):
            totals = sums[row, start : start + 512]
            for feature in range(len(columns)):
                x, others = rows[row, feature], columns[feature, start : start + 512]
                for i in range(len(others)):
                    gap = abs(x - others[i])
                    if term == _UNEQUAL:
                        totals[i] += 1.0 if gap else 0.0
                    elif term == _SQUARE:
                        totals[i] += gap * gap
                    elif term == _RELATIVE_GAP:
                        totals[i] += gap / (abs(x) + abs(others[i])) if gap else 0.0
                    else:
                        totals[i] += gap if term == _GAP else abs(x + others[i])
