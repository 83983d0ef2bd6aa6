"""The top of a tree, laid out for drawing."""

from typing import NamedTuple

import numpy as np

from .cuts import coarsened


class Dendrogram(NamedTuple):
    """Leaf i stands at x = i and height 0. Each merge is a ⊓ through four points, in the order of merging."""

    x: np.ndarray  # (merges, 4)
    y: np.ndarray  # (merges, 4)
    leaf_sizes: np.ndarray  # (merges + 1,) how many rows each leaf stands for
    leaf_rows: np.ndarray  # (merges + 1,) one of those rows, by which to look up the leaf's cluster


def dendrogram(linkage: np.ndarray, merges: int = 40) -> Dendrogram:
    """The last `merges` merges of a linkage matrix. Each branch below them is drawn as one leaf."""
    k = min(merges, len(linkage)) + 1
    top, leaf_of_row = coarsened(linkage, k)
    children = top[:, :2].astype(int).tolist()
    under = [[leaf] for leaf in range(k)]
    for left, right in children:
        under.append(under[left] + under[right])
    leaves = under[-1]
    x, y = list(np.argsort(leaves)), np.concatenate([np.zeros(k), top[:, 2]])
    for left, right in children:
        x.append((x[left] + x[right]) / 2)
    corners = top[:, [0, 0, 1, 1]].astype(int)
    heights = y[corners]
    heights[:, 1:3] = top[:, 2:3]
    _, rows, sizes = np.unique(leaf_of_row, return_index=True, return_counts=True)
    return Dendrogram(np.array(x, float)[corners], heights, sizes[leaves], rows[leaves])
