"""Soft k-means and fuzzy c-means with scikit-learn's interface."""

from typing import Any

import numpy as np

from ..core.blocks import ArrayBlocks
from ..core.driver import Solution
from ..core.estimator import threaded
from ..core.inputs import random_generator
from ..kmeans.estimator import CentreEstimator
from ..kmeans.relocation import CentreState
from .method import FuzzyCMeansMethod, SoftKMeansMethod


class _SoftEstimator(CentreEstimator):
    @threaded
    def predict_proba(self, X: Any) -> np.ndarray:
        """Each row's memberships, which sum to 1."""
        X = self._rows_to_predict(X)
        return np.asarray(self._settings.rule(self.cluster_centers_).assign(X, memberships=True).memberships)

    def _solve(self, method: Any, blocks: ArrayBlocks, k: int, hint: np.ndarray | None) -> Solution[CentreState]:
        rng = random_generator(self.random_state)
        solution, self._settings, self.collapsed_ = method.soft_settings.fit(blocks, k, rng, hint)
        self.objective_ = float(solution.objective)
        return solution


class SoftKMeans(_SoftEstimator):
    """K-means in which memberships are softmax(−stiffness · δ), and a row pulls each centre by its membership.

    Parameters
    ----------
    n_clusters : int or "auto"
        "auto" chooses as the pipeline does.
    stiffness : float, optional
        By default that of round Gaussians with k-means' variance, or more to keep the closest centres apart.
    learning_rate : float, optional
        The share of a pull that a centre moves: by default 1 for batches, and online a rate that falls with the rows.
    update : "batch" or "online"
        Whether the centres move after each pass, or after each row.
    distance : "squared" or "plain"
        Whether δ is the squared distance or the distance.
    init : str, (clusters, features) array or function
        "k-means++", "forgy" (or "random"), "random-points" or "random-partition" starts a search. Centres, or a
        function `init(X, k, random_state)` that returns them, start plain iterations.
    n_init : int or "auto"
        How many searches to make. "auto" makes as many as are cheap, up to 10.
    max_iter : int
        The most passes over all the rows.
    tol : float
        Passes end once the centres' squared movement is below this share of the variance within clusters.
    warm_start : bool
        Whether another `fit` starts from the last one's centres.
    random_state : int, Generator or RandomState, optional
        None is a fixed seed.
    n_jobs : int, optional
        The most threads to use: by default, and with −1, all that are allowed. Results do not depend on it.

    Attributes
    ----------
    cluster_centers_, labels_, inertia_, n_clusters_, n_iter_, converged_, sweep_ : as for `KMeans`.
    stiffness_ : the stiffness that was used.
    objective_ : −Σ log Σ exp(−stiffness · δ) / stiffness.
    collapsed_ : whether some centres fell together.

    Examples
    --------
    >>> SoftKMeans(2).fit([[0], [1], [9], [10]]).predict_proba([[5]]).round(2).tolist()
    [[0.5, 0.5]]
    """

    def __init__(
        self,
        n_clusters: int | str = 8,
        *,
        stiffness: float | None = None,
        learning_rate: float | None = None,
        update: str = SoftKMeansMethod.update,
        distance: str = SoftKMeansMethod.distance,
        init: Any = SoftKMeansMethod.init,
        n_init: int | str = "auto",
        max_iter: int = SoftKMeansMethod.max_iter,
        tol: float = SoftKMeansMethod.tol,
        warm_start: bool = False,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.stiffness, self.learning_rate, self.update, self.distance = stiffness, learning_rate, update, distance
        self.n_clusters, self.init, self.n_init, self.max_iter, self.tol = n_clusters, init, n_init, max_iter, tol
        self.warm_start, self.random_state, self.n_jobs = warm_start, random_state, n_jobs

    @property
    def stiffness_(self) -> float:
        return self._settings.softness.strength

    def _method(self, **shared: Any) -> SoftKMeansMethod:
        own = {name: getattr(self, name) for name in ("stiffness", "learning_rate", "update", "distance")}
        return SoftKMeansMethod(**own, **shared)


class FuzzyCMeans(_SoftEstimator):
    """Bezdek's fuzzy c-means, in which memberships are proportional to distance^(−2 / (m − 1)).

    Parameters
    ----------
    n_clusters : int or "auto"
        "auto" chooses as the pipeline does.
    m : float, optional
        The fuzzy exponent, above 1. By default 2, or less where centres would fall together at 2.
    init : str, (clusters, features) array or function
        "k-means++", "forgy" (or "random"), "random-points" or "random-partition" starts a search. Centres, or a
        function `init(X, k, random_state)` that returns them, start plain iterations.
    n_init : int or "auto"
        How many searches to make. "auto" makes as many as are cheap, up to 10.
    max_iter : int
        The most passes over all the rows.
    tol : float
        Passes end once the centres' squared movement is below this share of the variance within clusters.
    warm_start : bool
        Whether another `fit` starts from the last one's centres.
    random_state : int, Generator or RandomState, optional
        None is a fixed seed.
    n_jobs : int, optional
        The most threads to use: by default, and with −1, all that are allowed. Results do not depend on it.

    Attributes
    ----------
    cluster_centers_, labels_, inertia_, n_clusters_, n_iter_, converged_, sweep_ : as for `KMeans`.
    m_ : the exponent that was used.
    objective_ : Σ membershipᵐ · distance².
    collapsed_ : whether some centres fell together.

    Examples
    --------
    >>> FuzzyCMeans(2).fit([[0], [1], [9], [10]]).predict_proba([[5]]).round(2).tolist()
    [[0.5, 0.5]]
    """

    def __init__(
        self,
        n_clusters: int | str = 8,
        *,
        m: float | None = None,
        init: Any = FuzzyCMeansMethod.init,
        n_init: int | str = "auto",
        max_iter: int = FuzzyCMeansMethod.max_iter,
        tol: float = FuzzyCMeansMethod.tol,
        warm_start: bool = False,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_clusters, self.init, self.n_init, self.max_iter, self.tol = n_clusters, init, n_init, max_iter, tol
        self.m, self.warm_start, self.random_state, self.n_jobs = m, warm_start, random_state, n_jobs

    @property
    def m_(self) -> float:
        return self._settings.softness.strength

    def _method(self, **shared: Any) -> FuzzyCMeansMethod:
        return FuzzyCMeansMethod(fuzziness=self.m, **shared)
