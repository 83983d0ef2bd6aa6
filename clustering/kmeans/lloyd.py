"""Lloyd's iterations over blocks."""

import numpy as np

from ...errors import InputError
from ..core.blocks import Block, Blocks
from ..core.driver import Solution
from ..core.metrics import Metric
from .minimisers import medians, power_minimisers
from .relocation import CentreState, Stopping, relocate
from .screen import CentreScreen, first_screen, is_screened, next_screen
from .tally import farthest_rows, tally

# By bytes in a float. The kernels clip a power that overflows, so a total this large cannot be trusted.
_COST_LIMIT = {4: 1e37, 8: 1e306}


def lloyd(blocks: Blocks, centres: np.ndarray, metric: Metric, stopping: Stopping) -> Solution[CentreState]:
    """Lower Σ |x − c|ᵖ by giving rows to their nearest centres and moving each centre to its rows' minimiser."""
    # Sums are revised as rows come and go, so an empty cluster's weight is whatever rounding leaves.
    p, nothing = metric.p, max(blocks.least_weight / 2, 1e-13 * blocks.total_weight)
    screen: CentreScreen | None = None
    screens = is_screened(centres.shape, blocks.dtype, p)

    def minimisers(centres: np.ndarray, sums: np.ndarray, objective: float) -> np.ndarray:
        if p == 2:
            return sums[:, :-1] / sums[:, -1:]
        if not objective < _COST_LIMIT[blocks.dtype.itemsize]:
            raise InputError(f"Distances to the power {p:g} overflow. Scale the features or use a lower p.")
        if p == 1:
            return medians(blocks, centres, sums[:, -1], objective, stopping.rough)
        return power_minimisers(blocks, centres, p, sums[:, -1], objective, stopping.rough)

    def weigh(centres: np.ndarray, is_first: bool) -> CentreState:
        nonlocal screen
        if screens:
            screen = next_screen(centres, screen) if screen else first_screen(centres, blocks.dtype, sort=True)
        (sums, objective), *others = blocks.map(_statistics, centres, p, not is_first, screen)
        sums = sums.copy()  # the block keeps its own
        for more, cost in others:
            sums += more
            objective += cost
        sizes = sums[:, -1].copy()
        if sizes[sizes.argmin()] < nothing:  # on a few numbers, `min` would take several times as long
            (empty,) = (sizes < nothing).nonzero()
            sizes[empty] = 0
            seeds = _reseed(blocks, centres, p, sums, len(empty), nothing)
            targets = minimisers(centres, sums, objective)
            targets[empty[: len(seeds)]] = seeds
        else:
            targets = minimisers(centres, sums, objective)
        variance = np.float64(objective / blocks.total_weight / centres.shape[1]) ** (2 / p)
        return CentreState(centres, sizes, objective, variance, on_sphere(targets, metric, blocks.origin))

    return relocate(weigh, centres, stopping)


def on_sphere(centres: np.ndarray, metric: Metric, origin: np.ndarray) -> np.ndarray:
    """The centres, moved onto the sphere if the metric's rows lie on one."""
    return metric.prepare(centres + origin) - origin if metric.is_spherical else centres


def _statistics(
    block: Block, centres: np.ndarray, p: float, resume: bool, screen: CentreScreen | None
) -> tuple[np.ndarray, float]:
    known = tally(block, centres, p, resume, screen)
    return known.sums, known.cost


def _reseed(blocks: Blocks, centres: np.ndarray, p: float, sums: np.ndarray, count: int, nothing: float) -> np.ndarray:
    """The costliest rows, to restart `count` empty clusters. Unweighted, they leave their old clusters' means."""
    seeds, donors = farthest_rows(blocks, centres, p, count)
    if p == 2 and not blocks.is_weighted:
        np.subtract.at(sums, donors, np.column_stack([seeds, np.ones(len(seeds))]))
    # A cluster left with no rows counts its own centre as one, and so stays where it is.
    bare = sums[:, -1] < nothing
    sums[bare] = np.column_stack([centres, np.ones(len(centres))])[bare]
    return seeds
