"""The cost of rows at centres: Σ |x − c|ᵖ over the features, so the squared distance when p is 2.

Differences are taken before squaring. The quicker expansion |x|² − 2 x·c + |c|² would lose the structure within
clusters that lie far apart.
"""

from typing import Any, NamedTuple

import numpy as np

from .. import vectors as v
from ..blocks import TILE, aligned_empty
from ..compiler import kernel, subroutine

Four = tuple[Any, Any, Any, Any]  # consecutive vectors
_STRETCH = 64  # features taken at a time, so that they stay in the first-level cache while the centres go by


class Nearest(NamedTuple):
    """Each row's nearest centre (the first of equals), its cost there, and its cost at the next nearest."""

    labels: np.ndarray
    cost: np.ndarray
    next_cost: np.ndarray


def nearest_centres(tiles: np.ndarray, n_rows: int, centres: np.ndarray, p: float) -> Nearest:
    size = len(tiles) * TILE
    labels, cost, next_cost = np.empty(size, np.int32), np.empty(size), np.empty(size)
    scratch = aligned_empty((1, len(centres), TILE), tiles.dtype)
    _rank_centres(tiles, np.array(centres, tiles.dtype, order="C"), float(p), scratch, labels, cost, next_cost)
    return Nearest(labels[:n_rows], cost[:n_rows], next_cost[:n_rows])


def all_costs(tiles: np.ndarray, centres: np.ndarray, p: float) -> np.ndarray:
    """The cost of every row at every centre, as (tiles, centres, TILE)."""
    costs, size = aligned_empty((len(tiles), len(centres), TILE), tiles.dtype), len(tiles) * TILE
    centres = np.array(centres, tiles.dtype, order="C")
    _rank_centres(tiles, centres, float(p), costs, np.empty(size, np.int32), np.empty(size), np.empty(size))
    return costs


@subroutine
def _load_four(array: np.ndarray, at: int) -> Four:
    lanes = v.lanes(array)
    return v.load(array, at), v.load(array, at + lanes), v.load(array, at + 2 * lanes), v.load(array, at + 3 * lanes)


@subroutine
def _store_four(array: np.ndarray, at: int, four: Four) -> None:
    for i in range(4):
        v.store(array, at + i * v.lanes(four[0]), four[i])


@subroutine
def _add_squares(totals: Four, x: Four, centre: Any) -> Four:
    a, b, c, d = x[0] - centre, x[1] - centre, x[2] - centre, x[3] - centre
    return v.fma(a, a, totals[0]), v.fma(b, b, totals[1]), v.fma(c, c, totals[2]), v.fma(d, d, totals[3])


@subroutine
def squared_costs(tiles: np.ndarray, tile: int, centres: np.ndarray, costs: np.ndarray, slot: int) -> None:
    """costs[slot, k, i] = |row i of the tile − centre k|², with four vectors of rows by four centres in registers."""
    (n_centres, n_features), lanes, zero = centres.shape, v.lanes(tiles), v.splat(tiles, 0)
    start, last = tile * n_features * TILE, n_centres - 1
    # The next tile is fetched at the pace that this one is worked through.
    ahead, pace = start + n_features * TILE, 4 * lanes // (last // 4 + 1)
    for begin in range(0, n_features, _STRETCH):
        stop = start + min(begin + _STRETCH, n_features) * TILE
        for first in range(0, TILE, 4 * lanes):
            out = slot * n_centres * TILE + first
            for a in range(0, n_centres, 4):
                b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
                to_a = to_b = to_c = to_d = (zero, zero, zero, zero)
                if begin:
                    to_a, to_b = _load_four(costs, out + a * TILE), _load_four(costs, out + b * TILE)
                    to_c, to_d = _load_four(costs, out + c * TILE), _load_four(costs, out + d * TILE)
                at, feature = start + begin * TILE + first, begin
                while at < stop:
                    v.prefetch(tiles, ahead)
                    v.prefetch(tiles, ahead + lanes)
                    x = _load_four(tiles, at)
                    to_a = _add_squares(to_a, x, v.broadcast(centres, a * n_features + feature))
                    to_b = _add_squares(to_b, x, v.broadcast(centres, b * n_features + feature))
                    to_c = _add_squares(to_c, x, v.broadcast(centres, c * n_features + feature))
                    to_d = _add_squares(to_d, x, v.broadcast(centres, d * n_features + feature))
                    # The step is TILE, but given a constant, LLVM unrolls the loop and runs out of registers.
                    at, feature, ahead = at + tiles.shape[2], feature + 1, ahead + pace
                _store_four(costs, out + a * TILE, to_a)
                _store_four(costs, out + b * TILE, to_b)
                _store_four(costs, out + c * TILE, to_c)
                _store_four(costs, out + d * TILE, to_d)


@subroutine
def _tile_costs(tiles: np.ndarray, tile: int, centres: np.ndarray, p: float, costs: np.ndarray, slot: int) -> None:
    """costs[slot, k, i] = Σ |row i of the tile − centre k|ᵖ."""
    if p == 2:
        squared_costs(tiles, tile, centres, costs, slot)
        return
    n_centres, n_features = centres.shape
    for k in range(n_centres):
        for first in range(0, TILE, v.lanes(tiles)):
            total = v.splat(tiles, 0)
            for feature in range(n_features):
                gap = v.absolute(v.load(tiles, (tile * n_features + feature) * TILE + first) - centres[k, feature])
                total += gap if p == 1 else v.exp(p * v.log(gap))
            v.store(costs, (slot * n_centres + k) * TILE + first, total)


@subroutine
def _consider(ranking: tuple[Any, Any, Any], cost: Any, candidate: Any) -> tuple[Any, Any, Any]:
    label, lowest, second = ranking
    return (
        v.select(cost < lowest, candidate, label),
        v.minimum(cost, lowest),
        v.minimum(second, v.maximum(cost, lowest)),
    )


@subroutine
def _rank_four(costs: np.ndarray, slot: int, first: int) -> Four:
    """For four vectors of rows from costs[slot, :, first]: the cheapest centre, its cost, and the next lowest."""
    candidate, infinity = v.splat(costs, 0), v.splat(costs, np.inf)
    a = b = c = d = (candidate, infinity, infinity)
    for k in range(costs.shape[1]):
        cost = _load_four(costs, (slot * costs.shape[1] + k) * TILE + first)
        a, b = _consider(a, cost[0], candidate), _consider(b, cost[1], candidate)
        c, d = _consider(c, cost[2], candidate), _consider(d, cost[3], candidate)
        candidate += 1
    return a, b, c, d


@kernel
def _rank_centres(
    tiles: np.ndarray,
    centres: np.ndarray,
    p: float,
    costs: np.ndarray,
    labels: np.ndarray,
    cost: np.ndarray,
    next_cost: np.ndarray,
) -> None:
    """Fill the three arrays of `Nearest`. `costs` has a slot for each tile, or one that they all reuse."""
    for tile in range(len(tiles)):
        slot = min(tile, len(costs) - 1)
        _tile_costs(tiles, tile, centres, p, costs, slot)
        for first in range(0, TILE, 4 * v.lanes(tiles)):
            a, b, c, d = _rank_four(costs, slot, first)
            _store_four(labels, tile * TILE + first, (a[0], b[0], c[0], d[0]))
            _store_four(cost, tile * TILE + first, (a[1], b[1], c[1], d[1]))
            _store_four(next_cost, tile * TILE + first, (a[2], b[2], c[2], d[2]))


@kernel
def reassign(
    tiles: np.ndarray,
    n_rows: int,
    weights: np.ndarray,
    centres: np.ndarray,
    p: float,
    costs: np.ndarray,
    labels: np.ndarray,
    sums: np.ndarray,
) -> float:
    """Give each row to its nearest centre, and return the total cost. This is the assignment step of Lloyd (1982).

    `labels` (tiles · TILE; −1 for none yet) and `sums` (centres, features + 1) come from the last visit and change only
    for the rows that move. The last column of `sums` is the cluster's weight. Empty `weights` count each row once.
    """
    total, lanes = 0.0, v.lanes(tiles)
    for tile in range(len(tiles)):
        _tile_costs(tiles, tile, centres, p, costs, 0)
        start, moved, tile_total = tile * TILE, 0, v.splat(tiles, 0)
        for first in range(0, TILE, 4 * lanes):
            rankings = _rank_four(costs, 0, first)
            for i in range(4):
                (label, lowest, _), at = rankings[i], first + i * lanes
                real = v.lane_numbers(tiles) < min(n_rows - start, TILE) - at
                if len(weights):
                    lowest *= v.load_as(weights, start + at, tiles)
                tile_total += v.select(real, lowest, 0)
                moved |= v.bits(real & (label != v.load_as(labels, start + at, tiles))) << at
                v.store(costs, at, label)  # these costs are spent
        total += v.lane_sum(tile_total)
        while moved:
            at = v.lowest_bit(moved)
            moved &= moved - 1
            old, labels[start + at] = labels[start + at], costs[0, 0, at]
            _move_row(tiles, tile, at, weights[start + at] if len(weights) else 1.0, old, labels[start + at], sums)
    return total


@subroutine
def _move_row(tiles: np.ndarray, tile: int, i: int, weight: float, old: int, new: int, sums: np.ndarray) -> None:
    # Unsigned indices spare the test for a negative one.
    n_features, source, target = np.uintp(tiles.shape[1]), np.uintp(old), np.uintp(new)
    for feature in range(n_features):
        x = weight * tiles[np.uintp(tile), feature, np.uintp(i)]
        sums[target, feature] += x
        if old >= 0:
            sums[source, feature] -= x
    sums[target, n_features] += weight
    if old >= 0:
        sums[source, n_features] -= weight
