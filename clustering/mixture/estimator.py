"""Gaussian mixtures with scikit-learn's interface."""

import math
from typing import Any, Self

import numpy as np

from ...errors import InputError
from ..core.blocks import ArrayBlocks
from ..core.checks import check_count, check_number
from ..core.estimator import Estimator
from ..core.inputs import random_generator
from ..kmeans.sample import require_distinct
from .em import EM, MAX_ITER
from .gaussians import Components, Precisions, upper_roots
from .method import MixtureMethod
from .search import Start
from .sweep import sweep_mixtures
from .variance_floor import DEFAULT_SHARE

_INITS = {"kmeans": "k-means++", "random": "random-partition", "random_from_data": "forgy"}  # scikit-learn's names


class GaussianMixture(Estimator):
    """A mixture of Gaussians fitted by EM.

    `covariance_type` is "full", "tied", "diag", "spherical", one of mclust's 14 models, or "auto", as `n_components`
    may be. `reg_covar` is the least variance, as a share of each feature's own. Any `*_init` makes that the only
    start. `n_init` and `tol` default to values that suit the size of X.

    Beside scikit-learn's attributes, a fit has `n_components_`, `covariance_model_`, `n_parameters_`, `log_likelihood_`
    and `labels_`. `lower_bounds_` is the mean log-likelihood at each iteration. `covariances_` and the precisions have
    scikit-learn's shapes for its four names, and are (K, d, d) for any other.
    """

    def __init__(
        self,
        n_components: int | str = 1,
        *,
        covariance_type: str = "full",
        tol: float | None = None,
        reg_covar: float = DEFAULT_SHARE,
        max_iter: int = MAX_ITER,
        n_init: Any = "auto",
        init_params: str = "kmeans",
        weights_init: Any = None,
        means_init: Any = None,
        precisions_init: Any = None,
        random_state: Any = None,
    ) -> None:
        self.n_components, self.covariance_type, self.tol = n_components, covariance_type, tol
        self.reg_covar, self.max_iter, self.n_init, self.init_params = reg_covar, max_iter, n_init, init_params
        self.weights_init, self.means_init, self.precisions_init = weights_init, means_init, precisions_init
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        X = self._rows_to_fit(X)
        k = None if self.n_components == "auto" else check_count("n_components", self.n_components)
        method = MixtureMethod(
            k=k,
            covariance=self.covariance_type,
            init=_INITS.get(self.init_params, self.init_params) if self.means_init is None else self.means_init,
            n_init=None if self.n_init == "auto" else self.n_init,
            max_iter=self.max_iter,
            tol=self.tol,
            floor_share=check_number("reg_covar", self.reg_covar, 0),
        )
        blocks = ArrayBlocks(X)
        require_distinct(blocks, k or 1)
        start = self._start(X, method)
        em = EM(blocks, start.floor)
        solution = start.solved(em, method.max_iter, method.tolerance(blocks))
        mixture = solution.state
        self._rule = rule = mixture.rule(blocks.origin)
        self.weights_, self.means_, self.covariances_ = rule.weights, rule.means, self._compact(rule.covariances)
        roots = Precisions.of(rule.covariances).factors.mT
        self.precisions_cholesky_, self.precisions_ = self._compact(roots), self._compact(roots @ roots.mT)
        self.n_components_, self.covariance_model_ = mixture.k, mixture.model.name
        self.n_parameters_ = mixture.n_parameters
        self.converged_, self.n_iter_ = solution.converged, solution.n_iter
        self.lower_bound_, self.lower_bounds_ = -solution.objective, [-value for value in solution.history]
        assignment, log_density = rule.evaluate(X)
        self.labels_, self.log_likelihood_ = assignment.labels, float(log_density.sum())
        return self

    def predict(self, X: Any) -> np.ndarray:
        X = self._rows_to_predict(X)
        return self._rule.assign(X).labels

    def predict_proba(self, X: Any) -> np.ndarray:
        """Memberships, (rows, K). A row's uncertainty is 1 less its highest."""
        X = self._rows_to_predict(X)
        return np.asarray(self._rule.assign(X, memberships=True).memberships)

    def score_samples(self, X: Any) -> np.ndarray:
        """The log density at each row."""
        X = self._rows_to_predict(X)
        return self._rule.evaluate(X)[1]

    def score(self, X: Any, y: Any = None) -> float:
        """The mean log density."""
        return float(self.score_samples(X).mean())

    def bic(self, X: Any) -> float:
        """scikit-learn's sign: lower is better."""
        log_density = self.score_samples(X)
        return float(-2 * log_density.sum() + self.n_parameters_ * math.log(len(log_density)))

    def aic(self, X: Any) -> float:
        return float(-2 * self.score_samples(X).sum() + 2 * self.n_parameters_)

    def sample(self, n_samples: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """Rows drawn from the mixture, grouped by component, and the component of each."""
        self._check_fitted()
        check_count("n_samples", n_samples)
        rng = random_generator(self.random_state)
        counts, roots = rng.multinomial(n_samples, self.weights_), upper_roots(self._rule.covariances)
        parts = zip(counts, self.means_, roots, strict=True)
        rows = [mean + rng.standard_normal((count, len(mean))) @ root for count, mean, root in parts]
        return np.concatenate(rows), np.repeat(np.arange(len(counts)), counts)

    def _start(self, X: np.ndarray, method: MixtureMethod) -> Start:
        search = method.search(X, rng := random_generator(self.random_state))
        if self.means_init is not None:
            start = search.start(len(self.means_init)) if len(search.models) > 1 else search.plain_start()
        elif method.k:
            start = search.start(method.k)
        else:
            start = sweep_mixtures(search, seed=int(rng.integers(2**31)), n_rows=len(X)).start
        if self.weights_init is None and self.precisions_init is None:
            return start
        return Start(start.model, self._with_given(start.moments), start.floor)

    def _with_given(self, moments: Components) -> Components:
        """The moments with the user's own weights and precisions in their place."""
        if self.weights_init is not None:
            weights = _given("weights_init", self.weights_init, moments.weights.shape)
            if weights.min() <= 0 or not math.isclose(weights.sum(), 1, abs_tol=1e-5):
                raise InputError(f"weights_init is {weights}. Give positive weights that add up to 1.")
            moments = moments._replace(weights=weights / weights.sum())
        if self.precisions_init is not None:
            template = moments.matrices()
            precisions = _given("precisions_init", self.precisions_init, self._compact(template).shape)
            if self.covariance_type in ("diag", "spherical"):
                precisions = precisions.reshape(len(template), -1, 1) * np.eye(template.shape[1])
            try:
                roots = Precisions.of(np.broadcast_to(precisions, template.shape)).factors
            except np.linalg.LinAlgError:
                raise InputError("precisions_init is not positive definite. Give inverses of covariances.") from None
            moments = moments._replace(covariances=roots.mT @ roots)
        return moments

    def _compact(self, matrices: np.ndarray) -> np.ndarray:
        """(K, d, d) in the shape that scikit-learn gives this covariance type."""
        diagonals = matrices.diagonal(axis1=1, axis2=2)
        shapes = {"tied": matrices[0], "diag": diagonals, "spherical": diagonals[:, 0]}
        return shapes.get(self.covariance_type, matrices).copy()


def _given(name: str, values: Any, shape: tuple[int, ...]) -> np.ndarray:
    try:
        array = np.array(values, np.float64)
    except (TypeError, ValueError):
        array = np.array(np.nan)
    if array.shape != shape or not np.isfinite(array).all():
        raise InputError(f"{name} does not suit this mixture. Give finite numbers in the shape {shape}.")
    return array
