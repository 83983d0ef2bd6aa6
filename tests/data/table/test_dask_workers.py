import os
import time

import dask
import distributed
import pytest

from clusterflow.clustering.jit import threads
from clusterflow.data.location import Location
from clusterflow.data.table.dask_workers import _local_cluster, dask_workers
from clusterflow.data.table.scratch import Scratch
from clusterflow.errors import TransientError


@pytest.mark.parametrize(("quota", "gigabytes", "n_workers"), [(4, 100, 4), (None, 8, 8), (None, 0.5, 1)])
def test_local_workers_keep_to_the_cpu_quota_and_the_memory_limit(monkeypatch, quota, gigabytes, n_workers):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(threads, "cpu_quota", lambda: quota)
    monkeypatch.setattr(distributed, "LocalCluster", dict)
    assert _local_cluster(Scratch(Location(""), 0, 1, int(gigabytes * 1e9)))["n_workers"] == n_workers


@pytest.mark.parametrize("when", ["between tasks", "during a task"])
def test_a_lost_scheduler_is_a_passing_fault(tmp_path, monkeypatch, when):
    monkeypatch.setattr(f"{dask_workers.__module__}._WAIT_SECONDS", 1)
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_kwargs": {"dashboard": False}}
    patience = dask.config.set({"distributed.comm.timeouts.connect": "1s"})
    with patience, distributed.LocalCluster(n_workers=1, processes=False, protocol="tcp://", **loopback) as cluster:
        scratch = Scratch(Location.parse(str(tmp_path)), 0, 2**20)
        connection = dask_workers(cluster.scheduler_address, scratch, lambda done, total: None)
        with pytest.raises(TransientError, match=r"scheduler .* was lost"), connection as workers:
            assert workers.map(abs, [-1]) == [1]
            if when == "between tasks":
                cluster.sync(cluster.scheduler.close)
            else:
                cluster.loop.add_callback(cluster.loop.call_later, 0.2, cluster.scheduler.close)
            workers.map(time.sleep, [1])
