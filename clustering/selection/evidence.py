"""The partitions tried so far, and what they say about each K."""

import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from .measurements import SweptRows, Trial

LIKELY_DEPTH = 3.0  # about one cut in a hundred through a smooth cloud finds a valley this deep by chance
CERTAIN_DEPTH = 4.0  # and next to none finds one this deep
_EVEN_DEPTH = 1.5  # what chance gives on average in a flat cloud, since the deepest of several windows is taken
_SHARP = math.log(2.5)  # above the sharpest elbow of a uniform box, which is the square's at K = 4
_SHARPEST = 2.0  # beyond a sevenfold change of slope, sharpness only reflects luck in the next fit
_FLAT_SLOPE = 1e-3  # keeps the ratio of slopes finite
_PRICE = 0.15  # per row, for each unit of ln K: cutting up a box gains 0, and parting Gaussians 4σ apart about 0.2
_HEAVY_TAILS = 4.0  # a kurtosis that Gaussians lumped together stay under; outliers and background noise do not
_SKEWED = 0.5  # the cuts between overlapping Gaussians skew them by up to about 0.4


class Partition(NamedTuple):
    """A method's answer at one K."""

    labels: np.ndarray  # (rows,) from 0 to K − 1
    columns: Mapping[str, float] = {}  # its own figures for the curve, which replace any of the same name


def well_past(k: int) -> int:
    """How far beyond a promising K to look for a better one."""
    return k + 3 + k // 4


def priced(likelihood: float, k: int) -> float:
    """The log-likelihood per row of k Gaussians, less a price for their number."""
    return likelihood - _PRICE * math.log(k)


class Trials:
    """`trials[k]` for consecutive K from `first`, measured as `extend` is called."""

    def __init__(self, table: SweptRows, partition_at: Callable[[int], Partition], first: int) -> None:
        self.table, self._partition_at, self._first = table, partition_at, first
        self.trials: dict[int, Trial] = {}
        self._fits: dict[int, float] = {}
        self.has_likelihood = False  # whether BIC is the method's own, and not that of round Gaussians

    def extend(self, last: int) -> None:
        for k in range(self._first + len(self.trials), self.possible(last) + 1):
            labels, columns = self._partition_at(k)
            trial = self.table.measure(k, labels)
            trial.columns.update(columns)
            self.trials[k], self.has_likelihood = trial, "bic" in columns

    def possible(self, k: int) -> int:
        """k, or the number of different rows if that is less."""
        return min(k, self.table.distinct(k))

    def sharpness(self, k: int) -> float:
        """ln of the slope of ln W against ln K before k, over the slope after it; 0 where a neighbour is unknown.

        A smooth cloud's W falls as a power of K, so this is near 0 whatever the range, scale or number of features.
        """
        if k - 1 not in self.trials or k + 1 not in self.trials:
            return 0.0
        if not all(squares := [self.trials[size].within_ss for size in (k - 1, k, k + 1)]):
            return 0.0
        low, here, high = map(math.log, squares)
        before = max((low - here) / math.log(k / (k - 1)), _FLAT_SLOPE)
        after = max((here - high) / math.log((k + 1) / k), _FLAT_SLOPE)
        return min(math.log(before / after), _SHARPEST)

    def score(self, k: int, weakest: int | None = None) -> float:
        """The elbow's sharpness, plus from −1 if no boundary lies in a valley to 1 if all do, or all the `weakest`."""
        depths = np.sort(self.trials[k].depths)[:weakest]
        return self.sharpness(k) + (float(np.clip(depths - _EVEN_DEPTH, -1, 1).mean()) if k > 1 else -1)

    def valleys(self, k: int, depth: float = LIKELY_DEPTH) -> int:
        return int((self.trials[k].depths >= depth).sum())

    def is_separated(self, k: int, depth: float = CERTAIN_DEPTH) -> bool:
        """Whether every one of k clusters is parted from the others by a valley of that depth."""
        return k > 1 and self.valleys(k, depth) == k - 1

    def is_clear(self, k: int) -> bool:
        return (self.is_sharp(k) and self.is_separated(k, LIKELY_DEPTH)) or self.is_separated(k) or self.is_exact(k)

    def is_sharp(self, k: int) -> bool:
        return self.sharpness(k) >= _SHARP

    def is_exact(self, k: int) -> bool:
        """Whether the rows are k points, each repeated."""
        return k > 1 and not self.trials[k].within_ss and 2 * k <= len(self.table.points)

    def likelihood(self, k: int) -> float:
        """The log-likelihood per row of the k clusters as Gaussians, less a price for their number."""
        if k not in self._fits:
            self._fits[k] = self.table.gaussian_fit(self.trials[k])
        return priced(self._fits[k], k)

    def is_gaussian(self, coarse: int, fine: int, leniency: float = 1) -> bool:
        """Whether the likelihood can judge between two K: it also gains by cutting off tails, outliers and noise."""
        _, kurtosis = self.table.skewness_and_kurtosis(self.trials[coarse])
        if kurtosis > _HEAVY_TAILS * leniency:
            return False
        skewness, _ = self.table.skewness_and_kurtosis(self.trials[fine])
        return skewness < _SKEWED * leniency

    def likeliest(self, first: int, last: int) -> int:
        """The peak of the likelihood from `first` up to `last`, or `first` if the clusters are not Gaussian."""
        best = first
        for k in range(first + 1, last + 1):
            if k <= well_past(best) and self.likelihood(k) > self.likelihood(best):
                best = k
        return best if best > first and self.is_gaussian(first, best) else first

    def groups(self, depth: float) -> int:
        """A floor on the number of clusters: one more than the most valleys seen in any partition, however fine."""
        partitions = [trial.depths for trial in self.trials.values()] + self.table.probes
        return 1 + max(int((depths >= depth).sum()) for depths in partitions)
