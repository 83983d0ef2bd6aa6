"""Who works on a table's parts: this process, one part after another. `dask_workers` has the alternative."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from .scratch import Scratch
from .table import Part

if TYPE_CHECKING:
    from ..clustering.blocks import Blocks

Item = TypeVar("Item")
Result = TypeVar("Result")


class Workers:
    """Each part is already worked on by every thread, so parts take turns and only one is in memory."""

    count = 1

    def __init__(self, scratch: Scratch, on_progress: Callable[[int, int], None] = lambda done, total: None) -> None:
        self.scratch = scratch
        self.on_progress = on_progress

    def map(self, function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """`function` of each item, in order. All must be picklable, results small, and a call safe to repeat."""
        results = []
        for item in items:
            results.append(function(item))
            self.on_progress(len(results), len(items))
        return results

    def blocks(self, parts: Sequence[Part], matrix_of: Callable[[Part], np.ndarray], origin: np.ndarray) -> "Blocks":
        """The rows that `matrix_of` makes of each part, packed for an iterative algorithm."""
        from .spilled_blocks import SpilledBlocks

        return SpilledBlocks(map(matrix_of, parts), origin, self.scratch)
