"""Merges results that name groups. Every block may name every group, so unmerged they could grow with the rows."""

from collections.abc import Callable, Iterable
from typing import TypeVar

Result = TypeVar("Result")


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
