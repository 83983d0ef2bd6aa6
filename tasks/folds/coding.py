"""A table's clusters, target and groups as the integer codes that folds are planned on."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from ...clustering.folds.strata import Strata, quantile_edges, quantile_of, target_sample
from ...data.table import Part, Table
from ...data.workers import Workers
from ...job import Job


def read_as(part: Part, columns: Sequence[str], stem: str) -> pl.DataFrame:
    """`columns` under the names STEM_0, STEM_1, …, which no user's column can clash with."""
    return comparable(pl.DataFrame(part.read(columns).rename_columns(numbered(stem, len(columns)))))


def numbered(stem: str, count: int) -> list[str]:
    return [f"{stem}_{index}" for index in range(count)]


def comparable(frame: pl.DataFrame) -> pl.DataFrame:
    """Categories as text and NaN as null, so that equal values match from part to part and from run to run."""
    text = [pl.col(name).cast(pl.String) for name, kind in frame.schema.items() if kind in (pl.Categorical, pl.Enum)]
    floats = [pl.col(name).fill_nan(None) for name, kind in frame.schema.items() if kind.is_float()]
    return frame.with_columns(*text, *floats)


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
        cells = pl.DataFrame({role: read_as(part, [name], role).to_series() for role, name in sources.items() if name})
        if self.edges is None:
            return cells
        return cells.with_columns(target=quantile_of(_numbers(cells["target"]), self.edges))

    def groups(self, part: Part) -> pl.DataFrame:
        return read_as(part, self.group, "group") if self.group else pl.DataFrame()

    def distinct(self, part: Part) -> tuple[pl.DataFrame, pl.DataFrame]:
        return self.cells(part).unique(), self.groups(part).unique()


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
        cells, groups = (
            pl.concat(pieces).unique().sort(pieces[0].columns) if pieces[0].width else pieces[0]
            for pieces in zip(*workers.map(columns.distinct, table.parts), strict=True)
        )
        if job.group:
            groups = groups.filter(pl.any_horizontal(pl.all().is_not_null()))
        return cls(columns, cells, groups)

    def strata(self) -> Strata:
        codes = {
            role: _positions(self.cells[[role]], self.cells[[role]].unique().sort(role)) for role in self.cells.columns
        }
        return Strata.of(**codes)

    def encode(self, part: Part) -> pl.DataFrame:
        """Each row's `stratum`, and `group` if there are any: −1 where that is null."""
        codes = {"stratum": _positions(self.columns.cells(part), self.cells)}
        if self.groups.height:
            codes["group"] = _positions(self.columns.groups(part), self.groups)
        return pl.DataFrame(codes)


def _positions(rows: pl.DataFrame, distinct: pl.DataFrame) -> np.ndarray:
    """Where each of `rows` is in `distinct`, or −1."""
    if rows.columns == ["label"]:  # small integers: a lookup is several times quicker than a join
        labels = distinct["label"].to_numpy()
        lookup = np.zeros(int(labels.max(initial=0)) + 3, np.int32)  # −1 and −2 index the two spare slots at the end
        lookup[labels] = np.arange(len(labels))
        return lookup.take(rows["label"].to_numpy())
    found = rows.join(distinct.with_row_index(), rows.columns, "left", nulls_equal=True, maintain_order="left")
    return found["index"].cast(pl.Int32).fill_null(-1).to_numpy()


def _numbers(values: pl.Series) -> np.ndarray:
    return (values.to_physical() if values.dtype.is_temporal() else values).cast(pl.Float64).to_numpy()


def _target_edges(table: Table, target: str, workers: Workers) -> np.ndarray | None:
    kind = pl.Schema([table.schema.field(target)])[target]
    if not (kind.is_numeric() or kind.is_temporal()):
        return None
    sample = target_sample(table.n_rows)
    starts = np.cumsum([0, *(part.n_rows for part in table.parts)])
    pieces = np.split(sample, np.searchsorted(sample, starts[1:-1]))
    items = [(part, positions - start) for part, positions, start in zip(table.parts, pieces, starts, strict=False)]
    return quantile_edges(np.concatenate(workers.map(partial(_values_at, target), items)))


def _values_at(target: str, item: tuple[Part, np.ndarray]) -> np.ndarray:
    part, positions = item
    return _numbers(read_as(part, [target], "target").to_series().gather(positions))
