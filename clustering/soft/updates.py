"""The iterations of soft k-means and fuzzy c-means over blocks."""

import numpy as np

from ..core.blocks import Blocks
from ..core.driver import Solution
from ..kmeans.relocation import CentreState, Stopping, relocate
from ..kmeans.tally import farthest_rows
from .kernels import Softness, block_pulls, pull_online

_ONLINE_VALUES = 2**22  # fetched from the blocks at a time: 32 MB


def batch(
    blocks: Blocks, centres: np.ndarray, softness: Softness, stopping: Stopping, rate: float = 1.0
) -> Solution[CentreState]:
    """Each pass moves a centre by `rate` of the way to the mean of the rows, weighted by their memberships."""
    return relocate(lambda centres, _: _weigh(blocks, centres, softness, rate), centres, stopping)


def online(
    blocks: Blocks, centres: np.ndarray, softness: Softness, stopping: Stopping, rate: float
) -> Solution[CentreState]:
    """Each pass lets the rows pull the centres one at a time, in order."""
    length = max(_ONLINE_VALUES // blocks.n_features, 1)

    def weigh(centres: np.ndarray, _: bool) -> CentreState:
        targets = np.array(centres, order="C")
        for start in range(0, blocks.n_rows, length):
            rows = np.arange(start, min(start + length, blocks.n_rows))
            pull_online(blocks.take(rows), blocks.take_weights(rows), targets, softness, rate)
        return _weigh(blocks, centres, softness, rate, targets)

    return relocate(weigh, centres, stopping)


def _weigh(
    blocks: Blocks, centres: np.ndarray, softness: Softness, rate: float, targets: np.ndarray | None = None
) -> CentreState:
    """One pass. The targets are the batch step's unless given; a centre that no row pulls goes to a far row."""
    pulls, objective, cost = blocks.total(block_pulls, centres, softness)
    mass, n_rows = pulls[:, -1], blocks.total_weight
    if targets is None:
        targets = centres + rate * pulls[:, :-1] / np.maximum(mass, 1e-300)[:, None]
    (unused,) = (mass == 0).nonzero()
    if len(unused):
        targets[unused] = farthest_rows(blocks, centres, 2, len(unused))[0]
    sizes = np.maximum(mass / max(mass.sum(), 1e-300) * n_rows, (mass > 0) * min(blocks.least_weight, 1))
    return CentreState(centres, sizes, objective, cost / n_rows / centres.shape[1], targets)
