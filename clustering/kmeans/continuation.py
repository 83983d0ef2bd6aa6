"""Carrying yesterday's centres on to today's rows, while moving as few rows as will do."""

import numpy as np

from ..core.hysteresis import OBJECTIVE_MARGIN
from .lloyd import on_sphere
from .moves import merged
from .sample import Sample

_MAX_SWAPS = 4  # past this many, the table has changed too much for its centres to be worth keeping


def carried_centres(sample: Sample, previous: np.ndarray, fresh: np.ndarray, may_swap: bool) -> np.ndarray:
    """The previous centres, brought to as many as `fresh` has, as a start for today's iterations.

    Where swapping a centre for a fresh one clearly pays, it is swapped before anything moves. So when one cluster
    vanishes and another appears, the newcomer's rows never drag the other centres away.
    """
    centres = previous[_sizes(sample, previous) > 0]
    while len(centres) < len(fresh):
        centres = _with_best_of(sample, centres, fresh)
    centres = _reduced(sample, centres, len(fresh))
    worthwhile = OBJECTIVE_MARGIN / 2 * _cost(sample, fresh)  # half: the iterations that follow add to the saving
    for _ in range(_MAX_SWAPS * may_swap):
        swapped = _reduced(sample, _with_best_of(sample, centres, fresh), len(fresh))
        if _cost(sample, swapped) >= _cost(sample, centres) - worthwhile:
            break
        centres = swapped
    return centres


def _cost(sample: Sample, centres: np.ndarray) -> float:
    return float(np.einsum("i,i", sample.nearest(centres).cost, sample.weights))


def _sizes(sample: Sample, centres: np.ndarray) -> np.ndarray:
    return np.bincount(sample.nearest(centres).labels, sample.weights, len(centres))


def _reduced(sample: Sample, centres: np.ndarray, k: int) -> np.ndarray:
    return on_sphere(merged(centres, _sizes(sample, centres), k), sample.metric, sample.blocks.origin)


def _with_best_of(sample: Sample, centres: np.ndarray, offered: np.ndarray) -> np.ndarray:
    """The centres, and the offered one that saves most among its own rows."""
    labels, cost, _ = sample.nearest(offered)
    savings = np.maximum(sample.nearest(centres).cost - cost, 0) * sample.weights
    return np.vstack([centres, offered[np.bincount(labels, savings).argmax()]])
