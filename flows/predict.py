"""`predict` and `folds`: label rows with a published model or by a column, with no fit."""

from dataclasses import replace
from typing import Any

from ..data.model.model_file import load_model
from ..data.run.result import Result
from ..data.run.run import Features
from ..data.store.store import published_run
from ..data.table.frames import as_polars
from ..errors import InputError
from ..job import PARAMETERS, Job, option_names
from ..tasks.assign_folds import assign_folds
from ..tasks.baseline import read_baseline
from ..tasks.combine import findings_of
from ..tasks.describe import describe
from ..tasks.drift import measure_resemblance
from ..tasks.each_segment import each_segment
from ..tasks.finish import finish
from ..tasks.gates import check_gates
from ..tasks.label import apply_model
from ..tasks.load import load
from ..tasks.open_run import open_run
from ..tasks.publish import publish
from ..tasks.repeat import find_repeat
from ..tasks.scale import scale
from ..tasks.select_features import select_features
from ..tasks.split import split
from ..tasks.strata import label_by_strata


def predict(job: Job, frame: Any = None) -> Result:
    """Label a table with a published model."""
    if not job.model:
        raise InputError("`predict` needs a model. Pass --model with the --out folder of a published run.")
    no_folds = {name: Job.model_fields[name].default for name in option_names("Folds")}
    return _with_model(job.model_copy(update=no_folds | {"folds": 0, "model": job.model}), frame)


def folds(job: Job, frame: Any = None) -> Result:
    """Publish cross-validation folds, stratified by a published model's clusters, by a column, or by nothing."""
    if not job.folds:
        raise InputError("`folds` with --folds 0 has nothing to do. Pass --folds 2 or more.")
    if job.model:
        return _with_model(job, frame)
    if not (job.strata or job.fold_columns or job.measures_distances):
        raise InputError(
            "`folds` needs something to go by. Pass --model with a published run's folder, or --strata, --group, "
            "--target, --time or --near."
        )
    if job.fold_scheme == "leave-cluster-out" and not job.strata:
        raise InputError("leave-cluster-out needs clusters. Pass --model or --strata, or keep groups whole by --group.")
    with open_run(job, "folds") as run:
        baseline = read_baseline(run, continue_clusters=False)
        source = load(run, baseline, frame)
        if repeat := find_repeat(run, source, baseline):
            return finish(run, repeat)
        segment = split(run, source, baseline)[0]
        data = scale(run, segment, select_features(run, source, baseline)) if job.measures_distances else None
        findings = assign_folds(run, label_by_strata(run, segment), baseline, data.transform if data else None)
        return finish(run, publish(run, check_gates(run, findings, baseline), baseline))


def _with_model(job: Job, frame: Any) -> Result:
    """Label the rows with the job's model, and give them folds if it asks for any."""
    origin = published_run(job.model)
    model = load_model(origin)
    # The model brings its own features and algorithm, whatever a job file says of them.
    fitting = {*option_names("Features", "Algorithm", PARAMETERS), "features", "exclude"} - {"seed"}
    kept = {name: value for name, value in job.options().items() if name not in fitting}
    label_name = job.label_name if "label_name" in job.model_fields_set else model.names.label
    if job.write_to and not job.key:
        if not model.key:
            raise InputError("--write-to joins labels to rows by key, and the model has none. Add --key COL.")
        kept["key"] = model.key
    # A word that stood for a missing number in the fitted file does so in this one.
    kept["null"] = {name: codes for name, codes in origin.job.null.items() if name in model.columns}
    job = Job(**kept | {"per": model.per, "label_name": label_name})
    with open_run(job, "folds" if job.folds else "predict") as run:
        baseline = read_baseline(run, continue_clusters=False)
        source = load(run, baseline, frame, model)
        if repeat := find_repeat(run, source, baseline, origin.id):
            return finish(run, repeat)
        segments = split(run, source, baseline)
        model.require_a_segment(segment.value for segment in segments)
        clusterings = each_segment(
            run,
            segments,
            lambda run, segment: describe(run, apply_model(run, segment, model.segments.get(segment.value))),
        )
        findings = findings_of(run, source, Features(model.features), clusterings, model, earlier=model)
        summary, curve = findings.summary | {"sweep": origin.record["sweep"]}, origin.read_table("sweep.parquet")
        findings = replace(findings, model_run=origin.id, summary=summary, sweep=as_polars(curve))
        if job.folds:
            findings = assign_folds(run, findings, baseline)
        else:
            findings = measure_resemblance(run, findings, baseline, origin)
        return finish(run, publish(run, check_gates(run, findings, baseline), baseline))
