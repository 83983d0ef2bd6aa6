"""Describe: each cluster in original units, the model's figures, and a labelled sample for the report."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from ..clustering.core.blocks import sample_indices
from ..clustering.core.moments import Moments
from ..clustering.scores.silhouette import silhouette_samples
from ..data.meaning.summary import COLUMNS
from ..data.model.model import SegmentModel
from ..data.run.clustering import Clustering, ClusterTotals, Description, LabelledSample
from ..data.run.run import Run, Segment, Source
from ..data.table.table import Table
from .stage import stage

_SAMPLE_ROWS = 10_000  # the silhouette is exact up to here; fewer rows are drawn from a table of over 16 dimensions
_OUTLIER_TAIL = 7.0  # a Gaussian cluster has under e^−7, or 0.1 %, of its rows beyond its reach


def _found(clustering: Clustering) -> str:
    silhouette = clustering.description.metrics["silhouette"] if clustering.description else None
    return "There is no silhouette." if silhouette is None else f"The silhouette is {silhouette:.2f}."


@stage("describe", _found)
def describe(run: Run, clustering: Clustering) -> Clustering:
    """Measure the clusters, score them, and complete the model with how far each one reaches."""
    model, totals = clustering.model, clustering.totals
    if not model or not totals:
        return clustering
    source, table, metric = clustering.segment.source, clustering.segment.table, model.rule.metric
    size = min(_SAMPLE_ROWS, int(_SAMPLE_ROWS * 4 / math.sqrt(model.transform.n_dimensions)))
    drawn = sample_indices(table.n_rows, size, np.random.default_rng(run.job.seed))
    is_whole = len(drawn) == table.n_rows
    positions = drawn if is_whole else np.union1d(drawn, totals.nearest[1, totals.sizes > 0].astype(np.int64))
    scaled = model.transform.apply(clustering.inputs.take(positions, model.transform.columns))
    drafts = clustering.drafts.take(positions, ["cluster", "confidence"])
    X, clusters = metric.prepare(scaled.X), drafts["cluster"].to_numpy()
    typical, farthest = _typical_and_farthest(X, clusters, totals.scaled.mean)
    if not len(model.reach):
        model = replace(model, sizes=totals.sizes, centroids=totals.scaled.mean, reach=_reach(totals.scaled, farthest))
    in_sample = (is_whole or np.isin(positions, drawn)) & (clusters >= 0)
    if metric.name != "precomputed":
        silhouette = _silhouettes(X, clusters, in_sample, model)
    elif clustering.fitted:
        silhouette = _silhouettes(X[:, positions], clusters, in_sample, model)
    else:  # the distances are to the fitted rows, not among these
        silhouette = np.full(len(X), np.nan)
    keys, order = _keys_at(source, table, positions), np.argsort(model.ids)
    metrics = _sums_of_squares(totals.scaled, order, metric.name != "precomputed") | {
        "silhouette": float(np.nanmean(silhouette)) if np.isfinite(silhouette).any() else None,
        "silhouette_sampled": not is_whole,
    }
    stability = None
    if clustering.fitted:
        overall, stability = clustering.fitted.stability or (math.nan, np.full(len(order), np.nan))
        metrics["stability"] = None if math.isnan(overall) else overall
    typical_keys = keys[pl.Series([row if row >= 0 else None for row in typical[order].tolist()], dtype=pl.UInt32)]
    rows = _cluster_table(clustering.segment, model, totals, stability, typical_keys)
    sample = LabelledSample(
        X, scaled.original, model.published(clusters), drafts["confidence"].to_numpy(), silhouette, keys
    )
    description = Description(model, rows, metrics, _standardised(totals.original)[order], sample)
    return replace(clustering, model=model, description=description)


def _silhouettes(X: np.ndarray, clusters: np.ndarray, chosen: np.ndarray, model: SegmentModel) -> np.ndarray:
    values, metric = np.full(len(X), np.nan), model.rule.metric
    if 1 < np.count_nonzero(np.bincount(clusters[chosen])) < chosen.sum():
        rows = X[chosen][:, chosen] if metric.name == "precomputed" else X[chosen]
        values[chosen] = silhouette_samples(rows, clusters[chosen], metric)
    return values


def _typical_and_farthest(X: np.ndarray, clusters: np.ndarray, means: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each cluster, the row nearest its mean, and how far from that its tail lies; −1 and 0 if it has no rows."""
    members = np.flatnonzero(clusters >= 0)
    distances = np.linalg.norm(X[members] - means[clusters[members]], axis=1)
    order, sizes = np.lexsort((distances, clusters[members])), np.bincount(clusters[members], minlength=len(means))
    seen, typical, farthest = sizes > 0, np.full(len(means), -1), np.zeros(len(means))
    firsts, tails = (sizes.cumsum() - sizes)[seen], np.ceil((sizes[seen] - 1) * (1 - math.exp(-_OUTLIER_TAIL)))
    typical[seen], farthest[seen] = members[order[firsts]], distances[order[firsts + tails.astype(int)]]
    return typical, farthest


def _reach(scaled: Moments, farthest: np.ndarray) -> np.ndarray:
    """As far as a Gaussian's rows would lie, or the sample's own tail if that is farther."""
    # Rounding must not make outliers of a cluster whose rows are all the same.
    return np.maximum(scaled.gaussian_reach(_OUTLIER_TAIL), farthest) + 1e-9 * np.linalg.norm(scaled.mean, axis=1)


def _sums_of_squares(scaled: Moments, order: np.ndarray, meaningful: bool) -> dict[str, Any]:
    within, total = scaled.squares.sum(1)[order], float(scaled.pooled().squares.sum())
    inertia = float(within.sum())
    figures = {
        "inertia": inertia,
        "total_ss": total,
        "between_ss": max(total - inertia, 0),
        "within_ss": within.tolist(),
    }
    return figures if meaningful else dict.fromkeys(figures)


def _standardised(original: Moments) -> np.ndarray:
    overall = original.pooled()
    known = (original.count > 0) & (overall.deviation > 0)
    return np.divide(original.mean - overall.mean, overall.deviation, out=np.zeros_like(original.mean), where=known)


def _keys_at(source: Source, table: Table, positions: np.ndarray) -> pl.DataFrame:
    keys = table.take(positions, source.key)
    uuids = [
        name for name in source.key if getattr(table.schema.field(name).type, "extension_name", "") == "arrow.uuid"
    ]
    return keys.with_columns(_uuid_text(keys[name]) for name in uuids) if uuids else keys


def _uuid_text(key: pl.Series) -> pl.Series:
    return key.bin.encode("hex").str.replace(r"(.{8})(.{4})(.{4})(.{4})", "$1-$2-$3-$4-")


def _cluster_table(
    segment: Segment, model: SegmentModel, totals: ClusterTotals, stability: np.ndarray | None, keys: pl.DataFrame
) -> pl.DataFrame:
    """A row for each cluster, by id, as `keys` are already."""
    order, label = np.argsort(model.ids), segment.source.names.label
    means = np.where(totals.original.count > 0, totals.original.mean, np.nan)[order]
    spreads = np.sqrt(totals.scaled.squares.sum(1) / np.maximum(totals.scaled.count[:, 0], 1e-300))
    figures = {label: model.ids, "size": totals.sizes, "share": totals.sizes / segment.table.n_rows, "spread": spreads}
    columns = [pl.Series(name, values[order]) for name, values in figures.items()]
    columns += [key.alias(f"typical_{key.name}") for key in keys]
    taken = {column.name.lower() for column in columns} | COLUMNS.keys()
    for feature, span in model.transform.spans:
        if feature.kind != "distances":
            name = f"{feature.name}_centre" if feature.name.lower() in taken else feature.name
            columns.append(feature.decode(means[:, span]).alias(name))
    if stability is not None:
        name = f"{label}_stability" if any(column.name.lower() == "stability" for column in columns) else "stability"
        columns.insert(len(figures), pl.Series(name, stability[order], nan_to_null=True))
    return pl.DataFrame(columns)
