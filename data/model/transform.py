"""From a table's columns to the scaled matrix that algorithms see. It is saved with the model."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np
import polars as pl

from ...clustering.core.blocks import TILE
from ...clustering.core.method import Affine
from ...clustering.jit.threads import streamed_ranges
from ...errors import InputError
from .features import Feature

Result = TypeVar("Result")

_CHUNK_VALUES = 2**19  # a chunk of rows stays in the processor's cache through all its steps
LARGEST_VALUE = 1e70  # its fourth power is still finite


class Scaled(NamedTuple):
    """The matrices may be in column order, as the table is: NumPy is slow along short rows."""

    X: np.ndarray  # (rows, dimensions), float64
    original: np.ndarray  # (rows, encoded width) in original units, NaN where missing
    n_missing: np.ndarray  # (rows,) how many features each row lacks


@dataclass(frozen=True)
class Transform:
    """X = ((encoded, with `fill` where missing) − centre) / scale, then @ components if there are any.

    `fill`, `centre` and `scale` have an entry for each encoded number, in the order of `features`, and apply after the
    logarithm. Weights are part of `scale`. A row is labelled only if it lacks at most `max_missing` features.
    """

    features: tuple[Feature, ...]
    fill: np.ndarray
    centre: np.ndarray
    scale: np.ndarray
    components: np.ndarray | None = None
    missing: str = "impute"

    @property
    def columns(self) -> list[str]:
        return source_columns(self.features)

    @property
    def n_dimensions(self) -> int:
        return len(self.centre) if self.components is None else self.components.shape[1]

    @property
    def max_missing(self) -> int:
        return len(self.features) // 2 if self.missing == "impute" else 0

    @property
    def only_scales(self) -> bool:
        """Whether a complete row's X is just (original − centre) / scale."""
        return self.components is None and not any(feature.log_knee for feature in self.features)

    @cached_property
    def spans(self) -> list[tuple[Feature, slice]]:
        """Where each feature's numbers are among the encoded ones."""
        return list(spans(self.features))

    def apply(self, rows: pl.DataFrame) -> Scaled:
        original = np.empty((rows.height, len(self.centre)), order="F")
        for feature, span in self.spans:
            original[:, span] = feature.encode(rows)
        bent, n_missing = self._bent(original), np.zeros(rows.height, np.int32)
        if rows.height and not -LARGEST_VALUE < bent.min() <= bent.max() < LARGEST_VALUE:
            absent = np.isnan(bent)
            self._refuse_bad_values(original, absent)
            n_missing = absent[:, [span.start for _, span in self.spans]].sum(1, dtype=np.int32)
            bent = np.where(absent, self.fill, bent)
        return Scaled(self._scaled(bent), original, n_missing)

    def in_chunks(self, rows: pl.DataFrame, use: Callable[[Scaled, int], Result]) -> Iterator[Result]:
        """`use(scaled chunk, position of its first row)` for each chunk of the rows, in order, on every thread."""
        # Columns that lay a power of two apart would all compete for the same few cache lines.
        size = max(4096, _CHUNK_VALUES // max(len(self.centre), 4)) | TILE
        return streamed_ranges(lambda start, stop: use(self.apply(rows[start:stop]), start), rows.height, size)

    def scale_points(self, points: np.ndarray) -> np.ndarray:
        """Points given in original units, such as starting centres."""
        return self._scaled(self._bent(points))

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

    def _scaled(self, bent: np.ndarray) -> np.ndarray:
        X = bent - self.centre
        X /= self.scale
        return X if self.components is None else X @ self.components

    def _refuse_bad_values(self, original: np.ndarray, absent: np.ndarray) -> None:
        for feature, span in self.spans:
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
    return [column for feature in features for column in feature.columns]


def spans(features: Sequence[Feature]) -> Iterator[tuple[Feature, slice]]:
    start = 0
    for feature in features:
        yield feature, slice(start, start := start + feature.width)


def _dimensions(features: Sequence[Feature]) -> list[str]:
    return [name for feature in features for name in feature.dimensions]
