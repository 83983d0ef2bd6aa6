"""The folds: what leaks across them, what each one holds, and how alike they are beside random ones."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from .charts import ACCENT, MUTED, chart, cluster_name, colour, largest, named_ticks, numbers
from .markup import Html, card, definitions, joined, side_by_side, table, tag, the_rest
from .wording import aligned, counted, listed

_MOST_FOLDS = 30
_MOST_CLUSTERS = 40
_MOST_FEATURES = 10
_MOST_CLASSES = 12
_HEIGHT = 280
_GAPS = (
    ("Cluster shares", "cluster_gap", 100, "percentage points"),
    ("Feature means", "feature_gap", 1, "standard deviations"),
)


def balance(folds: Mapping[str, Any] | None, is_segmented: bool = False) -> Html | None:
    """The report's section on the folds, from their entry in run.json. Under --per, an id alone is no one cluster."""
    if not folds or not folds["folds"]:
        return None
    quality = folds["quality"]
    features = list(quality["features"].items())
    worst = dict(features[index] for index in largest([gaps["folds"] for _, gaps in features], _MOST_FEATURES))
    # Other schemes make folds differ on purpose.
    gaps = _gaps(worst, len(features), _baseline(quality)) if folds["scheme"] == "stratified" else None
    return joined(
        [
            definitions(_summary(folds)),
            _audit(folds.get("audit")),
            _contents(folds, worst),
            side_by_side(
                _shares(quality) if len(quality["clusters"]) > 1 and not is_segmented else None, gaps, kind="filling"
            ),
        ]
    )


def _targets(folds: Mapping[str, Any]) -> list[str]:
    return [folds["target"]] if isinstance(folds["target"], str) else folds["target"] or []


def _baseline(quality: Mapping[str, Any]) -> str:
    return "random folds of whole groups" if quality.get("baseline") == "groups" else "random folds"


def _summary(folds: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    by_time = folds["scheme"] == "time"
    plan = [counted(folds["folds"], f"{folds['scheme']} fold")]
    plan = [f"{folds['folds']} blocks of {folds['time']}, each tested after the earlier ones"] if by_time else plan
    plan += [f"a gap of {folds['gap']}"] if folds.get("gap") else []
    plan += [f"{folds['repeats']} repeats, of which this is the first"] * (folds["repeats"] > 1)
    plan += [f"{folds['groups']:,} groups of {listed(folds['group'])} kept whole"] if folds["groups"] else []
    if near := folds.get("near_rows"):
        plan += [f"{near['rows']:,} rows within {near['radius']:g} of another, in {near['sets']:,} sets kept whole"]
    if buffered := folds.get("buffered"):
        plan += [f"no training within {folds['buffer']:g}{' m' * buffered['in_metres']} of a test row"]
    plan += [f"{counted(folds['held_out'], 'row')} held out"] if folds["held_out"] else []
    yield "Plan", "; ".join(plan)
    if folds["continued"]:
        yield (
            "Since last run",
            f"{folds['kept']:,} rows kept their fold, {folds['moved']:,} moved, {folds['new']:,} are new",
        )
    for name, key, factor, unit in _GAPS if folds["scheme"] == "stratified" else ():
        if (gap := folds["quality"][key]) and gap["random"]:
            ours, random = (f"{factor * gap[side]:.2g}" for side in ("folds", "random"))
            yield name, f"stray from the table's by {ours} {unit}, against {random} in {_baseline(folds['quality'])}"


def _audit(audit: Mapping[str, Any] | None) -> Html | None:
    if not audit:
        return None
    caption = "" if audit["findings"] else "No likely leak was found. "
    if distance := audit.get("distance"):
        caption += (
            f"In a sample of {audit['rows']:,} rows, a test row's nearest training row is typically "
            f"{distance['to_training']:.3g} away, and its nearest row of all {distance['to_any_row']:.3g}."
        )
    found = (
        (each["kind"].title(), [f"{each['message']} To mend it: ", tag("code", each["flags"])])
        for each in audit["findings"]
    )
    return card("Leakage audit", caption, definitions(found))


def _contents(folds: Mapping[str, Any], worst: Mapping[str, Any]) -> Html:
    """A row for each fold and the holdout: its size, groups, classes, and the means of targets and `worst` features."""
    quality, shown = folds["quality"], min(folds["folds"], _MOST_FOLDS)

    def cells(by_fold: Sequence[Any], held: Any = None) -> list[str]:
        return aligned([*by_fold[:shown], *[held] * bool(folds["held_out"])])

    columns = [("fold", cells(list(map(str, range(shown))), "holdout"))]
    if periods := folds.get("periods"):
        columns.append(("from", cells(["", *periods["from"][: folds["folds"] - 1]], periods["from"][-1])))
    columns.append(("rows", cells(folds["sizes"], folds["held_out"])))
    if groups := quality.get("groups"):
        columns.append(("groups", cells(groups["folds"], groups["holdout"])))
    if buffered := folds.get("buffered"):
        columns.append(("rows in its buffer", cells(buffered["rows"])))
    classes = [
        (name if list(quality["classes"]) == [target] and len(named) > 2 else f"{target} = {name}", counts)
        for target, named in quality.get("classes", {}).items()
        for name, counts in named.items()
    ]
    for index in largest([_unevenness(counts["folds"]) for _, counts in classes], _MOST_CLASSES):
        columns.append((classes[index][0], cells(classes[index][1]["folds"], classes[index][1]["holdout"])))
    means = {name: quality["features"][name] for name in _targets(folds) if name in quality["features"]} | dict(worst)
    columns += [(name, cells(each["means"], each.get("holdout"))) for name, each in means.items()]
    caption = " ".join(
        [f"Rows of each class of {listed(list(quality.get('classes', ())))}."] * bool(classes)
        + ["Means, in original units."] * bool(means)
    )
    caption += f" The {_MOST_CLASSES} least even of {len(classes):,} classes." * (len(classes) > _MOST_CLASSES)
    return card(
        "What each fold holds", caption + the_rest(shown, folds["folds"], "folds", "run.json"), table(columns, [0])
    )


def _unevenness(counts: Sequence[int]) -> float:
    return (max(counts) - min(counts)) / max(*counts, 1)


def _shares(quality: Mapping[str, Any]) -> Html:
    by_fold, held = quality["cluster_shares"][:_MOST_FOLDS], quality.get("holdout_shares")
    names = [f"fold {fold}" for fold in range(len(by_fold))] + ["holdout"] * bool(held)
    shares = list(zip(*by_fold, *[held] * bool(held), strict=True))
    shown = largest([sum(row) for row in shares], _MOST_CLUSTERS)
    bars = [
        {"type": "bar", "orientation": "h", "x": numbers(shares[index]), "hoverinfo": "x+name"}
        | {"name": cluster_name(cluster := quality["clusters"][index]), "marker": {"color": colour(cluster)}}
        for index in shown
    ]
    y_axis = named_ticks(names) | {"autorange": "reversed"}
    x_axis = {"tickformat": ",.3~%", "title": "share of the fold"}
    caption = f"The {len(shown)} largest clusters." * (len(shown) < len(shares))
    height = max(_HEIGHT, 16 * len(shares[0]))
    return card(
        "Clusters in each fold",
        caption,
        chart(bars, height, barmode="stack", showlegend=True, xaxis=x_axis, yaxis=y_axis),
    )


def _gaps(features: Mapping[str, Any], n_features: int, baseline: str) -> Html | None:
    if not features:
        return None
    bars = [
        {"type": "bar", "orientation": "h", "x": [gaps[side] for gaps in features.values()], "hoverinfo": "x+name"}
        | {"name": name, "marker": {"color": shade}}
        for side, name, shade in (("folds", "these folds", ACCENT), ("random", baseline, MUTED))
    ]
    caption = "How far a fold's mean typically strays from the table's. Lower is better."
    caption += f" The worst {len(features)} of {n_features:,} features." * (len(features) < n_features)
    axes = {"xaxis": {"title": "standard deviations"}, "yaxis": named_ticks(list(features)) | {"autorange": "reversed"}}
    return card(f"Against {baseline}", caption, chart(bars, _HEIGHT, showlegend=True, **axes))
