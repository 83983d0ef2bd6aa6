"""Finds the table among the titles, units, totals and footnotes of a sheet or a delimited file."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import polars as pl

from ....errors import InputError
from ..request import require_distinct
from . import cells as spelling
from .cells import is_missing, is_number, is_value
from .column import Place

EDGE_ROWS = 200  # how many rows at each end are looked at; titles and footnotes are far shorter
INDEX_NAME = "row_id"  # for the unnamed first column that R and pandas write
_BESIDE = "Left out the notes beside the table, such as"
_FOOTER_ROWS = 12
_SAMPLE_ROWS = 20  # enough to tell a column of numbers from a column of words
_RISING_BY_DESIGN = 8  # so many measurements rise by chance in one row of 40,000
_TOTAL = re.compile(
    r"(grand |overall )?(totals?|sum|summe|gesamt(summe)?|totaal|totale|итого|合計|合计):?", re.IGNORECASE
)

_STATISTIC = re.compile(r"(mean|average|median|min(imum)?|max(imum)?|count):?", re.IGNORECASE)


class Record(NamedTuple):
    line: int
    cells: list[str]  # without padding

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]

    def cell(self, column: int) -> str:
        return self.cells[column] if column < len(self.cells) else ""


@dataclass(frozen=True)
class Layout:
    names: list[str]  # one for each field; "" where the header has none
    first_line: int  # rows start at this line
    notes: list[str]
    margin: int  # from this field on, there is nothing but notes typed beside the table

    def without_margin(self, where: str, row: Record, notes: list[str]) -> Record:
        """`row` less a note beside it. What a stray separator may have pushed there is no note, and stays."""
        beside = row.cells[self.margin :]
        if not any(beside):
            return row
        if len(row.cells) > len(self.names):
            is_note = not beside[0] and not any(map(is_value, beside))
        else:
            is_note = not is_value(beside[0])
        if not is_note:
            return row
        if not any(note.startswith(_BESIDE) for note in notes):
            notes.append(f'{_BESIDE} {where} {row.line}: "{next(filter(None, beside))[:60]}".')
        return Record(row.line, row.cells[: self.margin] + [""] * (len(self.names) - self.margin))

    def named(self, cells: pl.DataFrame, place: Place) -> pl.DataFrame:
        """The named columns, under their names. The others must be empty."""
        for number, (name, column) in enumerate(zip(self.names, cells, strict=True), 1):
            if not name and len(rows := (column.cast(pl.String).str.strip_chars() != "").arg_true()):
                raise InputError(
                    f'{place(rows[0])}: "{column[rows[0]]}" is in column {number}, which has no name. '
                    "Name it in the header, or delete it."
                )
        return pl.DataFrame([column.alias(name) for name, column in zip(self.names, cells, strict=True) if name])


def find_layout(where: str, head: Sequence[Record], row_names: bool = False) -> Layout:
    """`where` is "FILE line" or the like. With `row_names`, the header may leave out the first column, as R's does."""
    rows = _with_merged_names([record for record in head if record.filled])
    at = _header_index(rows, row_names)
    header, below = rows[at], rows[at + 1 :]
    notes = [f'Skipped what is above {where} {header.line}: "{rows[0].filled[0][:60]}".'] if at else []
    if _is_data(header, below):
        names = [f"x{j}" if any(row.cell(j) for row in rows[at:]) else "" for j in range(len(header.cells))]
        notes.append(f"{where} {header.line} is data, so the columns are x0, x1, …")
        return Layout(names, header.line, notes, _margin(names, below))
    names = [re.sub(r"\s*[\r\n\xa0]\s*", " ", unicodedata.normalize("NFC", cell)) for cell in header.cells]
    if row_names and below and all(len(row.cells) == len(names) + 1 for row in below[:_SAMPLE_ROWS]):
        names = ["", *names] if any(row.cells[-1] for row in below) else names
    if not names[0] and any(row.cell(0) for row in below):
        names[0] = INDEX_NAME if INDEX_NAME not in names else f"source_{INDEX_NAME}"
    if all(map(is_number, header.cells)):
        notes.append(f"Took the numbers in {where} {header.line} for column names.")
    require_distinct(f"{where} {header.line}", [name for name in names if name])
    if len(names) > 1 and below and _is_units(below[0], below[1:]):
        notes.append(f"Skipped the units in {where} {below[0].line}.")
        return Layout(names, below[0].line + 1, notes, _margin(names, below))
    return Layout(names, header.line + 1, notes, _margin(names, below))


def without_footer(where: str, tail: Sequence[Record], layout: Layout, notes: list[str]) -> list[Record]:
    """The last rows of a table, less the totals and remarks below them."""
    rows = [record for record in tail if record.filled]
    spaced = {after.line for before, after in pairwise(tail) if not before.filled}
    width = sum(map(bool, layout.names))
    end = len(rows)
    for at in range(len(rows) - 1, max(0, len(rows) - 1 - _FOOTER_ROWS), -1):
        row, above = rows[at], rows[:at]
        if _is_total(row, above):
            end = at
        elif _STATISTIC.fullmatch(row.filled[0]):
            end = at if row.line in spaced or (row.cells[0] and _holds_values(0, above)) else end
        elif width == 1 or not _is_remark(row, width):
            break
        elif row.line in spaced or len(row.cells) == 1 or (len(row.filled) == 1 and _words_over_values(row, above)):
            end = at
    if end < len(rows):
        notes.append(f'Left out the footer from {where} {rows[end].line}: "{rows[end].filled[0][:60]}".')
    return rows[:end]


def _margin(names: Sequence[str], rows: Sequence[Record]) -> int:
    """The field after the last that has a name or is mostly filled, which would make it a column that lacks one."""
    used = Counter(j for row in rows for j, cell in enumerate(row.cells) if cell)
    columns = [j for j, name in enumerate(names) if name] + [j for j, count in used.items() if 2 * count > len(rows)]
    return max(columns, default=-1) + 1


def _with_merged_names(rows: list[Record]) -> list[Record]:
    """`rows` with each name that is merged downwards, beside a group's name, repeated in the header's lower rows."""
    for at in range(1, min(len(rows), _SAMPLE_ROWS)):
        above, row = rows[at - 1], rows[at]
        adjoins = row.line == above.line + 1 and len(above.filled) > 1 and not re.search("^#|:$", above.filled[0])
        spans = any(cell and not above.cell(j) for j, cell in enumerate(row.cells))
        if adjoins and spans and len(row.cells) == len(above.cells) and _is_heading(row, rows[at + 1 :]):
            rows[at] = Record(row.line, [cell or above.cell(j) for j, cell in enumerate(row.cells)])
    return rows


def _header_index(rows: Sequence[Record], row_names: bool) -> int:
    """The first row that names every column in use, unless that row is data under a faulty header."""
    body = rows[len(rows) // 2 :]
    used = Counter(j for row in body for j, cell in enumerate(row.cells) if cell)
    needed = sorted(j for j, count in used.items() if 2 * count >= len(body))
    # Past an empty column, one with gaps is more likely to hold notes.
    edge = min((j + 1 for j in used if j + 1 not in used), default=0)
    needed = [j for j in needed if j < edge or used[j] == len(body)] or needed
    for at, row in enumerate(rows):
        below = rows[at + 1 :]
        shift = row_names and len(row.cells) > 1 and bool(below) and len(below[0].cells) == len(row.cells) + 1
        if not all(row.cell(j - shift) for j in needed[1:] or needed):
            continue
        if below and _is_heading(below[0], below[1:]) and (row.cells[0][:1] == "#" or below[0].line > row.line + 1):
            continue  # a comment or a title that happens to have enough separators
        titles = all(len(title.filled) == 1 or title.cells[0].startswith("#") for title in rows[:at])
        if titles or _is_heading(row, below) or (row.line > rows[at - 1].line + 1 and not _is_data(row, below)):
            return at
        return max(range(at), key=lambda above: len(rows[above].filled))
    return 0


def _holds_values(column: int, rows: Sequence[Record]) -> bool:
    cells = [row.cell(column) for row in rows[:_SAMPLE_ROWS] if not is_missing(row.cell(column))]
    return 2 * sum(map(is_value, cells)) > len(cells)


def _words_over_values(row: Record, rows: Sequence[Record]) -> bool:
    return any(not is_missing(c) and not is_value(c) and _holds_values(j, rows) for j, c in enumerate(row.cells))


def _is_heading(row: Record, below: Sequence[Record]) -> bool:
    return not any(map(is_value, row.filled)) and _words_over_values(row, below)


def _is_data(row: Record, below: Sequence[Record]) -> bool:
    """Whether a first row is data. Numbers make names too, if they are like years, codes or wavelengths."""
    numbers = [cell for cell in row.filled if is_number(cell)]
    if not numbers or _words_over_values(row, below):
        return False
    sizes = [float(re.sub(r"[^0-9.]|\.(?=.*\.)", "", cell.replace(",", "."))) for cell in numbers]
    rising = len(sizes) > 1 and all(a < b for a, b in pairwise(sizes))
    if all(cell.isdigit() for cell in numbers):
        return all(map(is_value, row.cells)) and not (rising and len(numbers) == len(row.cells))
    return not (rising and len(numbers) >= (_RISING_BY_DESIGN if is_value(row.cells[0]) else 3))


def _is_units(row: Record, below: Sequence[Record]) -> bool:
    filled = [(j, cell) for j, cell in enumerate(row.cells) if cell == "-" or not is_missing(cell)]
    return bool(filled) and all(not re.search(r"(?<![\w^])\d", c) and _holds_values(j, below) for j, c in filled)


def _is_remark(row: Record, width: int) -> bool:
    first, *others = row.filled
    return not is_value(first) and (
        len(row.cells) < width or (len(row.filled) < width and not any(map(is_value, others)))
    )


def _is_total(row: Record, above: Sequence[Record]) -> bool:
    """A row named Total that leaves gaps or outweighs the rows above. A company named Total does neither."""
    label, *others = row.filled
    if not _TOTAL.fullmatch(label) or not all(is_number(cell) or is_missing(cell) for cell in others):
        return False
    if any(label in other.cells for other in above):
        return False
    if _words_over_values(row, above) or len(row.filled) < min(len(other.filled) for other in above):
        return True
    for j in range(len(row.cells)):
        cells = pl.Series([other.cell(j) for other in (*above, row)])
        for mark in ".,":
            values = spelling.floats(spelling.bare_numbers(cells, mark, spelling.unit_of(cells)))
            if values[-1] and abs(values[-1]) >= 0.99 * abs(float(values[:-1].sum())) > 0:  # allow for rounding
                return True
    return False
