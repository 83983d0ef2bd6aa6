"""Carrying yesterday's centres on to today's rows, while moving as few rows as will do."""

from collections.abc import Callable

import numpy as np

from ..driver import Solution
from .lloyd import on_sphere
from .moves import merged
from .relocation import Clusters
from .sample import Sample

# Moves that save less than this share of the objective creep along a flat valley, relabelling rows for nothing.
CONTINUED_GAIN = 2e-4
# A fresh fit is clearly better when it saves this share. Local optima of a table without gaps lie closer together.
MARGIN = 0.018
_MAX_SWAPS = 4  # past this many, the table has changed enough to take the fresh fit


def continued(
    run: Callable[[np.ndarray], Solution[Clusters]],
    previous: np.ndarray,
    fresh: Solution[Clusters],
    sample: Sample,
    margin: float,
) -> Solution[Clusters]:
    """`run` from the previous centres, brought to as many as `fresh` has.

    While the result is more than `margin` worse than `fresh`, it swaps one centre for one of the fresh ones. So when
    one cluster vanishes and another appears, the rest stay where they were.
    """
    k, offered = len(fresh.state.centres), fresh.state.centres
    centres = previous[_sizes(sample, previous) > 0]
    while len(centres) < k:
        centres = _with_best_of(sample, centres, offered)
    best = run(_reduced(sample, centres, k))
    for _ in range(_MAX_SWAPS):
        if best.objective <= fresh.objective + margin:
            break
        swapped = run(_reduced(sample, _with_best_of(sample, best.state.centres, offered), k))
        if swapped.objective > best.objective - margin / 2:
            break
        best = swapped
    return best


def _sizes(sample: Sample, centres: np.ndarray) -> np.ndarray:
    return np.bincount(sample.nearest(centres).labels, sample.weights, len(centres))


def _reduced(sample: Sample, centres: np.ndarray, k: int) -> np.ndarray:
    return on_sphere(merged(centres, _sizes(sample, centres), k), sample.metric, sample.blocks.origin)


def _with_best_of(sample: Sample, centres: np.ndarray, offered: np.ndarray) -> np.ndarray:
    """The centres, and the offered one that saves most among its own rows."""
    labels, cost, _ = sample.nearest(offered)
    savings = np.maximum(sample.nearest(centres).cost - cost, 0) * sample.weights
    return np.vstack([centres, offered[np.bincount(labels, savings).argmax()]])
