"""What earlier runs decided: the published labels, and a ledger of the keys and groups that those no longer show.

A run's ledger has two tables. `absent` holds the keys that earlier runs had and this one lacks, and `groups` every
group seen so far. Each row has a column for each decision: `side` (1 if held out), `fold_0`, `fold_1`, ….
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from ...clustering.folds.plan import HELD_OUT, TRAINING
from ...data.location import Location
from ...data.model.output_names import Names
from ...data.store.partitions import write_partitions
from ...data.store.stored_run import StoredRun
from ...data.table.lookup import OUTDATED, PREFERRED
from ...data.table.scratch import Scratch
from ...data.table.stored_keys import KeyLookup, StoredKeys
from ...errors import InputError
from ...job import Job

SIDE, FIRST_REPEAT = "side", "fold_0"
LEDGER = "ledger"
_HARMLESS = ("repeats", "gap", "buffer")  # settings whose change moves no row


def settings(job: Job) -> dict[str, Any]:
    """The options that shape the folds, as run.json records them."""
    plain = {"folds", "repeats", "key", "group", "strata", "test_share", "seed", "time", "gap", "near", "buffer"}
    target = list(job.target) if len(job.target) > 1 else next(iter(job.target), None)
    return job.model_dump(mode="json", include=plain) | {"target": target, "scheme": job.fold_scheme}


def decisions(used: Mapping[str, Any], names: Names) -> dict[str, str]:
    """The published column of each decision that the settings `used` call for, in the order they are made."""
    folds = names.folds(used["repeats"]) if used["folds"] else []
    holdout = {SIDE: names.holdout} if used["test_share"] else {}
    return holdout | {f"fold_{repeat}": column for repeat, column in enumerate(folds)}


def past_column(decision: str) -> str:
    return f"clusterflow: previous {decision}"


@dataclass(frozen=True)
class KnownGroups:
    """Today's `groups`, each one's past `decisions` (−1 for none), and the known ones that are `gone`."""

    groups: pl.DataFrame  # in the types of `gone`
    decisions: Mapping[str, np.ndarray] = field(default_factory=dict)
    gone: pl.DataFrame = field(default_factory=pl.DataFrame)

    def past(self, decision: str) -> np.ndarray:
        return self.decisions[decision] if decision in self.decisions else np.full(self.groups.height, -1, np.int32)

    def write(self, made: Mapping[str, np.ndarray], scratch: Scratch) -> None:
        """Put them all in this run's ledger, today's with the decisions just `made`."""
        _write_ledger(scratch, "groups", 0, self.groups.with_columns(**made), list(made))
        _write_ledger(scratch, "groups", 1, self.gone, list(made))


@dataclass(frozen=True)
class History:
    """The decisions of the published run that still hold."""

    folder: Location
    made: list[str]  # the decisions of this run
    carried: dict[str, str]  # decision → its column in the published labels
    same_groups: bool
    reopened: bool  # the share has risen, or the scheme wants other rows, so training rows may be held out
    record: Mapping[str, Any]  # what run.json said of its folds
    changed: Sequence[str]  # the settings that differ now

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
        if changed := [name for name in sorted(now) if name not in _HARMLESS and before.get(name) != now[name]]:
            made = {SIDE: made[SIDE]} if SIDE in made else {}
            if job.folds and before["folds"]:
                notes.append(f"Folds were dealt afresh, because these settings changed: {', '.join(changed)}.")
        elif _has_noise_in_one_fold(previous.record):
            made = {SIDE: made[SIDE]} if SIDE in made else {}
            notes.append("Folds were dealt afresh, so that each noise row stands alone.")
        today = list(decisions(now, Names()))
        carried = {decision: column for decision, column in made.items() if decision in today}
        reopened = now["test_share"] > before["test_share"] or ("scheme" in changed and now["scheme"] != "stratified")
        same_groups = before["group"] == now["group"]
        return cls(previous.folder, today, carried, same_groups, reopened, before, changed) if carried else None

    @property
    def marks(self) -> dict[str, pl.Expr]:
        """Of several stored entries that a key may be, one that is held out counts."""
        return {PREFERRED: pl.col(SIDE).cast(pl.Int32) == HELD_OUT} if SIDE in self.carried else {}

    def absent_keys(self, width: int) -> list[StoredKeys]:
        """The ledger's keys, which have `width` columns, if there are any. Since then one may have been spelt anew."""
        return self._ledger("absent", width, self.marks | {OUTDATED: pl.lit(True)})

    def remember(self, absent: pl.DataFrame, key: Sequence[str], number: int, scratch: Scratch) -> None:
        """Add to this run's ledger the past keys that its part `number` lacks."""
        rows = absent.select(*key, pl.col(list(self.carried)).cast(pl.Int32))
        _write_ledger(scratch, "absent", number, rows, self.made)

    def past_columns(self, found: pl.DataFrame) -> list[pl.Series]:
        """The decisions that were found for some rows, with −1 for none."""
        pasts = {name: found[name].cast(pl.Int32).fill_null(-1).to_numpy() for name in self.carried}
        return [pl.Series(past_column(name), self._reopen(name, past)) for name, past in pasts.items()]

    def recall_groups(self, groups: pl.DataFrame) -> KnownGroups:
        """What the ledger says of today's distinct `groups`."""
        if not (self.same_groups and (sources := self._ledger("groups", groups.width, self.marks))):
            return KnownGroups(groups)
        lookup = KeyLookup.of(sources, groups.schema)
        found, gone = lookup.match(common := lookup.form.common(groups))
        known = {name: self._reopen(name, found[name].fill_null(-1).to_numpy()) for name in self.carried}
        return KnownGroups(common if gone.height else groups, known, gone)

    def _ledger(self, name: str, width: int, marks: Mapping[str, pl.Expr]) -> list[StoredKeys]:
        folder, key = self.folder / LEDGER / name, [f"key{index}" for index in range(width)]
        return [StoredKeys(folder, key, {each: each for each in self.carried}, marks)] if folder.files() else []

    def _reopen(self, decision: str, past: np.ndarray) -> np.ndarray:
        return np.where(past == TRAINING, np.int32(-1), past) if decision == SIDE and self.reopened else past


def _write_ledger(scratch: Scratch, name: str, number: int, rows: pl.DataFrame, made: Sequence[str]) -> None:
    """Add `rows` to one of the ledger's tables, with a column for each decision `made`."""
    blanks = {decision: pl.lit(-1, pl.Int32) for decision in made if decision not in rows.columns}
    if rows.height:
        write_partitions(
            rows.with_columns(**blanks).to_arrow(), scratch.folder / LEDGER / name, (), f"{number}.parquet"
        )


def save_ledger(scratch: Scratch, run_folder: Location) -> None:
    """Copy the ledger that the stages left in `scratch` into the run that is being published."""
    for name in ("absent", "groups"):
        for file in (scratch.folder / LEDGER / name).files():
            (run_folder / LEDGER / name / file.name).write_bytes(file.read_bytes())


def _has_noise_in_one_fold(record: Mapping[str, Any]) -> bool:
    """Whether a run left out its noise as if that were a cluster, as those that have no audit did."""
    folds = record["folds"]
    return (
        folds["scheme"] == "leave-cluster-out"
        and "audit" not in folds
        and bool(record["noise"] or record["unlabelled"])
    )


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
