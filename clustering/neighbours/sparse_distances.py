"""Distances given as a sparse matrix, such as scikit-learn's neighbour graphs. Rows with no entry are out of reach."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from ...errors import InputError
from ..core.inputs import as_csr
from ..jit.compiler import kernel
from .disjoint import unite
from .spanning import SpanningTree
from .table import NeighbourPairs


class SparseDistances:
    """A square matrix, whose diagonal is 0 whatever it holds. A stored zero is a distance of 0."""

    def __init__(self, matrix: Any) -> None:
        self._n_rows, pairs = matrix.shape[0], stored_pairs(matrix)
        if matrix.shape != (self._n_rows, self._n_rows):
            raise InputError(
                f"The distances have shape {matrix.shape}. They need one row and one column for each item."
            )
        own, apart = np.arange(self._n_rows), pairs.rows != pairs.others
        diagonal = own, own, np.zeros(self._n_rows)
        self._pairs = NeighbourPairs(
            *(np.append(column[apart], more) for column, more in zip(pairs, diagonal, strict=True))
        )

    def __len__(self) -> int:
        return self._n_rows

    def within(self, radius: float) -> Iterator[NeighbourPairs]:
        yield NeighbourPairs(*(column[self._pairs.distances <= radius] for column in self._pairs))

    def spanning_tree(self, min_samples: int, alpha: float) -> SpanningTree:
        """The tree of mutual reachability over the stored pairs."""
        (rows, others, distances), counts = self._pairs, np.bincount(self._pairs.rows)
        if counts.min() < min_samples:
            raise InputError(
                f"Row {counts.argmin()} has distances to {counts.min() - 1} others, and min_samples needs "
                f"{min_samples - 1}. Store more neighbours, or lower min_samples."
            )
        core = distances[np.lexsort((distances, rows))][counts.cumsum() - counts + min_samples - 1]
        reach = np.maximum(np.maximum(core[rows], core[others]), distances / alpha)
        left, right, heights = spanning_forest(len(self), NeighbourPairs(rows, others, reach))
        if (parts := len(self) - len(heights)) > 1:
            raise InputError(f"The stored distances leave {parts} groups of rows unconnected. Store more neighbours.")
        return SpanningTree(left, right, heights, core)


def stored_pairs(matrix: Any) -> NeighbourPairs:
    csr = as_csr(matrix)
    if csr.data.min(initial=0) < 0:
        raise InputError("A stored distance is negative. Pass distances, not similarities.")
    return NeighbourPairs(
        np.repeat(np.arange(csr.shape[0]), np.diff(csr.indptr)), csr.indices.astype(np.int64), csr.data
    )


def spanning_forest(n_rows: int, pairs: NeighbourPairs) -> NeighbourPairs:
    """The pairs in a minimum spanning forest, shortest first (Kruskal, 1956)."""
    order, joins = np.argsort(pairs.distances, kind="stable"), np.empty(len(pairs.rows), bool)
    _mark_joins(np.arange(n_rows), pairs.rows[order], pairs.others[order], joins)
    return NeighbourPairs(*(column[order[joins]] for column in pairs))


@kernel
def _mark_joins(parents: np.ndarray, left: np.ndarray, right: np.ndarray, joins: np.ndarray) -> None:
    for edge in range(len(left)):
        joins[edge] = unite(parents, left[edge], right[edge])
