"""The silhouette's kernel: each row's summed distance to every cluster."""

import math
from typing import Any

import numpy as np

from ..core.blocks import TILE
from ..jit import vectors as v
from ..jit.compiler import kernel, subroutine

Four = tuple[Any, Any, Any, Any]  # vectors

RUN = 256  # distances added in the rows' own precision before the sum moves to float64


@kernel
def add_distances(
    tiles: np.ndarray,
    start: int,
    present: np.ndarray,
    rows: np.ndarray,
    bounds: np.ndarray,
    power: float | None,
    root: bool,
    run: np.ndarray,
    sums: np.ndarray,
    across: np.ndarray,
    result: np.ndarray,
    mirror: np.ndarray,
) -> None:
    """Update result (2, rows) for the tiles' rows, and add to `mirror` each other row's summed distance to them.

    `present` is 0 for the tiles' padding and else 1. `run`, `sums` and `across` are scratch; the last two start at 0.
    Distances come from differences, never from ‖x‖² + ‖y‖² − 2 x·y, so offsets and duplicates cost no accuracy.
    """
    for tile in range(len(tiles)):
        base, weights = tile * TILE * rows.shape[1], present[tile * TILE :]
        for cluster in range(len(bounds) - 1):
            low, high = bounds[cluster], bounds[cluster + 1]
            for first in range(low, high, RUN):
                stop = first + RUN if first + RUN < high else high
                if power is None:
                    _add_euclidean(tiles, base, weights, rows, first, stop, root, run, across)
                else:
                    _add_minkowski(tiles, base, weights, rows, first, stop, power, run, across)
                for i in range(TILE):
                    sums[i] += run[i]
                for i in range(stop - first):
                    mirror[first + i] += v.lane_sum(v.load(across, i * v.lanes(tiles)))
                    v.store(across, i * v.lanes(tiles), v.splat(tiles, 0))
            for i in range(TILE):
                row, mean = start + tile * TILE + i, sums[i] / (high - low)
                if weights[i] and low <= row < high:
                    result[0, row] = sums[i]
                elif weights[i] and mean < result[1, row]:
                    result[1, row] = mean
                sums[i] = 0


@subroutine
def _add_euclidean(
    tiles: np.ndarray,
    base: int,
    weights: np.ndarray,
    rows: np.ndarray,
    first: int,
    stop: int,
    root: bool,
    run: np.ndarray,
    across: np.ndarray,
) -> None:
    """run[i] = the summed distance from row i of a tile to rows[first:stop].

    The lanes of across[j] gain, between them, the summed distance from row `first + j` to the tile, by `weights`.
    Four vectors of the tile meet two of the rows at a time: eight independent sums keep the multipliers busy.
    """
    width, zero = v.lanes(tiles), v.splat(tiles, 0)
    for lane in range(0, TILE, 4 * width):
        sums, counted = (zero, zero, zero, zero), _load_four(weights, lane)
        for one in range(first, stop, 2):
            two = one + 1 if one + 1 < stop else one
            to_one = to_two = (zero, zero, zero, zero)
            for feature in range(rows.shape[1]):
                x = _load_four(tiles, base + lane + feature * TILE)
                to_one = _add_squares(to_one, x, v.broadcast(rows, one * rows.shape[1] + feature))
                to_two = _add_squares(to_two, x, v.broadcast(rows, two * rows.shape[1] + feature))
            sums = _add_roots(sums, to_one, root, counted, across, (one - first) * width)
            if two > one:
                sums = _add_roots(sums, to_two, root, counted, across, (two - first) * width)
        for part in range(4):
            v.store(run, lane + part * width, sums[part])


@subroutine
def _load_four(values: np.ndarray, at: int) -> Four:
    step = v.lanes(values)
    return v.load(values, at), v.load(values, at + step), v.load(values, at + 2 * step), v.load(values, at + 3 * step)


@subroutine
def _add_squares(totals: Four, x: Four, y: Any) -> Four:
    a, b, c, d = x[0] - y, x[1] - y, x[2] - y, x[3] - y
    return v.fma(a, a, totals[0]), v.fma(b, b, totals[1]), v.fma(c, c, totals[2]), v.fma(d, d, totals[3])


@subroutine
def _add_roots(sums: Four, squares: Four, root: bool, weights: Four, across: np.ndarray, at: int) -> Four:
    a, b, c, d = squares
    if root:
        a, b, c, d = v.sqrt(a), v.sqrt(b), v.sqrt(c), v.sqrt(d)
    total = v.fma(b, weights[1], v.fma(a, weights[0], v.load(across, at)))
    v.store(across, at, v.fma(d, weights[3], v.fma(c, weights[2], total)))
    return sums[0] + a, sums[1] + b, sums[2] + c, sums[3] + d


@subroutine
def _add_minkowski(
    tiles: np.ndarray,
    base: int,
    weights: np.ndarray,
    rows: np.ndarray,
    first: int,
    stop: int,
    power: float,
    run: np.ndarray,
    across: np.ndarray,
) -> None:
    """Like `_add_euclidean` for any other power. Gaps are divided by the largest, so that no power overflows."""
    zero = v.splat(tiles, 0)
    for lane in range(0, TILE, v.lanes(tiles)):
        total = zero
        for other in range(first, stop):
            manhattan = largest = powers = zero
            for feature in range(rows.shape[1]):
                gap = v.absolute(v.load(tiles, base + lane + feature * TILE) - rows[other, feature])
                manhattan, largest = manhattan + gap, v.maximum(largest, gap)
            if 1 < power < math.inf:
                inverse = v.select(largest > 0, 1 / largest, 0)
                for feature in range(rows.shape[1]):
                    gap = v.absolute(v.load(tiles, base + lane + feature * TILE) - rows[other, feature])
                    powers += v.exp(v.log(gap * inverse) * power)
                largest *= v.exp(v.log(powers) / power)
            distance = manhattan if power == 1 else largest
            total += distance
            at = (other - first) * v.lanes(tiles)
            v.store(across, at, v.fma(distance, v.load(weights, lane), v.load(across, at)))
        v.store(run, lane, total)
