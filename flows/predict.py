"""`predict` and `folds`: label rows with a published model or by a column, with no fit."""

from dataclasses import replace
from typing import Any

import pyarrow as pa

from ..data.model.model import Model
from ..data.model.model_file import load_model
from ..data.store.store import published_run
from ..data.store.stored_run import StoredRun
from ..data.table.ordering import by_segment
from ..data.table.table import as_polars, require_columns
from ..errors import InputError
from ..job import PARAMETERS, Job, option_names
from ..tasks.assemble import assemble, with_folds, with_past, with_table
from ..tasks.continuity import identical_run
from ..tasks.findings import Findings, Result
from ..tasks.load import Source, load
from ..tasks.profile import numeric_columns
from ..tasks.record import new_record
from ..tasks.segment import apply_segment_model
from ..tasks.strata import label_by_strata
from ..tasks.workspace import Workspace, workspace
from .finish import finish, finish_again


def predict(job: Job, frame: Any = None) -> Result:
    """Label a table with a published model."""
    if not job.model:
        raise InputError("`predict` needs a model. Pass --model with the --out folder of a published run.")
    return _apply_model(job.model_copy(update={"folds": 0, "test_share": 0.0}), frame, "predict")


def folds(job: Job, frame: Any = None) -> Result:
    """Publish cross-validation folds, stratified by a published model's clusters or by a column."""
    if not job.folds:
        raise InputError("`folds` with --folds 0 has nothing to do. Pass --folds 2 or more.")
    if job.model:
        return _apply_model(job, frame, "folds")
    if not job.strata:
        raise InputError("`folds` needs strata. Pass --model with a published run's folder, or --strata COL.")
    with workspace(job, "folds") as space:
        source = load(space, frame, lambda schema: numeric_columns(job, schema))
        if repeat := identical_run(space, source):
            return finish_again(space, source, repeat)
        rows = with_past(space, source)
        table, strata = label_by_strata(space, source, rows)
        ids, sizes = strata.to_series(0).to_list(), strata["size"].to_list()
        found = {"algorithm": None, "k": len(ids), "cluster_ids": ids, "sizes": sizes}
        record = new_record(space, source) | found | {"features": numeric_columns(job, source.table.schema)}
        findings = with_table(Findings(source, record, clusters=strata), table, since=rows)
        return finish(space, with_folds(space, findings))


def _apply_model(job: Job, frame: Any, command: str) -> Result:
    origin = published_run(job.model)
    model = load_model(origin)
    label_name = job.label_name if "label_name" in job.model_fields_set else model.names.label

    # The model brings its own features and algorithm, whatever a job file says of them.
    fitting = option_names("Features", "Algorithm", PARAMETERS)
    fitting += ["features", "exclude", *(["group", "target"] if command == "predict" else [])]
    kept = {name: value for name, value in job.options().items() if name not in fitting or name == "seed"}
    job = Job(**kept | {"per": model.per, "label_name": label_name})

    def needed(schema: pa.Schema) -> list[str]:
        require_columns("The source", schema.names, model.columns, "the model needs it")
        return model.columns

    with workspace(job, command) as space:
        # New rows need no key to be labelled, so the model's is borrowed only where one is of use.
        source = load(space, frame, needed, model.key if command == "folds" or job.keep == "keys" else ())
        if repeat := identical_run(space, source, origin.id):
            return finish_again(space, source, repeat)
        findings = _labelled(space, source, model, origin)
        return finish(space, with_folds(space, findings) if command == "folds" else findings)


def _labelled(space: Workspace, source: Source, model: Model, origin: StoredRun) -> Findings:
    for name in set(model.columns) & set(source.table.unparsed):
        raise InputError(source.table.unparsed[name])
    tables = by_segment(with_past(space, source), model.per, space.workers)
    model.require_a_segment(tables)
    segments = [apply_segment_model(space, source, value, tables[value], model.segments.get(value)) for value in tables]
    record = new_record(space, source) | {name: origin.record[name] for name in ("algorithm", "features")}
    findings = assemble(space, source, record | {"model_run": origin.id}, model, segments)
    curve = as_polars(origin.read_table("sweep.parquet"))
    return replace(findings, sweep=curve).with_record(sweep=origin.record["sweep"])
