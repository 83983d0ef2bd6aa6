import numpy as np
import pytest

from clusterflow.clustering.core.blocks import ArrayBlocks
from clusterflow.clustering.jit.threads import parallel_map, thread_limit


def _column_sums(block):
    return (block.rows(np.arange(block.n_rows)).sum(0), block.n_rows)


@pytest.mark.parametrize("shape", [(1, 1), (65, 3), (70_001, 5)])
def test_packed_rows_come_back(shape):
    X = np.random.default_rng(0).normal(1e8, 1, shape)
    blocks = ArrayBlocks(X)
    indices = np.arange(0, len(X), 7)
    np.testing.assert_array_equal(blocks.take(indices) + blocks.origin, X[indices])
    assert blocks.total(_column_sums)[1] == len(X)


def test_sums_have_the_same_bits_on_any_number_of_threads():
    X = np.random.default_rng(0).normal(size=(100_000, 4))
    sums = []
    for count in (1, 2, 5):
        with thread_limit(count):
            sums.append(ArrayBlocks(X).total(_column_sums)[0].tobytes())
    assert len(set(sums)) == 1


def test_an_error_in_any_thread_reaches_the_caller():
    with thread_limit(4), pytest.raises(ZeroDivisionError):
        parallel_map(lambda i: 1 / (i - 17), range(40))
