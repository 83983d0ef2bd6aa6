"""The iterations of soft k-means and fuzzy c-means over blocks."""

import numpy as np

from ..core.blocks import Blocks
from ..core.driver import Solution
from ..kmeans.relocation import Clusters, Stopping, relocate
from ..kmeans.tally import UNWEIGHTED, farthest_rows
from .kernels import Softness, block_pulls, pull_online

_ONLINE_VALUES = 2**22  # fetched from the blocks at a time: 32 MB


def batch(
    blocks: Blocks,
    centres: np.ndarray,
    softness: Softness,
    stopping: Stopping,
    rate: float = 1.0,
    weights: np.ndarray = UNWEIGHTED,
) -> Solution[Clusters]:
    """Each pass moves a centre by `rate` of the way to the mean of the rows, weighted by their memberships."""
    return relocate(lambda centres, _: _weigh(blocks, centres, softness, rate, weights), centres, stopping)


def online(
    blocks: Blocks, centres: np.ndarray, softness: Softness, stopping: Stopping, rate: float
) -> Solution[Clusters]:
    """Each pass lets the rows pull the centres one at a time, in order."""
    length = max(_ONLINE_VALUES // blocks.n_features, 1)

    def weigh(centres: np.ndarray, _: bool) -> Clusters:
        targets = np.array(centres, order="C")
        for start in range(0, blocks.n_rows, length):
            pull_online(blocks.take(np.arange(start, min(start + length, blocks.n_rows))), targets, softness, rate)
        return _weigh(blocks, centres, softness, rate, UNWEIGHTED, targets)

    return relocate(weigh, centres, stopping)


def _weigh(
    blocks: Blocks,
    centres: np.ndarray,
    softness: Softness,
    rate: float,
    weights: np.ndarray,
    targets: np.ndarray | None = None,
) -> Clusters:
    """One pass. The targets are the batch step's unless given; a centre that no row pulls goes to a far row."""
    pulls, objective, cost = blocks.total(block_pulls, centres, softness, weights)
    mass, n_rows = pulls[:, -1], weights.sum() if len(weights) else blocks.n_rows
    if targets is None:
        targets = centres + rate * pulls[:, :-1] / np.maximum(mass, 1e-300)[:, None]
    (unused,) = (mass == 0).nonzero()
    if len(unused):
        targets[unused] = farthest_rows(blocks, centres, 2, len(unused))[0]
    sizes = np.maximum(mass / max(mass.sum(), 1e-300) * n_rows, mass > 0)
    return Clusters(centres, sizes, objective, cost / n_rows / centres.shape[1], targets)
