"""Whether the rows thin out between neighbouring communities. Modularity cuts a single cloud as readily as two."""

from typing import NamedTuple

import numpy as np

from ..neighbours.graph import Graph
from .leiden import contracted, joined
from .walks import group_means

# The halves of a uniform box are this far apart, and those of a Gaussian 2.65.
CLOUD_GAP = 12**0.5
CLEAR_GAP = 5.0  # between two Gaussians, the density then falls to a tenth of their peaks
_THICK = 0.1  # of a community's edges, where they lead to one other
_MUTUAL = 0.2  # of the edges that leave it; a community of strays touches many, and would swallow them all
_READ_ROWS = 512  # of each side


class Boundary(NamedTuple):
    """Where two communities meet."""

    gap: float  # between the means, in standard deviations of the two sides along the line that joins them
    first: int
    second: int


def boundaries(graph: Graph, X: np.ndarray, labels: np.ndarray, only_thick: bool = False) -> list[Boundary]:
    """Each community's boundary with the one that it is most tied to, narrowest gap first.

    A thick boundary carries a good share of the smaller side's edges, and of those that leave either side.
    """
    small = contracted(graph, labels, int(labels.max()) + 1)
    sources, targets = small.sources, small.targets
    last_edges = small.starts[1:][np.diff(small.starts) > 0] - 1
    strongest = np.lexsort((small.weights / small.degrees[targets], sources))[last_edges]
    leaving = np.bincount(sources, small.weights, small.n_nodes)
    is_thick = small.weights > _THICK * np.minimum(small.degrees[sources], small.degrees[targets])
    is_thick &= small.weights > _MUTUAL * np.maximum(leaving[sources], leaving[targets])
    chosen = strongest[is_thick[strongest]] if only_thick else strongest
    pairs = {(min(pair), max(pair)) for pair in zip(sources[chosen].tolist(), targets[chosen].tolist(), strict=True)}
    if not pairs:
        return []
    means, members = group_means(X, labels), np.split(np.argsort(labels, kind="stable"), np.bincount(labels).cumsum())

    def gap(a: int, b: int) -> float:
        axis = means[b] - means[a]
        first, second = _along(X, members[a], means[a], axis), _along(X, members[b], means[b], -axis)
        spread = np.sqrt((first.var() + second.var()) / 2)
        return float((axis @ axis - first.mean() - second.mean()) / spread) if spread else np.inf

    return sorted(Boundary(gap(a, b), a, b) for a, b in pairs)


def _along(X: np.ndarray, members: np.ndarray, mean: np.ndarray, axis: np.ndarray) -> np.ndarray:
    """How far some members lie from their mean along `axis`, times its length.

    A row's pull on its own mean turns the axis away from it, which opens a gap in wide noise. That is added back.
    """
    rows = X[members[:: len(members) // _READ_ROWS + 1]] - mean
    return rows @ axis + np.einsum("ij,ij->i", rows, rows) / max(len(members) - 1, 1)


def rejoined(graph: Graph, X: np.ndarray, labels: np.ndarray, least_count: int) -> np.ndarray:
    """The labels, with communities joined where many edges cross between them and their gap is only a cut's."""
    while True:
        cuts = [(each.first, each.second) for each in boundaries(graph, X, labels, True) if each.gap < CLOUD_GAP]
        if not cuts or labels.max() + 1 <= least_count:
            return labels
        labels = joined(labels.max() + 1, cuts, least_count)[labels]
