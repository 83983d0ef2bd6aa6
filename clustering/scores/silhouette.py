"""The exact silhouette (Rousseeuw 1987), in memory proportional to the rows."""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from ...errors import InputError
from ..core.blocks import TILE, pack_block, read_only
from ..core.inputs import as_matrix, random_generator
from ..core.metrics import Metric
from ..jit import vectors as v
from ..jit.threads import parallel_ranges, streamed_ranges
from ..neighbours.dissimilarities import DistanceTable, measured_rows
from .distance_sums import RUN, add_distances

SCORED_ROWS = 10_000  # a silhouette is quadratic, and on this many its standard error is about 0.002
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
    bounds = np.append(0, sizes.cumsum())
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
        run, across = np.empty(TILE, rows.dtype), np.zeros((RUN, v.VECTOR_BYTES // rows.itemsize), rows.dtype)
        add_distances(block.tiles, start, present, rows, ends, power, root, run, np.zeros(TILE), across, result, mirror)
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
