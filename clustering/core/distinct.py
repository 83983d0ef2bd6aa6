"""Identical rows, counted once."""

from typing import NamedTuple

import numpy as np


class Distinct(NamedTuple):
    """The distinct rows in lexicographic order, which is the same however the table is shuffled."""

    rows: np.ndarray  # (distinct,) a row that holds each
    inverse: np.ndarray  # (rows,) which of them each row equals
    counts: np.ndarray  # (distinct,)


def distinct_rows(X: np.ndarray) -> Distinct:
    """Like `np.unique(X, axis=0)`, but a column is only read for the rows that the earlier ones leave tied."""
    order = np.argsort(X[:, 0])
    values = X[order, 0]
    is_first = np.concatenate([[True], values[1:] != values[:-1], [True]])
    for column in X.T[1:]:
        tied = np.flatnonzero(~(is_first[:-1] & is_first[1:]))
        if not len(tied):
            break
        values = column[order[tied]]
        within = np.lexsort((values, np.cumsum(is_first[tied])))
        order[tied], values = order[tied[within]], values[within]
        is_first[tied[1:]] |= values[1:] != values[:-1]
    starts, inverse = np.flatnonzero(is_first), np.empty(len(X), np.int64)
    inverse[order] = np.cumsum(is_first[:-1]) - 1
    return Distinct(order[starts[:-1]], inverse, np.diff(starts))
