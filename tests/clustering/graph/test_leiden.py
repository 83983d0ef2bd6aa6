import numpy as np
import pytest
from scipy.sparse import csr_matrix
from scipy.sparse.csgraph import connected_components
from topics import topics

from clusterflow.clustering.graph.leiden import contracted, leiden
from clusterflow.clustering.graph.levels import find_levels, merged
from clusterflow.clustering.neighbours.graph import nearest_neighbours, neighbour_graph

X, TOPICS = topics([60] * 6, noise=1.2)


@pytest.fixture(scope="module")
def graph():
    return neighbour_graph(nearest_neighbours(X, 10))


def dense(graph):
    return csr_matrix((graph.weights, graph.targets, graph.starts), (graph.n_nodes, graph.n_nodes)).toarray()


def modularity(graph, labels, resolution):
    expected = resolution * np.outer(graph.degrees, graph.degrees) / graph.degrees.sum()
    return (dense(graph) - expected)[labels[:, None] == labels].sum() / graph.degrees.sum()


@pytest.mark.parametrize("resolution", [0.5, 1, 6])
@pytest.mark.parametrize("seed", range(4))
def test_communities_are_connected_and_as_modular_as_the_planted_ones(graph, resolution, seed):
    labels = leiden(graph, resolution, np.random.default_rng(seed))
    assert connected_components(dense(graph) * (labels[:, None] == labels))[0] == labels.max() + 1
    assert modularity(graph, labels, resolution) > modularity(graph, TOPICS, resolution) - 0.01
    again = leiden(graph, resolution, np.random.default_rng(seed + 1), labels)
    assert modularity(graph, again, resolution) >= modularity(graph, labels, resolution) - 1e-9


def test_contraction_adds_up_the_edges_between_communities(graph):
    members = np.eye(6)[TOPICS]
    small = contracted(graph, TOPICS.astype(np.int32), 6)
    np.testing.assert_allclose(dense(small), members.T @ dense(graph) @ members * (1 - np.eye(6)), rtol=1e-5)
    np.testing.assert_allclose(small.degrees, graph.degrees @ members)


def test_levels_grow_coarser_from_as_many_communities_as_are_asked_for(graph):
    counts = [level.count for level in find_levels(graph, np.random.default_rng(0), least_count=200)]
    assert counts[0] >= 200
    assert counts[-1] <= 6
    assert (np.diff(counts) < 0).all()


def test_parts_with_no_edge_between_them_merge_by_their_means():
    rows = np.array([0, 100, 130])[:, None].repeat(20, axis=0) + np.random.default_rng(0).normal(size=(60, 2))
    labels = merged(
        neighbour_graph(nearest_neighbours(rows, 5)), rows, np.arange(3, dtype=np.int32).repeat(20), 2, np.ones(60)
    )
    assert labels.tolist() == [0] * 20 + [1] * 40
