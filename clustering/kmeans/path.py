"""K-means for K = 1, 2, 3, …, each solution grown from the one before."""

from typing import NamedTuple

import numpy as np

from ..blocks import ArrayBlocks
from ..metrics import Metric
from .fitting import draw_sample, polish_stopping
from .lloyd import Clusters, lloyd
from .search import breathe, improve, settle
from .tally import block_labels, farthest_rows


class PathPoint(NamedTuple):
    centres: np.ndarray  # (K, features) float64, in the units of X
    labels: np.ndarray  # (rows,) int32
    within_ss: float  # the objective: Σ |x − c|ᵖ, which is the within sum of squares when p is 2


class KMeansPath:
    """`path[k]` is a good k-means solution for X, a finite float matrix that has been through `metric.prepare`.

    Solutions are found on demand. The one at k never depends on what else is asked for, and its objective is never
    above the one at k − 1. Past the number of distinct rows, the extra clusters are empty.
    """

    def __init__(self, X: np.ndarray, metric: Metric | None = None, seed: int = 0) -> None:
        self._metric, self._rng = metric or Metric(), np.random.default_rng(seed)
        self._blocks = ArrayBlocks(X)
        self._sample = draw_sample(self._blocks, 16, self._metric, self._rng)
        self._searched = settle(self._sample, np.zeros((1, X.shape[1])))
        self._solutions = [self._polish(self._searched.state.centres)]

    def __getitem__(self, k: int) -> PathPoint:
        while len(self._solutions) < k:
            self._solutions.append(self._next())
        centres, _, objective, _ = self._solutions[k - 1]
        labels = np.concatenate(self._blocks.map(block_labels, centres, self._metric.p))
        return PathPoint(centres + self._blocks.origin, labels, objective)

    def _next(self) -> Clusters:
        last, k = self._solutions[-1], len(self._solutions) + 1
        grown = breathe(self._sample, self._searched.state.centres, k, k - 1, 1, self._rng)
        self._searched = improve(self._sample, grown, 2, self._rng)
        solution = self._polish(self._searched.state.centres)
        if solution.objective > last.objective:
            solution = self._polish(
                np.vstack([last.centres, farthest_rows(self._blocks, last.centres, self._metric.p, 1)[0]])
            )
        return solution

    def _polish(self, centres: np.ndarray) -> Clusters:
        return lloyd(self._blocks, centres, self._metric, polish_stopping(50, 1e-4)).state
