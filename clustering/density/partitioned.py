"""Exact DBSCAN on many workers: spatial partitions with a margin, each solved alone, then merged.

A margin of 2 · eps holds the whole neighbourhood of every row within eps of a partition's own rows, so those are core
there just when they are core in the whole table. Farther rows can only be undercounted, so every link found is true.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..core.method import NOISE
from ..core.metrics import Metric
from ..neighbours.disjoint import components
from .dbscan import CoreClusters, dbscan
from .numbering import number_by_first_row

Spread = Callable[[Callable[..., Any], Sequence[Any]], list[Any]]

MAX_FEATURES = 6  # with more, the margins hold most of the table
_PARTS_PER_WORKER = 2  # a spare part evens out the workers' loads
_MARGIN = 2.000001  # in units of eps, with room for rounding


class _Part(NamedTuple):
    own: np.ndarray
    margin: np.ndarray


def partitioned_dbscan(
    X: np.ndarray, eps: float, min_samples: int, metric: Metric, spread: Spread, workers: int
) -> CoreClusters:
    """The same result as `dbscan`. `spread(function, items)` is an ordered map that may run on other machines."""
    reach = _MARGIN * metric.length(eps)
    parts = list(_split(X, _Part(np.arange(len(X)), np.empty(0, np.int64)), reach, _PARTS_PER_WORKER * workers))
    solve = partial(dbscan, eps=eps, min_samples=min_samples, metric=metric)
    return _merge(len(X), parts, spread(solve, [X[np.concatenate(part)] for part in parts]))


def _split(X: np.ndarray, part: _Part, reach: float, pieces: int) -> Iterator[_Part]:
    """Cut across the most varied feature, unless both sides would need every row."""
    own, cut = part.own, len(part.own) * (pieces // 2) // pieces
    if not cut:
        yield part
        return
    axis = X[own[:: max(len(own) // 1000, 1)]].var(axis=0).argmax()
    values, around = X[own, axis].astype(np.float64), X[part.margin, axis].astype(np.float64)
    order = np.argpartition(values, cut)
    lower, upper, middle = order[:cut], order[cut:], values[order[cut]]
    below = np.concatenate([part.margin[around - middle <= reach], own[upper[values[upper] - middle <= reach]]])
    above = np.concatenate([part.margin[middle - around <= reach], own[lower[middle - values[lower] <= reach]]])
    if min(len(below) - len(upper), len(above) - len(lower)) >= len(part.margin):
        yield part
        return
    yield from _split(X, _Part(own[lower], below), reach, pieces // 2)
    yield from _split(X, _Part(own[upper], above), reach, pieces - pieces // 2)


def _merge(n_rows: int, parts: list[_Part], solutions: list[CoreClusters]) -> CoreClusters:
    """Join the clusters that share a core row: one in the row's own part, and one where it lies in the margin."""
    groups, core, distances = np.empty(n_rows, np.int64), np.empty(n_rows, bool), np.empty(n_rows)
    shared_rows, shared_groups, count = [], [], 0
    for (own, margin), solution in zip(parts, solutions, strict=True):
        local = np.where(solution.labels == NOISE, NOISE, solution.labels.astype(np.int64) + count)
        count += int(solution.labels.max()) + 1
        groups[own], core[own], distances[own] = (a[: len(own)] for a in (local, solution.core, solution.distances()))
        shared = solution.core[len(own) :]
        shared_rows.append(margin[shared])
        shared_groups.append(local[len(own) :][shared])
    roots = components(count, groups[np.concatenate(shared_rows)], np.concatenate(shared_groups))
    groups = np.append(roots, NOISE)[groups]
    _, numbers = number_by_first_row(groups[core], count)
    return CoreClusters(numbers[groups], core, distances[~core])
