"""Blocks that this process holds: in memory as far as the limit allows, and the rest in files."""

import shutil
import weakref
from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ...clustering.core.blocks import TILE, UNWEIGHTED, Block, Blocks, aligned_empty, rows_among
from ...clustering.jit.threads import parallel_map
from .parts import Part
from .workers import Workers

Result = TypeVar("Result")

_REMEMBERED_BYTES = 8  # for each row: about what an algorithm keeps in a held block's `memory`


class _OnDisk(NamedTuple):
    file: Path
    offset: int
    shape: tuple[int, ...]
    dtype: np.dtype
    n_rows: int
    is_weighted: bool  # whether the rows' weights follow the tiles in the file
    start: int = 0


class HeldBlocks(Blocks):
    def __init__(
        self,
        parts: Sequence[Part],
        pack: Callable[[Part], Iterable[Block]],
        origin: np.ndarray,
        dtype: np.dtype,
        workers: Workers,
    ) -> None:
        self.origin, self.dtype = origin, dtype
        folder = Path(workers.scratch.new_file(".blocks").path)
        # As soon as the fit ends: the labels are about to need the disk, and the page cache.
        weakref.finalize(self, shutil.rmtree, folder, ignore_errors=True)
        room = rows_in(2 * workers.scratch.hold_bytes, origin, dtype)

        def keep(part: Part, row: int) -> list[Block | _OnDisk]:
            file = folder / f"from-{row}"
            kept: list[Block | _OnDisk] = []
            for block in pack(part):
                kept.append(block if row + block.n_rows <= room else _appended(block, file))
                row += block.n_rows
            return kept

        *starts, _ = accumulate((part.n_rows for part in parts), initial=0)
        blocks = [block for kept in workers.map(keep, parts, starts) for block in kept]
        *self._starts, self.n_rows = accumulate((block.n_rows for block in blocks), initial=0)
        self.is_weighted = any(len(b.weights) if isinstance(b, Block) else b.is_weighted for b in blocks)
        self._blocks = [block._replace(start=start) for block, start in zip(blocks, self._starts, strict=True)]

    def map(self, function: Callable[..., Result], *arguments: Any) -> list[Result]:
        return parallel_map(lambda block: function(_loaded(block), *arguments), self._blocks)

    def take(self, indices: np.ndarray) -> np.ndarray:
        """Reads only the pages that hold the rows, not the whole of every block."""
        return np.concatenate(
            [rows_among(_mapped(block), indices) for block in self._blocks[holding(indices, self._starts)]]
        )


def holding(indices: np.ndarray, starts: Sequence[int]) -> slice:
    """Of consecutive runs of rows that begin at `starts`, those from the first of some ascending rows to the last."""
    return slice(bisect_right(starts, indices[0]) - 1, bisect_right(starts, indices[-1]))


def rows_in(n_bytes: int, origin: np.ndarray, dtype: np.dtype) -> int:
    """How many packed rows that much memory holds."""
    return n_bytes // (len(origin) * dtype.itemsize + _REMEMBERED_BYTES)


def _mapped(block: Block | _OnDisk) -> Block:
    if isinstance(block, Block):
        return block
    return Block(np.memmap(block.file, block.dtype, "r", block.offset, block.shape), block.n_rows, block.start, {})


def _loaded(block: Block | _OnDisk) -> Block:
    if isinstance(block, Block):
        return block
    tiles = aligned_empty(block.shape, block.dtype)
    with block.file.open("rb") as file:
        file.seek(block.offset)
        file.readinto(tiles.data.cast("B"))
        weights = np.fromfile(file, count=len(tiles) * TILE) if block.is_weighted else UNWEIGHTED
    return Block(tiles, block.n_rows, block.start, {}, weights)


def _appended(block: Block, path: Path) -> _OnDisk:
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as file:
        offset = file.tell()
        file.write(block.tiles.data)
        file.write(block.weights.data)
    return _OnDisk(path, offset, block.tiles.shape, block.tiles.dtype, block.n_rows, len(block.weights) > 0)
