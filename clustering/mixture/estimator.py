"""Gaussian mixtures with scikit-learn's interface."""

import math
from typing import Any, Self

import numpy as np

from ...errors import InputError
from ..core.blocks import ArrayBlocks
from ..core.checks import check_count, check_number
from ..core.estimator import Estimator, count_or_auto, report_progress, threaded, warn_unconverged, weighted_rows
from ..core.inputs import as_weights, random_generator
from ..core.method import Sweep
from ..core.weights import stand_in_rows
from ..kmeans.sample import require_distinct
from .em import EM
from .gaussians import Components, Precisions, upper_roots
from .method import MixtureMethod
from .models import models_named
from .search import Start
from .sweep import sweep_mixtures

_INITS = {"kmeans": "k-means++", "random": "random-partition", "random_from_data": "forgy"}  # scikit-learn's names


class GaussianMixture(Estimator):
    """A mixture of Gaussians fitted by EM, from the best of a search over starts.

    Parameters
    ----------
    n_components : int or "auto"
        "auto" chooses as the pipeline does, by BIC where that has a peak.
    covariance_type : str
        "full", "tied", "diag", "spherical", one of mclust's 14 models such as "EEV", or "auto".
    tol : float, optional
        The gain in mean log-likelihood at which EM stops. By default it suits the size of X.
    reg_covar : float
        The least variance, as a share of each feature's own.
    max_iter : int
        The most iterations on all the rows. 0 leaves the mixture at its start.
    n_init : int or "auto"
        The search counts as one start, and the others follow it. More never fit worse.
    init_params : "kmeans", "k-means++", "random" or "random_from_data"
    weights_init, means_init, precisions_init : arrays in the attributes' shapes, optional
        Any of them makes that the only start.
    warm_start : bool
        Whether another `fit` carries on from the last one.
    random_state : int, Generator or RandomState, optional
        None is a fixed seed.
    n_jobs : int, optional
        The most threads to use: by default, and with −1, all that are allowed. Results do not depend on it.
    verbose, verbose_interval : int
        With `verbose` above 0, prints the lower bound at that interval once the fit has ended.

    Attributes
    ----------
    weights_, means_ : (K,) and (K, features) arrays.
    covariances_, precisions_, precisions_cholesky_ : in scikit-learn's shapes for its four types, else (K, d, d).
    labels_ : (rows,) array
    n_components_, covariance_model_, n_parameters_ : K, mclust's name of the model, and its free parameters.
    log_likelihood_ : of the fitted rows, by weight.
    lower_bound_, lower_bounds_ : the mean log-likelihood at the last iteration, and at each.
    n_iter_, converged_
    sweep_ : if a parameter was "auto", the `curve` of the values tried, with a `verdict` and its `reason`; else None.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(200, 2)) + np.repeat([[0], [10]], 100, axis=0)
    >>> GaussianMixture("auto").fit(X).weights_.round(2).tolist()
    [0.5, 0.5]
    """

    _end: Start  # where the last fit ended
    _reached: float  # and its objective an iteration earlier

    def __init__(
        self,
        n_components: int | str = 1,
        *,
        covariance_type: str = "full",
        tol: float | None = None,
        reg_covar: float = MixtureMethod.floor_share,
        max_iter: int = MixtureMethod.max_iter,
        n_init: Any = "auto",
        init_params: str = "kmeans",
        weights_init: Any = None,
        means_init: Any = None,
        precisions_init: Any = None,
        warm_start: bool = False,
        random_state: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        verbose_interval: int = 10,
    ) -> None:
        self.n_components, self.covariance_type, self.tol = n_components, covariance_type, tol
        self.reg_covar, self.max_iter, self.n_init, self.init_params = reg_covar, max_iter, n_init, init_params
        self.weights_init, self.means_init, self.precisions_init = weights_init, means_init, precisions_init
        self.warm_start, self.random_state, self.n_jobs = warm_start, random_state, n_jobs
        self.verbose, self.verbose_interval = verbose, verbose_interval

    @threaded
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit the mixture to X. A row of `sample_weight` 3 counts as three copies, and one of 0 is only labelled."""
        X, k = self._rows_to_fit(X), count_or_auto("n_components", self.n_components)
        given, max_iter = as_weights(sample_weight, len(X)), check_count("max_iter", self.max_iter, 0)
        rows, weights = weighted_rows(X, given)
        method = MixtureMethod(
            k=k,
            covariance=self.covariance_type,
            init=_INITS.get(self.init_params, self.init_params) if self.means_init is None else self.means_init,
            n_init=None if self.n_init == "auto" else self.n_init,
            tol=self.tol,
            floor_share=check_number("reg_covar", self.reg_covar, 0),
        )
        blocks = ArrayBlocks(rows, None, weights)
        self.sweep_: Sweep | None = None
        require_distinct(blocks, k or 1)
        if start := self._warm_start(method):
            em = EM(blocks, start.floor)
            solution = em.run(start.on(em)._replace(reached=self._reached), max_iter, method.tolerance(blocks))
        else:
            start = self._start(rows if weights is None else rows[stand_in_rows(weights, clusters=k or 2)], method)
            solution = start.solved(em := EM(blocks, start.floor), max_iter, method.tolerance(blocks))
        mixture, history = solution.state, solution.history or [em.expect(solution.state)[0]]
        moments = mixture.moments._replace(means=mixture.moments.means + blocks.origin)
        self._end, self._reached = Start(mixture.model, moments, start.floor), mixture.reached
        self._rule = rule = mixture.rule(blocks.origin)
        self.weights_, self.means_, self.covariances_ = rule.weights, rule.means, self._compact(rule.covariances)
        roots = Precisions.of(rule.covariances).factors.mT
        self.precisions_cholesky_, self.precisions_ = self._compact(roots), self._compact(roots @ roots.mT)
        self.n_components_, self.covariance_model_ = mixture.k, mixture.model.name
        self.n_parameters_ = mixture.n_parameters
        self.converged_, self.n_iter_ = solution.converged, solution.n_iter
        self.lower_bound_, self.lower_bounds_ = -history[-1], [-value for value in solution.history]
        assignment, log_density = rule.evaluate(X)
        self.labels_, self.log_likelihood_ = (
            assignment.labels,
            float(np.sum(log_density * (1 if given is None else given))),
        )
        report_progress(self.verbose, "lower bound", self.lower_bounds_, self.converged_, self.verbose_interval)
        if max_iter and not self.converged_:
            warn_unconverged(f"EM did not converge in {max_iter} iteration(s). Raise max_iter or tol.")
        return self

    @threaded
    def predict(self, X: Any) -> np.ndarray:
        """Each row's likeliest component."""
        X = self._rows_to_predict(X)
        return self._rule.assign(X).labels

    @threaded
    def predict_proba(self, X: Any) -> np.ndarray:
        """Memberships, (rows, K). A row's uncertainty is 1 less its highest."""
        X = self._rows_to_predict(X)
        return np.asarray(self._rule.assign(X, memberships=True).memberships)

    @threaded
    def score_samples(self, X: Any) -> np.ndarray:
        """The log density at each row."""
        X = self._rows_to_predict(X)
        return self._rule.evaluate(X)[1]

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """The mean log density."""
        log_density = self.score_samples(X)
        return float(np.average(log_density, weights=as_weights(sample_weight, len(log_density))))

    def bic(self, X: Any) -> float:
        """The Bayesian information criterion, with scikit-learn's sign: lower is better."""
        log_density = self.score_samples(X)
        return float(-2 * log_density.sum() + self.n_parameters_ * math.log(len(log_density)))

    def aic(self, X: Any) -> float:
        """Akaike's information criterion: lower is better."""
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

    def _warm_start(self, method: MixtureMethod) -> Start | None:
        """Where the last fit ended, if that is wanted and suits the parameters as they are now."""
        if not (self.warm_start and hasattr(self, "_end")):
            return None
        suits = self.means_.shape == (method.k or self.n_components_, self.n_features_in_)
        return self._end if suits and self._end.model in models_named(self.covariance_type) else None

    def _start(self, X: np.ndarray, method: MixtureMethod) -> Start:
        search = method.search(X, rng := random_generator(self.random_state))
        if self.means_init is not None:
            start = search.start(len(self.means_init)) if len(search.models) > 1 else search.plain_start()
        elif method.k:
            start = search.start(method.k)
        else:
            sweep = sweep_mixtures(search, seed=int(rng.integers(2**31)), n_rows=len(X))
            start, self.sweep_ = sweep.start, sweep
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
