"""run.json: what a run did, and what it found."""

import platform
import sys
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from .. import __version__
from ..data.model.transform import source_columns
from ..data.store.stored_run import FORMAT_VERSION
from .continuity import Earlier
from .load import Source
from .profile import Profile
from .segment import Segment
from .workspace import Workspace

Record = dict[str, Any]

_LIBRARIES = ("numpy", "numba", "polars", "pyarrow", "duckdb", "prefect", "distributed")
_SUMMED_METRICS = ("inertia", "total_ss", "between_ss", "log_likelihood", "bic")
_VERDICTS = ("none", "weak", "clear")


def new_record(space: Workspace, source: Source, earlier: Earlier | None = None) -> Record:
    """Every field, with those that later stages fill in still empty."""
    return {
        "format_version": FORMAT_VERSION,
        "run_id": space.run_id,
        "command": space.command,
        "status": "sweep" if space.command == "sweep" else "published",
        "created_at": datetime.now(UTC).isoformat(timespec="seconds"),
        "source": source.table.name,
        "rows": source.table.n_rows,
        "key": source.key,
        "features": [],
        "left_out": {},
        "algorithm": space.job.algorithm,
        **{"k": 0, "cluster_ids": [], "sizes": [], "noise": 0, "unlabelled": 0, "imputed": 0, "params": {}},
        **{"metrics": {}, "sweep": None, "churn": None, "changes": None, "segments": None, "folds": None},
        "gates": [],
        "notes": space.notes,
        "previous_run": space.store.latest_id() if space.store else None,
        "continued_from": earlier.run.id if earlier else None,
        "lineage": earlier.run.record["lineage"] if earlier else space.run_id,
        "next_id": earlier.next_id if earlier else 0,
        "model_run": None,
        "profile": {},
        "names": vars(source.names),
        "added_columns": [],
        "job": space.job.anchored().options()
        | ({"key": source.key} if source.key != (source.names.row_number,) else {}),
        "fingerprint": source.fingerprint,
        "seconds": {},
        "versions": {},
    }


def about_features(profile: Profile) -> Record:
    return {
        "features": source_columns(profile.features),
        "left_out": dict(profile.left_out),
        "profile": {name: column._asdict() for name, column in profile.columns.items()},
    }


def about_clusters(segments: Sequence[Segment], per: str | None, next_id: int) -> Record:
    """One segment's summary as it is, or the totals over several with each one's under `segments`."""
    summaries = [segment.summary() for segment in segments]
    next_id = max(next_id, *(max(summary["cluster_ids"], default=-1) + 1 for summary in summaries))
    if per is None:
        return summaries[0] | {"next_id": next_id}
    fitted = [summary for summary in summaries if summary["k"]]
    aligned = [segment.alignment for segment in segments if segment.alignment and segment.alignment.compared]
    metrics = [summary["metrics"] for summary in fitted]
    summed = [name for name in _SUMMED_METRICS if metrics and all(each.get(name) is not None for each in metrics)]
    scored = [
        (each["metrics"]["silhouette"], each["rows"]) for each in fitted if each["metrics"]["silhouette"] is not None
    ]
    return {
        **{name: sum(summary[name] for summary in summaries) for name in ("k", "noise", "unlabelled", "imputed")},
        **{name: [entry for summary in summaries for entry in summary[name]] for name in ("cluster_ids", "sizes")},
        "params": _in_common([summary["params"] for summary in fitted]),
        "metrics": {name: sum(each[name] for each in metrics) for name in summed}
        | {
            "within_ss": [entry for each in metrics for entry in each["within_ss"]],
            "silhouette": sum(s * rows for s, rows in scored) / sum(rows for _, rows in scored) if scored else None,
        },
        "sweep": _sweeps([summary["sweep"] for summary in summaries if summary["sweep"]], per),
        "churn": sum(each.moved for each in aligned) / sum(each.compared for each in aligned) if aligned else None,
        "segments": [{"value": segment.value} | summary for segment, summary in zip(segments, summaries, strict=True)],
        "next_id": next_id,
    }


def versions() -> dict[str, str]:
    used = {name: sys.modules[name].__version__ for name in _LIBRARIES if hasattr(sys.modules.get(name), "__version__")}
    return {"clusterflow": __version__, "python": platform.python_version(), **used}


def _in_common(mappings: list[dict[str, Any]]) -> dict[str, Any]:
    first = mappings[0] if mappings else {}
    return {name: value for name, value in first.items() if all(other.get(name) == value for other in mappings)}


def _sweeps(sweeps: list[dict[str, Any]], per: str) -> dict[str, Any] | None:
    if not sweeps:
        return None
    verdicts = Counter(sweep["verdict"] for sweep in sweeps)
    counts = ", ".join(f"{verdicts[verdict]} {verdict}" for verdict in reversed(_VERDICTS) if verdicts[verdict])
    return {
        "parameter": sweeps[0]["parameter"],
        "chosen": _in_common(sweeps).get("chosen"),
        "verdict": min(verdicts, key=_VERDICTS.index),
        "reason": f"Each value of {per} has a model of its own; their verdicts are {counts}.",
        "runners_up": [],
        "advice": [],
    }
