"""Finds one text column's type: the first of a list of readings that fits every cell seen so far."""

import re
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import polars as pl

from ....job import Job
from . import cells as spelling
from .cells import keep

Place = Callable[[int], str]  # from a row of a chunk to words such as "orders.csv line 812"

_PROBE_CELLS = 32  # the cells that refuted one reading refute most others, at no cost
# A text column is numbers gone wrong if most cells are numbers and the rest are rare or are a few repeated words.
# Ticket numbers and postcodes mix in many different words.
_RARE_SHARE = 0.1
_FEW_WORDS = 5
# A category such as 1, 2, 3, 5+ has few levels, and a word among them that is too common to be a slip.
_FEW_LEVELS = 20
_COMMON_SHARE = 0.05
_CODE_DIGITS = 4  # postcodes and account numbers have at least this many, and all the same number
_PADDED = "^0[0-9]+$"
_NO_NUMBER = pl.Series([None], dtype=pl.Float64)
_MAY_BE_VALUE = re.compile(r"\d|^[-+]?inf|^(true|false|\[\])$", re.IGNORECASE)


class Reading(NamedTuple):
    name: str
    parse: Callable[[pl.Series], pl.Series]  # null for each cell that does not fit
    as_text: bool = False  # a column that fits stays text


class TextColumn:
    """`marks` are the decimal marks to try, in order. If `doubtful` holds one, 1.234 or 1,234 alone settles nothing."""

    def __init__(self, name: str, job: Job, marks: str, doubtful: str) -> None:
        self.name, self.job, self.marks = name, job, marks
        self.identifies = name in (*job.key, *job.group, job.per) and name not in job.features
        self.unit: str | None = None
        self._later = self._identity_readings() if self.identifies else self._readings(doubtful)
        self.reading = Reading("blank", _nothing)
        self.restart()

    def restart(self) -> None:
        """Forget what was counted, before another pass over the rows."""
        self._n_filled = self._n_values = 0
        self._strays: set[str] = set()
        self._levels: Counter[str] = Counter()
        self._widths: set[int] = set()
        self._first_stray: str | None = None

    def convert(self, cells: pl.Series, place: Place) -> pl.Series:
        """The values of `cells`, after moving on to the first reading that fits them."""
        if cells.dtype != pl.String:
            if self.reading.name == "blank" and cells.dtype.is_numeric() and len(cells) > _PROBE_CELLS:
                self.convert(cells.head(_PROBE_CELLS), place)  # so that the rest need not be spelt out
                self.restart()
            if (cells.dtype, self.reading.name) in ((pl.Float64, "float"), (pl.Int64, "integer")):
                return cells
            cells = as_text(cells)
        cells = self._without_null_words(cells) if self.name in self.job.null else cells
        if self.reading.name == "blank" and (first := [c.strip() for c in cells.head(_PROBE_CELLS) if c and c.strip()]):
            self._move_on(first)  # as the loop would, but sooner: a table may have thousands of columns
        while self.reading.name != "text":
            values, misfits = self._try(cells)
            if misfits.is_empty():
                break
            self._move_on(misfits.head(_PROBE_CELLS).to_list())
        if not self.reading.as_text:
            return values
        if not self.identifies:
            self._count_strays(spelling.tidy(cells), place)
        if self.reading.name == "code":
            return values
        return spelling.labels(cells) if self.identifies else spelling.words(cells)

    @property
    def complaint(self) -> str | None:
        """Why a column that looks like numbers or dates was kept as text."""
        n_strays = self._n_filled - self._n_values
        if self.reading.name == "code":
            one_width = len(self._widths) == 1 and min(self._widths) >= _CODE_DIGITS
            return (
                self._first_stray
                if self._n_values > n_strays and not (self._is_common(n_strays) or one_width)
                else None
            )
        few = len(self._strays) <= _FEW_WORDS or n_strays <= _RARE_SHARE * self._n_filled
        gone_wrong = self._n_values > n_strays and few and not self._is_category()
        return self._first_stray if self.reading.name != "text" or gone_wrong else None

    @property
    def note(self) -> str | None:
        """For a column that is taken for codes on the strength of a few cells."""
        if self.reading.name != "code" or not self._first_stray or self._is_common(self._n_filled - self._n_values):
            return None
        return None if self.complaint else f"Kept {self.name} as text: a few of its numbers start with a zero."

    def _without_null_words(self, cells: pl.Series) -> pl.Series:
        """A word that --null names is no stray among numbers or dates. Among other words it stays as it is."""
        words = [code for code in self.job.null[self.name] if not spelling.is_value(code)]
        rest = keep(cells, ~cells.str.strip_chars().is_in(words))
        return rest if all(map(spelling.is_value, spelling.tidy(rest).drop_nulls().head(_PROBE_CELLS))) else cells

    def _is_common(self, count: int) -> bool:
        return count > 1 and count >= _COMMON_SHARE * self._n_filled

    def _is_category(self) -> bool:
        few = len(self._levels) <= min(_FEW_LEVELS, self._n_filled // 2)
        return few and any(self._is_common(self._levels[word]) for word in self._strays)

    def _try(self, cells: pl.Series) -> tuple[pl.Series, pl.Series]:
        """The values under the present reading, and the cells that do not fit it."""
        values = self.reading.parse(cells)
        if values.null_count() == cells.null_count():
            return values, cells.clear()
        tidy = spelling.labels if self.reading.name == "blank" else spelling.tidy
        misfits = tidy(cells.filter(values.is_null())).drop_nulls()
        if misfits.is_empty() or self.reading.parse(misfits.head(_PROBE_CELLS)).has_nulls():
            return values, misfits
        cells = tidy(cells)
        values = self.reading.parse(cells)
        return values, cells.filter(values.is_null()).drop_nulls()

    def _move_on(self, misfits: list[str]) -> None:
        present = [cell for cell in misfits if not spelling.is_missing(cell)]
        wordy = not all(map(_MAY_BE_VALUE.search, present)) or (self.identifies and not present)  # a region named NA
        probe = pl.Series(present, dtype=pl.String)
        fitting = (reading for reading in self._later if not wordy and not reading.parse(probe).has_nulls())
        self.reading = next(fitting, Reading("text", spelling.words, as_text=True))

    def _identity_readings(self) -> Iterator[Reading]:
        """Only types that give each cell back as it came, so that no two ids become one."""
        yield Reading("integer", spelling.plain_integers)
        yield Reading("date", _plain_dates)

    def _readings(self, doubtful: str) -> Iterator[Reading]:
        yield Reading("missing", _nothing)
        yield Reading("integer", spelling.integers)
        yield Reading("code", spelling.codes, as_text=True)
        if doubtful == ",":
            yield Reading("float", spelling.floats)
        if doubtful:
            yield Reading("whole", self._whole_either_way)
            yield Reading("unclear number", self._number_either_way, as_text=True)
        for mark in self.marks:
            if mark == "." and doubtful != ",":
                yield Reading("float", spelling.floats)
            yield Reading(f"whole {mark}", partial(self._numbers, mark=mark, parse=spelling.integers))
            yield Reading(f"number {mark}", partial(self._numbers, mark=mark))
        yield Reading("boolean", spelling.booleans)
        yield Reading("instant", spelling.instants)
        for order in ("ymd", "dotted", "named", *([self.job.date_order] if self.job.date_order else ["dmy", "mdy"])):
            if order == "dmy" and not self.job.date_order:
                yield Reading("unclear date", _date_either_way, as_text=True)
            yield Reading(f"date {order}", partial(spelling.dates, order=order))
            yield Reading(f"timestamp {order}", partial(spelling.timestamps, order=order))
        yield Reading("fine instant", partial(spelling.instants, unit="ns"))
        yield Reading("fine timestamp", partial(spelling.timestamps, order="ymd", unit="ns"))
        yield Reading("vector", partial(spelling.vectors, whole=self.name in self.job.features))
        yield Reading("cut vector", _vector_with_gaps, as_text=True)

    def _numbers(self, cells: pl.Series, mark: str, parse: Callable = spelling.floats) -> pl.Series:
        self.unit = self.unit or spelling.unit_of(cells)
        return parse(spelling.bare_numbers(cells, mark, self.unit))

    def _whole_either_way(self, cells: pl.Series) -> pl.Series:
        point, comma = (self._numbers(cells, mark, spelling.integers) for mark in ".,")
        return keep(point, point == comma)

    def _number_either_way(self, cells: pl.Series) -> pl.Series:
        return self._numbers(cells, ".") - self._numbers(cells, ",")

    def _count_strays(self, cells: pl.Series, place: Place) -> None:
        named = self.name in self.job.features
        leave = f"take {self.name} out of --features" if named else f"pass --exclude {self.name}"
        if self.reading.name == "unclear number":
            cause = "depends on the decimal mark. Pass --decimal . or --decimal ,"
            self._remember(cells, self._number_either_way(cells) != 0, place, f"{cause} to say which it is.")
        elif self.reading.name == "unclear date" and named:
            cause = "could be more than one date. Pass --date-order dmy or --date-order mdy."
            self._remember(cells, cells.is_not_null(), place, cause)
        elif self.reading.name == "cut vector":
            cause = f'is a vector that NumPy cut short with "...". Export lists or Parquet, or {leave}.'
            self._remember(cells, cells.str.contains("...", literal=True), place, cause)
        elif self.reading.name == "code":
            padded = cells.str.contains(_PADDED)
            self._n_filled += cells.count()
            self._n_values += int((~padded).sum())
            self._widths.update(cells.drop_nulls().str.len_bytes().unique())
            self._remember(cells, padded, place, f"has a leading zero, unlike the other numbers. Fix it, or {leave}.")
        elif self.reading.name == "text":
            numeric = cells.str.contains(spelling.NUMBER) & ~cells.str.contains(_PADDED)
            dated = cells.str.contains(spelling.DATE) if named else numeric.clear(len(cells)).fill_null(False)
            self._n_filled += cells.count()
            self._n_values += int((numeric | dated).sum())
            if len(self._strays) <= _FEW_WORDS:
                self._strays.update(cells.filter(~(numeric | dated)).unique().head(_FEW_WORDS + 1))
            if len(self._levels) <= _FEW_LEVELS:
                self._levels.update(dict(cells.drop_nulls().value_counts().head(_FEW_LEVELS + 1).iter_rows()))
            if self._first_stray is None:
                kind, values = self._best_reading(cells, dated.sum() > numeric.sum())
                self._remember(cells, values.is_null(), place, f"is not {kind}. Fix it, or {leave}.")

    def _best_reading(self, cells: pl.Series, dated: bool) -> tuple[str, pl.Series]:
        if dated:
            orders = ("ymd", "dotted", *([self.job.date_order] if self.job.date_order else ["dmy", "mdy"]))
            attempts = [spelling.instants(cells), *(spelling.timestamps(cells, order) for order in orders)]
            return "a date like the others", max(attempts, key=pl.Series.count)
        numeric = keep(cells, cells.str.contains(r"\d"))
        if not numeric.count():
            return "a number", numeric
        units = dict.fromkeys([None, self.unit])
        attempts = [spelling.bare_numbers(numeric, mark, unit) for mark in self.marks for unit in units]
        best = max(attempts, key=pl.Series.count)
        first = cells.filter(best.is_null()).drop_nulls().head(1)
        return "written like the other numbers" if first.str.contains(spelling.NUMBER).any() else "a number", best

    def _remember(self, cells: pl.Series, wrong: pl.Series, place: Place, cause: str) -> None:
        rows = (wrong & cells.is_not_null()).arg_true()
        if self._first_stray is None and len(rows):
            # A character that cannot be seen may be all that is wrong with the cell.
            shown = "".join(each if each.isprintable() else ascii(each)[1:-1] for each in cells[rows[0]][:60])
            self._first_stray = f'{place(rows[0])}: "{shown}" in column {self.name} {cause}'


def as_text(values: pl.Series) -> pl.Series:
    """Typed cells as text. A fourth decimal keeps a real 1.234 from being read as grouped thousands."""
    text = values.cast(pl.String)
    return text.str.replace(r"^(-?[1-9][0-9]{0,2}\.[0-9]{3})$", "${1}0") if values.dtype.is_float() else text


def _nothing(cells: pl.Series) -> pl.Series:
    return _NO_NUMBER.new_from_index(0, len(cells))


def _plain_dates(cells: pl.Series) -> pl.Series:
    values = spelling.dates(cells, "ymd")
    return keep(values, values.cast(pl.String) == cells)


def _vector_with_gaps(cells: pl.Series) -> pl.Series:
    return spelling.vectors(cells.str.replace("...", "", literal=True), whole=False)


def _date_either_way(cells: pl.Series) -> pl.Series:
    """Day-first dates that could also be month-first or, with a two-digit year, year-first."""
    short_year = ~cells.str.contains("[-/][0-9]{4}")
    return keep(spelling.timestamps(cells, "dmy"), spelling.timestamps(cells, "mdy").is_not_null() | short_year)
