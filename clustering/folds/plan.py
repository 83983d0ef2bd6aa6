"""One set of folds, or the held-out share, in three steps: tally each block of rows, plan on the tallies, deal.

Where promises conflict, groups stay whole, then a row keeps its past fold, then folds are balanced.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...errors import InputError
from .groups import Members, counts_by_fold, place_groups
from .permutation import deal, stratum_sizes
from .quotas import fold_quotas, holdout_quotas
from .strata import Strata, same_partition

TRAINING, HELD_OUT = 0, 1  # the two "folds" of a held-out share
ROUGH_ATTEMPTS = 20  # tries at a repeat unlike the earlier ones, before taking it that the groups allow none


class CodedRows(NamedTuple):
    """A block of rows, as integer codes. −1 is no stratum (the row takes no part), no group or no past fold."""

    stratum: np.ndarray
    group: np.ndarray | None = None
    past: np.ndarray | None = None


class BlockCounts(NamedTuple):
    """The counts of one or more consecutive blocks."""

    loose: np.ndarray  # (blocks, strata, 1 + folds) the rows of no group: with no past, then by their past fold
    members: Members

    @property
    def free(self) -> np.ndarray:
        return self.loose[:, :, 0].sum(axis=0)

    @property
    def kept(self) -> np.ndarray:
        return self.loose[:, :, 1:].sum(axis=0)

    def dealing(
        self, group_folds: np.ndarray, placed: np.ndarray, quotas: np.ndarray, rng: np.random.Generator
    ) -> "Plan":
        """The plan that adds `quotas` of the free rows to those that are `placed`, both (strata, folds)."""
        free = self.loose[:, :, 0]
        return Plan(group_folds, quotas, placed + quotas, np.cumsum(free, axis=0) - free, int(rng.integers(2**63)))

    def without_past(self) -> "BlockCounts":
        loose = np.zeros_like(self.loose)
        loose[:, :, 0] = self.loose.sum(axis=2)
        return BlockCounts(loose, self.members._replace(past=np.full_like(self.members.past, -1)))


@dataclass(frozen=True)
class Plan:
    group_folds: np.ndarray  # (groups,); −1 for a group that takes no part
    quotas: np.ndarray  # (strata, folds) of the free rows
    counts: np.ndarray  # (strata, folds) of all rows
    ranks: np.ndarray  # (blocks, strata) how many of a stratum's free rows come before each block
    seed: int
    by_stratum: np.ndarray | None = None  # (strata,) when clusters are left out, each one's fold; −1 for noise
    is_holdout: bool = False  # so a row that was held out stays so, whatever its cluster does
    restarted: bool = False  # the past was set aside, since keeping it left a fold empty

    @property
    def wholes(self) -> np.ndarray:
        """The folds of what is never split: groups, or strata when clusters are left out."""
        return self.group_folds if self.by_stratum is None else self.by_stratum

    def deal(self, rows: CodedRows, block: int) -> np.ndarray:
        """The fold of each of `rows`, which were tallied as block number `block`."""
        folds = np.full(len(rows.stratum), -1, np.int32)
        stratum = rows.stratum
        if rows.past is not None and not self.restarted:
            folds[:] = rows.past
        if self.by_stratum is not None:
            whole = np.append(self.by_stratum, -1).astype(np.int32)[stratum]
            folds = np.maximum(folds, whole) if self.is_holdout else np.where(whole >= 0, whole, folds)
        if rows.group is not None:
            folds = np.where(rows.group >= 0, np.append(self.group_folds, -1)[rows.group], folds).astype(np.int32)
        if rows.past is not None or rows.group is not None or self.by_stratum is not None:
            folds[stratum < 0] = -1
            stratum = np.where(folds < 0, stratum, -1)
        deal(stratum, self.quotas, self.ranks[block], self.seed, folds)
        return folds


def tally(rows: CodedRows, n_strata: int, n_folds: int) -> BlockCounts:
    """Count a block's rows. The result grows with its strata and groups only."""
    stratum, group, past = rows
    states = n_folds + 1  # no past, or one of the folds
    if group is None and past is None:
        loose = np.zeros((1, n_strata, states), np.int64)
        loose[0, :, 0] = stratum_sizes(stratum, n_strata)
        return BlockCounts(loose, Members(*np.zeros((4, 0), np.int64)))
    cell = np.multiply(stratum, states, dtype=np.int64)
    cell += 0 if past is None else past + 1
    if group is None:
        cell += states  # rows of no stratum fill the first cells
        loose = np.bincount(cell, minlength=(1 + n_strata) * states)[states:].reshape(1, n_strata, states)
        return BlockCounts(loose, Members(*np.zeros((4, 0), np.int64)))
    group = group.astype(np.int64)
    loose = np.bincount(cell[(stratum >= 0) & (group < 0)], minlength=n_strata * states).reshape(1, n_strata, states)
    codes, counts = np.unique((group * loose.size + cell)[(stratum >= 0) & (group >= 0)], return_counts=True)
    return BlockCounts(loose, _members(codes, counts, n_strata, states))


def combined(tallies: Sequence[BlockCounts]) -> BlockCounts:
    """One tally for consecutive blocks, in which no group, stratum and past is listed twice."""
    loose = np.concatenate([block.loose for block in tallies])
    _, n_strata, states = loose.shape
    group, stratum, past, count = map(np.concatenate, zip(*(block.members for block in tallies), strict=True))
    codes, code_of = np.unique((group * n_strata + stratum) * states + past + 1, return_inverse=True)
    return BlockCounts(loose, _members(codes, np.bincount(code_of, count).astype(np.int64), n_strata, states))


def stratified_holdout(
    strata: Strata, total: BlockCounts, known: np.ndarray, share: float, rng: np.random.Generator
) -> Plan:
    """Hold out `share` of every stratum. `known` (groups,) is each group's past side, or −1."""
    free, kept, members = total.free, total.kept, total.members
    sides = past_sides(members, known)
    undecided = sides[members.group] < 0
    sides = place_groups(strata, members, sides, kept, np.array([1 - share, share]), rng)
    if undecided.any() and not (free.any() or kept[:, HELD_OUT].any() or (sides[members.group] == HELD_OUT).any()):
        candidates = members.group[undecided]
        sides[candidates[np.bincount(members.group, members.count)[candidates].argmin()]] = HELD_OUT
    placed = kept + counts_by_fold(members, sides, kept.shape)
    return total.dealing(sides, placed, holdout_quotas(strata, placed, free, share, rng), rng)


def stratified_folds(
    strata: Strata, total: BlockCounts, known: np.ndarray, earlier: Sequence[Plan], rng: np.random.Generator
) -> Plan:
    """Give each fold a like share of every stratum. `known` (groups,) is each group's past fold, or −1."""
    free, kept, members = total.free, total.kept, total.members
    n_groups = np.count_nonzero(np.bincount(members.group))
    require(n_groups + free.sum() + kept.sum(), "groups" if n_groups else "rows", kept.shape[1])
    folds = pack(strata, members, known, kept, earlier, rng)
    placed = kept + counts_by_fold(members, folds, kept.shape)
    return total.dealing(folds, placed, fold_quotas(strata, placed, free, rng), rng)


def past_sides(members: Members, known: np.ndarray) -> np.ndarray:
    """Each group's side so far. One held-out row holds out its group: that row must never be trained on."""
    sides = known.copy()
    np.maximum.at(sides, members.group, members.past.astype(sides.dtype))
    return sides


def pack(
    strata: Strata,
    members: Members,
    known: np.ndarray,
    placed: np.ndarray,
    earlier: Sequence[Plan],
    rng: np.random.Generator,
    wholes: Callable[[np.ndarray], np.ndarray] = np.asarray,
) -> np.ndarray:
    """A fold for each group: its own past fold, else most of its rows', else the one that balances best.

    If the groups allow, `wholes(result)` is a partition unlike the `earlier` plans' wholes.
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
        if not any(same_partition(wholes(folds), plan.wholes) for plan in earlier):
            return folds
        folds = place_groups(strata, members, start, placed, shares, rng, rough=True)
    return best


def require(count: int, things: str, n_folds: int) -> None:
    if count < n_folds:
        raise InputError(
            f"{n_folds} folds need at least {n_folds} {things}, and there {'is' if count == 1 else 'are'} only "
            f"{count} to share out. Ask for fewer folds, or provide more {things}."
        )


def _members(codes: np.ndarray, counts: np.ndarray, n_strata: int, states: int) -> Members:
    group, cell = np.divmod(codes, n_strata * states)
    return Members(group, cell // states, cell % states - 1, counts)
