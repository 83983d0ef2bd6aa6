"""Recognises values that stand for "missing", such as −200 among readings, 99 among ratings, or "?" among words."""

import math
import re

import numpy as np
import polars as pl

from ..tails import bulk, distinct

_NINES = re.compile(r"9+[6-9](\.9+)?|9\.9+|8{3,}|7{3,}|32767|65535|2147483647|4294967295")
_BLANKS = ["", "?", "-", "--", ".", "n/a", "#n/a", "null", "nan", "<na>", "(null)", "\\n", "missing"]
_NO_DATES = set(
    np.array(
        [
            "0001-01-01",
            "1753-01-01",
            "1899-12-30",
            "1900-01-01",
            "1970-01-01",
            "2099-12-31",
            "2999-12-31",
            "9999-12-31",
        ],
        "datetime64[D]",
    )
    .astype(int)
    .tolist()
)
_YEAR = 365
_MOST_CODES = 4  # at each end of a column: surveys tell "refused" from "not asked"
_MANY_VALUES = 12
_PILE_SHARE = 0.002


def text_codes(sample: pl.Series) -> tuple[str, ...]:
    """Spellings of nothing. "NA", "none" and "unknown" are left alone: they are often real levels."""
    levels = sample.alias("values").cast(pl.String).unique().drop_nulls()
    blank = levels.str.strip_chars().str.to_lowercase().is_in(_BLANKS)
    is_sign = "+" in levels  # then "-" is its opposite
    return tuple(sorted(level for level in levels.filter(blank) if not (is_sign and level == "-")))


def numeric_codes(ordered: np.ndarray) -> tuple[float, ...]:
    """Codes among ascending values: repeated, negative or all nines, and cut off from the rest. Zero is never one."""
    values = distinct(ordered)
    if len(values) < 3:
        return ()
    codes: list[float] = []
    for side in (1, -1):
        ends = values[::side][: min(_MOST_CODES, len(values) - 2)].tolist()
        suspects = ends[: next((i for i, end in enumerate(ends) if not _looks_like_a_code(end, ordered)), len(ends))]
        for count in range(len(suspects), 0, -1):
            if _stand_apart(ordered, suspects[:count]):
                codes += suspects[:count]
                ordered = ordered[~np.isin(ordered, codes)]
                values = distinct(ordered)
                break
    return tuple(sorted(codes))


def date_codes(ordered: np.ndarray) -> tuple[float, ...]:
    """Among ascending days since 1970, those that systems write for "never" or "not yet", far from any real date."""
    ends = distinct(ordered)[[0, -1]].tolist() if len(ordered) else []
    suspects = {end for end in ends if math.floor(end) in _NO_DATES}
    rest = ordered[~np.isin(ordered, list(suspects))]
    return tuple(sorted(end for end in suspects if len(rest) and abs(rest - end).min() > _YEAR))


def _is_nines(value: float) -> bool:
    return bool(_NINES.fullmatch(f"{abs(value):.{10 if value.is_integer() else 6}g}"))


def _looks_like_a_code(value: float, ordered: np.ndarray) -> bool:
    """Nines and small negative numbers are usual codes. Any other negative whole number must be a pile."""
    if _is_nines(value):
        return True
    count = np.searchsorted(ordered, value, "right") - np.searchsorted(ordered, value)
    return value < 0 and value.is_integer() and bool(value >= -9 or count >= max(3, _PILE_SHARE * len(ordered)))


def _stand_apart(ordered: np.ndarray, suspects: list[float]) -> bool:
    """Whether the suspects, which are the outermost values at one end, are piles that the rest does not lead up to."""
    is_suspect = np.isin(ordered, suspects)
    rest, innermost = ordered[~is_suspect], suspects[-1]
    count, values = int((ordered == innermost).sum()), distinct(rest)
    if len(values) < 2 or is_suspect.sum() < 2:
        return False
    nearest = rest[0] if innermost < rest[0] else rest[-1]
    gap, step = abs(nearest - innermost), float(np.median(np.diff(values)))
    start, stop, _ = bulk(rest)
    span, only_negative = rest[stop - 1] - rest[start], innermost < 0 <= rest[0]
    if len(values) < _MANY_VALUES:  # ratings and small counts; a short price list may well end in 99
        return step == 1 and (gap > 2 * span or (only_negative and rest[0] > 0 and len(values) > 2))
    if len(suspects) > 1 and not all(value >= -9 or _is_nines(value) for value in suspects):
        return False  # a run of other whole numbers is a small group
    if only_negative and (gap > 3 * step or count > 3 * (rest == nearest).sum() + 10):
        return True
    piled = all((ordered == value).sum() > 2 or _is_nines(value) for value in suspects)
    return piled and (len(suspects) == 1 or abs(innermost) > 90) and gap > max(span / 4, 5 * step)
