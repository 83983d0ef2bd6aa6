"""DBSCAN and HDBSCAN as the pipeline runs them."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ...errors import InputError
from ..core.blocks import sample_indices
from ..core.checks import check_count, check_number, check_option
from ..core.distinct import distinct_rows
from ..core.dither import MEASURED_VALUES, dithered, value_steps
from ..core.hysteresis import SELECTION_BIASES
from ..core.inputs import random_generator
from ..core.method import NOISE, CopyingMethod, Fit, Previous, Sweep, Verdict, WholeMethod
from ..core.weights import stand_in_rows
from ..neighbours.limits import check_rows
from ..neighbours.search import kth_distances
from ..neighbours.spanning import SpanningTree, linkage_matrix, spanning_tree
from ..neighbours.table import table_k_distances
from ..neighbours.tree import build_tree
from ..scores.silhouette import metric_subset
from . import EPS_CRITERIA, choice
from .dbscan import CoreClusters, dbscan
from .eps_stability import SPECK, measure_levels
from .hdbscan import Selection, select_clusters
from .numbering import number_by_first_row
from .parameters import TREE_PASSES, concentrated_size, default_min_samples, default_min_size
from .partitioned import MAX_FEATURES, Spread, partitioned_dbscan

_SAMPLED_ROWS = 2000  # enough k-distances to draw their curve
_MAX_STAND_INS = 2**19  # copies of weighted rows on which eps is chosen: a second or two
_SIZE_FACTORS = (1 / 8, 1 / 4, 1 / 2, 2, 4, 8, 16)  # the other sizes on HDBSCAN's curve
_MAX_MIN_SAMPLES = 100  # with a given min_size to remove specks, more neighbours only cost time


@dataclass(frozen=True, kw_only=True)
class _DensityMethod(WholeMethod):
    takes_weights = True

    min_samples: int | None = None

    def __post_init__(self) -> None:
        if self.min_samples is not None:
            check_count("min_samples", self.min_samples)

    def memory(self, n_rows: int, n_features: int) -> int:
        """Time is checked in `sweep`, since it depends on how well the rows prune and not on their shape."""
        if self.metric.name == "precomputed":
            return n_rows * (4 * n_rows + 8192)
        # Float64 copies for the rows, two trees and the exemplars; then the spanning tree and its levels.
        return n_rows * (36 * n_features + 300)

    def min_samples_for(self, X: np.ndarray, previous: Previous | None) -> int:
        earlier = previous.params.get("min_samples") if previous else None
        return self.min_samples or min(earlier or default_min_samples(X, self.metric), len(X))

    def _step(self, X: np.ndarray) -> float:
        """How far a typical row is from the next value of its coarsest rounded feature."""
        if self.metric.name == "precomputed" or self.metric.is_spherical:
            return 0.0
        sample = X[sample_indices(len(X), _SAMPLED_ROWS, random_generator(self.seed))]
        return float(np.median(value_steps(sample, MEASURED_VALUES).max(axis=(0, 2))))

    def reachability_tree(self, X: np.ndarray, min_samples: int, alpha: float = 1.0) -> SpanningTree:
        _check_enough(X, min_samples)
        check_rows(X, self.metric, TREE_PASSES, min_samples, screened=True)
        return spanning_tree(X, self.metric, min_samples, alpha)


@dataclass(frozen=True, kw_only=True)
class DBSCANMethod(_DensityMethod):
    """With `spread`, a table with few features is fitted in partitions on `workers` other processes."""

    eps: float | None = None
    choose: str = "auto"
    spread: Spread | None = None
    workers: int = 1

    def __post_init__(self) -> None:
        super().__post_init__()
        check_option("way to choose eps called", self.choose, EPS_CRITERIA)
        if self.eps not in (None, np.inf):
            check_number("eps", self.eps, 0, exclusive=True)

    def sweep(self, X: np.ndarray, n_rows: int, previous: Previous | None = None, whole_curve: bool = False) -> Sweep:
        min_samples = self.min_samples_for(X, previous)
        if self.eps is not None and not whole_curve:
            return self._given(X, self.eps, min_samples)
        if self.weights is not None:
            rows, unit = self._stand_ins(X)
            unweighted = replace(self, weights=None, min_samples=math.ceil(min_samples / unit))
            return replace(unweighted.sweep(rows, len(rows), previous, whole_curve), start=None)
        tree = self.reachability_tree(X, min_samples)
        knee_at, earlier = choice.knee_eps(tree.core_distances), previous.params.get("eps") if previous else None
        wanted = [self.eps, earlier, knee_at if self.choose in ("knee", "elbow") else None]
        levels = measure_levels(X, self.metric, tree, min_samples, [eps for eps in wanted if eps])
        piled = _piled(tree, min_samples)
        if self.eps is None:
            sweep = choice.choose_eps(levels, self.choose, knee_at, previous, piled)
        else:
            sweep = choice.describe(levels, choice.level_of(levels, self.eps), piled)
        sweep = replace(sweep, k_distances=choice.quantiles(tree.core_distances), start=tree.core_distances)
        return self._allowing_for_steps(X, sweep)

    def _allowing_for_steps(self, X: np.ndarray, sweep: Sweep) -> Sweep:
        """The sweep, which is not `clear` if eps is too short to reach from one whole number to the next."""
        if sweep.verdict != "clear" or (step := self._step(X)) <= sweep.chosen:
            return sweep
        reason = (
            f"eps {sweep.chosen:.3g} is less than the step of {step:.3g} between a feature's values, "
            "so each value has clusters of its own, whether or not there is a gap."
        )
        return replace(sweep, verdict="weak", reason=reason, advice=("Raise --eps past that step, or use hdbscan.",))

    def fit(self, X: np.ndarray, sweep: Sweep, previous: Previous | None = None) -> Fit:
        eps, min_samples = float(sweep.chosen), self.min_samples_for(X, previous)
        known = sweep.start  # the clusters at a given eps, or the core distances behind a chosen one
        clusters = known if isinstance(known, CoreClusters) else self._cluster(X, eps, min_samples, known)
        rule = clusters.rule(X, eps, self.metric)
        assignment = rule.assignment(clusters.labels, clusters.distances())._replace(core=clusters.core)
        core_rows = len(rule.labels)
        figures = {"core_rows": core_rows, "border_rows": int((clusters.labels != NOISE).sum()) - core_rows}
        return Fit(rule, {"eps": eps, "min_samples": min_samples}, figures, assignment)

    def _cluster(self, X: np.ndarray, eps: float, min_samples: int, core: np.ndarray | None = None) -> CoreClusters:
        if self.spread and self.weights is None and self.metric.name != "precomputed" and X.shape[1] <= MAX_FEATURES:
            return partitioned_dbscan(X, eps, min_samples, self.metric, self.spread, self.workers)
        return dbscan(X, eps, min_samples, self.metric, self.weights, core)

    def _stand_ins(self, X: np.ndarray) -> tuple[np.ndarray, float]:
        """Rows that each count the same and stand in for X, and the weight of each."""
        if self.weights is None:
            return X, 1
        rows = stand_in_rows(self.weights, len(X) if self.metric.name == "precomputed" else _MAX_STAND_INS)
        return metric_subset(X, rows, self.metric), self.weights.sum() / len(rows)

    def min_samples_for(self, X: np.ndarray, previous: Previous | None) -> int:
        if self.weights is None:
            return super().min_samples_for(X, previous)
        rows, unit = self._stand_ins(X)
        earlier = previous.params.get("min_samples") if previous else None
        return self.min_samples or earlier or math.ceil(default_min_samples(rows, self.metric) * unit)

    def _given(self, X: np.ndarray, eps: float, min_samples: int) -> Sweep:
        """A curve of one row, from the fit itself."""
        rows, unit = self._stand_ins(X)
        _check_enough(rows, neighbours := math.ceil(min_samples / unit))
        clusters = self._cluster(X, eps, min_samples)
        labels = (
            clusters.labels if self.weights is None else clusters.labels[stand_in_rows(self.weights, every_row=True)]
        )
        curve = {name: np.array([value]) for name, value in {"eps": eps, **_summary(labels)}.items()}
        verdict, reason, advice = _judge(f"eps {eps:.3g}", labels, "clear", "and no other eps was tried")
        distances = choice.quantiles(self._sampled_k_distances(rows, neighbours - 1))
        sweep = Sweep("eps", curve, eps, verdict, reason, advice=advice, k_distances=distances, start=clusters)
        return self._allowing_for_steps(X, sweep)

    def _sampled_k_distances(self, X: np.ndarray, k: int) -> np.ndarray:
        sample = X[sample_indices(len(X), _SAMPLED_ROWS, random_generator(self.seed))]
        if self.metric.name == "precomputed":
            return table_k_distances(sample, k)
        tree, queries = (build_tree(rows.astype(np.float64, copy=False), self.metric) for rows in (X, sample))
        return self.metric.distance(kth_distances(tree, k, queries)[: len(sample)])


@dataclass(frozen=True, kw_only=True)
class HDBSCANMethod(_DensityMethod, CopyingMethod):
    """`min_samples` follows a given `min_size`, as in scikit-learn, and is otherwise DBSCAN's default."""

    min_size: int | None = None

    def memory(self, n_rows: int, n_features: int) -> int:
        return super().memory(self.counted_rows(n_rows), n_features)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.min_size is not None:
            check_count("min_size", self.min_size, 2)

    def sweep(self, X: np.ndarray, n_rows: int, previous: Previous | None = None, whole_curve: bool = False) -> Sweep:
        X = self._copies(X)
        min_samples = self.min_samples_for(X, previous)
        size = self.min_size or (previous and previous.params.get("min_size"))
        size = size or max(concentrated_size(X, self.metric) or default_min_size(len(X), min_samples), min_samples)
        tree, rounded = self.reachability_tree(X, min_samples), None
        if not self.min_size and self._step(X) > np.median(tree.core_distances):
            rounded, X = distinct_rows(X), dithered(X, random_generator(self.seed), MEASURED_VALUES)
            tree = self.reachability_tree(X, min_samples)
        linkage, core = linkage_matrix(*tree[:3]), tree.core_distances
        levels = measure_levels(X, self.metric, tree, min_samples, [])
        by_eps = choice.choose_eps(levels, "auto", choice.knee_eps(core), None, _piled(tree, min_samples))
        select = partial(select_clusters, linkage, stable_eps=0.0 if self.min_size else by_eps.chosen)
        if self.min_size or choice.has_gaps(levels):
            selection = _steady(partial(select, size), None if self.min_size else previous)
        else:
            # HDBSCAN never keeps the root, so it would publish chance clusters or nothing but noise.
            labels = dbscan(X, by_eps.chosen, min_samples, self.metric).labels
            selection = Selection(labels, (labels != NOISE) * by_eps.chosen / np.maximum(core, by_eps.chosen))
        if rounded:  # copies of a row, which dithering parted, share its cluster
            labels, probabilities = (each[rounded.rows][rounded.inverse] for each in selection)
            selection = Selection(number_by_first_row(labels, labels.max() + 1)[0], probabilities)
        others = [int(size * factor) for factor in _SIZE_FACTORS] if whole_curve or not self.min_size else []
        sizes = sorted({size, *(other for other in others if 2 <= other <= len(X) // 2)})
        rows = [_summary((selection if other == size else select(other)).labels) for other in sizes]
        curve = {"min_size": np.array(sizes), **{name: np.array([row[name] for row in rows]) for name in rows[0]}}
        remark = "parted by sparse regions" if by_eps.verdict == "clear" else "but the gaps between them are slight"
        verdict, reason, advice = _judge(f"min_size {size}", selection.labels, by_eps.verdict, remark)
        distances, start = choice.quantiles(core), (selection, core)
        return Sweep("min_size", curve, size, verdict, reason, advice=advice, k_distances=distances, start=start)

    def fit(self, X: np.ndarray, sweep: Sweep, previous: Previous | None = None) -> Fit:
        (selection, core_distances), X = sweep.start, self._copies(X)
        rule = selection.rule(X, core_distances, self.metric)
        assignment = rule.assignment(selection.labels, np.zeros(len(X)))._replace(confidence=selection.probabilities)
        params = {"min_size": int(sweep.chosen), "min_samples": self.min_samples_for(X, previous)}
        return Fit(rule, params, assignment=self._per_row(assignment))

    def min_samples_for(self, X: np.ndarray, previous: Previous | None) -> int:
        if self.min_size and not self.min_samples:
            return min(self.min_size, _MAX_MIN_SAMPLES, len(X))
        if not self.min_samples and not (previous and previous.params.get("min_samples")):
            return concentrated_size(X, self.metric) or super().min_samples_for(X, previous)
        return super().min_samples_for(X, previous)


def _check_enough(X: np.ndarray, min_samples: int) -> None:
    if min_samples > len(X):
        raise InputError(f"min_samples is {min_samples}, but there are only {len(X)} sample(s) to fit. Lower it.")


def _steady(select: Callable[..., Selection], previous: Previous | None) -> Selection:
    """The best selection, unless one that is nearly as good keeps the previous number of clusters."""
    best = select()
    if not previous or best.labels.max() + 1 == previous.rule.n_clusters:
        return best
    others = (select(bias=bias) for bias in SELECTION_BIASES)
    return next((other for other in others if other.labels.max() + 1 == previous.rule.n_clusters), best)


def _piled(tree: SpanningTree, min_samples: int) -> bool:
    """Whether most rows have enough copies to be core at any eps."""
    return min_samples > 1 and bool(np.median(tree.core_distances) == 0)


def _summary(labels: np.ndarray) -> dict[str, float]:
    shares = np.bincount(labels + 1) / len(labels)
    return {"clusters": len(shares) - 1, "noise_share": shares[0], "largest_share": shares[1:].max(initial=0)}


def _judge(setting: str, labels: np.ndarray, verdict: Verdict, remark: str) -> tuple[Verdict, str, tuple[str, ...]]:
    """The verdict, reason and advice for labels; `verdict` stands unless they are lopsided or shattered."""
    count, noise, largest = _summary(labels).values()
    if fault := choice.lopsided(setting, int(count), largest, noise):
        return fault[0], fault[1], (fault[2],)
    shares = np.bincount(labels + 1)[1:] / len(labels)
    if verdict == "clear" and shares[shares < SPECK].sum() > 0.5:
        reason = f"{setting} gives {count} clusters, and most rows are in those with under {SPECK:.1%} of the rows."
        return "weak", reason, ("For fewer and larger clusters, raise that setting or leave it out.",)
    return verdict, f"{setting} gives {count} clusters, {remark}.", ()
