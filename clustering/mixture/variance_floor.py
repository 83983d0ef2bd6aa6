"""The least variance that a component may have along each feature.

A Gaussian that shrinks onto one value has unbounded likelihood. Two things bound it here: a tiny share of the feature's
spread, and the feature's resolution. A value that stands for an interval of width h cannot have a density above 1 / h,
which is the peak of a Gaussian of variance h² / 2π.
"""

import math

import numpy as np

DEFAULT_SHARE = 1e-6
_LEAST_SHARE = 1e-12  # a smaller floor would be lost in the rounding of a covariance
_SLICES = 32  # spread is read from this many equal slices of the rows, so up to half may span gaps or outliers
_SLICES_PER_DEVIATION = 10  # for a Gaussian, the median slice is about a tenth of a standard deviation wide
_WIDEST_REACH = 1 / 3  # of the other rows: a column of mostly zeros keeps the detail in the rest of its values


def variance_floor(rows: np.ndarray, share: float = DEFAULT_SHARE) -> np.ndarray:
    """(d,) positive variances, in proportion to the square of each feature's unit."""
    columns = np.sort(rows.T.astype(np.float64), axis=1)
    spreads = np.array([_spread(column) for column in columns])
    varying = spreads > 0
    spreads[~varying] = np.median(spreads[varying]) if varying.any() else 1
    resolution = np.array([_resolution_variance(column) for column in columns])
    return np.maximum(np.maximum(max(share, _LEAST_SHARE) * spreads**2, resolution), np.finfo(np.float64).tiny ** 0.9)


def raise_to_floor(covariances: np.ndarray, floor: np.ndarray) -> np.ndarray:
    """The likeliest covariances, given these, that exceed diag(floor) in every direction (Ingrassia, 2004)."""
    if covariances.ndim == 2:
        return np.maximum(covariances, floor)
    try:
        np.linalg.cholesky(covariances - np.diag(floor))
    except np.linalg.LinAlgError:
        units = np.outer(np.sqrt(floor), np.sqrt(floor))
        values, axes = np.linalg.eigh(covariances / units)
        return axes * np.maximum(values, 1)[:, None] @ axes.mT * units
    return covariances


def _spread(column: np.ndarray) -> float:
    """A standard deviation of sorted values that neither outliers nor the gaps between clusters inflate."""
    edges = column[np.linspace(0, len(column) - 1, _SLICES + 1).astype(int)]
    widths = np.sort(np.diff(edges))
    widths = widths[widths > 0]
    return min(widths[(len(widths) - 1) // 2] * _SLICES_PER_DEVIATION, column.std()) if len(widths) else 0.0


def _resolution_variance(column: np.ndarray) -> float:
    """h² / 2π, for h the interval that the commonest of the sorted values stands for; 0 if no value repeats."""
    edges = np.flatnonzero(np.concatenate([[True], column[1:] != column[:-1], [True]]))
    run = np.diff(edges).argmax()
    first, stop = edges[run : run + 2]
    repeats, value = stop - first, column[first]
    distances = max(column[stop:] - value, value - column[:first][::-1], key=len)
    if len(distances) == 0:
        return 0.0
    # The larger its share of the rows, the more of its neighbours a value is taken to be rounded from.
    step = distances[int(min(repeats**2 / len(column), len(distances) * _WIDEST_REACH))]
    # A remote value, such as a code for "unknown", is no coarser than the values that it is remote from.
    if len(beyond := distances[distances > step]):
        step = min(step, beyond[0] - distances[0])
    return (1 - 1 / repeats) * step**2 / (2 * math.pi)
