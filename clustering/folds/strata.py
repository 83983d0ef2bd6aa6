"""What folds balance: clusters, optionally within regions and crossed with a target."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

QUANTILES = 10  # deciles
FEW_VALUES = 20  # a numeric target with no more values than this is a set of classes
TARGET_SAMPLE = 100_000  # rows that place each decile to within about 0.15 % of the table


class Labels(NamedTuple):
    """Which of `count` labels each stratum's rows have: those of stratum s are label[first[s] : first[s + 1]]."""

    first: np.ndarray
    label: np.ndarray
    count: int  # type: ignore[assignment]

    @classmethod
    def of(cls, stratum: np.ndarray, label: np.ndarray, n_strata: int) -> "Labels":
        """From pairs of a stratum and one of its labels, both as codes from 0. A pair may repeat."""
        count = int(label.max(initial=0)) + 1
        pairs = np.sort(stratum.astype(np.int64) * count + label)
        stratum, label = np.divmod(pairs[np.diff(pairs, prepend=-1) > 0], count)
        return cls(np.searchsorted(stratum, np.arange(n_strata + 1)), label, count)

    @classmethod
    def of_indicators(cls, marks: np.ndarray) -> "Labels":
        """From a Boolean matrix (strata, labels)."""
        stratum, label = np.divmod(np.flatnonzero(marks), marks.shape[1])
        return cls(np.searchsorted(stratum, np.arange(len(marks) + 1)), label, marks.shape[1])

    def pairs(self, strata: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each label of each of `strata`: the stratum's position among them, and the label."""
        lengths = np.diff(self.first)[strata]
        position = np.repeat(np.arange(len(strata)), lengths)
        return position, self.label[(self.first[strata + 1] - np.cumsum(lengths))[position] + np.arange(len(position))]

    def of_each(self, strata: np.ndarray) -> "Labels":
        """The labels of new strata, each of which has those of one of `strata`."""
        first = np.concatenate([[0], np.cumsum(np.diff(self.first)[strata])])
        return Labels(first, self.pairs(strata)[1], self.count)

    def pooled(self, counts: np.ndarray) -> np.ndarray:
        """The rows of `counts` (strata, folds), summed for each label."""
        stratum = np.repeat(np.arange(len(counts)), np.diff(self.first))
        return np.column_stack([np.bincount(self.label, column[stratum], self.count) for column in counts.T])


@dataclass(frozen=True)
class Strata:
    """The region, cluster and target class of each stratum, as codes from 0. No cluster is in two regions.

    Several targets, or a multi-label one, give `labels` in place of a class. Each is then balanced, but not their
    combinations. `noise` marks the strata whose rows belong to no cluster.
    """

    region: np.ndarray
    cluster: np.ndarray
    target: np.ndarray
    noise: np.ndarray
    labels: Labels | None = None

    @classmethod
    def of(
        cls,
        label: np.ndarray,
        target: np.ndarray | None = None,
        region: np.ndarray | None = None,
        labels: Labels | None = None,
    ) -> "Strata":
        """From any integers, one for each stratum. A negative `label` is noise. Labels may repeat between regions."""
        noise = label < 0
        label, target, region = (
            np.zeros(len(label), np.int64) if values is None else np.unique(values, return_inverse=True)[1]
            for values in (label, target, region)
        )
        return cls(region, np.unique(region * len(label) + label, return_inverse=True)[1], target, noise, labels)

    def clusters(self) -> "Strata":
        """One stratum for each cluster."""
        example = np.unique(self.cluster, return_index=True)[1]
        return Strata.of(self.cluster[example], region=self.region[example])

    def __len__(self) -> int:
        return len(self.cluster)

    def levels(self) -> list[np.ndarray]:
        """The distinct ways to pool the strata, most important first: each gives every stratum's pool."""
        whole = np.zeros(len(self), np.int64)
        finest = self.cluster if self.labels else np.arange(len(self))
        levels: list[np.ndarray] = []
        for level in (finest, self.cluster, self.target, self.region, whole):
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


def are_indicators(values: np.ndarray) -> bool:
    """Whether a matrix of targets holds only 0 and 1, so that each column says which rows have one label."""
    return values.dtype == bool or (values.dtype.kind in "iuf" and bool(((values == 0) | (values == 1)).all()))
