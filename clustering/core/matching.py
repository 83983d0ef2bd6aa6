"""Gives today's clusters the ids of yesterday's."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

# Two clusters are related if the rows they share are this much of the smaller. Less is a few strays.
_RELATED_SHARE = 0.2


class Overlap(NamedTuple):
    old_id: int
    cluster: int
    rows: int


def ids_by_size(sizes: np.ndarray, first_id: int = 0) -> np.ndarray:
    """An id for each cluster, rising as size falls."""
    ids = np.empty(len(sizes), np.int32)
    ids[np.argsort(-sizes, kind="stable")] = np.arange(first_id, first_id + len(sizes))
    return ids


def match_ids(overlaps: Iterable[Overlap], old_sizes: Mapping[int, int], sizes: np.ndarray, next_id: int) -> np.ndarray:
    """An id for each cluster: the largest overlaps inherit first, and the rest get ids that were never used."""
    ids, inherited = np.full(len(sizes), -1, np.int32), set()
    for old_id, cluster, rows in sorted(overlaps, key=lambda overlap: (-overlap.rows, overlap)):
        related = rows >= _RELATED_SHARE * min(old_sizes[old_id], sizes[cluster])
        if related and ids[cluster] < 0 and old_id not in inherited:
            ids[cluster] = old_id
            inherited.add(old_id)
    ids[ids < 0] = ids_by_size(sizes[ids < 0], next_id)
    return ids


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
