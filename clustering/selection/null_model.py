"""The shape of a set of rows: one featureless cloud, or long-tailed as most business tables are."""

import math
from typing import Literal

import numpy as np

from ..core.axes import leading_axes

Cloud = Literal["Gaussian", "uniform box"]

_AXES = 5  # the leading principal axes, which are where a partition would cut
_COLUMNS = 200  # the most that are tested one by one; the axes take in all of them
_POWER_STEPS = 4  # any axes give a valid test, so rough ones will do
# The mean absolute value of a standardised variable (Geary 1935), and √n times its standard error.
_NORMAL, _UNIFORM = (math.sqrt(2 / math.pi), 0.2123), (math.sqrt(3) / 2, 0.1369)
_ROUNDING = 0.01  # rounding to whole numbers moves that mean by about this much
_SKEW_Z = 2.5  # passed by chance once in a hundred times: a small table gets the benefit of the doubt
_SKEW_Z_GROWTH = 0.55  # from 100 rows the bar rises with ln n, as BIC's does, so that a large one never fails by chance
_STRICT_Z = 3.5  # passed by chance once in 4,000 times
_LONG_TAIL = 0.4  # (mean − median) / mean absolute deviation: 0.26 for half a Gaussian, 0.44 for an exponential


def cloud_shape(rows: np.ndarray, rng: np.random.Generator, leniency: float = 1) -> Cloud | None:
    """The featureless shape that the rows could have come from, if any. A box may have some Gaussian sides."""
    columns = _standardised(rows)
    n_rows, n_features = columns.shape
    if n_rows < 3 or not n_features:
        return "Gaussian"
    every, columns = columns, columns[:, :: -(-n_features // _COLUMNS)]
    correlations = columns.T @ columns / n_rows
    echoes = (correlations**6).sum() / len(correlations)  # correlated columns repeat each other's chance skew, as r³
    skews = (columns * columns * columns).mean(axis=0) ** 2 * n_rows / 6
    skew_bar = max(_SKEW_Z, _SKEW_Z_GROWTH * math.log(n_rows)) * leniency
    if _pooled(skews, echoes) > max(skew_bar, _STRICT_Z):
        return None
    if _mardia_skewness(axes := _principal_scores(every, rng)) > skew_bar:
        return None
    bar, normal = _STRICT_Z * max(leniency, 1), _misfit(columns, *_NORMAL)
    if max(_pooled(normal, echoes), _pooled(_misfit(axes, *_NORMAL)), _dependence(np.abs(axes))) < bar:
        return "Gaussian"
    # Groups that are laid out like the five on a die have a box's columns, but are far out in all of them at once.
    sides = _pooled(np.minimum(normal, _misfit(columns, *_UNIFORM)))
    return "uniform box" if max(sides, _dependence(columns), _dependence(np.abs(columns))) < bar else None


def is_long_tailed(rows: np.ndarray) -> bool:
    """Whether some feature is about as skewed as an exponential, by the measure of Groeneveld and Meeden (1984)."""
    deviations = rows - np.median(rows, axis=0)
    allowed = _LONG_TAIL + 2 / math.sqrt(len(rows))  # two standard errors
    return bool((np.abs(deviations.mean(axis=0)) > allowed * np.abs(deviations).mean(axis=0)).any())


def _standardised(rows: np.ndarray) -> np.ndarray:
    varying = rows[:, np.ptp(rows, axis=0) > 0].astype(np.float64)
    varying -= varying.mean(axis=0)
    return varying / np.sqrt(np.einsum("ij,ij->j", varying, varying) / len(rows))


def _principal_scores(columns: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Uncorrelated scores of unit variance on about the leading axes."""
    leading = columns @ leading_axes(columns, _AXES, _POWER_STEPS, rng) if columns.shape[1] > _AXES else columns
    scores, sizes, _ = np.linalg.svd(leading, full_matrices=False)
    return scores[:, sizes > 1e-5 * sizes[0]] * math.sqrt(len(columns))  # the rest are float32's rounding


def _mardia_skewness(scores: np.ndarray) -> float:
    """Mardia's (1970) test that all third moments are zero, with his correction for few rows, as a z-score."""
    n, d = scores.shape
    moments = np.einsum("ni,nj,nk->ijk", scores, scores, scores) / n
    correction = (d + 1) * (n + 1) * (n + 3) / (n * ((n + 1) * (d + 1) - 6))
    return _z_score(np.square(moments).sum() * n / 6 * correction, d * (d + 1) * (d + 2) // 6)


def _dependence(columns: np.ndarray) -> float:
    """A z-score for the correlations between some columns, which is low if there are none."""
    scores = _standardised(columns)
    pairs = (scores.T @ scores)[np.tri(scores.shape[1], k=-1, dtype=bool)] ** 2 * (len(scores) - 1) / len(scores) ** 2
    return _pooled(pairs) if pairs.size else -np.inf


def _misfit(columns: np.ndarray, expected: float, error: float) -> np.ndarray:
    """Each column's squared z-score against a distribution's mean absolute value."""
    return np.square(np.abs(columns).mean(axis=0) - expected) / (error**2 / len(columns) + _ROUNDING**2)


def _pooled(squared_z: np.ndarray, echoes: float = 1) -> float:
    """One z-score for many tests, of which each is as good as repeated `echoes` times."""
    return _z_score(squared_z.sum() / echoes, len(squared_z) / echoes)


def _z_score(chi_squared: float, freedom: float) -> float:
    """Wilson and Hilferty's (1931) normal approximation to the chi-squared distribution."""
    variance = 2 / (9 * freedom)
    return float((np.cbrt(chi_squared / freedom) - 1 + variance) / math.sqrt(variance))
