import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from reference import matrix
from scipy.spatial.distance import cdist
from sklearn import metrics

from clusterflow.clustering import thread_limit
from clusterflow.clustering.core.metrics import Metric
from clusterflow.clustering.kmeans.path import KMeansPath
from clusterflow.clustering.selection import K_CRITERIA
from clusterflow.clustering.selection.sweep import Partition, sweep_k
from clusterflow.errors import InputError

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def sweep(X, seed=0, **options):
    path = KMeansPath(np.ascontiguousarray(X, float), seed=seed)
    return sweep_k(np.ascontiguousarray(X, float), lambda k: Partition(path[k].labels), seed=seed, **options)


def blobs(centres, sizes=60, seed=0):
    middles = np.repeat(np.asarray(centres, float), sizes, axis=0)
    return middles + np.random.default_rng(seed).normal(size=middles.shape)


def lattice(k, spacing=12):
    across = int(np.ceil(np.sqrt(k)))
    return spacing * np.column_stack(np.divmod(np.arange(k), across))


def customers(n_rows=3000, seed=0):
    """Skewed, dependent columns with no gaps."""
    rng = np.random.default_rng(seed)
    wealth = rng.normal(size=n_rows)
    spend = np.exp(wealth + rng.normal(0, 0.6, (2, n_rows)))
    X = np.column_stack([*spend, rng.poisson(np.exp(1 + wealth / 2)), rng.gamma(2, size=n_rows), wealth > 1])
    return (X - X.mean(axis=0)) / X.std(axis=0)


def overlapping(n_rows, n_features, k, seed):
    """Gaussians of unequal size and spread, about five standard deviations apart."""
    rng = np.random.default_rng(seed)
    centres = rng.uniform(-6, 6, (k, n_features)) / np.sqrt(n_features)
    spreads = rng.uniform(0.5, 1.5, (k, n_features))
    labels = rng.choice(k, n_rows, p=rng.dirichlet(np.full(k, 5.0)))
    X = rng.standard_normal((n_rows, n_features)) * spreads[labels] + centres[labels]
    return X / X.std(axis=0)


@pytest.mark.parametrize("choose", K_CRITERIA)
def test_every_criterion_finds_plain_clusters(choose):
    result = sweep(blobs(lattice(5)), choose=choose)
    assert (result.chosen, result.verdict, result.advice) == (5, "clear", ())
    assert 5 not in result.runners_up


@pytest.mark.parametrize(
    ("X", "k"),
    [
        pytest.param(blobs(lattice(7, 3.5), 300), 7, id="overlapping"),
        pytest.param(blobs(lattice(64, 7), 30), 64, id="many"),
        pytest.param(blobs([*lattice(3, 8), *lattice(3, 8) + 300]), 6, id="nested"),
        pytest.param(blobs(lattice(3), [5000, 300, 60]), 3, id="unequal"),
        pytest.param(blobs(lattice(2, 6), 300) * [3, 1], 2, id="elongated"),
        pytest.param(blobs(np.eye(4, 500) * 12, 30), 4, id="wide"),
        pytest.param(blobs(lattice(4, 7), 500).round(), 4, id="whole numbers"),
        pytest.param(blobs(lattice(3), 15).repeat(300, axis=0), 3, id="repeated"),
        pytest.param(blobs([*lattice(9), [44, 12]], [100] * 9 + [1]), 9, id="an outlier"),
        pytest.param(blobs(lattice(3)) + 1e8, 3, id="offset"),
        pytest.param(blobs(lattice(3)) * 1e-12, 3, id="tiny values"),
        pytest.param([[0], [0.1], [100], [100.1]], 2, id="four rows"),
        pytest.param([[0, 0]] * 5 + [[1, 1]] * 2 + [[5, 0]], 3, id="three points"),
    ],
)
def test_the_default_finds_the_true_k(X, k):
    assert sweep(X).chosen == k


def test_one_deep_valley_does_not_hide_many_shallow_ones():
    result = sweep(overlapping(131_072, 16, 10, seed=3))
    assert result.curve["valleys"][1] == 1
    assert result.chosen in (9, 10)  # k-means finds it about as cheap to halve the largest as to part the closest two
    assert result.verdict == "weak"


@pytest.mark.parametrize(("k", "seed"), [(5, 118), (10, 0), (10, 1), (10, 7)])
def test_gaussians_that_overlap_are_counted_in_any_range(k, seed):
    X = overlapping(4000, 16, k, seed)
    assert sweep(X).chosen == sweep(X, k_min=3, k_max=20).chosen == k


def test_faint_clusters_in_a_wide_table_are_sought_past_the_first_range():
    assert sweep(overlapping(2000, 128, 20, seed=133)).chosen in range(12, 23)


def test_a_long_gaussian_beside_a_round_one_is_not_halved():
    rng = np.random.default_rng(0)
    X = np.vstack([rng.normal(size=(2000, 2)), rng.normal([3.5, 0], [0.7, 2], (2000, 2))])
    assert sweep(X).chosen == 2


@pytest.mark.parametrize(
    "draw",
    [
        pytest.param(lambda rng, shape: rng.uniform(-2, 2, shape), id="uniform"),
        pytest.param(lambda rng, shape: rng.gamma(2, 0.7, shape), id="skewed"),
        pytest.param(lambda rng, shape: rng.standard_t(4, shape), id="heavy tails"),
    ],
)
def test_clusters_that_are_not_gaussian_are_not_tiled(draw):
    middles = lattice(4).repeat(600, axis=0)
    assert sweep(middles + draw(np.random.default_rng(0), middles.shape)).chosen == 4


def test_zeros_that_open_many_small_gaps_leave_a_segmentation():
    rng = np.random.default_rng(0)
    X = np.hstack([(rng.random((8000, 2)) < 0.45) * rng.gamma(7, size=(8000, 2)), customers(8000)[:, 2:]])
    assert sweep(X / X.std(axis=0)).chosen <= 10


@pytest.mark.parametrize("k_max", [None, 5, 10, 25])
def test_the_elbow_of_usarrests_is_four_in_any_range(k_max):
    assert sweep(matrix("usarrests", scaled=True), choose="elbow", k_max=k_max).chosen == 4


@pytest.mark.parametrize("name", ["usarrests", "iris", "mtcars", "faithful"])
def test_small_real_tables_are_cut_into_a_few_clusters(name):
    result = sweep(matrix(name, scaled=True))
    assert 2 <= result.chosen <= 4
    assert result.verdict != "none"


@pytest.mark.parametrize("shape", [(50, 4), (1000, 1), (2000, 2), (60, 300)])
@pytest.mark.parametrize(
    "draw",
    [
        pytest.param(lambda rng, shape: rng.normal(size=shape), id="round"),
        pytest.param(lambda rng, shape: rng.normal(size=shape) + 3 * rng.normal(size=(shape[0], 1)), id="correlated"),
        pytest.param(lambda rng, shape: rng.random(shape), id="box"),
    ],
)
def test_one_cloud_is_left_whole_with_advice(draw, shape):
    result = sweep(draw(np.random.default_rng(1), shape))
    assert (result.chosen, result.verdict) == (1, "none")
    assert "--k" in result.advice[0]


def test_a_table_with_no_gaps_gets_a_steady_and_useful_segmentation():
    X = customers()
    results = [sweep(X), sweep(X[100:], seed=1), sweep(X, k_max=30)]
    [(k, verdict)] = {(result.chosen, result.verdict) for result in results}
    assert 3 <= k <= 8
    assert verdict == "weak"
    assert np.bincount(KMeansPath(X)[k].labels).max() < 0.75 * len(X)


@pytest.mark.parametrize("choose", ["auto", "elbow", "silhouette"])
def test_a_narrow_range_is_reported_and_still_gives_its_curve(choose):
    result = sweep(blobs(lattice(12, 30)), k_max=11, choose=choose)
    assert "too narrow" in result.reason
    assert "--k-max" in result.advice[0]
    assert result.verdict == "weak"
    assert result.curve["k"].tolist() == list(range(1, 12))


@pytest.mark.parametrize("bounds", [{}, {"k_max": 12}, {"k_max": 30}, {"k_min": 12}, {"k_min": 5, "k_max": 13}])
def test_the_answer_does_not_move_with_a_range_that_holds_it(bounds):
    result = sweep(blobs(lattice(12)), **bounds)
    assert (result.chosen, result.verdict, result.advice) == (12, "clear", ())


def test_a_curve_with_no_elbow_says_so():
    lone = np.diag(np.linspace(1, 1.01, 12)).repeat(2, axis=0)  # each cluster more takes the same off the curve
    result = sweep(lone, choose="elbow", k_max=8)
    assert (result.curve["elbow"] <= 0).all()
    assert "sharpest elbow" not in result.reason


def test_the_within_sum_of_squares_never_rises():
    for seed in range(10):
        X = np.random.default_rng(seed).lognormal(size=(100, 2))
        assert (np.diff(sweep(X, seed, k_min=2, k_max=20).curve["within_ss"]) <= 0).all()


@pytest.mark.parametrize(("previous", "chosen"), [(1, 5), (4, 5), (5, 5), (6, 5), (40, 5)])
def test_a_cluster_that_appears_or_vanishes_changes_k(previous, chosen):
    assert sweep(blobs(lattice(5)), previous_k=previous).chosen == chosen


@pytest.mark.parametrize("previous", [3, 7])
def test_a_segmentation_keeps_the_previous_k(previous):
    result = sweep(customers(), previous_k=previous)
    assert (result.chosen, result.verdict) == (previous, "weak")
    assert "previous run" in result.reason


def test_overlapping_clusters_keep_their_k_but_not_one_that_the_valleys_disprove():
    X = overlapping(4000, 16, 10, seed=0)
    assert [sweep(X[200:], previous_k=previous).chosen for previous in (2, 10, 16)] == [10, 10, 10]


def test_clusters_that_melt_into_one_cloud_are_not_kept():
    assert sweep(blobs([[0, 0]], 1000), previous_k=2).chosen == 1


@pytest.mark.parametrize(("centres", "k", "verdict"), [(4, 4, "clear"), (4, 6, "weak"), (1, 3, "none")])
def test_a_given_k_is_the_only_one_tried_and_is_judged(centres, k, verdict):
    X = blobs(lattice(centres), 200)
    only = {k: Partition(KMeansPath(X)[k].labels)}
    result = sweep_k(X, only.pop, k=k)
    assert (result.chosen, result.verdict, result.curve["k"].tolist()) == (k, verdict, [k])


def test_the_whole_curve_keeps_the_given_k():
    X = blobs(lattice(4))
    result = sweep(X, k=3, whole_curve=True)
    assert (result.chosen, result.runners_up[0]) == (3, 4)
    row, labels = {name: column[2] for name, column in result.curve.items()}, KMeansPath(X)[3].labels
    assert row["silhouette"] == pytest.approx(metrics.silhouette_score(X, labels))
    assert not row["silhouette_sampled"]


def test_a_sample_is_marked_and_stands_for_the_whole_table():
    X = blobs(lattice(4))
    whole, sample = sweep(X, k=4).curve, sweep(X, k=4, n_rows=10 * len(X)).curve
    assert sample["silhouette_sampled"].all()
    np.testing.assert_allclose(sample["within_ss"], 10 * whole["within_ss"])


def test_a_methods_own_bic_is_followed_and_widens_the_range():
    X = customers(1000)
    path = KMeansPath(X)
    result = sweep_k(X, lambda k: Partition(path[k].labels, {"bic": -abs(k - 17), "own": k}), choose="bic")
    assert (result.chosen, result.runners_up[:2]) == (17, (16, 18))
    assert (result.curve["own"] == result.curve["k"]).all()


@pytest.mark.parametrize("name", ["euclidean", "cityblock"])
def test_distances_alone_give_the_same_answer_as_rows(name):
    X = blobs(lattice(6), 100)
    path = KMeansPath(X)
    by_rows, by_distances = (
        sweep_k(data, lambda k: Partition(path[k].labels), metric=Metric.named(metric), k_max=10)
        for data, metric in ((X, name), (cdist(X, X, name), "precomputed"))
    )
    assert (by_rows.chosen, by_rows.verdict) == (by_distances.chosen, by_distances.verdict) == (6, "clear")
    np.testing.assert_allclose(by_distances.curve["silhouette"], by_rows.curve["silhouette"])
    if name == "euclidean":
        np.testing.assert_allclose(by_distances.curve["within_ss"], by_rows.curve["within_ss"])


def test_threads_change_no_bit():
    X, curves = blobs(np.eye(3, 40) * 9, 3000), []
    for count in (1, 4):
        with thread_limit(count):
            curves.append(sweep(X, k_max=4).curve)
    np.testing.assert_equal(*curves)


@given(
    arrays(float, st.tuples(st.integers(1, 10), st.integers(1, 3)), elements=st.integers(-3, 3)),
    st.sampled_from(K_CRITERIA),
    st.none() | st.integers(1, 12),
    st.booleans(),
)
def test_any_tiny_table_gets_an_answer(X, choose, previous, as_distances):
    path = KMeansPath(X)
    data, metric = (cdist(X, X), Metric.named("precomputed")) if as_distances else (X, Metric())
    result = sweep_k(data, lambda k: Partition(path[k].labels), choose=choose, previous_k=previous, metric=metric)
    assert result.chosen in result.curve["k"]
    assert result.curve["k"][-1] <= len(np.unique(X + 0.0, axis=0))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"k": 4}, "only 3 distinct rows"),
        ({"k_min": 4}, "only 3 distinct rows"),
        ({"k": 0}, "at least 1"),
        ({"k_min": 3, "k_max": 2}, "above --k-max"),
        ({"choose": "elbo"}, 'Did you mean "elbow"'),
    ],
)
def test_an_impossible_request_is_named(options, message):
    with pytest.raises(InputError, match=message):
        sweep(np.eye(3).repeat(5, axis=0), **options)
