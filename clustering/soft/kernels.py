"""Memberships, and the pull of rows on centres, for both soft methods."""

from typing import Any, NamedTuple

import numpy as np

from .. import vectors as v
from ..blocks import TILE, aligned_empty
from ..compiler import kernel, subroutine
from ..kmeans.kernels import squared_costs

SQUARED, PLAIN, FUZZY = range(3)


class Softness(NamedTuple):
    """How distances become memberships."""

    form: int  # SQUARED or PLAIN for soft k-means, or FUZZY
    strength: float  # the stiffness, or the fuzzy exponent m


def tile_memberships(tiles: np.ndarray, centres: np.ndarray, softness: Softness) -> np.ndarray:
    """Every row's memberships, as (tiles, centres, TILE)."""
    memberships = aligned_empty((len(tiles), len(centres), TILE), tiles.dtype)
    _fill_memberships(tiles, np.array(centres, tiles.dtype, order="C"), *softness, memberships)
    return memberships


@subroutine
def _soften(costs: np.ndarray, slot: int, first: int, form: int, strength: float) -> Any:
    """Turn the squared distances at costs[slot, :, first] into memberships, and return those rows' objective.

    Soft k-means has u ∝ exp(−β δ) and the objective −log Σ exp(−β δ) / β (MacKay, 2003, chapter 20). Fuzzy c-means has
    u ∝ d^(−2 / (m − 1)) and the objective Σ uᵐ d² (Bezdek, 1981). Both are taken relative to the nearest centre.
    """
    n_centres = costs.shape[1]
    lowest, total = v.splat(costs, np.inf), v.splat(costs, 0)
    for k in range(n_centres):
        lowest = v.minimum(v.load(costs, (slot * n_centres + k) * TILE + first), lowest)
    if form == PLAIN:
        lowest = v.sqrt(lowest)
    for k in range(n_centres):
        at = (slot * n_centres + k) * TILE + first
        cost = v.load(costs, at)
        if form == FUZZY:
            share = v.select(cost > lowest, lowest / cost, 1)
            if strength != 2:
                share = v.select(share > 0, v.exp(v.log(share) / (strength - 1)), 0)
        else:
            share = v.exp(strength * (lowest - (v.sqrt(cost) if form == PLAIN else cost)))
        v.store(costs, at, share)
        total += share
    top = 1 / total
    for k in range(n_centres):
        at = (slot * n_centres + k) * TILE + first
        v.store(costs, at, v.load(costs, at) * top)
    if form != FUZZY:
        return lowest - v.log(total) / strength
    return lowest * (top if strength == 2 else v.exp((1 - strength) * v.log(total)))


@kernel
def _fill_memberships(tiles: np.ndarray, centres: np.ndarray, form: int, strength: float, out: np.ndarray) -> None:
    for tile in range(len(tiles)):
        squared_costs(tiles, tile, centres, out, tile)
        for first in range(0, TILE, v.lanes(tiles)):
            _soften(out, tile, first, form, strength)
