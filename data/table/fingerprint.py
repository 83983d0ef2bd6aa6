"""A hash of a whole table, to tell whether a scheduled run has anything new to do."""

import hashlib
from collections.abc import Sequence
from functools import partial

import numpy as np
import polars as pl
import pyarrow as pa

from ...clustering.jit.threads import parallel_ranges
from .frames import as_polars, polars_type
from .parts import CHUNK_ROWS, Part
from .row_hashes import hash_rows
from .table import Table


def fingerprint(table: Table) -> str:
    """Of the names, types, values and row order. It is a sum over the rows, so the cut into parts cannot matter."""
    sums = table.map(partial(_part_sum, table.schema.names), table.starts)
    columns = [(field.name, str(field.type)) for field in table.schema]
    return hashlib.sha256(repr((columns, table.n_rows, sum(sums) % 2**64)).encode()).hexdigest()[:32]


def _part_sum(columns: Sequence[str], part: Part, first: int) -> int:
    rows = _in_polars_types(part.read(columns))

    def chunk_sum(start: int, stop: int) -> int:
        return int(hash_rows(rows[start:stop], np.arange(first + start, first + stop)).sum())

    return sum(parallel_ranges(chunk_sum, part.n_rows, CHUNK_ROWS))


def _in_polars_types(rows: pa.Table) -> pl.DataFrame:
    foreign = [field.name for field in rows.schema if polars_type(field) == pl.Object]
    texts = [pl.Series(name, list(map(repr, rows[name].to_pylist()))) for name in foreign]
    return pl.DataFrame([*as_polars(rows.drop_columns(foreign)), *texts])
