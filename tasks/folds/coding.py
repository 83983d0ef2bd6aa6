"""A table's clusters, targets and groups as the integer codes that folds are planned on."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import polars as pl

from ...clustering.folds.merging import merge_all
from ...clustering.folds.strata import Strata
from ...data.table.frames import compacted
from ...data.table.lookup import positions_in, positions_in_sorted
from ...data.table.parts import Part
from ...data.table.scratch import Scratch
from ...data.table.table import Table
from ...job import Job
from .targets import Classes, Target, all_labels

_SMALL_ID = 2**16  # below this, a lookup table is several times quicker than a join


class CodedPart(NamedTuple):
    """A part, and beside it its rows' `stratum`, and their `group` if there are any."""

    part: Part
    codes: Part
    coded: list[str]

    @classmethod
    def of(cls, part: Part, codes: pl.DataFrame, scratch: Scratch) -> "CodedPart":
        return cls(part, scratch.keep(codes.to_arrow(), part), codes.columns)

    def code(self, name: str) -> np.ndarray | None:
        """The rows' codes of one kind, if they have them."""
        return read_array(self.codes, name) if name in self.coded else None

    @property
    def stratum(self) -> np.ndarray:
        return read_array(self.codes, "stratum")

    def beside(self, columns: dict[str, np.ndarray], scratch: Scratch) -> "CodedPart":
        """The same, with further columns in its part."""
        return self._replace(part=scratch.beside(self.part, pl.DataFrame(columns).to_arrow()))


@dataclass(frozen=True)
class Columns:
    """Where a row's stratum and group come from."""

    label: str
    targets: tuple[Target, ...]
    per: str | None
    group: tuple[str, ...]

    def cells(self, part: Part) -> pl.DataFrame:
        """Each row's `label`, its class in `target0`, `target1`, …, and its `region`."""
        cells = {"label": read_comparable(part, [self.label]).to_series()}
        for index, target in enumerate(self.targets):
            cells[f"target{index}"] = target.classes(read_comparable(part, [target.name]).to_series())
        return pl.DataFrame(cells | ({"region": read_comparable(part, [self.per]).to_series()} if self.per else {}))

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
    def of(cls, table: Table, job: Job, label: str) -> "Codebook":
        """For a table whose clusters are in the column `label`."""
        columns = Columns(label, tuple(Target.of(table, name) for name in job.target), job.per, job.group)
        pieces = table.workers.in_batches(columns.distinct, table.parts)
        cells, groups = merge_all(pieces, _union, lambda pair: sum(map(len, pair)))
        if job.group:
            groups = groups.filter(pl.any_horizontal(pl.all().is_not_null())).sort(groups.columns)
        return cls(columns, cells.sort(cells.columns), groups)

    @cached_property
    def classes(self) -> list[Classes]:
        """Those of each target."""
        return [Classes.of(target, self.cells[f"target{index}"]) for index, target in enumerate(self.columns.targets)]

    def strata(self) -> Strata:
        label, region = self.cells["label"].to_numpy(), self.cells.get_column("region", default=None)
        regions = None if region is None else positions_in(region.to_frame(), region.unique().sort().to_frame())
        if len(self.classes) > 1 or any(each.is_multilabel for each in self.classes):
            return Strata.of(label, None, regions, all_labels(self.classes))
        return Strata.of(label, self.classes[0].labels.label if self.classes else None, regions)

    def encode(self, table: Table) -> list[CodedPart]:
        """Each row's `stratum`, and `group` if there are any: −1 where that is null."""
        return table.map(partial(self._encode_part, table.scratch))

    def _encode_part(self, scratch: Scratch, part: Part) -> CodedPart:
        codes = {"stratum": _strata_of(self.columns.cells(part), self.cells)}
        if self.groups.height:
            codes["group"] = positions_in_sorted(self.columns.groups(part), self.groups)
        return CodedPart.of(part, pl.DataFrame(codes), scratch)


def read_array(part: Part, name: str) -> np.ndarray:
    """A column of numbers or Booleans that has no nulls."""
    return part.frame([name]).to_series().to_numpy()


def read_comparable(part: Part, columns: Sequence[str]) -> pl.DataFrame:
    """`columns` named by position, in types that match from part to part. NaN becomes null."""
    return part.keys(columns).fill_nan(None)


def _union(pairs: Sequence[tuple[pl.DataFrame, ...]]) -> tuple[pl.DataFrame, ...]:
    return tuple(compacted(pl.concat(frames).unique()) for frames in zip(*pairs, strict=True))


def _strata_of(cells: pl.DataFrame, distinct: pl.DataFrame) -> np.ndarray:
    if cells.columns != ["label"] or not distinct["label"].is_between(-_SMALL_ID, _SMALL_ID, "left").all():
        return positions_in(cells, distinct)
    labels = distinct["label"].to_numpy()
    lookup = np.zeros(2 * _SMALL_ID, np.int32)  # negative labels index it from the end
    lookup[labels] = np.arange(len(labels))
    return lookup.take(cells["label"].to_numpy())
