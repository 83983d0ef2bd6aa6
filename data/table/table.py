"""A table as a list of parts, each of which can be read again, by any process, a few columns at a time.

A table that fits in memory is one part. One that does not, or that Dask works on, is many. Stages are written once,
as a function of a part.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate
from typing import Any, Protocol

import numpy as np
import polars as pl
import pyarrow as pa

from ...clustering.jit.threads import parallel_map
from ...errors import InputError, suggestion
from .arrow_types import is_extension, storage_type

ROW_OVERHEAD = 64  # bytes that the stages need for a row besides its values: labels, distances, folds, orderings
_LEAST_BATCH_ROWS = 2**14  # on average, for each to repay calls of its own


class Part(Protocol):
    """Consecutive rows. Unless it is a MemoryPart, it is small when pickled."""

    @property
    def n_rows(self) -> int: ...

    @property
    def nbytes(self) -> int:
        """About how much memory all its columns take once read."""

    def read(self, columns: Sequence[str]) -> pa.Table:
        """These columns (at least one), in this order, with the same values and row order at every call."""


@dataclass(frozen=True)
class MemoryPart:
    rows: pa.Table

    @property
    def n_rows(self) -> int:
        return self.rows.num_rows

    @property
    def nbytes(self) -> int:
        return self.rows.nbytes

    def read(self, columns: Sequence[str]) -> pa.Table:
        return self.rows.select(list(columns))


@dataclass(frozen=True)
class WidenedPart:
    """A part with further columns for the same rows."""

    base: Part
    extra: Part
    extra_columns: tuple[str, ...]

    @property
    def n_rows(self) -> int:
        return self.base.n_rows

    @property
    def nbytes(self) -> int:
        return self.base.nbytes + self.extra.nbytes

    def read(self, columns: Sequence[str]) -> pa.Table:
        from_base = [name for name in columns if name not in self.extra_columns]
        from_extra = [name for name in columns if name in self.extra_columns]
        sides = [part.read(names) for part, names in ((self.base, from_base), (self.extra, from_extra)) if names]
        return side_by_side(*sides).select(list(columns))


@dataclass(frozen=True)
class SlicedPart:
    """Some consecutive rows of another part."""

    base: Part
    start: int
    n_rows: int

    @property
    def nbytes(self) -> int:
        return self.base.nbytes * self.n_rows // self.base.n_rows

    def read(self, columns: Sequence[str]) -> pa.Table:
        return self.base.read(columns).slice(self.start, self.n_rows)


@dataclass(frozen=True)
class DerivedPart:
    """Columns that are computed from another part's whenever they are read, and so take no room on the disk."""

    base: Part
    formulas: Mapping[str, pl.Expr]

    @property
    def n_rows(self) -> int:
        return self.base.n_rows

    @property
    def nbytes(self) -> int:
        return self.base.nbytes

    def read(self, columns: Sequence[str]) -> pa.Table:
        inputs = {name: None for column in columns for name in self.formulas[column].meta.root_names()}
        rows, formulas = self.base.read(list(inputs)), [self.formulas[column].alias(column) for column in columns]
        # Batch by batch, since Polars would copy every column to join them.
        batches = [pa.Table.from_batches([batch]) for batch in rows.to_batches()]
        pieces = batches if 0 < len(batches) * _LEAST_BATCH_ROWS <= rows.num_rows else [rows]
        return pa.concat_tables(parallel_map(lambda piece: as_polars(piece).select(formulas).to_arrow(), pieces))


@dataclass(frozen=True)
class Table:
    name: str  # what messages call it: a file or table name, never a password
    schema: pa.Schema
    parts: tuple[Part, ...]
    # Columns kept as text that look like numbers or dates, each with the message to give if it is wanted as a feature.
    unparsed: Mapping[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()  # for the user: title rows were skipped, a totals row was left out, …

    @property
    def n_rows(self) -> int:
        return sum(part.n_rows for part in self.parts)

    @property
    def in_memory(self) -> bool:
        return len(self.parts) == 1 and isinstance(self.parts[0], MemoryPart)

    @property
    def starts(self) -> list[int]:
        """The position of each part's first row."""
        return [0, *accumulate(part.n_rows for part in self.parts)][:-1]

    def frame(self, columns: Sequence[str]) -> pl.DataFrame:
        """All the rows of these columns, in memory."""
        return as_polars(pa.concat_tables([part.read(columns) for part in self.parts]))

    def widened(self, parts: Iterable[Part], fields: Iterable[pa.Field]) -> "Table":
        """This table with `parts`, which have the further columns `fields`, in place of its own."""
        return replace(self, schema=pa.schema([*self.schema, *fields]), parts=tuple(parts))


def with_columns(part: Part, extra: Part, columns: Sequence[str]) -> Part:
    """`part` with the `columns` of `extra`. If it is in memory, they are read now."""
    if isinstance(part, MemoryPart):
        return MemoryPart(side_by_side(part.rows, extra.read(columns)))
    return WidenedPart(part, extra, tuple(columns))


def footprint(parts: Iterable[Part]) -> int:
    """About how much memory the parts need, to be worked on all at once."""
    return sum(part.nbytes + ROW_OVERHEAD * part.n_rows for part in parts)


def side_by_side(*tables: pa.Table) -> pa.Table:
    columns = [column for table in tables for column in table.columns]
    return pa.Table.from_arrays(columns, schema=pa.schema([field for table in tables for field in table.schema]))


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


def polars_type(field: pa.Field) -> pl.DataType:
    """Object for the few Arrow types that Polars does not have."""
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


def within(positions: np.ndarray, start: int, stop: int) -> slice:
    """Which of some ascending positions fall in start..stop."""
    return slice(*np.searchsorted(positions, [start, stop]).tolist())


def require_columns(table_name: str, present: Sequence[str], wanted: Iterable[str], role: str) -> None:
    """Raise an InputError, with the nearest name, for the first of `wanted` that the table lacks."""
    for name in wanted:
        if name not in present:
            raise InputError(f'{table_name} has no column "{name}" ({role}). {suggestion(name, present)}')
