"""Reading a clean file, beside the readers that check nothing."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from clusterflow.data.table.workers import Workers

from ..contest import Contest, Workload, blobs


def _last_rows(rows: Any) -> tuple[int, list]:
    """Enough to compare. Keeping whole tables would make whoever runs first pay for fresh memory."""
    last = rows[-100:]
    return len(rows), last.to_dicts() if hasattr(last, "to_dicts") else last.to_pylist()


def _reading(suffix: str, dtype: np.dtype, seed: int) -> Contest:
    import polars as pl
    import pyarrow as pa
    import pyarrow.parquet as pq

    from clusterflow.data.location import Location
    from clusterflow.data.sources import open_table
    from clusterflow.data.table.scratch import Scratch
    from clusterflow.job import Job

    folder = tempfile.TemporaryDirectory()  # removed when `ours`, which holds it, goes
    path = Path(folder.name) / f"table.{suffix}"
    X = blobs(1_000_000, 16, seed=seed)
    frame = pl.DataFrame((X * 1000 if dtype.kind == "i" else X).astype(dtype))
    getattr(frame, f"write_{suffix}")(path)

    def ours() -> Any:
        scratch = Scratch(Location.parse(folder.name), hold_bytes=2**32, part_bytes=2**28)
        table = open_table(Job(source=path), None, lambda schema: schema.names, Workers(scratch))
        return _last_rows(pa.concat_tables(part.read(table.schema.names) for part in table.parts))

    peers: dict[str, Callable[[], Any]] = {"Polars": lambda: _last_rows(getattr(pl, f"read_{suffix}")(path))}
    if suffix == "parquet":
        peers["PyArrow"] = lambda: _last_rows(pq.read_table(path))
    return Contest(ours, peers, lambda ours, theirs: (ours == theirs, "same" if ours == theirs else "different"))


WORKLOADS = [
    Workload("Read CSV, 1M × 16", 0.67, 1, partial(_reading, "csv"), ("float64", "int64")),
    Workload("Read Parquet, 1M × 16", 0.9, 1, partial(_reading, "parquet"), ("float64",)),
]
