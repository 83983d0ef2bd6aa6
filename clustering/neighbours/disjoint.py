"""Disjoint sets, held as an array of parents in which a root is its own parent."""

import numpy as np

from ..compiler import kernel, subroutine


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


def components(count: int, left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """The lowest item in each item's connected component, given edges between `count` items."""
    parents = np.arange(count)
    _connect(parents, left.astype(np.int64), right.astype(np.int64))
    return parents


@kernel
def _connect(parents: np.ndarray, left: np.ndarray, right: np.ndarray) -> None:
    for edge in range(len(left)):
        unite(parents, left[edge], right[edge])
    for item in range(len(parents)):
        parents[item] = parents[parents[item]]
