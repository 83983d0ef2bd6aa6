import json
from functools import partial

import numpy as np
import pytest
from reference import expected, matrix
from scipy.spatial.distance import cdist
from sklearn.datasets import make_circles, make_moons
from sklearn.metrics import adjusted_rand_score
from topics import topics

from clusterflow.clustering import DBSCAN
from clusterflow.clustering.core.method import Previous
from clusterflow.clustering.core.metrics import Metric
from clusterflow.clustering.density.method import DBSCANMethod, HDBSCANMethod
from clusterflow.errors import InputError

BOTH = pytest.mark.parametrize("method", [DBSCANMethod(), HDBSCANMethod()], ids=["dbscan", "hdbscan"])


def run(method, X, previous=None, whole_curve=False):
    sweep = method.sweep(X, len(X), previous, whole_curve)
    return sweep, method.fit(X, sweep, previous)


def blobs(centres, size=200, seed=0):
    labels = np.repeat(np.arange(len(centres)), size)
    return np.random.default_rng(seed).normal(np.array(centres, float)[labels]), labels


def continuing(fit, **params):
    return Previous(fit.rule, {**fit.params, **params})


@pytest.mark.parametrize("choose", ["auto", "stability", "knee"])
def test_multishapes_has_five_shapes(choose):
    sweep, fit = run(DBSCANMethod(min_samples=5, choose=choose), matrix("multishapes"))
    assert 0.135 <= sweep.chosen <= 0.165
    assert (fit.rule.n_clusters, sweep.verdict) == (5, "clear")


@BOTH
@pytest.mark.parametrize(
    ("X", "truth"),
    [
        make_moons(600, noise=0.06, random_state=0),
        make_circles(800, noise=0.04, factor=0.5, random_state=0),
        blobs([[0, 0], [9, 0], [60, 60], [69, 60]]),
        blobs(9 * np.indices((6, 6)).reshape(2, -1).T, 40),
        blobs(8 * np.eye(12)[:4]),
        blobs([[0], [12]]),
        blobs([[0, 0], [30, 30]], 5),
        (np.repeat([[0.0, 0], [1, 0], [1, 1]], 50, axis=0), np.repeat([0, 1, 2], 50)),
    ],
    ids=["moons", "rings", "pairs of blobs", "many", "wide", "one feature", "ten rows", "copies"],
)
def test_defaults_find_the_shapes(method, X, truth):
    sweep, fit = run(method, X)
    assert adjusted_rand_score(truth, fit.assignment.labels) > 0.95
    assert sweep.verdict != "none"
    assert sweep.chosen in sweep.curve[sweep.parameter]
    assert json.loads(json.dumps([fit.params, fit.metrics]))[0][sweep.parameter] == sweep.chosen
    np.testing.assert_array_equal(fit.rule.assign(X).labels, fit.assignment.labels)


@BOTH
@pytest.mark.parametrize("draw", ["normal", "uniform", "lognormal"])
def test_rows_without_gaps_are_reported_as_one_giant_cluster(method, draw):
    sweep, fit = run(method, getattr(np.random.default_rng(0), draw)(size=(2000, 3)))
    assert (fit.rule.n_clusters, sweep.verdict) == (1, "none")
    assert "giant cluster" in sweep.reason
    assert "--k" in sweep.advice[0]


@BOTH
@pytest.mark.parametrize(
    "X",
    [
        np.ones((500, 2)),
        np.random.default_rng(0).normal(0, 4, (9000, 2)).round(),
        np.random.default_rng(0).random((9000, 1)),
    ],
    ids=["identical", "rounded", "a line"],
)
def test_rounding_and_chance_gaps_on_a_line_make_no_clusters(method, X):
    sweep, fit = run(method, X)
    assert (fit.rule.n_clusters, sweep.verdict) == (1, "none")


def test_many_tiny_clusters_are_pointed_out():
    X, _ = blobs([[0, 0], [4.5, 0]], 15_000)
    assert "raise --min-samples" in run(DBSCANMethod(), X)[0].advice[0]


def test_an_eps_that_leaves_only_noise_is_reported():
    sweep, fit = run(DBSCANMethod(eps=1e-6), matrix("multishapes"))
    assert (fit.rule.n_clusters, sweep.verdict, len(sweep.curve["eps"])) == (0, "none", 1)
    assert "100.0% of the rows as noise" in sweep.reason


def test_the_curve_is_what_dbscan_gives_at_each_eps():
    X = matrix("multishapes")
    sweep, _ = run(DBSCANMethod(eps=0.15, min_samples=5), X, whole_curve=True)
    assert sweep.chosen == 0.15
    for eps, count, noise in zip(*(sweep.curve[name][::7] for name in ("eps", "clusters", "noise_share")), strict=True):
        labels = DBSCAN(eps, min_samples=5).fit_predict(X)
        assert (count, noise) == (labels.max() + 1, pytest.approx(np.mean(labels < 0)))


@pytest.mark.parametrize("eps", [None, 0.15])
def test_the_k_distances_match_min_samples(eps):
    sweep, _ = run(DBSCANMethod(eps=eps, min_samples=5), matrix("multishapes"))
    np.testing.assert_allclose(
        sweep.k_distances[[0, -1]], np.array(expected("knndist_multishapes")["k4_sorted"])[[0, -1]]
    )


def test_core_border_and_noise_rows_have_falling_confidence():
    _, fit = run(DBSCANMethod(eps=0.15, min_samples=5), matrix("multishapes"))
    labels, distance, confidence, _, core = fit.assignment
    border = ~core & (labels >= 0)
    assert fit.metrics == {"core_rows": 1031, "border_rows": 38}
    assert (set(confidence[core]), set(confidence[labels < 0])) == ({1}, {0})
    assert ((confidence[border] >= 0.5) & (confidence[border] < 1) & (distance[border] <= 0.15)).all()


def test_the_choice_follows_the_scale_and_ignores_an_outlier():
    X, _ = make_moons(600, noise=0.06, random_state=0)
    chosen = run(DBSCANMethod(), X)[0].chosen
    assert run(DBSCANMethod(), X * 1e-12)[0].chosen == pytest.approx(chosen * 1e-12, rel=1e-9, abs=0)
    assert run(DBSCANMethod(), np.vstack([X, [1e9, 0]]))[0].chosen == pytest.approx(chosen, rel=0.05)


@pytest.mark.parametrize("method", [DBSCANMethod, HDBSCANMethod])
@pytest.mark.parametrize("name", ["cosine", "precomputed"])
def test_defaults_work_on_directions_and_on_tables(method, name):
    (X, truth), metric = blobs(12 * np.eye(3), 100), Metric.named(name)
    _, fit = run(method(metric=metric), cdist(X, X) if name == "precomputed" else metric.prepare(X))
    assert adjusted_rand_score(truth, fit.assignment.labels) > 0.95


@BOTH
def test_the_previous_setting_stays_while_it_serves(method):
    X, _ = blobs([[0, 0], [9, 0], [0, 9]], 300)
    _, first = run(method, X[::2])
    assert run(method, X, continuing(first))[1].params == first.params != run(method, X)[1].params


@pytest.mark.parametrize("stale", [0.05, 30.0])
def test_a_previous_eps_that_is_clearly_worse_gives_way(stale):
    X, _ = blobs([[0, 0], [9, 0], [0, 9]])
    _, fresh = run(DBSCANMethod(), X)
    assert run(DBSCANMethod(), X, continuing(fresh, eps=stale))[1].params == fresh.params


def test_a_previous_eps_that_now_merges_clusters_moves_to_keep_their_number():
    X = matrix("multishapes")
    _, fresh = run(DBSCANMethod(), X)
    for seed in range(4):
        today = X[np.random.default_rng(seed).random(len(X)) < 0.99]
        assert run(DBSCANMethod(), today, continuing(fresh, eps=0.2))[1].rule.n_clusters == 5


@BOTH
@pytest.mark.parametrize("n_rows", [1, 2, 3])
def test_the_smallest_tables_are_labelled(method, n_rows):
    assert len(run(method, np.eye(3)[:n_rows])[1].assignment.labels) == n_rows


@pytest.mark.parametrize(
    ("method", "message"),
    [
        (partial(DBSCANMethod, choose="kne"), 'Did you mean "knee"'),
        (partial(DBSCANMethod, min_samples=9), "only 4 sample"),
        (partial(HDBSCANMethod, min_size=1), "at least 2"),
    ],
)
def test_impossible_settings_are_refused(method, message):
    with pytest.raises(InputError, match=message):
        run(method(), np.eye(4))


@BOTH
def test_the_defaults_keep_the_rings_of_z_scored_multishapes_whole(method):
    X = matrix("multishapes")
    assert run(method, (X - X.mean(0)) / X.std(0, ddof=1))[1].rule.n_clusters == 5


def test_a_large_table_gets_few_specks_in_the_tails_of_its_clusters():
    X, _ = blobs([[0, 0], [6, 0], [0, 6]], size=40_000)
    assert 3 <= run(DBSCANMethod(), X)[1].rule.n_clusters <= 5
    assert run(DBSCANMethod(min_samples=5), X)[1].rule.n_clusters > 50


def test_a_given_eps_that_shatters_the_table_is_not_clear():
    sweep, _ = run(DBSCANMethod(eps=0.002, min_samples=1), np.random.default_rng(0).random((5000, 2)))
    assert sweep.verdict == "weak"
    assert "most rows are in those with under 0.1%" in sweep.reason


def test_continued_hdbscan_settles_close_calls_as_before_but_finds_a_new_cluster():
    X, _ = blobs([[0, 0], [20, 0], [25, 0]], size=400)
    two, three = (run(HDBSCANMethod(), blobs([[0, 0], [20, 0], [40, 0]][:k], size=400)[0])[1] for k in (2, 3))
    assert [run(HDBSCANMethod(), X, continuing(fit))[1].rule.n_clusters for fit in (two, three)] == [2, 3]
    assert run(HDBSCANMethod(), blobs([[0, 0], [20, 0], [28, 0]], size=400)[0], continuing(two))[1].rule.n_clusters == 3


@pytest.mark.parametrize("seed", range(6))
def test_hdbscan_finds_small_topics_beside_large_ones_among_embeddings(seed):
    X, truth = topics(np.geomspace(400, 20, 12).astype(int), 128, seed=seed)
    method = HDBSCANMethod()
    labels = method.fit(X := X.astype(float), method.sweep(X, len(X))).assignment.labels
    assert labels.max() + 1 == len(set(zip(truth[labels >= 0], labels[labels >= 0], strict=True))) == 12
    assert method.sweep(X[truth == 0], 400).verdict == "none"
