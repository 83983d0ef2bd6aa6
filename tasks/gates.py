"""Gates: the checks that a run must pass before `latest` moves."""

import math
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from ..data.drift.comparison import TABLE, Excess
from ..data.drift.limits import Usual
from ..data.drift.measures import SIGMAS
from ..data.run.findings import Findings
from ..data.run.record import Gate, failures
from ..data.run.run import Baseline, Run
from ..job import Job
from .drift import measure_drift
from .folds.summary import MOST_HOLDOUT_GROWTH
from .stage import stage

_MOST_NAMED = 5  # columns in one message
_MOST_LOST = 0.5  # of the rows: on so small a table that chance could take more, this is still held
_MOST_CHURN = 0.5  # where no feature can be followed key by key


@stage("gates", lambda found: " ".join(failures(found.gates)) or f"{len(found.gates)} gate(s) passed.")
def check_gates(run: Run, findings: Findings, baseline: Baseline) -> Findings:
    """Add every gate that applies, with its measure, its limit and whether it passed."""
    if run.command == "run" and run.store and findings.table and run.job.metric != "precomputed":
        findings = measure_drift(run, findings, baseline)
    job, drift, gates = run.job, findings.drift, []
    if run.command == "predict":
        gates.append(_excess_gate("resemblance", drift.distributions, "The rows do not resemble the fitted ones"))
    if run.command == "run" and (published := baseline.comparable):
        gates += _against(job, findings, published.record, continues=baseline.model is not None)
    if run.command == "run" and findings.model:
        gates += _alone(job, findings)
    if findings.folds and findings.folds["drawn_in"] and not job.time:
        gates.append(_holdout_gate(findings.folds, findings.source.table.n_rows))
    if findings.table and (failed := [gate for gate in gates if not gate["passed"]]):
        failed[-1]["message"] = f"{failed[-1]['message']} {_remedy(run)}"
    return replace(findings, gates=tuple(gates))


def rows_gate(job: Job, rows: int, before: int, usual: Usual | None = None, may_tighten: bool = True) -> Gate:
    """The loss of rows since the published run. Those that can no longer be labelled are as good as gone."""
    lost, limit = max(0, 1 - rows / before), job.max_row_loss
    if limit is None:
        noise = -math.log(1 - min(SIGMAS / math.sqrt(before), _MOST_LOST))
        limit = 1 - math.exp(-(usual or Usual()).limit(TABLE, "fewer rows", True, noise, may_tighten))
    message = f"Labelled rows fell from {before:,} to {rows:,}, by {lost:.0%} where --max-row-loss is {limit:.2g}."
    return gate("rows", lost, limit, lost > 0 and lost >= limit - 1e-9, message)


def gate(name: str, value: float, limit: float, failed: bool, message: str) -> Gate:
    return Gate(name=name, value=value, limit=limit, passed=not failed, message=message if failed else None)


def _remedy(run: Run) -> str:
    if run.store is None:
        return "If that is right, pass --allow-drift COL." if run.command == "predict" else ""
    return f"If that is right, accept it with `clusterflow rollback {shlex.quote(str(run.job.out))} {run.id}`."


def _excess_gate(name: str, excesses: Sequence[Excess], headline: str) -> Gate:
    """Its value is the largest change, as a multiple of the largest that passes. Each column's worst two are named."""
    failed: dict[str, list[str]] = {}
    for excess in sorted(
        excesses, key=lambda excess: excess.change.measure not in ("nulls", "codes", "piles", "location")
    ):
        if excess.ratio > 1:
            failed.setdefault(excess.column, []).append(excess.change.words)
    subjects = {column: f'"{column}" ' if column != TABLE else "" for column in failed}
    said = [subjects[column] + ", and ".join(words[:2]) for column, words in failed.items()]
    more = f"; and {len(said) - _MOST_NAMED} more columns" if len(said) > _MOST_NAMED else ""
    worst = max((excess.ratio for excess in excesses), default=0)
    return gate(name, worst, 1, bool(failed), f"{headline}: {'; '.join(said[:_MOST_NAMED])}{more}.")


def _against(job: Job, findings: Findings, before: Mapping[str, Any], continues: bool) -> Iterator[Gate]:
    summary, drift, n_rows = findings.summary, findings.drift, findings.source.table.n_rows
    faults = [*findings.features.lost, *(fault for each in findings.clusterings for fault in each.lost)]
    message = f"Feature {', '.join(faults[:8])}. Repair the source, or pass --exclude to fit without it."
    yield gate("features", len(faults), 0, bool(faults), message)
    # An edit of the job may itself leave rows unlabelled.
    counts = (n_rows - continues * summary["unlabelled"], before["rows"] - continues * before["unlabelled"])
    rows = rows_gate(job, *counts, drift.usual, may_tighten=not (summary["changes"] or {}).get("retired"))
    if drift.growth and drift.growth.ratio > 1:
        rows = gate("rows", drift.growth.ratio, 1, True, f"{drift.growth.change.words}, far more than usual.")
    yield rows
    if findings.table:
        yield _excess_gate("distribution", drift.distributions, "Features changed far more than they usually do")
    if summary["churn"] is not None:
        yield _churn_gate(job, findings, continues)
    if job.max_drift is not None and findings.model and continues:
        yield _mean_gate(job.max_drift, findings, before)


def _churn_gate(job: Job, findings: Findings, continues: bool) -> Gate:
    """By default only scrambled rows are held. What --refit or an edit moves was asked for, and is never counted."""
    summary = findings.summary
    churn = (summary["churn"] if continues and not job.refit else summary["churn_data"]) or 0
    if job.max_churn is None and findings.drift.disorder:
        return _excess_gate("churn", findings.drift.disorder, f"Churn is {churn:.1%}, and the rows look scrambled")
    limit = _MOST_CHURN if job.max_churn is None else job.max_churn
    churn = churn if job.max_churn is not None else summary["churn_data"] or 0
    message = f"Churn is {churn:.1%}, above --max-churn {limit:g}: that share of the rows changed cluster."
    return gate("churn", churn, limit, churn > limit, message)


def _holdout_gate(folds: Mapping[str, Any], n_rows: int) -> Gate:
    share, limit = folds["held_out"] / n_rows, MOST_HOLDOUT_GROWTH * folds["first_share"]
    message = (
        f"The holdout has grown from {folds['first_share']:.0%} to {share:.0%} of the rows, as training rows keep "
        "joining held-out groups or clusters. Use a steadier --group, or raise --test-share to keep it."
    )
    return gate("holdout", share, limit, share > limit, message)


def _mean_gate(limit: float, findings: Findings, before: Mapping[str, Any]) -> Gate:
    profiles = findings.features.profiles
    drifts = {
        name: abs(profiles[name].mean - column["mean"]) / column["deviation"]
        for name, column in before["profile"].items()
        if name in profiles and name in before["features"] and column["deviation"]
    }
    name, drift = max(drifts.items(), key=lambda entry: entry[1], default=("", 0))
    message = f'The mean of "{name}" has drifted by {drift:.2g} standard deviations, above --max-drift {limit:g}.'
    return gate("drift", drift, limit, drift > limit, message)


def _alone(job: Job, findings: Findings) -> Iterator[Gate]:
    if job.min_cluster_share is not None:
        labelled = [(each.totals.sizes, each.segment.table.n_rows) for each in findings.clusterings if each.totals]
        share = min((sizes.min() / n_rows for sizes, n_rows in labelled if len(sizes)), default=0)
        message = (
            f"The smallest cluster has {share:.2%} of the rows, below --min-cluster-share {job.min_cluster_share:g}."
        )
        yield gate("smallest cluster", share, job.min_cluster_share, share < job.min_cluster_share, message)
    if job.max_noise is not None:
        share = findings.summary["noise"] / findings.source.table.n_rows
        message = f"{share:.1%} of the rows are noise, above --max-noise {job.max_noise:g}."
        yield gate("noise", share, job.max_noise, share > job.max_noise, message)
