"""Memberships, and the pull of rows on centres, for both soft methods."""

from typing import Any, NamedTuple

import numpy as np

from ..core.blocks import TILE, Block, aligned_empty, read_only
from ..jit import vectors as v
from ..jit.compiler import kernel, subroutine
from ..kmeans.panels import squared_costs

SQUARED, PLAIN, FUZZY = range(3)
_GROUP = 4  # tiles whose memberships are held at once, so that lanes are summed once in 256 rows


class Softness(NamedTuple):
    """How distances become memberships."""

    form: int  # SQUARED or PLAIN for soft k-means, or FUZZY
    strength: float  # the stiffness, or the fuzzy exponent m


def tile_memberships(tiles: np.ndarray, centres: np.ndarray, softness: Softness) -> np.ndarray:
    """Every row's memberships, as (tiles, centres, TILE)."""
    memberships = aligned_empty((len(tiles), len(centres), TILE), tiles.dtype)
    _fill_memberships(tiles, np.array(centres, tiles.dtype, order="C"), *softness, memberships)
    return memberships


def block_pulls(block: Block, centres: np.ndarray, softness: Softness) -> tuple[np.ndarray, float, float]:
    """The pulls on the centres as `_add_pulls` gives them, the objective, and Σ d² to the nearest centre."""
    pulls, dtype = np.zeros((len(centres), centres.shape[1] + 1)), block.tiles.dtype
    rounded, scratch = np.array(centres, dtype, order="C"), aligned_empty((_GROUP, len(centres), TILE), dtype)
    objective, cost = _add_pulls(block.tiles, block.n_rows, block.weights, rounded, *softness, scratch, pulls)
    # Pulls were taken about the centres as rounded to the rows' type.
    pulls[:, :-1] += (rounded - centres) * pulls[:, -1:]
    return pulls, objective, cost


def pull_online(rows: np.ndarray, weights: np.ndarray, centres: np.ndarray, softness: Softness, rate: float) -> None:
    """Move `centres`, a float64 matrix, after each row in turn."""
    _pull_online(read_only(rows), weights, centres, *softness, rate, np.zeros((1, len(centres), TILE)))


@subroutine
def _soften(costs: np.ndarray, slot: int, first: int, form: int, strength: float) -> tuple[Any, Any]:
    """Turn a vector of rows' d² at costs[slot, :, first] into memberships. Returns their objective and least d².

    Soft k-means has u ∝ exp(−β δ) and the objective −log Σ exp(−β δ) / β (MacKay, 2003, chapter 20). Fuzzy c-means has
    u ∝ d^(−2 / (m − 1)) and the objective Σ uᵐ d² (Bezdek, 1981). Both are taken relative to the nearest centre.
    """
    n_centres = costs.shape[1]
    lowest, total = v.splat(costs, np.inf), v.splat(costs, 0)
    for k in range(n_centres):
        lowest = v.minimum(v.load(costs, (slot * n_centres + k) * TILE + first), lowest)
    nearest = v.sqrt(lowest) if form == PLAIN else lowest
    for k in range(n_centres):
        at = (slot * n_centres + k) * TILE + first
        cost = v.load(costs, at)
        if form == FUZZY:
            share = v.select(cost > lowest, lowest / cost, 1)
            if strength != 2:
                share = v.select(share > 0, v.exp(v.log(share) / (strength - 1)), 0)
        else:
            share = v.exp(strength * (nearest - (v.sqrt(cost) if form == PLAIN else cost)))
        v.store(costs, at, share)
        total += share
    top = 1 / total
    for k in range(n_centres):
        at = (slot * n_centres + k) * TILE + first
        v.store(costs, at, v.load(costs, at) * top)
    if form != FUZZY:
        return nearest - v.log(total) / strength, lowest
    return lowest * (top if strength == 2 else v.exp((1 - strength) * v.log(total))), lowest


@kernel
def _fill_memberships(tiles: np.ndarray, centres: np.ndarray, form: int, strength: float, out: np.ndarray) -> None:
    for tile in range(len(tiles)):
        squared_costs(tiles, tile, centres, out, tile)
        for first in range(0, TILE, v.lanes(tiles)):
            _soften(out, tile, first, form, strength)


@kernel
def _add_pulls(
    tiles: np.ndarray,
    n_rows: int,
    weights: np.ndarray,
    centres: np.ndarray,
    form: int,
    strength: float,
    shares: np.ndarray,
    pulls: np.ndarray,
) -> tuple[float, float]:
    """Add Σ w (x − c) to pulls[k, :-1] and Σ w to pulls[k, -1], where w is the membership u, or uᵐ for fuzzy c-means.

    Returns the objective and Σ d² to the nearest centre. Empty `weights` count each row once.
    """
    objective = cost = 0.0
    for tile in range(len(tiles)):
        slot = tile % _GROUP
        squared_costs(tiles, tile, centres, shares, slot)
        for first in range(0, TILE, v.lanes(tiles)):
            row = tile * TILE + first
            weight = v.load_as(weights, row, tiles) if len(weights) else v.splat(tiles, 1)
            weight = v.select(v.lane_numbers(tiles) < min(n_rows - row, TILE), weight, 0)
            row_objective, lowest = _soften(shares, slot, first, form, strength)
            objective += v.lane_sum(weight * row_objective)
            cost += v.lane_sum(weight * lowest)
            for k in range(len(centres)):
                at = (slot * len(centres) + k) * TILE + first
                share = v.load(shares, at)
                if form == FUZZY:
                    share = share * share if strength == 2 else v.exp(strength * v.log(share))
                v.store(shares, at, weight * share)
        if slot == _GROUP - 1 or tile == len(tiles) - 1:
            _add_group(tiles, tile - slot, slot + 1, centres, shares, pulls)
    return objective, cost


@subroutine
def _add_group(
    tiles: np.ndarray, start: int, count: int, centres: np.ndarray, shares: np.ndarray, pulls: np.ndarray
) -> None:
    (n_centres, n_features), lanes = centres.shape, v.lanes(tiles)
    for k in range(n_centres):
        mass = v.splat(tiles, 0)
        for slot in range(count):
            for first in range(0, TILE, lanes):
                mass += v.load(shares, (slot * n_centres + k) * TILE + first)
        pulls[k, n_features] += v.lane_sum(mass)
        for feature in range(n_features):
            centre, pull = v.broadcast(centres, k * n_features + feature), v.splat(tiles, 0)
            for slot in range(count):
                part = v.splat(tiles, 0)  # a sum of its own, so that the tiles' additions overlap
                for first in range(0, TILE, lanes):
                    gap = v.load(tiles, ((start + slot) * n_features + feature) * TILE + first) - centre
                    part = v.fma(v.load(shares, (slot * n_centres + k) * TILE + first), gap, part)
                pull += part
            pulls[k, feature] += v.lane_sum(pull)


@kernel
def _pull_online(
    rows: np.ndarray,
    weights: np.ndarray,
    centres: np.ndarray,
    form: int,
    strength: float,
    rate: float,
    shares: np.ndarray,
) -> None:
    """c += rate · u · (x − c) for each row, `weights` times over. The row fills every lane of a vector of `shares`."""
    for row in range(len(rows)):
        for k in range(len(centres)):
            cost = 0.0
            for feature in range(rows.shape[1]):
                cost += (rows[row, feature] - centres[k, feature]) ** 2
            v.store(shares, k * TILE, v.splat(shares, cost))
        _soften(shares, 0, 0, form, strength)
        for k in range(len(centres)):
            step = rate * shares[0, k, 0]
            if weights[row] != 1:
                step = 1 - (1 - step) ** weights[row]
            for feature in range(rows.shape[1]):
                centres[k, feature] += step * (rows[row, feature] - centres[k, feature])
