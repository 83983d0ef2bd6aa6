"""Choosing K for a mixture: by BIC where it has a peak, and by the gaps between clusters where it only creeps up.

Gaussians can tile any shape, so on a skewed or boxy table BIC rises with K for as long as there are rows to pay for it.
Its maximum then measures the size of the sample, not the number of clusters.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from ..kmeans.sample import has_distinct
from ..method import Sweep
from ..selection.sweep import Partition, sweep_k
from .search import Search

_FIRST_RANGE = 10  # K always goes this far, one past mclust's default
_LIMIT = 100  # and no farther than this unless the user says so
_PAST_PEAK = 3  # worse values of K that make a maximum a peak
_MATERIAL = 0.1  # of the mean gain in BIC: a component that adds less is a tile, not a cluster


def sweep_mixtures(
    search: Search, k: int | None, k_min: int | None = None, k_max: int | None = None, choose: str = "auto", **rest: Any
) -> Sweep:
    """`sweep_k` over the search's mixtures, with a column of BIC for each model. Its `start` is a `Start`."""
    if choose == "auto" and k is None and (top := _range_with_peak(search, k_min or 1, k_max)):
        choose, k_max = "bic", top

    def partition_at(size: int) -> Partition:
        runs = search.runs(size)
        by_model = {run.mixture.model: run.bic for run in runs}
        columns = {"bic": runs[0].bic, "log_likelihood": runs[0].log_likelihood}
        columns |= {f"bic_{model.name}": by_model.get(model, np.nan) for model in search.models}
        return Partition(search.labels(size, search.X), columns)

    sweep = sweep_k(search.X, partition_at, k=k, k_min=k_min, k_max=k_max, choose=choose, **rest)
    best = np.array([search.runs(int(size))[0].mixture.model.name for size in sweep.curve["k"]])
    return replace(sweep, curve=sweep.curve | {"covariance": best}, start=search.start(int(sweep.chosen)))


def _range_with_peak(search: Search, first: int, k_max: int | None) -> int | None:
    """The top of a range of K over which BIC can be trusted. None if it only creeps up."""
    bic: list[float] = []
    for k in range(first, (k_max or _LIMIT) + 1):
        if not has_distinct(search.rows, k):
            break
        bic.append(search.runs(k)[0].bic)
        if k_max is None and k >= _FIRST_RANGE and len(bic) > _PAST_PEAK and not _material(bic)[-_PAST_PEAK:].any():
            break
    if not bic:
        return None
    for position in np.argsort(bic)[-2:]:
        search.deepen(first + int(position))
        bic[position] = search.runs(first + int(position))[0].bic
    peak = int(np.argmax(bic))
    early = first + peak < _FIRST_RANGE and peak + _PAST_PEAK < len(bic)
    return first + len(bic) - 1 if early or _material(bic)[peak] else None


def _material(bic: list[float]) -> np.ndarray:
    """Whether each K raised the best BIC so far by a fair share of the mean gain per component."""
    best = np.maximum.accumulate(bic)
    return np.concatenate([[True], np.diff(best) > _MATERIAL * (best[1:] - best[0]) / np.arange(1, len(best))])
