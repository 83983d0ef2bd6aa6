import numpy as np
from scipy.sparse import csr_matrix
from topics import topics

from clusterflow.clustering.graph.walks import Positions, diffused, walk_lengths
from clusterflow.clustering.neighbours.graph import intrinsic_dimension, nearest_neighbours, neighbour_graph

X, TOPICS = topics([50, 40, 30], noise=1.5)


def test_positions_are_those_of_powers_of_the_transition_matrix():
    graph = neighbour_graph(nearest_neighbours(X, 8))
    steps = csr_matrix((graph.weights, graph.targets, graph.starts)).toarray() / graph.degrees[:, None]
    start = np.random.default_rng(0).standard_normal((120, 48), np.float32)
    for length, Z in zip([2, 6], diffused(graph, [2, 6], np.random.default_rng(0)), strict=True):
        expected = np.linalg.matrix_power(steps, length) @ start
        expected -= expected.mean(axis=0)
        np.testing.assert_allclose(Z, expected / np.linalg.norm(expected, axis=1, keepdims=True), atol=1e-4)


def test_silhouettes_use_the_mean_cosine_distance_to_each_community():
    (Z,) = diffused(neighbour_graph(nearest_neighbours(X, 8)), [3], np.random.default_rng(0))
    distances = np.column_stack([(1 - Z @ Z[topic == TOPICS].T).mean(axis=1) for topic in range(3)])
    own = np.eye(3, dtype=bool)[TOPICS]
    a, b = distances[own], np.where(own, np.inf, distances).min(axis=1)
    np.testing.assert_allclose(Positions(Z).silhouettes(TOPICS), (b - a) / np.maximum(a, b), atol=1e-4)


def test_walks_are_longer_on_a_plane_than_among_embeddings():
    plane, wide = np.random.default_rng(0).random((1000, 2)), topics([1000])[0]
    flat, deep = (intrinsic_dimension(nearest_neighbours(rows, 15)) for rows in (plane, wide))
    assert walk_lengths(1000 / 15, deep) == [4, 8, 16, 32]
    assert walk_lengths(1000 / 15, flat)[-1] >= 256
