"""Communities of high modularity, by the Leiden algorithm (Traag, Waltman and van Eck, 2019).

Modularity at resolution γ adds up, over the communities, the weight of the edges inside less γ · volume² / total, where
a volume is the sum of some nodes' degrees. A higher γ gives more and smaller communities.
"""

from collections.abc import Iterable

import numpy as np

from ..jit.compiler import kernel
from ..neighbours.graph import Graph


def leiden(graph: Graph, resolution: float, rng: np.random.Generator, start: np.ndarray | None = None) -> np.ndarray:
    """Each node's community, numbered from 0, after one round from the communities `start`, or from single nodes."""
    penalty = resolution / graph.degrees.sum()
    labels = np.arange(graph.n_nodes, dtype=np.int32) if start is None else start.astype(np.int32)
    node_of = np.arange(graph.n_nodes, dtype=np.int32)
    while True:
        order = rng.permutation(graph.n_nodes)
        _move_nodes(graph, penalty, order, labels)
        parts = np.arange(graph.n_nodes, dtype=np.int32)
        _refine(graph, penalty, order, labels, parts)
        parts, count = renumbered(parts)
        if count == graph.n_nodes:
            return parts[node_of]
        inherited = np.empty(count, np.int32)
        inherited[parts] = renumbered(labels)[0]
        graph, labels, node_of = contracted(graph, parts, count), inherited, parts[node_of]


def renumbered(labels: np.ndarray) -> tuple[np.ndarray, int]:
    """The labels without gaps in their numbers, and how many there are."""
    numbers = np.cumsum(np.bincount(labels) > 0, dtype=np.int32)
    return numbers[labels] - 1, int(numbers[-1])


def joined(count: int, pairs: Iterable[tuple[int, int]], least: int) -> np.ndarray:
    """A new number for each of `count` communities, once `pairs` are joined in turn for as long as `least` remain.

    A community joins only one other, its first.
    """
    owners, used = np.arange(count), set[int]()
    for first, second in pairs:
        if not used & {first, second} and count - len(used) // 2 > least:
            owners[second] = first
            used |= {first, second}
    return renumbered(owners)[0]


def contracted(graph: Graph, labels: np.ndarray, count: int) -> Graph:
    """The graph with a node for each of `count` communities. Edges inside one count in its degree alone."""
    size = min(len(graph.targets), count * count)
    degrees = np.bincount(labels, graph.degrees, count)
    small = Graph(np.zeros(count + 1, np.int64), np.empty(size, np.int32), np.empty(size, np.float32), degrees)
    _contract(graph, labels, np.argsort(labels, kind="stable"), np.full(count, -1), small)
    return small._replace(targets=small.targets[: small.starts[-1]], weights=small.weights[: small.starts[-1]])


@kernel
def _move_nodes(graph: Graph, penalty: float, order: np.ndarray, labels: np.ndarray) -> None:
    """Move nodes to their best community until none gains. A move puts the neighbours left behind back in the queue."""
    n = len(labels)
    volumes, links, touched = np.zeros(n), np.zeros(n), np.empty(n + 1, np.uint32)
    queue, queued, head, waiting = order.copy(), np.ones(n, np.bool_), 0, n
    for node in range(n):
        volumes[labels[node]] += graph.degrees[node]
    while waiting:
        node = queue[head]
        head, waiting, queued[node] = head + 1 if head + 1 < n else 0, waiting - 1, False
        first, stop, count = np.uint64(graph.starts[node]), np.uint64(graph.starts[node + 1]), np.uint64(0)
        for edge in range(first, stop):
            community = np.uint32(labels[np.uint32(graph.targets[edge])])
            touched[count] = community
            count += np.uint64(links[community] == 0)
            links[community] += graph.weights[edge]
        home = best = np.uint32(labels[node])
        volumes[home] -= graph.degrees[node]
        cost = penalty * graph.degrees[node]
        most = links[home] - cost * volumes[home] + 1e-9 * graph.degrees[node]
        for community in touched[:count]:
            gain, links[community] = links[community] - cost * volumes[community], 0
            if gain > most:
                best, most = community, gain
        volumes[best] += graph.degrees[node]
        if best != home:
            labels[node] = best
            for edge in range(first, stop):
                other = np.uint32(graph.targets[edge])
                if not queued[other] and labels[other] != best:
                    queue[(head + waiting) % n], queued[other] = other, True
                    waiting += 1


@kernel
def _refine(graph: Graph, penalty: float, order: np.ndarray, labels: np.ndarray, parts: np.ndarray) -> None:
    """Grow connected `parts` within each community: a node that is still alone joins the part where it gains most."""
    n = len(labels)
    volumes, links, touched, alone = graph.degrees.copy(), np.zeros(n), np.empty(n + 1, np.uint32), np.ones(n, np.bool_)
    for node in order:
        if not alone[node]:
            continue
        count = np.uint64(0)
        for edge in range(np.uint64(graph.starts[node]), np.uint64(graph.starts[node + 1])):
            other = np.uint32(graph.targets[edge])
            if labels[other] == labels[node]:
                part = np.uint32(parts[other])
                touched[count] = part
                count += np.uint64(links[part] == 0)
                links[part] += graph.weights[edge]
        best, most = np.uint32(node), 0.0
        for part in touched[:count]:
            gain, links[part] = links[part] - penalty * graph.degrees[node] * volumes[part], 0
            if gain > most:
                best, most = part, gain
        if best != node:
            parts[node], alone[node], alone[best] = best, False, False
            volumes[best] += graph.degrees[node]


@kernel
def _contract(graph: Graph, labels: np.ndarray, members: np.ndarray, places: np.ndarray, small: Graph) -> None:
    """Fill the edges of `small`. `members` lists the nodes by community; `places` is where each target was last put."""
    size = 0
    for node in members:
        community = labels[node]
        for edge in range(np.uint64(graph.starts[node]), np.uint64(graph.starts[node + 1])):
            other = np.uint32(labels[np.uint32(graph.targets[edge])])
            if other != community:
                if places[other] < small.starts[community]:
                    places[other], small.targets[size], small.weights[size] = size, other, 0
                    size += 1
                small.weights[np.uint64(places[other])] += graph.weights[edge]
        small.starts[community + 1] = size
