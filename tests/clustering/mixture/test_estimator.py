import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference import expected, matrix, same_partition
from sklearn import mixture
from sklearn.metrics import adjusted_rand_score
from sklearn.model_selection import GridSearchCV

from clusterflow.clustering import GaussianMixture
from clusterflow.clustering.mixture.models import MODELS
from clusterflow.errors import InputError

rng = np.random.default_rng(0)
TRUTH = np.repeat([0, 1, 2], 200)
BLOBS = rng.normal(size=(600, 3)) + np.array([[0, 0, 0], [12, 0, 0], [0, 12, 12]])[TRUTH]
ONE_HOT = np.eye(3)[rng.integers(3, size=600)]


@pytest.mark.parametrize("name", ["iris", "faithful"])
@pytest.mark.parametrize("model", [model.name for model in MODELS])
def test_every_model_has_mclusts_parameter_count_and_at_least_its_likelihood(name, model):
    X, mclust = matrix(name), expected(f"mclust_bic_{name}")
    for k in (1, 2, 3):
        fitted = GaussianMixture(k, covariance_type=model).fit(X)
        assert fitted.n_parameters_ == mclust["df"][model][k - 1]
        assert -fitted.bic(X) > mclust["bic"][model][k - 1] - 1


@pytest.mark.parametrize("seed", range(5))
def test_full_covariances_on_iris_reach_the_true_optimum_and_no_spurious_one(seed):
    assert round(GaussianMixture(3, random_state=seed).fit(matrix("iris")).log_likelihood_, 2) == -180.19


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize("kind", ["full", "tied", "diag", "spherical"])
def test_twenty_iterations_from_a_given_start_are_scikit_learns(kind):
    X = BLOBS + 4 * np.random.default_rng(1).normal(size=BLOBS.shape)
    precisions = mixture.GaussianMixture(3, covariance_type=kind, random_state=0).fit(X).precisions_ / 2
    start = {"means_init": X[::200], "weights_init": [0.2, 0.3, 0.5], "precisions_init": precisions}
    settings = {"covariance_type": kind, "max_iter": 20, "tol": 0, "reg_covar": 0, **start}
    ours, theirs = GaussianMixture(3, **settings).fit(X), mixture.GaussianMixture(3, **settings).fit(X)
    assert (ours.n_iter_, ours.converged_) == (20, False)
    for name in ("weights_", "means_", "covariances_", "precisions_", "precisions_cholesky_", "lower_bounds_"):
        np.testing.assert_allclose(getattr(ours, name), getattr(theirs, name), atol=1e-8, strict=True)
    for name in ("predict", "predict_proba", "score_samples", "score", "bic", "aic"):
        np.testing.assert_allclose(getattr(ours, name)(X), getattr(theirs, name)(X), atol=1e-8)


def test_given_means_keep_their_order():
    fitted = GaussianMixture(3, means_init=BLOBS[[599, 0, 300]], max_iter=20, tol=0).fit(BLOBS)
    assert np.array_equal(fitted.labels_, (TRUTH + 1) % 3)
    assert len(fitted.lower_bounds_) == 20


def test_auto_finds_the_model_and_k():
    fitted = GaussianMixture("auto", covariance_type="auto").fit(BLOBS)
    assert (fitted.n_components_, fitted.covariance_model_) == (3, "EII")


def shaped(*parts):
    """Clusters given as (spreads, centre), turned so that no feature lies along an axis."""
    rng = np.random.default_rng(0)
    X = np.vstack([rng.normal(size=(300, 3)) * spreads + centre for spreads, centre in parts])
    return X @ np.linalg.qr(rng.normal(size=(3, 3)))[0], np.repeat(range(len(parts)), 300)


@pytest.mark.parametrize(
    "parts",
    [
        [([8, 0.3, 1], 0), ([0.3, 8, 1], 0)],
        [(0.4, 0), (4, 0)],
        [([10, 0.3, 1], [0, 2.5 * i, 0]) for i in range(3)],
    ],
    ids=["crossing", "nested", "parallel"],
)
def test_it_finds_clusters_that_k_means_cannot(parts):
    X, truth = shaped(*parts)
    assert adjusted_rand_score(truth, GaussianMixture(len(parts)).fit_predict(X)) > 0.8


AWKWARD = {
    "offset": BLOBS + 1e8,
    "tiny": BLOBS * 1e-12,
    "mixed scales": BLOBS * [1e-12, 1, 1e9],
    "float32 with an offset": (BLOBS + 1e5).astype(np.float32),
    "float32 too small to square": (BLOBS * 1e-25).astype(np.float32),
    "constant column": np.c_[BLOBS, np.full(600, 14.62)],
    "collinear": np.c_[BLOBS, 2 * BLOBS[:, 0]],
    "one-hot": np.c_[BLOBS, ONE_HOT],
    "remote clusters": BLOBS + 1e6 * TRUTH[:, None],
    "duplicates": np.r_[np.tile(BLOBS[0], (40, 1)), BLOBS[40:]],
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", ["full", "diag", "auto"])
@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_input_gives_the_same_clusters(case, kind):
    assert same_partition(GaussianMixture(3, covariance_type=kind).fit_predict(AWKWARD[case]), TRUTH)


@pytest.mark.parametrize("kind", ["full", "diag", "auto"])
def test_no_component_collapses_onto_a_category(kind):
    fitted = GaussianMixture(6, covariance_type=kind).fit(np.c_[BLOBS, ONE_HOT])
    assert (fitted.covariances_ if kind == "diag" else np.linalg.eigvalsh(fitted.covariances_)).min() > 0.01


@pytest.mark.parametrize("copies", [8, 20])
def test_duplicates_amid_one_gaussian_are_not_a_cluster(copies):
    X = np.r_[BLOBS[:200], np.tile(BLOBS[0], (copies, 1))]
    assert GaussianMixture("auto", covariance_type="auto").fit(X).n_components_ == 1


@pytest.mark.filterwarnings("error")
@given(
    seed=st.integers(0, 999),
    n=st.integers(1, 12),
    d=st.integers(1, 16),
    copies=st.integers(1, 3),
    kind=st.sampled_from(["auto", *(model.name for model in MODELS)]),
)
def test_few_rows_of_many_features_give_memberships_that_sum_to_one(seed, n, d, copies, kind):
    X = np.random.default_rng(seed).normal(size=(n, d)).repeat(copies, axis=0)
    fitted = GaussianMixture(min(n, 3), covariance_type=kind, n_init=1).fit(X)
    np.testing.assert_allclose(fitted.predict_proba(X).sum(1), 1)
    assert np.array_equal(fitted.predict(X), fitted.labels_)
    assert np.isfinite(fitted.bic(X))


def test_samples_follow_the_fitted_components():
    fitted = GaussianMixture(3).fit(matrix("iris"))
    rows, components = fitted.sample(60_000)
    np.testing.assert_allclose(np.bincount(components) / len(rows), fitted.weights_, atol=0.01)
    np.testing.assert_allclose(rows[components == 1].mean(0), fitted.means_[1], atol=0.02)
    np.testing.assert_allclose(np.cov(rows[components == 1].T), fitted.covariances_[1], atol=0.02)


def test_it_works_in_a_grid_search():
    search = GridSearchCV(GaussianMixture(n_init=1), {"n_components": [1, 3]}, cv=2)
    assert search.fit(np.random.default_rng(0).permutation(BLOBS)).best_params_ == {"n_components": 3}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"n_components": 0}, "n_components is 0"),
        ({"n_components": 4}, "only 3"),
        ({"covariance_type": "ful"}, 'Did you mean "full"'),
        ({"max_iter": 2.5}, "whole number"),
        ({"reg_covar": -1}, "reg_covar"),
        ({"init_params": "nearest"}, "no init"),
        ({"means_init": [[0, 0]]}, "shape"),
        ({"weights_init": [0.5]}, "add up to 1"),
        ({"precisions_init": [-np.eye(3)]}, "positive definite"),
        ({"precisions_init": np.eye(3)}, "shape"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(InputError, match=message):
        GaussianMixture(**settings).fit(BLOBS[[0, 0, 1, 2]])


def test_results_need_a_fit():
    with pytest.raises(InputError, match="not fitted"):
        GaussianMixture().sample()
