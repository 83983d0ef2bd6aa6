"""The distances from one row to a vector of others, whether they come from coordinates or from a table."""

from typing import Any, NamedTuple

import numpy as np

from ..jit import vectors as v
from ..jit.compiler import subroutine
from ..neighbours.distance import add_term, tile_offset
from ..neighbours.tree import LEAF
from .blocks import aligned_empty, read_only
from .metrics import Metric

LANES = v.VECTOR_BYTES // 8  # of float64
NO_TABLE = read_only(np.empty((0, 0)))


class TiledRows(NamedTuple):
    """Rows by position, laid out as a `Tree` lays them out. A table's entries stand in for reduced distances."""

    tiles: np.ndarray  # (tiles, features, LEAF) of float64
    order: np.ndarray  # (rows,) the row at each position
    table: np.ndarray  # precomputed distances between rows, or NO_TABLE
    power: float | None


def tiled_rows(X: np.ndarray, order: np.ndarray, metric: Metric) -> TiledRows:
    """The rows of X, prepared or precomputed, in the given order."""
    precomputed = metric.name == "precomputed"
    tiles = aligned_empty((-(-len(order) // LEAF), 1 if precomputed else X.shape[1], LEAF), np.float64)
    if not precomputed:
        padded = np.resize(order, (len(tiles), LEAF))
        tiles[:] = X[padded].transpose(0, 2, 1)
    return TiledRows(tiles, order, read_only(X) if precomputed else NO_TABLE, None if metric.p == 2 else metric.p)


def root_of(metric: Metric) -> float:
    """The root that turns a reduced distance into a distance; for cosine, into twice the distance."""
    return 1.0 if metric.name in ("cosine", "chebyshev", "precomputed") else metric.p


@subroutine
def take_root(reduced: Any, root: float) -> Any:
    if root == 2:
        return v.sqrt(reduced)
    return reduced if root == 1 else v.exact_power(reduced, 1 / root)


@subroutine
def tile_distances(tiles: np.ndarray, power: float | None, position: int, first: int) -> Any:
    """Reduced distances from one position to the vector of positions that starts at `first`, a multiple of LANES."""
    total, own, others = v.splat(tiles, 0), tile_offset(tiles, position), tile_offset(tiles, first)
    for feature in range(tiles.shape[1]):
        total = add_term(
            total, v.load(tiles, others + feature * LEAF) - v.broadcast(tiles, own + feature * LEAF), power
        )
    return total


@subroutine
def row_distances(rows: TiledRows, position: int, first: int) -> Any:
    """Like `tile_distances`, from the table if there is one. Lanes past the last row hold any number."""
    tiles, order, table, power = rows
    if not len(table):
        return tile_distances(tiles, power, position, first)
    entries = v.splat(tiles, 0)
    for lane in range(min(LANES, len(order) - first)):
        entries = v.select(v.lane_numbers(tiles) == lane, table[order[position], order[first + lane]], entries)
    return entries
