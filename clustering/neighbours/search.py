"""The k-th nearest row, the nearest row and the number of rows within a radius."""

from typing import Any

import numpy as np

from ...errors import InputError
from ..core.blocks import aligned_empty
from ..core.checks import check_count
from ..core.inputs import as_matrix
from ..core.metrics import Metric
from ..jit import vectors as v
from ..jit.compiler import kernel, subroutine
from .distance import Four, box_distance, far_box_distance, four_distances, least_of, tile_offset
from .screen import Screen, any_between, build_screen, is_wide, margin, screened_distances
from .table import symmetric_distances, table_k_distances
from .tree import LEAF, Tree, build_tree
from .walk import ROOT, home_leaf, open_node, over_leaves, start_walk


def k_distances(X: Any, k: int, metric: str = "euclidean", p: float | None = None) -> np.ndarray:
    """Each row's distance to its k-th nearest other row, in the order of X.

    The curve that matches DBSCAN's `min_samples` has k = `min_samples` − 1.

    Parameters
    ----------
    X : (rows, features) array or frame, or (rows, rows) distances for the "precomputed" metric
    k : int
    metric : "euclidean", "manhattan", "chebyshev", "minkowski", "cosine", "haversine" (in radians) or "precomputed"
    p : float, optional
        The power of the Minkowski metric.
    """
    measure = Metric.for_estimator(metric, p)
    X = symmetric_distances(X) if measure.name == "precomputed" else as_matrix(X)
    measure.check_features(X.shape[1])
    if check_count("k", k) >= len(X):
        raise InputError(f"k is {k}, and each row has {len(X) - 1} others. Use a whole number from 1 to that many.")
    if measure.name == "precomputed":
        return table_k_distances(X, k)
    # Powers other than the square soon leave float32's range, and a screen is for float64.
    as_given = measure.p == 2 and not is_wide(X.shape[1], measure.p)
    tree = build_tree(measure.prepare(X if as_given else X.astype(np.float64, copy=False)), measure)
    return tree.by_row(measure.distance(kth_distances(tree, k)))


def kth_distances(tree: Tree, k: int, queries: Tree | None = None) -> np.ndarray:
    """By position, the reduced distance to the k-th nearest other row. `queries` may index a sample of the rows."""
    asking, screen = tree if queries is None else queries, build_screen(tree, queries)
    result = aligned_empty((len(asking.tiles) * LEAF,), tree.tiles.dtype)

    def search(start: int, stop: int, stack: np.ndarray) -> None:
        best = aligned_empty((k + 1, LEAF), result.dtype)
        task = asking.tiles, queries is None, start, stop, stack, best, result
        if screen is None:
            _find_kth(tree, *task)
        else:
            fours = len(tree.tiles) * LEAF // 4
            _find_wide_kth(tree, screen, *task, np.empty((fours, 4, LEAF // 2)), np.empty(fours, np.int64))

    over_leaves(asking, search)
    result[len(asking.order) :] = np.inf
    return result


def nearest_rows(tree: Tree, X: np.ndarray, metric: Metric, bound: float) -> tuple[np.ndarray, np.ndarray]:
    """For each row of X, the position of the nearest row at a reduced distance below `bound`, and that distance.

    Where there is none they are −1 and NaN. Of equally near rows, the one whose coordinates sort first is taken,
    so the answer does not depend on the rows' order.
    """
    queries = build_tree(X, metric)
    found, reduced = np.empty(len(queries.tiles) * LEAF, np.int64), np.empty(len(queries.tiles) * LEAF)
    screen = build_screen(tree, queries)
    over_leaves(queries, lambda *task: _find_nearest(tree, screen, queries.tiles, *task, bound, found, reduced))
    return queries.by_row(found), queries.by_row(np.where(found < 0, np.nan, reduced))


def count_within(tree: Tree, bound: float, weights: np.ndarray | None = None, enough: float = np.inf) -> np.ndarray:
    """By position, the weight of the rows at a reduced distance below `bound`, itself included. For float64 trees.

    `weights` are held by position. A count may stop anywhere once it has reached `enough`.
    """
    weights = np.ones(len(tree.tiles) * LEAF) if weights is None else weights
    weights[len(tree.order) :] = 0
    totals, counts = tree.by_node(weights, np.add, 0), np.empty(len(weights))
    screen = build_screen(tree)
    over_leaves(tree, lambda *task: _count(tree, screen, *task, bound, weights, totals, float(enough), counts))
    return counts


@kernel
def _find_kth(
    tree: Tree,
    queries: np.ndarray,
    own: bool,
    start: int,
    stop: int,
    stack: np.ndarray,
    best: np.ndarray,
    result: np.ndarray,
) -> None:
    """`best` is (k + 1, LEAF): each lane's least distances so far, ascending. The row itself is one of them."""
    last = (len(best) - 1) * LEAF
    for position in range(start, stop, v.lanes(queries)):
        at, bound = tile_offset(queries, position), v.splat(queries, np.inf)
        for rank in range(len(best)):
            v.store(best, rank * LEAF, bound)
        top = start_walk(stack, home_leaf(tree, position) if own else ROOT)
        while top:
            top -= 1
            node = stack[np.uint64(top)]
            wanted = v.bits(box_distance(tree, queries, at, node) < bound)
            top, first, end = open_node(tree, None, queries, at, wanted, node, stack, top)
            for row in range(first, end, 4):
                four = four_distances(tree, queries, at, row)
                if v.bits(least_of(four) < bound):
                    _insert_four(best, four)
                    bound = v.load(best, last)
        v.store(result, position, bound)


@kernel
def _find_wide_kth(
    tree: Tree,
    screen: Screen,
    queries: np.ndarray,
    own: bool,
    start: int,
    stop: int,
    stack: np.ndarray,
    best: np.ndarray,
    result: np.ndarray,
    held: np.ndarray,
    held_rows: np.ndarray,
) -> None:
    """Like `_find_kth`, on estimates. Those that come near are `held`, and the few about the k-th are then made exact.

    Distances of 0 are exact from the start, which keeps the search out of piles of duplicates.
    """
    last, lanes = (len(best) - 1) * LEAF, v.lanes(queries)
    for position in range(start, stop, lanes):
        at, high, count = tile_offset(queries, position), v.splat(queries, np.inf), 0
        for rank in range(len(best)):
            v.store(best, rank * LEAF, high)
        top = start_walk(stack, home_leaf(tree, position) if own else ROOT)
        while top:
            top -= 1
            node = stack[np.uint64(top)]
            wanted = v.bits(box_distance(tree, queries, at, node) < high)
            top, first, end = open_node(tree, screen, queries, at, wanted, node, stack, top)
            for row in range(first, end, 4):
                four = screened_distances(tree, screen, queries, position, row, 0.0, 0.0)
                if v.bits(least_of(four) < high):
                    for i in range(4):
                        v.store(held, (4 * count + i) * lanes, four[i])
                    held_rows[count], count = row, count + 1
                    _insert_four(best, four)
                    high = _doubt(screen, position, v.load(best, last))[1]
        low = _doubt(screen, position, v.load(best, last))[0]
        for rank in range(len(best)):
            kept = v.load(best, rank * LEAF)
            v.store(best, rank * LEAF, v.select(kept < low, kept, np.inf))
        for index in range(count):
            offset = 4 * index * lanes
            a, b = v.load(held, offset), v.load(held, offset + lanes)
            c, d = v.load(held, offset + 2 * lanes), v.load(held, offset + 3 * lanes)
            if any_between((a, b, c, d), low, high):
                exact = four_distances(tree, queries, at, held_rows[index])
                a, b = v.select(a < low, np.inf, exact[0]), v.select(b < low, np.inf, exact[1])
                c, d = v.select(c < low, np.inf, exact[2]), v.select(d < low, np.inf, exact[3])
                _insert_four(best, (a, b, c, d))
        v.store(result, position, v.select(high > 0, v.load(best, last), 0))


@subroutine
def _doubt(screen: Screen, position: int, kth: Any) -> tuple[Any, Any]:
    """The range of estimates that may belong to the k-th distance, given the k-th estimate. Either may be off."""
    slack = v.select(kth > 0, 2 * margin(screen, position, kth) / (1 - screen.error), 0)
    return kth - slack, kth + slack


@subroutine
def _insert_four(best: np.ndarray, four: Four) -> None:
    """Pass four vectors down the sorted lists. Each place keeps the least of five and hands on the rest."""
    a, b, c, d = four
    for rank in range(len(best)):
        kept = v.load(best, rank * LEAF)
        kept, a = v.minimum(kept, a), v.maximum(kept, a)
        kept, b = v.minimum(kept, b), v.maximum(kept, b)
        kept, c = v.minimum(kept, c), v.maximum(kept, c)
        kept, d = v.minimum(kept, d), v.maximum(kept, d)
        v.store(best, rank * LEAF, kept)


@kernel
def _find_nearest(
    tree: Tree,
    screen: Screen | None,
    queries: np.ndarray,
    start: int,
    stop: int,
    stack: np.ndarray,
    limit: float,
    found: np.ndarray,
    reduced: np.ndarray,
) -> None:
    for position in range(start, stop, v.lanes(queries)):
        at, bound, nearest = tile_offset(queries, position), v.splat(queries, limit), v.splat(queries, -1)
        top = start_walk(stack, ROOT)
        while top:
            top -= 1
            node = stack[np.uint64(top)]
            distance = box_distance(tree, queries, at, node)
            # No row sorts before its box's low corner, which keeps the search out of piles of duplicates.
            corner = node * queries.shape[1]
            wanted = v.bits(distance < bound) | _wins_ties(tree, tree.low, corner, 1, distance == bound, nearest)
            top, first, end = open_node(tree, screen, queries, at, wanted, node, stack, top)
            for row in range(first, end, 4):
                four = screened_distances(tree, screen, queries, position, row, -np.inf, bound)
                for i in range(4 if v.bits(least_of(four) <= bound) else 0):
                    offset = tile_offset(queries, row + i)
                    ties = _wins_ties(tree, tree.tiles, offset, LEAF, four[i] == bound, nearest)
                    while ties:
                        nearest = v.select(v.lane_numbers(queries) == v.lowest_bit(ties), row + i, nearest)
                        ties &= ties - 1
                    nearest, bound = v.select(four[i] < bound, row + i, nearest), v.minimum(four[i], bound)
        v.store(found, position, nearest)
        v.store(reduced, position, bound)


@subroutine
def _wins_ties(tree: Tree, points: np.ndarray, offset: int, stride: int, tied: Any, nearest: Any) -> int:
    """The bits of the tied lanes in which the point at `offset` sorts before the lane's nearest row so far."""
    lanes, wins = v.bits(tied & (nearest >= 0)), 0
    while lanes:
        lane = v.lowest_bit(lanes)
        lanes &= lanes - 1
        holder = tile_offset(tree.tiles, int(v.lane(nearest, lane)))
        for feature in range(tree.tiles.shape[1]):
            ours, theirs = (
                v.broadcast(points, offset + feature * stride),
                v.broadcast(tree.tiles, holder + feature * LEAF),
            )
            if v.bits(ours != theirs):
                wins |= v.bits(ours < theirs) & 1 << lane
                break
    return wins


@kernel
def _count(
    tree: Tree,
    screen: Screen | None,
    start: int,
    stop: int,
    stack: np.ndarray,
    bound: float,
    weights: np.ndarray,
    totals: np.ndarray,
    enough: float,
    counts: np.ndarray,
) -> None:
    """`totals` is each node's weight, which is taken whole when its box is in reach of every lane that wants it."""
    queries = tree.tiles
    for position in range(start, stop, v.lanes(queries)):
        at, count = tile_offset(queries, position), v.splat(queries, 0)
        top = start_walk(stack, home_leaf(tree, position))
        while top and v.bits(count < enough):
            top -= 1
            node = stack[np.uint64(top)]
            near = (box_distance(tree, queries, at, node) < bound) & (count < enough)
            wanted = v.bits(near)
            if not wanted:
                continue
            if v.bits(near & (far_box_distance(tree, queries, at, node) < bound)) == wanted:
                count += v.select(near, v.broadcast(totals, node), 0)
            else:
                top, first, end = open_node(tree, screen, queries, at, wanted, node, stack, top)
                for row in range(first, end, 4):
                    floor = v.select(count < enough, v.splat(queries, bound), np.inf)
                    a, b, c, d = screened_distances(tree, screen, queries, position, row, floor, bound)
                    count += v.select(a < bound, v.broadcast(weights, row), 0)
                    count += v.select(b < bound, v.broadcast(weights, row + 1), 0)
                    count += v.select(c < bound, v.broadcast(weights, row + 2), 0)
                    count += v.select(d < bound, v.broadcast(weights, row + 3), 0)
        v.store(counts, position, count)
