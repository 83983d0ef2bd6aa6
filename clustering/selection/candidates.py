"""An algorithm with its settings, tried on a sample, and how stable its clusters are."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ...errors import InputError
from ..core.blocks import ArrayBlocks, sample_indices
from ..core.method import NOISE, BlockMethod, Fit, Method, SampleMethod, Sweep, WholeMethod
from ..jit.threads import parallel_map
from ..kmeans.method import KMeansMethod
from ..rules.centre import NearestCentre
from ..scores.silhouette import metric_subset
from ..spanning_tree.method import SpanningTreeMethod, tree_rows
from .stability import Relabelled, Stability, stability, subsamples

_ROWS = 2_048, 4_096  # the least and the most that are clustered again
_ROWS_PER_CLUSTER = 40
_LEAST_MEMBERS = 8  # a cluster with fewer rows in the sample is given this many, if it has them
_MOST_CLUSTERS = 256  # more than this are a quantisation, which a sample cannot fit again
_QUICK_VALUES = 2**17  # rows × features up to which k-means gets five subsamples; everything else gets three


@dataclass(frozen=True, eq=False)
class Candidate:
    """A sweep, with the labels that it gives a sample that all the candidates share."""

    algorithm: str
    options: Mapping[str, Any]  # those that select it, beyond the job's own
    method: Method
    sweep: Sweep
    rows: np.ndarray
    labels: np.ndarray
    is_rough: bool = False  # whether it was only begun, far enough to lose; it then has no stability

    @classmethod
    def of(
        cls, algorithm: str, options: Mapping[str, Any], method: Method, sweep: Sweep, rows: np.ndarray
    ) -> "Candidate":
        labels = sweep.labels if sweep.labels is not None and len(sweep.labels) == len(rows) else None
        if type(method) is KMeansMethod:
            labels = NearestCentre(sweep.start, method.metric).assign(rows).labels
        elif labels is None:
            labels = fit_rows(replace(method, weights=None), rows, sweep).rule.assign(rows).labels
        return cls(algorithm, options, method, sweep, rows, labels)

    @property
    def k(self) -> int:
        return int(self.sweep.chosen)

    @cached_property
    def refits(self) -> "Refits":
        return refit(self.method, {"k": self.k}, self.rows, self.labels, len(self.rows))

    @property
    def stability(self) -> float:
        return np.nan if self.is_rough else self.refits.stability(self.labels).overall


class Judged(NamedTuple):
    candidate: Candidate
    groups: float  # how many it proves; 1 if none


def fit_rows(method: Method, X: np.ndarray, sweep: Sweep) -> Fit:
    """The fit of any kind of method to rows in memory."""
    if isinstance(method, BlockMethod):
        return method.fit(ArrayBlocks(X), sweep)
    assert isinstance(method, SampleMethod | WholeMethod)
    return method.fit(X, sweep)


class Refits(NamedTuple):
    """Subsamples of some rows, each clustered on its own."""

    rows: np.ndarray  # positions among the rows that were offered
    subsamples: list[Relabelled]  # with positions among `rows`

    def stability(self, labels: np.ndarray) -> Stability:
        """That of any clusters of the rows that were offered."""
        count = int(labels.max()) + 1
        if count == 1 or not self.subsamples:
            value = 1.0 if count == 1 else np.nan
            return Stability(value, np.full(max(count, 0), value))
        return stability(labels[self.rows], self.subsamples, count)


def refit(method: Method, params: Mapping[str, Any], X: np.ndarray, labels: np.ndarray, n_rows: int) -> Refits:
    """Cluster subsamples of X again, with `method` held at the `params` of the fit that gave `labels`.

    X is all of `n_rows` rows or a sample of them, and each row counts once.
    """
    count, rng = int(labels.max()) + 1, np.random.default_rng(method.seed)
    if not 1 < count <= _MOST_CLUSTERS:
        return Refits(np.empty(0, int), [])
    # A narrow gap, which the tree saw among all its rows, is lost among fewer.
    least = tree_rows(X.shape[1]) if isinstance(method, SpanningTreeMethod) else 0
    rows = sample_indices(len(X), max(int(np.clip(_ROWS_PER_CLUSTER * count, *_ROWS)), least), rng)
    for label in np.flatnonzero(np.bincount(labels[rows] - NOISE, minlength=count + 1)[1:] < _LEAST_MEMBERS):
        rows = np.union1d(rows, np.flatnonzero(labels == label)[:_LEAST_MEMBERS])
    held = _held(method, params, len(rows) / n_rows)

    def relabel(draw: tuple[np.ndarray, int]) -> Relabelled:
        positions, seed = draw
        subsample = metric_subset(X, rows[positions], method.metric)
        try:
            return Relabelled(positions, own_labels(replace(held, seed=seed), subsample))
        except InputError:  # too few rows are left for these settings, so nothing of the clusters comes back
            return Relabelled(positions, np.full(len(positions), NOISE))

    is_quick = type(method) is KMeansMethod and len(rows) * X.shape[1] <= _QUICK_VALUES
    draws = [(positions, int(rng.integers(2**32))) for positions in subsamples(len(rows), rng, 5 if is_quick else 3)]
    # A graph's search for communities keeps one thread busy, so several are run side by side.
    return Refits(rows, parallel_map(relabel, draws, None if isinstance(method, SampleMethod) else 1))


def _held(method: Method, params: Mapping[str, Any], share: float) -> Method:
    """The method with the choices of a fit fixed, as far as they carry over to this share of the rows."""
    fixed: dict[str, Any] = {
        "k_min": None,
        "k_max": None,
        "height": None,
        "weights": None,
        "tree": None,
        "spread": None,
    }
    fixed |= {name: params[name] for name in ("k", "covariance", "linkage", "splitter", "threshold") if name in params}
    if "k" in params:
        fixed["min_size"] = None
    else:
        # Among far fewer rows, a radius or a count of neighbours means something else, so the method chooses anew.
        fixed |= {name: params.get(name) if share > 0.5 else None for name in ("eps", "min_samples", "min_size")}
    own = {field.name for field in fields(method)}
    return replace(method, **{name: value for name, value in fixed.items() if name in own})


def own_labels(method: Method, X: np.ndarray) -> np.ndarray:
    """The labels that a method gives the rows of X when it sees no others."""
    if (labels := method.partition(X)) is not None:
        return labels
    if (sweep := method.sweep(X, len(X))).labels is not None:
        return sweep.labels
    fit = fit_rows(method, X, sweep)
    return (fit.assignment or fit.rule.assign(X)).labels
