"""A kd-tree whose leaves are tiles of rows, ready for vector kernels."""

from typing import NamedTuple

import numpy as np

from ...errors import InputError
from ..core.blocks import aligned_empty, read_only
from ..core.metrics import Metric
from ..jit import vectors as v
from ..jit.compiler import kernel
from ..jit.threads import parallel_ranges

LEAF = 16  # rows in a leaf: one vector of float32, or two of float64
_ROW_BITS = 2**32 - 1
_SUBTREE = 2**15  # rows that one thread arranges within its own cache
_AHEAD = np.uint64(64)  # rows; above the subtrees, each is a cache miss unless it is fetched this early


class Tree(NamedTuple):
    """Node 1 is the root, node i has children 2i and 2i + 1, and leaf j is node `first_leaf + j`.

    A row's *position* is its place in tree order. Leaves are full, but for padding at the end, where rows lie at
    infinity. A node with no rows has a box that is infinitely far from everything.
    """

    tiles: np.ndarray  # (leaves, features, LEAF)
    order: np.ndarray  # (rows,) the row of X at each position
    low: np.ndarray  # (2 · first_leaf, features) each node's bounding box
    high: np.ndarray
    axes: np.ndarray  # (first_leaf,) the feature along which a node's children lie farthest apart
    first_leaf: int
    power: float | None  # Minkowski's p. None is Euclidean, for which kernels are compiled without branches.

    def by_row(self, values: np.ndarray) -> np.ndarray:
        """Values held by position, put into the order of X."""
        result = np.empty(len(self.order), values.dtype)
        result[self.order] = values[: len(result)]
        return result

    def by_position(self, values: np.ndarray, padding: float) -> np.ndarray:
        """Values held in the order of X, put into tree order and padded to whole leaves."""
        result = np.full(len(self.tiles) * LEAF, padding, values.dtype)
        result[: len(self.order)] = values[self.order]
        return result

    def by_node(self, values: np.ndarray, combine: np.ufunc, empty: float) -> np.ndarray:
        """Each node's minimum, maximum or sum of values that are held by position."""
        result = np.full(2 * self.first_leaf, empty, values.dtype)
        start = self.first_leaf
        result[start : start + len(self.tiles)] = combine.reduceat(values, np.arange(0, len(values), LEAF))
        while start > 1:
            combine(result[start : 2 * start : 2], result[start + 1 : 2 * start : 2], out=result[start // 2 : start])
            start //= 2
        return result

    def rows_at(self, positions: np.ndarray) -> np.ndarray:
        return self.tiles[positions // LEAF, :, positions % LEAF]

    def reorder(self, X: np.ndarray, order: np.ndarray) -> None:
        """Put the rows of X at other positions. The boxes are wrong until `remove` is called."""
        self.order[:] = order
        _fill_tiles(read_only(X), self.order, self.tiles)

    def remove(self, positions: np.ndarray) -> None:
        """Move rows to infinity, where no search finds them, and shrink the boxes."""
        self.tiles[positions // LEAF, :, positions % LEAF] = np.inf
        _fit_boxes(self.tiles, self.low, self.high, self.axes)

    def leaves_per_task(self) -> int:
        """A share of the leaves that depends on the tree alone, small enough to even out the threads' loads."""
        return max(len(self.tiles) // 32, 8)


def build_tree(X: np.ndarray, metric: Metric) -> Tree:
    """Index the rows of X, which have been through `metric.prepare`, in X's own precision.

    Each level halves its nodes at the median of their most varied feature. NumPy's vectorised selection does that
    for a whole level at once, on keys that hold the feature in their upper half and the row in their lower half.
    """
    n_rows, n_features = X.shape
    X, n_leaves = read_only(X), -(-n_rows // LEAF)
    first_leaf = 1 << (n_leaves - 1).bit_length()
    tiles, keys = aligned_empty((n_leaves, n_features, LEAF), X.dtype), np.arange(n_rows)
    size = first_leaf * LEAF
    while size > _SUBTREE:
        parallel_ranges(lambda start, stop, size=size: _halve(X, keys[start:stop], size), n_rows, size)  # type: ignore[misc]
        size //= 2
    parallel_ranges(lambda start, stop: _arrange(X, keys[start:stop], size, tiles[start // LEAF :]), n_rows, size)
    low, high = np.empty((2, 2 * first_leaf, n_features), X.dtype)
    tree = Tree(tiles, keys, low, high, np.zeros(first_leaf, np.int32), first_leaf, None if metric.p == 2 else metric.p)
    _fit_boxes(tiles, low, high, tree.axes)
    with np.errstate(over="ignore"):
        if metric.name == "minkowski" and np.isinf(np.sum((high[1] - low[1]) ** metric.p)):
            raise InputError(f"Distances overflow at Minkowski p = {metric.p:g}. Scale the features, or use chebyshev.")
    return tree


def _arrange(X: np.ndarray, keys: np.ndarray, size: int, tiles: np.ndarray) -> None:
    """Finish a subtree with room for `size` rows: fill its tiles, and leave its rows' numbers in `keys`."""
    rows = keys & _ROW_BITS
    local, local_keys = read_only(X.take(rows, axis=0)), np.arange(len(rows))
    while size > v.VECTOR_BYTES // X.itemsize:
        _halve(local, local_keys, size)
        size //= 2
    local_keys &= _ROW_BITS
    _fill_tiles(local, local_keys, tiles)
    keys[:] = rows[local_keys]


def _halve(X: np.ndarray, keys: np.ndarray, size: int) -> None:
    """Split each run of `size` keys, the last of which may be short, at `size // 2`."""
    _write_keys(X, keys, size)
    whole = len(keys) - len(keys) % size
    keys[:whole].reshape(-1, size).partition(size // 2)
    if len(keys) - whole > size // 2:
        keys[whole:].partition(size // 2)


@kernel
def _write_keys(X: np.ndarray, keys: np.ndarray, size: int) -> None:
    """Key each run of `size` rows by the feature that varies most in a sample of it."""
    for start in range(0, len(keys), size):
        stop = min(start + size, len(keys))
        step, anchor = max((stop - start) >> 6, 2), keys[start] & _ROW_BITS
        axis, widest = 0, -1.0
        for feature in range(X.shape[1]):
            total, squares, count = 0.0, 0.0, 0
            for i in range(start, stop, step):
                offset = X[keys[np.uint64(i)] & _ROW_BITS, feature] - X[anchor, feature]
                total, squares, count = total + offset, squares + offset * offset, count + 1
            spread = squares * count - total * total
            if spread > widest:
                axis, widest = feature, spread
        # Measuring from one of the run's own rows spends the key's 20 bits of mantissa where the rows are.
        origin = np.float64(X[anchor, axis])
        for i in range(np.uint64(start), np.uint64(stop)):
            row = keys[i] & _ROW_BITS
            if size > _SUBTREE and i + _AHEAD < stop:
                v.prefetch(X, (keys[i + _AHEAD] & _ROW_BITS) * X.shape[1] + axis)
            bits = np.float64(X[row, axis] - origin).view(np.int64)
            keys[i] = (bits ^ (bits >> 63 & 2**63 - 1)) & ~_ROW_BITS | row


@kernel
def _fill_tiles(X: np.ndarray, order: np.ndarray, tiles: np.ndarray) -> None:
    for leaf in range((len(order) + LEAF - 1) // LEAF):
        for feature in range(X.shape[1]):
            for i in range(LEAF):
                position = leaf * LEAF + i
                tiles[leaf, feature, i] = X[order[position], feature] if position < len(order) else np.inf


@kernel
def _fit_boxes(tiles: np.ndarray, low: np.ndarray, high: np.ndarray, axes: np.ndarray) -> None:
    first_leaf, n_features = len(axes), tiles.shape[1]
    for leaf in range(first_leaf):
        for feature in range(n_features):
            least, most = v.splat(tiles, np.inf), v.splat(tiles, -np.inf)
            for i in range(0, LEAF if leaf < len(tiles) else 0, v.lanes(tiles)):
                x = v.load(tiles, (leaf * n_features + feature) * LEAF + i)
                least, most = v.minimum(least, x), v.select(x < np.inf, v.maximum(most, x), most)
            low[first_leaf + leaf, feature], high[first_leaf + leaf, feature] = v.lane_min(least), v.lane_max(most)
    for node in range(first_leaf - 1, 0, -1):
        left, right, widest = 2 * node, 2 * node + 1, 0.0
        for feature in range(n_features):
            low[node, feature] = min(low[left, feature], low[right, feature])
            high[node, feature] = max(high[left, feature], high[right, feature])
            shift = low[right, feature] - low[left, feature] + high[right, feature] - high[left, feature]
            if shift > widest:
                axes[node], widest = feature, shift
