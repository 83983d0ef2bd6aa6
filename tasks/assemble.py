"""Joins the segments into one table of labels, one of clusters and one of sweeps."""

from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from ..data.model.model import Model
from ..data.table.table import Table, as_polars
from ..job import Job
from .findings import Findings
from .folds import History, assign_folds
from .label import with_labels
from .load import Source
from .recall import Past, recall
from .record import Record, about_clusters
from .segment import Segment
from .workspace import Workspace


def assemble(space: Workspace, source: Source, record: Record, model: Model, segments: Sequence[Segment]) -> Findings:
    record = record | about_clusters(segments, model.per, record["next_id"])
    clusters = _stacked([(s, s.description.clusters) for s in segments if s.description], model.per)
    sweeps = _stacked([(s, _curve(s)) for s in segments if s.sweep], model.per)
    findings = Findings(source, record, segments, model, clusters, sweeps)
    if space.command == "sweep":
        return findings
    tables = [with_labels(space, source, model, s.value, s.table, s.labelled.drafts) for s in segments]
    table = replace(tables[0], parts=tuple(part for each in tables for part in each.parts))
    return with_table(findings, table, since=segments[0].table)


def with_past(space: Workspace, source: Source, continues_clusters: bool = False) -> Table:
    """The source's rows, with what aligning and folding will need to know of their past."""
    job = _folding_job(space, source)
    history = History.of(space.previous, job, notes=[]) if space.command in ("run", "folds") else None
    if not (space.previous and job.key and (history or continues_clusters)):
        return source.table
    return recall(source.table, Past(space.previous, job.key, history, continues_clusters, job.per), space.workers)


def with_folds(space: Workspace, findings: Findings) -> Findings:
    assert findings.table
    source, record = findings.source, findings.record
    job = _folding_job(space, source)
    if job.folds != space.job.folds:
        space.notes.append(f"There are no folds, because {record['rows']} rows cannot fill {space.job.folds}.")
    features = (
        [feature.name for feature in findings.model.features if feature.kind == "number"]
        if findings.model
        else record["features"]
    )
    table, folds = assign_folds(findings.table, job, source.names, features, space.previous, space.workers)
    space.notes.extend(folds["notes"])
    return with_table(findings, table, since=findings.table).with_record(folds=folds)


def with_table(findings: Findings, table: Table, since: Table) -> Findings:
    """Publish `table`, with the columns that it has gained since it was `since`."""
    added = [*findings.record["added_columns"], *table.schema.names[len(since.schema) :]]
    return replace(findings, table=table).with_record(added_columns=added)


def _folding_job(space: Workspace, source: Source) -> Job:
    too_few = source.table.n_rows < space.job.folds and "folds" not in space.job.model_fields_set
    key = () if source.key == (source.names.row_number,) else source.key
    return space.job.model_copy(update={"key": key or space.job.key} | ({"folds": 0} if too_few else {}))


def _curve(segment: Segment) -> pl.DataFrame:
    assert segment.sweep
    curve = pl.DataFrame(segment.sweep.curve).fill_nan(None)
    return curve.with_columns(chosen=curve[segment.sweep.parameter] == segment.sweep.chosen)


def _stacked(frames: list[tuple[Segment, pl.DataFrame]], per: str | None) -> pl.DataFrame | None:
    """One under another, each headed by its segment's value in the source's own type."""
    if per is None or not frames:
        return frames[0][1] if frames else None
    headed = []
    for segment, frame in frames:
        value = as_polars(segment.table.parts[0].read([per]).slice(0, 1)).to_series()
        name = f"per_{per}" if per.lower() in map(str.lower, frame.columns) else per
        headed.append(frame.clone().insert_column(0, value.alias(name).new_from_index(0, frame.height)))
    return pl.concat(headed, how="diagonal_relaxed")
