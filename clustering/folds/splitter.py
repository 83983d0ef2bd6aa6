"""Cluster-stratified folds for scikit-learn's `cv=`."""

import copy
import operator
from collections.abc import Iterator
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np

from ...errors import InputError, suggestion
from ..core.distinct import distinct_rows
from ..core.estimator import DEFAULT_SEED, Parameters, as_matrix, random_generator
from ..jit.threads import parallel_map
from .plan import SCHEMES, Plan, Rows, combined, plan_folds, tally
from .strata import Strata, quantile_edges, quantile_of, target_sample

BLOCK_ROWS = 1 << 20  # enough blocks to share among threads, few enough that their tallies stay small
ROWS_PER_CLUSTER = 10  # by default a cluster has about this many rows for each fold
MAX_DEFAULT_CLUSTERS = 50  # more cost time and were not seen to help


def index_pairs(folds: np.ndarray, n_folds: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """(training positions, test positions) for each fold. A row of fold −1 is in neither."""
    folds = folds.astype(np.min_scalar_type(-n_folds), copy=False)
    usable = folds >= 0
    for fold in range(n_folds):
        test = folds == fold
        train_rows, test_rows = parallel_map(np.flatnonzero, [usable ^ test, test])
        yield train_rows, test_rows


def row_count(X: Any) -> int:
    return X.shape[0] if hasattr(X, "shape") else len(X)


class ClusterKFold(Parameters):
    """K folds that each hold the same share of every cluster.

    n_splits: the number of folds.
    n_clusters: how many k-means clusters to find in z-scored X. By default, up to 50, by the number of rows.
    labels: each row's cluster, of any type, instead of clustering X.
    clusterer: an object with `fit_predict` to use instead of k-means. A copy of it is fitted to z-scored X.
    stratify: also balance the classes of y, or its deciles if it is continuous.
    n_repeats: how many different sets of folds to give, one after another.
    scheme: "stratified", or "leave-cluster-out" to keep each cluster in one fold.

    Rows that share a value of `groups`, passed to `split`, share a fold.
    """

    def __init__(
        self,
        n_splits: int = 5,
        *,
        n_clusters: int | None = None,
        labels: Any = None,
        clusterer: Any = None,
        stratify: bool = False,
        n_repeats: int = 1,
        scheme: str = "stratified",
        random_state: Any = None,
    ) -> None:
        self.n_splits = n_splits
        self.n_clusters = n_clusters
        self.labels = labels
        self.clusterer = clusterer
        self.stratify = stratify
        self.n_repeats = n_repeats
        self.scheme = scheme
        self.random_state = random_state

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        self._check()
        return self.n_splits * self.n_repeats

    def split(self, X: Any, y: Any = None, groups: Any = None) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The positions of the training and the test rows, for each fold of each repeat."""
        for folds in self.assign(X, y, groups):
            yield from index_pairs(folds, self.n_splits)

    def assign(self, X: Any, y: Any = None, groups: Any = None) -> np.ndarray:
        """(n_repeats, rows): each row's fold. X may be None if there are labels."""
        self._check()
        seed = DEFAULT_SEED if self.random_state is None else self.random_state
        if not isinstance(seed, Integral):
            seed = random_generator(seed).integers(2**63)
        stratum, strata = self._strata(X, y, int(seed))
        group = None if groups is None else _group_codes(_of_length(groups, len(stratum), "groups"))
        known = np.full(0 if group is None else group.max() + 1, -1, np.int32)
        cuts = [slice(start, start + BLOCK_ROWS) for start in range(0, len(stratum), BLOCK_ROWS)]
        blocks = [Rows(stratum[cut], None if group is None else group[cut]) for cut in cuts]
        total = combined(parallel_map(partial(tally, n_strata=len(strata), n_folds=self.n_splits), blocks))
        plans: list[Plan] = []
        for _ in range(self.n_repeats):
            plans.append(plan_folds(strata, total, known, self.scheme, int(seed), plans))
        deals = [partial(plan.deal, rows, number) for plan in plans for number, rows in enumerate(blocks)]
        return np.concatenate(parallel_map(operator.call, deals)).reshape(self.n_repeats, -1)

    def get_metadata_routing(self) -> Any:
        """Ask for `groups`, when scikit-learn's metadata routing is switched on."""
        from sklearn.utils.metadata_routing import MetadataRequest

        request = MetadataRequest(owner=type(self).__name__)
        request.split.add_request(param="groups", alias=True)
        return request

    def _check(self) -> None:
        counts = {"n_splits": 2, "n_repeats": 1} | ({} if self.n_clusters is None else {"n_clusters": 1})
        for name, least in counts.items():
            if not isinstance(value := getattr(self, name), Integral) or int(value) < least:
                raise InputError(f"{name} is {value!r}. Pass a whole number of at least {least}.")
        if self.scheme not in SCHEMES:
            raise InputError(f'There is no scheme "{self.scheme}". {suggestion(str(self.scheme), SCHEMES)}')
        if sum(source is not None for source in (self.n_clusters, self.labels, self.clusterer)) > 1:
            raise InputError("n_clusters, labels and clusterer each say where the clusters come from. Pass only one.")

    def _strata(self, X: Any, y: Any, seed: int) -> tuple[np.ndarray, Strata]:
        """Each row's stratum, and what the strata are."""
        labels = self._cluster(X, seed) if self.labels is None else self.labels
        cluster = _codes(_of_length(labels, row_count(labels if X is None else X), "labels"))
        if not self.stratify:
            return cluster, Strata.of(np.arange(cluster.max() + 1))
        if y is None:
            raise InputError("stratify=True balances y, and there is none. Pass y to split.")
        target = _target_codes(_of_length(y, len(cluster), "y"))
        stratum = _codes(cluster.astype(np.int64) * (target.max() + 1) + target)
        example = np.empty(stratum.max() + 1, np.intp)
        example[stratum] = np.arange(len(stratum))
        return stratum, Strata.of(cluster[example], target[example])

    def _cluster(self, X: Any, seed: int) -> np.ndarray:
        from ..kmeans.estimator import KMeans
        from ..kmeans.sample import has_distinct

        Z = _z_scores(X)
        if self.clusterer is not None:
            return copy.deepcopy(self.clusterer).fit_predict(Z)
        k = self.n_clusters
        if k is None:
            least = 1 if self.scheme == "stratified" else self.n_splits
            k = max(least, min(len(Z) // (ROWS_PER_CLUSTER * self.n_splits), MAX_DEFAULT_CLUSTERS))
            k = k if has_distinct(Z, k) else len(distinct_rows(Z).rows)
        return KMeans(n_clusters=k, random_state=seed).fit_predict(Z)


def _z_scores(X: Any) -> np.ndarray:
    """X with every varying feature at mean 0 and standard deviation 1, and NaN at the mean."""
    if hasattr(X, "toarray") or np.asarray(X).dtype.kind != "f":
        X = as_matrix(X)
    X = np.asarray(X)
    missing = np.isnan(X)
    X = as_matrix(np.where(missing, 0, X)).astype(np.float64, copy=False)
    present = np.maximum(len(X) - missing.sum(axis=0), 1)
    # Subtracting one of a feature's own values makes a constant exactly zero, however it rounds.
    X = np.where(missing, 0, X - X[missing.argmin(axis=0), np.arange(X.shape[1])])
    X = np.where(missing, 0, X - X.sum(axis=0) / present)
    spread = np.sqrt(np.einsum("ij,ij->j", X, X) / np.maximum(present - 1, 1))
    return X / np.where(spread > 0, spread, 1)


def _of_length(values: Any, n_rows: int, name: str) -> np.ndarray:
    # NumPy would turn a list of text and NaN into text, and so hide the nulls.
    array = np.asarray(values)
    if array.dtype.kind == "U" and not isinstance(values, np.ndarray):
        array = np.array(values, object)
    if array.ndim not in (1, 2) or len(array) != n_rows or not array.size:
        raise InputError(f"{name} has shape {array.shape}, and X has {n_rows} rows. Pass one value for each row.")
    return array[:, 0] if array.shape[1:] == (1,) else array


def _is_null(values: np.ndarray) -> np.ndarray:
    if values.dtype != object:
        return values != values
    # pandas' NA compares to neither True nor False.
    return np.frompyfunc(lambda value: value is None or str(value == value) != "True", 1, 1)(values).astype(bool)


def _codes(values: np.ndarray) -> np.ndarray:
    """Integers from 0 with no gaps, equal where `values` are: or whole rows of them, if it is a matrix."""
    if values.ndim == 2:
        values = distinct_rows(np.column_stack([_codes(column) for column in values.T])).inverse
    elif values.dtype == object:
        seen: dict[Any, int] = {}
        pairs = zip(values, _is_null(values), strict=True)
        values = np.array([-1 if null else seen.setdefault(value, len(seen)) for value, null in pairs])
    if values.dtype.kind != "i" or int(values.max()) - int(low := values.min()) > len(values):
        return np.unique(values, return_inverse=True)[1].astype(np.int32)
    offsets = np.subtract(values, low, dtype=np.intp)
    return (np.cumsum(np.bincount(offsets) > 0, dtype=np.int32) - 1).take(offsets)


def _group_codes(groups: np.ndarray) -> np.ndarray:
    return np.where(_is_null(groups).reshape(len(groups), -1).all(axis=1), -1, _codes(groups))


def _target_codes(y: np.ndarray) -> np.ndarray:
    if y.ndim == 2:
        return _codes(np.column_stack([_target_codes(column) for column in y.T]))
    if y.dtype.kind in "iufmM":
        numbers = np.where(_is_null(y), np.nan, y.astype(np.float64))
        if (edges := quantile_edges(numbers[target_sample(len(y))])) is not None:
            return quantile_of(numbers, edges)
    return _codes(y)
