"""Undoing the gaps that come from how values were written down: rounding, counting, categories and repeated rows."""

import numpy as np

from .distinct import Distinct, distinct_rows

MEASURED_VALUES = 6  # a column with fewer values holds codes or a few true piles, and not a rounded measurement


def value_steps(X: np.ndarray, least_values: int = 2) -> np.ndarray:
    """(rows, features): from each repeated value to the nearest other value in its column.

    It is 0 for a value that is not repeated, and in a column with fewer than `least_values` different ones.
    """
    steps = np.zeros(X.shape)
    for feature, column in enumerate(X.T):
        values, inverse, counts = np.unique(column, return_inverse=True, return_counts=True)
        if least_values <= len(values) < len(column):
            gaps = np.diff(values, prepend=-np.inf, append=np.inf)
            steps[:, feature] = (np.minimum(gaps[:-1], gaps[1:]) * (counts > 1))[inverse]
    return steps


def dithered(X: np.ndarray, rng: np.random.Generator, least_values: int = 2) -> np.ndarray:
    """X in float64, with each repeated value spread evenly over its step, as it might have been before rounding."""
    return X + value_steps(X, least_values) * rng.uniform(-0.5, 0.5, X.shape)


def typical_copies(X: np.ndarray, distinct: Distinct) -> float:
    """How many rows of X carry the evidence of one.

    Rounded rows coincide by chance, and each is evidence unless the whole table is repeated, which the lower quartile
    of the counts shows. Rows that are measured finely coincide only as copies, so there it is Kish's (1965) mean count,
    in which a few popular rows are capped.
    """
    counts, rows = distinct.counts, X[distinct.rows]
    if counts.max() == 1 or X.shape[1] == 1 or 2 * max(len(np.unique(column)) for column in rows.T) < len(rows):
        return float(np.quantile(counts, 0.25))
    capped = np.minimum(counts, np.quantile(counts, 0.95))
    return float(capped @ capped / capped.sum())


def without_copies(X: np.ndarray) -> np.ndarray:
    """The ascending positions of the rows that are left of X when each is kept once for its typical copies."""
    distinct = distinct_rows(X)
    order = np.argsort(distinct.inverse, kind="stable")
    rank = np.arange(len(X)) - np.repeat(np.cumsum(distinct.counts) - distinct.counts, distinct.counts)
    return np.sort(order[rank % round(typical_copies(X, distinct)) == 0])
