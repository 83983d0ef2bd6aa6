from dataclasses import replace

import numpy as np
import pytest
from reference import expected, matrix, same_partition
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs, make_circles

from clusterflow.clustering.core import exemplars
from clusterflow.clustering.core.method import Previous
from clusterflow.clustering.core.metrics import Metric
from clusterflow.clustering.hierarchy.method import AgglomerativeMethod, DivisiveMethod
from clusterflow.errors import InputError

BLOBS, TRUTH = make_blobs(1500, centers=[[0, 0], [12, 0], [0, 14], [15, 15]], random_state=0)
SINGLE = AgglomerativeMethod(linkage="single")


def run(method, X, previous=None):
    sweep = method.sweep(X, len(X), previous)
    return sweep, method.fit(X, sweep, previous)


@pytest.mark.parametrize("method", [AgglomerativeMethod(), SINGLE, DivisiveMethod(splitter="bisecting")])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_the_automatic_cut_finds_blobs_and_a_compact_rule_repeats_it(method, dtype):
    sweep, fit = run(method, X := BLOBS.astype(dtype))
    assert (sweep.chosen, sweep.verdict, fit.params["k"]) == (4, "clear", 4)
    assert same_partition(fit.assignment.labels, TRUTH)
    assert len(fit.rule.labels) < len(X) / 4
    assert all(map(np.array_equal, fit.rule.assign(X)[:3], fit.assignment[:3]))


def test_single_linkage_finds_rings_and_gives_strays_to_the_nearest():
    rings, truth = make_circles(600, factor=0.4, noise=0.03, random_state=0)
    sweep, fit = run(SINGLE, np.vstack([rings, [[4, 4], [-5, 3], [0, -6]]]))
    assert (sweep.chosen, sweep.verdict) == (2, "clear")
    assert same_partition(fit.assignment.labels, [*truth, 0, 0, 0])
    assert "stray rows" in fit.notes[0]


@pytest.mark.parametrize("method", [AgglomerativeMethod(), SINGLE])
@pytest.mark.parametrize("X", [np.random.default_rng(0).normal(size=(1000, 3)), np.ones((9, 2)), np.ones((1, 2))])
def test_one_cloud_is_one_cluster(method, X):
    sweep, fit = run(method, X)
    assert (sweep.chosen, sweep.verdict, fit.rule.n_clusters) == (1, "none", 1)


def test_single_linkage_keeps_the_previous_k_only_while_it_holds():
    X, _ = make_blobs(900, centers=[[0, 0], [14, 0], [130, 0]], random_state=0)
    sweep, fit = run(SINGLE, X)
    assert {sweep.chosen, sweep.runners_up[0]} == {2, 3}
    kept = [run(SINGLE, X, Previous(fit.rule, {"k": k}))[0].chosen for k in (1, 2, 3, 7)]
    assert kept == [sweep.chosen, 2, 3, sweep.chosen]


def test_a_saved_tree_is_cut_again_and_not_rebuilt():
    X, answer = matrix("usarrests", scaled=True), expected("hclust_usarrests")["euclidean"]["complete"]
    _, first = run(AgglomerativeMethod(k=2, linkage="complete"), X)
    recut = AgglomerativeMethod(height=answer["heights"][-4] + 1e-9, tree=first.linkage)
    sweep, fit = run(recut, X)
    assert sweep.chosen == 4 and fit.linkage is first.linkage
    assert same_partition(fit.assignment.labels, answer["labels_k4"])
    with pytest.raises(InputError, match="--fresh"):
        run(recut, X[1:])


def test_a_cut_may_leave_every_row_alone():
    assert run(AgglomerativeMethod(height=0), BLOBS[:200])[1].rule.n_clusters == 200


def test_a_table_of_distances_is_measured_from_medoids():
    D = cdist(line := [[0], [1], [3], [20], [21], [25]], line)
    _, fit = run(AgglomerativeMethod(k=2, metric=Metric.named("precomputed")), D)
    assert fit.params["linkage"] == "average"
    assert fit.assignment.distance.tolist() == [1, 0, 2, 1, 0, 4]
    assert np.array_equal(fit.rule.assign(D).labels, fit.assignment.labels)


def test_the_rule_of_a_large_table_comes_from_a_sample(monkeypatch):
    monkeypatch.setattr(exemplars, "MAX_CONDENSED", 3500)
    _, fit = run(AgglomerativeMethod(k=6), X := np.random.default_rng(0).normal(size=(5000, 2)))
    assert len(fit.rule.labels) < exemplars.MAX_CONDENSED / 4
    assert np.mean(fit.rule.assign(X).labels == fit.assignment.labels) > 0.95


def test_a_rule_that_would_mislabel_many_rows_keeps_them_all_or_says_so(monkeypatch):
    monkeypatch.setattr(exemplars, "MAX_CONDENSED", 300)
    _, fit = run(AgglomerativeMethod(k=6), X := np.random.default_rng(0).normal(size=(1500, 8)))
    assert np.array_equal(fit.rule.assign(X).labels, fit.assignment.labels) and not fit.notes
    monkeypatch.setattr("clusterflow.clustering.hierarchy.method._MOST_KEPT", 1000)
    assert "another label" in run(AgglomerativeMethod(k=6), X)[1].notes[0]


def test_the_default_splitter_is_recorded_and_outlasts_a_small_change_of_size():
    X, method = np.random.default_rng(0).random((10_500, 2)), DivisiveMethod(k=2)
    _, small = run(method, X[:100])
    assert (small.params["splitter"], run(method, X)[1].params["splitter"]) == ("diana", "bisecting")
    assert run(method, X, Previous(small.rule, small.params))[1].params["splitter"] == "diana"


def test_memory_is_linear_without_a_matrix_and_too_much_is_refused():
    assert AgglomerativeMethod().memory(10**6, 4) < 1e9
    assert 4e8 < AgglomerativeMethod(linkage="energy").memory(10**4, 4) < 5e8
    for method in (AgglomerativeMethod(linkage="average"), DivisiveMethod(splitter="diana")):
        with pytest.raises(InputError, match="--sample N"):
            method.memory(10**6, 4)
        assert replace(method, tree=np.empty((0, 4))).memory(10**6, 4) < 1e9


@pytest.mark.parametrize("splitter", ["diana", "bisecting"])
def test_a_divisive_tree_counts_clusters_that_its_first_splits_run_through(splitter):
    X, _ = make_blobs(900, centers=9 * np.indices((3, 3)).reshape(2, -1).T, random_state=0)
    sweep, fit = run(DivisiveMethod(splitter=splitter), X)
    assert sweep.chosen == fit.rule.n_clusters == 9
    assert sweep.curve["height"][sweep.curve["k"] == 9] == fit.linkage[-9, 2]
