"""Combine: the clusterings as one model, one table of labels, one of clusters and one of sweeps."""

from collections.abc import Sequence
from itertools import groupby

import numpy as np
import polars as pl
import pyarrow as pa

from ..data.meaning.summary import COLUMNS
from ..data.model.model import Model
from ..data.run.clustering import Clustering
from ..data.run.findings import Findings
from ..data.run.labelled_rows import labelled_rows
from ..data.run.run import Baseline, Features, Run, Source
from ..data.run.summary import summarise
from ..data.table.frames import as_polars
from ..errors import InputError
from .explain import explain
from .moves import trace_moves
from .stage import stage


@stage("combine", lambda findings: f"{findings.summary['k']:,} cluster(s) in all.")
def combine(
    run: Run, source: Source, features: Features, clusterings: Sequence[Clustering | None], baseline: Baseline
) -> Findings:
    """What the run has found. It has no model if the table is too broken to fit, which the gates then say."""
    job, finished = run.job, [each for each in clusterings if each]
    if not finished or len(finished) < len(clusterings):
        return Findings(source, features)
    models = {each.segment.value: each.model for each in finished if each.model}
    if not models:
        raise InputError(f"No value of {job.per} could be fitted. {run.notes[-1]}")
    away = baseline.model.segments if baseline.model else {}  # a segment that is away tonight keeps its ids
    algorithm = next((each.fitted.algorithm for each in finished if each.fitted), run.algorithm or job.algorithms[0])
    model = Model(algorithm, features.selected, {**away, **models}, source.names, job.key, job.per)
    return findings_of(run, source, features, finished, model, baseline.earlier)


def findings_of(
    run: Run, source: Source, features: Features, clusterings: Sequence[Clustering], model: Model, earlier: Model | None
) -> Findings:
    """The findings of clusterings that `model` has labelled. Ids keep the names that they have in `earlier`."""
    values = _segment_values(clusterings, model.per) if model.per else None
    tables = [each.description.clusters if each.description else None for each in clusterings]
    heights = [0 if each is None else each.height for each in tables]
    findings = Findings(
        source,
        features,
        summarise(clusterings, model.per),
        clusterings,
        model,
        clusters=_stacked([each for each in tables if each is not None], heights, values),
        sweep=_curves(clusterings, values),
    )
    findings = explain(run, findings, earlier)
    if not run.publishes:
        return findings
    table = labelled_rows(clusterings, findings.model or model, flag_outliers=run.command == "predict")
    findings = findings.with_table(table, since=clusterings[0].segment.table)
    return findings if run.command == "folds" else trace_moves(run, findings)


def _curves(clusterings: Sequence[Clustering], values: pl.Series | None) -> pl.DataFrame | None:
    """The segments' sweeps. Neighbours that have the same columns make one frame, which costs as much as one alone."""
    sweeps = [each.fitted.sweep if each.fitted else None for each in clusterings]
    curves = [each.curve | {"chosen": each.curve[each.parameter] == each.chosen} for each in sweeps if each]
    frames = []
    for names, run in groupby(curves, tuple):
        columns = map(np.concatenate, zip(*(curve.values() for curve in run), strict=True))
        frames.append(pl.DataFrame(dict(zip(names, columns, strict=True)), nan_to_null=True))
    return _stacked(frames, [len(each.curve[each.parameter]) if each else 0 for each in sweeps], values)


def _segment_values(clusterings: Sequence[Clustering], per: str) -> pl.Series:
    """Each segment's value, in the source's own type."""
    return as_polars(pa.concat_tables(each.segment.table.first_row([per]) for each in clusterings)).to_series()


def _stacked(frames: Sequence[pl.DataFrame], heights: Sequence[int], values: pl.Series | None) -> pl.DataFrame | None:
    """Frames, one under another. If there are `values`, each heads as many rows as its segment's `heights` says."""
    if values is None or not frames:
        return frames[0] if frames else None
    stacked, per = pl.concat(frames, how="diagonal_relaxed", rechunk=True), values.name
    name = f"per_{per}" if per.lower() in (*map(str.lower, stacked.columns), *COLUMNS) else per
    return stacked.insert_column(0, values.alias(name)[np.repeat(np.arange(len(heights)), heights)])
