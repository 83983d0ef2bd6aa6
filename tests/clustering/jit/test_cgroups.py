import os

import pytest

from clusterflow.clustering.jit import cgroups
from clusterflow.clustering.jit.threads import thread_count
from clusterflow.data.table.memory import default_memory_limit

VERSION_1 = "4:memory:/docker/a\n3:cpu,cpuacct:/docker/a\n1:name=systemd:/docker/a\n0::/"
PERIOD = {"cpu/cpu.cfs_period_us": 100000}


@pytest.fixture
def host(tmp_path, monkeypatch):
    """Makes a tree of control groups, on a machine with 64 cores."""
    monkeypatch.setattr(cgroups, "ROOT", tmp_path)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)

    def make(membership, files):
        files = {f"sys/fs/cgroup/{name}": value for name, value in files.items()} | {"proc/self/cgroup": membership}
        for name, value in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{value}\n")
        cgroups.cpu_quota.cache_clear()

    yield make
    cgroups.cpu_quota.cache_clear()


@pytest.mark.parametrize(
    ("membership", "files", "threads"),
    [
        ("0::/", {"cpu.max": "200000 100000"}, 2),
        ("0::/", {"cpu.max": "50000 100000"}, 1),
        ("0::/", {"cpu.max": "max 100000"}, 64),
        ("0::/", {"cpu.max": "12800000 100000"}, 64),
        ("0::/pod/job", {"pod/cpu.max": "250000 100000", "pod/job/cpu.max": "800000 100000"}, 3),
        ("0::/pod/job", {"pod/other/cpu.max": "100000 100000"}, 64),
        (VERSION_1, PERIOD | {"cpu/cpu.cfs_quota_us": 400000}, 4),
        (VERSION_1, PERIOD | {"cpu/cpu.cfs_quota_us": -1}, 64),
    ],
)
def test_threads_follow_the_tightest_quota_above_the_process(host, membership, files, threads):
    host(membership, files)
    assert thread_count() == threads


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/pod/job", {"pod/memory.max": 10**9, "pod/job/memory.max": "max"}),
        (VERSION_1, {"memory/memory.limit_in_bytes": 2**63, "memory/docker/a/memory.limit_in_bytes": 10**9}),
    ],
)
def test_the_default_memory_limit_follows_a_nested_group(host, membership, files):
    host(membership, files)
    assert default_memory_limit() == 6 * 10**8
