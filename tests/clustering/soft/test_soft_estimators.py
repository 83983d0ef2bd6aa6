import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from reference import expected, matrix, same_partition
from scipy.spatial.distance import cdist, pdist
from scipy.special import logsumexp, softmax
from sklearn.base import clone
from sklearn.datasets import make_blobs

from clusterflow.clustering import FuzzyCMeans, SoftKMeans, thread_limit
from clusterflow.errors import InputError

ARRESTS = matrix("usarrests", scaled=True)
MODELS = [FuzzyCMeans(), SoftKMeans(), SoftKMeans(distance="plain"), SoftKMeans(update="online")]
ROWS = np.random.default_rng(0).standard_normal((333, 3))


@pytest.mark.parametrize("seed", range(5))
def test_fuzzy_c_means_reproduces_r(seed):
    model, r = FuzzyCMeans(4, random_state=seed).fit(ARRESTS), expected("cmeans_usarrests")
    assert (model.m_, model.objective_) == (2, pytest.approx(r["objective"], abs=1e-6))
    assert cdist(model.cluster_centers_, r["centers"]).min(axis=0).max() < 1e-3


@pytest.mark.parametrize("m", [1.2, 2, 3.5])
def test_fuzzy_iterations_follow_bezdek(m):
    def memberships(centres):
        shares = cdist(ROWS, centres) ** (-2 / (m - 1))
        return shares / shares.sum(axis=1, keepdims=True)

    centres = init = ROWS[:5] + 0.1
    for _ in range(4):
        weights = memberships(centres) ** m
        centres = weights.T @ ROWS / weights.sum(axis=0)[:, None]
    model = FuzzyCMeans(5, m=m, init=init, max_iter=4, tol=0).fit(ROWS)
    np.testing.assert_allclose(model.cluster_centers_, centres, atol=1e-12)
    np.testing.assert_allclose(model.predict_proba(ROWS), memberships(centres), atol=1e-12)
    assert model.objective_ == pytest.approx((memberships(centres) ** m * cdist(ROWS, centres) ** 2).sum())


@pytest.mark.parametrize("update", ["batch", "online"])
@pytest.mark.parametrize(("distance", "power"), [("squared", 2), ("plain", 1)])
def test_soft_k_means_follows_its_formulas(update, distance, power):
    def logits(X, centres):
        return -1.7 * cdist(X, centres) ** power

    centres = ROWS[:3].copy()
    for _ in range(3):
        for rows in [ROWS] if update == "batch" else ROWS[:, None]:
            shares = softmax(logits(rows, centres), axis=1)
            pulls = shares.T @ rows - shares.sum(axis=0)[:, None] * centres
            centres += 0.2 * pulls / (shares.sum(axis=0)[:, None] if update == "batch" else 1)
    params = {"stiffness": 1.7, "learning_rate": 0.2, "update": update, "distance": distance}
    model = SoftKMeans(3, init=ROWS[:3], max_iter=3, tol=0, **params).fit(ROWS)
    np.testing.assert_allclose(model.cluster_centers_, centres, atol=1e-10)
    np.testing.assert_allclose(model.predict_proba(ROWS), softmax(logits(ROWS, centres), axis=1), atol=1e-10)
    assert model.objective_ == pytest.approx(-logsumexp(logits(ROWS, centres), axis=1).sum() / 1.7)


@pytest.mark.parametrize("model", MODELS)
def test_usarrests_keeps_four_distinct_centres_by_default(model):
    model = clone(model).set_params(n_clusters=4).fit(ARRESTS)
    assert pdist(model.cluster_centers_).min() > 1
    assert not model.collapsed_


def test_the_default_exponent_keeps_centres_apart_where_two_would_not():
    X, _ = make_blobs(1500, 20, centers=6, center_box=(-1, 1), random_state=0)
    assert FuzzyCMeans(6, m=2).fit(X).collapsed_
    model = FuzzyCMeans(6).fit(X)
    assert model.m_ < 2
    assert pdist(model.cluster_centers_).min() > 1


@given(st.sampled_from(MODELS), st.integers(1, 30), st.integers(1, 40), st.integers(1, 4), st.integers(0, 99))
def test_memberships_sum_to_one_and_peak_at_the_label(model, n_rows, n_features, k, seed):
    X = np.random.default_rng(seed).integers(0, 2, (n_rows, n_features)).astype(float)
    model = clone(model).set_params(n_clusters=min(k, len(np.unique(X, axis=0))), n_init=1, max_iter=20).fit(X)
    memberships = model.predict_proba(X)
    np.testing.assert_allclose(memberships.sum(axis=1), 1)
    np.testing.assert_allclose(memberships[np.arange(n_rows), model.labels_], memberships.max(axis=1))
    np.testing.assert_array_equal(model.predict(X), model.labels_)


@pytest.mark.parametrize("model", MODELS[:2])
@pytest.mark.parametrize("change", [lambda X: X + 1e8, lambda X: X * 1e-12, np.float32])
def test_offset_scale_and_type_leave_the_memberships_alone(model, change):
    plain, changed = (clone(model).set_params(n_clusters=4).fit(X) for X in (ARRESTS, change(ARRESTS)))
    assert same_partition(plain.labels_, changed.labels_)
    tops = plain.predict_proba(ARRESTS).max(axis=1), changed.predict_proba(change(ARRESTS)).max(axis=1)
    np.testing.assert_allclose(*tops, atol=2e-3)


def test_a_centre_that_no_row_pulls_is_reseeded():
    assert set(SoftKMeans(2, stiffness=5, init=[[0, 0, 0], [1e4, 0, 0]]).fit(ROWS).labels_) == {0, 1}


def test_threads_change_no_bit_and_memory_is_far_below_rows_times_k():
    X = np.random.default_rng(0).standard_normal((100_000, 2))

    def centres(threads):
        with thread_limit(threads):
            return FuzzyCMeans(64, m=2, init=X[:64], max_iter=2).fit(X).cluster_centers_

    single = centres(1)
    tracemalloc.start()
    several, (_, peak) = centres(3), tracemalloc.get_traced_memory()
    tracemalloc.stop()
    np.testing.assert_array_equal(single, several)
    assert peak < len(X) * 64 * 8 / 4


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (FuzzyCMeans(m=1), "above 1"),
        (FuzzyCMeans(51), "only 50"),
        (SoftKMeans(stiffness=0), "stiffness"),
        (SoftKMeans(learning_rate=1.5), "at most 1"),
        (SoftKMeans(update="onlin"), 'Did you mean "online"'),
        (SoftKMeans(distance="cubed"), "distance"),
    ],
)
def test_bad_parameters_are_named(model, message):
    with pytest.raises(InputError, match=message):
        model.fit(ARRESTS)
