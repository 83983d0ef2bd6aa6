"""A weighted sample that stands in for all the rows while centres are searched for."""

import numpy as np

from ...errors import InputError
from ..core.blocks import ArrayBlocks, Block, Blocks
from ..core.driver import Solution
from ..core.metrics import Metric
from .kernels import Nearest
from .lloyd import lloyd
from .relocation import CentreState, Stopping
from .tally import block_nearest, costs_in, nearest_in

_CHEAP_TERMS = 2**26  # rows × features × centres: about a millisecond
_MANY_CENTRES = 24  # with fewer, one misplaced centre weighs enough to repay a blind search


class Sample:
    """Rows in memory, less the origin. Each stands for `weights` rows of the table, counted in its mean weight.

    `blocks` are the same rows, where they are packed already.
    """

    def __init__(
        self,
        rows: np.ndarray,
        origin: np.ndarray,
        metric: Metric,
        weights: np.ndarray | None = None,
        blocks: ArrayBlocks | None = None,
    ) -> None:
        self.rows, self.metric, self.is_whole = rows, metric, weights is None
        self.weights = np.ones(len(rows)) if weights is None else weights
        self.blocks = blocks or ArrayBlocks.of_sample(rows, origin, self.weights)

    def effort(self, k: int) -> float:
        """The time of a pass with k centres, in units of the longest that a search can take hundreds of."""
        return self.rows.size * k / _CHEAP_TERMS

    def is_costly(self, k: int) -> bool:
        """Whether a search for k centres should make only the moves that are known to pay."""
        return self.metric.p == 2 and self.effort(k) > 1 and k >= _MANY_CENTRES

    def nearest(self, centres: np.ndarray) -> Nearest:
        return nearest_in(self.blocks, centres, self.metric.p)

    def costs(self, centres: np.ndarray) -> np.ndarray:
        """The cost of each row at each of a few centres, as (centres, rows)."""
        tiles = costs_in(self.blocks, centres, self.metric.p)
        return tiles.transpose(1, 0, 2).reshape(len(centres), -1)[:, : len(self.rows)]

    def lloyd(self, centres: np.ndarray, stopping: Stopping) -> Solution[CentreState]:
        return lloyd(self.blocks, centres, self.metric, stopping)


def importance_sample(blocks: Blocks, pilot: Sample, centres: np.ndarray, size: int, seed: int) -> Sample:
    """About `size` rows, drawn in one pass, that favour those far from `centres` and those in small clusters.

    These are the sensitivities of Bachem, Lucic and Krause (2017), with the clusters' sizes and cost estimated on
    `pilot`, a uniform sample. A far row that the pilot lacks is drawn for certain.
    """
    labels, cost, _ = pilot.nearest(centres)
    sizes = np.bincount(labels, pilot.weights, len(centres)).clip(1)
    by_cluster = size * (0.5 / blocks.n_rows + 0.15 / len(centres) / sizes)
    cost_per_draw = max(float(np.einsum("i,i", cost, pilot.weights)) / (0.35 * size), 1e-300)
    unit = blocks.total_weight / blocks.n_rows
    parts = blocks.map(_draw_rows, centres, pilot.metric.p, by_cluster, cost_per_draw, unit, seed)
    rows, weights = map(np.concatenate, zip(*parts, strict=True))
    return Sample(rows, blocks.origin, pilot.metric, weights)


def _draw_rows(
    block: Block, centres: np.ndarray, p: float, by_cluster: np.ndarray, cost_per_draw: float, unit: float, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    labels, cost, _ = block_nearest(block, centres, p)
    chances, weights = by_cluster.take(labels), block.weights[: block.n_rows] / unit
    if len(weights):
        chances, cost = chances * weights, cost * weights
    chances += np.minimum(cost, cost_per_draw) / cost_per_draw
    # A row's draw depends on its position alone, however the rows are cut into blocks.
    drawn = np.flatnonzero(np.random.Generator(np.random.PCG64(seed).advance(block.start)).random(len(cost)) < chances)
    return block.rows(drawn), (weights[drawn] if len(weights) else 1) / np.minimum(chances[drawn], 1)


def require_distinct(blocks: Blocks, count: int) -> np.ndarray:
    """`count` different rows, less the origin. Raises InputError if there are not that many."""
    rows = _first_distinct(blocks.take(np.arange(min(4 * count, blocks.n_rows))), count)
    if len(rows) < count:
        rows = _first_distinct(np.concatenate(blocks.map(_block_distinct, count)), count)
    if len(rows) < count:
        raise too_few_rows(count, len(rows), blocks.n_rows)
    return rows


def too_few_rows(k: int, distinct: int, n_rows: int) -> InputError:
    return InputError(
        f"{k} clusters need as many different rows, and there are only {distinct} (n_samples={n_rows}). "
        "Ask for fewer clusters."
    )


def has_distinct(rows: np.ndarray, count: int) -> bool:
    return len(_first_distinct(rows, count)) == count


def _block_distinct(block: Block, count: int) -> np.ndarray:
    return _first_distinct(block.rows(np.arange(block.n_rows)), count)


def _first_distinct(rows: np.ndarray, count: int) -> np.ndarray:
    """The first `count` different rows, or all that there are. The top of the table usually has enough."""
    for part in (rows[: 4 * count], rows):
        keys = np.ascontiguousarray(part + 0.0).view(f"V{rows.shape[1] * rows.itemsize}").ravel()  # + 0 clears −0
        first = np.sort(np.unique(keys, return_index=True)[1])
        if len(first) >= count:
            break
    return rows[first[:count]]
