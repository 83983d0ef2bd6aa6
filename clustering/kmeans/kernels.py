"""The cost of rows at centres: Σ |x − c|ᵖ over the features, so the squared distance when p is 2.

Differences are taken before squaring. The quicker expansion |x|² − 2 x·c + |c|² would lose the structure within
clusters that lie far apart.
"""

from typing import Any, NamedTuple

import numpy as np

from .. import vectors as v
from ..blocks import TILE, aligned_empty
from ..compiler import kernel, subroutine


class Nearest(NamedTuple):
    """Each row's nearest centre (the first of equals), its cost there, and its cost at the next nearest."""

    labels: np.ndarray
    cost: np.ndarray
    next_cost: np.ndarray


def nearest_centres(tiles: np.ndarray, n_rows: int, centres: np.ndarray, p: float) -> Nearest:
    size = len(tiles) * TILE
    labels, cost, next_cost = np.empty(size, np.int32), np.empty(size), np.empty(size)
    scratch = aligned_empty((1, len(centres), TILE), tiles.dtype)
    _rank_centres(tiles, np.array(centres, tiles.dtype, order="C"), p, scratch, labels, cost, next_cost)
    return Nearest(labels[:n_rows], cost[:n_rows], next_cost[:n_rows])


def all_costs(tiles: np.ndarray, centres: np.ndarray, p: float) -> np.ndarray:
    """The cost of every row at every centre, as (tiles, centres, TILE)."""
    costs, size = aligned_empty((len(tiles), len(centres), TILE), tiles.dtype), len(tiles) * TILE
    centres = np.array(centres, tiles.dtype, order="C")
    _rank_centres(tiles, centres, p, costs, np.empty(size, np.int32), np.empty(size), np.empty(size))
    return costs


@subroutine
def add_square(total: Any, gap: Any) -> Any:
    return v.fma(gap, gap, total)


@subroutine
def squared_costs(tiles: np.ndarray, tile: int, centres: np.ndarray, costs: np.ndarray, slot: int) -> None:
    """costs[slot, k, i] = |row i of the tile − centre k|², with four vectors of rows by two centres in registers."""
    (n_centres, n_features), lanes = centres.shape, v.lanes(tiles)
    for first in range(0, TILE, 4 * lanes):
        for a in range(0, n_centres, 2):
            b = min(a + 1, n_centres - 1)
            a0 = a1 = a2 = a3 = b0 = b1 = b2 = b3 = v.splat(tiles, 0)
            for feature in range(n_features):
                at = (tile * n_features + feature) * TILE + first
                x0, x1 = v.load(tiles, at), v.load(tiles, at + lanes)
                x2, x3 = v.load(tiles, at + 2 * lanes), v.load(tiles, at + 3 * lanes)
                c = centres[np.uintp(a), np.uintp(feature)]
                a0, a1 = add_square(a0, x0 - c), add_square(a1, x1 - c)
                a2, a3 = add_square(a2, x2 - c), add_square(a3, x3 - c)
                c = centres[np.uintp(b), np.uintp(feature)]
                b0, b1 = add_square(b0, x0 - c), add_square(b1, x1 - c)
                b2, b3 = add_square(b2, x2 - c), add_square(b3, x3 - c)
            _store_four(costs, (slot * n_centres + a) * TILE + first, a0, a1, a2, a3)
            _store_four(costs, (slot * n_centres + b) * TILE + first, b0, b1, b2, b3)


@subroutine
def _store_four(array: np.ndarray, at: int, x0: Any, x1: Any, x2: Any, x3: Any) -> None:
    v.store(array, at, x0)
    v.store(array, at + v.lanes(array), x1)
    v.store(array, at + 2 * v.lanes(array), x2)
    v.store(array, at + 3 * v.lanes(array), x3)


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
def two_lowest(costs: np.ndarray, slot: int, first: int) -> tuple[Any, Any, Any]:
    """For the vector of rows at costs[slot, :, first]: the centre of lowest cost, that cost, and the next lowest."""
    at = slot * costs.shape[1] * TILE + first
    lowest, second = v.load(costs, at), v.splat(costs, np.inf)
    label = candidate = v.splat(costs, 0)
    for k in range(1, costs.shape[1]):
        cost = v.load(costs, at + k * TILE)
        candidate += 1
        label = v.select(cost < lowest, candidate, label)
        second = v.minimum(second, v.maximum(cost, lowest))
        lowest = v.minimum(cost, lowest)
    return label, lowest, second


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
        for first in range(0, TILE, v.lanes(tiles)):
            label, lowest, second = two_lowest(costs, slot, first)
            v.store(labels, tile * TILE + first, label)
            v.store(cost, tile * TILE + first, lowest)
            v.store(next_cost, tile * TILE + first, second)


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
    n_features, lanes = tiles.shape[1], v.lanes(tiles)
    total = 0.0
    for tile in range(len(tiles)):
        _tile_costs(tiles, tile, centres, p, costs, 0)
        tile_total = v.splat(tiles, 0)
        for first in range(0, min(TILE, n_rows - tile * TILE), lanes):
            row = tile * TILE + first
            label, lowest, _ = two_lowest(costs, 0, first)
            real = v.lane_numbers(tiles) < n_rows - row
            tile_total += v.select(real, lowest * v.load_as(weights, row, tiles) if len(weights) else lowest, 0)
            moved = v.bits(real & (label != v.load_as(labels, row, tiles)))
            while moved:
                lane = v.lowest_bit(moved)
                moved &= moved - 1
                weight = weights[row + lane] if len(weights) else 1.0
                old, new = labels[row + lane], np.int32(v.lane(label, lane))
                labels[row + lane] = new
                _add_row(sums, np.uintp(new), weight, tiles, np.uintp(tile), np.uintp(first + lane), n_features)
                if old >= 0:
                    _add_row(sums, np.uintp(old), -weight, tiles, np.uintp(tile), np.uintp(first + lane), n_features)
        total += v.lane_sum(tile_total)
    return total


@subroutine
def _add_row(sums: np.ndarray, k: Any, weight: float, tiles: np.ndarray, tile: Any, i: Any, n_features: int) -> None:
    for feature in range(n_features):
        sums[k, feature] += weight * tiles[tile, feature, i]
    sums[k, n_features] += weight
