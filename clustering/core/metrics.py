"""How the distance between two rows is measured.

Kernels know Minkowski distances only. Three quantities tie every metric to those. A *length* is the Minkowski distance
between two prepared rows. A *reduced* distance is that before its root is taken, Σ|Δ|ᵖ, or max|Δ| for Chebyshev. A
*distance* is what the user means: for cosine half the squared length, and on a globe the arc over that chord.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...errors import InputError, suggestion

EARTH_RADIUS = 6_371_008.8  # metres: the mean radius of the WGS 84 ellipsoid

_POWERS = {"euclidean": 2.0, "manhattan": 1.0, "chebyshev": math.inf, "cosine": 2.0, "haversine": 2.0}
_ALIASES = {"l2": "euclidean", "l1": "manhattan", "cityblock": "manhattan", "infinity": "chebyshev", "p": "minkowski"}
METRIC_NAMES = (*_POWERS, "minkowski", "precomputed", *_ALIASES)
_GLOBE_RADII = {"haversine": EARTH_RADIUS, "haversine-radians": 1.0}


@dataclass(frozen=True)
class Metric:
    """A Minkowski distance of power `p`, the cosine distance 1 − cos θ, haversine, or distances that the user supplies.

    "haversine" takes latitude and longitude in degrees and gives metres. "haversine-radians" is the estimators' form.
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
        if name not in METRIC_NAMES:
            raise InputError(f'There is no metric "{name}". {suggestion(str(name), METRIC_NAMES)}')
        return cls(name, _POWERS.get(name, 2.0))

    @classmethod
    def for_estimator(cls, name: str, p: float | None = None) -> "Metric":
        """Like `named`, but haversine is in radians on a globe of radius 1, as scikit-learn has it."""
        return cls("haversine-radians") if name == "haversine" else cls.named(name, p)

    @property
    def globe_radius(self) -> float:
        """The radius of the globe on which haversine puts the rows; 0 for any other metric."""
        return _GLOBE_RADII.get(self.name, 0.0)

    @property
    def is_spherical(self) -> bool:
        """Whether prepared rows lie on a sphere, where centres must lie too."""
        return self.name == "cosine" or self.name in _GLOBE_RADII

    @property
    def has_means(self) -> bool:
        """Whether the mean of some prepared rows is their best centre."""
        return self.p == 2 and self.name != "precomputed"

    def prepare(self, X: np.ndarray) -> np.ndarray:
        """The rows as kernels take them. Preparing them again changes nothing but rounding.

        Cosine gives rows of unit length, and leaves a zero row. Haversine gives three float64 columns for its two.
        """
        if self.globe_radius and X.shape[1] != 3:
            return self._on_globe(X.astype(np.float64, copy=False))
        if not self.is_spherical:
            return X
        lengths = np.sqrt(np.einsum("ij,ij->i", X, X, dtype=np.float64)) / (self.globe_radius or 1)
        return X / np.where(lengths > 0, lengths, 1).astype(X.dtype)[:, None]

    def check_features(self, count: int) -> None:
        """Raise InputError unless rows that have yet to be prepared may have `count` features."""
        if self.globe_radius and count != 2:
            raise InputError(f"Haversine takes two features, latitude and then longitude, but there are {count}.")

    def unprepare(self, points: np.ndarray) -> np.ndarray:
        """Prepared points in the columns of the rows: for haversine, as latitude and longitude."""
        if not self.globe_radius:
            return points
        x, y, z = points.T
        angles = np.column_stack([np.arctan2(z, np.hypot(x, y)), np.arctan2(y, x)])
        return np.degrees(angles) if self.name == "haversine" else angles

    def distance(self, reduced: Any) -> Any:
        if self.name == "cosine":
            return reduced / 2
        return reduced if self.p == np.inf else self.distance_at(reduced ** (1 / self.p))

    def reduced(self, distance: Any) -> Any:
        if self.name == "cosine":
            return 2 * distance
        length = self.length(distance)
        return length * length if self.p == 2 else length if self.p == np.inf else length**self.p

    def distance_at(self, length: Any) -> Any:
        """The distance between prepared rows that lie `length` apart."""
        if diameter := 2 * self.globe_radius:
            return np.where(length == np.inf, np.inf, diameter * np.arcsin(np.minimum(length / diameter, 1)))[()]
        return self.distance(length * length) if self.name == "cosine" else length

    def length(self, distance: Any) -> Any:
        """The inverse of `distance_at`. Past half the way round a globe, it is infinite."""
        if diameter := 2 * self.globe_radius:
            angle = np.minimum(distance / diameter, np.pi)
            return np.where(angle > np.pi / 2, np.inf, diameter * np.sin(angle))[()]
        return np.sqrt(self.reduced(distance)) if self.name == "cosine" else distance

    def _on_globe(self, X: np.ndarray) -> np.ndarray:
        self.check_features(X.shape[1])
        if self.name == "haversine" and (beyond := abs(X[:, 0]) > 90).any():
            raise InputError(f"{X[beyond, 0][0]:g} is no latitude. Give latitude and then longitude, in degrees.")
        latitude, longitude = np.ascontiguousarray((np.radians(X) if self.name == "haversine" else X).T)
        parallel = np.cos(latitude)
        points = np.column_stack([parallel * np.cos(longitude), parallel * np.sin(longitude), np.sin(latitude)])
        return self.globe_radius * points
