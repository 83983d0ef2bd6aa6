"""Baseline: the published run, and whether this one continues its clusters."""

from collections.abc import Mapping
from itertools import takewhile
from typing import Any

import numpy as np

from ..clustering.algorithms import ALGORITHMS
from ..data.model.features import scaling_of
from ..data.model.model_file import load_model
from ..data.run.dataset import Dataset
from ..data.run.run import Baseline, Run
from ..data.store.store import Store
from ..data.store.stored_run import StoredRun
from ..job import Job, flag, option_names
from .stage import stage

_CUT = {"k", "k_min", "k_max", "choose", "height"}


@stage(
    "baseline", lambda found: f"Continuing run {found.continued.id}." if found.continued else "No model to continue."
)
def read_baseline(run: Run, continue_clusters: bool = True) -> Baseline:
    """The published run, with its model unless the user has changed the job. A note then says why."""
    job, store = run.job, run.store
    if store is None or (published := store.latest()) is None:
        return Baseline()
    if job.fresh:
        if continue_clusters:
            run.note("Started afresh, as --fresh asks: cluster ids and folds do not carry over.")
        return Baseline()
    if not continue_clusters or job.metric == "precomputed":
        return Baseline(published)
    changed = _changed_model_options(job, published)
    changed += [flag(role) for role in ("group", "target", "time") if _took_a_feature(job, published, role)]
    if changed:
        run.note(f"Started afresh, because the job changed ({', '.join(changed)}): cluster ids are new.")
        return Baseline(published)
    # Runs that were rolled back published their ids too.
    since = [published, *filter(store.was_published, newer_runs(store))]
    used = [other.record["next_id"] for other in since if other.record["lineage"] == published.record["lineage"]]
    return Baseline(published, load_model(published), max(used))


def stored_tree(run: Run, data: Dataset, baseline: Baseline) -> np.ndarray | None:
    """The published hierarchy, if the rows are the same and the job differs only in where to cut it."""
    published = baseline.published
    if (
        published is None
        or published.record["fingerprint"] != data.segment.source.fingerprint
        or not (published.folder / "linkage.parquet").exists()
        or set(_changed_model_options(run.job, published)) - set(map(flag, _CUT))
        or scaling_of(run.job, data.transform.features) != _scaling(published)
        or data.transform.columns != published.record["features"]
    ):
        return None
    run.note(f"Cut the tree of run {published.id} again, with no refit.")
    columns = published.read_table("linkage.parquet").columns
    return np.column_stack([column.to_numpy() for column in columns]).astype(float)


def newer_runs(store: Store) -> list[StoredRun]:
    """The runs since the published one, and those that a rollback passed over."""
    latest = store.latest_id() or ""
    newer = takewhile(lambda run: run.folder.name > latest, store.runs())
    return [run for run in newer if run.is_readable and run.record["command"] != "sweep"]


def differences(job: Job, other: StoredRun) -> set[str]:
    """The options in which a job differs from that of a stored run."""
    ours, theirs = _settled(job), _settled(other.job)
    changed = {name for name in ours.keys() | theirs.keys() if ours.get(name) != theirs.get(name)}
    is_rescaled = job.scale != other.job.scale and job.scaling != _scaling(other)
    return changed | {"scale"} if is_rescaled else changed - {"scale"}


def _scaling(stored: StoredRun) -> str:
    """A run that does not record its scaling is from before --scale auto."""
    return stored.record.get("scale") or stored.job.plain_scaling


def _settled(job: Job) -> Mapping[str, Any]:
    """The options, with the different ways of writing a default made one."""
    options = {name: value for name, value in job.options().items() if value != "auto" or name == "label_name"}
    return options | {name: set(getattr(job, name)) for name in ("exclude", "log")}


def _changed_model_options(job: Job, other: StoredRun) -> list[str]:
    shaping = ["key", "features", "exclude", *option_names("Features", "Algorithm")]
    changed = differences(job, other)
    return [flag(name) for name in (*shaping, *ALGORITHMS[job.algorithm].parameters) if name in changed]


def _took_a_feature(job: Job, published: StoredRun, role: str) -> bool:
    columns = (job.time,) if role == "time" else getattr(job, role)
    return not job.features and any(column in published.record["features"] for column in columns)
