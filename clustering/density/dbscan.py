"""DBSCAN (Ester, Kriegel, Sander and Xu, 1996), with each border row joined to its nearest core row."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np

from ..core.method import NOISE
from ..core.metrics import Metric
from ..core.weights import first_copies
from ..neighbours.disjoint import connect, flatten
from ..neighbours.distance import strict_bound
from ..neighbours.limits import check_rows
from ..neighbours.screen import is_wide
from ..neighbours.search import count_within, nearest_rows
from ..neighbours.table import NeighbourPairs, pairs_within
from ..neighbours.tree import build_tree
from ..rules.exemplar import NearestExemplar
from .linking import link_within
from .numbering import number_by_first_row

_PASSES = 2  # counting, linking and finding borders each skip most rows
_HELD_PAIRS = 64  # for each row; more are found a second time instead


class CoreClusters(NamedTuple):
    """DBSCAN's clusters, numbered in the order of their first core rows, as in scikit-learn."""

    labels: np.ndarray  # (n,) int32
    core: np.ndarray  # (n,) bool
    border_distances: np.ndarray  # for the rows that are not core, in order: to the nearest core row, or NaN

    def rule(self, X: np.ndarray, eps: float, metric: Metric) -> NearestExemplar:
        exemplars = np.flatnonzero(self.core) if metric.name == "precomputed" else X.compress(self.core, axis=0)
        return NearestExemplar(exemplars, self.labels[self.core], eps, metric, cores=True)

    def distances(self) -> np.ndarray:
        """From every row to the nearest core row within eps."""
        distances = np.zeros(len(self.core))
        distances[~self.core] = self.border_distances
        return distances


def dbscan(
    X: np.ndarray,
    eps: float,
    min_samples: int,
    metric: Metric,
    weights: np.ndarray | None = None,
    core_distances: np.ndarray | None = None,
) -> CoreClusters:
    """Cluster prepared rows, or a full matrix of distances. Arithmetic is in float64, whatever X holds.

    A row is core if the `weights` of the rows within eps add up to `min_samples`. They may be 0 or negative.
    The rows' `core_distances`, if they are known, spare the counting.
    """
    if not len(X) or min_samples > (len(X) if weights is None else np.maximum(weights, 0).sum()):
        return CoreClusters(np.full(len(X), NOISE, np.int32), np.zeros(len(X), bool), np.full(len(X), np.nan))
    if metric.name == "precomputed":
        return dbscan_of_pairs(lambda: pairs_within(lambda rows: X[rows], len(X), eps), len(X), min_samples, weights)
    if metric.name == "cosine" and eps < 1 and not (directed := np.count_nonzero(X, axis=1) > 0).all():
        # Rows of zeros have no direction, and are at a cosine distance of 1 from all.
        kept = None if weights is None else weights[directed]
        return among(directed, dbscan(X[directed], eps, min_samples, metric, kept))
    check_rows(X, metric, _PASSES, min_samples, eps, screened=True)
    X, bound = X.astype(np.float64, copy=False), strict_bound(eps, metric)
    tree = build_tree(X, metric)
    # Where rounding could put a core distance on either side of eps, only counting is exact.
    if core_distances is not None and not np.isclose(core_distances, eps, rtol=1e-6, atol=1e-12).any():
        counts = tree.by_position(np.where(core_distances < eps, min_samples, 0), 0)
    elif weights is None:
        counts = count_within(tree, bound, enough=min_samples)
    else:  # a count that may yet fall cannot stop early
        counts = count_within(tree, bound, tree.by_position(weights, 0), min_samples if weights.min() >= 0 else np.inf)
    sparse = np.flatnonzero(counts[: len(X)] < min_samples)
    others = np.sort(tree.order[sparse])
    if is_wide(X.shape[1], metric.p):
        # Boxes will not spare a scan the gaps that these rows leave, so gather the gaps at the end.
        tree.reorder(X, np.concatenate([np.delete(tree.order, sparse), others]))
        sparse = np.arange(len(X) - len(others), len(X))
    tree.remove(sparse)
    roots = link_within(tree, bound)
    roots[sparse] = NOISE
    labels, numbers = number_by_first_row(tree.by_row(roots), len(roots))
    core = labels != NOISE
    if not len(others):
        return CoreClusters(labels, core, np.empty(0))
    nearest, reduced = nearest_rows(tree, X[others], metric, bound)
    labels[others] = np.where(nearest < 0, NOISE, numbers[roots[nearest]])
    return CoreClusters(labels, core, metric.distance(reduced))


def among(kept: np.ndarray, clusters: CoreClusters) -> CoreClusters:
    """The clusters of the `kept` rows, with the others put back as noise."""
    labels, core, distances = np.full(len(kept), NOISE, np.int32), np.zeros_like(kept), np.full(len(kept), np.nan)
    labels[kept], core[kept], distances[kept] = clusters.labels, clusters.core, clusters.distances()
    return CoreClusters(labels, core, distances[~core])


def dbscan_of_pairs(
    pairs: Callable[[], Iterable[NeighbourPairs]], n_rows: int, min_samples: int, weights: np.ndarray | None = None
) -> CoreClusters:
    """DBSCAN on the `pairs` within eps, which hold each row with itself. Memory is linear in rows."""
    counts, held, n_pairs = np.zeros(n_rows), [], 0
    for chunk in pairs():
        np.add.at(counts, chunk.rows, 1.0 if weights is None else weights[chunk.others])
        if (n_pairs := n_pairs + len(chunk.rows)) <= _HELD_PAIRS * n_rows:
            held.append(chunk)
    core, sets = counts >= min_samples, np.arange(n_rows)
    anchors, distances = np.where(core, sets, NOISE), np.full(n_rows, np.nan)
    for rows, others, lengths in held if n_pairs <= _HELD_PAIRS * n_rows else pairs():
        linked = core[rows] & core[others]
        connect(sets, rows[linked], others[linked], sets[:0])
        border = np.flatnonzero(~core[rows] & core[others])
        border = border[np.lexsort((others[border], lengths[border], rows[border]))]
        nearest = border[first_copies(rows[border])]
        anchors[rows[nearest]], distances[rows[nearest]] = others[nearest], lengths[nearest]
    roots = flatten(sets)
    numbers = number_by_first_row(np.where(core, roots, NOISE), n_rows)[1]
    return CoreClusters(numbers[np.append(roots, NOISE)[anchors]], core, distances[~core])
