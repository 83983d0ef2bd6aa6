import threading

import pytest

from clusterflow.clustering.jit.threads import parallel_map, thread_count, thread_limit, warm_up


def test_items_that_run_at_once_share_the_threads():
    with thread_limit(8):
        assert parallel_map(lambda _: thread_count(), range(9)) == [1] * 9
        assert parallel_map(lambda _: thread_count(), range(9), at_once=2) == [4] * 9
        assert parallel_map(lambda _: thread_count(), range(9), at_once=1) == [8] * 9


def test_the_earliest_items_error_is_raised_though_a_later_one_came_first():
    later_failed = threading.Event()

    def fail(item):
        if item:
            later_failed.set()
        later_failed.wait(10)
        raise ValueError(item)

    with thread_limit(2), pytest.raises(ValueError, match="0"):
        parallel_map(fail, range(2))


def test_warming_up_takes_another_thread_only_where_the_limit_allows_one():
    threads, done = [], threading.Event()
    with thread_limit(1):
        warm_up(lambda: threads.append("past the limit"))
    with thread_limit(2):
        warm_up(lambda: threads.append(threading.current_thread()), done.set)
    assert done.wait(30)
    assert len(threads) == 1 and threads[0] is not threading.current_thread()
