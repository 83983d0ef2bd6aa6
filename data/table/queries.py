"""DuckDB queries over rows that are in memory."""

import os
from functools import cache
from typing import Any

import duckdb
import pyarrow as pa


def query(text: str, rows: Any) -> list[pa.ChunkedArray]:
    """The columns of the result of a SELECT that reads `rows`, an Arrow table or Polars frame, once under that name."""
    with _database(os.getpid()).cursor() as connection:
        connection.register("rows", rows.__arrow_c_stream__())
        return pa.table(connection.sql(text)).columns


@cache
def _database(_process: int) -> duckdb.DuckDBPyConnection:
    """One for each process. A query gets one thread: several would add the numbers in a different order each time."""
    return duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})
