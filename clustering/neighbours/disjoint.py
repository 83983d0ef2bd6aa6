"""Disjoint sets, held as an array of parents in which a root is its own parent."""

import numpy as np

from ..jit.compiler import kernel, subroutine


@subroutine
def find(parents: np.ndarray, item: int) -> int:
    """The root of an item's set, halving the path to it on the way."""
    at = np.uint64(item)
    while parents[at] != np.int64(at):
        parents[at] = parents[np.uint64(parents[at])]
        at = np.uint64(parents[at])
    return np.int64(at)  # type: ignore[return-value]


@subroutine
def unite(parents: np.ndarray, item: int, other: int) -> bool:
    """Join two items' sets under the lower root, and say whether they were apart."""
    a, b = find(parents, item), find(parents, other)
    parents[np.uint64(max(a, b))] = min(a, b)
    return a != b


@kernel
def flatten(parents: np.ndarray) -> np.ndarray:
    """Point every item at its root, in place, given that the sets were made by `unite`."""
    for item in range(len(parents)):
        parents[item] = parents[np.uint64(parents[item])]
    return parents


@kernel
def connect(parents: np.ndarray, left: np.ndarray, right: np.ndarray, items: np.ndarray) -> np.ndarray:
    """Unite the ends of each edge, then replace each of `items` by its root."""
    for edge in range(len(left)):
        unite(parents, left[edge], right[edge])
    for i in range(len(items)):
        items[i] = find(parents, items[i])
    return items


def components(count: int, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """The lowest item in each item's connected component, given edges between `count` items."""
    return connect(np.arange(count), left.astype(np.int64), right.astype(np.int64), np.arange(count))
