import numpy as np
import pytest

from clusterflow.clustering.core.matching import Overlap, match_ids
from clusterflow.clustering.core.moments import Moments


def test_a_few_strays_do_not_pass_on_an_id():
    overlaps = [Overlap(0, 1, 480), Overlap(7, 0, 3)]
    assert match_ids(overlaps, {0: 500, 7: 300}, np.array([400, 480, 900]), next_id=9).tolist() == [10, 0, 9]


def test_moments_of_pieces_add_up_far_from_the_origin():
    rng = np.random.default_rng(0)
    values, labels = rng.normal(1e9, 1, (500, 2)), rng.integers(-1, 3, 500).astype(np.int32)
    values[::7, 1] = np.nan
    moments = Moments.of(values[:100], labels[:100], 3) + Moments.of(values[100:], labels[100:], 3)
    for cluster in range(3):
        assert moments.deviation[cluster] == pytest.approx(np.nanstd(values[labels == cluster] - 1e9, 0, ddof=1))
