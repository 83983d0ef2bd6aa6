"""Folds from given labels, beside scikit-learn's stratified splitters and iterative-stratification."""

from functools import partial
from typing import Any

import numpy as np

from clusterflow.clustering import ClusterKFold

from ..contest import Contest, Workload

N_FOLDS = 5
N_CLUSTERS = 10


def _tests(splitter: Any, labels: np.ndarray, groups: np.ndarray | None) -> list[np.ndarray]:
    return [test for _, test in splitter.split(labels, labels, groups)]


def _contest(peer: Any, labels: np.ndarray, groups: np.ndarray | None, seed: int) -> Contest:
    def imbalance(tests: list[np.ndarray]) -> int:
        counts = np.array([[*np.bincount(labels[test], minlength=N_CLUSTERS), len(test)] for test in tests])
        return np.ptp(counts, axis=0).max()

    def quality(ours: list[np.ndarray], theirs: list[np.ndarray]) -> tuple[bool, str]:
        mine, other = imbalance(ours), imbalance(theirs)
        return mine <= other, f"folds differ by up to {mine} rows of a cluster or in all, against {other}"

    ours = ClusterKFold(N_FOLDS, labels=labels, random_state=seed)
    return Contest(
        partial(_tests, ours, labels, groups), {type(peer).__name__: partial(_tests, peer, labels, groups)}, quality
    )


def _rows(dtype: np.dtype, seed: int) -> Contest:
    from sklearn.model_selection import StratifiedKFold

    rng = np.random.default_rng(seed)
    labels = rng.choice(N_CLUSTERS, 10_000_000, p=rng.dirichlet(np.full(N_CLUSTERS, 5.0))).astype(dtype)
    return _contest(StratifiedKFold(N_FOLDS, shuffle=True, random_state=seed), labels, None, seed)


def _groups(dtype: np.dtype, seed: int) -> Contest:
    """Groups of about ten rows, of unequal size, each with 70 % of its rows in a cluster of its own choosing."""
    from sklearn.model_selection import StratifiedGroupKFold

    rng = np.random.default_rng(seed)
    groups = rng.permutation(np.repeat(np.arange(100_000), rng.geometric(0.1, 100_000)))
    home = rng.choice(N_CLUSTERS, 100_000, p=rng.dirichlet(np.full(N_CLUSTERS, 5.0)))
    labels = np.where(rng.random(len(groups)) < 0.7, home[groups], rng.integers(N_CLUSTERS, size=len(groups)))
    return _contest(StratifiedGroupKFold(N_FOLDS), labels.astype(dtype), groups, seed)


def _multilabel(dtype: np.dtype, seed: int) -> Contest:
    """Twenty labels, from common to rare, as film genres are."""
    from iterstrat.ml_stratifiers import MultilabelStratifiedKFold

    rng = np.random.default_rng(seed)
    Y = (rng.random((100_000, 20)) < 0.5 * 0.8 ** np.arange(20)).astype(dtype)

    def tests(splitter: Any) -> list[np.ndarray]:
        return [test for _, test in splitter.split(Y, Y)]

    def quality(ours: list[np.ndarray], theirs: list[np.ndarray]) -> tuple[bool, str]:
        mine, other = (np.ptp([Y[test].sum(axis=0) for test in each], axis=0).mean() for each in (ours, theirs))
        return mine <= other, f"a label's rows differ by {mine:.2f} between folds, against {other:.2f}"

    ours = ClusterKFold(N_FOLDS, labels=np.zeros(len(Y), int), stratify=True, random_state=seed)
    peer = MultilabelStratifiedKFold(N_FOLDS, shuffle=True, random_state=seed)
    return Contest(partial(tests, ours), {"iterative-stratification": partial(tests, peer)}, quality)


WORKLOADS = [
    Workload("Folds, 10M rows", 2, 4, _rows, ("int64",)),
    Workload("Folds, 100k groups", 10, 20, _groups, ("int64",)),
    Workload("Folds, multi-label, 100k × 20", 10, 10, _multilabel, ("int64",)),
]
