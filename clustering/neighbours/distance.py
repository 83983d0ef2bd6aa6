"""Distances between rows and boxes, a vector of rows at a time.

Kernels compare *reduced* distances, Σ|Δ|ᵖ, or max|Δ| for Chebyshev. Terms are added in feature order and never fused,
so a box is never farther than a row inside it, and ties fall as they do in scikit-learn's trees.

A vector of queries is named by an array of tiles and its offset `at` there, which `tile_offset` gives.
"""

from typing import Any

import numpy as np

from ..core.metrics import Metric
from ..jit import vectors as v
from ..jit.compiler import subroutine
from .tree import LEAF, Tree

Four = tuple[Any, Any, Any, Any]  # vectors

# Rows of unit length are rounded, so that orthogonal ones can come out a few units in the last place beyond 1.
_COSINE_SLACK = 4e-15


def strict_bound(radius: float, metric: Metric) -> float:
    """The number that a float64 reduced distance is below just when the distance is at most `radius`."""
    slack = _COSINE_SLACK * (radius**0.5 + _COSINE_SLACK) if metric.name == "cosine" else 0
    with np.errstate(over="ignore"):
        return float(np.nextafter(metric.reduced(np.float64(radius)) + slack, np.inf))


@subroutine
def tile_offset(tiles: np.ndarray, position: int) -> int:
    """Where a position's first feature lies in the tiles. Each further feature is LEAF further on."""
    return position // LEAF * tiles.shape[1] * LEAF + position % LEAF


@subroutine
def add_term(total: Any, difference: Any, power: float | None) -> Any:
    """A vector of reduced distances, with one more feature's differences taken in."""
    if power is None:
        return total + difference * difference
    size = v.absolute(difference)
    if power == np.inf:
        return v.maximum(total, size)
    return total + (size if power == 1 else v.exact_power(size, power))


@subroutine
def four_distances(tree: Tree, queries: np.ndarray, at: int, position: int) -> Four:
    """From each query to the four rows that start at `position`, a multiple of four."""
    tiles, power, start = tree.tiles, tree.power, tile_offset(tree.tiles, position)
    a = b = c = d = v.splat(tiles, 0)
    for feature in range(tiles.shape[1]):
        x, row = v.load(queries, at + feature * LEAF), start + feature * LEAF
        a = add_term(a, x - v.broadcast(tiles, row), power)
        b = add_term(b, x - v.broadcast(tiles, row + 1), power)
        c = add_term(c, x - v.broadcast(tiles, row + 2), power)
        d = add_term(d, x - v.broadcast(tiles, row + 3), power)
    return a, b, c, d


@subroutine
def least_of(four: Four) -> Any:
    return v.minimum(v.minimum(four[0], four[1]), v.minimum(four[2], four[3]))


@subroutine
def box_distance(tree: Tree, queries: np.ndarray, at: int, node: int) -> Any:
    """From each query to the nearest point of a node's box."""
    total, n_features = v.splat(queries, 0), tree.tiles.shape[1]
    for feature in range(n_features):
        x, side = v.load(queries, at + feature * LEAF), node * n_features + feature
        nearest = v.minimum(v.maximum(x, v.broadcast(tree.low, side)), v.broadcast(tree.high, side))
        total = add_term(total, x - nearest, tree.power)
    return total


@subroutine
def far_box_distance(tree: Tree, queries: np.ndarray, at: int, node: int) -> Any:
    """From each query to the farthest corner of a node's box."""
    total, n_features = v.splat(queries, 0), tree.tiles.shape[1]
    for feature in range(n_features):
        x, side = v.load(queries, at + feature * LEAF), node * n_features + feature
        farthest = v.maximum(x - v.broadcast(tree.low, side), v.broadcast(tree.high, side) - x)
        total = add_term(total, farthest, tree.power)
    return total


@subroutine
def box_gap(tree: Tree, node: int, other: int) -> float:
    """Between the nearest points of two nodes' boxes."""
    low, high, n_features = tree.low, tree.high, tree.tiles.shape[1]
    total = v.splat(low, 0)
    for feature in range(n_features):
        a, b = node * n_features + feature, other * n_features + feature
        gap = v.maximum(v.broadcast(low, a) - v.broadcast(high, b), v.broadcast(low, b) - v.broadcast(high, a))
        total = add_term(total, v.maximum(gap, 0), tree.power)
    return v.lane(total, 0)
