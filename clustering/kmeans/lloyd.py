"""Lloyd's iterations over blocks. Centres here are float64, less the blocks' origin."""

from typing import NamedTuple

import numpy as np

from ...errors import InputError
from ..blocks import Block, Blocks
from ..driver import Solution, Step, converge
from ..metrics import Metric
from .minimisers import medians, power_minimisers
from .tally import UNWEIGHTED, farthest_rows, tally

# Costs this near the largest float may have been clipped on the way.
_COST_LIMIT = {4: 1e37, 8: 1e306}


class Stopping(NamedTuple):
    """A run ends when no row changes cluster, or by one of these."""

    max_iter: int = 300
    shift: float = 0.0  # the centres' summed squared movement, over the variance per feature within clusters
    gain: float = 0.0  # what the next move would save, as a share of the objective


class Clusters(NamedTuple):
    """Centres, the weight of the rows nearest to each, their total cost, and where the centres would move next."""

    centres: np.ndarray
    sizes: np.ndarray
    objective: float
    targets: np.ndarray


def lloyd(
    blocks: Blocks, centres: np.ndarray, metric: Metric, stopping: Stopping, weights: np.ndarray = UNWEIGHTED
) -> Solution[Clusters]:
    """Alternate assigning the rows and moving the centres. The last act is always an assignment."""
    p = metric.p

    def assign(centres: np.ndarray, resume: bool) -> Clusters:
        sums, objective = blocks.total(_statistics, centres, p, weights, resume)
        if p != 2 and not objective < _COST_LIMIT[blocks.dtype.itemsize]:
            raise InputError(f"Distances to the power {p:g} overflow. Scale the features or use a lower p.")
        sizes = sums[:, -1].copy()
        targets = _targets(blocks, centres, metric, weights, sums, objective)
        if stopping.gain and sizes.min() >= 0.5 and _gain(targets - centres, sizes, objective, p) <= stopping.gain:
            targets = centres
        return Clusters(centres, sizes, objective, targets)

    def step(clusters: Clusters) -> Step[Clusters]:
        move = clusters.targets - clusters.centres
        shift = np.vdot(move, move)
        if shift == 0:
            return Step(clusters, clusters.objective, True)
        clusters = assign(clusters.targets, resume=True)
        settled = (
            stopping.shift > 0 and shift <= stopping.shift * _variance(clusters, p) and clusters.sizes.min() >= 0.5
        )
        return Step(clusters, clusters.objective, bool(settled))

    return converge(step, assign(np.asarray(centres, np.float64), resume=False), stopping.max_iter)


def _statistics(
    block: Block, centres: np.ndarray, p: float, weights: np.ndarray, resume: bool
) -> tuple[np.ndarray, float]:
    known = tally(block, centres, p, weights, resume)
    return known.sums.copy(), known.cost


def _variance(clusters: Clusters, p: float) -> float:
    """The typical squared gap between a row and its centre in one feature."""
    return (clusters.objective / clusters.sizes.sum() / clusters.centres.shape[1]) ** (2 / p)


def _gain(move: np.ndarray, sizes: np.ndarray, objective: float, p: float) -> float:
    """The share of the objective that moving the centres saves: exact for means, an estimate otherwise."""
    if objective == 0:
        return 0.0
    values = sizes.sum() * move.shape[1]
    return np.vdot(move * sizes[:, None], move) / values / max((objective / values) ** (2 / p), 1e-300)


def _targets(
    blocks: Blocks, centres: np.ndarray, metric: Metric, weights: np.ndarray, sums: np.ndarray, objective: float
) -> np.ndarray:
    """The point of least cost for each cluster. An empty cluster takes one of the rows of highest cost."""
    sizes = sums[:, -1]
    empty = np.flatnonzero(sizes < 0.5)  # no weight is below 1, but taking weights away leaves rounding
    if len(empty):
        seeds, donors = farthest_rows(blocks, centres, metric.p, len(empty))
        if metric.p == 2:
            np.subtract.at(sums, donors, np.column_stack([seeds, np.ones(len(seeds))]))
        sums[sizes < 0.5] = np.column_stack([centres, np.ones(len(centres))])[sizes < 0.5]

    if metric.p == 1:
        targets = medians(blocks, centres, weights, sizes, objective)
    elif metric.p == 2:
        targets = sums[:, :-1] / sums[:, -1:]
    else:
        targets = power_minimisers(blocks, centres, metric.p, weights, sizes, objective)
    if len(empty):
        targets[empty[: len(seeds)]] = seeds
    return on_sphere(targets, metric, blocks.origin)


def on_sphere(centres: np.ndarray, metric: Metric, origin: np.ndarray) -> np.ndarray:
    """The centres at unit length for cosine, else unchanged."""
    return metric.prepare(centres + origin) - origin if metric.name == "cosine" else centres
