import numpy as np
import pytest
from reference import same_partition
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs

from clusterflow.clustering import QualityThreshold
from clusterflow.clustering.core.method import Previous
from clusterflow.clustering.core.metrics import Metric
from clusterflow.clustering.quality_threshold import method as module
from clusterflow.clustering.quality_threshold.method import QualityMethod

BLOBS, TRUTH = make_blobs(400, centers=[[0, 0], [14, 0], [0, 16], [17, 17]], random_state=0)
VARIANTS = pytest.mark.parametrize("variant", ["radius", "diameter"])


def run(method, X, previous=None):
    sweep = method.sweep(X, len(X), previous)
    return sweep, method.fit(X, sweep, previous)


@VARIANTS
@pytest.mark.parametrize("metric", ["euclidean", "precomputed"])
def test_the_automatic_threshold_finds_blobs(variant, metric):
    X = cdist(BLOBS, BLOBS) if metric == "precomputed" else BLOBS
    sweep, fit = run(QualityMethod(variant=variant, metric=Metric.named(metric)), X)
    assert sweep.verdict == "clear"
    assert same_partition(fit.assignment.labels, TRUTH)
    assert sweep.curve["clusters"][sweep.curve["threshold"] == fit.params["threshold"]] == [4]
    assert fit.assignment.distance.max() < sweep.chosen


@VARIANTS
@pytest.mark.parametrize("X", [np.random.default_rng(0).normal(size=(300, 3)), np.ones((9, 2)), np.ones((1, 2))])
def test_one_cloud_is_left_whole(variant, X):
    sweep, fit = run(QualityMethod(variant=variant), X)
    assert sweep.verdict == "none" and "--threshold" in sweep.advice[0]
    assert not fit.assignment.labels.any()


def test_the_previous_threshold_stays_unless_it_is_clearly_worse():
    sweep, fit = run(QualityMethod(), BLOBS)
    near = sweep.chosen * 1.03
    chosen = [run(QualityMethod(), BLOBS, Previous(fit.rule, {"threshold": old}))[0].chosen for old in (near, 0.9)]
    assert chosen == [near, sweep.chosen]


@pytest.mark.parametrize("limit", [10_000, 100])
def test_a_given_threshold_fits_as_the_estimator_does_and_its_rule_repeats_every_label(monkeypatch, limit):
    monkeypatch.setattr(module, "MAX_CONDENSED", limit)
    X = np.random.default_rng(0).normal(size=(4000, 2))
    sweep, fit = run(QualityMethod(threshold=0.6, min_size=9), X)
    assert np.array_equal(fit.assignment.labels, QualityThreshold(0.6, min_size=9).fit_predict(X))
    assert np.array_equal(fit.rule.assign(X).labels, fit.assignment.labels)
    assert sweep.curve["noise_share"] == [np.mean(fit.assignment.labels == -1)]


def test_the_whole_curve_is_drawn_around_a_given_threshold():
    sweep = QualityMethod(threshold=2.0).sweep(BLOBS, len(BLOBS), whole_curve=True)
    assert sweep.chosen == 2 and sweep.curve["threshold"][0] < 2 < sweep.curve["threshold"][-1]


def test_too_small_a_threshold_leaves_only_noise_and_says_so():
    sweep, fit = run(QualityMethod(threshold=1e-6), BLOBS)
    assert (sweep.verdict, fit.rule.n_clusters) == ("none", 0)
    assert "Raise --threshold" in sweep.advice[0]
    assert (fit.rule.assign(BLOBS).labels == -1).all()
