import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist
from sklearn.base import clone

from clusterflow.clustering import QualityThreshold
from clusterflow.errors import InputError

METRICS = {"euclidean": "euclidean", "manhattan": "cityblock", "chebyshev": "chebyshev", "minkowski": "minkowski"}


def grown(D, centre, remaining, threshold):
    members, others = [centre], [row for row in remaining if row != centre]
    while others:
        reach = D[np.ix_(others, members)].max(axis=1)
        if reach.min() >= threshold:
            break
        members.append(others.pop(reach.argmin()))
    return members


def brute_force(D, order, threshold, min_size, variant):
    """The definition, with ties going to the row that is first in `order`."""
    labels, remaining = np.full(len(D), -1), list(order)
    while remaining:
        if variant == "radius":
            proposals = [[row for row in remaining if D[centre, row] < threshold] for centre in remaining]
        else:
            proposals = [grown(D, centre, remaining, threshold) for centre in remaining]
        largest = max(proposals, key=len)
        if len(largest) < min_size:
            break
        labels[largest] = labels.max() + 1
        remaining = [row for row in remaining if row not in largest]
    return labels


@pytest.mark.parametrize("variant", ["radius", "diameter"])
@given(
    seed=st.integers(0, 999),
    shape=st.tuples(st.integers(1, 45), st.integers(1, 4)),
    whole_numbers=st.booleans(),
    metric=st.sampled_from(list(METRICS)),
    threshold=st.sampled_from([1, 2**0.5, 2, 3, 5]),
    min_size=st.integers(1, 4),
)
def test_equals_the_definition(variant, seed, shape, whole_numbers, metric, threshold, min_size):
    X = np.random.default_rng(seed).normal(0, 2, shape).round(0 if whole_numbers else 15)
    D = cdist(X, X, METRICS[metric], **({"p": 4} if metric == "minkowski" else {}))
    model = QualityThreshold(threshold, min_size=min_size, variant=variant, metric=metric, p=4).fit(X)
    assert np.array_equal(model.labels_, brute_force(D, np.lexsort(X.T[::-1]), threshold, min_size, variant))
    assert np.array_equal(model.predict(X), model.labels_)


@pytest.mark.parametrize(
    ("variant", "n_rows", "threshold"), [("radius", 400, 0.7), ("radius", 400, 2), ("diameter", 130, 1.5)]
)
def test_equals_the_definition_on_a_deep_tree(variant, n_rows, threshold):
    X = np.random.default_rng(0).normal(size=(n_rows, 2))
    expected = brute_force(cdist(X, X), np.argsort(X[:, 0]), threshold, 2, variant)
    assert np.array_equal(QualityThreshold(threshold, variant=variant).fit_predict(X), expected)


@pytest.mark.parametrize("variant", ["radius", "diameter"])
def test_cosine_and_precomputed_distances_equal_the_definition(variant):
    X = np.random.default_rng(1).normal(size=(60, 3))
    D, unit = cdist(X, X, "cosine"), X / np.linalg.norm(X, axis=1, keepdims=True)
    by_angle = QualityThreshold(0.3, variant=variant, metric="cosine").fit(X)
    assert np.array_equal(by_angle.labels_, brute_force(D, np.argsort(unit[:, 0]), 0.3, 2, variant))
    by_table = QualityThreshold(0.3, variant=variant, metric="precomputed").fit(np.tril(D))
    assert np.array_equal(by_table.labels_, brute_force(D, np.argsort(D.sum(axis=1)), 0.3, 2, variant))
    assert np.array_equal(by_table.predict(D), by_table.labels_)


def test_a_row_at_the_threshold_is_not_near():
    assert QualityThreshold(1).fit_predict([[0], [1]]).tolist() == [-1, -1]
    assert QualityThreshold(1, metric="cosine").fit_predict([[1, 1, 0, 0], [0, 0, 1, 1]]).tolist() == [-1, -1]
    assert QualityThreshold(1).fit([[0], [0]]).predict([[0.999], [1]]).tolist() == [0, -1]


@pytest.mark.parametrize("variant", ["radius", "diameter"])
def test_row_order_changes_no_label(variant):
    rng = np.random.default_rng(2)
    X, order = rng.integers(0, 12, (300, 2)), rng.permutation(300)
    model = QualityThreshold(2.5, variant=variant, leftovers="singletons", min_size=6)
    assert np.array_equal(clone(model).fit_predict(X[order]), model.fit_predict(X)[order])


def test_leftovers_may_be_a_cluster_each():
    model = QualityThreshold(1, min_size=3, leftovers="singletons").fit([[9], [0], [0.5], [1], [5], [9]])
    assert model.labels_.tolist() == [2, 0, 0, 0, 1, 2]
    assert model.cluster_centers_.tolist() == [[0.5], [5], [9]]


@pytest.mark.parametrize("variant", ["radius", "diameter"])
def test_identical_rows_count_once_towards_the_work(variant):
    X = np.repeat([[0.0, 0], [0, 1], [7, 7]], [200_000, 50_000, 100_000], axis=0)
    assert np.bincount(QualityThreshold(2, variant=variant).fit_predict(X)).tolist() == [250_000, 100_000]


def test_too_much_work_is_refused_with_the_ways_out():
    with pytest.raises(InputError, match=r"radius variant.*--sample N"):
        QualityThreshold(2, variant="diameter").fit(np.random.default_rng(0).normal(size=(50_000, 2)))


@pytest.mark.parametrize(
    "wrong", [{"threshold": 0}, {"threshold": np.nan}, {"min_size": 0}, {"variant": "area"}, {"leftovers": "drop"}]
)
def test_a_wrong_parameter_is_named(wrong):
    with pytest.raises(InputError, match=next(iter(wrong))):
        QualityThreshold(**wrong).fit([[0], [1]])
