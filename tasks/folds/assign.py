"""The stage. Each decision (who is held out, then each repeat's folds) is a tally of the parts, a plan and a deal."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl
import pyarrow as pa

from ...clustering.folds.plan import HELD_OUT, Plan, Rows, Tally, combined, plan_folds, plan_holdout, tally
from ...clustering.folds.strata import same_partition
from ...data.columns import Names
from ...data.scratch import Scratch
from ...data.stored_run import StoredRun
from ...data.table import Part, Table, as_polars
from ...data.workers import Workers
from ...errors import InputError
from ...job import Job
from ..stage import stage
from .coding import Codebook
from .history import SIDE, History, Span, decisions, settings, write_groups, write_ledger
from .merging import in_batches, merge_all
from .quality import fold_quality

UNEVEN = 1.5  # a fold or a held-out share this many times too large or too small is worth a note


class _Block(NamedTuple):
    """A part, and beside it its rows' codes and past decisions."""

    part: Part
    codes: Part
    coded: list[str]


class _Step(NamedTuple):
    decision: str
    column: str
    holdout: str | None  # the column that marks the rows which take no part

    def rows(self, block: _Block) -> Rows:
        wanted = [name for name in ("stratum", "group", self.decision) if name in block.coded]
        codes = {column.name: column.to_numpy() for column in as_polars(block.codes.read(wanted))}
        if self.holdout:
            held = as_polars(block.part.read([self.holdout])).to_series().to_numpy()
            codes["stratum"] = np.where(held, np.int32(-1), codes["stratum"])
        return Rows(codes["stratum"], codes.get("group"), codes.get(self.decision))


@dataclass
class _Outcome:
    plans: dict[str, Plan] = field(default_factory=dict)
    moves: dict[str, np.ndarray] = field(default_factory=dict)  # how many rows kept their past place, and lost it

    @property
    def repeats(self) -> list[Plan]:
        return [plan for decision, plan in self.plans.items() if decision != SIDE]


@stage("folds")
def assign_folds(
    table: Table, job: Job, names: Names, features: Sequence[str], previous: StoredRun | None, workers: Workers
) -> tuple[Table, dict[str, Any]]:
    """Add the fold and holdout columns, and describe them for run.json."""
    notes: list[str] = []
    history = History.of(previous, job, notes)
    columns = decisions(settings(job), names)
    outcome, quality, n_groups = _Outcome(), None, None
    if columns:
        codebook = Codebook.survey(table, job, names.label, workers)
        table = _decide(table, job, columns, codebook, history, workers, outcome)
        n_groups = codebook.groups.height if job.group else None
    if job.folds:
        target = [job.target] if job.target and codebook.columns.edges is not None else []
        labels = codebook.cells["label"].to_numpy()
        quality = fold_quality(table, names.fold, labels, outcome.repeats[0].counts, [*features, *target], workers)
    counts = _counts(outcome, table.n_rows)
    notes += _notes(job, outcome, counts, table.n_rows)
    found = {"groups": n_groups, "continued": history is not None, "quality": quality, "notes": notes}
    return table, settings(job) | counts | found


def _decide(
    table: Table,
    job: Job,
    columns: dict[str, str],
    codebook: Codebook,
    history: History | None,
    workers: Workers,
    outcome: _Outcome,
) -> Table:
    strata, groups, scratch = codebook.strata(), codebook.groups, workers.scratch
    spans = history.spans(table, workers) if history else [None] * len(table.parts)
    items = list(enumerate(zip(table.parts, spans, strict=True)))
    blocks = workers.map(partial(_encode, codebook, history, list(columns), scratch), items)
    known, gone = history.recall_groups(groups) if history and job.group else (pl.DataFrame(), pl.DataFrame())
    for decision, column in columns.items():
        step = _Step(decision, column, None if decision == SIDE else columns.get(SIDE))
        count = partial(_tally, step, len(strata), 2 if decision == SIDE else job.folds)
        total = merge_all(in_batches(workers, count, blocks), combined, _size)
        past = known[decision].to_numpy() if decision in known.columns else np.full(groups.height, -1, np.int32)
        if decision == SIDE:
            plan = plan_holdout(strata, total, past, job.test_share, job.seed)
        else:
            try:
                plan = plan_folds(strata, total, past, job.fold_scheme, job.seed, outcome.repeats)
            except InputError as error:
                held = " once its test share is held out" if job.test_share else ""
                raise InputError(
                    f"Cannot split {table.name} into --folds {job.folds}{held}. {error} --folds 0 asks for none."
                ) from None
        dealt = workers.map(partial(_deal, step, plan, scratch), list(enumerate(blocks)))
        blocks = [block for block, _ in dealt]
        outcome.plans[decision], outcome.moves[decision] = plan, np.sum([moves for _, moves in dealt], axis=0)
    if job.key and job.group:
        write_groups(scratch, groups, {decision: plan.group_folds for decision, plan in outcome.plans.items()}, gone)
    fields = [pa.field(column, pa.bool_() if decision == SIDE else pa.int32()) for decision, column in columns.items()]
    return table.widened((block.part for block in blocks), fields)


def _encode(
    codebook: Codebook,
    history: History | None,
    made: Sequence[str],
    scratch: Scratch,
    item: tuple[int, tuple[Part, Span | None]],
) -> _Block:
    number, (part, span) = item
    codes = codebook.encode(part)
    if history and span and part.n_rows:
        past, absent = history.recall(part, span)
        codes = codes.hstack(past)
        write_ledger(scratch, "absent", number, absent, made)
    return _Block(part, scratch.keep(codes.to_arrow(), part), codes.columns)


def _tally(step: _Step, n_strata: int, n_folds: int, block: _Block) -> Tally:
    return tally(step.rows(block), n_strata, n_folds)


def _size(counts: Tally) -> int:
    return counts.loose.size + len(counts.members.group)


def _deal(step: _Step, plan: Plan, scratch: Scratch, item: tuple[int, _Block]) -> tuple[_Block, list[int]]:
    number, block = item
    rows = step.rows(block)
    folds = plan.deal(rows, number)
    moves = [0, 0]
    if rows.past is not None:
        # A row that was in training is counted by its fold instead.
        counted = rows.past >= (HELD_OUT if step.decision == SIDE else 0)
        moves = [int((counted & change).sum()) for change in (folds == rows.past, folds != rows.past)]
    column = pl.DataFrame({step.column: folds == HELD_OUT if step.decision == SIDE else folds})
    return block._replace(part=scratch.beside(block.part, column.to_arrow())), moves


def _counts(outcome: _Outcome, n_rows: int) -> dict[str, Any]:
    """Sizes and movements, in the held-out share and the first repeat."""
    kept, moved = np.add(outcome.moves.get(SIDE, [0, 0]), outcome.moves.get("fold_0", [0, 0])).tolist()
    return {
        "sizes": outcome.repeats[0].counts.sum(axis=0).tolist() if outcome.repeats else [],
        "held_out": int(outcome.plans[SIDE].counts[:, HELD_OUT].sum()) if SIDE in outcome.plans else 0,
        "kept": kept,
        "moved": moved,
        "new": n_rows - kept - moved,
    }


def _notes(job: Job, outcome: _Outcome, counts: dict[str, Any], n_rows: int) -> list[str]:
    sizes, share = counts["sizes"] or [0], counts["held_out"] / n_rows
    restarted = any(plan.restarted for plan in outcome.repeats)
    wholes = [whole for plan in outcome.repeats if len(whole := plan.wholes) and not plan.quotas.any()]
    said = [
        (restarted, "Folds were dealt afresh, because keeping them would have left one empty."),
        (
            counts["moved"] and not restarted,
            f"{counts['moved']:,} row(s) changed fold, to stay with their "
            f"{'group' if job.fold_scheme == 'stratified' else 'cluster'}.",
        ),
        (
            max(sizes) > UNEVEN * min(sizes) + 1,
            f"Folds range from {min(sizes):,} to {max(sizes):,} rows: groups, clusters or earlier runs bind them.",
        ),
        (
            not job.test_share / UNEVEN <= share <= job.test_share * UNEVEN,
            f"{share:.1%} of the rows are held out, not {job.test_share:.1%}: rows and groups stay whole, "
            "and keep the side that they had.",
        ),
        (job.test_share and not job.key, "Without --key, a later run may move held-out rows into training."),
        (
            any(same_partition(whole, other) for i, whole in enumerate(wholes) for other in wholes[:i]),
            "Some repeats are the same split: there are too few groups or clusters for more.",
        ),
    ]
    return [note for applies, note in said if applies]
