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
from ..data.run.run import Run, Source
from ..data.table.frames import as_polars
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
    positions = np.union1d(drawn, totals.nearest[1, totals.sizes > 0].astype(np.int64))
    scaled = model.transform.apply(clustering.inputs.take(positions, model.transform.columns))
    drafts = clustering.drafts.take(positions, ["cluster", "confidence"])
    X, clusters = metric.prepare(scaled.X), drafts["cluster"].to_numpy()
    members = np.flatnonzero(clusters >= 0)
    distances = np.linalg.norm(X[members] - totals.scaled.mean[clusters[members]], axis=1)
    ranked = pl.DataFrame({"cluster": clusters[members], "distance": distances, "position": positions[members]})
    by_cluster = (
        ranked.group_by("cluster")
        .agg(
            typical=pl.col("position").sort_by("distance", "position").first(),
            farthest=pl.col("distance").quantile(1 - math.exp(-_OUTLIER_TAIL), "higher"),
        )
        .sort("typical")
    )
    if not len(model.reach):
        model = replace(
            model, sizes=totals.sizes, centroids=totals.scaled.mean, reach=_reach(totals.scaled, by_cluster)
        )
    in_sample = np.isin(positions, drawn) & (clusters >= 0)
    if metric.name != "precomputed":
        silhouette = _silhouettes(X, clusters, in_sample, model)
    elif clustering.fitted:
        silhouette = _silhouettes(X[:, positions], clusters, in_sample, model)
    else:  # the distances are to the fitted rows, not among these
        silhouette = np.full(len(X), np.nan)
    standardised, keys = _standardised(totals.original), _keys_at(source, table, positions)
    profiles = _profiles(
        source, model, totals, table.n_rows, _typical_keys(keys, positions, by_cluster, model.rule.n_clusters)
    )
    metrics = _sums_of_squares(totals.scaled, np.argsort(model.ids), metric.name != "precomputed") | {
        "silhouette": float(np.nanmean(silhouette)) if np.isfinite(silhouette).any() else None,
        "silhouette_sampled": len(drawn) < table.n_rows,
    }
    if clustering.fitted:
        overall, each = clustering.fitted.stability or (math.nan, np.full(len(model.ids), np.nan))
        metrics["stability"] = None if math.isnan(overall) else overall
        name = f"{source.names.label}_stability" if "stability" in map(str.lower, profiles.columns) else "stability"
        column = pl.Series(name, each[np.argsort(model.ids)], nan_to_null=True)
        profiles = profiles.insert_column(profiles.get_column_index("spread") + 1, column)
    sample = LabelledSample(
        X, scaled.original, model.published(clusters), drafts["confidence"].to_numpy(), silhouette, keys
    )
    description = Description(model, profiles, metrics, standardised[np.argsort(model.ids)], sample)
    return replace(clustering, model=model, description=description)


def _silhouettes(X: np.ndarray, clusters: np.ndarray, chosen: np.ndarray, model: SegmentModel) -> np.ndarray:
    values, metric = np.full(len(X), np.nan), model.rule.metric
    if 1 < len(np.unique(clusters[chosen])) < chosen.sum():
        rows = X[chosen][:, chosen] if metric.name == "precomputed" else X[chosen]
        values[chosen] = silhouette_samples(rows, clusters[chosen], metric)
    return values


def _reach(scaled: Moments, by_cluster: pl.DataFrame) -> np.ndarray:
    """As far as a Gaussian's rows would lie, or the sample's own tail if that is farther."""
    reach, seen = scaled.gaussian_reach(_OUTLIER_TAIL), by_cluster["cluster"].to_numpy()
    reach[seen] = np.maximum(reach[seen], by_cluster["farthest"].to_numpy())
    # Rounding must not make outliers of a cluster whose rows are all the same.
    return reach + 1e-9 * np.linalg.norm(scaled.mean, axis=1)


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
    rows = table.take_arrow(positions, source.key)
    is_uuid = {field.name for field in rows.schema if getattr(field.type, "extension_name", "") == "arrow.uuid"}
    return pl.DataFrame([_uuid_text(key) if key.name in is_uuid else key for key in as_polars(rows)])


def _typical_keys(keys: pl.DataFrame, positions: np.ndarray, by_cluster: pl.DataFrame, n_clusters: int) -> pl.DataFrame:
    """The key of the row nearest each cluster's mean; null for an empty cluster."""
    row_of = np.full(n_clusters, np.nan)
    row_of[by_cluster["cluster"].to_numpy()] = np.searchsorted(positions, by_cluster["typical"].to_numpy())
    return keys[pl.Series(row_of).fill_nan(None).cast(pl.UInt32)]


def _uuid_text(key: pl.Series) -> pl.Series:
    return key.bin.encode("hex").str.replace(r"(.{8})(.{4})(.{4})(.{4})", "$1-$2-$3-$4-")


def _profiles(
    source: Source,
    model: SegmentModel,
    totals: ClusterTotals,
    n_rows: int,
    keys: pl.DataFrame,
) -> pl.DataFrame:
    sizes, transform = totals.sizes, model.transform
    means = np.where(totals.original.count > 0, totals.original.mean, np.nan)
    columns = [
        pl.Series(source.names.label, model.ids),
        pl.Series("size", sizes),
        pl.Series("share", sizes / n_rows),
        pl.Series("spread", np.sqrt(totals.scaled.squares.sum(1) / np.maximum(totals.scaled.count[:, 0], 1e-300))),
        *(key.alias(f"typical_{key.name}") for key in keys),
    ]
    taken = {column.name.lower() for column in columns} | COLUMNS.keys()
    for feature, span in transform.spans:
        if feature.kind != "distances":
            name = f"{feature.name}_centre" if feature.name.lower() in taken else feature.name
            columns.append(feature.decode(means[:, span]).alias(name))
    return pl.DataFrame(columns)[np.argsort(model.ids)]
