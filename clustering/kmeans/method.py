"""K-means in the pipeline, and what it shares there with the soft methods."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..core.blocks import ArrayBlocks, Blocks
from ..core.driver import Solution
from ..core.hysteresis import CENTRES_GAIN, continued_or_fresh
from ..core.method import Fit, Previous, Rule, Sweep
from ..core.partitioning import PartitioningMethod, cheapest_rows
from ..rules.centre import NearestCentre
from ..selection.sweep import Partition, sweep_k
from .continuation import carried_centres
from .fitting import KMeansSettings, sample_for
from .lloyd import lloyd
from .path import KMeansPath
from .relocation import CentreState, Stopping
from .sample import Sample
from .seeding import given_centres
from .tally import labels_and_cost, total_cost

_GROWTH_STEPS = 0.002, 0.1  # the least, so that a tie is broken, and the most, so that centres do not leap
_REFIT_RESTARTS = 2  # for a subsample: on real tables, more change the stability by under 0.005 on average


@dataclass(frozen=True, kw_only=True)
class CentreMethod(KMeansSettings, PartitioningMethod):
    """A method whose model is k centres. Centres given as `init` are in scaled units."""

    def __post_init__(self) -> None:
        KMeansSettings.__post_init__(self)
        PartitioningMethod.__post_init__(self)

    def _sweep(self, X: np.ndarray, n_rows: int, previous: Previous | None, whole_curve: bool) -> Sweep:
        k = len(given_centres(self.init, self.k, self.init_width(X.shape[1]))) if self.has_centres else self.k
        one_only = k is not None and not whole_curve and self.k_min is None and self.k_max is None
        path = None if one_only else KMeansPath(X, self.metric, self.seed)
        centres: dict[int, np.ndarray] = {}

        def partition_at(k: int) -> Partition:
            if path is None:
                centres[k], labels = self._fit_one(X, k)
                return Partition(labels)
            centres[k], labels, _ = path[k]
            return Partition(labels, self._curve_columns(path.sample, centres[k] - path.sample.blocks.origin))

        sweep = sweep_k(X, partition_at, **self.sweep_options(n_rows, previous, whole_curve, k=k))
        return replace(sweep, start=centres[int(sweep.chosen)])

    def _fit_one(self, X: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
        blocks = ArrayBlocks(X)
        # Its own stream of draws, so that `fit` searches anew.
        centres = self.solve(blocks, k, np.random.default_rng([self.seed, 1])).state.centres
        return centres + blocks.origin, labels_and_cost(blocks, centres, self.metric.p)[0]

    def _grown(
        self, rule: Any, X: np.ndarray, labels: np.ndarray, weights: np.ndarray, cluster: int, by: float
    ) -> Rule:
        """Draw the centre towards the rows that it most nearly has, and push theirs away (Kohonen's LVQ2, 1990)."""
        centres, sizes = rule.centres.copy(), np.bincount(labels, weights, rule.n_clusters)
        spared = (sizes <= sizes[cluster] + by) & (sizes < sizes.max())
        to_new, to_own = (
            np.linalg.norm(X - ends, self.metric.p, axis=1) for ends in (centres[cluster], centres[labels])
        )
        # Moving both centres by this share of their way to a row makes it equally near to them.
        shares = np.where(spared[labels], np.inf, (to_new - to_own) / np.maximum(to_new + to_own, 1e-300))
        if not len(rows := cheapest_rows(shares, weights, by)):
            return rule
        step, pulls = np.clip(shares[rows[-1]], *_GROWTH_STEPS), weights[rows, None] / weights[rows].sum()
        np.subtract.at(centres, labels[rows], step * pulls * (X[rows] - centres[labels[rows]]))
        centres[cluster] += step * (pulls * (X[rows] - centres[cluster])).sum(axis=0)
        return replace(rule, centres=self.metric.prepare(centres))

    def _measured(self, blocks: Blocks, fit: Fit) -> Solution[Fit]:
        assert isinstance(fit.rule, NearestCentre)
        objective = float(self._objective(blocks, fit.rule))
        return Solution(replace(fit, metrics=fit.metrics | {"objective": objective}), [objective], True)

    def _objective(self, blocks: Blocks, rule: NearestCentre) -> float:
        return total_cost(blocks, rule.centres - blocks.origin, self.metric.p)

    def _curve_columns(self, sample: Sample, centres: np.ndarray) -> dict[str, float]:
        """The method's own figures for the curve, given the k-means solution."""
        return {}

    def _hint(self, blocks: Blocks, sweep: Sweep) -> np.ndarray | None:
        return None if sweep.start is None else sweep.start - blocks.origin

    def _continue(
        self,
        blocks: Blocks,
        previous: Previous | None,
        fresh: Solution[CentreState],
        run: Callable[[np.ndarray, Stopping], Solution[CentreState]],
        scale: float,
    ) -> tuple[Solution[CentreState], tuple[str, ...]]:
        """The solution to publish, and notes on it. Differences in the objective are judged against `scale`."""
        solution, notes = fresh, []
        if previous is not None and isinstance(previous.rule, NearestCentre):
            stopping = Stopping(self.max_iter, self.tol, CENTRES_GAIN)
            sample = sample_for(blocks, len(fresh.state.centres), self.metric, np.random.default_rng(self.seed))
            earlier = previous.rule.centres - blocks.origin
            carried = run(carried_centres(sample, earlier, fresh.state.centres, not previous.keep), stopping)
            solution = continued_or_fresh(previous, carried, fresh, scale)
            if solution is fresh:
                notes.append(
                    f"A fresh fit replaced the previous centres: its objective is {fresh.objective:.6g} "
                    f"against {carried.objective:.6g}."
                )
        if not solution.converged:
            notes.append(f"The centres were still moving after {self.max_iter} iterations. Raise --max-iter.")
        return solution, tuple(notes)

    def _report(
        self, rule: NearestCentre, solution: Solution[CentreState], notes: tuple[str, ...], **params: Any
    ) -> Fit:
        init = np.asarray(self.init, np.float64).tolist() if self.has_centres else self.init
        shared = {"k": rule.n_clusters, "init": init, "n_init": self.n_init, "max_iter": self.max_iter, "tol": self.tol}
        metrics = {
            "iterations": solution.n_iter,
            "converged": solution.converged,
            "objective": float(solution.objective),
        }
        return Fit(rule, shared | params, metrics, notes=notes)


@dataclass(frozen=True, kw_only=True)
class KMeansMethod(CentreMethod):
    def partition(self, X: np.ndarray) -> np.ndarray | None:
        return replace(self, most_restarts=_REFIT_RESTARTS)._fit_one(X, self.k)[1] if self.k else None

    def _fit(self, blocks: Blocks, sweep: Sweep, previous: Previous | None) -> Fit:
        def run(centres: np.ndarray, stopping: Stopping) -> Solution[CentreState]:
            return lloyd(blocks, centres, self.metric, stopping)

        fresh = self.solve(blocks, int(sweep.chosen), np.random.default_rng(self.seed), self._hint(blocks, sweep))
        solution, notes = self._continue(blocks, previous, fresh, run, fresh.objective)
        rule = NearestCentre(solution.state.centres + blocks.origin, self.metric)
        return self._report(rule, solution, notes)
