"""Baseline: the published run, and whether this one continues its clusters."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from ..data.model.features import scaling_of
from ..data.model.model_file import load_model
from ..data.run.dataset import Dataset
from ..data.run.run import Baseline, Run
from ..data.store.stored_run import StoredRun
from ..job import PARAMETERS, Job, flag, option_names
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
    if run.publishes:
        published.check()
    later = store.since_latest() if run.publishes else []
    baseline = Baseline(published, rolled_back=tuple(filter(store.was_published, later)))
    if not continue_clusters:
        return baseline
    # A held run may yet be accepted, and one that was rolled back has been seen, so their ids are used too.
    next_id = max(other.record["next_id"] for other in (published, *later))
    model, is_distances = load_model(published), "precomputed" in (job.metric, published.job.metric)
    baseline = replace(
        baseline,
        earlier=model if model.per == job.per else None,
        comparable=published if job.key == published.job.key and not is_distances else None,
        next_id=next_id,
        first_id=next_id,
    )
    if edits := _edits(job, published):
        run.note(f"Fitted afresh, because the job changed ({', '.join(edits)}). A cluster with new rows has a new id.")
    if edits or is_distances:
        return baseline
    return replace(baseline, model=model, first_id=next_id if later else published.record.get("first_id", 0))


def stored_tree(run: Run, data: Dataset, baseline: Baseline) -> np.ndarray | None:
    """The published hierarchy, if the rows are the same and the job differs only in where to cut it."""
    published = baseline.published
    if (
        published is None
        or run.job.refit
        or published.record["fingerprint"] != data.segment.source.fingerprint
        or not (published.folder / "linkage.parquet").exists()
        or set(_edits(run.job, published)) - set(map(flag, _CUT))
        or scaling_of(run.job, data.transform.features) != _scaling(published)
        or data.transform.columns != published.record["features"]
    ):
        return None
    run.note(f"Cut the tree of run {published.id} again, with no refit.")
    columns = published.read_table("linkage.parquet").columns
    return np.column_stack([column.to_numpy() for column in columns]).astype(float)


def differences(job: Job, other: StoredRun) -> set[str]:
    """The options in which a job differs from that of a stored run."""
    ours, theirs = (_settled(each, _scaling(other)) for each in (job, other.job))
    changed = {name for name in ours.keys() | theirs.keys() if ours.get(name) != theirs.get(name)}
    is_rescaled = job.scale != other.job.scale and job.scaling != _scaling(other)
    return changed | {"scale"} if is_rescaled else changed - {"scale"}


def _scaling(stored: StoredRun) -> str:
    """A run that does not record its scaling is from before --scale auto."""
    return stored.record.get("scale") or stored.job.plain_scaling


def _settled(job: Job, scaling: str) -> Mapping[str, Any]:
    """The options, with the different ways of writing a default made one."""
    options = {name: value for name, value in job.options().items() if value != "auto" or name == "label_name"}
    weights = {name: weight for name, weight in job.weight.items() if weight != 1 or scaling == "auto"}
    return options | {name: set(getattr(job, name)) for name in ("exclude", "log")} | {"weight": weights}


def _edits(job: Job, published: StoredRun) -> list[str]:
    """The flags that call for a new model. One that only spells out what the published model has is not among them."""
    record, features = published.record, set(published.record["features"])
    shaping = ["key", "features", "exclude", *option_names("Features", "Algorithm", PARAMETERS)]
    resolved = record["params"] | {"algorithm": record["algorithm"]}
    idle = {name for name, value in job.options().items() if name in resolved and value == resolved[name]}
    idle |= {"features"} if set(job.features) == features else set()
    is_let_in = not job.features and set(published.job.exclude) - set(job.exclude)
    idle |= set() if is_let_in or features & set(job.exclude) else {"exclude"}
    roles = {"group": job.group, "target": job.target, "time": (job.time,)}
    taken = [role for role, columns in roles.items() if not job.features and features & set(columns)]
    changed = differences(job, published) - idle
    return [flag(name) for name in (*(name for name in shaping if name in changed), *taken)]
