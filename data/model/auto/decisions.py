"""Decides, from a sample, which columns are features and how each is encoded and weighed."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import polars as pl

from ....clustering.core.blocks import sample_indices
from ....errors import InputError
from ....job import Job
from ..features import Feature, Kind, kind_of
from ..row_weights import stand_in_sample
from ..tails import distinct, long_tail_knee
from ..transform import LARGEST_VALUE, unusable_value
from .geometry import WIDE_BLOCK, blocks, is_hour_of_day, places
from .missing_codes import date_codes, numeric_codes, text_codes
from .repeats import exclusive_flags, repeated_columns
from .screening import is_last_resort, is_numbered_category, is_time_of_day, why_left_out
from .weights import weigh

_SHAPE_ROWS = 16_384  # for what one column shows
_RELATION_ROWS = 4096  # for what two columns show together
_MOST_VALUES = 2**21  # a wide table gets fewer rows, but at least _FEWEST_ROWS
_FEWEST_ROWS = 1024
_YES = {"yes", "y", "true", "t", "on", "1"}
_KINDS: dict[str, Kind] = {"category": "category", "latitude": "latitude", "longitude": "longitude"}


class Decisions(NamedTuple):
    features: tuple[Feature, ...]
    left_out: dict[str, str]  # why each other column of the sample is not a feature


def decide(sample: pl.DataFrame, n_rows: int, job: Job) -> Decisions:
    """The features among the columns of `sample`, which has some of a table's `n_rows` rows.

    Whatever the job says of a column overrides what would be decided.
    """
    names = [name for name in sample.columns if name != job.row_weight or name in job.features]
    free = [] if job.features else [name for name in names if name not in job.treat]
    drawn = _drawn(sample, _SHAPE_ROWS)
    left_out = {name: why for name in free if (why := why_left_out(name, drawn.get_column(name), n_rows))}
    if len(left_out) == len(names):
        left_out = {name: why for name, why in left_out.items() if not is_last_resort(why)}
    rows = _drawn(stand_in_sample(sample, job.row_weight), _SHAPE_ROWS) if job.row_weight else drawn
    features = [_encoding(rows.get_column(name), job) for name in names if name not in left_out]
    numbers = {feature.name: _numbers(feature, rows) for feature in features}
    empty = {name: "over half null" for name in free if name in numbers and 0.5 < np.isnan(numbers[name]).mean() < 1}
    if any(name not in empty and _varies(values) for name, values in numbers.items()):
        left_out |= empty
    features = [feature for feature in features if feature.name not in left_out]
    ordered = {each.name: _ordered(numbers[each.name]) for each in features if each.kind in ("number", "duration")}
    few = sample_indices(rows.height, _RELATION_ROWS, np.random.default_rng(0))
    numbers = {feature.name: numbers[feature.name][few] for feature in features}

    features = _with_places(features, ordered, job)
    grouped = _with_blocks(features, ordered, job)
    repeats = _repeats(grouped, numbers, set(free) - {*job.log, *job.weight})
    if repeats:
        left_out |= {name: f"repeats {first}" for name, first in repeats.items()}
        grouped = _with_blocks([feature for feature in features if feature.name not in repeats], ordered, job)
    features = _with_logarithms(_with_flag_groups(grouped, numbers), ordered, job)
    varying = [feature for feature in features if _varies(numbers[feature.name])]
    weighed = {each.name: each for each in weigh(varying, {f.name: f.bend(numbers[f.name]) for f in varying})}
    features = [weighed.get(feature.name, feature) for feature in features]
    return Decisions(tuple(_with_given_weight(feature, job) for feature in features), left_out)


def _drawn(rows: pl.DataFrame, most: int) -> pl.DataFrame:
    width = sum(getattr(dtype, "size", 256) if dtype.is_nested() else 1 for dtype in rows.dtypes)
    size = min(most, max(_MOST_VALUES // max(width, 1), _FEWEST_ROWS))
    return rows if rows.height <= size else rows[sample_indices(rows.height, size, np.random.default_rng(0))]


def _encoding(column: pl.Series, job: Job) -> Feature:
    """A column's kind, codes for missing and treatment, as far as the column alone shows them."""
    name, asked = column.name, job.treat.get(column.name, "").partition(":")[0]
    kind = _asked_kind(column, asked) or _own_kind(column, name in job.log)
    codes = job.null.get(name, ())
    if kind == "category" and not asked:
        codes = tuple(dict.fromkeys([*codes, *text_codes(column)]))
    feature = Feature.learn(column, name in job.log, codes, kind)
    if kind == "category":
        return _as_category(feature, column)
    if kind == "boolean" or asked in ("flag", "raw"):
        return replace(feature, treatment="raw" if asked == "raw" and kind != "boolean" else "flag")
    if kind in ("list", "time", "hour") or asked in ("block", "latitude", "longitude"):
        return replace(feature, treatment="block")
    if asked or kind == "duration":
        return replace(feature, treatment="number")
    ordered = _ordered(feature.numbers(column).to_numpy())
    if kind != "number":
        return replace(feature, treatment="number", missing_codes=(*feature.missing_codes, *date_codes(ordered)))
    found = numeric_codes(ordered[np.isfinite(ordered)])
    feature = replace(feature, missing_codes=(*feature.missing_codes, *found))
    ordered = ordered[~np.isin(ordered, found)] if found else ordered
    if is_hour_of_day(name, ordered) and not feature.log_knee:
        return replace(feature, kind="hour", treatment="block")
    return replace(feature, treatment="flag" if len(distinct(ordered)) == 2 else "number")


def _own_kind(column: pl.Series, is_logged: bool) -> Kind | None:
    if is_numbered_category(column.name, column) and not is_logged:
        return "category"
    return "time" if is_time_of_day(column) else kind_of(column.dtype)


def _asked_kind(column: pl.Series, asked: str) -> Kind | None:
    own = kind_of(column.dtype)
    if not asked or own is None:
        return None
    suits = {
        "category": ("category", "number", "boolean"),
        "flag": ("category", "number", "boolean"),
        "time": ("time", "category", "number"),
        "block": ("number", "list"),
        "latitude": ("number",),
        "longitude": ("number",),
    }.get(asked, ("number", "boolean", "date", "timestamp", "duration"))
    if own not in suits:
        raise InputError(f'--treat cannot make "{column.name}", which is a {own}, a {asked}. Cast it in the source.')
    if asked == "time":
        return "hour" if own == "number" else "time"
    return own if (asked, own) == ("category", "boolean") else _KINDS.get(asked, own)


def _as_category(feature: Feature, column: pl.Series) -> Feature:
    """A category of two levels is a flag: one number, as it would be if the table held 0 and 1."""
    levels = sorted(set(column.alias("values").cast(pl.String).drop_nulls().unique()) - set(feature.missing_codes))
    if len(levels) != 2:
        return replace(feature, treatment="category")
    unset, is_set = sorted(levels, key=lambda level: level.strip().lower() in _YES)
    return replace(feature, levels=(is_set,), other_level=unset, treatment="flag")


def _numbers(feature: Feature, rows: pl.DataFrame) -> np.ndarray:
    """A number for each row, or for a list a row of them. A flag of two words is 1 or 0."""
    if feature.kind == "list" or feature.other_level is not None:
        values = feature.encode(rows)
        values = values if feature.kind == "list" else values[:, 0]
    else:
        values = feature.numbers(rows.get_column(feature.name)).to_numpy()
    if (huge := abs(values) >= LARGEST_VALUE).any():
        raise unusable_value(feature.name, values[huge][0])
    return values


def _ordered(values: np.ndarray) -> np.ndarray:
    return np.sort(values[~np.isnan(values)])


def _varies(values: np.ndarray) -> bool:
    return bool(np.any(np.fmin.reduce(values) < np.fmax.reduce(values)))


def _open(features: Sequence[Feature], job: Job) -> list[str]:
    """The plain numbers about which the job says nothing."""
    plain = (feature for feature in features if (feature.kind, feature.treatment) == ("number", "number"))
    return [feature.name for feature in plain if feature.name not in job.treat and not feature.log_knee]


def _with_places(features: list[Feature], ordered: dict[str, np.ndarray], job: Job) -> list[Feature]:
    asked = [[feature.name for feature in features if feature.kind == kind] for kind in ("longitude", "latitude")]
    if len(asked[0]) != len(asked[1]):
        raise InputError("--treat must name as many latitudes as longitudes. Add the other half of each place.")
    pairs = dict(zip(*asked, strict=True)) | places({name: ordered[name] for name in _open(features, job)})
    changes: dict[str, dict] = {}
    for longitude, latitude in pairs.items():
        shared = {"treatment": "block", "group": f"{latitude}, {longitude}"}
        changes[latitude] = shared | {"kind": "latitude"}
        changes[longitude] = shared | {"kind": "longitude", "partner": latitude}
    return [replace(feature, **changes.get(feature.name, {})) for feature in features]


def _with_blocks(features: list[Feature], ordered: dict[str, np.ndarray], job: Job) -> list[Feature]:
    flags = {f.name for f in features if (f.kind, f.treatment) == ("number", "flag") and f.name not in job.treat}
    plain = {*_open(features, job), *flags}
    found = blocks({feature.name: ordered[feature.name] for feature in features if feature.name in plain}, flags)
    groups = {name: group for group, names in found.items() for name in names}
    for feature in features:
        if feature.kind == "number" and (asked := job.treat.get(feature.name, "")).startswith("block"):
            groups[feature.name] = asked.partition(":")[2] or asked
    return [replace(f, treatment="block", group=groups[f.name]) if f.name in groups else f for f in features]


def _repeats(features: list[Feature], numbers: dict[str, np.ndarray], may_go: set[str]) -> dict[str, str]:
    sizes = Counter(feature.group for feature in features if feature.group)
    single = [f for f in features if f.kind != "list" and sizes[f.group or ""] < WIDE_BLOCK]
    single.sort(key=lambda feature: feature.name in may_go and feature.kind not in ("latitude", "longitude"))
    ordinal = {feature.name for feature in single if feature.treatment != "category"}
    found = repeated_columns({feature.name: numbers[feature.name] for feature in single}, ordinal)
    stays = {feature.name for feature in single if feature.kind in ("latitude", "longitude")}
    return {name: first for name, first in found.items() if name in may_go - stays}


def _with_flag_groups(features: list[Feature], numbers: dict[str, np.ndarray]) -> list[Feature]:
    runs = exclusive_flags({feature.name: numbers[feature.name] for feature in features if feature.treatment == "flag"})
    groups = {name: f"{run[0]} … {run[-1]}" for run in runs for name in run}
    return [replace(feature, group=groups.get(feature.name, feature.group)) for feature in features]


def _with_logarithms(features: list[Feature], ordered: dict[str, np.ndarray], job: Job) -> list[Feature]:
    """A logarithm that the job asks for gets the same knee as one that is chosen, if the column has a long tail."""
    knees = {
        feature.name: long_tail_knee(ordered[feature.name])
        for feature in features
        if feature.treatment == "number"
        and feature.kind in ("number", "duration")
        and (feature.name not in job.treat or feature.log_knee)
    }
    return [replace(feature, log_knee=knees.get(feature.name) or feature.log_knee) for feature in features]


def _with_given_weight(feature: Feature, job: Job) -> Feature:
    given = job.weight.get(feature.name, feature.weight)
    return feature if given == feature.weight else replace(feature, weight=given, weight_reason="--weight says so")
