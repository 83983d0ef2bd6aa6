"""Row weights, a least cluster size and haversine, through the contract that the pipeline uses."""

import numpy as np
import pytest
from sklearn.cluster import DBSCAN
from sklearn.metrics import adjusted_rand_score
from sklearn.metrics.pairwise import haversine_distances

from clusterflow.clustering.algorithms import ALGORITHMS
from clusterflow.clustering.core.blocks import ArrayBlocks
from clusterflow.clustering.core.method import BlockMethod, Previous
from clusterflow.clustering.core.metrics import EARTH_RADIUS, Metric
from clusterflow.clustering.core.weights import stand_in_rows
from clusterflow.errors import InputError

HAVERSINE = Metric.named("haversine")
PARTITIONING = [("kmeans", {}), ("soft-kmeans", {}), ("fuzzy-cmeans", {}), ("gmm", {"covariance": "diag"})]


def fitted(algorithm, rows, weights=None, previous=None, **options):
    """The fit, and the rows' labels."""
    method = ALGORITHMS[algorithm].load()(**options).weighted(weights)
    X = method.metric.prepare(rows)
    sweep = method.sweep(X, len(X), previous)
    fit = method.fit(ArrayBlocks(X, None, weights) if isinstance(method, BlockMethod) else X, sweep, previous)
    return fit, (fit.assignment or fit.rule.assign(rows)).labels


def blobs(sizes, seed=0, apart=10):
    rng, truth = np.random.default_rng(seed), np.repeat(np.arange(len(sizes)), sizes)
    angles = 2 * np.pi * truth / len(sizes)
    return rng.normal(size=(len(truth), 2)) + apart * np.column_stack([np.cos(angles), np.sin(angles)]), truth


@pytest.mark.parametrize(
    ("algorithm", "options"),
    [
        *PARTITIONING[:3],
        ("kmeans", {"k": 5, "metric": Metric.named("manhattan")}),
        ("gmm", {"k": 3, "covariance": "full"}),
        ("dbscan", {}),
        ("dbscan", {"eps": 0.5, "min_samples": 12}),
        ("hdbscan", {}),
        ("qt", {"threshold": 1.5, "min_size": 10}),
        *(("agglomerative", {"linkage": name}) for name in ("ward", "single")),
        *(("agglomerative", {"linkage": name, "k": 7}) for name in ("average", "centroid")),
        *(("divisive", {"splitter": name, "k": 7}) for name in ("diana", "bisecting")),
    ],
)
def test_a_row_of_weight_three_is_as_three_copies(algorithm, options):
    X, _ = blobs([60, 50, 40], apart=3)
    weights = np.random.default_rng(1).integers(1, 6, len(X))
    weighted, labels = fitted(algorithm, X, weights * 1.0, **options)
    copied, expected = fitted(algorithm, X.repeat(weights, axis=0), **options)
    assert adjusted_rand_score(labels.repeat(weights), expected) == 1
    for name in ("objective", "log_likelihood", "bic"):
        assert weighted.metrics.get(name, 0) == pytest.approx(copied.metrics.get(name, 0), rel=1e-5)


@pytest.mark.parametrize("unit", [1e-6, 1e6])
@pytest.mark.parametrize("n_rows", [300, 60_000])
def test_centres_are_weighted_means_in_any_unit(unit, n_rows):
    X, truth = blobs([n_rows // 3] * 3)
    weights = unit * np.exp(X[:, 0] / 3)
    fit, _ = fitted("kmeans", X, weights, k=3, init=X[:: n_rows // 3])
    means = [np.average(X[truth == i], axis=0, weights=weights[truth == i]) for i in range(3)]
    np.testing.assert_allclose(fit.rule.centres, means, atol=1e-6)
    searched, _ = fitted("kmeans", X, weights, k=3)
    assert searched.metrics["objective"] <= fit.metrics["objective"] * 1.001


@pytest.mark.parametrize(("algorithm", "options"), [("agglomerative", {"k": 6}), ("divisive", {"k": 6})])
def test_a_weighted_tree_continues_as_that_of_the_copies(algorithm, options):
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(330, 2)), rng.integers(1, 4, 330)
    first, _ = fitted(algorithm, X[:300], weights[:300] * 1.0, **options)
    previous = Previous(first.rule, first.params)
    _, labels = fitted(algorithm, X[30:], weights[30:] * 1.0, previous, **options)
    _, expected = fitted(algorithm, X[30:].repeat(weights[30:], axis=0), None, previous, **options)
    assert adjusted_rand_score(labels.repeat(weights[30:]), expected) > 0.95


@pytest.mark.parametrize(("weight", "message"), [(1.5, "whole numbers"), (1e9, "larger unit")])
def test_methods_that_count_rows_refuse_other_weights(weight, message):
    with pytest.raises(InputError, match=message):
        ALGORITHMS["hdbscan"].load()().weighted(np.full(5, weight))


def test_stand_ins_follow_the_weights():
    weights = np.random.default_rng(0).lognormal(10, 1, 200)
    for every_row in (False, True):
        counts = np.bincount(stand_in_rows(weights, every_row=every_row), minlength=200)
        np.testing.assert_allclose(counts, weights / weights.sum() * counts.sum(), atol=2)
        assert counts.all() == every_row


@pytest.mark.parametrize("seed", range(4))
def test_a_heavy_row_of_a_survey_is_no_cluster(seed):
    X, truth = blobs([300, 300, 200], seed)
    _, labels = fitted("kmeans", X, np.random.default_rng(seed).lognormal(6, 1, 800))
    assert adjusted_rand_score(labels, truth) == 1


@pytest.mark.parametrize(("algorithm", "options"), PARTITIONING)
def test_a_small_far_group_gets_no_cluster_of_its_own(algorithm, options):
    X, truth = blobs([100, 100, 100])
    X = np.vstack([X, np.random.default_rng(0).normal(300, 1, (8, 2))])
    for k in (None, 3):
        fit, labels = fitted(algorithm, X, k=k, min_size=20, **options)
        assert fit.params["min_size"] == 20
        assert fit.rule.n_clusters == 3
        assert adjusted_rand_score(labels[:300], truth) == 1


@pytest.mark.parametrize(("algorithm", "options"), [PARTITIONING[0], PARTITIONING[3]])
@pytest.mark.parametrize("seed", range(4))
def test_every_cluster_has_the_least_weight(algorithm, options, seed):
    rng = np.random.default_rng(seed)
    X, weights = rng.lognormal(0, 1.2, (400, 1 + seed)), rng.uniform(1, 3, 400) if seed % 2 else None
    least = int(0.2 * (400 if weights is None else weights.sum()))
    fit, labels = fitted(algorithm, X, weights, k=4, min_size=least, **options)
    assert np.bincount(labels, weights, 4).min() >= least
    _, again = fitted(algorithm, X, weights, Previous(fit.rule, fit.params), k=4, min_size=least, **options)
    assert adjusted_rand_score(labels, again) == 1


def test_the_least_size_holds_on_more_rows_than_are_sampled():
    X = np.random.default_rng(0).lognormal(size=(70_000, 2))
    assert np.bincount(fitted("kmeans", X, k=3, min_size=15_000)[1]).min() >= 15_000


def test_a_least_size_lowers_an_automatic_k_and_refuses_a_given_one():
    X, _ = blobs([30] * 8, apart=30)
    assert np.bincount(fitted("kmeans", X, min_size=50)[1]).min() >= 50
    with pytest.raises(InputError, match="Lower --min-size or --k"):
        fitted("kmeans", X, k=5, min_size=50)


def towns():
    """Five towns across the date line, far enough north for a degree of longitude to be short."""
    truth = np.repeat(np.arange(5), 60)
    places = np.column_stack([np.full(300, 70.0), 179.4 + 0.3 * truth])
    places += np.random.default_rng(0).normal(0, [0.003, 0.009], (300, 2))
    return np.column_stack([places[:, 0], (places[:, 1] + 180) % 360 - 180]), truth


@pytest.mark.parametrize("algorithm", ["kmeans", "dbscan", "hdbscan", "qt", "agglomerative", "divisive"])
def test_haversine_finds_towns_across_the_date_line(algorithm):
    places, truth = towns()
    fit, labels = fitted(algorithm, places, metric=HAVERSINE)
    assert adjusted_rand_score(labels, truth) > 0.95
    np.testing.assert_array_equal(fit.rule.assign(places).labels, labels)


def test_haversine_distances_are_arcs_in_metres():
    rng = np.random.default_rng(0)
    places = np.column_stack([rng.uniform(-90, 90, 300), rng.uniform(-180, 180, 300)])
    metres = haversine_distances(np.radians(places)) * EARTH_RADIUS
    fit, _ = fitted("dbscan", places, metric=HAVERSINE, eps=1.2e6, min_samples=4)
    theirs = DBSCAN(1.2e6, min_samples=4, metric="precomputed").fit(metres)
    np.testing.assert_array_equal(np.flatnonzero(fit.assignment.core), theirs.core_sample_indices_)
    tree = fitted("agglomerative", places, metric=HAVERSINE, linkage="complete", k=3)[0].linkage
    assert tree[-1, 2] == pytest.approx(metres.max())
    rule = fitted("kmeans", places, metric=HAVERSINE, k=4)[0].rule
    to_centres = haversine_distances(np.radians(places), np.radians(HAVERSINE.unprepare(rule.centres)))
    np.testing.assert_allclose(rule.assign(places).distance, to_centres.min(axis=1) * EARTH_RADIUS)


def test_centres_on_a_globe_are_given_as_angles_or_as_points():
    places, truth = towns()
    for init in (places[::60], HAVERSINE.prepare(places[::60])):
        np.testing.assert_array_equal(fitted("kmeans", places, metric=HAVERSINE, init=init)[1], truth)


def test_haversine_refuses_longitude_first():
    with pytest.raises(InputError, match="no latitude"):
        HAVERSINE.prepare(np.array([[151.2, -33.9]]))
