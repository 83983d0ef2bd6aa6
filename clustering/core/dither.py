"""Undoing the gaps that come from how values were written down: rounding, counting, categories and repeated rows."""

import numpy as np

from .distinct import distinct_rows


def value_steps(X: np.ndarray) -> np.ndarray:
    """(rows, features): from each repeated value to the nearest other value in its column, and 0 for the rest."""
    steps = np.zeros(X.shape)
    for feature, column in enumerate(X.T):
        values, inverse, counts = np.unique(column, return_inverse=True, return_counts=True)
        if 1 < len(values) < len(column):
            gaps = np.diff(values, prepend=-np.inf, append=np.inf)
            steps[:, feature] = (np.minimum(gaps[:-1], gaps[1:]) * (counts > 1))[inverse]
    return steps


def dithered(X: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """X in float64, with each repeated value spread evenly over its step, as it might have been before rounding."""
    return X + value_steps(X) * rng.uniform(-0.5, 0.5, X.shape)


def without_copies(X: np.ndarray) -> np.ndarray:
    """The ascending positions of the rows that are left when a repetition of the whole table is undone.

    The number of copies is the lower quartile over distinct rows, so a few popular rows keep their weight.
    """
    distinct = distinct_rows(X)
    order = np.argsort(distinct.inverse, kind="stable")
    rank = np.arange(len(X)) - np.repeat(np.cumsum(distinct.counts) - distinct.counts, distinct.counts)
    return np.sort(order[rank % int(np.quantile(distinct.counts, 0.25)) == 0])
