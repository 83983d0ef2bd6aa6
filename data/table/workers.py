"""Who works on a table's parts: this process, a few parts at a time. `dask_workers` has the alternative."""

import itertools
import threading
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, TypeVar

import numpy as np
import psutil
import pyarrow as pa

from ...clustering.jit.threads import parallel_map
from .allocator import return_freed_memory
from .scratch import Scratch
from .table import Part

if TYPE_CHECKING:
    from ...clustering.core.blocks import Block, Blocks

Item = TypeVar("Item")
Result = TypeVar("Result")

_TIDY_SHARE = 0.7  # of the memory limit; below it, reusing freed memory is worth more than returning it


class Workers:
    """Parts overlap as far as memory allows, so that the cores have work while one waits for the disk."""

    count = 1

    def __init__(self, scratch: Scratch, on_progress: Callable[[int, int], None] = lambda done, total: None) -> None:
        self.scratch = scratch
        self.on_progress = on_progress

    def map(self, function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """`function` of each item, in order. All must be picklable, results small, and a call safe to repeat."""
        caller, finished = threading.current_thread(), itertools.count(1)

        def work(item: Item) -> Result:
            result, done = function(item), next(finished)
            if len(items) > 1:
                self._tidy()
            if threading.current_thread() is caller:
                self.on_progress(done, len(items))
            return result

        return parallel_map(work, items, self.scratch.parts_at_once)

    def blocks(
        self, parts: Sequence[Part], pack: Callable[[Part], Iterable["Block"]], origin: np.ndarray, dtype: np.dtype
    ) -> "Blocks":
        """The blocks that `pack` makes of each part, numbered in order and kept for an iterative algorithm."""
        from .held_blocks import HeldBlocks

        return HeldBlocks(parts, pack, origin, dtype, self)

    def _tidy(self) -> None:
        """Allocators keep what is freed, each for itself, and together that can come to more than the limit."""
        if psutil.Process().memory_info().rss > self.scratch.memory_limit * _TIDY_SHARE:
            pa.default_memory_pool().release_unused()
            return_freed_memory()
