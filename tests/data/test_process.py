"""A run as a guest in its caller's process."""

import os
import subprocess
import sys

import pyarrow as pa
import pytest
from threadpoolctl import threadpool_info, threadpool_limits

from clusterflow.clustering.jit import threads
from clusterflow.job import Job
from clusterflow.tasks.open_run import open_run

GUEST = """
import csv, ctypes, os, sys
import clusterflow

class Libc(ctypes.CDLL):
    def __getattr__(self, name):
        assert name != "mallopt"
        return super().__getattr__(name)

ctypes.CDLL = Libc
before = dict(os.environ), csv.field_size_limit()
clusterflow.run("sample:usarrests", k=2, threads=1, dask="local")
assert (dict(os.environ), csv.field_size_limit()) == before, set(os.environ.items()) ^ set(before[0].items())
"""
FORK = """
import os, signal, clusterflow
clusterflow.run("sample:usarrests", k=2)
if not os.fork():
    signal.alarm(60)
    try:
        clusterflow.run("sample:usarrests", k=2)
    except clusterflow.ClusterflowError as error:
        print(error, flush=True)
    os._exit(0)
os.wait()
"""


def python(program):
    ours = ("DO_NOT_TRACK", "PREFECT_SERVER_ANALYTICS_ENABLED")
    environment = {name: value for name, value in os.environ.items() if name not in ours}
    done = subprocess.run([sys.executable, "-c", program], env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_a_run_leaves_the_allocator_the_environment_and_csv_as_it_found_them():
    python(GUEST)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="there is no fork")
def test_a_forked_child_is_told_to_spawn():
    assert "Spawn it instead" in python(FORK)


@pytest.mark.parametrize(("asked", "quota"), [(1, None), (None, 1)])
def test_arrow_and_blas_keep_to_the_threads_for_the_length_of_a_run(monkeypatch, request, asked, quota):
    def counts():
        return {pa.cpu_count(), *(pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas")}

    monkeypatch.setattr(threads, "cpu_quota", lambda: quota)
    request.addfinalizer(lambda count=pa.cpu_count(): pa.set_cpu_count(count))  # noqa: B008
    pa.set_cpu_count(2)
    with threadpool_limits(2, "blas"):
        with open_run(Job(threads=asked)):
            assert counts() == {1}
        assert counts() == {2}
