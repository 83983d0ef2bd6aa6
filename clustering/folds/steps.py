"""Columns whose values lie more than a radius apart, such as a category's levels, folded into one.

Rows that differ in any of them are never near, and rows that agree gain no distance from them. A tree cannot see that:
it splits such a column at its median, which leaves rows of one value on both sides.
"""

import numpy as np

from ..core.metrics import Metric
from ..jit.threads import parallel_ranges
from ..neighbours.screen import is_wide

_PROBE_ROWS, _CHUNK_ROWS = 1024, 2**14
_MOST_VALUES = 64  # a column with more prunes well as it is
_CLEARANCE = 1 + 1e-6  # so that rounding decides nothing


def with_steps_folded(X: np.ndarray, radius: float, metric: Metric) -> np.ndarray:
    """Prepared rows among which the same pairs are within `radius`, in as few columns as that allows."""
    if metric.name not in ("euclidean", "manhattan", "chebyshev"):
        return X
    probe = X[:: max(len(X) // _PROBE_ROWS, 1)]
    suspects = [column for column in range(X.shape[1]) if _are_steps(np.unique(probe[:, column]), radius)]
    # A screen of wide rows would spend all its precision on the codes.
    if len(suspects) < 2 or is_wide(1 + X.shape[1] - len(suspects), metric.p):
        return X

    def values_in(start: int, stop: int) -> list[np.ndarray]:
        return [np.unique(X[start:stop, column])[: _MOST_VALUES + 1].copy() for column in suspects]

    steps, n_codes, seen = {}, 1, zip(*parallel_ranges(values_in, len(X), _CHUNK_ROWS), strict=True)
    for column, pieces in zip(suspects, seen, strict=True):
        if _are_steps(values := np.unique(np.concatenate(pieces)), radius) and n_codes * len(values) < 2**63:
            steps[column], n_codes = values, n_codes * len(values)
    others = [column for column in range(X.shape[1]) if column not in steps]
    folded, codes = np.empty((len(X), 1 + len(others))), np.zeros(len(X), np.int64)

    def fold(start: int, stop: int) -> None:
        folded[start:stop, 1:] = X[start:stop, others]
        for column, values in steps.items():
            codes[start:stop] = codes[start:stop] * len(values) + values.searchsorted(X[start:stop, column])

    parallel_ranges(fold, len(X), _CHUNK_ROWS)
    # Farther apart than the other columns spread, so that a tree parts the codes first.
    folded[:, 0] = np.unique(codes).searchsorted(codes) * (2 * radius + np.ptp(probe, axis=0).max() or 1)
    return folded


def _are_steps(values: np.ndarray, radius: float) -> bool:
    return len(values) <= _MOST_VALUES and bool((np.diff(values) > radius * _CLEARANCE).all())
