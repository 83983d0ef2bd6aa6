"""The decisions about the columns in plain words, for the summary, the report and run.json."""

import re
from collections.abc import Iterator, Sequence
from typing import Literal, TypedDict, get_args

from ..features import Feature

Action = Literal["category", "flag", "one category", "block", "place", "time of day", "missing", "log", "raw", "weight"]
_MOST_WEIGHTS = 10  # more are said by reason alone; model.json and `clusterflow init` give each one


class Preparation(TypedDict):
    action: Action
    columns: list[str]
    text: str  # what was done to them, to follow their names


def describe_decisions(features: Sequence[Feature]) -> list[Preparation]:
    """One entry for each thing that was done, with all the columns that it was done to."""
    done: dict[tuple[Action, str, str | None], list[str]] = {}
    is_brief = len({(feature.weight, feature.weight_reason) for feature in features}) > _MOST_WEIGHTS
    for feature in features:
        for action, text in _steps(feature, is_brief):
            apart = feature.group if action in ("one category", "block", "place") else None
            done.setdefault((action, text, apart), []).append(feature.name)
    order = get_args(Action)
    entries = (Preparation(action=action, columns=columns, text=text) for (action, text, _), columns in done.items())
    return sorted(entries, key=lambda entry: order.index(entry["action"]))


def spelt_codes(feature: Feature) -> list[str]:
    """A feature's codes for missing, as --null takes them."""
    if feature.kind in ("date", "timestamp", "time"):
        return [str(feature.typed(code)) for code in feature.missing_codes]
    return [code if isinstance(code, str) else repr(code).removesuffix(".0") for code in feature.missing_codes]


def spelt_treatment(feature: Feature) -> str:
    """What --treat would say of a feature."""
    if feature.kind in ("time", "hour", "latitude", "longitude"):
        return "time" if feature.kind == "hour" else feature.kind
    return f"block:{feature.group}" if feature.treatment == "block" and feature.group else str(feature.treatment)


def _steps(feature: Feature, is_brief: bool) -> Iterator[tuple[Action, str]]:
    if feature.missing_codes:
        codes = [f'"{code}"' if feature.kind == "category" else code for code in spelt_codes(feature)]
        yield "missing", f"{' or '.join(codes)} means missing"
    if feature.treatment is None:
        return
    if feature.kind in ("latitude", "longitude"):
        yield "place", "a place on the globe"
    elif feature.kind in ("time", "hour"):
        yield "time of day", "the time of day, on a circle, so that midnight is no edge"
    elif feature.treatment == "block":
        yield "block", "in one unit, so scaled together to keep their geometry"
    elif feature.treatment == "flag":
        yield ("one category", "flags that make up one category") if feature.group else ("flag", "used as yes or no")
    elif feature.treatment == "category":
        yield "category", "used as categories"
    elif feature.treatment == "raw":
        yield "raw", "scaled, with no value drawn in"
    if feature.log_knee:
        yield "log", "on a logarithmic scale, so that a long tail does not make the clusters"
    if feature.weight != 1 and is_brief:
        reason = re.sub("repeats .*?(?= and it is|$)", "repeats another", str(feature.weight_reason))
        yield "weight", f"each counts {'less' if feature.weight < 1 else 'more'}, as {reason}"
    elif feature.weight != 1:
        yield "weight", f"weight {feature.weight:g}, as {feature.weight_reason}"
    if feature.level_weights:
        yield "weight", "a level that other columns repeat counts once"
