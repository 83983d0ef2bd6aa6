"""`warm`: fill the kernel cache by running small jobs, so that no real one has to compile."""

import tempfile
import time
from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

import numpy as np
import polars as pl

from ..clustering.algorithms import ALGORITHMS
from ..flows.bodies import execute
from ..job import Job, option_details

_KERNEL_CHOICES = ("linkage", "splitter", "variant", "update", "init")  # options whose values have their own kernels
_FOR_EMBEDDINGS = ("auto", "graph")  # they have other kernels for many clusters of wide rows


def warm(algorithms: Sequence[str] = ()) -> Iterator[tuple[str, float]]:
    """Each algorithm's name and the seconds that it took, as it is done."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(3000, 3)) + 6 * rng.integers(3, size=(3000, 1))
    rows = pl.DataFrame(X).with_row_index("id").with_columns(household=pl.col("id") // 3, note=pl.lit("text"))
    for algorithm in algorithms or ("auto", *ALGORITHMS):
        started = time.perf_counter()
        for options, dtype in product(_variations(Job(algorithm=algorithm)), (pl.Float64, pl.Float32)):
            with tempfile.TemporaryDirectory() as out:
                job = Job(algorithm=algorithm, key="id", exclude="household", out=out, max_churn=1, **options)
                frame = rows.cast({pl.Float64: dtype})
                execute("run", job, frame[:-50])
                execute("run", job, frame)  # a continued run
        if algorithm in _FOR_EMBEDDINGS:
            for dtype in (np.float64, np.float32):
                embeddings = pl.DataFrame({"embedding": rng.normal(size=(3000, 256)).astype(dtype)})
                execute("run", Job(algorithm=algorithm, k=100), embeddings)
        yield algorithm, time.perf_counter() - started


def _variations(job: Job) -> Iterator[dict[str, Any]]:
    entry = ALGORITHMS[job.algorithms[0]]
    yield from ({}, {"group": "household"})
    if job.algorithm == Job().algorithm:
        yield {"target": ["household", "note"], "near": 0.01, "buffer": 0.02}
    for name in (name for name in _KERNEL_CHOICES if name in entry.parameters):
        yield from ({name: value} for value in option_details()[name]["choices"])
    yield from ({"metric": "manhattan"},) if "manhattan" in entry.metrics else ()
