"""Who works on a table's parts: this process, a few parts at a time. `dask_workers` has the alternative."""

import itertools
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import psutil
import pyarrow as pa

from ...clustering.jit.threads import parallel_map
from .allocator import return_freed_memory
from .parts import Part
from .scratch import Scratch

if TYPE_CHECKING:
    from ...clustering.core.blocks import Block, Blocks

Result = TypeVar("Result")

_PARTS_PER_WORKER = 4  # in a batch: enough that workers seldom wait for one another
_TIDY_SHARE = 0.7  # of the memory limit; below it, reusing freed memory is worth more than returning it


class Workers:
    """Parts overlap as far as memory allows, so that the cores have work while one waits for the disk."""

    count = 1

    def __init__(self, scratch: Scratch, on_progress: Callable[[int, int], None] = lambda done, total: None) -> None:
        self.scratch = scratch
        self.on_progress = on_progress

    def map(self, function: Callable[..., Result], *arguments: Sequence[Any]) -> list[Result]:
        """Like the built-in `map`. All must be picklable, results small, and a call safe to repeat."""
        if len(items := list(zip(*arguments, strict=True))) == 1:
            return [function(*items[0])]
        caller, finished = threading.current_thread(), itertools.count(1)

        def work(item: tuple) -> Result:
            result, done = function(*item), next(finished)
            self._tidy()
            if threading.current_thread() is caller:
                self.on_progress(done, len(items))
            return result

        return parallel_map(work, items, self.scratch.parts_at_once)

    def in_batches(self, function: Callable[..., Result], *arguments: Sequence[Any]) -> Iterator[Result]:
        """`map`, a few items at a time, for results that are too large to hold all at once."""
        step = _PARTS_PER_WORKER * self.count
        for start in range(0, len(arguments[0]), step):
            yield from self.map(function, *(each[start : start + step] for each in arguments))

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
