"""Hierarchies as the pipeline runs them."""

from abc import abstractmethod
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from ...errors import InputError
from ..core.blocks import sample_indices
from ..core.exemplars import condensed, every_row
from ..core.hysteresis import CUT_MARGIN, CUT_MARGIN_ACROSS_GAPS, HEIGHT_SLACK, Rival, carried_or_fresh
from ..core.inputs import random_generator
from ..core.method import NOISE, Fit, KMethod, Previous, Sweep, WholeMethod
from ..core.weights import first_copies, stand_in_rows
from ..kmeans.path import KMeansPath
from ..rules.exemplar import NearestExemplar
from ..scores.dispersion import dispersion
from ..scores.silhouette import metric_subset
from ..selection.sweep import Partition, sweep_k
from . import limits
from .continuation import Continuation
from .cuts import branches, clusters_at, coarsened, cut, numbered_by_size
from .gaps import sweep_gaps
from .linkages import Linkage
from .trees import agglomerative_tree, divisive_tree

_SWEPT_ROWS = 2**16  # on which cuts are scored: several hundred for each of the most clusters that a sweep reaches
_TOP = 128  # branches; past every K that a sweep reaches by itself, so that its cuts need only the top of the tree
_PROBE = 4096  # rows on which a compact rule is tried, for a standard error of 0.3 %
_MOST_WRONG = 0.03  # of the rows; each that the rule mislabels changes cluster the next night
_MOST_KEPT = 2**23  # values (64 MB) up to which a rule that errs more keeps every row instead


class _Start(NamedTuple):
    tree: np.ndarray
    labels: np.ndarray  # NOISE for a stray row, which has yet to be given to a cluster
    notes: tuple[str, ...] = ()


@dataclass(frozen=True, kw_only=True)
class _HierarchyMethod(KMethod, WholeMethod):
    """Given the `tree` of an earlier fit to the same rows, it only cuts again."""

    takes_weights = True

    height: float | None = None
    tree: np.ndarray | None = field(default=None, compare=False, repr=False)

    @abstractmethod
    def _build(self, X: np.ndarray, weights: np.ndarray | None, params: dict[str, Any]) -> np.ndarray: ...

    @abstractmethod
    def _joining(self, params: dict[str, Any]) -> Linkage | None:
        """The linkage whose heights match this tree's, as `Continuation` takes it."""

    @abstractmethod
    def _params(self, X: np.ndarray, previous: Previous | None) -> dict[str, Any]: ...

    def sweep(self, X: np.ndarray, n_rows: int, previous: Previous | None = None, whole_curve: bool = False) -> Sweep:
        if self.tree is not None and len(self.tree) != len(X) - 1:
            raise InputError(f"The saved tree has {len(self.tree) + 1:,} rows, not {len(X):,}. Pass --fresh to refit.")
        tree = self._build(X, self.weights, self._params(X, previous)) if self.tree is None else self.tree
        n_rows = self.counted_rows(n_rows)
        sweep = self._choose_cut(X, n_rows, tree, previous.params.get("k") if previous else None, whole_curve)
        if previous is None or self.tree is not None or self.metric.name == "precomputed" or self._cuts_at_gaps:
            return sweep
        return self._continued(X.astype(np.float64, copy=False), n_rows, sweep, previous)

    def fit(self, X: np.ndarray, sweep: Sweep, previous: Previous | None = None) -> Fit:
        tree, labels, _ = sweep.start
        X, notes = X.astype(np.float64, copy=False), list(sweep.start.notes)
        if len(strays := np.flatnonzero(labels == NOISE)):
            labels = self._with_strays_placed(X, labels, strays)
            notes.append(f"{len(strays):,} stray rows, which the cut leaves outside every cluster, joined the nearest.")
        rule = every_row(X, labels, metric=self.metric, centres=self._centres(X, labels))
        distance = rule.centre_distances(X, labels)
        rule = replace(rule, scale=float(np.sqrt(np.average(distance**2, weights=self.weights))))
        rng = random_generator(self.seed)
        compact, probe = (
            condensed(rule, X, np.unique(labels, return_index=True)[1], rng),
            sample_indices(len(X), _PROBE, rng),
        )
        if (wrong := np.mean(compact.assign(X[probe]).labels != labels[probe])) <= _MOST_WRONG:
            rule = compact
        elif X.size > _MOST_KEPT:
            rule = compact
            notes.append(
                f"The saved model gives about {wrong:.0%} of the rows another label, so the next run will move about "
                "as many. Pass --sample N, or use kmeans, for a table this large."
            )
        params = {"k": int(sweep.chosen), "height": self.height, "choose": self.choose, **self._params(X, previous)}
        return Fit(rule, params, {}, rule.assignment(labels, distance), tree, tuple(notes))

    @property
    def _is_automatic(self) -> bool:
        return self.k is None and self.height is None

    @property
    def _cuts_at_gaps(self) -> bool:
        """Whether the cut only ever follows gaps, which a change of a few rows does not move."""
        return False

    def _continued(self, X: np.ndarray, n_rows: int, fresh: Sweep, previous: Previous) -> Sweep:
        """The sweep of a tree that keeps the previous clusters, unless the exact tree does too or is clearly better."""
        earlier, params = numbered_by_size(previous.rule.assign(X).labels), self._params(X, previous)
        weights = self.weights

        def build(rows: np.ndarray) -> np.ndarray:
            return self._build(X[rows], None if weights is None else weights[rows], params)

        continuation = Continuation(X, build, self._joining(params), self.metric, weights)

        def carry() -> Rival[Sweep] | None:
            kept = self._constrained(continuation, n_rows, earlier, fresh)
            return None if kept is None else Rival(kept, kept.start.labels, kept.chosen)

        def is_clearly_beaten(kept: Sweep) -> bool:
            # Other trees often halve the sum of squares by luck, and it is their heights that keep them in check.
            luck = CUT_MARGIN if continuation.seeks_least_squares else 1
            margin, rival = CUT_MARGIN_ACROSS_GAPS if fresh.verdict == "clear" else luck, cut(tree, int(kept.chosen))
            new, old = (dispersion(X, labels, weights).within_ss for labels in (rival, kept.start.labels))
            return new < (1 - margin) * old

        tree, labels, _ = fresh.start
        sweep, outcome = carried_or_fresh(
            previous, earlier, Rival(fresh, labels, fresh.chosen), carry, is_clearly_beaten
        )
        slack = "" if self.height is None else f" They hold while within a factor of {HEIGHT_SLACK} of --height."
        notes = {
            "replaced": ("A fresh tree was clearly better than the previous clusters, and replaced them.",),
            "kept": (f"The tree was constrained to keep the previous clusters.{slack} --fresh builds the exact tree.",),
        }
        return replace(sweep, start=sweep.start._replace(notes=notes.get(outcome, ())))

    def _constrained(self, continuation: Continuation, n_rows: int, earlier: np.ndarray, fresh: Sweep) -> Sweep | None:
        """The cut of the constrained tree. Without clear gaps, an automatic K changes only if both trees say so."""
        in_doubt = self._is_automatic and fresh.verdict == "weak" and earlier.any()
        k = max(int(earlier.max()) + 1, self.k_min or 1) if in_doubt else int(fresh.chosen)
        if (tree := continuation.tree(earlier, k, self.height)) is None:
            return None
        if self._is_automatic and not in_doubt:
            return replace(fresh, start=_Start(tree, cut(tree, k)))
        sweep = self._choose_cut(continuation.X, n_rows, tree, k, False)
        if in_doubt and sweep.chosen not in (k, fresh.chosen):
            reason = f"K = {k} is kept from the previous run, as no other is clearly better."
            return replace(sweep, chosen=k, verdict="weak", reason=reason, start=_Start(tree, cut(tree, k)))
        return sweep

    def _choose_cut(
        self, X: np.ndarray, n_rows: int, tree: np.ndarray, previous_k: int | None, whole_curve: bool
    ) -> Sweep:
        k = self.k if self.height is None else clusters_at(tree, self.height)
        rows = self._swept_rows(X, k)
        top, leaves = coarsened(tree, min(_TOP, len(X)))

        def partition_at(size: int) -> Partition:
            groups = branches(top, size)[leaves[rows]] if size <= _TOP else branches(tree, size)[: len(X)][rows]
            height = float(tree[-size, 2]) if size < len(X) else 0.0
            return Partition(np.cumsum(np.bincount(groups) > 0)[groups] - 1, {"height": height})

        swept = X if isinstance(rows, slice) else metric_subset(X, rows, self.metric)
        sweep = sweep_k(swept, partition_at, **self.sweep_options(n_rows, previous_k, whole_curve, k=k))
        if self.height is not None:
            sweep = replace(sweep, reason=f"A cut at height {self.height:g} leaves {k:,} clusters. {sweep.reason}")
        return replace(sweep, start=_Start(tree, cut(tree, int(sweep.chosen))))

    def _swept_rows(self, X: np.ndarray, k: int | None) -> np.ndarray | slice:
        """A sample might have too few distinct rows for a K that the user asked for."""
        if self.weights is not None:
            return self._stand_ins(self.weights, every_row=bool(k or self.k_min))
        if k or self.k_min or self.metric.name == "precomputed":
            return slice(None)
        return sample_indices(len(X), _SWEPT_ROWS, random_generator(self.seed))

    def _stand_ins(self, weights: np.ndarray, every_row: bool) -> np.ndarray:
        rows = stand_in_rows(weights, len(weights) if self.metric.name == "precomputed" else _SWEPT_ROWS, every_row)
        return rows if every_row else rows[sample_indices(len(rows), _SWEPT_ROWS, random_generator(self.seed))]

    def _with_strays_placed(self, X: np.ndarray, labels: np.ndarray, strays: np.ndarray) -> np.ndarray:
        members, placed = np.flatnonzero(labels != NOISE), labels.copy()
        exemplars = members if self.metric.name == "precomputed" else X[members]
        placed[strays] = NearestExemplar(exemplars, labels[members], metric=self.metric).assign(X[strays]).labels
        return placed

    def _centres(self, X: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Each cluster's mean or, in a table of distances, the item with the least total distance to the others."""
        sizes, weights = np.bincount(labels), np.ones(len(X)) if self.weights is None else self.weights
        if self.metric.name == "precomputed":
            totals = [(row * weights)[labels == label].sum() for row, label in zip(X, labels, strict=True)]
            return np.lexsort((totals, labels))[np.cumsum(sizes) - sizes]
        sums = np.column_stack([np.bincount(labels, column * weights) for column in X.T])
        return self.metric.prepare(sums / np.bincount(labels, weights)[:, None])


@dataclass(frozen=True, kw_only=True)
class AgglomerativeMethod(_HierarchyMethod):
    """The linkage defaults to Ward's, or to average for a metric that Ward's cannot honour."""

    linkage: str | None = None

    def __post_init__(self) -> None:
        _ = self._linkage  # which checks it against the metric

    def memory(self, n_rows: int, n_features: int) -> int:
        linkage = self._linkage if self.tree is None else Linkage.SINGLE  # which needs no more than a cut does
        return limits.agglomerative_memory(n_rows, n_features, linkage, self.metric)

    @property
    def _linkage(self) -> Linkage:
        default = "ward" if self.metric.has_means and self.metric.name != "cosine" else "average"
        return Linkage.named(self.linkage or default, self.metric)

    @property
    def _cuts_at_gaps(self) -> bool:
        return self._is_automatic and self.choose == "auto" and self._linkage == Linkage.SINGLE

    def _build(self, X: np.ndarray, weights: np.ndarray | None, params: dict[str, Any]) -> np.ndarray:
        return agglomerative_tree(X, self._linkage, self.metric, weights)

    def _joining(self, params: dict[str, Any]) -> Linkage | None:
        return self._linkage

    def _params(self, X: np.ndarray, previous: Previous | None) -> dict[str, Any]:
        return {"linkage": self._linkage.name.lower()}

    def _choose_cut(
        self, X: np.ndarray, n_rows: int, tree: np.ndarray, previous_k: int | None, whole_curve: bool
    ) -> Sweep:
        if self._cuts_at_gaps:
            swept, rows = tree, np.arange(len(X))
            if self.weights is not None:  # whether a branch is sizeable depends on its weight
                rows = self._stand_ins(self.weights, every_row=True)
                swept = self._build(metric_subset(X, rows, self.metric), None, {})
            if sweep := sweep_gaps(swept, self.k_min or 1, self.k_max, previous_k):
                return replace(sweep, start=_Start(tree, sweep.start[first_copies(rows)]))
        return super()._choose_cut(X, n_rows, tree, previous_k, whole_curve)


@dataclass(frozen=True, kw_only=True)
class DivisiveMethod(_HierarchyMethod):
    """The splitter defaults to the one that suits the table's size."""

    splitter: str | None = None

    def memory(self, n_rows: int, n_features: int) -> int:
        if self.tree is not None:
            return limits.agglomerative_memory(n_rows, n_features, Linkage.SINGLE, self.metric)
        splitter = self.splitter or limits.default_splitter(n_rows, n_features, self.metric)
        return limits.divisive_memory(n_rows, n_features, splitter, self.metric)

    def _build(self, X: np.ndarray, weights: np.ndarray | None, params: dict[str, Any]) -> np.ndarray:
        return divisive_tree(X, params["splitter"], self.metric, random_generator(self.seed), weights)

    def _joining(self, params: dict[str, Any]) -> Linkage | None:
        return Linkage.COMPLETE if params["splitter"] == "diana" else None

    def _choose_cut(
        self, X: np.ndarray, n_rows: int, tree: np.ndarray, previous_k: int | None, whole_curve: bool
    ) -> Sweep:
        """An early split often runs through a cluster and blurs every cut below it, so k-means counts the clusters."""
        if not (self._is_automatic and self.choose == "auto" and self.metric.has_means):
            return super()._choose_cut(X, n_rows, tree, previous_k, whole_curve)
        rows = X[self._swept_rows(X, None)]
        path = KMeansPath(rows, self.metric, self.seed)
        found = sweep_k(rows, lambda k: Partition(path[k].labels), **self.sweep_options(n_rows, previous_k))
        fixed = replace(self, k=int(found.chosen), k_max=int(found.curve["k"][-1]))
        own = fixed._choose_cut(X, n_rows, tree, previous_k, whole_curve)
        reason = f"K comes from k-means on the same rows: {found.reason}"
        return replace(found, curve=own.curve, reason=reason, start=own.start)

    def _params(self, X: np.ndarray, previous: Previous | None) -> dict[str, Any]:
        # A table that grows or shrinks past the size at which the default changes keeps its kind of tree for a while.
        earlier = previous.params.get("splitter") if previous else None
        suitable = [
            limits.default_splitter(size, X.shape[1], self.metric) for size in (len(X), len(X) // 3, len(X) * 3)
        ]
        return {"splitter": self.splitter or (earlier if earlier in suitable else suitable[0])}
