"""Communities at every scale, from handfuls of rows to the graph's connected parts."""

from typing import NamedTuple

import numpy as np

from ..jit.compiler import kernel, subroutine
from ..neighbours.graph import Graph
from .leiden import contracted, leiden, renumbered
from .walks import group_means

_STEP = 2**-0.5  # from one resolution to the next; the number of communities falls by about a quarter
_NODES_PER_RESOLUTION = 128  # the first communities are then about as large as a neighbourhood
_LEAST_RESOLUTION = 1 / 128


class Level(NamedTuple):
    resolution: float
    labels: np.ndarray  # (nodes,) int32, numbered without gaps

    @property
    def count(self) -> int:  # type: ignore[override]
        return int(self.labels.max()) + 1


def find_levels(graph: Graph, rng: np.random.Generator, least_count: int = 1) -> list[Level]:
    """Communities at falling resolutions, each found from the one before. The first has `least_count` or more."""
    resolution = _STEP ** -np.ceil(2 * np.log2(max(graph.n_nodes / _NODES_PER_RESOLUTION, least_count / 2, 4)))
    while (first := Level(resolution, leiden(graph, resolution, rng))).count < least_count:
        resolution *= 2
    levels = [first]
    while levels[-1].count > 2 and resolution > _LEAST_RESOLUTION:
        resolution *= _STEP
        labels = leiden(graph, resolution, rng, levels[-1].labels)
        if labels.max() + 1 < levels[-1].count:
            levels.append(Level(resolution, labels))
    return levels


def merged(graph: Graph, X: np.ndarray, labels: np.ndarray, k: int) -> np.ndarray:
    """Exactly k communities, left by joining the two that would merge at the highest resolution, again and again.

    That resolution is the weight between them over the product of their volumes (Bonald et al., 2018). Where no edge is
    left, the two with the nearest means are joined.
    """
    count = int(labels.max()) + 1
    small, links = contracted(graph, labels, count), np.zeros((count, count))
    links[small.sources, small.targets] = small.weights
    owners = np.arange(count, dtype=np.int32)
    _merge(links, small.degrees, group_means(X, labels), k, owners)
    return renumbered(owners)[0][labels]


@kernel
def _merge(links: np.ndarray, volumes: np.ndarray, means: np.ndarray, k: int, owners: np.ndarray) -> None:
    count = len(owners)
    for _ in range(count - k):
        stays, goes, best = 0, 0, 0.0
        for a in range(count):
            for b in range(a + 1, count):
                if links[a, b] > best * volumes[a] * volumes[b]:
                    stays, goes, best = a, b, links[a, b] / (volumes[a] * volumes[b])
        if best == 0:
            stays, goes = _nearest_pair(volumes, means)
        share = volumes[goes] / (volumes[stays] + volumes[goes])
        for feature in range(means.shape[1]):
            means[stays, feature] += share * (means[goes, feature] - means[stays, feature])
        volumes[stays], volumes[goes] = volumes[stays] + volumes[goes], 0
        for other in range(count):
            links[stays, other] = links[other, stays] = links[stays, other] + links[goes, other]
            links[goes, other] = links[other, goes] = 0
            if owners[other] == goes:
                owners[other] = stays


@subroutine
def _nearest_pair(volumes: np.ndarray, means: np.ndarray) -> tuple[int, int]:
    first, second, least = 0, 0, np.inf
    for a in range(len(means)):
        for b in range(a + 1, len(means) if volumes[a] else 0):
            square = 0.0
            for feature in range(means.shape[1] if volumes[b] else 0):
                square += (means[a, feature] - means[b, feature]) ** 2
            if volumes[b] and square < least:
                first, second, least = a, b, square
    return first, second
