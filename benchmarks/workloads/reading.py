"""Reading a clean file, beside the readers that check nothing."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ..contest import Contest, Workload, blobs


def _reading(suffix: str, dtype: np.dtype, seed: int) -> Contest:
    import polars as pl
    import pyarrow as pa
    import pyarrow.parquet as pq
    from clusterflow.data.location import Location
    from clusterflow.data.scratch import Scratch
    from clusterflow.data.sources import open_table
    from clusterflow.job import Job

    folder = tempfile.TemporaryDirectory()  # removed when `ours`, which holds it, goes
    path = Path(folder.name) / f"table.{suffix}"
    X = blobs(1_000_000, 16, seed=seed)
    frame = pl.DataFrame((X * 1000 if dtype.kind == "i" else X).astype(dtype))
    getattr(frame, f"write_{suffix}")(path)

    def ours() -> pa.Table:
        scratch = Scratch(Location.parse(folder.name), hold_bytes=2**32, part_bytes=2**28)
        table = open_table(Job(source=path), None, lambda schema: schema.names, scratch)
        return pa.concat_tables(part.read(table.schema.names) for part in table.parts)

    def same_values(rows: pa.Table, theirs: Any) -> tuple[bool, str]:
        same = pl.DataFrame(rows).equals(pl.DataFrame(theirs))
        return same, "same values" if same else "values differ"

    peers: dict[str, Callable[[], Any]] = {"Polars": partial(getattr(pl, f"read_{suffix}"), path)}
    if suffix == "parquet":
        peers["PyArrow"] = partial(pq.read_table, path)
    return Contest(ours, peers, same_values)


WORKLOADS = [
    Workload("Read CSV, 1M × 16", 0.67, 1, partial(_reading, "csv"), ("float64", "int64")),
    Workload("Read Parquet, 1M × 16", 0.9, 1, partial(_reading, "parquet"), ("float64",)),
]
