"""What DuckDB and PostgreSQL sources share: finding a table by the name that was typed, and column types."""

from collections.abc import Iterable, Sequence

import numpy as np
import polars as pl
import pyarrow as pa

from ...errors import InputError, suggestion
from ...sql.text import table_parts
from ..databases.connections import MARK

Name = tuple[str, str]  # schema and table

_MICROSECONDS_A_DAY = 86_400 * 10**6
_DAYS_A_MONTH = 30  # as both databases compare intervals


def find_table(database: str, typed: str | None, tables: Sequence[Name], search_path: Sequence[str]) -> Name:
    """The table or view that `typed` means, or the only one. Case and quotes matter only where they decide."""
    shown = [name if schema in search_path else f"{schema}.{name}" for schema, name in tables]
    if typed is None:
        if len(tables) == 1:
            return tables[0]
        if not tables:
            raise InputError(f"{database} has no tables. Check that it is the right database.")
        raise InputError(f"{database} has {len(tables)} tables. Pass --table or --query. {suggestion('', shown)}")
    bare = ".".join(table_parts(typed))
    for spell in (str, str.casefold):
        asked = {spell(typed), spell(bare)}
        ranked = [
            [(s, name) for schema in search_path for s, name in tables if s == schema and spell(name) in asked][:1],
            [(schema, name) for schema, name in tables if spell(f"{schema}.{name}") in asked],
            [(schema, name) for schema, name in tables if spell(name) in asked],
        ]
        if found := next(filter(None, ranked), None):
            if len(found) > 1:
                raise InputError(f'"{typed}" could be {" or ".join(map(".".join, found))}. Pass one as --table.')
            return found[0]
    raise InputError(f'{database} has no table "{typed}". {suggestion(typed, shown)}')


def candidates(listed: Iterable[tuple[str, str, str | None]], typed: str | None) -> list[Name]:
    """The tables of (schema, name, comment) rows. Those that a write-back made count only when asked for by name."""
    return [(schema, name) for schema, name, comment in listed if typed or not (comment or "").startswith(MARK)]


def storable(schema: pa.Schema) -> pa.Schema:
    """`schema` with durations for intervals, which Parquet cannot hold."""
    return pa.schema([f.with_type(pa.duration("us")) if pa.types.is_interval(f.type) else f for f in schema])


def restored(batch: pa.RecordBatch, schema: pa.Schema) -> pa.RecordBatch:
    """A driver's columns in the types of `schema`, where it sent uuids as text and intervals in three pieces."""
    return pa.RecordBatch.from_arrays(list(map(_restored, batch.columns, schema.types)), schema=schema)


def _restored(values: pa.Array, type_: pa.DataType) -> pa.Array:
    if values.type == type_:
        return values
    if type_ == pa.uuid():
        raw = pl.Series(values).str.replace_all("-", "", literal=True).str.decode("hex").to_arrow()
        return pa.ExtensionArray.from_storage(type_, raw.cast(pa.binary(16)))
    if pa.types.is_interval(values.type):
        pieces = np.frombuffer(values.buffers()[1], "i4,i4,i8", len(values), 16 * values.offset)
        days = pieces["f0"].astype(np.int64) * _DAYS_A_MONTH + pieces["f1"]
        microseconds = days * _MICROSECONDS_A_DAY + pieces["f2"] // 1000
        return pa.array(microseconds, type_, mask=np.asarray(values.is_null()))
    return values.cast(type_)
