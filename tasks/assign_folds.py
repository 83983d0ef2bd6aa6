"""Folds: every row's cross-validation folds, and whether it is held out."""

from dataclasses import replace

from ..data.run.findings import Findings
from ..data.run.run import Baseline, Run, Source
from ..job import Job
from . import folds
from .stage import stage


@stage("folds", lambda found: f"Rows in each fold: {found.folds['sizes']}." if found.folds else "No folds.")
def assign_folds(run: Run, findings: Findings, baseline: Baseline) -> Findings:
    """Add the fold and holdout columns to the labels, continuing those of the published run."""
    if findings.table is None:
        return findings
    source = findings.source
    job = folding_job(run, source)
    if job.folds != run.job.folds:
        run.note(f"There are no folds, because {source.table.n_rows} rows cannot fill {run.job.folds}.")
    numbers = [feature.name for feature in findings.features.selected if feature.kind == "number"]
    table, found = folds.assign_folds.body(findings.table, job, source.names, numbers, baseline.published, run.workers)
    run.note(*found["notes"])
    return replace(findings.with_table(table, since=findings.table), folds=found)


def folding_job(run: Run, source: Source) -> Job:
    """The job with the key that was used, and with no folds if the table is too small for the default."""
    too_few = source.table.n_rows < run.job.folds and "folds" not in run.job.model_fields_set
    return run.job.model_copy(update={"key": source.own_key} | ({"folds": 0} if too_few else {}))
