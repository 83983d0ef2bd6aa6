"""One decision (who is held out, or one repeat's folds): a tally of the parts, a plan and a deal."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np
import polars as pl

from ...clustering.folds import many_groups as crowds
from ...clustering.folds.permutation import stratum_sizes
from ...clustering.folds.plan import HELD_OUT, Plan, Rows, Tally, combined, plan_folds, plan_holdout, tally
from ...clustering.folds.strata import Strata
from ...data.table.scratch import Scratch
from ...data.table.table import Part, as_polars
from ...data.table.workers import Workers
from ...job import Job
from .history import SIDE
from .merging import in_batches, merge_all

Result = TypeVar("Result")


class CodedPart(NamedTuple):
    """A part, and beside it its rows' `stratum`, and `group` if there are any."""

    part: Part
    codes: Part
    coded: list[str]


@dataclass(frozen=True)
class Decision:
    name: str
    column: str  # where it is published
    past: str | None  # the column with each row's past decision
    holdout: str | None  # the column that marks the rows which take no part

    def plan(
        self,
        job: Job,
        strata: Strata,
        parts: Sequence[CodedPart],
        known: np.ndarray,
        earlier: Sequence[Plan],
        workers: Workers,
    ) -> Plan:
        """`known` (groups,) is each group's past decision, or −1. `earlier` are the repeats so far."""
        is_side = self.name == SIDE
        shares = np.array([1 - job.test_share, job.test_share]) if is_side else np.full(job.folds, 1 / job.folds)
        settled = None
        if len(known) > crowds.SEARCHED_GROUPS and (is_side or job.fold_scheme == "stratified"):
            sizes = np.sum(workers.map(partial(self._visit, partial(_sizes, len(strata))), parts), axis=0)
            censuses = in_batches(
                workers, partial(self._visit, partial(crowds.census, sizes=sizes, known=known)), parts
            )
            rng = np.random.default_rng([job.seed, 0 if is_side else 1 + len(earlier), 1])
            settled = crowds.settle(censuses, known, shares, rng)
        count = partial(self._visit, partial(_tally, settled, len(strata), len(shares)))
        total = merge_all(in_batches(workers, count, parts), combined, lambda t: t.loose.size + len(t.members.group))
        if is_side:
            plan = plan_holdout(strata, total, known, job.test_share, job.seed)
        else:
            plan = plan_folds(strata, total, known, job.fold_scheme, job.seed, earlier)
        if settled is None:
            return plan
        if plan.restarted and (self.past or known.max() >= 0):  # that plan has taken the settled groups apart
            afresh = replace(self, past=None).plan(job, strata, parts, np.full_like(known, -1), earlier, workers)
            return replace(afresh, restarted=True)
        return replace(plan, group_folds=np.where(settled >= 0, settled, plan.group_folds))

    def deal(self, plan: Plan, parts: Sequence[CodedPart], workers: Workers) -> tuple[list[CodedPart], np.ndarray]:
        """The parts with this decision's column, and how many rows kept their past place and lost it."""
        dealt = workers.map(partial(self._deal_part, plan, workers.scratch), list(enumerate(parts)))
        return [part for part, _ in dealt], np.sum([moves for _, moves in dealt], axis=0)

    def _visit(self, function: Callable[[Rows], Result], coded: CodedPart) -> Result:
        return function(self._rows(coded))

    def _rows(self, coded: CodedPart) -> Rows:
        codes = {column.name: column.to_numpy() for column in as_polars(coded.codes.read(coded.coded))}
        past, held = (
            as_polars(coded.part.read([name])).to_series().to_numpy() if name else None
            for name in (self.past, self.holdout)
        )
        stratum = codes["stratum"] if held is None else np.where(held, np.int32(-1), codes["stratum"])
        return Rows(stratum, codes.get("group"), past)

    def _deal_part(self, plan: Plan, scratch: Scratch, item: tuple[int, CodedPart]) -> tuple[CodedPart, list[int]]:
        number, coded = item
        rows, is_side = self._rows(coded), self.name == SIDE
        folds = plan.deal(rows, number)
        moves = [0, 0]
        if rows.past is not None:
            # A row that was in training is counted by its fold instead.
            counted = rows.past >= (HELD_OUT if is_side else 0)
            moves = [int((counted & change).sum()) for change in (folds == rows.past, folds != rows.past)]
        column = pl.DataFrame({self.column: folds == HELD_OUT if is_side else folds})
        return coded._replace(part=scratch.beside(coded.part, column.to_arrow())), moves


def _sizes(n_strata: int, rows: Rows) -> np.ndarray:
    return stratum_sizes(rows.stratum, n_strata)


def _tally(settled: np.ndarray | None, n_strata: int, n_folds: int, rows: Rows) -> Tally:
    return tally(rows if settled is None else crowds.as_loose(rows, settled), n_strata, n_folds)
