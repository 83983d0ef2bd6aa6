"""Hierarchies and Quality Threshold from one night to the next."""

import numpy as np
import pytest
from reference import same_partition
from scipy.cluster.hierarchy import fcluster, is_monotonic, is_valid_linkage
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import pdist
from sklearn.metrics.cluster import contingency_matrix

from clusterflow.clustering.core.hysteresis import agree_closely
from clusterflow.clustering.core.method import Previous
from clusterflow.clustering.core.metrics import Metric
from clusterflow.clustering.hierarchy.continuation import Continuation
from clusterflow.clustering.hierarchy.cuts import clusters_at, cut
from clusterflow.clustering.hierarchy.linkages import Linkage
from clusterflow.clustering.hierarchy.method import AgglomerativeMethod, DivisiveMethod
from clusterflow.clustering.hierarchy.trees import agglomerative_tree
from clusterflow.clustering.quality_threshold.method import QualityMethod
from clusterflow.clustering.scores.dispersion import dispersion

TREES = pytest.mark.parametrize("kind", ["ward", "average", "complete", "single", "diana", "bisecting"])


def hierarchy(kind, **options):
    if kind in ("diana", "bisecting"):
        return DivisiveMethod(splitter=kind, **options)
    return AgglomerativeMethod(linkage=kind, **options)


def run(method, X, earlier=None):
    previous = earlier and Previous(earlier.rule, earlier.params)
    return method.fit(X, method.sweep(X, len(X), previous), previous)


def gapless(n_rows, rng):
    return np.column_stack([rng.gamma(4, 0.5, n_rows), rng.uniform(0, 3.5, n_rows), rng.normal(size=n_rows)])


def nights(method, count=4):
    """Each later night's rows, fit and churn, as 2 % of the rows go and 5 % come."""
    rng = np.random.default_rng(0)
    fit = run(method, X := gapless(800, rng))
    for _ in range(count):
        stay = rng.random(len(X)) > 0.02
        old, X = fit.assignment.labels[stay], np.vstack([X[stay], gapless(len(X) // 20, rng)])
        fit = run(method, X, fit)
        shared = contingency_matrix(old, fit.assignment.labels[: len(old)])
        yield X, fit, 1 - shared[linear_sum_assignment(-shared)].sum() / len(old)


def blobs(centres, seed):
    truth = np.arange(len(centres)).repeat(100)
    return np.array(centres)[truth] + np.random.default_rng(seed).normal(size=(len(truth), 2)), truth


@TREES
@pytest.mark.parametrize("by", ["k", "height", "auto"])
def test_a_tree_over_a_table_without_gaps_keeps_its_clusters(kind, by):
    height = run(hierarchy(kind, k=1), gapless(800, np.random.default_rng(0))).linkage[-8:-6, 2].mean()
    for _, fit, churn in nights(hierarchy(kind, **{"k": {"k": 5}, "height": {"height": height}, "auto": {}}[by])):
        assert churn < (0.15 if by == "height" else 0.04)  # a cluster that outgrows the height must split
        assert is_valid_linkage(fit.linkage) and is_monotonic(fit.linkage)
        if by != "auto":
            assert same_partition(fcluster(fit.linkage, fit.params["k"], "maxclust"), fit.assignment.labels)
        if by == "height":
            assert clusters_at(fit.linkage, height) == fit.params["k"]


@pytest.mark.parametrize("kind", ["ward", "bisecting"])
def test_a_constrained_tree_says_so_and_stays_as_tight_as_a_fresh_one(kind):
    *_, (X, fit, _) = nights(method := hierarchy(kind, k=6), 10)
    kept, fresh = (dispersion(X, each.assignment.labels).within_ss for each in (fit, run(method, X)))
    assert "constrained" in fit.notes[0] and kept < 1.02 * fresh


@pytest.mark.parametrize(
    ("linkage", "metric"),
    [(linkage, "euclidean") for linkage in Linkage] + [(Linkage.ENERGY, "cosine"), (Linkage.AVERAGE, "manhattan")],
)
def test_constraining_a_tree_to_its_own_cut_changes_no_height(linkage, metric):
    metric = Metric.named(metric)
    X = metric.prepare(gapless(120, np.random.default_rng(1)))
    exact = agglomerative_tree(X, linkage, metric)
    continuation = Continuation(X, lambda rows: agglomerative_tree(X[rows], linkage, metric), linkage, metric)
    joins = continuation._joins(continuation._within(cut(exact, 6)))
    assert joins.heights == pytest.approx(np.maximum.accumulate(exact[-5:, 2]))


@TREES
def test_the_exact_tree_is_used_when_it_agrees_with_yesterday(kind):
    method, (X, _) = hierarchy(kind, k=3), blobs([[0, 0], [14, 0], [0, 30]], 0)
    fit = run(method, X[5:], run(method, X))
    assert not fit.notes and np.array_equal(fit.linkage, run(method, X[5:]).linkage)


OLD = [[0, 0], [16, 0], [60, 0]]


@pytest.mark.parametrize("kind", ["ward", "average", "complete", "diana", "bisecting"])
@pytest.mark.parametrize(("centres", "k"), [([*OLD, [60, 18]], None), (OLD[1:], None), ([*OLD[1:], [60, 18]], 3)])
def test_a_cluster_that_appears_or_vanishes_is_noticed(kind, centres, k):
    method, (X, truth) = hierarchy(kind, k=k), blobs(centres, 1)
    assert same_partition(run(method, X, run(method, blobs(OLD, 0)[0])).assignment.labels, truth)


@pytest.mark.parametrize(
    "method",
    [hierarchy(kind, k=k) for kind in ("ward", "average", "complete", "diana", "bisecting") for k in (5, None)]
    + [QualityMethod(threshold=1.5)],
)
def test_a_cluster_that_appears_beside_a_table_without_gaps_is_noticed(method):
    rng = np.random.default_rng(0)
    X = gapless(800, rng)
    labels = run(method, np.vstack([X, rng.normal(12, 0.2, (80, 3))]), run(method, X)).assignment.labels
    assert set(labels[800:]) == {labels[-1]} and labels[-1] not in labels[:800]


@pytest.mark.parametrize("variant", ["radius", "diameter"])
@pytest.mark.parametrize("leftovers", ["noise", "singletons"])
def test_quality_threshold_keeps_its_tiles_and_its_promise(variant, leftovers):
    for X, fit, churn in nights(QualityMethod(threshold=1.2, variant=variant, leftovers=leftovers)):
        labels, distance = fit.assignment[:2]
        assert churn < 0.06 and "first claim" in fit.notes[0]
        assert np.nanmax(distance) < 1.2 and np.array_equal(fit.rule.assign(X).labels, labels)
        assert np.bincount(labels[labels >= 0]).min() >= (2 if leftovers == "noise" else 1)
        if variant == "diameter":
            assert max(pdist(X[labels == label]).max(initial=0) for label in range(labels.max() + 1)) < 1.2


def test_agreement_ignores_numbering_and_sees_a_split_from_either_side():
    halves, quarters = np.arange(400) // 200, np.arange(400) // 100
    assert agree_closely(halves, np.roll(-halves, 2))
    assert not agree_closely(halves, quarters) and not agree_closely(quarters, halves)
