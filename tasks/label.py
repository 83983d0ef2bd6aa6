"""Label: a cluster for every row, and each cluster's statistics, in one pass."""

from dataclasses import replace
from functools import partial, reduce
from itertools import pairwise
from operator import add

import numpy as np
import polars as pl
import pyarrow as pa

from ..clustering.core.method import NOISE, UNLABELLED, Assignment
from ..clustering.core.moments import Moments
from ..data.model.model import SegmentModel, Status, unlabelled
from ..data.model.row_weights import row_weights, with_weight
from ..data.model.transform import Scaled
from ..data.run.clustering import Clustering, ClusterTotals, Fitted
from ..data.run.dataset import Dataset
from ..data.run.run import Run, Segment
from ..data.table.parts import Part
from ..data.table.scratch import Scratch
from ..data.table.table import Table, within
from .stage import stage

Known = tuple[np.ndarray, Assignment]  # some rows' positions, and what the fit said of them


def _found(clustering: Clustering) -> str:
    if not clustering.totals:
        return "There is no model for these rows."
    imputed, noise, unlabelled = clustering.totals.counts
    return f"{clustering.totals.sizes.sum():,} clustered, {imputed:,} imputed, {noise:,} noise, {unlabelled:,} left."


@stage("label", _found)
def label(run: Run, data: Dataset, fitted: Fitted) -> Clustering:
    """Apply the new model to every row that the fit has not labelled already."""
    fit, segment = fitted.fit, data.segment
    known = None if fitted.positions is None or fit.assignment is None else (fitted.positions, fit.assignment)
    clustering = _labelled(run, segment, data.inputs, SegmentModel(fitted.transform, fit.rule, fit.params), known)
    leaves = segment.table.take_arrow(known[0], segment.source.key) if known and fit.linkage is not None else None
    return replace(clustering, fitted=fitted, leaves=leaves)


@stage("apply model", _found)
def apply_model(run: Run, segment: Segment, model: SegmentModel | None) -> Clustering:
    """Label rows with a model that another run fitted. With none, they are left unlabelled."""
    return _labelled(run, segment, segment.table, model, None)


def _labelled(run: Run, segment: Segment, inputs: Table, model: SegmentModel | None, known: Known | None) -> Clustering:
    # Memberships of many clusters can take far more memory than the rows do.
    row_bytes = 8 * model.rule.n_clusters if model and model.rule.is_soft else 0
    table, inputs = segment.table.with_room(row_bytes), inputs.with_room(row_bytes)
    own = [_known_within(known, start, stop) for start, stop in pairwise([*inputs.starts, inputs.n_rows])]
    label_part = partial(_label_part, model, run.job.row_weight, table.scratch)
    schemas, parts, totals = zip(*inputs.map(label_part, inputs.starts, own), strict=True)
    drafts = Table(table.name, schemas[0], parts, table.workers)
    return Clustering(replace(segment, table=table), inputs, drafts, model, reduce(add, totals) if model else None)


def _known_within(known: Known | None, start: int, stop: int) -> Known | None:
    if known is None:
        return None
    span = within(known[0], start, stop)
    return known[0][span] - start, Assignment(*(None if column is None else column[span] for column in known[1]))  # type: ignore[arg-type]


def _label_part(
    model: SegmentModel | None, weight: str | None, scratch: Scratch, part: Part, first: int, known: Known | None
) -> tuple[pa.Schema, Part, ClusterTotals | None]:
    drafts, total = [] if model else [unlabelled(part.n_rows, Status.NO_MODEL_FOR_SEGMENT)], None
    if model:
        inputs = part.frame(with_weight(model.transform.columns, weight))
        weights = row_weights(inputs, weight)

        def label_chunk(scaled: Scaled, start: int) -> tuple[pl.DataFrame, ClusterTotals]:
            draft = model.assign(scaled, _known_within(known, start, start + len(scaled.X)))
            own = None if weights is None else weights[start : start + len(scaled.X)]
            return draft, _totals(model, scaled, draft, first + start, own)

        for draft, totals in model.transform.in_chunks(inputs, label_chunk):
            drafts.append(draft)
            total = totals if total is None else total + totals
    rows = pl.concat(drafts).to_arrow()
    return rows.schema, scratch.keep(rows, like=part), total


def _totals(
    model: SegmentModel, scaled: Scaled, draft: pl.DataFrame, first: int, weights: np.ndarray | None
) -> ClusterTotals:
    clusters, n_clusters = draft["cluster"].to_numpy(), model.rule.n_clusters
    distances, status = np.fmin(draft["distance"].to_numpy(), np.finfo(float).max), draft["status"].to_numpy()
    # Two spare columns at the end take the noise and the unlabelled rows.
    nearest = np.full((2, n_clusters + 2), np.inf)
    np.minimum.at(nearest[0], clusters, distances)
    best = np.flatnonzero(distances == nearest[0, clusters])
    np.minimum.at(nearest[1], clusters[best], (first + best).astype(float))
    transform, X = model.transform, model.rule.metric.prepare(scaled.X)
    original = Moments.of(scaled.original, clusters, n_clusters, weights)
    follows = X is scaled.X and scaled.is_linear
    return ClusterTotals(
        original,
        original.scaled(transform.centre, transform.scale) if follows else Moments.of(X, clusters, n_clusters, weights),
        nearest[:, :n_clusters],
        np.array([(status == Status.IMPUTED).sum(), (clusters == NOISE).sum(), (clusters == UNLABELLED).sum()]),
        np.bincount(clusters - UNLABELLED, minlength=n_clusters - UNLABELLED)[-UNLABELLED:],
        int(scaled.wild.sum()),
    )
