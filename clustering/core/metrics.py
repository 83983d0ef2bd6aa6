"""How the distance between two rows is measured."""

import math
from dataclasses import dataclass

import numpy as np

from ...errors import InputError, suggestion

_POWERS = {"euclidean": 2.0, "manhattan": 1.0, "chebyshev": math.inf, "cosine": 2.0, "precomputed": math.nan}
_ALIASES = {"l2": "euclidean", "l1": "manhattan", "cityblock": "manhattan"}


@dataclass(frozen=True)
class Metric:
    """A Minkowski distance of power `p`, the cosine distance 1 − cos θ, or distances that the user supplies.

    Cosine is handled as Euclidean distance between unit-length rows: 1 − cos θ is half the squared distance.
    """

    name: str = "euclidean"
    p: float = 2.0

    @classmethod
    def named(cls, name: str, p: float | None = None) -> "Metric":
        """The metric that users call `name`. Minkowski with p of 1, 2 or ∞ becomes the metric of that name."""
        name = _ALIASES.get(name, name)
        if name == "minkowski":
            p = 2.0 if p is None else float(p)
            if not p >= 1:
                raise InputError(f"Minkowski p is {p:g}, which gives no distance. Use a p of at least 1.")
            return cls(next((other for other, power in _POWERS.items() if power == p), name), p)
        if name not in _POWERS:
            raise InputError(f'There is no metric "{name}". {suggestion(str(name), [*_POWERS, "minkowski"])}')
        return cls(name, 2.0 if name == "precomputed" else _POWERS[name])

    def prepare(self, X: np.ndarray) -> np.ndarray:
        """The rows as kernels take them: of unit length for cosine (a zero row stays zero), else unchanged."""
        if self.name != "cosine":
            return X
        lengths = np.sqrt(np.einsum("ij,ij->i", X, X, dtype=np.float64))
        return X / np.where(lengths > 0, lengths, 1).astype(X.dtype)[:, None]
