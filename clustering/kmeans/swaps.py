"""Moving centres from where they save least to where they would save most.

A swap merges two neighbouring clusters and splits a third. Both changes in the sum of squares are known beforehand, so
only swaps that pay are made, hundreds at a time, and finding that none pays costs less than one of Lloyd's passes.
"""

from typing import NamedTuple

import numpy as np

from ..jit import vectors as v
from ..jit.compiler import kernel, subroutine
from ..jit.threads import parallel_ranges
from ..neighbours.graph import nearest_neighbours

_PARTNERS = 4  # nearest centres, among which a cluster's cheapest merge is sought
_POWER_STEPS = 2  # from the farthest row towards a cluster's longest axis
_BINS = 32  # places along that axis at which it may be cut
_CLUSTERS_PER_TASK = 32


class Bisections(NamedTuple):
    """A good way to split each cluster in two."""

    means: np.ndarray  # (clusters, features)
    savings: np.ndarray  # (clusters,) in the sum of squares
    shifts: np.ndarray  # (clusters, 2, features) from the cluster's mean to those of its parts


def swapped(rows: np.ndarray, weights: np.ndarray, labels: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, float]:
    """The means of the clusters `labels` after every swap that pays, and what they save. No cluster is in two."""
    k = len(centres)
    sizes, (means, savings, shifts) = np.bincount(labels, weights, k), best_splits(rows, weights, labels, centres)
    partners, squares = nearest_neighbours(means, min(_PARTNERS, k - 1))
    costs = (squares * sizes[:, None] * sizes[partners] / (sizes[:, None] + sizes[partners]).clip(1e-300)).ravel()
    centres, is_free, saved = means.astype(np.float64), [True] * k, 0.0
    splits = iter(np.argsort(-savings, kind="stable").tolist())
    for pair in np.argsort(costs, kind="stable").tolist():
        a, b = pair // partners.shape[1], int(partners.flat[pair])
        if not (is_free[a] and is_free[b]):
            continue
        is_free[a] = is_free[b] = False
        if (c := next((each for each in splits if is_free[each]), None)) is None or savings[c] <= costs[pair]:
            break
        centres[a] += (means[b] - means[a]) * (sizes[b] / max(sizes[a] + sizes[b], 1e-300))
        centres[[b, c]], is_free[c], saved = means[c] + shifts[c], False, saved + savings[c] - costs[pair]
    return centres, float(saved)


def best_splits(rows: np.ndarray, weights: np.ndarray, labels: np.ndarray, centres: np.ndarray) -> Bisections:
    """Each cluster's best cut across about its longest axis. `centres` lie near the means, and stand in where empty."""
    k, n_features = centres.shape
    splits = Bisections(np.array(centres, rows.dtype, order="C"), np.zeros(k), np.zeros((k, 2, n_features)))
    members = np.argsort(labels.astype(np.min_scalar_type(k)), kind="stable")
    starts, along = np.r_[0, np.bincount(labels, minlength=k).cumsum()], np.empty(len(rows))

    def split(first: int, stop: int) -> None:
        scratch = np.empty((2, n_features), rows.dtype), np.empty((2, _BINS + 1))
        _split(rows, weights, members, starts, first, stop, along, *scratch, splits)

    parallel_ranges(split, k, _CLUSTERS_PER_TASK)
    return splits


@kernel
def _split(
    rows: np.ndarray,
    weights: np.ndarray,
    members: np.ndarray,
    starts: np.ndarray,
    first: int,
    stop: int,
    along: np.ndarray,
    axes: np.ndarray,
    bins: np.ndarray,
    splits: Bisections,
) -> None:
    """Cluster c's rows are `members[starts[c]:starts[c + 1]]`. `axes` holds the axis and a sum of rows about a mean."""
    centres = splits.means
    for cluster in range(first, stop):
        begin, end, farthest, reach, total = starts[cluster], starts[cluster + 1], 0, 0.0, 0.0
        _next_axis(axes)
        for i in range(begin, end):
            total += weights[members[i]]
            _add(rows, members[i], centres, cluster, weights[members[i]], axes)
        for feature in range(rows.shape[1] if total else 0):
            centres[cluster, feature] += axes[1, feature] / total
        for i in range(begin, end):
            square = _product(rows, members[i], centres, cluster, axes, True)
            if square > reach:
                farthest, reach = members[i], square
        if reach == 0:
            continue
        _next_axis(axes)
        _add(rows, farthest, centres, cluster, 1 / np.sqrt(reach), axes)
        for step in range(_POWER_STEPS + 1):
            _next_axis(axes)
            for i in range(begin, end):
                along[i] = _product(rows, members[i], centres, cluster, axes, False) / np.sqrt(reach)
                if step < _POWER_STEPS:
                    _add(rows, members[i], centres, cluster, weights[members[i]] * along[i] / np.sqrt(reach), axes)
        cut, left = _best_cut(along, weights, members, begin, end, bins), 0.0
        for i in range(begin, end):
            if along[i] < cut:
                left += weights[members[i]]
                _add(rows, members[i], centres, cluster, weights[members[i]], axes)
        for feature in range(rows.shape[1] if 0 < left < total else 0):
            x = np.float64(axes[1, feature])
            splits.shifts[cluster, 0, feature], splits.shifts[cluster, 1, feature] = x / left, -x / (total - left)
            splits.savings[cluster] += x * x * (1 / left + 1 / (total - left))


@subroutine
def _product(rows: np.ndarray, row: int, centres: np.ndarray, cluster: int, axes: np.ndarray, own: bool) -> float:
    """A row, less its centre, times the axis; or with `own`, times itself."""
    width, lanes, totals = rows.shape[1], v.lanes(rows), v.splat(rows, 0)
    for at in range(0, width - lanes + 1, lanes):
        x = v.load(rows, row * width + at) - v.load(centres, cluster * width + at)
        totals = v.fma(x, x if own else v.load(axes, at), totals)
    total = np.float64(v.lane_sum(totals))
    for feature in range(width - width % lanes, width):
        gap = rows[row, feature] - centres[cluster, feature]
        total += gap * (gap if own else axes[0, feature])
    return total


@subroutine
def _add(rows: np.ndarray, row: int, centres: np.ndarray, cluster: int, factor: float, axes: np.ndarray) -> None:
    """Add a multiple of a row, less its centre, to the sum."""
    width, lanes = rows.shape[1], v.lanes(rows)
    for at in range(0, width - lanes + 1, lanes):
        x = v.load(rows, row * width + at) - v.load(centres, cluster * width + at)
        v.store(axes, width + at, v.fma(x, factor, v.load(axes, width + at)))
    for feature in range(width - width % lanes, width):
        axes[1, feature] += factor * (rows[row, feature] - centres[cluster, feature])


@subroutine
def _next_axis(axes: np.ndarray) -> None:
    """Make the sum, at unit length, the axis, and begin another sum."""
    square = 0.0
    for feature in range(axes.shape[1]):
        square += np.float64(axes[1, feature]) ** 2
    stretch = 1 / np.sqrt(square)
    for feature in range(axes.shape[1]):
        axes[0, feature], axes[1, feature] = axes[1, feature] * stretch, 0


@subroutine
def _best_cut(
    along: np.ndarray, weights: np.ndarray, members: np.ndarray, begin: int, end: int, bins: np.ndarray
) -> float:
    """Where to part some positions from −1 to 1, whose mean is 0, so as to save the most sum of squares."""
    total = 0.0
    for place in range(_BINS + 1):
        bins[0, place] = bins[1, place] = 0
    for i in range(begin, end):
        place, weight = min(max(int((along[i] + 1) * (_BINS / 2)), 0), _BINS), weights[members[i]]
        bins[0, place], bins[1, place] = bins[0, place] + weight, bins[1, place] + weight * along[i]
        total += weight
    cut, most, left, moment = 0.0, 0.0, 0.0, 0.0
    for place in range(_BINS):
        left, moment = left + bins[0, place], moment + bins[1, place]
        saving = moment * moment / (left * (total - left))
        if 0 < left < total * (1 - 1e-12) and saving > most:
            cut, most = (place + 1) * (2 / _BINS) - 1, saving
    return cut
