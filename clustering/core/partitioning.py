"""What the methods that share every row out among K clusters have in common: row weights and a least cluster size.

A model labels a row by its own rule, so no row can be forced into a cluster. The model is changed instead. Rows of a
cluster that is far too small are set aside and the rest fitted again, as in trimmed k-means (Cuesta-Albertos, Gordaliza
and Matrán, 1997). A cluster that is a little short grows at its borders. Rows set aside still get labels.
"""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from ...errors import InputError
from .blocks import ArrayBlocks, Block, Blocks, sample_indices, untiled
from .checks import check_count
from .distinct import distinct_rows
from .driver import Solution
from .hysteresis import continued_or_fresh
from .method import BlockMethod, Fit, KMethod, Previous, Rule, Sweep
from .weights import stand_in_rows

_SAMPLE_VALUES = 2**19  # rows × features on which a model is changed; all the rows then check it
_TRIMMINGS = 8  # each can uncover the next layer of outliers
_TRIMMED_SHARES = 0.5, 1, 0  # of the least size: under this a cluster is set aside. Tried in turn.
_STEPS = 60  # of growth, for each cluster
_CHECKS = 8  # passes over all the rows, each of which corrects the sample's counts


@dataclass(frozen=True, kw_only=True)
class PartitioningMethod(KMethod, BlockMethod):
    """`min_size` is the fewest rows that a cluster may have. It lowers an automatic K where it must."""

    takes_weights = True

    min_size: int | None = None

    def __post_init__(self) -> None:
        if self.min_size is not None:
            check_count("min_size", self.min_size)

    @abstractmethod
    def _sweep(self, X: np.ndarray, n_rows: int, previous: Previous | None, whole_curve: bool) -> Sweep:
        """`sweep` for rows that each count once, and clusters of any size."""

    @abstractmethod
    def _fit(self, blocks: Blocks, sweep: Sweep, previous: Previous | None) -> Fit:
        """`fit` for clusters of any size."""

    @abstractmethod
    def _grown(
        self, rule: Any, X: np.ndarray, labels: np.ndarray, weights: np.ndarray, cluster: int, by: float
    ) -> Rule:
        """The rule, changed a little so that `cluster` gains up to about `by` rows of X."""

    @abstractmethod
    def _measured(self, blocks: Blocks, fit: Fit) -> Solution[Fit]:
        """The fit with its figures, and its objective, taken on these rows."""

    @property
    def _chooses_k(self) -> bool:
        return self.k is None and isinstance(getattr(self, "init", ""), str)

    def sweep(self, X: np.ndarray, n_rows: int, previous: Previous | None = None, whole_curve: bool = False) -> Sweep:
        if self.weights is not None:
            X, n_rows = X[stand_in_rows(self.weights, clusters=self.k or self.k_min or 2)], self.counted_rows(n_rows)
        sweep = self._sweep(X, n_rows, previous, whole_curve)
        if not (self.min_size and self._chooses_k):
            return sweep
        least, rows = self.min_size * len(X) / n_rows, X
        for _ in range(_TRIMMINGS):
            rule = self._fit(ArrayBlocks(rows), sweep, None).rule
            small = np.bincount(rule.assign(X).labels, minlength=rule.n_clusters) < least
            if not small.any():
                return sweep
            rest = rows[~small[rule.assign(rows).labels]]
            # Without its tail, a skewed table has a new tail. Only groups that stand apart should change K.
            if 2 * len(rest) < len(X) or len(rest) == len(rows) or not _has_distinct(rest, self.k_min or 1):
                break
            if (trimmed := self._sweep(rest, n_rows, previous, whole_curve)).chosen >= sweep.chosen:
                break
            sweep, rows = trimmed, rest
        return self._feasible(X, n_rows, least, sweep)

    def fit(self, blocks: Blocks, sweep: Sweep, previous: Previous | None = None) -> Fit:
        if not (least := self.min_size):
            return self._fit(blocks, sweep, previous)
        # Iterations would undo what the previous run adjusted, so they continue only where a fresh fit needs nothing.
        for start in (None, previous) if previous else (None,):
            fit = self._fit(blocks, sweep, start)
            if blocks.total(_sizes, fit.rule, blocks.origin)[0].min() < least:
                fit = self._resized(blocks, fit, previous, least)
                break
        return replace(fit, params=fit.params | {"min_size": least})

    def _feasible(self, X: np.ndarray, n_rows: int, least: float, sweep: Sweep) -> Sweep:
        """The sweep, with its K lowered until every cluster of X can have `least` rows."""
        blocks, lowest = ArrayBlocks(X), self.k_min or 1
        for k in range(max(min(int(sweep.chosen), int(len(X) / least)), lowest), lowest - 1, -1):
            fixed = self._at(k)._sweep(X, n_rows, None, False)
            if k == lowest or self._sized(blocks, self._fit(blocks, fixed, None), least, _TRIMMED_SHARES[0]):
                break
        if k == sweep.chosen:
            return sweep
        reason = f"K = {k} is the most that leaves {self.min_size:,} rows in every cluster. Otherwise {sweep.reason}"
        return replace(sweep, chosen=k, verdict=fixed.verdict, reason=reason, start=fixed.start)

    def _resized(self, blocks: Blocks, fit: Fit, previous: Previous | None, least: int) -> Fit:
        """A fit like this one whose clusters are all large enough. The previous model has first claim."""
        k = fit.rule.n_clusters
        resized = next(filter(None, (self._sized(blocks, fit, least, share) for share in _TRIMMED_SHARES)), None)
        if resized is None and self._chooses_k and k > (self.k_min or 1):
            X = blocks.sample(_sample_size(blocks, k), np.random.default_rng(self.seed)) + blocks.origin
            return self.fit(blocks, self._at(k - 1)._sweep(X, blocks.n_rows, None, False), previous)
        if resized is None:
            raise InputError(
                f"No {k} cluster(s) of at least {least:,} rows each were found among {blocks.total_weight:,.0f} rows. "
                "Lower --min-size or --k."
            )
        best = self._measured(blocks, resized)
        if previous and type(previous.rule) is type(fit.rule) and previous.rule.n_clusters == k:
            earlier = replace(fit, rule=previous.rule, params=fit.params | dict(previous.params))
            if carried := self._sized(blocks, earlier, least, 0):
                best = continued_or_fresh(previous, self._measured(blocks, carried), best, abs(best.objective))
        return replace(best.state, notes=(f"The best fit had a cluster of under {least:,} rows, so it was adjusted.",))

    def _sized(self, blocks: Blocks, fit: Fit, least: float, trimmed_share: float) -> Fit | None:
        """The fit, changed on a sample until each cluster has `least` of all the rows. None if that fails."""
        k, rng = fit.rule.n_clusters, np.random.default_rng(self.seed)
        if k * least > blocks.total_weight:
            return None
        rows = sample_indices(blocks.n_rows, _sample_size(blocks, k), rng)
        X, weights = blocks.take(rows) + blocks.origin, blocks.take_weights(rows)
        weights *= blocks.total_weight / weights.sum()
        fit = self._trimmed(X, weights, fit, least * trimmed_share)
        rule, needed = fit.rule, np.full(k, float(least))
        for _ in range(_CHECKS):
            for _ in range(_STEPS * k):
                sizes = np.bincount(labels := rule.assign(X).labels, weights, k)
                if (short := needed - sizes).max() <= 0:
                    break
                rule = self._grown(rule, X, labels, weights, int(short.argmax()), short.max())
            else:
                return None
            (counted,) = blocks.total(_sizes, rule, blocks.origin)
            if counted.min() >= least:
                return replace(fit, rule=rule)
            needed = least + sizes - counted + (counted < least) * weights.mean()
        return None

    def _trimmed(self, X: np.ndarray, weights: np.ndarray, fit: Fit, least: float) -> Fit:
        """A fit to X without the rows that made clusters of under `least` rows."""
        k, kept = fit.rule.n_clusters, np.ones(len(X), bool)
        for _ in range(_TRIMMINGS):
            labels = fit.rule.assign(X).labels
            tiny = np.bincount(labels, weights, k) < least
            kept &= ~tiny[labels]
            if not tiny.any() or not _has_distinct(rows := X[kept], k):
                break
            method = self._at(k)
            fit = method._fit(ArrayBlocks(rows, None, weights[kept]), method._sweep(rows, len(rows), None, False), None)
        return fit

    def _at(self, k: int) -> Self:
        return replace(self, k=k, k_min=None, k_max=None)


def cheapest_rows(margins: np.ndarray, weights: np.ndarray, wanted: float) -> np.ndarray:
    """The rows of least finite margin that weigh `wanted` together, in rising order of margin."""
    order = np.argsort(margins)[: np.isfinite(margins).sum()]
    return order[: np.searchsorted(weights[order].cumsum(), wanted) + 1]


def _sample_size(blocks: Blocks, k: int) -> int:
    return max(_SAMPLE_VALUES // max(blocks.n_features, 16), 100 * k)


def _has_distinct(X: np.ndarray, count: int) -> bool:
    return len(X) >= count and len(distinct_rows(X).rows) >= count


def _sizes(block: Block, rule: Rule, origin: np.ndarray) -> tuple[np.ndarray]:
    labels = rule.assign(untiled(block.tiles, block.n_rows) + origin).labels
    return (np.bincount(labels, block.weights[: block.n_rows] if len(block.weights) else None, rule.n_clusters),)
