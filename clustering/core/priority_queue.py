"""A priority queue on a `Tree`: `keys` by position, and in `least` the lowest key under each node.

`tree.by_node(keys, np.minimum, np.inf)` starts one. An infinite key takes its row out of the queue.
"""

import numpy as np

from ..jit import vectors as v
from ..jit.compiler import subroutine
from ..neighbours.tree import LEAF
from ..neighbours.walk import ROOT


@subroutine
def lowest_position(keys: np.ndarray, least: np.ndarray) -> int:
    node, first_leaf = ROOT, len(least) // 2
    while node < first_leaf:
        node = 2 * node + (least[2 * node] > least[node])
    position = (node - first_leaf) * LEAF
    while keys[position] > least[node]:
        position += 1
    return position


@subroutine
def replay(keys: np.ndarray, least: np.ndarray, position: int) -> None:
    """Bring `least` up to date after changes to the keys in one position's leaf."""
    leaf, lowest = position // LEAF, v.splat(keys, np.inf)
    for first in range(leaf * LEAF, (leaf + 1) * LEAF, v.lanes(keys)):
        lowest = v.minimum(lowest, v.load(keys, first))
    node, key = len(least) // 2 + leaf, v.lane_min(lowest)
    while node >= ROOT and least[node] != key:
        least[node] = key
        key, node = min(key, least[node ^ 1]), node // 2
