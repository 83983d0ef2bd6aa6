"""Worksheets. The reader holds a whole sheet, which the format keeps to about a million rows."""

import io
import re
import zipfile
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import polars as pl

from ...clustering.jit.threads import parallel_map
from ...errors import InputError, suggestion
from ..table.table import Table
from .files import SourceFile
from .request import Request, driver, reading
from .text.cells import is_number, tidy
from .text.column import as_text
from .text.inference import Chunk, Inference
from .text.layout import EDGE_ROWS, Layout, Record, find_layout, without_footer

_EXACT_INTEGERS = 2**53
_NO_DATE = "1899-12-31 "  # the day that Excel puts before a bare time
_MAY_BE_DURATION = r"^(?:189|19[0-2])[0-9]-[0-9-]{5} "  # as text, a duration is a time that long after 1900 or 1904
_ERROR_CELL = re.compile(rb'(\bt="e"[^>]*>(?:<(?:\w+:)?f\b[^>]*>(?:[^<]*</(?:\w+:)?f>)?)?<(?:\w+:)?v>)[^<]*')


class _Sheet(NamedTuple):
    name: str
    text: pl.DataFrame
    numbers: pl.DataFrame
    is_native: pl.DataFrame  # whether a cell is stored as a number or a boolean


def read(request: Request, files: list[SourceFile]) -> Table:
    return Inference(request).table(files, _chunks)


def _chunks(file: SourceFile, inference: Inference) -> Iterator[Chunk]:
    fastexcel, job = driver("fastexcel", "Excel", "excel"), inference.request.job
    with reading(file.name, "a workbook", fastexcel.FastExcelError, zipfile.BadZipFile):
        with file.open() as stream:
            content = stream.read()
        file.require_unchanged()
        open_book = partial(fastexcel.read_excel, content)
        try:
            sheet = _choose_sheet(open_book, file.name, job.sheet, inference.notes)
        except fastexcel.CalamineError as error:
            if "cell error value" not in str(error):
                raise
            open_book = partial(fastexcel.read_excel, _with_classic_errors(content))
            sheet = _choose_sheet(open_book, file.name, job.sheet, inference.notes)
        yield _chunk(open_book, sheet, f'{file.name} sheet "{sheet.name}" row', inference)


def _chunk(open_book: Callable[[], Any], sheet: _Sheet, where: str, inference: Inference) -> Chunk:
    layout = find_layout(where, _records(sheet.text, _filled_lines(sheet.text).head(EDGE_ROWS)))
    inference.notes += layout.notes
    text = _without_margin(where, sheet.text, layout, inference.notes)
    lines = _filled_lines(text, layout.first_line)
    if len(lines) and inference.request.job.metric != "precomputed":
        tail = without_footer(where, _records(text, lines.tail(EDGE_ROWS)), layout, inference.notes)
        lines = lines.filter(lines <= tail[-1].line)
    text, numbers, is_native = (frame[lines - 1] for frame in (text, sheet.numbers, sheet.is_native))
    durations = _durations(partial(_rows, open_book, sheet.name), text, lines)
    cells = [
        durations[spelled.name] if spelled.name in durations else _cells(spelled, number, native)
        for spelled, number, native in zip(text, numbers, is_native, strict=True)
    ]
    place = partial(_place, where, lines)
    return Chunk(layout.named(pl.DataFrame(cells), place), place)


def _with_classic_errors(workbook: bytes) -> bytes:
    """The workbook with #N/A in every error cell, since the reader refuses newer errors such as #SPILL!."""
    with zipfile.ZipFile(io.BytesIO(workbook)) as old, zipfile.ZipFile(mended := io.BytesIO(), "w") as new:
        for name in old.namelist():
            new.writestr(name, _ERROR_CELL.sub(rb"\1#N/A", old.read(name)), zipfile.ZIP_DEFLATED, compresslevel=1)
    return mended.getvalue()


def _filled_lines(text: pl.DataFrame, first: int = 1) -> pl.Series:
    """The numbers of the rows, from `first` on, that have any content."""
    lines = text.select(pl.any_horizontal(pl.all() != "")).to_series().arg_true() + 1
    return lines.filter(lines >= first)


def _without_margin(where: str, text: pl.DataFrame, layout: Layout, notes: list[str]) -> pl.DataFrame:
    if not (margin := text.columns[layout.margin :]):
        return text
    rows = _records(text, _filled_lines(text[margin], layout.first_line))
    noted = [row.line - 1 for row in rows if layout.without_margin(where, row, notes) != row]
    return text.with_columns(text[name].clone().scatter(noted, "") for name in margin)


def _rows(open_book: Callable[[], Any], name: str, **options: Any) -> pl.DataFrame:
    return pl.DataFrame(open_book().load_sheet(name, header_row=None, **options))


def _durations(rows: Callable[..., pl.DataFrame], text: pl.DataFrame, lines: pl.Series) -> dict[str, pl.Series]:
    """The columns in a format such as [h]:mm. Only a cell that is read in its own type tells those from early dates."""
    timed = {column.name: column.str.contains(_MAY_BE_DURATION) for column in text}
    first = {name: lines.filter(found)[0] for name, found in timed.items() if found.any()}
    types = {line: rows(skip_rows=line - 1, n_rows=1).schema for line in set(first.values())}
    if not (names := [name for name, line in first.items() if types[line][name] == pl.Duration]):
        return {}
    columns = {}
    for values in rows(skip_rows=0, dtypes="duration")[lines - 1, names]:
        if tidy(text[values.name]).filter(values.is_null()).count():  # among other cells, they can only be text
            values = values.dt.to_string("iso").fill_null(text[values.name])
        columns[values.name] = values
    return columns


def _place(where: str, lines: pl.Series, row: int) -> str:
    return f"{where} {lines[row]}"


def _load(open_book: Callable[[], Any], name: str, even_hidden: bool) -> _Sheet | None:
    """As text, numbers are rounded to nine decimals. As booleans, cells of text are null, even those like 007."""

    def cells_as(dtype: str) -> pl.DataFrame | None:
        sheet = open_book().load_sheet(name, header_row=None, skip_rows=0, dtypes=dtype)  # a book serves one thread
        return pl.DataFrame(sheet) if sheet.width and (even_hidden or sheet.visible == "visible") else None

    text, numbers, booleans = parallel_map(cells_as, ["string", "float", "boolean"])
    if text is None or numbers is None or booleans is None:
        return None
    text = text.select(pl.all().str.strip_chars().fill_null(""))
    return _Sheet(name, text, numbers, booleans.select(pl.all().is_not_null()))


def _choose_sheet(open_book: Callable[[], Any], file_name: str, chosen: str | None, notes: list[str]) -> _Sheet:
    """The chosen sheet, or else the first visible one with a table of numbers."""
    names = open_book().sheet_names
    if chosen is not None and chosen not in names:
        raise InputError(f'{file_name} has no sheet "{chosen}". {suggestion(chosen, names)}')
    found = None
    for name in names if chosen is None else [chosen]:
        if (sheet := _load(open_book, name, even_hidden=chosen is not None)) is None:
            continue
        rows = sheet.text.head(EDGE_ROWS).rows()
        has_table = sum(any(map(is_number, row)) for row in rows) > 1
        if has_table or (found is None and any(map(any, rows))):
            found = sheet
        if has_table:
            break
    if found is None:
        raise InputError(f"{file_name} has no cells{f' in sheet {chosen}' if chosen else ''}. Export it again.")
    if chosen is None and len(names) > 1:
        notes.append(f'Read sheet "{found.name}" of {file_name}. Pass --sheet for another.')
    return found


def _records(text: pl.DataFrame, lines: pl.Series) -> list[Record]:
    """The rows at `lines`, with one blank record for each gap between them."""
    records: list[Record] = []
    for line, cells in zip(lines, text[lines - 1].rows(), strict=True):
        if records and line > records[-1].line + 1:
            records.append(Record(line - 1, []))
        records.append(Record(line, list(cells)))
    return records


def _cells(text: pl.Series, numbers: pl.Series, is_native: pl.Series) -> pl.Series:
    """A column of numbers as numbers, whole if they all are; any other as text that loses no digit."""
    numeric, filled = is_native & ~text.is_in(["true", "false", ""]), text != ""
    whole = (numbers == numbers.round()) & (numbers.abs() <= _EXACT_INTEGERS)
    if filled.any() and (numeric == filled).all():
        return numbers.cast(pl.Int64) if whole.all() else numbers
    if text.filter(filled).str.starts_with(_NO_DATE).all():
        return text.str.strip_prefix(_NO_DATE)
    return as_text(numbers).zip_with((numeric & ~whole).fill_null(False), text)
