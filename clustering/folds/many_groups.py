"""Plans for more groups than are worth a search: most go to a fold at random, and the search evens that out.

A tally lists every stratum of every group, which with millions of small groups is nearly a line for each row. Groups
that are settled beforehand are counted like rows that keep their past fold, so memory grows with the groups alone.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from .plan import CodedRows

SEARCHED_GROUPS = 2**18  # random folds for G groups are off by about √G groups, so these can mend billions


class Census(NamedTuple):
    """Of the groups that have rows in one block."""

    group: np.ndarray
    weight: np.ndarray  # its shares of the strata, added up: high for a large group, and for one in a rare stratum
    contested: np.ndarray  # the groups with a row whose own past is not the group's


def census(rows: CodedRows, sizes: np.ndarray, known: np.ndarray) -> Census:
    """`sizes` (strata,) are those of the whole table, and `known` (groups,) is each group's past fold, or −1."""
    assert rows.group is not None
    counted = (rows.stratum >= 0) & (rows.group >= 0)
    group = rows.group[counted]
    present, group_of = np.unique(group, return_inverse=True)
    # Whole numbers add up alike however the rows are cut into blocks.
    weight = np.bincount(group_of, (sizes.sum() // np.maximum(sizes, 1))[rows.stratum[counted]])
    past = np.full_like(group, -1) if rows.past is None else rows.past[counted]
    return Census(present, weight, np.unique(group[(past >= 0) & (past != known[group])]))


def settle(censuses: Iterable[Census], known: np.ndarray, shares: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """(groups,) the fold of each group that the search need not see, and −1 for the others.

    Those to search are a priority sample by weight (Duffield, Lund and Thorup 2007). It has all the heavy groups, and
    about equally many from every stratum.
    """
    weight, contested = np.zeros(len(known)), np.zeros(len(known), bool)
    for block in censuses:
        weight[block.group] += block.weight
        contested[block.contested] = True
    weight[contested] = 0
    settled = np.where(weight > 0, known, np.int32(-1))
    weight[known >= 0] = 0
    if np.count_nonzero(weight) > SEARCHED_GROUPS:
        priority = weight.astype(np.float32) / (1 - rng.random(len(known), np.float32))
        left = (priority > 0) & (priority < np.partition(priority, -SEARCHED_GROUPS)[-SEARCHED_GROUPS])
        settled[left] = np.searchsorted(np.cumsum(shares[:-1]), rng.random(np.count_nonzero(left), np.float32), "right")
    return settled


def as_loose(rows: CodedRows, settled: np.ndarray) -> CodedRows:
    """The rows, with those of settled groups as rows of no group that have that fold as their past."""
    assert rows.group is not None
    fold = np.where(rows.group >= 0, settled[rows.group], -1)
    past = fold if rows.past is None else np.where(fold >= 0, fold, rows.past)
    return CodedRows(rows.stratum, np.where(fold >= 0, -1, rows.group), past)
