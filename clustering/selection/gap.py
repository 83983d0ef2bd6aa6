"""The gap statistic's reference (Tibshirani, Walther and Hastie 2001), worked out instead of simulated.

The reference is a uniform box along the rows' principal axes. K-means cuts a box into cells that are nearly those of
a grid, and a side of length L cut into m parts leaves a variance of (L / m)² / 12.
"""

import math

import numpy as np

_AXIS_ROWS = 512  # enough to find the principal axes, at a cost that does not grow with the table


def box_variances(rows: np.ndarray) -> np.ndarray:
    """The variance along each side of the box that holds the rows and follows their principal axes."""
    centred = rows - rows.mean(axis=0, dtype=np.float64)
    few = centred[:: -(-len(rows) // _AXIS_ROWS)]
    wide = few.shape[1] > len(few)
    axes = np.linalg.qr(few.T @ np.linalg.eigh(few @ few.T)[1][:, ::-1])[0] if wide else np.linalg.eigh(few.T @ few)[1]
    return np.ptp(axes.T @ centred.T, axis=1) ** 2 / 12


def gap_statistic(variances: np.ndarray, n_rows: int, k: int, within_ss: float) -> tuple[float, float]:
    """E ln W* − ln W for k clusters of n rows, and the standard deviation of ln W*."""
    if not within_ss or k >= n_rows:
        return math.nan, math.nan
    cuts, left = np.ones(len(variances)), variances.copy()
    cells, log_variance = [1.0], [math.log(left.sum())]
    while cells[-1] < k:
        side = ((left - variances / (cuts + 1) ** 2) / np.log1p(1 / cuts)).argmax()  # most gained for the cells added
        cuts[side] += 1
        left[side] = variances[side] / cuts[side] ** 2
        cells.append(cuts.prod())
        log_variance.append(math.log(left.sum()))
    expected = np.interp(math.log(k), np.log(cells), log_variance)
    dimensions = 1 / np.square(left / left.sum()).sum()
    # With few rows to a cluster, k-means also gains by choosing which rows go together. Fitted to simulated boxes.
    freedom = (n_rows - 1) * ((n_rows - k) / (n_rows - 1)) ** min(1 + 4 / math.sqrt(dimensions), 2.1)
    # The square of a uniform variable has a variance of 0.8 times its squared mean.
    return math.log(freedom / within_ss) + float(expected), math.sqrt(0.8 / (dimensions * (n_rows - k)))
