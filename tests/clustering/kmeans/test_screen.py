import numpy as np
import pytest

from clusterflow.clustering.core.blocks import pack_block
from clusterflow.clustering.kmeans import tally as module
from clusterflow.clustering.kmeans.screen import screen_for
from clusterflow.clustering.kmeans.tally import tally

SHAPE = (700, 70)
TABLES = {
    "cloud": lambda rng: rng.normal(size=SHAPE),
    "ties": lambda rng: rng.random(SHAPE) < 0.3,
    "near ties": lambda rng: (rng.random(SHAPE) < 0.3) + rng.normal(0, 1e-7, SHAPE),
    "far apart": lambda rng: rng.normal(size=SHAPE) + 1e5 * rng.integers(2, size=(SHAPE[0], 1)),
    "tiny": lambda rng: rng.normal(0, 1e-12, SHAPE),
    "an outlier": lambda rng: rng.normal(size=SHAPE) * np.where(np.arange(SHAPE[0]) == 500, 1e45, 1)[:, None],
}


@pytest.mark.parametrize("name", TABLES)
@pytest.mark.parametrize("scale", [1.0, 1e-60, 1e60])
def test_the_screen_changes_no_bit(monkeypatch, name, scale):
    X = TABLES[name](np.random.default_rng(0)) * scale
    block, centres = pack_block(X, np.zeros(SHAPE[1]), 0, np.float64), X[:101]
    assert screen_for(centres, 2) is not None
    screened = tally(block, centres, 2, resume=False)
    monkeypatch.setattr(module, "screen_for", lambda *_: None)
    exact = tally(block, centres, 2, resume=False)
    assert np.array_equal(screened.labels, exact.labels) and screened.cost == exact.cost
