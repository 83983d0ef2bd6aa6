"""From a table's columns to the scaled matrix that algorithms see. It is saved with the model."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple, TypeVar

import numpy as np
import polars as pl

from ...clustering.core.blocks import TILE
from ...clustering.core.method import Affine
from ...clustering.jit.threads import streamed_ranges
from ...errors import InputError
from .features import Feature
from .tails import tamed

Result = TypeVar("Result")

_CHUNK_VALUES = 2**19  # a chunk of rows stays in the processor's cache through all its steps
LARGEST_VALUE = 1e70  # its fourth power is still finite


class Scaled(NamedTuple):
    """The matrices may be in column order, as the table is: NumPy is slow along short rows."""

    X: np.ndarray  # (rows, dimensions), float64
    original: np.ndarray  # (rows, encoded width) in original units, NaN where missing or wild
    n_missing: np.ndarray  # (rows,) how many features each row lacks
    labelled: np.ndarray  # (rows,) whether it has enough features to be given a cluster
    wild: np.ndarray  # (rows,) whether it holds a value beyond the limits
    complete: np.ndarray  # (rows,) whether it is free of imputed values that could pass for a cluster
    is_linear: bool  # whether X is just (original − centre) / scale


class Variable(NamedTuple):
    """Columns of X that say one thing together: a number; a category's levels or a flag; a block in one unit."""

    name: str
    kind: Literal["number", "category", "block"]
    dimensions: np.ndarray


@dataclass(frozen=True)
class Transform:
    """X = ((encoded, tamed, and filled where missing) − centre) / scale, then @ components if there are any.

    `fill`, `centre` and `scale` have an entry for each encoded number, in the order of `features`, and apply after the
    logarithm. Weights are part of `scale`. A row is labelled only if it lacks at most `max_missing` features; when
    imputing, a code for missing does not count toward that.

    Only --scale auto has the last three. `limits` is (4, encoded width), as `tails.tamed` takes it. Each row of
    `donors` pairs an encoded number with another from which to estimate it, best first, by the intercept and slope in
    that row of `regressions`. `fill` is for a row that has no donor either.
    """

    features: tuple[Feature, ...]
    fill: np.ndarray
    centre: np.ndarray
    scale: np.ndarray
    components: np.ndarray | None = None
    missing: str = "impute"
    limits: np.ndarray | None = None
    donors: np.ndarray | None = None
    regressions: np.ndarray | None = None

    @property
    def columns(self) -> list[str]:
        return source_columns(self.features)

    @property
    def n_dimensions(self) -> int:
        return len(self.centre) if self.components is None else self.components.shape[1]

    @property
    def is_automatic(self) -> bool:
        return self.limits is not None

    @property
    def max_missing(self) -> int:
        return len(self.features) // 2 if self.missing == "impute" else 0

    @cached_property
    def spans(self) -> list[tuple[Feature, slice]]:
        """Where each feature's numbers are among the encoded ones."""
        return list(spans(self.features))

    @cached_property
    def variables(self) -> list[Variable]:
        """The columns of X, parted into what belongs together."""
        if self.components is not None:
            return [Variable("components", "block", np.arange(self.n_dimensions))]
        found: dict[tuple[str, Any], list[int]] = {}
        for feature, span in self.spans:
            discrete = feature.kind in ("category", "boolean") or feature.treatment == "flag"
            kind = "category" if discrete else "block" if feature.group or feature.width > 1 else "number"
            found.setdefault((feature.group or feature.name, kind), []).extend(range(span.start, span.stop))
        return [Variable(name, kind, np.array(dimensions)) for (name, kind), dimensions in found.items()]

    def estimates(self) -> list[tuple[int, int, float, float]]:
        """Each donor's number to estimate, own number, intercept and slope."""
        if self.donors is None or self.regressions is None:
            return []
        return [(*pair, *line) for pair, line in zip(self.donors.tolist(), self.regressions.tolist(), strict=True)]

    def apply(self, rows: pl.DataFrame) -> Scaled:
        original = np.empty((rows.height, len(self.centre)), order="F")
        for feature, span in self.spans:
            original[:, span] = feature.encode(rows)
        values, everywhere = self._bent(original), np.ones(rows.height, bool)
        n_missing, labelled, complete, wild = np.zeros(rows.height, np.int32), everywhere, everywhere, ~everywhere
        lows, highs = values.min(0, initial=LARGEST_VALUE), values.max(0, initial=-LARGEST_VALUE)
        absent = None
        if not (lows.min() > -LARGEST_VALUE and highs.max() < LARGEST_VALUE):
            absent = np.isnan(values)
            self._refuse_bad_values(original, absent, ~((lows > -LARGEST_VALUE) & (highs < LARGEST_VALUE)))
            n_missing, labelled, complete = self._count_missing(rows, absent)
        for column, outside, limits in self._in_the_tails(values, lows, highs):
            values = values.copy("F") if values is original else values
            tail = values[outside, column]
            beyond = outside[(tail < limits[0]) | (tail > limits[3])]
            values[outside, column], original[beyond, column], wild[beyond] = tamed(tail, limits), np.nan, True
        if absent is not None:
            values = np.where(absent, self.fill, values)
            for column, donor, intercept, slope in reversed(self.estimates()):
                chosen = absent[:, column] & ~absent[:, donor]
                values[chosen, column] = intercept + slope * values[chosen, donor]
        is_linear = values is original and self.components is None
        return Scaled(
            self._scaled(values, in_place=values is not original),
            original,
            n_missing,
            labelled,
            wild,
            complete,
            is_linear,
        )

    def in_chunks(self, rows: pl.DataFrame, use: Callable[[Scaled, int], Result]) -> Iterator[Result]:
        """`use(scaled chunk, position of its first row)` for each chunk of the rows, in order, on every thread."""
        # Columns that lay a power of two apart would all compete for the same few cache lines.
        size = max(4096, _CHUNK_VALUES // max(len(self.centre), 4)) | TILE
        return streamed_ranges(lambda start, stop: use(self.apply(rows[start:stop]), start), rows.height, size)

    def scale_points(self, points: np.ndarray) -> np.ndarray:
        """Points given in original units, such as starting centres."""
        values = self._bent(points)
        return self._scaled(values if self.limits is None else tamed(values, self.limits))

    def from_earlier(self, earlier: "Transform") -> Affine:
        """The map from `earlier`'s scaled units to these. A feature that it lacked sits at its typical value."""
        position = {name: index for index, name in enumerate(_dimensions(earlier.features))}
        pairs = [(position[name], index) for index, name in enumerate(_dimensions(self.features)) if name in position]
        old, new = np.array(pairs, int).reshape(-1, 2).T
        matrix, origin = np.zeros((len(earlier.centre), len(self.centre))), self.fill.copy()
        matrix[old, new], origin[new] = earlier.scale[old] / self.scale[new], earlier.centre[old]
        matrix = matrix if earlier.components is None else earlier.components.T @ matrix
        return Affine(matrix if self.components is None else matrix @ self.components, self._scaled(origin))

    def _bent(self, original: np.ndarray) -> np.ndarray:
        logged = [(feature, span) for feature, span in self.spans if feature.log_knee]
        bent = original.copy("K") if logged else original
        for feature, span in logged:
            bent[:, span] = feature.bend(original[:, span])
        return bent

    def _scaled(self, bent: np.ndarray, in_place: bool = False) -> np.ndarray:
        X = np.subtract(bent, self.centre, out=bent if in_place else None)
        X /= self.scale
        return X if self.components is None else X @ self.components

    def _in_the_tails(
        self, values: np.ndarray, lows: np.ndarray, highs: np.ndarray
    ) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """Each column that leaves its core, the rows where it does, and its limits. A NaN range proves nothing."""
        if self.limits is not None:
            for column in np.flatnonzero(~((lows >= self.limits[1]) & (highs <= self.limits[2]))).tolist():
                limits, numbers = self.limits[:, column], values[:, column]
                if len(outside := np.flatnonzero((numbers < limits[1]) | (numbers > limits[2]))):
                    yield column, outside, limits

    def _count_missing(self, rows: pl.DataFrame, absent: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """`Scaled`'s n_missing, labelled and complete."""
        lacks = absent[:, [span.start for _, span in self.spans]]
        n_missing = counted = lacks.sum(1, dtype=np.int32)
        if self.missing == "impute" and n_missing.max() > self.max_missing:
            coded = (feature for feature in self.features if feature.missing_codes)
            counted = n_missing - sum(feature.is_coded(rows.get_column(feature.name)).to_numpy() for feature in coded)
        # Under --scale auto a category's rows pile up on its levels anyway, so one more pile is no false cluster.
        piles = [feature.treatment not in ("category", "flag") for feature in self.features]
        labelled = counted <= self.max_missing
        return n_missing, labelled, labelled & ~lacks[:, piles].any(1)

    def _refuse_bad_values(self, original: np.ndarray, absent: np.ndarray, suspect: np.ndarray) -> None:
        for feature, span in self.spans:
            if not suspect[span].any():
                continue
            if (huge := abs(original[:, span]) >= LARGEST_VALUE).any():
                raise unusable_value(feature.name, original[:, span][huge][0])
            if feature.kind == "distances" and absent.any():
                raise InputError("Some distances are blank. Give each new row its distance to every fitted row.")
            if self.missing == "fail" and absent[:, span.start].any():
                raise InputError(
                    f'Column "{feature.name}" has missing values, and --missing is fail. '
                    "Fill them in, or pass --missing impute or --missing skip."
                )


def unusable_value(column: str, value: float) -> InputError:
    what = (
        f"an infinite value ({value})" if np.isinf(value) else f"{value:g}, which is too large to measure distances to"
    )
    return InputError(f'Column "{column}" holds {what}. Replace it with null, or leave the column out.')


def source_columns(features: Sequence[Feature]) -> list[str]:
    return list(dict.fromkeys(column for feature in features for column in feature.columns))


def spans(features: Sequence[Feature]) -> Iterator[tuple[Feature, slice]]:
    start = 0
    for feature in features:
        yield feature, slice(start, start := start + feature.width)


def _dimensions(features: Sequence[Feature]) -> list[str]:
    return [name for feature in features for name in feature.dimensions]
