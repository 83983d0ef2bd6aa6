"""A sketch: the few figures about each feature that a later night is compared with."""

import zlib
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import polars as pl

_TAIL = (0.0, 0.0003, 0.002, 0.01, 0.02)
PROBABILITIES = np.array([*_TAIL, *np.linspace(0.05, 0.95, 19), *(1 - depth for depth in reversed(_TAIL))])
BODY = slice(len(_TAIL), -len(_TAIL))  # the evenly spaced ones
_PILES, _LEVELS = 5, 100  # how many of the commonest numbers, and of the commonest texts, are kept
_TRACED_ROWS, _TRACED_VALUES = (200, 1000), 100_000  # the fewest and the most; between them, as many as make these
_DIRECTIONS = 3  # onto which a list of numbers is projected
_MOST_GROUPS = 200
TEXT_HASHES = 997


@dataclass(frozen=True)
class Shape:
    """Where a column's numbers lie.

    `mean`, `deviation` and `spread` are of the winsorised numbers. `spread` is the mean distance between two unequal
    ones (Gini's mean difference, less the ties), so it does not follow the size of a pile at zero.
    """

    mean: float
    deviation: float
    spread: float
    spread_error: float  # relative
    quantiles: list[float]  # at PROBABILITIES
    low: float  # of the whole table, where that is known
    high: float


@dataclass(frozen=True)
class ColumnSketch:
    """One column of a sample."""

    rows: int
    missing: int
    piles: dict[str, float]  # the commonest values, with their shares of the rows that have a value
    trace: list[int]  # for each of the sketch's `keys`, the value's percentile or its text's hash; −1 if missing
    by_group: dict[str, list[Any]]  # rows, then the mean and the deviation, or else the commonest texts' shares
    shape: Shape | None = None  # None for text
    is_time: bool = False  # the numbers are days since 1970

    @property
    def present(self) -> int:
        return self.rows - self.missing


@dataclass(frozen=True)
class Sketch:
    """A table. `keys` are the lowest hashes of its keys, so that two nights' sketches trace mostly the same rows."""

    rows: int
    distinct: int | None  # how many rows differ in some feature, if the sample was the whole table
    keys: list[int]
    columns: dict[str, ColumnSketch] = field(default_factory=dict)

    @classmethod
    def of(
        cls, sample: pl.DataFrame, n_rows: int, hashes: np.ndarray | None, groups: pl.Series, texts: Collection[str]
    ) -> "Sketch":
        """Sketch each column of a `sample` of `n_rows` rows, given its keys' `hashes`.

        `groups` has each row's cluster, as text. The columns in `texts` are categories, whatever their types.
        """
        n_traced = int(np.clip(_TRACED_VALUES // max(sample.width, 1), *_TRACED_ROWS))
        traced = np.empty(0, int) if hashes is None else np.argsort(hashes)[:n_traced]
        members = {}
        if groups.n_unique() <= _MOST_GROUPS:
            members = {
                name: groups.eq_missing(name).arg_true().to_numpy() for name in groups.drop_nulls().unique().sort()
            }
        columns = {}
        plain = [column.alias(f"column {number}") for number, column in enumerate(sample)]  # no name is then a pattern
        for name, column in zip(sample.columns, plain, strict=True):
            for suffix, values in _scalars(column, name in texts):
                if values.dtype == pl.String:
                    columns[name + suffix] = _text_sketch(values, traced, members)
                else:
                    numbers = _number_sketch(_as_numbers(values), traced, members)
                    columns[name + suffix] = replace(numbers, is_time=values.dtype in (pl.Date, pl.Datetime))
        keys = [] if hashes is None else (hashes[traced] % 2**40).tolist()
        return cls(n_rows, pl.DataFrame(plain).n_unique() if sample.height == n_rows else None, keys, columns)

    def with_range(self, name: str, low: float, high: float) -> "Sketch":
        """The same, knowing a column's extremes over the whole table, which a sample is likely to miss."""
        column = self.columns.get(name)
        if column is None or column.shape is None:
            return self
        shape = replace(column.shape, low=min(low, column.shape.low), high=max(high, column.shape.high))
        return replace(self, columns=self.columns | {name: replace(column, shape=shape)})


def _scalars(column: pl.Series, is_text: bool) -> Iterator[tuple[str, pl.Series]]:
    """The column as text or numbers, with a suffix for its name. A list gives its length and a few projections."""
    if not column.dtype.is_nested():
        is_number = column.dtype.is_numeric() or column.dtype.is_temporal()
        if is_number and not is_text:
            yield "", column
        else:  # a CSV may give the level 3 as 3.0
            yield "", column.cast(pl.String).str.strip_suffix(".0" if column.dtype.is_float() else "")
        return
    lists = column.arr.to_list() if isinstance(column.dtype, pl.Array) else column
    width = int(lists.list.len().max() or 1)  # type: ignore[arg-type]
    full = lists.set(lists.list.len().fill_null(0) != width, None).cast(pl.Array(pl.Float64, width))
    vectors = np.where(full.is_null().to_numpy()[:, None], np.nan, full.to_numpy())
    yield " (length)", pl.Series(np.linalg.norm(vectors, axis=1))
    # These look random, and are the same in every release.
    directions = np.cos(np.outer(np.arange(1, width + 1) ** 2, np.arange(1, _DIRECTIONS + 1)))
    for number, projection in enumerate((vectors @ directions).T, 1):
        yield f" (projection {number})", pl.Series(projection)


def _as_numbers(values: pl.Series) -> np.ndarray:
    if values.dtype in (pl.Date, pl.Datetime):
        values = values.dt.epoch("s") / 86_400
    elif values.dtype == pl.Duration:
        values = values.dt.total_microseconds() / 1e6
    elif values.dtype == pl.Time:
        values = values.to_physical() / 3.6e12  # hours
    return values.cast(pl.Float64).to_numpy()


def _text_sketch(values: pl.Series, traced: np.ndarray, members: Mapping[str, np.ndarray]) -> ColumnSketch:
    trace = [-1 if text is None else zlib.crc32(text.encode()) % TEXT_HASHES for text in values.gather(traced)]
    groups = {name: values.gather(rows).drop_nulls() for name, rows in members.items()}
    by_group = {name: [len(own), _shares(own, 2 * _PILES)] for name, own in groups.items() if len(own)}
    return ColumnSketch(len(values), values.null_count(), _shares(values.drop_nulls(), _LEVELS), trace, by_group)


def _shares(texts: pl.Series, most: int) -> dict[str, float]:
    counts = texts.alias("level").value_counts().sort("count", "level", descending=[True, False]).head(most)
    return {level: count / len(texts) for level, count in counts.rows()}


def _number_sketch(numbers: np.ndarray, traced: np.ndarray, members: Mapping[str, np.ndarray]) -> ColumnSketch:
    known = np.isfinite(numbers)
    ordered, n_rows = np.sort(numbers[known]), len(numbers)
    if not (n := len(ordered)):
        return ColumnSketch(n_rows, n_rows, {}, [-1] * len(traced), {})
    starts = np.flatnonzero(np.append(True, ordered[1:] != ordered[:-1]))
    values, counts = ordered[starts], np.diff(np.append(starts, n))
    repeated = np.flatnonzero(counts > 1)
    commonest = repeated[np.argsort(-counts[repeated], kind="stable")[:_PILES]]
    piles = {f"{values[index] + 0.0:.15g}": float(counts[index] / n) for index in commonest}
    ranks = sum(np.searchsorted(ordered, numbers[traced], side) for side in ("left", "right"))
    trace = np.where(known[traced], ranks * 50 // n, -1).tolist()

    limits = values[len(values) // 100], values[-1 - len(values) // 100]
    clipped = ordered.clip(*limits)
    offsets = clipped - (mean := float(clipped.mean()))
    unequal_pairs = n**2 - float(counts @ counts)
    spread = 2 * float(offsets @ (2 * np.arange(n) - n + 1)) / unequal_pairs if unequal_pairs else 0.0
    error = float(abs(offsets).std() / abs(offsets).mean()) / n**0.5 if spread > 0 else 0.0
    quantiles = ordered[np.round(PROBABILITIES * (n - 1)).astype(int)].tolist()
    shape = Shape(mean, float(offsets.std()), spread, error, quantiles, quantiles[0], quantiles[-1])
    groups = {name: numbers[rows][known[rows]] for name, rows in members.items()}
    by_group = {name: [len(own), float(own.mean()), float(own.std())] for name, own in groups.items() if len(own)}
    return ColumnSketch(n_rows, n_rows - n, piles, trace, by_group, shape)
