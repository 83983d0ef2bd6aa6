"""How many of each stratum's free rows go to each fold, or are held out. Everything here works on counts."""

import numpy as np

from .multilabel import split_quotas
from .strata import Strata, pooled

TOP_UP_PASSES = 4  # a stratum chooses again once it has seen the later ones' choices; more passes rarely change that
FRACTION_BITS = 16  # a stratum's held-out share is exact to 1/65,536 of a row before it is rounded


def fold_quotas(strata: Strata, placed: np.ndarray, free: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Share `free` (strata,) among folds that already hold `placed` (strata, folds).

    With nothing placed, folds differ by at most one in every stratum, cluster, class and region, and overall.
    """
    if strata.labels:
        by_cluster = fold_quotas(strata.clusters(), pooled(strata.cluster, placed), pooled(strata.cluster, free), rng)
        return split_quotas(strata, by_cluster, placed, free, np.full(placed.shape[1], 1 / placed.shape[1]), rng)
    if placed.any():
        return _top_up(strata, placed, free, rng)
    quotas = _round_robin(strata, free, placed.shape[1], rng)
    # Round robin evens all but the classes. Each halving mends a pair of folds and spoils no count that was even.
    while np.ptp(by_class := pooled(strata.target, quotas), axis=1).max() > 1:
        worst = by_class[np.ptp(by_class, axis=1).argmax()]
        fullest, emptiest = worst.argmax(), worst.argmin()
        both = quotas[:, fullest] + quotas[:, emptiest]
        quotas[:, fullest] = _halve(strata, both, rng)
        quotas[:, emptiest] = both - quotas[:, fullest]
    return quotas


def holdout_quotas(
    strata: Strata, placed: np.ndarray, free: np.ndarray, share: float, rng: np.random.Generator
) -> np.ndarray:
    """Share `free` (strata,) between training and held out, the two columns of `placed`, to hold out `share`.

    With nothing placed, every stratum, cluster, class and region is within one row of its part of the total.
    """
    if strata.labels:
        counts = pooled(strata.cluster, placed), pooled(strata.cluster, free)
        by_cluster = holdout_quotas(strata.clusters(), *counts, share, rng)
        return split_quotas(strata, by_cluster, placed, free, np.array([1 - share, share]), rng)
    totals, held = placed.sum(axis=1) + free, placed[:, 1]
    goal = max(1, round(share * totals.sum()))
    needed = np.clip(goal - held.sum(), 0, free.sum())
    wanted = np.clip(totals * (goal / totals.sum()) - held, 0, free)
    if wanted.sum() > needed:
        wanted *= needed / wanted.sum()
    elif (room := free - wanted).any():
        wanted += room * ((needed - wanted.sum()) / room.sum())
    # Halving a fixed-point number once for each bit rounds it, and every pooled sum too, to a neighbouring integer.
    fixed = np.diff(np.rint(np.cumsum(wanted) * 2**FRACTION_BITS), prepend=0).astype(np.int64)
    taken = np.clip(fixed, 0, free << FRACTION_BITS)
    for _ in range(FRACTION_BITS):
        taken = _halve(strata, taken, rng)
    return np.column_stack([free - taken, taken])


def filling_quotas(sizes: np.ndarray, free: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Share `free` (strata,) so as to even out folds of these `sizes`. Every stratum is shared out alike."""
    room = _top_up(Strata.of(np.zeros(1, np.int64)), sizes[None], free.sum(keepdims=True), rng)[0]
    quotas = np.zeros((len(free), len(sizes)), np.int64)
    for stratum in np.flatnonzero(free):
        quotas[stratum] = np.diff(np.cumsum(room) * free[stratum] // room.sum(), prepend=0)
        room = room - quotas[stratum]
    return quotas


def _round_robin(strata: Strata, free: np.ndarray, n_folds: int, rng: np.random.Generator) -> np.ndarray:
    """Lay the strata end to end and deal to the folds in turn, so that any run of strata is even."""
    order = strata.shuffled(rng)
    starts = np.empty_like(free)
    starts[order] = np.cumsum(free[order]) - free[order]
    turn = (rng.permutation(n_folds) - starts[:, None]) % n_folds
    return free[:, None] // n_folds + (turn < free[:, None] % n_folds)


def _top_up(strata: Strata, placed: np.ndarray, free: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Raise each stratum's emptiest folds to one level. What is left over goes where the wider pools lack most."""
    n_folds = placed.shape[1]
    height = ((np.cumsum(np.sort(placed), axis=1) + free[:, None]) // np.arange(1, n_folds + 1)).min(axis=1)
    quotas = np.maximum(height[:, None] - placed, 0)
    left = free - quotas.sum(axis=1)
    loads = [(level, pooled(level, placed + quotas)) for level in reversed(strata.levels())]
    chosen: dict[int, np.ndarray] = {}
    for stratum in np.tile(rng.permutation(np.flatnonzero(left)), TOP_UP_PASSES):
        pools = [load[level[stratum]] for level, load in loads]
        if stratum in chosen:
            for pool in pools:
                pool[chosen[stratum]] -= 1
        chosen[stratum] = np.lexsort([rng.random(n_folds), *pools])[: left[stratum]]
        for pool in pools:
            pool[chosen[stratum]] += 1
    for stratum, folds in chosen.items():
        quotas[stratum, folds] += 1
    return quotas


def _halve(strata: Strata, counts: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Half of each stratum's count, rounded so that every cluster, class, region and the total get half, to within ½.

    The counts circulate: source → region → cluster → class → sink → source. So the edges with an odd count form
    closed trails, and rounding up along a trail's direction and down against it keeps the flow (an Euler partition).
    """
    size = len(strata)
    source, sink = np.full(size, 3 * size), np.full(size, 3 * size + 1)
    region, cluster, target = strata.region, size + strata.cluster, 2 * size + strata.target
    odd = rng.permutation(np.flatnonzero(counts % 2))
    edges = list(zip(cluster[odd].tolist(), target[odd].tolist(), strict=True))
    for tails, heads, level in (
        (source, region, strata.region),
        (region, cluster, strata.cluster),
        (target, sink, strata.target),
        (sink, source, np.zeros(size, np.int64)),
    ):
        members = np.unique(level, return_index=True)[1][pooled(level, counts) % 2 == 1]
        edges += zip(tails[members].tolist(), heads[members].tolist(), strict=True)
    halves = counts // 2
    halves[odd] += _trail_directions(edges)[: len(odd)] ^ (rng.random() < 0.5)
    return halves


def _trail_directions(edges: list[tuple[int, int]]) -> np.ndarray:
    """Whether each edge is walked forwards, when a graph whose degrees are all even is split into closed trails."""
    exits: dict[int, list[tuple[int, int, bool]]] = {}
    for edge, (tail, head) in enumerate(edges):
        exits.setdefault(tail, []).append((edge, head, True))
        exits.setdefault(head, []).append((edge, tail, False))
    forwards: dict[int, bool] = {}
    for node in exits:
        while exits[node]:
            edge, other, direction = exits[node].pop()
            if edge not in forwards:
                forwards[edge], node = direction, other
    return np.array([forwards[edge] for edge in range(len(edges))], bool)
