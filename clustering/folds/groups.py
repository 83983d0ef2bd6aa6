"""Whole groups into folds: the largest first, each where it does least harm, then moves and swaps while they help.

The harm is Σ weight[t] · load[t, f]² / share[f] over pools t and folds f. Up to a constant that is the weighted
squared distance of each pool (a stratum, cluster, class, label or region, or all rows) from its fair shares.
"""

from typing import NamedTuple

import numpy as np

from ..jit.compiler import kernel, subroutine
from .strata import Strata, pooled

POLISH_ROUNDS = 8  # later rounds almost never find an improvement
POLISHED_GROUPS = 50_000  # the smallest groups make the fine adjustments; more of them add only time
SWAPS_PER_GROUP = 50  # random partners tried in each round, up to POLISHED_GROUPS swaps in all
RARITY = 1.5  # weights fall as size^-1.5: between χ² (1), which neglects rare clusters, and relative error (2)
SIZE_WEIGHT = 0.1  # of a fold's size beside one cluster as large; with more, clusters are less even than they could be
GAIN = 1 - 1e-14  # a change must beat rounding error


class Members(NamedTuple):
    """`count` rows of `group` are in `stratum` and had the fold `past` (−1 for none)."""

    group: np.ndarray
    stratum: np.ndarray
    past: np.ndarray
    count: np.ndarray  # type: ignore[assignment]


class _Packing(NamedTuple):
    """Group g has size[e] rows in pool[e], for e from first[g] to first[g + 1]."""

    first: np.ndarray
    pool: np.ndarray
    size: np.ndarray
    weight: np.ndarray  # (pools,)
    share: np.ndarray  # (folds,)
    load: np.ndarray  # (pools, folds)
    fold: np.ndarray  # (groups,)


def counts_by_fold(members: Members, folds: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    """The rows in each (stratum, fold), of the groups that have a fold."""
    counts = np.zeros(shape, np.int64)
    placed = folds[members.group] >= 0
    np.add.at(counts, (members.stratum[placed], folds[members.group[placed]]), members.count[placed])
    return counts


def place_groups(
    strata: Strata,
    members: Members,
    folds: np.ndarray,
    placed: np.ndarray,
    shares: np.ndarray,
    rng: np.random.Generator,
    rough: bool = False,
) -> np.ndarray:
    """`folds` (groups,) with a fold for each group that has rows and none yet. `placed` counts the rows of no group.

    With equal `shares` an empty fold is always the cheapest, so none stays empty while another gets two groups.
    A `rough` placement takes the groups in random order and stops there, for variety.
    """
    sizes = np.bincount(members.group, members.count, len(folds))
    order = rng.permutation(np.flatnonzero((folds < 0) & (sizes > 0)))
    if not len(order):
        return folds
    packing = _packing(strata, members, folds, placed, shares)
    if rough:
        _move(packing, order)
        return packing.fold
    # The jitter makes seeds and repeats differ even when no two groups have the same size.
    order = order[np.argsort(-sizes[order] * rng.uniform(0.5, 1, len(order)), kind="stable")]
    _move(packing, order)
    small = order[-POLISHED_GROUPS:]
    n_swaps = min(SWAPS_PER_GROUP * len(small), POLISHED_GROUPS)
    for _ in range(POLISH_ROUNDS):
        if not _swap(packing, rng.choice(small, (n_swaps, 2))) + _move(packing, small):
            break
    return packing.fold


def _packing(strata: Strata, members: Members, folds: np.ndarray, placed: np.ndarray, shares: np.ndarray) -> _Packing:
    load = placed + counts_by_fold(members, folds, placed.shape)
    totals = placed.sum(axis=1) + np.bincount(members.stratum, members.count, len(strata))
    levels = strata.levels()
    pool_totals, loads = ([pooled(level, counts) for level in levels] for counts in (totals, load))
    memberships = [(members.group, level[members.stratum], members.count) for level in levels]
    if labels := strata.labels:
        member, label = labels.pairs(members.stratum)
        memberships.append((members.group[member], label, members.count[member]))
        pool_totals.append(labels.pooled(totals[:, None])[:, 0])
        loads.append(labels.pooled(load))
    offsets = np.cumsum([0, *map(len, pool_totals)])
    codes = [group * offsets[-1] + offsets[i] + pool for i, (group, pool, _) in enumerate(memberships)]
    entries, entry_of = np.unique(np.concatenate(codes), return_inverse=True)
    weights = [(np.maximum(total, 1) * len(total)) ** -RARITY for total in pool_totals]
    # With unequal shares every small pool leans to the larger one, and only the whole table's full weight offsets that.
    if not np.ptp(shares):
        whole = next(weight for weight in weights if len(weight) == 1)
        whole *= SIZE_WEIGHT * (strata.cluster.max() + 1.0) ** -RARITY
    return _Packing(
        first=np.searchsorted(entries, np.arange(len(folds) + 1) * offsets[-1]),
        pool=entries % offsets[-1],
        size=np.bincount(entry_of, np.concatenate([count for _, _, count in memberships])),
        weight=np.concatenate(weights),
        share=shares,
        load=np.concatenate(loads).astype(np.float64),
        fold=folds.copy(),
    )


@subroutine
def _add(packing: _Packing, group: int, fold: int, sign: float) -> None:
    for entry in range(packing.first[group], packing.first[group + 1]):
        packing.load[packing.pool[entry], fold] += sign * packing.size[entry]


@subroutine
def _harm(packing: _Packing, group: int, fold: int) -> float:
    """The rise in the objective if `group`, now in no fold, joined `fold`."""
    harm = 0.0
    for entry in range(packing.first[group], packing.first[group + 1]):
        pool, size = packing.pool[entry], packing.size[entry]
        harm += packing.weight[pool] * size * (2 * packing.load[pool, fold] + size)
    return harm / packing.share[fold]


@kernel
def _move(packing: _Packing, groups: np.ndarray) -> int:
    """Put each of `groups` in turn in its least harmful fold, and count those that changed."""
    changes = 0
    for group in groups:
        current = packing.fold[group]
        if current >= 0:
            _add(packing, group, current, -1.0)
        best, least = 0, np.inf
        for fold in range(len(packing.share)):
            harm = _harm(packing, group, fold) * (GAIN if fold == current else 1.0)
            if harm < least:
                best, least = fold, harm
        _add(packing, group, best, 1.0)
        packing.fold[group] = best
        changes += best != current
    return changes


@kernel
def _swap(packing: _Packing, pairs: np.ndarray) -> int:
    """Exchange the folds of each of `pairs` (n, 2) of groups where that helps, and count the exchanges."""
    changes = 0
    for pair in range(len(pairs)):
        one, other = pairs[pair, 0], pairs[pair, 1]
        here, there = packing.fold[one], packing.fold[other]
        if here == there:
            continue
        _add(packing, one, here, -1.0)
        _add(packing, other, there, -1.0)
        staying = _harm(packing, one, here) + _harm(packing, other, there)
        if _harm(packing, one, there) + _harm(packing, other, here) < GAIN * staying:
            here, there = there, here
            changes += 1
        _add(packing, one, here, 1.0)
        _add(packing, other, there, 1.0)
        packing.fold[one], packing.fold[other] = here, there
    return changes
