"""Segmenting a table without gaps: how much K segments explain, beyond what they would if its columns were unrelated.

The reference is the same rows with each feature shuffled, which keeps every column's shape and undoes every relation.
"""

from functools import cached_property

import numpy as np

from ..core.metrics import Metric
from ..kmeans.path import KMeansPath
from .stability import Relabelled, stability, subsamples

_SHUFFLES = 1, 6  # the least and the most; a small table needs several, and can afford them
_SHUFFLED_ROWS = 2_048  # in all the shuffles together
_RELATED = 0.01, 1.04  # a share of the variance and a factor: what k-means' luck leaves between tables that are alike
_SUBSAMPLES = 3
_PRICE = 0.65  # a further segment must add this share of what each one so far explains
_CHANCE_DISCOUNT = 0.9  # a little is left, or among barely related columns the luck of the fits would choose K


def is_flag(X: np.ndarray) -> np.ndarray:
    """Which columns are a flag or a level of a category: they take two values, and a third where it is imputed."""
    between = (X.min(axis=0) < X) & (X.max(axis=0) > X)
    return (~between | (X[between.argmax(axis=0), np.arange(X.shape[1])] == X)).all(axis=0)


def feature_numbers(X: np.ndarray) -> np.ndarray:
    """The feature that each column belongs to. Adjacent flags that are never set together are one category."""
    if (flags := is_flag(X)).sum() < 2:
        return np.arange(X.shape[1])
    is_set = (X.min(axis=0) < X) & (X.max(axis=0) == X)
    starts, taken = np.ones(X.shape[1], bool), is_set[:, 0]
    for column in range(1, X.shape[1]):
        starts[column] = not (flags[column] and flags[column - 1]) or (taken & is_set[:, column]).any()
        taken = is_set[:, column] if starts[column] else taken | is_set[:, column]
    return np.cumsum(starts) - 1


def shuffled(X: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """X with each feature's values dealt out to the rows at random."""
    features = feature_numbers(X)
    orders = np.column_stack([rng.permutation(len(X)) for _ in range(features[-1] + 1)])
    return np.take_along_axis(X, orders[:, features], axis=0)


class Segmentations:
    """K-means on a sample of rows, on its shuffles and on its subsamples. Each K is fitted when first asked for."""

    def __init__(self, rows: np.ndarray, seed: int) -> None:
        self._rows, self._seed = rows, seed
        self._path = KMeansPath(rows, Metric(), seed)

    def explained(self, k: int) -> float:
        """The share of the variance that k segments explain."""
        return _explained(self._path, k)

    def explained_by_chance(self, k: int) -> float:
        """The same with the columns shuffled."""
        return float(np.mean([_explained(path, k) for path in self._shuffles]))

    def is_related(self, k: int) -> bool:
        """Whether k segments explain clearly more than they do of shuffled columns."""
        luck = 3 * np.std([_explained(path, k) for path in self._shuffles])
        return bool(self.explained(k) > _RELATED[0] + _RELATED[1] * self.explained_by_chance(k) + luck)

    def merits(self, ks: list[int]) -> dict[int, float]:
        """What each K explains beyond chance, for its number of segments. If none does, what it explains at all."""
        discount = _CHANCE_DISCOUNT if any(map(self.is_related, ks)) else 0
        return {k: (self.explained(k) - discount * self.explained_by_chance(k)) / k**_PRICE for k in ks}

    def stability(self, k: int) -> float:
        relabelled = [Relabelled(rows, path[k].labels) for rows, path in self._subsamples]
        return stability(self._path[k].labels, relabelled, k).overall

    @cached_property
    def _shuffles(self) -> list[KMeansPath]:
        rng, count = np.random.default_rng(self._seed), np.clip(_SHUFFLED_ROWS // len(self._rows), *_SHUFFLES)
        return [KMeansPath(shuffled(self._rows, rng), Metric(), self._seed) for _ in range(count)]

    @cached_property
    def _subsamples(self) -> list[tuple[np.ndarray, KMeansPath]]:
        drawn = subsamples(len(self._rows), np.random.default_rng(self._seed), _SUBSAMPLES)
        return [(rows, KMeansPath(self._rows[rows], Metric(), self._seed + 1 + at)) for at, rows in enumerate(drawn)]


def _explained(path: KMeansPath, k: int) -> float:
    total = path[1].within_ss
    return 1 - path[k].within_ss / total if total else 0.0
