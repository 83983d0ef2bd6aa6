"""A table as a list of parts, and the workers that visit them.

A table that fits in memory is one part. One that does not, or that Dask works on, is many. Stages are written once,
as a function of a part.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import accumulate, pairwise
from typing import Any, TypeVar

import numpy as np
import polars as pl
import pyarrow as pa

from ...clustering.jit.threads import parallel_ranges
from ...errors import InputError, suggestion
from .frames import as_polars, polars_type
from .gather import Gather
from .parts import CHUNK_ROWS, MemoryPart, Part, SlicedPart, footprint
from .row_hashes import hash_rows
from .scratch import Scratch
from .workers import Workers

Value = TypeVar("Value")


@dataclass(frozen=True)
class Table:
    name: str  # what messages call it: a file or table name, never a password
    schema: pa.Schema
    parts: tuple[Part, ...]
    workers: Workers
    # Columns kept as text that look like numbers or dates, each with the message to give if it is wanted as a feature.
    unparsed: Mapping[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()  # for the user: title rows were skipped, a totals row was left out, …

    @cached_property
    def n_rows(self) -> int:
        return sum(part.n_rows for part in self.parts)

    @property
    def in_memory(self) -> bool:
        return len(self.parts) == 1 and isinstance(self.parts[0], MemoryPart)

    @property
    def starts(self) -> list[int]:
        """The position of each part's first row."""
        return [0, *accumulate(part.n_rows for part in self.parts)][:-1]

    @property
    def scratch(self) -> Scratch:
        return self.workers.scratch

    def type_of(self, column: str) -> pl.DataType:
        return polars_type(self.schema.field(column))

    def map(self, function: Callable[..., Value], *beside: Sequence[Any]) -> list[Value]:
        """`function` of each part, and of its entry in each sequence `beside` it, as `Workers.map` calls it."""
        return self.workers.map(function, self.parts, *beside)

    def frame(self, columns: Sequence[str]) -> pl.DataFrame:
        """All the rows of these columns, in memory."""
        return as_polars(pa.concat_tables([part.read(columns) for part in self.parts]))

    def take(self, positions: np.ndarray, columns: Sequence[str]) -> pl.DataFrame:
        """The rows at some ascending positions, of which there is at least one."""
        if len(positions) == self.parts[0].n_rows == self.n_rows:
            return self.parts[0].frame(list(dict.fromkeys(columns)))
        return as_polars(self.take_arrow(positions, columns))

    def take_arrow(self, positions: np.ndarray, columns: Sequence[str]) -> pa.Table:
        """The same in the source's own types."""
        wanted = [pair for pair in zip(self.parts, self.by_part(positions), strict=True) if len(pair[1])]
        take = partial(_rows_of_part, list(dict.fromkeys(columns)))
        return pa.concat_tables(self.workers.map(take, *zip(*wanted, strict=True)))

    def head(self, n_rows: int, columns: Sequence[str]) -> pl.DataFrame:
        return self.take(np.arange(min(self.n_rows, n_rows)), columns)

    def first_row(self, columns: Sequence[str]) -> pa.Table:
        """In the source's own types. It keeps no other rows in memory that were not there already."""
        return self.parts[0].read(columns).slice(0, 1) if self.in_memory else self.take_arrow(np.arange(1), columns)

    def by_part(self, positions: np.ndarray) -> list[np.ndarray]:
        """For each part, those of some ascending positions that fall in it, counted from its own first row."""
        return [
            positions[within(positions, start, stop)] - start for start, stop in pairwise([*self.starts, self.n_rows])
        ]

    def sample(self, key: Sequence[str], size: int, seed: int) -> np.ndarray:
        """The positions of the `size` rows whose keys hash lowest, ascending. They change little overnight."""
        if self.n_rows <= size:
            return np.arange(self.n_rows)
        # Ten standard deviations more than the count that is expected below it.
        ceiling = min(int((size + 10 * size**0.5 + 50) / self.n_rows * 2**64), 2**64 - 1)
        found = self.map(partial(_low_hashes, key, seed, ceiling), self.starts)
        positions, hashes = map(np.concatenate, zip(*found, strict=True))
        return positions[hashes <= np.partition(hashes, size - 1)[size - 1]]

    def with_columns(self, function: Callable[..., pl.DataFrame], *beside: Sequence[Any]) -> "Table":
        """This table with the further columns that `function` makes, called as in `map`."""
        schemas, parts = zip(*self.map(partial(_with_columns, function, self.scratch), *beside), strict=True)
        return self.widened(parts, schemas[0])

    def widened(self, parts: Iterable[Part], fields: Iterable[pa.Field]) -> "Table":
        """This table with `parts`, which have the further columns `fields`, in place of its own."""
        return replace(self, schema=pa.schema([*self.schema, *fields]), parts=tuple(parts))

    def with_room(self, row_bytes: int) -> "Table":
        """This table in parts that may each gain `row_bytes` for every row. If need be, it is no longer in memory."""
        if not row_bytes:
            return self
        parts: list[Part] = []
        for part in self.parts:
            size = footprint([part]) + row_bytes * part.n_rows
            if size <= 2 * (self.scratch.hold_bytes if self.in_memory else self.scratch.part_bytes):
                parts.append(part)
            else:
                step = -(-part.n_rows * self.scratch.part_bytes // size)
                parts += [SlicedPart(part, at, min(step, part.n_rows - at)) for at in range(0, part.n_rows, step)]
        return replace(self, parts=tuple(parts))


def _rows_of_part(columns: Sequence[str], part: Part, positions: np.ndarray) -> pa.Table:
    rows = part.read(columns)
    return rows if len(positions) == part.n_rows else Gather(rows).detached(positions)


def _low_hashes(key: Sequence[str], seed: int, ceiling: int, part: Part, start: int) -> tuple[np.ndarray, ...]:
    keys = part.keys(key)

    def of_chunk(first: int, stop: int) -> tuple[np.ndarray, np.ndarray]:
        hashes = hash_rows(keys[first:stop], np.full(stop - first, seed))
        low = np.flatnonzero(hashes <= ceiling)
        return start + first + low, hashes[low]

    return tuple(map(np.concatenate, zip(*parallel_ranges(of_chunk, part.n_rows, CHUNK_ROWS), strict=True)))


def _with_columns(
    function: Callable[..., pl.DataFrame], scratch: Scratch, part: Part, *beside: Any
) -> tuple[pa.Schema, Part]:
    added = function(part, *beside).to_arrow()
    return added.schema, scratch.beside(part, added)


def within(positions: np.ndarray, start: int, stop: int) -> slice:
    """Which of some ascending positions fall in start..stop."""
    return slice(*np.searchsorted(positions, [start, stop]).tolist())


def require_columns(table_name: str, present: Sequence[str], wanted: Iterable[str], role: str) -> None:
    """Raise an InputError, with the nearest name, for the first of `wanted` that the table lacks."""
    for name in wanted:
        if name not in present:
            raise InputError(f'{table_name} has no column "{name}" ({role}). {suggestion(name, present)}')
