"""Who moved since the previous run, how the clusters' sizes have gone, and how far each feature drifted."""

from collections.abc import Mapping
from datetime import datetime
from typing import Any

import polars as pl

from ...data.run.findings import Findings
from .charts import ACCENT, MUTED, chart, cluster_name, colour, label, named_ticks, numbers
from .markup import Html, card, joined, side_by_side, the_rest

_MOST_CLUSTERS = 20
_MOST_FEATURES = 12
_HEIGHT = 340


def movement(findings: Findings) -> Html:
    """Nothing on a first run."""
    memory = findings.drift.memory
    flow = None if findings.moves is None else _flow(findings.moves)
    return joined(
        [side_by_side(flow, memory and _sizes(memory.timeline), kind="filling"), _drift(findings.drift.distances)]
    )


def _name(value: Any, cluster: int | None) -> str:
    return "new rows" if cluster is None else label(cluster_name(cluster) if value is None else f"{value}: {cluster}")


def _flow(moves: pl.DataFrame) -> Html | None:
    """A Sankey diagram from the previous ids to the present ones."""
    if moves.get_column("from").is_null().all():
        return None
    links: list[Any] = [
        (*(None,) * (4 - moves.width), *row) for row in moves.rows()
    ]  # the value of --per, from, to, rows
    totals: dict[tuple[Any, int], int] = {}
    for value, _, to, rows in links:
        totals[value, to] = totals.get((value, to), 0) + rows
    shown = set(sorted(totals, key=lambda node: -totals[node])[:_MOST_CLUSTERS])
    links = sorted((link for link in links if (link[0], link[2]) in shown), key=lambda link: -link[3])[
        : _MOST_CLUSTERS**2
    ]
    ends = [((0, value, old), (1, value, new)) for value, old, new, _ in links]
    nodes = {node: index for index, node in enumerate(dict.fromkeys(end for pair in ends for end in pair))}
    shades = [MUTED if old is None else colour(old) for _, old, _, _ in links]
    trace = {
        "type": "sankey",
        "arrangement": "fixed",
        "valueformat": ",d",
        "valuesuffix": " rows",
        "node": {
            "label": [_name(value, cluster) for _, value, cluster in nodes],
            "color": [MUTED if cluster is None else colour(cluster) for _, _, cluster in nodes],
            "pad": 8,
            "thickness": 12,
            "line": {"width": 0},
        },
        "link": {
            "source": [nodes[source] for source, _ in ends],
            "target": [nodes[target] for _, target in ends],
            "value": [rows for *_, rows in links],
            "color": [
                _faded(shade, 0.2 if old == new else 0.7) for shade, (_, old, new, _) in zip(shades, links, strict=True)
            ],
        },
    }
    caption = "The previous run is on the left. Strong bands are rows that moved."
    caption += the_rest(len(shown), len(totals), "clusters", "moves.parquet")
    return card("Who moved", caption, chart([trace], _HEIGHT, margin={"l": 4, "r": 4, "t": 8, "b": 8}))


def _faded(shade: str, opacity: float) -> str:
    return f"rgba({','.join(map(str, bytes.fromhex(shade[1:])))},{opacity})"


def _sizes(timeline: list[dict[str, Any]]) -> Html | None:
    if len(timeline) < 2:
        return None
    runs = [{(value, each): size for value, each, size in moment["sizes"]} for moment in timeline]
    peaks = {cluster: max(run.get(cluster, 0) for run in runs) for run in runs for cluster in run}
    shown = sorted(
        sorted(peaks, key=lambda cluster: -peaks[cluster])[:_MOST_CLUSTERS], key=lambda c: (c[0] or "", c[1])
    )
    times = [f"{datetime.strptime(moment['run_id'][:15], '%Y%m%dT%H%M%S'):%Y-%m-%d %H:%M}" for moment in timeline]
    lines = [
        {"type": "scatter", "mode": "lines+markers", "x": list(range(1 - len(runs), 1)), "text": times}
        | {"y": [run.get(cluster) for run in runs], "name": _name(*cluster), "hoverinfo": "y+text+name"}
        | {"line": {"color": colour(cluster[1])}, "marker": {"size": 4}}
        for cluster in shown
    ]
    axes = {"xaxis": {"title": "runs before this one", "tickformat": "d", "dtick": -(-len(runs) // 10)}}
    axes["yaxis"] = {"title": "rows", "rangemode": "tozero"}
    caption = f"The {len(shown)} largest clusters." * (len(shown) < len(peaks))
    return card("Sizes over time", caption, chart(lines, _HEIGHT, showlegend=True, **axes))


def _drift(distances: Mapping[str, float]) -> Html | None:
    worst = sorted(distances, key=lambda name: -distances[name])[:_MOST_FEATURES]
    if not any(distances.values()):
        return None
    bars = {"type": "bar", "orientation": "h", "x": numbers([distances[name] for name in worst]), "hoverinfo": "x"}
    caption = "How far a number's quantiles moved, as a share of its spread; or the share of a category that changed."
    caption += the_rest(len(worst), len(distances), "features", "run.json")
    y_axis = named_ticks(worst) | {"autorange": "reversed"}
    return card("Drift", caption, chart([bars | {"marker": {"color": ACCENT}}], 70 + 22 * len(worst), yaxis=y_axis))
