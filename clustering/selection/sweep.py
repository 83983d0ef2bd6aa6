"""The sweep over K that every method with a number of clusters shares."""

from collections.abc import Callable

import numpy as np

from ...errors import InputError, suggestion
from ..core.method import Sweep
from ..core.metrics import Metric
from . import K_CRITERIA
from .choose_k import CONVINCING, HANDFUL, ChosenK, decide, favourite, featureless_shape, merits, refined
from .evidence import CERTAIN_DEPTH, LIKELY_DEPTH, Partition, Trials, well_past
from .measurements import SweptRows
from .verdict import explain, too_narrow

__all__ = ["Partition", "sweep_k"]

_WIDEST = 100  # where a range stops widening by itself
_WIDEST_COARSE = 24  # the same in a table of codes, which has valleys at any K
_WIDEN_ROWS = 4  # it also stops at this many rows to a cluster, where every criterion starts to favour more
_SECOND_LOOK = 24  # twenty faint clusters in a wide table show no valley until K is past a dozen
_RUNNERS_UP = 3


def sweep_k(
    X: np.ndarray,
    partition_at: Callable[[int], Partition],
    *,
    k: int | None = None,
    k_min: int | None = None,
    k_max: int | None = None,
    choose: str = "auto",
    metric: Metric | None = None,
    seed: int = 0,
    previous_k: int | None = None,
    whole_curve: bool = False,
    n_rows: int | None = None,
) -> Sweep:
    """Score a method's partitions of X over a range of K, and choose one.

    `partition_at` is called once for each K, in ascending order, and never past the number of different rows. It may
    be asked for a K outside the range, since an elbow needs both neighbours. If `k` is given, it is the only one tried
    unless there is a range or `whole_curve` is set. X is a sample if the table's `n_rows` is larger.
    """
    table = SweptRows(X, metric or Metric(), seed, n_rows or len(X))
    _check(table, k, k_min, k_max, choose)
    if k and not (whole_curve or k_min or k_max):
        ks, evidence = range(k, k + 1), Trials(table, partition_at, k)
        evidence.extend(k)
    else:
        first = min(k_min or 1, k or k_min or 1)
        evidence = Trials(table, partition_at, max(first - 1, 1))
        last = max(k_max, k or 0) if k_max else _widen(evidence, first, max(first, k or 0, previous_k or 0), choose)
        ks = range(first, evidence.possible(last) + 1)
        evidence.extend(last + 1)

    if k:
        choice = ChosenK(k, "cloud" if featureless_shape(evidence, previous_k) else "given")
    else:
        choice = decide(evidence, ks, choose, previous_k)
    verdict, reason, advice = explain(evidence, choice, choose)
    if not k and choice.basis != "cloud" and _points_higher(evidence, ks, choose):
        verdict, reason, advice = too_narrow(choice.k, ks[-1], evidence.groups(CERTAIN_DEPTH), k_max is None)
    merit = merits(evidence, ks, choose) if choice.basis == "given" and len(ks) > 1 else choice.merit
    runners_up = sorted(merit.keys() - {choice.k}, key=lambda size: (-merit[size], size))[:_RUNNERS_UP]
    curve = _curve(evidence, ks)
    if choice.merit and (choose == "auto" or choice.basis == "segments"):
        curve["merit"] = np.array([merit.get(size, np.nan) for size in ks])
    as_gaussians = choice.basis == "likelihood" or evidence.has_likelihood
    has_gaps = choice.basis != "segments" and 2 * evidence.valleys(choice.k) >= choice.k
    gapless = verdict == "weak" and not as_gaussians and not has_gaps
    return Sweep("k", curve, choice.k, verdict, reason, tuple(runners_up), advice, gapless=gapless)


def _check(table: SweptRows, k: int | None, k_min: int | None, k_max: int | None, choose: str) -> None:
    if choose not in K_CRITERIA:
        raise InputError(f'There is no way to choose K called "{choose}". {suggestion(choose, K_CRITERIA)}')
    for flag, value in (("--k", k), ("--k-min", k_min), ("--k-max", k_max)):
        if value is not None and value < 1:
            raise InputError(f"{flag} is {value}. Ask for at least 1 cluster.")
        if value and flag != "--k-max" and value > table.distinct(value):
            raise InputError(f"{flag} is {value}, but there are only {table.distinct(value)} distinct rows. Lower it.")
    if k_min and k_max and k_min > k_max:
        raise InputError(f"--k-min is {k_min}, which is above --k-max, {k_max}. Swap them, or leave one out.")


def _widen(evidence: Trials, first: int, needed: int, choose: str) -> int:
    """Extend the evidence until it is well past the best K, and past the valleys. Returns the top of the range."""
    widest = min(_WIDEST, evidence.table.distinct(_WIDEST * _WIDEN_ROWS) // _WIDEN_ROWS)
    last = max(HANDFUL, needed + 3)
    while True:
        evidence.extend(last + 1)
        ks = range(first, evidence.possible(last) + 1)
        best = favourite(evidence, ks, choose) or first
        is_lead = choose not in ("auto", "elbow") or evidence.score(best) >= CONVINCING  # else it is noise
        if choose == "auto" and best > 1 and (finer := refined(evidence, ks, best)) > best:
            best, is_lead = finer, True
        wanted = well_past(best) if is_lead else last
        if choose == "auto" and not is_lead and last < _SECOND_LOOK and _hides_gaussians(evidence, ks[-1]):
            wanted = _SECOND_LOOK
        groups = evidence.groups(LIKELY_DEPTH)
        if groups > 3 and evidence.table.is_coarse:
            widest = min(widest, _WIDEST_COARSE)
        if groups > wanted or (groups > 3 and not evidence.is_clear(best)):
            # Where clusters overlap, half of their valleys can go unseen. Steps are short, as the best may be near.
            wanted = max(wanted, min(2 * groups + 4, last + 4))
        if min(wanted, widest) <= last:
            return last
        last = min(wanted, widest)


def _hides_gaussians(evidence: Trials, k: int) -> bool:
    """Whether the table is not one cloud, and yet has none of the skew or tails of a table without clusters."""
    return evidence.is_gaussian(k, k) and not featureless_shape(evidence, None)


def _points_higher(evidence: Trials, ks: range, choose: str) -> bool:
    """Whether the answer lies past the top of the range."""
    beyond = ks[-1] + 1
    if beyond not in evidence.trials:
        return False
    if choose not in ("auto", "elbow") and favourite(evidence, range(ks[0], beyond + 1), choose) == beyond:
        return True
    return evidence.groups(CERTAIN_DEPTH) >= beyond and not evidence.table.is_coarse


def _curve(evidence: Trials, ks: range) -> dict[str, np.ndarray]:
    rows = [evidence.trials[k].columns | {"elbow": evidence.sharpness(k), "valleys": evidence.valleys(k)} for k in ks]
    return {name: np.array([row.get(name, np.nan) for row in rows]) for name in rows[0]}
