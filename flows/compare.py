"""`compare`, as the list of its stages."""

from dataclasses import replace
from typing import Any

from ..data.run.clustering import Clustering
from ..data.run.result import Result
from ..data.run.run import Baseline, Features, Run, Source
from ..errors import InputError
from ..job import Job
from ..tasks.baseline import read_baseline
from ..tasks.combine import combine
from ..tasks.compare import compare, compared, refused, rivals_of
from ..tasks.load import load
from ..tasks.open_run import open_run
from ..tasks.publish import publish
from ..tasks.select_features import select_features
from ..tasks.split import split
from .cluster import cluster_segment


def compare_settings(job: Job, frame: Any = None) -> Result:
    """Fit several settings and set them side by side, leaving what is published alone."""
    with open_run(job, "compare") as run:
        baseline = read_baseline(run, continue_clusters=False)
        source = load(run, baseline, frame)
        settings = list(job.settings) or [{}]
        leading = replace(run, job=job.with_settings(settings[0]))
        features, first = _clustered(leading, source, baseline)
        every = [compared(run, first, settings[0])]
        for options in settings[1:] if job.settings else rivals_of(first):
            try:
                other = replace(run, job=job.with_settings(options), notes=[])
                every.append(compared(run, _clustered(other, source, baseline)[1], options))
            except InputError as error:
                every.append(refused(options, str(error)))
        findings = combine(leading, source, features, [first], baseline)
        return publish(run, replace(findings, comparison=compare(run, every)), baseline)


def _clustered(run: Run, source: Source, baseline: Baseline) -> tuple[Features, Clustering]:
    features = select_features(run, source, baseline)
    clustering = cluster_segment(run, split(run, source, baseline)[0], features, baseline)
    assert clustering  # only a continued run leaves a table unfitted
    return features, clustering
