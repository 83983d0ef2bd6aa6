"""DBSCAN at every eps at once, read off one spanning tree, and how long each cluster stays the same as eps grows.

A cluster is *born* at the eps where most of its rows first hang together, and *dies* where it meets another
substantial cluster. Its *life* is log(death / birth). The constants were chosen on benchmarks/shapes.py.
"""

from typing import NamedTuple

import numpy as np

from ..core.metrics import Metric
from ..jit.compiler import kernel
from ..neighbours.disjoint import connect
from ..neighbours.spanning import SpanningTree, borders

SPECK = 0.001  # of the rows: a cluster that no plot or summary would show
_STEP = 0.02  # in log eps: fine enough to land between touching clusters
_MOST = 0.7  # of a cluster's rows: two parts that are more even than this make a new cluster when they meet
_LONG_LIFE = 0.2  # about what chance gives a cluster; a few times this, and a longer life proves little more
_MAX_DIMENSIONS = 16  # tables with more features seldom fill more dimensions


class Levels(NamedTuple):
    """A row for each candidate eps, ascending. Sizes count a border row with the first core row to reach it."""

    eps: np.ndarray
    clusters: np.ndarray
    specks: np.ndarray  # how many of the clusters are too small to matter
    noise_share: np.ndarray
    largest_share: np.ndarray
    stability: np.ndarray  # from 0 to 1: the share of rows in long-lived clusters, with a discount for giant ones
    validity: np.ndarray  # from 0 to 1: (separation − sparseness) / separation, averaged over the rows, as in DBCV
    evidence: np.ndarray  # the lives of all but the largest cluster, in units of what chance gives


class _LevelClusters(NamedTuple):
    """Every cluster of every level, from the lowest level up."""

    level: np.ndarray
    size: np.ndarray
    parent: np.ndarray  # the cluster that holds it at the next level, or −1 at the top


def measure_levels(X: np.ndarray, metric: Metric, tree: SpanningTree, min_samples: int, also: list[float]) -> Levels:
    """Measure a geometric series of eps that spans the tree's edges, and the values in `also`."""
    length_power = 2 if metric.name == "cosine" else 1  # a cosine distance is the square of a length
    eps = _candidates(tree.heights, _STEP * length_power, also)
    clusters, n_rows = _grow(tree, *borders(X, metric, tree.core_distances), eps), len(X)
    level, size, share = clusters.level, clusters.size, clusters.size / n_rows
    life, heir = np.zeros(len(size)), np.full(len(size), -1)
    substantial = np.clip(n_rows // 10, min_samples, 2 * min_samples)
    _lives(clusters, np.log(eps) / length_power, substantial, heir, np.zeros(len(size)), life)

    # A handful of rows lives long by chance, so a small cluster's life counts for less.
    trust = np.maximum(1 - ((min_samples - 0.5) / size) ** 0.25, 0)
    stable = -np.expm1(-life * trust / _LONG_LIFE)
    # A cluster pays for the stable one that it swallowed, and a giant cluster tells little about any row.
    swallowed = _swallowed(clusters.parent, heir, share * stable**2, np.zeros(len(size)))
    credit = np.maximum(share * stable - swallowed, 0) * np.sqrt(1 - share)

    def total(values: np.ndarray) -> np.ndarray:
        return np.bincount(level, values, len(eps))

    largest = np.zeros(len(eps), np.int64)
    np.maximum.at(largest, level, size)
    # Where several tie for largest, they share the place.
    is_largest = size == largest[level]
    others = size**2 * (1 - is_largest / total(is_largest)[level])
    dimensions = 2 if metric.name == "precomputed" else np.clip(X.shape[1] - metric.is_spherical, 1, _MAX_DIMENSIONS)
    chance = _roughness(tree, length_power) * _chance_life(size / min_samples, dimensions)
    beyond_chance = np.where(life > 2.5 * _STEP, life / chance, 0)  # copies of one row live two levels by construction
    return Levels(
        eps,
        np.bincount(level, minlength=len(eps)),
        np.bincount(level[share < SPECK], minlength=len(eps)),
        1 - total(size) / n_rows,
        largest / n_rows,
        _without_spikes(total(credit)),
        total(share * -np.expm1(-life)),
        total(others * beyond_chance) / np.maximum(total(others), 1),
    )


def _without_spikes(scores: np.ndarray) -> np.ndarray:
    """Level the peaks that are under three levels wide, which a few rows more or less would undo."""
    for extreme in (np.min, np.max):
        scores = extreme(np.lib.stride_tricks.sliding_window_view(np.pad(scores, 1, "edge"), 3), axis=1)
    return scores


def _chance_life(neighbourhoods: np.ndarray, dimensions: int) -> np.ndarray:
    """How long chance keeps apart a cluster of so many neighbourhoods' rows, in units of the roughness."""
    life = np.sqrt(2 / (neighbourhoods * dimensions))
    # On a line any one gap cuts, so size is little protection.
    return np.maximum(3 * life, 0.7) if dimensions == 1 else life


def _roughness(tree: SpanningTree, length_power: int) -> float:
    """The sampling noise in log core distance, from the two ends of each edge. Evenly spaced rows have little."""
    left, right = tree.core_distances[tree.left], tree.core_distances[tree.right]
    measured = (left > 0) & (right > 0)
    if not measured.any():
        return _LONG_LIFE
    return _STEP + float(np.abs(np.log(left[measured] / right[measured])).mean()) / length_power


def _candidates(heights: np.ndarray, step: float, also: list[float]) -> np.ndarray:
    positive = heights[heights > 0] if heights.any() else np.ones(1)
    # Below all but the shortest edges nearly every row is noise. The half step keeps eps off a lattice's distances.
    low, high = np.log(positive[len(positive) // 50]) - 1.5 * step, np.log(positive[-1])
    return np.union1d(np.exp(np.arange(low, high + step, step)), [eps for eps in also if eps > 0])


def _grow(tree: SpanningTree, radius: np.ndarray, anchor: np.ndarray, eps: np.ndarray) -> _LevelClusters:
    """Raise eps level by level, adding the edges and the rows that it reaches."""
    order = np.argsort(radius)
    edges = np.searchsorted(tree.heights, eps, "right")
    joining = np.split(anchor[order], np.searchsorted(radius[order], eps, "right"))
    sets, roots, size, count = np.arange(len(radius)), np.empty(0, np.int64), np.empty(0, np.int64), 0
    sizes, parents = [], []
    for left, right, rows, _ in zip(
        np.split(tree.left, edges), np.split(tree.right, edges), joining, eps, strict=False
    ):
        roots, holder = np.unique(connect(sets, left, right, np.concatenate([roots, rows])), return_inverse=True)
        parents.append(count + holder[: len(size)])
        size = np.bincount(holder, np.concatenate([size, np.ones(len(rows))])).astype(np.int64)
        sizes.append(size)
        count += len(size)
    level = np.repeat(np.arange(len(eps)), [len(size) for size in sizes])
    return _LevelClusters(level, np.concatenate(sizes), np.concatenate([*parents, np.full(len(size), -1)]))


@kernel
def _lives(
    clusters: _LevelClusters,
    log_eps: np.ndarray,
    substantial: int,
    heir: np.ndarray,
    second: np.ndarray,
    life: np.ndarray,
) -> None:
    """Fill `life`, 0 for a cluster that never meets another, and `heir`, each cluster's largest part a level down."""
    level, size, parent = clusters
    for cluster in range(len(size)):
        above, lesser = parent[cluster], cluster
        if above >= 0:
            if heir[above] < 0 or size[cluster] > size[heir[above]]:
                heir[above], lesser = cluster, heir[above]
            if lesser >= 0:
                second[above] = max(second[above], size[lesser])
    for cluster in range(len(size) - 1, -1, -1):
        above = parent[cluster]
        if above < 0:
            life[cluster] = -np.inf
        else:
            rival = second[above] if heir[above] == cluster else size[heir[above]]
            life[cluster] = log_eps[level[above]] if rival >= substantial else life[above]
    for cluster in range(len(size)):
        first = cluster
        while heir[first] >= 0 and size[heir[first]] >= _MOST * size[cluster]:
            first = heir[first]
        life[cluster] = max(life[cluster] - log_eps[level[first]], 0.0)


@kernel
def _swallowed(parent: np.ndarray, heir: np.ndarray, credit: np.ndarray, best: np.ndarray) -> np.ndarray:
    """For each cluster, the greatest credit of any smaller cluster that has merged into it."""
    for cluster in range(len(parent)):
        above = parent[cluster]
        if above >= 0:
            best[above] = max(best[above], best[cluster], 0.0 if heir[above] == cluster else credit[cluster])
    return best
