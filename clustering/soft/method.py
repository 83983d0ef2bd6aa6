"""Soft k-means and fuzzy c-means in the pipeline."""

import math
from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, ClassVar

import numpy as np

from ..core.blocks import Blocks
from ..core.method import Fit, Previous, Sweep
from ..kmeans.method import CentreMethod
from ..kmeans.relocation import Stopping
from ..kmeans.sample import Sample
from .fitting import DEFAULT_TOL, USUAL_EXPONENT, SoftPlan
from .kernels import FUZZY, PLAIN


@dataclass(frozen=True, kw_only=True)
class _SoftMethod(CentreMethod):
    """K is chosen on the k-means solutions that the soft fits start from, and the curve shows both."""

    strength_name: ClassVar[str]
    firmer: ClassVar[str]  # how the user keeps centres apart

    tol: float = DEFAULT_TOL

    @property
    @abstractmethod
    def soft_plan(self) -> SoftPlan: ...

    def fit(self, blocks: Blocks, sweep: Sweep, previous: Previous | None = None) -> Fit:
        rng = np.random.default_rng(self.seed)
        plan = replace(self.soft_plan, previous_exponent=previous.params.get("fuzziness") if previous else None)
        fresh, plan, collapsed = plan.fit(blocks, int(sweep.chosen), rng, self._hint(blocks, sweep))
        # Soft k-means' objective can be near zero or below, so it is judged against the hard cost in the same units.
        mean_cost = fresh.state.variance * blocks.n_features
        hard_cost = blocks.n_rows * (math.sqrt(mean_cost) if plan.form == PLAIN else mean_cost)
        scale = fresh.objective if plan.form == FUZZY else hard_cost
        solution, notes = self._continue(blocks, previous, fresh, partial(plan.run, blocks), scale)
        if collapsed:
            notes += (
                f"With {self.strength_name} {plan.strength:.4g}, some centres fell together, so their clusters cannot "
                f"be told apart. {self.firmer}, or ask for fewer clusters.",
            )
        rule = plan.rule(solution.state.centres + blocks.origin)
        return self._report(rule, solution, notes + self._notes(plan), **self._params(plan))

    def _curve_columns(self, sample: Sample, centres: np.ndarray) -> dict[str, float]:
        strength, soft = self.soft_plan.soften(sample, sample.lloyd(centres, Stopping(max_iter=1)).state)
        return {"objective": soft.objective, self.strength_name: strength}

    def _params(self, plan: SoftPlan) -> dict[str, Any]:
        return {self.strength_name: plan.strength}

    def _notes(self, plan: SoftPlan) -> tuple[str, ...]:
        return ()


@dataclass(frozen=True, kw_only=True)
class SoftKMeansMethod(_SoftMethod):
    strength_name = "stiffness"
    firmer = "Raise --stiffness"

    stiffness: float | None = None
    learning_rate: float | None = None
    update: str = "batch"
    distance: str = "squared"

    @property
    def soft_plan(self) -> SoftPlan:
        return SoftPlan.soft_kmeans(self.plan, self.stiffness, self.learning_rate, self.update, self.distance)

    def _params(self, plan: SoftPlan) -> dict[str, Any]:
        return super()._params(plan) | {"learning_rate": plan.rate, "update": self.update, "distance": self.distance}


@dataclass(frozen=True, kw_only=True)
class FuzzyCMeansMethod(_SoftMethod):
    strength_name = "fuzziness"
    firmer = "Bring --fuzziness nearer to 1"

    fuzziness: float | None = None

    @property
    def soft_plan(self) -> SoftPlan:
        return SoftPlan.fuzzy_cmeans(self.plan, self.fuzziness)

    def _notes(self, plan: SoftPlan) -> tuple[str, ...]:
        if self.fuzziness is None and plan.strength != USUAL_EXPONENT:
            return (f"The fuzziness is {plan.strength:.4g}, because centres fell together at {USUAL_EXPONENT:g}.",)
        return ()
