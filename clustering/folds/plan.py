"""One set of folds, or the held-out share, in three steps: tally each block of rows, plan on the tallies, deal.

Where promises conflict, groups stay whole, then a row keeps its past fold, then folds are balanced.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ...errors import InputError
from .dealing import deal
from .groups import Members, counts_by_fold, linked_clusters, place_groups
from .quotas import fold_quotas, holdout_quotas
from .strata import Strata, same_partition

SCHEMES = ("stratified", "leave-cluster-out")
TRAINING, HELD_OUT = 0, 1  # the two "folds" of a held-out share
ROUGH_ATTEMPTS = 20  # tries at a repeat unlike the earlier ones, before taking it that the groups allow none


class Rows(NamedTuple):
    """A block of rows, as integer codes. −1 is no stratum (the row takes no part), no group or no past fold."""

    stratum: np.ndarray
    group: np.ndarray | None = None
    past: np.ndarray | None = None


class Tally(NamedTuple):
    free: np.ndarray  # (strata,) rows of no group that have no past
    kept: np.ndarray  # (strata, folds) rows of no group that have one
    members: Members


@dataclass(frozen=True)
class Plan:
    group_folds: np.ndarray  # (groups,); −1 for a group that takes no part
    quotas: np.ndarray  # (strata, folds) of the free rows
    counts: np.ndarray  # (strata, folds) of all rows
    seed: int
    by_stratum: np.ndarray | None = None  # (strata,) the fold of every row, when clusters are left out whole
    restarted: bool = False  # the past was set aside, since keeping it left a fold empty

    @property
    def wholes(self) -> np.ndarray:
        """The folds of what is never split: groups, or strata when clusters are left out."""
        return self.group_folds if self.by_stratum is None else self.by_stratum

    def deal(self, rows: Rows, ranks: np.ndarray) -> np.ndarray:
        """The fold of each of `rows`. `ranks` is their block's entry in `first_ranks`."""
        if self.by_stratum is not None:
            return np.append(self.by_stratum, -1).astype(np.int32)[rows.stratum]
        folds = np.full(len(rows.stratum), -1, np.int32)
        stratum = rows.stratum
        if rows.past is not None and not self.restarted:
            folds[:] = rows.past
        if rows.group is not None:
            folds = np.where(rows.group >= 0, np.append(self.group_folds, -1)[rows.group], folds).astype(np.int32)
        if rows.past is not None or rows.group is not None:
            folds[stratum < 0] = -1
            stratum = np.where(folds < 0, stratum, -1)
        deal(stratum, self.quotas, ranks, self.seed, folds)
        return folds

    def first_ranks(self, tallies: Sequence[Tally]) -> np.ndarray:
        """(blocks, strata): how many of each stratum's free rows come before each block."""
        free = np.array([block.free + self.restarted * block.kept.sum(axis=1) for block in tallies])
        return np.cumsum(free, axis=0) - free


def tally(rows: Rows, n_strata: int, n_folds: int) -> Tally:
    """Count a block's rows. The result grows with its strata and groups only."""
    stratum, group, past = rows
    states = n_folds + 1  # no past, or one of the folds
    if group is None and past is None:
        free = np.bincount(np.add(stratum, 1, dtype=np.intp), minlength=n_strata + 1)[1:]
        return Tally(free, np.zeros((n_strata, n_folds), np.int64), Members(*np.zeros((4, 0), np.int64)))
    group = np.full(len(stratum), -1) if group is None else group.astype(np.int64)
    cell = stratum.astype(np.int64) * states + (0 if past is None else past + 1)
    loose = np.bincount(cell[(stratum >= 0) & (group < 0)], minlength=n_strata * states).reshape(n_strata, states)
    codes, counts = np.unique((group * loose.size + cell)[(stratum >= 0) & (group >= 0)], return_counts=True)
    group, cell = np.divmod(codes, loose.size)
    return Tally(loose[:, 0], loose[:, 1:], Members(group, cell // states, cell % states - 1, counts))


def plan_holdout(strata: Strata, tallies: Sequence[Tally], known: np.ndarray, share: float, seed: int) -> Plan:
    """Hold out `share` of the rows. `known` (groups,) is each group's past side, or −1.

    A group with a single held-out row is held out whole: it cannot be split, and that row must never be trained on.
    """
    rng = np.random.default_rng([seed, 0])
    free, kept, members = _total(tallies)
    sides = known.copy()
    np.maximum.at(sides, members.group, members.past.astype(sides.dtype))
    undecided = sides[members.group] < 0
    sides = place_groups(strata, members, sides, kept, np.array([1 - share, share]), rng)
    if undecided.any() and not (free.any() or kept[:, HELD_OUT].any() or (sides[members.group] == HELD_OUT).any()):
        candidates = members.group[undecided]
        sides[candidates[np.bincount(members.group, members.count)[candidates].argmin()]] = HELD_OUT
    placed = kept + counts_by_fold(members, sides, kept.shape)
    quotas = holdout_quotas(strata, placed, free, share, rng)
    return Plan(sides, quotas, placed + quotas, int(rng.integers(2**63)))


def plan_folds(
    strata: Strata, tallies: Sequence[Tally], known: np.ndarray, scheme: str, seed: int, earlier: Sequence[Plan] = ()
) -> Plan:
    """The next repeat after `earlier`. `known` (groups,) is each group's past fold, or −1."""
    rng = np.random.default_rng([seed, 1 + len(earlier)])
    planner = _stratify if scheme == "stratified" else _leave_clusters_out
    free, kept, members = total = _total(tallies)
    plan = planner(strata, total, known, earlier, rng)
    if plan.counts.any(axis=0).all():
        return plan
    pastless = Tally(free + kept.sum(axis=1), 0 * kept, members._replace(past=np.full_like(members.past, -1)))
    return replace(planner(strata, pastless, np.full_like(known, -1), earlier, rng), restarted=True)


def _total(tallies: Sequence[Tally]) -> Tally:
    free, kept, members = zip(*tallies, strict=True)
    return Tally(sum(free), sum(kept), Members(*map(np.concatenate, zip(*members, strict=True))))


def _stratify(
    strata: Strata, total: Tally, known: np.ndarray, earlier: Sequence[Plan], rng: np.random.Generator
) -> Plan:
    free, kept, members = total
    n_groups = np.count_nonzero(np.bincount(members.group))
    _require(n_groups + free.sum() + kept.sum(), "groups" if n_groups else "rows", kept.shape[1])
    folds = _pack(strata, members, known, kept, earlier, rng)
    placed = kept + counts_by_fold(members, folds, kept.shape)
    quotas = fold_quotas(strata, placed, free, rng)
    return Plan(folds, quotas, placed + quotas, int(rng.integers(2**63)))


def _leave_clusters_out(
    strata: Strata, total: Tally, known: np.ndarray, earlier: Sequence[Plan], rng: np.random.Generator
) -> Plan:
    """Treat each cluster, with any that groups tie to it, as one group."""
    free, kept, members = total
    n_folds = kept.shape[1]
    cells = np.column_stack([free, kept])
    np.add.at(cells, (members.stratum, members.past + 1), members.count)
    stratum, state = np.nonzero(cells)
    unit = linked_clusters(strata, members)
    _require(len(np.unique(strata.cluster[stratum])), "clusters", n_folds)
    if (n_units := len(np.unique(unit[stratum]))) < n_folds:
        raise InputError(
            f"Groups span clusters and tie them into {n_units} inseparable set(s), too few for {n_folds} "
            "leave-cluster-out folds. Use the stratified scheme, or drop the groups."
        )
    clusters = Members(unit[stratum], stratum, state - 1, cells[stratum, state])
    folds = _pack(strata, clusters, np.full(len(strata), -1, np.int32), 0 * kept, earlier, rng, unit)
    group_folds = np.full_like(known, -1)
    group_folds[members.group] = folds[unit[members.stratum]]
    return Plan(group_folds, 0 * kept, counts_by_fold(clusters, folds, kept.shape), 0, by_stratum=folds[unit])


def _pack(
    strata: Strata,
    members: Members,
    known: np.ndarray,
    placed: np.ndarray,
    earlier: Sequence[Plan],
    rng: np.random.Generator,
    view: np.ndarray | slice = slice(None),
) -> np.ndarray:
    """A fold for each group: its own past fold, else most of its rows', else the one that balances best.

    If the groups allow, `result[view]` is a partition unlike the `earlier` plans' wholes.
    """
    if not len(members.group):
        return np.full_like(known, -1)
    n_folds = placed.shape[1]
    start = np.where(np.bincount(members.group, minlength=len(known)) > 0, known, -1)
    voting = (members.past >= 0) & (start[members.group] < 0)
    ballots, ballot_of = np.unique((members.group * n_folds + members.past)[voting], return_inverse=True)
    ranked = ballots[np.argsort(-np.bincount(ballot_of, members.count[voting]), kind="stable")]
    voters, winner = np.unique(ranked // n_folds, return_index=True)
    start[voters] = ranked[winner] % n_folds

    shares = np.full(n_folds, 1 / n_folds)
    best = folds = place_groups(strata, members, start, placed, shares, rng)
    for _ in range(ROUGH_ATTEMPTS):
        if not any(same_partition(folds[view], plan.wholes) for plan in earlier):
            return folds
        folds = place_groups(strata, members, start, placed, shares, rng, rough=True)
    return best


def _require(count: int, things: str, n_folds: int) -> None:
    if count < n_folds:
        raise InputError(
            f"{n_folds} folds need at least {n_folds} {things}, and there {'is' if count == 1 else 'are'} only "
            f"{count} to share out. Ask for fewer folds, or provide more {things}."
        )
