"""Gaussian mixtures in the pipeline."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..core.blocks import Blocks
from ..core.driver import Solution, continued_or_fresh
from ..core.method import BlockMethod, Fit, Previous, Sweep
from ..kmeans.seeding import given_centres
from ..rules.gaussian import GaussianScore
from .em import EM, MAX_ITER, Mixture, default_tolerance
from .gaussians import Moments
from .models import models_named
from .search import Search, Start
from .sweep import sweep_mixtures

_CLEARLY_BETTER = 0.018  # of the objective, so that a continued fit is always within 2 % of a fresh one
_OBJECTIVE_RANGE = (0.25, 1.42)  # per feature. A log density has no natural zero; z-scored rows give at most 1.42
_CONTINUED_TOLERANCE = 1e-3  # per row: past this EM drifts along flat ridges, moving rows for no gain


@dataclass(frozen=True, kw_only=True)
class MixtureMethod(BlockMethod):
    k: int | None = None
    k_min: int | None = None
    k_max: int | None = None
    choose: str = "auto"
    covariance: str = "auto"
    init: Any = "k-means++"
    n_init: int | None = None
    max_iter: int = MAX_ITER
    tol: float | None = None

    def sweep(self, X: np.ndarray, n_rows: int, previous: Previous | None = None, survey: bool = False) -> Sweep:
        init = self.init if isinstance(self.init, str) else given_centres(self.init, self.k, X.shape[1])
        return sweep_mixtures(
            Search(X, models_named(self.covariance), np.random.default_rng(self.seed), init, self.n_init),
            k=self.k if isinstance(init, str) else len(init),
            k_min=self.k_min,
            k_max=self.k_max,
            choose=self.choose,
            seed=self.seed,
            previous_k=previous.rule.n_clusters if previous else None,
            survey=survey,
            n_rows=n_rows,
        )

    def fit(self, blocks: Blocks, sweep: Sweep, previous: Previous | None = None) -> Fit:
        em, notes = EM(blocks, sweep.start.floor), []
        tol = default_tolerance(blocks.n_rows) if self.tol is None else self.tol
        solution = fresh = self._solve(em, sweep.start, tol)
        if earlier := self._earlier_start(previous, sweep.start):
            continued = self._solve(em, earlier, _CONTINUED_TOLERANCE if self.tol is None else tol)
            size = np.clip(abs(fresh.objective), *np.multiply(_OBJECTIVE_RANGE, blocks.n_features))
            solution = continued_or_fresh(continued, fresh, _CLEARLY_BETTER * size)
            if solution is fresh:
                notes.append("A fresh fit was clearly better than the previous model, and replaced it.")
        if not solution.converged:
            notes.append(f"EM had not converged after {self.max_iter} iterations. Raise --max-iter.")
        mixture, log_likelihood = solution.state, -solution.objective * blocks.n_rows
        init = self.init if isinstance(self.init, str) else np.asarray(self.init).tolist()
        params = {"k": mixture.k, "covariance": mixture.model.name, "init": init, "n_init": self.n_init}
        metrics = {
            "log_likelihood": log_likelihood,
            "bic": mixture.bic(log_likelihood, blocks.n_rows),
            "n_parameters": mixture.n_parameters,
            "covariance": mixture.model.name,
            "iterations": solution.n_iter,
            "converged": solution.converged,
        }
        params |= {"max_iter": self.max_iter, "tol": tol}
        return Fit(mixture.rule(blocks.origin), params, metrics, notes=tuple(notes))

    def _solve(self, em: EM, start: Start, tol: float) -> Solution[Mixture]:
        """EM whose last objective is that of the mixture it returns."""
        solution = em.run(start.on(em), self.max_iter, tol)
        if not solution.converged:
            solution.history[-1] = em.expect(solution.state)[0]
        return solution

    def _earlier_start(self, previous: Previous | None, fresh: Start) -> Start | None:
        """The previous model, if it has today's K."""
        if previous is None or not isinstance(rule := previous.rule, GaussianScore):
            return None
        if rule.n_clusters != len(fresh.moments.weights):
            return None
        name = previous.params.get("covariance")
        model = next((model for model in models_named(self.covariance) if model.name == name), fresh.model)
        return Start(model, Moments(rule.weights, rule.means, rule.covariances), fresh.floor)
