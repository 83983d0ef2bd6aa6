"""Blocks that this process holds: in memory as far as the limit allows, and the rest in a file."""

import weakref
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from ..clustering.blocks import Block, Blocks, aligned_empty
from ..clustering.threads import parallel_map
from .scratch import Scratch

Result = TypeVar("Result")


class _OnDisk(NamedTuple):
    offset: int
    shape: tuple[int, ...]
    n_rows: int
    start: int


class HeldBlocks(Blocks):
    def __init__(self, blocks: Iterable[Block], origin: np.ndarray, dtype: np.dtype, scratch: Scratch) -> None:
        self.n_rows, self.origin, self.dtype = 0, origin, dtype
        self._blocks: list[Block | _OnDisk] = []
        self._file = Path(scratch.new_file(".blocks").path)
        # As soon as the fit ends: the labels are about to need the disk, and the page cache.
        weakref.finalize(self, self._file.unlink, missing_ok=True)
        room, written = 2 * scratch.hold_bytes, 0
        for block in blocks:
            room -= block.tiles.nbytes + 8 * block.n_rows  # an algorithm keeps about that much per row in `memory`
            if room >= 0:
                self._blocks.append(block._replace(start=self.n_rows))
            else:
                self._blocks.append(_OnDisk(written, block.tiles.shape, block.n_rows, self.n_rows))
                self._file.parent.mkdir(parents=True, exist_ok=True)
                with self._file.open("ab") as file:
                    written += file.write(block.tiles.data)
            self.n_rows += block.n_rows

    def map(self, function: Callable[..., Result], *arguments: Any) -> list[Result]:
        return parallel_map(lambda block: function(self._loaded(block), *arguments), self._blocks)

    def _loaded(self, block: Block | _OnDisk) -> Block:
        if isinstance(block, Block):
            return block
        # Read, not mapped: mapped pages would stay resident and count against the memory limit.
        tiles = aligned_empty(block.shape, self.dtype)
        with self._file.open("rb") as file:
            file.seek(block.offset)
            file.readinto(tiles.data.cast("B"))
        return Block(tiles, block.n_rows, block.start, {})
