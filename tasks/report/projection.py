"""Where a chart puts each row: on the features, on the plane that shows most of their spread, or on a map."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from ...clustering.core.axes import leading_axes
from ...data.model.features import Feature
from ...data.model.transform import Transform
from ...data.run.clustering import LabelledSample
from .charts import label, labels

_MILLISECONDS_PER_DAY = 86_400e3
_DIRECTIONS = 16  # the components are exact up to this many dimensions, and close beyond
_PASSES = 2
# With this many features or clusters, a plane that shows less than this share of the variance gives way to a map.
_WIDE, _MANY = 40, 20
_ENOUGH_SHOWN = 0.5
_PLAIN_KINDS = ("number", "boolean", "date", "timestamp", "duration", "list")


class Axis(NamedTuple):
    values: np.ndarray  # one for each row
    layout: dict[str, Any]


class View(NamedTuple):
    axes: list[Axis]  # one or two
    caption: str
    directions: np.ndarray | None  # (dimensions, 2): the plane, in scaled units; None for a map, which is not flat
    place: Callable[[np.ndarray], np.ndarray]  # from points in that plane, (n, 2), to the chart's coordinates


def plain_dimensions(transform: Transform) -> dict[int, tuple[Feature, str]]:
    """The encoded numbers that make sense along an axis, by position."""
    return {
        position: (feature, name)
        for feature, span in transform.spans
        if feature.kind in _PLAIN_KINDS
        for position, name in enumerate(feature.dimensions, span.start)
    }


def feature_axes(
    transform: Transform, sample: LabelledSample, positions: Sequence[int], rows: np.ndarray
) -> list[Axis]:
    """For some of the `plain_dimensions`, in original units."""
    plain = plain_dimensions(transform)
    titles = labels([plain[position][1] for position in positions])
    return [_axis(plain[at][0], title, sample.original[rows, at]) for at, title in zip(positions, titles, strict=True)]


def _axis(feature: Feature, title: str, values: np.ndarray) -> Axis:
    layout = {"title": title + " (seconds)" * (feature.kind == "duration")}
    if feature.kind in ("date", "timestamp"):
        layout["type"] = "date"
    elif feature.log_knee and not (values <= 0).any():
        layout["type"] = "log"
    return Axis(values * _unit(feature), layout)


def view(transform: Transform, sample: LabelledSample, rows: np.ndarray) -> View:
    plain = plain_dimensions(transform)
    if len(plain) == len(transform.centre) <= 2 and transform.components is None:
        axes = feature_axes(transform, sample, list(plain), rows)
        return View(axes, "In original units.", np.eye(len(axes)), lambda points: _unscaled(transform, points))
    if sorted(each.kind for each in transform.features) == ["latitude", "longitude"]:
        return _places(transform, sample.original[rows])
    if transform.features[0].kind == "distances":
        return _scaling(sample.X[rows])
    X = sample.X[rows]
    mean = X.mean(0)
    X -= mean
    directions = _principal_directions(X)
    scores, total = X @ directions, np.einsum("ij,ij", X, X) or 1
    is_crowded = sum(each.length for each in transform.features) >= _WIDE or len(np.unique(sample.clusters)) > _MANY
    if is_crowded and (scores**2).sum() < _ENOUGH_SHOWN * total:
        return _map(X)
    axes = [
        Axis(column, {"title": f"component {number} ({column @ column / total:.0%} of variance)"})
        for number, column in enumerate(scores.T, 1)
    ]
    caption = "On the principal components of the scaled features, where clusters that are apart may still overlap."
    return View(_to_scale(axes), caption, directions, lambda points: points - mean @ directions)


def _places(transform: Transform, original: np.ndarray) -> View:
    """Longitude across and latitude up, each to the scale that it has at the rows' middle latitude."""
    spans = sorted(transform.spans, key=lambda pair: pair[0].kind, reverse=True)
    across, up = (Axis(each.decode(original[:, span]).to_numpy(), {"title": label(each.name)}) for each, span in spans)
    stretch = 1 / max(np.cos(np.radians(np.nanmedian(up.values))), 0.1)
    up.layout.update(scaleanchor="x", scaleratio=float(stretch))
    return View([across, up], "In degrees.", None, lambda points: points)


def _map(X: np.ndarray) -> View:
    from ...clustering.graph.layout import neighbour_map

    blank = {"showticklabels": False, "showgrid": False}
    caption = (
        "A map that keeps each row near its neighbours. The sizes of islands, and the gaps between them, mean little."
    )
    return View([Axis(column, blank) for column in neighbour_map(X).T], caption, None, lambda points: points)


def _scaling(distances: np.ndarray) -> View:
    """Classical scaling (Torgerson 1952), from some items' distances to all of them."""
    products = distances**2
    products -= products.mean(0)
    products -= products.mean(1, keepdims=True)
    scores = products @ _principal_directions(products) / 2
    lengths = np.linalg.norm(scores, axis=0)
    scores *= (len(products) / products.shape[1]) ** 0.25 / np.sqrt(np.where(lengths > 0, lengths, 1))
    axes = [Axis(column, {"title": f"coordinate {number}"}) for number, column in enumerate(scores.T, 1)]
    return View(
        _to_scale(axes), "Placed by classical scaling, to keep the given distances.", np.eye(2), lambda points: points
    )


def _to_scale(axes: list[Axis]) -> list[Axis]:
    """A unit is as long upwards as across, since both axes are distances."""
    return [axes[0], *(Axis(axis.values, axis.layout | {"scaleanchor": "x"}) for axis in axes[1:])]


def _principal_directions(X: np.ndarray) -> np.ndarray:
    """The first two, of centred rows."""
    basis = np.eye(X.shape[1])
    if X.shape[1] > _DIRECTIONS and len(X) > 1:
        basis = leading_axes(X, _DIRECTIONS, _PASSES, np.random.default_rng(0))
    scores = X @ basis
    scores /= abs(scores).max() or 1
    directions = basis @ np.linalg.eigh(scores.T @ scores).eigenvectors[:, :-3:-1]
    return directions * np.where(directions.sum(0) < 0, -1, 1)  # or tomorrow's chart might be today's mirror image


def _unscaled(transform: Transform, points: np.ndarray) -> np.ndarray:
    values = points * transform.scale + transform.centre
    for feature, span in transform.spans:
        if feature.log_knee:
            values[:, span] = np.copysign(feature.log_knee * np.expm1(abs(values[:, span])), values[:, span])
        values[:, span] *= _unit(feature)
    return values


def _unit(feature: Feature) -> float:
    return _MILLISECONDS_PER_DAY if feature.kind in ("date", "timestamp") else 1
