"""The spanning-tree method as the pipeline runs it."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ...errors import InputError
from ..core.blocks import sample_indices
from ..core.checks import check_count
from ..core.distinct import distinct_rows
from ..core.dither import dithered, without_copies
from ..core.exemplars import condensed
from ..core.hysteresis import agree_closely
from ..core.method import Fit, Previous, SampleMethod, Sweep, Verdict
from ..core.weights import stand_in_rows
from ..rules.exemplar import NearestExemplar
from .cuts import LEAST_ROWS, Cuts, tree_cuts

CERTAIN = 1.5  # a separation that none of the simulated clouds, rings and lines reached
_TREE_VALUES = 2**15  # rows × features: the four trees of 16,384 points in a plane take a tenth of a second
_LEAST_SAMPLE = 2_048  # rows, however wide
# A doubtful cut is a ripple inside a cluster if the one before has more than this times the square of its separation.
_CLIFF, _CLIFF_IF_LARGE, _LARGE = 1.4, 2.5, 250  # chance seldom parts off a large group, of so many rows
_SIZEABLE = 0.25  # of an even share of the rows: a doubtful cut that parts off fewer has found a chance clump
_HYSTERESIS = 1.4  # the factor by which a separation must pass chance, either way, to change the previous K
_SHOWN = 5  # values of K on the curve past the chosen one


def tree_rows(n_features: int) -> int:
    """How many rows the trees are built on."""
    return max(_TREE_VALUES // n_features, _LEAST_SAMPLE)


class Cut(NamedTuple):
    """What a sweep hands to the fit."""

    rows: np.ndarray
    labels: np.ndarray
    min_samples: int


@dataclass(frozen=True, kw_only=True)
class SpanningTreeMethod(SampleMethod):
    """Cuts in the spanning tree of a sample, and exemplars that label every row. No row is left as noise."""

    takes_weights = True

    k: int | None = None
    k_min: int | None = None
    k_max: int | None = None
    min_size: int | None = None

    def __post_init__(self) -> None:
        for name in ("k", "k_min", "k_max", "min_size"):
            check_count(name, 1 if getattr(self, name) is None else getattr(self, name))

    def sweep(self, X: np.ndarray, n_rows: int, previous: Previous | None = None, whole_curve: bool = False) -> Sweep:
        rng, least = np.random.default_rng(self.seed), self.k or self.k_min or 1
        copies = X if self.weights is None else X[stand_in_rows(self.weights)]
        drawn = copies[sample_indices(len(copies), max(tree_rows(X.shape[1]), 8 * least), rng)]
        rows = drawn[without_copies(drawn)].astype(np.float64)
        distinct = distinct_rows(rows)
        if least > len(distinct.rows):
            raise InputError(f"{least} clusters need as many different rows, and there are only {len(distinct.rows)}.")
        if len(distinct.rows) == 1:
            start = Cut(rows, np.zeros(len(rows), np.int32), 1)
            return Sweep("k", {"k": np.ones(1, int)}, 1, "none", "Every row is the same, so K = 1.", start=start)
        previous_k = previous.rule.n_clusters if previous else None
        cuts, k = self._choose(rows, self.counted_rows(n_rows), previous_k, rng)
        labels = cuts.labels(k)[distinct.rows]  # copies that dithering parted go together
        if len(np.unique(labels)) < k:
            cuts = _best_for(tree_cuts(rows[distinct.rows], self.metric, 0), k)
            labels = cuts.labels(k)
        separations = np.concatenate([[np.nan], cuts.separations[: k - 1 + _SHOWN]])
        curve = {"k": np.arange(1, len(separations) + 1), "separation": separations}
        verdict, reason, advice = _explain(cuts.separations, k, given=self.k is not None)
        start = Cut(rows, labels[distinct.inverse], cuts.min_samples)
        every = start.labels if self.weights is None and len(rows) == len(X) else None
        return Sweep("k", curve, k, verdict, reason, advice=advice, labels=every, start=start)

    def fit(self, X: np.ndarray, sweep: Sweep, previous: Previous | None = None) -> Fit:
        rows, labels, min_samples = sweep.start
        k = int(sweep.chosen)
        if previous and isinstance(previous.rule, NearestExemplar) and previous.rule.n_clusters == k:
            earlier = previous.rule.assign(rows).labels
            if np.array_equal(np.unique(earlier), np.arange(k)) and (previous.keep or agree_closely(earlier, labels)):
                labels = earlier  # a fresh tree draws each border anew through the few rows that lie between clusters
        centres = self.metric.prepare(np.array([rows[labels == label].mean(axis=0) for label in range(k)]))
        rule = NearestExemplar(rows, labels, metric=self.metric, centres=centres)
        rule = replace(rule, scale=float(np.sqrt(np.mean(rule.centre_distances(rows, labels) ** 2))))
        rule = condensed(rule, rows, np.unique(labels, return_index=True)[1], np.random.default_rng(self.seed))
        figures = {"tree_rows": len(rows), "min_samples": min_samples, "exemplars": len(rule.labels)}
        return Fit(rule, {"k": k, "min_size": self.min_size}, figures)

    def _choose(
        self, rows: np.ndarray, n_rows: int, previous_k: int | None, rng: np.random.Generator
    ) -> tuple[Cuts, int]:
        """The scale whose cuts prove the most clusters, and their number."""
        points, least = dithered(rows, rng), self.k or self.k_min or 1
        scales = tree_cuts(points, self.metric, max((self.min_size or 0) * len(rows) / n_rows, LEAST_ROWS))
        best = max(scales, key=lambda cuts: _support(cuts.separations[: _count(cuts) - 1]))
        k = _count(best)
        if previous_k and _still_serves(scales, previous_k):
            k = previous_k
        k = self.k or int(np.clip(k, least, self.k_max or np.inf))
        if k == _count(best):
            return best, k
        if all(len(cuts.edges) < k - 1 for cuts in scales):
            if self.min_size:
                raise InputError(f"The tree has no {k} clusters of {self.min_size:,} rows. Lower --k or --min-size.")
            scales = tree_cuts(points, self.metric, 0)
        return _best_for(scales, k), k


def _count(cuts: Cuts) -> int:
    """The number of clusters that the cuts beyond chance leave."""
    separations, before = cuts.separations, np.concatenate([[0], cuts.separations[:-1]])
    cliff = np.where(cuts.shares * len(cuts.tree.left) >= _LARGE, _CLIFF_IF_LARGE, _CLIFF)
    sizeable = cuts.shares * np.arange(2, len(separations) + 2) >= _SIZEABLE
    real = (separations >= CERTAIN) | ((separations >= 1) & (cliff * separations**2 >= before) & sizeable)
    return 1 + int(np.cumprod(real).sum())


def _support(separations: np.ndarray) -> float:
    """What some cuts prove: up to one cluster each. Of scales that prove as much, the finest draws the best borders."""
    return float((np.minimum(separations / CERTAIN, 1) ** 3).sum())


def _weakest(cuts: Cuts, k: int) -> float:
    """The separation of the cut that makes k clusters of k − 1."""
    return np.inf if k == 1 else float(cuts.separations[k - 2]) if k - 2 < len(cuts.separations) else 0.0


def _best_for(scales: list[Cuts], k: int) -> Cuts:
    return max(scales, key=lambda cuts: min(_weakest(cuts, k), CERTAIN))


def _still_serves(scales: list[Cuts], k: int) -> bool:
    """Whether no cut of k clusters has clearly closed, and no further one has clearly opened."""
    kept, further = (max(_weakest(cuts, size) for cuts in scales) for size in (k, k + 1))
    return kept >= 1 / _HYSTERESIS and further < _HYSTERESIS * CERTAIN


def _explain(separations: np.ndarray, k: int, given: bool) -> tuple[Verdict, str, tuple[str, ...]]:
    """The verdict, its reason and any advice."""
    if k == 1:
        finding = "was asked for" if given else "is left, as no gap in the spanning tree stands out from chance"
        return "none", f"K = 1 {finding}.", ("To cut the table anyway, use --algorithm kmeans with --k.",)
    real, weakest = int((separations[: k - 1] >= 1).sum()), separations[k - 2]
    opening = f"K = {k} was asked for" if given else f"K = {k} follows the gaps in the spanning tree"
    if weakest >= CERTAIN:
        return "clear", f"{opening}, and its weakest cut has {weakest:.1f} times the separation of chance.", ()
    if real == k - 1:
        return "weak", f"{opening}, but its weakest cut has only {weakest:.1f} times the separation of chance.", ()
    finding = f"chance alone could give {k - 1 - real} of its {k - 1} cuts" if k > 2 else "chance could give its cut"
    return "weak" if real else "none", f"{opening}, but {finding}.", ()
