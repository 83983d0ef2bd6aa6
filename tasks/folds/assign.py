"""The stage: decide who is held out and then each repeat's folds, and describe the outcome."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from ...clustering.folds.plan import HELD_OUT, Plan
from ...clustering.folds.strata import same_partition
from ...data.model.output_names import Names
from ...data.store.stored_run import StoredRun
from ...data.table.scratch import Scratch
from ...data.table.table import Part, Table
from ...data.table.workers import Workers
from ...errors import InputError
from ...job import Job
from ..stage import stage
from .coding import Codebook
from .deciding import CodedPart, Decision
from .history import SIDE, History, KnownGroups, decisions, past_column, settings
from .quality import fold_quality

UNEVEN = 1.5  # a fold or a held-out share this many times too large or too small is worth a note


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
    """Add the fold and holdout columns, and describe them for run.json. `table` has been through `recall`."""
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
    parts = workers.map(partial(_encode, codebook, scratch), table.parts)
    known = history.recall_groups(groups) if history and job.group else KnownGroups(groups)
    for name, column in columns.items():
        past = past_column(name) if history and name in history.carried else None
        decision = Decision(name, column, past, None if name == SIDE else columns.get(SIDE))
        try:
            outcome.plans[name] = decision.plan(job, strata, parts, known.past(name), outcome.repeats, workers)
        except InputError as error:
            held = " once its test share is held out" if job.test_share else ""
            raise InputError(
                f"Cannot split {table.name} into --folds {job.folds}{held}. {error} --folds 0 asks for none."
            ) from None
        parts, outcome.moves[name] = decision.deal(outcome.plans[name], parts, workers)
    if job.key and job.group:
        known.write({decision: plan.group_folds for decision, plan in outcome.plans.items()}, scratch)
    fields = [pa.field(column, pa.bool_() if decision == SIDE else pa.int32()) for decision, column in columns.items()]
    return table.widened((coded.part for coded in parts), fields)


def _encode(codebook: Codebook, scratch: Scratch, part: Part) -> CodedPart:
    codes = codebook.encode(part)
    return CodedPart(part, scratch.keep(codes.to_arrow(), part), codes.columns)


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
