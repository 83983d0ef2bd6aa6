"""Labelled rows with each column cut into bins, for all segments at once."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

_BINS = (12, 32)  # the fewest and the most for a number; between them, one for every four rows of a segment
_ALIKE = 0.9
_CORRELATED_ROWS = 2000


@dataclass(frozen=True)
class BinnedSample:
    """Rows in order of their segments. A stratum is a cluster, or the rows of a segment that are in none."""

    values: np.ndarray  # (columns, rows): numbers, or levels counted from 0; NaN where missing
    is_category: np.ndarray  # (columns,)
    strata: np.ndarray  # (rows,)
    weights: np.ndarray  # (rows,) how many rows of the table each stands for
    segment_of: np.ndarray  # (strata,) ascending

    @cached_property
    def segments(self) -> np.ndarray:
        return self.segment_of[self.strata]

    @cached_property
    def starts(self) -> np.ndarray:
        """Each segment's first row, and then the number of rows."""
        return np.searchsorted(self.segments, np.arange(self.segment_of[-1] + 2))

    @cached_property
    def n_bins(self) -> int:
        """The last bin is for missing values."""
        most_levels = np.nan_to_num(self.values[self.is_category]).max(initial=0) + 1
        return int(max(np.clip(np.diff(self.starts).max() // 4, *_BINS), most_levels)) + 1

    @cached_property
    def bins(self) -> np.ndarray:
        """(columns, rows). A level is its own bin, and a number's bin goes by its mid-rank in its segment."""
        bins, last = np.empty(self.values.shape, np.uint8), self.n_bins - 1
        first, size = self.starts[self.segments], np.diff(self.starts)[self.segments]
        for column, values in enumerate(self.values):
            if self.is_category[column]:
                bins[column] = np.nan_to_num(values, nan=last)
                continue
            order = order_within(self.segments, values)
            ties = np.flatnonzero(np.append(run_starts(self.segments, values[order]), True))
            ranks = np.repeat((ties[:-1] + ties[1:]) / 2, np.diff(ties))
            bins[column, order] = (ranks - first) * last / size
            bins[column, np.isnan(values)] = last
        return bins

    def histograms(self, column: int) -> tuple[np.ndarray, np.ndarray]:
        """(strata, bins) twice: the weight of each stratum's rows, and that of its whole segment's."""
        shape = len(self.segment_of), self.n_bins
        own = np.bincount(self.strata * shape[1] + self.bins[column], self.weights, np.prod(shape)).reshape(shape)
        return own, segment_totals(own, self.segment_of)

    def of_columns(self, columns: Sequence[int]) -> "BinnedSample":
        if len(columns) == len(self.values):
            return self
        fewer = replace(self, values=self.values[list(columns)], is_category=self.is_category[list(columns)])
        vars(fewer).update(n_bins=self.n_bins, bins=self.bins[list(columns)])  # so that they are not sorted again
        return fewer

    def thinned(self, strata: np.ndarray, most: int) -> "BinnedSample":
        """With at most `most` rows, in each segment, of the strata that the mask marks. They stand for the rest too."""
        marked = strata[self.strata]
        steps = -(-np.bincount(self.segments, marked, len(self.starts)).astype(int) // most)
        if steps.max() <= 1:
            return self
        step = np.where(marked, steps[self.segments], 1)
        kept = np.flatnonzero(marked.cumsum() % step == 0)
        return replace(self, values=self.values[:, kept], strata=self.strata[kept], weights=(self.weights * step)[kept])

    def alike_columns(self) -> list[list[int]]:
        """The pairs of columns of numbers whose ranks are closely correlated, in both orders."""
        numbers = np.flatnonzero(~self.is_category)
        ranks = self.bins[numbers, :: len(self.strata) // _CORRELATED_ROWS + 1].astype(np.float32)
        ranks -= ranks.sum(1, keepdims=True) / max(ranks.shape[1], 1)
        ranks /= np.maximum(np.linalg.norm(ranks, axis=1, keepdims=True), 1e-9)
        return numbers[np.argwhere(np.abs(ranks @ ranks.T) * ~np.eye(len(numbers), dtype=bool) > _ALIKE)].tolist()

    def distances(self, column: int) -> np.ndarray:
        """The total variation distance between each stratum's bins and its segment's."""
        own, whole = (each / np.maximum(each.sum(1, keepdims=True), 1e-300) for each in self.histograms(column))
        return abs(own - whole).sum(1) / 2

    def shifts(self, column: int) -> tuple[np.ndarray, np.ndarray]:
        """How far each stratum's numbers lie above, and below, those of the rest of its segment, from 0 to 1.

        These are the two one-sided Kolmogorov-Smirnov distances. Both are large for a stratum in the middle.
        """
        own, whole = (weights[:, :-1].cumsum(1) for weights in self.histograms(column))
        rest = whole - own
        is_known = (own[:, -1:] > 0) & (rest[:, -1:] > 1e-9 * whole[:, -1:])
        gaps = is_known * (rest / np.maximum(rest[:, -1:], 1e-300) - own / np.maximum(own[:, -1:], 1e-300))
        return gaps.max(1).clip(0, 1), (-gaps).max(1).clip(0, 1)


def segment_totals(figures: np.ndarray, segment_of: np.ndarray) -> np.ndarray:
    """For each stratum, the sum of `figures` over its segment. Every segment has a stratum."""
    return np.add.reduceat(figures, np.flatnonzero(run_starts(segment_of)))[segment_of]


def order_within(groups: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The order by group, then by value with NaN last."""
    order = np.argsort(values)
    narrow = groups.astype(np.min_scalar_type(groups.max(initial=0)))  # which NumPy sorts in linear time
    return order[np.argsort(narrow[order], kind="stable")]


def run_starts(*columns: np.ndarray) -> np.ndarray:
    """Whether each row differs from the one before it in any of the columns."""
    starts = np.ones(len(columns[0]), bool)
    starts[1:] = np.any([column[1:] != column[:-1] for column in columns], axis=0)
    return starts
