"""The depth-first walk that every search makes, with a stack of nodes and one vector of neighbouring queries.

    top = start_walk(stack, home)
    while top:
        top -= 1
        node = stack[top]
        wanted = v.bits(box_distance(tree, queries, at, node) < bound)
        top, first, end = open_node(tree, screen, queries, at, wanted, node, stack, top)
        for row in range(first, end, 4):
            ...  # screened_distances to these rows

Where boxes prune nothing, as with many features, the walk is a blocked brute-force scan with little overhead.
It then goes through a screen, if there is one: see screen.py.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from ..jit import vectors as v
from ..jit.compiler import subroutine
from ..jit.threads import parallel_ranges
from .screen import Screen
from .tree import LEAF, Tree

ROOT = 1
SCREENED_LEAVES = 16  # scanned without a look at their boxes, each of which costs as much as screening a leaf


def new_stack() -> np.ndarray:
    """Room for any walk, over nodes or pairs of nodes, in a tree of 2³² rows."""
    return np.empty(256, np.int64)


def over_leaves(queries: Tree, search: Callable[[int, int, np.ndarray], Any]) -> None:
    """Share out `search(first position, stop position, stack)` among the threads, in whole leaves."""
    size = queries.leaves_per_task() * LEAF
    parallel_ranges(lambda start, stop: search(start, stop, new_stack()), len(queries.order), size)


@subroutine
def start_walk(stack: np.ndarray, home: int) -> int:
    """Stack the whole tree as `home` on top of its ancestors' other children, and return the stack's height."""
    depth = 0
    while home >> depth > ROOT:
        depth += 1
    for level in range(depth):
        stack[np.uint64(depth - 1 - level)] = (home >> level) ^ 1
    stack[depth] = home
    return depth + 1


@subroutine
def push_children(tree: Tree, queries: np.ndarray, at: int, wanted: int, node: int, stack: np.ndarray, top: int) -> int:
    """Stack a node's children, with the one nearer to the first query in the bits of `wanted` on top."""
    axis, n_features = tree.axes[np.uint64(node)], tree.tiles.shape[1]
    x, left = v.broadcast(queries, at + axis * LEAF + v.lowest_bit(wanted)), 2 * node * n_features + axis
    beyond = v.bits(x - v.broadcast(tree.high, left) > v.broadcast(tree.low, left + n_features) - x) & 1
    stack[np.uint64(top)], stack[np.uint64(top + 1)] = 2 * node + 1 - beyond, 2 * node + beyond
    return top + 2


@subroutine
def open_node(
    tree: Tree, screen: Screen | None, queries: np.ndarray, at: int, wanted: int, node: int, stack: np.ndarray, top: int
) -> tuple[int, int, int]:
    """The stack's new height and the range of positions to scan, which is empty but for a small, wanted node."""
    if not wanted:
        return top, 0, 0
    if screen is not None and node * SCREENED_LEAVES >= tree.first_leaf:
        size = LEAF
        while node < tree.first_leaf:
            node, size = 2 * node, 2 * size
        return top, first_position(tree, node), min(first_position(tree, node) + size, len(tree.tiles) * LEAF)
    if node < tree.first_leaf:
        return push_children(tree, queries, at, wanted, node, stack, top), 0, 0
    return top, first_position(tree, node), first_position(tree, node) + LEAF


@subroutine
def home_leaf(tree: Tree, position: int) -> int:
    """The node of the leaf that holds a position."""
    return tree.first_leaf + position // LEAF


@subroutine
def first_position(tree: Tree, leaf_node: int) -> int:
    return (leaf_node - tree.first_leaf) * LEAF
