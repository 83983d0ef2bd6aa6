import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist

from clusterflow.clustering.core.metrics import Metric
from clusterflow.clustering.folds.near import near_sets
from clusterflow.clustering.folds.strata import same_partition


def assert_exact(X, radius, name="euclidean"):
    sets = connected_components(cdist(X, X, name) <= radius)[1]
    found = near_sets(Metric.named(name).prepare(X), radius, Metric.named(name))
    assert same_partition(found, np.where(np.bincount(sets)[sets] > 1, sets, -1))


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
