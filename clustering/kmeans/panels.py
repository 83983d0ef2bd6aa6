"""Sums over the features for every row of a tile and every centre, with four vectors by four centres in registers."""

from typing import Any

import numpy as np

from ..core.blocks import TILE
from ..jit import vectors as v
from ..jit.compiler import subroutine

Four = tuple[Any, Any, Any, Any]  # consecutive vectors
_STRETCH = 64  # features taken at a time, so that they stay in the first-level cache while the centres go by


@subroutine
def load_four(array: np.ndarray, at: int) -> Four:
    lanes = v.lanes(array)
    return v.load(array, at), v.load(array, at + lanes), v.load(array, at + 2 * lanes), v.load(array, at + 3 * lanes)


@subroutine
def store_four(array: np.ndarray, at: int, four: Four) -> None:
    for i in range(4):
        v.store(array, at + i * v.lanes(four[0]), four[i])


@subroutine
def _add_terms(totals: Four, x: Four, centre: Any) -> Four:
    a, b, c, d = x[0] - centre, x[1] - centre, x[2] - centre, x[3] - centre
    return v.fma(a, a, totals[0]), v.fma(b, b, totals[1]), v.fma(c, c, totals[2]), v.fma(d, d, totals[3])


@subroutine
def squared_costs(tiles: np.ndarray, tile: int, centres: np.ndarray, costs: np.ndarray, slot: int) -> None:
    """costs[slot, k, i] = |row i of the tile − centre k|²."""
    (n_centres, n_features), lanes, zero = centres.shape, v.lanes(tiles), v.splat(tiles, 0)
    start, ahead, last = tile * n_features * TILE, (tile + 1) * n_features * TILE, n_centres - 1
    # The next tile is fetched at the pace that this one is worked through.
    pace = max(4 * lanes // (last // 4 + 1), 1)
    for begin in range(0, n_features, _STRETCH):
        stop = start + min(begin + _STRETCH, n_features) * TILE
        for first in range(0, TILE, 4 * lanes):
            out = slot * n_centres * TILE + first
            for a in range(0, n_centres, 4):
                b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
                to_a = to_b = to_c = to_d = (zero, zero, zero, zero)
                if begin:
                    to_a, to_b = load_four(costs, out + a * TILE), load_four(costs, out + b * TILE)
                    to_c, to_d = load_four(costs, out + c * TILE), load_four(costs, out + d * TILE)
                at, feature = start + begin * TILE + first, begin
                while at < stop:
                    v.prefetch(tiles, ahead)
                    v.prefetch(tiles, ahead + lanes)
                    x = load_four(tiles, at)
                    to_a = _add_terms(to_a, x, v.broadcast(centres, a * n_features + feature))
                    to_b = _add_terms(to_b, x, v.broadcast(centres, b * n_features + feature))
                    to_c = _add_terms(to_c, x, v.broadcast(centres, c * n_features + feature))
                    to_d = _add_terms(to_d, x, v.broadcast(centres, d * n_features + feature))
                    # The step is TILE, but given a constant, LLVM unrolls the loop and runs out of registers.
                    at, feature, ahead = at + tiles.shape[2], feature + 1, ahead + pace
                store_four(costs, out + a * TILE, to_a)
                store_four(costs, out + b * TILE, to_b)
                store_four(costs, out + c * TILE, to_c)
                store_four(costs, out + d * TILE, to_d)
