"""Tables of precomputed distances."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from ...errors import InputError
from ..jit.threads import parallel_ranges, streamed_ranges

_ROUNDING = 1e-6  # of the largest distance: what float32 arithmetic or six printed digits leave between the triangles
_CHUNK = 2**17  # distances that a thread holds at once, in its cache


class NeighbourPairs(NamedTuple):
    """Some rows, each with all its neighbours."""

    rows: np.ndarray
    others: np.ndarray
    distances: np.ndarray


def pairs_within(distances_from: Callable[[slice], np.ndarray], n_rows: int, radius: float) -> Iterator[NeighbourPairs]:
    """The pairs at most `radius` apart, given the distances from a slice of the rows to all of them."""

    def chunk(start: int, stop: int) -> NeighbourPairs:
        distances = distances_from(slice(start, stop))
        rows, others = np.nonzero(distances <= radius)
        return NeighbourPairs(rows + start, others, distances[rows, others])

    return streamed_ranges(chunk, n_rows, max(_CHUNK // n_rows, 8))


def symmetric_distances(table: Any) -> np.ndarray:
    """The full float64 matrix of a square table, in which the diagonal and one triangle may be NaN or zero."""
    try:
        D = np.array(table, np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(f"The distances are not a dense table of numbers ({error}). Pass a square matrix.") from None
    if D.ndim != 2 or D.shape[0] != D.shape[1] or not D.size:
        raise InputError(f"The distance table has shape {D.shape}. It needs one row and one column for each item.")
    _refuse(np.isinf(D), D, "is not finite. Use a large number instead")
    slack = _ROUNDING * np.fmax.reduce(D, axis=None, initial=0)
    _refuse(-slack > D, D, "is negative. Pass distances, not similarities")
    _refuse(
        np.diag(np.diag(D) > slack), D, "should be 0, an item's distance to itself. Pass distances, not similarities"
    )
    np.fill_diagonal(D, 0)
    positive, blank = D > 0, np.isnan(D)
    _refuse(blank & blank.T, D, "is missing from both triangles. Fill it in")
    if np.triu(positive).any() and np.tril(positive).any():
        _refuse(np.abs(D - D.T) > slack, D, "differs from its mirror image. Make them equal, or give one triangle only")
    else:
        # The zeros of an unused triangle are no distances, so they cannot stand in for a blank.
        for unused, used in ((np.triu, np.tril), (np.tril, np.triu)):
            if used(positive).any():
                _refuse(used(blank) & unused(~blank).T, D, "is missing. Fill it in")
    D = np.fmax(D, D.T)
    return np.maximum(D, 0, out=D)


def table_k_distances(D: np.ndarray, k: int) -> np.ndarray:
    """Each item's distance to its k-th nearest other item."""
    return np.concatenate(parallel_ranges(lambda start, stop: np.partition(D[start:stop], k)[:, k].copy(), len(D), 256))


def _refuse(faults: np.ndarray, D: np.ndarray, problem: str) -> None:
    if faults.any():
        row, column = np.unravel_index(faults.argmax(), D.shape)
        raise InputError(f"The distance in row {row + 1}, column {column + 1} ({D[row, column]:g}) {problem}.")
