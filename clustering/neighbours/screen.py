"""Sparing most exact distances between wide rows, where boxes prune little.

‖x‖² + ‖y‖² − 2 x·y, with the rows' directions rounded to int16, is a tenth of the work of float64 differences, and its
error has a known bound. Only the distances that it leaves in doubt are computed, so no search's result changes.
"""

from typing import Any, NamedTuple

import numpy as np

from ..core.blocks import aligned_empty
from ..jit import vectors as v
from ..jit.compiler import kernel, subroutine
from ..jit.threads import parallel_ranges
from . import packed
from .distance import Four, four_distances, tile_offset
from .tree import LEAF, Tree

_WIDE = 24  # features; with fewer, small boxes save more than the estimates do
_LANES = 8  # rows in a vector of float64
_UNIT = 32767  # the length of a direction: its elements fit in int16, and its dot products in int32
_TINY = 1e-290  # a squared length below this may have lost digits to underflow
_ROUNDING = 1e-6  # times the error, far more than float64 loses in a distance
_SAMPLED_LEAVES = 16  # enough to find the middle of the rows


class _Sketch(NamedTuple):
    """A tree's rows, less a centre, as lengths and directions."""

    directions: np.ndarray  # (positions / 8, features / 4, 8), packed
    lengths: np.ndarray  # by position, over _UNIT
    squares: np.ndarray  # by position, the squared length; infinite where there is no row


class Screen(NamedTuple):
    rows: _Sketch
    queries: _Sketch
    error: float  # at most, in the cosine of an angle
    longest: float  # of the rows' lengths


def is_wide(n_features: int, p: float | None) -> bool:
    """Whether searches are screened, given Minkowski's p."""
    return n_features >= _WIDE and p in (2, None)


def build_screen(tree: Tree, queries: Tree | None = None) -> Screen | None:
    """The screen for searches of a float64 tree from `queries`, or from its own rows. None unless they are wide."""
    if not is_wide(tree.tiles.shape[1], tree.power):
        return None
    # Errors grow with the distance from the centre, so outliers must not move it.
    sample = tree.tiles[:: max(len(tree.tiles) // _SAMPLED_LEAVES, 1), :, 0]
    sample = sample[sample[:, 0] < np.inf]
    centre = np.sort(sample, axis=0)[len(sample) // 2] if len(sample) else np.zeros(sample.shape[1])
    # Rounding moves each of two directions by at most √features / 2. The 1 % covers second-order terms and float64's.
    rows, error = _sketch(tree.tiles, centre), 1.01 * len(centre) ** 0.5 / _UNIT
    longest = float(np.sqrt(rows.squares.max(where=tree.tiles[:, 0].ravel() < np.inf, initial=0)))
    return Screen(rows, rows if queries is None else _sketch(queries.tiles, centre), error, longest)


def _sketch(tiles: np.ndarray, centre: np.ndarray) -> _Sketch:
    n_positions, depth = len(tiles) * LEAF, 2 * -(-len(centre) // 8)
    sketch = _Sketch(aligned_empty((n_positions // _LANES, depth, _LANES), np.float64), *np.empty((2, n_positions)))
    parallel_ranges(lambda start, stop: _fill_sketch(tiles, centre, start, stop, sketch), n_positions, 1024)
    return sketch


@kernel
def _fill_sketch(tiles: np.ndarray, centre: np.ndarray, start: int, stop: int, sketch: _Sketch) -> None:
    depth, zero = sketch.directions.shape[1], v.splat(tiles, 0)
    for position in range(start, stop, _LANES):
        at, square, word = tile_offset(tiles, position), zero, zero
        for feature in range(len(centre)):
            x = v.load(tiles, at + feature * LEAF) - centre[feature]
            square += x * x
        directed, length = (square > _TINY) & (square < np.inf), v.sqrt(square) / _UNIT
        stretch = 1 / length
        for feature in range(4 * depth):
            x = v.load(tiles, at + feature * LEAF) - centre[feature] if feature < len(centre) else zero
            word = packed.push_rounded(word, v.select(directed, x * stretch, 0))
            v.store(sketch.directions, position * depth + (feature >> 2) * _LANES, word)
        v.store(sketch.lengths, position, v.select(directed, length, 0))
        v.store(sketch.squares, position, square)


@subroutine
def margin(screen: Screen, position: int, reduced: Any) -> Any:
    """For the queries at `position`, more than the error in the estimate of a squared distance of `reduced`.

    That is at most error · 2 ‖x‖ ‖y‖, where ‖y‖ is at most the longest row's, and at most ‖x‖ + ‖x − y‖.
    """
    square, length = v.load(screen.queries.squares, position), _UNIT * v.load(screen.queries.lengths, position)
    product = v.minimum(3 * square + reduced, 2 * length * screen.longest + _ROUNDING * reduced)
    return product * screen.error + _TINY / (_ROUNDING * screen.error)


@subroutine
def screened_distances(
    tree: Tree, screen: Screen | None, queries: np.ndarray, position: int, row: int, floor: Any, bound: Any
) -> Four:
    """Like `four_distances` from the queries at `position`, but exact only from `floor` to `bound` inclusive.

    A distance outside that range may be replaced by an estimate on the same side of it.
    """
    if screen is not None:
        four, slack = estimates(screen, position, row), margin(screen, position, bound)
        if not any_between(four, floor - slack, bound + slack):
            return four
    return four_distances(tree, queries, tile_offset(queries, position), row)


@subroutine
def any_between(four: Four, low: Any, high: Any) -> int:
    """The bits of the lanes in which one of four vectors is at least `low` and below `high`."""
    a, b, c, d = four
    return v.bits((a >= low) & (a < high) | (b >= low) & (b < high) | (c >= low) & (c < high) | (d >= low) & (d < high))


@subroutine
def estimates(screen: Screen, position: int, row: int) -> Four:
    """Roughly the squared distances from the queries at `position` to the four rows that start at `row`."""
    rows, queries, depth = screen.rows.directions, screen.queries.directions, screen.rows.directions.shape[1]
    at, start, zero = position * depth, (row & -_LANES) * depth + (row & _LANES - 1), v.splat(rows, 0)
    even = odd = (zero, zero, zero, zero)  # eight independent sums keep the multipliers busy
    for step in range(depth >> 1):
        offset = 2 * _LANES * step
        v.prefetch(rows, (row + 2 * _LANES) * depth + _LANES * step)
        even = _add_products(even, v.load(queries, at + offset), rows, start + offset)
        odd = _add_products(odd, v.load(queries, at + offset + _LANES), rows, start + offset + _LANES)
    return (
        _from_product(screen, position, row, packed.total(even[0], odd[0])),
        _from_product(screen, position, row + 1, packed.total(even[1], odd[1])),
        _from_product(screen, position, row + 2, packed.total(even[2], odd[2])),
        _from_product(screen, position, row + 3, packed.total(even[3], odd[3])),
    )


@subroutine
def _add_products(sums: Four, x: Any, rows: np.ndarray, offset: int) -> Four:
    return (
        packed.add_products(sums[0], x, v.broadcast(rows, offset)),
        packed.add_products(sums[1], x, v.broadcast(rows, offset + 1)),
        packed.add_products(sums[2], x, v.broadcast(rows, offset + 2)),
        packed.add_products(sums[3], x, v.broadcast(rows, offset + 3)),
    )


@subroutine
def _from_product(screen: Screen, position: int, row: int, product: Any) -> Any:
    lengths = -2 * v.load(screen.queries.lengths, position) * v.broadcast(screen.rows.lengths, row)
    return v.fma(product, lengths, v.load(screen.queries.squares, position) + v.broadcast(screen.rows.squares, row))
