import numpy as np
import polars as pl
import pytest
from sklearn.datasets import load_digits
from sklearn.metrics import adjusted_rand_score
from topics import embedded, topics

import clusterflow
from clusterflow.clustering import GraphClustering, thread_limit
from clusterflow.clustering.core.method import Previous
from clusterflow.clustering.graph import method
from clusterflow.clustering.graph.method import GraphMethod
from clusterflow.errors import InputError

UNEVEN = np.geomspace(400, 20, 12).astype(int)


def fitted(X, previous=None, **settings):
    graph = GraphMethod(**settings)
    sweep = graph.sweep(X, len(X), previous)
    fit = graph.fit(X, sweep, previous)
    return sweep, fit, Previous(fit.rule, fit.params)


@pytest.mark.parametrize("sizes", [UNEVEN, [300, 300], [1000, 40], [20] * 40], ids=["uneven", "two", "rare", "many"])
@pytest.mark.parametrize("seed", range(5))
def test_topics_of_any_number_and_size_are_found(sizes, seed):
    X, truth = topics(sizes, seed=seed)
    model = GraphClustering(random_state=seed).fit(X)
    assert (model.n_clusters_, model.sweep_.verdict) == (len(sizes), "clear")
    assert adjusted_rand_score(truth, model.labels_) > 0.99
    new, new_truth = topics(sizes, seed=seed, draw=1)
    assert adjusted_rand_score(np.r_[truth, new_truth], np.r_[model.labels_, model.predict(new)]) > 0.99


def test_overlapping_real_classes_are_found_and_called_weak():
    X, digits = load_digits(return_X_y=True)
    model = GraphClustering().fit(X)
    assert adjusted_rand_score(digits, model.labels_) > 0.78
    assert model.sweep_.verdict == "weak"


@pytest.mark.parametrize("shape", [(800, 50), (200, 384), (800, 8), (800, 2), (2, 30)])
@pytest.mark.parametrize("draw", ["normal", "uniform"])
def test_one_cloud_is_one_cluster_unless_k_is_given(shape, draw):
    X = getattr(np.random.default_rng(0), draw)(size=shape)
    sweep = fitted(X)[0]
    assert (sweep.chosen, sweep.verdict) == (1, "none")
    if len(X) > 2:
        sweep = fitted(X, k=3)[0]
        assert (sweep.chosen, sweep.verdict) == (3, "none")


def test_wide_noise_of_any_shape_is_one_cluster():
    assert fitted(np.random.default_rng(0).exponential(size=(800, 60)))[0].verdict == "none"


@pytest.mark.parametrize("k", [1, 2, 5, 6, 7, 40, 180])
def test_any_k_is_honoured_with_no_empty_cluster(k):
    X, truth = topics([30] * 6)
    labels = GraphClustering(k, metric="cosine").fit_predict(X)
    assert np.unique(labels).tolist() == list(range(k))
    quick = GraphMethod(k=k).partition(X.repeat(2, axis=0))[::2]
    assert np.unique(quick).tolist() == list(range(k))
    if k <= 6:
        assert len(set(zip(truth, labels, strict=True))) == len(set(zip(truth, quick, strict=True))) == 6


@pytest.mark.parametrize(("settings", "expected"), [({"k_max": 4}, range(2, 5)), ({"k_min": 15}, range(15, 99))])
def test_a_range_of_k_is_honoured(settings, expected):
    assert fitted(topics([80] * 8)[0], **settings)[0].chosen in expected


@pytest.mark.parametrize("k", [None, 3])
def test_min_size_absorbs_small_topics(k):
    labels = GraphClustering(k or "auto", min_size=50).fit_predict(topics([300, 200, 25, 25])[0])
    assert np.bincount(labels).min() >= 50
    with pytest.raises(InputError, match="No 3 clusters of at least 50 rows"):
        GraphClustering(3, min_size=50).fit(topics([70, 70])[0])


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"n_neighbors": 1}, "at least 2"),
        ({"n_neighbors": 999}, "at most 200"),
        ({"metric": "l1"}, "euclidean or cosine"),
    ],
)
def test_bad_settings_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        GraphClustering(**settings).fit(topics([30])[0])


def test_the_reason_agrees_with_the_curve():
    for seed in range(5):
        sweep = fitted(topics([300, 300, 60], noise=1.0, seed=seed)[0])[0]
        peak = sweep.curve["k"][sweep.curve["separation"].argmax()]
        assert f"K = {peak} has the highest" in sweep.reason or f"K = {peak}, the highest" in sweep.reason
        assert sweep.chosen in sweep.curve["k"]


def test_copies_of_a_row_are_no_cluster_of_their_own():
    X, truth = topics([150, 100])
    copies = np.r_[np.arange(250), np.arange(10).repeat(40)]
    assert adjusted_rand_score(truth[copies], GraphClustering().fit_predict(X[copies])) == 1
    assert GraphClustering().fit(X[[0] * 9]).sweep_.verdict == "none"
    with pytest.raises(InputError, match="3 clusters need as many different rows"):
        GraphClustering(3).fit(X[[0, 1] * 9])


def test_a_row_of_weight_three_counts_as_three_copies():
    X, truth = topics([150, 100, 20])
    weights = np.where(truth == 2, 3, 1)
    weighted = fitted(X, min_size=60, weights=weights.astype(float))[1].rule
    assert weighted.n_clusters == 3
    assert (weighted.exemplars == fitted(X.repeat(weights, axis=0), min_size=60)[1].rule.exemplars).all()
    assert fitted(X, min_size=60)[1].rule.n_clusters == 2


def test_a_sample_serves_a_larger_table_on_any_number_of_threads(monkeypatch):
    monkeypatch.setattr(method, "GRAPH_ROWS", 600)
    X, truth = topics([2000, 1000, 300])
    with thread_limit(1):
        model = GraphClustering().fit(X)
    assert adjusted_rand_score(truth, model.labels_) > 0.99
    with thread_limit(3):
        assert (GraphClustering().fit(X).prototypes_ == model.prototypes_).all()


@pytest.mark.parametrize("seed", range(3))
def test_the_rule_stays_while_blurred_topics_gain_and_lose_rows(seed):
    X = topics([250] * 8, noise=1.7, seed=seed)[0]
    _, first, previous = fitted(X[:1500])
    for night in range(1, 6):
        _, fit, previous = fitted(X[100 * night :][:1500], previous)
        assert (fit.rule.assign(X).labels == first.rule.assign(X).labels).all()


@pytest.mark.parametrize("seed", range(3))
def test_a_new_topic_gets_a_cluster_and_a_lost_one_goes(seed):
    previous = fitted(topics([300, 200, 200, 100], seed=seed)[0])[2]
    X, truth = topics([300, 200, 200, 100, 30], seed=seed, draw=1)
    assert fitted(X, previous._replace(keep=True))[0].chosen == 4
    kept = previous.rule.exemplars
    _, fit, previous = fitted(X, previous)
    assert (fit.rule.exemplars[: len(kept)] == kept).all()
    assert adjusted_rand_score(truth, fit.rule.assign(X).labels) == 1
    assert fit.notes
    assert fitted(X[truth != 1], previous)[1].rule.n_clusters == 4


def test_a_job_publishes_predicts_and_continues(tmp_path):
    (X, truth), (new, new_truth) = topics([200, 100, 30]), topics([20, 10, 3], draw=1)
    job = {"key": "id", "algorithm": "graph", "n_neighbors": 10, "out": tmp_path / "out"}
    first = clusterflow.run(embedded(X), **job).labels.sort("id")["cluster"]
    assert first.to_list() == truth.tolist()
    predicted = clusterflow.predict(embedded(new), model=tmp_path / "out").labels.sort("id")["cluster"]
    assert predicted.to_list() == new_truth.tolist()
    second = clusterflow.run(pl.concat([embedded(X), embedded(new, 1000)]), **job)
    assert second.labels.sort("id")["cluster"].to_list() == [*truth, *new_truth]
    assert "kept from the previous run" in second.record["sweep"]["reason"]


def test_a_default_job_takes_the_graph_for_embeddings_that_k_means_would_cut_otherwise():
    X, truth = topics([900, 60, 40, 30, 30, 20], 128, noise=1.0)
    result = clusterflow.run(embedded(X), key="id")
    assert adjusted_rand_score(truth, result.labels.sort("id")["cluster"]) > 0.98
    assert [each["algorithm"] for each in result.record["candidates"]] == ["graph", "kmeans"]
    assert result.record["metrics"]["stability"] > 0.9
