"""The transform that follows from the decisions: each feature's limits, centre, divisor and fill, from a sample.

The middle 98 % of a number, or of a block's widest column, spans 4 units, so a bell-shaped one has a deviation near 1.
Unlike a z-score, that does not shrink a column for having groups, nor blow one up for rarely varying.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import polars as pl

from ....clustering.core.axes import leading_axes
from ....clustering.core.blocks import sample_indices
from ..features import Feature
from ..tails import FEWEST_IN_A_GROUP, Bulk, bulk, quantiles
from ..transform import LARGEST_VALUE, Transform, spans
from .donors import with_donors

_SPAN = 4.0
_LEVELS_APART = 3.5  # two rows that differ in a flag or a category are nearly as far apart as a number's two ends
_CATEGORY_VARIANCE = 2.0  # at most: about that of a number with two modes, or its levels would be the clusters
_LIST_DEVIATION = 2.0  # along a list's leading axis: it stands for more than one column
_CORE_MARGIN = 0.25  # of the span, on each side: a bell-shaped column is left as it is to 3.5 deviations
_WILD_FACTOR = math.log(100)  # under a logarithm, a value is wild at 100 times the next
_SURE_SHARE = 0.01
_NO_LIMITS = np.array([-LARGEST_VALUE, -LARGEST_VALUE, LARGEST_VALUE, LARGEST_VALUE])
_FEW_ROWS = 4096


class _Column(NamedTuple):
    values: np.ndarray  # by row, NaN where missing
    ordered: np.ndarray
    bulk: Bulk


def automatic_transform(
    features: Sequence[Feature], sample: pl.DataFrame, ranges: Mapping[str, float], missing: str
) -> Transform:
    """`ranges` has each feature's range over all the rows, for one that does not vary in the sample."""
    placed = list(spans(features))
    width = placed[-1][1].stop
    fill, scale, limits = np.zeros(width), np.ones(width), np.repeat(_NO_LIMITS[:, None], width, 1)
    columns: dict[int, _Column] = {}
    categories: dict[str, list[tuple[slice, float]]] = {}
    groups: dict[tuple[str, bool], list[tuple[Feature, int]]] = {}
    for feature, own in placed:
        if feature.kind == "list":
            fill[own], scale[own] = _list(feature, sample)
            continue
        if feature.treatment in ("category", "flag"):
            fill[own], apart, variance = _discrete(feature, sample, ranges[feature.name])
            scale[own] = apart / _LEVELS_APART
            categories.setdefault(feature.group or feature.name, []).append((own, variance / scale[own.start] ** 2))
            continue
        for position, values in enumerate(feature.bend(feature.encode(sample)).T, own.start):
            ordered = np.sort(values)
            ordered = ordered[: np.searchsorted(ordered, np.nan)] if not np.isnan(ordered[0]) else np.zeros(1)
            columns[position] = _Column(
                values, ordered, bulk(ordered, widest=_WILD_FACTOR if feature.log_knee else math.inf)
            )
            fill[position] = quantiles(ordered, 0.5)[0]
            groups.setdefault((feature.group or feature.name, bool(feature.group)), []).append((feature, position))
    for parts in categories.values():
        excess = max(sum(variance for _, variance in parts) / _CATEGORY_VARIANCE, 1)
        for own, _ in parts:
            scale[own] *= math.sqrt(excess)
    far = _far_values(columns, sample.height)
    for members in groups.values():
        feature, positions = members[0][0], [position for _, position in members]
        group = [columns[position] for position in positions]
        span = max(map(_span, group)) or (1.0 if feature.width > 1 else ranges[feature.name]) or 1.0
        scale[positions] = span / _SPAN
        if feature.treatment != "raw" and feature.kind not in ("time", "hour"):
            gap = max(column.bulk.gap for column in group) or span
            limits[:, positions] = np.transpose(
                [_limits(each, gap, span, far, feature.treatment == "block") for each in group]
            )
    weights = [feature.weight * np.array(feature.level_weights or [1.0] * feature.width) for feature in features]
    transform = Transform(tuple(features), fill, fill.copy(), scale / np.concatenate(weights), None, missing, limits)
    lacking = [position for position, column in columns.items() if len(column.ordered) < sample.height]
    return with_donors(transform, _few(sample), lacking) if lacking and missing == "impute" else transform


def _few(sample: pl.DataFrame) -> pl.DataFrame:
    return sample[sample_indices(sample.height, _FEW_ROWS, np.random.default_rng(0))]


def _discrete(feature: Feature, sample: pl.DataFrame, whole_range: float) -> tuple[np.ndarray, float, float]:
    """A category's or a flag's means, how far apart two rows are if they differ in it, and its variance."""
    numbers = feature.numbers(sample.get_column(feature.name)).to_numpy()
    numbers = numbers[~np.isnan(numbers)]
    is_level = feature.treatment == "category" or feature.group  # two rows then differ in two numbers
    apart = math.sqrt(2) if is_level else 1.0
    if feature.kind == "category":
        shares = np.bincount(numbers.astype(int) + 1, minlength=feature.width + 1)[1:] / max(len(numbers), 1)
        return shares, apart, float(shares @ (1 - shares))
    numbers = feature.bend(numbers) if len(numbers) else np.zeros(1)
    return numbers.mean(keepdims=True), apart * (float(np.ptp(numbers)) or whole_range or 1.0), float(numbers.var())


def _list(feature: Feature, sample: pl.DataFrame) -> tuple[np.ndarray, float]:
    """A list's means and its one divisor. As in multiple factor analysis, it is measured by its leading axis."""
    values = feature.bend(feature.encode(_few(sample)))
    values = values[~np.isnan(values[:, 0])]
    if not len(values):
        return np.zeros(feature.width), 1.0
    values -= (mean := values.mean(0))
    scores = values @ leading_axes(values, 8, 3, np.random.default_rng(0))
    return mean, float(np.linalg.norm(scores, 2) / math.sqrt(len(values)) / _LIST_DEVIATION) or 1.0


def _span(column: _Column) -> float:
    """The width of the bulk's middle 98 %, or of all of it where that is a pile with a little beside it."""
    inner = column.ordered[column.bulk.start : column.bulk.stop]
    low, lower, upper, high = quantiles(inner, 0.01, 0.1, 0.9, 0.99)
    return float(high - low if lower < upper else inner[-1] - inner[0])


def _far_values(columns: Mapping[int, _Column], n_rows: int) -> np.ndarray:
    """For each row, in how many columns it lies beyond a wide gap."""
    counts = np.zeros(n_rows, int)
    for values, ordered, (start, stop, _) in columns.values():
        if stop - start < len(ordered):
            counts += (values < ordered[start]) | (values > ordered[stop - 1])
    return counts


def _limits(column: _Column, gap: float, span: float, far: np.ndarray, keeps_geometry: bool) -> np.ndarray:
    """A column's limits, as `tails.tamed` takes them. They lie a wide gap beyond the last values that are real."""
    ordered, (start, stop, _) = column.ordered, column.bulk
    lowest = -_last_real(-ordered[:start][::-1], -ordered[start], -column.values, gap, far) if start else ordered[0]
    highest = _last_real(ordered[stop:], ordered[stop - 1], column.values, gap, far)
    lowest, highest = lowest - gap, highest + gap
    if keeps_geometry:
        return np.array([lowest, lowest, highest, highest])
    low, high = quantiles(ordered[start:stop], 0.01, 0.99)
    margin = _CORE_MARGIN * span + span - (high - low)
    return np.array([lowest, max(low - margin, lowest), min(high + margin, highest), highest])


def _last_real(beyond: np.ndarray, edge: float, values: np.ndarray, gap: float, far: np.ndarray) -> float:
    """The greatest value that is not wild, among ascending ones `beyond` a wide gap; else the bulk's `edge`.

    Far values are a real group if there are several, and they are close together, or far out in another column too, or
    too many to be slips. One value that is repeated is none of these unless it is common.
    """
    if len(beyond) < FEWEST_IN_A_GROUP:
        return edge
    together = len(beyond) >= _SURE_SHARE * len(values) or (far[values > edge] > 1).mean() > 0.5
    if together:
        return float(
            beyond[bulk(beyond).stop - 1]
            if len(beyond) >= 20
            else beyond[beyond <= 3 * np.median(beyond - edge) + edge][-1]
        )
    runs = np.split(beyond, np.flatnonzero(np.diff(beyond) > gap / 4) + 1)
    tight = (run for run in runs if len(run) >= FEWEST_IN_A_GROUP and 0 < run[-1] - run[0] <= gap)
    return max((float(run[-1]) for run in tight), default=edge)
