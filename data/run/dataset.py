"""A segment's rows in scaled units, as a sample, a matrix or blocks."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import polars as pl

from ...clustering.core.blocks import ArrayBlocks, Block, Blocks, central_point, pack_block
from ...clustering.core.estimator import suits_float32
from ...clustering.core.metrics import Metric
from ...errors import InputError
from ..model.transform import Scaled, Transform
from ..table.sampling import rows_at, stable_sample
from ..table.table import Part, Table, as_polars, polars_type
from .run import Features, Run, Segment

# Complete rows speak for the table if they are a fifth of it, or this many and 10 for each dimension.
_ENOUGH_COMPLETE_ROWS = 200


class Rows(NamedTuple):
    """Scaled rows to learn from."""

    X: np.ndarray
    stands_for: int  # how many rows of the table
    max_missing: int  # the most features that any of them may lack: 0, unless too few rows are complete
    positions: np.ndarray | None  # in the table; None for the features' own sample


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
        return self._usable([self.features.sample], self.features.sample.height, None)

    @cached_property
    def matrix(self) -> Rows:
        """Every row of the fit, for a method that needs them all in memory."""
        table, columns, workers = self.segment.table, self.transform.columns, self.run.workers
        positions = stable_sample(table, self.segment.source.key, self.n_rows, self.run.job.seed, workers)
        if self._is_distances:
            from ...clustering.neighbours.table import symmetric_distances

            given = self.transform.features[0].encode(as_polars(rows_at(table, positions, columns, workers)))
            return Rows(symmetric_distances(given), table.n_rows, 0, positions)
        if self._is_subsampled:
            return self._usable([as_polars(rows_at(table, positions, columns, workers))], self.n_rows, positions)
        return self._usable((as_polars(part.read(columns)) for part in table.parts), self.n_rows, positions)

    def blocks(self, max_missing: int) -> Blocks:
        """Every row of the fit, packed. Features that are all float32 in the source stay float32."""
        table, transform, X = self.segment.table, self.transform, self.sample.X
        if self._is_subsampled:
            return ArrayBlocks(X)
        types = [polars_type(table.schema.field(name)) for name in transform.columns]
        single = all(getattr(kind, "inner", kind) == pl.Float32 for kind in types) and suits_float32(X)
        origin, dtype = central_point(X), np.dtype(np.float32 if single else np.float64)
        pack = partial(_packed, transform, self.metric, max_missing, origin, dtype)
        return self.run.workers.blocks(table.parts, pack, origin, dtype)

    @cached_property
    def inputs(self) -> Table:
        """Where the features are read from: the segment's table, or its distances with the blank triangle filled in."""
        table = self.segment.table
        if not self._is_distances:
            return table
        rows, scratch = (
            pl.DataFrame(self.matrix.X, self.transform.columns, orient="row").to_arrow(),
            self.run.workers.scratch,
        )
        placed = zip(table.parts, table.starts, strict=True)
        parts = tuple(scratch.keep(rows.slice(start, part.n_rows), like=part) for part, start in placed)
        return replace(table, schema=rows.schema, parts=parts)

    @property
    def _is_subsampled(self) -> bool:
        return self.n_rows < self.segment.table.n_rows

    @property
    def _is_distances(self) -> bool:
        return self.metric.name == "precomputed"

    def _usable(self, frames: Iterable[pl.DataFrame], n_rows: int, positions: np.ndarray | None) -> Rows:
        """The complete rows, or where those are too few, every row that can be labelled."""
        transform, k = self.transform, self.run.job.k
        X, n_missing, done = np.empty((n_rows, transform.n_dimensions)), np.empty(n_rows, np.int32), 0
        for rows in frames:
            for scaled in transform.in_chunks(rows, lambda scaled, _: scaled._replace(X=self.metric.prepare(scaled.X))):
                span = slice(done, done := done + len(scaled.X))
                X[span], n_missing[span] = scaled.X, scaled.n_missing
        usable, complete = int((n_missing <= transform.max_missing).sum()), int((n_missing == 0).sum())
        if not usable:
            raise InputError(
                f"Every row of {self.segment.table.name} lacks too many features to be clustered. "
                "--exclude the emptiest columns."
            )
        enough = min(max(_ENOUGH_COMPLETE_ROWS, 10 * transform.n_dimensions), usable / 5)
        enough = max(enough, k if isinstance(k, int) else 2)
        max_missing = 0 if complete >= min(enough, usable) else transform.max_missing
        if not (chosen := n_missing <= max_missing).all():
            X, positions = X[chosen], None if positions is None else positions[chosen]
        return Rows(X, round(self.n_rows * chosen.mean()), max_missing, positions)


def _packed(
    transform: Transform, metric: Metric, max_missing: int, origin: np.ndarray, dtype: np.dtype, part: Part
) -> Iterator[Block]:
    def pack(scaled: Scaled, _: int) -> Block | None:
        chosen = scaled.n_missing <= max_missing
        X = metric.prepare(scaled.X if chosen.all() else scaled.X[chosen])
        return pack_block(X, origin, 0, dtype) if len(X) else None

    return filter(None, transform.in_chunks(as_polars(part.read(transform.columns)), pack))
