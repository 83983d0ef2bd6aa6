"""Principal axes: exactly, or roughly where a few are wanted of many."""

import numpy as np


def principal_axes(centred: np.ndarray, wanted: int | float) -> np.ndarray:
    """As columns: the first `wanted` axes, or for a float as many as hold that share of the variance."""
    variances, axes = (part[..., ::-1] for part in np.linalg.eigh(centred.T @ centred))
    shares = np.cumsum(np.maximum(variances, 0)) / variances.sum()
    axes = axes[:, : wanted if isinstance(wanted, int) else int(np.searchsorted(shares, wanted)) + 1]
    signs = np.sign(axes[abs(axes).argmax(0), np.arange(axes.shape[1])])  # an eigenvector's own is arbitrary
    return np.ascontiguousarray(axes * signs)


def leading_axes(centred: np.ndarray, count: int, steps: int, rng: np.random.Generator) -> np.ndarray:
    """Orthonormal columns that about span the first `count` axes, by subspace iteration (Halko et al. 2011)."""
    directions = rng.standard_normal((centred.shape[1], min(count, *centred.shape)))
    for _ in range(steps):
        directions = np.linalg.qr(centred.T @ (centred @ directions))[0]
    return directions
