"""Quality Threshold clusters of a table's rows. X is prepared, or a full table of distances."""

from bisect import bisect_left
from typing import NamedTuple

import numpy as np

from ...errors import InputError
from ..core.blocks import read_only
from ..core.distinct import Distinct, distinct_rows
from ..core.method import NOISE
from ..core.metrics import Metric
from ..core.pairwise import LANES, NO_TABLE, TiledRows
from ..neighbours.limits import check_rows
from ..neighbours.search import count_within
from ..neighbours.tree import build_tree
from ..neighbours.walk import new_stack
from .kernels import Proposal, ProposalQueue, take_clusters

# Distances × features, a few minutes' work: one for each pair of neighbours, or for each pair of a row's neighbours.
MAX_WORK = {"radius": 1e13, "diameter": 2e12}
_PASSES = 3  # searches from every row: to count, to propose and to discount
_REACH = 256  # neighbours to which those are probed; beyond that, the pairs of neighbours are the greater cost
_PROBE = 2000  # rows from which the work is estimated
_ROUNDING = 1e-14  # relative; orthogonal rows of unit length come out a few units in the last place short of 1


class QualityClusters(NamedTuple):
    labels: np.ndarray  # (rows,) int32, numbered in the order taken
    centres: np.ndarray  # (clusters,) the row that proposed each


def quality_clusters(
    X: np.ndarray, threshold: float, min_size: int, variant: str, leftovers: str, metric: Metric
) -> QualityClusters:
    if variant == "diameter" and extent(X, metric) * (1 + _ROUNDING) < threshold:
        variant = "radius"  # every proposal is the whole table, so there is nothing to grow
    if metric.name == "precomputed":
        distinct = _by_total_distance(X)
        points, bound = distinct.rows[:, None], float(threshold)
        counts = np.count_nonzero(threshold > X, axis=1)[distinct.rows]
        _check_work(counts, len(X), 1, threshold, variant)
        # A tree over equal points rules nothing out, so every distance is read from the table.
        tree = build_tree(np.zeros(points.shape), Metric())
        rows = TiledRows(tree.tiles, distinct.rows[tree.order], read_only(X), None)
        weights, neighbours = tree.by_position(np.ones(len(X)), 0), tree.by_position(counts, 0)
    else:
        distinct, bound = distinct_rows(X), _bound(threshold, metric)
        points = X.take(distinct.rows, axis=0).astype(np.float64, copy=False)
        check_rows(points, metric, _PASSES, _REACH, threshold)
        _check_work(_estimated_neighbours(points, bound, metric), len(points), X.shape[1], threshold, variant)
        tree = build_tree(points, metric)
        rows, weights = (
            TiledRows(tree.tiles, tree.order, NO_TABLE, tree.power),
            tree.by_position(distinct.counts * 1.0, 0),
        )
        neighbours = count_within(tree, bound, weights)
    ranks = tree.by_position(np.arange(len(points), dtype=np.float64), np.inf)
    keys = ranks - len(points) * np.where(weights > 0, neighbours, 0)
    queue = ProposalQueue(weights, ranks, keys.copy(), keys, tree.by_node(keys, np.minimum, np.inf))
    proposal = Proposal(np.empty(len(keys) // LANES, np.int64), np.empty(len(keys)), new_stack())
    labels, centres = np.full(len(keys), NOISE, np.int32), np.empty(len(points), np.int64)
    min_size = int(min(min_size, len(X) + 1))
    count = take_clusters(tree, rows, queue, proposal, bound, min_size, variant == "diameter", labels, centres)
    labels, centres = tree.by_row(labels), tree.order[centres[:count]]
    if leftovers == "singletons":
        left = np.flatnonzero(labels == NOISE)
        labels[left], centres = count + np.arange(len(left)), np.concatenate([centres, left])
    return QualityClusters(labels[distinct.inverse], distinct.rows[centres])


def extent(X: np.ndarray, metric: Metric) -> float:
    """A distance that no two rows exceed."""
    if metric.name == "precomputed":
        return float(X.max())
    sides = np.ptp(X, axis=0).astype(np.float64)
    longest = sides.max() or 1.0
    return float(metric.distance_at(np.linalg.norm(sides / longest, metric.p) * longest))


def _by_total_distance(table: np.ndarray) -> Distinct:
    """Items have no values to break ties by, so the more central comes first. Sorting makes the sums order-free."""
    order = np.argsort([np.sort(row).sum() for row in table], kind="stable")
    return Distinct(order, np.argsort(order), np.ones(len(table), np.int64))


def _bound(threshold: float, metric: Metric) -> float:
    """The least reduced distance that is not nearer than `threshold`. Positive floats sort as their bits do."""
    limit = threshold * (1 - _ROUNDING) if metric.name == "cosine" else threshold
    bits = range(np.float64(np.inf).view(np.int64))
    found = bisect_left(bits, limit, key=lambda word: metric.distance(np.array([word]).view(np.float64))[0])
    return float(np.int64(found).view(np.float64))


def _estimated_neighbours(points: np.ndarray, bound: float, metric: Metric) -> np.ndarray:
    """How many other points lie near each of a sample of them."""
    probe = points[:: -(-len(points) // _PROBE)]
    return (count_within(build_tree(probe, metric), bound)[: len(probe)] - 1) * (len(points) / len(probe))


def _check_work(neighbours: np.ndarray, n_rows: int, n_features: int, threshold: float, variant: str) -> None:
    per_row = np.mean(neighbours ** (2.0 if variant == "diameter" else 1.0))
    if (excess := n_rows * per_row * max(n_features, 4) / MAX_WORK[variant]) > 1:
        raise InputError(
            f"Quality Threshold by {variant} would take too long: each of {n_rows:,} distinct rows has about "
            f"{neighbours.mean():,.0f} others nearer than {threshold:g}, {excess:,.1f} times the limit on work. "
            f"Lower the threshold, {'use the radius variant, ' * (variant == 'diameter')}or fit on a sample with "
            "--sample N, which still labels every row."
        )
