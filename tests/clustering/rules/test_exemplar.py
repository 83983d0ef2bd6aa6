import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from clusterflow.clustering.core.method import NOISE, Affine
from clusterflow.clustering.core.metrics import Metric
from clusterflow.clustering.rules.exemplar import NearestExemplar

PAIR, LABELS = np.array([[0.0, 0], [10, 0]]), np.array([1, 0])


@pytest.mark.parametrize("name", ["euclidean", "chebyshev"])
@given(st.integers(1, 200), st.sampled_from([1.0, 2.0, np.inf]))
def test_of_equally_near_exemplars_the_one_that_sorts_first_wins(name, count, radius):
    rng = np.random.default_rng(count)
    ordered, X = np.unique(rng.integers(0, 12, (count, 3)), axis=0), rng.integers(0, 12, (100, 3))
    shuffled, D = rng.permutation(len(ordered)), cdist(X, ordered, name)
    result = NearestExemplar(ordered[shuffled], shuffled, radius, Metric.named(name)).assign(X)
    np.testing.assert_array_equal(result.labels, np.where(D.min(1) <= radius, D.argmin(1), NOISE))
    np.testing.assert_allclose(result.distance, np.where(D.min(1) <= radius, D.min(1), np.nan))


def test_confidence_halves_at_the_radius_and_only_exemplars_are_core():
    result = NearestExemplar(PAIR, LABELS, 2.0, cores=True).assign(np.array([[0.0, 0], [8, 0], [5, 0]]))
    assert result.labels.tolist() == [1, 0, NOISE]
    assert result.confidence.tolist() == [1, 0.5, 0]
    assert result.core.tolist() == [True, False, False]


def test_without_exemplars_every_row_is_noise():
    rule = NearestExemplar(np.empty((0, 2)), np.empty(0, np.int32), 1.0)
    assert rule.n_clusters == 0
    assert rule.assign(PAIR).labels.tolist() == [NOISE, NOISE]


def test_cosine_ignores_the_length_of_new_rows():
    result = NearestExemplar(np.eye(2), LABELS, metric=Metric.named("cosine")).assign(np.array([[30.0, 40]]))
    assert (result.labels[0], result.distance[0]) == (0, pytest.approx(0.2))


def test_precomputed_input_holds_distances_to_all_the_fitted_rows():
    rule = NearestExemplar(np.array([0, 2]), LABELS, 3.0, Metric.named("precomputed"))
    assert rule.assign(np.array([[1.0, 0, 2], [9, 0, 3], [9, 0, 9]])).labels.tolist() == [1, 0, NOISE]


def test_moving_the_rule_moves_its_exemplars_and_centres():
    rule = NearestExemplar(PAIR, LABELS, centres=np.array([[13.0, 4], [-3, 0]]))
    result = rule.moved(Affine(2 * np.eye(2), np.ones(2))).assign(2 * PAIR + 1)
    assert (result.labels.tolist(), result.distance.tolist()) == ([1, 0], [6, 10])
