"""Principal axes, where a few are wanted of many."""

import numpy as np


def leading_axes(centred: np.ndarray, count: int, steps: int, rng: np.random.Generator) -> np.ndarray:
    """Orthonormal columns that about span the first `count` axes, by subspace iteration (Halko et al. 2011)."""
    directions = rng.standard_normal((centred.shape[1], min(count, *centred.shape)))
    for _ in range(steps):
        directions = np.linalg.qr(centred.T @ (centred @ directions))[0]
    return directions
