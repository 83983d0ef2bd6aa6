"""A 64-bit hash of each row, which is the same in every process and release."""

from collections.abc import Iterable

import numpy as np
import polars as pl
import pyarrow as pa

from ...clustering.core.hashing import absorb, hash_texts

_NULL = np.uint64(0xC6A4A7935BD1E995)  # any word that no ordinary value is
_NUMBERS = {"double": np.float64, "float": np.float32, "int64": np.int64, "int32": np.int32}


def is_plain(column: pa.ChunkedArray) -> bool:
    """Whether its bytes can be hashed where they lie, which is quicker than by way of Polars and gives the same."""
    return not column.null_count and str(column.type) in (*_NUMBERS, "string", "large_string")


def hash_rows(columns: Iterable[pl.Series | pa.ChunkedArray], start: np.ndarray) -> np.ndarray:
    """`start`, a number for each row, with that row's values mixed in. An Arrow column must be plain."""
    hashes = start.astype(np.uint64)
    absorb(hashes, np.zeros_like(hashes))  # else a row's number and an equal id would cancel
    for column in columns:
        if isinstance(column, pl.Series):
            absorb(hashes, _words(column.alias("values")))
        else:
            done = 0
            for chunk in filter(len, column.chunks):
                absorb(hashes[done : (done := done + len(chunk))], _plain_words(chunk))
    return hashes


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
    return _plain_words(binary.to_arrow(compat_level=pl.CompatLevel.oldest()))


def _plain_words(values: pa.Array) -> np.ndarray:
    if dtype := _NUMBERS.get(str(values.type)):
        numbers = np.frombuffer(values.buffers()[1], dtype, values.offset + len(values))[values.offset :]
        return numbers.astype(np.float64 if numbers.dtype.kind == "f" else np.int64, copy=False)
    _, offsets, content = values.buffers()
    ends = np.frombuffer(offsets, np.int32 if values.type == pa.string() else np.int64, values.offset + len(values) + 1)
    return hash_texts(ends[values.offset :].astype(np.int64, copy=False), np.frombuffer(content or b"", np.uint8))


def _list_words(lists: pl.Series) -> np.ndarray:
    lengths = lists.list.len().to_numpy().astype(np.int64)
    stops = np.cumsum(lengths)
    if not stops[-1]:
        return lengths
    places = np.arange(stops[-1]) - np.repeat(stops - lengths, lengths)
    totals = np.cumsum(np.append(np.uint64(0), hash_rows([lists.filter(lengths > 0).explode()], places)))
    return totals[stops] - totals[stops - lengths]
