import pickle
import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import expected, matrix, same_partition
from scipy.spatial.distance import cdist
from sklearn import cluster
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from clusterflow.clustering import DBSCAN, thread_limit
from clusterflow.errors import InputError


def assert_same_clusters(ours, theirs):
    core = theirs.core_sample_indices_
    np.testing.assert_array_equal(ours.core_sample_indices_, core)
    np.testing.assert_array_equal(ours.labels_[core], theirs.labels_[core])
    np.testing.assert_array_equal(ours.labels_ < 0, theirs.labels_ < 0)


@pytest.mark.parametrize(("metric", "p"), [("euclidean", 2), ("manhattan", 1), ("chebyshev", None), ("minkowski", 3)])
@settings(max_examples=20)
@given(st.integers(1, 400), st.integers(1, 4), st.integers(1, 5), st.integers(1, 12), st.sampled_from([1, 0.1]))
def test_lattices_with_duplicates_and_ties_cluster_as_in_scikit_learn(metric, p, n_rows, n_features, eps, size, unit):
    X = np.random.default_rng(n_rows).integers(0, 60 // n_features, (n_rows, n_features)) * unit
    options = {"eps": eps * unit, "min_samples": size, "metric": metric, "p": p}
    # Larger leaves keep scikit-learn from taking whole nodes, for which it rounds differently.
    assert_same_clusters(DBSCAN(**options).fit(X), cluster.DBSCAN(algorithm="kd_tree", leaf_size=400, **options).fit(X))


@pytest.mark.parametrize(("metric", "eps"), [("euclidean", 0.35), ("cosine", 0.004), ("precomputed", 0.35)])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_continuous_rows_cluster_as_in_scikit_learn(metric, eps, dtype):
    X = np.random.default_rng(0).normal(size=(1200, 3))
    X = (cdist(X, X) if metric == "precomputed" else X).astype(dtype)
    ours = DBSCAN(eps, min_samples=5, metric=metric).fit(X)
    assert ours.labels_.max() > 3
    assert_same_clusters(ours, cluster.DBSCAN(eps, min_samples=5, metric=metric).fit(X.astype(float)))
    np.testing.assert_array_equal(ours.predict(X), ours.labels_)


def test_orthogonal_rows_are_within_a_cosine_distance_of_one():
    for X in ([[1, 1, 0, 0], [0, 0, 1, 1]], [[1, 1, 1, 0], [0, 0, 0, 7]], [[1, 5], [-5, 1]]):
        assert DBSCAN(1, min_samples=2, metric="cosine").fit_predict(X).tolist() == [0, 0]


@pytest.mark.parametrize("eps", [0.011, 0.61])
def test_rows_of_zeros_are_cosine_noise_as_in_scikit_learn(eps):
    X, options = np.random.default_rng(0).integers(0, 3, (200, 3)), {"min_samples": 4, "metric": "cosine"}
    ours = DBSCAN(eps, **options).fit(X)
    assert_same_clusters(ours, cluster.DBSCAN(eps, **options).fit(X))
    assert ours.predict([[0, 0, 0]]).tolist() == [-1]


def test_multishapes_gives_rs_partition_core_flags_and_predictions():
    answer, model = expected("dbscan_multishapes"), DBSCAN(0.15, min_samples=5).fit(matrix("multishapes"))
    np.testing.assert_array_equal(model.labels_ + 1, answer["labels"])
    np.testing.assert_array_equal(model.core_sample_indices_, np.flatnonzero(answer["is_core"]))
    np.testing.assert_array_equal(model.predict(answer["predict"]["points"]) + 1, answer["predict"]["labels"])


@pytest.mark.parametrize("run", expected("dbscan_mtcars")["runs"], ids=lambda run: f"{run['eps']}-{run['min_pts']}")
def test_mtcars_gives_rs_partition(run):
    model = DBSCAN(run["eps"], min_samples=run["min_pts"]).fit(matrix("mtcars", scaled=True))
    certain = np.delete(np.arange(32), run["ambiguous_border_rows_0based"])
    assert same_partition(model.labels_[certain], np.array(run["labels"])[certain])
    np.testing.assert_array_equal(model.core_sample_indices_, np.flatnonzero(run["is_core"]))


@pytest.mark.parametrize(("between", "side"), [(-0.1, 0), (0.0, 0), (0.1, -1)])
def test_a_border_row_joins_the_nearest_core_row_in_any_row_order(between, side):
    X = np.array([-2, -2, -2, -1, between, 1, 2, 2, 2])[:, None]
    for order in (np.random.default_rng(seed).permutation(9) for seed in range(10)):
        labels = DBSCAN(1.2, min_samples=4).fit_predict(X[order])[np.argsort(order)]
        assert labels[4] == labels[side] != labels[-1 - side]


def test_labels_are_the_same_on_any_number_of_threads():
    X = np.random.default_rng(0).normal(size=(40_000, 2))
    with thread_limit(1):
        alone = DBSCAN(0.02).fit_predict(X)
    with thread_limit(4):
        np.testing.assert_array_equal(DBSCAN(0.02).fit_predict(X), alone)


def test_dense_blobs_need_no_memory_for_their_neighbourhoods():
    blob = np.repeat(np.arange(12), 15_000)
    X = np.random.default_rng(0).normal(1000 * blob[:, None], 15, (len(blob), 2))
    model = DBSCAN(40, min_samples=10).fit(X[:100])
    tracemalloc.start()
    labels, peak = model.fit_predict(X), tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_array_equal(labels, blob)
    assert peak < 50e6


@pytest.mark.parametrize("eps", [0.5, "auto"])
def test_identical_rows_are_one_cluster(eps):
    X = np.ones((300_000, 2))
    model = DBSCAN(eps).fit(X)
    assert not model.labels_.any()
    assert not model.predict(X).any()


def test_the_default_min_samples_follows_the_shape_of_the_table():
    rng = np.random.default_rng(0)
    shapes = [(500, 2), (500, 8), (32, 11), (6, 2), (1, 1), (10_000, 2), (40_000, 2)]
    assert [DBSCAN().fit(rng.normal(size=shape)).min_samples_ for shape in shapes] == [5, 16, 5, 2, 1, 5, 16]


def test_it_can_be_cloned_piped_and_pickled():
    X = matrix("multishapes")
    pipeline = clone(make_pipeline(StandardScaler(), DBSCAN(0.2))).fit(X)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(pipeline)).predict(X), pipeline[-1].labels_)


@pytest.mark.parametrize("options", [{"eps": 0}, {"eps": np.nan}, {"eps": "best"}, {"min_samples": 0}])
def test_bad_parameters_are_named(options):
    with pytest.raises(InputError, match=next(iter(options))):
        DBSCAN(**options).fit(np.eye(3))
