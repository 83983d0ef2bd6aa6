"""The transform that follows from the decisions: each feature's limits, centre, divisor and fill, from a sample.

The middle 98 % of a number, or of a block's widest column, spans 4 units, so a bell-shaped one has a deviation near 1.
Unlike a z-score, that does not shrink a column for having groups, nor blow one up for rarely varying.
"""

import math
from collections.abc import Mapping, Sequence

import numpy as np
import polars as pl

from ....clustering.core.axes import leading_axes
from ....clustering.core.blocks import sample_indices
from ..features import Feature
from ..tails import quantiles
from ..transform import LARGEST_VALUE, Transform, spans
from .donors import with_donors
from .limits import SampledNumber, core, wild_limits

_SPAN = 4.0
_LEVELS_APART = 3.5  # two rows that differ in a flag or a category are nearly as far apart as a number's two ends
_CATEGORY_VARIANCE = 2.0  # at most: about that of a number with two modes, or its levels would be the clusters
_LIST_DEVIATION = 2.0  # along a list's leading axis: it stands for more than one column
_NO_LIMITS = np.array([-LARGEST_VALUE, -LARGEST_VALUE, LARGEST_VALUE, LARGEST_VALUE])
_FEW_ROWS = 4096
_MOST_WITNESSES = 64  # columns in which far rows may show that they are a group
_LIST_REACH = 2  # a few rows show little of how far the elements of a long list go


def automatic_transform(
    features: Sequence[Feature], sample: pl.DataFrame, ranges: Mapping[str, float], missing: str
) -> Transform:
    """`ranges` has each feature's range over all the rows, for one that does not vary in the sample."""
    placed = list(spans(features))
    width = placed[-1][1].stop
    fill, scale, limits = np.zeros(width), np.ones(width), np.repeat(_NO_LIMITS[:, None], width, 1)
    columns: dict[int, SampledNumber] = {}
    categories: dict[str, list[tuple[slice, float]]] = {}
    groups: dict[tuple[str, bool], list[tuple[Feature, int]]] = {}
    for feature, own in placed:
        if feature.kind == "list":
            fill[own], scale[own], reach = _list(feature, sample)
            limits[:, own] = fill[own] + reach * np.sign(_NO_LIMITS)[:, None] if reach else _NO_LIMITS[:, None]
        elif feature.treatment in ("category", "flag"):
            fill[own], apart, variance, limits[:, own] = _discrete(feature, sample, ranges[feature.name])
            scale[own] = apart / _LEVELS_APART
            categories.setdefault(feature.group or feature.name, []).append((own, variance / scale[own.start] ** 2))
        else:
            for position, values in enumerate(feature.bend(feature.encode(sample)).T, own.start):
                columns[position] = SampledNumber.of(values, bool(feature.log_knee))
                fill[position] = quantiles(columns[position].ordered, 0.5)[0]
                groups.setdefault((feature.group or feature.name, bool(feature.group)), []).append((feature, position))
    for parts in categories.values():
        excess = max(sum(variance for _, variance in parts) / _CATEGORY_VARIANCE, 1)
        for own, _ in parts:
            scale[own] *= math.sqrt(excess)
    witnesses = list(columns.values())[:_MOST_WITNESSES]
    for members in groups.values():
        feature, positions = members[0][0], [position for _, position in members]
        group = [columns[position] for position in positions]
        span = max(column.span for column in group) or (1.0 if feature.width > 1 else ranges[feature.name]) or 1.0
        scale[positions], limits[:, positions] = span / _SPAN, _limits(feature, group, span, witnesses)
    weights = [feature.weight * np.array(feature.level_weights or [1.0] * feature.width) for feature in features]
    transform = Transform(tuple(features), fill, fill.copy(), scale / np.concatenate(weights), None, missing, limits)
    lacking = [position for position, column in columns.items() if len(column.ordered) < sample.height]
    return with_donors(transform, _few(sample), lacking) if lacking and missing == "impute" else transform


def _few(sample: pl.DataFrame) -> pl.DataFrame:
    return sample[sample_indices(sample.height, _FEW_ROWS, np.random.default_rng(0))]


def _discrete(
    feature: Feature, sample: pl.DataFrame, whole_range: float
) -> tuple[np.ndarray, float, float, np.ndarray]:
    """A category's or a flag's means, how far apart two rows are if they differ in it, its variance and its limits."""
    numbers = feature.numbers(sample.get_column(feature.name)).to_numpy()
    numbers = numbers[~np.isnan(numbers)]
    is_level = feature.treatment == "category" or feature.group  # two rows then differ in two numbers
    apart, limits = math.sqrt(2) if is_level else 1.0, _NO_LIMITS
    if feature.kind == "category":
        shares = np.bincount(numbers.astype(int) + 1, minlength=feature.width + 1)[1:] / max(len(numbers), 1)
        return shares, apart, float(shares @ (1 - shares)), limits[:, None]
    inner = SampledNumber.of(feature.bend(numbers) if len(numbers) else np.zeros(1)).inner
    if step := inner[-1] - inner[0]:  # a later night may bring other numbers than the two
        limits = np.repeat([inner[0] - step, inner[-1] + step], 2)
    return inner.mean(keepdims=True), apart * (step or whole_range or 1.0), float(inner.var()), limits[:, None]


def _list(feature: Feature, sample: pl.DataFrame) -> tuple[np.ndarray, float, float]:
    """A list's means, its one divisor, and how far from its mean an element is wild; 0 for no limit.

    As in multiple factor analysis (Escofier and Pagès 1994), the list is measured by its leading axis.
    """
    values = feature.bend(feature.encode(_few(sample)))
    values = values[~np.isnan(values[:, 0])]
    if not len(values):
        return np.zeros(feature.width), 1.0, 0.0
    sizes = SampledNumber.of(abs(values - np.median(values[:: 1 + len(values) // 64], 0)).max(1))
    reach = _LIST_REACH * wild_limits(sizes, sizes.bulk.gap, ())[1]
    values = values if sizes.ordered[-1] <= reach else values[sizes.values <= reach]
    values = values - (mean := values.mean(0))
    scores = values @ leading_axes(values, 8, 3, np.random.default_rng(0))
    return mean, float(np.linalg.norm(scores, 2) / math.sqrt(len(values)) / _LIST_DEVIATION) or 1.0, reach


def _limits(
    feature: Feature, group: Sequence[SampledNumber], span: float, witnesses: Sequence[SampledNumber]
) -> np.ndarray:
    """(4, columns), as `tails.tamed` takes them. A block is only clipped, so that it keeps its geometry."""
    if feature.treatment == "raw" or feature.kind in ("time", "hour"):
        return _NO_LIMITS[:, None]
    gap, limits = max(column.bulk.gap for column in group) or span, []
    for column in group:
        lowest, highest = wild_limits(column, gap, witnesses)
        low, high = (lowest, highest) if feature.treatment == "block" else core(column, span, lowest, highest)
        limits.append([lowest, low, high, highest])
    return np.transpose(limits)
