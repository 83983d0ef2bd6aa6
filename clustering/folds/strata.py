"""What folds balance: clusters, optionally within regions and crossed with a target."""

from dataclasses import dataclass

import numpy as np

QUANTILES = 10  # deciles
FEW_VALUES = 20  # a numeric target with no more values than this is a set of classes
TARGET_SAMPLE = 100_000  # rows that place each decile to within about 0.15 % of the table


@dataclass(frozen=True)
class Strata:
    """The region, cluster and target class of each stratum, as codes from 0. No cluster is in two regions."""

    region: np.ndarray
    cluster: np.ndarray
    target: np.ndarray

    @classmethod
    def of(cls, label: np.ndarray, target: np.ndarray | None = None, region: np.ndarray | None = None) -> "Strata":
        """From any integers, one for each stratum. Labels may repeat from region to region."""
        label, target, region = (
            np.zeros(len(label), np.int64) if values is None else np.unique(values, return_inverse=True)[1]
            for values in (label, target, region)
        )
        return cls(region, np.unique(region * len(label) + label, return_inverse=True)[1], target)

    def __len__(self) -> int:
        return len(self.cluster)

    def levels(self) -> list[np.ndarray]:
        """The distinct ways to pool the strata, most important first: each gives every stratum's pool."""
        whole = np.zeros(len(self), np.int64)
        levels: list[np.ndarray] = []
        for level in (np.arange(len(self)), self.cluster, self.target, self.region, whole):
            if not any(same_partition(level, other) for other in levels):
                levels.append(level)
        return levels

    def shuffled(self, rng: np.random.Generator) -> np.ndarray:
        """A random order of the strata that keeps each cluster and each region together."""
        count = len(self)
        return np.lexsort([rng.permutation(count)[level] for level in (np.arange(count), self.cluster, self.region)])


def pooled(level: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The rows of `counts` summed by `level`."""
    sums = np.zeros((level.max() + 1, *counts.shape[1:]), counts.dtype)
    np.add.at(sums, level, counts)
    return sums


def same_partition(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether two labellings differ only in their labels' names."""

    def determines(source: np.ndarray, image: np.ndarray) -> bool:
        mapping = np.zeros(source.max() + 2, image.dtype)  # the spare slot is label −1's
        mapping[source] = image
        return np.array_equal(mapping[source], image)

    return determines(first, second) and determines(second, first)


def target_sample(n_rows: int) -> np.ndarray:
    """The sorted positions from which `quantile_edges` judges a target: all of them, in a small table."""
    if n_rows <= TARGET_SAMPLE:
        return np.arange(n_rows)
    return np.sort(np.random.default_rng(0).integers(n_rows, size=TARGET_SAMPLE))


def quantile_edges(sample: np.ndarray) -> np.ndarray | None:
    """The upper edges of a numeric target's quantiles, or None if its values are classes."""
    sample = sample[~np.isnan(sample)]
    values = np.unique(sample)
    whole_and_repeated = len(values) ** 2 <= len(sample) and np.array_equal(values, np.floor(values))
    if len(values) <= FEW_VALUES or whole_and_repeated:
        return None
    return np.sort(sample)[(len(sample) - 1) * np.arange(1, QUANTILES) // QUANTILES]


def quantile_of(values: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Each value's quantile. NaN has one of its own."""
    return np.where(np.isnan(values), QUANTILES, np.searchsorted(edges, values))
