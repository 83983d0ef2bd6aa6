"""Undoing the gaps that come from how values were written down: rounding, counting, categories and repeated rows."""

import numpy as np

from .distinct import Distinct, distinct_rows

MEASURED_VALUES = 6  # a column with fewer values holds codes or a few true piles, and not a rounded measurement
_PILE = 0.02  # of the rows: so many copies of one row may be a cluster


def value_steps(X: np.ndarray, least_values: int = 2) -> np.ndarray:
    """(2, rows, features): the step below each repeated value in its column, and the step above.

    A step is the gap to the next value, if that is the nearest for either of the two, as in a count or its logarithm.
    A wider gap is a real one, and the step on the other side stands in for it. Steps are 0 for a value that is not
    repeated, and in a column with fewer than `least_values` different ones.
    """
    steps = np.zeros((2, *X.shape))
    for feature, column in enumerate(X.T):
        values, inverse, counts = np.unique(column, return_inverse=True, return_counts=True)
        if least_values <= len(values) < len(column):
            gaps = np.diff(values, prepend=-np.inf, append=np.inf)
            nearest = np.minimum(gaps[:-1], gaps[1:]) * (counts > 1)
            is_step = (gaps == np.append(nearest, 0)) | (gaps == np.append(0, nearest))
            sides = np.where([is_step[:-1], is_step[1:]], [gaps[:-1], gaps[1:]], nearest) * (counts > 1)
            steps[:, :, feature] = sides[:, inverse]
    return steps


def dithered(X: np.ndarray, rng: np.random.Generator, least_values: int = 2) -> np.ndarray:
    """X in float64, with each repeated value spread evenly over its steps, as it might have been before rounding."""
    below, above = value_steps(X, least_values)
    return X + rng.uniform(-below / 2, above / 2)


def typical_copies(X: np.ndarray, distinct: Distinct) -> float:
    """How many rows of X carry the evidence of one.

    Rounded rows coincide by chance, and each is evidence unless the whole table is repeated, which the lower quartile
    of the counts shows. Among true copies it is Kish's (1965) mean count, in which a few popular rows are capped.
    """
    if len(distinct.rows) == len(X):
        return 1.0
    if not _are_true_copies(X, distinct):
        return float(np.quantile(distinct.counts, 0.25))
    capped = np.minimum(distinct.counts, np.quantile(distinct.counts, 0.95))
    return float(capped @ capped / capped.sum())


def without_copies(X: np.ndarray) -> np.ndarray:
    """The ascending positions of the rows of X that are evidence of their own. A great pile stays a pile."""
    distinct = distinct_rows(X)
    counts, order = distinct.counts, np.argsort(distinct.inverse, kind="stable")
    strides = np.full(len(counts), round(typical_copies(X, distinct)))
    if _are_true_copies(X, distinct):
        strides = np.where(counts > np.maximum(_PILE * len(X), 2 * np.quantile(counts, 0.95)), strides, counts)
    rank = np.arange(len(X)) - np.repeat(np.cumsum(counts) - counts, counts)
    return np.sort(order[rank % np.repeat(strides, counts) == 0])


def _are_true_copies(X: np.ndarray, distinct: Distinct) -> bool:
    """Whether some rows are equal, though a column is measured too finely for that to happen by chance."""
    if len(distinct.rows) == len(X) or X.shape[1] == 1:
        return False
    return 2 * max(len(np.unique(column)) for column in X[distinct.rows].T) >= len(distinct.rows)
