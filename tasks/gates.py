"""Gates: the checks that a run must pass before `latest` moves."""

from collections.abc import Iterator, Sequence
from typing import Any

from ..data.model.features import Feature
from ..job import Job
from .continuity import Earlier
from .profile import Profile
from .record import Record
from .stage import stage

Gate = dict[str, Any]


def lost_features(profile: Profile, needed: Sequence[Feature]) -> list[str]:
    """What has become of each needed feature that can no longer be one."""
    names = (feature.name for feature in needed)
    return [f'"{name}" is {profile.left_out[name]}' for name in names if name in profile.left_out]


def feature_gate(faults: Sequence[str]) -> Gate:
    message = f"Feature {', '.join(faults[:8])}. Repair the source, or pass --fresh to fit without it."
    return _gate("features", len(faults), 0, bool(faults), message)


def rows_gate(job: Job, record: Record, before: Record) -> Gate:
    """Rows that can no longer be labelled are as good as gone."""
    rows, rows_before = (each["rows"] - each["unlabelled"] for each in (record, before))
    lost = max(0, 1 - rows / rows_before)
    message = f"Labelled rows fell from {rows_before:,} to {rows:,}. If that is right, pass --max-row-loss 1."
    return _gate("rows", lost, job.max_row_loss, lost > 0 and lost >= job.max_row_loss, message)


@stage("gates")
def check_gates(job: Job, record: Record, earlier: Earlier | None) -> list[Gate]:
    """Every gate that applies, with its measure, its limit and whether it passed."""
    return [*record["gates"], *(_against(job, record, earlier.run.record) if earlier else ()), *_alone(job, record)]


def failures(record: Record) -> list[str]:
    return [gate["message"] for gate in record["gates"] if not gate["passed"]]


def _gate(name: str, value: float, limit: float, failed: bool, message: str) -> Gate:
    return {"name": name, "value": value, "limit": limit, "passed": not failed, "message": message if failed else None}


def _against(job: Job, record: Record, before: Record) -> Iterator[Gate]:
    yield rows_gate(job, record, before)
    if (churn := record["churn"]) is not None:
        message = (
            f"Churn is {churn:.1%}, above the limit of {job.max_churn:.0%}: that share of the rows changed cluster. "
            "If that is right, raise --max-churn."
        )
        yield _gate("churn", churn, job.max_churn, churn > job.max_churn, message)
    if job.max_drift is not None:
        drifts = {
            name: abs(record["profile"][name]["mean"] - column["mean"]) / column["deviation"]
            for name, column in before["profile"].items()
            if name in record["features"] and column["deviation"]
        }
        name, drift = max(drifts.items(), key=lambda entry: entry[1], default=("", 0))
        message = (
            f'The mean of "{name}" has drifted by {drift:.2g} standard deviations, above --max-drift {job.max_drift:g}.'
        )
        yield _gate("drift", drift, job.max_drift, drift > job.max_drift, message)


def _alone(job: Job, record: Record) -> Iterator[Gate]:
    if job.min_cluster_share is not None:
        segments = [segment for segment in record["segments"] or [record] if segment["sizes"]]
        share = min((min(segment["sizes"]) / segment["rows"] for segment in segments), default=0)
        message = (
            f"The smallest cluster has {share:.2%} of the rows, below --min-cluster-share {job.min_cluster_share:g}."
        )
        yield _gate("smallest cluster", share, job.min_cluster_share, share < job.min_cluster_share, message)
    if job.max_noise is not None:
        share = record["noise"] / record["rows"]
        message = f"{share:.1%} of the rows are noise, above --max-noise {job.max_noise:g}."
        yield _gate("noise", share, job.max_noise, share > job.max_noise, message)
