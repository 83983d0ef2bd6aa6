"""`run` and `sweep`: load, profile, scale, sweep, fit, label, align, fold, check, publish."""

from dataclasses import replace
from functools import partial
from typing import Any

import pyarrow as pa

from ..clustering.core.method import Previous
from ..data.model.model import Model, SegmentModel
from ..data.table.ordering import by_segment
from ..data.table.sampling import rows_at
from ..data.table.table import Table
from ..errors import InputError
from ..job import Job
from ..tasks.align import align
from ..tasks.assemble import assemble, with_folds, with_past
from ..tasks.continuity import Earlier, earlier_run, identical_run, stored_tree
from ..tasks.describe import describe
from ..tasks.findings import Findings, Result
from ..tasks.fit import fit
from ..tasks.gates import check_gates, feature_gate, lost_features, rows_gate
from ..tasks.label import label, with_room_for_labels
from ..tasks.load import Source, load
from ..tasks.profile import Profile, candidate_columns, measure, profile
from ..tasks.record import Record, about_features, new_record
from ..tasks.scale import scale
from ..tasks.segment import Segment, apply_segment_model
from ..tasks.stage import stage
from ..tasks.sweep import sweep
from ..tasks.training import gather_training
from ..tasks.workspace import Workspace, workspace
from .finish import finish, finish_again

_SMALL_SEGMENT = 100  # rows; a segment this small that cannot be fitted is left unlabelled, and does not stop the rest


def cluster(job: Job, frame: Any = None) -> Result:
    """Cluster a table, and publish its labels and folds."""
    with workspace(job, "run") as space:
        earlier = earlier_run(space)
        source = load(space, frame, partial(_needed_columns, job, earlier))
        if repeat := identical_run(space, source):
            return finish_again(space, source, repeat)
        findings = _find_clusters(space, source, earlier)
        if findings.model:
            findings = with_folds(space, findings)
            findings = findings.with_record(gates=check_gates(job, findings.record, earlier))
        return finish(space, findings)


def survey(job: Job, frame: Any = None) -> Result:
    """Sweep K or eps and draw the report, leaving what is published alone."""
    with workspace(job, "sweep") as space:
        source = load(space, frame, partial(_needed_columns, job, None))
        return finish(space, _find_clusters(space, source, None))


def _needed_columns(job: Job, earlier: Earlier | None, schema: pa.Schema) -> list[str]:
    if earlier is None:
        return candidate_columns(job, schema)
    # The first run read every candidate, and the fingerprints must cover the same columns.
    return [*earlier.model.columns, *(() if job.features else candidate_columns(job, schema))]


def _find_clusters(space: Workspace, source: Source, earlier: Earlier | None) -> Findings:
    job = space.job
    columns = profile(space, source, earlier.model.features if earlier else None)
    record = new_record(space, source, earlier) | about_features(columns)
    if earlier and (lost := lost_features(columns, earlier.model.features)):
        return Findings(source, record | {"gates": [feature_gate(lost)]})
    try:
        return _fit_and_label(space, source, columns, record, earlier)
    except InputError:
        # A table that has collapsed is the gates' business, not a fault in the job.
        if earlier and not (gate := rows_gate(job, record, earlier.run.record))["passed"]:
            return Findings(source, record | {"gates": [gate]})
        raise


def _fit_and_label(
    space: Workspace, source: Source, columns: Profile, record: Record, earlier: Earlier | None
) -> Findings:
    job = space.job
    table = with_past(space, source, continues_clusters=earlier is not None)
    if job.per:
        tables = by_segment(table, job.per, space.workers)
        segments = _model_segment.map(list(tables.items()), space, source, columns, earlier)
    else:
        segments = [_model(space, source, None, table, columns, earlier)]
    models = {segment.value: segment.description.model for segment in segments if segment.description}
    if not models:
        raise InputError(f"No value of {job.per} could be fitted. {space.notes[-1]}")
    if earlier:
        models = {**earlier.model.segments, **models}  # a segment that is away tonight keeps its ids
        record = record | {"gates": [feature_gate([fault for segment in segments for fault in segment.faults])]}
    model = Model(job.algorithm, columns.features, models, source.names, job.key, job.per)
    return assemble(space, source, record, model, segments)


@stage("segment")
def _model_segment(
    item: tuple[str | None, Table], space: Workspace, source: Source, whole: Profile, earlier: Earlier | None
) -> Segment:
    """Fit and label the rows that have one value of the --per column."""
    value, table = item
    own = replace(space, notes=[])
    columns = measure(own, source.key, table, whole.features)
    own.notes.extend(f'Feature "{name}" is {why}, and is left out.' for name, why in columns.left_out.items())
    before = earlier.model.segments.get(value) if earlier else None
    lost = lost_features(columns, before.transform.features) if before and table.n_rows > _SMALL_SEGMENT else []
    faults = tuple(f"{fault} where {space.job.per} is {value}" for fault in lost)
    try:
        if not columns.features:
            raise InputError("No feature varies.")
        return replace(_model(own, source, value, table, columns, earlier), faults=faults)
    except InputError as error:
        if columns.features and table.n_rows > _SMALL_SEGMENT:
            raise InputError(f"Where {space.job.per} is {value}: {error}") from None
        own.notes.append(f"{'Labelled by its previous model' if before else 'Not labelled'}. {error}")
        return replace(apply_segment_model(space, source, value, table, before), faults=faults)
    finally:
        space.notes.extend(f"Where {space.job.per} is {value}: {note}" for note in own.notes)


def _model(
    space: Workspace, source: Source, value: str | None, table: Table, columns: Profile, earlier: Earlier | None
) -> Segment:
    transform = scale(space.job, columns)
    training = gather_training(
        space, source.key, table, columns, transform, stored_tree(space, source, transform.columns)
    )
    before = earlier.model.segments.get(value) if earlier else None
    previous = Previous(before.rule.moved(transform.from_earlier(before.transform)), before.params) if before else None
    choice = sweep(space, training, previous)
    fitted = fit(space, training, choice, previous)
    space.notes.extend(fitted.notes)
    model = SegmentModel(transform, fitted.rule, fitted.params)
    known = None if training.positions is None or fitted.assignment is None else (training.positions, fitted.assignment)
    table, features = (with_room_for_labels(space, each, model) for each in (table, training.table))
    labelled = label(space, features, model, known)
    alignment = align(space, value, table, labelled, earlier)
    description = describe(space, source, table, features, labelled, replace(model, ids=alignment.ids))
    leaves = rows_at(table, known[0], source.key, space.workers) if known and fitted.linkage is not None else None
    return Segment(value, table, labelled, description, replace(choice, start=None), fitted, alignment, leaves)
