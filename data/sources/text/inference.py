"""Types a stream of text cells, for CSV, Excel and JSON alike, with every cell counting as evidence.

Rows are converted as they come, on the types that have fitted so far. If a late cell changes a type, the rest is only
scanned and the source is read again.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import polars as pl
import pyarrow as pa

from ....errors import InputError
from ...table.parts import ROW_OVERHEAD, MemoryPart
from ...table.scratch import SpilledPart
from ...table.table import Table
from ..files import SourceFile
from ..request import Request
from . import cells as spelling
from .column import Place, TextColumn

_EVIDENCE_ROWS = 200  # enough to meet a number that only one decimal mark explains
_LOSSLESS = {("integer", "float"), ("missing", "integer"), ("missing", "float")}  # a cast mends the earlier rows


class Chunk(NamedTuple):
    cells: pl.DataFrame  # text, except for columns whose type the format itself gives
    place: Place
    separator: str = ""  # hints at the decimal mark


class Inference:
    """What is known of the columns so far."""

    def __init__(self, request: Request) -> None:
        self.request = request
        self.notes: list[str] = []
        self.columns: dict[str, TextColumn] = {}
        self.types: dict[str, pl.DataType] = {}
        self._marks: tuple[str, str] | None = None
        self._stale = False  # rows already converted have the wrong types

    def reading_of(self, name: str) -> str:
        """The name of the column's present reading, so that a reader can parse plain numbers itself."""
        column = self.columns.get(name)
        return column.reading.name if column and not column.identifies else ""

    def table(self, files: list[SourceFile], chunks: Callable[[SourceFile, "Inference"], Iterable[Chunk]]) -> Table:
        while True:
            self._stale, self.notes = False, []
            for column in self.columns.values():
                column.restart()
            stream = (_with_partition(chunk, file) for file in files for chunk in chunks(file, self))
            parts = self.request.parts(self._converted(stream))
            if not self._stale:
                break
            for location in {file for part in parts if isinstance(part, SpilledPart) for file, _ in part.pieces}:
                location.filesystem.delete_file(location.path)
            del parts
        schema = self.request.choose(pl.DataFrame(schema=self.types).to_arrow().schema)
        kept = tuple(MemoryPart(part.read(schema.names)) if isinstance(part, MemoryPart) else part for part in parts)
        unparsed = {name: column.complaint for name, column in self.columns.items() if column.complaint}
        notes = [*self.notes, *filter(None, (column.note for column in self.columns.values()))]
        return replace(self.request.table(schema, kept), unparsed=unparsed, notes=tuple(notes))

    def _converted(self, chunks: Iterable[Chunk]) -> Iterator[pa.Table]:
        """Rows are held back while they fit in memory, where most changes of type need no second reading."""
        held: list[pl.DataFrame] = []
        size, released = 0, None
        for chunk in chunks:
            rows = self._convert(chunk, first=not size)
            size += int(rows.estimated_size()) + ROW_OVERHEAD * rows.height
            self._stale |= released is not None and released != self.types
            held = [] if self._stale else [*held, rows]
            if held and size > self.request.scratch.hold_bytes:
                released = dict(self.types)
                yield from self._release(held)
        yield from self._release(held)

    def _release(self, held: list[pl.DataFrame]) -> Iterator[pa.Table]:
        while held:
            rows = held.pop(0)
            if list(rows.schema.items()) != list(self.types.items()):
                rows = pl.DataFrame([_widened(rows, name, dtype) for name, dtype in self.types.items()])
            yield rows.rechunk().to_arrow()  # or every later stage would join the parser's many short pieces again

    def _convert(self, chunk: Chunk, first: bool) -> pl.DataFrame:
        self._marks = self._marks or _decimal_marks(chunk, self.request.job.decimal)
        converted = []
        for name, cells in chunk.cells.to_dict().items():
            cells = cells.alias("cells")  # Polars would take some names for patterns
            if _has_no_spelling(cells.dtype) or (name in self.types and name not in self.columns):
                converted.append(self._as_typed(name, cells, chunk.place).alias(name))
                continue
            column = self.columns.get(name) or TextColumn(name, self.request.job, *self._marks)
            self.columns[name], before, unit = column, column.reading.name, column.unit
            converted.append(column.convert(cells, chunk.place).alias(name))
            self.types[name], after = converted[-1].dtype, column.reading.name
            changed = (before, unit) != (after, column.unit) and before != "blank" and (before, after) not in _LOSSLESS
            self._stale |= changed and not first
        return pl.DataFrame(converted)

    def _as_typed(self, name: str, cells: pl.Series, place: Place) -> pl.Series:
        """Lists, objects and durations keep their values, in a type wide enough for all of them."""
        column = self.columns.pop(name, None)
        known = pl.Null() if column and column.reading.name == "blank" else self.types.get(name, pl.Null())
        if cells.null_count() == len(cells) and _has_no_spelling(known):
            return pl.Series(dtype=known).clear(len(cells))
        if _has_no_spelling(cells.dtype) and (known == pl.Null or known.base_type() == cells.dtype.base_type()):
            both = [pl.DataFrame(schema={"cells": dtype}) for dtype in (known, cells.dtype)]
            self.types[name] = pl.concat(both, how="vertical_relaxed").dtypes[0]
            self._stale |= _has_no_spelling(known) and known != self.types[name]
            return cells
        row = cells.is_not_null().arg_max() or 0
        mixed = "durations and other" if pl.Duration in (known, cells.dtype) else "lists, objects and single"
        raise InputError(f"{place(row)}: {name} mixes {mixed} values. Give it one shape throughout.")


def _has_no_spelling(dtype: pl.DataType) -> bool:
    """Whether values of this type would not survive being made text, and so must stay as the format gave them."""
    return dtype.is_nested() or dtype == pl.Duration


def _widened(rows: pl.DataFrame, name: str, dtype: pl.DataType) -> pl.Series:
    cells = rows.get_column(name, default=None)
    if cells is None or not cells.count():
        return pl.Series(dtype=dtype).clear(rows.height).alias(name)
    both = [pl.DataFrame(schema={"cells": dtype}), cells.to_frame("cells")]
    return pl.concat(both, how="vertical_relaxed").to_series().alias(name)


def _with_partition(chunk: Chunk, file: SourceFile) -> Chunk:
    absent = {name: pl.lit(value, pl.String) for name, value in file.partition.items() if name not in chunk.cells}
    return chunk._replace(cells=chunk.cells.with_columns(**absent)) if absent else chunk


def _decimal_marks(chunk: Chunk, chosen: str | None) -> tuple[str, str]:
    """The marks to try in order, and those that stay in doubt. 12,5 or 1.000.000 settles another column's 1.234."""
    if chosen:
        return chosen, ""
    head = chunk.cells.head(_EVIDENCE_ROWS).select(pl.selectors.string())
    cells = pl.concat([pl.Series(dtype=pl.String), *head]).str.strip_chars()
    numbers = cells.filter(cells.str.contains(spelling.NUMBER))
    thousands = r"^[^0-9]*[1-9][0-9]{0,2}(?:,[0-9]{2})*(?:[.,][0-9]{3})+(?:[^0-9.,]|$)"
    decimals = set(numbers.filter(~numbers.str.contains(thousands)).str.extract(r"([.,])[0-9]+[^.,]*$").drop_nulls())
    if not decimals and chunk.separator != ",":
        decimals = {mark for column in head for mark in _marks_left_by_grouping(column.alias("cells"))}
    if decimals == {","}:
        return ",.", ""
    if decimals == {"."} or chunk.separator == ",":
        return ".,", ""
    return ".,", ".," if chunk.separator == ";" else ","


def _marks_left_by_grouping(cells: pl.Series) -> list[str]:
    """The decimal mark, if a number repeats the other mark. Only a column of numbers counts, not one of addresses."""
    cells = spelling.tidy(cells).drop_nulls()
    marks = [mark for mark, other in (".,", ",.") if (cells.str.count_matches(other, literal=True) > 1).any()]
    return marks if marks and spelling.plain_signs(cells).str.contains(spelling.NUMBER).all() else []
