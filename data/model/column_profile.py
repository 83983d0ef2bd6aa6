"""Counts, ranges and moments of each feature over all the rows, computed by DuckDB."""

import math
from collections.abc import Sequence
from functools import partial
from itertools import groupby
from typing import NamedTuple

import numpy as np
import polars as pl

from ...clustering.jit.threads import parallel_map
from ...sql.text import literal, template
from ..table.parts import Part
from ..table.queries import as_rows, query
from ..table.table import Table
from .features import Feature
from .row_weights import row_weights, with_weight
from .tails import quantiles
from .transform import LARGEST_VALUE, unusable_value

_NO_VALUES = (0, math.inf, -math.inf, 0.0, 0.0, 0.0)
_QUERY_VALUES, _QUERY_COLUMNS = 2**20, 16
_LEAST_QUERIED = 2**15  # values; planning a query takes milliseconds, which thousands of segments would each pay


class ColumnProfile(NamedTuple):
    """Of a feature's numbers after any logarithm: a list's elements together, and a category's level positions."""

    missing: int  # rows
    low: float
    high: float
    mean: float
    deviation: float  # with n − 1


def profile_columns(
    table: Table, features: Sequence[Feature], sample: pl.DataFrame, weight: str | None = None
) -> dict[str, ColumnProfile]:
    """Means and deviations count each row as its `weight` column says. Raises InputError for an infinite value."""
    head = sample.head(1024)
    shifts = [_typical(_numbers(feature, head)) for feature in features]
    by_part = np.array(table.map(partial(_profile_part, features, shifts, weight)), float)
    profiles = {}
    for index, (feature, shift) in enumerate(zip(features, shifts, strict=True)):
        counts, lows, highs, totals, squares, weights = by_part[:, index].T
        count, low, high = counts.sum(), lows.min(), highs.max()
        if count and max(-low, high) >= LARGEST_VALUE:
            raise unusable_value(feature.name, max(low, high, key=abs))
        total = weights.sum()
        offset, freedom = totals.sum() / (total or 1), total - total / max(total, count, 1)  # one row's weight less
        deviation = math.sqrt(max(squares.sum() - totals.sum() * offset, 0) / (freedom or 1))
        missing = table.n_rows - int(count) // feature.length
        profiles[feature.name] = ColumnProfile(missing, low, high, shift + offset, deviation)
    return profiles


def _numbers(feature: Feature, rows: pl.DataFrame) -> np.ndarray:
    values = rows.get_column(feature.name)
    return feature.bend(_elements(feature, values) if feature.kind == "list" else feature.numbers(values).to_numpy())


def _elements(feature: Feature, lists: pl.Series) -> np.ndarray:
    """Every number of every list. Whole float32 embeddings are read where they lie, not copied at twice their size."""
    is_single = lists.dtype in (pl.Array(pl.Float32, feature.length), pl.List(pl.Float32)) and not feature.log_knee
    if is_single and not lists.has_nulls() and (lists.dtype != pl.List or (lists.list.len() == feature.length).all()):
        elements = lists.cast(pl.Array(pl.Float32, feature.length)).to_numpy().ravel()
        if not np.isnan(elements.max(initial=0)):
            return elements
    return feature.encode(lists.to_frame()).ravel()


def _typical(numbers: np.ndarray) -> float:
    ordered = np.sort(numbers[np.isfinite(numbers)]).astype(np.float64)
    return float(quantiles(ordered, 0.5)[0]) if len(ordered) else 0.0


def _profile_part(
    features: Sequence[Feature], shifts: Sequence[float], weight: str | None, part: Part
) -> list[tuple[float, ...]]:
    rows = part.frame(with_weight([feature.name for feature in features], weight))
    weights = row_weights(rows, weight)

    def profile(batch: list[int]) -> list[tuple[float, ...]]:
        numbers = [_numbers(features[index], rows) for index in batch]
        own = {} if weights is None else {"w": weights.repeat(features[batch[0]].length)}
        if len(numbers[0]) * len(batch) < _LEAST_QUERIED:
            each = own.get("w", np.ones(len(numbers[0])))
            return [_in_place(values, shifts[index], each) for index, values in zip(batch, numbers, strict=True)]
        figures = (_figures(f"x{at}", shifts[index], bool(own)) for at, index in enumerate(batch))
        found = tuple(column[0] for column in query(f"SELECT {', '.join(figures)} FROM rows", as_rows(numbers, **own)))
        width = len(_NO_VALUES)
        return [found[start : start + width] if found[start] else _NO_VALUES for start in range(0, len(found), width)]

    return [figures for batch in parallel_map(profile, _batches(features, part.n_rows)) for figures in batch]


def _figures(x: str, shift: float, is_weighted: bool) -> str:
    weighted, total = (" * w", f"sum(w) FILTER ({x} IS NOT NULL)") if is_weighted else ("", f"count({x})")
    return template("profile_column.sql").format(x=x, shift=literal(shift), weighted=weighted, total_weight=total)


def _in_place(values: np.ndarray, shift: float, weights: np.ndarray) -> tuple[float, ...]:
    """The figures of profile_column.sql, for values too few to repay a query."""
    if not (known := ~np.isnan(values)).any():
        return _NO_VALUES
    values, weights = values[known].astype(np.float64), weights[known]
    with np.errstate(all="ignore"):  # the caller refuses a huge value
        weighted = (values - shift) * weights
        # Added in order, as DuckDB adds them, so that the figures do not depend on which of the two made them.
        total, squares = (np.cumsum(terms)[-1] for terms in (weighted, weighted * (values - shift)))
    return len(values), values.min(), values.max(), total, squares, weights.sum()


def _batches(features: Sequence[Feature], n_rows: int) -> list[list[int]]:
    """The features' positions, in order. Short columns of one length share a query, which costs more than they do."""
    batches = []
    for length, run in groupby(range(len(features)), lambda index: features[index].length):
        indices, step = list(run), min(max(_QUERY_VALUES // (length * n_rows), 1), _QUERY_COLUMNS)
        batches += [indices[start : start + step] for start in range(0, len(indices), step)]
    return batches
