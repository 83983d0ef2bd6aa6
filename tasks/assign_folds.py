"""Folds: every row's cross-validation folds, and whether it is held out."""

from dataclasses import replace

from ..clustering.core.metrics import Metric
from ..data.model.transform import Transform
from ..data.run.findings import Findings
from ..data.run.run import Baseline, Run, Source
from ..errors import InputError
from ..job import Job
from .folds.assign import Subject, make_folds
from .folds.space import Space, globe_among
from .stage import stage


@stage("folds", lambda found: f"Rows in each fold: {found.folds['sizes']}." if found.folds else "No folds.")
def assign_folds(run: Run, findings: Findings, baseline: Baseline, transform: Transform | None = None) -> Findings:
    """Add the fold and holdout columns to the labels, continuing those of the published run, and audit them.

    Distances are measured as the model measures them or, where there is none, after `transform`.
    """
    if findings.table is None:
        return findings
    source, table = findings.source, findings.table
    job = folding_job(run, source)
    if job.folds != run.job.folds:
        run.note(f"There are no folds, because {source.table.n_rows} rows cannot fill {run.job.folds}.")
    numbers = [feature.name for feature in findings.features.selected if feature.kind == "number"]
    space = _space(job, findings, transform, numbers)
    if space is None and job.measures_distances:
        raise InputError("--near and --buffer need features, and a table of distances has none. Pass --group instead.")
    is_flat = space and job.measures_distances and not space.metric.globe_radius
    place = globe_among(table, space.columns) if space and is_flat else None
    subject = Subject(
        table,
        source.names,
        numbers,
        columns=[name for name in source.schema.names if name in source.table.schema.names],
        space=place if place and space and len(space.columns) == 2 else space,
        buffer_space=place or space,
        keeps_units=baseline.model is not None or run.command == "folds",
    )
    table, found = make_folds(subject, job, baseline.published)
    run.note(*found["notes"])
    return replace(findings.with_table(table, since=findings.table), folds=found)


def folding_job(run: Run, source: Source) -> Job:
    """The job with the key that was used, and with no folds if the table is too small for the default."""
    too_few = source.table.n_rows < run.job.folds and "folds" not in run.job.model_fields_set
    return run.job.model_copy(update={"key": source.own_key} | ({"folds": 0} if too_few else {}))


def _space(job: Job, findings: Findings, transform: Transform | None, numbers: list[str]) -> Space | None:
    """Under --per, that of the largest segment serves for all the rows."""
    if transform:
        return Space.of_model(transform, Metric.named(job.metric, job.p))
    if not (models := [(each.segment.table.n_rows, each.model) for each in findings.clusterings if each.model]):
        return Space.of_sample(numbers) if numbers else None
    _, model = max(models, key=lambda sized: sized[0])
    return None if model.rule.metric.name == "precomputed" else Space.of_model(model.transform, model.rule.metric)
