import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference import matrix
from scipy.spatial.distance import cdist
from sklearn import metrics

from clusterflow.clustering import silhouette_score, thread_limit
from clusterflow.clustering.scores.silhouette import silhouette_samples
from clusterflow.errors import InputError


def labelled(n_rows=700, n_features=5, k=3, seed=0):
    rng = np.random.default_rng(seed)
    labels = rng.permutation(np.arange(n_rows) % k)
    return rng.normal(size=(n_rows, n_features)) + labels[:, None], labels


@pytest.mark.parametrize(
    ("metric", "options"),
    [("euclidean", {}), ("manhattan", {}), ("chebyshev", {}), ("cosine", {}), ("minkowski", {"p": 3.5})],
)
def test_each_metric_matches_scikit_learn(metric, options):
    X, labels = labelled(k=2)
    expected = metrics.silhouette_samples(X, labels, metric=metric, **options)
    np.testing.assert_allclose(silhouette_samples(X, labels, metric, **options), expected, atol=1e-12)
    distances = cdist(X, X, metric.replace("manhattan", "cityblock"), **options)
    np.testing.assert_allclose(silhouette_samples(distances, labels, "precomputed"), expected, atol=1e-12)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
@pytest.mark.parametrize("sizes", [(513, 700), (1, 600, 30, 600, 511)])
def test_large_clusters_whose_distances_are_computed_once_match_scikit_learn(metric, sizes):
    X, labels = labelled(sum(sizes))[0], np.repeat(np.arange(len(sizes)), sizes)
    widths = silhouette_samples(X, labels, metric)
    np.testing.assert_allclose(widths, metrics.silhouette_samples(X, labels, metric=metric), atol=1e-12)
    with thread_limit(1):
        np.testing.assert_array_equal(silhouette_samples(X, labels, metric), widths)


@given(st.integers(3, 150), st.integers(1, 20), st.integers(2, 40), st.integers(0, 99))
def test_duplicates_and_lone_rows_match_scikit_learn(n_rows, n_features, k, seed):
    X, labels = labelled(n_rows, n_features, min(k, n_rows - 1), seed)
    X = (X / 3).round()
    expected = metrics.silhouette_samples(cdist(X, X), labels, metric="precomputed")
    np.testing.assert_allclose(silhouette_samples(X, labels), expected, atol=1e-12)


@pytest.mark.parametrize(
    "change", [lambda X: X + 1e8, lambda X: X.astype(np.float32), lambda X: (X * 1e-30).astype(np.float32)]
)
def test_offsets_scales_and_float32_keep_the_values(change):
    X, labels = labelled()
    np.testing.assert_allclose(silhouette_samples(change(X), labels), silhouette_samples(X, labels), atol=2e-6)


def test_a_huge_minkowski_power_approaches_chebyshev():
    X, labels = labelled(100)
    expected = silhouette_score(X, labels, metric="chebyshev")
    assert silhouette_score(X, labels, metric="minkowski", p=2000) == pytest.approx(expected, abs=1e-4)


def test_a_seed_samples_the_rows_that_scikit_learn_does():
    X, labels = matrix("iris"), np.repeat(["setosa", "versicolor", "virginica"], 50)
    options = {"sample_size": 60, "random_state": 7}
    assert silhouette_score(X, labels, **options) == pytest.approx(metrics.silhouette_score(X, labels, **options))


def test_threads_change_no_bit_and_the_input_is_untouched():
    X, labels = labelled(2500)
    before = X.copy()
    with thread_limit(1):
        alone = silhouette_samples(X, labels)
    with thread_limit(4):
        assert (silhouette_samples(X, labels) == alone).all()
    assert (before == X).all()


@pytest.mark.parametrize(
    ("labels", "options", "message"),
    [
        ([0, 0, 0, 0], {}, "at least 2 clusters"),
        ([0, 1, 2, 3], {}, "fewer clusters than rows"),
        ([0, 1], {}, "one label for each row"),
        ([0, 0, 1, 1], {"metric": "precomputed"}, "zeros on its diagonal"),
        ([0, 0, 1, 1], {"sample_size": 0}, "at least 3 rows"),
    ],
)
def test_bad_input_is_named(labels, options, message):
    with pytest.raises(InputError, match=message):
        silhouette_score(np.eye(4), labels, **options)
