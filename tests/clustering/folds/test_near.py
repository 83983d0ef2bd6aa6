import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist

from clusterflow.clustering.core.metrics import Metric
from clusterflow.clustering.folds.near import Nearness
from clusterflow.clustering.folds.near_pairs import near_pairs
from clusterflow.clustering.folds.strata import same_partition
from clusterflow.clustering.neighbours.tree import build_tree


def assert_exact(X, radius, name="euclidean"):
    near = cdist(X, X, name) <= radius
    sets, tested = connected_components(near)[1], np.arange(len(X)) % 3 == 0
    for memory_limit in (2**30, 0):  # with no room for pairs, it searches without them
        found = Nearness(Metric.named(name).prepare(X), radius, Metric.named(name), memory_limit)
        assert same_partition(found.sets(), np.where(np.bincount(sets)[sets] > 1, sets, -1))
        assert np.array_equal(found.reached(tested, ~tested), near[tested].any(axis=0) & ~tested)


@given(
    st.integers(0, 2**32), st.integers(1, 700), st.sampled_from([1, 2, 5, 16]), st.sampled_from([0, 0.01, 0.3, 1, 2])
)
def test_near_sets_are_those_of_all_the_distances(seed, n_rows, width, radius):
    X = np.random.default_rng(seed).normal(size=(n_rows, width)) * 3 / width
    assert_exact(np.round(X) if seed % 2 else X, radius)  # whole numbers lie at exactly the radius


@pytest.mark.parametrize(
    ("width", "name", "radius"), [(4, "cityblock", 0.6), (4, "cosine", 0.01), (30, "euclidean", 5)]
)
def test_other_metrics_and_wide_rows_are_exact_too(width, name, radius):
    assert_exact(np.random.default_rng(0).normal(size=(300, width)), radius, name)


@given(st.integers(0, 2**32), st.sampled_from([0, 0.1, 0.5, 1.2]), st.sampled_from(["euclidean", "cityblock"]))
def test_levels_and_counts_beside_measurements_are_exact_too(seed, radius, name):
    rng = np.random.default_rng(seed)
    X = np.column_stack([rng.normal(size=(400, 2)), np.eye(3)[rng.integers(3, size=400)], rng.poisson(1, 400) / 2])
    assert_exact(X, radius, name)


def test_a_value_between_two_levels_joins_them_however_rare_it_is():
    X = np.zeros((3000, 3))
    X[1500:, 0], X[::3, 1], X[1::3, 2] = 1, 1, 1
    X[5, 0] = 0.5  # between the rows that a probe would see
    assert_exact(X, 0.6)


def test_a_pile_of_copies_among_scattered_rows_is_still_searched_by_pairs():
    X = np.random.default_rng(0).normal(size=(20_000, 3))
    X[:600] = X[0]
    assert len(near_pairs(build_tree(X, Metric()), 1e-12, 2**30)) == 600 * 599 // 2
    assert near_pairs(build_tree(X, Metric()), 1e-12, 2**20) is None
    X[:1000] = X[0]
    assert near_pairs(build_tree(X, Metric()), 1e-12, 2**30) is None
