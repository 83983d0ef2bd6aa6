"""Rows packed for vector kernels, and the interface that iterative algorithms are written against.

An algorithm is a function from one block to statistics, an ordered reduction, and an update. Whether the blocks are
in memory, on disk or on Dask workers is the business of the `Blocks` subclass alone.
"""

import ctypes
import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property, reduce
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np

from ..jit import vectors as v
from ..jit.compiler import kernel
from ..jit.threads import parallel_map, parallel_ranges
from ..jit.transposition import transpose

Result = TypeVar("Result")

TILE = 64  # rows in a tile: four vectors of float32, or eight of float64
_WIDE = 32  # features from which rows are transposed in whole vectors
UNWEIGHTED = np.empty(0)  # the weights of rows that each count once


class Block(NamedTuple):
    """Consecutive rows. `tiles[t, f, i]` is feature f of row t · TILE + i, less the origin.

    The last tile is padded with copies of the last row. `memory` is where an algorithm may leave what speeds up its
    next visit, such as the rows' labels; it can be empty at any visit, as when a block is read back from disk.
    """

    tiles: np.ndarray
    n_rows: int
    start: int
    memory: dict[str, Any]
    weights: np.ndarray = UNWEIGHTED  # or how many rows each stands for, above 0, padded with zeros to whole tiles

    def rows(self, indices: np.ndarray) -> np.ndarray:
        """The rows at `indices` within this block, one per row of the result."""
        return self.tiles[indices // TILE, :, indices % TILE]


class Blocks(ABC):
    """All the rows of a fit. They are stored less `origin`, so that a large offset costs no precision."""

    n_rows: int
    origin: np.ndarray
    dtype: np.dtype
    is_weighted: bool = False  # whether the blocks have weights

    @property
    def n_features(self) -> int:
        return len(self.origin)

    @cached_property
    def total_weight(self) -> float:
        """How many rows the blocks stand for."""
        return float(sum(self.map(_reduced_weights, np.sum))) if self.is_weighted else self.n_rows

    @cached_property
    def least_weight(self) -> float:
        return float(min(self.map(_reduced_weights, np.min))) if self.is_weighted else 1.0

    @abstractmethod
    def map(self, function: Callable[..., Result], *arguments: Any) -> list[Result]:
        """`function(block, *arguments)` for each block, in row order. All three must be picklable, for Dask."""

    def total(self, function: Callable[..., tuple[Any, ...]], *arguments: Any) -> tuple[Any, ...]:
        """Add up, in row order, the tuples of float64 statistics that `function` gives for the blocks."""
        return reduce(add_statistics, self.map(function, *arguments))

    def take(self, indices: np.ndarray) -> np.ndarray:
        """The rows at ascending `indices`, less the origin."""
        return np.concatenate(self.map(rows_among, indices))

    def take_all(self) -> np.ndarray:
        """Every row, less the origin."""
        return self.take(np.arange(self.n_rows))

    def take_weights(self, indices: np.ndarray) -> np.ndarray:
        """The weights of the rows at ascending `indices`."""
        return np.concatenate(self.map(_weights_among, indices)) if self.is_weighted else np.ones(len(indices))

    def sample(self, size: int, rng: np.random.Generator) -> np.ndarray:
        """Up to `size` different rows, less the origin, in row order."""
        return self.take(sample_indices(self.n_rows, size, rng))


class ArrayBlocks(Blocks):
    """Blocks in memory, visited by the thread pool."""

    def __init__(self, X: np.ndarray, origin: np.ndarray | None = None, weights: np.ndarray | None = None) -> None:
        """Pack X, a float32 or float64 matrix. The origin defaults to a point amid the rows."""
        self.n_rows, self.dtype, self.is_weighted = len(X), X.dtype, weights is not None
        self.origin = central_point(X) if origin is None else origin
        self.blocks = _pack(X, self.origin, weights, least_values=2**14)

    @classmethod
    def of_sample(cls, rows: np.ndarray, origin: np.ndarray, weights: np.ndarray) -> Self:
        """Blocks of rows that are already less `origin`, as `take` gives them. A sample seldom repays threads."""
        sample = cls.__new__(cls)
        sample.n_rows, sample.dtype, sample.origin, sample.is_weighted = len(rows), rows.dtype, origin, True
        sample.blocks = _pack(rows, np.zeros_like(origin), weights, least_values=2**17)
        return sample

    def map(self, function: Callable[..., Result], *arguments: Any) -> list[Result]:
        return parallel_map(lambda block: function(block, *arguments), self.blocks)

    def take_all(self) -> np.ndarray:
        if self.n_features < _WIDE:
            return super().take_all()
        rows = aligned_empty((self.n_rows + -self.n_rows % TILE, self.n_features), self.dtype)
        self.map(lambda block: _transpose_wide_rows(read_only(block.tiles), rows[block.start :]))
        return rows[: self.n_rows]


def add_statistics(left: tuple[Any, ...], right: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(a + b for a, b in zip(left, right, strict=True))


def sample_indices(count: int, size: int, rng: np.random.Generator) -> np.ndarray:
    """Up to `size` different positions below `count`, ascending."""
    return np.arange(count) if count <= size else np.sort(rng.choice(count, size, replace=False, shuffle=False))


def central_point(X: np.ndarray) -> np.ndarray:
    """Each feature's median over a few hundred evenly spaced rows. It is one of the feature's own values."""
    spaced = np.sort(X[:: max(1, len(X) // 255)], axis=0)
    return spaced[len(spaced) // 2].astype(np.float64)


def aligned_empty(shape: tuple[int, ...], dtype: Any) -> np.ndarray:
    """An uninitialised array that starts on a vector boundary."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    raw = np.empty(size + v.VECTOR_BYTES, np.uint8)
    return np.ndarray(shape, dtype, raw, -ctypes.addressof(ctypes.c_char.from_buffer(raw.data)) % v.VECTOR_BYTES)


def _pack(X: np.ndarray, origin: np.ndarray, weights: np.ndarray | None, least_values: int) -> list[Block]:
    """Cut X into blocks whose size depends on its shape alone."""
    n_rows, n_features = X.shape
    tiles = aligned_empty((-(-n_rows // TILE), n_features, TILE), X.dtype)
    # Enough blocks to share out, each long enough to repay a call from Python and sums for many wide centres.
    most_tiles = max(16_384 // n_features, 128)
    block_rows = TILE * max(min(len(tiles) // 8, most_tiles), least_values // TILE // n_features, 16)

    def pack_range(first: int, stop: int) -> Block:
        own = None if weights is None else weights[first:stop]
        return _packed(X[first:stop], origin, first, tiles[first // TILE : -(-stop // TILE)], own)

    return parallel_ranges(pack_range, n_rows, block_rows)


def pack_block(X: np.ndarray, origin: np.ndarray, start: int, dtype: Any, weights: np.ndarray | None = None) -> Block:
    """All of X as one block, cast to `dtype` after the origin is taken off."""
    return _packed(X, origin, start, aligned_empty((-(-len(X) // TILE), X.shape[1], TILE), dtype), weights)


def float64_tiles(X: np.ndarray) -> np.ndarray:
    """A few rows as tiles of float64, with no origin."""
    return pack_block(X, np.zeros(X.shape[1]), 0, np.float64).tiles


def _packed(X: np.ndarray, origin: np.ndarray, start: int, tiles: np.ndarray, weights: np.ndarray | None) -> Block:
    by_column, origin, done = X.strides[0] < X.strides[1], np.array(origin, np.float64), 0
    if not by_column and X.shape[1] >= _WIDE and X.dtype == tiles.dtype and (origin.astype(X.dtype) == origin).all():
        done = len(X) // TILE
        _transpose_wide_tiles(read_only(X), origin.astype(X.dtype), tiles[:done])
    if by_column:
        _tile_columns(read_only(X.T), origin, tiles)
    else:
        _transpose_tiles(read_only(X[done * TILE :]), origin, tiles[done:])
    padded = UNWEIGHTED if weights is None else np.append(weights, np.zeros(-len(X) % TILE))
    return Block(tiles, len(X), start, {}, padded)


def untiled(tiles: np.ndarray, n_rows: int) -> np.ndarray:
    """(tiles, columns, TILE) to (rows, columns), without the padding."""
    if tiles.shape[1] < _WIDE:
        return tiles.transpose(0, 2, 1).reshape(-1, tiles.shape[1])[:n_rows]
    rows = aligned_empty((len(tiles) * TILE, tiles.shape[1]), tiles.dtype)
    _transpose_wide_rows(read_only(tiles), rows)
    return rows[:n_rows]


def read_only(array: np.ndarray) -> np.ndarray:
    """A C-ordered, read-only view or copy, so that a kernel is compiled once whatever its caller holds."""
    view = np.ascontiguousarray(array).view()
    view.flags.writeable = False
    return view


@kernel
def _transpose_tiles(X: np.ndarray, origin: np.ndarray, tiles: np.ndarray) -> None:
    """(rows, features) to (tiles, features, TILE)."""
    for tile in range(len(tiles)):
        for i in range(TILE):
            row = min(tile * TILE + i, len(X) - 1)
            for feature in range(X.shape[1]):
                tiles[tile, feature, i] = X[row, feature] - origin[feature]


@kernel
def _tile_columns(columns: np.ndarray, origin: np.ndarray, tiles: np.ndarray) -> None:
    """(features, rows) to (tiles, features, TILE), reading each column straight through."""
    n_rows = columns.shape[1]
    for feature in range(len(columns)):
        column, shift = columns[feature], origin[feature]
        for tile in range(len(tiles)):
            source, target = column[tile * TILE :], tiles[tile, feature]
            filled = min(n_rows - tile * TILE, TILE)
            for i in range(filled):
                target[i] = source[i] - shift
            for i in range(filled, TILE):
                target[i] = target[filled - 1]


@kernel
def _transpose_wide_tiles(X: np.ndarray, origin: np.ndarray, tiles: np.ndarray) -> None:
    """Like `_transpose_tiles`, for whole tiles of wide rows, all in one precision."""
    n_features = X.shape[1]
    for tile in range(len(tiles)):
        transpose(X, tile * TILE * n_features, (TILE, n_features), tiles, tile * TILE * n_features, TILE)
        for feature in range(n_features):
            for at in range((tile * n_features + feature) * TILE, (tile * n_features + feature + 1) * TILE, v.lanes(X)):
                v.store(tiles, at, v.load(tiles, at) - v.broadcast(origin, feature))


@kernel
def _transpose_wide_rows(tiles: np.ndarray, rows: np.ndarray) -> None:
    """(tiles, features, TILE) to (tiles · TILE, features)."""
    for tile in range(len(tiles)):
        at = tile * TILE * rows.shape[1]
        transpose(tiles, at, (rows.shape[1], TILE), rows, at, rows.shape[1])


def rows_among(block: Block, indices: np.ndarray) -> np.ndarray:
    return block.rows(_within(block, indices))


def _weights_among(block: Block, indices: np.ndarray) -> np.ndarray:
    return block.weights[_within(block, indices)]


def _within(block: Block, indices: np.ndarray) -> np.ndarray:
    first, stop = np.searchsorted(indices, [block.start, block.start + block.n_rows])
    return indices[first:stop] - block.start


def _reduced_weights(block: Block, reduction: Callable[[np.ndarray], float]) -> float:
    return reduction(block.weights[: block.n_rows])
