"""The communities of some rows: their graph, its levels, and the choice among those."""

from functools import cached_property
from itertools import takewhile
from typing import NamedTuple

import numpy as np

from ..core.blocks import sample_indices
from ..jit.threads import parallel_map
from ..neighbours.graph import in_float32, intrinsic_dimension, nearest_neighbours, neighbour_graph
from .boundaries import rejoined
from .leiden import renumbered
from .levels import Level, find_levels, merged
from .walks import Positions, diffused, walk_lengths

_NEIGHBOURS = 15
_JUDGED_ROWS = 2048  # a mean silhouette then has a standard error under 0.01
_TIE = 0.02  # of separation: twice that error. Of tied levels the finest is taken, since rejoining can undo a cut
_CARVING_GAIN = 0.3  # in its rows' mean silhouette, for a community of another level to be taken
_REMNANT = 0.2  # a cluster that is left with less than this share of its rows is given up
_STARTS = 3  # levels that are merged down to a given number of clusters


def neighbour_count(n_rows: int, asked: int | None = None) -> int:
    """How many nearest rows each row is joined to. A small table gets fewer, or all its rows would be neighbours."""
    return min(asked or min(max(n_rows // 8, 2), _NEIGHBOURS), n_rows - 1)


def quick_partition(X: np.ndarray, k: int, rng: np.random.Generator, n_neighbors: int | None = None) -> np.ndarray:
    """Like `Communities.exactly`, from one level and so with no walks to judge by. X has k or more different rows."""
    count = neighbour_count(len(X), n_neighbors)
    graph = neighbour_graph(nearest_neighbours(in_float32(X), count))
    *_, level = takewhile(lambda each: each.count >= k, find_levels(graph, rng, k))
    return merged(graph, X, level.labels, k, _default_shares(len(X), count))


def _default_shares(n_rows: int, n_neighbors: int) -> np.ndarray:
    return np.full(n_rows, min(1.5 / n_neighbors, 0.5))


class ScoredPartition(NamedTuple):
    """A partition of a graph's rows, and how well random walks keep to its clusters."""

    labels: np.ndarray  # (rows,) numbered without gaps
    separation: float  # the mean silhouette of the rows' walks, at the best length, times 1 − 1 / (clusters + 2)
    walk: int  # which of the lengths that is
    resolution: float = np.nan

    @property
    def k(self) -> int:
        return int(self.labels.max()) + 1


class Communities:
    """The neighbour graph of X, whose rows are at least two and all different, and its partitions.

    Parameters
    ----------
    X : the rows, prepared for the metric.
    n_neighbors : how many nearest rows each row is joined to.
    shares : each row's share of the smallest cluster allowed. By default that is two thirds of a neighbourhood, since
        a smaller group has most of its edges outside itself.
    least_count : how many communities the finest level needs.
    """

    def __init__(
        self,
        X: np.ndarray,
        rng: np.random.Generator,
        n_neighbors: int | None = None,
        shares: np.ndarray | None = None,
        least_count: int = 1,
    ) -> None:
        self.n_neighbors = neighbour_count(len(X), n_neighbors)
        shares = _default_shares(len(X), self.n_neighbors) if shares is None else shares
        self.X, self._shares = X, shares * (1 + 1e-9)  # so that rounding fails no cluster of just that size
        self.neighbours = nearest_neighbours(in_float32(X), self.n_neighbors)
        self.graph = graph = neighbour_graph(self.neighbours)
        self.dimension = intrinsic_dimension(self.neighbours)
        for_levels, for_walks = rng.spawn(2)
        judged, lengths = (
            sample_indices(len(X), _JUDGED_ROWS, rng),
            walk_lengths(len(X) / self.n_neighbors, self.dimension),
        )
        found: list = parallel_map(
            lambda task: task(),
            [
                lambda: list(find_levels(graph, for_levels, least_count)),
                lambda: [Positions(Z, judged) for Z in diffused(graph, lengths, for_walks)],
            ],
        )
        self.levels: list[Level] = found[0]
        self._walks: list[Positions] = found[1]

    @cached_property
    def partitions(self) -> list[ScoredPartition]:
        """The levels, finest first, each with its separation."""
        return parallel_map(lambda level: self.judge(level.labels, level.resolution), self.levels)

    def judge(self, labels: np.ndarray, resolution: float = np.nan) -> ScoredPartition:
        """Any labels of the rows, with their separation at the length of walk that suits them best."""
        labels = renumbered(labels)[0]
        scores = [_separation(walk.silhouettes(labels), labels) for walk in self._walks]
        return ScoredPartition(labels, max(scores), int(np.argmax(scores)), resolution)

    def are_large(self, labels: np.ndarray) -> np.ndarray:
        """For each label, whether its rows are enough for a cluster."""
        return np.bincount(labels, self._shares) >= 1

    def best(self, k_min: int = 1, k_max: float = np.inf) -> ScoredPartition:
        """The best separated level with `k_min` to `k_max` clusters, improved by communities of the other levels."""
        allowed = [each for each in self.partitions if k_min <= each.k <= k_max]
        if not allowed:
            return self.exactly(int(np.clip(self.levels[-1].count, k_min, k_max)))
        peak = int(np.argmax([each.separation for each in allowed]))
        *_, level = takewhile(lambda each: each.separation > allowed[peak].separation - _TIE, allowed[peak::-1])
        labels = self._without_specks(Positions(self._walks[level.walk].Z), level.labels)
        start = level._replace(labels=labels) if labels.max() + 1 >= k_min else level
        labels = rejoined(self.graph, self.X, self._carved(start, k_min, k_max), k_min)
        return self.judge(labels, level.resolution)

    def exactly(self, k: int) -> ScoredPartition:
        """The best separated partition into k clusters that merging the levels just finer than that gives."""
        roomy = [level for level in self.levels if self.are_large(level.labels).sum() >= k]
        starts = (roomy or [level for level in self.levels if level.count >= k])[-_STARTS:]
        found = [
            self.judge(merged(self.graph, self.X, each.labels, k, self._shares), each.resolution) for each in starts
        ]
        return max(found, key=lambda each: (self.are_large(each.labels).all(), each.separation))

    def _carved(self, start: ScoredPartition, k_min: int, k_max: float) -> np.ndarray:
        """`start`'s labels, with a community of any level carved out if its rows' silhouettes clearly rise.

        One resolution favours communities of one size. This lets small topics stand beside large ones.
        """
        walk, labels = Positions(self._walks[start.walk].Z), start.labels
        current, levels = walk.silhouettes(labels), [level.labels for level in reversed(self.levels)]
        for other, offered in zip(levels, parallel_map(walk.silhouettes, levels), strict=True):
            carved = ((np.bincount(other, offered - current - _CARVING_GAIN) > 0) & self.are_large(other))[other]
            if not carved.any():
                continue
            before = np.bincount(labels)
            trial = self._without_specks(walk, np.where(carved, other + len(before), labels), _REMNANT * before)
            if k_min <= trial.max() + 1 <= k_max:
                silhouettes = walk.silhouettes(trial)
                if _separation(silhouettes, trial) > _separation(current, labels):
                    labels, current = trial, silhouettes
        return labels

    def _without_specks(self, walk: Positions, labels: np.ndarray, least: np.ndarray | None = None) -> np.ndarray:
        """The labels without the clusters that are too small, nor those of the first few with under `least` rows."""
        sizes, kept = np.bincount(labels), self.are_large(labels)
        if least is not None:
            kept[: len(least)] &= sizes[: len(least)] >= least
        kept[sizes.argmax()] = True
        return renumbered(walk.absorbed(labels, np.flatnonzero(kept)))[0]


def _separation(silhouettes: np.ndarray, labels: np.ndarray) -> float:
    # Long walks fall to either side of the weakest cut in any graph, so few clusters score well by chance.
    # The full discount for chance, 1 / K, would cut two or three broad topics into a hundred.
    return float(silhouettes.mean() * (1 - 1 / (labels.max() + 3)))
