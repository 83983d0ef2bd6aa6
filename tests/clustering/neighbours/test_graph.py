import numpy as np
from scipy.sparse import csr_matrix
from scipy.spatial.distance import cdist

from clusterflow.clustering.neighbours.graph import intrinsic_dimension, nearest_neighbours, neighbour_graph


def test_the_graph_adds_up_both_directions_of_each_ranked_edge():
    X = np.random.default_rng(0).normal(size=(90, 30))
    ranks = cdist(X, X).argsort().argsort()
    directed = np.where((ranks >= 1) & (ranks <= 6), np.maximum(ranks, 1) ** -0.5, 0)
    graph = neighbour_graph(nearest_neighbours(X, 6))
    assert len(graph.targets) == np.count_nonzero(directed + directed.T)
    np.testing.assert_allclose(
        csr_matrix((graph.weights, graph.targets, graph.starts)).toarray(), directed + directed.T
    )
    np.testing.assert_allclose(graph.degrees, (directed + directed.T).sum(axis=1))


def test_a_row_is_never_its_own_neighbour_even_in_a_pile_of_copies():
    X = np.random.default_rng(0).normal(size=(3, 30)).repeat(10, axis=0)
    indices, squares = nearest_neighbours(X, 4)
    assert not squares.any()
    assert (indices != np.arange(30)[:, None]).all()


def test_intrinsic_dimension_is_that_of_the_surface_and_not_of_the_space():
    rng = np.random.default_rng(0)
    X = rng.random((2000, 3)) @ rng.normal(size=(3, 40))
    assert 2.5 < intrinsic_dimension(nearest_neighbours(X, 15)) < 3.6
