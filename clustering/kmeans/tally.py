"""What one block says of a set of centres."""

from dataclasses import dataclass

import numpy as np

from ..core.blocks import TILE, ArrayBlocks, Block, Blocks, aligned_empty
from .kernels import Nearest, all_costs, nearest_centres, reassign
from .screen import CentreScreen, Floors, first_screen, is_screened, screened_reassign


@dataclass
class BlockTally:
    """A block's rows, each given to the nearest of `centres`. It lives in the block's memory between visits."""

    centres: np.ndarray | None
    labels: np.ndarray
    sums: np.ndarray  # (centres, features + 1): each cluster's weighted sum of rows, then its weight
    cost: float = 0.0
    scratch: np.ndarray | None = None
    floors: Floors | None = None


def tally(
    block: Block, centres: np.ndarray, p: float, resume: bool = True, screen: CentreScreen | None = None
) -> BlockTally:
    """Assign the block's rows, revising its last tally if there is one and `resume` allows.

    A run of passes over many wide centres hands each block the `screen` of the pass.
    """
    known, dtype = block.memory.get("tally") if resume else None, block.tiles.dtype
    if known is None or len(known.sums) != len(centres):
        labels, sums = np.full(len(block.tiles) * TILE, -1, np.int32), np.zeros((len(centres), centres.shape[1] + 1))
        known = block.memory["tally"] = BlockTally(None, labels, sums)
    if known.centres is centres:
        return known
    known.centres = centres
    if is_screened(centres.shape, dtype, p) and not (known.floors and known.floors.is_loose):
        screen = screen or first_screen(centres, dtype, sort=False)
        known.cost, known.floors = screened_reassign(block, screen, known.floors, known.labels, known.sums)
    else:
        if known.scratch is None:
            known.scratch = aligned_empty((1, len(centres), TILE), dtype)
        rows, rounded = (block.tiles, block.n_rows, block.weights), np.array(centres, dtype, order="C")
        known.cost = reassign(*rows, rounded, float(p), known.scratch, known.labels, known.sums)
    return known


def block_labels(block: Block, centres: np.ndarray, p: float) -> np.ndarray:
    return tally(block, centres, p).labels[: block.n_rows]


def labels_and_cost(blocks: Blocks, centres: np.ndarray, p: float) -> tuple[np.ndarray, float]:
    """Every row's label, and their total cost. This takes no pass if Lloyd's iterations just ended on `centres`."""
    labels, costs = zip(*blocks.map(_labels_and_cost, centres, p), strict=True)
    return np.concatenate(labels), float(sum(costs))


def _labels_and_cost(block: Block, centres: np.ndarray, p: float) -> tuple[np.ndarray, float]:
    known = tally(block, centres, p)
    return known.labels[: block.n_rows], known.cost


def total_cost(blocks: Blocks, centres: np.ndarray, p: float) -> float:
    return float(sum(blocks.map(_cost, centres, p)))


def _cost(block: Block, centres: np.ndarray, p: float) -> float:
    return tally(block, centres, p).cost


def costs_in(blocks: ArrayBlocks, centres: np.ndarray, p: float) -> np.ndarray:
    """The cost of every row at every centre, as (tiles, centres, TILE)."""
    parts = blocks.map(lambda block: all_costs(block.tiles, centres, p))
    return parts[0] if len(parts) == 1 else np.concatenate(parts)


def block_nearest(block: Block, centres: np.ndarray, p: float) -> Nearest:
    return nearest_centres(block.tiles, block.n_rows, centres, p)


def nearest_in(blocks: Blocks, centres: np.ndarray, p: float) -> Nearest:
    """The nearest centres of all the rows, which must fit in memory."""
    parts = blocks.map(block_nearest, centres, p)
    return parts[0] if len(parts) == 1 else Nearest(*map(np.concatenate, zip(*parts, strict=True)))


def farthest_rows(blocks: Blocks, centres: np.ndarray, p: float, count: int) -> tuple[np.ndarray, np.ndarray]:
    """The `count` rows of highest cost, highest first, and their labels."""
    costs, rows, labels = map(np.concatenate, zip(*blocks.map(_farthest, centres, p, count), strict=True))
    order = np.argsort(-costs, kind="stable")[:count]
    return rows[order], labels[order]


def _farthest(block: Block, centres: np.ndarray, p: float, count: int) -> tuple[np.ndarray, ...]:
    labels, cost, _ = block_nearest(block, centres, p)
    position = max(len(cost) - count, 0)
    far = np.flatnonzero(cost >= np.partition(cost, position)[position])
    far = far[np.argsort(-cost[far], kind="stable")[:count]]
    return cost[far], block.rows(far), labels[far]
