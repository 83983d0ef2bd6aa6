"""Hierarchies as the pipeline runs them."""

from abc import abstractmethod
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from ...errors import InputError
from ..blocks import sample_indices
from ..estimator import random_generator
from ..exemplars import condensed, every_row
from ..method import NOISE, Fit, Previous, Sweep, WholeMethod
from ..rules.exemplar import NearestExemplar
from ..selection.sweep import Partition, sweep_k
from . import limits
from .cuts import branches, clusters_at, coarsened, cut
from .gaps import sweep_gaps
from .linkages import Linkage
from .trees import agglomerative_tree, divisive_tree

_SWEPT_ROWS = 2**16  # on which cuts are scored: several hundred for each of the most clusters that a sweep reaches
_TOP = 128  # branches; past every K that a sweep reaches by itself, so that its cuts need only the top of the tree


class _Start(NamedTuple):
    tree: np.ndarray
    labels: np.ndarray  # NOISE for a stray row, which has yet to be given to a cluster


@dataclass(frozen=True, kw_only=True)
class _HierarchyMethod(WholeMethod):
    """Given the `tree` of an earlier fit to the same rows, it only cuts again."""

    k: int | None = None
    k_min: int | None = None
    k_max: int | None = None
    choose: str = "auto"
    height: float | None = None
    tree: np.ndarray | None = field(default=None, compare=False, repr=False)

    @abstractmethod
    def _build(self, X: np.ndarray, previous: Previous | None) -> np.ndarray: ...

    @abstractmethod
    def _params(self, X: np.ndarray, previous: Previous | None) -> dict[str, Any]: ...

    def sweep(self, X: np.ndarray, n_rows: int, previous: Previous | None = None, survey: bool = False) -> Sweep:
        if self.tree is not None and len(self.tree) != len(X) - 1:
            raise InputError(f"The saved tree has {len(self.tree) + 1:,} rows, not {len(X):,}. Pass --fresh to refit.")
        tree = self._build(X, previous) if self.tree is None else self.tree
        return self._choose_cut(X, n_rows, tree, previous.params.get("k") if previous else None, survey)

    def fit(self, X: np.ndarray, sweep: Sweep, previous: Previous | None = None) -> Fit:
        tree, labels = sweep.start
        X, notes = X.astype(np.float64, copy=False), []
        if len(strays := np.flatnonzero(labels == NOISE)):
            labels = self._with_strays_placed(X, labels, strays)
            notes.append(f"{len(strays):,} stray rows, which the cut leaves outside every cluster, joined the nearest.")
        rule = every_row(X, labels, metric=self.metric, centres=self._centres(X, labels))
        distance = rule.centre_distances(X, labels)
        rule = replace(rule, scale=float(np.sqrt(np.mean(distance**2))))
        rule = condensed(rule, X, np.unique(labels, return_index=True)[1], random_generator(self.seed))
        params = {"k": int(sweep.chosen), "height": self.height, "choose": self.choose, **self._params(X, previous)}
        return Fit(rule, params, {}, rule.assignment(labels, distance), tree, tuple(notes))

    def _choose_cut(self, X: np.ndarray, n_rows: int, tree: np.ndarray, previous_k: int | None, survey: bool) -> Sweep:
        k = self.k if self.height is None else clusters_at(tree, self.height)
        rows = self._swept_rows(X, k)
        top, leaves = coarsened(tree, min(_TOP, len(X)))

        def partition_at(size: int) -> Partition:
            groups = branches(top, size)[leaves[rows]] if size <= _TOP else branches(tree, size)[: len(X)][rows]
            height = float(tree[-size, 2]) if size < len(X) else 0.0
            return Partition(np.cumsum(np.bincount(groups) > 0)[groups] - 1, {"height": height})

        options: dict[str, Any] = {name: getattr(self, name) for name in ("k_min", "k_max", "choose", "metric", "seed")}
        sweep = sweep_k(X[rows], partition_at, k=k, previous_k=previous_k, survey=survey, n_rows=n_rows, **options)
        if self.height is not None:
            sweep = replace(sweep, reason=f"A cut at height {self.height:g} leaves {k:,} clusters. {sweep.reason}")
        return replace(sweep, start=_Start(tree, cut(tree, int(sweep.chosen))))

    def _swept_rows(self, X: np.ndarray, k: int | None) -> np.ndarray | slice:
        """A sample might have too few distinct rows for a K that the user asked for."""
        if k or self.k_min or self.metric.name == "precomputed":
            return slice(None)
        return sample_indices(len(X), _SWEPT_ROWS, random_generator(self.seed))

    def _with_strays_placed(self, X: np.ndarray, labels: np.ndarray, strays: np.ndarray) -> np.ndarray:
        members, placed = np.flatnonzero(labels != NOISE), labels.copy()
        exemplars = members if self.metric.name == "precomputed" else X[members]
        placed[strays] = NearestExemplar(exemplars, labels[members], metric=self.metric).assign(X[strays]).labels
        return placed

    def _centres(self, X: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Each cluster's mean or, in a table of distances, the item with the least total distance to the others."""
        sizes = np.bincount(labels)
        if self.metric.name == "precomputed":
            totals = [row[labels == label].sum() for row, label in zip(X, labels, strict=True)]
            return np.lexsort((totals, labels))[np.cumsum(sizes) - sizes]
        sums = np.column_stack([np.bincount(labels, column) for column in X.T])
        return self.metric.prepare(sums / sizes[:, None])


@dataclass(frozen=True, kw_only=True)
class AgglomerativeMethod(_HierarchyMethod):
    """The linkage defaults to Ward's, or to average for a metric that Ward's cannot honour."""

    linkage: str | None = None

    def memory(self, n_rows: int, n_features: int) -> int:
        linkage = self._linkage if self.tree is None else Linkage.SINGLE  # which needs no more than a cut does
        return limits.agglomerative_memory(n_rows, n_features, linkage, self.metric)

    @property
    def _linkage(self) -> Linkage:
        return Linkage.named(self.linkage or ("ward" if self.metric.name == "euclidean" else "average"), self.metric)

    def _build(self, X: np.ndarray, previous: Previous | None) -> np.ndarray:
        return agglomerative_tree(X, self._linkage, self.metric)

    def _params(self, X: np.ndarray, previous: Previous | None) -> dict[str, Any]:
        return {"linkage": self._linkage.name.lower()}

    def _choose_cut(self, X: np.ndarray, n_rows: int, tree: np.ndarray, previous_k: int | None, survey: bool) -> Sweep:
        automatic = self.k is None and self.height is None and self.choose == "auto"
        by_gaps = automatic and self._linkage == Linkage.SINGLE
        if by_gaps and (sweep := sweep_gaps(tree, self.k_min or 1, self.k_max, previous_k)):
            return replace(sweep, start=_Start(tree, sweep.start))
        return super()._choose_cut(X, n_rows, tree, previous_k, survey)


@dataclass(frozen=True, kw_only=True)
class DivisiveMethod(_HierarchyMethod):
    """The splitter defaults to the one that suits the table's size."""

    splitter: str | None = None

    def memory(self, n_rows: int, n_features: int) -> int:
        if self.tree is not None:
            return limits.agglomerative_memory(n_rows, n_features, Linkage.SINGLE, self.metric)
        splitter = self.splitter or limits.default_splitter(n_rows, n_features, self.metric)
        return limits.divisive_memory(n_rows, n_features, splitter, self.metric)

    def _build(self, X: np.ndarray, previous: Previous | None) -> np.ndarray:
        return divisive_tree(X, self._params(X, previous)["splitter"], self.metric, random_generator(self.seed))

    def _params(self, X: np.ndarray, previous: Previous | None) -> dict[str, Any]:
        # A table that grows or shrinks past the size at which the default changes keeps its kind of tree for a while.
        earlier = previous.params.get("splitter") if previous else None
        suitable = [
            limits.default_splitter(size, X.shape[1], self.metric) for size in (len(X), len(X) // 3, len(X) * 3)
        ]
        return {"splitter": self.splitter or (earlier if earlier in suitable else suitable[0])}
