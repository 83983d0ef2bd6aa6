"""Parts: consecutive rows, which any process can read again, a few columns at a time."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import polars as pl
import pyarrow as pa

from ...clustering.jit.threads import parallel_map
from .frames import as_polars, comparable

ROW_OVERHEAD = 64  # bytes that the stages need for a row besides its values: labels, distances, folds, orderings
CHUNK_ROWS = 2**16  # NumPy's temporaries for this many rows stay in the cache, and need no fresh memory
_SMALL_ROWS = 1024
_LEAST_BATCH_ROWS = 2**14  # on average, for each to repay calls of its own


class Part:
    """Consecutive rows. Unless it is a MemoryPart, it is small when pickled."""

    if TYPE_CHECKING:  # a subclass has each as a field or a property

        @property
        def n_rows(self) -> int: ...

        @property
        def nbytes(self) -> int:
            """About how much memory all its columns take once read."""

    def read(self, columns: Sequence[str]) -> pa.Table:
        """These columns (at least one), in this order, with the same values and row order at every call."""
        raise NotImplementedError

    def frame(self, columns: Sequence[str]) -> pl.DataFrame:
        """The same, to compute on."""
        return as_polars(self.read(columns))

    def keys(self, columns: Sequence[str]) -> pl.DataFrame:
        """The same, named by position and in types that match from part to part."""
        return comparable(self.frame(columns))


@dataclass(frozen=True)
class MemoryPart(Part):
    rows: pa.Table
    _frames: dict[tuple[str, ...], pl.DataFrame] = field(default_factory=dict, compare=False, repr=False)

    @property
    def n_rows(self) -> int:
        return self.rows.num_rows

    @property
    def nbytes(self) -> int:
        return self.rows.nbytes

    def read(self, columns: Sequence[str]) -> pa.Table:
        return self.rows.select(list(columns))

    def frame(self, columns: Sequence[str]) -> pl.DataFrame:
        """A small part keeps its frames: each stage asks again, and the call costs more than the work on the rows."""
        if self.n_rows > _SMALL_ROWS:
            return super().frame(columns)
        if (names := tuple(columns)) not in self._frames:
            self._frames[names] = super().frame(names)
        return self._frames[names].clone()


@dataclass(frozen=True)
class WidenedPart(Part):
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
class SlicedPart(Part):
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
class DerivedPart(Part):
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
