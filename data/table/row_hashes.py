"""A 64-bit hash of each row, which is the same in every process and release."""

from collections.abc import Iterable

import numpy as np
import polars as pl
import pyarrow as pa

from ...clustering.core.hashing import absorb, hash_texts

_NULL = np.uint64(0xC6A4A7935BD1E995)  # any word that no ordinary value is


def hash_rows(columns: Iterable[pl.Series | pa.ChunkedArray], start: np.ndarray) -> np.ndarray:
    """`start`, a number for each row, with that row's values mixed in. An Arrow column is text with no nulls."""
    hashes = start.astype(np.uint64)
    absorb(hashes, np.zeros_like(hashes))  # else a row's number and an equal id would cancel
    for column in columns:
        if isinstance(column, pl.Series):
            absorb(hashes, _words(column.alias("values")))
        else:
            absorb(hashes, np.concatenate([_text_words(chunk) for chunk in column.chunks if len(chunk)]))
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
    return _text_words(binary.to_arrow(compat_level=pl.CompatLevel.oldest()))


def _text_words(texts: pa.Array) -> np.ndarray:
    _, offsets, content = texts.buffers()
    ends = np.frombuffer(offsets, np.int32 if texts.type == pa.string() else np.int64, texts.offset + len(texts) + 1)
    return hash_texts(ends[texts.offset :].astype(np.int64, copy=False), np.frombuffer(content or b"", np.uint8))


def _list_words(lists: pl.Series) -> np.ndarray:
    lengths = lists.list.len().to_numpy().astype(np.int64)
    stops = np.cumsum(lengths)
    if not stops[-1]:
        return lengths
    places = np.arange(stops[-1]) - np.repeat(stops - lengths, lengths)
    totals = np.cumsum(np.append(np.uint64(0), hash_rows([lists.filter(lengths > 0).explode()], places)))
    return totals[stops] - totals[stops - lengths]
