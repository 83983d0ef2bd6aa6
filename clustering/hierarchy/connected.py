"""Agglomeration in which only clusters that a graph joins may merge, as for pixels or regions on a map.

As in scikit-learn, the linkages between centres see whole clusters, and the others only the graph's edges.
"""

import heapq
import warnings
from typing import Any

import numpy as np

from ...errors import InputError
from ..core.inputs import is_sparse
from ..core.metrics import Metric
from ..neighbours.spanning import linkage_matrix, spanning_tree
from ..neighbours.sparse_distances import spanning_forest
from ..neighbours.table import NeighbourPairs
from .linkages import Linkage


def connected_tree(X: np.ndarray, connectivity: Any, linkage: Linkage, metric: Metric) -> np.ndarray:
    """The linkage matrix for prepared rows or distances. Any entry but 0 in `connectivity` joins two rows."""
    if linkage == Linkage.ENERGY or (linkage.between_centres and metric.name == "precomputed"):
        raise InputError(
            f"The {linkage.name.lower()} linkage cannot follow a connectivity matrix with this metric. "
            "Use the single, complete or average linkage."
        )
    edges = _edges(X, connectivity, metric)
    if linkage == Linkage.SINGLE:
        return linkage_matrix(*spanning_forest(len(X), edges))
    return _merge(X, edges, linkage)


def _edges(X: np.ndarray, connectivity: Any, metric: Metric) -> NeighbourPairs:
    """Each edge once. The parts of a graph that has several are joined where they come nearest."""
    graph = connectivity if is_sparse(connectivity) else np.asarray(connectivity)
    if graph.shape != (len(X), len(X)):
        raise InputError(
            f"connectivity has shape {graph.shape}. It needs a row and a column for each of {len(X)} rows."
        )
    ends = np.sort(np.array(graph.nonzero(), np.int64), axis=0)
    left, right = np.divmod(np.unique((ends[0] * len(X) + ends[1])[ends[0] < ends[1]]), len(X))
    if (parts := len(X) - len(spanning_forest(len(X), NeighbourPairs(left, right, np.zeros(len(left)))).rows)) > 1:
        warnings.warn(f"connectivity has {parts} separate parts, so they were joined where they are nearest.", None, 6)
        tree = spanning_tree(X, metric)
        costs = np.append(np.full(len(left), -1), tree.heights)
        links = spanning_forest(len(X), NeighbourPairs(np.append(left, tree.left), np.append(right, tree.right), costs))
        left, right = np.append(left, links.rows[1 - parts :]), np.append(right, links.others[1 - parts :])
    if metric.name == "precomputed":
        return NeighbourPairs(left, right, X[left, right])
    return NeighbourPairs(left, right, metric.distance_at(np.linalg.norm(X[left] - X[right], metric.p, axis=1)))


def _merge(X: np.ndarray, edges: NeighbourPairs, linkage: Linkage) -> np.ndarray:
    """Merge along the lowest edge. A union is a new node, and the edges to its parts are skipped as they surface."""
    n_rows, queue = len(X), list(zip(edges.distances.tolist(), edges.rows.tolist(), edges.others.tolist(), strict=True))
    neighbours: dict[int, dict[int, float]] = {row: {} for row in range(n_rows)}
    for height, a, b in queue:
        neighbours[a][b] = neighbours[b][a] = height
    heapq.heapify(queue)
    sizes, tree = np.ones(2 * n_rows), np.empty((n_rows - 1, 4))
    centres = np.concatenate([X, X]) if linkage.between_centres else X
    for node in range(n_rows, 2 * n_rows - 1):
        height, a, b = heapq.heappop(queue)
        while a not in neighbours or b not in neighbours:
            height, a, b = heapq.heappop(queue)
        sizes[node], first, second = sizes[a] + sizes[b], neighbours.pop(a), neighbours.pop(b)
        tree[node - n_rows] = min(a, b), max(a, b), height, sizes[node]
        pull = 0.5 if linkage in (Linkage.WEIGHTED, Linkage.MEDIAN) else sizes[b] / sizes[node]
        others = [other for other in first | second if other not in (a, b)]
        if linkage.between_centres:
            centres[node] = centres[a] + pull * (centres[b] - centres[a])
            heights = np.linalg.norm(centres[others] - centres[node], axis=1)
            if linkage == Linkage.WARD:
                heights *= np.sqrt(2 / (1 / sizes[others] + 1 / sizes[node]))
        else:
            to_a, to_b = (np.array([known[other] for other in others]) for known in (second | first, first | second))
            heights = np.maximum(to_a, to_b) if linkage == Linkage.COMPLETE else to_a + pull * (to_b - to_a)
        neighbours[node] = dict(zip(others, heights.tolist(), strict=True))
        for other, height in neighbours[node].items():
            around = neighbours[other]
            around.pop(a, None)
            around.pop(b, None)
            around[node] = height
            heapq.heappush(queue, (height, other, node))
    return tree
