"""Agglomeration with no matrix, in rounds that each index the remaining clusters' centres afresh."""

from functools import partial

import numpy as np

from ..core.blocks import central_point
from ..core.metrics import Metric
from ..core.pairwise import LANES, root_of
from ..core.priority_queue import lowest_position, replay
from ..jit.compiler import kernel, subroutine
from ..neighbours.disjoint import components
from ..neighbours.tree import LEAF, Tree, build_tree
from ..neighbours.walk import ROOT, home_leaf, new_stack, over_leaves
from .linkages import Branches, Linkage, Merges, room_for
from .nearest import END, Front, MemberLists, find_nearest, is_stale

_FEW_PAIRS = 1 / 32  # of the clusters. Scattered points give about 0.2; chains, lattices and hubs next to none.
_REINDEX = 0.75  # of the clusters: by then vacant places and stretched boxes cost more than a new tree


def merge_in_rounds(
    X: np.ndarray, weights: np.ndarray, linkage: Linkage, metric: Metric, until: int
) -> tuple[Merges, Branches | None]:
    """Merge distinct weighted points until at most `until` clusters remain. Heights are as `root_of` has them.

    A round merges every pair of mutual nearest neighbours at once (Bruynooghe, 1977). Where those are few, or the
    linkage is not reducible, it goes on to merge the cheapest pair, one at a time (Müllner, 2011).
    """
    count, merges = len(X), room_for(len(X) - 1)
    members = None if linkage.between_centres else _members(X, metric)
    centres, zeros = X - central_point(X), np.zeros(count)
    front = Front(np.arange(count), weights, np.arange(count), zeros - 1, zeros, zeros)
    while count > until:
        tree = build_tree(centres, metric)
        front = _by_position(front, tree)
        state = tree, front, members, int(linkage)
        over_leaves(tree, partial(find_nearest, *state))
        paired = _merge_mutual(*state, merges, len(X) - count) if linkage.reducible else 0
        if paired < _FEW_PAIRS * count:
            steps = range(len(X) - count + paired, len(X) - max(int(_REINDEX * count), until))
            least = tree.by_node(front.costs, np.minimum, np.inf)
            _merge_cheapest(*state, merges, steps.start, steps.stop, least, new_stack())
        kept = np.flatnonzero(front.sizes)
        count, centres, front = len(kept), tree.rows_at(kept), _selected(front, kept)
    ends, costs = (column[: len(X) - count] for column in merges)
    clusters = None if members is None else _clusters(ends, members.shares, weights)
    return Merges(ends, costs ** (1 / root_of(metric))), clusters


def _members(X: np.ndarray, metric: Metric) -> MemberLists:
    points = np.pad(X, [(0, 0), (0, -X.shape[1] % LANES)])
    return MemberLists(points, np.full(len(X), END), np.ones(len(X)), root_of(metric))


def _selected(front: Front, positions: np.ndarray) -> Front:
    """The clusters at `positions`, in that order. One whose nearest is not among them becomes stale."""
    moved = np.full(len(front.heads), -1)
    moved[positions] = np.arange(len(positions))
    heads, sizes, nearest, nearest_size, costs = (column[positions] for column in front[:5])
    nearest = moved[nearest]
    nearest_size[nearest < 0] = -1
    return Front(heads, sizes, np.maximum(nearest, 0), nearest_size, costs, front.node_sizes)


def _by_position(front: Front, tree: Tree) -> Front:
    """The clusters in tree order, padded to whole leaves with vacant positions."""
    columns = zip(_selected(front, tree.order)[:5], (0, 0, 0, 0, np.inf), strict=True)
    padded = [np.append(column, np.full(-len(column) % LEAF, fill, column.dtype)) for column, fill in columns]
    return Front(*padded, tree.by_node(padded[1][: len(tree.order)], np.minimum, 1))  # type: ignore[call-arg]


def _clusters(ends: np.ndarray, shares: np.ndarray, weights: np.ndarray) -> Branches:
    owners = components(len(weights), ends[:, 0], ends[:, 1])
    order = np.argsort(owners, kind="stable")
    starts = np.flatnonzero(np.diff(owners[order], prepend=-1, append=-1))
    return Branches(order, starts, shares[order], np.add.reduceat(weights[order], starts[:-1]))


@kernel
def _merge_mutual(
    tree: Tree, front: Front, members: MemberLists | None, linkage: int, merges: Merges, step: int
) -> int:
    """Merge the clusters that are each other's nearest, recording them from `step`, and count the pairs."""
    pairs = 0
    for a in range(len(tree.order)):
        if a < front.nearest[a] and front.nearest[front.nearest[a]] == a:
            _join(tree, front, members, linkage, merges, step + pairs, a)
            pairs += 1
    return pairs


@kernel
def _merge_cheapest(
    tree: Tree,
    front: Front,
    members: MemberLists | None,
    linkage: int,
    merges: Merges,
    step: int,
    stop: int,
    least: np.ndarray,
    stack: np.ndarray,
) -> None:
    """Make merges `step` to `stop`. A stale cost is still a lower bound, so only the lowest is renewed."""
    while step < stop:
        a = lowest_position(front.costs, least)
        if not is_stale(front, a):
            _join(tree, front, members, linkage, merges, step, a)
            replay(front.costs, least, front.nearest[a])
            step += 1
        find_nearest(tree, front, members, linkage, a, a + 1, stack)
        replay(front.costs, least, a)


@kernel
def _join(
    tree: Tree, front: Front, members: MemberLists | None, linkage: int, merges: Merges, step: int, a: int
) -> None:
    """Merge into the cluster at position `a` its nearest one, whose position falls vacant."""
    heads, sizes, nearest, nearest_size, costs, _ = front
    b, tiles = nearest[a], tree.tiles
    merges.ends[step, 0], merges.ends[step, 1], merges.heights[step] = heads[a], heads[b], costs[a]
    pull = 0.5 if linkage == Linkage.WEIGHTED or linkage == Linkage.MEDIAN else sizes[b] / (sizes[a] + sizes[b])
    for feature in range(tiles.shape[1]):
        centre = tiles[a // LEAF, feature, a % LEAF]
        centre += pull * (tiles[b // LEAF, feature, b % LEAF] - centre)
        tiles[a // LEAF, feature, a % LEAF], tiles[b // LEAF, feature, b % LEAF] = centre, np.inf
        node = home_leaf(tree, a)
        while node >= ROOT and not tree.low[node, feature] <= centre <= tree.high[node, feature]:
            tree.low[node, feature] = min(tree.low[node, feature], centre)
            tree.high[node, feature] = max(tree.high[node, feature], centre)
            node //= 2
    if members is not None:
        _rescale(members, heads[b], pull)
        members.following[_rescale(members, heads[a], 1 - pull)] = heads[b]
    sizes[a], sizes[b], nearest_size[a], costs[b] = sizes[a] + sizes[b], 0, -1, np.inf


@subroutine
def _rescale(members: MemberLists, point: int, factor: float) -> int:
    """Multiply the shares in the list that starts at `point`, and return its last point."""
    while True:
        members.shares[point] *= factor
        if members.following[point] == END:
            return point
        point = members.following[point]
