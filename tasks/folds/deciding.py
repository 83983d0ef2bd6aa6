"""The decisions about a table's rows (who is held out, and each repeat's folds), made by dealing out its strata."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ...clustering.folds.dealer import Dealer
from ...clustering.folds.plan import HELD_OUT, TRAINING, CodedRows, Plan
from ...clustering.folds.strata import Strata, same_partition
from ...data.table.scratch import Scratch
from ...data.table.workers import Workers
from ...job import Job
from .coding import CodedPart, read_array
from .history import SIDE


class Decision(NamedTuple):
    """One thing to decide for every row."""

    name: str  # `SIDE`, or `fold_0`, `fold_1`, …
    column: str  # where it is published
    past: str | None  # the column with each row's past decision
    known: np.ndarray  # (groups,) each group's past decision, or −1

    def pasts(self, coded: CodedPart) -> np.ndarray | None:
        return read_array(coded.part, self.past) if self.past else None

    def moves(self, past: np.ndarray | None, now: np.ndarray) -> np.ndarray:
        """How many rows kept their past place, lost it, and were drawn from training into the holdout."""
        if past is None:
            return np.zeros(3, np.int64)
        is_side = self.name == SIDE
        counted = past >= (HELD_OUT if is_side else 0)  # a row that was in training is counted by its fold instead
        drawn_in = is_side and np.count_nonzero((past == TRAINING) & (now == HELD_OUT))
        return np.array(
            [np.count_nonzero(counted & (now == past)), np.count_nonzero(counted & (now != past)), drawn_in]
        )


@dataclass
class Outcome:
    """The rows with their new columns, and by the name of each decision, what it came to."""

    parts: list[CodedPart]
    counts: dict[str, np.ndarray] = field(default_factory=dict)  # (strata, folds or sides)
    groups: dict[str, np.ndarray] = field(default_factory=dict)  # (groups,); −1 for one that takes no part
    moves: dict[str, np.ndarray] = field(default_factory=dict)  # as `Decision.moves` counts them
    restarted: bool = False  # the past folds were set aside
    notes: list[str] = field(default_factory=list)
    record: dict[str, Any] = field(default_factory=dict)  # further keys for run.json


def deal_strata(
    job: Job, strata: Strata, parts: list[CodedPart], decisions: Mapping[str, Decision], workers: Workers
) -> Outcome:
    """Make the `decisions` in turn, by the stratified or the leave-cluster-out scheme."""
    dealer, outcome = Dealer(strata, job.folds, job.fold_scheme, job.seed, bounded=True), Outcome(parts)
    for name, decision in decisions.items():
        read = partial(_rows, decision, decisions[SIDE].column if SIDE in decisions and name != SIDE else None)
        visit = partial(_visit, workers, read, outcome.parts)
        if name == SIDE:
            plan = dealer.holdout(visit, decision.known, job.test_share)
            outcome.notes += _holdout_notes(plan)
        else:
            plan = dealer.next_repeat(visit, decision.known)
        dealt = workers.map(partial(_deal, decision, read, plan, workers.scratch), outcome.parts, range(len(parts)))
        outcome.parts, outcome.moves[name] = [part for part, _ in dealt], np.sum([moves for _, moves in dealt], axis=0)
        outcome.counts[name], outcome.groups[name] = plan.counts, plan.group_folds
    if any(plan.restarted for plan in dealer.repeats):
        outcome.restarted = True
        outcome.notes.append("Folds were dealt afresh, because keeping them would have left one empty.")
    wholes = [whole for plan in dealer.repeats if len(whole := plan.wholes) and not plan.quotas.any()]
    if any(same_partition(whole, other) for index, whole in enumerate(wholes) for other in wholes[:index]):
        outcome.notes.append("Some repeats are the same split: there are too few groups or clusters for more.")
    return outcome


def _holdout_notes(plan: Plan) -> list[str]:
    if plan.by_stratum is None or not (strays := plan.counts[plan.by_stratum == TRAINING, HELD_OUT].sum()):
        return []
    return [
        f"{strays:,} held-out row(s) are in clusters that train. An earlier run held them out, so they stay out. "
        "Pass --fresh for a holdout of whole clusters alone."
    ]


def _rows(decision: Decision, holdout: str | None, coded: CodedPart) -> CodedRows:
    stratum = np.where(read_array(coded.part, holdout), np.int32(-1), coded.stratum) if holdout else coded.stratum
    return CodedRows(stratum, coded.code("group"), decision.pasts(coded))


def _visit(
    workers: Workers,
    read: Callable[[CodedPart], CodedRows],
    parts: Sequence[CodedPart],
    function: Callable[[CodedRows], Any],
) -> Iterator[Any]:
    return workers.in_batches(partial(_applied, function, read), parts)


def _applied(function: Callable[[CodedRows], Any], read: Callable[[CodedPart], CodedRows], coded: CodedPart) -> Any:
    return function(read(coded))


def _deal(
    decision: Decision,
    read: Callable[[CodedPart], CodedRows],
    plan: Plan,
    scratch: Scratch,
    coded: CodedPart,
    number: int,
) -> tuple[CodedPart, np.ndarray]:
    rows = read(coded)
    folds = plan.deal(rows, number)
    column = folds == HELD_OUT if decision.name == SIDE else folds
    return coded.beside({decision.column: column}, scratch), decision.moves(rows.past, folds)
