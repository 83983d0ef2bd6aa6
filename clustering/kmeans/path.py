"""K-means for K = 1, 2, 3, …, each solution grown from the one before."""

from typing import NamedTuple

import numpy as np

from ..core.blocks import ArrayBlocks
from ..core.metrics import Metric
from .fitting import POLISH_GAIN, draw_sample
from .lloyd import lloyd
from .relocation import CentreState, Stopping
from .search import breathe, improve, settle
from .tally import farthest_rows, labels_and_cost

_SAMPLED_FOR = 16  # clusters: the sample is drawn before anyone knows how far the path will go
# Past this, wide rows get no further breaths: the one that adds each centre already splits every cluster.
_BRISK_EFFORT, _WIDE = 1 / 8, 64
_POLISH = Stopping(max_iter=50, gain=POLISH_GAIN, rough=True)


class PathPoint(NamedTuple):
    centres: np.ndarray  # (K, features) float64, in the units of X
    labels: np.ndarray  # (rows,) int32
    within_ss: float  # the objective Σ |x − c|ᵖ, which is the within sum of squares when p is 2


class KMeansPath:
    """`path[k]` is a good k-means solution for X, a finite float matrix that has been through `metric.prepare`.

    Solutions are found on demand. The one at k never depends on what else is asked for, and its objective is never
    above the one at k − 1. Past the number of distinct rows, the extra clusters are empty.
    """

    def __init__(self, X: np.ndarray, metric: Metric | None = None, seed: int = 0) -> None:
        self._metric, self._rng = metric or Metric(), np.random.default_rng(seed)
        self._blocks = ArrayBlocks(X)
        self.sample = draw_sample(self._blocks, _SAMPLED_FOR, self._metric, self._rng)
        self._searched = settle(self.sample, np.zeros((1, X.shape[1])))
        self._solutions = [self._polish(self._searched.state.centres)]

    def __getitem__(self, k: int) -> PathPoint:
        if k < 1:
            raise IndexError("The path starts at K = 1.")
        while len(self._solutions) < k:
            self._solutions.append(self._next())
        solution = self._solutions[k - 1]
        labels, _ = labels_and_cost(self._blocks, solution.centres, self._metric.p)
        return PathPoint(solution.centres + self._blocks.origin, labels, solution.objective)

    def _next(self) -> CentreState:
        last, k = self._solutions[-1], len(self._solutions) + 1
        if last.objective > 0:
            grown = breathe(self.sample, self._searched.state.centres, k, k - 1, 1, self._rng)
            # Breaths are cheap at small K, where one misplaced centre also weighs most.
            patience = 4 if k <= 8 else 2
            if self.sample.effort(k) > _BRISK_EFFORT and self.sample.rows.shape[1] >= _WIDE:
                patience = int(k <= 8)
            self._searched = improve(self.sample, grown, patience, self._rng)
            solution = self._polish(self._searched.state.centres)
            if solution.objective >= last.objective:
                # One more centre, on the costliest row, cannot do worse than the last solution.
                far, _ = farthest_rows(self._blocks, last.centres, self._metric.p, 1)
                solution = self._polish(np.concatenate([last.centres, far]))
            if solution.objective < last.objective:
                return solution
        return last._replace(centres=np.concatenate([last.centres, last.centres[:1]]))

    def _polish(self, centres: np.ndarray) -> CentreState:
        return lloyd(self._blocks, centres, self._metric, _POLISH).state
