"""Expectation-maximisation over blocks: one pass gathers the statistics, and the model's M-step does the rest."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..core.blocks import Block, Blocks
from ..core.driver import Solution, Step, converge
from ..rules.gaussian import GaussianScore
from . import tied
from .gaussians import Components, Precisions
from .kernels import gather_statistics, panel
from .models import CovarianceModel, Frame

MAX_ITER = 500
_LEAST_COUNT = 1e-10  # of rows: a component that has lost them all keeps its place, and a weight with a logarithm

_WIDEST_MATRICES = 128  # features, up to which a diagonal model is stored like any other


class Mixture(NamedTuple):
    """The state of EM. Its means are less the blocks' origin."""

    model: CovarianceModel
    moments: Components
    precisions: Precisions
    frame: Frame | None
    reached: float = math.inf  # the objective one iteration ago

    @property
    def k(self) -> int:
        return len(self.moments.weights)

    @property
    def n_parameters(self) -> int:
        return self.model.n_parameters(*self.moments.means.shape)

    def bic(self, log_likelihood: float, n_rows: float) -> float:
        """mclust's sign: higher is better."""
        return 2 * log_likelihood - self.n_parameters * math.log(n_rows)

    def rule(self, origin: np.ndarray, compact: bool = False) -> GaussianScore:
        """With `compact`, a wide diagonal model keeps its variances alone, where matrices would take gigabytes."""
        if compact and self.moments.diagonal and len(origin) > _WIDEST_MATRICES:
            return GaussianScore(self.moments.weights, self.moments.means + origin, self.moments.covariances)
        covariances = self.moments.matrices()
        return GaussianScore(self.moments.weights, self.moments.means + origin, (covariances + covariances.mT) / 2)


def default_tolerance(n_rows: float) -> float:
    """In log-likelihood per row. A small table gets two exact decimals of its total; a large one, few passes."""
    return min(max(n_rows / 1e9, 1e-7), 1e-4)


@dataclass(frozen=True)
class EM:
    """EM on some rows, above a variance floor. The objective is minus the mean log-likelihood of a row."""

    blocks: Blocks
    floor: np.ndarray

    def begin(self, model: CovarianceModel, start: Components) -> Mixture:
        """The mixture of this model that is nearest to any components."""
        scatters = start.variances() if model.diagonal else start.matrices()
        covariances, frame = model.estimate(start.weights, scatters, self.floor, None)
        return Mixture(model, start._replace(covariances=covariances), Precisions.of(covariances), frame)

    def run(self, mixture: Mixture, max_iter: int, tol: float) -> Solution[Mixture]:
        """Iterate until the objective changes by less than `tol`. Each objective is from before its M-step."""

        def step(current: Mixture) -> Step[Mixture]:
            objective, observed = self._expect_tied(current) if self._is_tied(current) else self.expect(current)
            if abs(current.reached - objective) < tol:
                return Step(current, objective, True)
            return Step(self._maximise(current, observed, objective), objective, False)

        return converge(step, mixture, max_iter)

    def expect(self, mixture: Mixture, diagonal: bool = True) -> tuple[float, Components]:
        """One pass: the objective, and the moments of the rows as the mixture shares them out.

        A diagonal model gives variances only, unless `diagonal` is False.
        """
        diagonal &= mixture.model.diagonal
        (weights, means, _), n_rows, d = mixture.moments, self.blocks.total_weight, self.blocks.n_features
        model = mixture.precisions.kernel_model(weights, means, self.blocks.dtype)
        log_likelihood, counts, sums, products = self.blocks.total(_statistics, *model, diagonal)
        counts = np.maximum(counts, self._least_count)
        shifts, squares = sums / counts[:, None], products[:, :d, :d] / counts[:, None, None]
        if diagonal:
            scatters = squares[:, :, 0] - shifts**2
        else:
            scatters = np.where(np.tri(d, dtype=bool), squares, squares.mT) - shifts[:, :, None] * shifts[:, None]
        return -log_likelihood / n_rows, Components(counts / counts.sum(), model[0] + shifts, scatters)

    @property
    def _least_count(self) -> float:
        return _LEAST_COUNT * self.blocks.least_weight

    def _is_tied(self, mixture: Mixture) -> bool:
        """Whether the shortcut for a shared covariance applies, pays and is accurate."""
        if mixture.model.name != "EEE" or self.blocks.n_features < tied.LEAST_FEATURES:
            return False
        return bool((self._second_moments.diagonal() < tied.MOST_CANCELLED * self.floor).all())

    @cached_property
    def _second_moments(self) -> np.ndarray:
        return tied.second_moments(self.blocks)

    def _expect_tied(self, mixture: Mixture) -> tuple[float, Components]:
        """Like `expect`, but every component has the pooled scatter."""
        (weights, means, _), factor, n_rows = mixture.moments, mixture.precisions.factors[0], self.blocks.total_weight
        whitened = means @ factor.T
        constants = mixture.precisions.constants(weights) - np.square(whitened).sum(axis=1) / 2
        linear, counts, sums = self.blocks.total(tied.linear_statistics, whitened @ factor, constants)
        quadratic = np.einsum("ij,ij", factor @ self._second_moments, factor) / 2
        means = np.where(counts[:, None] > self._least_count, sums / counts[:, None], means)
        weights = np.maximum(counts, self._least_count) / n_rows
        pooled = self._second_moments - means.T * weights @ means
        return quadratic - linear / n_rows, Components(weights, means, pooled[None].repeat(len(means), axis=0))

    def _maximise(self, current: Mixture, observed: Components, objective: float) -> Mixture:
        covariances, frame = current.model.estimate(observed.weights, observed.covariances, self.floor, current.frame)
        precisions = Precisions.of(covariances)
        # Taking an approximate M-step only if it fits better keeps the likelihood from falling.
        if not current.model.exact_at_floor and _misfit(precisions, observed) > _misfit(current.precisions, observed):
            covariances, precisions, frame = current.moments.covariances, current.precisions, current.frame
        return Mixture(current.model, observed._replace(covariances=covariances), precisions, frame, objective)


def _misfit(precisions: Precisions, observed: Components) -> float:
    """Σ weight · (ln det Σ + trace Σ⁻¹ S): what the M-step for covariances Σ minimises, given scatters S."""
    factors = precisions.factors
    scaled = factors * observed.covariances[:, :, None] if observed.diagonal else factors @ observed.covariances
    return observed.weights @ (precisions.log_determinants + np.einsum("kij,kij->k", scaled, factors))


def _statistics(
    block: Block, means: np.ndarray, factors: np.ndarray, constants: np.ndarray, diagonal: bool
) -> tuple[Any, ...]:
    k, d = means.shape
    padded = -(-d // 4) * 4
    space = panel(k + padded, means.dtype)
    sums = (np.zeros(k), np.zeros((k, d)), np.zeros((k, d, 1) if diagonal else (k, padded, padded)))
    rows = block.tiles, block.n_rows, block.weights
    return gather_statistics(*rows, means, factors, constants, space[:k], space[k:], *sums), *sums
