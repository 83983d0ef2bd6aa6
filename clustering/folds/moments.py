"""One feature's count, sum and sum of squares in each fold, in one pass."""

from collections.abc import Iterable

import numpy as np

from ..core.blocks import read_only
from ..jit.compiler import kernel

_LANES = 4  # consecutive rows add to different totals, so that none waits for the one before it


def fold_moments(chunks: Iterable[np.ndarray], folds: np.ndarray, n_folds: int) -> np.ndarray:
    """(4, folds): a reference value, and the count, sum and summed square of the deviations from it.

    `chunks` are consecutive float64 values. Those that are not finite, or whose fold is negative, are left out.
    """
    reference, totals, start = np.full(1, np.nan), np.zeros((n_folds, _LANES, 3)), 0
    cells = totals.reshape(-1)
    for values in chunks:
        _add_moments(read_only(values), read_only(folds[start : start + len(values)]), start, reference, cells)
        start += len(values)
    with np.errstate(over="ignore", invalid="ignore"):
        return np.vstack([np.full(n_folds, np.nan_to_num(reference[0])), totals.sum(axis=1).T])


@kernel
def _add_moments(values: np.ndarray, folds: np.ndarray, start: int, reference: np.ndarray, totals: np.ndarray) -> None:
    """Add 1, d and d² to `totals` (folds × lanes × 3,), where d = value − reference, which is the first value."""
    origin = reference[0]
    for row in range(len(values)):
        if folds[row] < 0 or not abs(values[row]) < np.inf:
            continue
        if origin != origin:
            origin = values[row]
        cell, deviation = 3 * (folds[row] * _LANES + (start + row) % _LANES), values[row] - origin
        totals[np.uint64(cell)] += 1
        totals[np.uint64(cell + 1)] += deviation
        totals[np.uint64(cell + 2)] += deviation * deviation
    reference[0] = origin
