"""A whole soft fit: k-means finds the clusters and sets the softness, then the soft iterations take over."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from ..core.blocks import Blocks, float64_tiles
from ..core.checks import check_number, check_option
from ..core.driver import Solution
from ..kmeans.fitting import KMeansSettings, sample_for
from ..kmeans.kernels import nearest_centres
from ..kmeans.relocation import CentreState, Stopping
from ..kmeans.sample import Sample
from ..kmeans.search import settle
from ..kmeans.seeding import seeding_named
from ..rules.centre import NearestCentre
from .kernels import FUZZY, PLAIN, SQUARED, Softness
from .updates import batch, online

DEFAULT_TOL = 1e-8  # soft centres close in geometrically, and this leaves the objective right to about seven digits
_TRIAL = Stopping(max_iter=100, gain=1e-6)  # long enough to see centres collapse, and to rank starts
USUAL_EXPONENT = 2.0
_HALVINGS = 7  # of m − 1 at most: memberships are all but hard by then
# Shares of the gap between the closest k-means centres. Sound soft fits keep about 0.7 or more; collapsing ones lose it
# all. Between the two limits, an exponent is not chosen anew but is kept from a previous run.
_APART, _COLLAPSED = 0.6, 0.3
_FORMS = {"squared": SQUARED, "plain": PLAIN}


class SoftFit(NamedTuple):
    solution: Solution[CentreState]
    settings: "SoftSettings"  # with nothing left to the data
    collapsed: bool  # whether centres that k-means keeps apart ran together


@dataclass(frozen=True)
class SoftSettings:
    """The user's choices for a soft fit. None leaves a number to the data."""

    kmeans: KMeansSettings
    form: int
    strength: float | None
    rate: float | None = 1.0
    is_online: bool = False
    previous_exponent: float | None = None

    @classmethod
    def soft_kmeans(
        cls, kmeans: KMeansSettings, stiffness: Any, learning_rate: Any, update: str, distance: str
    ) -> Self:
        check_option("update", update, ("batch", "online"))
        check_option("distance", distance, _FORMS)
        if stiffness is not None:
            stiffness = check_number("stiffness", stiffness, 0, exclusive=True)
        if learning_rate is not None:
            learning_rate = check_number("learning_rate", learning_rate, 0, exclusive=True, most=1)
        return cls(kmeans, _FORMS[distance], stiffness, learning_rate, update == "online")

    @classmethod
    def fuzzy_cmeans(cls, kmeans: KMeansSettings, m: Any) -> Self:
        return cls(kmeans, FUZZY, None if m is None else check_number("The fuzzy exponent m", m, 1, exclusive=True))

    @property
    def softness(self) -> Softness:
        assert self.strength is not None, "`fit` settles it"
        return Softness(self.form, self.strength)

    def rule(self, centres: np.ndarray) -> NearestCentre:
        if self.form == FUZZY:
            return NearestCentre(centres, fuzziness=self.strength)
        return NearestCentre(centres, stiffness=self.strength, distance="plain" if self.form == PLAIN else "squared")

    def fit(self, blocks: Blocks, k: int, rng: np.random.Generator, hint: np.ndarray | None = None) -> SoftFit:
        """Fit k centres to all the rows. `hint` is as for `KMeansSettings.solve`."""
        # Online, a pass at this rate moves a centre about half as far as a batch step, whatever the number of rows.
        rate = self.rate or (min(0.5 * k / blocks.total_weight, 0.05) if self.is_online else 1.0)
        sample = sample_for(blocks, k, self.kmeans.metric, rng)
        given = self.kmeans.given_start(blocks, k) if self.kmeans.has_centres else None
        hard = (self.kmeans.search(sample, k, rng, hint) if given is None else settle(sample, given)).state
        resolved = replace(self, strength=self.strength or self.soften(sample, hard)[0], rate=rate)
        start = resolved._best_start(sample, hard, rng) if given is None else given
        solution = resolved.run(blocks, start, self.kmeans.stopping(sample, k, DEFAULT_TOL))
        return SoftFit(solution, resolved, _closer(solution.state, hard, _COLLAPSED))

    def run(self, blocks: Blocks, centres: np.ndarray, stopping: Stopping) -> Solution[CentreState]:
        return (online if self.is_online else batch)(blocks, centres, self.softness, stopping, self.rate or 1.0)

    def soften(self, sample: Sample, hard: CentreState) -> tuple[float, Solution[CentreState]]:
        """The strength that suits a k-means solution, unless the user gave one, and the sample's soft fit with it."""
        if self.strength or self.form != FUZZY:
            strengths = [self.strength or self._stiffness(hard)]
        else:
            strengths = [1 + ((self.previous_exponent or USUAL_EXPONENT) - 1) / 2**i for i in range(_HALVINGS)]
        for strength in strengths:
            trial = _try(sample, hard.centres, Softness(self.form, strength))
            if not _closer(trial.state, hard, _COLLAPSED if strength == self.previous_exponent else _APART):
                break
        return strength, trial

    def _stiffness(self, hard: CentreState) -> float:
        """1 / 2σ², as in a mixture of round Gaussians with k-means' variance, or more to keep the closest pair apart.

        Two centres that halve a cloud fall together below a stiffness of about 1.5 / their squared gap (after Rose,
        Gurewitz and Fox, 1990), so it is at least twice that.
        """
        gap = _least_squared_gap(hard.centres) if len(hard.centres) > 1 else 0.0
        variance = hard.variance or gap / 1000 or 1.0  # clusters without spread get hard memberships
        stiffness = max(0.5 / variance, 3 / gap if gap else 0)
        if self.form == PLAIN:
            # d² changes 2d times as fast as d, and this is d midway between the closest pair.
            stiffness *= 2 * np.sqrt(variance * hard.centres.shape[1] + gap / 4)
        return float(stiffness)

    def _best_start(self, sample: Sample, hard: CentreState, rng: np.random.Generator) -> np.ndarray:
        """The best soft fit of the sample, from the k-means solution or from a restart."""
        k, seeding = len(hard.centres), seeding_named(self.kmeans.init)
        restarts = (seeding(sample, k, rng) for _ in range(self.kmeans.restarts(sample, k) - 1))
        trials = (_try(sample, centres, self.softness).state for centres in (hard.centres, *restarts))
        return min(trials, key=lambda trial: (_closer(trial, hard, _COLLAPSED), trial.objective)).centres


def _try(sample: Sample, centres: np.ndarray, softness: Softness) -> Solution[CentreState]:
    return batch(sample.blocks, centres, softness, _TRIAL)


def _least_squared_gap(centres: np.ndarray) -> float:
    return float(nearest_centres(float64_tiles(centres), len(centres), centres, 2).next_cost.min())


def _closer(soft: CentreState, hard: CentreState, share: float) -> bool:
    return _least_squared_gap(soft.centres) < share**2 * _least_squared_gap(hard.centres)
