"""A rule: conditions on the source's columns, as SQL and as the rows that DuckDB would select."""

import math
import operator
import re
from collections.abc import Sequence
from datetime import datetime, timedelta
from functools import reduce
from typing import NamedTuple

import numpy as np
import polars as pl

from ...clustering.conditions.sample import BinnedSample
from ...clustering.conditions.search import BinnedCondition, find_conditions
from ...sql.text import identifier, literal
from .attributes import Attribute
from .values import in_words

MOST_CONDITIONS = 4
_COMPARISONS = {">=": operator.ge, "<": operator.lt, "<=": operator.le}
_CLOCK_STEPS = (86_400, 3600, 900, 60, 1)
_NUMERAL = re.compile(r"-?\d+(\.\d+)?")
_EXACT = 1e15  # below this, a whole number is the same as a double
_LARGEST = {"date": 700_000, "timestamp": 6e10}  # days and seconds from 1970, within which a year has four digits


class Condition(NamedTuple):
    """A comparison with `threshold`; or "in" or "not in" some `levels`, as `Attribute.numbers` gives them."""

    attribute: Attribute
    test: str
    threshold: float = 0
    levels: tuple[int, ...] = ()
    or_null: bool = False

    def holds(self, numbers: np.ndarray) -> np.ndarray:
        if self.test in _COMPARISONS:
            # DuckDB rounds a plain decimal to the column's type, but reads one with an exponent as a double.
            is_single = self.attribute.dtype == pl.Float32 and "e" not in _numeral(self.threshold)
            passes = _COMPARISONS[self.test](numbers, np.float32(self.threshold) if is_single else self.threshold)
        else:
            passes = reduce(operator.or_, (numbers == level for level in self.levels), np.zeros(len(numbers), bool))
            passes = passes if self.test == "in" else ~(passes | np.isnan(numbers))
        return passes | np.isnan(numbers) if self.or_null else passes

    def sql(self) -> str:
        attribute = self.attribute
        column = identifier(attribute.column) + ("" if attribute.element is None else f"[{attribute.element + 1}]")
        column = f"TRY_CAST({column} AS TIME)" if attribute.kind == "time" and attribute.dtype != pl.Time else column
        values = [_level_sql(attribute, level) for level in self.levels]
        if self.test in _COMPARISONS:
            text = f"{column} {self.test} {_threshold_sql(attribute, self.threshold)}"
        elif not values:
            return f"{column} IS {'NULL' if self.or_null else 'NOT NULL'}"
        elif len(values) == 1:
            text = f"{column} {'=' if self.test == 'in' else '<>'} {values[0]}"
        else:
            text = f"{column} {self.test.upper()} ({', '.join(values)})"
        return f"({text} OR {column} IS NULL)" if self.or_null else text


def find_rules(
    sample: BinnedSample, attributes: Sequence[Attribute], wanted: np.ndarray, most: int
) -> list[list[Condition]]:
    """The conditions for each of the `wanted` strata. `attributes` are the sample's columns."""
    seen = [np.flatnonzero(np.bincount(bins, minlength=sample.n_bins)[:-1]).tolist() for bins in sample.bins]
    return [
        [condition for each in found if (condition := _condition(attributes[each.column], each, seen[each.column]))]
        for found in find_conditions(sample, wanted, most)
    ]


def rule_sql(conditions: Sequence[Condition], within: str | None) -> str:
    """`within` is the condition that selects the segment, under --per."""
    return " AND ".join([*filter(None, [within]), *(condition.sql() for condition in conditions)]) or "TRUE"


def segment_sql(column: str, value: str | None, dtype: pl.DataType, is_uuid: bool) -> str:
    """The condition for a value of --per, as `segment_text` wrote it. DuckDB casts the text to the column's type."""
    name = identifier(column)
    if value is None:
        return f"({name} IS NULL OR isnan({name}))" if dtype.is_float() else f"{name} IS NULL"
    if dtype == pl.Binary and not is_uuid:
        return f"{name} = unhex('{value}')"
    if dtype.is_integer():
        return f"{name} = {value}"
    return f"{name} = {' || chr(0) || '.join(map(literal, value.split(chr(0))))}"


def _condition(attribute: Attribute, found: BinnedCondition, seen: list[int]) -> Condition | None:
    or_null = bool(found.bins[-1])
    if attribute.has_levels:
        other = len(attribute.levels)
        passing, failing = (tuple(level for level in seen if found.bins[level] == side) for side in (True, False))
        is_shorter = len(failing) + 1 < len(passing) and other not in failing
        test, levels = ("not in", failing) if other in passing or is_shorter else ("in", passing)
    elif found.between is None:
        test, levels = "in" if or_null else "not in", ()
    elif attribute.kind == "flag":
        test, levels = "in", (int(found.is_upper),)
    else:
        return _comparison(attribute, *found.between, found.is_upper, or_null)
    return None if test == "not in" and or_null and not levels else Condition(attribute, test, 0, levels, or_null)


def _comparison(attribute: Attribute, low: float, high: float, is_upper: bool, or_null: bool) -> Condition | None:
    is_whole = attribute.dtype.is_integer() or attribute.kind == "date"
    if max(-low, high) >= _LARGEST.get(attribute.kind, _EXACT) and not attribute.dtype.is_float():
        return None
    if is_whole and not is_upper:
        return Condition(attribute, "<=", _roundest(low - 0.5, high - 0.5, attribute), or_null=or_null)
    threshold = _roundest(low, high, attribute)
    is_lost = attribute.kind == "time" and not 0 <= threshold < 86_400
    return None if is_lost else Condition(attribute, ">=" if is_upper else "<", threshold, or_null=or_null)


def _roundest(low: float, high: float, attribute: Attribute) -> float:
    """The value with the fewest digits that is above `low` and at most `high`; of several, the most central."""
    middle = low / 2 + high / 2
    if attribute.kind in ("timestamp", "duration", "time"):
        candidates = [float(round(middle / step) * step) for step in _CLOCK_STEPS]
        return next((each for each in candidates if low < each <= high), float(math.floor(high)))
    coarsest = -math.floor(math.log10(high / 2 - low / 2 or 1e-300)) - 2
    if attribute.kind == "date":
        return float(math.floor(middle + 0.5))
    rounded = (round(each, digits) for digits in range(coarsest, coarsest + 4) for each in (middle, high))
    return 0.0 if low < 0 < high else next((each for each in rounded if low < each <= high), high) + 0.0


def _numeral(value: float) -> str:
    """With an exponent where DuckDB could not read the digits as an exact decimal."""
    if value == round(value) and abs(value) < _EXACT:
        return str(int(value))
    return repr(value) if "e" in repr(value) or len(repr(value)) <= 8 else f"{value!r}e0"


def _threshold_sql(attribute: Attribute, threshold: float) -> str:
    if attribute.kind == "duration":
        return f"INTERVAL '{in_words('duration', threshold, exact=True)}'"
    if attribute.kind == "timestamp":
        moment = (datetime(1970, 1, 1) + timedelta(seconds=threshold)).isoformat(" ")
        return f"TIMESTAMPTZ '{moment}+00'" if getattr(attribute.dtype, "time_zone", None) else f"TIMESTAMP '{moment}'"
    if attribute.kind in ("date", "time"):  # a time takes the column's own type, which may be in nanoseconds
        return f"{'DATE ' * (attribute.kind == 'date')}'{in_words(attribute.kind, threshold, exact=True)}'"
    return _numeral(threshold) if attribute.dtype.is_float() else np.format_float_positional(threshold, trim="-")


def _level_sql(attribute: Attribute, level: int) -> str:
    if attribute.kind == "flag":
        return str(level)
    text = attribute.levels[level]
    if attribute.kind == "boolean":
        return text.upper()
    return text if attribute.dtype.is_numeric() and _NUMERAL.fullmatch(text) else literal(text)
