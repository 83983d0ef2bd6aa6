"""Lists the pairs of rows within a Euclidean radius, where such pairs are few.

The searches in `neighbours` walk a tree with a vector of rows at once, and so open every leaf that any of them needs.
With a small radius in many dimensions those rows need different leaves, and walking one row at a time is far quicker.
"""

from threading import Event

import numpy as np

from ..core.pairwise import LANES, tile_distances
from ..jit import vectors as v
from ..jit.compiler import kernel
from ..jit.threads import parallel_ranges
from ..neighbours.distance import tile_offset
from ..neighbours.tree import LEAF, Tree

_TASK_ROWS = 4096
_PAIRS_PER_ROW, _LEAVES_PER_ROW = 16, 2048  # on average; with more of either, the search gives up
_PAIR_BYTES = 128  # of the memory limit: three copies of a pair then take under half of it
_NO_PAIRS = np.empty((0, 2), np.int64)
_SLACK = 1 + 1e-12  # a bound adds its terms in another order than a distance does


def near_pairs(tree: Tree, bound: float, memory_limit: int) -> np.ndarray | None:
    """(pairs, 2) the rows of a float64 tree at a squared distance below `bound`. None if they are too many."""
    # Along each node's axis: where its left child ends, and where its right child starts.
    inner = np.arange(tree.first_leaf)
    edges = np.column_stack([tree.high[2 * inner, tree.axes], tree.low[2 * inner + 1, tree.axes]])
    spare = min(_PAIRS_PER_ROW * max(len(tree.order), _TASK_ROWS), memory_limit // _PAIR_BYTES)

    def search(start: int, stop: int) -> np.ndarray:
        nonlocal spare
        room = min(_PAIRS_PER_ROW * _TASK_ROWS, spare + 1)
        while room > 0:
            pairs = np.empty((room, 2), np.int64)
            count = _search(tree, edges, start, stop, bound, pairs, np.empty((64, 3), np.int64), np.empty(64))
            if 0 <= count < room:
                spare -= count
                return tree.order[pairs[:count]]
            room = min(8 * room, spare + 1) if count == room <= spare else 0  # a pile of copies may need more
        gave_up.set()
        spare = -1
        return _NO_PAIRS

    gave_up = Event()
    found = parallel_ranges(search, len(tree.order), _TASK_ROWS)
    return None if gave_up.is_set() else np.concatenate(found)


@kernel
def _search(
    tree: Tree,
    edges: np.ndarray,
    start: int,
    stop: int,
    bound: float,
    pairs: np.ndarray,
    stack: np.ndarray,
    gaps: np.ndarray,
) -> int:
    """Fill `pairs` with each position from `start` to `stop` and the later ones near it, and return how many.

    It stops when `pairs` is full, and returns −1 if it has opened too many leaves.

    A node on the `stack` has its height and a bit for each axis that counts in its entry of `gaps`: the summed squares
    of the row's distances to the splits that it lies beyond, which no row of that node can be nearer than.
    """
    tiles, values, limit = tree.tiles, tree.tiles.reshape(-1), bound * _SLACK
    count, leaves, depth = 0, 0, 0
    while 1 << depth < tree.first_leaf:
        depth += 1
    for position in range(start, stop):
        at, home = tile_offset(tiles, position), tree.first_leaf + position // LEAF
        stack[0, 0], stack[0, 1], stack[0, 2], gaps[0], top = 1, depth, 0, 0.0, 1
        while top:
            top -= 1
            here = np.uint64(top)
            node, height, counted, gap = stack[here, 0], stack[here, 1], stack[here, 2], gaps[here]
            while height and gap < limit:
                axis, height = tree.axes[np.uint64(node)], height - 1
                x, bit = values[np.uint64(at + axis * LEAF)], 1 << (axis & 63)
                to_left, to_right = max(x - edges[np.uint64(node), 0], 0.0), max(edges[np.uint64(node), 1] - x, 0.0)
                to_left = np.inf if 2 * node < home >> height else to_left  # those rows have had their turn
                right = to_right < to_left
                near, far = min(to_left, to_right) ** 2, max(to_left, to_right) ** 2
                beyond, here = max(gap, far) if counted & bit else gap + far, np.uint64(top)
                stack[here, 0], stack[here, 1], stack[here, 2], gaps[here] = (
                    2 * node + 1 - right,
                    height,
                    counted | bit,
                    beyond,
                )
                top += beyond < limit
                gap = max(gap, near) if counted & bit else gap + near
                node, counted = 2 * node + right, counted | bit if near > 0 else counted
            if not gap < limit:
                continue
            leaves += 1
            for first in range((node - tree.first_leaf) * LEAF, (node - tree.first_leaf + 1) * LEAF, LANES):
                hits = v.bits(tile_distances(tiles, None, position, first) < bound)
                while hits:
                    other, hits = first + v.lowest_bit(hits), hits & hits - 1
                    if count == len(pairs):
                        return count
                    pairs[count, 0], pairs[count, 1] = position, other
                    count += other > position
        if leaves > _LEAVES_PER_ROW * _TASK_ROWS:
            return -1
    return count
