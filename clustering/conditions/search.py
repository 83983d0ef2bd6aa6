"""For each cluster, the few conditions whose conjunction selects it with the highest F1.

Conditions are added greedily, the early ones with an eye to recall since later ones can only remove rows. Each is then
replaced in turn by the best one given the others. All clusters take each step together, on histograms.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from .sample import BinnedSample, order_within, run_starts

_LEAST_GAIN = 0.004  # in F1, for a condition to be worth reading
_LEVEL_COST = 0.001  # the same for each level that a condition lists, and for "or is missing"
_TOLERANCE = 0.002  # of F1, given up for a rounder threshold
_PASSES = 3
_MOST_CELLS = 2**21  # of the histograms and row lists of the clusters that are searched together


class BinnedCondition(NamedTuple):
    """A condition on one column. For a category, and where only missingness counts, `between` is None."""

    column: int
    bins: np.ndarray  # whether each bin passes; the last is for missing values
    between: tuple[float, float] | None  # any threshold above the first and up to the second will do
    is_upper: bool  # whether the values from the threshold upwards pass, or those below it


def find_conditions(sample: BinnedSample, wanted: np.ndarray, most: int) -> list[list[BinnedCondition]]:
    """At most `most` conditions for each of the `wanted` strata, the most selective first."""
    histograms = [sample.histograms(column) for column in range(len(sample.values))]
    cells = np.diff(sample.starts)[sample.segment_of[wanted]] + len(sample.values) * sample.n_bins
    edges = [*np.flatnonzero(run_starts(cells.cumsum() // _MOST_CELLS)), len(wanted)]
    found = []
    for start, stop in pairwise(edges):
        strata = wanted[start:stop]
        own, whole = (np.stack([pair[side][strata] for pair in histograms], 1) for side in (0, 1))
        search = _Search(sample, strata, own, whole, most)
        for slot in range(most):
            search.improve(slot, np.ones(len(strata), bool), recall_weight=1 + (most - 1 - slot) ** 2)
        unsettled = np.ones(len(strata), bool)
        for _ in range(_PASSES):
            unsettled = np.any([search.improve(slot, unsettled) for slot in range(most)], axis=0)
        found += search.conditions()
    return found


class _Search:
    """A rule has a slot for each condition. A pair is a rule and a row of its segment."""

    def __init__(self, sample: BinnedSample, strata: np.ndarray, own: np.ndarray, whole: np.ndarray, most: int) -> None:
        self.sample, self.own, self.whole = sample, own, whole
        segments = sample.segment_of[strata]
        sizes = np.diff(sample.starts)[segments]
        self.rules = np.repeat(np.arange(len(strata)), sizes)
        self.rows = np.arange(sizes.sum()) + np.repeat(sample.starts[segments] - (sizes.cumsum() - sizes), sizes)
        self.is_member = sample.strata[self.rows] == strata[self.rules]
        self.size = np.maximum(own[:, 0].sum(1), 1e-300)
        self.columns = np.full((most, len(strata)), -1)  # −1 in an empty slot
        self.passing = np.ones((most, len(strata), sample.n_bins), bool)
        self.fails = np.zeros((most, len(self.rows)), bool)

    def improve(self, slot: int, active: np.ndarray, recall_weight: float = 1) -> np.ndarray:
        """Fill the slot of the active rules with the best condition, or with none. Returns which have changed."""
        changed, chosen = np.zeros(len(active), bool), np.flatnonzero(active)
        if not len(chosen):
            return changed
        hits, selected = self._histograms(slot, active)
        columns, passing = _best(hits, selected, self.size[chosen], self.sample.is_category, recall_weight)
        changed[chosen] = (columns != self.columns[slot, chosen]) | (passing != self.passing[slot, chosen]).any(1)
        self.columns[slot, chosen], self.passing[slot, chosen] = columns, passing
        pairs = np.flatnonzero(changed[self.rules])
        rules = self.rules[pairs]
        bins = self.sample.bins[self.columns[slot][rules], self.rows[pairs]]
        self.fails[slot, pairs] = ~self.passing[slot][rules, bins]
        return changed

    def conditions(self) -> list[list[BinnedCondition]]:
        removed = [np.bincount(self.rules, fails, len(self.size)) for fails in self.fails]
        slots = [list(self._settled(slot)) for slot in range(len(self.columns))]
        orders = np.argsort(-np.array(removed), axis=0, kind="stable").T.tolist()
        return [[each for slot in order if (each := slots[slot][rule])] for rule, order in enumerate(orders)]

    def _passing_the_others(self, slot: int, active: np.ndarray) -> np.ndarray:
        return np.flatnonzero(active[self.rules] & ~np.delete(self.fails, slot, 0).any(0))

    def _histograms(self, slot: int, active: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(active rules, columns, bins) twice: the members, and all the rows, that pass the other conditions."""
        narrowed = active & (np.delete(self.columns, slot, 0) >= 0).any(0)
        hits, selected, among = self.own[active], self.whole[active], narrowed[active]
        pairs, shape = self._passing_the_others(slot, narrowed), (int(narrowed.sum()), 2, self.sample.n_bins)
        rows = self.rows[pairs]
        cells = (2 * (narrowed.cumsum() - 1)[self.rules[pairs]] + self.is_member[pairs]) * shape[2]
        weights, size = self.sample.weights[rows], int(np.prod(shape))
        counts = np.stack(
            [np.bincount(cells + bins[rows], weights, size).reshape(shape) for bins in self.sample.bins], 1
        )
        hits[among], selected[among] = counts[:, :, 1], counts.sum(2)
        return hits, selected

    def _settled(self, slot: int) -> Iterator[BinnedCondition | None]:
        """The slot's conditions, with each threshold moved from the edge of a bin to where it does best."""
        columns, passing, sample = self.columns[slot], self.passing[slot], self.sample
        is_upper = passing[:, -2]
        is_cut = (columns >= 0) & ~sample.is_category[columns] & (passing[:, 0] != is_upper)
        pairs = self._passing_the_others(slot, is_cut)
        rules, rows = self.rules[pairs], self.rows[pairs]
        signs = np.where(is_upper, -1.0, 1.0)  # so that the passing values come first
        values = sample.values[columns[rules], rows] * signs[rules]
        values = np.where(np.isnan(values), np.where(passing[rules, -1], -np.inf, np.inf), values)
        order = order_within(rules, values)
        rules, values, weights = rules[order], values[order], sample.weights[rows[order]]
        hits, selected = (_running(rules, each) for each in (weights * self.is_member[pairs[order]], weights))
        cuts = np.flatnonzero((rules[1:] == rules[:-1]) & (values[1:] > values[:-1]))
        cuts = cuts[np.isfinite(values[cuts]) & np.isfinite(values[cuts + 1])]
        scores, of = (2 * hits / (self.size[rules] + selected))[cuts], rules[cuts]
        best, low, high = np.zeros(len(columns)), np.full(len(columns), np.inf), np.full(len(columns), -np.inf)
        np.maximum.at(best, of, scores)
        # A rule that makes no mistake is not given one for the sake of a round number.
        good = scores >= (best - np.minimum(_TOLERANCE, (1 - best) / 4) - 1e-9)[of]
        np.minimum.at(low, of[good], values[cuts[good]])
        np.maximum.at(high, of[good], values[cuts[good] + 1])
        ends = np.sort([low * signs, high * signs], axis=0).T.tolist()
        for rule, column in enumerate(columns.tolist()):
            between = tuple(ends[rule]) if low[rule] < high[rule] else None
            yield None if column < 0 else BinnedCondition(column, passing[rule], between, bool(is_upper[rule]))


def _running(groups: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Cumulative sums that start again with each group."""
    sums, starts = weights.cumsum(), run_starts(groups)
    return sums - (sums - weights)[starts][starts.cumsum() - 1]


def _best(
    hits: np.ndarray, selected: np.ndarray, size: np.ndarray, is_category: np.ndarray, recall_weight: float
) -> tuple[np.ndarray, np.ndarray]:
    """Each rule's best column and passing bins, by the F-score in which recall counts `recall_weight` times."""
    n_rules, _, n_bins = hits.shape
    every, places = np.arange(n_rules), np.arange(n_bins)

    def score(hit: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        return (1 + recall_weight) * hit / (recall_weight * size[:, None, None] + chosen)

    best = score(*(each[:, :1].sum(2, keepdims=True) for each in (hits, selected)))[:, 0, 0] + _LEAST_GAIN
    columns, passing = np.full(n_rules, -1), np.ones((n_rules, n_bins), bool)
    for among, order, cost in _orders(hits, selected, is_category):
        sums = (_in_order(each[:, among], order).cumsum(2) for each in (hits, selected))
        scores = (score(*sums) - cost).reshape(n_rules, -1)
        top = scores.argmax(1)
        better = np.flatnonzero(scores[every, top] > best + 1e-9)
        column, last = np.divmod(top[better], n_bins)
        best[better], columns[better] = scores[better, top[better]], among[column]
        passing[better[:, None], order if order.ndim == 1 else order[better, column]] = places <= last[:, None]
    return columns, passing


def _orders(
    hits: np.ndarray, selected: np.ndarray, is_category: np.ndarray
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray | float]]:
    """Some columns, an order of their bins whose every beginning is a condition, and what each of those costs."""
    missing = hits.shape[2] - 1
    numbers, categories = np.flatnonzero(~is_category), np.flatnonzero(is_category)
    with_gaps = numbers[hits[:, numbers, -1].any(0)]
    for direction in (np.arange(missing), np.arange(missing)[::-1]):
        if len(numbers):
            yield numbers, np.append(direction, missing), 0.0
        if len(with_gaps):
            yield with_gaps, np.append(missing, direction), _LEVEL_COST
    if len(categories):  # the best set of levels is always some of the purest
        seen = selected[:, categories] > 0
        purity = np.where(seen, hits[:, categories] / np.maximum(selected[:, categories], 1e-300), -1)
        listed = np.arange(1, missing + 2)
        cost = _LEVEL_COST * (np.minimum(listed, seen.sum(2, keepdims=True) - listed).clip(1) - 1)
        yield categories, np.argsort(-purity.round(9), axis=2, kind="stable"), cost


def _in_order(histograms: np.ndarray, order: np.ndarray) -> np.ndarray:
    return histograms[:, :, order] if order.ndim == 1 else np.take_along_axis(histograms, order, 2)
