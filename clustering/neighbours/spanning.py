"""Exact minimum spanning trees, of distances or of mutual reachability max(d(a, b), core(a), core(b))."""

from typing import Any, NamedTuple

import numpy as np

from ..core.metrics import Metric
from ..jit import vectors as v
from ..jit.compiler import kernel, subroutine
from .disjoint import find, unite
from .distance import box_distance, four_distances, least_of, tile_offset
from .screen import Screen, build_screen, estimates, margin
from .search import kth_distances
from .table import table_k_distances
from .tree import LEAF, Tree, build_tree
from .walk import home_leaf, open_node, over_leaves, start_walk


class SpanningTree(NamedTuple):
    """n − 1 edges between rows, by ascending height."""

    left: np.ndarray
    right: np.ndarray
    heights: np.ndarray
    core_distances: np.ndarray  # (n,)


class _Forest(NamedTuple):
    """The state of Borůvka's algorithm, by position. Distances are reduced."""

    core: np.ndarray
    floor: np.ndarray  # the least distance from a row when it is the one searching
    component: np.ndarray  # numbered from 0 in every round
    partner: np.ndarray  # the nearest row of another component, or −1 if that is not known
    reach: np.ndarray  # the distance to the partner, or else a lower bound on it
    node_core: np.ndarray  # by node, the least core distance
    node_component: np.ndarray  # by node, the component of all its rows, or −1


class Borders(NamedTuple):
    """For each row, the least radius at which a core row reaches it, and that core row, which may be itself."""

    radius: np.ndarray
    anchor: np.ndarray


def spanning_tree(X: np.ndarray, metric: Metric, min_samples: int = 1, alpha: float = 1.0) -> SpanningTree:
    """The tree over prepared rows, or over a full matrix of distances.

    A row's core distance reaches its `min_samples`-th nearest row, counting itself, so 1 gives plain distances.
    Distances are divided by `alpha` before they meet the core distances, as in robust single linkage.
    """
    if metric.name == "precomputed":
        core = table_k_distances(X, min_samples - 1)
        left, right, heights = _prim(X, alpha * core)
    else:
        tree = build_tree(X.astype(np.float64, copy=False), metric)
        core = kth_distances(tree, min_samples - 1) if min_samples > 1 else tree.by_position(np.zeros(len(X)), np.inf)
        ends, heights = _boruvka(tree, core if alpha == 1 else metric.reduced(alpha * metric.distance(core)))
        left, right = tree.order[ends]
        heights, core = metric.distance(heights), tree.by_row(metric.distance(core))
    order = _ascending(heights)
    return SpanningTree(left[order], right[order], heights[order] / alpha, core)


def borders(X: np.ndarray, metric: Metric, core_distances: np.ndarray) -> Borders:
    """The least max(d(row, anchor), core(anchor)) over all anchors, and where it is reached."""
    rows = np.arange(len(X))
    if metric.name == "precomputed":
        anchor = np.array([np.maximum(row, core_distances).argmin() for row in X])
        return Borders(np.maximum(X[rows, anchor], core_distances[anchor]), anchor)
    tree = build_tree(X.astype(np.float64, copy=False), metric)
    core = tree.by_position(metric.reduced(core_distances), np.inf)
    forest = _single_rows(tree, core, tree.by_position(np.zeros(len(X)), np.inf))
    _search(tree, build_screen(tree), forest, core)
    partner = tree.by_row(forest.partner)
    radius = np.where(partner < 0, core_distances, tree.by_row(metric.distance(forest.reach)))
    return Borders(np.minimum(radius, core_distances), np.where(partner < 0, rows, tree.order[partner]))


def linkage_matrix(left: np.ndarray, right: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """SciPy's linkage matrix for n − 1 merges, taken in the order given. A merge names any row of each cluster."""
    n_rows = len(heights) + 1
    matrix = np.empty((n_rows - 1, 4))
    matrix[:, 2] = heights
    ends = (np.require(end, np.int64, ["C", "W"]) for end in (left, right))
    _number_merges(*ends, np.arange(n_rows), np.arange(n_rows), np.ones(n_rows, np.int64), matrix)
    return matrix


def _ascending(heights: np.ndarray) -> np.ndarray:
    """A stable argsort, by way of NumPy's vectorised sorts, which are not stable but are much faster."""
    order = np.argsort(heights)
    ranks = np.cumsum(np.diff(heights[order], prepend=0) > 0)
    return np.sort(ranks << 32 | order) & 2**32 - 1


def _prim(D: np.ndarray, core: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    n_rows = len(D)
    reach, source, floor = np.full(n_rows, np.inf), np.zeros(n_rows, np.int64), core.astype(np.float64)
    joined, heights, row = np.empty(n_rows - 1, np.int64), np.empty(n_rows - 1), 0
    for step in range(n_rows - 1):
        floor[row] = reach[row] = np.inf
        offers = np.maximum(np.maximum(D[row], core[row]), floor)
        source[offers < reach] = row
        joined[step] = row = int(np.minimum(reach, offers, out=reach).argmin())
        heights[step] = reach[row]
    return source[joined], joined, heights


def _boruvka(tree: Tree, core: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Rounds in which every component takes its shortest edge out (March, Ram and Gray, 2010)."""
    count, screen, forest = len(tree.order), build_screen(tree), _single_rows(tree, core, core)
    ends, heights = np.empty((2, count - 1), np.int64), np.empty(count - 1)
    shortest, scratch = np.full(count, np.inf), np.empty((2, count), np.int64)
    while count > 1:
        _search(tree, screen, forest, shortest)
        count = _merge(forest, count, scratch[0], scratch[1], shortest, ends, heights)
        _mark_nodes(forest.component, forest.node_component)
    return ends, heights


def _single_rows(tree: Tree, core: np.ndarray, floor: np.ndarray) -> _Forest:
    component = np.minimum(np.arange(len(core), dtype=np.int32), len(tree.order) - 1)
    node_core = tree.by_node(core, np.minimum, np.inf)
    unknown, mixed = np.full_like(component, -1), np.full(len(node_core), -1)
    return _Forest(core, floor, component, unknown, floor.copy(), node_core, mixed)


def _search(tree: Tree, screen: Screen | None, forest: _Forest, shortest: np.ndarray) -> None:
    def task(start: int, stop: int, stack: np.ndarray) -> None:
        # Each task tightens its own copy of the bounds, so that ties fall the same way on any number of threads.
        first, last = forest.component[start:stop].min(), forest.component[start:stop].max()
        _find_partners(
            tree, screen, forest, start, stop, stack, shortest[first : last + 1].copy(), first, np.empty(LEAF)
        )

    over_leaves(tree, task)


@kernel
def _find_partners(
    tree: Tree,
    screen: Screen | None,
    forest: _Forest,
    start: int,
    stop: int,
    stack: np.ndarray,
    shortest: np.ndarray,
    base: int,
    bounds: np.ndarray,
) -> None:
    """Search from each row that might beat `shortest[component − base]`, its component's best edge so far."""
    queries, lanes = tree.tiles, v.lanes(tree.tiles)
    core, floor, component, partner, reach, node_core, node_component = forest
    for position in range(start, stop, lanes):
        for lane in range(lanes):
            bounds[lane] = shortest[np.uint64(component[np.uint64(position + lane)] - base)]
        bound = v.load(bounds, 0)
        searching = (v.load(reach, position) < bound) & (v.load_as(partner, position, queries) < 0)
        if not v.bits(searching):
            continue
        at, nearest = tile_offset(queries, position), v.splat(queries, -1)
        own, own_floor = v.load_as(component, position, queries), v.load(floor, position)
        bound = v.select(searching, bound, 0)
        top = start_walk(stack, home_leaf(tree, position))
        while top:
            top -= 1
            node = stack[np.uint64(top)]
            distance = v.maximum(
                box_distance(tree, queries, at, node), v.maximum(own_floor, v.broadcast(node_core, node))
            )
            wanted = v.bits((distance < bound) & (own != node_component[np.uint64(node)]))
            top, first, end = open_node(tree, screen, queries, at, wanted, node, stack, top)
            for row in range(first, end, 4):
                if screen is not None and not _may_improve(screen, forest, position, row, own, bound):
                    continue
                four = four_distances(tree, queries, at, row)
                if v.bits(least_of(four) < bound):
                    for i in range(4):
                        distance = v.maximum(v.maximum(own_floor, v.broadcast(core, row + i)), four[i])
                        better = (distance < bound) & (own != component[np.uint64(row + i)])
                        nearest, bound = v.select(better, row + i, nearest), v.select(better, distance, bound)
        v.store(reach, position, v.select(searching, bound, v.load(reach, position)))
        v.store(partner, position, v.select(searching, nearest, v.load_as(partner, position, queries)))
        improved = v.bits(nearest >= 0)
        while improved:
            row = position + v.lowest_bit(improved)
            shortest[component[row] - base] = min(shortest[component[row] - base], reach[row])
            improved &= improved - 1


@subroutine
def _may_improve(screen: Screen, forest: _Forest, position: int, row: int, own: Any, bound: Any) -> int:
    """The bits of the lanes for which one of four rows may be in another component and nearer than `bound`."""
    four, limit, lanes = estimates(screen, position, row), bound + margin(screen, position, bound), 0
    for i in range(4 if v.bits(least_of(four) < limit) else 0):
        near = (four[i] < limit) & (v.broadcast(forest.core, row + i) < bound)
        lanes |= v.bits(near & (own != forest.component[np.uint64(row + i)]))
    return lanes & v.bits(v.load(forest.floor, position) < bound)


@kernel
def _merge(
    forest: _Forest,
    count: int,
    parents: np.ndarray,
    chosen: np.ndarray,
    shortest: np.ndarray,
    ends: np.ndarray,
    heights: np.ndarray,
) -> int:
    """Add each component's shortest edge, unless ties close a cycle. Renumber the components and count them."""
    component, partner, reach, n_rows = forest.component, forest.partner, forest.reach, len(parents)
    for old in range(count):
        parents[old], shortest[old] = old, np.inf
    for row in range(n_rows):
        if partner[row] >= 0 and reach[row] < shortest[component[row]]:
            chosen[component[row]], shortest[component[row]] = row, reach[row]
    edge = n_rows - count
    for old in range(count):
        row = chosen[old]
        if unite(parents, old, component[partner[row]]):
            ends[0, edge], ends[1, edge], heights[edge] = row, partner[row], reach[row]
            edge += 1
    remaining = 0
    for old in range(count):
        shortest[old] = np.inf
        chosen[old] = remaining if parents[old] == old else chosen[parents[old]]
        remaining += parents[old] == old
    for row in range(len(component)):
        component[row] = chosen[component[row]]
    for row in range(n_rows):
        if partner[row] < 0 or component[partner[row]] == component[row]:
            partner[row] = -1
        else:
            shortest[component[row]] = min(shortest[component[row]], reach[row])
    return remaining


@kernel
def _mark_nodes(component: np.ndarray, node_component: np.ndarray) -> None:
    first_leaf = len(node_component) // 2
    for leaf in range(len(component) // LEAF):
        differences = 0
        for i in range(LEAF):
            differences |= component[leaf * LEAF + i] ^ component[leaf * LEAF]
        node_component[first_leaf + leaf] = -1 if differences else component[leaf * LEAF]
    for node in range(first_leaf - 1, 0, -1):
        left, right = node_component[2 * node], node_component[2 * node + 1]
        node_component[node] = left if left == right else -1


@kernel
def _number_merges(
    left: np.ndarray, right: np.ndarray, parents: np.ndarray, ids: np.ndarray, sizes: np.ndarray, matrix: np.ndarray
) -> None:
    for step in range(len(matrix)):
        a, b = find(parents, left[step]), find(parents, right[step])
        if sizes[a] < sizes[b]:
            a, b = b, a
        matrix[step, 0], matrix[step, 1], matrix[step, 3] = (
            min(ids[a], ids[b]),
            max(ids[a], ids[b]),
            sizes[a] + sizes[b],
        )
        parents[b], ids[a], sizes[a] = a, len(parents) + step, sizes[a] + sizes[b]
