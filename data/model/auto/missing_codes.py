"""Recognises values that stand for "missing", such as −200 among readings, 99 among ratings, or "?" among words."""

import re

import numpy as np
import polars as pl

from ..tails import bulk, distinct

_NINES = re.compile(r"9+[6-9](\.9+)?|9\.9+|8{3,}|7{3,}|32767|65535|2147483647|4294967295")
_BLANKS = ["", "?", "-", "--", ".", "n/a", "#n/a", "null", "nan", "<na>", "(null)", "\\n", "missing"]
_MOST_CODES = 4  # at each end of a column: surveys tell "refused" from "not asked"
_MANY_VALUES = 12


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
        suspects = ends[: next((i for i, end in enumerate(ends) if not _looks_like_a_code(end)), len(ends))]
        for count in range(len(suspects), 0, -1):
            if _stand_apart(ordered, suspects[:count]):
                codes += suspects[:count]
                ordered = ordered[~np.isin(ordered, codes)]
                values = distinct(ordered)
                break
    return tuple(sorted(codes))


def _looks_like_a_code(value: float) -> bool:
    return (value < 0 and value.is_integer()) or bool(
        _NINES.fullmatch(f"{abs(value):.{10 if value.is_integer() else 6}g}")
    )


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
    if only_negative and (gap > 3 * step or count > 3 * (rest == nearest).sum() + 10):
        return True
    # A few whole numbers far out may be a small group, so each code must be a pile, or spelt with nines.
    piled = all((ordered == value).sum() > 2 or _NINES.fullmatch(f"{abs(value):.10g}") for value in suspects)
    return piled and (len(suspects) == 1 or abs(innermost) > 90) and gap > max(span / 4, 5 * step)
