"""Lloyd's iterations over blocks."""

import numpy as np

from ...errors import InputError
from ..blocks import Block, Blocks
from ..driver import Solution
from ..metrics import Metric
from .minimisers import medians, power_minimisers
from .relocation import Clusters, Stopping, relocate
from .tally import UNWEIGHTED, farthest_rows, tally

# By bytes in a float. The kernels clip a power that overflows, so a total this large cannot be trusted.
_COST_LIMIT = {4: 1e37, 8: 1e306}


def lloyd(
    blocks: Blocks, centres: np.ndarray, metric: Metric, stopping: Stopping, weights: np.ndarray = UNWEIGHTED
) -> Solution[Clusters]:
    """Lower Σ |x − c|ᵖ by giving rows to their nearest centres and moving each centre to its rows' minimiser."""
    p = metric.p

    def weigh(centres: np.ndarray, is_first: bool) -> Clusters:
        sums, objective = blocks.total(_statistics, centres, p, weights, not is_first)
        if p != 2 and not objective < _COST_LIMIT[blocks.dtype.itemsize]:
            raise InputError(f"Distances to the power {p:g} overflow. Scale the features or use a lower p.")
        sizes = sums[:, -1].copy()
        variance = (objective / sizes.sum() / centres.shape[1]) ** (2 / p)
        return Clusters(
            centres, sizes, objective, variance, _targets(blocks, centres, metric, weights, sums, objective)
        )

    return relocate(weigh, centres, stopping)


def on_sphere(centres: np.ndarray, metric: Metric, origin: np.ndarray) -> np.ndarray:
    """The centres at unit length for cosine, else unchanged."""
    return metric.prepare(centres + origin) - origin if metric.name == "cosine" else centres


def _statistics(
    block: Block, centres: np.ndarray, p: float, weights: np.ndarray, resume: bool
) -> tuple[np.ndarray, float]:
    known = tally(block, centres, p, weights, resume)
    return known.sums.copy(), known.cost


def _targets(
    blocks: Blocks, centres: np.ndarray, metric: Metric, weights: np.ndarray, sums: np.ndarray, objective: float
) -> np.ndarray:
    """The point of least cost for each cluster. An empty cluster takes one of the rows of highest cost."""
    p, sizes = metric.p, sums[:, -1]
    (empty,) = (sizes < 0.5).nonzero()
    if len(empty):
        seeds, donors = farthest_rows(blocks, centres, p, len(empty))
        if p == 2 and not len(weights):
            np.subtract.at(sums, donors, np.column_stack([seeds, np.ones(len(seeds))]))
        # A cluster left with no rows counts its own centre as one, and so stays where it is.
        sums[sizes < 0.5] = np.column_stack([centres, np.ones(len(centres))])[sizes < 0.5]

    if p == 1:
        targets = medians(blocks, centres, weights, sizes, objective)
    elif p == 2:
        targets = sums[:, :-1] / sums[:, -1:]
    else:
        targets = power_minimisers(blocks, centres, p, weights, sizes, objective)
    if len(empty):
        targets[empty[: len(seeds)]] = seeds
    return on_sphere(targets, metric, blocks.origin)
