"""Agglomeration on the triangle of distances between clusters."""

import numpy as np

from ..core.metrics import Metric
from ..core.pairwise import LANES, TiledRows, root_of, row_distances, take_root, tiled_rows
from ..jit import vectors as v
from ..jit.compiler import kernel, subroutine
from ..jit.threads import parallel_ranges
from .linkages import Branches, Linkage, Merges, room_for

_TASKS = 64  # the triangle's first rows are its longest, so it takes many tasks to even out the threads


def merge_on_matrix(
    X: np.ndarray, clusters: Branches, linkage: Linkage, metric: Metric, spreads: np.ndarray | None = None
) -> Merges:
    """Merge the clusters down to one. Heights are distances, in the sense of `root_of`.

    For clusters of several points, energy needs `spreads`, the mean distance within each.
    """
    count, rows = len(clusters.sizes), tiled_rows(X, clusters.order, metric)
    triangle = np.zeros(count * (count - 1) // 2 + LANES)
    inner = np.zeros(count) if spreads is None else spreads

    def measure(start: int, stop: int) -> None:
        _measure(rows, clusters, inner, int(linkage), root_of(metric), start, stop, np.empty(len(X) + LANES), triangle)

    parallel_ranges(measure, count - 1, max(count // _TASKS, 16))
    merges, closed, bounds = room_for(count - 1), np.full(count + LANES, np.inf), np.full(count + LANES, np.inf)
    closed[:count] = 0
    _merge(triangle, clusters.sizes, int(linkage), closed, bounds, np.empty(count, np.int64), np.arange(count), merges)
    heights = np.sqrt(merges.heights) if linkage.between_centres else merges.heights
    return Merges(clusters.order[clusters.starts[merges.ends]], heights)


@subroutine
def _row_start(a: int, count: int) -> int:
    """The distance between clusters a < b is at `_row_start(a, count) + b` in the triangle."""
    return (a * (2 * count - a - 3) >> 1) - 1


@kernel
def _measure(
    rows: TiledRows,
    clusters: Branches,
    spreads: np.ndarray,
    linkage: int,
    root: float,
    start: int,
    stop: int,
    to_cluster: np.ndarray,
    triangle: np.ndarray,
) -> None:
    """Fill rows `start` to `stop` of the triangle. From Ward on, the linkages take one point a cluster."""
    order, starts, shares, sizes = clusters
    for a in range(start, stop):
        for point in range(starts[a], starts[a + 1]):
            for first in range(starts[a + 1] // LANES * LANES, len(order), LANES):
                distance = take_root(row_distances(rows, point, first), root)
                so_far = v.load(to_cluster, first) if point > starts[a] else v.splat(to_cluster, 0)
                if linkage == Linkage.COMPLETE:
                    v.store(to_cluster, first, v.maximum(so_far, distance))
                else:
                    v.store(to_cluster, first, so_far + distance * shares[point])
        for b in range(a + 1, len(sizes)):
            total = 0.0
            for other in range(np.uint64(starts[b]), np.uint64(starts[b + 1])):
                if linkage == Linkage.COMPLETE:
                    total = max(total, to_cluster[other])
                else:
                    total += to_cluster[other] * shares[other]
            if linkage == Linkage.ENERGY:
                total -= (spreads[a] + spreads[b]) / 2
            if linkage >= Linkage.WARD:
                total *= total
            if linkage == Linkage.WARD or linkage == Linkage.ENERGY:
                total *= 2 * sizes[a] * sizes[b] / (sizes[a] + sizes[b])
            triangle[np.uint64(_row_start(a, len(sizes)) + b)] = total


@subroutine
def _lance_williams(
    linkage: int, xa: float, xb: float, ab: float, x_size: float, a_size: float, b_size: float
) -> float:
    """The distance from x to the union of a and b (Lance and Williams, 1967).

    Energy is Ward's recurrence on distances that are not squared (Székely and Rizzo, 2005).
    """
    if linkage == Linkage.COMPLETE:
        return max(xa, xb)
    if linkage == Linkage.WARD or linkage == Linkage.ENERGY:
        return ((x_size + a_size) * xa + (x_size + b_size) * xb - x_size * ab) / (x_size + a_size + b_size)
    if linkage == Linkage.WEIGHTED or linkage == Linkage.MEDIAN:
        a_size = b_size = 1.0
    mean = (a_size * xa + b_size * xb) / (a_size + b_size)
    return mean if linkage < Linkage.CENTROID else mean - a_size * b_size * ab / ((a_size + b_size) * (a_size + b_size))


@subroutine
def _lowest(values: np.ndarray, offset: int, closed: np.ndarray, start: int, stop: int) -> tuple[int, float]:
    """The first i from `start` with the least `values[offset + i]`, among those at which `closed` is 0."""
    least, places = v.splat(values, np.inf), v.splat(values, 0)
    for first in range(start, stop, LANES):
        candidates = v.load(values, offset + first) + v.load(closed, first)
        places = v.select(candidates < least, v.lane_numbers(values) + first, places)
        least = v.minimum(candidates, least)
    value = v.lane_min(least)
    return int(v.lane_min(v.select(least == value, places, np.inf))), value


@kernel
def _merge(
    triangle: np.ndarray,
    sizes: np.ndarray,
    linkage: int,
    closed: np.ndarray,
    bounds: np.ndarray,
    nearest: np.ndarray,
    live: np.ndarray,
    merges: Merges,
) -> None:
    """Müllner's generic algorithm (2011). `bounds[a]` is at most the distance from a to any later cluster.

    A row of the triangle is only scanned again when its bound is the lowest and no longer holds for `nearest[a]`.
    """
    count = len(sizes)
    for a in range(count):
        nearest[a], bounds[a] = _lowest(triangle, _row_start(a, count), closed, a + 1, count)
    for step in range(count - 1):
        while True:
            a, ab = _lowest(bounds, 0, closed, 0, count)
            b, a_row = nearest[a], _row_start(a, count)
            if closed[b] == 0 and triangle[a_row + b] == ab:
                break
            nearest[a], bounds[a] = _lowest(triangle, a_row, closed, a + 1, count)
        merges.ends[step, 0], merges.ends[step, 1], merges.heights[step] = a, b, ab
        b_row, remaining, closed[a] = _row_start(b, count), 0, np.inf
        for place in range(count - step):
            x = live[remaining] = live[place]
            remaining += x != a
            if x in (a, b):
                continue
            # Columns are strided, and the processor would wait for each entry in turn.
            ahead = live[min(place + 16, count - 1)]
            if ahead < b:
                v.prefetch(triangle, _row_start(ahead, count) + b)
                v.prefetch(triangle, _row_start(min(ahead, a), count) + max(ahead, a))
            x_row = _row_start(x, count)
            xa, xb = x_row + a if x < a else a_row + x, x_row + b if x < b else b_row + x
            distance = _lance_williams(linkage, triangle[xa], triangle[xb], ab, sizes[x], sizes[a], sizes[b])
            triangle[xb] = distance
            if x < b and distance <= bounds[x]:
                nearest[x], bounds[x] = b, distance
        sizes[b] += sizes[a]
        nearest[b], bounds[b] = _lowest(triangle, b_row, closed, b + 1, count)
