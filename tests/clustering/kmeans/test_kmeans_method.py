"""The three methods whose model is a set of centres, as the pipeline calls them."""

import json

import numpy as np
import pytest
from forgetful import ForgetfulBlocks
from reference import matrix

from clusterflow.clustering.core.blocks import ArrayBlocks
from clusterflow.clustering.core.method import Previous
from clusterflow.clustering.core.metrics import Metric
from clusterflow.clustering.kmeans.method import KMeansMethod
from clusterflow.clustering.rules.centre import NearestCentre
from clusterflow.clustering.soft.method import FuzzyCMeansMethod, SoftKMeansMethod

METHODS = [KMeansMethod, SoftKMeansMethod, FuzzyCMeansMethod]
ARRESTS = matrix("usarrests", scaled=True)


def fit(method, X, earlier=None, blocks=ArrayBlocks):
    previous = earlier and Previous(earlier.rule, earlier.params)
    return method.fit(blocks(X), method.sweep(X, len(X), previous), previous)


def blobs(centres, seed=0):
    centres = np.array(centres, float)
    return centres.repeat(150, axis=0) + np.random.default_rng(seed).standard_normal((150 * len(centres), 2))


@pytest.mark.parametrize("seed", range(10))
def test_a_fixed_k_reaches_the_optimum_of_usarrests(seed):
    assert fit(KMeansMethod(k=4, seed=seed), ARRESTS).metrics["objective"] == pytest.approx(56.40317)


@pytest.mark.parametrize("method", METHODS)
def test_the_sweep_finds_k_and_the_report_is_plain_json(method):
    result = fit(method(), blobs([[0, 0], [12, 0], [0, 12]]))
    assert json.loads(json.dumps([result.params, result.metrics]))[0]["k"] == 3
    assert result.notes == ()


@pytest.mark.parametrize("method", METHODS)
def test_one_cluster_is_the_mean(method):
    np.testing.assert_allclose(fit(method(k=1), ARRESTS + 3).rule.centres, np.full((1, 4), 3.0))


def test_given_centres_set_k_and_keep_their_order():
    init = ((11.0, 0.0), (1.0, 0.0))
    np.testing.assert_allclose(
        fit(KMeansMethod(init=init), blobs([[0, 0], [12, 0]])).rule.centres[:, 0], [12, 0], atol=0.3
    )


def test_running_out_of_iterations_is_noted():
    result = fit(KMeansMethod(init=ARRESTS[:4], max_iter=1), ARRESTS)
    assert not result.metrics["converged"]
    assert "--max-iter" in result.notes[0]


@pytest.mark.parametrize(
    ("method", "n_rows"),
    [
        (KMeansMethod(k=3), 50_000),
        (KMeansMethod(k=3, metric=Metric.named("manhattan")), 1000),
        (KMeansMethod(k=3, metric=Metric.named("minkowski", 3)), 1000),
        (FuzzyCMeansMethod(k=3), 1000),
        (SoftKMeansMethod(k=3, update="online"), 1000),
    ],
)
def test_blocks_without_memory_give_the_same_centres(method, n_rows):
    X = np.random.default_rng(0).standard_normal((n_rows, 2)) * [1, 3]
    streamed = fit(method, X, blocks=ForgetfulBlocks).rule.centres
    np.testing.assert_allclose(streamed, fit(method, X).rule.centres, atol=1e-5)


@pytest.mark.parametrize("method", METHODS)
def test_a_small_daily_change_moves_few_rows_of_a_table_without_gaps(method):
    X = np.random.default_rng(0).gamma(3, size=(4200, 5))
    yesterday = fit(method(k=6), X[:4000])
    today, fresh = fit(method(k=6), X[80:], yesterday), fit(method(k=6), X[80:])
    assert np.mean(today.rule.assign(X).labels != yesterday.rule.assign(X).labels) <= 0.02
    assert today.metrics["objective"] <= 1.02 * fresh.metrics["objective"]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("changed", [[], [[0, 60]], [[0, 60], [60, 60]], [[30, 0], [0, 60]]])
def test_other_centres_stay_put_when_clusters_appear_and_vanish(method, changed):
    # Three centres share one round cloud, where a fresh fit could turn them any way.
    cloud = 3 * np.random.default_rng(1).standard_normal((900, 2))
    yesterday = fit(method(k=4), np.vstack([cloud, blobs([[30, 0]])]))
    X = np.vstack([cloud, blobs(np.reshape(changed, (-1, 2)))])
    today = fit(method(k=3 + len(changed), seed=5), X, yesterday)
    pairs = np.column_stack([yesterday.rule.assign(cloud).labels, today.rule.assign(cloud).labels])
    assert np.sort(np.unique(pairs, axis=0, return_counts=True)[1])[-3:].sum() >= 0.97 * len(cloud)
    assert all(np.linalg.norm(today.rule.centres - centre, axis=1).min() < 1 for centre in changed)


def test_a_clearly_better_fresh_fit_wins_and_says_so():
    X = np.vstack([blobs([[0, 0]]), blobs([[x, y] for x in (100, 200, 300, 400, 500, 600) for y in (0, 20)], seed=1)])
    crowded = np.vstack([X[:7], [[x, 10] for x in (100, 200, 300, 400, 500, 600)]])
    method = KMeansMethod(k=13)
    result = method.fit(ArrayBlocks(X), method.sweep(X, len(X)), Previous(NearestCentre(crowded), {}))
    assert result.metrics["objective"] == pytest.approx(fit(method, X).metrics["objective"])
    assert "fresh fit" in result.notes[0]


def test_lowered_fuzziness_is_noted_and_kept_by_the_next_run():
    wide = np.random.default_rng(0).standard_normal((300, 12))
    first = fit(FuzzyCMeansMethod(k=3), wide)
    assert first.params["fuzziness"] < 2
    assert "fell together" in first.notes[-1]
    wide[:100, 0] += 30
    wide[100:200, 1] += 30
    assert fit(FuzzyCMeansMethod(k=3), wide).params["fuzziness"] == 2
    assert fit(FuzzyCMeansMethod(k=3), wide, first).params["fuzziness"] == first.params["fuzziness"]


def test_a_stiffness_that_collapses_centres_is_noted():
    notes = fit(SoftKMeansMethod(k=4, stiffness=1, distance="plain"), ARRESTS).notes
    assert any("Raise --stiffness" in note for note in notes)
