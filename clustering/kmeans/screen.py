"""A quick first look at many wide centres, which leaves only a few for each row to be measured exactly.

In float32, |c|² − 2 x·c ranks the centres with a quarter of the operations of float64 differences. Its rounding is
below γ (|x|² + |c|²) with room to spare, for γ = 4 (features + 4) · 2⁻²⁴, by the usual bound on a dot product. A
centre is ruled out only if it loses by more than that, so labels and costs have the same bits as without the screen.
"""

from typing import Any, NamedTuple

import numpy as np

from ..core.blocks import TILE, aligned_empty
from ..jit import vectors as v
from ..jit.compiler import subroutine
from .panels import accumulate

_LEAST_CENTRES, _LEAST_FEATURES = 96, 48  # from which the saving repays measuring the winners; in float32 it never does
_MOST_CANDIDATES = 4 * TILE  # more would cost about as much as measuring the whole tile
_UNDERFLOW = 1e-30  # more than all that is lost below float32's least number, with centres scaled to about 1


class CentreScreen(NamedTuple):
    """The centres in float32, times `scale`, and scratch space for one tile."""

    scale: float
    error: float  # γ
    centres: np.ndarray  # (centres, features), times −2
    least: np.ndarray  # (centres,) |c|² less its share of the error
    most: np.ndarray  # and plus it
    tile: np.ndarray  # (1, features, TILE)
    products: np.ndarray  # (1, centres, TILE)
    candidates: np.ndarray  # each is centre · TILE + row


def screen_for(centres: np.ndarray, p: float) -> CentreScreen | None:
    """A screen for centres in the tiles' precision, or None where it would not pay."""
    k, n_features = centres.shape
    if p != 2 or centres.dtype != np.float64 or k < _LEAST_CENTRES or n_features < _LEAST_FEATURES:
        return None
    scale, error = 2.0 ** -int(np.clip(np.frexp(abs(centres).max())[1], -1000, 1000)), (n_features + 4) * 2.0**-22
    scaled = centres * scale
    squares = np.einsum("ij,ij->i", scaled, scaled)
    bounds = (each.astype(np.float32) for each in (-2 * scaled, squares * (1 - error), squares * (1 + error)))
    scratch = (aligned_empty((1, size, TILE), np.float32) for size in (n_features, k))
    return CentreScreen(scale, error, *bounds, *scratch, np.zeros(_MOST_CANDIDATES + 4, np.int64))  # type: ignore[call-arg]


@subroutine
def screened_costs(tiles: np.ndarray, tile: int, centres: np.ndarray, screen: CentreScreen, costs: np.ndarray) -> bool:
    """costs[0, k, i] = |row i − centre k|² where k may be the nearest, else infinity. False if too many may be."""
    size = tiles.shape[1] * TILE
    for at in range(0, size, v.lanes(tiles)):
        v.store(screen.tile, at, v.load(tiles, tile * size + at) * screen.scale)
    accumulate(screen.tile, 0, screen.centres, screen.products, 0, True, tiles, (tile + 1) * size)
    count = _list_candidates(screen)
    if count > _MOST_CANDIDATES:
        return False
    for at in range(0, len(centres) * TILE, v.lanes(costs)):
        v.store(costs, at, v.splat(costs, np.inf))
    for first in range(0, count, 4):
        _measure_four(tiles, tile * size, centres, screen.candidates, first, costs)
    return True


@subroutine
def _list_candidates(screen: CentreScreen) -> int:
    """List the centres that each row cannot rule out, and count them. A row that overflows rules out none."""
    tile, products, count = screen.tile, screen.products, 0
    lanes = v.lanes(tile)
    for first in range(0, TILE, lanes):
        square, best = v.splat(tile, 0), v.splat(tile, np.inf)
        for feature in range(tile.shape[1]):
            x = v.load(tile, feature * TILE + first)
            square = v.fma(x, x, square)
        for k in range(len(screen.most)):
            best = v.minimum(v.load(products, k * TILE + first) + v.broadcast(screen.most, k), best)
        limit = best + square * (2 * screen.error) + _UNDERFLOW
        for k in range(len(screen.least)):
            beaten = v.load(products, k * TILE + first) + v.broadcast(screen.least, k) > limit
            rows = v.bits(beaten) ^ (1 << lanes) - 1
            while rows:
                screen.candidates[min(count, _MOST_CANDIDATES)] = k * TILE + first + v.lowest_bit(rows)
                rows, count = rows & rows - 1, count + 1
    return count


@subroutine
def _measure_four(
    tiles: np.ndarray, start: int, centres: np.ndarray, candidates: np.ndarray, first: int, costs: np.ndarray
) -> None:
    """The exact costs of four candidates, side by side since each is one chain of additions.

    Places past the end of the list hold earlier candidates, whose exact costs do no harm.
    """
    a, b, c, d = candidates[first], candidates[first + 1], candidates[first + 2], candidates[first + 3]
    to_a = to_b = to_c = to_d = v.splat(tiles, 0)
    for feature in range(tiles.shape[1]):
        to_a = _add_square(to_a, tiles, start, centres, a, feature)
        to_b = _add_square(to_b, tiles, start, centres, b, feature)
        to_c = _add_square(to_c, tiles, start, centres, c, feature)
        to_d = _add_square(to_d, tiles, start, centres, d, feature)
    for candidate, total in ((a, to_a), (b, to_b), (c, to_c), (d, to_d)):
        costs[0, candidate // TILE, candidate % TILE] = v.lane(total, 0)


@subroutine
def _add_square(total: Any, tiles: np.ndarray, start: int, centres: np.ndarray, candidate: int, feature: int) -> Any:
    x = v.broadcast(tiles, start + feature * TILE + candidate % TILE)
    gap = x - v.broadcast(centres, candidate // TILE * centres.shape[1] + feature)
    return v.fma(gap, gap, total)
