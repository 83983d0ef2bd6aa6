"""The iteration that k-means and the soft methods share: weigh the rows at the centres, then move the centres.

Centres are float64, less the blocks' origin.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..core.driver import Solution, Step, converge


class Stopping(NamedTuple):
    """A run ends when the centres stand still, as they do once no row changes cluster, or by one of these."""

    max_iter: int = 300
    shift: float = 0.0  # the centres' summed squared movement, over the variance per feature within clusters
    gain: float = 0.0  # what the next move would save, as a share of the objective
    rough: bool = False  # whether a move may stop short of a minimiser that takes several passes to find


class CentreState(NamedTuple):
    """What one pass over the rows says of some centres."""

    centres: np.ndarray
    sizes: np.ndarray  # the weight of each centre's rows
    objective: float
    variance: float  # the typical squared gap between a row and its nearest centre, in one feature
    targets: np.ndarray  # where the centres go next


def relocate(
    weigh: Callable[[np.ndarray, bool], CentreState], centres: np.ndarray, stopping: Stopping
) -> Solution[CentreState]:
    """Iterate `weigh(centres, is_first_pass)`. The last act is a pass, so the result describes its own centres."""

    def step(clusters: CentreState) -> Step[CentreState]:
        move = clusters.targets - clusters.centres
        shift = np.vecdot(move, move)
        # For means, moving a centre saves its size times its squared shift.
        affordable = stopping.gain * clusters.variance * move.shape[1]
        if not np.count_nonzero(shift) or ((shift - affordable).dot(clusters.sizes) < 0 and _all_used(clusters)):
            return Step(clusters, clusters.objective, True)
        clusters = weigh(clusters.targets, False)
        settled = bool(stopping.shift and shift.sum() < stopping.shift * clusters.variance and _all_used(clusters))
        return Step(clusters, clusters.objective, settled)

    return converge(step, weigh(np.asarray(centres, np.float64), True), stopping.max_iter)


def _all_used(clusters: CentreState) -> bool:
    return np.count_nonzero(clusters.sizes) == len(clusters.sizes)
