"""Communities at every scale, from handfuls of rows to the graph's connected parts."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from ..neighbours.graph import Graph, nearest_neighbours
from .leiden import contracted, joined, leiden
from .walks import group_means

_STEP = 2**-0.5  # from one resolution to the next; the number of communities falls by about a quarter
_NODES_PER_RESOLUTION = 128  # the first communities are then about as large as a neighbourhood
_LEAST_RESOLUTION = 1 / 128


class Level(NamedTuple):
    """The communities at one resolution."""

    resolution: float
    labels: np.ndarray  # (nodes,) int32, numbered without gaps

    @property
    def count(self) -> int:  # type: ignore[override]
        return int(self.labels.max()) + 1


def find_levels(graph: Graph, rng: np.random.Generator, least_count: int = 1) -> Iterator[Level]:
    """Communities at falling resolutions, each found from the one before. The first has `least_count` or more."""
    resolution = _STEP ** -np.ceil(2 * np.log2(max(graph.n_nodes / _NODES_PER_RESOLUTION, least_count / 2, 4)))
    while (level := Level(resolution, leiden(graph, resolution, rng))).count < least_count:
        resolution *= 2
    yield level
    while level.count > 2 and resolution > _LEAST_RESOLUTION:
        resolution *= _STEP
        if (coarser := Level(resolution, leiden(graph, resolution, rng, level.labels))).count < level.count:
            yield (level := coarser)


def merged(graph: Graph, X: np.ndarray, labels: np.ndarray, k: int, shares: np.ndarray) -> np.ndarray:
    """Exactly k communities, left by joining first those that are too small, and then those most tied to each other.

    A community is too small if its rows' `shares` add up to less than 1. A tie is the weight between two over the
    product of their volumes, which is the resolution at which they would merge (Bonald et al., 2018). Weakest of all is
    a community's tie to the one with the nearest mean.
    """
    count, sizes = int(labels.max()) + 1, np.bincount(labels)
    graph, sums = contracted(graph, labels, count), group_means(X, labels) * sizes[:, None]
    while count > k:
        nearest = nearest_neighbours(sums / sizes[:, None], 1)
        sources, targets = np.r_[graph.sources, :count], np.r_[graph.targets, nearest.indices[:, 0]]
        volumes = graph.degrees[graph.sources] * graph.degrees[graph.targets]
        ties = np.r_[graph.weights / volumes, -nearest.squares[:, 0]]
        small = np.bincount(labels, shares) < 1
        edges = np.flatnonzero(small[sources]) if small.any() else np.arange(len(ties))
        # A few of the strongest at a time, since each merge changes the ties around it.
        edges = edges[np.argsort(-ties[edges], kind="stable")[: 1 + (count - k) // 2]]
        owners = joined(count, zip(sources[edges].tolist(), targets[edges].tolist(), strict=True), k)
        count, labels = int(owners.max()) + 1, owners[labels]
        graph, sums = contracted(graph, owners, count), group_means(sums, owners) * np.bincount(owners)[:, None]
        sizes = np.bincount(owners, sizes)
    return labels
