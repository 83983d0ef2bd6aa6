"""Quotas for strata that are combinations of labels, such that every label is even over the folds.

Each cluster's quota is given. Its strata are placed rarest label first, as in iterative stratification (Sechidis,
Tsoumakas and Vlahavas 2011), and then rows of one cluster swap folds, which leaves clusters and sizes as they were.
"""

from typing import NamedTuple

import numpy as np

from ..jit.compiler import kernel, subroutine
from .strata import Strata

ROUNDS = 64  # over the labels that are still uneven
TRIES = 512  # random swaps for a label in a round
_EVEN = 1 + 1e-6  # rows between a label's fullest and emptiest fold


class _Search(NamedTuple):
    first: np.ndarray  # stratum s has label[first[s] : first[s + 1]]
    label: np.ndarray
    cluster: np.ndarray  # (strata,)
    surplus: np.ndarray  # (labels, folds) rows beyond a fair share
    quotas: np.ndarray  # (strata, folds)


def split_quotas(
    strata: Strata,
    by_cluster: np.ndarray,
    placed: np.ndarray,
    free: np.ndarray,
    shares: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Split `by_cluster` (clusters, folds) among strata of `free` rows, beside those `placed` (strata, folds)."""
    labels = strata.labels
    assert labels
    open_strata = rng.permutation(np.flatnonzero(free))
    position, label = labels.pairs(open_strata)
    totals = labels.pooled((placed.sum(axis=1) + free)[:, None])
    search = _Search(
        labels.first, labels.label, strata.cluster, labels.pooled(placed) - totals * shares, np.zeros_like(placed)
    )
    rarest = np.full(len(open_strata), np.inf)
    np.minimum.at(rarest, position, totals[label, 0])
    order = open_strata[np.argsort(rarest, kind="stable")]
    _place(search, order, free, by_cluster.astype(np.int64), 1 / np.maximum(totals * shares, 1))
    with_label = _lists(label, open_strata[position], labels.count)
    in_cluster = _lists(strata.cluster[open_strata], open_strata, len(by_cluster))
    _swap(search, *with_label, *in_cluster, rng.integers(2**63, dtype=np.uint64))
    return search.quotas


def _lists(owner: np.ndarray, items: np.ndarray, n_owners: int) -> tuple[np.ndarray, np.ndarray]:
    """Where each owner's items start, and the items in the order of their owners."""
    order = np.argsort(owner.astype(np.min_scalar_type(n_owners)), kind="stable")
    return np.searchsorted(owner[order], np.arange(n_owners + 1)), items[order]


@subroutine
def _add(search: _Search, stratum: int, fold: int, count: int) -> float:
    """Give `fold` `count` more rows of a stratum, and return the rise in the summed squares of the surplus."""
    rise = 0.0
    for entry in range(search.first[stratum], search.first[stratum + 1]):
        rise += count * (2 * search.surplus[search.label[entry], fold] + count)
        search.surplus[search.label[entry], fold] += count
    search.quotas[stratum, fold] += count
    return rise


@kernel
def _place(search: _Search, order: np.ndarray, free: np.ndarray, room: np.ndarray, weight: np.ndarray) -> None:
    """Each stratum takes its proportion of its cluster's `room` (clusters, folds), rounded down.

    Each row that is left goes where its labels lack most, by `weight` (labels, folds), else where most room is.
    """
    for stratum in order:
        space, left, total = room[search.cluster[stratum]], free[stratum], 0
        for fold in range(len(space)):
            total += space[fold]
        for fold in range(len(space)):
            count = free[stratum] * space[fold] // total
            _add(search, stratum, fold, count)
            space[fold], left = space[fold] - count, left - count
        for _ in range(left):
            best, least = 0, np.inf
            for fold in range(len(space)):
                cost = -1e-9 * space[fold] / total
                for entry in range(search.first[stratum], search.first[stratum + 1]):
                    cost += (search.surplus[search.label[entry], fold] + 0.5) * weight[search.label[entry], fold]
                if space[fold] > 0 and cost < least:
                    best, least = fold, cost
            _add(search, stratum, best, 1)
            space[best] -= 1


@subroutine
def _drawn(starts: np.ndarray, items: np.ndarray, owner: int, noise: np.uint64) -> int:
    """One of an owner's items, chosen by the upper half of `noise`."""
    return items[starts[owner] + np.int64(noise >> np.uint64(32)) % (starts[owner + 1] - starts[owner])]


@kernel
def _swap(
    search: _Search,
    label_starts: np.ndarray,
    with_label: np.ndarray,
    cluster_starts: np.ndarray,
    in_cluster: np.ndarray,
    noise: np.uint64,
) -> None:
    """Swap a row of an uneven label's fullest fold for one of its emptiest, unless that makes the labels less even.

    A swap that changes nothing in sum passes the unevenness to another label, which may find a way to shed it.
    """
    surplus, n_folds = search.surplus, search.surplus.shape[1]
    for turn in range(ROUNDS * len(surplus)):
        label = turn % len(surplus)
        for attempt in range(TRIES if label_starts[label] < label_starts[label + 1] else 0):
            full = empty = attempt % n_folds  # which settles ties in turn
            for fold in range(n_folds):
                full = fold if surplus[label, fold] > surplus[label, full] else full
                empty = fold if surplus[label, fold] < surplus[label, empty] else empty
            if surplus[label, full] - surplus[label, empty] < _EVEN:
                break
            noise = noise * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)  # Knuth's MMIX generator
            one = _drawn(label_starts, with_label, label, noise)
            other = _drawn(cluster_starts, in_cluster, search.cluster[one], noise << np.uint64(16))
            if search.quotas[one, full] and search.quotas[other, empty]:
                rise = _exchange(search, one, other, full, empty)
                if rise > 1e-6:
                    _exchange(search, other, one, full, empty)


@subroutine
def _exchange(search: _Search, one: int, other: int, source: int, sink: int) -> float:
    """Move a row of stratum `one` from `source` to `sink`, and one of `other` back."""
    rise = _add(search, one, source, -1) + _add(search, one, sink, 1)
    return rise + _add(search, other, sink, -1) + _add(search, other, source, 1)
