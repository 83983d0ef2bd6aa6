"""Finding the nearest of many wide centres, through the screen of `neighbours.scan`. The result is exact.

Centres that lie near each other share a panel, and each row remembers a distance within which a panel has no centre.
That floor sinks only by as much as the panel's centres move, so later passes skip most panels (Ding et al., 2015).
"""

from typing import NamedTuple
from uuid import UUID, uuid4

import numpy as np

from ..core.axes import leading_axes
from ..core.blocks import TILE, Block
from ..jit import vectors as v
from ..jit.compiler import kernel, subroutine
from ..jit.transposition import transpose
from ..neighbours.codes import PANEL, Panels, build_panels, padded
from ..neighbours.graph import in_float32
from ..neighbours.scan import Batch, begin_row, empty_batch, measure, search_batch

_AXES = 16  # on which centres are sorted into panels
_LOOSE = 1 / 8  # of the centres: measuring this many one by one takes as long as measuring all in registers
_SAFETY = 1e-6  # more than float32 loses of a floor in one pass


class CentreScreen(NamedTuple):
    """The centres of one pass."""

    panels: Panels
    slots: np.ndarray  # (centres,) where each is in the panels
    drift: np.ndarray  # (panels,) the longest move in each panel, scaled, added up over the passes so far
    run: UUID  # the same for passes whose drifts can be compared, in any process


class Floors(NamedTuple):
    """What a block remembers of a pass."""

    run: UUID
    drift: np.ndarray
    distances: np.ndarray  # (rows, panels) float32, scaled
    is_loose: bool  # whether the screen ruled out too few centres to pay, as among tight groups that lie far apart


def is_screened(shape: tuple[int, ...], dtype: np.dtype, p: float) -> bool:
    """Whether centres of this shape are quicker to screen than to measure, by the cycles that each takes for a row."""
    k, n_features = shape
    size = n_features * dtype.itemsize
    return p == 2 and n_features >= 32 and k * size / 84 > size / 3 + 300 + k * (n_features / 100 + 1)


def first_screen(centres: np.ndarray, dtype: np.dtype, sort: bool) -> CentreScreen:
    """The screen of a run's first pass, for rows of `dtype`. Sorting the centres pays only if more passes follow."""
    panels = build_panels(centres, dtype, _nearby_order(centres) if sort else None)
    return CentreScreen(panels, np.argsort(panels.ids), np.zeros(len(panels.words)), uuid4())


def next_screen(centres: np.ndarray, last: CentreScreen) -> CentreScreen:
    """The screen of the pass that follows `last`."""
    panels = build_panels(centres, last.panels.points.dtype, last.panels.ids)
    moves = (panels.points - last.panels.points) * panels.scale
    longest = np.maximum.reduceat(np.einsum("ij,ij->i", moves, moves), np.arange(0, len(moves), PANEL))
    run = last.run if panels.scale == last.panels.scale else uuid4()
    return CentreScreen(panels, last.slots, last.drift + 1.001 * np.sqrt(longest, dtype=np.float64), run)


def _nearby_order(centres: np.ndarray) -> np.ndarray:
    """The centres' positions, as the leaves of a tree that splits them where that saves the most sum of squares."""
    if len(centres) <= 2 * PANEL:
        return np.arange(len(centres))
    centred = in_float32(centres)
    scores = centred @ leading_axes(centred, _AXES, 1, np.random.default_rng(0))
    waiting, leaves = [np.arange(len(centres))], []
    while waiting:
        if len(members := waiting.pop()) <= PANEL // 2:
            leaves.append(members)
            continue
        rows, left = scores[members] - scores[members].mean(axis=0), np.arange(1, len(members))
        along = rows @ np.linalg.eigh(rows.T @ rows)[1][:, -1]
        order = np.argsort(along, kind="stable")
        savings = along[order].cumsum()[:-1] ** 2 / (left * left[::-1])
        edge = len(members) // 16
        waiting += np.split(members[order], [1 + edge + savings[edge:-edge].argmax()])
    return np.concatenate(leaves)


def screened_reassign(
    block: Block, screen: CentreScreen, floors: Floors | None, labels: np.ndarray, sums: np.ndarray
) -> tuple[float, Floors]:
    """Like `kernels.reassign`. `floors` are from the block's last pass, if it had one."""
    panels = screen.panels
    if floors is not None and floors.run == screen.run:
        distances, sinking = floors.distances, screen.drift - floors.drift
    else:
        # Past this many panels, floors would take more than a quarter of the memory that the rows do.
        kept = block.n_rows if len(panels.words) <= block.tiles.shape[1] // 4 else 0
        distances, sinking = np.zeros((kept, len(panels.words)), np.float32), screen.drift
    rows = block.tiles, block.n_rows, block.weights
    scratch = padded(np.zeros((TILE, block.tiles.shape[1])), block.tiles.dtype), empty_batch(panels, 1)
    cost = _reassign(*rows, panels, screen.slots, sinking.astype(np.float32), distances, *scratch, labels, sums)
    is_loose = scratch[1].measured[0] > block.n_rows * (2 + _LOOSE * len(sums))
    return cost, Floors(screen.run, screen.drift, distances, bool(is_loose))


@kernel
def _reassign(
    tiles: np.ndarray,
    n_rows: int,
    weights: np.ndarray,
    panels: Panels,
    slots: np.ndarray,
    sinking: np.ndarray,
    floors: np.ndarray,
    rows: np.ndarray,
    batch: Batch,
    labels: np.ndarray,
    sums: np.ndarray,
) -> float:
    """`floors` may have no rows. `rows` is room for one tile, a row at a time."""
    total, n_features, n_panels = 0.0, tiles.shape[1], np.uint64(len(sinking) if len(floors) else 0)
    for tile in range(len(tiles)):
        first, count = tile * TILE, min(n_rows - tile * TILE, TILE)
        transpose(tiles, tile * TILE * n_features, (n_features, TILE), rows, 0, rows.shape[1])
        for place in range(count):
            for ahead in range(0, n_features, v.lanes(tiles)):
                v.prefetch(tiles, (first + TILE + place) * n_features + ahead)
            begin_row(panels, rows, place, batch, place)
            if labels[first + place] >= 0:
                measure(panels, slots[labels[first + place]], rows, place, batch, place)
            for panel in range(n_panels):
                floor = max(floors[first + place, panel] * np.float32(1 - _SAFETY) - sinking[panel], np.float32(0))
                batch.floors[place, panel] = floor * floor
        search_batch(panels, rows, 0, count, batch)
        for place in range(count):
            for panel in range(n_panels):
                floors[first + place, panel] = np.sqrt(batch.floors[place, panel])
            weight = weights[first + place] if len(weights) else 1.0
            old, new = labels[first + place], min(batch.found.indices[place, 0], len(sums) - 1)
            total += weight * batch.found.squares[place, 0]
            if new != old:
                labels[first + place] = new
                _add_row(rows, place, weight, sums, new)
                if old >= 0:
                    _add_row(rows, place, -weight, sums, old)
    return total


@subroutine
def _add_row(rows: np.ndarray, row: int, weight: float, sums: np.ndarray, cluster: int) -> None:
    n_features, source, target = np.uintp(sums.shape[1] - 1), np.uintp(row), np.uintp(cluster)
    for feature in range(n_features):
        sums[target, feature] += weight * rows[source, feature]
    sums[target, n_features] += weight
