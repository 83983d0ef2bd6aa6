"""Gates: the checks that a run must pass before `latest` moves."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from ..data.run.findings import Findings
from ..data.run.record import Gate, failures
from ..data.run.run import Baseline, Run
from ..job import Job
from .stage import stage


@stage("gates", lambda found: " ".join(failures(found.gates)) or f"{len(found.gates)} gate(s) passed.")
def check_gates(run: Run, findings: Findings, baseline: Baseline) -> Findings:
    """Add every gate that applies, with its measure, its limit and whether it passed."""
    gates = [*(_against(run.job, findings, baseline.continued.record) if baseline.continued else ())]
    return replace(findings, gates=(*gates, *(_alone(run.job, findings) if findings.model else ())))


def rows_gate(job: Job, rows: int, before: Mapping[str, Any]) -> Gate:
    """`rows` is how many are labelled: rows that can no longer be are as good as gone."""
    rows_before = before["rows"] - before["unlabelled"]
    lost = max(0, 1 - rows / rows_before)
    message = f"Labelled rows fell from {rows_before:,} to {rows:,}. If that is right, pass --max-row-loss 1."
    return _gate("rows", lost, job.max_row_loss, lost > 0 and lost >= job.max_row_loss, message)


def _gate(name: str, value: float, limit: float, failed: bool, message: str) -> Gate:
    return Gate(name=name, value=value, limit=limit, passed=not failed, message=message if failed else None)


def _feature_gate(faults: Sequence[str]) -> Gate:
    message = f"Feature {', '.join(faults[:8])}. Repair the source, or pass --fresh to fit without it."
    return _gate("features", len(faults), 0, bool(faults), message)


def _against(job: Job, findings: Findings, before: Mapping[str, Any]) -> Iterator[Gate]:
    features, summary = findings.features, findings.summary
    yield _feature_gate([*features.lost, *(fault for each in findings.clusterings for fault in each.lost)])
    yield rows_gate(job, findings.source.table.n_rows - summary["unlabelled"], before)
    if (churn := summary["churn"]) is not None:
        message = (
            f"Churn is {churn:.1%}, above the limit of {job.max_churn:.0%}: that share of the rows changed cluster. "
            "If that is right, raise --max-churn."
        )
        yield _gate("churn", churn, job.max_churn, churn > job.max_churn, message)
    if job.max_drift is not None and findings.model:
        drifts = {
            name: abs(features.profiles[name].mean - column["mean"]) / column["deviation"]
            for name, column in before["profile"].items()
            if name in findings.model.columns and column["deviation"]
        }
        name, drift = max(drifts.items(), key=lambda entry: entry[1], default=("", 0))
        message = (
            f'The mean of "{name}" has drifted by {drift:.2g} standard deviations, above --max-drift {job.max_drift:g}.'
        )
        yield _gate("drift", drift, job.max_drift, drift > job.max_drift, message)


def _alone(job: Job, findings: Findings) -> Iterator[Gate]:
    if job.min_cluster_share is not None:
        labelled = [(each.totals.sizes, each.segment.table.n_rows) for each in findings.clusterings if each.totals]
        share = min((sizes.min() / n_rows for sizes, n_rows in labelled if len(sizes)), default=0)
        message = (
            f"The smallest cluster has {share:.2%} of the rows, below --min-cluster-share {job.min_cluster_share:g}."
        )
        yield _gate("smallest cluster", share, job.min_cluster_share, share < job.min_cluster_share, message)
    if job.max_noise is not None:
        share = findings.summary["noise"] / findings.source.table.n_rows
        message = f"{share:.1%} of the rows are noise, above --max-noise {job.max_noise:g}."
        yield _gate("noise", share, job.max_noise, share > job.max_noise, message)
