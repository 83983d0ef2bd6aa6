"""Tells wild values from a small group that is really there, and sets the limits of each number."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..tails import FEWEST_IN_A_GROUP, Bulk, bulk, quantiles

_CORE_MARGIN = 0.25  # of the span, on each side: a bell-shaped column is left as it is to 3.5 deviations
_WILD_FACTOR = math.log(100)  # under a logarithm, a value is wild at 100 times the next
_SURE_SHARE = 0.05  # so many far values are no slips


class SampledNumber(NamedTuple):
    """A sample of one encoded number."""

    values: np.ndarray  # by row, NaN where missing
    ordered: np.ndarray  # those that are there, ascending; a lone 0 if none is
    bulk: Bulk

    @classmethod
    def of(cls, values: np.ndarray, is_logged: bool = False) -> "SampledNumber":
        ordered = np.sort(values)
        ordered = np.zeros(1) if np.isnan(ordered[0]) else ordered[: np.searchsorted(ordered, np.nan)]
        return cls(values, ordered, bulk(ordered, widest=_WILD_FACTOR if is_logged else math.inf))

    @property
    def inner(self) -> np.ndarray:
        return self.ordered[self.bulk.start : self.bulk.stop]

    @property
    def span(self) -> float:
        """The width of the bulk's middle 98 %, or of all of it where that is a pile with a little beside it."""
        low, lower, upper, high = quantiles(self.inner, 0.01, 0.1, 0.9, 0.99)
        return float(high - low if lower < upper else self.inner[-1] - self.inner[0])


def wild_limits(column: SampledNumber, gap: float, others: Sequence[SampledNumber]) -> tuple[float, float]:
    """The values below and above which a column is wild: a wide `gap` beyond the last ones that are real."""
    ordered, (start, stop, _) = column.ordered, column.bulk
    lowest, highest = ordered[start], ordered[stop - 1]
    if start >= FEWEST_IN_A_GROUP:
        lowest -= _real_reach(lowest - ordered[:start][::-1], column.values < lowest, gap, column, others)
    if len(ordered) - stop >= FEWEST_IN_A_GROUP:
        highest += _real_reach(ordered[stop:] - highest, column.values > highest, gap, column, others)
    return lowest - gap, highest + gap


def core(column: SampledNumber, span: float, lowest: float, highest: float) -> tuple[float, float]:
    """The values between which a column is left as it is."""
    low, high = quantiles(column.inner, 0.01, 0.99)
    margin = _CORE_MARGIN * span + span - (high - low)
    return max(low - margin, lowest), min(high + margin, highest)


def _real_reach(
    beyond: np.ndarray, rows: np.ndarray, gap: float, column: SampledNumber, others: Sequence[SampledNumber]
) -> float:
    """The greatest of some ascending distances beyond the bulk that is not wild, or 0. `rows` marks their rows.

    Far values are a real group if they are too many to be slips, or their rows stand out in another column too, or
    they lie close together without being all one value.
    """
    if rows.mean() >= _SURE_SHARE or any(_stand_out(rows, other) for other in others if other is not column):
        return float(
            max(beyond[beyond <= 3 * np.median(beyond)][-1], beyond[bulk(beyond).stop - 1] * (len(beyond) > 10))
        )
    runs = np.split(beyond, np.flatnonzero(np.diff(beyond) > gap / 4) + 1)
    tight = (run for run in runs if len(run) >= FEWEST_IN_A_GROUP and 0 < run[-1] - run[0] <= gap)
    return max((float(run[-1]) for run in tight), default=0.0)


def _stand_out(rows: np.ndarray, column: SampledNumber) -> bool:
    """Whether most of the rows lie in one of the column's outer twentieths."""
    values, (low, high) = column.values[rows], quantiles(column.inner, 0.05, 0.95)
    return bool(max((values < low).mean(), (values > high).mean()) > 0.7)
