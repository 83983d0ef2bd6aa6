"""A hash of a table's contents, to tell whether a scheduled run has anything new to do."""

import hashlib
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from ..clustering.threads import parallel_map
from .table import Part, Table, as_polars, polars_type
from .workers import Workers


def fingerprint(table: Table, workers: Workers) -> str:
    """SHA-256 over the names, types and values. How the source was chunked or compressed makes no difference."""
    digest = hashlib.sha256(repr([(field.name, str(field.type)) for field in table.schema]).encode())
    for part_digest in workers.map(partial(_part_digest, table.schema.names), table.parts):
        digest.update(part_digest)
    return f"sha256:{digest.hexdigest()}"


def _part_digest(columns: Sequence[str], part: Part) -> bytes:
    rows = part.read(columns)

    def column_digest(name: str) -> bytes:
        if polars_type(rows.field(name)) == pl.Object:
            return hashlib.sha256(repr(rows[name].to_pylist()).encode()).digest()
        digest = hashlib.sha256()
        for content in _contents(as_polars(rows.select([name])).to_series()):
            digest.update(content)
        return digest.digest()

    return b"".join(parallel_map(column_digest, columns))


def _contents(values: pl.Series) -> Iterator[Any]:
    """Buffers that together determine the values, and hold nothing else, such as what lies under a null."""
    if values.has_nulls():
        yield np.packbits(values.is_null().to_numpy())
        values = values.drop_nulls()
    dtype = values.dtype
    if not len(values):
        return
    if isinstance(dtype, pl.Struct):
        for field in values.struct.unnest():
            yield from _contents(field)
    elif dtype.is_nested():
        lists = values.arr.to_list() if isinstance(dtype, pl.Array) else values
        yield from _contents(lists.list.len())
        yield from _contents(lists.filter(lists.list.len() > 0).explode())
    elif dtype.is_integer() or dtype.is_float() or dtype.is_temporal() or dtype == pl.Boolean:
        yield from (np.ascontiguousarray(chunk.to_numpy()) for chunk in values.to_physical().get_chunks())
    else:
        binary = (values if dtype == pl.Binary else values.cast(pl.String)).cast(pl.Binary).rechunk()
        yield from _contents(binary.bin.size())
        yield binary.to_arrow(compat_level=pl.CompatLevel.oldest()).buffers()[2] or b""
