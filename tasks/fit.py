"""Fit: the model at the chosen parameter, which may move many rows only if the data has changed or --refit asks."""

from dataclasses import replace

import numpy as np

from ..clustering.algorithms import ALGORITHMS
from ..clustering.core.method import Assignment, BlockMethod, Fit, Previous, SampleMethod, WholeMethod
from ..clustering.core.succession import Succession
from ..data.model.model import SegmentModel
from ..data.run.clustering import Choice, Fitted
from ..data.run.dataset import Dataset
from ..data.run.precedent import Precedent
from ..data.run.run import Baseline, Run
from ..job import Job
from .label import Known
from .precedent import consult_previous
from .stage import stage

_MOST_MOVED = 0.1  # of the rows, by a change of model, in one night
_SMALL_CLUSTER = 0.02  # of the rows; where no K is chosen, clusters smaller than this come and go freely


@stage("fit", lambda fitted: f"{fitted.algorithm} has {fitted.fit.rule.n_clusters:,} cluster(s).")
def fit(run: Run, data: Dataset, choice: Choice, baseline: Baseline) -> Fitted:
    """The best fit that moves few rows: the usual one, one that only continues the published model, or that model."""
    precedent = consult_previous(run, data.segment, baseline) if baseline.earlier else None
    choice = replace(choice, previous=None) if run.job.refit else choice
    fitted = _fit_once(data, choice)
    # A model that no longer describes most rows is not worth keeping.
    if precedent and choice.previous and precedent.predecessor.outliers.mean() < 0.5:
        change = _judge(data, fitted, precedent)
        is_steady = _is_steady(run.job, fitted, change, precedent)
        if not (is_steady and change.appeared) and (grown := _with_newcomers(run, data, choice, precedent, change)):
            fitted = _explained(grown, fitted)
        elif not is_steady:
            kept = _explained(_held_back(run, data, choice, precedent, change), fitted)
            run.note(_waiting(fitted, kept, change))
            fitted = replace(kept, refit_waits=True)
    run.note(*fitted.fit.notes)
    return replace(fitted, precedent=precedent)


def _fit_once(data: Dataset, choice: Choice) -> Fitted:
    """Fit all the rows, starting from the continued model if there is one."""
    method, rows = choice.method, choice.rows
    if isinstance(method, WholeMethod):
        found, positions = method.fit(rows.X, choice.sweep, choice.previous), rows.positions
    elif isinstance(method, SampleMethod):
        found, positions = method.fit(rows.X, choice.sweep, choice.previous), None
    else:
        assert isinstance(method, BlockMethod)
        max_missing = data.transform.max_missing if ALGORITHMS[choice.algorithm].fits_imputed_rows else rows.max_missing
        found, positions = method.fit(data.blocks(max_missing), choice.sweep, choice.previous), None
    return Fitted(choice.algorithm, replace(choice.sweep, start=None), found, data.transform, positions)


def _with_newcomers(run: Run, data: Dataset, choice: Choice, precedent: Precedent, change: Succession) -> Fitted | None:
    """The published clusters and one more for each group of rows that they do not describe, if there is such a group.

    It is fitted in the old scaling, since the newcomers' effect on that alone would move the old clusters' borders.
    """
    is_free = choice.sweep.parameter == "k" and not _fixes_k(run.job)
    if not (change.appeared or (is_free and precedent.predecessor.may_have_newcomers)):
        return None
    data, choice = _in_old_units(data, choice, precedent.model)
    fitted = _continued(run, data, choice, precedent.model, max(change.appeared, 1), change.vanished)
    change = _judge(data, fitted, precedent)
    is_allowed = fitted.fit.rule.n_clusters <= (run.job.k_max or fitted.fit.rule.n_clusters)
    return fitted if is_allowed and change.appeared and _is_steady(run.job, fitted, change, precedent) else None


def _held_back(run: Run, data: Dataset, choice: Choice, precedent: Precedent, change: Succession) -> Fitted:
    """The fit that only continues the published model or, if that moves many rows too, the model as it is."""
    model = precedent.model
    fitted = _continued(run, data, choice, model, 0, change.vanished)
    if _is_steady(run.job, fitted, _judge(data, fitted, precedent), precedent):
        return fitted
    return replace(fitted, fit=Fit(model.rule, dict(model.params)), transform=model.transform, positions=None)


def _judge(data: Dataset, fitted: Fitted, precedent: Precedent) -> Succession:
    rule = fitted.fit.rule
    known: Known | None = None
    if fitted.positions is not None and (assignment := fitted.fit.assignment) is not None:
        _, in_sample, in_fit = np.intersect1d(precedent.positions, fitted.positions, True, return_indices=True)
        known = in_sample, Assignment(assignment.labels[in_fit], *np.zeros((2, len(in_fit))))
    scaled = data.transform.apply(precedent.rows)
    clusters = SegmentModel(data.transform, rule).assign(scaled, known)["cluster"].to_numpy()
    is_clear = fitted.sweep.verdict == "clear" or rule.n_clusters == 1
    return precedent.predecessor.judge(data.metric.prepare(scaled.X), clusters, rule.n_clusters, is_clear)


def _is_steady(job: Job, fitted: Fitted, change: Succession, precedent: Precedent) -> bool:
    old = precedent.predecessor
    # A tenth is left for the error of the sample.
    if job.max_churn is not None and change.churn > max(0.9 * job.max_churn, (old.labels != old.before).mean()):
        return False
    parameter = fitted.sweep.parameter
    if parameter in job.parameters() or _fixes_k(job):
        # With K fixed, a cluster that comes or goes must merge or split others.
        return change.moved <= _MOST_MOVED or bool(parameter == "k" and change.appeared + change.vanished)
    return change.moved <= _MOST_MOVED and change.unexplained <= (0 if parameter == "k" else _SMALL_CLUSTER)


def _fixes_k(job: Job) -> bool:
    return bool({"k", "height"} & job.parameters().keys()) or isinstance(job.init, tuple)


def _in_old_units(data: Dataset, choice: Choice, model: SegmentModel) -> tuple[Dataset, Choice]:
    rescaled = replace(data, transform=model.transform)
    rows = rescaled.sample if choice.rows.positions is None else rescaled.matrix
    previous, method = Previous(model.rule, model.params), choice.method.weighted(rows.weights)
    return rescaled, replace(choice, method=method, rows=rows, previous=previous)


def _continued(run: Run, data: Dataset, choice: Choice, model: SegmentModel, appeared: int, vanished: int) -> Fitted:
    """The fit that starts from the published model and keeps its parameter, but for clusters that came or went."""
    assert choice.previous
    parameter, method, swept = choice.sweep.parameter, choice.method, choice.sweep
    value = model.params.get(parameter, swept.chosen)
    if parameter == "k":
        value = max(model.rule.n_clusters + appeared - vanished, run.job.k_min or 1)
    previous = choice.previous._replace(keep=not appeared)
    if parameter not in run.job.parameters() and not _fixes_k(run.job):
        method = replace(method, **{parameter: value})
    swept = method.sweep(choice.rows.X, choice.rows.stands_for, previous)
    return _fit_once(data, replace(choice, method=method, sweep=swept, previous=previous))


def _explained(kept: Fitted, proposal: Fitted) -> Fitted:
    """`kept`, with the whole curve of the proposal's sweep and a reason for not following it."""
    swept = proposal.sweep
    value = kept.fit.params.get(swept.parameter, kept.sweep.chosen)
    if value == swept.chosen:
        return replace(kept, sweep=swept)
    setting = _setting(swept.parameter, value)
    reason = f"{setting} continues the previous run's clusters, though the sweep now prefers {swept.chosen:g}."
    shown = swept if value in swept.curve[swept.parameter] else kept.sweep
    verdict = "weak" if swept.verdict == "clear" else swept.verdict
    return replace(kept, sweep=replace(shown, chosen=value, verdict=verdict, reason=reason, runners_up=(swept.chosen,)))


def _waiting(proposal: Fitted, kept: Fitted, change: Succession) -> str:
    theirs, ours = (each.fit.metrics.get("objective") for each in (proposal, kept))
    if proposal.sweep.chosen != kept.sweep.chosen:
        which = f"A fit with {_setting(proposal.sweep.parameter, proposal.sweep.chosen)}"
    else:
        which = (
            f"A fit that is {1 - theirs / ours:.1%} better" if theirs and ours and 0 < theirs < ours else "A new fit"
        )
    effect = f"move {change.moved:.0%} of the rows" if change.moved >= 0.01 else "add or drop a cluster"
    return f"{which} would {effect}, so the previous model stays. Pass --refit to adopt it."


def _setting(parameter: str, value: float) -> str:
    return f"{'K' if parameter == 'k' else parameter} = {value:g}"
