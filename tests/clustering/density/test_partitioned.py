import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from clusterflow.clustering.core.metrics import Metric
from clusterflow.clustering.density.dbscan import dbscan
from clusterflow.clustering.density.method import DBSCANMethod
from clusterflow.clustering.density.partitioned import partitioned_dbscan


def through_pickle(function, items):
    function, items = pickle.loads(pickle.dumps((function, items)))
    return [function(item) for item in items]


@pytest.mark.parametrize(("name", "unit"), [("euclidean", 1), ("chebyshev", 1), ("cosine", 1e-4)])
@settings(max_examples=20)
@given(st.integers(1, 900), st.integers(2, 3), st.integers(1, 4), st.integers(1, 8), st.integers(1, 5))
def test_partitions_give_the_same_labels_core_flags_and_distances(name, unit, n_rows, n_features, eps, size, workers):
    metric = Metric.named(name)
    X = metric.prepare(np.random.default_rng(n_rows).normal(0, 30 / n_features, (n_rows, n_features)).round())
    merged = partitioned_dbscan(X, eps * unit, size, metric, through_pickle, workers)
    np.testing.assert_equal(tuple(merged), tuple(dbscan(X, eps * unit, size, metric)))


@pytest.mark.parametrize(("n_features", "eps", "parts"), [(2, 0.05, [6]), (2, 50, [1]), (12, 2, [])])
def test_rows_are_spread_only_where_margins_are_thin(n_features, eps, parts):
    X, sent = np.random.default_rng(0).normal(size=(2000, n_features)), []

    def spread(function, items):
        sent.append(len(items))
        assert sum(map(len, items)) < 1.5 * len(X)
        return through_pickle(function, items)

    methods = DBSCANMethod(eps=eps, spread=spread, workers=3), DBSCANMethod(eps=eps)
    np.testing.assert_equal(*(tuple(method.fit(X, method.sweep(X, len(X))).assignment) for method in methods))
    assert sent == parts
