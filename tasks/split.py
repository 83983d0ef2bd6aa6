"""Split: the rows of each value of --per, with what the published run said of each key."""

from ..data.run.run import Baseline, Run, Segment, Source
from ..data.table.ordering import by_segment
from .assign_folds import folding_job
from .folds import History
from .recall import Past, recall
from .stage import stage


@stage("split", lambda segments: f"{len(segments):,} model(s) to fit or apply.")
def split(run: Run, source: Source, baseline: Baseline) -> list[Segment]:
    """One segment for each value of --per, or else one with all the rows."""
    job, table, published = folding_job(run, source), source.table, baseline.published
    history = History.of(published, job, notes=[]) if run.publishes else None
    # An edit of the job, or another model, does not change what each key's cluster was.
    clusters = run.command in ("run", "predict") and published is not None and published.job.key == job.key
    if published and job.key and (history or clusters):
        per = job.per if job.per == published.job.per else None
        table = recall(table, Past(published, job.key, history, clusters, per, baseline.rolled_back))
    return [Segment(source, value, rows) for value, rows in by_segment(table, job.per).items()]
