"""Lloyd's iterations over blocks."""

import numpy as np

from ...errors import InputError
from ..core.blocks import Block, Blocks
from ..core.driver import Solution
from ..core.metrics import Metric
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

    def minimisers(centres: np.ndarray, sums: np.ndarray, objective: float) -> np.ndarray:
        if p == 2:
            return sums[:, :-1] / sums[:, -1:]
        if not objective < _COST_LIMIT[blocks.dtype.itemsize]:
            raise InputError(f"Distances to the power {p:g} overflow. Scale the features or use a lower p.")
        if p == 1:
            return medians(blocks, centres, weights, sums[:, -1], objective, stopping.rough)
        return power_minimisers(blocks, centres, p, weights, sums[:, -1], objective, stopping.rough)

    def weigh(centres: np.ndarray, is_first: bool) -> Clusters:
        sums, objective = blocks.total(_statistics, centres, p, weights, not is_first)
        sizes = sums[:, -1].copy()
        (empty,) = (sizes < 0.5).nonzero()
        seeds = _reseed(blocks, centres, p, sums, len(empty), p == 2 and not len(weights)) if len(empty) else None
        targets = minimisers(centres, sums, objective)
        if seeds is not None:
            targets[empty[: len(seeds)]] = seeds
        variance = (objective / sizes.sum() / centres.shape[1]) ** (2 / p)
        return Clusters(centres, sizes, objective, variance, on_sphere(targets, metric, blocks.origin))

    return relocate(weigh, centres, stopping)


def on_sphere(centres: np.ndarray, metric: Metric, origin: np.ndarray) -> np.ndarray:
    """The centres at unit length for cosine, else unchanged."""
    return metric.prepare(centres + origin) - origin if metric.name == "cosine" else centres


def _statistics(
    block: Block, centres: np.ndarray, p: float, weights: np.ndarray, resume: bool
) -> tuple[np.ndarray, float]:
    known = tally(block, centres, p, weights, resume)
    return known.sums.copy(), known.cost


def _reseed(blocks: Blocks, centres: np.ndarray, p: float, sums: np.ndarray, count: int, donate: bool) -> np.ndarray:
    """The costliest rows, to restart `count` empty clusters. `donate` takes them out of their old clusters' `sums`."""
    seeds, donors = farthest_rows(blocks, centres, p, count)
    if donate:
        np.subtract.at(sums, donors, np.column_stack([seeds, np.ones(len(seeds))]))
    # A cluster left with no rows counts its own centre as one, and so stays where it is.
    bare = sums[:, -1] < 0.5
    sums[bare] = np.column_stack([centres, np.ones(len(centres))])[bare]
    return seeds
