import numpy as np
import pytest
from reference import same_partition
from scipy.cluster import hierarchy
from sklearn.base import clone
from sklearn.cluster import AgglomerativeClustering
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from clusterflow.clustering import Agglomerative, Divisive
from clusterflow.clustering.hierarchy.dendrogram import dendrogram
from clusterflow.errors import InputError

X = np.random.default_rng(0).normal(size=(120, 3))


def test_a_cut_by_k_undoes_the_last_merges_even_where_heights_fall():
    model = Agglomerative(linkage="centroid").fit(X)
    assert (np.diff(model.distances_) < 0).any()
    labels = np.arange(len(X))
    for step, children in enumerate(model.children_):
        labels[np.isin(labels, children)] = len(X) + step
        assert same_partition(model.cut(len(X) - step - 1), labels)


@pytest.mark.parametrize("linkage", ["ward", "median"])
def test_a_cut_by_height_equals_that_of_scipy(linkage):
    model = Agglomerative(linkage=linkage).fit(X)
    for height in [0, *model.distances_[::3], np.inf]:
        assert same_partition(model.cut(height=height), hierarchy.fcluster(model.linkage_matrix_, height, "distance"))


def test_a_distance_threshold_undoes_a_merge_at_that_height_as_in_scikit_learn():
    rows = [[0], [1], [3], [7]]
    theirs = AgglomerativeClustering(None, distance_threshold=2, linkage="single").fit(rows)
    ours = Agglomerative(distance_threshold=2, linkage="single").fit(rows)
    assert ours.n_clusters_ == theirs.n_clusters_ == 3
    assert same_partition(ours.labels_, theirs.labels_)


@pytest.mark.parametrize("model", [Agglomerative(5), Divisive(5)], ids=repr)
def test_new_rows_join_the_nearest_fitted_row_in_a_pipeline(model):
    pipeline = make_pipeline(StandardScaler(), clone(model)).fit(X)
    assert np.array_equal(pipeline.predict(X + 1e-6), pipeline[-1].labels_)
    assert (np.diff(np.bincount(pipeline[-1].labels_)) <= 0).all()


@pytest.mark.parametrize(
    "model", [Agglomerative(), Agglomerative(linkage="single"), Agglomerative(linkage="energy"), Divisive()], ids=repr
)
@pytest.mark.parametrize("n_rows", [1, 5])
def test_one_distinct_row_is_one_cluster(model, n_rows):
    assert model.fit_predict(np.ones((n_rows, 2))).tolist() == [0] * n_rows
    assert dendrogram(model.linkage_matrix_).leaf_sizes.sum() == n_rows


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Agglomerative(3).fit([[0], [0], [1]]), "3 clusters of 2 distinct rows"),
        (lambda: Agglomerative(0).fit(X), "at least 1"),
        (lambda: Agglomerative(2, distance_threshold=1).fit(X), "Pass one"),
        (lambda: Agglomerative().fit(X).cut(), "exactly one"),
        (lambda: Agglomerative().fit(X).cut(height=-1), "0 or more"),
        (lambda: Agglomerative().cut(2), "not fitted"),
    ],
)
def test_an_impossible_cut_is_explained(call, message):
    with pytest.raises(InputError, match=message):
        call()


def test_the_dendrogram_is_the_one_that_scipy_draws():
    model = Agglomerative(11).fit(X)
    ours = dendrogram(model.linkage_matrix_, merges=10)
    theirs = hierarchy.dendrogram(model.linkage_matrix_, 11, "lastp", no_plot=True)
    by_height = np.argsort([segment[1] for segment in theirs["dcoord"]])
    np.testing.assert_allclose(ours.x * 10 + 5, np.array(theirs["icoord"])[by_height])
    np.testing.assert_allclose(ours.y, np.array(theirs["dcoord"])[by_height])
    assert np.array_equal(ours.leaf_sizes, np.bincount(model.labels_)[model.labels_[ours.leaf_rows]])
