"""How text cells spell numbers, dates and missing values. Each parser gives null for a cell that it cannot read."""

import re
from typing import Literal

import numpy as np
import polars as pl

TimeUnit = Literal["us", "ns"]

# These mean "no value" even among words. NA does not: it is also Namibia and North America.
_NULL_WORDS = ["", "NULL", "N/A", "#N/A", "\\N"]
_MISSING = frozenset(
    [word.lower() for word in _NULL_WORDS]
    + ["na", "n.a.", "<na>", "nan", "nat", "none", "missing", "-", "--", "–", "—", "?", ".", ".."]
    + ["#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#nv"]
    + ["#spill!", "#calc!", "#field!", "#blocked!", "#connect!", "#busy!", "#unknown!", "#python!", "#getting_data"]
)

_CURRENCY = r"(?:US|R|A|C)?\$|[€£¥₹₩₽₺₪]|USD|EUR|GBP|CHF|JPY|CAD|AUD|INR|kr|zł"
_UNIT = rf"{_CURRENCY}|%|°[CF]?|[kcm]m|[km]g|lbs?|ml|ms|min|kWh?| [mgshl]"
_DIGITS = {
    ".": r"(?:[1-9][0-9]{0,2}(?:(?:,[0-9]{2,3})*,[0-9]{3}|(?:[ '’][0-9]{3})+)|[0-9]+)(?:\.[0-9]*)?|\.[0-9]+",
    ",": r"(?:[1-9][0-9]{0,2}(?:[. '’][0-9]{3})+|[0-9]+)(?:,[0-9]+)?|,[0-9]+",
}


def _number_pattern(digits: str) -> str:
    return (
        rf"^(?P<before>[-+(]? ?(?:{_CURRENCY})? ?[-+(]?)(?P<digits>(?:{digits})(?:[eE][-+]?[0-9]+)?)"
        rf"(?P<after>\)? ?(?:{_UNIT})?[-)]?)$"
    )


NUMBER = _number_pattern("|".join(_DIGITS.values()))  # with either decimal mark
DATE = r"^[0-9]{1,4}[-/.][0-9]{1,2}[-/.][0-9]{1,4}"

_TIME = r"(?:,?[T ] ?(?P<time>[0-9]{1,2}:.*))?$"
_DAY, _MONTH, _NAME = r"(?P<d>[0-9]{1,2})", r"(?P<m>[0-9]{1,2})", r"(?P<m>[A-Za-z]{3,9})\.?"
_YEAR, _ANY_YEAR = r"(?P<y>[0-9]{4})", r"(?P<y>[0-9]{4}|[0-9]{2})"
_DATE_SHAPES = {
    "ymd": [rf"{_YEAR}[-/.]{_MONTH}[-/.]{_DAY}"],
    "dmy": [rf"{_DAY}[-/]{_MONTH}[-/]{_ANY_YEAR}"],
    "mdy": [rf"{_MONTH}[-/]{_DAY}[-/]{_ANY_YEAR}"],
    # With points the day comes first. A short year needs dd.mm, or version numbers would pass.
    "dotted": [rf"{_DAY}\. ?{_MONTH}\. ?{_YEAR}", r"(?P<d>[0-9]{2})\.(?P<m>[0-9]{2})\.(?P<y>[0-9]{2})"],
    "named": [rf"{_DAY}[- ]{_NAME}[- ]{_ANY_YEAR}", rf"{_NAME} {_DAY},? {_YEAR}"],
}
_CLOCKS = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S %p", "%I:%M %p"]


def is_missing(cell: str) -> bool:
    return cell.lower() in _MISSING


def is_number(cell: str) -> bool:
    return re.match(NUMBER, cell.replace("−", "-").replace("\xa0", " ").replace("\u202f", " ")) is not None


def is_value(cell: str) -> bool:
    """Whether a cell is a number or a date, as opposed to a word."""
    return is_number(cell) or re.match(DATE, cell) is not None


def keep(values: pl.Series, where: pl.Series) -> pl.Series:
    return pl.select(pl.when(where).then(values)).to_series()


def tidy(cells: pl.Series) -> pl.Series:
    """Without padding, and null where a column of numbers or dates has no value."""
    cells = cells.str.strip_chars()
    return keep(cells, ~cells.str.to_lowercase().is_in(list(_MISSING)))


def labels(cells: pl.Series) -> pl.Series:
    """Text that identifies a row: only its padding goes."""
    cells = cells.str.strip_chars()
    return keep(cells, cells != "")


def words(cells: pl.Series) -> pl.Series:
    cells = cells.str.strip_chars()
    if (cells.str.len_bytes() != cells.str.len_chars()).any():
        cells = cells.str.normalize("NFC")  # or é typed on a Mac would be another category
    return keep(cells, ~cells.is_in(_NULL_WORDS))


def booleans(cells: pl.Series) -> pl.Series:
    lower = cells.str.to_lowercase()
    return keep(lower == "true", lower.is_in(["true", "false"]))


def integers(cells: pl.Series) -> pl.Series:
    """Whole numbers, except codes: those with leading zeros, and telephone numbers."""
    values = cells.cast(pl.Int64, strict=False)
    if values.null_count() == len(values) or _are_shortest(values, cells):
        return values
    padded = cells.str.contains(r"^(?:0[0-9]|\+[0-9]{10})")
    return keep(values, ~padded) if padded.any() else values


def plain_integers(cells: pl.Series) -> pl.Series:
    """Whole numbers that are written as they would be printed."""
    values = cells.cast(pl.Int64, strict=False)
    return values if _are_shortest(values, cells) else keep(values, values.cast(pl.String) == cells)


def _are_shortest(integers: pl.Series, cells: pl.Series) -> bool:
    """Whether no cell is longer than its number needs. Counting digits is many times quicker than printing them."""
    if integers.null_count() > cells.null_count():
        return False
    numbers = integers.drop_nulls().to_numpy()
    sizes = np.abs(numbers).view(np.uint64)
    further = (np.count_nonzero(sizes >= 10**power) for power in range(1, len(str(sizes.max(initial=0)))))
    return cells.str.len_bytes().sum() == len(numbers) + np.count_nonzero(numbers < 0) + sum(further)


def codes(cells: pl.Series) -> pl.Series:
    return cells.str.extract(r"^[-+]?[0-9]+$", 0)


def floats(cells: pl.Series) -> pl.Series:
    return cells.cast(pl.Float64, strict=False)


def vectors(cells: pl.Series, whole: bool) -> pl.Series:
    """Lists of numbers as Python, JSON and NumPy print them. Those with no decimal point count only with `whole`."""
    inner = cells.str.extract(r"(?s)^\[([^\[\]]*)\]$").str.replace_all(r"np\.float[0-9]+\(([^)]*)\)", "$1")
    words = inner.str.extract_all(r"[^,\s]+")
    values = words.cast(pl.List(pl.Float64), strict=False)
    fits = values.list.drop_nulls().list.len() == words.list.len()
    return keep(values, fits if whole else fits & inner.str.contains(r"\.|^$"))


def plain_signs(cells: pl.Series) -> pl.Series:
    """Full-width digits, no-break spaces and typographic minus signs as their ASCII twins."""
    return cells.str.normalize("NFKC").str.replace("[−–]", "-")


def unit_of(cells: pl.Series) -> str | None:
    """The first currency or unit that stands beside a number."""
    cells = plain_signs(cells.filter(cells.str.contains(r"[^-+0-9.,]")))
    return cells.filter(cells.str.contains(NUMBER)).str.extract(f"({_UNIT})").drop_nulls().first()  # type: ignore[return-value]


def bare_numbers(cells: pl.Series, mark: str, unit: str | None) -> pl.Series:
    """Numbers with decimal `mark`, perhaps grouped, bracketed or beside `unit`, spelled as a program would."""
    plain = cells.str.contains(rf"^-?[0-9]+(?:[{mark}][0-9]+)?$")
    bare = keep(cells.str.replace(",", ".", literal=True), plain)
    if unit and not re.fullmatch(_CURRENCY, unit):  # beside 12%, a bare 0.5 could mean either of two things
        bare = keep(bare, floats(bare) == 0)
    dressed = (~plain).arg_true()
    if dressed.is_empty():
        return bare
    parts = plain_signs(cells.gather(dressed)).str.extract_groups(_number_pattern(_DIGITS[mark])).struct.unnest()
    around = pl.col("before") + pl.col("after")
    found = around.str.replace_all(r"[-+() ]", "")
    digits = pl.col("digits").str.replace_all(rf"[^-+0-9eE{mark}]", "").str.replace(",", ".", literal=True)
    signed = pl.when(around.str.contains(r"[-(]")).then("-" + digits).otherwise(digits)
    balanced = around.str.contains("(", literal=True) == around.str.contains(")", literal=True)
    spelled = parts.select(pl.when(balanced & found.is_in(["", (unit or "").strip()])).then(signed))
    return bare.scatter(dressed, spelled.to_series())


def dates(cells: pl.Series, order: str) -> pl.Series:
    """Dates with no time, or with midnight as spreadsheets write it."""
    if order == "ymd" and cells.str.contains(r"^[0-9]{4}-[0-9]{2}-[0-9]{2}$").all():
        return cells.str.to_date("%Y-%m-%d", strict=False)
    parts = _date_parts(cells, order)
    return keep(parts["date"], parts["time"].fill_null("00:00").str.contains(r"^0?0:00(?::00(?:\.0+)?)?$"))


def timestamps(cells: pl.Series, order: str, unit: TimeUnit = "us") -> pl.Series:
    parts = _date_parts(_within(cells, unit), order)
    time = pl.col("time").fill_null("00:00")
    clock = pl.coalesce(time.str.to_time(clock, strict=False) for clock in _CLOCKS)
    return parts.select(pl.col("date").dt.combine(clock, unit)).to_series()


def instants(cells: pl.Series, unit: TimeUnit = "us") -> pl.Series:
    """ISO timestamps with an offset, in UTC."""
    spelled = (
        keep(_within(cells, unit), cells.str.contains("^[0-9]{4}-")).str.replace(" ", "T").str.replace(" ?UTC$", "Z")
    )
    formats = [f"%Y-%m-%dT{clock}%#z" for clock in _CLOCKS[:2]]
    parsed = (spelled.str.to_datetime(format_, time_unit=unit, time_zone="UTC", strict=False) for format_ in formats)
    return pl.select(pl.coalesce(parsed)).to_series()


def _within(cells: pl.Series, unit: TimeUnit) -> pl.Series:
    """The cells whose seconds `unit` holds without rounding."""
    return keep(cells, ~cells.str.contains(r"\.[0-9]{6,}[1-9]")) if unit == "us" else cells


def _date_parts(cells: pl.Series, order: str) -> pl.DataFrame:
    """Each cell's `date`, and the text of its `time`."""
    shapes = [cells.str.extract_groups(f"^{shape}{_TIME}").struct.unnest() for shape in _DATE_SHAPES[order]]
    parts = pl.select(pl.coalesce(shape[name] for shape in shapes).alias(name) for name in ("y", "m", "d", "time"))
    spelled, month = pl.concat_str("y", "m", "d", separator=" "), "%B" if order == "named" else "%m"
    full, short = (spelled.str.to_date(f"{year} {month} %d", strict=False) for year in ("%Y", "%y"))
    return parts.select("time", date=pl.when(pl.col("y").str.len_bytes() == 4).then(full).otherwise(short))
