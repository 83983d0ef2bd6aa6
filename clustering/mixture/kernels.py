"""The vector kernels that score rows under a mixture and gather the statistics of an EM iteration.

They work on a panel of tiles at a time, so memberships exist for a few hundred rows only. All take the same model:
`means` (K, d); `factors` (K, d, d), lower-triangular with factorᵀ · factor the precision, or (K, d, 1) for its
diagonal; and `constants` (K,), the log of each weighted density at its mean.
"""

import math
from typing import Any

import numpy as np

from ..core.blocks import TILE, aligned_empty
from ..jit import vectors as v
from ..jit.compiler import kernel, subroutine

_PANEL_BYTES = 1536  # per feature: 24 vectors repay a horizontal sum, and ten features still fit the first cache
_FARTHEST = 1e30  # a cap on squared Mahalanobis distances, which keeps float32 scores finite
_NEGLIGIBLE = -20.0  # half the log of a membership that is taken as 0: products of smaller ones are slow subnormals


def panel(height: int, dtype: np.dtype) -> np.ndarray:
    """Zeroed working space for `height` values of each row in a panel."""
    space = aligned_empty((height, _PANEL_BYTES // dtype.itemsize), dtype)
    space.fill(0)
    return space


@subroutine
def _load4(array: np.ndarray, offset: int, stride: int) -> Any:
    return (
        v.load(array, offset),
        v.load(array, offset + stride),
        v.load(array, offset + 2 * stride),
        v.load(array, offset + 3 * stride),
    )


@subroutine
def _less4(x: Any, number: float) -> Any:
    return x[0] - number, x[1] - number, x[2] - number, x[3] - number


@subroutine
def _add_products4(total: Any, x: Any, y: Any) -> Any:
    return (
        v.fma(x[0], y[0], total[0]),
        v.fma(x[1], y[1], total[1]),
        v.fma(x[2], y[2], total[2]),
        v.fma(x[3], y[3], total[3]),
    )


@subroutine
def _add_scaled4(total: Any, x: Any, scale: Any) -> Any:
    return _add_products4(total, x, (scale, scale, scale, scale))


@subroutine
def _sum4(x: Any) -> float:
    return v.lane_sum((x[0] + x[1]) + (x[2] + x[3]))


@subroutine
def _offset(row: int, d: int) -> int:
    """Where a row's first feature lies in the tiles."""
    return row // TILE * d * TILE + row % TILE


@subroutine
def _score_panel(
    tiles: np.ndarray, first: int, count: int, means: Any, factors: Any, constants: Any, scores: np.ndarray
) -> None:
    """scores[k, r] = constants[k] − ½ |factors[k] · (x − means[k])|², for x the row first + r and r below `count`."""
    width, d = v.lanes(tiles), tiles.shape[1]
    zero = v.splat(tiles, 0)
    zeros = (zero, zero, zero, zero)
    for row in range(0, count, 4 * width):
        base = _offset(first + row, d)
        for k in range(len(means)):
            squares = zeros
            if factors.shape[2] == 1:
                for i in range(d):
                    centred = _less4(_load4(tiles, base + i * TILE, width), means[k, i])
                    scaled = _add_scaled4(zeros, centred, factors[k, i, 0])
                    squares = _add_products4(squares, scaled, scaled)
            else:
                # Two rows of the factor at a time, from the last, keep eight sums in flight.
                for i in range(d - 1, -1, -2):
                    above, lower, upper = max(i - 1, 0), zeros, zeros
                    for j in range(i + 1):
                        centred = _less4(_load4(tiles, base + j * TILE, width), means[k, j])
                        lower = _add_scaled4(lower, centred, factors[k, i, j])
                        upper = _add_scaled4(upper, centred, factors[k, above, j])
                    squares = _add_products4(squares, lower, lower)
                    if i > 0:
                        squares = _add_products4(squares, upper, upper)
            for part in range(4):
                score = v.fma(v.minimum(squares[part], _FARTHEST), -0.5, constants[k])
                v.store(scores, k * scores.shape[1] + row + part * width, score)


@subroutine
def _root_memberships(scores: np.ndarray, row: int, count: int, weight: Any) -> Any:
    """Turn the scores of one vector of rows into the square roots of their memberships, and return their log density.

    Both count `weight` times, and are 0 from row `count` on. Weighting deviations by the roots makes a scatter matrix
    a plain Gram matrix.
    """
    stride = scores.shape[1]
    top, total = v.load(scores, row), v.splat(scores, 0)
    for k in range(1, len(scores)):
        top = v.maximum(top, v.load(scores, k * stride + row))
    for k in range(len(scores)):
        behind = (v.load(scores, k * stride + row) - top) * 0.5
        root = v.select(behind > _NEGLIGIBLE, v.exp(v.maximum(behind, _NEGLIGIBLE)), 0)
        v.store(scores, k * stride + row, root)
        total = v.fma(root, root, total)
    real = v.lane_numbers(scores) < count - row
    scale = v.select(real, 1 / v.sqrt(total / weight), 0)
    for k in range(len(scores)):
        v.store(scores, k * stride + row, v.load(scores, k * stride + row) * scale)
    return v.select(real, (top + v.log(total)) * weight, 0)


@subroutine
def _add_outer_products(weighted: np.ndarray, count: int, d: int, products: np.ndarray, k: int) -> None:
    """Add weighted · weightedᵀ to products[k], in 4 × 2 patches that cover its lower triangle."""
    width, stride = v.lanes(weighted), weighted.shape[1]
    zero = v.splat(weighted, 0)
    for i in range(0, d, 4):
        for j in range(0, min(i + 4, d), 2):
            left = right = (zero, zero, zero, zero)
            for row in range(0, count, width):
                values = _load4(weighted, i * stride + row, stride)
                left = _add_scaled4(left, values, v.load(weighted, j * stride + row))
                right = _add_scaled4(right, values, v.load(weighted, (j + 1) * stride + row))
            for part in range(4):
                products[k, i + part, j] += v.lane_sum(left[part])
                products[k, i + part, j + 1] += v.lane_sum(right[part])


@kernel
def gather_statistics(
    tiles: np.ndarray,
    n_rows: int,
    weights: np.ndarray,
    means: np.ndarray,
    factors: np.ndarray,
    constants: np.ndarray,
    scores: np.ndarray,
    weighted: np.ndarray,
    counts: np.ndarray,
    sums: np.ndarray,
    products: np.ndarray,
) -> float:
    """One E-step fused with the sums of the M-step (Dempster, Laird and Rubin, 1977). Returns the log-likelihood.

    With r a membership times the row's weight, if there are `weights`, and c = x − means[k], it adds
    Σ r to `counts` (K,), Σ r c to `sums` (K, d), and to `products`
    the lower triangle of Σ r c cᵀ if it is (K, D, D), or the diagonal if it is (K, d, 1). All three are float64.
    D is d rounded up to a multiple of 4; `scores` and `weighted` are panels of K and of D values.
    """
    width, d, stride = v.lanes(tiles), tiles.shape[1], scores.shape[1]
    diagonal, zero = products.shape[2] == 1, v.splat(tiles, 0)
    zeros, log_likelihood = (zero, zero, zero, zero), 0.0
    for first in range(0, n_rows, stride):
        count = min(stride, n_rows - first)
        _score_panel(tiles, first, count, means, factors, constants, scores)
        densities = zero
        for row in range(0, -(-count // (4 * width)) * 4 * width, width):
            weight = v.load_as(weights, first + row, tiles) if len(weights) else v.splat(tiles, 1)
            densities += _root_memberships(scores, row, count, weight)
        log_likelihood += v.lane_sum(densities)
        for k in range(len(means)):
            totals = zeros
            for row in range(0, count, 4 * width):
                roots = _load4(scores, k * stride + row, width)
                totals = _add_products4(totals, roots, roots)
            counts[k] += _sum4(totals)
            for i in range(d):
                mean, totals, squares = means[k, i], zeros, zeros
                for row in range(0, count, 4 * width):
                    roots = _load4(scores, k * stride + row, width)
                    centred = _less4(_load4(tiles, _offset(first + row, d) + i * TILE, width), mean)
                    values = _add_products4(zeros, centred, roots)
                    totals = _add_products4(totals, values, roots)
                    if diagonal:
                        squares = _add_products4(squares, values, values)
                    else:
                        for part in range(4):
                            v.store(weighted, i * stride + row + part * width, values[part])
                sums[k, i] += _sum4(totals)
                if diagonal:
                    products[k, i, 0] += _sum4(squares)
            if not diagonal:
                _add_outer_products(weighted, count, d, products, k)
    return log_likelihood


@kernel
def label_rows(
    tiles: np.ndarray,
    means: np.ndarray,
    factors: np.ndarray,
    constants: np.ndarray,
    scores: np.ndarray,
    labels: np.ndarray,
    distance: np.ndarray,
    confidence: np.ndarray,
    log_density: np.ndarray,
    memberships: np.ndarray,
) -> None:
    """Each row's likeliest component, the first of equals, with its distance to that mean and its membership there.

    The outputs are (n,), but for `memberships`, which is (n, K) or has no columns if they are not wanted.
    """
    width, d, stride = v.lanes(tiles), tiles.shape[1], scores.shape[1]
    for first in range(0, len(labels), stride):
        count = min(stride, len(labels) - first)
        _score_panel(tiles, first, count, means, factors, constants, scores)
        for row in range(0, count, width):
            density = _root_memberships(scores, row, count, v.splat(tiles, 1))
            top, best = v.load(scores, row), v.splat(tiles, 0)
            for k in range(1, len(means)):
                root = v.load(scores, k * stride + row)
                best, top = v.select(root > top, k, best), v.maximum(root, top)
            for lane in range(min(width, count - row)):
                at, label, square = first + row + lane, int(v.lane(best, lane)), 0.0
                for i in range(d):
                    square += (tiles[at // TILE, i, at % TILE] - means[label, i]) ** 2
                labels[at], distance[at] = label, math.sqrt(square)
                confidence[at], log_density[at] = v.lane(top, lane) ** 2, v.lane(density, lane)
                for k in range(memberships.shape[1]):
                    memberships[at, k] = scores[k, row + lane] ** 2
