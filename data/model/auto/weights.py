"""Weighs the features: near repeats share one weight, and a column that has nothing to do with the rest counts less.

If rows fall into groups, the columns that show those groups depend on one another, or have modes of their own. A column
that does neither can only cut every group in slices, as a coin would.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from ....clustering.core.axes import leading_axes
from ..features import Feature
from ..tails import FEWEST_IN_A_GROUP, bulk, distinct, valley
from .geometry import WIDE_BLOCK
from .repeats import likeness, ranks

_RELATED = 0.05  # the squared informational correlation from which a column has its full weight
_CHANCE_DEVIATIONS = 3
_FEWEST_ROWS, _SURE_ROWS = 100, 300  # to show that a column is unrelated at all, and that a number has no modes
_MOST_COLUMNS = 160  # among more, no one column can take the clusters over
_MOST_LEVELS, _MANY_VALUES = 12, 50
_THIN_BIN = 0.025
_LOPSIDED, _LARGE_MODE = 0.8, 0.1
# An unrelated number's weight and an unrelated category's, which is lower because the gaps between its levels would
# pass for gaps between clusters. Both are lower where some column has modes: there are then groups to be hidden.
_UNRELATED = {False: (0.5, 0.25), True: (0.25, 0.1)}


def weigh(features: Sequence[Feature], numbers: Mapping[str, np.ndarray]) -> list[Feature]:
    """The features with their weights. `numbers` are some rows of each, after any logarithm; a list's are a matrix."""
    groups: dict[str, list[Feature]] = {}
    for feature in features:
        groups.setdefault(feature.group or feature.name, []).append(feature)
    wide = {name: group for name, group in groups.items() if _is_wide(group)}
    plain = [feature for name, group in groups.items() if name not in wide for feature in group]
    if len(groups) < 2 or not plain:
        return list(features)
    shares, twins = _shares(plain, numbers)
    summaries = [_leading_scores([numbers[feature.name] for feature in group]) for group in wide.values()]
    relevance = _relevance(plain, numbers, twins, summaries)
    weighed = {}
    for group in (group for name, group in groups.items() if name not in wide):
        related = max(relevance[feature.name] for feature in group)
        for feature in group:
            # A block has one weight, or its geometry would change.
            peers = [each.name for each in group] if feature.treatment == "block" else [feature.name]
            share = np.mean([shares[name] for name in peers], 0)
            whole = float(share.max())
            alike = list({name: None for peer in peers for name, strength in twins[peer].items() if strength > 0.25})
            reasons = [f"it largely repeats {_some(alike)}"] * (whole < 0.85 and bool(alike))
            reasons += ["it is hardly related to the other columns"] * (related < 0.9)
            weight = round(related * whole**0.5, 2)
            by_level = tuple(np.sqrt(share / whole).round(2).tolist())
            weighed[feature.name] = replace(
                feature,
                weight=weight if reasons else 1.0,
                weight_reason=" and ".join(reasons) or None,
                level_weights=by_level if min(by_level) < 0.9 else (),
            )
    return [weighed.get(feature.name, feature) for feature in features]


def _is_wide(group: Sequence[Feature]) -> bool:
    return group[0].kind == "list" or (group[0].treatment == "block" and len(group) >= WIDE_BLOCK)


def _some(names: list[str]) -> str:
    return ", ".join(names[:3]) + f" and {len(names) - 3} more" * (len(names) > 3)


def _shares(
    features: Sequence[Feature], numbers: Mapping[str, np.ndarray]
) -> tuple[dict[str, np.ndarray], dict[str, dict[str, float]]]:
    """Each number's or level's share of one column's weight, and how far each other feature repeats the feature."""
    rows = [
        (numbers[feature.name] == np.arange(feature.width)[:, None]).astype(np.float32)
        if feature.kind == "category"
        else ranks(numbers[feature.name])[None]
        for feature in features
    ]
    positions = np.repeat(np.arange(len(features)), list(map(len, rows)))
    _, owners = np.unique([feature.group or feature.name for feature in features], return_inverse=True)
    alike = likeness(np.concatenate(rows), owners[positions])
    starts = np.searchsorted(positions, np.arange(len(features)))
    by_feature = np.maximum.reduceat(alike, starts, axis=1)
    shares = np.split(1 / (1 + by_feature.sum(1, dtype=float)), starts[1:])
    whole = np.minimum.reduceat(by_feature, starts)  # a category is repeated only if every level is
    twins = [{features[j].name: float(row[j]) for j in np.flatnonzero(row).tolist()} for row in whole]
    names = [feature.name for feature in features]
    return dict(zip(names, shares, strict=True)), dict(zip(names, twins, strict=True))


def _relevance(
    features: Sequence[Feature],
    numbers: Mapping[str, np.ndarray],
    twins: Mapping[str, Mapping[str, float]],
    summaries: list[np.ndarray],
) -> dict[str, float]:
    """Each feature's weight for its bearing on the rest. `summaries` stand for the wide blocks."""
    names = [feature.name for feature in features]
    if len(numbers[names[0]]) < _FEWEST_ROWS or len(names) > _MOST_COLUMNS:
        return dict.fromkeys(names, 1.0)
    discrete = np.array([feature.treatment in ("category", "flag") for feature in features])
    codes = [
        _levels(numbers[name]) if flag else _bins(numbers[name]) for name, flag in zip(names, discrete, strict=True)
    ]
    dependence = _dependence([*codes, *(_bins(scores) for summary in summaries for scores in summary)])[: len(names)]
    for i, feature in enumerate(features):  # neither a repeat nor another level of one category is evidence
        for j, other in enumerate(features):
            one_category = discrete[i] and feature.group is not None and feature.group == other.group
            dependence[i, j] *= not (i == j or one_category or twins[feature.name].get(other.name) == 1)
    modes = np.array([0 if flag else _smaller_mode(numbers[name]) for name, flag in zip(names, discrete, strict=True)])
    evidence = np.where(modes > 0, 1, np.clip(dependence.max(1) / _RELATED, 0, 1))
    floor = np.array(_UNRELATED[bool(modes.max() > _LARGE_MODE or summaries)])[discrete.astype(int)]
    if len(codes[0]) < _SURE_ROWS:
        floor = np.where(discrete, floor, _UNRELATED[False][0])
    if evidence.max() < 1 and not summaries:  # with nothing to prefer, only a category must not have it all its way
        is_lopsided = np.array([np.bincount(code).max() > _LOPSIDED * len(code) for code in codes])
        floor = np.where(discrete & is_lopsided, floor, np.where(discrete & ~discrete.all(), _UNRELATED[False][0], 1))
    return dict(zip(names, np.sqrt(floor**2 + (1 - floor**2) * evidence**2).tolist(), strict=True))


def _smaller_mode(values: np.ndarray) -> float:
    """The share of the rows that a valley or a wide gap parts from the rest. A pile at either end is no mode."""
    ordered = np.sort(values[~np.isnan(values)])
    steps = np.diff(distinct(ordered))
    if not len(steps) or (len(steps) < _MANY_VALUES and np.median(steps) > 2 * steps.min()):
        return 0.0  # a few scattered values, such as codes or a price list, are all gaps
    start, stop, _ = bulk(ordered)
    beyond, inner = max(start, len(ordered) - stop), ordered[start:stop]
    inner = inner[(inner > inner[0]) & (inner < inner[-1])]
    below = 0 if (dip := valley(inner)) is None else int(np.searchsorted(inner, dip))
    return max(beyond * (beyond >= FEWEST_IN_A_GROUP), min(below, len(inner) - below)) / len(ordered)


def _bins(values: np.ndarray) -> np.ndarray:
    """Bins of about equal counts, and if there are rows enough a thin one at each end, where a small group would be.

    Missing values are dealt over the bins, so that they are evidence of nothing.
    """
    absent, count = np.isnan(values), int(np.clip((len(values) / 20) ** 0.5, 3, 8))
    shares = np.where(absent, np.random.default_rng(absent.argmax()).random(len(values)), ranks(values))
    ends = [_THIN_BIN, 1 - _THIN_BIN] if _THIN_BIN * len(values) >= 20 else []
    edges = np.sort([*np.arange(1, count) / count, *ends])
    return np.unique(np.searchsorted(edges, shares), return_inverse=True)[1]


def _levels(values: np.ndarray) -> np.ndarray:
    """Levels by falling count, with the rarest as one."""
    _, position, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.minimum(np.argsort(np.argsort(-counts, kind="stable"))[position], _MOST_LEVELS)


def _dependence(codes: list[np.ndarray]) -> np.ndarray:
    """For each two coded columns, Linfoot's (1957) 1 − exp(−2 I), where I is the mutual information beyond chance's."""
    n, sizes = len(codes[0]), np.array([code.max() + 1 for code in codes])
    starts = np.cumsum(sizes) - sizes
    indicators = np.zeros((sizes.sum(), n), np.float32)
    indicators[np.array(codes) + starts[:, None], np.arange(n)] = 1
    joint = (indicators @ indicators.T).astype(float) / n
    expected = np.outer(joint.diagonal(), joint.diagonal())
    terms = joint * np.log(np.where(joint > 0, joint / expected, 1))
    information = np.add.reduceat(np.add.reduceat(terms, starts), starts, axis=1)
    freedom = np.outer(sizes - 1, sizes - 1)  # 2 n I is chi-squared under independence
    chance = (freedom + _CHANCE_DEVIATIONS * np.sqrt(2 * freedom) + _CHANCE_DEVIATIONS) / (2 * n)
    # A rare flag holds little information, so it is measured against what it has.
    most = 1 - np.exp(-2 * information.diagonal()[:, None])
    return (1 - np.exp(-2 * np.maximum(information - chance, 0))) / np.maximum(most, 1e-9)


def _leading_scores(columns: list[np.ndarray]) -> np.ndarray:
    """(axes, rows): where the rows lie along a block's leading principal axes."""
    values = np.column_stack(columns)
    values = np.nan_to_num(values - np.nan_to_num(values).sum(0) / np.maximum((~np.isnan(values)).sum(0), 1))
    return (values @ leading_axes(values, 4, 2, np.random.default_rng(0))).T
