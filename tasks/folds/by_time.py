"""The time scheme: folds are blocks of time, and the latest rows are held out.

A group takes its place from its earliest row. Its later rows are kept out of the training for any block that they
overlap, so groups stay whole and yet no row trains for an earlier one.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from ...clustering.folds.periods import Periods, block_starts, latest_start
from ...clustering.folds.plan import HELD_OUT
from ...clustering.folds.strata import target_sample
from ...data.model.output_names import buffer_of
from ...data.table.scratch import Scratch
from ...data.table.table import Table
from ...data.table.workers import Workers
from ...errors import InputError
from ...job import Job
from ...job.values import gap_seconds
from .coding import CodedPart, read_comparable
from .deciding import Decision, Outcome
from .history import FIRST_REPEAT, SIDE, History

_MICROSECONDS = 1e6  # in a second. Dates and timestamps count these from 1970, whatever their own unit


@dataclass(frozen=True)
class _Clock:
    """Reads the rows' times. Each array has an entry for each group, and a last one for the rows of none."""

    column: str
    side: Decision | None
    earliest: np.ndarray  # NaN for none
    held: np.ndarray  # whether an earlier run held out the group, or a row that is now in it

    def times(self, coded: CodedPart) -> np.ndarray:
        values = read_comparable(coded.part, [self.column]).to_series()
        times = (values.dt.epoch("us") if values.dtype.is_temporal() else values).cast(pl.Float64).to_numpy()
        return np.where(np.isfinite(times), times, np.nan)

    def was_held(self, coded: CodedPart) -> np.ndarray:
        past = self.side.pasts(coded) if self.side else None
        return np.zeros(coded.part.n_rows, bool) if past is None else past == HELD_OUT

    def placing(self, coded: CodedPart) -> tuple[np.ndarray, np.ndarray]:
        """The time by which each row is placed, and whether it must stay held out."""
        if (group := coded.code("group")) is None:
            return self.times(coded), self.was_held(coded)
        return np.where(group < 0, self.times(coded), self.earliest[group]), self.was_held(coded) | self.held[group]

    def of_groups(self, coded: CodedPart) -> pl.DataFrame:
        rows = pl.DataFrame({"group": coded.code("group"), "time": self.times(coded), "held": self.was_held(coded)})
        return rows.filter(pl.col("group") >= 0).group_by("group").agg(pl.col("time").min(), pl.col("held").any())

    def sample(self, coded: CodedPart, positions: np.ndarray) -> tuple[np.ndarray, ...]:
        return tuple(values[positions] for values in self.placing(coded))


def cut_by_time(
    job: Job,
    table: Table,
    n_strata: int,
    parts: list[CodedPart],
    decisions: Mapping[str, Decision],
    history: History | None,
) -> Outcome:
    """Make the `decisions` by the job's time column. Blocks and holdout start where they did, while that serves."""
    assert job.time
    is_dated, outcome, workers = _is_dated(table, job), Outcome(parts), table.workers
    clock = _clock(job.time, decisions, parts, workers)
    sample = workers.map(clock.sample, parts, table.by_part(target_sample(table.n_rows)))
    times, was_held = map(np.concatenate, zip(*sample, strict=True))
    before = history.record.get("periods") if history and history.record.get("time") == job.time else None
    try:
        periods = _periods(job, times, was_held, history if before and before["dated"] == is_dated else None, outcome)
    except InputError as error:
        groups = " A group counts at its earliest time, so drop --group and --near if they span the table."
        raise InputError(f"{error} Ask for fewer folds.{groups * (len(clock.held) > 1)}") from None
    gap = gap_seconds(job.gap or 0) * _MICROSECONDS if is_dated else float(job.gap or 0)
    cut = workers.map(partial(_cut, clock, periods, gap, decisions, n_strata, workers.scratch), parts)
    outcome.parts = [part for part, *_ in cut]
    for name, decided in _decided(periods, clock.earliest[:-1], clock.held[:-1], decisions).items():
        outcome.groups[name] = decided
        outcome.counts[name] = np.sum([counts[name] for _, counts, _, _ in cut], axis=0)
        outcome.moves[name] = np.sum([moves[name] for _, _, moves, _ in cut], axis=0)
    if undated := sum(count for *_, count in cut):
        outcome.notes.append(f'{undated:,} row(s) have no "{job.time}", and are in no split.')
    outcome.record["periods"] = _described(periods, is_dated)
    return outcome


def _is_dated(table: Table, job: Job) -> bool:
    """Whether the time column holds dates or timestamps, rather than numbers."""
    dtype = table.type_of(str(job.time))
    if dtype in (pl.Date, pl.Datetime):
        return True
    if not dtype.is_numeric():
        raise InputError(
            f'--time "{job.time}" is of type {dtype}. Cast it to a date, a timestamp or a number. '
            "Dates such as 03/04/2024 in a text file need --date-order."
        )
    if isinstance(job.gap, str):
        raise InputError(f'--time "{job.time}" holds plain numbers. Give --gap as a number too, in the same unit.')
    return False


def _clock(column: str, decisions: Mapping[str, Decision], parts: list[CodedPart], workers: Workers) -> _Clock:
    side, n_groups = decisions.get(SIDE), len(next(iter(decisions.values())).known)
    held = np.append(side.known == HELD_OUT, False) if side else np.zeros(n_groups + 1, bool)
    clock = _Clock(column, side, np.full(n_groups + 1, np.nan), held)
    for found in workers.in_batches(clock.of_groups, parts) if n_groups else ():
        group = found["group"].to_numpy()
        clock.earliest[group] = np.fmin(clock.earliest[group], found["time"].to_numpy())
        held[group] |= found["held"].to_numpy()
    return clock


def _periods(job: Job, times: np.ndarray, was_held: np.ndarray, history: History | None, outcome: Outcome) -> Periods:
    """From a sample of the rows. The holdout's start never moves on, since no held-out row may come to train."""
    before = history.record["periods"] if history else None
    holdout_start = before["holdout_start"] if before and before["holdout_start"] is not None else np.inf
    if job.test_share and (holdout_start == np.inf or (history and history.reopened)):
        holdout_start = min(holdout_start, latest_start(times, job.test_share))
    training = times[~was_held & (times < holdout_start)]
    if before and history and FIRST_REPEAT in history.carried:
        if (kept := Periods(np.array(before["starts"]), holdout_start)).suit(training):
            return kept
        outcome.restarted = True
        outcome.notes.append("The blocks of time were cut afresh, because one had emptied or outgrown the others.")
    return Periods(block_starts(training, job.folds) if job.folds else np.empty(0), holdout_start)


def _decided(
    periods: Periods, times: np.ndarray, was_held: np.ndarray, decisions: Mapping[str, Decision]
) -> dict[str, np.ndarray]:
    held = was_held | (times >= periods.holdout_start)
    made = {SIDE: held.astype(np.int32), FIRST_REPEAT: np.where(held, np.int32(-1), periods.blocks(times))}
    return {name: made[name] for name in decisions}


def _cut(
    clock: _Clock,
    periods: Periods,
    gap: float,
    decisions: Mapping[str, Decision],
    n_strata: int,
    scratch: Scratch,
    coded: CodedPart,
) -> tuple[CodedPart, dict[str, np.ndarray], dict[str, np.ndarray], int]:
    """The part with its new columns, each decision's counts and moves, and how many rows have no time."""
    times, columns, counts, moves = clock.times(coded), {}, {}, {}
    for name, decided in _decided(periods, *clock.placing(coded), decisions).items():
        decision, width = decisions[name], 2 if name == SIDE else len(periods.starts) + 1
        if name == SIDE:
            columns[decision.column] = held = decided == HELD_OUT
            columns[buffer_of(decision.column)] = ~held & ~(times + gap < periods.holdout_start)
        else:
            columns |= {decision.column: decided, buffer_of(decision.column): periods.too_late(times, decided, gap)}
        cells = (coded.stratum.astype(np.int64) * width + decided)[decided >= 0]
        counts[name] = np.bincount(cells, minlength=n_strata * width).reshape(n_strata, width)
        moves[name] = decision.moves(decision.pasts(coded), decided)
    return coded.beside(columns, scratch), counts, moves, int(np.isnan(times).sum())


def _described(periods: Periods, is_dated: bool) -> dict[str, Any]:
    starts = np.array([start for start in (*periods.starts, periods.holdout_start) if start < np.inf])
    if is_dated:
        shown = np.datetime_as_string(starts.astype(np.int64).astype("datetime64[us]"), "auto").tolist()
    else:
        shown = [f"{start:.0f}" if abs(start) >= 1e6 else f"{start:.7g}" for start in starts]
    holdout_start = periods.holdout_start if periods.holdout_start < np.inf else None
    return {"dated": is_dated, "starts": periods.starts.tolist(), "holdout_start": holdout_start, "from": shown}
