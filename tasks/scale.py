"""Scale: the features as the numbers that the algorithm sees."""

import math
from dataclasses import replace

import numpy as np
import polars as pl

from ..clustering.core.axes import principal_axes
from ..data.model.auto.scaling import automatic_transform
from ..data.model.column_profile import ColumnProfile
from ..data.model.features import Feature, scaling_of
from ..data.model.row_weights import stand_in_sample
from ..data.model.tails import quantiles
from ..data.model.transform import Transform
from ..data.run.dataset import Dataset
from ..data.run.run import Features, Run, Segment
from ..errors import InputError
from ..job import Job
from .stage import stage


@stage("scale", lambda data: f"{data.n_rows:,} rows in {data.transform.n_dimensions:,} dimension(s).")
def scale(run: Run, segment: Segment, features: Features) -> Dataset:
    """Learn the transform, and scale the rows that the sweep will see."""
    if not features.selected:
        raise InputError("No feature varies.")
    data = Dataset(run, segment, features, _transform(run.job, features))
    if data.n_rows == segment.table.n_rows and run.job.metric != "precomputed":  # else it may be past a method's limit
        _ = data.sample
    return data


def _transform(job: Job, features: Features) -> Transform:
    if job.metric == "precomputed":
        zeros = np.zeros(features.selected[0].width)
        return Transform(features.selected, zeros, zeros, zeros + 1, missing="fail")
    sample, scaling = stand_in_sample(features.sample, job.row_weight), scaling_of(job, features.selected)
    if scaling == "auto":
        ranges = {name: profile.high - profile.low for name, profile in features.profiles.items()}
        transform = automatic_transform(features.selected, sample, ranges, job.missing)
    else:
        transform = _plain_transform(job, features, sample, scaling)
    return _with_components(transform, sample, job) if job.pca else transform


def _plain_transform(job: Job, features: Features, sample: pl.DataFrame, scaling: str) -> Transform:
    """Means, deviations and ranges are those of all the rows; medians and quartiles, of the sample."""
    pieces = [_scaling(feature, features.profiles[feature.name], sample, scaling) for feature in features.selected]
    fill, centre = (np.concatenate([piece[index] for piece in pieces]) for index in (0, 1))
    divisors = [
        piece[2] / job.weight.get(feature.name, 1) for feature, piece in zip(features.selected, pieces, strict=True)
    ]
    widths = [feature.width for feature in features.selected]
    missing = "skip" if (job.metric, job.missing) == ("haversine", "impute") else job.missing  # half a place is none
    return Transform(features.selected, fill, centre, np.repeat(divisors, widths), missing=missing)


def _scaling(
    feature: Feature, column: ColumnProfile, sample: pl.DataFrame, scaling: str
) -> tuple[np.ndarray, np.ndarray, float]:
    """The feature's fill values and centres, and the one divisor that all its numbers share."""
    values = feature.bend(feature.encode(sample))
    values = values[~np.isnan(values[:, 0])]
    if not len(values):
        values = np.full((1, feature.width), 0.0 if feature.kind == "category" else column.mean)
    unmoved = np.zeros(feature.width)
    if feature.kind == "category":
        # Two rows of different levels are then as far apart as two random rows are, at most, in one number.
        return values.mean(0), unmoved, math.sqrt(2) if scaling == "range" else 1.0
    if feature.kind in ("list", "time"):
        # One divisor keeps an embedding's geometry, and gives the whole list the variance of one feature.
        mean, deviation = values.mean(0), math.sqrt(values.var(0).sum()) or column.deviation
        return (mean, unmoved, 1.0) if scaling == "none" else (mean, mean, deviation)
    lower, median, upper = quantiles(np.sort(values[:, 0]), 0.25, 0.5, 0.75)
    centre, divisor = {
        "zscore": (column.mean, column.deviation),
        "range": (column.low, column.high - column.low),
        "robust": (median, upper - lower or column.deviation),
        "none": (0.0, 1.0),
    }[scaling]
    return np.array([median]), np.array([centre]), divisor or column.high - column.low


def _with_components(transform: Transform, sample: pl.DataFrame, job: Job) -> Transform:
    X = transform.apply(sample).X
    # Cosine measures angles at the origin, so the origin must stay where it is.
    mean = np.zeros(X.shape[1]) if job.metric == "cosine" else X.mean(0)
    X -= mean
    if isinstance(job.pca, int) and job.pca > X.shape[1] and not job.per:
        raise InputError(f"--pca {job.pca} asks for more components than the {X.shape[1]} features. Lower it.")
    axes = principal_axes(X, job.pca or 1.0)
    return replace(transform, centre=transform.centre + mean * transform.scale, components=axes)
