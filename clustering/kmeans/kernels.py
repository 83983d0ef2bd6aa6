"""The cost of rows at centres: Σ |x − c|ᵖ over the features, so the squared distance when p is 2.

Differences are taken before squaring. The quicker expansion |x|² − 2 x·c + |c|² would lose the structure within
clusters that lie far apart.
"""

from typing import Any, NamedTuple

import numpy as np

from ..core.blocks import TILE, aligned_empty, untiled
from ..jit import vectors as v
from ..jit.compiler import kernel, subroutine
from ..neighbours.codes import Panels, build_panels
from ..neighbours.scan import nearest_points
from .panels import Four, load_four, squared_costs, store_four
from .screen import is_screened


class Nearest(NamedTuple):
    """Each row's nearest centre (the first of equals), its cost there, and its cost at the next nearest."""

    labels: np.ndarray
    cost: np.ndarray
    next_cost: np.ndarray


def nearest_centres(
    tiles: np.ndarray, n_rows: int, centres: np.ndarray, p: float, panels: Panels | None = None
) -> Nearest:
    """The two nearest centres of the tiles' rows. A caller that has coded screened centres may pass their `panels`."""
    if is_screened(centres.shape, tiles.dtype, p):
        indices, squares = nearest_points(untiled(tiles, n_rows), panels or build_panels(centres, tiles.dtype), 2)
        return Nearest(indices[:, 0].copy(), *squares.T.copy())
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
def power(x: Any, p: float) -> Any:
    """xᵖ for a vector x ≥ 0. The usual small whole powers are multiplied out."""
    if p in (1, 2):
        return x if p == 1 else x * x
    if p in (3, 4):
        return x * x * (x if p == 3 else x * x)
    return v.exp(p * v.log(x))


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
                total += power(gap, p)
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
        cost = load_four(costs, (slot * costs.shape[1] + k) * TILE + first)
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
            store_four(labels, tile * TILE + first, (a[0], b[0], c[0], d[0]))
            store_four(cost, tile * TILE + first, (a[1], b[1], c[1], d[1]))
            store_four(next_cost, tile * TILE + first, (a[2], b[2], c[2], d[2]))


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
    total, lanes, slot = 0.0, v.lanes(tiles), np.intp(0)  # for a literal, the subroutines would be compiled again
    for tile in range(len(tiles)):
        _tile_costs(tiles, tile, centres, p, costs, slot)
        start, moved, tile_total = tile * TILE, 0, v.splat(tiles, 0)
        for first in range(0, TILE, 4 * lanes):
            rankings = _rank_four(costs, slot, first)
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
