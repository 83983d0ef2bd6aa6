"""Connected components of the rows within a radius of each other, found without listing any neighbourhood.

Each node, from the leaves up, links its two halves. A node whose rows are known to be connected is *tagged* with one of
them, and two nodes tagged with the same component are never opened, so dense regions cost almost nothing.
"""

import numpy as np

from ..jit import vectors as v
from ..jit.compiler import kernel, subroutine
from ..jit.threads import parallel_ranges
from ..neighbours.disjoint import find, flatten, unite
from ..neighbours.distance import Four, box_distance, box_gap, four_distances, tile_offset
from ..neighbours.screen import Screen, build_screen, screened_distances
from ..neighbours.tree import LEAF, Tree
from ..neighbours.walk import SCREENED_LEAVES, first_position, new_stack

_MIXED, _EMPTY = -1, -2
_TASKS = 8  # for each level of the tree; every task costs a call from Python


def link_within(tree: Tree, bound: float) -> np.ndarray:
    """By position, the lowest position connected to it by steps of a reduced distance below `bound`."""
    parents, tags = np.arange(len(tree.tiles) * LEAF), np.full(2 * tree.first_leaf, _MIXED)
    screen = build_screen(tree)

    def link_level(first: int) -> None:
        # The nodes of one level share no rows, so their threads share no sets.
        parallel_ranges(
            lambda start, stop: _link(tree, screen, first + start, first + stop, bound, parents, tags, new_stack()),
            first,
            max(first // _TASKS, 1),
        )

    for height in range(tree.first_leaf.bit_length()):
        link_level(tree.first_leaf >> height)
    return flatten(parents)


@kernel
def _link(
    tree: Tree,
    screen: Screen | None,
    start: int,
    stop: int,
    bound: float,
    parents: np.ndarray,
    tags: np.ndarray,
    stack: np.ndarray,
) -> None:
    """Link the two halves of each node from `start` to `stop`. The stack holds pairs of nodes, opened by turns."""
    for node in range(start, stop):
        if node >= tree.first_leaf:
            tags[node] = _link_leaf(tree, node, bound, parents, stack) if tree.low[node, 0] < np.inf else _EMPTY
            continue
        stack[0], top = 2 * node << 32 | 2 * node + 1, 1
        while top:
            top -= 1
            a, b = stack[np.uint64(top)] >> 32, stack[np.uint64(top)] & 2**32 - 1
            if (screen is None or a * SCREENED_LEAVES < 2 * tree.first_leaf) and not box_gap(tree, a, b) < bound:
                continue
            tag_a, tag_b = _tag(tree, a, parents, tags), _tag(tree, b, parents, tags)
            if tag_a == tag_b != _MIXED or min(tag_a, tag_b) == _EMPTY:
                continue
            if a < tree.first_leaf:
                stack[np.uint64(top)], stack[np.uint64(top + 1)] = b << 32 | 2 * a + 1, b << 32 | 2 * a
                top += 2
            else:
                _link_leaves(tree, screen, a, b, bound, parents, tags)
        _tag(tree, node, parents, tags)


@subroutine
def _tag(tree: Tree, node: int, parents: np.ndarray, tags: np.ndarray) -> int:
    """The root of the one component that holds all of a node's rows, if they are known to have one."""
    tag = tags[np.uint64(node)]
    if tag == _MIXED and node < tree.first_leaf:
        left, right = tags[np.uint64(2 * node)], tags[np.uint64(2 * node + 1)]
        if left == _EMPTY or right == _EMPTY:
            tag = max(left, right)
        elif left >= 0 and right >= 0 and find(parents, left) == find(parents, right):
            tag = left
    if tag >= 0:
        tag = find(parents, tag)
    tags[np.uint64(node)] = tag
    return tag


@subroutine
def _link_leaf(tree: Tree, leaf: int, bound: float, parents: np.ndarray, neighbours: np.ndarray) -> int:
    """Connect a leaf's own rows by a flood fill over `neighbours`, a word of bits for each. Return the leaf's tag."""
    tiles, first, present = tree.tiles, first_position(tree, leaf), 0
    for row in range(0, LEAF, 4):
        near = 0
        for lane in range(0, LEAF, v.lanes(tiles)):
            near |= (
                _near_bits(four_distances(tree, tiles, tile_offset(tiles, first + lane), first + row), bound) << lane
            )
        for i in range(4):
            neighbours[row + i] = near >> 16 * i & 0xFFFF
            present |= near >> 16 * i & 1 << row + i
    tag, waiting = _MIXED, present
    while waiting:
        root = v.lowest_bit(waiting)
        members = frontier = neighbours[np.uint64(root)] & present
        while frontier and members != waiting:
            reached = neighbours[np.uint64(v.lowest_bit(frontier))] & present & ~members
            members, frontier = members | reached, frontier & frontier - 1 | reached
        for i in range(LEAF):
            if members >> i & 1:
                parents[np.uint64(first + i)] = first + root
        tag, waiting = first + root if members == present else _MIXED, waiting & ~members
    return tag


@subroutine
def _link_leaves(
    tree: Tree, screen: Screen | None, a: int, b: int, bound: float, parents: np.ndarray, tags: np.ndarray
) -> None:
    """Unite every near pair of a row of leaf a and a row of leaf b, and tag the leaves that become whole."""
    tiles, first, other = tree.tiles, first_position(tree, a), first_position(tree, b)
    both_whole = tags[np.uint64(a)] >= 0 and tags[np.uint64(b)] >= 0
    for position in range(first, first + LEAF, v.lanes(tiles)):
        at, joined = tile_offset(tiles, position), 0
        if screen is None and not v.bits(box_distance(tree, tiles, at, b) < bound):
            continue
        for row in range(other, other + LEAF, 4):
            near = _near_bits(screened_distances(tree, screen, tiles, position, row, bound, bound), bound)
            for i in range(4 if near else 0):
                hits = near >> 16 * i & 0xFFFF
                # One union serves all the lanes that are already joined to each other.
                shared = hits & joined
                pending = hits & ~joined | shared & -shared
                joined = joined | hits if shared or not joined else joined
                while pending:
                    unite(parents, position + v.lowest_bit(pending), row + i)
                    pending &= pending - 1
                    if both_whole:
                        return
    _tag_leaf(tree, a, parents, tags)
    _tag_leaf(tree, b, parents, tags)


@subroutine
def _near_bits(four: Four, bound: float) -> int:
    """Sixteen bits for each of the four rows, set for the lanes that it is near."""
    a, b, c, d = four
    return v.bits(a < bound) | v.bits(b < bound) << 16 | v.bits(c < bound) << 32 | v.bits(d < bound) << 48


@subroutine
def _tag_leaf(tree: Tree, leaf: int, parents: np.ndarray, tags: np.ndarray) -> None:
    if tags[np.uint64(leaf)] != _MIXED:
        return
    tag, first = _MIXED, first_position(tree, leaf)
    for i in range(LEAF):
        if tree.tiles[np.uint64(leaf - tree.first_leaf), 0, i] < np.inf:
            root = find(parents, first + i)
            if tag != _MIXED and root != tag:
                return
            tag = root
    tags[np.uint64(leaf)] = tag
