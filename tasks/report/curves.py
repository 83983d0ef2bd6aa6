"""The sweep's curves, with the choice marked."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import polars as pl

from .charts import ACCENT, CHOICE, MUTED, PALETTE, Trace, chart, guide, numbers
from .markup import Html, card, definitions, folded, joined, side_by_side, table, tag
from .wording import aligned, cell, in_units, parameter_name

# In the order shown. A column that is not here is drawn after these, under its own name.
CRITERIA = {
    "merit": ("Merit", "What the choice maximised, at each K that it weighed. Higher is better."),
    "within_ss": ("Within sum of squares", "Look for the bend."),
    "stability": ("Stability", "Rows in clusters that last as eps grows. Higher is better."),
    "score": ("Score", "Higher is better."),
    "separation": ("Separation", "How far the clusters stand apart. Higher is better."),
    "silhouette": ("Silhouette", "Higher is better."),
    "elbow": ("Elbow", "Higher is a sharper bend."),
    "valleys": ("Valleys", "Dips in density between clusters."),
    "bic": ("BIC", "Higher is better."),
    "calinski_harabasz": ("Calinski-Harabasz", "Higher is better."),
    "davies_bouldin": ("Davies-Bouldin", "Lower is better."),
    "gap": ("Gap statistic", "Against a uniform box. Higher is better."),
    "validity": ("Density validity", "Separation against sparseness. Higher is better."),
    "clusters": ("Clusters", "How many there are."),
    "noise_share": ("Noise", "The share of rows in no cluster."),
    "largest_share": ("Largest cluster", "Its share of the rows."),
    "specks": ("Specks", "Clusters too small to matter."),
    "evidence": ("Evidence", "How long the clusters last, against chance."),
    "height": ("Merge height", "Look for a long drop."),
    "height_ratio": ("Height ratio", "How far the height grows before the next merge."),
    "stray_share": ("Strays", "The share of rows in no sizeable branch."),
    "objective": ("Objective", "What the fit minimises."),
    "resolution": ("Resolution", "The setting of modularity that gave these communities."),
    "log_likelihood": ("Log-likelihood", "It rises with K; BIC charges for that."),
}
_BY_MODEL = "bic_"
_HEIGHT = 190
_MOST_ROWS = 200
_MOST_TICKS = 5
_WIDE_RANGE = 20  # a radius or size that spans more than this factor gets a logarithmic axis


def criteria(curve: pl.DataFrame, parameter: str) -> list[str]:
    """The columns that make a curve of their own, the most telling first."""
    measured = [column.name for column in curve if column.dtype.is_numeric() and column.null_count() < len(column)]
    own = [name for name in measured if name != parameter and not name.startswith(_BY_MODEL) and name != "gap_error"]
    return [*(name for name in CRITERIA if name in own), *(name for name in own if name not in CRITERIA)]


def title(name: str) -> str:
    return CRITERIA[name][0] if name in CRITERIA else name.replace("_", " ").capitalize()


def curves(curve: pl.DataFrame, sweep: Mapping[str, Any], k_distances: np.ndarray | None) -> Html:
    """`curve` is one model's rows of sweep.parquet, and `sweep` its part of run.json."""
    parameter = sweep["parameter"]
    curve, names = curve.sort(parameter), criteria(curve, parameter)
    distances = None if k_distances is None else _k_distances(k_distances, sweep)
    if curve.height == 1:
        figures = definitions((title(name), _cells(curve[name])[0]) for name in names if name != "elbow")
        caption = "Only this value was tried. The sweep command draws the whole curve."
        return side_by_side(card(f"At {chosen_value(sweep)}", caption, figures), distances)
    panels = (_criterion(curve, name, sweep) for name in names)
    columns = [(name, _cells(curve[name][:_MOST_ROWS])) for name in (parameter, *names)]
    return joined(
        [
            tag("p.key", f"The dashed line and full dot mark {chosen_value(sweep)}; hollow dots are the runners-up."),
            side_by_side(distances, _bic_by_model(curve, sweep), kind="filling"),
            side_by_side(panels, kind="quarters"),
            folded("The sweep as a table", table(columns)),
        ]
    )


def chosen_value(sweep: Mapping[str, Any]) -> str:
    return f"{parameter_name(sweep['parameter'])} = {cell('', sweep['chosen'])}"


def _cells(values: pl.Series) -> list[str]:
    return [cell("share", value) for value in values] if values.name.endswith("_share") else aligned(values.to_list())


def _criterion(curve: pl.DataFrame, name: str, sweep: Mapping[str, Any]) -> Html:
    x, y = curve[sweep["parameter"]].to_numpy(), curve[name].cast(pl.Float64).to_numpy()
    line = _line(x, y, ACCENT)
    if f"{name}_error" in curve.columns:
        line["error_y"] = {"array": numbers(curve[f"{name}_error"].to_numpy()), "color": MUTED, "width": 0}
    caption = CRITERIA.get(name, ("", ""))[1]
    if f"{name}_sampled" in curve.columns and curve[f"{name}_sampled"].any():
        caption += " Measured on a sample."
    y_axis = _criterion_axis(curve[name])
    return card(title(name), caption, chart([line, *_marks(x, y, sweep)], _HEIGHT, yaxis=y_axis, **_along(x, sweep)))


def _criterion_axis(values: pl.Series) -> dict[str, Any]:
    if values.name.endswith("_share"):
        return {"tickformat": ".0%", "hoverformat": ".1%", "range": [-0.05, 1.05]}
    return {"dtick": 1, "range": [-0.3, 4.3]} if values.dtype.is_integer() and (values <= 4).all() else {}


def _bic_by_model(curve: pl.DataFrame, sweep: Mapping[str, Any]) -> Html | None:
    models = [column for column in curve if column.name.startswith(_BY_MODEL) and column.null_count() < len(column)]
    if not models:
        return None
    x = curve[sweep["parameter"]].to_numpy()
    lines = [
        _line(x, column.to_numpy(), shade) | {"name": column.name.removeprefix(_BY_MODEL), "hoverinfo": "x+y+name"}
        for column, shade in zip(models, PALETTE, strict=False)
    ]
    caption = "Higher is better. The letters are volume, shape and orientation: Equal, Variable or Identity."
    marks = _marks(x, curve["bic"].to_numpy(), sweep)
    return card("BIC by covariance model", caption, chart([*lines, *marks], 360, showlegend=True, **_along(x, sweep)))


def _k_distances(distances: np.ndarray, sweep: Mapping[str, Any]) -> Html:
    by_radius = sweep["parameter"] == "eps"
    line = _line(np.linspace(0, 1, len(distances)), distances, ACCENT) | {"mode": "lines"}
    caption = "Each row's distance to the farthest of its min_samples neighbours, in rising order."
    caption += f" Rows under the line, {chosen_value(sweep)}, are core rows." * by_radius
    axes = {"xaxis": {"title": "share of rows", "tickformat": ".0%"}, "yaxis": {"title": "scaled units"}}
    return card("k-distance", caption, chart([line], 260, shapes=[guide("y", sweep["chosen"])] * by_radius, **axes))


def _line(x: np.ndarray, y: np.ndarray, shade: str) -> Trace:
    style = {"line": {"color": shade, "width": 1.75}, "marker": {"size": 4.5}, "hoverinfo": "x+y"}
    return {"x": numbers(x), "y": numbers(y), "mode": "lines+markers" if len(x) <= 40 else "lines", **style}


def _marks(x: np.ndarray, y: np.ndarray, sweep: Mapping[str, Any]) -> Iterator[Trace]:
    for name, values, fill in (("runner-up", sweep["runners_up"], "white"), ("chosen", [sweep["chosen"]], CHOICE)):
        at, marker = np.isin(x, values), {"size": 8, "color": fill, "line": {"color": CHOICE, "width": 1.25}}
        style = {"mode": "markers", "marker": marker, "hoverinfo": "x+y+name", "showlegend": False}
        yield {"name": name, "x": numbers(x[at]), "y": numbers(y[at]), **style}


def _along(x: np.ndarray, sweep: Mapping[str, Any]) -> dict[str, Any]:
    parameter = sweep["parameter"]
    axis: dict[str, Any] = {"title": parameter_name(parameter) + in_units(parameter)}
    if parameter != "k" and 0 < _WIDE_RANGE * x.min() < x.max():
        axis |= {"type": "log", "tickvals": _round_ticks(x.min(), x.max()), "tickformat": "~g", "tickangle": 0}
    elif parameter == "k" and np.ptp(x) < 12:
        axis["dtick"] = 1
    return {"xaxis": axis, "shapes": [guide("x", sweep["chosen"])]}


def _round_ticks(low: float, high: float) -> list[float]:
    """At most _MOST_TICKS for a logarithmic axis. Plotly's own crowd a narrow chart."""
    powers = range(int(np.floor(np.log10(low))), int(np.ceil(np.log10(high))) + 1)
    for digits in ((1, 2, 5), (1, 3), (1,)):
        ticks = [tick for power in powers for digit in digits if low <= (tick := float(f"{digit}e{power}")) <= high]
        if len(ticks) <= _MOST_TICKS:
            break
    return ticks[:: -(-len(ticks) // _MOST_TICKS)]
