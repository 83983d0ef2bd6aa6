"""A two-dimensional map of wide rows, on which neighbours stay near each other.

Edges of the neighbour graph pull and random rows push, with UMAP's forces (McInnes, Healy and Melville, 2018) for the
kernel 1 / (1 + d²). Distances between the islands of such a map, and their areas, mean little.
"""

import numpy as np

from ..core.axes import leading_axes
from ..core.distinct import distinct_rows
from ..jit import vectors as v
from ..jit.compiler import kernel
from ..neighbours.graph import Graph, in_float32, nearest_neighbours, neighbour_graph
from .communities import neighbour_count

_EPOCHS = 150
_PUSHES = 2  # vectors of random rows that push each row in an epoch
_REPULSION = 5  # times the weight of a row's edges, shared among those
_SPREAD = 4.0  # the standard deviation of the first positions
_LONGEST_MOVE = 4.0


def neighbour_map(X: np.ndarray, seed: int = 0) -> np.ndarray:
    """A position (rows, 2) for each row of X. Identical rows share one.

    Parameters
    ----------
    X : a finite matrix, prepared for its metric. The time is quadratic in its rows, so pass some thousands.
    seed : the same seed gives the same map.
    """
    rng, distinct = np.random.default_rng(seed), distinct_rows(X)
    order = rng.permutation(len(distinct.rows))  # so that consecutive rows are a random sample
    rows = in_float32(X[distinct.rows[order]])
    centred = rows - rows.mean(axis=0)
    scores = centred @ leading_axes(centred, 2, 3, rng).astype(np.float32)
    # The padding lies so far off that it pushes nothing.
    positions = np.full((2, len(rows) + 16), 1e9, np.float32)
    positions[:, : len(rows)] = 1e-2 * rng.standard_normal((2, len(rows)))
    positions[: scores.shape[1], : len(rows)] += scores.T * (_SPREAD / max(scores[:, 0].std(), 1e-9))
    if len(rows) > 2:
        graph = neighbour_graph(nearest_neighbours(rows, neighbour_count(len(rows))))
        for epoch in range(_EPOCHS):
            starts = rng.integers(max(len(rows) - 15, 1), size=_PUSHES * len(rows), dtype=np.int32)
            _move_rows(graph, starts, 1 - epoch / _EPOCHS, positions[0], positions[1])
    return positions.T[np.argsort(order)][distinct.inverse].astype(np.float64)


@kernel
def _move_rows(graph: Graph, starts: np.ndarray, rate: float, x: np.ndarray, y: np.ndarray) -> None:
    """One epoch. `starts` are where each row's vectors of pushing rows begin."""
    one = np.float32(1)
    for row in range(len(graph.degrees)):
        pull_x = pull_y = np.float32(0)
        for edge in range(np.uint64(graph.starts[row]), np.uint64(graph.starts[row + 1])):
            other = np.uint32(graph.targets[edge])
            dx, dy = x[other] - x[row], y[other] - y[row]
            force = graph.weights[edge] / (one + dx * dx + dy * dy)
            pull_x, pull_y = pull_x + force * dx, pull_y + force * dy
        push_x = push_y = v.splat(x, 0)
        for push in range(_PUSHES):
            start = starts[_PUSHES * row + push]
            gap_x, gap_y = x[row] - v.load(x, start), y[row] - v.load(y, start)
            square = gap_x * gap_x + gap_y * gap_y
            forces = 1 / ((square + 0.05) * (square + 1))
            push_x, push_y = v.fma(forces, gap_x, push_x), v.fma(forces, gap_y, push_y)
        share = _REPULSION / (_PUSHES * v.lanes(x))
        move_x = pull_x / graph.degrees[row] + share * v.lane_sum(push_x)
        move_y = pull_y / graph.degrees[row] + share * v.lane_sum(push_y)
        x[row] += _LONGEST_MOVE * rate * min(max(move_x, -1), 1)
        y[row] += _LONGEST_MOVE * rate * min(max(move_y, -1), 1)
