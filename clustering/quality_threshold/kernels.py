"""The greedy loop of Quality Threshold clustering, on a tree.

A row's *key* is its rank less `rows` × the weight of its proposal, so the lowest key is the largest proposal and no
two keys tie. A row that has been taken has an infinite key. All of it is exact in float64.
"""

from typing import NamedTuple

import numpy as np

from ..core.pairwise import LANES, TiledRows, row_distances
from ..core.priority_queue import lowest_position, replay
from ..jit import vectors as v
from ..jit.compiler import kernel, subroutine
from ..neighbours.distance import box_distance, far_box_distance, tile_offset
from ..neighbours.tree import LEAF, Tree
from ..neighbours.walk import ROOT, first_position

_MEMBER = -1.0


class ProposalQueue(NamedTuple):
    """By position, but for `least`."""

    weights: np.ndarray
    ranks: np.ndarray
    neighbour_keys: np.ndarray  # the key of proposing every remaining row nearer than the threshold
    keys: np.ndarray  # that, or the key of the smaller proposal that the diameter variant has grown since it changed
    least: np.ndarray  # the priority queue over `keys`


class Proposal(NamedTuple):
    """Scratch space. A proposal lies in the first few `blocks`, each the first position of a vector of rows."""

    blocks: np.ndarray
    reach: np.ndarray  # by position: _MEMBER, a candidate's greatest distance to a member, or infinity
    stack: np.ndarray


@kernel
def take_clusters(
    tree: Tree,
    rows: TiledRows,
    queue: ProposalQueue,
    proposal: Proposal,
    bound: float,
    min_size: int,
    by_diameter: bool,
    labels: np.ndarray,
    centres: np.ndarray,
) -> int:
    """Take the largest proposal until none weighs `min_size`. Sets `labels` and `centres`, and counts the clusters.

    Rows are near when their reduced distance is below `bound`. A key may promise more than the diameter variant can
    grow, so the proposal with the lowest key is grown, and only wins if it keeps that promise.
    """
    weights, ranks, _, keys, least = queue
    blocks, reach, n_rows, count = proposal.blocks, proposal.reach, len(tree.order), 0
    while least[ROOT] < (1 - min_size) * n_rows:
        centre = lowest_position(keys, least)
        n_blocks = _gather(tree, rows, queue, proposal, centre, bound, by_diameter)
        if by_diameter:
            _grow(rows, ranks, proposal, n_blocks, centre, bound)
        weight = v.splat(weights, 0)
        for i in range(n_blocks):
            weight += v.select(v.load(reach, blocks[i]) == _MEMBER, v.load(weights, blocks[i]), 0)
        key = ranks[centre] - n_rows * v.lane_sum(weight)
        if key > keys[centre]:
            keys[centre] = key
            replay(keys, least, centre)
            continue
        for i in range(n_blocks):
            for position in range(blocks[i], blocks[i] + LANES):
                if reach[position] == _MEMBER:
                    labels[position], keys[position] = count, np.inf
            replay(keys, least, blocks[i])
        for i in range(n_blocks):
            _discount(tree, rows, queue, proposal, blocks[i], bound)
        centres[count] = centre
        count += 1
    return count


@subroutine
def _gather(
    tree: Tree, rows: TiledRows, queue: ProposalQueue, proposal: Proposal, centre: int, bound: float, by_diameter: bool
) -> int:
    """List the blocks with remaining rows near `centre`, as members or, for growing, as candidates."""
    blocks, reach, stack = proposal
    at, own, count = tile_offset(tree.tiles, centre // LANES * LANES), 1 << centre % LANES, 0
    stack[0], top = ROOT, 1
    while top:
        top -= 1
        node = stack[np.uint64(top)]
        if queue.least[node] == np.inf or not own & v.bits(box_distance(tree, tree.tiles, at, node) < bound):
            continue
        if node < tree.first_leaf:
            stack[top], stack[top + 1], top = 2 * node + 1, 2 * node, top + 2
            continue
        for first in range(first_position(tree, node), first_position(tree, node + 1), LANES):
            distance = row_distances(rows, centre, first)
            near = (distance < bound) & (v.load(queue.keys, first) < np.inf)
            v.store(reach, first, v.select(near, distance if by_diameter else v.splat(reach, _MEMBER), np.inf))
            blocks[count] = first
            count += v.bits(near) != 0
    return count


@subroutine
def _grow(rows: TiledRows, ranks: np.ndarray, proposal: Proposal, n_blocks: int, centre: int, bound: float) -> None:
    """Add the candidate that widens the proposal least, while any fits (Heyer, Kruglyak and Yooseph, 1999)."""
    blocks, reach, _ = proposal
    best = centre
    while best >= 0:
        newest, best, narrowest, i = best, -1, np.inf, 0
        reach[newest] = _MEMBER
        while i < n_blocks:
            first = blocks[i]
            before = v.load(reach, first)
            after = v.maximum(before, row_distances(rows, newest, first))
            fits = (before >= 0) & (after < bound)
            v.store(reach, first, v.select(fits, after, v.select(before < 0, before, np.inf)))
            if not v.bits(fits):
                n_blocks -= 1
                blocks[i], blocks[n_blocks] = blocks[n_blocks], first
                continue
            rivals = v.bits(fits & (after <= narrowest))
            while rivals:
                rival = first + v.lowest_bit(rivals)
                rivals &= rivals - 1
                if reach[rival] < narrowest or (reach[rival] == narrowest and ranks[rival] < ranks[best]):
                    best, narrowest = rival, reach[rival]
            i += 1


@subroutine
def _discount(tree: Tree, rows: TiledRows, queue: ProposalQueue, proposal: Proposal, block: int, bound: float) -> None:
    """Take the weight of one block's members off the proposals of the remaining rows near them."""
    weights, _, neighbour_keys, keys, least = queue
    members, at, stack = v.load(proposal.reach, block) == _MEMBER, tile_offset(tree.tiles, block), proposal.stack
    stack[0], top = ROOT, 1 if v.bits(members) else 0
    while top:
        top -= 1
        node = stack[np.uint64(top)]
        if least[node] == np.inf:
            continue
        wanted = v.bits(members & (box_distance(tree, tree.tiles, at, node) < bound))
        if wanted and node < tree.first_leaf:
            stack[top], stack[top + 1], top = 2 * node + 1, 2 * node, top + 2
        elif wanted:
            whole = members & (far_box_distance(tree, tree.tiles, at, node) < (0 if len(rows.table) else bound))
            leaf, lost_by_all = first_position(tree, node), v.lane_sum(v.select(whole, v.load(weights, block), 0))
            for first in range(leaf, leaf + LEAF, LANES):
                lost, partly = v.splat(weights, lost_by_all), wanted & ~v.bits(whole)
                while partly:
                    member = block + v.lowest_bit(partly)
                    partly &= partly - 1
                    lost += v.select(row_distances(rows, member, first) < bound, v.broadcast(weights, member), 0)
                renewed, old = v.load(neighbour_keys, first) + lost * len(tree.order), v.load(keys, first)
                v.store(neighbour_keys, first, renewed)
                v.store(keys, first, v.select((lost > 0) & (old < np.inf), renewed, old))
            replay(keys, least, leaf)
