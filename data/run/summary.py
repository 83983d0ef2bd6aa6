"""Builds run.json from what the stages found."""

import platform
import sys
from collections import Counter
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from ... import __version__
from ...clustering.core.method import Sweep
from ..model.auto.wording import Preparation, describe_decisions
from ..model.features import scaling_of
from ..model.transform import source_columns
from ..store.stored_run import FORMAT_VERSION, plain_json
from .clustering import Churn, Clustering
from .findings import Findings
from .record import (
    CandidateRecord,
    ChurnRecord,
    ModelSummary,
    RunRecord,
    SegmentSummary,
    Summary,
    SweepRecord,
    failures,
)
from .run import Baseline, Run

_LIBRARIES = ("numpy", "numba", "polars", "pyarrow", "duckdb", "prefect", "distributed")
_SUMMED_METRICS = ("inertia", "total_ss", "between_ss", "log_likelihood", "bic")
_VERDICTS = ("none", "weak", "clear")


def record_of(run: Run, findings: Findings, baseline: Baseline) -> RunRecord:
    """run.json as it stands now, in plain JSON values."""
    source, features, model, continued = findings.source, findings.features, findings.model, baseline.continued
    highest_id = max(findings.summary["cluster_ids"], default=-1) if model else -1
    record = RunRecord(
        format_version=FORMAT_VERSION,
        run_id=run.id,
        command=run.command,
        status="held" if failures(findings.gates) else "published" if run.publishes else "sweep",
        created_at=datetime.now(UTC).isoformat(timespec="seconds"),
        source=source.table.name,
        rows=source.table.n_rows,
        key=list(source.key),
        fingerprint=source.fingerprint,
        features=source_columns(features.selected),
        left_out=dict(features.left_out),
        scale=scaling_of(run.job, features.selected) if run.command in ("run", "sweep", "compare") else None,
        preparation=_shared_preparation(findings),
        algorithm=model.algorithm if model else None if run.job.strata else run.job.algorithms[0],
        candidates=_candidates(run, findings, baseline),
        **findings.summary,
        folds=findings.folds,
        gates=list(findings.gates),
        notes=list(dict.fromkeys(run.notes)),  # a stage that was retried has said them twice
        previous_run=run.store.latest_id() if run.store else None,
        continued_from=continued.id if continued else None,
        lineage=baseline.published.record["lineage"] if baseline.published and run.command == "run" else run.id,
        next_id=max(baseline.next_id, highest_id + 1),
        first_id=baseline.first_id,
        refit_waits=any(each.fitted.refit_waits for each in findings.clusterings if each.fitted),
        drift={name: round(distance, 4) for name, distance in findings.drift.distances.items()},
        model_run=findings.model_run,
        profile={name: profile._asdict() for name, profile in features.profiles.items()},
        names=vars(source.names),
        added_columns=list(findings.added_columns),
        job=run.job.anchored().options() | ({"key": source.own_key} if source.own_key else {}),
        seconds=seconds_of(run),
        versions=_versions(),
    )
    return plain_json(record)


def seconds_of(run: Run) -> dict[str, float]:
    return {name: round(seconds, 3) for name, seconds in run.seconds.items()}


def _candidates(run: Run, findings: Findings, baseline: Baseline) -> list[CandidateRecord]:
    tried = [candidate for each in findings.clusterings if each.fitted for candidate in each.fitted.candidates]
    is_kept = baseline.continued and run.command == "run" and run.job.algorithm == "auto"
    return tried or (baseline.continued.record.get("candidates", []) if baseline.continued and is_kept else [])


def summarise(clusterings: Sequence[Clustering], per: str | None) -> Summary:
    """One model's figures as they are, or the totals over several with each one's under `segments`."""
    if per is None:
        return Summary(**_figures(clusterings[0]), segments=None)
    segments = [
        SegmentSummary(
            value=each.segment.value, rows=each.segment.table.n_rows, preparation=_preparation(each), **_figures(each)
        )
        for each in clusterings
    ]
    fitted = [segment for segment in segments if segment["k"]]
    return Summary(
        k=sum(segment["k"] for segment in segments),
        cluster_ids=[each for segment in segments for each in segment["cluster_ids"]],
        sizes=[each for segment in segments for each in segment["sizes"]],
        noise=sum(segment["noise"] for segment in segments),
        unlabelled=sum(segment["unlabelled"] for segment in segments),
        imputed=sum(segment["imputed"] for segment in segments),
        wild=sum(segment["wild"] for segment in segments),
        params=_in_common([segment["params"] for segment in fitted]),
        metrics=_pooled_metrics(fitted),
        sweep=_pooled_sweep([segment["sweep"] for segment in segments if segment["sweep"]], per),
        **_churn([each.churn for each in clusterings]),
        changes=None,
        segments=segments,
    )


def _preparation(clustering: Clustering) -> list[Preparation]:
    return describe_decisions(clustering.model.transform.features) if clustering.model else []


def _shared_preparation(findings: Findings) -> list[Preparation]:
    """The decisions about the columns; with --per, those that every segment took."""
    own = [segment["preparation"] for segment in findings.summary["segments"] or () if segment["k"]]
    return [entry for entry in describe_decisions(findings.features.selected) if all(entry in each for each in own)]


def _figures(clustering: Clustering) -> ModelSummary:
    totals, described, fitted, churn = clustering.totals, clustering.description, clustering.fitted, clustering.churn
    imputed, noise, unlabelled = totals.counts.tolist() if totals else (0, 0, clustering.segment.table.n_rows)
    ids, sizes = (described.clusters.to_series(index).to_list() if described else [] for index in (0, 1))
    return ModelSummary(
        k=len(ids),
        cluster_ids=ids,
        sizes=sizes,
        noise=noise,
        unlabelled=unlabelled,
        imputed=imputed,
        wild=totals.wild if totals else 0,
        params=dict(described.model.params) if described else {},
        metrics=(dict(fitted.fit.metrics) if fitted else {}) | (described.metrics if described else {}),
        sweep=_sweep_record(fitted.sweep) if fitted else None,
        **_churn([churn]),
        changes=churn.changes,
    )


def _churn(churns: Sequence[Churn]) -> ChurnRecord:
    if not (compared := sum(churn.compared for churn in churns)):
        return ChurnRecord(churn=None, churn_data=None, churn_model=None)
    moved, by_model = sum(churn.moved for churn in churns), sum(churn.by_model for churn in churns)
    return ChurnRecord(
        churn=moved / compared, churn_data=(moved - by_model) / compared, churn_model=by_model / compared
    )


def _sweep_record(sweep: Sweep) -> SweepRecord:
    return SweepRecord(
        parameter=sweep.parameter,
        chosen=sweep.chosen,
        verdict=sweep.verdict,
        reason=sweep.reason,
        runners_up=list(sweep.runners_up),
        advice=list(sweep.advice),
    )


def _pooled_metrics(segments: list[SegmentSummary]) -> dict[str, Any]:
    metrics = [segment["metrics"] for segment in segments]
    summed = [name for name in _SUMMED_METRICS if metrics and all(each.get(name) is not None for each in metrics)]
    return {name: sum(each[name] for each in metrics) for name in summed} | {
        **{name: _mean_over_rows(segments, name) for name in ("silhouette", "stability")},
        "within_ss": [entry for each in metrics for entry in each["within_ss"]],
    }


def _mean_over_rows(segments: list[SegmentSummary], name: str) -> float | None:
    scored = [(value, each["rows"]) for each in segments if (value := each["metrics"].get(name)) is not None]
    return sum(value * rows for value, rows in scored) / sum(rows for _, rows in scored) if scored else None


def _pooled_sweep(sweeps: list[SweepRecord], per: str) -> SweepRecord | None:
    if not sweeps:
        return None
    verdicts = Counter(sweep["verdict"] for sweep in sweeps)
    counts = ", ".join(f"{verdicts[verdict]} {verdict}" for verdict in reversed(_VERDICTS) if verdicts[verdict])
    return SweepRecord(
        parameter=sweeps[0]["parameter"],
        chosen=_in_common(sweeps).get("chosen"),
        verdict=min(verdicts, key=_VERDICTS.index),
        reason=f"Each value of {per} has a model of its own; their verdicts are {counts}.",
        runners_up=[],
        advice=[],
    )


def _in_common(mappings: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    first = mappings[0] if mappings else {}
    return {name: value for name, value in first.items() if all(other.get(name) == value for other in mappings)}


def _versions() -> dict[str, str]:
    used = {name: sys.modules[name].__version__ for name in _LIBRARIES if hasattr(sys.modules.get(name), "__version__")}
    return {"clusterflow": __version__, "python": platform.python_version(), **used}
