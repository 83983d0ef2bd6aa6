"""Gaussian mixtures in the pipeline."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ...errors import InputError
from ..core.blocks import Blocks
from ..core.checks import check_count, check_number
from ..core.driver import Solution
from ..core.hysteresis import LIKELIHOOD_GAIN, continued_or_fresh
from ..core.method import Fit, Previous, Rule, Sweep
from ..core.partitioning import PartitioningMethod, cheapest_rows
from ..kmeans.sample import has_distinct
from ..kmeans.seeding import given_centres
from ..rules.gaussian import GaussianScore
from .em import EM, MAX_ITER, Mixture, default_tolerance
from .gaussians import Components, Precisions
from .models import models_named
from .search import Search, Start
from .sweep import sweep_mixtures
from .variance_floor import DEFAULT_SHARE

_OBJECTIVE_RANGE = (0.25, 1.42)  # per feature. A log density has no natural zero; z-scored rows give at most 1.42
_OUTBID = 0.01  # in log density: what a growing component bids above the margin, so that neighbours cannot bid for ever
_LEAST_LOG = -700.0  # of a weight that is still a float
_MATRICES = 26  # of features × features for each component, which a search was measured to hold at its peak
_SWEPT_COMPONENTS = 7  # a sweep holds about as many as a search for this K


@dataclass(frozen=True, kw_only=True)
class MixtureMethod(PartitioningMethod):
    """A Gaussian mixture. `floor_share` is the least variance, as a share of each feature's own."""

    covariance: str = "auto"
    init: Any = "k-means++"
    n_init: int | None = None
    max_iter: int = MAX_ITER
    tol: float | None = None
    floor_share: float = DEFAULT_SHARE
    memory_limit: int | None = None  # bytes

    def __post_init__(self) -> None:
        super().__post_init__()
        models_named(self.covariance)
        check_count("max_iter", self.max_iter)
        check_count("n_init", 1 if self.n_init is None else self.n_init)
        check_number("tol", self.tol or 0, 0)

    def search(self, X: np.ndarray, rng: np.random.Generator) -> Search:
        init = self.init if isinstance(self.init, str) else given_centres(self.init, self.k, X.shape[1])
        return Search(X, models_named(self.covariance), rng, init, self.n_init, self.floor_share)

    def tolerance(self, blocks: Blocks) -> float:
        return default_tolerance(blocks.total_weight) if self.tol is None else self.tol

    def _sweep(self, X: np.ndarray, n_rows: int, previous: Previous | None, whole_curve: bool) -> Sweep:
        k = self.k if isinstance(self.init, str) else len(self.init)
        self._refuse_past_the_limit(k or _SWEPT_COMPONENTS, X.shape[1])
        search = self.search(X, np.random.default_rng(self.seed))
        return sweep_mixtures(search, **self.sweep_options(n_rows, previous, whole_curve, k=k))

    def partition(self, X: np.ndarray) -> np.ndarray | None:
        search = self.search(X, np.random.default_rng(self.seed))
        if not self.k or len(search.rows) < len(X) or not has_distinct(X, self.k):
            return None
        if not search.models[-1].diagonal:  # tilted components may cross, which only splitting finds
            search.grow_to(self.k)
        return search.labels(self.k)

    def _refuse_past_the_limit(self, k: int, n_features: int) -> None:
        """Only a model that the user named can be too large: on wide rows, "auto" tries diagonal ones alone."""
        needed = _MATRICES * k * 8 * n_features**2
        if self.memory_limit and needed > self.memory_limit and not models_named(self.covariance)[0].diagonal:
            raise InputError(
                f"--covariance {self.covariance} on {n_features:,} features needs about {needed / 1e9:.2g} GB, but the "
                f"limit is {self.memory_limit / 1e9:.2g} GB. Use --covariance diag, --pca or a higher --memory-limit."
            )

    def _fit(self, blocks: Blocks, sweep: Sweep, previous: Previous | None) -> Fit:
        em, notes = EM(blocks, sweep.start.floor), []
        tol = self.tolerance(blocks)
        solution = fresh = self._solve(em, sweep.start, tol)
        if previous and (earlier := self._earlier_start(previous, sweep.start)):
            continued = self._solve(em, earlier, LIKELIHOOD_GAIN if self.tol is None else tol)
            size = np.clip(abs(fresh.objective), *np.multiply(_OBJECTIVE_RANGE, blocks.n_features))
            solution = continued_or_fresh(previous, continued, fresh, size)
            if solution is fresh:
                notes.append("A fresh fit was clearly better than the previous model, and replaced it.")
        if not solution.converged:
            notes.append(f"EM had not converged after {self.max_iter} iterations. Raise --max-iter.")
        mixture, log_likelihood = solution.state, -solution.objective * blocks.total_weight
        init = self.init if isinstance(self.init, str) else np.asarray(self.init).tolist()
        params = {"k": mixture.k, "covariance": mixture.model.name, "init": init, "n_init": self.n_init}
        metrics = _figures(mixture, log_likelihood, blocks.total_weight)
        metrics |= {"iterations": solution.n_iter, "converged": solution.converged}
        params |= {"max_iter": self.max_iter, "tol": tol}
        return Fit(mixture.rule(blocks.origin, compact=True), params, metrics, notes=tuple(notes))

    def _solve(self, em: EM, start: Start, tol: float) -> Solution[Mixture]:
        """EM whose last objective is that of the mixture it returns."""
        solution = start.solved(em, self.max_iter, tol)
        if not solution.converged:
            solution.history[-1] = em.expect(solution.state)[0]
        return solution

    def _grown(
        self, rule: Any, X: np.ndarray, labels: np.ndarray, weights: np.ndarray, cluster: int, by: float
    ) -> Rule:
        """Raise the component's weight by just enough to win the rows that it most nearly has."""
        precisions = Precisions.of(rule.covariances)
        squares = [
            np.square((X - mean) * factor.T if rule.is_compact else (X - mean) @ factor.T).sum(axis=1)
            for mean, factor in zip(rule.means, precisions.factors, strict=True)
        ]
        scores = precisions.constants(rule.weights)[:, None] - np.array(squares) / 2
        margins = np.where(labels == cluster, np.inf, scores.max(axis=0) - scores[cluster])
        logs = np.log(rule.weights)
        logs[cluster] += margins[cheapest_rows(margins, weights, by)[-1]] + _OUTBID
        shares = np.exp(np.maximum(logs - logs.max(), _LEAST_LOG))
        return replace(rule, weights=shares / shares.sum())

    def _measured(self, blocks: Blocks, fit: Fit) -> Solution[Fit]:
        rule = fit.rule
        assert isinstance(rule, GaussianScore)
        (model,), n_rows = models_named(fit.params["covariance"]), blocks.total_weight
        components = Components(rule.weights, rule.means - blocks.origin, rule.covariances)
        mixture = Mixture(model, components, Precisions.of(rule.covariances), None)
        objective = EM(blocks, np.zeros(blocks.n_features)).expect(mixture, diagonal=rule.is_compact)[0]
        figures = _figures(mixture, -objective * n_rows, n_rows)
        return Solution(replace(fit, metrics=fit.metrics | figures), [objective], True)

    def _earlier_start(self, previous: Previous, fresh: Start) -> Start | None:
        """The previous model, if it has today's K."""
        if not isinstance(rule := previous.rule, GaussianScore) or rule.n_clusters != len(fresh.moments.weights):
            return None
        name = previous.params.get("covariance")
        model = next((model for model in models_named(self.covariance) if model.name == name), fresh.model)
        return Start(model, Components(rule.weights, rule.means, rule.covariances), fresh.floor)


def _figures(mixture: Mixture, log_likelihood: float, n_rows: float) -> dict[str, Any]:
    return {
        "log_likelihood": log_likelihood,
        "bic": mixture.bic(log_likelihood, n_rows),
        "n_parameters": mixture.n_parameters,
        "covariance": mixture.model.name,
    }
