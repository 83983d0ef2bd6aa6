"""Describe: each cluster in original units, the model's figures, and a labelled sample for the report."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from ..clustering.core.blocks import sample_indices
from ..clustering.core.moments import Moments
from ..clustering.scores.silhouette import silhouette_samples
from ..data.model.model import SegmentModel
from ..data.model.transform import Transform
from ..data.run.clustering import Clustering, ClusterTotals, Description, LabelledSample
from ..data.run.run import Run, Source
from ..data.table.sampling import rows_at
from ..data.table.table import Table, as_polars
from .stage import stage

_SAMPLE_ROWS = 10_000  # the silhouette is exact up to here; fewer rows are drawn from a table of over 16 dimensions
_NOTABLE_DEVIATIONS = 0.5  # how far a cluster's mean must be from the table's to be called high or low
_TRAITS = 3
_OUTLIER_TAIL = 7.0  # a Gaussian cluster has under e^−7, or 0.1 %, of its rows beyond its reach
_WORDS = {"date": ("early", "late"), "timestamp": ("early", "late"), "duration": ("short", "long")}


def _found(clustering: Clustering) -> str:
    described = clustering.description.clusters["description"].to_list() if clustering.description else []
    return f"Clusters: {'; '.join(described[:8]) or 'nothing to say'}."


@stage("describe", _found)
def describe(run: Run, clustering: Clustering) -> Clustering:
    """Profile the clusters, score them, and complete the model with how far each one reaches."""
    model, totals, workers = clustering.model, clustering.totals, run.workers
    if not model or not totals:
        return clustering
    source, table, metric = clustering.segment.source, clustering.segment.table, model.rule.metric
    size = min(_SAMPLE_ROWS, int(_SAMPLE_ROWS * 4 / math.sqrt(model.transform.n_dimensions)))
    drawn = sample_indices(table.n_rows, size, np.random.default_rng(run.job.seed))
    positions = np.union1d(drawn, totals.nearest[1, totals.sizes > 0].astype(np.int64))
    scaled = model.transform.apply(as_polars(rows_at(clustering.inputs, positions, model.transform.columns, workers)))
    drafts = as_polars(rows_at(clustering.drafts, positions, ["cluster", "confidence"], workers))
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
    standardised = _standardised(totals.original)
    profiles = _profiles(
        source, model, totals, standardised, table.n_rows, _typical_keys(run, source, table, by_cluster, model)
    )
    metrics = _sums_of_squares(totals.scaled, np.argsort(model.ids), metric.name != "precomputed") | {
        "silhouette": float(np.nanmean(silhouette)) if np.isfinite(silhouette).any() else None,
        "silhouette_sampled": len(drawn) < table.n_rows,
    }
    sample = LabelledSample(X, scaled.original, model.published(clusters), drafts["confidence"].to_numpy(), silhouette)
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


def _typical_keys(
    run: Run, source: Source, table: Table, by_cluster: pl.DataFrame, model: SegmentModel
) -> pl.DataFrame:
    """The key of the row nearest each cluster's mean; null for an empty cluster."""
    positions = by_cluster["typical"].to_numpy()
    rows = rows_at(table, positions if len(positions) else np.zeros(1, int), source.key, run.workers)
    row_of = np.full(model.rule.n_clusters, np.nan)
    row_of[by_cluster["cluster"].to_numpy()] = np.arange(len(positions))
    keys = as_polars(rows)[pl.Series(row_of).fill_nan(None).cast(pl.UInt32)]
    is_uuid = {field.name for field in rows.schema if getattr(field.type, "extension_name", "") == "arrow.uuid"}
    return pl.DataFrame([_uuid_text(key) if key.name in is_uuid else key for key in keys])


def _uuid_text(key: pl.Series) -> pl.Series:
    return key.bin.encode("hex").str.replace(r"(.{8})(.{4})(.{4})(.{4})", "$1-$2-$3-$4-")


def _profiles(
    source: Source,
    model: SegmentModel,
    totals: ClusterTotals,
    standardised: np.ndarray,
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
        pl.Series("description", _descriptions(transform, standardised), pl.String).set(
            pl.Series(sizes == 0), "no rows"
        ),
        *(key.alias(f"typical_{key.name}") for key in keys),
    ]
    taken = {column.name.lower() for column in columns}
    for feature, span in transform.spans:
        if feature.kind != "distances":
            name = f"{feature.name}_centre" if feature.name.lower() in taken else feature.name
            columns.append(feature.decode(means[:, span]).alias(name))
    return pl.DataFrame(columns)[np.argsort(model.ids)]


def _descriptions(transform: Transform, standardised: np.ndarray) -> list[str]:
    """Such as "high Murder, low UrbanPop": the few features in which each cluster differs most from the table."""
    words: list[tuple[str | None, str | None]] = []  # for a mean below the table's, and above it
    for feature in transform.features:
        low, high = _WORDS.get(feature.kind, ("low", "high"))
        if feature.kind == "category":
            other = feature.other_level and f"{feature.name} {feature.other_level}"
            words += [(other, f"{feature.name} {level}") for level in feature.levels]
        elif feature.kind == "boolean":
            words.append((f"not {feature.name}", feature.name))
        else:
            plain = feature.width == 1 and feature.kind not in ("list", "distances")
            words += [(f"{low} {feature.name}", f"{high} {feature.name}") if plain else (None, None)] * feature.width
    sayable = np.array([[word is not None for word in pair] for pair in words])
    strength = abs(standardised) * np.where(standardised > 0, sayable[:, 1], sayable[:, 0])
    strongest = np.argsort(-strength, axis=1, kind="stable")[:, :_TRAITS]
    fallback = "close to the average" if sayable.any() else ""
    return [
        ", ".join(str(words[j][int(row[j] > 0)]) for j in top if sizes[j] >= _NOTABLE_DEVIATIONS) or fallback
        for row, sizes, top in zip(standardised, strength, strongest, strict=True)
    ]
