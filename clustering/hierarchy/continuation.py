"""A tree that keeps yesterday's clusters as branches.

Where a table has no gaps, a few new rows rearrange the exact tree from top to bottom. So the tree is built within each
of yesterday's clusters, and those are joined above. One splits, or two merge, only where the heights clearly say so.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..core.hysteresis import HEIGHT_SLACK, SPLIT_SLACK
from ..core.metrics import Metric
from ..neighbours.disjoint import components
from ..neighbours.spanning import linkage_matrix, spanning_tree
from ..rules.exemplar import NearestExemplar
from ..scores.dispersion import dispersion
from .cuts import numbered_by_size
from .linkages import Branches, Linkage, Merges, singletons
from .matrix import merge_on_matrix
from .trees import bisecting_heights

MAX_CARRIED = 5_000  # clusters, whose matrix takes 100 MB. With more they are small, and a change of rows stays local.
_MENDED = 0.01  # of the rows each night, which is more than new rows blur the borders by


@dataclass(frozen=True)
class Continuation:
    """`build` gives the exact tree of the rows at some positions.

    `linkage` joins whole clusters; None is bisecting k-means.
    """

    X: np.ndarray
    build: Callable[[np.ndarray], np.ndarray]
    linkage: Linkage | None
    metric: Metric
    weights: np.ndarray | None = None

    @property
    def seeks_least_squares(self) -> bool:
        return self.linkage in (Linkage.WARD, None)

    def tree(self, labels: np.ndarray, k: int, height: float | None) -> np.ndarray | None:
        """A tree whose cut at `height`, or else into k, stays close to `labels`. None if the clusters are too many."""
        if max(k, labels.max() + 1) > MAX_CARRIED:
            return None
        within = self._within(self._mended(labels) if self.seeks_least_squares else labels)
        if height is None:
            # The k − 1 highest merges are undone, with the joins between yesterday's clusters given a head start.
            heights = np.concatenate([within.heights, SPLIT_SLACK * self._joins(within).heights])
            splits = int((np.argsort(heights, kind="stable")[len(heights) - k + 1 :] < len(within.heights)).sum())
        else:
            splits = int((within.heights > HEIGHT_SLACK * height).sum())
        within = Merges(*(column[: len(column) - splits] for column in within))
        joins = self._joins(within)
        if height is not None:
            k = len(joins.heights) + 1 - int((joins.heights < height / HEIGHT_SLACK).sum())
        ends, heights = within.followed_by(joins)
        below, above = np.split(heights, [len(self.X) - k])
        level = below.max(initial=0) if height is None else height
        heights = np.concatenate([np.minimum(below, level), np.maximum(above, np.nextafter(level, np.inf))])
        return _as_tree(Merges(ends, heights).by_height())

    def _mended(self, labels: np.ndarray) -> np.ndarray:
        """The labels, with the few rows that gain most by it moved to the nearest mean. Copies of a row tie."""
        means = dispersion(self.X, labels, self.weights).centroids
        nearest = NearestExemplar(means, np.arange(len(means))).assign(self.X).labels
        gains = np.square(self.X - means[labels]).sum(axis=1) - np.square(self.X - means[nearest]).sum(axis=1)
        return numbered_by_size(np.where(gains > np.quantile(gains, 1 - _MENDED), nearest, labels))

    def _within(self, labels: np.ndarray) -> Merges:
        """The merges inside every cluster, lowest first."""
        parts = [Merges(np.empty((0, 2), np.int64), np.empty(0))]
        for rows in np.split(np.argsort(labels, kind="stable"), np.bincount(labels).cumsum()[:-1]):
            if len(rows) > 1:
                tree = self.build(rows)
                parts.append(Merges(rows[_named_by_rows(tree)], np.maximum.accumulate(tree[:, 2])))
        return Merges(*map(np.concatenate, zip(*parts, strict=True))).by_height()

    def _joins(self, within: Merges) -> Merges:
        """The merges that make one tree of the clusters that `within` leaves, lowest first."""
        n_rows, count = len(self.X), len(self.X) - len(within.heights)
        if count == 1:
            return Merges(within.ends[:0], within.heights[:0])
        owners = components(n_rows, *within.ends.T.copy())
        heads, labels, counts = np.unique(owners, return_index=True, return_inverse=True, return_counts=True)[1:]
        sizes = np.bincount(labels, self.weights)
        if self.linkage == Linkage.SINGLE:
            return _shortest_links(labels, *spanning_tree(self.X, self.metric)[:3])
        shares = (1 if self.weights is None else self.weights) / sizes[labels]
        if self.linkage in (Linkage.WEIGHTED, Linkage.MEDIAN):
            chain = Merges(np.column_stack([heads[:-1], heads[1:]]), np.zeros(count - 1))
            shares = _halved_shares(_as_tree(within.followed_by(chain)), count)
        if self.linkage is None or self.linkage.between_centres:
            centres = np.column_stack([np.bincount(labels, shares * column) for column in (self.X - self.X[0]).T])
            joins = merge_on_matrix(centres, singletons(sizes * 1.0), self.linkage or Linkage.WARD, Metric())
            if self.linkage is None:
                joins = self._by_sum_of_squares(joins, labels)
            return Merges(heads[joins.ends], np.maximum.accumulate(joins.heights))
        unit = 1 / Linkage.ENERGY.true_heights(np.ones(1), self.metric)
        # The energy heights within a cluster add up to its size times its mean distance.
        spreads = unit * np.bincount(labels[within.ends[:, 0]], within.heights, count) / sizes
        order = np.argsort(labels, kind="stable")
        clusters = Branches(order, np.append(0, counts.cumsum()), shares[order], sizes * 1.0)
        ends, heights = merge_on_matrix(self.X, clusters, self.linkage, self.metric, spreads)
        return Merges(ends, self.linkage.true_heights(np.maximum.accumulate(heights), self.metric))

    def _by_sum_of_squares(self, joins: Merges, labels: np.ndarray) -> Merges:
        """Ward's merges of the clusters, at the heights that bisecting k-means gives their unions."""
        squares = dispersion(self.X, labels, self.weights).squares.tolist()
        for left, right, height, _ in _as_tree(joins):
            squares.append(squares[int(left)] + squares[int(right)] + height**2 / 2)
        unions = np.array(squares[-len(joins.heights) :])
        return Merges(joins.ends, bisecting_heights(2 * unions, self.metric)).by_height()


def _as_tree(merges: Merges) -> np.ndarray:
    return linkage_matrix(merges.ends[:, 0], merges.ends[:, 1], merges.heights)


def _named_by_rows(tree: np.ndarray) -> np.ndarray:
    """For each merge, a row of each of its two parts."""
    children = tree[:, :2].astype(np.int64)
    rows = np.concatenate([np.arange(len(tree) + 1), children[:, 0]])
    while rows.max() > len(tree):
        rows = rows[rows]
    return rows[children]


def _halved_shares(tree: np.ndarray, k: int) -> np.ndarray:
    """Each row's weight in its cluster, of k, when the two parts of every merge count the same."""
    n_rows = len(tree) + 1
    shares = [1.0] * (2 * n_rows - k)
    for step, (left, right) in reversed(list(enumerate(tree[: n_rows - k, :2].astype(int).tolist()))):
        shares[left] = shares[right] = shares[n_rows + step] / 2
    return np.array(shares[:n_rows])


def _shortest_links(labels: np.ndarray, left: np.ndarray, right: np.ndarray, heights: np.ndarray) -> Merges:
    """Kruskal's algorithm on the clusters. Their spanning tree uses only edges of the rows' own, given lowest first."""
    owners, kept = np.arange(labels.max() + 1), []
    for edge in np.flatnonzero(labels[left] != labels[right]):
        a, b = owners[labels[left[edge]]], owners[labels[right[edge]]]
        if a != b:
            owners[owners == a] = b
            kept.append(edge)
    return Merges(np.column_stack([left, right])[kept], heights[kept])
