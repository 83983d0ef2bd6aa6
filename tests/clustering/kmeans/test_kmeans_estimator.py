import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference import expected, matrix, same_partition
from scipy.optimize import minimize_scalar
from scipy.spatial.distance import cdist
from sklearn import cluster
from sklearn.base import clone
from sklearn.datasets import make_blobs
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from clusterflow.clustering import KMeans, thread_limit
from clusterflow.errors import InputError

ARRESTS = matrix("usarrests", scaled=True)
METRICS = [{}, {"metric": "manhattan"}, {"metric": "cosine"}, {"metric": "minkowski", "p": 3}]


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


def test_usarrests_reaches_the_optimum_from_any_seed():
    for seed in range(60):
        assert KMeans(4, random_state=seed).fit(ARRESTS).inertia_ == pytest.approx(56.40317, abs=1e-5)


@pytest.mark.parametrize("init", ["k-means++", "forgy", "random", "random-points", "random-partition"])
def test_every_start_finds_the_clusters_that_r_does(init):
    assert same_partition(KMeans(4, init=init).fit(ARRESTS).labels_, expected("kmeans_usarrests")["labels"])


@pytest.mark.parametrize("k", [2, 3, 4, 5])
def test_mtcars_matches_a_thousand_starts_in_r(k):
    best = expected("kmeans_mtcars")["by_k"][str(k)]["tot_withinss"]
    assert KMeans(k).fit(matrix("mtcars", scaled=True)).inertia_ == pytest.approx(best)


@pytest.mark.parametrize(("n_features", "k"), [(1, 2), (3, 5), (16, 9), (70, 4)])
@pytest.mark.parametrize("max_iter", [1, 20, 300])
def test_given_centres_run_plain_lloyd(n_features, k, max_iter):
    X = normal(2501, n_features)
    params = {"init": X[:k], "n_init": 1, "max_iter": max_iter, "tol": 0}
    ours, theirs = KMeans(k, **params).fit(X), cluster.KMeans(k, **params).fit(X)
    np.testing.assert_array_equal(ours.labels_, theirs.labels_)
    np.testing.assert_allclose(ours.cluster_centers_, theirs.cluster_centers_, atol=1e-10)
    assert (ours.inertia_, ours.n_iter_) == (pytest.approx(theirs.inertia_), theirs.n_iter_)


def test_a_tolerance_stops_sooner_and_max_iter_reports_no_convergence():
    X = normal(3000, 3)
    exact, loose, cut = (KMeans(6, init=X[:6], **p).fit(X) for p in ({"tol": 0}, {"tol": 0.01}, {"max_iter": 2}))
    assert cut.n_iter_ == 2 < loose.n_iter_ < exact.n_iter_
    assert (exact.converged_, loose.converged_, cut.converged_) == (True, True, False)


@pytest.mark.parametrize("metric", METRICS)
def test_empty_clusters_are_reseeded(metric):
    X = normal(200, 2)
    assert set(KMeans(4, init=np.tile(X[0], (4, 1)), **metric).fit(X).labels_) == {0, 1, 2, 3}


@pytest.mark.parametrize(("k", "n_features"), [(15, 2), (100, 2), (40, 30)])
def test_every_one_of_many_clusters_gets_a_centre(k, n_features):
    rng = np.random.default_rng(k)
    grid = 8.0 * np.column_stack(np.divmod(np.arange(k), 10))
    centres = grid if n_features == 2 else rng.uniform(0, 6, (k, n_features))
    X, _ = make_blobs(list(rng.integers(30, 150, k)), centers=centres, random_state=0)
    assert len(set(cdist(KMeans(k).fit(X).cluster_centers_, centres).argmin(axis=1))) == k


@pytest.mark.parametrize("seed", range(3))
def test_far_rows_that_a_uniform_sample_would_miss_get_their_centres(seed):
    X = normal(150_000, 3)
    X[7] += 5000
    X[90_000:90_010] -= 300
    assert sorted(np.bincount(KMeans(3, random_state=seed).fit(X).labels_)) == [1, 10, 149_989]


def test_a_large_table_is_fitted_as_well_as_by_scikit_learn():
    X, _ = make_blobs(60_000, 8, centers=12, cluster_std=4, random_state=1)
    assert KMeans(12).fit(X).inertia_ <= 1.002 * cluster.KMeans(12, random_state=0).fit(X).inertia_


def test_more_restarts_never_do_worse():
    inertias = [KMeans(9, n_init=n).fit(normal(400, 5)).inertia_ for n in (1, 3, 9)]
    assert inertias == sorted(inertias, reverse=True)


@given(st.integers(3, 400), st.sampled_from(["normal", "ties", "heavy"]), st.integers(0, 99))
def test_manhattan_centres_are_exact_medians(n_rows, kind, seed):
    X = normal(n_rows, 3, seed=seed)
    X = {"normal": X, "ties": X.round() + np.eye(n_rows, 3) / 4, "heavy": X**9}[kind]
    model = KMeans(2, metric="manhattan", init=X[:2], tol=0).fit(X)
    medians = [np.median(X[model.labels_ == c], axis=0) for c in range(2)]
    np.testing.assert_allclose(model.cluster_centers_, medians, atol=1e-12)
    assert model.inertia_ == pytest.approx(cdist(X, medians, "cityblock").min(axis=1).sum())


@pytest.mark.parametrize("p", [1.1, 1.5, 3, 12])
def test_minkowski_centres_minimise_the_summed_powers(p):
    X = np.exp(normal(120, 2))
    model = KMeans(3, metric="minkowski", p=p, tol=0).fit(X)
    least = sum(
        minimize_scalar(lambda c, x=x: (abs(x - c) ** p).sum(), (x.min() - 1, x.max() + 1)).fun
        for c in range(3)
        for x in X[model.labels_ == c].T
    )
    assert model.inertia_ == pytest.approx(least, rel=1e-6)
    np.testing.assert_allclose(model.transform(X), cdist(X, model.cluster_centers_, "minkowski", p=p), atol=1e-9)


def test_cosine_centres_are_unit_means_whatever_the_rows_lengths():
    X = normal(300, 4) + 1
    model = KMeans(3, metric="cosine", tol=0).fit(X * np.exp(normal(300, 1)))
    units = X / np.linalg.norm(X, axis=1, keepdims=True)
    means = np.array([units[model.labels_ == c].mean(axis=0) for c in range(3)])
    np.testing.assert_allclose(model.cluster_centers_, means / np.linalg.norm(means, axis=1, keepdims=True))
    np.testing.assert_allclose(model.transform(X), cdist(X, means, "cosine"), atol=1e-12)


@given(st.integers(1, 40), st.integers(1, 5), st.integers(1, 8), st.sampled_from(METRICS), st.integers(0, 99))
def test_tied_rows_fill_every_cluster_and_predict_repeats_the_labels(n_rows, n_features, k, metric, seed):
    X = np.random.default_rng(seed).integers(0, 3, (n_rows, n_features)) / 10
    if metric.get("metric") == "cosine":
        X = np.column_stack([X, np.ones(n_rows)])
    k = min(k, len(np.unique(X, axis=0)))
    model = KMeans(k, **metric).fit(X)
    assert len(set(model.labels_)) == k
    np.testing.assert_array_equal(model.predict(X), model.labels_)
    assert model.score(X) == pytest.approx(-model.inertia_)


def test_rare_values_in_a_large_table_of_duplicates_are_found():
    X = np.zeros((100_000, 2))
    X[[500, 70_000]] = [[1, 0], [0, 1e-9]]
    assert KMeans(3).fit(X).inertia_ == 0


@pytest.mark.parametrize("change", [lambda X: X + 1e8, lambda X: X * 1e-12, np.float32, np.asfortranarray, list])
def test_offset_scale_and_type_leave_the_clusters_alone(change):
    assert same_partition(KMeans(4).fit(change(ARRESTS)).labels_, KMeans(4).fit(ARRESTS).labels_)


def test_structure_survives_within_groups_that_are_very_far_apart():
    X, truth = make_blobs(400, centers=[[0, 0], [0, 20], [1e10, 0], [1e10, 20]], random_state=0)
    assert same_partition(KMeans(4).fit(X).labels_, truth)


@pytest.mark.parametrize("shape", [(1000, 100), (70_000, 4)])
def test_threads_change_no_bit(shape):
    def centres(threads):
        with thread_limit(threads):
            return KMeans(5).fit(normal(*shape)).cluster_centers_

    np.testing.assert_array_equal(centres(1), centres(4))


def test_it_works_inside_scikit_learn():
    pipeline = clone(make_pipeline(StandardScaler(), KMeans()))
    search = GridSearchCV(pipeline, {"kmeans__n_clusters": [1, 3]}, cv=2).fit(normal(60, 2))
    assert search.transform(normal(5, 2)).shape == (5, 3)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"n_clusters": 4}, "only 3"),
        ({"n_clusters": 4, "init": np.eye(4, 2)}, "only 3"),
        ({"n_clusters": 0}, "n_clusters is 0"),
        ({"init": "forgey"}, 'Did you mean "forgy"'),
        ({"init": [[1, 2, 3]]}, "init has shape"),
        ({"init": [[1, np.nan], [0, 0]]}, "NaN"),
        ({"n_init": "many"}, "n_init"),
        ({"max_iter": 0}, "max_iter"),
        ({"tol": -1}, "tol"),
        ({"metric": "chebyshev"}, "no centre"),
        ({"metric": "minkowski", "p": 900}, "overflow"),
    ],
)
def test_bad_parameters_are_named(params, message):
    with pytest.raises(InputError, match=message):
        KMeans(**{"n_clusters": 2} | params).fit([[0, 0]] * 5 + [[10, 10]] * 2 + [[50, -0.0]])
