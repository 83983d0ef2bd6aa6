"""The centres of least Σ |x − c|ᵖ when p is not 2.

Each coordinate is narrowed down over a few passes of the blocks. `rough` takes one pass, and goes only part of the way.
"""

from dataclasses import dataclass

import numpy as np

from ..core.blocks import TILE, Block, Blocks
from ..jit import vectors as v
from ..jit.compiler import kernel
from .kernels import power
from .tally import block_labels

_BINS = 64  # three or four passes find a median among a million values
_PRECISION = 1e-7  # of a minimiser, relative to its first bracket: the cost is then right to about 1e-14
_MAX_PASSES = 60  # enough for bisection alone to reach that precision twice over


@dataclass(frozen=True)
class _Histogram:
    """The weight, least value and greatest value in each bin, as (centres, features, bins)."""

    weight: np.ndarray
    least: np.ndarray
    greatest: np.ndarray

    def __add__(self, other: "_Histogram") -> "_Histogram":
        return _Histogram(
            self.weight + other.weight, np.minimum(self.least, other.least), np.maximum(self.greatest, other.greatest)
        )


def medians(blocks: Blocks, centres: np.ndarray, sizes: np.ndarray, objective: float, rough: bool) -> np.ndarray:
    """Each cluster's exact median in each feature. A pass bins the values, and the next looks inside the middle bin."""
    # A median seldom moves by more than this, and the outermost bins catch it when it does.
    reach = objective / sizes.sum() / centres.shape[1] / 2
    low, high, found = centres - reach, centres + reach, centres.copy()
    pending = np.ones(centres.shape, bool)
    while pending.any():
        (histogram,) = blocks.total(_block_histogram, centres, low, high)
        below = histogram.weight.cumsum(axis=2)
        half = below[..., -1:] / 2
        # The two middle values of an even count may fall in different bins.
        lower, upper = (below >= half).argmax(axis=2)[..., None], (below > half).argmax(axis=2)[..., None]
        low, high = (np.take_along_axis(ends, lower, 2)[..., 0] for ends in (histogram.least, histogram.greatest))
        if rough:
            return np.where(half[..., 0] > 0, np.minimum(np.maximum(centres, low), high), centres)
        above = np.take_along_axis(histogram.least, upper, 2)[..., 0]
        pending &= half[..., 0] > 0
        done = pending & ((lower != upper)[..., 0] | (low == high))
        found[done] = (high[done] + above[done]) / 2
        pending &= ~done
        low, high = np.where(pending, low, found), np.where(pending, high, found)
    return found


def _block_histogram(block: Block, centres: np.ndarray, low: np.ndarray, high: np.ndarray) -> tuple[_Histogram]:
    shape = (*centres.shape, _BINS)
    histogram = _Histogram(np.zeros(shape), np.full(shape, np.inf), np.full(shape, -np.inf))
    labels, width = block_labels(block, centres, 1.0), np.maximum(high - low, 1e-300) / (_BINS - 3)
    _bin_values(block.tiles, labels, block.weights, low, width, histogram.weight, histogram.least, histogram.greatest)
    return (histogram,)


@kernel
def _bin_values(
    tiles: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    low: np.ndarray,
    width: np.ndarray,
    weight: np.ndarray,
    least: np.ndarray,
    greatest: np.ndarray,
) -> None:
    """Add each value to a `_Histogram` whose second bin starts at `low`; the first and last bins are open-ended."""
    for row in range(len(labels)):
        k, row_weight = np.uintp(labels[row]), weights[row] if len(weights) else 1.0
        for feature in range(np.uintp(tiles.shape[1])):
            x = tiles[row // TILE, feature, row % TILE]
            position = np.floor((x - low[k, feature]) / width[k, feature]) + 1
            index = np.uintp(np.intp(min(max(position, 0.0), _BINS - 1.0)))
            weight[k, feature, index] += row_weight
            least[k, feature, index] = min(least[k, feature, index], x)
            greatest[k, feature, index] = max(greatest[k, feature, index], x)


def power_minimisers(
    blocks: Blocks, centres: np.ndarray, p: float, sizes: np.ndarray, objective: float, rough: bool
) -> np.ndarray:
    """Newton's method on each coordinate's slope, bisecting wherever a step fails to halve the last."""
    if rough:
        # Below p = 2 Newton can overshoot, so this is a step of reweighted least squares there.
        pull, curvature = blocks.total(_block_slopes, centres, p, centres)
        return centres + min(p - 1, 1) * pull / np.where(curvature > 0, curvature, np.inf)
    # By Minkowski's inequality, no minimiser is farther than this from the present centre.
    reach = np.broadcast_to(2 * (objective / sizes[:, None]) ** (1 / p), centres.shape)
    guess, low, high, last_step = centres, centres - reach, centres + reach, 2 * reach
    pending = reach > 0
    for _ in range(_MAX_PASSES):
        if not pending.any():
            break
        pull, curvature = blocks.total(_block_slopes, centres, p, guess)
        low, high = np.where(pull > 0, guess, low), np.where(pull < 0, guess, high)
        newton = guess + pull / np.where(curvature > 0, curvature, np.inf)
        trusted = (pull == 0) | ((low < newton) & (newton < high) & (2 * abs(newton - guess) <= last_step))
        proposal = np.where(trusted, newton, (low + high) / 2)
        last_step = abs(proposal - guess)
        pending &= last_step > _PRECISION * reach
        guess = np.where(pending, proposal, guess)
    return guess


def _block_slopes(block: Block, centres: np.ndarray, p: float, guess: np.ndarray) -> tuple[np.ndarray, ...]:
    """Minus the first derivative of Σ |x − guess|ᵖ / p, and the second, by cluster and feature."""
    labels = block_labels(block, centres, p)
    pull, curvature = np.zeros(guess.shape), np.zeros(guess.shape)
    guess = np.ascontiguousarray(guess)
    _add_slopes(block.tiles, labels, block.weights, guess, float(p), np.zeros((2, TILE)), pull, curvature)
    return pull, (p - 1) * curvature


@kernel
def _add_slopes(
    tiles: np.ndarray,
    labels: np.ndarray,
    weights: np.ndarray,
    guess: np.ndarray,
    p: float,
    scratch: np.ndarray,
    pull: np.ndarray,
    curvature: np.ndarray,
) -> None:
    """Add each value's w |gap|ᵖ⁻² to `curvature` and that times its gap to `pull`, both (centres, features)."""
    for tile in range(len(tiles)):
        start, count = tile * TILE, min(len(labels) - tile * TILE, TILE)
        for feature in range(tiles.shape[1]):
            for i in range(count):
                scratch[0, i] = tiles[tile, feature, i] - guess[np.uintp(labels[start + i]), feature]
            for first in range(0, count, v.lanes(scratch)):
                length = v.absolute(v.load(scratch, first))
                # A value on the guess has no slope, and below p = 2 its infinite curvature would pin the guess there.
                v.store(scratch, TILE + first, v.select(length > 0, power(length, p - 2), 0))
            for i in range(count):
                k, term = np.uintp(labels[start + i]), scratch[1, i] * (weights[start + i] if len(weights) else 1.0)
                pull[k, feature] += term * scratch[0, i]
                curvature[k, feature] += term
