import numpy as np
import pytest
from scipy.spatial.distance import cdist

from clusterflow.clustering import KMeans
from clusterflow.clustering.kmeans import sample
from clusterflow.clustering.kmeans.swaps import best_splits, swapped


def blobs(k, width, rng, size=20):
    labels = np.arange(k).repeat(size)
    centres = np.outer(np.arange(k), np.eye(width)[0]) * 30
    return (centres + rng.normal(size=(k, width)) * 5)[labels] + rng.normal(size=(len(labels), width)), labels


def within(X, weights, labels):
    means = np.array([np.average(X[labels == k], 0, weights[labels == k]) for k in np.unique(labels)])
    return np.square(X - means[np.unique(labels, return_inverse=True)[1]]).sum(axis=1) @ weights


@pytest.mark.parametrize("width", [2, 37])
def test_a_split_parts_two_unequal_groups_and_knows_what_it_saves(width):
    rng = np.random.default_rng(0)
    X, truth = (part[15:] for part in blobs(2, width, rng))
    weights, one = rng.uniform(0.5, 2, len(X)), np.zeros(len(X), np.int32)
    means, savings, shifts = best_splits(X, weights, one, np.vstack([X[0], X[1]]))
    assert savings == pytest.approx([within(X, weights, one) - within(X, weights, truth), 0])
    expected = [np.average(X[truth == k], 0, weights[truth == k]) for k in range(2)]
    assert cdist(expected, means[0] + shifts[0]).min(axis=1).max() < 1e-9


@pytest.mark.parametrize("seed", range(5))
def test_swaps_save_at_least_what_they_promise(seed):
    rng = np.random.default_rng(seed)
    X, weights = blobs(30, 20, rng)[0], rng.uniform(0.5, 2, 600)
    labels = cdist(X, start := X[rng.choice(600, 30, replace=False)]).argmin(axis=1)
    centres, saved = swapped(X, weights, labels, start)
    assert saved > 0
    assert cdist(X, centres, "sqeuclidean").min(axis=1) @ weights <= (within(X, weights, labels) - saved) * (1 + 1e-9)


@pytest.mark.parametrize("seed", range(4))
def test_a_costly_search_finds_every_one_of_many_groups_without_a_breath(monkeypatch, seed):
    monkeypatch.setattr(sample, "_CHEAP_TERMS", 1000)
    X, truth = blobs(120, 130, np.random.default_rng(seed), size=30)
    assert KMeans(120, random_state=seed).fit(X).inertia_ == pytest.approx(within(X, np.ones(len(X)), truth))


def test_a_costly_search_uses_every_centre_among_piles_of_copies(monkeypatch):
    monkeypatch.setattr(sample, "_CHEAP_TERMS", 1000)
    X = np.random.default_rng(0).normal(size=(40, 130)).repeat([3000] + [1] * 39, axis=0)
    assert KMeans(40).fit(X).inertia_ < 1e-20
