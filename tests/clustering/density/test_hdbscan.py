import numpy as np
import pytest
from reference import matrix, same_partition
from scipy.spatial.distance import cdist
from sklearn import cluster
from sklearn.metrics import adjusted_rand_score

from clusterflow.clustering import HDBSCAN
from clusterflow.errors import InputError


@pytest.mark.parametrize("selection", ["eom", "leaf"])
@pytest.mark.parametrize("single", [False, True])
@pytest.mark.parametrize("size", [5, 30, 700])
def test_without_ties_labels_and_probabilities_equal_scikit_learns(selection, single, size):
    X = matrix("multishapes")
    options = {"min_samples": 1, "cluster_selection_method": selection, "allow_single_cluster": single and size < 700}
    ours, theirs = HDBSCAN(size, **options).fit(X), cluster.HDBSCAN(size, copy=True, **options).fit(X)
    assert same_partition(ours.labels_, theirs.labels_)
    np.testing.assert_allclose(ours.probabilities_, theirs.probabilities_)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan", "cosine", "precomputed"])
def test_with_core_distances_only_tied_rows_differ_from_scikit_learn(metric):
    rng = np.random.default_rng(0)
    X = np.vstack([*(rng.normal(5 * centre, 0.6, (150, 3)) for centre in np.eye(3)), rng.uniform(-2, 7, (60, 3))])
    X = cdist(X, X) if metric == "precomputed" else X
    ours, theirs = HDBSCAN(15, metric=metric).fit(X), cluster.HDBSCAN(15, metric=metric, copy=True).fit(X)
    assert adjusted_rand_score(ours.labels_, theirs.labels_) > 0.98
    np.testing.assert_array_equal(ours.predict(X), ours.labels_)


def test_one_blob_is_a_cluster_only_if_that_is_allowed():
    X = np.random.default_rng(0).normal(size=(200, 2))
    assert HDBSCAN(60, 1).fit_predict(X).max() == -1
    theirs = cluster.HDBSCAN(60, 1, allow_single_cluster=True, copy=True).fit_predict(X)
    np.testing.assert_array_equal(HDBSCAN(60, 1, allow_single_cluster=True).fit_predict(X), theirs)


def test_piles_of_duplicates_are_never_split():
    pile = np.repeat([0, 1, 2], 200)
    model = HDBSCAN().fit(pile[:, None] ** 2)
    np.testing.assert_array_equal(model.labels_, pile)
    assert (model.probabilities_ == 1).all()


def test_a_remote_new_row_is_noise():
    assert HDBSCAN(20).fit(matrix("multishapes")).predict([[50, 50]]).tolist() == [-1]


@pytest.mark.parametrize("options", [{"min_cluster_size": 1}, {"min_samples": 9}, {"cluster_selection_method": "x"}])
def test_bad_parameters_are_named(options):
    with pytest.raises(InputError, match=next(iter(options))):
        HDBSCAN(**options).fit(np.eye(6))
