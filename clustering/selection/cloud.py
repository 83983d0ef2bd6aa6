"""The shape of a set of rows: one featureless cloud, or long-tailed as most business tables are."""

import math

import numpy as np

_AXES = 5  # the leading principal axes, which are where a partition would cut
_POWER_STEPS = 4  # any axes give a valid test, so rough ones will do
# The mean absolute value of a standardised variable (Geary 1935), and √n times its standard error.
_NORMAL, _UNIFORM = (math.sqrt(2 / math.pi), 0.2123), (math.sqrt(3) / 2, 0.1369)
_ROUNDING = 0.01  # rounding to whole numbers moves that mean by about this much
_STRICT_Z = 3.5  # passed by chance once in 4,000 times
_LONG_TAIL = 0.4  # (mean − median) / mean absolute deviation: 0.26 for half a Gaussian, 0.44 for an exponential


def is_one_cloud(rows: np.ndarray, rng: np.random.Generator, leniency: float = 1) -> bool:
    """Whether the rows could be one Gaussian, or independent features that are each uniform or Gaussian."""
    columns = _standardised(rows)
    n_rows, n_features = columns.shape
    if n_rows < 3 or not n_features:
        return True
    axes = _principal_scores(columns, rng)
    # As with BIC, the bar rises with ln n: a few rows get the benefit of the doubt, and many do not fail on a trifle.
    column_skews = np.square((columns * columns * columns).mean(axis=0)).sum() * n_rows / 6
    if max(_mardia_skewness(axes), _z_score(column_skews, n_features) - 1) > 0.55 * math.log(n_rows) * leniency:
        return False
    bar = _STRICT_Z * max(leniency, 1)
    normal = _misfit(columns, *_NORMAL)
    if _z_score(normal.sum() + _misfit(axes, *_NORMAL).sum(), n_features + axes.shape[1]) < bar:
        return True
    either = np.minimum(normal, _misfit(columns, *_UNIFORM))
    return _z_score(either.sum(), n_features) < bar and _correlation(columns) < bar


def is_long_tailed(rows: np.ndarray) -> bool:
    """Whether some feature is about as skewed as an exponential, by the measure of Groeneveld and Meeden (1984)."""
    deviations = rows - np.median(rows, axis=0)
    allowed = _LONG_TAIL + 2 / math.sqrt(len(rows))  # two standard errors
    return bool((np.abs(deviations.mean(axis=0)) > allowed * np.abs(deviations).mean(axis=0)).any())


def _standardised(rows: np.ndarray) -> np.ndarray:
    varying = rows[:, np.ptp(rows, axis=0) > 0].astype(np.float64)
    return (varying - varying.mean(axis=0)) / varying.std(axis=0)


def _principal_scores(columns: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Uncorrelated scores of unit variance on about the leading axes, by subspace iteration."""
    directions = rng.standard_normal((columns.shape[1], min(_AXES, *columns.shape)))
    for _ in range(_POWER_STEPS):
        directions = np.linalg.qr(columns.T @ (columns @ directions))[0]
    scores, sizes, _ = np.linalg.svd(columns @ directions, full_matrices=False)
    return scores[:, sizes > 1e-5 * sizes[0]] * math.sqrt(len(columns))  # the rest are float32's rounding


def _mardia_skewness(scores: np.ndarray) -> float:
    """Mardia's (1970) test that all third moments are zero, with his correction for few rows, as a z-score."""
    n, d = scores.shape
    moments = np.einsum("ni,nj,nk->ijk", scores, scores, scores) / n
    correction = (d + 1) * (n + 1) * (n + 3) / (n * ((n + 1) * (d + 1) - 6))
    return _z_score(np.square(moments).sum() * n / 6 * correction, d * (d + 1) * (d + 2) // 6)


def _misfit(columns: np.ndarray, expected: float, error: float) -> np.ndarray:
    """Each column's squared z-score against a distribution's mean absolute value."""
    return np.square(np.abs(columns).mean(axis=0) - expected) / (error**2 / len(columns) + _ROUNDING**2)


def _correlation(columns: np.ndarray) -> float:
    """The test that no two columns are correlated, as a z-score."""
    n_rows, n_features = columns.shape
    products = columns.T @ columns if n_features < n_rows else columns @ columns.T
    squares = (np.square(products / n_rows).sum() - n_features) / 2
    return _z_score((n_rows - 1) * max(squares, 0), max(n_features * (n_features - 1) // 2, 1))


def _z_score(chi_squared: float, freedom: int) -> float:
    """Wilson and Hilferty's (1931) normal approximation."""
    variance = 2 / (9 * freedom)
    return float((np.cbrt(chi_squared / freedom) - 1 + variance) / math.sqrt(variance))
