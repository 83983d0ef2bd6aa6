"""`run` and `sweep`, as the lists of their stages."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from ..data.run.clustering import Clustering
from ..data.run.result import Result
from ..data.run.run import Baseline, Features, Run, Segment
from ..errors import InputError
from ..job import Job
from ..tasks.align import align
from ..tasks.assess import MOST_ASSESSED, assess
from ..tasks.assign_folds import assign_folds
from ..tasks.baseline import read_baseline
from ..tasks.combine import combine
from ..tasks.describe import describe
from ..tasks.each_segment import each_segment
from ..tasks.finish import finish
from ..tasks.fit import fit
from ..tasks.gates import check_gates, rows_gate
from ..tasks.label import apply_model, label
from ..tasks.load import load
from ..tasks.open_run import open_run
from ..tasks.publish import publish
from ..tasks.repeat import find_repeat, is_only_renamed
from ..tasks.restate import restate_segments
from ..tasks.scale import scale
from ..tasks.select_features import SMALL_SEGMENT, segment_features, select_features
from ..tasks.split import split
from ..tasks.sweep import contest, is_open_choice, sweep


def cluster(job: Job, frame: Any = None) -> Result:
    """Cluster a table, and publish its labels and folds."""
    with open_run(job) as run:
        baseline = read_baseline(run)
        source = load(run, baseline, frame)
        if repeat := find_repeat(run, source, baseline):
            return finish(run, repeat)
        features = select_features(run, source, baseline)
        segments = [] if features.lost else split(run, source, baseline)
        find = restate_segments if is_only_renamed(run, source, baseline) else cluster_segments
        clusterings = find(run, segments, features, baseline)
        findings = assign_folds(run, combine(run, source, features, clusterings, baseline), baseline)
        return finish(run, publish(run, check_gates(run, findings, baseline), baseline))


def sweep_only(job: Job, frame: Any = None) -> Result:
    """Sweep K or eps and draw the report, leaving what is published alone."""
    with open_run(job, "sweep") as run:
        baseline = read_baseline(run, continue_clusters=False)
        source = load(run, baseline, frame)
        features = select_features(run, source, baseline)
        segments = split(run, source, baseline)
        clusterings = cluster_segments(run, segments, features, baseline)
        return publish(run, combine(run, source, features, clusterings, baseline), baseline)


def cluster_segments(
    run: Run, segments: Sequence[Segment], features: Features, baseline: Baseline
) -> list[Clustering | None]:
    """A clustering of each segment, all by one algorithm."""
    run = replace(run, assesses=len(segments) <= MOST_ASSESSED)
    if run.job.per and segments and is_open_choice(run, baseline):
        run = replace(run, algorithm=_algorithm_of_the_largest(run, segments, features, baseline))
    return each_segment(run, segments, partial(cluster_segment, features=features, baseline=baseline))


def cluster_segment(run: Run, segment: Segment, features: Features, baseline: Baseline) -> Clustering | None:
    """Fit, label and describe the rows that share a model."""
    if run.job.per:
        features = segment_features(run, segment, features, baseline)
    try:
        data = scale(run, segment, features)
        choice = sweep(run, data, baseline, whole_curve=not run.publishes)
        fitted = assess(run, data, choice, fit(run, data, choice, baseline))
        clustering = describe(run, align(run, label(run, data, fitted), baseline))
    except InputError as error:
        return _unfitted(run, segment, features, baseline, error)
    return replace(clustering, lost=features.lost) if features.lost else clustering


def _algorithm_of_the_largest(run: Run, segments: Sequence[Segment], features: Features, baseline: Baseline) -> str:
    segment = max(segments, key=lambda segment: segment.table.n_rows)
    within = run.within(segment)
    try:
        data = scale(within, segment, segment_features(within, segment, features, baseline))
        return contest(run, data)[0].candidate.algorithm
    except InputError:  # it will be told again when that segment's turn comes
        return run.job.algorithms[0]


def _unfitted(
    run: Run, segment: Segment, features: Features, baseline: Baseline, error: InputError
) -> Clustering | None:
    """What becomes of rows that cannot be fitted. None if the table has collapsed, which is the gates' business."""
    if run.job.per and (not features.selected or segment.table.n_rows <= SMALL_SEGMENT):
        before = baseline.model_of(segment)
        run.note(f"{'Labelled by its previous model' if before else 'Not labelled'}. {error}")
        return replace(describe(run, apply_model(run, segment, before)), lost=features.lost)
    n_rows, before_run = segment.source.table.n_rows, baseline.continued
    if (
        before_run
        and not rows_gate(run.job, n_rows, before_run.record["rows"] - before_run.record["unlabelled"])["passed"]
    ):
        return None
    raise InputError(f"Where {run.where}: {error}" if run.where else str(error)) from None
