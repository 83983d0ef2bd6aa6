"""Weighted Gaussians, factored for scoring."""

import math
from typing import NamedTuple

import numpy as np

_RIDGE = 1e-13  # of each variance: above the rounding error of a covariance, so Cholesky's method cannot fail


class Components(NamedTuple):
    """The weight (K,), mean (K, d) and covariance (K, d, d) of each component. Diagonal covariances are (K, d)."""

    weights: np.ndarray
    means: np.ndarray
    covariances: np.ndarray

    @property
    def diagonal(self) -> bool:
        return self.covariances.ndim == 2

    def matrices(self) -> np.ndarray:
        """The covariances as (K, d, d)."""
        return self.covariances[:, :, None] * np.eye(self.means.shape[1]) if self.diagonal else self.covariances

    def variances(self) -> np.ndarray:
        """The covariances' diagonals, (K, d)."""
        return self.covariances if self.diagonal else self.covariances.diagonal(axis1=1, axis2=2)


def upper_roots(covariances: np.ndarray) -> np.ndarray:
    """Upper-triangular U with Uᵀ · U each of the (K, d, d) covariances."""
    return np.linalg.cholesky(covariances * (1 + _RIDGE * np.eye(covariances.shape[1])), upper=True)


class Precisions(NamedTuple):
    """Inverse covariances as factorᵀ · factor, in the kernels' layout, and the covariances' log determinants."""

    factors: np.ndarray
    log_determinants: np.ndarray

    @classmethod
    def of(cls, covariances: np.ndarray) -> "Precisions":
        """From (K, d, d) matrices or (K, d) variances."""
        if covariances.ndim == 2:
            return cls(covariances[:, :, None] ** -0.5, np.log(covariances).sum(1))
        if len(covariances) > 1 and (covariances == covariances[0]).all():
            return cls(*(array.repeat(len(covariances), axis=0) for array in cls.of(covariances[:1])))
        upper = upper_roots(covariances)
        # An upper triangle is inverted without pivoting, which is accurate whatever the features' scales.
        return cls(np.linalg.inv(upper).mT, 2 * np.log(upper.diagonal(axis1=1, axis2=2)).sum(1))

    def constants(self, weights: np.ndarray) -> np.ndarray:
        """The log of each weighted density at its mean."""
        return np.log(weights) - 0.5 * (self.log_determinants + self.factors.shape[1] * math.log(2 * math.pi))

    def kernel_model(self, weights: np.ndarray, means: np.ndarray, dtype: np.dtype) -> tuple[np.ndarray, ...]:
        """The means, factors and constants that the kernels take."""
        return tuple(np.array(array, dtype, order="C") for array in (means, self.factors, self.constants(weights)))
