"""scikit-learn's keywords and kinds of input, against its own results or SciPy's."""

import doctest
import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
import sklearn
from reference import same_partition
from scipy.cluster.hierarchy import linkage
from scipy.spatial.distance import cdist, pdist
from sklearn import cluster, metrics
from sklearn.base import clone
from sklearn.datasets import make_blobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.neighbors import kneighbors_graph, radius_neighbors_graph
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler, normalize
from threadpoolctl import threadpool_limits

from clusterflow import clustering
from clusterflow.clustering import DBSCAN, HDBSCAN, Agglomerative, GaussianMixture, KMeans, silhouette_score
from clusterflow.clustering.jit.threads import thread_count
from clusterflow.clustering.neighbours.dissimilarities import TABLE_METRICS, DistanceTable
from clusterflow.errors import InputError

X, TRUTH = make_blobs(150, centers=[[0, 0], [14, 0], [0, 16]], random_state=0)
WEIGHTS = np.random.default_rng(0).integers(0, 4, len(X))
ESTIMATORS = [name for name in clustering.__all__ if hasattr(getattr(clustering, name), "fit_predict")]


class NeverDense(scipy.sparse.csr_matrix):
    def toarray(self, *_, **__):
        assert self.shape[1] < 10_000, "the rows were made dense"
        return super().toarray()


def documents(n_rows=600, topics=4, words=20_000):
    """Rows of unit length, each with 12 words of its topic's 60 and 20 of any."""
    rng, truth = np.random.default_rng(0), np.arange(n_rows) % topics
    columns = np.hstack(
        [truth[:, None] * 60 + rng.integers(60, size=(n_rows, 12)), rng.integers(words, size=(n_rows, 20))]
    )
    counts = scipy.sparse.coo_matrix((np.ones(columns.size), (np.arange(n_rows).repeat(32), columns.ravel())))
    return NeverDense(normalize(counts.tocsr())), truth


@pytest.mark.parametrize("name", ESTIMATORS)
def test_the_example_in_each_docstring_is_true(name):
    kind = getattr(clustering, name)
    example = doctest.DocTestParser().get_doctest(kind.__doc__, {name: kind, "np": np}, name, None, 0)
    failed, attempted = doctest.DocTestRunner().run(example)
    assert attempted and not failed


@pytest.mark.parametrize("name", ESTIMATORS)
def test_auto_finds_the_clusters(name):
    model = getattr(clustering, name)("auto").fit(X)
    assert metrics.adjusted_rand_score(model.labels_, TRUTH) > 0.95
    assert model.sweep_.verdict == "clear"


@pytest.mark.parametrize("model", [KMeans(5), clustering.FuzzyCMeans(3), GaussianMixture(3), DBSCAN()], ids=repr)
def test_a_sample_weight_is_so_many_copies(model):
    weighted, copied = clone(model).fit(X, sample_weight=WEIGHTS), clone(model).fit(X.repeat(WEIGHTS, axis=0))
    assert same_partition(weighted.labels_.repeat(WEIGHTS), copied.labels_)
    np.testing.assert_array_equal(weighted.labels_[WEIGHTS > 0], weighted.predict(X)[WEIGHTS > 0])


@pytest.mark.parametrize("weights", [[1, 2], -np.ones(150), np.zeros(150), np.full(150, np.nan), ["a"] * 150])
def test_bad_weights_are_refused(weights):
    with pytest.raises(InputError, match="sample_weight"):
        KMeans(3).fit(X, sample_weight=weights)


def test_transform_gives_the_frame_that_is_asked_for():
    frame = pd.DataFrame(X, np.arange(150)[::-1], ["a", "b"])
    pipeline = clone(make_pipeline(StandardScaler(), KMeans(3)).set_output(transform="pandas"))
    distances = pipeline.fit_transform(frame)
    assert distances.columns.tolist() == pipeline.get_feature_names_out().tolist() == ["kmeans0", "kmeans1", "kmeans2"]
    assert distances.index.equals(frame.index)
    with sklearn.config_context(transform_output="polars"):
        assert isinstance(KMeans(3).fit_transform(X), pl.DataFrame)


def test_n_jobs_and_threadpoolctl_limit_the_threads():
    seen = []

    def metric(a, b):
        seen.append(thread_count())
        return abs(a - b).sum()

    with clustering.thread_limit(4):
        for n_jobs in (None, 1, -2):
            DBSCAN(1, min_samples=1, metric=metric, n_jobs=n_jobs).fit(X[:1])
        with threadpool_limits(1):
            DBSCAN(1, min_samples=1, metric=metric).fit(X[:1])
    first, one, all_but_one, limited = seen
    assert (one, all_but_one, limited) == (1, max(first - 1, 1), 1)


def test_a_warm_start_carries_on():
    rows = np.random.default_rng(0).normal(size=(300, 2))
    start = {"means_init": rows[:3], "tol": 0}
    with pytest.warns(ConvergenceWarning):
        whole, warm = GaussianMixture(3, max_iter=4, **start).fit(rows), GaussianMixture(3, max_iter=2, **start)
        warm.set_params(warm_start=True).fit(rows).fit(rows)
    np.testing.assert_allclose(warm.means_, whole.means_)
    centres = KMeans(3, warm_start=True).fit(X)
    np.testing.assert_array_equal(centres.labels_[::-1], centres.set_params(random_state=5).fit(X[::-1]).labels_)


@pytest.mark.parametrize("covariance", ["full", "tied", "diag", "spherical"])
def test_more_starts_never_fit_a_mixture_worse(covariance):
    for seed in range(3):
        rows = np.random.default_rng(seed).normal(size=(50, 5))
        models = (GaussianMixture(2, covariance_type=covariance, n_init=n) for n in ("auto", 3, 12))
        scores = [model.fit(rows).score(rows) for model in models]
        assert scores == sorted(scores)


@pytest.mark.parametrize("metric", TABLE_METRICS)
def test_tabled_distances_are_scipys(metric):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(40, 9)).round() if metric in TABLE_METRICS[-6:] else 1.0 * (rng.random((40, 9)) < 0.5)
    table = pickle.loads(pickle.dumps(DistanceTable(rows, metric, {})))
    np.testing.assert_allclose(table.whole()[np.triu_indices(40, 1)], pdist(rows, metric), atol=1e-9)


@pytest.mark.parametrize(("metric", "eps"), [("hamming", 0.2), ("jaccard", 0.3), ("haversine", 0.12)])
def test_other_metrics_give_scikit_learns_results(metric, eps):
    rng = np.random.default_rng(0)
    rows = X / 12 if metric == "haversine" else (rng.random((3, 30)) < 0.5)[TRUTH] ^ (rng.random((150, 30)) < 0.1)
    ours, theirs = (kind(eps, min_samples=5, metric=metric).fit(rows) for kind in (DBSCAN, cluster.DBSCAN))
    np.testing.assert_array_equal(ours.labels_, theirs.labels_)
    np.testing.assert_array_equal(ours.components_.round(9), np.round(1.0 * theirs.components_, 9))
    np.testing.assert_array_equal(ours.predict(rows), ours.labels_)
    assert silhouette_score(rows, TRUTH, metric=metric) == pytest.approx(
        metrics.silhouette_score(rows, TRUTH, metric=metric)
    )
    tree = Agglomerative(3, linkage="average", metric=metric).fit(rows)
    assert tree.distances_[-1] == pytest.approx(
        linkage(metrics.pairwise_distances(rows, metric=metric)[np.triu_indices(150, 1)], "average")[-1, 2]
    )
    assert same_partition(tree.predict(rows), TRUTH)


@pytest.mark.parametrize(
    "options",
    [
        {"cluster_selection_method": "leaf"},
        {"max_cluster_size": 40},
        {"alpha": 1.5},
    ],
    ids=str,
)
def test_hdbscans_selection_options_are_scikit_learns(options):
    rows = make_blobs(300, centers=9, cluster_std=0.6, random_state=1)[0]
    ours, theirs = (
        kind(8, 1, store_centers="both", copy=True, **options).fit(rows) for kind in (HDBSCAN, cluster.HDBSCAN)
    )
    assert same_partition(ours.labels_, theirs.labels_)
    np.testing.assert_allclose(ours.probabilities_, theirs.probabilities_)
    for name in ("centroids_", "medoids_"):
        np.testing.assert_allclose(*(np.sort(getattr(model, name), axis=0) for model in (ours, theirs)))
    assert same_partition(ours.dbscan_clustering(0.4), theirs.dbscan_clustering(0.4))


@pytest.mark.parametrize("method", ["eom", "leaf"])
def test_clusters_that_part_below_epsilon_stay_together(method):
    rows = make_blobs(300, centers=9, cluster_std=0.6, random_state=1)[0]
    model = HDBSCAN(8, 1, cluster_selection_method=method, cluster_selection_epsilon=1.3).fit(rows)
    whole = model.dbscan_clustering(1.3, 8)
    assert same_partition(model.labels_[whole >= 0], whole[whole >= 0])
    assert model.labels_.max() < HDBSCAN(8, 1, cluster_selection_method=method).fit_predict(rows).max()


def test_hdbscan_sets_aside_rows_that_are_not_finite():
    rows = np.vstack([[np.nan, np.inf], [np.inf, 0], X])
    model = HDBSCAN().fit(rows)
    assert model.labels_.tolist() == model.predict(rows).tolist() == [-3, -2, *HDBSCAN().fit_predict(X)]


def test_a_sparse_graph_of_distances_gives_the_result_of_the_rows():
    graph = radius_neighbors_graph(X, 1.0, mode="distance")
    model = DBSCAN(0.6, min_samples=5, metric="precomputed").fit(graph)
    np.testing.assert_array_equal(model.labels_, DBSCAN(0.6, min_samples=5).fit_predict(X))
    np.testing.assert_array_equal(
        model.predict(radius_neighbors_graph(X, 1.0, mode="distance", include_self=True)), model.labels_
    )
    reaching = kneighbors_graph(X, 60, mode="distance")
    assert same_partition(HDBSCAN(metric="precomputed").fit_predict(reaching), HDBSCAN().fit_predict(X))
    with pytest.raises(InputError, match="more neighbours"):
        HDBSCAN(metric="precomputed").fit(kneighbors_graph(X, 10, mode="distance"))


@pytest.mark.parametrize("linkage", ["ward", "single", "complete", "average"])
def test_connectivity_gives_scikit_learns_tree(linkage):
    rows = np.random.default_rng(0).normal(size=(120, 3))
    options = {"linkage": linkage, "connectivity": kneighbors_graph(rows, 6), "compute_distances": True}
    ours, theirs = (kind(5, **options).fit(rows) for kind in (Agglomerative, cluster.AgglomerativeClustering))
    np.testing.assert_allclose(ours.distances_, theirs.distances_)
    assert same_partition(ours.labels_, theirs.labels_)
    with pytest.warns(UserWarning, match="3 separate parts"):
        assert same_partition(
            Agglomerative(3, linkage=linkage, connectivity=kneighbors_graph(X, 6)).fit_predict(X), TRUTH
        )


@pytest.mark.parametrize("metric", ["euclidean", "cosine"])
def test_kmeans_finds_topics_without_making_the_rows_dense(metric):
    rows, truth = documents()
    model = KMeans("auto", metric=metric).fit(rows)
    assert same_partition(model.labels_, truth)
    np.testing.assert_array_equal(model.predict(rows), model.labels_)
    distances = cdist(scipy.sparse.csr_matrix(rows[:5]).toarray(), model.cluster_centers_, metric)
    np.testing.assert_allclose(model.transform(rows)[:5], distances)
    np.testing.assert_allclose(model.transform(scipy.sparse.csr_matrix(rows[:5])), distances)


def test_sparse_iterations_from_given_centres_are_scikit_learns():
    rows, _ = documents()
    weights, init = (
        np.random.default_rng(0).uniform(0.1, 2, 600),
        np.vstack([rows[i::7].mean(axis=0).A for i in range(7)]),
    )
    ours, theirs = (kind(7, init=init, tol=0).fit(rows, sample_weight=weights) for kind in (KMeans, cluster.KMeans))
    np.testing.assert_allclose(ours.cluster_centers_, theirs.cluster_centers_, atol=1e-12)
    assert ours.inertia_ == pytest.approx(theirs.inertia_) == -ours.score(rows, sample_weight=weights)


def test_distances_between_wide_sparse_rows_are_scikit_learns():
    rows, truth = documents(300)
    ours, theirs = (kind(0.8, min_samples=5, metric="cosine").fit(rows) for kind in (DBSCAN, cluster.DBSCAN))
    np.testing.assert_array_equal(ours.core_sample_indices_, theirs.core_sample_indices_)
    assert silhouette_score(rows, truth) == pytest.approx(metrics.silhouette_score(rows, truth))
    assert same_partition(Agglomerative(4).fit(rows).predict(rows), truth)


def test_more_clusters_than_different_sparse_rows_are_refused():
    with pytest.raises(InputError, match="only 2"):
        KMeans(5).fit(documents()[0][np.arange(600) % 2])


def test_sparse_rows_too_large_to_make_dense_are_refused():
    with pytest.raises(InputError, match="TruncatedSVD"):
        KMeans(2, metric="manhattan").fit(scipy.sparse.eye(100_000).tocsr())
