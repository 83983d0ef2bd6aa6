"""How a source column becomes numbers."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import polars as pl

from ...errors import InputError

Kind = Literal["number", "boolean", "date", "timestamp", "duration", "category", "list", "distances"]

_KINDS: dict[Any, Kind] = {pl.Boolean: "boolean", pl.Date: "date", pl.Datetime: "timestamp", pl.Duration: "duration"}
_KINDS |= dict.fromkeys([pl.String, pl.Categorical, pl.Enum], "category")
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

    With `log_knee` c, x then becomes sign(x) · ln(1 + |x| / c).
    """

    name: str
    kind: Kind
    levels: tuple[str, ...] = ()
    length: int = 1
    log_knee: float | None = None

    @classmethod
    def learn(cls, sample: pl.Series, log: bool) -> "Feature":
        """The encoding for a column, from a sample of it."""
        kind = kind_of(sample.dtype)
        if kind is None:
            raise InputError(
                f'Column "{sample.name}" is of type {sample.dtype}, which cannot be a feature. Leave it out.'
            )
        if log and kind not in ("number", "duration", "list"):
            raise InputError(f'Column "{sample.name}" is a {kind}, which has no logarithm. Take it out of --log.')
        levels = _common_levels(sample) if kind == "category" else ()
        feature = cls(sample.name, kind, levels, list_length(sample) if kind == "list" else 1)
        if not log:
            return feature
        # ln(1 + |x|) for counts and amounts. For values far below 1 that would be a straight line, so the bend moves.
        sizes = abs(feature.encode(sample.to_frame()))
        sizes = sizes[(sizes > 0) & np.isfinite(sizes)]
        knee = min(1.0, 10.0 ** np.floor(np.log10(np.quantile(sizes, 0.05)))) if sizes.size else 1.0
        return cls(feature.name, kind, length=feature.length, log_knee=float(knee))

    @property
    def columns(self) -> tuple[str, ...]:
        """The source columns that it reads."""
        return self.levels if self.kind == "distances" else (self.name,)

    @property
    def width(self) -> int:
        return len(self.levels) or self.length

    @property
    def dimensions(self) -> list[str]:
        """A name for each of its numbers."""
        if self.kind == "list":
            return [f"{self.name}[{index}]" for index in range(self.length)]
        return [f"{self.name}={level}" for level in self.levels] or [self.name]

    def accepts(self, dtype: pl.DataType) -> bool:
        if self.kind == "category" and dtype.is_integer():  # as a CSV gives it on a day when every level is digits
            return True
        expected = "number" if self.kind == "distances" else self.kind
        return dtype == pl.Null or kind_of(dtype) == expected or {kind_of(dtype), expected} == {"date", "timestamp"}

    def encode(self, rows: pl.DataFrame) -> np.ndarray:
        """(rows, width) in original units, before any logarithm."""
        if self.kind == "distances":
            return rows[list(self.levels)].cast(pl.Float64).to_numpy()
        values = rows.get_column(self.name)
        if self.kind == "number" and isinstance(values.dtype, pl.Float64 | pl.Float32):  # most calls skip the checks
            return values.to_numpy().astype(np.float64, copy=False)[:, None]
        if values.null_count() == len(values):
            return np.full((len(values), self.width), np.nan)
        if not self.accepts(values.dtype):
            raise InputError(
                f'Column "{self.name}" is of type {values.dtype}, but the model was fitted on a {self.kind}. '
                "Cast it back, or fit a new model."
            )
        if self.kind == "list":
            return self._elements(values)
        numbers = self.numbers(values).to_numpy()[:, None]
        if self.kind == "category":
            return np.where(np.isnan(numbers), np.nan, numbers == np.arange(self.width))
        return numbers

    def numbers(self, values: pl.Series) -> pl.Series:
        """One float for each value of a column that is not a list. A level is its position, or −1."""
        if self.kind == "category":
            text = values.cast(pl.String)
            positions = text.cast(pl.Enum(self.levels), strict=False).to_physical().cast(pl.Float64)
            return positions.fill_null(-1).set(text.is_null(), None)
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
            shares = np.column_stack([means, 1 - means.sum(1)])
            commonest = [None if np.isnan(row[0]) else (*self.levels, "(other)")[row.argmax()] for row in shares]
            return pl.Series(self.name, commonest, pl.String)
        numbers = pl.Series(self.name, means[:, 0]).fill_nan(None)
        if self.kind == "date":
            return numbers.round().cast(pl.Int32).cast(pl.Date)
        if self.kind == "timestamp":
            return (numbers * _MICROSECONDS_PER_DAY).round().cast(pl.Int64).cast(pl.Datetime("us"))
        return (numbers * 1e6).round().cast(pl.Int64).cast(pl.Duration("us")) if self.kind == "duration" else numbers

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


def list_length(lists: pl.Series) -> int:
    return lists.dtype.size if isinstance(lists.dtype, pl.Array) else max(1, lists.list.len().max() or 1)  # type: ignore[return-value]


def _common_levels(sample: pl.Series) -> tuple[str, ...]:
    text = sample.cast(pl.String).drop_nulls().alias("level")
    counts = text.value_counts().sort(["count", "level"], descending=[True, False])
    common = counts.filter(pl.col("count") >= _RARE_SHARE * len(text))["level"].head(_MAX_LEVELS)
    if len(text) and not len(common):
        raise InputError(
            f'Column "{sample.name}" is text in which no value is common, so it cannot be a category. '
            "Take it out of --features."
        )
    return tuple(sorted(common))
