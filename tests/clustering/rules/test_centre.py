import numpy as np
import pytest
from scipy.spatial.distance import cdist

from clusterflow.clustering.core.method import Affine
from clusterflow.clustering.core.metrics import Metric
from clusterflow.clustering.rules.centre import NearestCentre


@pytest.mark.parametrize(
    ("metric", "scipy"),
    [
        (Metric(), {}),
        (Metric.named("manhattan"), {"metric": "cityblock"}),
        (Metric.named("cosine"), {"metric": "cosine"}),
        (Metric.named("minkowski", 3), {"metric": "minkowski", "p": 3}),
    ],
)
def test_it_gives_the_nearest_centre_and_the_margin_over_the_next(metric, scipy):
    rng = np.random.default_rng(0)
    X, centres = rng.standard_normal((20_001, 5)), metric.prepare(rng.standard_normal((7, 5)))
    distances, result = cdist(X, centres, **scipy), NearestCentre(centres, metric).assign(X, memberships=True)
    nearest, second = np.sort(distances, axis=1)[:, :2].T
    np.testing.assert_array_equal(result.labels, distances.argmin(axis=1))
    np.testing.assert_allclose(result.distance, nearest)
    np.testing.assert_allclose(result.confidence, 1 - nearest / second, atol=1e-10)
    assert result.memberships is None


def test_a_tie_goes_to_the_first_centre_with_no_confidence_at_any_offset():
    result = NearestCentre(np.array([[9.0], [2], [0], [2]]) + 1e8).assign(np.array([[1.0], [2]]) + 1e8)
    assert (result.labels.tolist(), result.distance.tolist(), result.confidence.tolist()) == ([1, 1], [1, 0], [0, 0])


def test_one_centre_is_certain_and_no_rows_is_no_error():
    rule = NearestCentre(np.zeros((1, 2)))
    assert rule.assign(np.eye(2)).confidence.tolist() == [1, 1]
    assert len(rule.assign(np.empty((0, 2))).labels) == 0


def test_a_row_without_direction_is_as_far_from_every_cosine_centre():
    result = NearestCentre(np.array([[0.6, 0.8], [1, 0]]), Metric.named("cosine")).assign(np.zeros((1, 2)))
    assert (result.labels[0], result.distance[0], result.confidence[0]) == (0, 1, 0)


@pytest.mark.parametrize("softness", [{"fuzziness": 2}, {"fuzziness": 4}, {"stiffness": 1e6}])
def test_a_row_on_a_centre_belongs_to_it_alone(softness):
    rule = NearestCentre(np.eye(3), **softness)
    result = rule.assign(np.eye(3), memberships=True)
    assert rule.is_soft
    np.testing.assert_array_equal(result.memberships, np.eye(3))
    np.testing.assert_array_equal(result.confidence, 1)


def test_moving_to_other_units_moves_the_centres_and_keeps_the_softness():
    moved = NearestCentre(np.eye(2), stiffness=3).moved(Affine(2 * np.eye(2), np.ones(2)))
    assert (moved.centres.tolist(), moved.stiffness) == ([[3, 1], [1, 3]], 3)
