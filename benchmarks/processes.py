"""Runs a command in a process of its own, and measures it."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import pyarrow.parquet as pq

from .contest import blobs

CLUSTERFLOW = [str(Path(sys.executable).with_name("clusterflow"))]
PLAIN_KMEANS = ("--algorithm", "kmeans", "--scale", "zscore")  # the work that the peers' scripts do
PYTHON = [sys.executable, "-P"]
_FOLDER = tempfile.TemporaryDirectory(prefix="clusterflow-benchmark-")


class Finished(NamedTuple):
    seconds: float
    peak_mb: float  # resident
    output: str

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.peak_mb:,.0f} MB"


def finish(command: list[Any], **environment: str) -> Finished:
    # A fresh, small parent: on Linux a child's peak size starts at its parent's.
    watcher = (
        "import resource, subprocess, sys, time; started = time.perf_counter(); "
        "status = subprocess.call(sys.argv[1:]); "
        "print(time.perf_counter() - started, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss); sys.exit(status)"
    )
    settings = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"} | environment
    arguments = [sys.executable, "-S", "-c", watcher, *map(str, command)]
    done = subprocess.run(arguments, env=settings, cwd=_FOLDER.name, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr.strip().splitlines()[-1])
    output, _, last = done.stdout.rstrip().rpartition("\n")
    seconds, peak = map(float, last.split())
    return Finished(seconds, peak / (1e6 if sys.platform == "darwin" else 1e3), output)


def peer_command(**settings: Any) -> list[Any]:
    """Runs peer_job.py."""
    return [*PYTHON, Path(__file__).with_name("peer_job.py"), json.dumps(settings, default=str)]


def unslow_the_peers() -> None:
    """Some machines pin OpenBLAS to an older processor."""
    for setting in ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE"):
        os.environ.pop(setting, None)


def new_path(suffix: str = "") -> Path:
    """In a folder that goes when this process ends."""
    return Path(_FOLDER.name, f"{time.monotonic_ns()}{suffix}")


def blob_file(
    n_rows: int, n_features: int, dtype: Any, seed: int, id_of: Callable[[np.ndarray], np.ndarray] = lambda row: row
) -> Path:
    """A Parquet file of blobs with an id, made a million rows at a time so that it may be larger than memory."""
    path, step = new_path(".parquet"), 1_000_000
    writer = None
    for start in range(0, n_rows, step):
        X = blobs(min(step, n_rows - start), n_features, dtype=dtype, seed=seed, draw=start // step)
        rows = pl.DataFrame(X, [f"x{j}" for j in range(n_features)], orient="row")
        table = rows.insert_column(0, pl.Series("id", id_of(np.arange(start, start + len(X))))).to_arrow()
        writer = writer or pq.ParquetWriter(path, table.schema, use_dictionary=False)
        writer.write_table(table, row_group_size=250_000)
    assert writer
    writer.close()
    os.sync()  # or whoever is timed first would share the disk with this file
    return path
