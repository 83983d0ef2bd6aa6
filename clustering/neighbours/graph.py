"""The graph that joins each row to its nearest neighbours."""

from typing import NamedTuple

import numpy as np

from ..core.blocks import central_point
from ..jit.compiler import kernel
from ..jit.threads import parallel_ranges
from .codes import build_panels
from .scan import Neighbours, nearest_points

_FARTHEST = 1e9  # times the usual spread; the squares of wilder values would leave no room for the others'


class Graph(NamedTuple):
    """An undirected, weighted graph. Node i's edges are `starts[i]` up to `starts[i + 1]`, and each is listed twice."""

    starts: np.ndarray  # (nodes + 1,) int64
    targets: np.ndarray  # (2 · edges,) int32
    weights: np.ndarray  # (2 · edges,) float32
    degrees: np.ndarray  # (nodes,) float64

    @property
    def n_nodes(self) -> int:
        return len(self.degrees)

    @property
    def sources(self) -> np.ndarray:
        """The node that each entry of `targets` belongs to."""
        return np.repeat(np.arange(self.n_nodes, dtype=np.int32), np.diff(self.starts))


def in_float32(X: np.ndarray) -> np.ndarray:
    """The rows about a central point, in a unit that suits float32. Their neighbours are found sooner so."""
    origin = central_point(X)
    reach = abs(X[:: len(X) // 256 + 1] - origin).max() or 1.0
    rows = np.empty(X.shape, np.float32)

    def convert(start: int, stop: int) -> None:
        rows[start:stop] = np.clip((X[start:stop] - origin) / reach, -_FARTHEST, _FARTHEST)

    parallel_ranges(convert, len(X), 2**16 // X.shape[1] + 1)
    return rows


def nearest_neighbours(X: np.ndarray, k: int) -> Neighbours:
    """Each row's k nearest other rows by Euclidean distance, exactly, in X's precision. X has more than k rows."""
    indices, squares = nearest_points(X, build_panels(X, X.dtype), k + 1)
    own = indices == np.arange(len(X))[:, None]
    own[:, -1] |= ~own.any(axis=1)  # a row can be crowded out of its own list by its copies
    return Neighbours(indices[~own].reshape(-1, k), squares[~own].reshape(-1, k))


def intrinsic_dimension(neighbours: Neighbours) -> float:
    """In how many directions the rows vary near a typical one, by Levina and Bickel's (2004) estimate. At least 1."""
    logs = np.log(np.maximum(neighbours.squares, np.finfo(float).tiny))
    return 2 / float(np.clip(np.median((logs[:, -1:] - logs).mean(axis=1)), 1e-9, 2))


def neighbour_graph(neighbours: Neighbours) -> Graph:
    """The graph in which a row's r-th neighbour weighs 1 / √r, and the two directions of an edge add up.

    Ranks, unlike distances, mean the same in dense and in sparse regions.
    """
    indices = neighbours.indices
    graph = Graph(
        np.zeros(len(indices) + 1, np.int64),
        np.empty(2 * indices.size, np.int32),
        np.empty(2 * indices.size, np.float32),
        np.zeros(len(indices)),
    )
    _join(indices, 1 / np.sqrt(np.arange(1, indices.shape[1] + 1)), np.empty(indices.shape, np.int32), graph)
    return graph._replace(targets=graph.targets[: graph.starts[-1]], weights=graph.weights[: graph.starts[-1]])


@kernel
def _join(indices: np.ndarray, by_rank: np.ndarray, answers: np.ndarray, graph: Graph) -> None:
    """`answers` takes the rank at which each neighbour lists the row in turn, or −1."""
    (n_rows, k), ends = indices.shape, graph.starts[1:]
    for row in range(n_rows):
        for rank in range(k):
            other, answer = np.int64(indices[row, rank]), -1
            for theirs in range(k):
                answer = theirs if indices[other, theirs] == row else answer
            answers[row, rank] = answer
            ends[row] += 1
            ends[other] += answer < 0
    total = 0
    for row in range(n_rows):
        ends[row], total = total, total + ends[row]
    for row in range(n_rows):
        for rank in range(k):
            node, other, answer = np.int64(row), np.int64(indices[row, rank]), answers[row, rank]
            weight = by_rank[rank] + (by_rank[answer] if answer >= 0 else 0)
            for _ in range(2 if answer < 0 else 1):
                graph.targets[ends[node]], graph.weights[ends[node]] = other, weight
                graph.degrees[node] += weight
                ends[node] += 1
                node, other = other, node
