"""Judging communities by random walks: rows belong together if walks that start from them end in the same places.

Raw distances between wide rows are all much alike, so a silhouette on them says little. Each row is instead given the
distribution of its walk after some steps, in a random projection (a diffusion map; Coifman and Lafon, 2006), and
silhouettes are taken with the cosine between those.
"""

from collections.abc import Iterator

import numpy as np

from ..core.blocks import aligned_empty, pack_block
from ..jit import vectors as v
from ..jit.compiler import kernel
from ..kmeans.kernels import nearest_centres
from ..neighbours.graph import Graph

_WIDTH = 48  # three vectors; a cosine is then off by about 0.14, and a mean over a community by far less
_SHORTEST, _LONGEST = 4, 1024  # steps
_CROSSINGS = 32  # steps that mix a community when each step reaches as far as the graph is wide


def walk_lengths(neighbourhoods: float, dimension: float) -> list[int]:
    """The numbers of steps at which to judge: powers of two, up to about what it takes a walk to cross the rows.

    Among rows that fill n `neighbourhoods` in an intrinsic `dimension` of d, that grows as n^(2 / d).
    """
    longest = np.clip(_CROSSINGS / 2 * neighbourhoods ** (2 / dimension), _CROSSINGS, _LONGEST)
    return [_SHORTEST << doubling for doubling in range(int(np.log2(longest / _SHORTEST)) + 1)]


def diffused(graph: Graph, lengths: list[int], rng: np.random.Generator) -> Iterator[np.ndarray]:
    """For each of the ascending `lengths`, the rows' positions after walks that long: centred, and of unit length."""
    now, then = (aligned_empty((graph.n_nodes, _WIDTH), np.float32) for _ in range(2))
    rng.standard_normal(dtype=np.float32, out=now)
    for done, length in zip([0, *lengths], lengths, strict=False):
        for _ in range(length - done):
            _step(graph, now, then)
            now, then = then, now
        now -= now.mean(axis=0)
        norms = np.maximum(np.sqrt(np.einsum("ij,ij->i", now, now)), np.float32(1e-30))
        yield now / norms[:, None]
        now /= norms.max()  # or well-mixed walks would sink below float32's range


def group_means(X: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The float64 mean of the rows with each label from 0 up; zeros for a label that has none."""
    sizes = np.bincount(labels)
    sums = np.zeros((len(sizes), X.shape[1]))
    _add_rows(np.ascontiguousarray(X), labels.astype(np.int32, copy=False), sums)
    return sums / np.maximum(sizes, 1)[:, None]


class Positions:
    """Rows as `diffused` gives them. Only those at `judged` are given silhouettes, though all count in the means."""

    def __init__(self, Z: np.ndarray, judged: np.ndarray | slice = slice(None)) -> None:
        self.Z, self._judged, self._rows = Z, judged, Z[judged]
        widened = np.pad(self._rows, ((0, 0), (0, 1)))
        self._tiles = pack_block(widened, np.zeros(_WIDTH + 1), 0, np.float32).tiles

    def silhouettes(self, labels: np.ndarray) -> np.ndarray:
        """Each judged row's (b − a) / max(a, b), with the mean cosine distance to a community's rows: 1 − z · mean."""
        means, own = group_means(self.Z, labels), labels[self._judged]
        if len(means) < 2:
            return np.zeros(len(own))
        nearest, cost, next_cost = self._nearest(means)
        a = 2 * np.maximum(1 - np.einsum("ij,ij->i", self._rows, means.astype(np.float32)[own]), 0)
        b = np.where(nearest == own, next_cost, cost)
        return (b - a) / np.maximum(np.maximum(a, b), 1e-4)

    def absorbed(self, labels: np.ndarray, kept: np.ndarray) -> np.ndarray:
        """The labels, with each row outside the communities `kept` given to the nearest of those. All are judged."""
        strays = ~np.isin(labels, kept)
        if not strays.any():
            return labels
        return np.where(strays, kept[self._nearest(group_means(self.Z, labels)[kept])[0]], labels)

    def _nearest(self, means: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        # Raised to unit length along one more axis, a mean lies at the squared distance 2 (1 − z · mean) from a row.
        heights = np.sqrt(np.maximum(1 - np.einsum("ij,ij->i", means, means), 0))
        return nearest_centres(self._tiles, len(self._rows), np.column_stack([means, heights]), 2)


@kernel
def _step(graph: Graph, now: np.ndarray, then: np.ndarray) -> None:
    """Give each node the weighted mean of its neighbours' rows."""
    for node in range(len(now)):
        a = b = c = v.splat(now, 0)
        for edge in range(np.uint64(graph.starts[node]), np.uint64(graph.starts[node + 1])):
            at, weight = graph.targets[edge] * _WIDTH, graph.weights[edge]
            a, b = v.fma(v.load(now, at), weight, a), v.fma(v.load(now, at + 16), weight, b)
            c = v.fma(v.load(now, at + 32), weight, c)
        share = 1 / graph.degrees[node]
        v.store(then, node * _WIDTH, a * share)
        v.store(then, node * _WIDTH + 16, b * share)
        v.store(then, node * _WIDTH + 32, c * share)


@kernel
def _add_rows(X: np.ndarray, labels: np.ndarray, sums: np.ndarray) -> None:
    for row in range(len(X)):
        label = np.uint32(labels[row])
        for feature in range(np.uint64(X.shape[1])):
            sums[label, feature] += X[row, feature]
