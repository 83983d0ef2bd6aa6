"""Tables that the caller already holds: Polars, pandas, Arrow, DuckDB and NumPy."""

from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from ...errors import InputError
from ..table.table import Table
from .request import BATCH_ROWS, Request, require_distinct


def read(request: Request, frame: Any) -> Table:
    if type(frame).__name__ == "DuckDBPyRelation":
        from .duck import from_relation

        return from_relation(request, frame)
    if isinstance(frame, np.ndarray):
        frame = _from_matrix(frame)
    if isinstance(frame, pl.DataFrame | pl.LazyFrame):
        return _from_polars(request, frame)
    if hasattr(frame, "iloc") and hasattr(frame, "columns"):
        frame = _from_pandas(request, frame)
    if not hasattr(frame, "__arrow_c_stream__") or not hasattr(frame, "schema"):
        raise InputError(
            f"Cannot read a {type(frame).__name__} as a table. "
            "Pass a path, a Polars or pandas frame, an Arrow table, a DuckDB relation or a 2-D NumPy array."
        )
    reader = frame.to_reader() if isinstance(frame, pa.Table) else pa.RecordBatchReader.from_stream(frame)
    return request.collect(request.choose(reader.schema), reader)


def _from_matrix(X: np.ndarray) -> pl.DataFrame:
    if X.ndim != 2 or X.dtype.kind not in "biuf" or not X.shape[1]:
        raise InputError(f"The array has shape {X.shape} and type {X.dtype}. Pass numbers shaped (rows, features).")
    values = np.ma.filled(X.astype(float), np.nan) if np.ma.is_masked(X) else np.asarray(X, X.dtype.newbyteorder("="))
    return pl.DataFrame({f"x{j}": np.ascontiguousarray(column) for j, column in enumerate(values.T)})


def _from_polars(request: Request, frame: pl.DataFrame | pl.LazyFrame) -> Table:
    try:
        types = frame.collect_schema()
        # Arrow has no such types. 38 digits hold nearly every 128-bit integer; the cast refuses the rest.
        frame = frame.cast({name: pl.Decimal(38, 0) for name in types if types[name] in (pl.Int128, pl.UInt128)})
        if objects := [name for name in types if types[name] == pl.Object]:
            raise InputError(f'Column "{objects[0]}" holds Python objects. Cast it to one type, or drop it.')
        schema = request.choose(pl.DataFrame(schema=frame.collect_schema()).to_arrow().schema)
        if isinstance(frame, pl.DataFrame):
            return request.collect(schema, [frame[schema.names].to_arrow()])
        batches = frame.select(pl.selectors.by_name(schema.names)).collect_batches(chunk_size=BATCH_ROWS)
        return request.collect(schema, (batch.to_arrow() for batch in batches))
    except pl.exceptions.PolarsError as error:
        raise InputError(f"Polars could not compute the frame: {str(error).splitlines()[0]}. Fix its query.") from None


def _from_pandas(request: Request, frame: Any) -> pa.Table:
    """Named index levels come first. An unnamed index is a position, not data."""
    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    columns = [(str(name), frame.index.get_level_values(name)) for name in levels]
    columns += [(str(name), values) for name, values in frame.items()]
    require_distinct(request.name, [name for name, _ in columns])
    return pa.table({name: _pandas_column(name, values) for name, values in columns})


def _pandas_column(name: str, values: Any) -> pa.Array:
    try:
        column = pa.array(values.sparse.to_dense() if hasattr(values, "sparse") else values, from_pandas=True)
    except (pa.ArrowException, TypeError, OverflowError) as error:
        raise InputError(f'Column "{name}" has no one type: {error}. Convert it with astype, or drop it.') from None
    # Parquet has no categories of intervals, which `pandas.cut` makes, but it has intervals.
    binned = pa.types.is_dictionary(column.type) and isinstance(column.type.value_type, pa.BaseExtensionType)
    return column.dictionary.take(column.indices) if binned else column
