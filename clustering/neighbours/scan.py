"""The exact k nearest points of wide rows, where no tree prunes: all are screened, and few are measured."""

from typing import Any, NamedTuple

import numpy as np

from ..core.blocks import aligned_empty
from ..jit import vectors as v
from ..jit.compiler import kernel, subroutine
from ..jit.threads import parallel_ranges
from .codes import LANES, PANEL, Codes, Panels, bounds, empty_codes, encode, padded, products, rounding

BATCH = 64  # rows that meet a panel while it is in the first-level cache
_STRETCH = 32  # panels screened before any point is measured; their bounds stay in the second-level cache
_TASK_PAIRS = 2**21  # of a row and a point: enough to repay a call from Python


class Neighbours(NamedTuple):
    """Each row's nearest points, nearest first. Of equally near points, the one that was given first comes first."""

    indices: np.ndarray  # (rows, k) int32
    squares: np.ndarray  # (rows, k) float64, the squared Euclidean distances


class Batch(NamedTuple):
    """One thread's room for searching BATCH rows."""

    codes: Codes
    found: Neighbours
    limits: np.ndarray  # (BATCH,) float32: a scaled squared distance within which k points are known to lie
    floors: np.ndarray  # (BATCH, panels) float32: one within which no point of the panel lies
    lower: np.ndarray  # (BATCH, _STRETCH · PANEL) float32: the same for each point
    upper: np.ndarray  # (BATCH, PANEL) float32: for each lane, one within which a point of that lane lies
    places: np.ndarray  # the rows that want the panel in hand
    measured: np.ndarray  # (1,) how many exact distances have been taken


def empty_batch(panels: Panels, k: int) -> Batch:
    count = len(panels.words)
    found = Neighbours(np.empty((BATCH, k), np.int32), np.empty((BATCH, k)))
    shapes = (BATCH,), (BATCH, count), (BATCH, min(count, _STRETCH) * PANEL + LANES), (BATCH, PANEL)
    limits, floors, lower, upper = (aligned_empty(shape, np.float32) for shape in shapes)
    codes = empty_codes(BATCH, panels.points.shape[1])
    return Batch(codes, found, limits, floors, lower, upper, np.empty(BATCH + 1, np.int64), np.zeros(1, np.int64))


def nearest_points(X: np.ndarray, panels: Panels, k: int = 1) -> Neighbours:
    """The k nearest of the panels' points, of which there are at least k, for each row of X."""
    found = Neighbours(np.empty((len(X), k), np.int32), np.empty((len(X), k)))

    def scan(start: int, stop: int) -> None:
        part = Neighbours(found.indices[start:stop], found.squares[start:stop])
        _scan(padded(X[start:stop], panels.points.dtype), panels, empty_batch(panels, k), part)

    parallel_ranges(scan, len(X), BATCH * int(np.clip(_TASK_PAIRS // BATCH // len(panels.points), 4, 16)))
    return found


@kernel
def _scan(rows: np.ndarray, panels: Panels, batch: Batch, found: Neighbours) -> None:
    for first in range(0, len(rows), BATCH):
        count = min(BATCH, len(rows) - first)
        for place in range(count):
            begin_row(panels, rows, first + place, batch, place)
        search_batch(panels, rows, first, count, batch)
        for place in range(count):
            for rank in range(found.indices.shape[1]):
                found.indices[first + place, rank] = batch.found.indices[place, rank]
                found.squares[first + place, rank] = batch.found.squares[place, rank]


@subroutine
def begin_row(panels: Panels, rows: np.ndarray, row: int, batch: Batch, place: int) -> None:
    """Put a row at `place` in the batch, with nothing known of its neighbours."""
    encode(panels, rows, row, batch.codes, place)
    batch.limits[place] = np.inf
    for rank in range(batch.found.indices.shape[1]):
        batch.found.indices[place, rank], batch.found.squares[place, rank] = len(panels.points), np.inf
    for panel in range(batch.floors.shape[1]):
        batch.floors[place, panel] = 0
    for at in range(0, PANEL, LANES):
        v.store(batch.upper, place * PANEL + at, v.splat(batch.upper, np.inf))


@subroutine
def search_batch(panels: Panels, rows: np.ndarray, first: int, count: int, batch: Batch) -> None:
    """Complete `batch.found` for `count` rows from `first`. A panel whose floor is above a row's limit is skipped.

    Comparisons are so put that a bound of NaN, from a row that overflows float32, rules nothing out.
    """
    for start in range(0, len(panels.words), _STRETCH):
        stop = min(start + _STRETCH, len(panels.words))
        for panel in range(start, stop):
            wanted = 0
            for place in range(count):
                batch.places[wanted] = place
                wanted += not batch.floors[place, panel] > batch.limits[place]
            for i in range(0, wanted, 4):
                last, listed = wanted - 1, batch.places
                places = listed[i], listed[min(i + 1, last)], listed[min(i + 2, last)], listed[min(i + 3, last)]
                a, b, c, d = products(panels, panel, batch.codes, places)
                _keep_bounds(panels, panel, batch, places[0], a)
                _keep_bounds(panels, panel, batch, places[1], b)
                _keep_bounds(panels, panel, batch, places[2], c)
                _keep_bounds(panels, panel, batch, places[3], d)
        for place in range(count):
            batch.limits[place] = min(batch.limits[place], _kth_upper(batch, place))
            for panel in range(start, stop):
                if not batch.floors[place, panel] > batch.limits[place]:
                    _measure_panel(panels, panel, rows, first + place, batch, place)


@subroutine
def _keep_bounds(panels: Panels, panel: int, batch: Batch, place: int, sums: Any) -> None:
    at, least = place * batch.lower.shape[1] + panel % _STRETCH * PANEL, v.splat(batch.lower, np.inf)
    for quarter in range(4):
        low, high = bounds(panels, panel, quarter, batch.codes, place, sums[quarter])
        low, lane = v.maximum(low, 0), place * PANEL + quarter * LANES
        v.store(batch.lower, at + quarter * LANES, low)
        v.store(batch.upper, lane, v.minimum(high, v.load(batch.upper, lane)))
        least = v.minimum(low, least)
    batch.floors[place, panel] = v.lane_min(least)


@subroutine
def _kth_upper(batch: Batch, place: int) -> np.float32:
    """The k-th smallest of a row's different upper bounds, or infinity if it has fewer."""
    bound = np.float32(-np.inf)
    for _ in range(batch.found.indices.shape[1]):
        least = v.splat(batch.upper, np.inf)
        for at in range(0, PANEL, LANES):
            high = v.load(batch.upper, place * PANEL + at)
            least = v.minimum(v.select(high > bound, high, np.inf), least)
        bound = v.lane_min(least)
    return bound


@subroutine
def _measure_panel(panels: Panels, panel: int, rows: np.ndarray, row: int, batch: Batch, place: int) -> None:
    at, near = place * batch.lower.shape[1] + panel % _STRETCH * PANEL, 0
    for quarter in range(4):
        near |= v.bits(v.load(batch.lower, at + quarter * LANES) <= batch.limits[place]) << quarter * LANES
    while near:
        lane = v.lowest_bit(near)
        near &= near - 1
        slot = panel * PANEL + lane
        is_new = slot < len(panels.points) and panels.ids[slot] != batch.found.indices[place, 0]
        if is_new and batch.lower[place, panel % _STRETCH * PANEL + lane] <= batch.limits[place]:
            measure(panels, slot, rows, row, batch, place)


@subroutine
def measure(panels: Panels, slot: int, rows: np.ndarray, row: int, batch: Batch, place: int) -> None:
    """Take a row's exact distance to the point in `slot`, and list the point if it is among the k nearest so far."""
    square, point, (indices, squares) = squared_distance(rows, row, panels.points, slot), panels.ids[slot], batch.found
    rank = last = indices.shape[1] - 1
    batch.measured[0] += 1
    if (square, point) < (squares[place, last], indices[place, last]):
        while rank and (square, point) < (squares[place, rank - 1], indices[place, rank - 1]):
            squares[place, rank], indices[place, rank] = squares[place, rank - 1], indices[place, rank - 1]
            rank -= 1
        squares[place, rank], indices[place, rank] = square, point
        limit = squares[place, last] * panels.scale * panels.scale * (1 + rounding(rows.shape[1]))
        batch.limits[place] = min(batch.limits[place], limit)


@subroutine
def squared_distance(rows: np.ndarray, row: int, points: np.ndarray, point: int) -> float:
    """Between two padded rows of one precision. Two sums run side by side, since each is a chain of additions."""
    width, lanes = rows.shape[1], v.lanes(rows)
    even = odd = v.splat(rows, 0)
    for at in range(0, width - lanes, 2 * lanes):
        a = v.load(rows, row * width + at) - v.load(points, point * width + at)
        b = v.load(rows, row * width + at + lanes) - v.load(points, point * width + at + lanes)
        even, odd = v.fma(a, a, even), v.fma(b, b, odd)
    if width & lanes:
        a = v.load(rows, (row + 1) * width - lanes) - v.load(points, (point + 1) * width - lanes)
        even = v.fma(a, a, even)
    return np.float64(v.lane_sum(even + odd))
