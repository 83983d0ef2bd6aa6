import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from reference import csv_path
from shapes import arc, blobs, labelled, moons, rings
from sklearn.metrics import adjusted_rand_score

from clusterflow.clustering.core.method import Previous
from clusterflow.clustering.core.metrics import Metric
from clusterflow.clustering.spanning_tree.cuts import tree_cuts
from clusterflow.clustering.spanning_tree.method import SpanningTreeMethod
from clusterflow.errors import InputError

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def fitted(X, previous=None, **options):
    method = SpanningTreeMethod(**options)
    sweep = method.sweep(X, len(X), previous)
    return sweep, method.fit(X, sweep, previous)


@pytest.mark.parametrize("shape", [rings, moons, blobs])
def test_shapes_are_found_and_new_rows_join_them(shape):
    for seed in range(10):
        (X, truth), (later, later_truth) = shape(seed), shape(seed + 100)
        sweep, fit = fitted(X)
        assert sweep.chosen == truth.max() + 1
        assert adjusted_rand_score(later_truth, fit.rule.assign(later).labels) > 0.97


@pytest.mark.parametrize(
    "draw", [lambda rng: rng.normal(size=(400, 2)), lambda rng: rng.random((400, 3)), lambda rng: arc(rng, 400)]
)
def test_chance_gaps_are_seldom_cut_and_never_clear(draw):
    sweeps = [fitted(draw(np.random.default_rng(seed)))[0] for seed in range(20)]
    assert sum(sweep.chosen > 1 for sweep in sweeps) <= 2
    assert all(sweep.verdict != "clear" for sweep in sweeps)


def test_a_background_of_noise_does_not_join_the_rings():
    X, truth = rings(0, 800)
    _, fit = fitted(np.vstack([X, np.random.default_rng(0).uniform(-1.2, 1.2, (200, 2))]))
    assert adjusted_rand_score(truth, fit.rule.assign(X).labels) > 0.97


@pytest.mark.parametrize("change", [np.round, lambda X: X.repeat(7, axis=0)])
def test_repeated_values_are_not_gaps(change):
    assert {fitted(change(blobs(seed, 300)[0]))[0].chosen for seed in range(5)} == {3}


def test_the_five_shapes_that_dbscan_finds_are_found():
    table = np.genfromtxt(csv_path("multishapes"), delimiter=",", skip_header=1)
    X, shape = table[:, :2], table[:, 2]
    assert adjusted_rand_score(shape[shape < 6], fitted(X)[1].rule.assign(X[shape < 6]).labels) > 0.9


def test_the_cuts_are_nested():
    cuts = tree_cuts(blobs(0)[0], Metric())[0]
    for k in range(1, 8):
        assert len(set(zip(cuts.labels(k), cuts.labels(k + 1), strict=True))) == k + 1


def test_a_table_of_distances_gives_the_cuts_of_the_index(monkeypatch):
    X = blobs(0, 60)[0]
    by_table = tree_cuts(X, Metric())
    monkeypatch.setattr("clusterflow.clustering.spanning_tree.cuts._INDEXED_ROWS", 0)
    for ours, theirs in zip(by_table[:3], tree_cuts(X, Metric()), strict=False):
        assert adjusted_rand_score(ours.labels(3), theirs.labels(3)) == 1
        np.testing.assert_allclose(ours.separations[:2], theirs.separations[:2], rtol=0.1)


@pytest.mark.parametrize(("k", "verdict"), [(1, "none"), (2, "clear"), (3, "clear"), (5, "weak"), (120, "weak")])
def test_a_given_k_is_honoured_and_judged(k, verdict):
    X = blobs(0)[0]
    sweep, fit = fitted(X, k=k)
    assert (len(np.unique(fit.rule.assign(X).labels)), sweep.verdict) == (k, verdict)


def test_min_size_leaves_a_small_group_uncut():
    X = labelled(blobs(0)[0], np.random.default_rng(0).normal(20, 1, (25, 2)))[0]
    assert (fitted(X)[0].chosen, fitted(X, min_size=50)[0].chosen) == (4, 3)
    with pytest.raises(InputError, match="--min-size"):
        fitted(X, k=4, min_size=90)


def test_a_continued_model_keeps_its_borders_and_takes_in_a_new_cluster():
    X = blobs(0, 300, apart=6)[0]
    first = fitted(X)[1]
    previous = Previous(first.rule, first.params)
    assert (fitted(X[20:], previous)[1].rule.assign(X[20:]).labels == first.rule.assign(X[20:]).labels).all()
    assert fitted(np.vstack([X, X[:200] + 20]), previous)[0].chosen == 4


@settings(max_examples=40)
@given(arrays(float, st.tuples(st.integers(1, 30), st.integers(1, 3)), elements=st.integers(-3, 3)), st.integers(0, 4))
def test_any_tiny_table_gets_the_k_that_it_can_have(X, k):
    k = min(k, len(np.unique(X + 0.0, axis=0))) or None
    sweep, fit = fitted(X, k=k)
    assert len(np.unique(fit.rule.assign(X).labels)) == sweep.chosen == (k or sweep.chosen)
