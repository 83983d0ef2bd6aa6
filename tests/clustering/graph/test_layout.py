import numpy as np
import pytest
from topics import topics

from clusterflow.clustering.graph.layout import neighbour_map
from clusterflow.clustering.neighbours.graph import nearest_neighbours


def test_each_of_many_topics_lies_together_on_the_map():
    X, labels = topics([40] * 20)
    positions = neighbour_map(X)
    assert (labels[nearest_neighbours(positions, 10).indices] == labels[:, None]).mean() > 0.97
    assert (neighbour_map(X) == positions).all()


@pytest.mark.parametrize("n_distinct", [1, 2, 3, 20])
def test_copies_share_a_finite_position(n_distinct):
    positions = neighbour_map(topics([n_distinct])[0].repeat(2, axis=0))
    assert np.isfinite(positions).all()
    assert (positions[::2] == positions[1::2]).all()
    assert len(np.unique(positions, axis=0)) == n_distinct
