import json

import numpy as np
import pytest
from reference import expected, matrix, same_partition

from clusterflow.clustering.core.blocks import ArrayBlocks
from clusterflow.clustering.core.method import Previous
from clusterflow.clustering.jit.threads import thread_limit
from clusterflow.clustering.mixture.method import MixtureMethod
from clusterflow.clustering.rules.gaussian import GaussianScore
from clusterflow.errors import InputError


def run(X, previous=None, **fields):
    method = MixtureMethod(**fields)
    sweep = method.sweep(X, len(X), previous)
    return sweep, method.fit(ArrayBlocks(X), sweep, previous)


def skewed(n, seed=0):
    """Correlated log-normal features: no gaps, and no Gaussian mixture either."""
    rng = np.random.default_rng(seed)
    return np.exp(0.6 * (rng.normal(size=(n, 3)) + rng.normal(size=(n, 1))))


def blobs(k, size=100, d=2):
    rng = np.random.default_rng(0)
    truth = np.arange(k * size) % k
    X = rng.normal(size=(k * size, d))
    X[:, :2] += 10 * np.c_[truth % 4, truth // 4]
    return X, truth


@pytest.mark.parametrize("seed", range(3))
def test_iris_in_three_is_mclusts_vev(seed):
    X, mclust = matrix("iris"), expected("mclust_iris")
    _, fit = run(X, k=3, seed=seed)
    assert (fit.params["covariance"], fit.metrics["n_parameters"]) == ("VEV", 38)
    assert round(fit.metrics["log_likelihood"], 2) == -186.07
    assert fit.metrics["bic"] == pytest.approx(mclust["bic"], abs=0.01)
    assert same_partition(fit.rule.assign(X).labels, mclust["labels"])
    assert json.loads(json.dumps([fit.params, fit.metrics])) == [fit.params, fit.metrics]


@pytest.mark.parametrize("name", ["iris", "faithful"])
def test_auto_chooses_what_mclust_does_and_shows_every_model(name):
    mclust = expected(f"mclust_bic_{name}")
    sweep, fit = run(matrix(name))
    assert (sweep.chosen, fit.metrics["covariance"]) == (mclust["best"]["G"], mclust["best"]["model_name"])
    assert sweep.curve["covariance"][sweep.chosen - 1] == mclust["best"]["model_name"]
    for model, bic in mclust["bic"].items():
        assert (sweep.curve[f"bic_{model}"][:2] > np.array(bic[:2]) - 1).all()
    np.testing.assert_allclose(sweep.curve["bic"], np.nanmax([sweep.curve[f"bic_{m}"] for m in mclust["bic"]], 0))


def test_one_gaussian_is_one_cluster():
    sweep, fit = run(np.random.default_rng(0).normal(size=(1500, 3)))
    assert (sweep.chosen, sweep.verdict, fit.rule.n_clusters) == (1, "none", 1)


def test_the_range_widens_to_many_clusters():
    X, truth = blobs(14)
    sweep, fit = run(X)
    assert (sweep.chosen, sweep.verdict) == (14, "clear")
    assert same_partition(fit.rule.assign(X).labels, truth)


def test_a_gapless_skewed_table_gets_a_few_weak_segments():
    sweep, _ = run(skewed(4000))
    assert sweep.verdict == "weak"
    assert 2 <= sweep.chosen <= 8


def test_a_wide_table_drops_the_models_it_cannot_afford():
    X, truth = blobs(3, 300, 60)
    sweep, fit = run(X)
    assert same_partition(fit.rule.assign(X).labels, truth)
    assert np.isnan(sweep.curve["bic_VEV"]).all()
    assert np.isnan(sweep.curve["bic_VVV"][-1])


def test_a_difference_too_slight_for_the_search_sample_still_decides_the_model():
    X, truth = blobs(2, 60_000)
    X[truth == 0] *= 1.015
    assert run(X, k=2)[1].params["covariance"] == "VII"


def test_given_means_set_k_and_the_order():
    X, truth = blobs(3)
    _, fit = run(X, init=[[20, 0], [10, 0], [0, 0]])
    assert np.array_equal(fit.rule.assign(X).labels, 2 - truth)


def test_an_unfinished_fit_says_so_and_reports_its_own_likelihood():
    X = skewed(500)
    _, fit = run(X, k=3, max_iter=2, tol=0)
    assert "not converged" in fit.notes[0]
    assert fit.metrics["log_likelihood"] == pytest.approx(fit.rule.evaluate(X)[1].sum(), abs=1e-6)


def test_threads_change_no_bit():
    X, fits = skewed(20_000), []
    for threads in (1, 3):
        with thread_limit(threads):
            fits.append(run(X, k=4)[1])
    assert np.array_equal(fits[0].rule.covariances, fits[1].rule.covariances)


def test_a_daily_change_keeps_the_model_and_moves_few_rows():
    X = skewed(3150)
    _, yesterday = run(X[:3000])
    _, today = run(X[60:], Previous(yesterday.rule, yesterday.params))
    _, fresh = run(X[60:], k=today.params["k"])
    assert all(today.params[name] == yesterday.params[name] for name in ("k", "covariance"))
    assert (today.rule.assign(X).labels != yesterday.rule.assign(X).labels).mean() < 0.05
    assert today.metrics["log_likelihood"] == pytest.approx(fresh.metrics["log_likelihood"], rel=0.02)


def test_a_clearly_better_fresh_fit_replaces_the_previous_model():
    X, truth = blobs(3)
    stuck = GaussianScore(np.full(3, 1 / 3), np.array([[0, 0.5], [0, -0.5], [15, 0]]), np.tile(np.eye(2), (3, 1, 1)))
    _, fit = run(X, Previous(stuck, {"k": 3, "covariance": "VVV"}), k=3)
    assert same_partition(fit.rule.assign(X).labels, truth)
    assert "fresh fit" in fit.notes[0]


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("rows", [[0], [0, 0], [0, 1], [0] * 5 + [1] * 2 + [2], range(6)], ids=str)
def test_a_table_of_next_to_nothing_gets_a_sound_fit(rows):
    X = blobs(3, d=8)[0][list(rows)]
    _, fit = run(X)
    assert np.isfinite(fit.metrics["bic"])
    assert len(set(fit.rule.assign(X).labels)) == fit.rule.n_clusters


@pytest.mark.parametrize(
    ("fields", "message"),
    [({"k": 4}, "3 distinct"), ({"k_min": 3, "k_max": 2}, "above"), ({"k": 2, "init": [[0, 0]]}, "shape")],
)
def test_an_impossible_k_is_refused(fields, message):
    with pytest.raises(InputError, match=message):
        run(blobs(3)[0][[0, 0, 1, 2]], **fields)
