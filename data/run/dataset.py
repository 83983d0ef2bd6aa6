"""A segment's rows in scaled units, as a sample, a matrix or blocks."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import polars as pl

from ...clustering.core.blocks import ArrayBlocks, Block, Blocks, central_point, pack_block, sample_indices
from ...clustering.core.inputs import suits_float32
from ...clustering.core.metrics import Metric
from ...errors import InputError
from ..model.row_weights import row_weights, with_weight
from ..model.transform import Scaled, Transform
from ..table.parts import Part
from ..table.table import Table
from .run import Features, Run, Segment

# Complete rows speak for the table if they are a fifth of it, or this many and 10 for each dimension.
_ENOUGH_COMPLETE_ROWS = 200
_SAMPLE_VALUES, _FEWEST_SAMPLE_ROWS = 2**23, 16_384
_FEW_ROWS = 1024  # so few are one block, which the sample can fill


class Rows(NamedTuple):
    """Scaled rows to learn from."""

    X: np.ndarray
    stands_for: int  # how many rows of the table
    max_missing: int  # the most features that any of them may lack: 0, unless too few rows are complete
    positions: np.ndarray | None  # in the table; None for the features' own sample
    weights: np.ndarray | None = None  # positive; None without --row-weight


@dataclass(frozen=True)
class Dataset:
    """Each form of the rows is made on first use, so several algorithms can share it."""

    run: Run
    segment: Segment
    features: Features
    transform: Transform

    @cached_property
    def metric(self) -> Metric:
        return Metric.named(self.run.job.metric, self.run.job.p)

    @property
    def n_rows(self) -> int:
        """How many rows a fit sees: all of them, or --sample."""
        return min(self.segment.table.n_rows, self.run.job.sample or self.segment.table.n_rows)

    @cached_property
    def sample(self) -> Rows:
        """The rows on which a method that streams chooses its parameter."""
        if self._is_subsampled or self._is_distances:
            return self.matrix
        rows = self.features.sample
        if self.transform.is_automatic:  # the sample was sized by columns, and each category has become many
            size = max(_SAMPLE_VALUES // self.transform.n_dimensions, _FEWEST_SAMPLE_ROWS)
            rows = (
                rows[sample_indices(rows.height, size, np.random.default_rng(self.run.job.seed))]
                if size < rows.height
                else rows
            )
        return self._usable([rows], rows.height, None)

    @cached_property
    def matrix(self) -> Rows:
        """Every row of the fit, for a method that needs them all in memory."""
        table, columns = self.segment.table, with_weight(self.transform.columns, self._weight)
        positions = table.sample(self.segment.source.key, self.n_rows, self.run.job.seed)
        if self._is_distances:
            from ...clustering.neighbours.table import symmetric_distances

            rows = table.take(positions, columns)
            weights = row_weights(rows, self._weight)
            if weights is not None and not weights.all():
                raise InputError("A table of distances cannot have rows of weight 0. Take those rows and columns out.")
            return Rows(
                symmetric_distances(self.transform.features[0].encode(rows)), table.n_rows, 0, positions, weights
            )
        if self._is_subsampled:
            return self._usable([table.take(positions, columns)], self.n_rows, positions)
        return self._usable((part.frame(columns) for part in table.parts), self.n_rows, positions)

    def blocks(self, max_missing: int) -> Blocks:
        """Every row of the fit, packed. It is float32 if the source is, or if a large table is mostly levels."""
        table, transform, X = self.segment.table, self.transform, self.sample.X
        if self._is_subsampled:
            return ArrayBlocks(X, weights=self.sample.weights)
        types = [table.type_of(name) for name in transform.columns]
        single = all(getattr(kind, "inner", kind) == pl.Float32 for kind in types)
        levels = sum(feature.width for feature in transform.features if feature.treatment == "category")
        single |= 2 * levels > len(transform.centre) and table.n_rows > _FEWEST_SAMPLE_ROWS
        single = single and suits_float32(X)
        single &= not self.metric.globe_radius  # float32 has metres at most to spare on a globe
        origin, dtype = central_point(X), np.dtype(np.float32 if single else np.float64)
        if len(X) == table.n_rows <= _FEW_ROWS and not single and max_missing >= self.sample.max_missing:
            return ArrayBlocks(X, origin, self.sample.weights)
        pack = partial(_packed, transform, self.metric, max_missing, self._weight, origin, dtype)
        return table.workers.blocks(table.parts, pack, origin, dtype)

    @cached_property
    def inputs(self) -> Table:
        """Where the features are read from: the segment's table, or its distances with the blank triangle filled in."""
        table = self.segment.table
        if not self._is_distances:
            return table
        frame = pl.DataFrame(self.matrix.X, self.transform.columns, orient="row")
        frame = frame.hstack([pl.Series(self._weight, self.matrix.weights)]) if self._weight else frame
        rows, scratch = frame.to_arrow(), table.scratch
        placed = zip(table.parts, table.starts, strict=True)
        parts = tuple(scratch.keep(rows.slice(start, part.n_rows), like=part) for part, start in placed)
        return replace(table, schema=rows.schema, parts=parts)

    @property
    def _weight(self) -> str | None:
        return self.run.job.row_weight

    @property
    def _is_subsampled(self) -> bool:
        return self.n_rows < self.segment.table.n_rows

    @property
    def _is_distances(self) -> bool:
        return self.metric.name == "precomputed"

    def _usable(self, frames: Iterable[pl.DataFrame], n_rows: int, positions: np.ndarray | None) -> Rows:
        """The complete rows, or where those are too few, all that can be labelled. None is wild or of weight 0."""
        transform, k = self.transform, self.run.job.k
        X = np.empty((n_rows, 3 if self.metric.globe_radius else transform.n_dimensions))
        fittable, weights, done = np.empty((2, n_rows), bool), np.ones(n_rows), 0
        for rows in frames:
            if self._weight:
                weights[done : done + rows.height] = row_weights(rows, self._weight)
            for scaled in transform.in_chunks(rows, lambda scaled, _: scaled._replace(X=self.metric.prepare(scaled.X))):
                span = slice(done, done := done + len(scaled.X))
                X[span], fittable[:, span] = scaled.X, [_fittable(scaled, imputed) for imputed in (False, True)]
        fittable &= weights > 0
        complete, usable = fittable.sum(1).tolist()
        if not usable:
            raise InputError(
                f"Every row of {self.segment.table.name} lacks too many features to be clustered. "
                "--exclude the emptiest columns."
            )
        enough = min(max(_ENOUGH_COMPLETE_ROWS, 10 * transform.n_dimensions), usable / 5)
        enough = max(enough, k if isinstance(k, int) else 2)
        max_missing = 0 if complete >= min(enough, usable) else transform.max_missing
        if not (chosen := fittable[int(max_missing > 0)]).all():
            X, weights, positions = X[chosen], weights[chosen], None if positions is None else positions[chosen]
        return Rows(X, round(self.n_rows * chosen.mean()), max_missing, positions, weights if self._weight else None)


def _fittable(scaled: Scaled, imputed_too: bool) -> np.ndarray:
    return (scaled.labelled if imputed_too else scaled.complete) & ~scaled.wild


def _packed(
    transform: Transform,
    metric: Metric,
    max_missing: int,
    weight: str | None,
    origin: np.ndarray,
    dtype: np.dtype,
    part: Part,
) -> Iterator[Block]:
    rows = part.frame(with_weight(transform.columns, weight))
    weights = row_weights(rows, weight)

    def pack(scaled: Scaled, start: int) -> Block | None:
        chosen = _fittable(scaled, max_missing > 0)
        own = None if weights is None else weights[start : start + len(chosen)]
        if own is not None:
            chosen &= own > 0
            own = own[chosen]
        X = metric.prepare(scaled.X if chosen.all() else scaled.X[chosen])
        return pack_block(X, origin, 0, dtype, own) if len(X) else None

    return filter(None, transform.in_chunks(rows, pack))
