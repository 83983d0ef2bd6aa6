"""A default job on numbers and categories, beside a one-hot k-means script with the same sweep.

`python -m benchmarks.workloads.mixed_job ROWS LIMIT` instead streams such a table under a memory limit.
"""

import json
import sys
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow.parquet as pq

from ..contest import Contest, Timed, Workload
from ..processes import CLUSTERFLOW, PYTHON, Finished, finish, new_path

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


def _ours(source: Path, out: Path, *flags: object) -> Finished:
    return finish([*CLUSTERFLOW, "run", source, "--key", "id", "--out", out, "--k-max", _K_MAX, "--json", *flags])


def _agreement(labels: Path) -> float:
    from sklearn.metrics import adjusted_rand_score

    rows = pl.read_parquet(labels, hive_partitioning=True, columns=["id", "cluster"])
    return adjusted_rand_score(rows["id"] % _GROUPS, rows["cluster"])


def _contest(n_rows: int, dtype: np.dtype, seed: int) -> Contest:
    source = mixed_file(n_rows, seed)

    def ours() -> Timed:
        return Timed(_ours(source, out := new_path(), "--keep", "keys").seconds, out / "latest" / "labels")

    def script() -> Timed:
        return Timed(finish([*PYTHON, "-c", _SCRIPT, source, out := new_path()]).seconds, out)

    def quality(ours: Path, peer: Path) -> tuple[bool, str]:
        own, other = _agreement(ours), _agreement(peer)
        return own >= other - 0.001, f"adjusted Rand index {own:.3f} against {other:.3f}"

    return Contest(ours, {"Polars + sklearn script": script}, quality)


WORKLOADS = [Workload("Mixed job, 1M × (10 + 10), K to 12", 4, 8, partial(_contest, 1_000_000), ("float64",))]

if __name__ == "__main__":
    done = _ours(mixed_file(int(sys.argv[1]), seed=3), new_path(), "--memory-limit", sys.argv[2])
    print(f"K = {json.loads(done.output)['k']}: {done}")
