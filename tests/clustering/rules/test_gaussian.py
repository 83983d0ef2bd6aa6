import numpy as np
import pytest
from scipy.special import logsumexp, softmax
from scipy.stats import multivariate_normal

from clusterflow.clustering.core.method import Affine
from clusterflow.clustering.jit.threads import thread_limit
from clusterflow.clustering.rules.gaussian import GaussianScore


def random_rule(k, d, diagonal=False):
    rng = np.random.default_rng(d)
    roots = rng.normal(size=(k, d, d))
    covariances = roots @ roots.mT / d + 0.2 * np.eye(d)
    return GaussianScore(
        rng.dirichlet(np.ones(k)), rng.normal(size=(k, d)), covariances * (np.eye(d) if diagonal else 1)
    )


@pytest.mark.parametrize("diagonal", [False, True])
@pytest.mark.parametrize(("n", "d", "k"), [(2, 1, 2), (65, 2, 1), (700, 5, 4), (9000, 16, 7)])
def test_assignments_and_density_match_scipy(n, d, k, diagonal):
    rule, X = random_rule(k, d, diagonal), np.random.default_rng(0).normal(size=(n, d)) * 2
    parts = zip(rule.weights, rule.means, rule.covariances, strict=True)
    scores = np.column_stack([np.log(w) + multivariate_normal(m, c).logpdf(X) for w, m, c in parts])
    assigned = rule.assign(X, memberships=True)
    assert np.array_equal(assigned.labels, scores.argmax(1))
    np.testing.assert_allclose(assigned.memberships, softmax(scores, axis=1), atol=1e-10)
    np.testing.assert_array_equal(assigned.confidence, assigned.memberships.max(1))
    np.testing.assert_allclose(assigned.distance, np.linalg.norm(X - rule.means[assigned.labels], axis=1))
    np.testing.assert_allclose(rule.evaluate(X)[1], logsumexp(scores, axis=1))
    assert rule.assign(X).memberships is None


def test_no_rows_and_remote_rows_give_no_nan():
    rule = random_rule(3, 2)
    assert len(rule.assign(np.empty((0, 2))).labels) == 0
    np.testing.assert_allclose(rule.assign(np.array([[1e8, 0], [1e150, -1e150]]), True).memberships.sum(1), 1)


def test_threads_change_no_bit():
    rule, X = random_rule(4, 8), np.random.default_rng(0).normal(size=(50_000, 8)).astype(np.float32)
    with thread_limit(1):
        alone = rule.assign(X, memberships=True)
    with thread_limit(3):
        assert np.array_equal(rule.assign(X, memberships=True).memberships, alone.memberships)


def test_a_moved_rule_gives_moved_rows_the_same_memberships():
    rng = np.random.default_rng(0)
    rule, X = random_rule(3, 4), rng.normal(size=(200, 4))
    affine = Affine(rng.normal(size=(4, 4)) * [1, 1e-9, 1e6, 1], rng.normal(size=4) * [1, 1e-9, 1e6, 1])
    moved = rule.moved(affine).assign(affine(X), memberships=True)
    np.testing.assert_allclose(moved.memberships, rule.assign(X, memberships=True).memberships, atol=1e-8)


@pytest.mark.parametrize("d", [2, 6])
def test_a_map_to_fewer_or_more_features_keeps_covariances_positive_definite(d):
    moved = random_rule(3, 4).moved(Affine(np.random.default_rng(1).normal(size=(4, d)), np.zeros(d)))
    assert moved.covariances.shape == (3, d, d)
    assert np.linalg.eigvalsh(moved.covariances).min() > 1e-3
