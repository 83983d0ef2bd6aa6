"""Cluster-stratified folds for scikit-learn's `cv=`."""

import copy
import operator
from collections.abc import Callable, Iterator
from functools import partial
from numbers import Integral
from typing import Any

import numpy as np

from ...errors import InputError
from ..core.checks import check_count, check_option
from ..core.distinct import distinct_rows
from ..core.estimator import Parameters
from ..core.inputs import DEFAULT_SEED, random_generator
from ..jit.threads import parallel_map
from .columns import codes, examples, group_codes, of_length, row_count, target_codes, z_scores
from .dealer import SCHEMES, Dealer
from .plan import CodedRows
from .splits import Splits
from .strata import Strata

BLOCK_ROWS = 1 << 20  # enough blocks to share among threads, few enough that their tallies stay small
ROWS_PER_CLUSTER = 10  # by default a cluster has about this many rows for each fold
MAX_DEFAULT_CLUSTERS = 50  # more cost time and were not seen to help


class ClusterKFold(Parameters):
    """K folds that each hold the same share of every cluster.

    n_splits: the number of folds.
    n_clusters: how many k-means clusters to find in z-scored X. By default, up to 50, by the number of rows.
    labels: each row's cluster, of any type, instead of clustering X.
    clusterer: an object with `fit_predict` to use instead of k-means. A copy of it is fitted to z-scored X.
    stratify: also balance the classes of y, or its deciles if it is continuous. y may have several columns, such as a
        0/1 matrix of labels, or hold a list of labels for each row.
    n_repeats: how many different sets of folds to give, one after another.
    scheme: "stratified", or "leave-cluster-out" to keep each cluster in one fold. A negative label is then noise.
    random_state: seeds k-means and the shuffle. None is a fixed seed.

    X may be a frame with categories, text, dates and nulls.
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
            yield from Splits(folds).pairs(range(self.n_splits))

    def assign(self, X: Any, y: Any = None, groups: Any = None) -> np.ndarray:
        """(n_repeats, rows): each row's fold. X may be None if there are labels."""
        self._check()
        seed = DEFAULT_SEED if self.random_state is None else self.random_state
        if not isinstance(seed, Integral):
            seed = random_generator(seed).integers(2**63)
        stratum, strata = self._strata(X, y, int(seed))
        group = None if groups is None else group_codes(of_length(groups, len(stratum), "groups"))
        if group is not None and _is_placeholder(X) and not group.any():  # how `lightgbm.cv` says that there are none
            group = None
        known = np.full(0 if group is None else group.max() + 1, -1, np.int32)
        cuts = [slice(start, start + BLOCK_ROWS) for start in range(0, len(stratum), BLOCK_ROWS)]
        blocks = [CodedRows(stratum[cut], None if group is None else group[cut]) for cut in cuts]
        dealer = Dealer(strata, self.n_splits, self.scheme, int(seed))
        plans = [dealer.next_repeat(partial(_applied, blocks), known) for _ in range(self.n_repeats)]
        deals = [partial(plan.deal, rows, number) for plan in plans for number, rows in enumerate(blocks)]
        return np.concatenate(parallel_map(operator.call, deals)).reshape(self.n_repeats, -1)

    def get_metadata_routing(self) -> Any:
        """Ask for `groups`, when scikit-learn's metadata routing is switched on."""
        from sklearn.utils.metadata_routing import MetadataRequest

        request = MetadataRequest(owner=type(self).__name__)
        request.split.add_request(param="groups", alias=True)
        return request

    def _check(self) -> None:
        check_count("n_splits", self.n_splits, 2)
        check_count("n_repeats", self.n_repeats)
        check_count("n_clusters", 1 if self.n_clusters is None else self.n_clusters)
        check_option("scheme", self.scheme, SCHEMES)
        if sum(source is not None for source in (self.n_clusters, self.labels, self.clusterer)) > 1:
            raise InputError("n_clusters, labels and clusterer each say where the clusters come from. Pass only one.")

    def _strata(self, X: Any, y: Any, seed: int) -> tuple[np.ndarray, Strata]:
        """Each row's stratum, and what the strata are."""
        labels = self._cluster(X, seed) if self.labels is None else self.labels
        labels = of_length(labels, row_count(labels if X is None else X), "labels")
        cluster = codes(labels)
        ids = np.arange(cluster.max() + 1)
        if self.scheme != "stratified" and labels.ndim == 1 and labels.dtype.kind == "i":
            ids -= np.count_nonzero(labels[examples(cluster)] < 0)  # noise stays negative
        if not self.stratify:
            return cluster, Strata.of(ids)
        if y is None:
            raise InputError("stratify=True balances y, and there is none. Pass y to split.")
        target, target_labels = target_codes(of_length(y, len(cluster), "y"))
        stratum = codes(cluster.astype(np.int64) * (target.max() + 1) + target)
        example = examples(stratum)
        if target_labels:
            return stratum, Strata.of(ids[cluster[example]], labels=target_labels.of_each(target[example]))
        return stratum, Strata.of(ids[cluster[example]], target[example])

    def _cluster(self, X: Any, seed: int) -> np.ndarray:
        from ..kmeans.estimator import KMeans
        from ..kmeans.sample import has_distinct

        if _is_placeholder(X):
            raise InputError(
                f"X has shape {X.shape}, and so no features to cluster. Reshape it to a matrix, or pass labels. "
                "lightgbm.cv hands a splitter no features: give it folds=list(cv.split(X, y))."
            )
        Z = z_scores(X)
        if self.clusterer is not None:
            return copy.deepcopy(self.clusterer).fit_predict(Z)
        k = self.n_clusters
        if k is None:
            least = 1 if self.scheme == "stratified" else self.n_splits
            k = max(least, min(len(Z) // (ROWS_PER_CLUSTER * self.n_splits), MAX_DEFAULT_CLUSTERS))
            k = k if has_distinct(Z, k) else len(distinct_rows(Z).rows)
        return KMeans(n_clusters=k, random_state=seed).fit_predict(Z)


def _applied(blocks: list[CodedRows], function: Callable[[CodedRows], Any]) -> list[Any]:
    return parallel_map(function, blocks)


def _is_placeholder(X: Any) -> bool:
    """Whether X only says how many rows there are, as the one from `lightgbm.cv` does."""
    return isinstance(X, np.ndarray) and X.ndim == 1
