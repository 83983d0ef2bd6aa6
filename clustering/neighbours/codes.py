"""Rows rounded to a byte for each feature, whose products bound their distances at a quarter of float32's work.

A row x, less an origin, is step · code + residue. For a row and a point y that is coded in the same way,
|x·y − x̂·ŷ| ≤ |x's residue| |ŷ| + |x| |y's residue|, by the Cauchy-Schwarz inequality. The residues' lengths are
measured, so the bounds on |x − y|² = |x|² + |y|² − 2 x·y always hold. With features of like spread, they lie about 3 %
of |x| |y| to either side.
"""

from typing import Any, NamedTuple

import numpy as np

from ..core.blocks import aligned_empty, central_point
from ..jit import vectors as v
from ..jit.compiler import kernel, subroutine
from .distance import Four
from .packed import add_byte_products, byte_total

LANES = 16
PANEL = 4 * LANES  # points whose products with four rows fill half of the registers
STEP, RESIDUE, LENGTH, SQUARE, TOTAL = range(5)  # what is known of a coded row besides its bytes; TOTAL is their sum

_ROUNDER = 1.5 * 2.0**23  # adding this to a float32 rounds it to a whole number
_UNDERFLOW = 1e-15  # more than any length that is lost below float32's least number, with the points scaled to about 1
_NEVER = 1e38  # the squared length of the padding in the last panel


class Codes(NamedTuple):
    """Some coded rows."""

    values: np.ndarray  # (rows, width) int8
    words: np.ndarray  # the same memory as float32, four features to a word
    facts: np.ndarray  # (rows, 5) float32
    scaled: np.ndarray  # (width,) float32, scratch


class Panels(NamedTuple):
    """Coded points, with a lane for each. A point's *slot* is its place in the panels."""

    points: np.ndarray  # (points, width) as given, by slot and padded with zeros
    ids: np.ndarray  # (points,) int32: which of the given points is in each slot
    words: np.ndarray  # (panels, width / 4, PANEL) float32: four bytes each, with 128 added
    facts: np.ndarray  # (panels, 5, PANEL) float32
    origin: np.ndarray  # (width,)
    scale: float  # the power of two by which rows are multiplied, so that float32 can hold their squares


def padded(X: np.ndarray, dtype: Any) -> np.ndarray:
    """A copy of X whose rows are whole vectors, filled up with zeros."""
    rows = aligned_empty((len(X), -(-X.shape[1] // LANES) * LANES), dtype)
    rows[:, : X.shape[1]], rows[:, X.shape[1] :] = X, 0
    return rows


def empty_codes(n_rows: int, width: int) -> Codes:
    values = aligned_empty((n_rows, width), np.int8)
    return Codes(
        values, values.view(np.float32), np.empty((n_rows, 5), np.float32), aligned_empty((width,), np.float32)
    )


def build_panels(points: np.ndarray, dtype: Any, order: np.ndarray | None = None) -> Panels:
    """The points, in `order` if that is given, coded for rows of `dtype`."""
    ids = np.arange(len(points), dtype=np.int32) if order is None else order.astype(np.int32)
    rows = padded(points if order is None else points[order], dtype)
    origin, count, width = central_point(rows).astype(dtype), -(-len(rows) // PANEL), rows.shape[1]
    reach = max(float(rows.max()), -float(rows.min()))
    scale = 2.0 ** -int(np.clip(np.frexp(reach)[1], np.finfo(dtype).minexp // 2, np.finfo(dtype).maxexp // 2 - 1))
    words, facts = aligned_empty((count, width // 4, PANEL), np.float32), np.zeros((count, 5, PANEL), np.float32)
    words[-1], facts[-1, SQUARE] = 0, _NEVER
    panels, codes = Panels(rows, ids, words, facts, origin, scale), empty_codes(1, width)
    _fill_panels(panels, codes, codes.words.view(np.uint32), words.view(np.uint32))
    return panels


@kernel
def _fill_panels(panels: Panels, codes: Codes, source: np.ndarray, target: np.ndarray) -> None:
    """`source` and `target` are the words of `codes` and of `panels`, as integers."""
    for slot in range(len(panels.points)):
        encode(panels, panels.points, slot, codes, 0)
        for word in range(source.shape[1]):
            target[slot // PANEL, word, slot % PANEL] = source[0, word] ^ np.uint32(0x80808080)
        for fact in range(5):
            panels.facts[slot // PANEL, fact, slot % PANEL] = codes.facts[0, fact]


@subroutine
def rounding(width: int) -> float:
    """More than float32 loses of |x|² + |y|² in a squared distance, by the usual bound on a dot product."""
    return (width + 16) * 2.0**-22


@subroutine
def encode(panels: Panels, rows: np.ndarray, row: int, codes: Codes, place: int) -> None:
    """Code one padded row, about the panels' origin, at `place` in `codes`."""
    width, zero = rows.shape[1], v.splat(codes.scaled, 0)
    for at in range(0, width, v.lanes(rows)):
        v.store(codes.scaled, at, (v.load(rows, row * width + at) - v.load(panels.origin, at)) * panels.scale)
    reach = squares = residues = totals = zero
    for at in range(0, width, LANES):
        x = v.load(codes.scaled, at)
        reach, squares = v.maximum(v.absolute(x), reach), v.fma(x, x, squares)
    step = np.float32(max(v.lane_max(reach), _UNDERFLOW) / 127)
    stretch = np.float32(1) / step
    for at in range(0, width, LANES):
        x = v.load(codes.scaled, at)
        code = v.maximum(v.fma(x, stretch, _ROUNDER) - _ROUNDER, -127)  # the maximum replaces an overflow's NaN
        residue = v.fma(code, -step, x)
        residues, totals = v.fma(residue, residue, residues), totals + code
        v.store(codes.values, place * width + at, code)
    square, residue_length = v.lane_sum(squares), np.sqrt(v.lane_sum(residues)) + _UNDERFLOW
    facts = codes.facts
    facts[place, STEP], facts[place, RESIDUE], facts[place, TOTAL] = step, residue_length, v.lane_sum(totals)
    facts[place, LENGTH], facts[place, SQUARE] = np.sqrt(square) + residue_length, square


@subroutine
def products(panels: Panels, panel: int, codes: Codes, places: tuple[int, int, int, int]) -> tuple[Four, ...]:
    """For each of four coded rows, the packed sums of its bytes' products with those of a panel's points."""
    words, depth, zero = panels.words, panels.words.shape[1], v.splat(panels.words, 0)
    a = b = c = d = (zero, zero, zero, zero)
    at, stop, word = panel * depth * PANEL, (panel + 1) * depth * PANEL, 0
    while at < stop:
        y = v.load(words, at), v.load(words, at + LANES), v.load(words, at + 2 * LANES), v.load(words, at + 3 * LANES)
        a = _add_products(a, y, v.broadcast(codes.words, places[0] * depth + word))
        b = _add_products(b, y, v.broadcast(codes.words, places[1] * depth + word))
        c = _add_products(c, y, v.broadcast(codes.words, places[2] * depth + word))
        d = _add_products(d, y, v.broadcast(codes.words, places[3] * depth + word))
        at, word = at + words.shape[2], word + 1  # given the constant, LLVM unrolls and runs out of registers
    return a, b, c, d


@subroutine
def _add_products(sums: Four, y: Four, x: Any) -> Four:
    return (
        add_byte_products(sums[0], y[0], x),
        add_byte_products(sums[1], y[1], x),
        add_byte_products(sums[2], y[2], x),
        add_byte_products(sums[3], y[3], x),
    )


@subroutine
def bounds(panels: Panels, panel: int, quarter: int, codes: Codes, place: int, sums: Any) -> tuple[Any, Any]:
    """The least and the most that a row's scaled squared distances to a quarter of a panel can be, given `sums`."""
    at, own, theirs = 5 * PANEL * panel + LANES * quarter, 5 * place, panels.facts
    product = v.fma(v.broadcast(codes.facts, own + TOTAL), -128, byte_total(sums)) * v.load(theirs, at + STEP * PANEL)
    squares = v.load(theirs, at + SQUARE * PANEL) + v.broadcast(codes.facts, own + SQUARE)
    estimate = v.fma(product, v.broadcast(codes.facts, own + STEP) * -2, squares)
    doubt = v.load(theirs, at + LENGTH * PANEL) * v.broadcast(codes.facts, own + RESIDUE)
    doubt = v.fma(v.load(theirs, at + RESIDUE * PANEL), v.broadcast(codes.facts, own + LENGTH), doubt)
    doubt = v.fma(squares, rounding(codes.values.shape[1]), doubt + doubt)
    return estimate - doubt, estimate + doubt
