"""Plans the holdout and then each repeat's folds, for rows that come a block at a time."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from . import many_groups
from .merging import merge_all
from .permutation import stratum_sizes
from .plan import BlockCounts, CodedRows, Plan, combined, stratified_folds, stratified_holdout, tally
from .strata import Strata
from .whole_clusters import cluster_folds, cluster_holdout

SCHEMES = ("stratified", "leave-cluster-out")

Visit = Callable[[Callable[[CodedRows], Any]], Iterable[Any]]  # applies a picklable function to each block, in order


@dataclass
class Dealer:
    """Makes the plans for one table. In its methods, `known` (groups,) is each group's past decision, or −1.

    strata: what is to be balanced.
    n_folds, scheme, seed: as `ClusterKFold` takes them.
    bounded: search only `many_groups.SEARCHED_GROUPS` groups, so that memory does not grow with the rows.
    """

    strata: Strata
    n_folds: int
    scheme: str
    seed: int
    bounded: bool = False
    repeats: list[Plan] = field(default_factory=list)

    def holdout(self, visit: Visit, known: np.ndarray, share: float) -> Plan:
        """The plan that holds out `share` of the rows."""
        total, settled = self._tally(visit, known, np.array([1 - share, share]), 0)
        planner = stratified_holdout if self.scheme == "stratified" else partial(cluster_holdout, n_folds=self.n_folds)
        return _with_settled(planner(self.strata, total, known, share, np.random.default_rng([self.seed, 0])), settled)

    def next_repeat(self, visit: Visit, known: np.ndarray) -> Plan:
        """The plan of a further set of folds. The past is set aside if keeping it would leave a fold empty."""
        self.repeats.append(self._folds(visit, known))
        return self.repeats[-1]

    def _folds(self, visit: Visit, known: np.ndarray, afresh: bool = False) -> Plan:
        number, unknown = 1 + len(self.repeats), np.full_like(known, -1)
        total, settled = self._tally(visit, known, np.full(self.n_folds, 1 / self.n_folds), number)
        planner = stratified_folds if self.scheme == "stratified" else cluster_folds
        rng = np.random.default_rng([self.seed, number])
        plan = planner(self.strata, total, known, self.repeats, rng)
        if afresh or plan.counts.any(axis=0).all():
            return _with_settled(plan, settled)
        if settled is None:
            plan = planner(self.strata, total.without_past(), unknown, self.repeats, rng)
        else:  # the tally has taken the settled groups apart
            plan = self._folds(lambda function: visit(partial(_without_past, function)), unknown, afresh=True)
        return replace(plan, restarted=True)

    def _tally(
        self, visit: Visit, known: np.ndarray, shares: np.ndarray, number: int
    ) -> tuple[BlockCounts, np.ndarray | None]:
        """The rows' counts for decision `number`, and the folds of any groups that are settled without a search."""
        settled = None
        if self.bounded and len(known) > many_groups.SEARCHED_GROUPS and self.scheme == "stratified":
            sizes = np.sum(list(visit(partial(_sizes, len(self.strata)))), axis=0)
            censuses = visit(partial(many_groups.census, sizes=sizes, known=known))
            settled = many_groups.settle(censuses, known, shares, np.random.default_rng([self.seed, number, 1]))
        tallies = visit(partial(_tally, settled, len(self.strata), len(shares)))
        return merge_all(tallies, combined, lambda each: each.loose.size + len(each.members.group)), settled


def _with_settled(plan: Plan, settled: np.ndarray | None) -> Plan:
    return plan if settled is None else replace(plan, group_folds=np.where(settled >= 0, settled, plan.group_folds))


def _without_past(function: Callable[[CodedRows], Any], rows: CodedRows) -> Any:
    return function(rows._replace(past=None))


def _sizes(n_strata: int, rows: CodedRows) -> np.ndarray:
    return stratum_sizes(rows.stratum, n_strata)


def _tally(settled: np.ndarray | None, n_strata: int, n_folds: int, rows: CodedRows) -> BlockCounts:
    return tally(rows if settled is None else many_groups.as_loose(rows, settled), n_strata, n_folds)
