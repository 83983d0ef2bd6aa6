"""Combine: the clusterings as one model, one table of labels, one of clusters and one of sweeps."""

from collections.abc import Sequence

import numpy as np
import polars as pl
import pyarrow as pa

from ..clustering.core.method import Sweep
from ..data.meaning.summary import COLUMNS
from ..data.model.model import Model
from ..data.run.clustering import Clustering
from ..data.run.findings import Findings
from ..data.run.run import Baseline, Features, Run, Source
from ..data.run.summary import summarise
from ..data.table.frames import compacted
from ..data.table.ordering import in_fewer_parts
from ..data.table.parts import DerivedPart, MemoryPart, Part, with_columns
from ..data.table.table import Table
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
    findings = Findings(
        source,
        features,
        summarise(clusterings, model.per),
        clusterings,
        model,
        clusters=_stacked([each.description.clusters if each.description else None for each in clusterings], values),
        sweep=_stacked([_curve(each.fitted.sweep) if each.fitted else None for each in clusterings], values),
    )
    findings = explain(run, findings, earlier)
    if not run.publishes:
        return findings
    table = _labelled(run, clusterings, findings.model or model)
    findings = findings.with_table(table, since=clusterings[0].segment.table)
    return findings if run.command == "folds" else trace_moves(run, findings)


def _labelled(run: Run, clusterings: Sequence[Clustering], model: Model) -> Table:
    """The rows of all the segments, with the label columns that users see."""
    parts: list[Part] = []
    for each in clusterings:
        segment, drafts = each.segment, each.drafts
        formulas = model.label_columns(
            drafts.schema.names, segment.value, segment.source.names, run.command == "predict"
        )
        names, pairs = list(formulas), zip(segment.table.parts, drafts.parts, strict=True)
        parts += (with_columns(part, DerivedPart(draft, formulas), names) for part, draft in pairs)
    fields = DerivedPart(MemoryPart(pa.Table.from_batches([], drafts.schema)), formulas).read(names).schema
    table = segment.table.widened(parts, fields)
    return in_fewer_parts(table) if model.per else table


def _curve(sweep: Sweep) -> pl.DataFrame:
    curve = sweep.curve | {"chosen": sweep.curve[sweep.parameter] == sweep.chosen}
    return pl.DataFrame([pl.Series(name, values, nan_to_null=True) for name, values in curve.items()])


def _segment_values(clusterings: Sequence[Clustering], per: str) -> pl.Series:
    """Each segment's value, in the source's own type."""
    return pl.concat(compacted(each.segment.table.parts[0].frame([per])[[0]]) for each in clusterings).to_series()


def _stacked(frames: Sequence[pl.DataFrame | None], values: pl.Series | None) -> pl.DataFrame | None:
    """The segments' frames, one under another, each headed by its value if there are `values`."""
    present = [frame for frame in frames if frame is not None]
    if values is None or not present:
        return present[0] if present else None
    stacked, per = pl.concat(present, how="diagonal_relaxed", rechunk=True), values.name
    name = f"per_{per}" if per.lower() in (*map(str.lower, stacked.columns), *COLUMNS) else per
    owners = np.repeat(np.arange(len(frames)), [0 if frame is None else frame.height for frame in frames])
    return stacked.insert_column(0, values.alias(name)[owners])
