"""Recall: each key's cluster and folds in the published run, read once and put beside its row."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import polars as pl

from ..data.store.partitions import read_partitions
from ..data.store.stored_run import StoredRun
from ..data.table.frames import as_polars, comparable
from ..data.table.key_identity import zone_is_unclear
from ..data.table.parts import Part
from ..data.table.scratch import Scratch
from ..data.table.segments import segment_text
from ..data.table.stored_keys import KeyLookup, StoredKeys
from ..data.table.table import Table
from ..errors import InputError
from .folds.history import SIDE, History, past_column

PAST_CLUSTER = "clusterflow: previous cluster"  # null for a new key
PAST_ELSEWHERE = "clusterflow: was in another segment"
_RECOGNISED = 0.05  # with a smaller share of its keys found after a change of type, a table has had them rewritten


@dataclass(frozen=True)
class Past:
    """What today's run takes from the published one, whose key it shares."""

    run: StoredRun
    key: tuple[str, ...]
    history: History | None  # if any folds carry over
    clusters: bool = False
    per: str | None = None
    rolled_back: tuple[StoredRun, ...] = ()

    def sources(self) -> list[StoredKeys]:
        """The published labels, then the ledger of the keys that they lack, then what was held out and rolled back."""
        values, marks = (dict(self.history.carried), self.history.marks) if self.history else ({}, {})
        if self.clusters:
            values |= {"cluster": self.run.names.label} | ({"segment": self.per} if self.per else {})
        labels = StoredKeys(self.run.folder / "labels", self.key, values, marks)
        return [labels, *(self.history.absent_keys(len(self.key)) if self.history else []), *self._undone()]

    def columns(self, found: pl.DataFrame, part: Part) -> pl.DataFrame:
        """The columns to put beside the rows of `part`, from what was `found` for them."""
        columns = self.history.past_columns(found) if self.history else []
        return pl.DataFrame([*columns, *(self._clusters(found, part) if self.clusters else [])])

    def remember(self, scratch: Scratch, absent: pl.DataFrame, number: int) -> None:
        """Add some keys that today's table lacks to this run's ledger."""
        if self.history:
            self.history.remember(absent, absent.columns[: len(self.key)], number, scratch)

    def _clusters(self, found: pl.DataFrame, part: Part) -> list[pl.Series]:
        clusters = found["cluster"].cast(pl.Int32).alias(PAST_CLUSTER)
        if not self.per:
            return [clusters]
        today = part.frame([self.per]).to_series()
        elsewhere = segment_text(found["segment"]).ne_missing(segment_text(today)) & clusters.is_not_null()
        return [clusters, elsewhere.alias(PAST_ELSEWHERE)]

    def _undone(self) -> Iterator[StoredKeys]:
        """The side of each key in the runs that were rolled back, whose test rows somebody may have used."""
        if self.history and SIDE in self.history.carried:
            for run in self.rolled_back:
                if (folds := run.record["folds"]) and folds["test_share"] and tuple(folds["key"]) == self.key:
                    undone = replace(self.history, folder=run.folder, carried={SIDE: run.names.holdout})
                    labels = StoredKeys(run.folder / "labels", self.key, undone.carried, undone.marks)
                    yield from filter(_is_readable, [labels, *undone.absent_keys(len(self.key))])


def _is_readable(source: StoredKeys) -> bool:
    """A run may have been rolled back because it is damaged, and must not then stop every later one."""
    try:
        return all(True for _ in read_partitions(source.folder, [*source.key, *source.values.values()]))
    except InputError:
        return False


def recall(table: Table, past: Past) -> Table:
    """Look up each key in the published run. `table` is whole: a key that one segment lacks may be in another."""
    today = comparable(as_polars(table.schema.empty_table().select(list(past.key)))).schema
    lookup = KeyLookup.of(past.sources(), today)
    table = lookup.beside(table, past.key, past.columns, partial(past.remember, table.scratch))
    if past.history and SIDE in past.history.carried and lookup.form.has_text:
        _refuse_rewritten_keys(table, past, lookup.sources[0].key_schema, today)
    return table


def _refuse_rewritten_keys(table: Table, past: Past, before: pl.Schema, today: pl.Schema) -> None:
    """A new type may come with values that no rule maps to the old ones, as when dates become counts of days."""
    assert past.history
    for name, old, new in zip(past.key, before.dtypes(), today.dtypes(), strict=True):
        if old == new:
            continue
        marks = [past_column(decision) for decision in past.history.carried]
        known = sum(table.map(partial(_count_known, marks)))
        least = _RECOGNISED * min(table.n_rows, past.run.record["folds"]["held_out"])
        if known < least or zone_is_unclear([old, new]):
            raise InputError(
                f'Key "{name}" was of type {old} and is now {new}, and its values do not match the published ones, so '
                "held-out rows could move into training. Give it its old type, or pass --fresh to release them."
            )


def _count_known(pasts: list[str], part: Part) -> int:
    return part.frame(pasts).select(pl.any_horizontal(pl.all() >= 0).sum()).item()
