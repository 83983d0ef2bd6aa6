"""How a source column becomes numbers."""

import datetime
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, Literal

import numpy as np
import polars as pl

from ...errors import InputError
from ...job import Job

Kind = Literal[
    "number", "boolean", "date", "timestamp", "duration", "category", "list", "distances",
    "time", "hour", "latitude", "longitude",
]  # fmt: skip
Treatment = Literal["number", "raw", "flag", "category", "block"]

CLOCK = r"^([01]?[0-9]|2[0-4]):([0-5][0-9])(?::([0-5][0-9])(?:[.][0-9]+)?)?$"
PERIODS = {"time": 86_400.0, "hour": 24.0, "latitude": 360.0, "longitude": 360.0}  # a full turn, in the kind's units
MOST_DEGREES = {"latitude": 90.0, "longitude": 360.0}

_KINDS: dict[Any, Kind] = {pl.Boolean: "boolean", pl.Date: "date", pl.Datetime: "timestamp", pl.Duration: "duration"}
_KINDS |= dict.fromkeys([pl.String, pl.Categorical, pl.Enum], "category")
_KINDS[pl.Time] = "time"
_NUMERIC_KINDS = ("distances", "hour", "latitude", "longitude")
_NUMERAL = re.compile(r"-?\d+(\.\d+)?")
_MAX_LEVELS = 50  # each level is a dimension
_RARE_SHARE = 0.005  # a rarer level could not carry a useful cluster
_MICROSECONDS_PER_DAY = 86_400e6


def kind_of(dtype: pl.DataType) -> Kind | None:
    """What a column of this type would be as a feature, if it can be one."""
    if isinstance(dtype, pl.List | pl.Array):
        return "list" if dtype.inner.is_numeric() else None
    return "number" if dtype.is_numeric() else _KINDS.get(dtype.base_type())


@dataclass(frozen=True)
class Feature:
    """One column's encoding, as `width` numbers per row that are all NaN where the value is missing.

    number, boolean   the value; a NaN is missing
    date, timestamp   days since 1970-01-01 00:00 UTC, with the fraction; a timestamp without a zone is taken as UTC
    duration          seconds
    category          1 or 0 for each of `levels`; rare and unseen levels are all zeros
    list              its `length` elements; a list with a null or NaN in it is missing
    distances         a row of a precomputed table, whose columns are `levels`

    time, hour        the cosine and sine of the time of day, from a time or text such as 07:30:00, or from hours
    latitude          its sine: the height of the place on a globe of radius 1
    longitude         the place's other two coordinates, with the latitude from the column `partner`

    A value among `missing_codes` is missing, and so is an impossible time or place. With `log_knee` c, x then becomes
    sign(x) · ln(1 + |x| / c). The remaining fields are the decisions of --scale auto, which later runs keep.
    """

    name: str
    kind: Kind
    levels: tuple[str, ...] = ()
    length: int = 1
    log_knee: float | None = None
    missing_codes: tuple[Any, ...] = ()  # text for a category; else floats, as `numbers` gives them
    partner: str | None = None
    other_level: str | None = None  # what a category of two levels is when it is not its one listed level
    treatment: Treatment | None = None
    group: str | None = None  # features of one block share a divisor; flags of one group are a category's levels
    weight: float = 1.0
    weight_reason: str | None = None
    level_weights: tuple[float, ...] = ()  # below 1 for a level that other columns repeat

    @classmethod
    def learn(cls, sample: pl.Series, log: bool, codes: tuple[str, ...] = (), kind: Kind | None = None) -> "Feature":
        """The encoding for a column, from a sample of it. `codes` spell values that mean missing."""
        name, sample, kind = sample.name, sample.alias("values"), kind or kind_of(sample.dtype)
        if kind is None:
            raise InputError(f'Column "{name}" is of type {sample.dtype}, which cannot be a feature. Leave it out.')
        if log and kind not in ("number", "duration", "list"):
            raise InputError(f'Column "{name}" is a {kind}, which has no logarithm. Take it out of --log.')
        levels = _common_levels(name, sample, codes) if kind == "category" else ()
        feature = cls(name, kind, levels, list_length(sample) if kind == "list" else 1)
        # A word among numbers or dates has been read as null already.
        values = (text for text in codes if kind == "category" or any(map(str.isdigit, text)))
        feature = replace(feature, missing_codes=tuple(_code(feature, text, sample.dtype) for text in values))
        if not log:
            return feature
        # ln(1 + |x|) for counts and amounts. For values far below 1 that would be a straight line, so the bend moves.
        sizes = abs(feature.encode(sample.to_frame(name)))
        sizes = sizes[(sizes > 0) & np.isfinite(sizes)]
        knee = min(1.0, 10.0 ** np.floor(np.log10(np.quantile(sizes, 0.05)))) if sizes.size else 1.0
        return replace(feature, log_knee=float(knee))

    @property
    def columns(self) -> tuple[str, ...]:
        """The source columns that it reads."""
        return self.levels if self.kind == "distances" else (*filter(None, [self.partner]), self.name)

    @property
    def width(self) -> int:
        return 2 if self.kind in ("time", "hour", "longitude") else len(self.levels) or self.length

    @property
    def dimensions(self) -> list[str]:
        """A name for each of its numbers."""
        if self.kind == "list":
            return [f"{self.name}[{index}]" for index in range(self.length)]
        if self.kind in ("time", "hour", "longitude"):
            return [f"cos({self.name})", f"sin({self.name})"]
        return [f"{self.name}={level}" for level in self.levels] or [self.name]

    def accepts(self, dtype: pl.DataType) -> bool:
        if self.kind == "category" and dtype.is_numeric():  # as a CSV gives it on a day when every level is digits
            has_numbers = any(_NUMERAL.fullmatch(level) for level in self.levels)
            return has_numbers if self.treatment else dtype.is_integer()
        if self.kind == "time" and kind_of(dtype) == "category":
            return True
        expected = "number" if self.kind in _NUMERIC_KINDS else self.kind
        return dtype == pl.Null or kind_of(dtype) == expected or {kind_of(dtype), expected} == {"date", "timestamp"}

    def encode(self, rows: pl.DataFrame) -> np.ndarray:
        """(rows, width) in original units, before any logarithm."""
        if self.kind == "distances":
            return rows[list(self.levels)].cast(pl.Float64).to_numpy()
        values = rows.get_column(self.name)
        if self.kind == "number" and isinstance(values.dtype, pl.Float64 | pl.Float32) and not self.missing_codes:
            return values.to_numpy().astype(np.float64, copy=False)[:, None]  # most calls skip the checks
        values = values.alias("values")
        if values.null_count() == len(values):
            return np.full((len(values), self.width), np.nan)
        if not self.accepts(values.dtype):
            raise InputError(
                f'Column "{self.name}" is of type {values.dtype}, but the model was fitted on a {self.kind}. '
                "Cast it back, or fit a new model."
            )
        if self.kind == "list":
            return self._elements(values)
        numbers = self.numbers(values).to_numpy()
        if self.kind == "category":
            indicators = numbers == np.arange(self.width)[:, None]  # a level to a row, as the transform lays them out
            absent = np.isnan(numbers)
            return (np.where(absent, np.nan, indicators) if absent.any() else indicators.astype(np.float64)).T
        return self._around_a_circle(numbers, rows) if self.kind in PERIODS else numbers[:, None]

    def numbers(self, values: pl.Series) -> pl.Series:
        """One float for each value of a column that is not a list, or null. A level is its position, or −1."""
        numbers = self._numbers(values.alias("values"))
        if self.kind in MOST_DEGREES:
            numbers = numbers.set(numbers.is_finite() & (numbers.abs() > MOST_DEGREES[self.kind]), None)
        return numbers.set(self.is_coded(values), None) if self.missing_codes else numbers

    def is_coded(self, values: pl.Series) -> pl.Series:
        """Whether each value is one of `missing_codes`."""
        values = values.alias("values")
        comparable = values.cast(pl.String) if self.kind == "category" else self._numbers(values)
        return comparable.is_in(list(self.missing_codes)).fill_null(False)

    def _numbers(self, values: pl.Series) -> pl.Series:
        if self.kind == "category":
            text = values.cast(pl.String)
            positions = text.cast(_enum(self.levels), strict=False).to_physical().cast(pl.Float64)
            if positions.null_count() == text.null_count():
                return positions
            return positions.fill_null(-1).set(text.is_null(), None)
        if self.kind == "time":
            return _seconds_of_day(values)
        if self.kind in ("date", "timestamp") and values.dtype != pl.Null:
            return values.dt.epoch("us") / _MICROSECONDS_PER_DAY
        if self.kind == "duration" and values.dtype != pl.Null:
            return values.dt.total_microseconds() / 1e6
        return values if values.dtype == pl.Float64 else values.cast(pl.Float64)

    def bend(self, values: np.ndarray) -> np.ndarray:
        """Apply the logarithm, if it has one."""
        return values if self.log_knee is None else np.copysign(np.log1p(abs(values) / self.log_knee), values)

    def decode(self, means: np.ndarray) -> pl.Series:
        """Means of the encoding, (clusters, width), as the column would say them: a date, the commonest level, …"""
        if self.kind == "list":
            return pl.Series(self.name, means).cast(pl.List(pl.Float64))
        if self.kind == "category":
            shares, levels = np.column_stack([means, 1 - means.sum(1)]), (*self.levels, self.other_level or "(other)")
            commonest = [None if np.isnan(row[0]) else levels[row.argmax()] for row in shares]
            return pl.Series(self.name, commonest, pl.String)
        numbers = self._angles(means) if self.kind in PERIODS else means[:, 0]
        return self._typed(pl.Series(numbers, nan_to_null=True)).alias(self.name)

    def typed(self, number: float) -> Any:
        """One of `numbers` as the column would hold it."""
        return self._typed(pl.Series([number]))[0]

    def _angles(self, means: np.ndarray) -> np.ndarray:
        if self.kind == "latitude":
            return np.degrees(np.arcsin(np.clip(means[:, 0], -1, 1)))
        angles = np.arctan2(means[:, 1], means[:, 0]) / (2 * np.pi) * PERIODS[self.kind]
        return angles if self.kind == "longitude" else angles % PERIODS[self.kind]

    def _typed(self, numbers: pl.Series) -> pl.Series:
        if self.kind == "time":
            return (numbers.round().cast(pl.Int64) % 86_400 * 10**9).cast(pl.Time)
        if self.kind == "date":
            return numbers.round().cast(pl.Int32).cast(pl.Date)
        if self.kind == "timestamp":
            return (numbers * _MICROSECONDS_PER_DAY).round().cast(pl.Int64).cast(pl.Datetime("us"))
        return (numbers * 1e6).round().cast(pl.Int64).cast(pl.Duration("us")) if self.kind == "duration" else numbers

    def _around_a_circle(self, numbers: np.ndarray, rows: pl.DataFrame) -> np.ndarray:
        if np.isinf(numbers).any():
            return np.repeat(numbers[:, None], self.width, 1)  # for the transform to refuse
        angles = numbers * (2 * np.pi / PERIODS[self.kind])
        if self.kind == "latitude":
            return np.sin(angles)[:, None]
        circle = np.array([np.cos(angles), np.sin(angles)])
        if self.partner:
            latitudes = Feature(self.partner, "latitude").numbers(rows.get_column(self.partner)).to_numpy()
            circle *= np.cos(latitudes * (2 * np.pi / 360))
        return circle.T

    def _elements(self, lists: pl.Series) -> np.ndarray:
        lengths = lists.list.len() if isinstance(lists.dtype, pl.List) else lists.arr.len()
        if len(wrong := lengths.filter((lengths != self.length) & (lengths > 0))):
            raise InputError(
                f'Column "{self.name}" has lists of {self.length} and of {wrong[0]} numbers. Give them one length.'
            )
        full = lists.set(lengths == 0, None) if (lengths == 0).any() else lists
        elements = full.cast(pl.Array(pl.Float64, self.length)).to_numpy()
        missing = np.isnan(elements).any(1) | full.is_null().to_numpy()
        return np.where(missing[:, None], np.nan, elements) if missing.any() else elements


def scaling_of(job: Job, features: Sequence[Feature] | None) -> str:
    """The scaling that goes with features that were chosen already, as a continued model's are; else the job's."""
    return job.scaling if not features else "auto" if features[0].treatment else job.plain_scaling


def list_length(lists: pl.Series) -> int:
    return lists.dtype.size if isinstance(lists.dtype, pl.Array) else max(1, lists.list.len().max() or 1)  # type: ignore[return-value]


@lru_cache(maxsize=1024)
def _enum(levels: tuple[str, ...]) -> pl.Enum:
    """Making the type costs more than casting a chunk of rows to it."""
    return pl.Enum(levels)


def _seconds_of_day(values: pl.Series) -> pl.Series:
    """Whole seconds since midnight; null for text that is no time."""
    if values.dtype == pl.Time:
        return (values.to_physical() // 10**9).cast(pl.Float64)
    hours, minutes, seconds = values.cast(pl.String).str.extract_groups(CLOCK).struct.unnest().cast(pl.Float64)
    return hours * 3600 + minutes * 60 + seconds.fill_null(0)


def _code(feature: Feature, text: str, dtype: pl.DataType) -> str | float:
    """A value that the user typed, as `Feature.is_coded` compares it."""
    if feature.kind == "category":
        return text
    typed = pl.Series([text])
    if feature.kind in ("date", "timestamp"):
        try:
            typed = pl.Series([datetime.datetime.fromisoformat(text)])
        except ValueError:
            typed = pl.Series([None])
    elif feature.kind != "time":
        typed = typed.cast(pl.Float32 if dtype == pl.Float32 else pl.Float64, strict=False)
    number = None if feature.kind in ("list", "boolean", "duration") else feature._numbers(typed)[0]
    if number is None or not np.isfinite(number):
        raise InputError(
            f'--null gives "{text}" for "{feature.name}", which is no value of that {feature.kind}. Fix it.'
        )
    return float(number)


def _common_levels(name: str, sample: pl.Series, codes: tuple[str, ...]) -> tuple[str, ...]:
    counts = sample.cast(pl.String).drop_nulls().alias("level").value_counts().filter(~pl.col("level").is_in(codes))
    counts = counts.sort(["count", "level"], descending=[True, False])
    common = counts.filter(pl.col("count") >= _RARE_SHARE * pl.col("count").sum())["level"].head(_MAX_LEVELS)
    if counts.height and not len(common):
        raise InputError(
            f'Column "{name}" is text in which no value is common, so it cannot be a category. '
            "Take it out of --features."
        )
    return tuple(sorted(common))
