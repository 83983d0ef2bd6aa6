"""What each cluster is like, in original units and against the table as a whole."""

from collections.abc import Iterable

import numpy as np
import polars as pl

from ...data.run.clustering import ClusterTotals, Description
from .charts import chart, colour, largest, named_ticks
from .markup import Html, card, table, tag, the_rest
from .wording import aligned, cell

_MOST_CLUSTERS = 40
_TABLE_FEATURES = 12
_MAP_FEATURES = 40
_MAP_RANGE = 2  # standard deviations at which the colour is full, so that one far cluster does not wash out the rest
_MOST_WRITTEN = 16  # columns of the heat map that leave room for numbers in the cells
_DIVERGING = [[0, "#4a7fc1"], [0.5, "#f8f9fa"], [1, "#e0664f"]]


def telling(description: Description) -> np.ndarray:
    """For each encoded number, the share of its variance that lies between clusters."""
    sizes = description.clusters.to_series(1).to_numpy()
    return sizes @ description.standardised**2 / max(sizes.sum(), 1)


def profiles(description: Description, totals: ClusterTotals) -> Html | None:
    clusters, transform = description.clusters, description.model.transform
    if not clusters.height:
        return None
    shown = clusters[largest(clusters.to_series(1), _MOST_CLUSTERS)]
    # The features are the last columns, under other names where their own were taken.
    spans = [(feature, span) for feature, span in transform.spans if feature.kind != "distances"]
    first = clusters.width - len(spans)
    strength, overall = telling(description), totals.original.pooled()
    overall_mean = np.where(overall.count > 0, overall.mean, np.nan)
    described = [
        words if size else "no rows" for words, size in zip(shown.to_series(4), shown.to_series(1), strict=True)
    ]
    simple = [index for index, (feature, _) in enumerate(spans) if feature.kind != "list"]
    chosen = [simple[i] for i in largest([strength[spans[index][1]].max() for index in simple], _TABLE_FEATURES)]
    columns: list[tuple[str, list[str]]] = [
        (shown.columns[0], [*map(swatch, shown.to_series(0)), "all"]),
        ("rows", [f"{size:,}" for size in (*shown.to_series(1), clusters.to_series(1).sum())]),
        ("share", [*share_bars(shown.to_series(0), shown.to_series(2)), cell("share", clusters.to_series(2).sum())]),
        *[("description", [*described, ""])] * any(described),
    ]
    for index in chosen:
        feature, span = spans[index]
        means = (*shown.to_series(first + index), feature.decode(overall_mean[:, span])[0])
        columns.append((feature.name, aligned(means)))
    columns.append(("spread", [*aligned(shown.to_series(3).to_list()), ""]))
    for key in map(shown.to_series, range(5, first)):
        columns.append((key.name.replace("_", " ", 1), [*(cell(key.name, value) for value in key), ""]))
    caption = "Means in original units. Spread is the typical distance from the mean, in scaled units."
    caption += the_rest(shown.height, clusters.height, "clusters", "clusters.parquet")
    caption += the_rest(len(chosen), len(spans), "features", "clusters.parquet")
    return card("Profiles", caption, tag("div.totalled", table(columns, words=[0, 3] if any(described) else [0])))


def strata(rows: pl.DataFrame) -> Html:
    """For folds that were stratified by columns, with no model."""
    shown = rows[largest(rows["size"], _MOST_CLUSTERS)]
    ids = shown.to_series(0)
    columns: list[tuple[str, Iterable[str]]] = [
        (ids.name, list(map(swatch, ids))),
        *((column.name, [str(value) for value in column]) for column in shown.get_columns()[2:]),
        ("rows", [f"{size:,}" for size in shown["size"]]),
        ("share", share_bars(ids, shown["size"] / rows["size"].sum())),
    ]
    caption = the_rest(shown.height, rows.height, "strata", "clusters.parquet")
    return card("Sizes", caption, table(columns, words=range(shown.width - 1)))


def heat_map(description: Description) -> Html | None:
    features, clusters = description.model.transform.features, description.clusters
    rows = largest(clusters.to_series(1), min(_MOST_CLUSTERS, int((clusters.to_series(1) > 0).sum())))
    if len(rows) < 2 or features[0].kind == "distances":
        return None
    names = [name for feature in features for name in feature.dimensions]
    columns = largest(telling(description), _MAP_FEATURES)
    cells = {
        "type": "heatmap",
        "z": (description.standardised[np.ix_(rows, columns)].round(2) + 0.0).tolist(),
        **{"zmin": -_MAP_RANGE, "zmax": _MAP_RANGE, "colorscale": _DIVERGING, "xgap": 2, "ygap": 2},
        "colorbar": {"thickness": 10, "outlinewidth": 0, "dtick": _MAP_RANGE},
        "hovertemplate": "cluster %{y}, %{x}: %{z:+.2f}<extra></extra>",
        "texttemplate": "%{z:+.1f}" if len(columns) <= _MOST_WRITTEN else "",
        "textfont": {"size": 11},
    }
    x_axis = named_ticks([names[column] for column in columns])
    y_axis = named_ticks(list(map(str, clusters.to_series(0)[rows]))) | {"autorange": "reversed", "title": "cluster"}
    caption = "Each cluster's mean less that of all the clusters, in standard deviations."
    caption += f" The {len(columns)} features that part the clusters most." * (len(columns) < len(names))
    height = min(30 * len(rows), 18 * len(rows) + 120) + (70 if len(columns) <= 8 else 130)
    return card("Standardised means", caption, chart([cells], height, xaxis=x_axis, yaxis=y_axis))


def swatch(cluster: int) -> Html:
    return tag("span.cluster", tag("i", style=f"background:{colour(cluster)}"), str(cluster))


def share_bars(ids: Iterable[int], shares: pl.Series) -> list[Html]:
    widths = 56 * shares.to_numpy() / (shares.to_numpy().max() or 1)
    return [
        tag("span.share", tag("i", style=f"width:{width:.0f}px;background:{colour(cluster)}"), tag("b", f"{share:.1%}"))
        for cluster, share, width in zip(ids, shares, widths, strict=True)
    ]
