"""What earlier runs decided: the published labels, and a ledger of the keys and groups that those no longer show.

A run's ledger has two tables. `absent` holds the keys that earlier runs had and this one lacks, and `groups` every
group seen so far. Each row has a column for each decision: `side` (1 if held out), `fold_0`, `fold_1`, ….
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from ...clustering.threads import parallel_ranges
from ...data.columns import Names
from ...data.location import Location
from ...data.partitions import Bounds, read_partitions, write_partitions
from ...data.scratch import Scratch
from ...data.stored_run import StoredRun
from ...data.table import Part, Table, as_polars, comparable
from ...data.workers import Workers
from ...errors import InputError
from ...job import Job
from .coding import positions_in, read_comparable

SIDE = "side"
LEDGER = "ledger"
_SEARCH_ROWS = 2**15  # their temporaries stay in the cache


def settings(job: Job) -> dict[str, Any]:
    """The options that shape the folds, as run.json records them."""
    options = job.model_dump(
        mode="json", include={"folds", "repeats", "key", "group", "target", "strata", "test_share", "seed"}
    )
    return {**options, "scheme": job.fold_scheme}


def decisions(used: Mapping[str, Any], names: Names) -> dict[str, str]:
    """The published column of each decision that the settings `used` call for, in the order they are made."""
    folds = names.folds(used["repeats"]) if used["folds"] else []
    holdout = {SIDE: names.holdout} if used["test_share"] else {}
    return holdout | {f"fold_{repeat}": column for repeat, column in enumerate(folds)}


class Span(NamedTuple):
    """The keys that a part answers for: from `low` to its own `high`, and on to just before the next part's."""

    low: pl.DataFrame | None  # one row each; None at an end of the table
    high: pl.DataFrame | None
    next_low: pl.DataFrame | None

    def holds(self) -> pl.Expr:
        above = pl.lit(True) if self.low is None else ~_before(self.low, or_equal=False)
        if self.high is None or self.next_low is None:
            return above
        return above & (_before(self.high, or_equal=True) | _before(self.next_low, or_equal=False))

    def bounds(self, column: str) -> Bounds | None:
        if self.low is None or self.high is None or self.next_low is None:
            return None
        return column, self.low.item(0, 0), max(self.high.item(0, 0), self.next_low.item(0, 0))


@dataclass(frozen=True)
class History:
    """The decisions of the published run that still hold."""

    folder: Location
    key: tuple[str, ...]
    carried: dict[str, str]  # decision → its column in the published labels
    same_groups: bool
    share_raised: bool  # so training rows may be held out

    @classmethod
    def of(cls, previous: StoredRun | None, job: Job, notes: list[str]) -> "History | None":
        before, now = (previous.record.get("folds") if previous else None), settings(job)
        if previous is None or not before or not (made := decisions(before, previous.names)):
            return None
        _protect_holdout(before, now)
        if not job.key or before["key"] != now["key"]:
            if job.folds:
                notes.append("Folds were dealt afresh: they persist only between runs that have the same --key.")
            return None
        if changed := [name for name in sorted(now) if name != "repeats" and before[name] != now[name]]:
            made = {SIDE: made[SIDE]} if SIDE in made else {}
            if job.folds and before["folds"]:
                notes.append(f"Folds were dealt afresh, because these settings changed: {', '.join(changed)}.")
        carried = {decision: column for decision, column in made.items() if decision in decisions(now, Names())}
        same_groups, share_raised = before["group"] == now["group"], now["test_share"] > before["test_share"]
        return cls(previous.folder, job.key, carried, same_groups, share_raised) if carried else None

    def spans(self, table: Table, workers: Workers) -> list[Span]:
        """Ranges that cover every possible key, so that each part reads only its own share of the past."""
        ends = workers.map(partial(_ends, self.key), table.parts) if len(table.parts) > 1 else [None]
        spans, next_low = [], None
        first = next((index for index, pair in enumerate(ends) if pair), 0)
        for index, pair in reversed(list(enumerate(ends))):
            low, high = pair or (None, None)
            spans.append(Span(None if index == first else low, high, next_low))
            next_low = next_low if low is None else low
        return spans[::-1]

    def recall(self, part: Part, span: Span) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The past decisions for each of the part's rows (−1 for none), and the keys in `span` that it lacks."""
        keys = read_comparable(part, self.key)
        past = pl.concat(_cast(piece, keys) for piece in self._keys(keys.columns, span))
        past = past.drop_nulls(keys.columns).filter(span.holds())
        rows = _rows_of(past[keys.columns], keys)
        found = np.full((len(self.carried), keys.height + 1), -1, np.int32)  # the spare slot takes the absent keys
        for decided, decision in zip(found, self.carried, strict=True):
            # Backwards, so that the first counts if spans overlapped, or a new type makes two old keys the same.
            decided[rows[::-1]] = past[decision].fill_null(-1).to_numpy()[::-1]
        return self._reopened(pl.DataFrame(dict(zip(self.carried, found[:, :-1], strict=True)))), past.filter(rows < 0)

    def recall_groups(self, groups: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The past decisions for each of `groups` (−1 for none), and the known groups that are not among them."""
        pieces = list(self._ledger("groups", [*groups.columns, *self.carried])) if self.same_groups else []
        if not pieces:
            return pl.DataFrame(), pl.DataFrame()
        past = _cast(pl.concat(pieces), groups).unique(groups.columns, keep="first", maintain_order=True)
        found = groups.join(past, groups.columns, "left", nulls_equal=True, maintain_order="left")
        return self._reopened(found), past.join(groups, groups.columns, "anti", nulls_equal=True)

    def _keys(self, key_columns: Sequence[str], span: Span) -> Iterator[pl.DataFrame]:
        """The published rows and then the absent ones: of two entries for one key, the first counts."""
        columns = [*key_columns, *self.carried]
        published = [*self.key, *self.carried.values()]
        for piece in read_partitions(self.folder / "labels", published, span.bounds(self.key[0])):
            yield as_polars(piece.rename_columns(columns)).cast(dict.fromkeys(self.carried, pl.Int32))
        yield from self._ledger("absent", columns, span.bounds(columns[0]))

    def _ledger(self, name: str, columns: Sequence[str], bounds: Bounds | None = None) -> Iterator[pl.DataFrame]:
        folder = self.folder / LEDGER / name
        if folder.files():
            yield from map(as_polars, read_partitions(folder, columns, bounds))

    def _reopened(self, found: pl.DataFrame) -> pl.DataFrame:
        past = found.select(pl.col(list(self.carried)).fill_null(-1))
        return past.with_columns(pl.col(SIDE).replace(0, -1)) if self.share_raised and SIDE in past.columns else past


def write_ledger(scratch: Scratch, name: str, number: int, rows: pl.DataFrame, made: Sequence[str]) -> None:
    """Add `rows` to one of the ledger's tables, with a column for each decision `made`."""
    blanks = {decision: pl.lit(-1, pl.Int32) for decision in made if decision not in rows.columns}
    if rows.height:
        write_partitions(
            rows.with_columns(**blanks).to_arrow(), scratch.folder / LEDGER / name, (), f"{number}.parquet"
        )


def write_groups(scratch: Scratch, groups: pl.DataFrame, made: Mapping[str, np.ndarray], gone: pl.DataFrame) -> None:
    write_ledger(scratch, "groups", 0, groups.with_columns(**made), list(made))
    write_ledger(scratch, "groups", 1, gone, list(made))


def save_ledger(scratch: Scratch, run_folder: Location) -> None:
    """Copy the ledger that `assign_folds` left in `scratch` into the run that is being published."""
    for name in ("absent", "groups"):
        for file in (scratch.folder / LEDGER / name).files():
            (run_folder / LEDGER / name / file.name).write_bytes(file.read_bytes())


def _protect_holdout(before: Mapping[str, Any], now: Mapping[str, Any]) -> None:
    if not (before["test_share"] and before["key"]):
        return
    if not now["test_share"]:
        needed = f"--test-share {before['test_share']:g}"
    elif before["key"] != now["key"]:
        needed = " ".join(f"--key {name}" for name in before["key"])
    else:
        return
    raise InputError(
        "The published run holds out test rows, and this one would move them into training. "
        f"Pass {needed} to keep them out, or --fresh to release them."
    )


def _rows_of(past: pl.DataFrame, keys: pl.DataFrame) -> np.ndarray:
    """Where each key of `past` is among the distinct `keys`, or −1."""
    first = keys.to_series()
    if keys.width > 1 or not first.dtype.is_integer() or first.has_nulls() or not first.is_sorted() or past.is_empty():
        return positions_in(past, keys)
    present, sought = first.to_numpy(), past.to_series().to_numpy()

    def search(start: int, stop: int) -> np.ndarray:
        rows = np.searchsorted(present[:-1], sought[start:stop])
        return np.where(present[rows] == sought[start:stop], rows, -1)

    return np.concatenate(parallel_ranges(search, len(sought), _SEARCH_ROWS))


def _ends(key: Sequence[str], part: Part) -> tuple[pl.DataFrame, pl.DataFrame] | None:
    keys = read_comparable(part, key)
    return (keys.bottom_k(1, by=keys.columns), keys.top_k(1, by=keys.columns)) if keys.height else None


def _before(limit: pl.DataFrame, or_equal: bool) -> pl.Expr:
    """Whether a row sorts before the one row of `limit`, comparing column by column."""
    before = pl.lit(or_equal)
    for column in reversed(limit.get_columns()):
        value = pl.lit(column).first()
        before = (pl.col(column.name) < value) | (pl.col(column.name) == value) & before
    return before


def _cast(past: pl.DataFrame, present: pl.DataFrame) -> pl.DataFrame:
    """A source may change a column's type, as from integer to text, and still mean the same values."""
    return past.with_columns(comparable(past[present.columns]).cast(present.schema, strict=False))
