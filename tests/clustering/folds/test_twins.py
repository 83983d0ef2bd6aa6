import numpy as np
import pytest

from clusterflow.clustering.core.metrics import Metric
from clusterflow.clustering.folds.twins import find_twins


def twins_of(X, metric="euclidean", embedded=False):
    metric = Metric.named(metric)
    return find_twins(metric.prepare(X), np.arange(len(X)), metric, embedded)


@pytest.mark.parametrize("width", [1, 2, 4, 16])
@pytest.mark.parametrize("shape", [np.positive, np.exp, lambda X: np.round(3 * X)], ids=["normal", "skewed", "rounded"])
def test_rows_that_are_near_by_chance_are_no_twins(width, shape):
    draws = (shape(np.random.default_rng(seed).normal(size=(400, width))) for seed in range(5))
    assert np.mean([twins_of(X).reach >= 0 for X in draws]) < 0.005


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
@pytest.mark.parametrize(("originals", "copies", "noise"), [(20, 1, 0), (40, 1, 0.01), (400, 1, 0.01), (10, 12, 0.01)])
def test_copies_are_found_and_the_radius_covers_them(originals, copies, noise, metric):
    for seed in range(5):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(400, 8))
        offsets = noise * rng.normal(size=(originals * copies, 8))
        found = twins_of(np.vstack([X, np.tile(X[:originals], (copies, 1)) + offsets]), metric)
        assert (found.reach[400:] >= 0).all() and np.count_nonzero(found.reach[originals:400] >= 0) <= 10
        assert np.linalg.norm(offsets, Metric.named(metric).p, axis=1).max() <= found.radius < 1.5


def test_in_an_embedding_near_rows_are_twins_though_their_topic_is_dense():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(6, 48))[np.arange(400) % 6] + 0.6 * rng.normal(size=(400, 48))
    found = twins_of(np.vstack([X, X[:30] + 0.2 * rng.normal(size=(30, 48))]), "cosine", embedded=True)
    assert np.flatnonzero(found.reach >= 0).tolist() == [*range(30), *range(400, 430)]


@pytest.mark.parametrize("X", [np.ones((50, 3)), np.eye(3)])
def test_too_few_different_rows_give_no_verdict(X):
    assert twins_of(X) is None
