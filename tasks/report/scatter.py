"""The rows themselves, coloured by cluster."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from ...clustering.core.blocks import sample_indices
from ...clustering.core.method import NOISE, UNLABELLED
from ...data.meaning.attributes import is_embedding
from ...data.meaning.summary import Explained
from ...data.run.clustering import Description
from .charts import INK, PALETTE, Trace, chart, cluster_name, colour, label, largest, numbers
from .keys import key_texts
from .markup import Html, card, tag
from .profiles import largest_clusters, swatch, telling
from .projection import Axis, View, feature_axes, plain_dimensions, view

HEIGHT = 440
_POINTS = 2500  # SVG draws this many at once, and more would only hide each other
_PAIRS_POINTS = 3600  # over all the panels
_PAIRS_FEATURES = 5
_MOST_NAMED = 40  # clusters that get an entry in the legend, an ellipse, and rows kept from thinning
_MOST_SEPARATE = 120  # clusters that get a trace each
_KEY_LENGTH = 40
_ALONE = {"showlegend": True}  # what the layout gains outside the page, which has its own legend
_LEAST_KEPT = 8
_BINS = 60
_ELLIPSE_RADIUS = 2.448  # holds 95 % of a Gaussian in two dimensions
_LABEL_FONT = {"color": INK, "size": 15, "shadow": ", ".join(["0 0 3px white"] * 4)}  # a box would hide rows
_DOUBTFUL = 0.05  # a row with less doubt than this is drawn as certain


def scatters(description: Description, named: Sequence[Explained], n_rows: int) -> tuple[Html, Html | None]:
    """The clusters, and for a soft model the rows that it is unsure of."""
    sample, model = description.sample, description.model
    rows = _thinned(sample.clusters, _POINTS)
    seen, clusters = view(model.transform, sample, rows), sample.clusters[rows]
    caption = seen.caption + f" A sample of {len(rows):,} rows." * (len(rows) < n_rows)
    is_soft, doubt = (
        model.rule.is_soft and model.rule.n_clusters > 1,
        1 - np.nan_to_num(sample.confidence[rows], nan=1),
    )
    names = {each.id: each.name for each in named}
    if len(seen.axes) == 1:
        unsure = _plot(
            _points([*seen.axes, Axis(doubt, {})], clusters, names), [*seen.axes, Axis(doubt, {"title": "doubt"})]
        )
        doubts = card("Uncertainty", "Doubt is 1 less a row's highest membership.", unsure) if is_soft else None
        return card("Rows", caption, _histogram(seen.axes[0], clusters, names), legend(named, clusters)), doubts
    ellipses = list(_ellipses(description, seen))
    caption += " Each ellipse holds 95% of its Gaussian." * bool(ellipses)
    labels = list(_labels(seen.axes, clusters))
    points = _points(seen.axes, clusters, names, keys=key_texts(sample.keys[rows]))
    main = card("Rows", caption, _plot([*points, *ellipses], seen.axes, annotations=labels), legend(named, clusters))
    return main, _uncertainty(seen, clusters, names, doubt, ellipses) if is_soft else None


def legend(named: Sequence[Explained], clusters: np.ndarray) -> Html:
    """In the page and not the chart, so that long names wrap."""
    shown = largest_clusters(named, _MOST_NAMED)
    entries = [tag("span", swatch(each.id), each.name) for each in shown]
    entries += [tag("span", swatch(each), cluster_name(each)) for each in (NOISE, UNLABELLED) if each in clusters]
    return tag("p.legend", entries, len(shown) < len(named) and tag("span", f"and {len(named) - len(shown):,} more"))


def pairs(description: Description, named: Sequence[Explained]) -> Html | None:
    """Each of a few numbers against each other, in original units. Flags would put every row in one of four spots."""
    sample, transform, names = description.sample, description.model.transform, {each.id: each.name for each in named}
    plain = [
        position
        for position, (feature, _) in plain_dimensions(transform).items()
        if not is_embedding(feature) and _has_many_values(sample.original[:, position])
    ]
    shown = np.array(plain, int)[largest(telling(description)[plain], _PAIRS_FEATURES)].tolist()
    if len(shown) < 2 or (len(transform.centre) == 2 and transform.components is None):
        return None
    side = len(shown) - 1
    panels = list(combinations(range(side + 1), 2))
    rows = _thinned(sample.clusters, _PAIRS_POINTS // max(len(panels), 2))
    axes = feature_axes(transform, sample, shown, rows)
    traces = [
        trace | {"xaxis": f"x{_suffix(across)}", "yaxis": f"y{_suffix(down - 1)}", "showlegend": False}
        for across, down in panels
        for trace in _points([axes[across], axes[down]], sample.clusters[rows], names, shrink=0.75)
    ]
    layout = {}
    for index in range(side):
        start, stop = (index + 0.03) / side, (index + 0.97) / side
        layout[f"xaxis{_suffix(index)}"] = axes[index].layout | {
            "domain": [start, stop],
            "anchor": f"y{_suffix(side - 1)}",
        }
        layout[f"yaxis{_suffix(index)}"] = axes[index + 1].layout | {"domain": [1 - stop, 1 - start], "anchor": "x"}
    caption = "In original units."
    caption += f" The {len(shown)} features that part the clusters most." * (len(shown) < len(plain))
    drawn = chart(traces, max(HEIGHT, 155 * side + 60), plot_bgcolor="#f8f9fb", **layout)
    figure = card("Pairs of features", caption, drawn, legend(named, sample.clusters[rows]))
    return tag("div.wide", figure) if side > 2 else figure


def _has_many_values(values: np.ndarray) -> bool:
    known = values[~np.isnan(values)]
    return len(known) > 0 and bool(((known > known.min()) & (known < known.max())).any())


def _suffix(index: int) -> str:
    return str(index + 1) if index else ""


def _thinned(clusters: np.ndarray, size: int) -> np.ndarray:
    """Positions of about `size` rows, among which a small cluster keeps a few."""
    rng = np.random.default_rng(0)
    rows = sample_indices(len(clusters), size, rng)
    ids, counts = np.unique(clusters, return_counts=True)
    rare = ids[counts * size < _LEAST_KEPT * len(clusters)] if len(ids) <= _MOST_NAMED else ()
    kept = [rng.permutation(np.flatnonzero(clusters == cluster))[:_LEAST_KEPT] for cluster in rare]
    return np.unique(np.concatenate([rows, *kept]))


def _by_colour(clusters: np.ndarray, names: Mapping[int, str]) -> Iterator[tuple[int, Trace, np.ndarray]]:
    """Each cluster with its label and rows. If there are very many, those of one colour share a trace."""
    slots = clusters if len(names) <= _MOST_SEPARATE else np.where(clusters < 0, clusters, clusters % len(PALETTE))
    for slot in np.unique(slots):
        rows = np.flatnonzero(slots == slot)
        cluster = int(clusters[rows[0]])
        # Plotly reads a trace's name as a template, so users' text goes in its meta.
        heading = {"name": cluster_name(cluster), "meta": label(names.get(cluster, ""), None)}
        yield cluster, {"name": "several clusters", "meta": ""} if np.ptp(clusters[rows]) else heading, rows


def _points(
    axes: list[Axis],
    clusters: np.ndarray,
    names: Mapping[int, str],
    shrink: float = 1,
    sizes: np.ndarray | None = None,
    keys: Sequence[str] = (),
) -> list[Trace]:
    size, traces = shrink * float(np.interp(len(clusters), [50, 500, _POINTS], [9, 6, 4.5])), []
    for cluster, heading, rows in _by_colour(clusters, names):
        marker = {"color": colour(cluster), "size": size if sizes is None else sizes[rows].tolist(), "opacity": 0.8}
        marker |= {"symbol": "x-thin", "line": {"color": colour(cluster), "width": 1.5}} if cluster == NOISE else {}
        trace: Trace = {"mode": "markers", "x": numbers(axes[0].values[rows]), "y": numbers(axes[1].values[rows])}
        notes = [[label(keys[row], _KEY_LENGTH) for row in rows]] if keys else []
        notes += [list(map(cluster_name, clusters[rows].tolist()))] if np.ptp(clusters[rows]) else []
        trace |= {"text": list(map("<br>".join, zip(*notes, strict=True)))} if notes else {}
        hover = "<br>".join(["%{meta}", *["%{text}"] * bool(notes), *["%{x}, %{y}"] * ("title" in axes[0].layout)])
        traces.append(trace | heading | {"marker": {"line": {"width": 0}} | marker, "hovertemplate": hover})
    return traces


def _plot(traces: list[Trace], axes: list[Axis], **layout: Any) -> Html:
    return chart(traces, HEIGHT, xaxis=axes[0].layout, yaxis=axes[1].layout, meta=_ALONE, **layout)


def _labels(axes: list[Axis], clusters: np.ndarray) -> Iterator[dict[str, Any]]:
    """Each cluster's id, on its row that is nearest its median: the median of a ring is not on the ring."""
    points = np.column_stack([np.log10(a.values) if a.layout.get("type") == "log" else a.values for a in axes])
    placed = np.isfinite(points).all(1) & (clusters >= 0)
    ids = np.unique(clusters[placed]).tolist()
    font = _LABEL_FONT | ({"size": 11} if len(ids) > len(PALETTE) else {})
    for cluster in ids if len(ids) <= _MOST_SEPARATE else ():
        own = points[placed & (clusters == cluster)]
        offsets = (own - np.sort(own, axis=0)[len(own) // 2]) / np.maximum(np.ptp(own, axis=0), 1e-300)
        x, y = own[abs(offsets).sum(1).argmin()].tolist()
        yield {"x": x, "y": y, "text": f"<b>{cluster}</b>", "showarrow": False, "yshift": 12, "font": font}


def _ellipses(description: Description, seen: View) -> Iterator[Trace]:
    rule: Any = description.model.rule
    if seen.directions is None:
        return
    angles = np.linspace(0, 2 * np.pi, 61)
    circle = _ELLIPSE_RADIUS * np.column_stack([np.cos(angles), np.sin(angles)])
    for component in largest(rule.weights, _MOST_NAMED) if hasattr(rule, "covariances") else ():
        spread = rule.covariances[component]
        along = seen.directions.T * spread if rule.is_compact else seen.directions.T @ spread
        variances, turn = np.linalg.eigh(along @ seen.directions)
        outline = rule.means[component] @ seen.directions + circle * np.sqrt(np.maximum(variances, 0)) @ turn.T
        x, y = map(numbers, seen.place(outline).T)
        line = {"color": colour(int(description.model.ids[component])), "width": 1.5}
        yield {
            "name": "ellipse",
            "mode": "lines",
            "x": x,
            "y": y,
            "line": line,
            "hoverinfo": "skip",
            "showlegend": False,
        }


def _uncertainty(
    seen: View, clusters: np.ndarray, names: Mapping[int, str], doubt: np.ndarray, ellipses: list[Trace]
) -> Html:
    rows = np.flatnonzero(clusters != UNLABELLED)[:: 2 if len(clusters) > _POINTS // 2 else 1]
    sizes = np.where(doubt[rows] < _DOUBTFUL, 3.5, 4 + 18 * doubt[rows]).round(1)
    points = _points([Axis(axis.values[rows], axis.layout) for axis in seen.axes], clusters[rows], names, sizes=sizes)
    caption = f"The larger a row, the lower its highest membership. For {np.mean(doubt > 0.2):.0%} it is under 0.8."
    return card("Uncertainty", caption, _plot([*points, *ellipses], seen.axes))


def _histogram(axis: Axis, clusters: np.ndarray, names: Mapping[int, str]) -> Html:
    """Plotly stacks and bins the rows, so that the bins suit dates too."""
    logged = axis.layout.get("type") == "log"
    values = np.log10(axis.values) if logged else axis.values
    style = {"type": "histogram", "nbinsx": _BINS, "hoverinfo": "x+y+name"}
    bars = [
        {"x": numbers(values[rows]), "marker": {"color": colour(cluster)}, **heading, **style}
        for cluster, heading, rows in _by_colour(clusters, names)
    ]
    x_axis = {"title": f"log₁₀ {axis.layout['title']}"} if logged else axis.layout
    return chart(bars, HEIGHT, barmode="stack", bargap=0.05, meta=_ALONE, xaxis=x_axis, yaxis={"title": "rows"})
