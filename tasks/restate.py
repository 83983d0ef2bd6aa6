"""Restate: the published clusters once more, for a run that only names or describes them otherwise."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa

from ..clustering.core.method import NOISE, UNLABELLED, Assignment, Fit, Sweep
from ..clustering.selection.stability import Stability
from ..data.model.model import SegmentModel
from ..data.run.clustering import Churn, Clustering, Fitted
from ..data.run.dataset import Dataset
from ..data.run.run import Baseline, Features, Run, Segment
from ..data.store.stored_run import StoredRun
from ..data.table.frames import as_polars, comparable
from ..data.table.lookup import positions_in
from ..data.table.segments import segment_positions
from .describe import describe
from .each_segment import each_segment
from .label import apply_model, label
from .stage import stage

_LABEL_BYTES = 256  # for each row, to hold its published label and find it by key


@dataclass
class Published:
    """What the published run holds of each segment. Each file is read once."""

    run: StoredRun

    @cached_property
    def figures(self) -> dict[str | None, tuple[int, dict[str, Any]]]:
        """Each segment's number, and its part of run.json."""
        segments = self.run.record["segments"] or [self.run.record]
        return {each.get("value"): (number, each) for number, each in enumerate(segments)}

    @cached_property
    def curves(self) -> dict[str | None, pl.DataFrame]:
        return self._by_segment(as_polars(self.run.read_table("sweep.parquet")))

    @cached_property
    def clusters(self) -> dict[str | None, pl.DataFrame]:
        return self._by_segment(as_polars(self.run.read_table("clusters.parquet")))

    @cached_property
    def labels(self) -> dict[str | None, pl.DataFrame]:
        """The key, then the id, status, distance and confidence."""
        names, per, key = self.run.names, self.run.job.per, self.run.record["key"]
        columns = [*filter(None, [per]), *key, names.label, names.status, names.distance, names.confidence]
        rows = as_polars(pa.concat_tables(self.run.labels(list(dict.fromkeys(columns)))))
        return self._by_segment(pl.DataFrame({str(at): rows.get_column(name) for at, name in enumerate(columns)}))

    def _by_segment(self, rows: pl.DataFrame) -> dict[str | None, pl.DataFrame]:
        """Under --per, the first column has the segment's value."""
        if not self.run.job.per:
            return {None: rows}
        return {value: rows[positions, 1:] for value, positions in segment_positions(rows, rows.columns[0]).items()}


def restate_segments(
    run: Run, segments: Sequence[Segment], features: Features, baseline: Baseline
) -> Sequence[Clustering]:
    """The published clustering of each segment, whose rows must be those that were published."""
    assert baseline.published
    run.note(f"The rows are those of run {baseline.published.id}, so its clusters are kept, with no refit.")
    published = Published(baseline.published)

    def work(run: Run, segment: Segment) -> Clustering:
        return describe(run, restate(run, segment, features, baseline, published))

    return each_segment(run, segments, work)


@stage("restate", lambda _: "Kept the published model and labels.")
def restate(run: Run, segment: Segment, features: Features, baseline: Baseline, published: Published) -> Clustering:
    """Give each row the label that it has, and the model the evidence that it had."""
    model, (number, figures) = baseline.earlier_of(segment), published.figures[segment.value]
    if model is None or not figures["sweep"]:
        return apply_model(run, segment, model)
    assert baseline.earlier
    suffix, folder = f"-{number}" if run.job.per else "", published.run.folder
    positions, assignment, linkage = None, None, None
    has_tree = (folder / f"linkage{suffix}.parquet").exists()
    # A fit may know its own rows better than its rule does. Rows that are streamed were labelled by the rule.
    if has_tree or (
        not model.rule.is_soft and _LABEL_BYTES * segment.source.table.n_rows < run.workers.scratch.memory_limit
    ):
        keys = comparable(segment.table.frame(segment.source.key))
        positions, assignment = _assignment(keys, published.labels[segment.value], model)
        if has_tree:
            linkage = as_polars(published.run.read_table(f"linkage{suffix}.parquet")).cast(pl.Float64).to_numpy()
            leaves = positions_in(comparable(as_polars(published.run.read_table(f"leaves{suffix}.parquet"))), keys)
            positions, assignment = leaves, assignment.take(np.searchsorted(positions, leaves))
    fitted = Fitted(
        baseline.earlier.algorithm,
        _sweep(figures["sweep"], published.curves[segment.value]),
        Fit(model.rule, dict(model.params), figures["metrics"], assignment, linkage),
        model.transform,
        positions,
        _stability(figures["metrics"].get("stability"), published.clusters[segment.value], model),
    )
    clustering = label(run, Dataset(run, segment, features, model.transform), fitted)
    return replace(clustering, model=model, churn=Churn(compared=segment.table.n_rows - figures["unlabelled"]))


def _assignment(keys: pl.DataFrame, stored: pl.DataFrame, model: SegmentModel) -> tuple[np.ndarray, Assignment]:
    """The positions of the labelled rows, and what was published of them, in the rule's numbering."""
    rows = stored[positions_in(keys, comparable(stored[:, : keys.width]).cast(keys.schema))]
    positions = np.flatnonzero(rows.to_series(keys.width).to_numpy() != UNLABELLED)
    ids, status, distance, confidence = rows[positions].get_columns()[keys.width :]
    clusters = ids.replace_strict([*model.ids, NOISE], [*range(len(model.ids)), NOISE], return_dtype=pl.Int32)
    core = (status == "core").to_numpy() if status.is_in(["core", "border"]).any() else None
    return positions, Assignment(clusters.to_numpy(), distance.to_numpy(), confidence.to_numpy(), core=core)


def _sweep(record: dict[str, Any], curve: pl.DataFrame) -> Sweep:
    columns = {column.name: column.to_numpy() for column in curve if column.name != "chosen"}
    words = record["verdict"], record["reason"], tuple(record["runners_up"]), tuple(record["advice"])
    return Sweep(record["parameter"], columns, record["chosen"], *words)


def _stability(overall: float | None, clusters: pl.DataFrame, model: SegmentModel) -> Stability | None:
    """Its column is the first whose name ends so: a feature of such a name comes later."""
    if overall is None:
        return None
    each = np.full(len(model.ids), math.nan)
    each[np.argsort(model.ids)] = next(c for c in clusters if c.name.endswith("stability") and c.dtype.is_float())
    return Stability(overall, each)
