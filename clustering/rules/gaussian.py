"""A row belongs to the Gaussian with the highest weighted density at it."""

from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np

from ..core.blocks import float64_tiles
from ..core.method import Affine, Assignment, Rule
from ..core.metrics import Metric
from ..jit.threads import parallel_ranges
from ..mixture.gaussians import Components, Precisions
from ..mixture.kernels import label_rows, panel

_CHUNK_VALUES = 1 << 17  # a thread's share of X at a time: 1 MB, which stays in cache from packing to scoring
_UNSEEN_SHARE = 1e-9  # a direction with less of a component's variance than this is one that the map does not reach


@dataclass(frozen=True, eq=False)
class GaussianScore(Rule):
    """The label is the k that maximises ln weights[k] + ln N(x; means[k], covariances[k]), scored in float64."""

    kind: ClassVar[str] = "gaussian-score"
    stored: ClassVar[tuple[str, ...]] = ("weights", "means", "covariances")
    metric: ClassVar[Metric] = Metric()

    weights: np.ndarray  # (K,), positive, adding up to 1
    means: np.ndarray  # (K, d)
    covariances: np.ndarray  # (K, d, d), positive definite; or (K, d), the variances of diagonal ones

    @property
    def n_clusters(self) -> int:
        return len(self.weights)

    @property
    def is_soft(self) -> bool:
        return True

    @property
    def is_compact(self) -> bool:
        """Whether `covariances` holds variances alone."""
        return self.covariances.ndim == 2

    @property
    def components(self) -> Components:
        return Components(self.weights, self.means, self.covariances)

    def assign(self, X: np.ndarray, memberships: bool = False) -> Assignment:
        """Distance is Euclidean, to the component's mean. Confidence is the highest membership."""
        return self.evaluate(X, memberships)[0]

    def moved(self, affine: Affine) -> Self:
        """Directions that the map does not reach, as when it adds a feature, get the unit variance of scaled data."""
        if self.is_compact and all(np.count_nonzero(affine.matrix, axis=axis).max() <= 1 for axis in (0, 1)):
            variances = self.covariances @ affine.matrix**2 + ~affine.matrix.any(axis=0)  # no two features are mixed
            return replace(self, means=affine(self.means), covariances=variances)
        covariances = affine.matrix.T @ self.components.matrices() @ affine.matrix
        lengths = np.linalg.norm(affine.matrix, axis=0)
        directions = affine.matrix / np.where(lengths > 0, lengths, 1)
        reach, axes = np.linalg.eigh(directions.T @ directions)
        unseen = axes[:, reach < _UNSEEN_SHARE]
        return replace(
            self, means=affine(self.means), covariances=(covariances + covariances.mT) / 2 + unseen @ unseen.T
        )

    def evaluate(self, X: np.ndarray, memberships: bool = False) -> tuple[Assignment, np.ndarray]:
        """The assignment, and the logarithm of the mixture's density at each row."""
        (n_rows, n_features), dtype = X.shape, np.dtype(np.float64)
        variances = self.components.variances()
        diagonal = np.count_nonzero(self.covariances) == variances.size
        precisions = Precisions.of(variances if diagonal else self.covariances)
        model = precisions.kernel_model(self.weights, self.means, dtype)
        labels, distance, confidence, density = np.empty(n_rows, np.int32), *(np.empty(n_rows) for _ in range(3))
        shares = np.empty((n_rows, self.n_clusters if memberships else 0))

        def label(start: int, stop: int) -> None:
            outputs = (array[start:stop] for array in (labels, distance, confidence, density, shares))
            label_rows(float64_tiles(X[start:stop]), *model, panel(self.n_clusters, dtype), *outputs)

        parallel_ranges(label, n_rows, max(_CHUNK_VALUES // n_features, 1))
        return Assignment(labels, distance, confidence, shares if memberships else None), density
