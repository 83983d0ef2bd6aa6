"""Flat clusters from a linkage matrix."""

import numpy as np

from ...errors import InputError
from ..core.blocks import read_only
from ..core.checks import check_count
from ..core.matching import ids_by_size
from ..jit.compiler import kernel


def cut(linkage: np.ndarray, k: int) -> np.ndarray:
    """Each row's cluster once the last k − 1 merges are undone, even where heights fall. The largest cluster is 0."""
    if check_count("The number of clusters", k) > (distinct := clusters_at(linkage, 0)):
        raise InputError(f"Cannot make {k:,} clusters of {distinct:,} distinct rows. Ask for {distinct:,} or fewer.")
    return numbered_by_size(branches(linkage, k)[: len(linkage) + 1])


def clusters_at(linkage: np.ndarray, height: float) -> int:
    """How many clusters are left when merging stops at the first merge above `height`."""
    if not height >= 0:
        raise InputError(f"The height to cut at is {height}. Pass a distance of 0 or more.")
    return len(linkage) + 1 - int(np.searchsorted(np.maximum.accumulate(linkage[:, 2]), height, side="right"))


def branches(linkage: np.ndarray, k: int) -> np.ndarray:
    """For each row and then each merge that a cut into k clusters keeps, the top node of its cluster."""
    tops = np.arange(2 * (len(linkage) + 1) - k)
    _hand_down(read_only(linkage), tops)
    return tops


@kernel
def _hand_down(linkage: np.ndarray, tops: np.ndarray) -> None:
    n_rows = len(linkage) + 1
    for node in range(len(tops) - 1, n_rows - 1, -1):
        tops[int(linkage[node - n_rows, 0])] = tops[int(linkage[node - n_rows, 1])] = tops[node]


def numbered_by_size(groups: np.ndarray) -> np.ndarray:
    """Renumber non-negative group ids from 0 by falling size, and by rising id among equals."""
    return ids_by_size(np.bincount(groups))[groups]


def coarsened(linkage: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """The top of a tree as a linkage matrix over k leaves, and each row's leaf. Sizes still count rows."""
    n_rows = len(linkage) + 1
    top = linkage[n_rows - k :].copy()
    nodes = np.sort(np.append(top[:, :2], 2 * n_rows - 2))
    top[:, :2] = np.searchsorted(nodes, top[:, :2])
    return top, np.searchsorted(nodes, branches(linkage, k)[:n_rows])
