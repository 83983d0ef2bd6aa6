"""Arrow's rows as Polars frames, to compute on."""

from functools import cache
from typing import Any

import polars as pl
import pyarrow as pa

from .arrow_types import is_extension, storage_type


def as_polars(rows: pa.Table) -> pl.DataFrame:
    """The rows for computing on, mostly without a copy.

    An extension type, such as uuid, becomes what it stores, and a decimal of over 38 digits a float.
    """
    for index, described in enumerate(rows.schema):
        kind = described.type
        if is_extension(described) or kind.num_fields or pa.types.is_dictionary(kind):
            stored = storage_type(kind)
            chunks = (getattr(chunk, "storage", chunk) for chunk in rows.column(index).chunks)
            column = pa.chunked_array([chunk.view(stored) for chunk in chunks], stored)
        elif pa.types.is_decimal256(kind):
            fits = kind.precision <= 38
            column = rows.column(index).cast(pa.decimal128(kind.precision, kind.scale) if fits else pa.float64())
        else:
            continue
        rows = rows.set_column(index, rows.column_names[index], column)
    frame: Any = pl.from_arrow(rows, rechunk=False)
    if "" in rows.column_names:  # Polars has made up a name for it
        frame.columns = rows.column_names
    return frame


def compacted(rows: pl.DataFrame) -> pl.DataFrame:
    """A few rows that are to outlive their part. Polars' text points into the buffers of the rows that it came from."""
    texts = [name for name, dtype in rows.schema.items() if dtype in (pl.String, pl.Binary)]
    return rows.with_columns(pl.Series(name, rows[name].to_arrow()) for name in texts) if texts else rows


def value_counts(rows: pl.DataFrame, name: str) -> pl.DataFrame:
    """The different rows, each with its count. A cast within the aggregation would make Polars list every group."""
    return rows.group_by(rows.columns).len(name).cast({name: pl.Int64})


def polars_type(field: pa.Field) -> pl.DataType:
    """Object for the few Arrow types that Polars does not have."""
    if pa.types.is_primitive(field.type) and not field.metadata:
        return _primitive_type(field.type)
    return _converted_type(field)


@cache
def _primitive_type(kind: pa.DataType) -> pl.DataType:
    # Polars prints a Rust panic for an interval before it raises.
    return pl.Object() if pa.types.is_interval(kind) else _converted_type(pa.field("values", kind))


def _converted_type(field: pa.Field) -> pl.DataType:
    if field.type.num_fields and "decimal256" in str(field.type):
        return pl.Object()
    try:
        return as_polars(pa.Table.from_batches([], pa.schema([field]))).dtypes[0]
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
        return pl.Object()


def comparable(keys: pl.DataFrame) -> pl.DataFrame:
    """Key columns named by position, so that no name is taken for a pattern, and with categories as their text."""
    columns = [key.cast(pl.String) if key.dtype in (pl.Categorical, pl.Enum) else key for key in keys]
    return pl.DataFrame([column.alias(f"key{index}") for index, column in enumerate(columns)])
