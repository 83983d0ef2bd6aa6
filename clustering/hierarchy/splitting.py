"""Division of a table down to single points, a level of the tree at a time."""

from typing import Protocol

import numpy as np

from ..jit.threads import parallel_map
from .linkages import Merges, room_for

_TASK = 2**11  # the fewest points worth a task of their own
_TASKS = 16


class Splitter(Protocol):
    """Holds points in an order in which every cluster is a run of positions."""

    order: np.ndarray  # the point at each position

    def split(self, runs: np.ndarray, second: np.ndarray, heights: np.ndarray) -> None:
        """For each (start, stop) of `runs`, set its height and mark in `second` some of its positions, but not all."""

    def move(self, sources: np.ndarray, targets: np.ndarray) -> None:
        """Put the points that are at `sources` at `targets`."""


def divide(splitter: Splitter) -> Merges:
    """The splits, read as merges from the bottom up."""
    count = len(splitter.order)
    merges, second, left = room_for(count - 1), np.empty(count, np.int8), count - 1
    runs, ceilings = np.array([[0, count]]), np.array([np.inf])
    while left:
        splittable = runs[:, 1] - runs[:, 0] > 1
        runs, ceilings = runs[splittable], ceilings[splittable]
        tasks = np.cumsum(runs[:, 1] - runs[:, 0]) // max(count // _TASKS, _TASK)
        batches = np.split(runs, np.flatnonzero(np.diff(tasks)) + 1)
        results = parallel_map(lambda batch: _split_runs(splitter, batch, second), batches)
        middles, heights = (np.concatenate(column) for column in zip(*results, strict=True))
        # Rounding must not lift a cluster above its parent, and among equal heights the deeper merge comes first.
        heights, level = np.minimum(heights, ceilings), slice(left - len(runs), left)
        merges.ends[level], merges.heights[level] = splitter.order[middles[:, None] + [-1, 0]], heights
        left, ceilings = level.start, heights.repeat(2)
        runs = np.column_stack([runs[:, 0], middles, middles, runs[:, 1]]).reshape(-1, 2)
    return merges.by_height()


def _split_runs(splitter: Splitter, runs: np.ndarray, second: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Split each run and swap its two parts apart. Returns where each second part starts, and the heights."""
    heights, sizes = np.empty(len(runs)), runs[:, 1] - runs[:, 0]
    splitter.split(runs, second, heights)
    offsets = np.cumsum(sizes) - sizes
    positions = np.arange(sizes.sum()) + np.repeat(runs[:, 0] - offsets, sizes)
    marks = second[positions]
    middles = runs[:, 1] - np.add.reduceat(marks, offsets, dtype=np.int64)
    misplaced = marks - (positions >= np.repeat(middles, sizes))
    early, late = positions[misplaced > 0], positions[misplaced < 0]
    splitter.move(np.concatenate([early, late]), np.concatenate([late, early]))
    return middles, heights
