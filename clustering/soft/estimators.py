"""Soft k-means and fuzzy c-means with scikit-learn's interface."""

from typing import Any, Self

import numpy as np

from ..core.inputs import random_generator
from ..core.metrics import Metric
from ..kmeans.estimator import CentreEstimator
from ..kmeans.fitting import KMeansSettings
from .fitting import DEFAULT_TOL, SoftSettings


class _SoftEstimator(CentreEstimator):
    random_state: Any

    def fit(self, X: Any, y: Any = None) -> Self:
        blocks, k, plan = self._begin(X, Metric())
        solution, self._plan, self.collapsed_ = self._soft_plan(plan).fit(
            blocks, k, random_generator(self.random_state)
        )
        self.objective_ = float(solution.objective)
        self._finish(blocks, solution)
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Each row's memberships, which sum to 1."""
        X = self._rows_to_predict(X)
        memberships = self._plan.rule(self.cluster_centers_).assign(X, memberships=True).memberships
        assert memberships is not None
        return memberships

    def _soft_plan(self, plan: KMeansSettings) -> SoftSettings:
        raise NotImplementedError


class SoftKMeans(_SoftEstimator):
    """K-means in which memberships are softmax(−stiffness · δ), with δ the "squared" or "plain" `distance`.

    A row pulls a centre by learning_rate · membership · (row − centre). The "online" `update` moves it after each row;
    "batch" adds up the pulls and divides by the total membership. None takes the stiffness from the data, and gives a
    batch rate of 1 or an online rate that falls with the number of rows.

    After `fit`, beside the attributes of `KMeans`: `stiffness_`, `collapsed_`, which says that some centres fell
    together, and `objective_`, which is −Σ log Σ exp(−stiffness · δ) / stiffness.
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        stiffness: float | None = None,
        learning_rate: float | None = None,
        update: str = "batch",
        distance: str = "squared",
        init: Any = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = DEFAULT_TOL,
        random_state: Any = None,
    ) -> None:
        self.stiffness, self.learning_rate, self.update, self.distance = stiffness, learning_rate, update, distance
        self.n_clusters, self.init, self.n_init, self.max_iter, self.tol = n_clusters, init, n_init, max_iter, tol
        self.random_state = random_state

    @property
    def stiffness_(self) -> float:
        return self._plan.softness.strength

    def _soft_plan(self, plan: KMeansSettings) -> SoftSettings:
        return SoftSettings.soft_kmeans(plan, self.stiffness, self.learning_rate, self.update, self.distance)


class FuzzyCMeans(_SoftEstimator):
    """Bezdek's fuzzy c-means. The exponent `m` defaults to 2, or less where centres would fall together at 2.

    After `fit`, beside the attributes of `KMeans`: `m_`, `objective_` (Σ membershipᵐ · d²) and `collapsed_`, which says
    that some centres fell together.
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        m: float | None = None,
        init: Any = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = DEFAULT_TOL,
        random_state: Any = None,
    ) -> None:
        self.n_clusters, self.init, self.n_init, self.max_iter, self.tol = n_clusters, init, n_init, max_iter, tol
        self.m, self.random_state = m, random_state

    @property
    def m_(self) -> float:
        return self._plan.softness.strength

    def _soft_plan(self, plan: KMeansSettings) -> SoftSettings:
        return SoftSettings.fuzzy_cmeans(plan, self.m)
