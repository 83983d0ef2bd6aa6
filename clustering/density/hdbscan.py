"""HDBSCAN's clusters from the tree of mutual reachability (Campello, Moulavi and Sander, 2013). λ is 1 / distance."""

from typing import NamedTuple

import numpy as np

from ..core.method import NOISE
from ..core.metrics import Metric
from ..jit.compiler import kernel
from ..rules.exemplar import NearestExemplar
from .numbering import number_by_first_row


class Selection(NamedTuple):
    labels: np.ndarray  # (n,) int32, numbered by each cluster's first row
    probabilities: np.ndarray  # (n,) the λ at which a row leaves, over the λ at which its cluster ends

    def rule(self, X: np.ndarray, core_distances: np.ndarray, metric: Metric) -> NearestExemplar:
        """Every fitted row is an exemplar, noise too, since no one radius suits clusters of unequal density."""
        members = core_distances[self.labels != NOISE]
        radius, scale = (float(members.max()), float(np.median(members))) if len(members) else (0.0, 0.0)
        exemplars = np.arange(len(X)) if metric.name == "precomputed" else X.copy()
        return NearestExemplar(exemplars, self.labels, radius, metric, scale)


class _Condensed(NamedTuple):
    """The clusters that have enough rows. Cluster 0 is the root, and a cluster comes after its parent."""

    parent: np.ndarray
    birth: np.ndarray
    death: np.ndarray
    size: np.ndarray  # at birth
    stability: np.ndarray  # Σ over its rows of (λ on leaving − λ at birth)


def select_clusters(
    linkage: np.ndarray,
    min_size: int,
    leaves: bool = False,
    allow_single: bool = False,
    stable_eps: float = 0.0,
    bias: float = 1.0,
    epsilon: float = 0.0,
    max_size: float = np.inf,
) -> Selection:
    """The clusters of greatest excess of mass in a linkage matrix, or else the `leaves` of its condensed tree.

    Chance cuts a ring or a line into pieces whose masses add up to more than its own. So a piece of a cluster that
    is whole at `stable_eps` counts only if its rows stay, on average, to twice the λ of its birth. Against its
    parts' masses, a cluster's own counts `bias` times. No cluster of over `max_size` rows wins by its mass, and
    one that parts from its parent below the distance `epsilon` gives way to it (Malzer and Baum, 2020).
    """
    n_rows = len(linkage) + 1
    if n_rows < min_size:
        return Selection(np.full(n_rows, NOISE, np.int32), np.zeros(n_rows))
    room = 2 * (n_rows // min_size)
    tree = _Condensed(np.zeros(room, np.int64), *np.zeros((4, room)))
    holder, leaving = np.zeros(2 * n_rows - 1, np.int64), np.full(2 * n_rows - 1, -1.0)
    count = _condense(linkage, min_size, np.ones(2 * n_rows - 1), tree, holder, leaving)
    pieces = (tree.parent > 0) & (tree.birth * stable_eps > 1)
    tree.stability[pieces & (tree.stability < tree.size * tree.birth)] = 0
    chosen = np.full(count, NOISE)
    tree.size[0] = n_rows
    _choose(tree, leaves, allow_single, bias, float(epsilon), float(max_size), np.zeros(count), chosen)
    clusters, leaving = chosen[holder[:n_rows]], leaving[:n_rows]
    if chosen[0] == 0:
        # The root holds every row, however remote, so only those that stay to its end count, as in scikit-learn.
        clusters[leaving < (1 / epsilon if epsilon else tree.death[0])] = NOISE
    death = tree.death[clusters]
    probabilities = np.divide(leaving, death, out=np.ones(n_rows), where=leaving < death) * (clusters != NOISE)
    return Selection(number_by_first_row(clusters, count)[0], probabilities)


@kernel
def _condense(
    linkage: np.ndarray, min_size: int, solid: np.ndarray, tree: _Condensed, holder: np.ndarray, leaving: np.ndarray
) -> int:
    """Fill `tree`, and for each node of the linkage the last cluster to hold it and the λ at which it leaves.

    A side of a merge is a cluster only if `min_size` of its rows hang together strictly below that height. Otherwise
    the order of tied merges would cut clusters out of duplicates and lattices.
    """
    n_rows, count = len(linkage) + 1, 1
    for step in range(n_rows - 1):
        for side in range(2):
            child = int(linkage[step, side])
            if child >= n_rows and linkage[child - n_rows, 2] < linkage[step, 2]:
                solid[child] = linkage[child - n_rows, 3]
            solid[n_rows + step] = max(solid[n_rows + step], solid[child])
    for step in range(n_rows - 2, -1, -1):
        node, density = n_rows + step, 1 / linkage[step, 2]
        cluster = holder[node]
        splits = min(solid[int(linkage[step, 0])], solid[int(linkage[step, 1])]) >= min_size
        for side in range(2):
            child = int(linkage[step, side])
            holder[child], leaving[child] = cluster, leaving[node]
            if leaving[node] >= 0 or (solid[child] >= min_size and not splits):
                continue
            size = linkage[child - n_rows, 3] if child >= n_rows else 1.0
            tree.stability[cluster] += (density - tree.birth[cluster]) * size
            tree.death[cluster] = density
            if splits:
                holder[child], tree.parent[count], tree.birth[count] = count, cluster, density
                tree.size[count] = size
                count += 1
            else:
                leaving[child] = density
    return count


@kernel
def _choose(
    tree: _Condensed,
    leaves: bool,
    allow_single: bool,
    bias: float,
    epsilon: float,
    max_size: float,
    below: np.ndarray,
    chosen: np.ndarray,
) -> None:
    """Set `chosen` to the selected cluster that holds each cluster, where one does."""
    for cluster in range(len(chosen) - 1, -1, -1):
        heavier = bias * tree.stability[cluster] >= below[cluster] and tree.size[cluster] <= max_size
        wins, parent = below[cluster] == 0 if leaves else heavier, tree.parent[cluster]
        if wins and (cluster > 0 or allow_single):
            chosen[cluster] = cluster
        if chosen[cluster] != NOISE and tree.birth[cluster] * epsilon > 1 and (parent > 0 or allow_single):
            chosen[parent] = parent
        below[parent] += 1.0 if leaves else tree.stability[cluster] if wins else below[cluster]
    for cluster in range(1, len(chosen)):
        if chosen[tree.parent[cluster]] != NOISE:
            chosen[cluster] = chosen[tree.parent[cluster]]
