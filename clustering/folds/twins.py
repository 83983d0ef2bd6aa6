"""Finds twins: rows that are far closer to another than chance would put them, as copies and near-copies are.

Among rows that are scattered at random in m dimensions, (dⱼ / dⱼ₊₁)^(m·j) is uniform, where dⱼ is a row's distance to
its j-th nearest, whatever the density there (Levina and Bickel 2004). A small value is a gap after j twins. Rows of few
distinct values coincide by chance too, so a twin must also be unlikely if the features were independent.
"""

from typing import NamedTuple

import numpy as np

from ..core.metrics import Metric

NEIGHBOURS = 32  # a larger pile of near-copies is a cluster
FALSE_SHARE = 0.1  # of the twins found, at most this many are expected to be chance (Benjamini and Hochberg 1995)
# As shares of the typical distance between two rows: no twins are farther apart, in a table and in an embedding,
FARTHEST, FARTHEST_EMBEDDED = 0.1, 0.25
NEAREST = 0.01  # and rows this close are worth keeping together even where that may be chance.
_ROUNDING = 1e-6  # of the typical distance: what subtracting squares leaves of a zero
_MARGIN = 1.5  # twins that were not probed may lie a little farther apart than those that were


class Twins(NamedTuple):
    """What a search from some probes found. Lengths are Euclidean, between prepared rows."""

    lengths: np.ndarray  # (probes, rows), infinite from a probe to itself
    reach: np.ndarray  # (probes,) the length within which each probe's twins lie, or −1 if it has none
    radius: float  # a distance in the metric's own units that covers the twins, and little else
    stretch: float  # a length in the metric over the Euclidean one, typically


def find_twins(X: np.ndarray, probes: np.ndarray, metric: Metric, embedded: bool) -> Twins | None:
    """Search the prepared rows X from those at `probes`. None if there are too few different rows to judge by.

    In an `embedded` space, such as that of texts, nearness is likeness, and needs no gap to set it apart.
    """
    X = X - np.median(X[:: max(len(X) // 64, 1)], axis=0)
    squares = np.einsum("ij,ij->i", X, X)
    lengths = -2 * X[probes] @ X.T
    lengths += squares
    lengths += squares[probes, None]
    np.sqrt(np.maximum(lengths, 0, out=lengths), out=lengths)
    typical, k = float(np.median(lengths[:, :: max(len(X) // 32, 1)])), min(NEIGHBOURS, (len(X) - 1) // 2)
    if k < 2 or not typical > _ROUNDING * np.sqrt(squares.max()) / 10:
        return None
    lengths[np.arange(len(probes)), probes] = np.inf
    pieces = np.array_split(lengths, len(lengths) // 32 + 1)  # a copy of the whole would cost more than the search
    nearest = np.vstack([np.sort(np.partition(piece, k - 1, axis=1)[:, :k], axis=1) for piece in pieces])
    nearest[nearest < _ROUNDING * typical] = 0
    offsets = abs(X[probes] - X[lengths.argmin(axis=1)])
    if embedded:
        radius = min(FARTHEST_EMBEDDED * typical, float(np.median(nearest[:, -1])) / 2)
        reach = np.where(nearest[:, 0] <= radius, radius, -1)
    else:
        reach, radius = _beyond_chance(X, probes, nearest, offsets.max(axis=1), typical)
    stretch = _stretch(offsets, metric)
    slack = _ROUNDING * typical
    return Twins(
        lengths, np.where(reach < 0, -1, reach + slack), _distance((radius + slack) * stretch, metric), stretch
    )


def _beyond_chance(
    X: np.ndarray, probes: np.ndarray, nearest: np.ndarray, widths: np.ndarray, typical: float
) -> tuple[np.ndarray, float]:
    """Each probe's reach, and a radius for all, from its `nearest` lengths and its nearest row's largest offset."""
    k, rows = nearest.shape[1], np.arange(len(probes))
    inner, outer = nearest[:, k // 2 - 1], nearest[:, -1]
    growth = np.log(outer[inner > 0] / inner[inner > 0])
    dimension = np.log(k / (k // 2)) / max(np.median(growth), 1e-9) if len(growth) else 1.0
    dimension, rank = min(dimension, X.shape[1]), np.arange(1, k)
    ratios = nearest[:, :-1] / np.where(nearest[:, 1:] > 0, nearest[:, 1:], np.inf)
    # The weights 1 / j(j + 1) share the risk of a false gap among the ranks.
    gaps = np.where(nearest[:, :-1] <= FARTHEST * typical, ratios ** (dimension * rank) * rank * (rank + 1), 1)
    best = gaps.argmin(axis=1)
    chance = np.maximum(gaps[rows, best], _expected_within(X, probes, widths))
    ascending = np.sort(chance)
    passed = ascending[ascending <= FALSE_SHARE * (rows + 1) / len(rows)]
    reach = np.where(chance <= passed.max(initial=-1), nearest[rows, best], -1)
    # Steps as long as those between unrelated rows would chain the table into one.
    beyond = np.where(reach < 0, nearest[:, 0], nearest[rows, best + 1])
    ceiling = np.quantile(beyond[beyond > 0], FALSE_SHARE) if beyond.any() else 0
    radius = min(max(_MARGIN * reach.max(), NEAREST * typical), ceiling)
    return np.where(reach <= radius, reach, -1), radius


def _expected_within(X: np.ndarray, probes: np.ndarray, widths: np.ndarray) -> np.ndarray:
    """How many rows would lie within `widths` of each probe in every feature, if the features were independent."""
    expected = np.full(len(probes), float(len(X)))
    for column in np.ascontiguousarray(X.T):
        ordered, own = np.sort(column), column[probes]
        inside = np.searchsorted(ordered, own + widths, "right") - np.searchsorted(ordered, own - widths)
        expected *= np.maximum(inside - 1, 1) / len(X)
    return expected


def _stretch(offsets: np.ndarray, metric: Metric) -> float:
    offsets = offsets[offsets.any(axis=1)]
    if metric.p == 2 or not len(offsets):
        return 1.0
    return float(np.median(np.linalg.norm(offsets, metric.p, axis=1) / np.linalg.norm(offsets, axis=1)))


def _distance(length: float, metric: Metric) -> float:
    """The metric's distance, rounded up to two digits."""
    distance = float(metric.distance_at(np.float64(length)))
    step = 10 ** (np.floor(np.log10(distance)) - 1)
    return float(f"{np.ceil(distance / step) * step:.2g}")
