"""Each cluster's nearest other cluster, found on a tree of their centres.

Ward, centroid and median are functions of the centres. For complete, average and weighted linkage the distance between
centres is a lower bound, since a distance is convex, so members are compared only for the clusters that pass it.
"""

from typing import Any, NamedTuple

import numpy as np

from ..core.pairwise import LANES, take_root, tile_distances
from ..jit import vectors as v
from ..jit.compiler import kernel, subroutine
from ..neighbours.distance import add_term, box_distance, tile_offset
from ..neighbours.tree import LEAF, Tree
from ..neighbours.walk import first_position, home_leaf, push_children, start_walk
from .linkages import Linkage

END = -1


class MemberLists(NamedTuple):
    """Each cluster's points, as a linked list. Linkages between centres pass None, and compile without it."""

    points: np.ndarray  # (points, features), padded with zeros to whole vectors
    following: np.ndarray  # the next point of the same cluster, or END
    shares: np.ndarray  # each point's part in its cluster's centre
    root: float


class Front(NamedTuple):
    """The clusters that have yet to merge, by position in the tree of their centres. A vacant position has size 0."""

    heads: np.ndarray  # the first of its points
    sizes: np.ndarray
    nearest: np.ndarray  # the position of its nearest cluster when it last searched
    nearest_size: np.ndarray  # that cluster's size at the time; −1 before any search
    costs: np.ndarray  # the cost of merging with it: the height, as a reduced distance
    node_sizes: np.ndarray  # by node, at most the size of any cluster under it


@subroutine
def is_stale(front: Front, position: int) -> bool:
    """Whether a cluster must search again, as when its nearest has merged since."""
    return front.sizes[position] > 0 and front.sizes[front.nearest[position]] != front.nearest_size[position]


@kernel
def find_nearest(
    tree: Tree, front: Front, members: MemberLists | None, linkage: int, start: int, stop: int, stack: np.ndarray
) -> None:
    """Search for the stale clusters at positions `start` to `stop`, a vector of them at a time."""
    tiles, sizes, costs = tree.tiles, front.sizes, front.costs
    for block in range(start // LANES * LANES, stop, LANES):
        searching = 0
        for position in range(max(block, start), min(block + LANES, stop)):
            if is_stale(front, position):
                searching |= 1 << (position - block)
                costs[position] = np.inf
        at, own_sizes, best = tile_offset(tiles, block), v.load(sizes, block), v.load(costs, block)
        top = start_walk(stack, home_leaf(tree, block)) if searching else 0
        while top:
            top -= 1
            node = stack[np.uint64(top)]
            distance = box_distance(tree, tiles, at, node)
            wanted = searching & _may_beat(linkage, distance, own_sizes, v.broadcast(front.node_sizes, node), best)
            if wanted and node < tree.first_leaf:
                top = push_children(tree, tiles, at, wanted, node, stack, top)
                continue
            while wanted:
                position, leaf = block + v.lowest_bit(wanted), first_position(tree, node)
                wanted &= wanted - 1
                for first in range(leaf, leaf + LEAF, LANES):
                    distance, cost = tile_distances(tiles, tree.power, position, first), v.broadcast(costs, position)
                    near = _may_beat(linkage, distance, v.broadcast(sizes, position), v.load(sizes, first), cost)
                    if near:
                        _try_candidates(front, members, linkage, tree.power, position, first, near, distance)
                        best = v.load(costs, block)


@subroutine
def _may_beat(linkage: int, distance: Any, sizes: Any, other_sizes: Any, best: Any) -> int:
    """The bits of the lanes in which centres this far apart may cost less than `best`."""
    if linkage == Linkage.WARD:
        return v.bits(distance * (2 * sizes * other_sizes) < best * (sizes + other_sizes))
    return v.bits(distance < best)


@subroutine
def _try_candidates(
    front: Front,
    members: MemberLists | None,
    linkage: int,
    power: float | None,
    position: int,
    first: int,
    near: int,
    gaps: Any,
) -> None:
    """Take the cheapest of the clusters at `first` plus the bits of `near`, whose centres are `gaps` away."""
    heads, sizes, nearest, nearest_size, costs, _ = front
    while near:
        lane = v.lowest_bit(near)
        near &= near - 1
        other, cost = first + lane, v.lane(gaps, lane)
        if other == position:
            continue
        if linkage == Linkage.WARD:
            cost *= 2 * sizes[position] * sizes[other] / (sizes[position] + sizes[other])
        if members is not None and cost < costs[position]:
            cost = _member_cost(members, linkage, power, heads[position], heads[other], costs[position])
        if cost < costs[position]:
            nearest[position], nearest_size[position], costs[position] = other, sizes[other], cost


@subroutine
def _member_cost(members: MemberLists, linkage: int, power: float | None, a: int, head: int, limit: float) -> float:
    """The greatest or the mean distance between the lists that start at `a` and `head`. May give up at `limit`."""
    points, following, shares, root = members
    total = 0.0
    while a != END:
        b = head
        while b != END:
            reduced = _point_distance(points, power, a, b)
            if linkage == Linkage.COMPLETE:
                total = max(total, reduced)
                if total >= limit:
                    return total
            else:
                total += shares[a] * shares[b] * v.lane(take_root(v.splat(points, reduced), root), 0)
            b = following[np.uint64(b)]
        a = following[np.uint64(a)]
    if linkage == Linkage.COMPLETE:
        return total
    return total * total if root == 2 else total**root


@subroutine
def _point_distance(points: np.ndarray, power: float | None, a: int, b: int) -> float:
    width, terms = points.shape[1], v.splat(points, 0)
    for feature in range(0, width, LANES):
        terms = add_term(terms, v.load(points, a * width + feature) - v.load(points, b * width + feature), power)
    if power is not None and power == np.inf:
        return v.lane_max(terms)
    return v.lane_sum(terms)
