"""Gathers results that name groups. Every part may name every group, so unmerged they could grow with the rows."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import TypeVar

from ...data.table.workers import Workers

Item = TypeVar("Item")
Result = TypeVar("Result")

PARTS_PER_WORKER = 4  # in a batch: enough that workers seldom wait for one another


def in_batches(workers: Workers, function: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    step = PARTS_PER_WORKER * workers.count
    for start in range(0, len(items), step):
        yield from workers.map(function, items[start : start + step])


def merge_all(
    results: Iterable[Result], merge: Callable[[list[Result]], Result], size: Callable[[Result], int]
) -> Result:
    """Merge whenever the new results outgrow the merged one, which keeps both time and memory linear."""
    waiting: list[Result] = []
    for result in results:
        waiting.append(result)
        if sum(map(size, waiting[1:])) > size(waiting[0]):
            waiting = [merge(waiting)]
    return merge(waiting) if len(waiting) > 1 else waiting[0]
