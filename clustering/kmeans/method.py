"""K-means in the pipeline."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..blocks import Blocks
from ..method import BlockMethod, Fit, Previous, Sweep
from ..rules.centre import NearestCentre
from ..selection.sweep import Partition, sweep_k
from .fitting import Plan
from .path import KMeansPath


@dataclass(frozen=True, kw_only=True)
class KMeansMethod(BlockMethod):
    k: int | None = None
    k_min: int | None = None
    k_max: int | None = None
    choose: str = "auto"
    init: Any = "k-means++"
    n_init: int | None = None
    max_iter: int = 300
    tol: float = 1e-4

    def sweep(self, X: np.ndarray, n_rows: int, previous: Previous | None = None, survey: bool = False) -> Sweep:
        path = KMeansPath(X, self.metric, self.seed)
        sweep = sweep_k(
            X,
            lambda k: Partition(path[k].labels),
            k=self.k,
            k_min=self.k_min,
            k_max=self.k_max,
            choose=self.choose,
            metric=self.metric,
            seed=self.seed,
            previous_k=previous and previous.rule.n_clusters,
            survey=survey,
            n_rows=n_rows,
        )
        return replace(sweep, start=path[int(sweep.chosen)].centres)

    def fit(self, blocks: Blocks, sweep: Sweep, previous: Previous | None = None) -> Fit:
        plan, k = Plan(self.metric, self.init, self.n_init, self.max_iter, self.tol), int(sweep.chosen)
        solution = plan.fit(blocks, k, np.random.default_rng(self.seed), sweep.start - blocks.origin)
        return Fit(
            NearestCentre(solution.state.centres + blocks.origin, self.metric),
            {"k": k, "max_iter": self.max_iter, "tol": self.tol},
            {"iterations": solution.n_iter, "converged": solution.converged, "objective": solution.objective},
        )
