"""CSV and its relatives.

Python's csv module defines what a file means. It reads both ends, where titles and footers are, and any block that is
not regular. Polars reads the rest, many times faster.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from importlib.util import find_spec, module_from_spec
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from ....errors import InputError
from ...table.table import Table
from ..files import SourceFile
from ..request import Request
from .cells import is_number
from .encoding import CACHE_BYTES, blocks, occurrences, overlapped
from .inference import Chunk, Inference
from .layout import EDGE_ROWS, Layout, Record, find_layout, without_footer

_SEPARATORS = "\t;|,"  # on a tie the comma loses, since it also stands in numbers and prose
_MAX_CELL_BYTES = 2**25  # a quote that is still open after this much was never closed
_MANY_INTEGERS = 5  # scanning a block costs about as much as casting a fifth of its columns from text
_END = "\x1e"  # a line added to a block: it is a record of its own unless a quote is open


def _private_csv() -> Any:
    """A second instance of the csv module's core, whose limit on a cell's size is not the calling program's."""
    spec: Any = find_spec("_csv")
    spec.loader.exec_module(module := module_from_spec(spec))
    module.field_size_limit(2 * _MAX_CELL_BYTES)
    return module


csv = _private_csv()


class _Task(NamedTuple):
    block: bytes
    last: bool
    readings: list[str]  # of its columns, as far as they were known when it was started


def read(request: Request, files: list[SourceFile]) -> Table:
    return Inference(request).table(files, _chunks)


def _chunks(file: SourceFile, inference: Inference) -> Iterator[Chunk]:
    pieces = _ends_apart(blocks(inference.request, file, inference.notes))
    head, whole = next(pieces)
    if b"\0" in head[:4] or head.startswith((b"PK\x03\x04", b"PAR1")):
        raise InputError(f"{file.name} is not a text file. Give it its real extension, or save it as UTF-8 CSV.")
    parser = _Parser(file, head, inference)
    yield parser.start(head, whole)
    tasks = (_Task(block, last, parser.readings()) for block, last in pieces)
    for task, cells in overlapped(parser.parse, tasks):
        if task.readings != parser.readings():  # the block before it changed a type
            cells = parser.parse(task._replace(readings=parser.readings()))
        yield parser.quick(task.block, cells) or parser.careful(task.block, task.last)


def _ends_apart(stream: Iterator[bytes]) -> Iterator[tuple[bytes, bool]]:
    """Blocks, each with whether it is the last. The first and the last are about EDGE_ROWS lines long."""
    block = b""
    while not (cut := _after_lines(block, 2 * EDGE_ROWS)) and (more := next(stream, None)):
        block += more
    if cut:
        cut = _after_lines(block, EDGE_ROWS)
        yield block[:cut], False
        block = block[cut:]
    for following in stream:
        if _after_lines(following, EDGE_ROWS):
            yield block, False
            block = following
        else:
            cut = _before_lines(block, EDGE_ROWS)
            yield from [(block[:cut], False)] if cut else []
            block = block[cut:] + following
    cut = cut and _before_lines(block, EDGE_ROWS)
    yield from [(block[:cut], False)] if cut else []
    yield block[cut:], True


def _after_lines(block: bytes, count: int) -> int:
    """Where the first `count` lines end, or 0 if there are fewer."""
    ending, at = b"\n" if b"\n" in block else b"\r", 0
    for _ in range(count):
        if not (at := block.find(ending, at) + 1):
            break
    return at


def _before_lines(block: bytes, count: int) -> int:
    """Where the last `count` lines with any content start, or 0 if there are fewer."""
    ending, at = b"\n" if b"\n" in block else b"\r", len(block)
    while count and at:
        at, end = block.rfind(ending, 0, at - 1) + 1, at
        count -= bool(block[at:end].strip(b' \r\n"' + _SEPARATORS.encode()))
    return at


def _split(lines: Sequence[str], separator: str, strict: bool = False) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _lines(block: bytes) -> list[str]:
    return [line.decode() for line in block.splitlines(keepends=True)]


def _find_separator(lines: list[str], suffix: str) -> str:
    """The separator that gives the most lines the same number of fields."""
    if declared := re.fullmatch(r'"?sep=(.)"?\s*', lines[0], re.IGNORECASE):
        return declared[1]

    def agreement(separator: str) -> int:
        counts = Counter(len(cells) for cells in _split(lines, separator) if len(cells) > 1)
        return max(counts.values(), default=0)

    best = max(_SEPARATORS + (" " if suffix == ".txt" else ""), key=agreement)
    first, *others = [line.strip() for line in lines if line.strip()]
    one_column = best not in first and all(map(is_number, others))  # the commas of 12,5
    return best if agreement(best) and not one_column else "\t"


class _Parser:
    """One file's separator, layout and position."""

    layout: Layout

    def __init__(self, file: SourceFile, head: bytes, inference: Inference) -> None:
        if not head.strip():
            raise InputError(f"{file.name} is empty. Export it again.")
        self.where, self.inference = f"{file.name} line", inference
        self.separator = _find_separator(_lines(head), file.suffix)
        self.triangular = inference.request.job.metric == "precomputed"
        self.line = 1
        self.unfinished = b""  # the start of a record whose quote was open at the end of a block
        self.numbers_are_plain = True

    def start(self, head: bytes, last: bool) -> Chunk:
        records = self._advance(head, last)
        records = records[1:] if head.lower().lstrip(b'"').startswith(b"sep=") else records
        if not any(record.filled for record in records):
            raise InputError(f"{self.where} 1: there is no header. Start the file with a row of column names.")
        if self.separator == "\t" and (width := _lined_up_width(records)):
            records = [_closed_up(record, width) for record in records]
        # Unquoted in a CSV, one field too many is more likely a stray comma than R's row names.
        row_names = self.separator in "\t " or head.startswith(b'"')
        self.layout = find_layout(self.where, records, row_names)
        if len(self.layout.names) == 1 and re.search(r"\w[,;]\w", self.layout.names[0]):
            raise InputError(f"{self.where} {records[0].line}: the whole row is one quoted cell. Remove those quotes.")
        self.inference.notes += self.layout.notes
        return self._chunk([record for record in records if record.line >= self.layout.first_line], last)

    def careful(self, block: bytes, last: bool) -> Chunk:
        return self._chunk(self._advance(block, last), last)

    def quick(self, block: bytes, cells: pl.DataFrame | None) -> Chunk | None:
        """The block as `parse` read it, or None wherever that might differ from `careful`."""
        quoted, line = b'"' in block, self.line
        if cells is None or self.unfinished or (quoted and f'{self.separator} "'.encode() in block):
            return None
        if any(column.count() for column in cells[:, self.layout.margin :]) or not self._is_regular(block, cells):
            return None
        n_lines = occurrences(block, "\n") if quoted else cells.height
        self.line += n_lines

        def place(row: int) -> str:
            return f"{self.where} {line + row if n_lines == cells.height else self._records(block, line)[0][row].line}"

        return Chunk(self.layout.named(cells, place), place, self.separator)

    def readings(self) -> list[str]:
        return list(map(self.inference.reading_of, self.layout.names))

    def parse(self, task: _Task) -> pl.DataFrame | None:
        """By Polars, on any thread. Columns of plain numbers so far are parsed as such, until that fails once."""
        block, last, readings = task
        if last or self.separator == " " or len(readings) == 1:
            return None
        types: dict[str, Any] = {"float": pl.Float64}
        # Polars drops leading zeros. Looking for them in the bytes pays only if many columns are integers.
        if _MANY_INTEGERS * readings.count("integer") > len(readings) and not _has_leading_zero(block, self.separator):
            types["integer"] = pl.Int64
        for attempt in [types, {}] if self.numbers_are_plain else [{}]:
            schema = {str(j): attempt.get(reading, pl.String) for j, reading in enumerate(readings)}
            with suppress(pl.exceptions.PolarsError):
                cells = pl.read_csv(block, has_header=False, separator=self.separator, schema=schema)
                self.numbers_are_plain &= bool(attempt)
                return cells
        return None

    def _is_regular(self, block: bytes, cells: pl.DataFrame) -> bool:
        """Polars pads short rows and keeps blank ones. Either leaves the last cell empty."""
        last, all_filled = cells[:, -1], any(column.dtype != pl.String and not column.has_nulls() for column in cells)
        if not last.has_nulls() and (all_filled or not (last.str.strip_chars() == "").any()):
            return True
        text = pl.selectors.string()
        blank = pl.all_horizontal((~text).is_null(), text.str.strip_chars().fill_null("") == "")
        n_separators = occurrences(block, self.separator)
        if b'"' in block:
            inside = cells.select(text.str.count_matches(self.separator, literal=True).sum())
            n_separators -= sum(column.item() for column in inside)
        return n_separators == cells.height * (cells.width - 1) and not cells.select(blank.any()).item()

    def _advance(self, block: bytes, last: bool) -> list[Record]:
        records, self.line, self.unfinished = self._records(self.unfinished + block, self.line)
        if self.unfinished and (last or len(self.unfinished) > _MAX_CELL_BYTES):
            raise self._open_quote(self.line)
        return records

    def _records(self, block: bytes, line: int) -> tuple[list[Record], int, bytes]:
        """The block's whole records, the next line's number, and the bytes of an unfinished record."""
        lines = _lines(block)
        reader, records, start = _split([*lines, _END], self.separator), [], 0
        for cells in reader:
            if reader.line_num > len(lines):
                break
            if reader.line_num > start + 1:  # a stray quote must not swallow the rows up to the next quote
                try:
                    next(_split(lines[start : reader.line_num], self.separator, strict=True))
                except csv.Error:
                    raise self._open_quote(line + start) from None
            records.append(Record(line + start, list(map(str.strip, cells))))
            start = reader.line_num
        return records, line + start, "".join(lines[start:]).encode()

    def _open_quote(self, line: int) -> InputError:
        return InputError(f'{self.where} {line}: a quote is never closed. Close it, or write a literal quote as "".')

    def _chunk(self, records: list[Record], last: bool) -> Chunk:
        if self.separator == "\t" and all(self.layout.names):
            records = [_closed_up(record, len(self.layout.names)) for record in records]
        records = [self.layout.without_margin(self.where, record, self.inference.notes) for record in records]
        if last and not self.triangular:
            records = without_footer(self.where, records, self.layout, self.inference.notes)
        rows = [record for record in records if any(record.cells)]
        width = len(self.layout.names)
        fields = [row.cells if len(row.cells) == width else self._fitted(row, width) for row in rows]
        columns = zip(*fields, strict=True) if rows else [()] * width
        cells = pl.DataFrame([pl.Series(str(j), list(column), pl.String) for j, column in enumerate(columns)])

        def place(row: int) -> str:
            return f"{self.where} {rows[row].line}"

        return Chunk(self.layout.named(cells, place), place, self.separator)

    def _fitted(self, row: Record, width: int) -> list[str]:
        """Empty fields may be added or dropped at the end of a row, as long as no named column is cut off."""
        n_fields = len(row.cells)
        if any(row.cells[width:]) or (any(self.layout.names[n_fields:]) and not self.triangular):
            remedy = f'Quote any cell that holds a "{self.separator}"' if n_fields > width else "Complete the row"
            raise InputError(
                f"{self.where} {row.line}: there {'is 1 field' if n_fields == 1 else f'are {n_fields} fields'}, "
                f"but the header has {width}. {remedy}, or fix the header."
            )
        return (row.cells + [""] * width)[:width]


def _lined_up_width(records: list[Record]) -> int | None:
    """The number of columns, if full rows differ in their number of tabs, as when they are lined up by eye."""
    counts = Counter(len(record.filled) for record in records if record.filled)
    [(width, _)] = counts.most_common(1)
    lengths = {len(record.cells) for record in records if len(record.filled) == width}
    return width if width == max(counts) and len(lengths) > 1 else None


def _closed_up(record: Record, width: int) -> Record:
    """`record` without its empty fields, if the others are exactly one for each of `width` columns."""
    return Record(record.line, record.filled) if len(record.cells) > width == len(record.filled) else record


def _has_leading_zero(block: bytes, separator: str) -> bool:
    """Whether any field or word starts with a zero and another digit."""
    content = np.frombuffer(block, np.uint8)
    for start in range(0, len(content), CACHE_BYTES):
        piece = content[start : start + CACHE_BYTES + 2]
        opens = (piece <= ord(",")) if separator <= "," else (piece <= ord(",")) | (piece == ord(separator))
        if (opens[:-2] & (piece[1:-1] == ord("0")) & (piece[2:] - np.uint8(ord("0")) < 10)).any():
            return True
    return block[:1] == b"0" and block[1:2].isdigit()
