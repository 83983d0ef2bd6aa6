import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import cdist, squareform

from clusterflow.clustering import thread_limit
from clusterflow.clustering.core.metrics import Metric
from clusterflow.clustering.neighbours.spanning import borders, linkage_matrix, spanning_tree


@pytest.mark.parametrize("name", ["euclidean", "cityblock", "precomputed"])
@settings(max_examples=20)
@given(st.integers(2, 300), st.integers(1, 6), st.integers(1, 8), st.booleans())
def test_edges_and_borders_equal_those_of_the_whole_matrix(name, n_rows, n_features, min_samples, tied):
    rng, min_samples, metric = np.random.default_rng(n_rows), min(min_samples, n_rows), Metric.named(name)
    X = rng.normal(size=(n_rows, n_features)).round(0 if tied else 9)
    D = cdist(X, X, "euclidean" if name == "precomputed" else name)
    core = np.sort(D)[:, min_samples - 1]
    reach = np.maximum(D, np.maximum.outer(core, core))
    rows = D if name == "precomputed" else X

    tree = spanning_tree(rows, metric, min_samples)
    np.testing.assert_allclose(tree.heights, linkage(squareform(reach, checks=False))[:, 2])
    np.testing.assert_allclose(reach[tree.left, tree.right], tree.heights)
    assert linkage_matrix(*tree[:3])[-1, 3] == n_rows

    radius, anchor = borders(rows, metric, tree.core_distances)
    np.testing.assert_allclose(radius, np.maximum(D, core).min(axis=1))
    np.testing.assert_allclose(radius, np.maximum(D[np.arange(n_rows), anchor], core[anchor]))


def test_the_linkage_matrix_is_scipys():
    X = np.random.default_rng(0).normal(size=(400, 3))
    np.testing.assert_allclose(linkage_matrix(*spanning_tree(X, Metric())[:3]), linkage(X))


def test_tied_edges_are_the_same_on_any_number_of_threads():
    X = np.random.default_rng(0).integers(0, 60, (6000, 2)).astype(float)
    with thread_limit(1):
        alone = spanning_tree(X, Metric(), 5)
    with thread_limit(4):
        np.testing.assert_equal(tuple(spanning_tree(X, Metric(), 5)), tuple(alone))
