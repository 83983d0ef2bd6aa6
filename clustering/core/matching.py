"""Gives today's clusters the ids of yesterday's."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

# Two clusters are related if the rows they share are this much of the smaller. Less is a few strays.
_RELATED_SHARE = 0.2


class Overlap(NamedTuple):
    old_id: int
    cluster: int
    rows: int


def overlaps_of(old_ids: np.ndarray, clusters: np.ndarray) -> list[Overlap]:
    """How many rows have each pair of an old id and a cluster. Rows that lack either are left out."""
    both = (old_ids >= 0) & (clusters >= 0)
    pairs, rows = np.unique(old_ids[both].astype(np.int64) << 32 | clusters[both], return_counts=True)
    return [Overlap(pair >> 32, pair & 0xFFFFFFFF, n) for pair, n in zip(pairs.tolist(), rows.tolist(), strict=True)]


def ids_by_size(sizes: np.ndarray, first_id: int = 0) -> np.ndarray:
    """An id for each cluster, rising as size falls."""
    ids = np.empty(len(sizes), np.int32)
    ids[np.argsort(-sizes, kind="stable")] = np.arange(first_id, first_id + len(sizes))
    return ids


def majority_matches(overlaps: Iterable[Overlap], old_sizes: Mapping[int, int], sizes: np.ndarray) -> dict[int, int]:
    """The old id of each cluster that is much the same as an old one: they share at least half the rows of both."""
    return _inherit(overlaps, lambda old_id, cluster: max(old_sizes[old_id], sizes[cluster]) / 2, {})


def match_ids(
    overlaps: Iterable[Overlap],
    old_sizes: Mapping[int, int],
    sizes: np.ndarray,
    next_id: int,
    settled: Mapping[int, int] | None = None,
) -> np.ndarray:
    """An id for each cluster. After the `settled` ones, the largest overlaps inherit, and the rest get new ids."""
    heirs = _inherit(
        overlaps, lambda old_id, cluster: _RELATED_SHARE * min(old_sizes[old_id], sizes[cluster]), settled or {}
    )
    ids = np.array([heirs.get(cluster, -1) for cluster in range(len(sizes))], np.int32)
    ids[ids < 0] = ids_by_size(sizes[ids < 0], next_id)
    return ids


def _inherit(
    overlaps: Iterable[Overlap], least: Callable[[int, int], float], settled: Mapping[int, int]
) -> dict[int, int]:
    heirs, taken = dict(settled), set(settled.values())
    for old_id, cluster, rows in sorted(overlaps, key=lambda overlap: (-overlap.rows, overlap)):
        if cluster not in heirs and old_id not in taken and rows >= least(old_id, cluster):
            heirs[cluster] = old_id
            taken.add(old_id)
    return heirs


def describe_changes(
    overlaps: Iterable[Overlap], old_sizes: Mapping[int, int], sizes: np.ndarray, ids: np.ndarray
) -> dict[str, Any]:
    """New and retired ids, and which of them came of a split or went into a merge.

    A new cluster split from an old one if most of its rows were there; a retired one merged into where most went.
    """
    current = set(ids.tolist())
    splits, merges = defaultdict(list), defaultdict(list)
    for old_id, cluster, rows in sorted(overlaps):
        new_id = int(ids[cluster])
        if new_id not in old_sizes and 2 * rows > sizes[cluster]:
            splits[old_id].append(new_id)
        if old_id not in current and 2 * rows > old_sizes[old_id]:
            merges[new_id].append(old_id)
    splits_into = {old: sorted({old} & current | set(new)) for old, new in splits.items()}
    merges_from = {new: sorted({new} & set(old_sizes) | set(old)) for new, old in merges.items()}
    return {
        "new": sorted(current - set(old_sizes)),
        "retired": sorted(set(old_sizes) - current),
        "splits": [{"from": old, "into": into} for old, into in splits_into.items() if len(into) > 1],
        "merges": [{"from": old, "into": new} for new, old in merges_from.items() if len(old) > 1],
    }
