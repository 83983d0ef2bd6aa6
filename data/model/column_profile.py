"""Counts, ranges and moments of each feature over all the rows."""

import math
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from ...clustering.core.moments import column_sums
from ...clustering.jit.threads import parallel_map
from ..table.parts import Part
from ..table.table import Table
from .features import Feature
from .row_weights import row_weights, with_weight
from .tails import quantiles
from .transform import LARGEST_VALUE, unusable_value

_LEAST_SHARED_ROWS = 2**14  # fewer do not repay a second thread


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
    sums, lows, highs = by_part.sum(0).tolist(), by_part[..., 1].min(0).tolist(), by_part[..., 2].max(0).tolist()
    profiles = {}
    for index, (feature, shift) in enumerate(zip(features, shifts, strict=True)):
        (count, _, _, offsets, squares, total), low, high = sums[index], lows[index], highs[index]
        if count and max(-low, high) >= LARGEST_VALUE:
            raise unusable_value(feature.name, max(low, high, key=abs))
        offset, freedom = offsets / (total or 1), total - total / max(total, count, 1)  # one row's weight less
        deviation = math.sqrt(max(squares - offsets * offset, 0) / (freedom or 1))
        missing = table.n_rows - int(count) // feature.length
        profiles[feature.name] = ColumnProfile(missing, low, high, shift + offset, deviation)
    return profiles


def _numbers(feature: Feature, rows: pl.DataFrame) -> np.ndarray:
    values = rows.get_column(feature.name)
    if feature.kind == "number":
        return feature.bend(feature.encode(rows)[:, 0])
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

    def profile(index: int) -> tuple[float, ...]:
        own = None if weights is None else weights.repeat(features[index].length)
        return column_sums(_numbers(features[index], rows), shifts[index], own)

    return parallel_map(profile, range(len(features)), 1 if part.n_rows < _LEAST_SHARED_ROWS else None)
