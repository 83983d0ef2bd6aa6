"""A table's clusters, target and groups as the integer codes that folds are planned on."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from ...clustering.folds.strata import Strata, quantile_edges, quantile_of, target_sample
from ...data.table.lookup import positions_in, positions_in_sorted
from ...data.table.sampling import rows_at
from ...data.table.table import Part, Table, as_polars, compacted, comparable, polars_type
from ...data.table.workers import Workers
from ...job import Job
from .merging import in_batches, merge_all

_SMALL_ID = 2**16  # below this, a lookup table is several times quicker than a join


def read_comparable(part: Part, columns: Sequence[str]) -> pl.DataFrame:
    """`columns` named by position, in types that match from part to part and from run to run. NaN becomes null."""
    return comparable(as_polars(part.read(columns))).fill_nan(None)


@dataclass(frozen=True)
class Columns:
    """Where a row's stratum and group come from."""

    label: str
    target: str | None
    edges: np.ndarray | None  # of the target's quantiles, unless it holds classes
    per: str | None
    group: tuple[str, ...]

    def cells(self, part: Part) -> pl.DataFrame:
        sources = {"label": self.label, "target": self.target, "region": self.per}
        cells = pl.DataFrame(
            {role: read_comparable(part, [name]).to_series() for role, name in sources.items() if name}
        )
        if self.edges is None:
            return cells
        return cells.with_columns(target=quantile_of(_numbers(cells["target"]), self.edges))

    def groups(self, part: Part) -> pl.DataFrame:
        return read_comparable(part, self.group) if self.group else pl.DataFrame()

    def distinct(self, part: Part) -> tuple[pl.DataFrame, ...]:
        cells = self.cells(part)
        cells = cells.select(pl.all().unique()) if cells.width == 1 else cells.unique()
        return compacted(cells), compacted(self.groups(part).unique())


@dataclass(frozen=True)
class Codebook:
    """The table's distinct strata and groups, sorted. A code is a position in them."""

    columns: Columns
    cells: pl.DataFrame
    groups: pl.DataFrame

    @classmethod
    def survey(cls, table: Table, job: Job, label: str, workers: Workers) -> "Codebook":
        edges = _target_edges(table, job.target, workers) if job.target else None
        columns = Columns(label, job.target, edges, job.per, job.group)
        pieces = in_batches(workers, columns.distinct, table.parts)
        cells, groups = merge_all(pieces, _union, lambda pair: sum(map(len, pair)))
        if job.group:
            groups = groups.filter(pl.any_horizontal(pl.all().is_not_null())).sort(groups.columns)
        return cls(columns, cells.sort(cells.columns), groups)

    def strata(self) -> Strata:
        codes = {
            role: positions_in(self.cells[[role]], self.cells[[role]].unique().sort(role))
            for role in self.cells.columns
        }
        return Strata.of(**codes)

    def encode(self, part: Part) -> pl.DataFrame:
        """Each row's `stratum`, and `group` if there are any: −1 where that is null."""
        codes = {"stratum": _strata_of(self.columns.cells(part), self.cells)}
        if self.groups.height:
            codes["group"] = positions_in_sorted(self.columns.groups(part), self.groups)
        return pl.DataFrame(codes)


def _union(pairs: Sequence[tuple[pl.DataFrame, ...]]) -> tuple[pl.DataFrame, ...]:
    return tuple(compacted(pl.concat(frames).unique()) for frames in zip(*pairs, strict=True))


def _strata_of(cells: pl.DataFrame, distinct: pl.DataFrame) -> np.ndarray:
    if cells.columns != ["label"] or not distinct["label"].is_between(-_SMALL_ID, _SMALL_ID, "left").all():
        return positions_in(cells, distinct)
    labels = distinct["label"].to_numpy()
    lookup = np.zeros(2 * _SMALL_ID, np.int32)  # negative labels index it from the end
    lookup[labels] = np.arange(len(labels))
    return lookup.take(cells["label"].to_numpy())


def _numbers(values: pl.Series) -> np.ndarray:
    return (values.to_physical() if values.dtype.is_temporal() else values).cast(pl.Float64).to_numpy()


def _target_edges(table: Table, target: str, workers: Workers) -> np.ndarray | None:
    kind = polars_type(table.schema.field(target))
    if not (kind.is_numeric() or kind.is_temporal()):
        return None
    sample = rows_at(table, target_sample(table.n_rows), [target], workers)
    return quantile_edges(_numbers(as_polars(sample).to_series()))
