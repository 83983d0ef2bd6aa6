import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from clusterflow.clustering.folds.periods import Periods, block_starts


@given(st.lists(st.integers(1, 200), min_size=6, max_size=30), st.integers(2, 6))
def test_no_block_is_empty_however_the_times_are_tied(counts, n_folds):
    times = np.repeat(np.arange(len(counts)), counts).astype(float)
    blocks = Periods(block_starts(times, n_folds)).blocks(times)
    assert np.bincount(blocks).all() and blocks.max() == n_folds - 1 and (np.diff(blocks) >= 0).all()


def test_distinct_times_give_blocks_that_differ_by_at_most_a_row():
    times = np.arange(103.0)
    assert np.ptp(np.bincount(Periods(block_starts(times, 5)).blocks(times))) <= 1


def test_a_row_is_too_late_for_the_blocks_that_start_within_the_gap():
    periods, times = Periods(np.array([10.0, 20, 30])), np.array([7, 8, 25, np.nan, 19, 35, 9])
    blocks = np.array([0, 0, 0, 0, 1, 3, -1], np.int32)
    assert periods.too_late(times, blocks, 2).tolist() == [0, 0b10, 0b110, 0b1110, 0b100, 0, 0]
