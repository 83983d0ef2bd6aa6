"""Each cluster's count, mean and sum of squares, feature by feature, in pieces that add up."""

from dataclasses import dataclass

import numpy as np

from ..jit.compiler import kernel
from .blocks import UNWEIGHTED, read_only

_COLUMNS_AT_ONCE = 8  # the processor follows only so many streams through memory


@dataclass(frozen=True)
class Moments:
    """Arrays of (clusters, features). NaN values are not counted, and an empty cell has mean 0."""

    count: np.ndarray
    mean: np.ndarray
    squares: np.ndarray  # about the mean

    @classmethod
    def of(
        cls, values: np.ndarray, labels: np.ndarray, n_clusters: int, weights: np.ndarray | None = None
    ) -> "Moments":
        """Rows with a negative label are left out. A row counts `weights` times."""
        count, total, squares, shift = np.zeros((4, n_clusters, values.shape[1]))
        weights = read_only(UNWEIGHTED if weights is None else weights)
        _accumulate(read_only(values.T), read_only(labels), weights, count, total, squares, shift)
        offset = total / _or_one(count)
        return cls(count, shift + offset, np.maximum(squares - total * offset, 0))

    def __add__(self, other: "Moments") -> "Moments":
        """Chan, Golub and LeVeque's (1979) update."""
        count = self.count + other.count
        gap, share = other.mean - self.mean, other.count / _or_one(count)
        return Moments(count, self.mean + gap * share, self.squares + other.squares + gap**2 * self.count * share)

    def scaled(self, centre: np.ndarray, scale: np.ndarray) -> "Moments":
        """Those of (values − centre) / scale."""
        return Moments(self.count, np.where(self.count > 0, (self.mean - centre) / scale, 0), self.squares / scale**2)

    def pooled(self) -> "Moments":
        """All the clusters as one."""
        count = self.count.sum(0, keepdims=True)
        mean = (self.count * self.mean).sum(0, keepdims=True) / _or_one(count)
        return Moments(count, mean, (self.squares + self.count * (self.mean - mean) ** 2).sum(0, keepdims=True))

    def gaussian_reach(self, tail: float) -> np.ndarray:
        """For each cluster, a radius outside which a Gaussian has under e^−tail (Laurent and Massart 2000)."""
        pooled = self.squares.sum(0) / np.maximum(self.count.sum(0), 1)
        variances = (self.squares + pooled) / np.maximum(self.count, 1)  # as if with one more, average row
        excess = 2 * np.sqrt(tail * (variances**2).sum(1)) + 2 * tail * variances.max(1, initial=0)
        return np.sqrt(variances.sum(1) + excess)

    @property
    def deviation(self) -> np.ndarray:
        return np.sqrt(self.squares / np.maximum(self.count - 1, 1))


def column_sums(values: np.ndarray, shift: float, weights: np.ndarray | None = None) -> tuple[float, ...]:
    """Of the floats x that are not NaN: their count, least and greatest, Σ w·(x − shift), Σ w·(x − shift)² and Σ w.

    About a typical value, the sums keep their precision, and those of a table's parts add up.
    """
    return _column_sums(read_only(values), shift, read_only(UNWEIGHTED if weights is None else weights))


def _or_one(count: np.ndarray) -> np.ndarray:
    return np.where(count > 0, count, 1)


@kernel
def _accumulate(
    values: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    count: np.ndarray,
    total: np.ndarray,
    squares: np.ndarray,
    shift: np.ndarray,
) -> None:
    """Sums of `values` (features, rows) about each cell's first, so that a far cluster keeps its precision."""
    for first in range(0, len(values), _COLUMNS_AT_ONCE):
        for row in range(len(labels)):
            cluster, weight = labels[row], weights[row] if len(weights) else 1.0
            if cluster >= 0:
                for feature in range(np.uintp(first), np.uintp(min(first + _COLUMNS_AT_ONCE, len(values)))):
                    value, cell = values[feature, row], (np.uintp(cluster), feature)
                    if value == value:
                        if count[cell] == 0:
                            shift[cell] = value
                        offset = value - shift[cell]
                        count[cell] += weight
                        total[cell] += weight * offset
                        squares[cell] += weight * offset * offset


@kernel
def _column_sums(values: np.ndarray, shift: float, weights: np.ndarray) -> tuple[float, ...]:
    count, low, high, offsets, squares, total = 0.0, np.inf, -np.inf, 0.0, 0.0, 0.0
    for row in range(len(values)):
        value, weight = np.float64(values[row]), weights[row] if len(weights) else 1.0
        if value == value:
            low, high = value if value < low else low, value if value > high else high
            count += 1
            offsets += (value - shift) * weight
            squares += (value - shift) * weight * (value - shift)
            total += weight
    return count, low, high, offsets, squares, total
