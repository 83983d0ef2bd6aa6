"""The exact silhouette (Rousseeuw 1987), in memory proportional to the rows."""

import math
from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from ...errors import InputError
from ..core.blocks import TILE, pack_block, read_only
from ..core.inputs import as_matrix, random_generator
from ..core.metrics import Metric
from ..jit import vectors as v
from ..jit.compiler import kernel, subroutine
from ..jit.threads import parallel_ranges, streamed_ranges
from ..neighbours.dissimilarities import DistanceTable, measured_rows

Four = tuple[Any, Any, Any, Any]  # vectors

SCORED_ROWS = 10_000  # a silhouette is quadratic, and on this many its standard error is about 0.002
_RUN = 256  # distances added in the rows' own precision before the sum moves to float64
_LARGE = 512  # rows in a cluster that repays a round of the threads, to compute each of its distances only once
_PANEL = 2 * TILE  # rows that a thread takes in such a round
_MATRIX_ROWS = 64  # rows of a precomputed matrix that a thread reorders at a time


def silhouette_score(
    X: Any,
    labels: Any,
    *,
    metric: Any = "euclidean",
    sample_size: int | None = None,
    random_state: Any = None,
    p: float | None = None,
    **metric_params: Any,
) -> float:
    """The mean silhouette: near 1 for tight clusters that lie far apart, and near 0 or below for ones that overlap.

    Parameters
    ----------
    X : (rows, features) array, frame or sparse matrix, or (rows, rows) distances for the "precomputed" metric
    labels : (rows,) array
    metric : str or function
        Any that `DBSCAN` takes.
    sample_size : int, optional
        Scores that many random rows among themselves, since the time is quadratic.
    random_state : int, Generator or RandomState, optional
    p : float, optional
        The power of the Minkowski metric.
    **metric_params
        The metric's other parameters.
    """
    X, labels, metric = _checked(X, labels, metric, {"p": p} | metric_params)
    if sample_size is not None:
        if sample_size < 3:
            raise InputError(f"sample_size is {sample_size}. A silhouette needs at least 3 rows.")
        # A RandomState, so that a seed picks the same rows as it does in scikit-learn.
        seeded = isinstance(random_state, int | np.integer)
        rng = np.random.RandomState(random_state) if seeded else random_generator(random_state)
        sample = rng.permutation(len(X))[:sample_size]
        X, labels = (
            X.among(sample) if isinstance(X, DistanceTable) else metric_subset(X, sample, metric),
            labels[sample],
        )
    return float(_widths(X, labels, metric).mean())


def silhouette_samples(X: Any, labels: Any, metric: Any = "euclidean", p: float | None = None) -> np.ndarray:
    """Each row's (b − a) / max(a, b), or 0 for a row that is alone in its cluster.

    a is its mean distance to the rest of its cluster, and b its least mean distance to another cluster.
    """
    return _widths(*_checked(X, labels, metric, {"p": p}))


def mean_silhouette(X: Any, labels: np.ndarray, **options: Any) -> float:
    """`silhouette_score` as an estimator's score: on a sample, with 0 for a negative label or for a single cluster."""
    taken = labels >= 0
    if not 1 < len(np.unique(labels[taken])) < taken.sum():
        return 0.0
    return float(silhouette_score(X[taken], labels[taken], sample_size=SCORED_ROWS, **options) * taken.mean())


def metric_subset(X: np.ndarray, rows: np.ndarray, metric: Metric) -> np.ndarray:
    """Some of the rows of X, or the distances among them if X holds distances."""
    return X[np.ix_(rows, rows)] if metric.name == "precomputed" else X[rows]


def _checked(X: Any, labels: Any, metric: Any, params: dict[str, Any]) -> tuple[Any, np.ndarray, Metric]:
    if not isinstance(metric, Metric):  # a mean of arcs is not the arc of a mean chord, so haversine needs the table
        X, metric = measured_rows(X, metric, params, tabled=metric == "haversine")
    else:
        X = as_matrix(X)
    if (labels := np.asarray(labels)).shape != (len(X),):
        raise InputError(f"labels has shape {labels.shape}, and X has {len(X)} rows. Pass one label for each row.")
    is_matrix = metric.name == "precomputed" and isinstance(X, np.ndarray)
    if is_matrix and (X.shape[1] != len(X) or np.abs(X.diagonal()).max() > 1e-5 * X.max()):
        raise InputError("X is not a matrix of distances. Pass a square one with zeros on its diagonal.")
    return X, labels, metric


def _widths(X: np.ndarray, labels: np.ndarray, metric: Metric) -> np.ndarray:
    _, codes, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    order, sizes = np.lexsort((codes, -sizes[codes])), np.sort(sizes)[::-1]
    bounds = np.r_[0, sizes.cumsum()]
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
    """Like `_from_matrix`, from a scratch copy of the rows that is sorted by cluster, the largest first."""
    # Silhouettes have no unit. Scaling by a power of two is exact, and keeps tiny differences from underflowing.
    np.ldexp(rows, -np.frexp(np.abs(rows - rows[0]).max())[1], out=rows)
    rows = read_only(rows)
    power = None if metric.p == 2 else metric.p  # None spares the usual case from compiling the others
    root = metric.name != "cosine"  # for rows of unit length, the squared distance is twice the cosine distance

    result = np.full((2, len(rows)), np.inf)

    def scan(start: int, stop: int, ends: np.ndarray) -> np.ndarray:
        """Measure rows[start:stop] against the clusters between `ends`. Return every row's summed distance to them."""
        block, mirror = pack_block(rows[start:stop], np.zeros(rows.shape[1]), start, rows.dtype), np.zeros(len(rows))
        present = (np.arange(len(block.tiles) * TILE) < block.n_rows).astype(rows.dtype)
        run, across = np.empty(TILE, rows.dtype), np.zeros((_RUN, v.VECTOR_BYTES // rows.itemsize), rows.dtype)
        _scan(block.tiles, start, present, rows, ends, power, root, run, np.zeros(TILE), across, result, mirror)
        return mirror

    n_large = np.count_nonzero(np.diff(bounds) >= _LARGE)
    for cluster in range(n_large):
        _scan_forwards(scan, bounds[cluster:], result)
    first, small = bounds[n_large], bounds[n_large:]

    def among_small(start: int, stop: int) -> None:
        scan(first + start, first + stop, small)

    parallel_ranges(among_small, len(rows) - first, 2 * _PANEL)
    return result


def _scan_forwards(scan: Callable[..., np.ndarray], bounds: np.ndarray, result: np.ndarray) -> None:
    """Measure the first cluster's rows against later rows only, which take their own share from the mirror."""
    low, high = bounds[:2]

    def panel(start: int, stop: int) -> np.ndarray:
        mirror = scan(low + start, low + stop, np.r_[low + start, bounds[1:]])
        mirror[: low + stop] = 0
        return mirror

    sums = reduce(np.add, streamed_ranges(panel, high - low, _PANEL))
    result[0, low:high] += sums[low:high]
    np.minimum(result[1, high:], sums[high:] / (high - low), out=result[1, high:])


@kernel
def _scan(
    tiles: np.ndarray,
    start: int,
    present: np.ndarray,
    rows: np.ndarray,
    bounds: np.ndarray,
    power: float | None,
    root: bool,
    run: np.ndarray,
    sums: np.ndarray,
    across: np.ndarray,
    result: np.ndarray,
    mirror: np.ndarray,
) -> None:
    """Update result (2, rows) for the tiles' rows, and add to `mirror` each other row's summed distance to them.

    `present` is 0 for the tiles' padding and else 1. `run`, `sums` and `across` are scratch; the last two start at 0.
    Distances come from differences, never from ‖x‖² + ‖y‖² − 2 x·y, so offsets and duplicates cost no accuracy.
    """
    for tile in range(len(tiles)):
        base, weights = tile * TILE * rows.shape[1], present[tile * TILE :]
        for cluster in range(len(bounds) - 1):
            low, high = bounds[cluster], bounds[cluster + 1]
            for first in range(low, high, _RUN):
                stop = first + _RUN if first + _RUN < high else high
                if power is None:
                    _add_euclidean(tiles, base, weights, rows, first, stop, root, run, across)
                else:
                    _add_minkowski(tiles, base, weights, rows, first, stop, power, run, across)
                for i in range(TILE):
                    sums[i] += run[i]
                for i in range(stop - first):
                    mirror[first + i] += v.lane_sum(v.load(across, i * v.lanes(tiles)))
                    v.store(across, i * v.lanes(tiles), v.splat(tiles, 0))
            for i in range(TILE):
                row, mean = start + tile * TILE + i, sums[i] / (high - low)
                if weights[i] and low <= row < high:
                    result[0, row] = sums[i]
                elif weights[i] and mean < result[1, row]:
                    result[1, row] = mean
                sums[i] = 0


@subroutine
def _add_euclidean(
    tiles: np.ndarray,
    base: int,
    weights: np.ndarray,
    rows: np.ndarray,
    first: int,
    stop: int,
    root: bool,
    run: np.ndarray,
    across: np.ndarray,
) -> None:
    """run[i] = the summed distance from row i of a tile to rows[first:stop].

    The lanes of across[j] gain, between them, the summed distance from row `first + j` to the tile, by `weights`.
    Four vectors of the tile meet two of the rows at a time: eight independent sums keep the multipliers busy.
    """
    width, zero = v.lanes(tiles), v.splat(tiles, 0)
    for lane in range(0, TILE, 4 * width):
        sums, counted = (zero, zero, zero, zero), _load_four(weights, lane)
        for one in range(first, stop, 2):
            two = one + 1 if one + 1 < stop else one
            to_one = to_two = (zero, zero, zero, zero)
            for feature in range(rows.shape[1]):
                x = _load_four(tiles, base + lane + feature * TILE)
                to_one = _add_squares(to_one, x, v.broadcast(rows, one * rows.shape[1] + feature))
                to_two = _add_squares(to_two, x, v.broadcast(rows, two * rows.shape[1] + feature))
            sums = _add_distances(sums, to_one, root, counted, across, (one - first) * width)
            if two > one:
                sums = _add_distances(sums, to_two, root, counted, across, (two - first) * width)
        for part in range(4):
            v.store(run, lane + part * width, sums[part])


@subroutine
def _load_four(values: np.ndarray, at: int) -> Four:
    step = v.lanes(values)
    return v.load(values, at), v.load(values, at + step), v.load(values, at + 2 * step), v.load(values, at + 3 * step)


@subroutine
def _add_squares(totals: Four, x: Four, y: Any) -> Four:
    a, b, c, d = x[0] - y, x[1] - y, x[2] - y, x[3] - y
    return v.fma(a, a, totals[0]), v.fma(b, b, totals[1]), v.fma(c, c, totals[2]), v.fma(d, d, totals[3])


@subroutine
def _add_distances(sums: Four, squares: Four, root: bool, weights: Four, across: np.ndarray, at: int) -> Four:
    a, b, c, d = squares
    if root:
        a, b, c, d = v.sqrt(a), v.sqrt(b), v.sqrt(c), v.sqrt(d)
    total = v.fma(b, weights[1], v.fma(a, weights[0], v.load(across, at)))
    v.store(across, at, v.fma(d, weights[3], v.fma(c, weights[2], total)))
    return sums[0] + a, sums[1] + b, sums[2] + c, sums[3] + d


@subroutine
def _add_minkowski(
    tiles: np.ndarray,
    base: int,
    weights: np.ndarray,
    rows: np.ndarray,
    first: int,
    stop: int,
    power: float,
    run: np.ndarray,
    across: np.ndarray,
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
            distance = manhattan if power == 1 else largest
            total += distance
            at = (other - first) * v.lanes(tiles)
            v.store(across, at, v.fma(distance, v.load(weights, lane), v.load(across, at)))
        v.store(run, lane, total)
