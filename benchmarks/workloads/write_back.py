"""Write-back to PostgreSQL, against the least that the driver must do. Starts the tests' own server."""

import itertools
import json
import tempfile
from contextlib import ExitStack
from multiprocessing.util import Finalize
from typing import Any

import numpy as np

from ..contest import Contest, Workload
from ..servers import Servers

_ROWS = 1_000_000


def _labels(seed: int) -> Any:
    import pyarrow as pa

    rng = np.random.default_rng(seed)
    return pa.table(
        {
            "id": np.arange(_ROWS),
            "cluster": rng.integers(0, 10, _ROWS, np.int32),
            "cluster_status": pa.repeat("ok", _ROWS),
            "cluster_distance": rng.random(_ROWS),
            "cluster_confidence": rng.random(_ROWS),
            "fold": rng.integers(0, 5, _ROWS, np.int32),
        }
    )


def _prepare(dtype: np.dtype, seed: int) -> Contest:
    import pyarrow.parquet as pq
    from adbc_driver_postgresql import dbapi

    from clusterflow.data.databases.write_back import Destination
    from clusterflow.data.location import Location
    from clusterflow.data.store.partitions import write_partitions
    from clusterflow.data.store.store import open_store
    from clusterflow.data.store.stored_run import StoredRun
    from clusterflow.job import Job

    stack = ExitStack()
    Finalize(None, stack.close, exitpriority=0)  # atexit does not run in the process that times a workload
    url, labels = Servers(stack).postgres, _labels(seed)
    folder = Location.parse(stack.enter_context(tempfile.TemporaryDirectory()))
    job = Job(source=url, table="orders", key="id", out=str(folder), write_to=url)
    write_partitions(labels, folder / "labels", ["cluster"], "run-0.parquet")
    pq.write_table(labels.group_by("cluster").aggregate([("id", "count")]), f"{folder}/clusters.parquet")
    with dbapi.connect(url, autocommit=True) as connection, connection.cursor() as cursor:
        cursor.adbc_ingest("orders", labels.select(["id"]))
        cursor.adbc_ingest("bare", labels.slice(0, 0))
    run_ids, store = itertools.count(), open_store(str(folder))
    stack.enter_context(store.exclusive())

    def ours() -> str:
        record = {"run_id": str(next(run_ids)), "command": "run", "added_columns": labels.column_names[1:]}
        record |= {"rows": _ROWS, "folds": None}
        (folder / "run.json").write_bytes(json.dumps({"format_version": 1, "job": job.options(), **record}).encode())
        Destination(store, job).write(StoredRun(folder))
        return "orders_clusters"

    def bare() -> str:
        with dbapi.connect(url) as connection, connection.cursor() as cursor:
            cursor.adbc_ingest("stage", labels, temporary=True)
            cursor.execute("DELETE FROM bare")
            cursor.execute("INSERT INTO bare SELECT * FROM stage")
            connection.commit()
        return "bare"

    def same_rows(*tables: str) -> tuple[bool, str]:
        with dbapi.connect(url) as connection, connection.cursor() as cursor:
            sums = [cursor.execute(f"SELECT count(*), sum(id * cluster) FROM {table}").fetchone() for table in tables]
        return sums[0] == sums[1], f"{sums[0][0]:,} rows"

    return Contest(ours, {"ADBC ingest and swap": bare}, same_rows)


WORKLOADS = [Workload("Write-back to PostgreSQL, 1M labels", 0.67, 1, _prepare, ("float64",))]
