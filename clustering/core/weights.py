"""Row weights. A row of weight 3 counts as three copies of itself."""

import numpy as np

from ...errors import InputError

_EXACT_ROWS = 2**16  # copies that are cheap enough to make whatever the size of the table
_FINE_COPIES = 8  # for each row, on average: enough to draw every row's weight in proportion
_ROWS_PER_CLUSTER = 5
MAX_COPIES = 2**22  # for the methods that cluster the copies themselves


def stand_in_rows(
    weights: np.ndarray, limit: int = _EXACT_ROWS, every_row: bool = False, clusters: int = 2
) -> np.ndarray:
    """Ascending rows, with repeats, that stand in for weighted ones where a method or a score counts each row once.

    Whole weights that add up to at most `limit` give exactly that many copies. Others give a systematic sample of
    their effective size (Kish, 1965), since a heavy row's further copies would pass for a cluster. If that has too few
    rows for `clusters`, or `every_row` is set, the sample is larger and leaves none out.
    """
    total, n_rows = weights.sum(), len(weights)
    if total <= limit and are_whole(weights):
        return np.repeat(np.arange(n_rows), weights.astype(np.int64))
    shares = weights / total

    def counts_among(size: float) -> np.ndarray:
        return np.diff(np.rint(shares.cumsum() * round(size)), prepend=0).astype(np.int64)

    counts = counts_among(1 / (shares @ shares))
    if every_row or np.count_nonzero(counts) < min(_ROWS_PER_CLUSTER * clusters, n_rows):
        counts = np.maximum(counts_among(max(n_rows, min(_FINE_COPIES * n_rows, limit))), 1)
    return np.repeat(np.arange(n_rows), counts)


def all_copies(weights: np.ndarray) -> np.ndarray:
    """Each row as often as its weight says. Raises InputError if that is no whole number, or too many."""
    remedy = "or use dbscan, a hierarchy, a centre method or gmm, which take any weights."
    if not are_whole(weights):
        raise InputError(f"This algorithm counts rows, so weights must be whole numbers. Round them, {remedy}")
    if weights.sum() > (limit := max(MAX_COPIES, 4 * len(weights))):
        raise InputError(
            f"The row weights add up to {weights.sum():,.0f}, and this algorithm's limit is {limit:,}. "
            f"Give them in a larger unit, {remedy}"
        )
    return stand_in_rows(weights, limit)


def first_copies(rows: np.ndarray) -> np.ndarray:
    """Where each row first appears among ascending `rows`."""
    return np.flatnonzero(np.diff(rows, prepend=-1))


def are_whole(weights: np.ndarray) -> bool:
    return bool((weights == np.rint(weights)).all())
