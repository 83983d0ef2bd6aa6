"""What the output folder's history means for this run: continue, start afresh, or do nothing."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import takewhile
from typing import Any

import numpy as np

from ..clustering.algorithms import ALGORITHMS
from ..data.model.model import Model
from ..data.model.model_file import load_model
from ..data.store.stored_run import StoredRun
from ..job import Job, flag, option_names
from .load import Source
from .workspace import Workspace

_CUT = {"k", "k_min", "k_max", "choose", "height"}
# A run is the same whatever these are. The source's address is among them: its contents are what count.
_NO_BEARING = {"source", "table", "query", "sheet", "out", "model", "fresh", "keep_runs", "json"}
_NO_BEARING |= {"write_to", "write_table", "overwrite_table", *option_names("Execution")}
_AGAINST_THE_LAST = {"max_churn", "max_row_loss", "max_drift"}  # gates that a published run has no more need of


@dataclass(frozen=True)
class Earlier:
    """The published run that this one continues."""

    run: StoredRun
    model: Model
    next_id: int  # no run of this lineage has published an id this high


def earlier_run(space: Workspace) -> Earlier | None:
    """The run to continue. If the user has changed the job there is none, and a note says why."""
    job, run = space.job, space.previous
    if job.fresh and space.store and space.store.latest_id():
        space.notes.append("Started afresh, as --fresh asks: cluster ids and folds do not carry over.")
    if run is None or space.store is None or job.metric == "precomputed":
        return None
    changed = _changed_model_options(job, run.job)
    changed += [flag(role) for role in ("group", "target") if _took_a_feature(job, run, role)]
    if changed:
        space.notes.append(f"Started afresh, because the job changed ({', '.join(changed)}): cluster ids are new.")
        return None
    # Runs that were rolled back published their ids too.
    since = [run, *(other for other in _newer_runs(space) if space.store.was_published(other))]
    lineage = [other.record["next_id"] for other in since if other.record["lineage"] == run.record["lineage"]]
    return Earlier(run, load_model(run), max(lineage))


def stored_tree(space: Workspace, source: Source, features: list[str]) -> np.ndarray | None:
    """The published hierarchy, if the rows are the same and the job differs only in where to cut it."""
    run = space.previous
    if run is None or run.record["fingerprint"] != source.fingerprint or not (run.folder / "linkage.parquet").exists():
        return None
    if set(_changed_model_options(space.job, run.job)) - set(map(flag, _CUT)):
        return None
    if features != run.record["features"]:
        return None
    space.notes.append(f"Cut the tree of run {run.id} again, with no refit.")
    return np.column_stack([column.to_numpy() for column in run.read_table("linkage.parquet").columns]).astype(float)


def identical_run(space: Workspace, source: Source, model_run: str | None = None) -> StoredRun | None:
    """The published run, or a later one that was held or rolled back, that had this very input and job."""
    if space.store is None or space.job.fresh:
        return None
    for run in (*filter(None, [space.previous]), *_newer_runs(space)):
        record = run.record
        then = (record["fingerprint"], tuple(record["key"]), record["model_run"])
        same_input = then == (source.fingerprint, source.key, model_run)
        ignored = {"key"} | _NO_BEARING | (_AGAINST_THE_LAST if space.store.was_published(run) else set())
        if same_input and record["command"] == space.command and not _differences(space.job, run.job) - ignored:
            stale = record["previous_run"] != space.store.latest_id() and run != space.previous
            if not stale or run.id in space.store.rolled_back():
                return run
    return None


def _newer_runs(space: Workspace) -> list[StoredRun]:
    """Those since the published run, and those that a rollback passed over."""
    assert space.store
    latest = space.store.latest_id() or ""
    newer = takewhile(lambda run: run.folder.name > latest, space.store.runs())
    return [run for run in newer if run.is_readable and run.record["command"] != "sweep"]


def _differences(job: Job, other: Job) -> set[str]:
    ours, theirs = _settled(job), _settled(other)
    return {name for name in ours.keys() | theirs.keys() if ours.get(name) != theirs.get(name)}


def _settled(job: Job) -> Mapping[str, Any]:
    """The options, with the different ways of writing a default made one."""
    options = {name: value for name, value in job.options().items() if value != "auto" or name == "label_name"}
    return options | {"scale": job.scaling} | {name: set(getattr(job, name)) for name in ("exclude", "log")}


def _changed_model_options(job: Job, other: Job) -> list[str]:
    shaping = ["key", "features", "exclude", *option_names("Features", "Algorithm")]
    changed = _differences(job, other)
    return [flag(name) for name in (*shaping, *ALGORITHMS[job.algorithm].parameters) if name in changed]


def _took_a_feature(job: Job, run: StoredRun, role: str) -> bool:
    columns = job.group if role == "group" else (job.target,)
    return not job.features and any(column in run.record["features"] for column in columns)
