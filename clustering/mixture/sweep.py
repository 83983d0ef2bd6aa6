"""Choosing K for a mixture: by BIC where it has a peak, and by the gaps between clusters where it only creeps up.

Gaussians can tile any shape, so on a skewed or boxy table BIC rises with K for as long as there are rows to pay for it.
Its maximum then measures the size of the sample, not the number of clusters.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..core.hysteresis import COMPONENT_GAIN
from ..core.method import Sweep
from ..kmeans.sample import has_distinct
from ..selection.sweep import Partition, sweep_k
from .search import Search

_FIRST_RANGE = 10  # K goes at least this far, one past mclust's default, unless the table is wide
_LIMIT = 100  # and no farther than this unless the user says so
_PAST_PEAK = 3  # worse values of K that make a maximum a peak
_FEW = 6  # components, which make a usable answer even if they are tiles
_WASTED = 0.5  # past a true K, BIC falls by some 0.8 of the new components' penalty; past a tiling, by little
_MATERIAL = 0.1  # of the mean gain in BIC: a component that adds less is a tile, not a cluster


def sweep_mixtures(
    search: Search,
    *,
    k: int | None = None,
    k_min: int | None = None,
    k_max: int | None = None,
    choose: str = "auto",
    previous_k: int | None = None,
    **rest: Any,
) -> Sweep:
    """`sweep_k` over the search's mixtures, with a column of BIC for each model. Its `start` is a `Start`."""

    def mixture_at(size: int) -> Partition:
        runs = search.runs(size)
        by_model = {run.mixture.model: run.bic for run in runs}
        columns = {"bic": runs[0].bic, "log_likelihood": runs[0].log_likelihood}
        columns |= {f"bic_{model.name}": by_model.get(model, np.nan) for model in search.models}
        return Partition(search.labels(size), columns)

    run: Callable[..., Sweep] = partial(
        sweep_k, search.rows, k_min=k_min, k_max=k_max, choose=choose, previous_k=previous_k, **rest
    )
    if k is not None:
        search.grow_to(k)
        sweep = run(mixture_at, k=k)
    elif choose != "auto":
        sweep = run(mixture_at)
    else:
        first = max(k_min or 1, 1)
        bic = _scan(search, first, k_max)
        top = k_max or max(first + len(bic) - 1, previous_k or 0)
        if bic and _has_peak(search, first, bic) and not _unsettles(first, bic, previous_k, len(search.rows)):
            _look_below(search, first, first + int(np.argmax(bic)))
            sweep = run(mixture_at, choose="bic", k_max=top if search.wide else k_max)
        else:
            # Elbows and gaps are read from k-means, since tiles that overlap have neither.
            gaps = run(lambda size: Partition(search.kmeans[size].labels))
            search.grow_to(int(gaps.chosen))
            curve = run(mixture_at, k=int(gaps.chosen), k_max=top).curve
            reason = f"BIC has no firm peak, so K comes from k-means on the same rows: {gaps.reason}"
            sweep = replace(gaps, curve=curve, reason=reason)
    best = np.array([search.runs(int(size))[0].mixture.model.name for size in sweep.curve["k"]])
    return replace(sweep, curve=sweep.curve | {"covariance": best}, start=search.start(int(sweep.chosen)))


def _scan(search: Search, first: int, k_max: int | None) -> list[float]:
    """The best BIC at each K from `first`, until it has peaked or only creeps up."""
    bic: list[float] = []
    for k in range(first, (k_max or _LIMIT) + 1):
        if not has_distinct(search.rows, k):
            break
        bic.append(search.runs(k)[0].bic)
        past = len(bic) - 1 - np.argmax(bic)
        creeping = past == 0 and not _material(bic)[-_PAST_PEAK:].any()
        if k_max is None and (k >= _FIRST_RANGE or search.wide) and (creeping or past >= _PAST_PEAK):
            break
    return bic


def _unsettles(first: int, bic: list[float], previous_k: int | None, n_rows: int) -> bool:
    """Whether the peak would raise the previous K for the sake of a component that adds little."""
    peak = int(np.argmax(bic))
    if previous_k is None or first + peak <= max(previous_k, first):
        return False
    return bic[peak] - bic[peak - 1] < COMPONENT_GAIN * n_rows


def _look_below(search: Search, first: int, peak: int) -> None:
    """Search harder at the peak and under it: a component misplaced at the true K makes K + 1 look best."""
    best = search.deepen(peak)
    for k in range(peak - 1, first - 1, -1):
        if search.deepen(k).bic <= best.bic:
            break
        best = search.deepen(k)


def _has_peak(search: Search, first: int, bic: list[float]) -> bool:
    """Whether BIC is highest at a few components, or just before those that buy next to no likelihood."""
    peak = int(np.argmax(bic))
    if peak + _PAST_PEAK >= len(bic):
        return bool(_material(bic)[peak])
    k, (n_rows, d) = first + peak, search.rows.shape
    model = search.runs(k)[0].mixture.model
    price = (model.n_parameters(k + _PAST_PEAK, d) - model.n_parameters(k, d)) * np.log(n_rows)
    return k <= _FEW or bic[peak] - bic[peak + _PAST_PEAK] > _WASTED * price


def _material(bic: list[float]) -> np.ndarray:
    """Whether each K raised the best BIC so far by a fair share of the mean gain per component."""
    best = np.maximum.accumulate(bic)
    return np.concatenate([[True], np.diff(best) > _MATERIAL * (best[1:] - best[0]) / np.arange(1, len(best))])
