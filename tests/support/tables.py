"""Tables to cluster, and ways to run the product on them and read what it published."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl

from clusterflow.clustering import algorithms

ALGORITHMS = list(algorithms.ALGORITHMS)
COMMAND = [sys.executable, "-P", "-m", "clusterflow"]


def blobs(sizes=(300, 200, 100), seed=0, first_id=0, centres=None):
    """Far-apart blobs in x and y, in random order, with an id and the blob's name."""
    rng = np.random.default_rng(seed)
    centres = np.array(centres or [(20 * (i % 3), 20 * (i // 3) + 7 * (i % 3) ** 2) for i in range(len(sizes))], float)
    blob = rng.permutation(np.repeat(np.arange(len(sizes)), sizes))
    x, y = (centres[blob] + rng.normal(size=(len(blob), 2))).T
    return pl.DataFrame({"id": first_id + np.arange(len(blob)), "x": x, "y": y, "blob": [f"b{i}" for i in blob]})


def customers(n_rows, seed=0, first_id=0):
    """Skewed, dependent columns with no gaps."""
    rng = np.random.default_rng(seed)
    wealth, age = rng.normal(size=n_rows), rng.uniform(18, 80, n_rows)
    return pl.DataFrame(
        {
            "id": first_id + np.arange(n_rows),
            "age": age,
            "income": np.exp(10 + 0.5 * wealth + 0.01 * age),
            "spend": np.exp(6 + 0.3 * wealth + 0.5 * rng.normal(size=n_rows)),
            "visits": rng.gamma(2 + np.exp(0.4 * wealth), 3),
        }
    )


def next_day(rows, new_rows, seed=1):
    """2 % of the rows deleted, and `new_rows` added."""
    return pl.concat([rows.sample(fraction=0.98, seed=seed), new_rows])


def published(out, key="id"):
    return pl.read_parquet(Path(out) / "latest" / "labels", hive_partitioning=True).sort(key)


def record(out):
    return json.loads((Path(out) / "latest" / "run.json").read_text())


def by_key(labels, column="cluster", key="id"):
    return dict(labels.select(key, column).rows())


def command(*arguments, **settings):
    """Run the command line in a process of its own."""
    return subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=300, **settings)
