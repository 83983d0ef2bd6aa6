"""How much of each cluster comes back when the rows are clustered again without some of them (Hennig, 2007)."""

from typing import NamedTuple

import numpy as np

from ..core.method import NOISE

STABLE = 0.75  # Hennig's bar for a cluster that is more than a pattern of one sample
_FOLDS = 5  # each subsample leaves out another fifth of the rows


class Stability(NamedTuple):
    overall: float  # the mean over clusters, weighted by their rows
    clusters: np.ndarray  # (clusters,) from 0 to 1; NaN for one without rows


class Relabelled(NamedTuple):
    """A subsample, and the clusters that it has on its own."""

    positions: np.ndarray
    labels: np.ndarray


def subsamples(n_rows: int, rng: np.random.Generator, count: int = _FOLDS) -> list[np.ndarray]:
    """The ascending positions of `count` subsamples, at most five, each of four fifths of the rows."""
    folds = rng.permutation(n_rows) % _FOLDS
    return [np.flatnonzero(folds != fold) for fold in range(min(count, n_rows))]


def stability(labels: np.ndarray, relabelled: list[Relabelled], count: int) -> Stability:
    """For each of `count` clusters, its mean Jaccard index with its best match in each subsample, noise aside."""
    matches = np.array([best_matches(labels[positions], others, count) for positions, others in relabelled])
    seen = np.isfinite(matches).sum(axis=0)
    means = np.divide(np.nansum(matches, axis=0), seen, out=np.full(count, np.nan), where=seen > 0)
    sizes = np.bincount(labels[labels >= 0], minlength=count) * (seen > 0)
    return Stability(float(np.nansum(means * sizes) / sizes.sum()) if sizes.any() else np.nan, means)


def best_matches(labels: np.ndarray, others: np.ndarray, count: int) -> np.ndarray:
    """For each of `count` clusters, the highest Jaccard index with any of the other clusters; NaN if it has no rows."""
    ours, theirs, shared = _overlaps(labels, others)
    sizes, other_sizes = np.bincount(ours, shared, count + 1), np.bincount(theirs, shared)
    best = np.where(sizes > 0, 0.0, np.nan)
    np.maximum.at(best, ours, (theirs > 0) * shared / (sizes[ours] + other_sizes[theirs] - shared))
    return best[1:]


def adjusted_rand(labels: np.ndarray, others: np.ndarray) -> float:
    """Hubert and Arabie's (1985) index: 1 for the same partition, and about 0 for unrelated ones. Noise is a class."""
    ours, theirs, shared = _overlaps(labels, others)
    both, first, second, every = (
        float((counts * (counts - 1.0)).sum())
        for counts in (shared, np.bincount(ours, shared), np.bincount(theirs, shared), np.array([len(labels)]))
    )
    chance, most = first * second / max(every, 1), (first + second) / 2
    return (both - chance) / (most - chance) if most > chance else 1.0


def purity(labels: np.ndarray, others: np.ndarray) -> float:
    """The share of rows that lie in the other cluster which holds most of their own."""
    ours, _, shared = _overlaps(labels, others)
    most = np.zeros(ours.max() + 1, np.int64)
    np.maximum.at(most, ours, shared)
    return float(most.sum() / len(labels))


def _overlaps(labels: np.ndarray, others: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The pairs of labels that occur, renumbered so that noise is 0, and how many rows have each."""
    ours, theirs = (np.maximum(each, NOISE).astype(np.int64) - NOISE for each in (labels, others))
    width = int(theirs.max()) + 1
    pairs, shared = np.unique(ours * width + theirs, return_counts=True)
    return *np.divmod(pairs, width), shared
