"""Tables of numbers and categories: a default job beside a one-hot k-means script, and a fit beside mixed models."""

from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow.parquet as pq

import clusterflow

from ..contest import Contest, Timed, Workload
from ..processes import CLUSTERFLOW, PYTHON, finish, new_path

_K_MAX, _GROUPS, _STEP = 12, 6, 250_000
_SCRIPT = f"""
import sys
import numpy as np, polars as pl
from sklearn.cluster import KMeans
rows, numbers = pl.read_parquet(sys.argv[1]), pl.selectors.float()
scaled = rows.select((numbers - numbers.mean()) / numbers.std())
X = scaled.hstack(rows.select(pl.selectors.string()).to_dummies()).to_numpy(order="c")
fits = [KMeans(k, n_init=1, random_state=0).fit(X) for k in range(2, {_K_MAX + 1})]
curve = np.array([fit.inertia_ for fit in fits])
labels = fits[np.argmax(np.linspace(curve[0], curve[-1], len(curve)) - curve)].labels_
rows.select("id", cluster=labels).write_parquet(sys.argv[2], partition_by="cluster")
"""


def mixed_file(n_rows: int, seed: int) -> Path:
    """10 numbers, 3 of them long-tailed, and 10 categories of 3 to 12 levels. A row's group is its id modulo 6."""
    rng, path, writer = np.random.default_rng(seed), new_path(".parquet"), None
    means, usual = rng.normal(0, 3, (10, _GROUPS)), rng.random((10, _GROUPS))
    for start in range(0, n_rows, _STEP):
        ids = np.arange(start, min(start + _STEP, n_rows))
        columns = {"id": pl.Series(ids)}
        for j, letter in enumerate("abcdefghij"):
            values = rng.normal(means[j, ids % _GROUPS])
            shares = np.where(rng.random(len(ids)) < 0.6, usual[j, ids % _GROUPS], rng.random(len(ids)))
            columns[f"amount_{letter}"] = pl.Series(np.exp(values / 3) if j < 3 else values)
            columns[f"sort_{letter}"] = pl.Series([f"level {i}" for i in range(3 + j)])[(shares * (3 + j)).astype(int)]
        table = pl.DataFrame(columns).to_arrow()
        writer = writer or pq.ParquetWriter(path, table.schema)
        writer.write_table(table)
    assert writer
    writer.close()
    return path


def _at_least_as_good(own: float, other: float) -> tuple[bool, str]:
    return own >= other - 0.001, f"adjusted Rand index {own:.3f} against {other:.3f}"


def _agreement(labels: Path) -> float:
    from sklearn.metrics import adjusted_rand_score

    rows = pl.read_parquet(labels, hive_partitioning=True, columns=["id", "cluster"])
    return adjusted_rand_score(rows["id"] % _GROUPS, rows["cluster"])


def _contest(n_rows: int, dtype: np.dtype, seed: int) -> Contest:
    source = mixed_file(n_rows, seed)

    def ours() -> Timed:
        done = finish([*CLUSTERFLOW, "run", source, "--key", "id", "--out", out := new_path(), "--keep", "keys"])
        return Timed(done.seconds, out / "latest" / "labels")

    def script() -> Timed:
        return Timed(finish([*PYTHON, "-c", _SCRIPT, source, out := new_path()]).seconds, out)

    def quality(ours: Path, peer: Path) -> tuple[bool, str]:
        return _at_least_as_good(_agreement(ours), _agreement(peer))

    return Contest(ours, {"Polars + sklearn script": script}, quality)


def _at_given_k(n_rows: int, dtype: np.dtype, seed: int) -> Contest:
    from kmodes.kprototypes import KPrototypes
    from sklearn.metrics import adjusted_rand_score
    from stepmix.stepmix import StepMix

    rows, floats = pl.read_parquet(mixed_file(n_rows, seed)), pl.selectors.float()
    numbers = rows.select((floats - floats.mean()) / floats.std())
    X = numbers.hstack(rows.select(pl.selectors.string().rank("dense") - 1)).to_numpy()
    n_numbers, n_categories = numbers.width, X.shape[1] - numbers.width
    measurement = {
        "numbers": {"model": "gaussian_diag", "n_columns": n_numbers},
        "categories": {"model": "categorical", "n_columns": n_categories},
    }

    def quality(ours: np.ndarray, peer: np.ndarray) -> tuple[bool, str]:
        return _at_least_as_good(*(adjusted_rand_score(rows["id"] % _GROUPS, labels) for labels in (ours, peer)))

    prototypes = KPrototypes(_GROUPS, n_init=1, random_state=0)
    peers = {
        "StepMix": lambda: StepMix(_GROUPS, measurement=measurement, random_state=0, progress_bar=0).fit(X).predict(X),
        "kmodes": lambda: prototypes.fit(X, categorical=list(range(n_numbers, X.shape[1]))).labels_,
    }
    return Contest(lambda: clusterflow.run(rows, key="id", k=_GROUPS, folds=0).labels["cluster"], peers, quality)


WORKLOADS = [
    Workload("Default job, 1M × (10 + 10)", 4, 8, partial(_contest, 1_000_000), ("float64",)),
    Workload("Mixed types, 100k × (10 + 10), K 6", 20, 100, partial(_at_given_k, 100_000), ("float64",)),
]
