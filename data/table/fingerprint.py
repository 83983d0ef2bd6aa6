"""Hashes of rows, and of a whole table, to tell whether a scheduled run has anything new to do."""

import hashlib
from collections.abc import Iterable, Sequence
from functools import partial

import numpy as np
import polars as pl
import pyarrow as pa

from ...clustering.core.hashing import absorb, hash_texts
from ...clustering.jit.threads import parallel_ranges
from .table import Part, Table, as_polars, polars_type
from .workers import Workers

_CHUNK_ROWS = 2**16
_NULL = np.uint64(0xC6A4A7935BD1E995)  # any word that no ordinary value is


def fingerprint(table: Table, workers: Workers) -> str:
    """Of the names, types, values and row order. It is a sum over the rows, so the cut into parts cannot matter."""
    sums = workers.map(partial(_part_sum, table.schema.names), list(zip(table.parts, table.starts, strict=True)))
    columns = [(field.name, str(field.type)) for field in table.schema]
    return hashlib.sha256(repr((columns, table.n_rows, sum(sums) % 2**64)).encode()).hexdigest()[:32]


def hash_rows(columns: Iterable[pl.Series], start: np.ndarray) -> np.ndarray:
    """`start`, a number for each row, with that row's values mixed in."""
    hashes = start.astype(np.uint64)
    absorb(hashes, np.zeros_like(hashes))  # else a row's number and an equal id would cancel
    for column in columns:
        absorb(hashes, _words(column.alias("values")))
    return hashes


def _part_sum(columns: Sequence[str], placed: tuple[Part, int]) -> int:
    part, first = placed
    rows = _in_polars_types(part.read(columns))

    def chunk_sum(start: int, stop: int) -> int:
        return int(hash_rows(rows[start:stop], np.arange(first + start, first + stop)).sum())

    return sum(parallel_ranges(chunk_sum, part.n_rows, _CHUNK_ROWS))


def _in_polars_types(rows: pa.Table) -> pl.DataFrame:
    foreign = [field.name for field in rows.schema if polars_type(field) == pl.Object]
    texts = [pl.Series(name, list(map(repr, rows[name].to_pylist()))) for name in foreign]
    return pl.DataFrame([*as_polars(rows.drop_columns(foreign)), *texts])


def _words(values: pl.Series) -> np.ndarray:
    """Eight bytes for each value. Equal integers give the same, whatever their width."""
    if values.has_nulls():
        words = np.full(len(values), _NULL)
        if values.null_count() < len(values):
            words[values.is_not_null().to_numpy()] = _words(values.drop_nulls()).view(np.uint64)
        return words
    dtype = values.dtype
    if isinstance(dtype, pl.Struct):
        return hash_rows(values.struct.unnest(), np.zeros(len(values)))
    if dtype.is_nested():
        return _list_words(values.arr.to_list() if isinstance(dtype, pl.Array) else values.to_physical())
    if dtype.is_integer() or dtype.is_float() or dtype.is_temporal() or dtype == pl.Boolean:
        return values.to_physical().to_numpy().astype(np.float64 if dtype.is_float() else np.int64, copy=False)
    binary = (values if dtype == pl.Binary else values.cast(pl.String)).cast(pl.Binary).rechunk()
    _, offsets, content = binary.to_arrow(compat_level=pl.CompatLevel.oldest()).buffers()
    return hash_texts(np.frombuffer(offsets, np.int64, len(values) + 1), np.frombuffer(content or b"", np.uint8))


def _list_words(lists: pl.Series) -> np.ndarray:
    lengths = lists.list.len().to_numpy().astype(np.int64)
    stops = np.cumsum(lengths)
    if not stops[-1]:
        return lengths
    places = np.arange(stops[-1]) - np.repeat(stops - lengths, lengths)
    totals = np.cumsum(np.append(np.uint64(0), hash_rows([lists.filter(lengths > 0).explode()], places)))
    return totals[stops] - totals[stops - lengths]
