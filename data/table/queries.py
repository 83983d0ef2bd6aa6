"""DuckDB queries over rows that are in memory."""

import os
from collections.abc import Sequence
from functools import cache

import duckdb
import numpy as np
import polars as pl
import pyarrow as pa

from .frames import as_polars


def query(text: str, rows: pl.DataFrame) -> list[pl.Series]:
    """The columns of the result of a SELECT that reads `rows` once, under that name."""
    with query_database().cursor() as connection:
        connection.register("rows", rows.__arrow_c_stream__())
        found = pa.RecordBatchReader.from_stream(connection.sql(text)).read_all()  # pa.table would import pandas
    return as_polars(found.rename_columns(list(map(str, range(found.num_columns))))).get_columns()


def as_rows(columns: Sequence[np.ndarray], **others: np.ndarray) -> pl.DataFrame:
    """The columns under the names that the queries look for, with null for NaN."""
    named = (pl.Series(f"x{at}", each, nan_to_null=bool(np.isnan(each).any())) for at, each in enumerate(columns))
    return pl.DataFrame([*map(pl.Series, others, others.values()), *named])


def query_database() -> duckdb.DuckDBPyConnection:
    """One for each process. A query gets one thread: several would add the numbers in a different order each time."""
    return _database(os.getpid())


@cache
def _database(_process: int) -> duckdb.DuckDBPyConnection:
    return duckdb.connect(config={"threads": 1, "autoinstall_known_extensions": False})
