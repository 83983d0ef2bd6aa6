import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import logsumexp, softmax
from scipy.stats import multivariate_normal

from clusterflow.clustering.core.blocks import ArrayBlocks
from clusterflow.clustering.jit.threads import thread_limit
from clusterflow.clustering.mixture.em import EM
from clusterflow.clustering.mixture.gaussians import Components
from clusterflow.clustering.mixture.models import MODELS, models_named
from clusterflow.clustering.mixture.variance_floor import variance_floor


def started(X, model, k, blocks=ArrayBlocks):
    em = EM(blocks(X), variance_floor(X))
    spread = np.tile(X.var(0, dtype=np.float64), (k, 1))
    return em, em.begin(model, Components(np.full(k, 1 / k), X[:k] - em.blocks.origin, spread))


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("name", ["full", "diag"])
@pytest.mark.parametrize(("n", "d"), [(7, 1), (65, 2), (600, 5), (20_001, 8), (300, 19)])
def test_one_pass_matches_the_textbook_formulas(n, d, name, dtype):
    X = np.random.default_rng(0).normal(size=(n, d)).astype(dtype)
    em, mixture = started(X, *models_named(name), 3)
    mixture = em.run(mixture, 1, 0).state
    rule = mixture.rule(em.blocks.origin)
    parts = zip(rule.weights, rule.means, rule.covariances, strict=True)
    scores = np.column_stack([np.log(w) + multivariate_normal(m, c).logpdf(X) for w, m, c in parts])
    shares = softmax(scores, axis=1)
    scatters = np.array([np.cov(X.T, aweights=share, bias=True).reshape(d, d) for share in shares.T])

    objective, observed = em.expect(mixture)
    close = {"rtol": 0, "atol": 1e-10 if dtype == np.float64 else 5e-5}
    np.testing.assert_allclose(-objective, logsumexp(scores, axis=1).mean(), **close)
    np.testing.assert_allclose(observed.weights, shares.mean(0), **close)
    np.testing.assert_allclose(observed.means + em.blocks.origin, shares.T @ X / shares.sum(0)[:, None], **close)
    np.testing.assert_allclose(observed.matrices(), scatters * (np.eye(d) if name == "diag" else 1), **close)
    np.testing.assert_allclose(em.expect(mixture, diagonal=False)[1].covariances, scatters, **close)


@pytest.mark.parametrize("model", MODELS, ids=lambda model: model.name)
@given(seed=st.integers(0, 999), n=st.integers(4, 80), d=st.integers(1, 6), k=st.integers(1, 4), rounded=st.booleans())
@settings(max_examples=15)
def test_the_likelihood_never_falls(model, seed, n, d, k, rounded):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, d)) @ rng.normal(size=(d, d)) + 3 * rng.integers(3, size=(n, 1))
    em, mixture = started(X.round() if rounded else X, model, k)
    history = em.run(mixture, 12, 0).history
    assert np.isfinite(history).all()
    assert np.diff(history).max() < 1e-6


@pytest.mark.parametrize("model", MODELS, ids=lambda model: model.name)
def test_covariances_share_what_the_letters_say_and_no_more(model):
    rng = np.random.default_rng(0)
    X = np.vstack([rng.normal(size=(100, 3)) @ rng.normal(size=(3, 3)) + 20 * i for i in range(2)])
    em, mixture = started(np.roll(X, -99, axis=0), model, 2)
    first, second = covariances = em.run(mixture, 30, 0).state.moments.matrices()
    volumes = np.linalg.det(covariances) ** (1 / 3)
    shapes = np.linalg.eigvalsh(covariances) / volumes[:, None]
    assert np.isclose(*volumes) == (model.volume == "E")
    assert np.allclose(*shapes) == (model.shape != "V")
    assert np.allclose(shapes, 1) == (model.shape == "I")
    assert np.allclose(first @ second, second @ first) == (model.axes != "V")
    assert np.allclose(first, np.diag(first.diagonal())) == (model.axes == "I")


class RemoteBlocks(ArrayBlocks):
    """Everything crosses a pickle, as it does on its way to a worker."""

    def map(self, function, *arguments):
        function, arguments = pickle.loads(pickle.dumps((function, arguments)))
        return super().map(function, *arguments)


def test_neither_threads_nor_workers_change_a_bit():
    X = np.random.default_rng(0).normal(size=(40_000, 4)).astype(np.float32)
    histories = []
    for threads, blocks in ((1, ArrayBlocks), (4, RemoteBlocks)):
        with thread_limit(threads):
            em, mixture = started(X, MODELS[-1], 3, blocks)
            histories.append(em.run(mixture, 5, 0).history)
    assert histories[0] == histories[1]
