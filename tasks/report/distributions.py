"""How each telling column is distributed in each cluster: boxes for numbers and stacked bars for levels."""

import math
from collections.abc import Callable, Sequence

from ...data.meaning.profiles import OTHER, QUANTILES
from ...data.meaning.summary import Explained, Meaning
from ...data.meaning.values import in_words, percent
from .charts import colour
from .markup import Html, card, joined, side_by_side, tag, the_rest
from .profiles import Column, Row, largest_clusters, particulars, swatch, telling_columns

_MOST_CLUSTERS = 20
_MOST_COLUMNS = 12
_SKEWED = 8  # an amount whose top is this many medians above its bottom gets a logarithmic axis
# Not the clusters' colours, which they would be taken for. The last is for all further levels.
_LEVEL_SHADES = ("#27425e", "#6fa8b8", "#e3c78a", "#b9786a", "#8c86a8", "#a9bf8f", "#d9dee4")


def distributions(meaning: Meaning, clusters: Sequence[Explained]) -> Html | None:
    if len(shown := largest_clusters(clusters, _MOST_CLUSTERS)) < 2:
        return None
    columns, n_columns = telling_columns(meaning, shown, _MOST_COLUMNS)
    panels = [_panel(name, rows, shown) for name, rows in columns.items()]
    key = "A box spans the quartiles, with a mark at the median; its line runs from the 5th to the 95th percentile."
    key += the_rest(len(shown), len(clusters), "clusters", "profiles.parquet")
    key += the_rest(len(columns), n_columns, "columns", "profiles.parquet")
    return joined([tag("p.key", key), side_by_side(panels, kind="quarters.panels")]) if any(panels) else None


def _panel(name: str, rows: Column, clusters: Sequence[Explained]) -> Html | None:
    first = rows[clusters[0].stratum][0]
    if first["level"] is not None:
        return _levels(name, rows, clusters)
    known = [(each, row) for each in clusters if (row := rows[each.stratum][0])["median"] is not None]
    if first["kind"] == "flag":
        lines = [
            _line(each, tag("i", style=_span(0, row["mean"]) + f"background:{colour(each.id)}"), percent(row["mean"]))
            for each, row in known
        ]
        return card(name, f"The share of 1s; {in_words('flag', first['overall_mean'])} of all rows.", lines)
    return _boxes(name, known) if known else None


def _line(cluster: Explained, marks: object, *figures: str, title: str | None = None) -> Html:
    track = tag("div.track", marks, title=title)
    return tag("div.line", tag("span", swatch(cluster.id), title=cluster.name), track, (tag("b", f) for f in figures))


def _span(start: float, stop: float) -> str:
    return f"left:{100 * start:.1f}%;width:{100 * (stop - start):.1f}%;"


def _boxes(name: str, known: Sequence[tuple[Explained, Row]]) -> Html:
    first = known[0][1]
    kind, middle = first["kind"], first["overall_median"] or 0
    low, high = min(row["p05"] for _, row in known), max(row["p95"] for _, row in known)
    is_logged = kind in ("number", "duration") and 0 <= low <= middle and 0 < _SKEWED * middle < high - low
    bend: Callable[[float], float] = (lambda x: math.log(x + (0 if low else middle / 10))) if is_logged else float
    start, extent = bend(low), (bend(high) - bend(low)) or 1
    lines = []
    for cluster, row in known:
        least, q1, median, q3, most = ((bend(row[each]) - start) / extent for each in QUANTILES)
        shade = f"background:{colour(cluster.id)}"
        marks = [tag("u", style=_span(least, most) + shade), tag("i", style=_span(q1, q3) + shade)]
        marks.append(tag("s", style=f"left:{100 * median:.1f}%"))
        lines.append(_line(cluster, marks, in_words(kind, row["median"]), title=particulars(row)))
    ends = tag("span", in_words(kind, low)), is_logged and tag("span", "log scale"), tag("span", in_words(kind, high))
    return card(
        name, f"The median of all rows is {in_words(kind, first['overall_median'])}.", lines, tag("div.ends", ends)
    )


def _levels(name: str, rows: Column, clusters: Sequence[Explained]) -> Html:
    """The levels that some cluster has most of get a shade each."""
    peaks: dict[str, float] = {}
    for row in (row for each in clusters for row in rows[each.stratum] if row["level"] != OTHER):
        peaks[row["level"]] = max(peaks.get(row["level"], 0), row["share"] or 0)
    levels = sorted(sorted(peaks, key=lambda level: -peaks[level])[: len(_LEVEL_SHADES) - 1])
    shades = dict(zip(levels, _LEVEL_SHADES, strict=False))
    lines, has_others = [], False
    for cluster in clusters:
        shares = dict.fromkeys([*levels, OTHER], 0.0)
        for row in rows[cluster.stratum]:
            shares[row["level"] if row["level"] in shades else OTHER] += row["share"] or 0
        has_others |= shares[OTHER] > 0
        marks, start = [], 0.0
        for level, share in shares.items():
            style = f"{_span(start, start := start + share)}background:{shades.get(level, _LEVEL_SHADES[-1])}"
            marks.append(tag("em", style=style, title=f"{level}: {percent(share)}") if share else None)
        lines.append(_line(cluster, marks))
    legend = (
        tag("span", tag("i", style=f"background:{shade}"), level)
        for level, shade in (*shades.items(), *[(OTHER, _LEVEL_SHADES[-1])] * has_others)
    )
    return card(name, "Shares of each cluster.", lines, tag("p.legend", legend))
