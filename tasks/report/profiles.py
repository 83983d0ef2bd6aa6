"""What each cluster is like, in original units and against the table as a whole."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import polars as pl

from ...data.meaning.attributes import is_embedding
from ...data.meaning.profiles import OTHER
from ...data.meaning.summary import Explained, Meaning
from ...data.meaning.traits import YES
from ...data.meaning.values import in_words, percent, short_levels
from ...data.run.clustering import Description
from .charts import chart, colour, label, largest, named_ticks
from .keys import typical_keys
from .markup import Html, card, table, tag, the_rest
from .wording import aligned

Row = dict[str, Any]  # of profiles.parquet
Column = dict[int, list[Row]]  # by stratum: one row for a number, and one for each level of a category

_MOST_CLUSTERS = 40
_TABLE_COLUMNS = 16
_MAP_FEATURES = 24
_MAP_LABEL = 28  # characters
_MAP_RANGE = 2  # standard deviations at which the colour is full, so that one far cluster does not wash out the rest
_MOST_WRITTEN = 12  # clusters that leave room for numbers in the heat map's cells
_DIVERGING = [[0, "#4a7fc1"], [0.5, "#f8f9fa"], [1, "#e0664f"]]
_TINTS = {"high": "224,102,79", "low": "74,127,193", "middle": "154,165,177"}


def telling(description: Description) -> np.ndarray:
    """For each encoded number, the share of its variance that lies between clusters."""
    sizes = description.clusters.to_series(1).to_numpy()
    return sizes @ description.standardised**2 / max(sizes.sum(), 1)


def largest_clusters(clusters: Sequence[Explained], most: int) -> list[Explained]:
    """In order of id, and with no empty one."""
    return [clusters[i] for i in largest([each.size for each in clusters], most) if clusters[i].size]


def telling_columns(meaning: Meaning, clusters: Sequence[Explained], most: int) -> tuple[dict[str, Column], int]:
    """The columns that were asked for, then those that part the clusters most; and how many there are in all."""
    rows = meaning.rows_of(clusters).filter(~pl.col("kind").is_in(["term", "example"]))
    tops = rows.group_by("column", "stratum").agg(pl.max("strength"))
    ranked = (
        tops.group_by("column").agg(pl.mean("strength").round(9)).sort("strength", "column", descending=[True, False])
    )
    names = sorted(ranked["column"], key=lambda name: name not in meaning.asked)[:most]
    columns: dict[str, Column] = {name: defaultdict(list) for name in names}
    for row in rows.filter(pl.col("column").is_in(names)).iter_rows(named=True):
        columns[row["column"]][row["stratum"]].append(row)
    for own in (own for column in columns.values() for own in column.values()):
        short = short_levels([row["level"] for row in own if row["level"] not in (None, OTHER)])
        for row in own:
            row["short_level"] = short.get(row["level"], row["level"])
    return columns, ranked.height


def profiles(meaning: Meaning, clusters: Sequence[Explained], description: Description) -> Html | None:
    if not (shown := largest_clusters(clusters, _MOST_CLUSTERS)):
        return None
    chosen, n_columns = telling_columns(meaning, shown, _TABLE_COLUMNS)
    places = [clusters.index(each) for each in shown]
    columns: list[tuple[str, list[Any]]] = [
        ("cluster", [*(named(each) for each in shown), "all"]),
        ("rows", [f"{size:,}" for size in (*(each.size for each in shown), sum(each.size for each in clusters))]),
    ]
    for name, rows in chosen.items():
        columns.append((name, [*(_cell(rows[each.stratum]) for each in shown), _overall(rows[shown[0].stratum])]))
    columns.append(("spread", [*aligned(description.clusters["spread"][places].to_list()), ""]))
    if "stability" in description.metrics:
        stability = description.clusters.to_series(description.clusters.columns.index("spread") + 1)[places]
        columns.append(("stability", [*("" if each is None else f"{each:.2f}" for each in stability), ""]))
    columns += [(name, [*(texts[place] for place in places), ""]) for name, texts in typical_keys(description)]
    caption = "Medians, and a telling level of each category with its share here and in all rows. "
    caption += "Red is above the rest and blue below. Spread is the typical distance from the mean, in scaled units."
    caption += the_rest(len(shown), len(clusters), "clusters", "clusters.parquet")
    caption += the_rest(len(chosen), n_columns, "columns", "profiles.parquet")
    return card("Profiles", caption, tag("div.totalled", table(columns, words=[0])))


def _cell(rows: list[Row]) -> Html:
    row = _chosen(rows, lambda row: (row["direction"] == "high", row["share"] or 0))
    tint = f"background:rgba({_TINTS[row['direction']]},{0.45 * row['strength']:.2f})"
    if row["level"] is not None:
        own, overall = percent(row["share"] or 0), percent(row["overall_share"])
        text = tag("span.level", row["short_level"]), own, tag("small", f" vs {overall}")
        return tag(
            "span.tinted", text, style=tint, title=f"{row['level']}: {own} of the cluster, {overall} of all rows"
        )
    figure = in_words(row["kind"], row["mean" if row["kind"] == "flag" else "median"])
    return tag("span.tinted", figure, style=tint, title=particulars(row))


def _overall(rows: list[Row]) -> Html | str:
    row = _chosen(rows, lambda row: row["overall_share"] or 0)
    if row["level"] is None:
        return in_words(row["kind"], row["overall_mean" if row["kind"] == "flag" else "overall_median"])
    return tag("span", tag("span.level", row["short_level"]), percent(row["overall_share"]), title=row["level"])


def _chosen(rows: list[Row], merit: Callable[[Row], Any]) -> Row:
    """The level to show. Of two it is the yes, so that the clusters can be compared."""
    return max(rows, key=lambda row: (len(rows) == 2 and row["level"].lower() in YES, merit(row)))


def particulars(row: Row) -> str:
    """A number's figures, for a tooltip."""
    low, median, high, mean = (in_words(row["kind"], row[name]) for name in ("q1", "median", "q3", "mean"))
    figures = [mean] if row["kind"] == "flag" else [f"median {median}", f"quartiles {low} to {high}", f"mean {mean}"]
    figures += [] if row["share_of_total"] is None else [f"{percent(row['share_of_total'])} of the total"]
    return f"{row['column']}: {', '.join(figures)}" + (f"; {percent(row['missing'])} missing" if row["missing"] else "")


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


def heat_map(description: Description, clusters: Sequence[Explained]) -> Html | None:
    features, shown = description.model.transform.features, largest_clusters(clusters, _MOST_CLUSTERS)
    names = [name for feature in features for name in feature.dimensions]
    is_plain = [each.kind != "distances" and not is_embedding(each) for each in features for _ in range(each.width)]
    ranked = [index for index in np.argsort(-telling(description), kind="stable") if is_plain[index]]
    if len(shown) < 2 or not ranked:
        return None
    rows, columns = ranked[:_MAP_FEATURES], [clusters.index(each) for each in shown]
    cells = {
        "type": "heatmap",
        "z": (description.standardised[np.ix_(columns, rows)].T.round(2) + 0.0).tolist(),
        "text": [[f"{label(names[row], None)}<br>cluster {each.id}" for each in shown] for row in rows],
        **{"zmin": -_MAP_RANGE, "zmax": _MAP_RANGE, "colorscale": _DIVERGING, "xgap": 2, "ygap": 2},
        "showscale": False,
        "hovertemplate": "%{text}: %{z:+.2f}<extra></extra>",
        "texttemplate": "%{z:+.1f}" if len(shown) <= _MOST_WRITTEN else "",
    }
    x_axis = named_ticks([str(each.id) for each in shown]) | {"title": "cluster", "side": "top", "tickangle": 0}
    x_axis |= {"tickfont": {"size": 9}} if len(shown) > 2 * _MOST_WRITTEN else {}
    y_axis = named_ticks([names[row] for row in rows], _MAP_LABEL) | {"autorange": "reversed"}
    caption = "Each cluster's mean less that of all the clusters, in standard deviations: red above, blue below."
    caption += f" The {len(rows)} features that part the clusters most." * (len(rows) < len(ranked))
    return card("Standardised means", caption, chart([cells], 22 * len(rows) + 80, xaxis=x_axis, yaxis=y_axis))


def swatch(cluster: int) -> Html:
    return tag("span.cluster", tag("i", style=f"background:{colour(cluster)}"), str(cluster))


def named(cluster: Explained) -> Html:
    return tag("span.named", swatch(cluster.id), tag("span", cluster.name), title=cluster.name)


def share_bars(ids: Iterable[int], shares: pl.Series) -> list[Html]:
    widths = 56 * shares.to_numpy() / (shares.to_numpy().max() or 1)
    return [
        tag("span.share", tag("i", style=f"width:{width:.0f}px;background:{colour(cluster)}"), tag("b", f"{share:.1%}"))
        for cluster, share, width in zip(ids, shares, widths, strict=True)
    ]
