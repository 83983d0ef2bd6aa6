"""The last word of the verdict on clusters without gaps: a segmentation of related columns, or an arbitrary cut."""

from dataclasses import replace

import numpy as np

from ..core.blocks import sample_indices
from ..core.method import Sweep
from .choose_k import HANDFUL
from .segmentation import Segmentations
from .stability import STABLE

_ROWS = 2_048


def judged(sweep: Sweep, rows: np.ndarray | None, stability: float, seed: int) -> Sweep:
    """The sweep, with what subsamples and shuffled columns say of its clusters. `rows` is None for distances."""
    if sweep.verdict == "none" or np.isnan(stability):
        return sweep
    holds = f"stable ({stability:.2f})" if stability >= STABLE else f"unstable ({stability:.2f})"
    if not sweep.gapless or rows is None:
        if stability >= STABLE:
            return sweep
        return replace(sweep, verdict="weak", reason=f"{sweep.reason} Over subsamples the clusters are {holds}.")
    k = min(int(sweep.chosen), HANDFUL)
    segmentations = Segmentations(rows[sample_indices(len(rows), _ROWS, np.random.default_rng(seed))], seed)
    real, chance = segmentations.explained(k), segmentations.explained_by_chance(k)
    shares = f"{k} segments explain {real:.0%} of the variance, against {chance:.0%} with the columns shuffled"
    if not segmentations.is_related(k):
        advice = "The columns hardly go together, so bands of one or two of them would serve as well."
        return replace(
            sweep, verdict="none", reason=f"{sweep.reason} The cut is arbitrary: {shares}.", advice=(advice,)
        )
    kind = "a stable" if stability >= STABLE else "an unstable"
    return replace(sweep, reason=f"{sweep.reason} It is {kind} segmentation of related columns: {shares}.")
