"""A hash of a whole table, to tell whether a scheduled run has anything new to do."""

import hashlib
from collections.abc import Sequence
from functools import partial

import numpy as np
import polars as pl

from ...clustering.jit.threads import parallel_ranges
from .frames import as_polars, polars_type
from .parts import CHUNK_ROWS, Part
from .row_hashes import hash_rows, is_plain
from .table import Table


def fingerprint(table: Table) -> str:
    """Of the names, types, values and row order. It is a sum over the rows, so the cut into parts cannot matter."""
    sums = table.map(partial(_part_sum, table.schema.names), table.starts)
    columns = [(field.name, str(field.type)) for field in table.schema]
    return hashlib.sha256(repr((columns, table.n_rows, sum(sums) % 2**64)).encode()).hexdigest()[:32]


def _part_sum(columns: Sequence[str], part: Part, first: int) -> int:
    rows = part.read(columns)
    foreign = [field.name for field in rows.schema if polars_type(field) == pl.Object]
    plain = {name: rows[name] for name in columns if is_plain(rows[name])}
    others = as_polars(rows.drop_columns([*foreign, *plain])).to_dict()
    others |= {name: pl.Series(list(map(repr, rows[name].to_pylist()))) for name in foreign}
    ordered = [plain[name] if name in plain else others[name] for name in sorted(columns, key=foreign.__contains__)]

    def chunk_sum(start: int, stop: int) -> int:
        chunk = (column.slice(start, stop - start) for column in ordered)
        return int(hash_rows(chunk, np.arange(first + start, first + stop)).sum())

    return sum(parallel_ranges(chunk_sum, part.n_rows, CHUNK_ROWS))
