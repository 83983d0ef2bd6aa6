"""How alike the folds are, beside what random folds would give."""

from collections.abc import Iterator, Mapping
from typing import Any

from .charts import ACCENT, MUTED, chart, cluster_name, colour, largest, named_ticks, numbers
from .markup import Html, card, definitions, joined, side_by_side, table, the_rest
from .wording import aligned, counted, listed

_MOST_FOLDS = 30
_MOST_CLUSTERS = 40
_MOST_FEATURES = 10
_HEIGHT = 280
_GAPS = (
    ("Cluster shares", "cluster_gap", 100, "percentage points"),
    ("Feature means", "feature_gap", 1, "standard deviations"),
)


def balance(folds: Mapping[str, Any] | None) -> Html | None:
    if not folds or not folds["folds"]:
        return None
    quality = folds["quality"]
    features = list(quality["features"].items())
    worst = dict(features[index] for index in largest([gaps["folds"] for _, gaps in features], _MOST_FEATURES))
    sizes = folds["sizes"][:_MOST_FOLDS]
    columns = [("fold", list(map(str, range(len(sizes))))), ("rows", [f"{size:,}" for size in sizes])]
    columns += [(name, aligned(gaps["means"][:_MOST_FOLDS])) for name, gaps in worst.items()]
    caption = "In original units." * bool(worst) + the_rest(len(sizes), folds["folds"], "folds", "run.json")
    return joined(
        [
            definitions(_summary(folds)),
            side_by_side(_shares(quality), _gaps(worst, len(features)), kind="filling"),
            card("Sizes and means" if worst else "Sizes", caption, table(columns, words=[0])),
        ]
    )


def _summary(folds: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    plan = [counted(folds["folds"], f"{folds['scheme']} fold")]
    plan += [f"{folds['repeats']} repeats, of which this is the first"] * (folds["repeats"] > 1)
    plan += [f"{folds['groups']:,} groups of {listed(folds['group'])} kept whole"] if folds["groups"] else []
    plan += [f"{folds['target']} balanced too"] if folds["target"] else []
    plan += [f"{counted(folds['held_out'], 'row')} held out"] if folds["held_out"] else []
    yield "Plan", "; ".join(plan)
    if folds["continued"]:
        yield (
            "Since last run",
            f"{folds['kept']:,} rows kept their fold, {folds['moved']:,} moved, {folds['new']:,} are new",
        )
    for name, key, factor, unit in _GAPS:
        if (gap := folds["quality"][key]) and gap["random"]:
            ours, random = (f"{factor * gap[side]:.2g}" for side in ("folds", "random"))
            yield name, f"stray from the table's by {ours} {unit}, against {random} in random folds"


def _shares(quality: Mapping[str, Any]) -> Html:
    shares = list(zip(*quality["cluster_shares"][:_MOST_FOLDS], strict=True))
    shown = largest([sum(row) for row in shares], _MOST_CLUSTERS)
    bars = [
        {"type": "bar", "orientation": "h", "x": numbers(shares[index]), "hoverinfo": "x+name"}
        | {"name": cluster_name(cluster := quality["clusters"][index]), "marker": {"color": colour(cluster)}}
        for index in shown
    ]
    y_axis = named_ticks([f"fold {fold}" for fold in range(len(shares[0]))]) | {"autorange": "reversed"}
    x_axis = {"tickformat": ",.3~%", "title": "share of the fold"}
    caption = f"The {len(shown)} largest clusters." * (len(shown) < len(shares))
    height = max(_HEIGHT, 16 * len(shares[0]))
    return card("Clusters in each fold", caption, chart(bars, height, barmode="stack", xaxis=x_axis, yaxis=y_axis))


def _gaps(features: Mapping[str, Any], n_features: int) -> Html | None:
    if not features:
        return None
    bars = [
        {"type": "bar", "orientation": "h", "x": [gaps[side] for gaps in features.values()], "hoverinfo": "x+name"}
        | {"name": name, "marker": {"color": shade}}
        for side, name, shade in (("folds", "these folds", ACCENT), ("random", "random folds", MUTED))
    ]
    caption = "How far a fold's mean typically strays from the table's. Lower is better."
    caption += f" The worst {len(features)} of {n_features:,} features." * (len(features) < n_features)
    axes = {"xaxis": {"title": "standard deviations"}, "yaxis": named_ticks(list(features)) | {"autorange": "reversed"}}
    return card("Against random folds", caption, chart(bars, _HEIGHT, showlegend=True, **axes))
