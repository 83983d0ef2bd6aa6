"""How rows spread about their clusters' centroids, and the scores that need nothing else."""

import math
from typing import NamedTuple

import numpy as np

from ..core.blocks import read_only
from ..jit import vectors as v
from ..jit.compiler import kernel
from ..jit.threads import parallel_ranges

_VALUES_PER_TASK = 2**18  # enough to repay a call from Python
_CENTROIDS_PER_TASK = 16  # their differences from all the others are held at once


class Dispersion(NamedTuple):
    """One entry for each cluster that has rows. A score is NaN where its formula has no finite value."""

    labels: np.ndarray  # (rows,) renumbered so that no cluster is empty
    sizes: np.ndarray
    centroids: np.ndarray
    squares: np.ndarray  # the sum of squared distances to the centroid
    radii: np.ndarray  # the mean distance to the centroid

    @property
    def within_ss(self) -> float:
        return float(self.squares.sum())

    @property
    def between_ss(self) -> float:
        shifted = self.centroids - self.centroids[0]
        return float(self.sizes @ np.square(shifted - self.sizes @ shifted / self.sizes.sum()).sum(axis=1))

    def calinski_harabasz(self) -> float:
        """The variance between clusters over the variance within them. Higher is better."""
        n_rows, k = self.sizes.sum().item(), len(self.sizes)
        return self.between_ss * (n_rows - k) / (self.within_ss * (k - 1)) if k > 1 and self.within_ss else math.nan

    def davies_bouldin(self) -> float:
        """The mean over clusters of the worst (radius + another's radius) / distance apart. Lower is better."""

        def worst(first: int, stop: int) -> np.ndarray:
            apart = np.sqrt(self.squared_separations(slice(first, stop)))
            return ((self.radii[first:stop, None] + self.radii) / np.where(apart > 0, apart, np.inf)).max(axis=1)

        k = len(self.sizes)
        if not 1 < k < len(self.labels):
            return math.nan
        return float(np.concatenate(parallel_ranges(worst, k, _CENTROIDS_PER_TASK)).mean())

    def bic(self) -> float:
        """2 · log-likelihood − parameters · ln n for round Gaussians of one variance (X-means). Higher is better."""
        n_rows, (k, n_features) = self.sizes.sum().item(), self.centroids.shape
        if not self.within_ss:
            return math.nan
        values = n_rows * n_features
        mixing = float(self.sizes @ np.log(self.sizes / n_rows))
        log_likelihood = mixing - values / 2 * (math.log(2 * math.pi * self.within_ss / values) + 1)
        return 2 * log_likelihood - k * (n_features + 1) * math.log(n_rows)

    def squared_separations(self, clusters: int | slice) -> np.ndarray:
        """From the centroids of `clusters` to every centroid."""
        gaps = self.centroids[clusters, None] - self.centroids
        return np.einsum("...f,...f", gaps, gaps)


def dispersion(X: np.ndarray, labels: np.ndarray, weights: np.ndarray | None = None) -> Dispersion:
    """Measure the partition of the float matrix X by `labels`, which are integers from 0. Weights are above 0."""
    X, sizes = read_only(X), np.bincount(labels, weights)
    if not sizes.all():
        labels, sizes = (np.cumsum(sizes > 0) - 1)[labels], sizes[sizes > 0]
    labels, n_features = read_only(labels.astype(np.int32, copy=False)), X.shape[1]

    def totals_about(points: np.ndarray) -> np.ndarray:
        def some_rows(first: int, stop: int) -> np.ndarray:
            totals = np.zeros((len(sizes), n_features + 2))
            own = None if weights is None else read_only(weights[first:stop])
            _add_deviations(X[first:stop], labels[first:stop], own, points, totals)
            return totals

        task_rows = max(_VALUES_PER_TASK // n_features, 64 * len(sizes))
        return np.sum(parallel_ranges(some_rows, len(X), task_rows), axis=0)

    # Measuring from one of its own rows keeps a cluster's offset out of the sums, and gives copies no spread at all.
    members = np.empty(len(sizes), np.intp)
    members[labels] = np.arange(len(X))
    centroids = X[members].astype(np.float64)
    centroids += totals_about(centroids)[:, :n_features] / sizes[:, None]
    squares, distances = totals_about(centroids)[:, n_features:].T
    return Dispersion(labels, sizes, centroids, squares, distances / sizes)


@kernel
def _add_deviations(
    X: np.ndarray, labels: np.ndarray, weights: np.ndarray | None, points: np.ndarray, totals: np.ndarray
) -> None:
    """Add each row's weight times x − p, ‖x − p‖² and ‖x − p‖ to totals[label] (features + 2,); p is points[label]."""
    n_features = X.shape[1]
    in_vectors = n_features - n_features % v.lanes(points)
    for row in range(len(X)):
        cluster, weight, squares = labels[row], 1.0 if weights is None else weights[row], v.splat(points, 0)
        for feature in range(0, in_vectors, v.lanes(points)):
            gaps = v.load_as(X, row * n_features + feature, points) - v.load(points, cluster * n_features + feature)
            at = cluster * totals.shape[1] + feature
            v.store(totals, at, v.load(totals, at) + gaps * weight)
            squares = v.fma(gaps, gaps, squares)
        square = v.lane_sum(squares)
        for feature in range(in_vectors, n_features):
            gap = X[row, feature] - points[cluster, feature]
            totals[cluster, feature] += gap * weight
            square += gap * gap
        totals[cluster, n_features] += square * weight
        totals[cluster, n_features + 1] += math.sqrt(square) * weight
