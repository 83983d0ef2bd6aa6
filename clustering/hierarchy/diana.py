"""DIANA (Kaufman and Rousseeuw, 1990, chapter 6), with distances computed as they are needed."""

from typing import NamedTuple

import numpy as np

from ..core.metrics import Metric
from ..core.pairwise import LANES, TiledRows, root_of, row_distances, take_root, tiled_rows
from ..jit import vectors as v
from ..jit.compiler import kernel
from ..neighbours.spanning import linkage_matrix
from ..neighbours.tree import LEAF


class _Totals(NamedTuple):
    """By position."""

    weights: np.ndarray
    totals: np.ndarray  # a row's summed distance to the rows of its run
    reach: np.ndarray  # at least the greatest of those distances; infinite until they are measured


class Diana:
    """Splits off a splinter group. A cluster's height is its diameter. Identical rows move together."""

    def __init__(self, X: np.ndarray, weights: np.ndarray, metric: Metric) -> None:
        self.order, self.root = np.arange(len(X)), root_of(metric)
        self.rows = tiled_rows(X, self.order, metric)
        self.state = _Totals(np.pad(weights, (0, LANES)), np.zeros(len(X) + LANES), np.full(len(X), np.inf))

    def split(self, runs: np.ndarray, second: np.ndarray, heights: np.ndarray) -> None:
        _diameters(self.rows, self.root, self.state, runs, heights)
        _splinter(self.rows, self.root, self.state, runs, second, np.empty(len(self.order) + LANES))

    def move(self, sources: np.ndarray, targets: np.ndarray) -> None:
        tiles = self.rows.tiles
        tiles[targets // LEAF, :, targets % LEAF] = tiles[sources // LEAF, :, sources % LEAF]
        for array in (self.order, *self.state):
            array[targets] = array[sources]


def as_banner(tree: np.ndarray) -> np.ndarray:
    """The same splits, with those of equal height nested as R's `diana` nests them.

    A part often has its parent's diameter, so a cut by K can fall between equal heights. The authors' banner lists
    the rows, each split's part with the earlier row first, and splits of one height are undone from its start.
    """
    n_rows, children = len(tree) + 1, tree[:, :2].astype(int).tolist()
    earliest, sizes = list(range(n_rows)), [1] * n_rows + tree[:, 3].astype(int).tolist()
    for pair in children:
        pair.sort(key=earliest.__getitem__)
        earliest.append(earliest[pair[0]])
    starts, seams = [0] * len(sizes), [0] * len(tree)
    for step in reversed(range(len(tree))):
        first, second = children[step]
        starts[first] = starts[n_rows + step]
        starts[second] = seams[step] = starts[first] + sizes[first]
    banner, after = np.argsort(starts[:n_rows]), np.array(seams, int)
    after = after[np.lexsort((-after, tree[:, 2]))]
    return linkage_matrix(banner[after - 1], banner[after], tree[:, 2])


@kernel
def _diameters(rows: TiledRows, root: float, state: _Totals, runs: np.ndarray, heights: np.ndarray) -> None:
    """Set each run's height to its diameter, and bring its rows' totals up to date.

    Only a row whose reach might be the diameter is measured again. That keeps a table that sheds one row at a time
    from going cubic, and renews any total from which a far outlier has been subtracted.
    """
    weights, totals, reach = state
    for run in range(len(runs)):
        start, stop, diameter = runs[run, 0], runs[run, 1], 0.0
        widest = start
        for row in range(start, stop):
            widest = row if reach[row] > reach[widest] else widest
        for turn in range(start - 1, stop):
            row = widest if turn < start else turn
            if reach[row] <= diameter:
                continue
            total = farthest = v.splat(totals, 0)
            for first in range(start // LANES * LANES, stop, LANES):
                places = v.lane_numbers(totals) + first
                inside = (places >= start) & (places < stop)
                distance = v.select(inside, take_root(row_distances(rows, row, first), root), 0)
                total, farthest = total + distance * v.load(weights, first), v.maximum(farthest, distance)
            totals[row], reach[row] = v.lane_sum(total), v.lane_max(farthest)
            diameter = max(diameter, reach[row])
        heights[run] = diameter


@kernel
def _splinter(
    rows: TiledRows, root: float, state: _Totals, runs: np.ndarray, second: np.ndarray, to_splinter: np.ndarray
) -> None:
    """Start a group from each run's most remote row. Move over the row that prefers it most, for as long as one does.

    A row's preference is its mean distance to the other remaining rows, less its mean distance to the group.
    """
    weights, totals, reach = state
    for run in range(len(runs)):
        start, stop = runs[run, 0], runs[run, 1]
        mover, remaining, moved = start, 0.0, 0.0
        for row in range(start // LANES * LANES, min(stop + LANES, len(to_splinter))):
            to_splinter[row] = np.inf  # which also marks the rows that have moved
        for row in range(start, stop):
            mover = row if totals[row] > totals[mover] else mover
            remaining, to_splinter[row] = remaining + weights[row], 0
        for _ in range(stop - start - 1):
            remaining, moved, to_splinter[mover] = remaining - weights[mover], moved + weights[mover], np.inf
            most, places = v.splat(totals, 0), v.splat(totals, 0)
            for first in range(start // LANES * LANES, stop, LANES):
                across = (
                    v.load(to_splinter, first) + take_root(row_distances(rows, mover, first), root) * weights[mover]
                )
                v.store(to_splinter, first, across)
                # Both means are multiplied out, so that whole-number distances tie exactly.
                preference = (v.load(totals, first) - across) * moved - across * (remaining - 1)
                places = v.select(preference > most, v.lane_numbers(totals) + first, places)
                most = v.maximum(preference, most)
            if v.lane_max(most) <= 0:
                break
            mover = int(v.lane_min(v.select(most == v.lane_max(most), places, np.inf)))
        for row in range(start, stop):
            second[row] = to_splinter[row] == np.inf
            totals[row] -= 0 if second[row] else to_splinter[row]
            reach[row] = np.inf if second[row] else reach[row]
