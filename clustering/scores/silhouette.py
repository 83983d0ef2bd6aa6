"""The exact silhouette (Rousseeuw 1987), in memory proportional to the rows."""

import math
from typing import Any

import numpy as np

from ...errors import InputError
from .. import vectors as v
from ..blocks import TILE, Block, pack, read_only
from ..compiler import kernel, subroutine
from ..estimator import as_matrix, random_generator
from ..metrics import Metric
from ..threads import parallel_map, parallel_ranges

Four = tuple[Any, Any, Any, Any]  # vectors

_RUN = 256  # distances added in the rows' own precision before the sum moves to float64
_MATRIX_ROWS = 64  # rows of a precomputed matrix that a thread reorders at a time


def silhouette_score(
    X: Any,
    labels: Any,
    *,
    metric: str | Metric = "euclidean",
    sample_size: int | None = None,
    random_state: Any = None,
    p: float | None = None,
) -> float:
    """The mean silhouette of all the rows, or of `sample_size` random rows among themselves."""
    X, labels, metric = _checked(X, labels, metric, p)
    if sample_size is not None:
        if sample_size < 3:
            raise InputError(f"sample_size is {sample_size}. A silhouette needs at least 3 rows.")
        # A RandomState, so that a seed picks the same rows as it does in scikit-learn.
        seeded = isinstance(random_state, int | np.integer)
        rng = np.random.RandomState(random_state) if seeded else random_generator(random_state)
        sample = rng.permutation(len(X))[:sample_size]
        X, labels = metric_subset(X, sample, metric), labels[sample]
    return float(_widths(X, labels, metric).mean())


def silhouette_samples(X: Any, labels: Any, metric: str | Metric = "euclidean", p: float | None = None) -> np.ndarray:
    """Each row's (b − a) / max(a, b), or 0 for a row that is alone in its cluster.

    a is its mean distance to the rest of its cluster, and b its least mean distance to another cluster.
    """
    return _widths(*_checked(X, labels, metric, p))


def metric_subset(X: np.ndarray, rows: np.ndarray, metric: Metric) -> np.ndarray:
    """Some of the rows of X, or the distances among them if X holds distances."""
    return X[np.ix_(rows, rows)] if metric.name == "precomputed" else X[rows]


def _checked(X: Any, labels: Any, metric: str | Metric, p: float | None) -> tuple[np.ndarray, np.ndarray, Metric]:
    metric = metric if isinstance(metric, Metric) else Metric.named(metric, p)
    X, labels = as_matrix(X), np.asarray(labels)
    if labels.shape != (len(X),):
        raise InputError(f"labels has shape {labels.shape}, and X has {len(X)} rows. Pass one label for each row.")
    if metric.name == "precomputed" and (X.shape[1] != len(X) or np.abs(X.diagonal()).max() > 1e-5 * X.max()):
        raise InputError("X is not a matrix of distances. Pass a square one with zeros on its diagonal.")
    return X, labels, metric


def _widths(X: np.ndarray, labels: np.ndarray, metric: Metric) -> np.ndarray:
    order = np.argsort(labels, kind="stable")
    in_order = labels[order]
    bounds = np.flatnonzero(np.r_[True, in_order[1:] != in_order[:-1], True])
    sizes = np.diff(bounds)
    if not 1 < len(sizes) < len(X):
        raise InputError(
            f"The labels make {len(sizes)} clusters of {len(X)} rows. "
            "A silhouette needs at least 2 clusters, and fewer clusters than rows."
        )
    if metric.name == "precomputed":
        own, nearest = _from_matrix(X, order, bounds)
    else:
        own, nearest = _from_rows(metric.prepare(X[order]), bounds, metric)
    companions = sizes.repeat(sizes) - 1
    own /= np.maximum(companions, 1)
    larger = np.maximum(own, nearest)
    widths = np.empty(len(X))
    widths[order] = np.divide(nearest - own, larger, out=np.zeros(len(X)), where=(larger > 0) & (companions > 0))
    return widths


def _from_matrix(distances: np.ndarray, order: np.ndarray, bounds: np.ndarray) -> np.ndarray:
    """For the rows in `order`: the sum of distances to their own cluster, and the least mean distance to another."""

    def some_rows(first: int, stop: int) -> np.ndarray:
        sums = np.add.reduceat(distances[order[first:stop]].take(order, 1), bounds[:-1], axis=1, dtype=np.float64)
        home = np.arange(stop - first), np.searchsorted(bounds, np.arange(first, stop), "right") - 1
        own, sums[home] = sums[home], np.inf
        return np.stack([own, (sums / np.diff(bounds)).min(axis=1)])

    return np.hstack(parallel_ranges(some_rows, len(order), _MATRIX_ROWS))


def _from_rows(rows: np.ndarray, bounds: np.ndarray, metric: Metric) -> np.ndarray:
    """Like `_from_matrix`, from a scratch copy of the rows that is sorted by cluster."""
    # Silhouettes have no unit. Scaling by a power of two is exact, and keeps tiny differences from underflowing.
    np.ldexp(rows, -np.frexp(np.abs(rows - rows[0]).max())[1], out=rows)
    rows = read_only(rows)
    power = None if metric.p == 2 else metric.p  # None spares the usual case from compiling the others
    root = metric.name != "cosine"  # for rows of unit length, the squared distance is twice the cosine distance

    def one_block(block: Block) -> np.ndarray:
        result = np.full((2, len(block.tiles) * TILE), np.inf)
        run, sums = np.empty(TILE, rows.dtype), np.zeros(TILE)
        _scan(block.tiles, block.start, rows, bounds, power, root, run, sums, result)
        return result[:, : block.n_rows]

    return np.hstack(parallel_map(one_block, pack(rows, np.zeros(rows.shape[1]))))


@kernel
def _scan(
    tiles: np.ndarray,
    start: int,
    rows: np.ndarray,
    bounds: np.ndarray,
    power: float | None,
    root: bool,
    run: np.ndarray,
    sums: np.ndarray,
    result: np.ndarray,
) -> None:
    """Fill result (2, rows in tiles) as `_from_matrix` does. `run` and `sums` (TILE,) are scratch; `sums` starts at 0.

    Distances come from differences, never from ‖x‖² + ‖y‖² − 2 x·y, so offsets and duplicates cost no accuracy.
    """
    for tile in range(len(tiles)):
        base = tile * TILE * rows.shape[1]
        for cluster in range(len(bounds) - 1):
            low, high = bounds[cluster], bounds[cluster + 1]
            for first in range(low, high, _RUN):
                stop = first + _RUN if first + _RUN < high else high
                if power is None:
                    _add_euclidean(tiles, base, rows, first, stop, root, run)
                else:
                    _add_minkowski(tiles, base, rows, first, stop, power, run)
                for i in range(TILE):
                    sums[i] += run[i]
            for i in range(TILE):
                row, mean = tile * TILE + i, sums[i] / (high - low)
                if low <= start + row < high:
                    result[0, row] = sums[i]
                elif mean < result[1, row]:
                    result[1, row] = mean
                sums[i] = 0


@subroutine
def _add_euclidean(
    tiles: np.ndarray, base: int, rows: np.ndarray, first: int, stop: int, root: bool, run: np.ndarray
) -> None:
    """run[i] = the summed distance from row i of a tile to rows[first:stop].

    Four vectors of the tile meet two of the rows at a time: eight independent sums keep the multipliers busy.
    """
    width, zero = v.lanes(tiles), v.splat(tiles, 0)
    for lane in range(0, TILE, 4 * width):
        sums = (zero, zero, zero, zero)
        for one in range(first, stop, 2):
            two = one + 1 if one + 1 < stop else one
            to_one = to_two = (zero, zero, zero, zero)
            for feature in range(rows.shape[1]):
                at = base + lane + feature * TILE
                x = (
                    v.load(tiles, at),
                    v.load(tiles, at + width),
                    v.load(tiles, at + 2 * width),
                    v.load(tiles, at + 3 * width),
                )
                to_one = _add_squares(to_one, x, v.broadcast(rows, one * rows.shape[1] + feature))
                to_two = _add_squares(to_two, x, v.broadcast(rows, two * rows.shape[1] + feature))
            sums = _add_distances(sums, to_one, root)
            if two > one:
                sums = _add_distances(sums, to_two, root)
        for part in range(4):
            v.store(run, lane + part * width, sums[part])


@subroutine
def _add_squares(totals: Four, x: Four, y: Any) -> Four:
    a, b, c, d = x[0] - y, x[1] - y, x[2] - y, x[3] - y
    return v.fma(a, a, totals[0]), v.fma(b, b, totals[1]), v.fma(c, c, totals[2]), v.fma(d, d, totals[3])


@subroutine
def _add_distances(sums: Four, squares: Four, root: bool) -> Four:
    a, b, c, d = squares
    if root:
        a, b, c, d = v.sqrt(a), v.sqrt(b), v.sqrt(c), v.sqrt(d)
    return sums[0] + a, sums[1] + b, sums[2] + c, sums[3] + d


@subroutine
def _add_minkowski(
    tiles: np.ndarray, base: int, rows: np.ndarray, first: int, stop: int, power: float, run: np.ndarray
) -> None:
    """Like `_add_euclidean` for any other power. Gaps are divided by the largest, so that no power overflows."""
    zero = v.splat(tiles, 0)
    for lane in range(0, TILE, v.lanes(tiles)):
        total = zero
        for other in range(first, stop):
            manhattan = largest = powers = zero
            for feature in range(rows.shape[1]):
                gap = v.absolute(v.load(tiles, base + lane + feature * TILE) - rows[other, feature])
                manhattan, largest = manhattan + gap, v.maximum(largest, gap)
            if 1 < power < math.inf:
                inverse = v.select(largest > 0, 1 / largest, 0)
                for feature in range(rows.shape[1]):
                    gap = v.absolute(v.load(tiles, base + lane + feature * TILE) - rows[other, feature])
                    powers += v.exp(v.log(gap * inverse) * power)
                largest *= v.exp(v.log(powers) / power)
            total += manhattan if power == 1 else largest
        v.store(run, lane, total)
