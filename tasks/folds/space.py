"""Where distances between rows are measured, for --near, --buffer and the leakage audit."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from ...clustering.core.metrics import Metric
from ...clustering.folds.columns import z_scores
from ...clustering.jit.threads import parallel_ranges
from ...data.model.auto import geometry
from ...data.model.transform import LARGEST_VALUE, Scaled, Transform
from ...data.table.frames import as_polars
from ...data.table.parts import CHUNK_ROWS, Part
from ...data.table.table import Table
from ...errors import InputError

SAMPLE_ROWS = 4096
_EMBEDDING = 24  # dimensions, from which a list or a direction is taken for an embedding
_GRID_COLUMNS = 4
_SAMPLED_CELLS = 64  # about how many cells of the grid make a sample
_COPIES = 4  # of the matrix that a search holds: itself, the rows of either side, and their trees
_SQRT_PRIMES = np.sqrt([2, 3, 5, 7])  # whole multiples of these have evenly spread fractions


@dataclass(frozen=True)
class Space:
    """`encode` turns a frame of `columns` into prepared rows for `metric`, with NaN for one that lacks too much."""

    columns: Sequence[str]
    encode: Callable[[pl.DataFrame], np.ndarray]
    metric: Metric
    embedded: bool = False

    @classmethod
    def of_model(cls, transform: Transform, metric: Metric) -> "Space":
        """The scaled features that an algorithm sees."""
        listed = sum(feature.width for feature in transform.features if feature.kind == "list")
        embedded = max(listed, transform.n_dimensions * (metric.name == "cosine")) >= _EMBEDDING
        return cls(transform.columns, partial(_scaled, transform, metric), metric, embedded)

    @classmethod
    def of_places(cls, latitude: str, longitude: str) -> "Space":
        """The globe, in metres."""
        metric = Metric.named("haversine")
        return cls([latitude, longitude], partial(_on_globe, metric), metric)

    @classmethod
    def of_sample(cls, columns: Sequence[str]) -> "Space":
        """Numbers as z-scores among the rows that are encoded together."""
        return cls(columns, lambda rows: z_scores(_matrix(rows)), Metric())

    def matrix(self, table: Table, option: str) -> tuple[np.ndarray, np.ndarray]:
        """The prepared rows of all the table that can be placed, and their positions. `option` is what needs them."""
        width = self.encode(as_polars(table.parts[0].read(self.columns).slice(0, 1))).shape[1]
        if (needed := _COPIES * 8 * width * table.n_rows) > table.scratch.memory_limit:
            raise InputError(
                f"{option} compares all {table.n_rows:,} rows at once, which takes about {needed / 1e6:,.0f} MB, more "
                "than the memory limit. Raise --memory-limit, or use fewer features, as with --pca."
            )
        pieces = [self.encode(part.frame(self.columns)) for part in table.parts]
        return placed(pieces[0] if len(pieces) == 1 else np.concatenate(pieces))

    def neighbourhoods(self, table: Table) -> np.ndarray:
        """The positions of about `SAMPLE_ROWS` rows, drawn as whole cells of a grid so that near rows come together.

        A random sample of one row in 200 would hold both rows of one pair in 40,000.
        """
        scattered = random_positions(table.n_rows, SAMPLE_ROWS)
        gridded = [name for name in self.columns if is_measured(table.type_of(name))]
        if table.n_rows <= SAMPLE_ROWS or not gridded:
            return scattered
        sample = measurements(table.take(scattered, gridded[:32]), _GRID_COLUMNS)
        share, axes = 2 * SAMPLE_ROWS / table.n_rows, _grid_axes(sample, table.n_rows)
        if not axes:
            return scattered
        found = table.map(partial(_in_cells, axes, share), table.starts)
        positions, ranks = map(np.concatenate, zip(*found, strict=True))
        if len(positions) < SAMPLE_ROWS // 4:  # a few cells hold nearly all the rows
            return scattered
        return np.sort(positions[np.argsort(ranks, kind="stable")[:SAMPLE_ROWS]])


def globe_among(table: Table, columns: Sequence[str]) -> Space | None:
    """The globe, if some of the table's `columns` are a latitude and a longitude."""
    numeric = [name for name in columns if table.type_of(name).is_numeric()]
    if not (named := geometry.places(dict.fromkeys(numeric, np.zeros(1)))):  # names spare most tables a sample
        return None
    wanted = [name for pair in named.items() for name in pair]
    sample = table.take(random_positions(table.n_rows, SAMPLE_ROWS), wanted)
    return (
        Space.of_places(*pair)
        if (pair := geometry.place_among(pl.DataFrame(_matrix(sample), sample.columns, orient="row")))
        else None
    )


def placed(X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows of `Space.encode` that have a place, and their positions."""
    positions = np.flatnonzero(~np.isnan(X[:, 0]))
    return (X if len(positions) == len(X) else X[positions]), positions


def random_positions(n_rows: int, size: int) -> np.ndarray:
    """The sorted positions of `size` different rows, or of all if there are no more."""
    return np.sort(np.random.default_rng(0).choice(n_rows, min(size, n_rows), replace=False, shuffle=False))


def is_measured(dtype: pl.DataType) -> bool:
    """Whether a column holds numbers, or lists of them."""
    return (dtype.inner if isinstance(dtype, pl.List | pl.Array) else dtype).is_numeric()


def measurements(rows: pl.DataFrame, per_list: int) -> dict[tuple[str, int], np.ndarray]:
    """Columns of numbers, and the first `per_list` elements of lists, by column and element."""
    return {
        (column.name, element): _element(column, element)
        for column in rows
        for element in range(per_list if column.dtype.is_nested() else 1)
    }


def _element(column: pl.Series, element: int) -> np.ndarray:
    """A column as floats, or one element of its lists."""
    column = column.alias("values")  # Polars would take some names for patterns
    if column.dtype.is_nested():
        column = (column.list if isinstance(column.dtype, pl.List) else column.arr).get(element, null_on_oob=True)
    return column.cast(pl.Float64).to_numpy()


def _matrix(rows: pl.DataFrame) -> np.ndarray:
    """Columns of numbers, with NaN for a value that is missing or too large to measure distances to."""
    X = np.column_stack([_element(column, 0) for column in rows])
    return np.where(abs(X) < LARGEST_VALUE, X, np.nan)


def _grid_axes(sample: dict[tuple[str, int], np.ndarray], n_rows: int) -> dict[tuple[str, int], tuple[float, float]]:
    """The origin and the width of the cells, along the few measurements that have the most different values."""
    values = {axis: np.unique(numbers[np.isfinite(numbers)]) for axis, numbers in sample.items()}
    axes = [axis for axis in sorted(values, key=lambda axis: -len(values[axis])) if len(values[axis]) > 1]
    axes = axes[:_GRID_COLUMNS]
    steps = (_SAMPLED_CELLS * n_rows / SAMPLE_ROWS) ** (1 / max(len(axes), 1))
    quartiles = {axis: np.quantile(values[axis], [0.25, 0.75]) for axis in axes}
    # Most rows lie within four interquartile ranges. An irrational origin keeps round values off the cells' edges.
    return {axis: (low + (high - low) / np.pi, 4 * (high - low) / steps) for axis, (low, high) in quartiles.items()}


def _in_cells(
    axes: dict[tuple[str, int], tuple[float, float]], share: float, part: Part, start: int
) -> tuple[np.ndarray, np.ndarray]:
    """The positions of the rows whose cells' ranks, from 0 to 1, are below `share`, and those ranks."""
    rows = part.frame(list(dict.fromkeys(name for name, _ in axes)))

    @np.errstate(invalid="ignore", over="ignore")
    def of_chunk(first: int, stop: int) -> tuple[np.ndarray, np.ndarray]:
        ranks = np.full(stop - first, 0.5)
        for ((name, element), (origin, width)), factor in zip(axes.items(), _SQRT_PRIMES, strict=False):
            values = _element(rows.get_column(name)[first:stop], element)
            ranks += np.floor((values - origin) * (1 / width)) * (1000 * factor)
        ranks -= np.floor(ranks)
        chosen = np.flatnonzero(ranks < share)
        return start + first + chosen, ranks[chosen]

    positions, ranks = map(np.concatenate, zip(*parallel_ranges(of_chunk, part.n_rows, CHUNK_ROWS), strict=True))
    lowest = np.argsort(ranks, kind="stable")[:SAMPLE_ROWS]
    return positions[lowest], ranks[lowest]


def _scaled(transform: Transform, metric: Metric, rows: pl.DataFrame) -> np.ndarray:
    X = np.empty((rows.height, 3 if metric.globe_radius else transform.n_dimensions))

    def place(scaled: Scaled, start: int) -> None:
        X[start : start + len(scaled.X)] = metric.prepare(scaled.X)
        X[start + np.flatnonzero(~scaled.labelled)] = np.nan

    list(transform.in_chunks(rows, place))
    return X


def _on_globe(metric: Metric, rows: pl.DataFrame) -> np.ndarray:
    degrees = _matrix(rows)
    return metric.prepare(np.where((abs(degrees) <= [90, 360]).all(axis=1, keepdims=True), degrees, np.nan))
