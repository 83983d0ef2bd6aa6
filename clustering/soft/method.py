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
from ..rules.centre import NearestCentre
from .fitting import DEFAULT_TOL, USUAL_EXPONENT, SoftSettings
from .kernels import FUZZY, PLAIN, block_pulls


@dataclass(frozen=True, kw_only=True)
class _SoftMethod(CentreMethod):
    """K is chosen on the k-means solutions that the soft fits start from, and the curve shows both."""

    strength_name: ClassVar[str]
    firmer: ClassVar[str]  # how the user keeps centres apart

    tol: float = DEFAULT_TOL

    def __post_init__(self) -> None:
        super().__post_init__()
        _ = self.soft_settings  # which checks the rest

    @property
    @abstractmethod
    def soft_settings(self) -> SoftSettings: ...

    def _fit(self, blocks: Blocks, sweep: Sweep, previous: Previous | None) -> Fit:
        rng = np.random.default_rng(self.seed)
        settings = replace(self.soft_settings, previous_exponent=previous.params.get("fuzziness") if previous else None)
        fresh, settings, collapsed = settings.fit(blocks, int(sweep.chosen), rng, self._hint(blocks, sweep))
        # Soft k-means' objective can be near zero or below, so it is judged against the hard cost in the same units.
        mean_cost = fresh.state.variance * blocks.n_features
        hard_cost = blocks.total_weight * (math.sqrt(mean_cost) if settings.form == PLAIN else mean_cost)
        scale = fresh.objective if settings.form == FUZZY else hard_cost
        solution, notes = self._continue(blocks, previous, fresh, partial(settings.run, blocks), scale)
        if collapsed:
            notes += (
                f"With {self.strength_name} {settings.strength:.4g}, some centres fell together, so their clusters "
                f"cannot be told apart. {self.firmer}, or ask for fewer clusters.",
            )
        rule = settings.rule(solution.state.centres + blocks.origin)
        return self._report(rule, solution, notes + self._notes(settings), **self._params(settings))

    def _objective(self, blocks: Blocks, rule: NearestCentre) -> float:
        return blocks.total(block_pulls, rule.centres - blocks.origin, rule.softness)[1]

    def _curve_columns(self, sample: Sample, centres: np.ndarray) -> dict[str, float]:
        strength, soft = self.soft_settings.soften(sample, sample.lloyd(centres, Stopping(max_iter=1)).state)
        return {"objective": soft.objective, self.strength_name: strength}

    def _params(self, settings: SoftSettings) -> dict[str, Any]:
        return {self.strength_name: settings.strength}

    def _notes(self, settings: SoftSettings) -> tuple[str, ...]:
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
    def soft_settings(self) -> SoftSettings:
        return SoftSettings.soft_kmeans(self, self.stiffness, self.learning_rate, self.update, self.distance)

    def _params(self, settings: SoftSettings) -> dict[str, Any]:
        return super()._params(settings) | {
            "learning_rate": settings.rate,
            "update": self.update,
            "distance": self.distance,
        }


@dataclass(frozen=True, kw_only=True)
class FuzzyCMeansMethod(_SoftMethod):
    strength_name = "fuzziness"
    firmer = "Bring --fuzziness nearer to 1"

    fuzziness: float | None = None

    @property
    def soft_settings(self) -> SoftSettings:
        return SoftSettings.fuzzy_cmeans(self, self.fuzziness)

    def _notes(self, settings: SoftSettings) -> tuple[str, ...]:
        if self.fuzziness is None and settings.strength != USUAL_EXPONENT:
            return (f"The fuzziness is {settings.strength:.4g}, because centres fell together at {USUAL_EXPONENT:g}.",)
        return ()
