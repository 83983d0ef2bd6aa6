import numpy as np
import pytest
from scipy.spatial.distance import cdist
from topics import topics

from clusterflow.clustering import KMeans
from clusterflow.clustering.core.blocks import ArrayBlocks, pack_block, untiled
from clusterflow.clustering.kmeans.screen import first_screen, is_screened, next_screen
from clusterflow.clustering.kmeans.tally import tally
from clusterflow.clustering.rules.centre import NearestCentre

SHAPE, K = (700, 70), 200
TABLES = {
    "cloud": lambda rng: rng.normal(size=SHAPE),
    "topics": lambda rng: topics([70] * 10, 70)[0].astype(float),
    "ties": lambda rng: rng.random(SHAPE) < 0.3,
    "near ties": lambda rng: (rng.random(SHAPE) < 0.3) + rng.normal(0, 1e-7, SHAPE),
    "far apart": lambda rng: rng.normal(size=SHAPE) + 1e5 * rng.integers(2, size=(SHAPE[0], 1)),
    "an outlier": lambda rng: rng.normal(size=SHAPE) * np.where(np.arange(SHAPE[0]) == 500, 1e45, 1)[:, None],
}


@pytest.mark.parametrize("name", TABLES)
@pytest.mark.parametrize("scale", [1.0, 1e-60, 1e60])
def test_every_pass_finds_the_nearest_centres_as_they_creep_and_jump(name, scale):
    rng = np.random.default_rng(0)
    X, weights = TABLES[name](rng) * scale, rng.uniform(0.5, 2, SHAPE[0])
    block, centres = pack_block(X, np.zeros(SHAPE[1]), 0, np.float64, weights), X[:K]
    screen = first_screen(centres, X.dtype, sort=True)
    for step in range(6):
        known, squares = tally(block, centres, 2, screen=screen), cdist(X, centres, "sqeuclidean")
        labels = known.labels[: len(X)]
        np.testing.assert_allclose(squares[np.arange(len(X)), labels], squares.min(axis=1), rtol=1e-13)
        assert known.cost == pytest.approx(squares.min(axis=1) @ weights, rel=1e-12, abs=0)
        np.testing.assert_allclose(known.sums[:, -1], np.bincount(labels, weights, K), atol=1e-9)
        centres = centres + 0.02 * (centres[rng.permutation(K)] - centres) * (step % 2)
        centres[rng.integers(K)] = X[rng.integers(K, 500)]
        screen = next_screen(centres, screen)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_screened_iterations_are_those_of_plain_lloyd(dtype):
    X = topics([150] * 10, 130)[0].astype(dtype)
    assert is_screened((150, 130), X.dtype, 2)
    centres = X[:150].astype(float)
    for _ in range(4):
        labels = cdist(X, centres).argmin(axis=1)
        centres = np.array([X[labels == k].mean(axis=0, dtype=float) for k in range(150)])
    model = KMeans(150, init=X[:150], max_iter=4, tol=0).fit(X)
    np.testing.assert_allclose(model.cluster_centers_, centres, atol=1e-6)
    assert (model.labels_ == cdist(X, centres).argmin(axis=1)).all()
    assert (model.predict(X) == model.labels_).all()
    nearest, following = np.sort(cdist(X, centres))[:, :2].T
    np.testing.assert_allclose(NearestCentre(centres).assign(X).confidence, 1 - nearest / following, atol=1e-9)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", [(64, 32), (5, 40), (1100, 37)])
def test_wide_rows_are_packed_and_unpacked_whole(dtype, shape):
    X = np.random.default_rng(0).normal(size=shape).astype(dtype)
    blocks = ArrayBlocks(X)
    expected = (X - blocks.origin).astype(dtype)
    assert (np.concatenate([untiled(block.tiles, block.n_rows) for block in blocks.blocks]) == expected).all()
    assert (blocks.take_all() == expected).all()
