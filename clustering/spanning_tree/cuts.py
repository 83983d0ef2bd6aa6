"""Which edges of a spanning tree part two dense groups, and by how much more than chance would.

As the tree's edges are added from the shortest up, rows gather into ever larger groups. A group's *life* is the mean
over its rows of ln(height at which it meets another group / height at which the row joined it). A group that chance
made is hardly whole before it meets the next, whereas a real one waits. As in the persistence of Chazal, Guibas, Oudot
and Skraba (2013), an edge is as strong as the weaker of the best groups on its two sides, so the cuts are nested.
"""

import math
from typing import NamedTuple

import numpy as np

from ..core.metrics import Metric
from ..jit.compiler import kernel
from ..neighbours.disjoint import components, find
from ..neighbours.spanning import SpanningTree, spanning_tree

SCALES = (3, 5, 12, 32)  # min_samples: few neighbours see narrow gaps, and many see shallow ones through noise
LEAST_ROWS = 6  # in a group
_INDEXED_ROWS = 256  # up to here a table of distances is as quick as an index, and needs no kernels compiled
# What chance gives was measured on benchmarks/shapes.py and on clouds, rings and lines without gaps.
_CHANCE, _PER_NEIGHBOUR, _PER_ROW = 0.75, 1 / 3, 1 / 5
# Evenly spaced rows leave smaller gaps by chance. Rows drawn at random vary by at least this much in their 1 / D.
_RANDOM_SPREAD, _LEAST_ROUGHNESS = 0.36, 0.55


class Cuts(NamedTuple):
    """One tree, and the edges at which it may be cut, strongest first."""

    min_samples: int
    tree: SpanningTree
    edges: np.ndarray  # positions among the tree's edges
    separations: np.ndarray  # descending; above 1, more than chance gives
    shares: np.ndarray  # of the rows, in the smaller of the two groups that met at each edge

    def labels(self, k: int) -> np.ndarray:
        """The k clusters that the k − 1 strongest cuts leave, numbered by their first rows."""
        kept = np.ones(len(self.tree.left), bool)
        kept[self.edges[: k - 1]] = False
        roots = components(len(kept) + 1, self.tree.left[kept], self.tree.right[kept])
        return np.unique(roots, return_inverse=True)[1].astype(np.int32)


def tree_cuts(X: np.ndarray, metric: Metric, least_rows: float = LEAST_ROWS) -> list[Cuts]:
    """The cuts of X, which has at least two rows, at each of the scales that it has rows enough for.

    Each side of a cut has `least_rows` rows, and as many as the scale. With 0, every edge is a cut.
    """
    scales = [scale for scale in SCALES if 4 * scale <= len(X)] or [1]
    rows, measure = X, Metric.named("minkowski", metric.p)
    if len(X) <= _INDEXED_ROWS:
        rows, measure = np.array([np.linalg.norm(X - row, metric.p, axis=1) for row in X]), Metric("precomputed")
    trees = [spanning_tree(rows, measure, scale) for scale in scales]
    tiny = max(1e-9 * trees[0].heights[-1], np.finfo(float).tiny)

    def log_length(distances: np.ndarray) -> np.ndarray:
        return np.log(np.maximum(distances, tiny))

    def growth_between(near: int, far: int) -> np.ndarray:
        """Each row's 1 / D: among rows that fill D dimensions, the distance to the mth neighbour grows as m^(1/D)."""
        logs = log_length(trees[far].core_distances) - log_length(trees[near].core_distances)
        return logs / math.log((scales[far] - 1) / (scales[near] - 1))

    growth, roughness, cuts = np.ones(len(X)), 1.0, []
    if len(scales) > 2:
        growth, nearby = growth_between(1, -1), growth_between(0, 2)
        roughness = float(np.clip(nearby.std() / max(_RANDOM_SPREAD * nearby.mean(), tiny), _LEAST_ROUGHNESS, 1))
    for scale, tree in zip(scales, trees, strict=True):
        (strengths, lesser), least = np.zeros((2, len(X) - 1)), math.ceil(max(scale, least_rows)) if least_rows else 1
        groups = _Groups(np.arange(len(X)), np.ones(len(X)), np.zeros(len(X)), growth.copy(), np.zeros(len(X)))
        ends = tree.left.astype(np.int64), tree.right.astype(np.int64)
        _measure_edges(*ends, log_length(tree.heights), least, 1 / X.shape[1], groups, strengths, lesser)
        edges = np.argsort(-strengths, kind="stable")[: np.count_nonzero(strengths)]
        chance = _CHANCE * roughness * math.log(max(len(X), 3)) / scale**_PER_NEIGHBOUR
        cuts.append(Cuts(scale, tree, edges, strengths[edges] / chance, lesser[edges] / len(X)))
    return cuts


class _Groups(NamedTuple):
    """Disjoint sets of rows. The other arrays are read at a set's root."""

    parents: np.ndarray
    size: np.ndarray
    joined: np.ndarray  # Σ ln(height at which a row joined), over all the rows but the first
    growth: np.ndarray  # Σ 1 / D, where D is the number of dimensions that a row's neighbours fill
    strength: np.ndarray  # the greatest that the group, or any group inside it, has shown


@kernel
def _measure_edges(
    left: np.ndarray,
    right: np.ndarray,
    log_heights: np.ndarray,
    least: int,
    least_growth: float,
    groups: _Groups,
    strengths: np.ndarray,
    lesser: np.ndarray,
) -> None:
    """For the edges, by ascending height, with `least` rows on each side, fill `strengths` and the `lesser` size.

    A group's strength is life · D · min(D, 2) · rows^(1/5). Life · D is the logarithm of a ratio of densities, and
    along a line it counts half, since there any one gap cuts.
    """
    parents, size, joined, growth, strength = groups
    for edge in range(len(left)):
        a, b = find(parents, left[edge]), find(parents, right[edge])
        if size[a] < size[b]:
            a, b = b, a
        if size[b] >= least:
            for side in (a, b):
                life = log_heights[edge] - joined[side] / (size[side] - 1) if size[side] > 1 else 0.0
                dimensions = 1 / min(max(growth[side] / size[side], least_growth), 1.0)
                own = life * dimensions * min(dimensions, 2.0) * size[side] ** _PER_ROW
                strength[side] = max(strength[side], own, 1e-9)
            strengths[edge], lesser[edge] = min(strength[a], strength[b]), size[b]
        parents[b] = a
        joined[a] += size[b] * log_heights[edge]
        size[a] += size[b]
        growth[a] += growth[b]
        strength[a] = max(strength[a], strength[b])
